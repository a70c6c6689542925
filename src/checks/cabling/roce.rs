//! RoCE needs both ends to agree on frame size, pausing and marking.

use crate::checks::pins::{NOT_PINNED, equal, summed_up};
use crate::checks::{Judged, Target, or_pass};
use crate::config::ports::PortSpec;
use crate::facts::host::HostFacts;
use crate::model::finding::Finding;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::list;

pub fn roce(target: &Target<'_>) -> Judged {
    let (host, mut findings) = (target.host()?, Vec::new());
    for (name, usage, spec) in target.baseline.network.used() {
        let judged = settings(host, name, spec)
            .into_iter()
            .chain([frame(target, name, spec).map(Ok)])
            .flatten();
        findings.extend(judged.map(|it| {
            it.unwrap_or_else(Finding::from)
                .subject(format!("{name} ({usage})"))
        }));
    }
    or_pass(summed_up(findings, None), Finding::skipped(NOT_PINNED))
}

fn settings(host: &HostFacts, name: &str, spec: &PortSpec) -> [Option<Reading<Finding>>; 4] {
    let not_roce = || {
        Unread::new("it is not a RoCE port")
            .because(Cause::Port)
            .remedy("check the port map, and the port's link layer")
    };
    let own = || {
        host.roce
            .as_ref()?
            .get(name.strip_suffix(":1").unwrap_or(name))
            .ok_or_else(not_roce)
    };
    let unsaid = |what: &str| {
        Unread::new(format!("the port does not report {what}"))
            .remedy("install NVIDIA's driver and mlnx-tools, and set it at boot")
    };
    let words = |priorities: &[u8]| {
        if priorities.is_empty() {
            "none".into()
        } else {
            list(std::collections::BTreeSet::from_iter(priorities))
        }
    };
    let pfc = spec.pfc.as_ref().map(|wanted| {
        let found = own()?.pfc.as_ref().ok_or_else(|| unsaid("PFC"))?;
        Ok(equal(
            Some(words(wanted)),
            words(found),
            "the set of priorities with PFC",
            "set it with `mlnx_qos --pfc`, as the switch has it",
        ))
    });
    // The driver turns it on for all, and one that is not used does no harm.
    let ecn = spec.ecn.as_ref().map(|wanted| {
        let found = own()?.ecn.as_ref().ok_or_else(|| unsaid("ECN"))?;
        let finding = match wanted.iter().all(|priority| found.contains(priority)) {
            true => Finding::pass("RoCE is set up as pinned"),
            false => Finding::fail(
                "ECN is off for a pinned priority",
                "turn it on under the interface's ecn/roce_np and ecn/roce_rp in sysfs",
            ),
        };
        Ok(finding.expected(words(wanted)).observed(words(found)))
    });
    let dscp = spec.dscp.map(|wanted| {
        let found = own()?
            .dscp
            .ok_or_else(|| unsaid("a DSCP for its traffic"))?;
        Ok(equal(
            Some(wanted),
            found,
            "the DSCP of RoCE traffic",
            "write four times it, and 2 more, to the device's tc/1/traffic_class",
        ))
    });
    let trust = spec.dscp.map(|_| {
        let found = if own()?.trusts_dscp.ok_or_else(|| unsaid("what it trusts"))? {
            "dscp"
        } else {
            "pcp"
        };
        Ok(equal(
            Some("dscp"),
            found,
            "what the port takes a priority from",
            "run `mlnx_qos --trust dscp`",
        ))
    });
    [pfc, ecn, dscp, trust]
}

/// network.mtu has the host's side. This is the switch's, where it says.
fn frame(target: &Target<'_>, name: &str, spec: &PortSpec) -> Option<Finding> {
    let wire = target.wires.iter().find(|wire| wire.port == name)?;
    let (far, wanted) = (wire.reaches.as_ref().ok()?.first()?, (*spec.mtu)?);
    let finding = Finding::fail(
        format!("{far} takes smaller frames than the pinned MTU"),
        "raise the MTU of the switch's port",
    );
    far.frame
        .filter(|frame| *frame < wanted)
        .map(|frame| finding.expected(format!(">= {wanted}")).observed(frame))
}

//! Checks the settings on which a RoCE (RDMA over Ethernet) port and its switch must agree.
//!
//! These are the frame size, which priorities can be paused (PFC), which react to congestion
//! notices (ECN), and how RoCE traffic is marked (DSCP).

use std::collections::BTreeSet;

use crate::checks::judged::{Judged, problems_or_summary};
use crate::checks::pins::{expect_equal, or_not_pinned};
use crate::checks::target::Target;
use crate::config::ports::PortSpec;
use crate::facts::host::HostFacts;
use crate::facts::host::roce::RoceSettings;
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::list;

/// `cabling.roce`: PFC, ECN and DSCP are as pinned, and the switch takes the pinned MTU.
pub fn roce(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let mut findings = Vec::new();
    for (name, usage, spec) in target.baseline.network.used() {
        let mut results = Vec::new();
        if let Some(priorities) = spec.pfc.as_ref() {
            results.push(judge_pfc(host, name, priorities));
        }
        if let Some(priorities) = spec.ecn.as_ref() {
            results.push(judge_ecn(host, name, priorities));
        }
        if let Some(dscp) = *spec.dscp {
            results.push(judge_dscp(host, name, dscp));
            results.push(judge_trust_mode(host, name));
        }
        if let Some(problem) = switch_mtu_problem(target, name, spec) {
            results.push(Ok(problem));
        }
        for result in results {
            let finding = result.unwrap_or_else(Finding::from);
            findings.push(
                finding
                    .subject(format!("{name} ({usage})"))
                    .at(Part::Port(name.into())),
            );
        }
    }
    or_not_pinned(problems_or_summary(findings, None))
}

/// The RoCE settings of a mapped port. The host lists `mlx5_0:1` as `mlx5_0`.
fn settings_of<'a>(host: &'a HostFacts, port: &str) -> Reading<&'a RoceSettings> {
    let device = port.strip_suffix(":1").unwrap_or(port);
    host.roce.as_ref()?.get(device).ok_or_else(|| {
        Unread::new("it is not a RoCE port")
            .because(Cause::Port)
            .remedy("check the port map, and the port's link layer")
    })
}

fn not_reported(what: &str) -> Unread {
    Unread::new(format!("the port does not report {what}"))
        .remedy("install NVIDIA's network driver and mlnx-tools, and apply the setting at boot")
}

/// Lists priorities in order and without repeats, so that equal sets give equal text.
fn describe_priorities(priorities: &[u8]) -> String {
    if priorities.is_empty() {
        return "none".into();
    }
    list(BTreeSet::from_iter(priorities))
}

/// PFC must be on for exactly the pinned priorities.
fn judge_pfc(host: &HostFacts, port: &str, pinned: &[u8]) -> Reading<Finding> {
    let Some(enabled) = &settings_of(host, port)?.pfc else {
        return Err(not_reported("PFC"));
    };
    Ok(expect_equal(
        Some(describe_priorities(pinned)),
        describe_priorities(enabled),
        "the set of priorities with PFC",
        "set the priorities with `mlnx_qos --pfc`, to match the switch",
    ))
}

/// ECN must be on for at least the pinned priorities. The driver turns it on for all of them, and
/// it does no harm on a priority that is not used.
fn judge_ecn(host: &HostFacts, port: &str, pinned: &[u8]) -> Reading<Finding> {
    let Some(enabled) = &settings_of(host, port)?.ecn else {
        return Err(not_reported("ECN"));
    };
    let finding = if pinned.iter().all(|priority| enabled.contains(priority)) {
        Finding::pass("RoCE is set up as pinned")
    } else {
        Finding::fail(
            "ECN is off for a pinned priority",
            "turn it on under the interface's ecn/roce_np and ecn/roce_rp in sysfs",
        )
    };
    Ok(finding
        .expected(describe_priorities(pinned))
        .observed(describe_priorities(enabled)))
}

fn judge_dscp(host: &HostFacts, port: &str, pinned: u8) -> Reading<Finding> {
    let Some(dscp) = settings_of(host, port)?.dscp else {
        return Err(not_reported("a DSCP for its traffic"));
    };
    Ok(expect_equal(
        Some(pinned),
        dscp,
        "the DSCP of RoCE traffic",
        "write the traffic class, which is 4 * DSCP + 2, to the device's tc/1/traffic_class",
    ))
}

/// A DSCP has an effect only if the port takes each packet's priority from it, and not from the
/// VLAN tag (PCP).
fn judge_trust_mode(host: &HostFacts, port: &str) -> Reading<Finding> {
    let Some(trusts_dscp) = settings_of(host, port)?.trusts_dscp else {
        return Err(not_reported("what it trusts"));
    };
    let mode = if trusts_dscp { "dscp" } else { "pcp" };
    Ok(expect_equal(
        Some("dscp"),
        mode,
        "the port's QoS trust mode",
        "run `mlnx_qos --trust dscp`",
    ))
}

/// Reports a switch port that advertises a smaller frame size than the pinned MTU. `network.mtu`
/// checks the host's side.
fn switch_mtu_problem(target: &Target<'_>, port: &str, spec: &PortSpec) -> Option<Finding> {
    let pinned_mtu = (*spec.mtu)?;
    let wire = target.wires.iter().find(|wire| wire.port == port)?;
    let far_end = wire.far_end()?;
    let largest_frame = far_end.max_frame_size?;
    if largest_frame >= pinned_mtu {
        return None;
    }
    let finding = Finding::fail(
        format!("{far_end} takes smaller frames than the pinned MTU"),
        "raise the MTU of the switch's port",
    );
    let finding = finding.expected(format!(">= {pinned_mtu}"));
    Some(finding.observed(largest_frame))
}

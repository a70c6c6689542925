//! Errors that are new between two looks at a host.

use super::figure::of;
use crate::checks::class_of;
use crate::config::baseline::{XidAction, XidRules};
use crate::facts::host::HostFacts;
use crate::facts::host::counters::Counters;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::reading::Reading;

/// `with_gpus` adds Xids and ECC, which a preflight judges by itself. It is the site's own view of Xids.
pub fn grown(
    check: CheckId,
    before: Reading<&HostFacts>,
    after: Reading<&HostFacts>,
    with_gpus: Option<&XidRules>,
) -> Vec<Finding> {
    let judged = || -> Reading<Vec<Finding>> {
        let (before, after) = (before?, after?);
        if before.boot.as_ref()? != after.boot.as_ref()? {
            let finding = Finding::fail(
                "the node rebooted, and its counters began again",
                "read the BMC's log and the last boot's kernel log",
            );
            return Ok(vec![finding]);
        }
        let mut problems = growth(
            before.port_counters.as_ref()?,
            after.port_counters.as_ref()?,
            "clean or swap the port's optics and cable",
        );
        if before.nvlink_errors.is_ok() || before.has_nvlinks() || after.has_nvlinks() {
            problems.extend(growth(
                before.nvlink_errors.as_ref()?,
                after.nvlink_errors.as_ref()?,
                "reseat the tray or the GPU; if it recurs, return it",
            ));
        }
        if let Some(rules) = with_gpus {
            problems.extend(growth(
                &ecc(before)?,
                &ecc(after)?,
                "reset the GPU, and check its row remapping",
            ));
            problems.extend(xids(before, after, rules)?);
        }
        Ok(if problems.is_empty() {
            vec![Finding::pass("no error counter grew")]
        } else {
            problems
        })
    };
    let findings = judged().unwrap_or_else(|unread| {
        vec![Finding {
            cause: None,
            ..unread.into()
        }]
    });
    findings
        .into_iter()
        .map(|finding| of(check, finding))
        .collect()
}

fn growth(before: &Counters, after: &Counters, remedy: &str) -> Vec<Finding> {
    let changed = before.iter().filter_map(|(name, earlier)| {
        let finding = match after.get(name) {
            Some(now) if now > earlier => Finding::fail("an error counter grew", remedy)
                .observed(format!("{earlier}, then {now}")),
            // It is eight bits wide, and sticks there.
            Some(255) if name.ends_with("link_downed") => Finding::warn(
                "a counter is full, and cannot show more",
                "clear it with `perfquery -R`",
            ),
            Some(_) => return None,
            None => Finding::unknown(
                "a counter can no longer be read",
                "check that the part is still there",
            ),
        };
        Some(finding.subject(name))
    });
    changed.collect()
}

fn ecc(host: &HostFacts) -> Reading<Counters> {
    let counts = host.smi.as_ref()?.gpus.iter().filter_map(|gpu| {
        // Without persistence mode, the other count begins again whenever no program has the GPU open.
        let is_kept = gpu.persistence == Ok(Some(true));
        let count = gpu
            .ever_uncorrectable
            .filter(|_| !is_kept)
            .map(Ok)
            .or(gpu.uncorrectable.clone().transpose());
        count.map(|count| Ok((format!("{} uncorrectable ECC", gpu.label()), count?)))
    });
    counts.collect()
}

fn xids(before: &HostFacts, after: &HostFacts, rules: &XidRules) -> Reading<Vec<Finding>> {
    let earlier = &before.kernel_log.as_ref()?.xids;
    let new = after.kernel_log.as_ref()?.xids.iter().filter_map(|xid| {
        let was = earlier
            .iter()
            .find(|old| (old.code, old.switch, &old.device) == (xid.code, xid.switch, &xid.device));
        let class = class_of(xid, rules);
        let status = match class.action {
            _ if was.is_some_and(|old| old.times >= xid.times) => return None,
            XidAction::Ignore => return None,
            XidAction::Warn => Status::Warn,
            XidAction::Fail => Status::Fail,
        };
        Some(
            Finding::problem(
                status,
                format!("under load, {}", class.meaning),
                class.remedy,
            )
            .subject(&xid.device)
            .observed(&xid.first),
        )
    });
    Ok(new.collect())
}

//! The check of the kernel log for Xids and SXids, the NVIDIA driver's error codes for GPUs and
//! NVSwitches.

use indexmap::IndexMap;

use super::judged::{Judged, findings_or};
use super::target::Target;
use crate::config::baseline::{XidAction, XidRules};
use crate::facts::host::kernel_log::Xid;
use crate::model::finding::{Finding, Status};
use crate::model::text::{count, list};
use crate::platform::xid::{XidClass, classify, classify_switch};

/// What an Xid means, and whether it fails, warns or is ignored.
///
/// The baseline's `rules` override the built-in action for a GPU's Xid, but not for an SXid.
pub fn classify_xid(xid: &Xid, rules: &XidRules) -> XidClass {
    if xid.switch {
        return classify_switch(xid.code, xid.fatal);
    }
    let mut class = classify(xid.code, xid.fatal);
    if let Some(action) = rules.get(&xid.code) {
        class.action = *action;
    }
    class
}

/// `gpu.xid`: no serious Xid or SXid has been logged since boot.
pub fn xids(target: &Target<'_>) -> Judged {
    let log = target.host()?.kernel_log.as_ref()?;
    let mut xids_by_device: IndexMap<&str, Vec<&Xid>> = IndexMap::new();
    for xid in &log.xids {
        xids_by_device.entry(&xid.device).or_default().push(xid);
    }

    let mut problems = Vec::new();
    for (device, xids) in xids_by_device {
        if let Some(problem) = judge_incident(&xids, &target.baseline.gpu.xids) {
            problems.push(problem.subject(device));
        }
    }
    if log.peermem_errors > 0 {
        let finding = Finding::warn(
            "nvidia-peermem has logged errors",
            "rebuild it against the installed OFED, or update the driver",
        );
        problems.push(finding.observed(count(log.peermem_errors, "line")));
    }
    findings_or(problems, Finding::pass("no serious Xid since boot"))
}

/// Gives one finding for all the Xids of one device, because one incident logs several codes. It is
/// named after the first of the most serious. Returns `None` if all of them are ignored.
fn judge_incident(xids: &[&Xid], rules: &XidRules) -> Option<Finding> {
    let first_with = |action| {
        xids.iter()
            .find(|xid| classify_xid(xid, rules).action == action)
    };
    let (status, worst) = match first_with(XidAction::Fail) {
        Some(xid) => (Status::Fail, xid),
        None => (Status::Warn, first_with(XidAction::Warn)?),
    };
    let class = classify_xid(worst, rules);
    let tally = list(xids.iter().map(|xid| describe_count(xid)));
    let finding = Finding::problem(status, class.meaning, class.remedy);
    Some(finding.observed(format!("{tally}; {}", worst.first)))
}

/// Says how often a code was logged, as in `Xid 79 x2`.
fn describe_count(xid: &Xid) -> String {
    let kind = if xid.switch { "SXid" } else { "Xid" };
    format!("{kind} {} x{}", xid.code, xid.times)
}

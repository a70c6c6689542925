//! The check of the kernel log for Xids and SXids, the NVIDIA driver's error codes for GPUs and
//! NVSwitches.

use indexmap::IndexMap;

use super::judged::{Judged, findings_or};
use super::target::Target;
use crate::config::baseline::XidRules;
use crate::facts::host::kernel_log::Xid;
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::log_action::LogAction;
use crate::model::text::{count, list};
use crate::platform::xid::{CLEAN_UP, LONE_CLEAN_UP, XidClass, classify, classify_switch};
use crate::run::Run;

/// What an Xid means, and whether it fails, warns or is ignored.
///
/// `logged` are all the Xids that came with it. The baseline's `rules` override the built-in action
/// for a GPU's Xid, but not for an SXid.
pub fn classify_xid(xid: &Xid, logged: &[&Xid], rules: &XidRules, run: &Run) -> XidClass {
    if xid.switch {
        return classify_switch(xid.code, xid.fatal);
    }
    // A healthy GPU logs it when a program is killed, so the first edition's passes stand.
    let is_lone_clean_up = logged.iter().all(|other| other.code == CLEAN_UP);
    let mut class = if is_lone_clean_up && !run.edition.is_first() {
        LONE_CLEAN_UP
    } else {
        classify(xid.code, xid.fatal)
    };
    if let Some(action) = rules.get(&xid.code) {
        class.action = *action;
    }
    class
}

/// The subject of an Xid's finding. Records and waivers of the first edition have no address for a
/// GPU that was lost without an Xid.
pub fn xid_subject<'a>(xid: &'a Xid, run: &Run) -> &'a str {
    if xid.is_implied && run.edition == Edition::FIRST {
        return Xid::SOME_GPU;
    }
    &xid.device
}

/// The finding for lines that look like an Xid and could not be read. There is at least one.
pub fn unparsed_xid_finding(lines: &[impl AsRef<str>]) -> Finding {
    let finding = Finding::unknown(
        "the log has an Xid in a form that bringup cannot read",
        "look its code up in NVIDIA's Xid catalogue",
    );
    let first = lines.first().map_or("", AsRef::as_ref);
    finding.observed(format!("{}: {first}", count(lines.len(), "line")))
}

/// The finding for this many errors of nvidia-peermem.
pub fn peermem_finding(lines: usize) -> Finding {
    let finding = Finding::warn(
        "nvidia-peermem has logged errors",
        "rebuild it against the installed OFED, or update the driver",
    );
    finding.observed(count(lines, "line"))
}

/// `gpu.xid`: no serious Xid or SXid has been logged since boot.
pub fn xids(target: &Target<'_>) -> Judged {
    let log = target.host()?.kernel_log.as_ref()?;
    let mut xids_by_device: IndexMap<&str, Vec<&Xid>> = IndexMap::new();
    for xid in &log.xids {
        let device = xid_subject(xid, target.run);
        xids_by_device.entry(device).or_default().push(xid);
    }

    let logged: Vec<&Xid> = log.xids.iter().collect();
    let mut problems = Vec::new();
    for (device, xids) in xids_by_device {
        if let Some(problem) = judge_incident(target, &xids, &logged) {
            problems.push(problem.subject(device).at(xids[0].part()));
        }
    }
    if log.peermem_errors > 0 {
        problems.push(peermem_finding(log.peermem_errors));
    }
    if !log.unparsed_xids.is_empty() {
        problems.push(unparsed_xid_finding(&log.unparsed_xids));
    }
    if let Some(gap) = &log.gap {
        problems.push(gap.clone().into());
    }
    findings_or(problems, Finding::pass("no serious Xid in the kernel log"))
}

/// Gives one finding for all the Xids of one device, because one incident logs several codes. It is
/// named after the first of the most serious. Returns `None` if all of them are ignored.
fn judge_incident(target: &Target<'_>, xids: &[&Xid], logged: &[&Xid]) -> Option<Finding> {
    let class_of = |xid| classify_xid(xid, logged, &target.baseline.gpu.xids, target.run);
    let first_with = |action| xids.iter().find(|xid| class_of(xid).action == action);
    let (status, worst) = match first_with(LogAction::Fail) {
        Some(xid) => (Status::Fail, xid),
        None => (Status::Warn, first_with(LogAction::Warn)?),
    };
    let class = class_of(worst);
    let tally = list(xids.iter().map(|xid| describe_count(xid)));
    let finding = Finding::problem(status, class.meaning, class.remedy);
    Some(finding.observed(format!("{tally}; {}", worst.first)))
}

/// Says how often a code was logged, as in `Xid 79 x2`.
fn describe_count(xid: &Xid) -> String {
    let kind = if xid.switch { "SXid" } else { "Xid" };
    format!("{kind} {} x{}", xid.code, xid.times)
}

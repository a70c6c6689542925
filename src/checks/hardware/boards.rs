//! The checks of what sums up many parts: the system, its chassis, and its other boards.

use super::parts::about_part;
use crate::checks::judged::{Judged, findings_or, one, skip, unread_members};
use crate::checks::target::Target;
use crate::facts::bmc::{Activity, BmcFacts, Component, Condition};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::Unread;
use crate::model::text::count;

/// Reports a system, chassis or board whose health is Warning or Critical.
///
/// Such a summary is never proof of health, because it can say OK over a Critical part. But it can
/// be the only sign of a fault.
fn summary_problem(part: &Component) -> Option<Finding> {
    let remedy = "read the reason in the BMC's log or web page";
    let finding = match part.status.condition() {
        Condition::Critical => Finding::fail("the BMC reports a critical condition", remedy),
        Condition::Warning => {
            Finding::warn("the BMC reports a condition that needs attention", remedy)
        }
        _ => return None,
    };
    let finding = finding.expected("OK").observed(&part.status);
    Some(about_part(part, finding))
}

fn is_ok(part: &Component) -> bool {
    part.status.condition() == Condition::Ok
}

/// `health.system`: the BMC's summary of the machine is OK.
pub fn system(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    // The system and its chassis usually repeat each other, so only the first of the worst is
    // reported. The order is reversed because `max_by_key` takes the last.
    let problems = bmc.summaries.iter().rev().filter_map(summary_problem);
    if let Some(worst) = problems.max_by_key(|finding| finding.status) {
        return one(worst.explained_by(check_ids::ANY_HEALTH));
    }
    if bmc.summaries.iter().any(is_ok) {
        return one(Finding::pass("the BMC reports the machine as healthy").observed("OK"));
    }
    if bmc.host_off {
        return Err(Unread::host_off());
    }
    let is_settled = |part: &Component| part.status.activity() != Activity::Unsettled;
    let is_never_given = bmc
        .summaries
        .iter()
        .all(|part| part.status.lacks_health() && is_settled(part));
    if is_never_given && shows_other_health(bmc) && !target.is_first_edition() {
        return skip("the BMC does not sum up the machine's health; its parts are checked instead");
    }
    Err(Unread::new("the BMC gives no health for the machine"))
}

/// Whether the BMC gives any reading or health by which the machine could fail.
fn shows_other_health(bmc: &BmcFacts) -> bool {
    let mut parts = bmc.cpus.items.iter().chain(&bmc.dimms.items);
    let mut sensors = bmc.sensors.items.iter();
    parts.any(is_ok) || sensors.any(|sensor| sensor.reading.is_some())
}

/// `health.boards`: every other board and controller is OK, and no running firmware is Critical.
pub fn boards(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let boards = &bmc.boards;
    let mut problems: Vec<Finding> = boards.items.iter().filter_map(summary_problem).collect();
    problems.extend(unread_members(&boards.gaps));
    problems.extend(critical_firmware(bmc));

    let healthy = boards.items.iter().filter(|board| is_ok(board)).count();
    let otherwise = if healthy == 0 {
        Finding::skipped("no other board reports its health")
    } else {
        Finding::pass("every board that reports its health is OK").observed(count(healthy, "board"))
    };
    findings_or(problems, otherwise)
}

/// Reports each running firmware image whose own health is Critical, as if it were a board.
fn critical_firmware(bmc: &BmcFacts) -> Vec<Finding> {
    let mut problems = Vec::new();
    for image in &bmc.firmware.items {
        let Some(status) = &image.status else {
            continue;
        };
        if !image.running || status.condition() != Condition::Critical {
            continue;
        }
        let part = Component {
            name: format!("{} firmware", image.label()),
            model: None,
            serial: None,
            slot: None,
            status: status.clone(),
            path: image.path.clone(),
        };
        if let Some(problem) = summary_problem(&part) {
            problems.push(problem.explained_by(check_ids::ANY_HEALTH));
        }
    }
    problems
}

//! The check of what a PDU says about its own health.

use super::unit::{about, judge_unit, unread_circuits};
use crate::checks::judged::{Judged, findings_or, unread_members};
use crate::checks::target::Target;
use crate::facts::bmc::{Alarm, Condition, PartInAlarm, PowerUnit, RedfishStatus};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::power::PowerState;
use crate::model::text::count;
use crate::model::units::Watts;

const REMEDY: &str = "see the PDU's own display or log for the reason, and have it repaired";

/// `power.health`: the PDU reports no trouble in itself or in any of its parts.
pub fn health(target: &Target<'_>) -> Judged {
    let alarms = &target.bmc()?.alarms;
    judge_unit(target, |unit| {
        let mut problems = problems_of_parts(unit, alarms);
        // The unit's health sums up its parts', and so adds nothing to a part's failure.
        if !problems.iter().any(|it| it.status == Status::Fail) {
            let own = status_problem(&unit.status, "the PDU");
            problems.extend(own.map(|problem| explain(problem, unit)));
        }
        problems.extend(unread_circuits(unit));
        problems.extend(unread_members(&unit.outlets.gaps));

        let mut statuses = unit.circuits().map(|(_, circuit)| &circuit.status);
        let otherwise = if unit.status.is_blank() && statuses.all(RedfishStatus::is_blank) {
            Finding::skipped("the PDU gives no health")
        } else {
            Finding {
                observed: outlets_in_words(unit),
                ..Finding::pass("the PDU reports no fault")
            }
        };
        findings_or(problems, otherwise)
    })
}

/// Such as `24 outlets, 12 drawing power, 1 switched off`. `None` if the PDU lists none.
fn outlets_in_words(unit: &PowerUnit) -> Option<String> {
    let outlets = || unit.outlets.items.iter();
    let in_use = outlets().filter(|it| it.draw > Some(Watts(0.0))).count();
    let off = outlets()
        .filter(|it| it.power_state == Some(PowerState::Off))
        .count();
    let mut words = count(outlets().count(), "outlet");
    if in_use > 0 {
        words += &format!(", {in_use} drawing power");
    }
    if off > 0 {
        words += &format!(", {off} switched off");
    }
    outlets().next().map(|_| words)
}

/// The problems of the circuits, the outlets, and anything else in the evidence that is in alarm.
fn problems_of_parts(unit: &PowerUnit, alarms: &[PartInAlarm]) -> Vec<Finding> {
    let mut problems = Vec::new();
    let mut reported = Vec::new();
    for (kind, circuit) in unit.circuits() {
        if let Some(problem) = status_problem(&circuit.status, "a circuit") {
            let problem = about(&kind.label(circuit), &circuit.path, problem);
            problems.push(explain(problem, unit));
            reported.push(&circuit.path);
        }
    }
    // An outlet that has been switched off is disabled, and that is no fault.
    for outlet in &unit.outlets.items {
        if outlet.status.alarm().is_some()
            && let Some(problem) = status_problem(&outlet.status, "an outlet")
        {
            let name = format!("outlet {}", outlet.name);
            problems.push(about(&name, &outlet.path, problem));
            reported.push(&outlet.path);
        }
    }
    for alarm in alarms {
        let is_resource = alarm.keys.is_empty();
        let is_reported = is_resource && reported.iter().any(|path| alarm.is_at(path));
        let is_unit = is_resource && alarm.is_listed_pdu() && alarm.status == unit.status;
        let has_part_in_alarm = || alarms.iter().any(|other| alarm.is_above(&other.path));
        if is_reported || is_unit || (alarm.is_rollup && has_part_in_alarm()) {
            continue;
        }
        if let Some(problem) = status_problem(&alarm.status, "a part of the PDU") {
            problems.push(about(&alarm.name(), &alarm.path, problem));
        }
    }
    problems
}

fn status_problem(status: &RedfishStatus, noun: &str) -> Option<Finding> {
    let finding = match (status.alarm(), status.condition()) {
        (Some(Alarm::Warning | Alarm::Critical), _) => {
            Finding::fail(format!("{noun} is not healthy"), REMEDY)
        }
        (_, Condition::Offline) => Finding::fail(format!("{noun} is not in use"), REMEDY),
        (Some(Alarm::Unrecognised), _) => {
            let message = format!("{noun} has a health that is not in the standard");
            Finding::unknown(message, REMEDY)
        }
        (None, _) => return None,
    };
    Some(finding.expected("OK").observed(status))
}

/// Folds a problem under a breaker that is not closed, for which a PDU raises its own alarm.
fn explain(problem: Finding, unit: &PowerUnit) -> Finding {
    let is_its_cause = unit.circuits().any(|(kind, circuit)| {
        let is_open = circuit.has_open_breaker();
        let subject = problem.subject.as_ref();
        is_open && subject.is_none_or(|subject| *subject == kind.label(circuit))
    });
    if is_its_cause {
        problem.explained_by(check_ids::POWER_BREAKERS)
    } else {
        problem
    }
}

//! A CDU's leak detectors and reservoirs, and the health of all that has no check of its own.

use super::unit::{about_part, cooling_unit};
use crate::checks::judged::{Judged, findings_or, skip, unread_members};
use crate::checks::leaks::judge_leaks;
use crate::checks::target::Target;
use crate::facts::bmc::{
    Activity, Alarm, BmcFacts, Condition, CoolingUnit, LeakDetector, PartInAlarm, Pump,
    RedfishStatus, Reservoir, Sensor,
};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::reading::names_leak_detector;
use crate::model::text::excerpt;
use crate::model::units::Percent;
use crate::platform::Fitted;

const REMEDY: &str = "see the CDU's own panel or log for the reason, and have it serviced";
const LEAK_REMEDY: &str = "keep its racks off, and inspect the CDU and its pipes for coolant now; \
                           if they are dry, have the detector replaced";
/// A reservoir that is less full than this gets a warning, unless the CDU judges the level itself.
const LOW_LEVEL: Percent = Percent(20.0);

/// `cooling.leaks`: every leak detector of the CDU is there, working and dry.
pub fn leaks(target: &Target<'_>) -> Judged {
    let detectors = &target.bmc()?.leak_detectors;
    let pinned_count = *target.baseline.hardware.leak_detectors;
    let has_alarm = detectors.items.iter().any(LeakDetector::is_in_alarm);
    if pinned_count == Some(0) && !has_alarm {
        return skip("the baseline says that the CDU has no leak detector");
    }
    if detectors.is_known_empty() && pinned_count.is_none() {
        return skip("the CDU lists no leak detector; pin `hardware.leak_detectors` if it should");
    }
    let mut findings = judge_leaks(detectors, pinned_count, &Fitted::Varies)?;
    for finding in &mut findings {
        if finding.status == Status::Fail && finding.subject.is_some() {
            finding.remedy = Some(LEAK_REMEDY.into());
        }
    }
    Ok(findings)
}

/// `cooling.reservoir`: every reservoir is healthy, and holds enough coolant.
pub fn reservoir(target: &Target<'_>) -> Judged {
    let reservoirs = &cooling_unit(target)?.reservoirs;
    let is_fitted = |it: &&Reservoir| it.status.condition() != Condition::Absent;
    let fitted = reservoirs.items.iter().filter(is_fitted);
    let mut findings: Vec<Finding> = fitted.map(judge_reservoir).collect();
    findings.extend(unread_members(&reservoirs.gaps));
    findings_or(findings, Finding::skipped("the CDU lists no reservoir"))
}

fn judge_reservoir(reservoir: &Reservoir) -> Finding {
    const REFILL: &str = "look for a leak, and have the coolant brought to its proper level";
    let level_status = reservoir.level_status.as_deref();
    let is_empty = reservoir.level.is_some_and(|level| level <= Percent(0.0));
    let is_low = reservoir.level.is_some_and(|level| level < LOW_LEVEL);
    let finding = match (level_status, reservoir.status.alarm()) {
        (Some("Critical"), _) => Finding::fail("a reservoir's level is critical", REFILL),
        _ if is_empty => Finding::fail("a reservoir is empty", REFILL),
        (_, Some(Alarm::Critical)) => Finding::fail("a reservoir is critical", REMEDY),
        (Some("Warning"), _) => Finding::warn("a reservoir's level needs attention", REFILL),
        (None, _) if is_low => Finding::warn("a reservoir is nearly empty", REFILL),
        (_, Some(Alarm::Warning)) => Finding::warn("a reservoir needs attention", REMEDY),
        (Some("OK"), None) => Finding::pass("the reservoir's level is OK"),
        (None, None) if reservoir.level.is_some() => Finding::pass("the reservoir holds coolant"),
        (None, None) if reservoir.status.condition() == Condition::Ok => {
            Finding::pass("the reservoir is OK, and gives no level")
        }
        _ => Finding::unknown(
            "a reservoir gives no level or health that bringup knows",
            "check its level by eye, and waive this",
        ),
    };
    let mut details = Vec::new();
    details.extend(reservoir.level.map(|level| format!("{level} full")));
    details.extend(level_status.map(|word| format!("level {}", excerpt(word))));
    details.push(format!("status {}", reservoir.status));
    let finding = finding.observed(details.join("; "));
    about_part(finding, &reservoir.name, &reservoir.path)
}

/// `cooling.health`: the CDU is OK, and so is every part that no other check judges.
pub fn health(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let unit = cooling_unit(target)?;
    let mut problems = Vec::new();
    for coolant_loop in &unit.loops.items {
        let problem = alarm_finding("a loop", &coolant_loop.status);
        let problem = problem.map(|it| it.explained_by(check_ids::COOLING_FLOW));
        problems.extend(problem.map(|it| about_part(it, &coolant_loop.name, &coolant_loop.path)));
    }
    for part in &bmc.alarms {
        if !is_judged_elsewhere(part, unit, bmc) && !is_of_another_unit(part, unit, target) {
            problems.extend(part_finding(part));
        }
    }
    problems.extend(unit.sensors.iter().filter_map(sensor_past_threshold));

    // A rollup only repeats what a part has said.
    let mut alarms = bmc.alarms.iter();
    let is_rollup = alarms.any(|it| it.is_rollup && it.keys.is_empty() && it.is_at(&unit.path));
    let worst_part = problems.iter().map(|problem| problem.status).max();
    if let Some(own) = own_problem(unit, bmc)
        && !(is_rollup && worst_part >= Some(own.status))
    {
        problems.insert(0, own.evidence(&unit.path));
    }
    problems.extend(unread_members(&unit.unread_parts));

    let otherwise = match unit.status.condition() {
        Condition::Ok => Finding::pass("the CDU and its parts are OK"),
        _ => Finding::skipped("the CDU gives no health of its own"),
    };
    findings_or(problems, otherwise)
}

fn own_problem(unit: &CoolingUnit, bmc: &BmcFacts) -> Option<Finding> {
    if let Some(finding) = alarm_finding("the CDU", &unit.status) {
        return Some(finding.explained_by(likely_cause(unit, bmc)));
    }
    if unit.status.activity() != Activity::Idle {
        return None;
    }
    let finding = Finding::fail("the CDU is not in service", "have the CDU started");
    let finding = finding.observed(&unit.status);
    Some(finding.explained_by(check_ids::COOLING_FLOW))
}

/// The check that would explain a CDU's bad health, if that check turns out to have failed.
fn likely_cause(unit: &CoolingUnit, bmc: &BmcFacts) -> CheckId {
    let has_failed = |reservoir| judge_reservoir(reservoir).status == Status::Fail;
    if bmc
        .leak_detectors
        .items
        .iter()
        .any(LeakDetector::is_in_alarm)
    {
        check_ids::COOLING_LEAKS
    } else if unit.fitted_pumps().any(Pump::has_failed) {
        check_ids::COOLING_PUMPS
    } else if unit.reservoirs.items.iter().any(has_failed) {
        check_ids::COOLING_RESERVOIR
    } else {
        check_ids::COOLING_FLOW
    }
}

/// The finding for a status that is in alarm. `what` is the subject of its message.
fn alarm_finding(what: &str, status: &RedfishStatus) -> Option<Finding> {
    let finding = match status.alarm()? {
        Alarm::Critical => Finding::fail(format!("{what} is critical"), REMEDY),
        Alarm::Warning => Finding::warn(format!("{what} needs attention"), REMEDY),
        Alarm::Unrecognised => Finding::unknown(
            format!("{what} has a health that is not in the Redfish standard"),
            "look the word up in the CDU's manual; if it means healthy, waive this",
        ),
    };
    Some(finding.expected("OK").observed(status))
}

fn part_finding(part: &PartInAlarm) -> Option<Finding> {
    let name = part.name();
    let mut finding = alarm_finding("a part of the CDU", &part.status)?;
    if let Some(description) = &part.description {
        finding = finding.observed(format!("{}; {}", part.status, excerpt(description)));
    }
    let description = part.description.as_deref();
    if names_leak_detector(&name) || description.is_some_and(names_leak_detector) {
        finding.status = Status::Fail;
        finding.remedy = Some(LEAK_REMEDY.into());
        finding = finding
            .about_a_leak()
            .explained_by(check_ids::COOLING_LEAKS);
    } else if part.is_rollup {
        finding = finding.explained_by(check_ids::COOLING_PUMPS);
    }
    Some(about_part(finding, &name, &part.path))
}

/// Whether this is the status of something that has findings of its own.
fn is_judged_elsewhere(part: &PartInAlarm, unit: &CoolingUnit, bmc: &BmcFacts) -> bool {
    if let Some(key) = part.keys.first() {
        return key == "PumpRedundancy" && part.is_at(&unit.path);
    }
    let mut paths = vec![&unit.path];
    paths.extend(unit.loops.items.iter().map(|it| &it.path));
    paths.extend(unit.pumps.items.iter().map(|it| &it.path));
    paths.extend(unit.reservoirs.items.iter().map(|it| &it.path));
    paths.extend(bmc.leak_detectors.items.iter().map(|it| &it.path));
    let sums_up_the_unit = part.is_above(&unit.path) && unit.status.alarm() >= part.status.alarm();
    sums_up_the_unit || paths.into_iter().any(|path| part.is_at(path))
}

/// Whether the trouble may be that of another CDU behind the same controller.
fn is_of_another_unit(part: &PartInAlarm, unit: &CoolingUnit, target: &Target<'_>) -> bool {
    let is_one_of_several = target.run.bmc_subject(target.device).system.is_some();
    let own_prefix = format!("{}/", unit.path.trim_end_matches('/'));
    let is_own = part.is_at(&unit.path) || part.path.starts_with(&own_prefix);
    is_one_of_several && part.path.contains("/ThermalEquipment") && !is_own
}

/// A sensor that is past its maker's critical threshold, although its health does not say so.
fn sensor_past_threshold(sensor: &Sensor) -> Option<Finding> {
    let reading = sensor.reading?;
    if !sensor.is_in_use() || sensor.status.alarm() == Some(Alarm::Critical) {
        return None;
    }
    let expected = match (sensor.critical.lower, sensor.critical.upper) {
        (_, Some(upper)) if reading > upper => format!("<= {upper}"),
        // The speed of a pump on standby is rightly zero.
        (Some(lower), _) if reading < lower && reading != 0.0 => format!(">= {lower}"),
        _ => return None,
    };
    let finding = Finding::fail("a sensor is past its critical threshold", REMEDY);
    let finding = finding.expected(expected).observed(reading);
    Some(about_part(finding, &sensor.name, &sensor.path))
}

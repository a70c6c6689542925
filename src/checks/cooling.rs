//! The checks of fans and of the BMC's other sensors. Leak detectors are in `leaks.rs`.

mod implausible;

use super::hardware::{count_problems, expected_parts, is_list_whole};
use super::judged::{Judged, findings_or, one, skip, unread_members};
use super::leaks::LEAK_REMEDY;
use super::not_offered::{no_fans, note};
use super::target::Target;
use crate::facts::bmc::{BmcFacts, Condition, Sensor, SensorKind, Silence, Thresholds};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::reading::{Unread, names_leak_detector};
use crate::model::text::count;
use crate::model::units::Celsius;
use crate::platform::Fitted;

const FAN_REMEDY: &str = "reseat or replace the fan";

/// `health.fans`: the fans are all there, and turning.
pub fn fans(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let expected = expected_parts(*target.baseline.hardware.fans, &target.platform.fans);
    let sensors = bmc.sensors.items.iter();
    let listed: Vec<&Sensor> = sensors
        .filter(|sensor| sensor.kind == SensorKind::Fan)
        .collect();
    let in_use = listed.iter().filter(|fan| fan.is_in_use()).count();
    if in_use == 0
        && let Fitted::Never(reason) = &expected
    {
        return skip(reason);
    }

    if listed.is_empty()
        && let Some(finding) = no_fans(target, bmc, &expected)
    {
        return one(finding);
    }

    let gives_speeds = target.is_first_edition()
        || listed
            .iter()
            .any(|fan| fan.silence != Some(Silence::NotOffered));
    let mut problems = Vec::new();
    for fan in listed.iter().filter(|fan| fan.is_in_use()) {
        let is_proof = match fan.reading {
            Some(_) => fan.status.lacks_health() && !target.is_first_edition(),
            None => !gives_speeds && fan.status.condition() == Condition::Ok,
        };
        let mut fault = sensor_fault(target, bmc, fan, "fan", FAN_REMEDY);
        if fault.is_none() && !bmc.host_off && !target.is_first_edition() {
            let problem = implausible::speed(fan, &listed, FAN_REMEDY);
            fault = problem.map(|problem| about_sensor(fan, problem, None));
        }
        if fault.is_some() || !is_proof {
            problems.extend(fault.or_else(|| missing_evidence(fan, "fan")));
        }
    }
    // Where the number of fans is known, the count below reports one that is offline.
    if expected == Fitted::Varies && !bmc.host_off {
        for fan in &listed {
            if fan.status.condition() == Condition::Offline {
                let finding = Finding::warn("a fan is fitted but not in use", FAN_REMEDY);
                problems.push(
                    finding
                        .subject(&fan.name)
                        .at(fan.location().into())
                        .observed(&fan.status),
                );
            }
        }
    }
    let gaps = &bmc.sensors.gaps;
    problems.extend(count_problems(in_use, gaps, &expected, "fan", bmc.host_off));
    let pass = if gives_speeds {
        Finding::pass("every fan turns")
    } else {
        Finding::pass("every fan is healthy, although this BMC gives no speeds")
    };
    let mut findings = findings_or(problems, pass.observed(in_use))?;
    let left_out = listed.iter().filter(|fan| fan.is_left_out);
    let names: Vec<&str> = left_out.map(|fan| fan.name.as_str()).collect();
    let message = "these fans read zero in every supply, and are taken not to be fitted";
    findings.extend(note(message, &names));
    Ok(findings)
}

/// `health.sensors`: every sensor other than a fan is within the BMC's own thresholds.
pub fn sensors(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let listed = &bmc.sensors.items;
    let sensors: Vec<&Sensor> = listed
        .iter()
        .filter(|sensor| sensor.is_in_use() && sensor.kind != SensorKind::Fan)
        .collect();

    let mut problems = Vec::new();
    let mut silent = Vec::new();
    let mut unjudged = Vec::new();
    for &sensor in &sensors {
        if let Some(fault) = fault_with_remedy(target, bmc, sensor) {
            problems.push(fault);
        } else if let Some(unknown) = missing_evidence(sensor, "temperature") {
            match shortfall(sensor, &sensors).filter(|_| !target.is_first_edition()) {
                Some(Shortfall::Reading) => silent.push(sensor),
                Some(Shortfall::Thresholds) => unjudged.push(sensor),
                Some(Shortfall::Nothing) => {}
                None => problems.push(unknown),
            }
        }
    }
    if !bmc.host_off {
        for sensor in listed {
            if sensor.kind == SensorKind::Temperature && sensor.status.is_out_of_reach() {
                let finding = Finding::unknown(
                    "the BMC cannot reach a temperature sensor",
                    "run again; if the problem remains, reset the BMC",
                );
                problems.push(
                    finding
                        .subject(&sensor.name)
                        .at(sensor.location().into())
                        .evidence(&sensor.path),
                );
            }
        }
    }
    problems.extend(unread_members(&bmc.sensors.gaps));

    // Every machine has temperature sensors, so with no reading from any there is no pass.
    let has_temperature = sensors
        .iter()
        .any(|sensor| sensor.kind == SensorKind::Temperature && sensor.reading.is_some());
    if problems.is_empty() && !has_temperature {
        if bmc.host_off {
            return Err(Unread::host_off());
        }
        if !bmc.offers.sensors && !target.is_first_edition() {
            return one(Finding::warn(
                "this BMC offers no sensors, so no temperature was checked",
                "read them with the vendor's own tool, or update the BMC's firmware",
            ));
        }
        return Err(Unread::new("the BMC gives no temperature"));
    }
    if !has_temperature && is_list_whole(&problems) && !target.is_first_edition() {
        problems.push(Unread::new("the BMC gives no temperature").into());
    }
    if !silent.is_empty() {
        let finding = Finding::warn(
            "a temperature sensor gives no reading, and the BMC has nothing against it",
            "if it is for a part that is not fitted, add an exception to the baseline",
        );
        let names = silent.iter().map(|sensor| &sensor.name);
        problems.push(finding.subject(fold(names)).evidence(&silent[0].path));
    }
    let pass = Finding::pass("every sensor is within its thresholds");
    let judged = count(sensors.len() - unjudged.len(), "sensor");
    let mut findings = findings_or(problems, pass.observed(judged))?;
    let names: Vec<&str> = unjudged.iter().map(|sensor| sensor.name.as_str()).collect();
    let message = "the BMC gives these temperatures neither a health nor a threshold";
    findings.extend(note(message, &names));
    Ok(findings)
}

/// What a temperature lacks, where that is no reason to doubt the machine.
enum Shortfall {
    /// It has a reading within thresholds, which stands in for its health.
    Nothing,
    /// It has no reading, as for a drive bay that is empty.
    Reading,
    /// It has neither a health nor a threshold, so there is nothing to hold it to.
    Thresholds,
}

/// What a temperature lacks. `None` if it shows that the BMC is failing to read the machine: its
/// health or its reading is garbled, or half of its board's temperatures are silent.
fn shortfall(sensor: &Sensor, all: &[&Sensor]) -> Option<Shortfall> {
    if sensor.status.alarm().is_some() || sensor.silence == Some(Silence::Garbled) {
        return None;
    }
    let has_thresholds = |sensor: &Sensor| sensor.critical.any() || sensor.caution.any();
    match (sensor.reading, has_thresholds(sensor)) {
        (Some(_), true) => Some(Shortfall::Nothing),
        (Some(_), false) => Some(Shortfall::Thresholds),
        (None, true) if is_board_silent(sensor, all) => None,
        (None, false) if !is_board_silent(sensor, all) => Some(Shortfall::Thresholds),
        (None, _) => Some(Shortfall::Reading),
    }
}

/// Whether two or more temperatures of a sensor's board are silent, and are half of them all.
fn is_board_silent(sensor: &Sensor, all: &[&Sensor]) -> bool {
    let is_neighbour = |other: &&&Sensor| {
        other.kind == SensorKind::Temperature && board_of(other) == board_of(sensor)
    };
    let neighbours: Vec<&&Sensor> = all.iter().filter(is_neighbour).collect();
    let silent = neighbours.iter().filter(|it| it.reading.is_none()).count();
    silent > 1 && silent * 2 >= neighbours.len()
}

/// The path of the collection or the list that holds a sensor, which stands for its board.
fn board_of(sensor: &Sensor) -> &str {
    let path = sensor.path.as_str();
    path.split_once("/Sensors/")
        .map_or(path, |(board, _)| board)
}

/// Judges a sensor that is not a fan, with the remedy that suits what it measures.
fn fault_with_remedy(target: &Target<'_>, bmc: &BmcFacts, sensor: &Sensor) -> Option<Finding> {
    if sensor.kind == SensorKind::Temperature {
        let remedy = "check airflow, coolant flow and the part's heat sink";
        let fault = sensor_fault(target, bmc, sensor, "temperature", remedy);
        let has_failed = fault.as_ref().is_some_and(|it| it.status > Status::Warn);
        if has_failed || target.is_first_edition() {
            return fault;
        }
        let problem = implausible::temperature(sensor, remedy);
        let problem = problem.map(|problem| about_sensor(sensor, problem, None));
        return problem.or(fault);
    }
    // A GB200 lists its leak detectors a second time, as voltage sensors.
    let is_leak = if target.is_first_edition() {
        sensor.name.contains("Leak")
    } else {
        sensor.names().any(names_leak_detector)
    };
    if is_leak {
        let mut problem = sensor_fault(target, bmc, sensor, "sensor", LEAK_REMEDY)?;
        if problem.status == Status::Warn && !target.is_first_edition() {
            // A detector's own Warning fails too.
            problem.status = Status::Fail;
        }
        return Some(problem.about_a_leak().explained_by(check_ids::HEALTH_LEAKS));
    }
    let remedy = "see the BMC's log, and have the vendor check the board";
    sensor_fault(target, bmc, sensor, "sensor", remedy)
}

/// Judges one sensor by its thresholds and its health. `noun` is what messages call it.
fn sensor_fault(
    target: &Target<'_>,
    bmc: &BmcFacts,
    sensor: &Sensor,
    noun: &str,
    remedy: &str,
) -> Option<Finding> {
    if bmc.host_off && looks_powered_down(sensor) {
        return Some(Unread::host_off().into());
    }
    let condition = sensor.status.condition();
    let mut broken_limit = describe_broken_limit(sensor, sensor.critical);
    let is_critical = condition == Condition::Critical || broken_limit.is_some();
    // A BMC that gives a health has weighed its own warning thresholds.
    if !is_critical && sensor.status.lacks_health() && !target.is_first_edition() {
        broken_limit = describe_broken_limit(sensor, sensor.caution);
    }

    let finding = if is_stopped_fan(sensor) {
        Finding::fail("a fan has stopped", remedy)
    } else if is_critical {
        Finding::fail(format!("a {noun} is critical"), remedy)
    } else if condition == Condition::Warning || broken_limit.is_some() {
        Finding::warn(format!("a {noun} is past its warning threshold"), remedy)
    } else {
        return None;
    };
    Some(about_sensor(sensor, finding, broken_limit))
}

/// Adds a sensor's name, reading and health to a finding, and the threshold that it is past.
fn about_sensor(sensor: &Sensor, finding: Finding, broken_limit: Option<String>) -> Finding {
    let reading = match sensor.reading {
        Some(value) => format_value(sensor, value),
        None => "no reading".into(),
    };
    finding
        .subject(&sensor.name)
        .at(sensor.location().into())
        .expected(broken_limit.unwrap_or_else(|| "OK".into()))
        .observed(format!("{reading}; the BMC says {}", sensor.status))
        .evidence(&sensor.path)
}

/// Whether the sensor shows what is normal while the host is off: nothing, or a low value.
fn looks_powered_down(sensor: &Sensor) -> bool {
    let Some(value) = sensor.reading else {
        return sensor.status.condition() != Condition::Ok || sensor.status.is_standby();
    };
    is_stopped_fan(sensor) || sensor.critical.lower.is_some_and(|limit| value < limit)
}

fn is_stopped_fan(sensor: &Sensor) -> bool {
    sensor.kind == SensorKind::Fan && sensor.reading == Some(0.0)
}

/// The threshold that the reading is past, such as `at most 90 C`.
fn describe_broken_limit(sensor: &Sensor, limits: Thresholds) -> Option<String> {
    let value = sensor.reading?;
    if let Some(lowest) = limits.lower
        && value < lowest
    {
        return Some(format!("at least {}", format_value(sensor, lowest)));
    }
    if let Some(highest) = limits.upper
        && value > highest
    {
        return Some(format!("at most {}", format_value(sensor, highest)));
    }
    None
}

/// Reports a fan or a temperature that lacks its reading or its health.
///
/// Other sensors need neither. Flags and counters have no health or thresholds, and so nothing to
/// judge.
fn missing_evidence(sensor: &Sensor, noun: &str) -> Option<Finding> {
    let is_fan = sensor.kind == SensorKind::Fan;
    if !is_fan && sensor.kind != SensorKind::Temperature {
        return None;
    }
    let has_reading = sensor.reading.is_some();
    let has_limits = sensor.critical.any();
    let missing = match sensor.status.condition() {
        Condition::Ok if !has_reading && (is_fan || has_limits) => "reading",
        // A reading within its thresholds can stand in for the health.
        Condition::Unreported if !has_reading || !has_limits => "health",
        _ => return None,
    };
    let finding = Finding::unknown(
        format!("the BMC gives no {missing} for this {noun}"),
        "run again; if the problem remains, reset the BMC, or have the vendor check the part",
    );
    Some(about_sensor(sensor, finding, None))
}

fn format_value(sensor: &Sensor, value: f64) -> String {
    match sensor.kind {
        SensorKind::Temperature => Celsius(value).to_string(),
        SensorKind::Voltage => format!("{value:.2} V"),
        _ => value.round().to_string(),
    }
}

//! Fans, the other sensors, and leak detectors.

use super::hardware::{expected, shortfall};
use super::{Judged, Target, one, or_pass};
use crate::facts::bmc::{BmcFacts, Condition, LeakDetector, Sensor, SensorKind};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::{Listing, Unread};
use crate::model::text::count;
use crate::model::units::Celsius;
use crate::platform::Fitted;

fn show(sensor: &Sensor, value: f64) -> String {
    match sensor.kind {
        SensorKind::Temperature => Celsius(value).to_string(),
        SensorKind::Voltage => format!("{value:.2} V"),
        _ => format!("{}", value.round()),
    }
}

fn trouble(bmc: &BmcFacts, sensor: &Sensor, noun: &str, remedy: &str) -> Option<Finding> {
    let (condition, reading) = (sensor.status.condition(), sensor.reading);
    let is_fan = sensor.kind == SensorKind::Fan;
    let below = sensor
        .lower_critical
        .filter(|limit| reading.is_some_and(|value| value < *limit));
    let above = sensor
        .upper_critical
        .filter(|limit| reading.is_some_and(|value| value > *limit));
    let stopped = is_fan && reading == Some(0.0);
    let has_limits = sensor.lower_critical.or(sensor.upper_critical).is_some();
    let is_silent = reading.is_none() && (condition != Condition::Ok || sensor.status.is_standby());
    if bmc.host_off && (is_silent || stopped || below.is_some()) {
        return Some(Unread::host_off().into());
    }
    let finding = match condition {
        _ if stopped => Finding::fail("a fan has stopped", remedy),
        _ if condition == Condition::Critical || below.or(above).is_some() => {
            Finding::fail(format!("a {noun} is critical"), remedy)
        }
        Condition::Warning => {
            Finding::warn(format!("a {noun} is past its warning threshold"), remedy)
        }
        Condition::Ok
            if reading.is_none()
                && (is_fan || sensor.kind == SensorKind::Temperature && has_limits) =>
        {
            Finding::unknown(
                format!("the BMC gives no reading for this {noun}"),
                "run again; if it stays, reset or update the BMC",
            )
        }
        // Flags and counters have neither health nor thresholds, and nothing to judge.
        Condition::Unreported
            if (is_fan || sensor.kind == SensorKind::Temperature)
                && !(has_limits && reading.is_some()) =>
        {
            Finding::unknown(
                format!("the BMC gives no health for this {noun}"),
                "run again; if it stays, reset or update the BMC",
            )
        }
        _ => return None,
    };
    let limit = below
        .map(|low| format!("at least {}", show(sensor, low)))
        .or(above.map(|high| format!("at most {}", show(sensor, high))));
    let observed = reading.map_or("no reading".into(), |value| show(sensor, value));
    let finding = finding
        .expected(limit.unwrap_or("OK".into()))
        .observed(format!("{observed}; the BMC says {}", sensor.status));
    Some(finding.subject(&sensor.name).evidence(&sensor.path))
}

pub fn fans(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let fitted = expected(*target.baseline.hardware.fans, target.platform.fans);
    let listed = || {
        bmc.sensors
            .items
            .iter()
            .filter(|sensor| sensor.kind == SensorKind::Fan)
    };
    let fans: Vec<&Sensor> = listed().filter(|it| it.is_in_use()).collect();
    if let (Fitted::Never(why), true) = (fitted, fans.is_empty()) {
        return one(Finding::skipped(why));
    }
    let remedy = "reseat or replace the fan";
    let unhealthy = fans
        .iter()
        .filter_map(|fan| trouble(bmc, fan, "fan", remedy));
    let offline = listed().filter(|fan| {
        !bmc.host_off && fan.status.condition() == Condition::Offline && fitted == Fitted::Some
    });
    let offline = offline.map(|fan| {
        Finding::warn("a fan is fitted but not in use", remedy)
            .subject(&fan.name)
            .observed(&fan.status)
    });
    let missing = shortfall(fans.len(), &bmc.sensors.gaps, fitted, "fan", bmc.host_off);
    or_pass(
        unhealthy.chain(offline).chain(missing),
        Finding::pass("every fan turns").observed(fans.len()),
    )
}

pub fn sensors(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let sensors: Vec<&Sensor> = bmc
        .sensors
        .items
        .iter()
        .filter(|it| it.is_in_use())
        .filter(|s| s.kind != SensorKind::Fan)
        .collect();
    let unhealthy = sensors.iter().filter_map(|sensor| match sensor.kind {
        SensorKind::Temperature => trouble(
            bmc,
            sensor,
            "temperature",
            "check airflow, coolant flow and the part's heat sink",
        ),
        // A GB200's leak detectors show a second time, as voltages.
        _ if sensor.name.contains("Leak") => Some(
            trouble(bmc, sensor, "sensor", LEAK)?
                .about_a_leak()
                .explained_by(check_ids::HEALTH_LEAKS),
        ),
        _ => trouble(
            bmc,
            sensor,
            "sensor",
            "see the BMC's log, and have the vendor check the board",
        ),
    });
    let lost = bmc
        .sensors
        .items
        .iter()
        .filter(|s| s.kind == SensorKind::Temperature && s.status.is_out_of_reach());
    let lost = lost.filter(|_| !bmc.host_off).map(|sensor| {
        let finding = Finding::unknown(
            "the BMC cannot reach a temperature sensor",
            "run again; if it stays, reset the BMC",
        );
        finding.subject(&sensor.name).evidence(&sensor.path)
    });
    let mut problems: Vec<Finding> = unhealthy
        .chain(lost)
        .chain(bmc.sensors.gaps.iter().cloned().map(Finding::from))
        .collect();
    if problems.is_empty()
        && !sensors
            .iter()
            .any(|sensor| sensor.kind == SensorKind::Temperature && sensor.reading.is_some())
    {
        problems.push(
            if bmc.host_off {
                Unread::host_off()
            } else {
                Unread::new("the BMC gives no temperature")
            }
            .into(),
        );
    }
    or_pass(
        problems,
        Finding::pass("every sensor is within its thresholds")
            .observed(count(sensors.len(), "sensor")),
    )
}

const LEAK: &str =
    "keep the machine off and inspect it for coolant now; if it is dry, replace the detector";

fn leak(detector: &LeakDetector) -> Option<Finding> {
    let finding = match (detector.state.as_deref(), detector.status.condition()) {
        (Some("Critical" | "Warning"), _) => Finding::fail("a leak detector is in alarm", LEAK),
        (_, Condition::Critical | Condition::Warning) => {
            Finding::fail("a leak detector is faulty", LEAK)
        }
        (Some("OK"), Condition::Ok | Condition::Unreported) => return None,
        _ => Finding::unknown(
            "a leak detector is not watching",
            "reconnect or enable it before the machine is powered",
        ),
    };
    let observed = format!(
        "{}; status {}",
        detector.state.as_deref().unwrap_or("no state"),
        detector.status
    );
    Some(
        finding
            .subject(&detector.name)
            .expected("OK")
            .observed(observed)
            .evidence(&detector.path),
    )
}

pub fn leaks(target: &Target<'_>) -> Judged {
    judge_leaks(
        &target.bmc()?.leak_detectors,
        *target.baseline.hardware.leak_detectors,
        target.platform.leak_detectors,
    )
}

pub fn judge_leaks(
    detectors: &Listing<LeakDetector>,
    pinned: Option<usize>,
    table: Fitted,
) -> Judged {
    let found = detectors.items.len();
    let fitted = match expected(pinned, table) {
        Fitted::Never(why) if found == 0 => return one(Finding::skipped(why)),
        Fitted::Some if detectors.is_none() => {
            return one(Finding::skipped(
                "the BMC lists no leak detector; pin `hardware.leak_detectors` if it should",
            ));
        }
        // Builders add detectors of their own.
        Fitted::Count(least) => Fitted::Count(least.max(found)),
        other => other,
    };
    let missing = shortfall(found, &detectors.gaps, fitted, "leak detector", false);
    or_pass(
        detectors.items.iter().filter_map(leak).chain(missing),
        Finding::pass("every leak detector is dry").observed(found),
    )
}

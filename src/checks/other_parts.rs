//! The check of all the hardware that has no check of its own.
//!
//! Any health in the BMC's replies that is not OK ends up here, unless another check reports it. So
//! a kind of part that bringup has never met cannot fail unnoticed.

mod out_of_use;

use super::judged::{Judged, findings_or, skip};
use super::leaks::LEAK_REMEDY;
use super::not_offered::unread_or_noted;
use super::target::Target;
use crate::facts::bmc::{Alarm, BmcFacts, Condition, PartInAlarm, RedfishStatus, Sensor};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::edition::Edition;
use crate::model::finding::Finding;
use crate::model::location::Location;
use crate::model::name::Role;
use crate::model::reading::{Unread, names_leak_detector};
use crate::model::text::{count, excerpt, glob};

const REMEDY: &str = "see the BMC's log for the reason, and reseat or replace the part";

/// Patterns for the names of summaries and of second views, each with the check of the parts behind
/// them. If that check fails too, the two findings are one problem.
const SUMMARIES: &[(&str, CheckId)] = &[
    ("*#MemorySummary", check_ids::HEALTH_MEMORY),
    ("*#ProcessorSummary", check_ids::HEALTH_CPUS),
    ("*/PowerSubsystem", check_ids::HEALTH_SUPPLIES),
    ("*#PowerSupplyRedundancy/*", check_ids::HEALTH_SUPPLIES),
    ("*/ThermalSubsystem", check_ids::HEALTH_FANS),
    ("*#FanRedundancy/*", check_ids::HEALTH_FANS),
    ("*/Thermal#Redundancy/*", check_ids::HEALTH_FANS),
    ("*/Sensors/*_PSU*", check_ids::HEALTH_SUPPLIES),
    ("*/Sensors/temperature_*", check_ids::HEALTH_SENSORS),
    ("*/Sensors/fantach_*", check_ids::HEALTH_FANS),
    ("*/Sensors/*_p?_*", check_ids::HEALTH_SUPPLIES),
    ("*/Sensors/*Fan*", check_ids::HEALTH_FANS),
    ("*/Sensors/*Temp*", check_ids::HEALTH_SENSORS),
    ("*/AggregateHealthStatus/Fans", check_ids::HEALTH_FANS),
    ("*/AggregateHealthStatus/Memory", check_ids::HEALTH_MEMORY),
    ("*/AggregateHealthStatus/Power*", check_ids::HEALTH_SUPPLIES),
    ("*/AggregateHealthStatus/Storage", check_ids::HEALTH_DRIVES),
];

/// `health.parts`: adapters, PCIe devices, switches, subsystems and all else are OK.
pub fn health(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    if target.run.edition < Edition::SECOND {
        return skip("this run did not read these parts");
    }
    let lists = bmc.other_parts.lists();

    let mut problems = Vec::new();
    let reported = reported_elsewhere(target, bmc);
    for part in &bmc.alarms {
        let is_repeat = is_reported(part, &reported) || has_cause_elsewhere(part, bmc);
        if !is_repeat && !is_excused_sensor(part, bmc) {
            problems.push(alarm_finding(part, bmc));
        }
    }
    if bmc.host_off {
        // Most of these parts have no power, so the BMC can only repeat what it last saw.
        problems.push(Unread::host_off().into());
    } else {
        problems.extend(out_of_use::problems(target, bmc));
    }
    let mut notes = Vec::new();
    for gap in lists
        .iter()
        .flat_map(|list| unread_or_noted(target, &list.gaps))
    {
        if !gap.status.is_problem() {
            notes.push(gap);
        } else if !problems.contains(&gap) {
            problems.push(gap);
        }
    }

    let parts = lists.iter().flat_map(|list| &list.items);
    let healthy = parts
        .filter(|part| part.status.condition() == Condition::Ok)
        .count();
    let otherwise = if healthy == 0 {
        Finding::skipped("no other part reports its health")
    } else {
        Finding::pass("every other part that reports its health is OK")
            .observed(count(healthy, "part"))
    };
    let mut findings = findings_or(problems, otherwise)?;
    findings.extend(notes.into_iter().take(1));
    Ok(findings)
}

/// A Warning or a Critical that another check reports.
struct Reported<'a> {
    path: &'a str,
    /// The lists in which that check finds such parts, if they are not resources of their own.
    lists: &'static [&'static str],
    alarm: Alarm,
}

/// The alarms that the other checks of this device report.
fn reported_elsewhere<'a>(target: &Target<'_>, bmc: &'a BmcFacts) -> Vec<Reported<'a>> {
    let mut reported = Vec::new();
    let mut add = |path: &'a str, status: &RedfishStatus, lists: &'static [&'static str]| {
        if let Some(alarm @ (Alarm::Warning | Alarm::Critical)) = status.alarm() {
            reported.push(Reported { path, lists, alarm });
        }
    };

    for board in bmc.summaries.iter().chain(&bmc.boards.items) {
        add(&board.path, &board.status, &[]);
    }
    for image in bmc.firmware.items.iter().filter(|image| image.running) {
        if let Some(status) = &image.status
            && status.condition() == Condition::Critical
        {
            add(&image.path, status, &[]);
        }
    }
    for sensor in &bmc.sensors.items {
        add(
            &sensor.path,
            &sensor.status,
            &["Temperatures", "Fans", "Voltages"],
        );
    }
    for supply in &bmc.supplies.items {
        if let Ok(status) = supply.status() {
            add(&supply.component.path, status, &["PowerSupplies"]);
        }
    }
    for group in bmc.redundancy.iter().map(|group| &group.component) {
        add(
            &group.path,
            &group.status,
            &["Redundancy", "PowerSupplyRedundancy"],
        );
    }
    for detector in &bmc.leak_detectors.items {
        add(&detector.path, &detector.status, &["LeakDetectorGroups"]);
    }
    if target.role == Role::Compute {
        let gpus = if target.has_no_gpus() {
            &[]
        } else {
            &bmc.gpus.items[..]
        };
        for part in bmc.cpus.items.iter().chain(&bmc.dimms.items).chain(gpus) {
            add(&part.path, &part.status, &[]);
        }
        for drive in &bmc.drives.items {
            add(&drive.path, &drive.status, &["Devices"]);
        }
        if let (Some(system), Some(tpm)) = (&bmc.system, &bmc.tpm) {
            add(system, &tpm.status, &["TrustedModules"]);
        }
    }
    // `Thermal` may call an empty cage Critical. The check of sensors judges that whole list.
    let is_empty_cage = |sensor: &Sensor| !sensor.is_in_use() && !sensor.path.contains("/Sensors/");
    let sensors = bmc.sensors.items.iter();
    for sensor in sensors.filter(|it| bmc.dialect.prefer_sensors && is_empty_cage(it)) {
        reported.push(Reported {
            path: &sensor.path,
            lists: &["Temperatures"],
            alarm: Alarm::Critical,
        });
    }
    reported
}

/// Whether another check reports this part, and at least as seriously.
fn is_reported(part: &PartInAlarm, reported: &[Reported<'_>]) -> bool {
    reported.iter().any(|other| {
        let is_same_place = match part.keys.as_slice() {
            [] => true,
            [list, _index] => other.lists.contains(&list.as_str()),
            _ => false,
        };
        is_same_place && part.is_at(other.path) && Some(other.alarm) >= part.status.alarm()
    })
}

/// Whether this is a sensor that `Thermal` or `Power` also shows in alarm, or that may be in alarm
/// only because the host is off.
fn is_excused_sensor(part: &PartInAlarm, bmc: &BmcFacts) -> bool {
    let Some(id) = part.sensor_id() else {
        return false;
    };
    let mut judged = bmc.sensors.items.iter().filter(|sensor| sensor.name == id);
    let is_judged = judged.any(|sensor| {
        let alarm = sensor.status.alarm();
        alarm >= Some(Alarm::Warning) && alarm >= part.status.alarm()
    });
    is_judged || (bmc.host_off && !names_leak_detector(id))
}

/// Whether this only repeats the trouble of another part, which has a finding of its own. That part
/// lies below it, or gives the same reason for its own health.
fn has_cause_elsewhere(part: &PartInAlarm, bmc: &BmcFacts) -> bool {
    let is_cause = |other: &PartInAlarm| {
        let has_same_reason = !other.is_rollup && other.status.has_same_reason_as(&part.status);
        let is_related = part.is_above(&other.path) || has_same_reason;
        is_related && other.status.alarm() >= part.status.alarm()
    };
    part.is_rollup && bmc.alarms.iter().any(is_cause)
}

fn alarm_finding(part: &PartInAlarm, bmc: &BmcFacts) -> Finding {
    let name = part.name();
    let mut images = bmc.firmware.items.iter();
    let is_spare_image = images.any(|image| !image.running && part.is_at(&image.path));
    let subject = if part.is_rollup {
        "something inside a part"
    } else {
        "a part"
    };

    // Some BMCs give their sensors numbers for ids, so that only the name tells.
    let sensor_name = part.sensor_id().and(part.description.as_deref());
    let is_leak = names_leak_detector(&name) || sensor_name.is_some_and(names_leak_detector);

    let mut finding = match part.status.alarm() {
        _ if is_spare_image => Finding::warn(
            "a spare firmware image is not healthy",
            "flash it again, so that the device can fall back on it",
        ),
        Some(Alarm::Critical) => Finding::fail(format!("{subject} is critical"), REMEDY),
        Some(Alarm::Warning) if is_leak => Finding::fail("a leak sensor is in alarm", REMEDY),
        Some(Alarm::Warning) => Finding::warn(format!("{subject} needs attention"), REMEDY),
        Some(Alarm::Unrecognised) | None => Finding::unknown(
            "the BMC gives a part a health that is not in the Redfish standard",
            "look the word up in the BMC's manual; if it means healthy, waive this",
        ),
    };
    if is_leak {
        finding.remedy = Some(LEAK_REMEDY.into());
        finding = finding.about_a_leak().explained_by(check_ids::HEALTH_LEAKS);
    } else if let Some((_, check)) = SUMMARIES.iter().find(|(pattern, _)| glob(pattern, &name)) {
        finding = finding.explained_by(*check);
    }

    let observed = match &part.description {
        Some(description) => format!("{}; {}", part.status, excerpt(description)),
        None => part.status.to_string(),
    };
    let location = Location::of_part(&name, part.slot.as_deref(), part.serial.as_deref());
    finding
        .at(location.into())
        .subject(name)
        .expected("OK")
        .observed(observed)
        .evidence(&part.path)
}

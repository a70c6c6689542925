//! The room and the feed, against the site's own limits.

use super::target::Rack;
use super::{Judged, Target, one};
use crate::facts::bmc::{Condition, Sensor, SensorKind};
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};
use crate::model::text::any_glob;
use crate::model::units::{Celsius, Limit, Percent, Quantity, Watts};

const NO_LIMIT: &str = "the inventory sets no limit";

fn within<Q: Quantity>(limit: &Limit<Q>, value: Q, name: &'static str, remedy: &str) -> Finding {
    let what = name.replace('_', " ");
    let finding = match limit.allows(value) {
        true => Finding::pass(format!("the {what} is within the site's limit")),
        false => Finding::fail(format!("the {what} is outside the site's limit"), remedy),
    };
    finding.expected(limit).measured(name, value)
}

/// The sensor with one of these names, and its reading. None if the machine has no such sensor.
fn temperature<'a>(target: &Target<'a>, names: &[&str]) -> Reading<Option<(&'a Sensor, Celsius)>> {
    let bmc = target.bmc()?;
    let is_named =
        |sensor: &&Sensor| sensor.kind == SensorKind::Temperature && any_glob(names, &sensor.name);
    let Some(sensor) = bmc.sensors.items.iter().find(is_named) else {
        return if names.is_empty() {
            Ok(None)
        } else {
            bmc.sensors.whole().map(|_| None)
        };
    };
    match sensor
        .reading
        .filter(|_| sensor.status.condition() != Condition::Absent)
    {
        Some(degrees) => Ok(Some((sensor, Celsius(degrees)))),
        None if bmc.host_off => Err(Unread::host_off()),
        None => Err(Unread::new(format!("{} has no reading", sensor.name))),
    }
}

pub fn ambient<'a>(target: &Target<'a>) -> Reading<Option<(&'a Sensor, Celsius)>> {
    match &target.device.facility.inlet_sensor {
        Some(name) => temperature(target, &[name]),
        None => temperature(target, target.platform.ambient),
    }
}

pub fn inlet(target: &Target<'_>) -> Judged {
    let Some(limit) = &target.device.facility.inlet else {
        return one(Finding::skipped(NO_LIMIT));
    };
    match (ambient(target)?, target.platform.ambient) {
        (Some((sensor, degrees)), _) => {
            let remedy = "check the room's cooling, the blanking panels and the aisle's containment";
            one(within(limit, degrees, "inlet_temperature", remedy).subject(&sensor.name).evidence(&sensor.path))
        }
        (None, []) if target.device.facility.inlet_sensor.is_none() => {
            one(Finding::skipped("it has no sensor known to read the room; in an NVL72 rack the power shelves do"))
        }
        (None, _) => Err(Unread::new("the BMC lists no sensor that is known to read the room")
            .remedy("name it in the inventory's `facility.inlet_sensor`; `bringup facts` lists the temperatures")),
    }
}

pub fn rise(target: &Target<'_>) -> Judged {
    let Some(limit) = &target.device.facility.rise else {
        return one(Finding::skipped(NO_LIMIT));
    };
    let Some((sensor, exhaust)) = temperature(target, target.platform.exhaust)? else {
        return one(Finding::skipped("it has no exhaust sensor"));
    };
    let Some((_, inlet)) = ambient(target)? else {
        return one(Finding::skipped("it has no sensor known to read the room"));
    };
    let remedy = "check the fans and the airflow through the rack";
    one(within(
        limit,
        Celsius(exhaust.0 - inlet.0),
        "temperature_rise",
        remedy,
    )
    .subject(&sensor.name))
}

pub fn humidity(target: &Target<'_>) -> Judged {
    let Some(limit) = &target.device.facility.humidity else {
        return one(Finding::skipped(NO_LIMIT));
    };
    let bmc = target.bmc()?;
    let sensor = bmc
        .sensors
        .items
        .iter()
        .filter(|sensor| sensor.kind == SensorKind::Humidity)
        .find_map(|s| s.reading);
    one(
        match sensor
            .map(Percent)
            .map_or_else(|| bmc.humidity.clone(), |reading| Ok(Some(reading)))?
        {
            Some(humidity) => within(
                limit,
                humidity,
                "humidity",
                "have the facility check its humidity control",
            ),
            None => Finding::skipped("it has no humidity sensor"),
        },
    )
}

pub fn rack_power(rack: &Rack<'_>) -> Option<(Finding, Vec<Name>)> {
    let limit = rack
        .targets
        .iter()
        .find_map(|target| target.device.facility.rack_power.as_ref())?;
    // Shelves feed the trays, so adding both would count every watt twice.
    let has_shelves = rack.targets[0]
        .rack_slots(Role::PowerShelf)
        .next()
        .is_some()
        || !rack.of_role(Role::PowerShelf).is_empty();
    let roles: &[Role] = if has_shelves {
        &[Role::PowerShelf]
    } else {
        &[Role::Compute, Role::NvlinkSwitch]
    };

    let (mut total, mut unread, mut unmetered, mut metered) = (Watts(0.0), None, Vec::new(), 0);
    for target in rack
        .targets
        .iter()
        .filter(|target| roles.contains(&target.role))
    {
        match target
            .device
            .bmc
            .as_ref()
            .map_or(Ok(None), |_| target.bmc()?.draw.clone())
        {
            Ok(Some(watts)) => (total.0, metered) = (total.0 + watts.0, metered + 1),
            Ok(None) => unmetered.push(&target.device.name),
            Err(why) => unread = Some(why),
        }
    }
    let judged = within(
        limit,
        total,
        "rack_power",
        "take load off the rack, or have the facility raise its limit",
    );
    let finding = match unread {
        // A part of the rack is enough to be over the limit.
        _ if metered > 0 && limit.exceeded_by(total) => judged,
        Some(unread) => Finding::from(unread).expected(limit),
        None if !roles.iter().all(|role| rack.has_every(*role)) => {
            Finding::skipped("needs the whole rack")
        }
        None if metered == 0 => Finding::skipped("no device reports its draw"),
        None if !unmetered.is_empty() => {
            Finding::skipped(format!("no draw is reported by {}", fold(unmetered)))
                .observed(format!("{total} for the rest"))
        }
        None => judged,
    };
    Some((finding, Vec::new()))
}

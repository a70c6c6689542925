//! The `facility` checks: the room and the power feed, against the limits in the inventory.

use super::judged::{Judged, RackFinding, one, skip};
use super::observed::Observed;
use super::target::{RackTargets, Target};
use crate::config::device::Device;
use crate::facts::bmc::{Condition, Sensor, SensorKind};
use crate::model::edition::Edition;
use crate::model::evidence::Via;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};
use crate::model::text::any_glob;
use crate::model::units::{Celsius, Limit, Percent, Quantity, Watts};
use crate::run::Run;

const NO_LIMIT: &str = "the inventory sets no limit";

/// Compares a value with the site's limit, and records it as the metric `metric`.
fn judge_limit<Q: Quantity>(
    limit: &Limit<Q>,
    value: Q,
    metric: &'static str,
    remedy: &str,
) -> Finding {
    let what = metric.replace('_', " ");
    let finding = if limit.allows(value) {
        Finding::pass(format!("the {what} is within the site's limit"))
    } else {
        Finding::fail(format!("the {what} is outside the site's limit"), remedy)
    };
    finding.expected(limit).measured(metric, value)
}

/// A temperature, with the sensor that read it.
struct Temperature<'a> {
    sensor: &'a Sensor,
    degrees: Celsius,
}

/// Reads the first temperature sensor whose name fits one of the globs in `names`. Returns `None`
/// if the machine has no such sensor.
fn read_temperature<'a>(
    target: &Target<'a>,
    names: &[impl AsRef<str>],
) -> Reading<Option<Temperature<'a>>> {
    let bmc = target.bmc()?;
    if names.is_empty() {
        return Ok(None);
    }
    let is_wanted = |sensor: &&Sensor| {
        sensor.kind == SensorKind::Temperature && sensor.names().any(|name| any_glob(names, name))
    };
    let Some(sensor) = bmc.sensors.items.iter().find(is_wanted) else {
        // It could be among the sensors that were not read.
        bmc.sensors.whole()?;
        return Ok(None);
    };

    if let Some(value) = sensor.reading
        && sensor.status.condition() != Condition::Absent
    {
        let degrees = Celsius(value);
        return Ok(Some(Temperature { sensor, degrees }));
    }
    if bmc.host_off {
        return Err(Unread::host_off());
    }
    Err(Unread::new(format!("{} has no reading", sensor.name)))
}

/// Reads the room's temperature, from the sensor that the inventory or else the platform names.
/// No other sensor will do: many that are called "inlet" read well above the room.
fn read_room<'a>(target: &Target<'a>) -> Reading<Option<Temperature<'a>>> {
    match &target.device.facility.inlet_sensor {
        Some(name) => read_temperature(target, &[name]),
        None => read_temperature(target, &target.platform.ambient),
    }
}

/// The room's temperature at a device, if the device has a sensor for it and that could be read.
pub fn room_temperature(run: &Run, device: &Device, observed: &Observed) -> Option<Celsius> {
    match read_room(&Target::new(device, observed, run)) {
        Ok(Some(room)) => Some(room.degrees),
        Ok(None) | Err(_) => None,
    }
}

/// `facility.inlet`: the room's temperature is within the site's limit.
pub fn inlet(target: &Target<'_>) -> Judged {
    let facility = &target.device.facility;
    let Some(limit) = &facility.inlet else {
        return skip(NO_LIMIT);
    };
    if let Some(Temperature { sensor, degrees }) = read_room(target)? {
        let remedy = "check the room's cooling, the blanking panels and the aisle's containment";
        let finding = judge_limit(limit, degrees, "inlet_temperature", remedy);
        return one(finding.subject(&sensor.name).evidence(&sensor.path));
    }

    if facility.inlet_sensor.is_none() && target.platform.ambient.is_empty() {
        return skip(
            "this device has no sensor for the room's temperature; in an NVL72 rack, the power \
             shelves measure it",
        );
    }
    // Not every make of shelf measures the room, and one platform covers several makes.
    let is_shelf = target.role == Role::PowerShelf && !target.is_first_edition();
    if is_shelf && facility.inlet_sensor.is_none() {
        return skip(
            "this shelf lists no sensor that is known to read the room; name one in the \
             inventory's `facility.inlet_sensor`",
        );
    }
    Err(no_known_room_sensor())
}

fn no_known_room_sensor() -> Unread {
    let remedy = "name the sensor in the inventory's `facility.inlet_sensor`; `bringup facts` \
                  lists the temperatures";
    Unread::new("the BMC lists no sensor that is known to read the room").remedy(remedy)
}

/// `facility.rise`: the rise from inlet to exhaust is within the site's limit.
pub fn rise(target: &Target<'_>) -> Judged {
    let Some(limit) = &target.device.facility.rise else {
        return skip(NO_LIMIT);
    };
    let Some(exhaust) = read_temperature(target, &target.platform.exhaust)? else {
        return skip("this device has no sensor that is known to read its exhaust");
    };
    let Some(room) = read_room(target)? else {
        if target.run.edition >= Edition::SECOND {
            return Err(no_known_room_sensor());
        }
        return skip("this device has no sensor for the room's temperature");
    };
    let rise = Celsius(exhaust.degrees.0 - room.degrees.0);
    let remedy = "check the fans and the airflow through the rack";
    one(judge_limit(limit, rise, "temperature_rise", remedy).subject(&exhaust.sensor.name))
}

/// `facility.humidity`: humidity is within the site's limit.
pub fn humidity(target: &Target<'_>) -> Judged {
    let Some(limit) = &target.device.facility.humidity else {
        return skip(NO_LIMIT);
    };
    let bmc = target.bmc()?;
    let sensors = bmc.sensors.items.iter();
    let from_sensor = sensors
        .filter(|sensor| sensor.kind == SensorKind::Humidity)
        .find_map(|sensor| sensor.reading);
    // Some BMCs give humidity only in the chassis's environment metrics.
    let humidity = match from_sensor {
        Some(value) => Some(Percent(value)),
        None => bmc.humidity.clone()?,
    };
    let Some(humidity) = humidity else {
        return skip("this device has no humidity sensor");
    };
    let remedy = "have the facility check its humidity control";
    one(judge_limit(limit, humidity, "humidity", remedy))
}

/// The power that the targeted devices of a rack report.
#[derive(Default)]
struct RackDraw<'a> {
    total_watts: f64,
    /// How many devices are in the total.
    metered: usize,
    /// The devices that have no BMC, or whose BMC does not report a draw.
    unmetered: Vec<&'a Name>,
    /// Why a device's draw could not be read. Of several reasons, this is the last.
    unread: Option<Unread>,
}

impl<'a> RackDraw<'a> {
    /// Adds up the draw of the rack's devices that have one of these roles.
    fn of(rack: &RackTargets<'a>, roles: &[Role]) -> Self {
        let mut draw = Self::default();
        for target in rack.targets {
            if !roles.contains(&target.role) {
                continue;
            }
            let reading = if target.device.has(Via::Bmc) {
                target.bmc().and_then(|bmc| bmc.draw.clone())
            } else {
                Ok(None)
            };
            match reading {
                Ok(Some(watts)) => {
                    draw.total_watts += watts.0;
                    draw.metered += 1;
                }
                Ok(None) => draw.unmetered.push(&target.device.name),
                Err(unread) => draw.unread = Some(unread),
            }
        }
        draw
    }
}

/// `facility.rack_power`: the rack's summed draw is within the site's limit.
///
/// Part of a rack is enough to exceed the limit, but a pass needs a reading from every PDU, or
/// else from every device.
pub fn rack_power(rack: &RackTargets<'_>) -> Option<RackFinding> {
    let mut targets = rack.targets.iter();
    let limit = targets.find_map(|target| target.device.facility.rack_power.as_ref())?;

    // Power shelves feed the trays, so adding both would count every watt twice.
    let has_shelves =
        rack.count_in_inventory(Role::PowerShelf) > 0 || !rack.of_role(Role::PowerShelf).is_empty();
    let roles: &[Role] = if has_shelves {
        &[Role::PowerShelf]
    } else {
        &[Role::Compute, Role::NvlinkSwitch]
    };
    let draw = RackDraw::of(rack, roles);
    let total = Watts(draw.total_watts);
    let remedy = "take load off the rack, or have the facility raise its limit";

    // PDUs also meter what the inventory does not list. Beside shelves, they feed only switches.
    let of_pdus = RackDraw::of(rack, if has_shelves { &[] } else { &[Role::Pdu] });
    let highest = Watts(draw.total_watts.max(of_pdus.total_watts));
    let is_metered_by_pdus =
        of_pdus.metered > 0 && of_pdus.metered == rack.count_in_inventory(Role::Pdu);
    let is_any_metered = draw.metered + of_pdus.metered > 0;

    let finding = if is_metered_by_pdus || (is_any_metered && limit.exceeded_by(highest)) {
        judge_limit(limit, highest, "rack_power", remedy)
    } else if let Some(unread) = draw.unread {
        Finding::from(unread).expected(limit)
    } else if !roles.iter().all(|role| rack.has_every(*role)) {
        Finding::skipped("needs the whole rack")
    } else if draw.metered == 0 {
        Finding::skipped("no device reports its draw")
    } else if !draw.unmetered.is_empty() {
        Finding::skipped(format!("no draw is reported by {}", fold(draw.unmetered)))
            .observed(format!("{total} for the rest"))
    } else {
        judge_limit(limit, total, "rack_power", remedy)
    };
    Some(finding.into())
}

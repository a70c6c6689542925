//! Power supplies, their redundancy, and the machine's draw.

use serde_json::Value;

use super::machine::Machine;
use super::parts::Part;
use super::sensors;
use super::status::{Condition, Status};
use super::tree::Resource;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::Watts;
use crate::platform::{Fitted, SupplySensors};

#[derive(Debug)]
pub struct Supply {
    pub part: Part,
    pub firmware: Option<String>,
    /// For a supply with no status of its own, what its sensors show.
    pub by_sensors: Option<Reading<Status>>,
}

impl Supply {
    pub fn status(&self) -> Reading<&Status> {
        self.by_sensors
            .as_ref()
            .map_or(Ok(&self.part.status), |status| Ok(status.as_ref()?))
    }

    pub fn is_fitted(&self) -> bool {
        self.part.status.condition() != Condition::Absent
    }

    /// An entry that says nothing, not even whether a supply is there.
    pub fn is_placeholder(&self) -> bool {
        self.part.status.is_blank() && self.part.serial.is_none() && self.part.model.is_none()
    }
}

/// The deprecated `Power` holds everything in one reply, so it is read first.
fn legacy<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Reading<Option<Resource<'a>>> {
    let path = chassis
        .link("Power")
        .filter(|path| !machine.tree.is_not_found(path));
    path.map(|path| machine.tree.get(path)).transpose()
}

/// Every bay, empty ones too.
pub fn supplies(machine: &Machine<'_, '_>) -> Listing<Supply> {
    let (tree, platform) = (machine.tree, machine.platform);
    machine.in_chassis(|chassis| {
        let old = Listing::from(legacy(machine, chassis))
            .filter_map(|power| power)
            .flat_map(|power| {
                let bays = power.get("PowerSupplies").items().iter().enumerate();
                let volts = |bay: &Value| bay["LineInputVoltage"].number();
                // Zero also means "not measured", unless other supplies are.
                let is_measured = bays.clone().any(|(_, bay)| volts(bay) > Some(0.0));
                let one = |(index, bay)| {
                    let mut supply = supply(format!("supply {}", index + 1), power.part(bay));
                    if is_measured && volts(bay) == Some(0.0) {
                        supply.part.status = supply.part.status.critical("its feed is lost");
                    }
                    Ok(supply)
                };
                bays.map(one).collect()
            });
        if !old.is_none() || matches!(platform.supplies, Fitted::Never(_)) {
            return old;
        }
        let needs = if platform.supply_sensors.is_some() {
            "SerialNumber"
        } else {
            "Status"
        };
        let subsystem = Listing::from_iter(tree.follow(chassis, "PowerSubsystem"));
        subsystem
            .flat_map(|subsystem| tree.members(subsystem, "PowerSupplies", &[needs]))
            .map(|bay| {
                let name = if bay.id().parse::<u32>().is_ok() {
                    format!("PSU {}", bay.id())
                } else {
                    bay.id().into()
                };
                let supply = supply(name, bay);
                let table = platform
                    .supply_sensors
                    .as_ref()
                    .filter(|_| supply.part.status.is_blank());
                Supply {
                    by_sensors: table.map(|table| by_sensors(machine, table, bay.id())),
                    ..supply
                }
            })
    })
}

fn supply(name: String, bay: Resource<'_>) -> Supply {
    let mut part = Part::named(name, bay);
    if bay["PowerState"].flag() == Some(false) || bay["PowerState"] == "Off" {
        part.status = part.status.critical("its output is off");
    } else if matches!(
        bay["LineInputStatus"].text(),
        Some("LossOfInput" | "OutOfRange")
    ) || (part.status.is_standby() && bay["LineInputVoltage"].number() == Some(0.0))
    {
        part.status = part.status.critical("its feed is lost");
    }
    Supply {
        part,
        firmware: bay.text("FirmwareVersion"),
        by_sensors: None,
    }
}

fn by_sensors(machine: &Machine<'_, '_>, table: &SupplySensors, id: &str) -> Reading<Status> {
    let [output, flags] =
        [table.output, table.status].map(|name| sensors::by_id(machine, &name.replace("{}", id)));
    let (output, flags) = (output?, Status::of(flags?));
    if matches!(flags.condition(), Condition::Warning | Condition::Critical) {
        return Ok(flags);
    }
    let status = Status::of(output);
    match output["Reading"].number() {
        Some(watts) if watts > 0.0 => Ok(status),
        _ if machine.tree.host_off.get().is_some() => Err(Unread::host_off()),
        None if status.condition() == Condition::Ok => {
            Err(Unread::new(format!("{} has no reading", output.id())))
        }
        _ => Ok(status
            .present()
            .critical(&format!("{} shows no output", output.id()))),
    }
}

/// The BMC's own groups of supplies.
pub fn redundancy(machine: &Machine<'_, '_>) -> Vec<Part> {
    let Ok(chassis) = machine.chassis else {
        return Vec::new();
    };
    let (holder, key) = match legacy(machine, chassis) {
        Ok(Some(power)) if !power["PowerSupplies"].items().is_empty() => {
            (Some(power), "Redundancy")
        }
        Ok(_) if !matches!(machine.platform.supplies, Fitted::Never(_)) => (
            machine
                .tree
                .follow(chassis, "PowerSubsystem")
                .and_then(Result::ok),
            "PowerSupplyRedundancy",
        ),
        // `supplies` reports what could not be read.
        _ => (None, ""),
    };
    let groups = holder.into_iter().flat_map(|holder| {
        holder
            .get(key)
            .items()
            .iter()
            .map(move |group| holder.part(group))
    });
    groups
        .map(|group| Part::named(group.text("Name").unwrap_or("supply group".into()), group))
        .collect()
}

pub fn draw(machine: &Machine<'_, '_>) -> Reading<Option<Watts>> {
    let chassis = *machine.chassis.as_ref()?;
    if let Some(id) = machine.platform.power_sensor {
        let watts = sensors::by_id(machine, id)?["Reading"].number();
        return watts
            .map(|watts| Some(Watts(watts)))
            .ok_or_else(|| Unread::new(format!("{id} has no reading")));
    }
    let watts = match legacy(machine, chassis)?
        .and_then(|power| power["PowerControl"][0]["PowerConsumedWatts"].number())
    {
        None => sensors::environment(machine)?
            .and_then(|metrics| metrics["PowerWatts"]["Reading"].number()),
        known => known,
    };
    Ok(watts.map(Watts))
}

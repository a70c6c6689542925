//! Checks each rack of an inventory as a whole: its shape, and its power and heat at full load.

use indexmap::IndexMap;

use super::equipment::equipment_problems;
use super::networks::network_problems;
use super::places::DevicePlaces;
use crate::config::device::Device;
use crate::config::import::{DeviceRecord, Field};
use crate::config::inventory::Inventory;
use crate::config::lint_check::LintCheck;
use crate::config::problem::{Place, Problem};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;
use crate::model::units::{Limit, Watts};
use crate::platform::PeakPower;

/// Lists the problems of an inventory's networks and equipment, and then those of each rack.
///
/// `records` are the inventory's own, and say where each device is written.
pub fn lint_racks(inventory: &Inventory, records: &[DeviceRecord]) -> Vec<Problem> {
    let places = DevicePlaces::new(&inventory.label, records);
    let mut problems = network_problems(&inventory.devices, &places);
    problems.extend(equipment_problems(&inventory.devices, &places));

    let mut devices_by_rack: IndexMap<&Name, Vec<&Device>> = IndexMap::new();
    for device in &inventory.devices {
        devices_by_rack
            .entry(&device.rack)
            .or_default()
            .push(device);
    }
    for (name, devices) in devices_by_rack {
        let rack = ListedRack {
            inventory,
            name,
            place: places.of(devices[0], Field::Rack),
            devices,
        };
        if let Some(problem) = rack.shape_problem() {
            problems.push(problem);
        }
        problems.extend(rack.load_problems());
    }
    problems
}

/// One rack, as the inventory lists it.
struct ListedRack<'a> {
    inventory: &'a Inventory,
    name: &'a Name,
    /// Where the rack's problems are reported.
    place: Place,
    devices: Vec<&'a Device>,
}

/// What a rack's compute devices draw and give off at full load.
#[derive(Default)]
struct FullLoad<'a> {
    power_watts: f64,
    heat_watts: f64,
    /// The devices that are in the totals.
    counted: Vec<&'a Name>,
    /// The devices for which neither the inventory nor a platform gives a figure.
    unknown: Vec<&'a Name>,
}

impl<'a> ListedRack<'a> {
    /// Where the rack itself is the product, as with NVL72, checks the number of each role.
    fn shape_problem(&self) -> Option<Problem> {
        let platform = self
            .devices
            .iter()
            .filter_map(|device| self.inventory.platform(device))
            .find(|platform| !platform.rack.is_empty())?;

        let mut differences = Vec::new();
        for (role, allowed_counts) in &platform.rack {
            let found = self
                .devices
                .iter()
                .filter(|device| device.role == *role)
                .count();
            if !allowed_counts.contains(&found) {
                let allowed: Vec<String> = allowed_counts.iter().map(usize::to_string).collect();
                differences.push(format!(
                    "{found} {role} devices and not {}",
                    allowed.join(" or ")
                ));
            }
        }
        if differences.is_empty() {
            return None;
        }
        let message = format!(
            "{} is not a complete {}: it has {}; add what is missing, or correct a `role`",
            self.name,
            platform.name,
            list(differences)
        );
        Some(self.place.fail(LintCheck::RackShape, message))
    }

    /// Compares the rack's power and heat at full load with the site's limits.
    fn load_problems(&self) -> Vec<Problem> {
        let facilities = || self.devices.iter().map(|device| &device.facility);
        let power_limit = facilities().find_map(|facility| facility.rack_power.as_ref());
        let own_heat_limit = facilities().find_map(|facility| facility.rack_heat.as_ref());
        // With no limit of its own, heat is held to the limit for power.
        let Some(heat_limit) = own_heat_limit.or(power_limit) else {
            return Vec::new();
        };

        let load = self.full_load();
        let mut problems = Vec::new();
        if let Some(limit) = power_limit
            && limit.exceeded_by(Watts(load.power_watts))
        {
            let message = self.describe_excess(&load, "draw", load.power_watts, limit);
            problems.push(self.place.fail(LintCheck::RackPower, message));
        }
        if heat_limit.exceeded_by(Watts(load.heat_watts)) {
            let message = self.describe_excess(&load, "give off", load.heat_watts, heat_limit);
            problems.push(self.place.fail(LintCheck::RackHeat, message));
        }
        if !load.unknown.is_empty() {
            let message = format!(
                "the draw of {} is not known, and is not counted; give `facility.device_power`",
                fold(&load.unknown)
            );
            problems.push(self.place.warn(LintCheck::RackPower, message));
        }
        problems
    }

    /// Adds up each compute device's `facility.device_power`, or else its platform's figures.
    fn full_load(&self) -> FullLoad<'a> {
        let mut load = FullLoad::default();
        for &device in &self.devices {
            if device.role != Role::Compute {
                continue;
            }
            let figures = match device.facility.device_power {
                // All of the power is taken to become heat.
                Some(power) => Some(PeakPower {
                    draw: power,
                    heat: power,
                }),
                None => self
                    .inventory
                    .platform(device)
                    .and_then(|platform| platform.peak),
            };
            let Some(peak) = figures else {
                load.unknown.push(&device.name);
                continue;
            };
            load.power_watts += peak.draw.0;
            load.heat_watts += peak.heat.0;
            load.counted.push(&device.name);
        }
        load
    }

    fn describe_excess(
        &self,
        load: &FullLoad<'_>,
        verb: &str,
        watts: f64,
        limit: &Limit<Watts>,
    ) -> String {
        let devices = fold(&load.counted);
        // Rounded to one decimal place.
        let kilowatts = (watts / 100.0).round() / 10.0;
        format!(
            "at full load {devices} {verb} {kilowatts} kW in {}, and the site's limit is {limit}; \
             spread them over more racks",
            self.name
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::source::Source;
    use crate::model::finding::Status;

    #[test]
    fn a_devices_own_power_counts_without_a_platform() {
        let yaml = "schema: 1
defaults:
  facility: {rack_power: '<= 45 kW', device_power: 60 kW}
racks:
  rack-a:
    devices:
      - name: n1
        ssh: {address: 192.0.2.1}
";
        let inventory = Inventory::load(&Source::from_text("site.yaml", yaml)).unwrap();
        let problems = lint_racks(&inventory, &[]);
        let found: Vec<(LintCheck, Status)> = problems
            .iter()
            .map(|problem| (problem.check.clone(), problem.status))
            .collect();
        assert_eq!(
            found,
            [
                (LintCheck::RackPower, Status::Fail),
                (LintCheck::RackHeat, Status::Fail)
            ]
        );
    }
}

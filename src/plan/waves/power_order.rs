//! Waves in the order in which a rack is powered.

use std::collections::HashSet;

use crate::model::name::{Name, Role};
use crate::plan::change_plan::{ChangePlan, Wave, WaveKind};
use crate::plan::device_plan::DevicePlan;
use crate::plan::goal::Goal;
use crate::plan::intent::Intent;
use crate::plan::request::ChangeRequest;

/// The order of powering on. Shelves feed the trays, and GPUs look for their switches as they
/// start. Powering off goes in the reverse order.
const POWER_ON_ORDER: [Role; 3] = [Role::PowerShelf, Role::NvlinkSwitch, Role::Compute];

impl ChangePlan {
    /// Makes a wave for each role. If the command switches devices off, all of them go down first,
    /// in waves of their own, before any comes back up.
    pub fn arrange(&mut self, request: &ChangeRequest<'_>) {
        let intent = request.intent;
        let mut waves = Vec::new();
        for role in POWER_ON_ORDER.into_iter().rev() {
            let mut members = self.planned_of_role(role);
            members.retain(|device| goes_down_first(device, intent));
            waves.push(Wave::new(WaveKind::Down, role, &members));
        }
        for role in POWER_ON_ORDER {
            let mut members = self.planned_of_role(role);
            members.retain(|device| {
                let only_goes_down =
                    goes_down_first(device, intent) && device.remaining().len() == 1;
                !only_goes_down
            });
            waves.push(Wave::new(WaveKind::Whole, role, &members));
        }
        self.waves = waves;

        // Whatever is already known to hold a wave back belongs in the plan that the user sees.
        for index in 0..self.waves.len() {
            self.hold_back(index, request, 0);
        }
        let planned: HashSet<Name> = self.planned().map(|device| device.name.clone()).collect();
        for wave in &mut self.waves {
            wave.devices.retain(|name| planned.contains(name));
        }
        self.waves.retain(|wave| !wave.devices.is_empty());
    }

    fn planned_of_role(&self, role: Role) -> Vec<&DevicePlan> {
        self.planned()
            .filter(|device| device.role == role)
            .collect()
    }
}

/// Whether the device is switched off in a wave of its own. A restart is not split in that way,
/// even where it has to be done as a cycle.
fn goes_down_first(device: &DevicePlan, intent: Intent) -> bool {
    intent.switches_power() && intent != Intent::Restart && device.next_goal() == Some(&Goal::Off)
}

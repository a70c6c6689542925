//! Power, resets and the locator LED.

use serde_json::Value;

use super::super::actions::allowed_resets;
use super::super::tree::{Resource, link};
use super::BmcControls;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Reading, Unread};
use crate::platform::on_baseboard;
use crate::platform::writes::{AC_CYCLES, AcCycle};

pub struct Action {
    pub target: String,
    /// Empty where the BMC does not say.
    pub allowed: Vec<String>,
}

impl Action {
    pub fn lists(&self, reset: &str) -> bool {
        self.allowed.iter().any(|allowed| allowed == reset)
    }
}

pub struct Locator {
    pub path: String,
    /// It has `LocationIndicatorActive`, and not only the deprecated `IndicatorLED`.
    pub is_current: bool,
    pub is_lit: bool,
}

impl<'a> BmcControls<'a> {
    pub fn power(&self) -> Reading<&PowerState> {
        if self.machine.role == Role::PowerShelf {
            self.machine.chassis.as_ref()?;
        }
        let unsaid =
            || Unread::new("the BMC does not say whether the power is on").remedy("reset the BMC");
        self.machine.power.as_ref().ok_or_else(unsaid)
    }

    /// A power shelf's system is a stub, so its chassis is switched.
    pub fn reset(&self) -> Reading<Option<Action>> {
        Ok(match self.machine.computer() {
            Some(system) => self.action(system, "#ComputerSystem.Reset"),
            None => self.action(*self.machine.chassis.as_ref()?, "#Chassis.Reset"),
        })
    }

    pub fn bmc_reset(&self) -> Reading<Option<Action>> {
        Ok(self.action(*self.machine.manager.as_ref()?, "#Manager.Reset"))
    }

    fn action(&self, resource: Resource<'a>, name: &str) -> Option<Action> {
        let action = &resource.get("Actions")[name];
        let allowed = allowed_resets(self.machine.tree, action)
            .into_iter()
            .flatten()
            .collect();
        Some(Action {
            target: action["target"].text()?.into(),
            allowed,
        })
    }

    /// The action's target, and its row in the table.
    pub fn ac_cycle(&self) -> Reading<Option<(String, &'static AcCycle)>> {
        let offer = |resource: Resource<'a>| {
            let holders = [
                &resource.get("Actions")["Oem"],
                &resource.get("Oem")["Hpe"]["Actions"],
            ];
            let target = |cycle: &AcCycle| {
                holders
                    .iter()
                    .find_map(|holder| holder[cycle.action]["target"].text())
            };
            AC_CYCLES
                .iter()
                .find_map(|cycle| Some((target(cycle)?.to_owned(), cycle)))
        };
        let Some(system) = self.machine.computer() else {
            return Ok(None);
        };
        if let Some(found) = offer(system) {
            return Ok(Some(found));
        }
        let linked = system.get("Links")["Chassis"]
            .items()
            .iter()
            .filter_map(link)
            .find(|path| !on_baseboard(path));
        Ok(linked
            .map(|path| self.machine.tree.get(path))
            .transpose()?
            .and_then(offer))
    }

    /// When the host was last reset, and when its boot last moved on, as far as the BMC says.
    pub fn host_boot(&self) -> Option<String> {
        let system = self.machine.system?;
        let times = [
            &system["LastResetTime"],
            &system["BootProgress"]["LastStateTime"],
        ];
        times
            .into_iter()
            .find_map(time)
            .map(|time| time.to_string())
    }

    /// Whether the OS runs. None where the BMC does not follow the boot.
    pub fn has_booted(&self) -> Option<bool> {
        Some(self.machine.system?["BootProgress"]["LastState"].text()? == "OSRunning")
    }

    pub fn bmc_boot(&self) -> Option<jiff::Timestamp> {
        time(&self.machine.manager.as_ref().ok()?["LastResetTime"])
    }

    pub fn locator(&self) -> Reading<Option<Locator>> {
        let of = |resource: Resource<'_>| {
            let current = resource["LocationIndicatorActive"].flag();
            let is_lit = current.or(resource["IndicatorLED"].text().map(|state| state != "Off"))?;
            Some(Locator {
                path: resource.path.into(),
                is_current: current.is_some(),
                is_lit,
            })
        };
        match self.machine.computer().and_then(of) {
            None => Ok(of(*self.machine.chassis.as_ref()?)),
            found => Ok(found),
        }
    }
}

/// BMCs that keep no such time give the year 0 or 1970.
fn time(value: &Value) -> Option<jiff::Timestamp> {
    value
        .text()?
        .parse()
        .ok()
        .filter(|time| *time > jiff::Timestamp::UNIX_EPOCH)
}

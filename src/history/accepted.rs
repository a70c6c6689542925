//! Which machines have passed an acceptance run, and so may be in service.
//!
//! A machine counts if it passed at the time, or if it passes with today's waivers.

use serde::Deserialize;

use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::plan::provision::AcceptedMachine;
use crate::run::Run;

/// Each device's verdict in one run. It can be read from a saved `report.json`.
#[derive(Debug, Default, Deserialize)]
pub struct DeviceVerdicts {
    devices: Vec<DeviceVerdict>,
}

#[derive(Debug, Deserialize)]
struct DeviceVerdict {
    name: Name,
    serial: Option<String>,
    verdict: Verdict,
}

impl DeviceVerdicts {
    /// Whether judging the run again could show a pass that these verdicts lack.
    pub fn may_miss_a_pass(&self, has_waivers: bool) -> bool {
        let all_passed = self
            .devices
            .iter()
            .all(|device| device.verdict == Verdict::Pass);
        self.devices.is_empty() || (has_waivers && !all_passed)
    }

    /// Adds the verdicts of the same run, judged again.
    pub fn add(&mut self, report: Report) {
        for device in report.devices {
            self.devices.push(DeviceVerdict {
                name: device.name,
                serial: device.serial,
                verdict: device.verdict,
            });
        }
    }

    /// The machines that passed, each with the serial that it gave, or else the inventory's.
    pub fn into_accepted(self, run: &Run) -> Vec<AcceptedMachine> {
        let mut accepted = Vec::new();
        for device in self.devices {
            if device.verdict != Verdict::Pass {
                continue;
            }
            let serial = device.serial.or_else(|| {
                let listed = run.devices.iter().find(|listed| listed.name == device.name);
                listed?.serial.clone()
            });
            accepted.push(AcceptedMachine {
                name: device.name,
                serial,
                run: run.id.clone(),
                at: run.started,
            });
        }
        accepted
    }
}

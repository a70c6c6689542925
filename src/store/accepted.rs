//! Which devices have passed an acceptance run, and so may be in service.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::Store;
use super::file::{self, Result};
use crate::config::device::Device;
use crate::model::finding::Verdict;
use crate::model::name::Name;

#[derive(Deserialize)]
struct SavedReport {
    devices: Vec<SavedDevice>,
}

#[derive(Deserialize)]
struct SavedDevice {
    name: Name,
    verdict: Verdict,
}

impl Store {
    /// For each, the latest such run and when it began. It passed then, or passes with today's waivers.
    pub fn acceptances(&self, devices: &[Device]) -> Result<HashMap<Name, (String, Timestamp)>> {
        let mut found = HashMap::new();
        for folder in self.runs()?.iter().rev().filter(|folder| folder.path.join("stages").exists()) {
            let run = folder.run()?;
            // A slot whose serial has changed in the inventory holds another machine.
            let is_in = |device: &&Device| {
                let is_it = |then: &Device| {
                    then.serial.as_ref().zip(device.serial.as_ref()).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
                };
                !found.contains_key(&device.name)
                    && run.devices.iter().any(|then| then.name == device.name && is_it(then))
            };
            let open: Vec<&Name> = devices.iter().filter(is_in).map(|device| &device.name).collect();
            let saved =
                if open.is_empty() { None } else { file::read::<SavedReport>(&folder.path.join("report.json"))? };
            let saved = saved.into_iter().flat_map(|report| report.devices);
            let mut passed: Vec<Name> = saved.filter(|it| it.verdict == Verdict::Pass).map(|it| it.name).collect();
            if open.iter().any(|name| !passed.contains(name)) {
                let report = self.remarks(&run, folder, Timestamp::now())?.apply(&run, folder.judge(&run)?);
                passed.extend(report.devices.into_iter().filter(|it| it.verdict == Verdict::Pass).map(|it| it.name));
            }
            let passed = passed.into_iter().filter(|name| open.contains(&name));
            found.extend(passed.map(|name| (name, (run.id.clone(), run.started))));
        }
        Ok(found)
    }
}

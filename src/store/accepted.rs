//! Which machines have passed an acceptance run, and so may be in service.

use jiff::Timestamp;
use serde::Deserialize;

use super::Store;
use super::file::{self, Result};
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::plan::provision::Accepted;

#[derive(Deserialize)]
struct SavedReport {
    devices: Vec<SavedDevice>,
}

#[derive(Deserialize)]
struct SavedDevice {
    name: Name,
    serial: Option<String>,
    verdict: Verdict,
}

impl Store {
    /// Newest first. Each passed at the time, or passes with today's waivers.
    pub fn acceptances(&self) -> Result<Vec<Accepted>> {
        let (mut found, has_waivers) = (Vec::new(), !self.waivers()?.is_empty());
        for folder in self
            .runs()?
            .iter()
            .rev()
            .filter(|folder| folder.path.join("stages").exists())
        {
            let (run, saved) = (
                folder.run()?,
                file::read::<SavedReport>(&folder.path.join("report.json"))?,
            );
            let mut devices: Vec<_> = saved
                .into_iter()
                .flat_map(|report| report.devices)
                .collect();
            if devices.is_empty()
                || (has_waivers && devices.iter().any(|it| it.verdict != Verdict::Pass))
            {
                let report = self
                    .remarks(&run, folder, Timestamp::now())?
                    .apply(&run, folder.judge(&run)?);
                devices.extend(report.devices.into_iter().map(|it| SavedDevice {
                    name: it.name,
                    serial: it.serial,
                    verdict: it.verdict,
                }));
            }
            for SavedDevice { name, serial, .. } in
                devices.into_iter().filter(|it| it.verdict == Verdict::Pass)
            {
                let planned = || {
                    run.devices
                        .iter()
                        .find(|device| device.name == name)?
                        .serial
                        .clone()
                };
                found.push(Accepted {
                    serial: serial.or_else(planned),
                    name,
                    run: run.id.clone(),
                    at: run.started,
                });
            }
        }
        Ok(found)
    }
}

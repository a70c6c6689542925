//! Keeps where each device's parts are through a run, so that a test's finding can say so.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::record::{Moment, StageFindings, StageRecord};
use crate::checks::{Observed, PartTable, Target, locate_shared_findings, tray_slot};
use crate::config::device::Device;
use crate::model::finding::{Finding, Report};
use crate::model::location::{Location, PartRef};
use crate::model::name::Name;
use crate::run::Run;

/// The table of each device's parts, as the latest readings show them.
pub struct RunParts<'a> {
    run: &'a Run,
    /// From the survey on, each of the run's devices has one.
    tables: HashMap<Name, PartTable>,
    tray_slots: HashMap<Name, u32>,
}

impl<'a> RunParts<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            tables: HashMap::new(),
            tray_slots: HashMap::new(),
        }
    }

    /// Takes in the survey of a device, or a preflight stage's reading of it.
    pub fn note(&mut self, device: &Device, observed: &Observed) {
        let table = self.tables.entry(device.name.clone()).or_default();
        table.note_whole_reading(&Target::new(device, observed, self.run));
        if let Some(slot) = tray_slot(observed) {
            self.tray_slots.insert(device.name.clone(), slot);
        }
    }

    /// Takes in the readings around a stage's load, which numbers the GPUs as the first one does.
    pub fn note_load(&mut self, record: &StageRecord) {
        let run = self.run;
        self.tables.par_iter_mut().for_each(|(name, table)| {
            let Some(device) = run.device(name) else {
                return;
            };
            let Some(before) = record.host(Moment::BeforeLoad, device) else {
                return;
            };
            table.note_numbering(&Target::new(device, &before, run));
            // If a GPU vanished between two starts, the later one numbered the others differently.
            if record.attempts_on(name).nth(1).is_some()
                && let Some(after) = record.host(Moment::AfterLoad, device)
            {
                table.doubt_numbering(&after);
            }
        });
    }

    /// Gives each problem of a stage the locations of its parts.
    pub fn locate(&self, findings: &mut StageFindings) {
        let unread = PartTable::default();
        for (device, finding) in &mut findings.own {
            // Any other finding stays as it is, and may be one copy for many devices.
            if !finding.parts.is_empty() {
                let table = self.tables.get(device).unwrap_or(&unread);
                table.locate(Arc::make_mut(finding));
            }
        }
        for shared in &mut findings.shared {
            self.locate_shared(&mut shared.finding);
        }
    }

    fn locate_shared(&self, finding: &mut Finding) {
        let parts = std::mem::take(&mut finding.parts);
        if !finding.status.is_problem() {
            return;
        }
        for PartRef { device, part } in parts {
            let Some(name) = device else {
                continue;
            };
            let table = self.tables.get(&name);
            let found = table.map(|table| table.find(&part)).unwrap_or_default();
            let device = Location {
                device: Some(name),
                ..Location::default()
            };
            finding.locations.extend(device.with_parts(&found));
        }
    }

    /// Says where the report's devices are, once they have their serials.
    pub fn complete(&self, report: &mut Report) {
        for device in &mut report.devices {
            device.tray_slot = self.tray_slots.get(&device.name).copied();
        }
        locate_shared_findings(self.run, report);
    }
}

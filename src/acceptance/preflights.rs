//! Judges a run's preflight stages, and relates them to each other. A later one repeats nothing
//! that a device has dropped out for, and also judges how the link counters have grown since the
//! first.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::node::Node;
use super::parts::RunParts;
use super::record::{StageFiles, StageFindings};
use super::roster::Roster;
use super::{counters, watch, watch_list};
use crate::checks::{Observed, PreflightJudge};
use crate::config::device::Device;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, ReportNote};
use crate::model::name::Name;
use crate::model::trial::BootEnd;
use crate::run::Run;

/// About how many devices' facts are held at once. A rack is never split.
const BATCH_SIZE: usize = 32;

/// What later stages need to know of the preflight and reboot stages so far.
pub struct Preflights<'a> {
    run: &'a Run,
    /// The first preflight stage, whose readings the later ones are compared with.
    first: Option<Name>,
    /// The reboot stages, in order. A node's error counters begin again at each boot.
    reboots: Vec<Name>,
    /// Whether each device has leak detectors, where the first preflight showed that.
    has_detectors: HashMap<Name, bool>,
}

/// What one preflight stage gives.
pub struct JudgedPreflight {
    pub findings: StageFindings,
    pub notes: Vec<ReportNote>,
    pub is_simulated: bool,
    /// For each of the run's devices, in order.
    pub devices: Vec<DeviceSummary>,
}

/// The little that is kept of a device's facts once its rack has been judged.
pub struct DeviceSummary {
    pub name: Name,
    pub serial: Option<String>,
    /// By rail, the switch port at the other end of its cable.
    pub far_ends: HashMap<u16, String>,
    has_detectors: Option<bool>,
    /// The findings on its link counters, in any preflight but the first.
    counter_growth: Vec<Finding>,
}

impl<'a> Preflights<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            first: None,
            reboots: Vec::new(),
            has_detectors: HashMap::new(),
        }
    }

    /// Whether a device has leak detectors, if a first preflight stage has shown that.
    pub fn has_detectors(&self, device: &Name) -> Option<bool> {
        self.has_detectors.get(device).copied()
    }

    /// Remembers that this stage rebooted the nodes.
    pub fn note_reboots(&mut self, stage: &Name) {
        self.reboots.push(stage.clone());
    }

    /// Judges the preflight stage that saved `files`, and tells `parts` what it read.
    pub fn add(
        &mut self,
        stage: &Name,
        files: &dyn StageFiles,
        roster: &Roster<'_>,
        parts: &mut RunParts<'_>,
    ) -> JudgedPreflight {
        let (report, mut devices) = self.judge_racks(files, roster, parts);
        let mut findings = StageFindings {
            shared: report.findings,
            ..StageFindings::default()
        };
        for device in report.devices {
            let mut own: Vec<Arc<Finding>> = device.findings.into();
            // The leak of a device that has dropped out still concerns the rest of its rack.
            if self.first.is_some() && roster.has_dropped_out(&device.name) {
                let keeps_leaks = !self.run.edition.is_first();
                own.retain(|finding| keeps_leaks && watch::forbids_load(self.run, finding));
            }
            for finding in own {
                findings.own.push((device.name.clone(), finding));
            }
        }
        for device in &mut devices {
            findings.add(&device.name, std::mem::take(&mut device.counter_growth));
            if self.first.is_none()
                && let Some(has_detectors) = device.has_detectors
            {
                self.has_detectors
                    .insert(device.name.clone(), has_detectors);
            }
        }
        self.first.get_or_insert_with(|| stage.clone());
        JudgedPreflight {
            findings,
            notes: report.notes,
            is_simulated: report.simulated,
            devices,
        }
    }

    /// Reads and judges a few racks at a time. The summaries are in the run's order.
    fn judge_racks(
        &self,
        files: &dyn StageFiles,
        roster: &Roster<'_>,
        parts: &mut RunParts<'_>,
    ) -> (Report, Vec<DeviceSummary>) {
        let run = self.run;
        let nodes = roster.all_nodes().iter();
        let nodes: HashMap<&Name, &Node> = nodes.map(|node| (&node.name, node)).collect();
        let read = |device: &Device| {
            let unread = || Observed::new(run.bmc_subject(device), None, None);
            let observed = files.preflight(device).unwrap_or_else(unread);
            let node = nodes.get(&device.name);
            let mut summary = DeviceSummary {
                name: device.name.clone(),
                serial: observed.serial(),
                far_ends: node.map_or(HashMap::new(), |node| node.far_ends_in(&observed)),
                has_detectors: watch_list::shows_detectors(&observed),
                counter_growth: Vec::new(),
            };
            if node.is_some() && !roster.has_dropped_out(&device.name) {
                summary.counter_growth = self.judge_counters(files, device, &observed);
            }
            (observed, summary)
        };

        let mut judge = PreflightJudge::new(run);
        let mut summaries = HashMap::new();
        let racks: Vec<Vec<&Device>> = run.racks().into_values().collect();
        let largest_rack = racks.iter().map(Vec::len).max().unwrap_or(1);
        for batch in racks.chunks(BATCH_SIZE.div_ceil(largest_rack)) {
            let judged_racks = batch.par_iter().map(|devices| {
                let (observed, of_rack): (Vec<_>, Vec<_>) =
                    devices.par_iter().map(|device| read(device)).unzip();
                let rack = judge.judge_rack(devices.iter().copied().zip(&observed));
                (devices, observed, rack, of_rack)
            });
            for (devices, observed, rack, of_rack) in judged_racks.collect::<Vec<_>>() {
                for (device, observed) in devices.iter().zip(&observed) {
                    parts.note(device, observed);
                }
                judge.add(rack);
                summaries.extend(of_rack.into_iter().map(|one| (one.name.clone(), one)));
            }
        }
        let devices = run.devices.iter();
        let in_order = devices.filter_map(|device| summaries.remove(&device.name));
        (judge.report(), in_order.collect())
    }

    /// Compares a node's `latest` error counters with the first preflight's or, if the node has
    /// been rebooted since, with those after its last boot. The first preflight has no findings.
    fn judge_counters(
        &self,
        files: &dyn StageFiles,
        device: &Device,
        latest: &Observed,
    ) -> Vec<Finding> {
        let Some(first) = &self.first else {
            return Vec::new();
        };
        let before = self
            .after_last_boot(files, device)
            .or_else(|| files.of_stage(first).preflight(device));
        let readings = counters::Readings::between(self.run, device, before.as_ref(), Some(latest));
        counters::judge_links(check_ids::HEALTH_COUNTERS, readings)
    }

    /// A node as it was after its last boot. A boot that was carried over from an earlier run does
    /// not count, since this run's first preflight came after it.
    fn after_last_boot(&self, files: &dyn StageFiles, device: &Device) -> Option<Observed> {
        for stage in self.reboots.iter().rev() {
            if let Some(boot) = files.of_stage(stage).boots(&device.name).last()
                && boot.started >= self.run.started
                && let BootEnd::Ready { recount, .. } = &boot.end
            {
                let subject = self.run.bmc_subject(device);
                return Some(Observed::new(subject, None, Some(recount)));
            }
        }
        None
    }
}

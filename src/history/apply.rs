//! Applies a run's annotations to the report that its evidence gives.

use std::collections::{HashMap, HashSet};

use super::annotations::Annotations;
use super::checklist::{entries_of_run, put_in_report};
use super::exceptions::warn_of_idle_exceptions;
use super::notes::{attach_notes, remarks};
use super::readiness::{checklist_of, judge_saved_requirement};
use super::replaced_parts::{firmware_notes, swap_notes, swaps_of, void_results};
use super::unfold::unfold_from_waived;
use super::waivers::lapse;
use crate::checks::assemble_report;
use crate::model::finding::{Finding, Permission, Report, Status};
use crate::model::name::Name;
use crate::run::{Run, Waiver};

impl Annotations {
    /// Warns of idle exceptions, voids the results of replaced parts, adds the checklist, waives
    /// findings, attaches notes, and then works out every verdict again.
    pub fn apply(&self, run: &Run, mut report: Report) -> Report {
        warn_of_idle_exceptions(run, &mut report);
        judge_saved_requirement(run, &mut report);
        void_results(self, run, &mut report);
        let checklist = entries_of_run(run, &checklist_of(run), &self.attestations);
        put_in_report(checklist, &mut report);

        let mut annotator = Annotator::new(self, run, &report);
        for device in &mut report.devices {
            let places = std::slice::from_ref(&device.name);
            let device_and_rack = [&device.name, &device.rack];
            for finding in device.findings.edit(|finding| finding.status.is_problem()) {
                annotator.waive(places, finding);
                attach_notes(&self.notes, &device_and_rack, finding);
            }
        }
        for shared in &mut report.findings {
            if shared.finding.status.is_problem() {
                annotator.waive(&shared.racks, &mut shared.finding);
                let places = Vec::from_iter(shared.devices.iter().chain(&shared.racks));
                attach_notes(&self.notes, &places, &mut shared.finding);
            }
        }

        let mut notes = annotator.lapse_notes;
        notes.dedup();
        notes.extend(firmware_notes(self, run));
        report.swaps = swaps_of(self, run);
        notes.extend(swap_notes(&report.swaps));
        notes.extend(remarks(&self.notes, &report));
        report.notes.extend(notes.into_iter().map(Into::into));

        unfold_from_waived(&mut report);
        recompute_verdicts(run, report)
    }
}

/// Applies waivers to one finding after another.
struct Annotator<'a> {
    annotations: &'a Annotations,
    run: &'a Run,
    /// The serial of each device or rack that has a waiver.
    serials: HashMap<&'a Name, String>,
    /// The waivers with a basis that cover a finding word for word, by their places in the list.
    /// Such a waiver's finding has not been reworded, so its basis must not stretch it to another.
    found_unchanged: HashSet<usize>,
    /// A sentence for each finding whose waiver no longer holds.
    lapse_notes: Vec<String>,
}

impl<'a> Annotator<'a> {
    fn new(annotations: &'a Annotations, run: &'a Run, report: &Report) -> Self {
        let mut serials = HashMap::new();
        for waiver in &annotations.waivers {
            if let Some(serial) = report.serial_of(run, &waiver.place) {
                serials.insert(&waiver.place, serial);
            }
        }
        let mut found_unchanged = HashSet::new();
        for (index, waiver) in annotations.waivers.iter().enumerate() {
            if waiver.basis.is_none() {
                continue;
            }
            let place = &waiver.place;
            let serial = serials.get(place).map(String::as_str);
            let mut findings = report.findings_at(place);
            if findings.any(|finding| waiver.covers(run, place, serial, finding)) {
                found_unchanged.insert(index);
            }
        }
        Self {
            annotations,
            run,
            serials,
            found_unchanged,
            lapse_notes: Vec::new(),
        }
    }

    /// Applies the newest waiver in force. With none, says why the newest other does not hold.
    /// `places` is the finding's device, or its racks.
    fn waive(&mut self, places: &[Name], finding: &mut Finding) {
        let annotations = self.annotations;
        let mut newest_lapse = None;
        for (index, waiver) in annotations.waivers.iter().enumerate().rev() {
            if !places
                .iter()
                .any(|place| self.covers(index, place, finding))
            {
                continue;
            }
            let slots = &self.run.slots;
            let reason = match lapse(waiver, &annotations.part_changes, slots, annotations.at) {
                Some(lapse) => lapse.to_string(),
                None if annotations.shows_new_cause(waiver, finding) => {
                    "for another cause than the device shows in this run".to_owned()
                }
                None => {
                    finding.overrule(Status::Waived, None);
                    finding.waiver = Some(Permission::Waiver(waiver.granted.clone()).into());
                    return;
                }
            };
            newest_lapse.get_or_insert((waiver, reason));
        }
        if let Some((Waiver { check, place, .. }, reason)) = newest_lapse {
            self.lapse_notes
                .push(format!("The waiver of {check} on {place} is {reason}."));
        }
    }

    /// Whether the waiver at `index` in the list covers the finding.
    fn covers(&self, index: usize, place: &Name, finding: &Finding) -> bool {
        let waiver = &self.annotations.waivers[index];
        let serial = self.serials.get(place).map(String::as_str);
        if waiver.covers(self.run, place, serial, finding) {
            return true;
        }
        if self.found_unchanged.contains(&index) {
            return false;
        }
        let digest = self.annotations.digests.get(&finding.stage);
        digest
            .is_some_and(|digest| waiver.covers_by_basis(self.run, place, serial, finding, digest))
    }
}

/// Works out the verdicts of the devices, the racks, the stages and the run from the findings.
fn recompute_verdicts(run: &Run, mut report: Report) -> Report {
    let mut by_device = HashMap::new();
    for device in &mut report.devices {
        by_device.insert(device.name.clone(), std::mem::take(&mut device.findings));
    }
    let assembled = assemble_report(run, by_device, std::mem::take(&mut report.findings));
    for (device, judged) in report.devices.iter_mut().zip(assembled.devices) {
        device.findings = judged.findings;
        device.verdict = judged.verdict;
    }
    report.verdict = assembled.verdict;
    report.racks = assembled.racks;
    report.findings = assembled.findings;

    for stage in &mut report.stages {
        let own = report.devices.iter().flat_map(|device| &device.findings);
        let shared = report.findings.iter().map(|shared| &shared.finding);
        let in_stage = own
            .chain(shared)
            .filter(|finding| finding.stage.as_ref() == Some(&stage.name));
        if let Some(worst) = in_stage.map(|finding| finding.status).max() {
            stage.status = worst;
        }
    }
    report
}

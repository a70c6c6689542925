//! Gathers a run's annotations from the state folder, and keeps track of each device's parts.

use std::collections::HashSet;

use jiff::Timestamp;
use rayon::prelude::*;

use super::summaries;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::playbook::{Stage, Test};
use crate::drift::PartChange;
use crate::drift::serial_and_firmware_sources;
use crate::history::Annotations;
use crate::history::readiness::checklist_of;
use crate::history::saved_report::{SavedReport, lacks_basis};
use crate::history::waivers::{self, Lapse};
use crate::model::checklist::Attestation;
use crate::model::name::{Name, Role};
use crate::model::text::sha256;
use crate::run::{InventorySlot, RackMembers, Run, Waiver};
use crate::store::{RunFolder, SURVEY_CHECKS, Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// The annotations of the run's devices and racks, as they stand at the time `at`.
pub fn load(store: &Store, run: &Run, folder: &RunFolder, at: Timestamp) -> Result<Annotations> {
    let racks: HashSet<&Name> = run.devices.iter().map(|device| &device.rack).collect();
    let mut places = racks.clone();
    places.extend(run.devices.iter().map(|device| &device.name));

    let mut waivers = store.waivers()?;
    waivers.retain(|waiver| places.contains(&waiver.place));
    let mut notes = store.notes()?;
    notes.retain(|note| places.contains(&note.place));

    // A switch tray carries its rack's tests even if it is not a target.
    let is_switch = |slot: &&InventorySlot| slot.role == Role::NvlinkSwitch;
    let switches = run.slots.iter().filter(is_switch);
    let switches = switches.filter(|slot| run.acceptance.is_some() && racks.contains(&slot.rack));
    let switches: HashSet<&Name> = switches.map(|slot| &slot.name).collect();
    let mut swaps = store.swaps()?;
    swaps.retain(|swap| places.contains(&swap.device) || switches.contains(&swap.device));

    // A replaced part voids only acceptance results and waivers.
    let mut changes = Vec::new();
    if run.acceptance.is_some() || !waivers.is_empty() {
        let slots = run.slots.iter().filter(|slot| racks.contains(&slot.rack));
        changes = part_changes(store, slots.map(|slot| &slot.name))?;
    }

    summaries::complete_old_waivers(store, &mut waivers)?;
    let mut annotations = Annotations {
        waivers,
        notes,
        swaps,
        attestations: attestations_of(store, run, &racks)?,
        part_changes: changes,
        ..Annotations::new(at)
    };
    if let Some(acceptance) = &run.acceptance
        && acceptance.repeats.is_some()
    {
        for stage in &acceptance.playbook.stages {
            add_kept_results(&mut annotations, run, stage, &folder.stage(stage))?;
        }
    }
    summaries::add_present(&mut annotations, run, folder)?;
    prepare_bases(&mut annotations, run, folder, || {
        current_report(run, folder)
    })?;
    Ok(annotations)
}

/// All that has been said on `racks` about the items of the run's checklist, in any wording.
fn attestations_of(store: &Store, run: &Run, racks: &HashSet<&Name>) -> Result<Vec<Attestation>> {
    let items = checklist_of(run);
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let mut attestations = store.attestations(&RackMembers::of_slots(&run.slots))?;
    attestations.retain(|attestation| {
        racks.contains(&attestation.rack) && items.iter().any(|item| item.id == attestation.item)
    });
    Ok(attestations)
}

/// Notes the attempts and the boots that a rerun has kept in one stage.
fn add_kept_results(
    annotations: &mut Annotations,
    run: &Run,
    stage: &Stage,
    folder: &RunFolder,
) -> Result<()> {
    for attempt in folder.attempt_outlines()? {
        annotations.add_attempt(run, &stage.name, &attempt);
    }
    if stage.test == Test::Reboot {
        for device in &run.devices {
            if let Some(boot) = folder.boots(&device.name)?.boots.first()
                && boot.started < run.started
            {
                annotations.add_kept_result(&device.name, &stage.name, boot.started);
            }
        }
    }
    Ok(())
}

/// The report that the run saved, if it is known to describe the evidence as that is now.
pub fn current_report(run: &Run, folder: &RunFolder) -> Option<SavedReport> {
    // A report that cannot be read only leaves the old waivers to be matched by their message.
    let saved: SavedReport = folder.saved_report().ok()??;
    // The saved report says nothing of what another baseline or playbook would find.
    if folder.run().ok()?.inputs_digest() != run.inputs_digest() {
        return None;
    }
    // Resuming leaves a trace only if the playbook tests nodes.
    let may_have_resumed = run.acceptance.as_ref().is_some_and(|acceptance| {
        !acceptance.playbook.tests_nodes() || folder.resume_survey_folder().path().exists()
    });
    saved.is_current(run, may_have_resumed).then_some(saved)
}

/// Readies the run's own waivers of findings without a value, so that they can be matched by their
/// basis. One from release 1 is given a basis from `saved_report`, which is read only if need be.
pub fn prepare_bases(
    annotations: &mut Annotations,
    run: &Run,
    folder: &RunFolder,
    saved_report: impl FnOnce() -> Option<SavedReport>,
) -> Result<()> {
    let is_needed = annotations
        .waivers
        .iter()
        .any(|waiver| lacks_basis(waiver, run));
    let saved_report = if is_needed { saved_report() } else { None };

    for waiver in std::mem::take(&mut annotations.waivers) {
        let covered = match &saved_report {
            Some(report) if lacks_basis(&waiver, run) => report.findings_covered_by(&waiver),
            _ => Vec::new(),
        };
        // A basis is of one stage, and a preflight check may have been waived in several.
        for finding in &covered {
            let digest = add_digest(annotations, run, folder, &finding.stage)?;
            let mut with_basis = waiver.clone();
            with_basis.set_basis(finding, &digest);
            annotations.waivers.push(with_basis);
        }
        if let Some(basis) = &waiver.basis
            && waiver.run == run.id
        {
            add_digest(annotations, run, folder, &basis.stage)?;
        }
        if covered.is_empty() {
            annotations.waivers.push(waiver);
        }
    }
    Ok(())
}

/// A digest of all that a stage's findings follow from: its evidence, and the baselines and the
/// playbook by which `run` is judged. While it stays the same, only their wording can change.
pub fn basis_digest(run: &Run, folder: &RunFolder, stage: Option<&str>) -> Result<String> {
    let evidence = folder.evidence_digest(stage)?;
    Ok(sha256(
        format!("{evidence} {}", run.inputs_digest()).as_bytes(),
    ))
}

/// The [`basis_digest`] of a stage, which is worked out once and kept in `annotations`.
fn add_digest(
    annotations: &mut Annotations,
    run: &Run,
    folder: &RunFolder,
    stage: &Option<String>,
) -> Result<String> {
    if !annotations.digests.contains_key(stage) {
        let digest = basis_digest(run, folder, stage.as_deref())?;
        annotations.digests.insert(stage.clone(), digest);
    }
    Ok(annotations.digests[stage].clone())
}

/// The waivers of the run's devices that are in force as it begins.
pub fn waivers_in_force(store: &Store, run: &Run) -> Result<Vec<Waiver>> {
    let mut in_force = Vec::new();
    for waiver in store.waivers()? {
        let is_of_run = run.has_target(&waiver.place);
        if is_of_run && lapse_of(store, &waiver, run.started)?.is_none() {
            in_force.push(waiver);
        }
    }
    Ok(in_force)
}

/// Why a waiver does not hold at the time `at`. None if it is in force.
pub fn lapse_of(store: &Store, waiver: &Waiver, at: Timestamp) -> Result<Option<Lapse>> {
    // Only a device has a history of parts, and its waiver depends on no other device.
    let own = store.sightings(&waiver.place)?;
    if !own.is_empty() {
        return Ok(waivers::lapse(waiver, &own.part_changes, &[], at));
    }
    let slots = latest_slots_with(store, &waiver.place)?;
    let changes = part_changes(store, waiver.devices(&slots))?;
    Ok(waivers::lapse(waiver, &changes, &slots, at))
}

/// The inventory as the newest run that knows this device or rack had it. Any run will do to list a
/// rack's devices, and the waiver's own run may have been deleted.
fn latest_slots_with(store: &Store, place: &Name) -> Result<Vec<InventorySlot>> {
    for folder in store.runs_newest_first()? {
        if let Some(run) = folder.run_unless_damaged()?
            && run
                .slots
                .iter()
                .any(|slot| slot.name == *place || slot.rack == *place)
        {
            return Ok(run.slots);
        }
    }
    Ok(Vec::new())
}

fn part_changes<'a>(
    store: &Store,
    devices: impl Iterator<Item = &'a Name>,
) -> Result<Vec<PartChange>> {
    let mut changes = Vec::new();
    for device in devices {
        changes.extend(store.sightings(device)?.part_changes);
    }
    Ok(changes)
}

/// Records the parts and firmware that were seen in a device. Every reading passes through here,
/// so that a replaced part is noticed whichever command saw it.
pub fn record_parts(
    store: &Store,
    run: &Run,
    device: &Device,
    observed: &Observed,
    seen: Timestamp,
) -> Result<()> {
    let mut sightings = store.sightings(&device.name)?;
    if sightings.record(
        &device.name,
        &serial_and_firmware_sources(run, device, observed),
        seen,
    ) {
        store.save_sightings(&device.name, &sightings)?;
    }
    Ok(())
}

/// Records the parts in every reading of an acceptance run. What the run saw before its first test
/// is dated from its start, and anything later from its end.
pub fn record_parts_of_stages(store: &Store, run: &Run, folder: &RunFolder) -> Result<()> {
    let record_reading = |run: &Run, reading: &RunFolder, seen: Timestamp| {
        run.devices.par_iter().try_for_each(|device| {
            let observed = reading.observe(run, device)?;
            record_parts(store, run, device, &observed, seen)
        })
    };
    let survey = run.narrowed(SURVEY_CHECKS);
    let ended = run.finished.unwrap_or_else(Timestamp::now);
    let first_stage = run
        .acceptance
        .as_ref()
        .and_then(|acceptance| acceptance.playbook.stages.first());

    record_reading(&survey, &folder.survey_folder(), run.started)?;
    for reading in folder.readings(run) {
        let is_first =
            first_stage.is_some_and(|stage| folder.stage(stage).path() == reading.path());
        record_reading(run, &reading, if is_first { run.started } else { ended })?;
    }
    record_reading(&survey, &folder.resume_survey_folder(), ended)
}

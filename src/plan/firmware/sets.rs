//! Coupled sets: packages that a rack must take on all its devices, or on none.

use std::collections::HashSet;

use super::choice::ChosenPackage;
use super::parts::FirmwarePart;
use crate::config::baseline::Baseline;
use crate::config::catalogue::Catalogue;
use crate::config::device::Device;
use crate::config::pin::Pin;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::plan::change_plan::ChangePlan;
use crate::plan::device_plan::DevicePlan;
use crate::plan::goal::Goal;
use crate::plan::intent::Intent;
use crate::plan::journal::ChangeHistory;
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::request::ChangeRequest;

/// The set of the first package among `goals` that belongs to one.
pub fn set_of(goals: &[Goal], request: &ChangeRequest<'_>) -> Option<Name> {
    goals
        .iter()
        .filter_map(Goal::flash)
        .filter_map(|flash| request.catalogue.package(&flash.package))
        .find_map(|package| (*package.set).clone())
}

/// The set that a device may need, as far as can be told without reading the device.
///
/// `rollout` is the id of the update that a rollback undoes.
pub fn possible_set(
    request: &ChangeRequest<'_>,
    device: &Device,
    history: &ChangeHistory,
    rollout: Option<&str>,
) -> Option<Name> {
    match request.intent {
        Intent::Rollback => history
            .updates()
            .filter(|change| Some(change.rollout.as_str()) == rollout)
            .find_map(|change| set_of(&change.goals, request)),
        Intent::Update => {
            let pins = firmware_pins(request.run.baseline(device)?);
            let is_pinned =
                |version: &String| pins.iter().any(|pin| pin.allows(version) == Some(true));
            let packages = request.catalogue.packages.iter();
            packages
                .filter(|package| package.versions.values().any(is_pinned))
                .find_map(|package| (*package.set).clone())
        }
        _ => None,
    }
}

/// Every pin of a baseline that a firmware update follows.
fn firmware_pins(baseline: &Baseline) -> Vec<&Pin> {
    let single_pins = [
        baseline.firmware.bmc.as_ref(),
        baseline.firmware.bios.as_ref(),
        baseline.software.nvos.as_ref(),
        baseline.gpu.vbios.as_ref(),
    ];
    let mut pins: Vec<&Pin> = single_pins.into_iter().flatten().collect();
    pins.extend(baseline.firmware.components.values());
    for (_, _, spec) in baseline.network.used() {
        if let Some(pin) = spec.firmware.as_ref() {
            pins.push(pin);
        }
    }
    pins
}

/// The set of a package that would bring one of the parts called `names` to its pins.
pub(super) fn set_needed_by(
    parts: &[FirmwarePart],
    names: &[String],
    catalogue: &Catalogue,
) -> Option<Name> {
    let named: Vec<&FirmwarePart> = parts
        .iter()
        .filter(|part| names.contains(&part.name))
        .collect();
    let packages = catalogue.packages.iter();
    packages
        .filter(|package| named.iter().any(|part| part.is_brought_to_pin_by(package)))
        .find_map(|package| (*package.set).clone())
}

/// Refuses `goals` that would stop for a person before the last package of a set is running.
pub(super) fn check_set_needs_no_person(
    chosen: &[ChosenPackage<'_>],
    goals: &[Goal],
) -> Result<(), ChangeOutcome> {
    let Some(last) = chosen.iter().rfind(|chosen| chosen.package.set.is_some()) else {
        return Ok(());
    };
    let confirms_last = |goal: &Goal| {
        let mut upgrades = last.upgrades.iter();
        goal.flash().is_none() && upgrades.all(|upgrade| goal.upgrades().contains(upgrade))
    };
    let until_set_runs = match goals.iter().rposition(confirms_last) {
        Some(index) => &goals[..=index],
        None => goals,
    };
    for goal in until_set_runs {
        if let Goal::ByHand { instructions, .. } = goal
            && let Some(set) = &*last.package.set
        {
            return Err(ChangeOutcome::refused(
                format!("the set {set} cannot be finished without a step by hand: {instructions}"),
                "do that first, or take the packages out of the set",
            ));
        }
    }
    Ok(())
}

impl ChangePlan {
    /// The racks in which a set is about to be started or carried on.
    pub fn coupled_racks(&self) -> HashSet<Name> {
        self.planned()
            .filter(|device| device.coupled_set.is_some())
            .map(|device| device.rack.clone())
            .collect()
    }

    /// Refuses a set in each rack where a device that needs the set is not going to get it.
    ///
    /// `untargeted` are plans for the devices of those racks that were neither targeted nor
    /// excluded.
    pub fn keep_sets_whole(&mut self, untargeted: &[DevicePlan]) {
        for rack in self.coupled_racks() {
            let Some(refusal) = self.refusal_of_set(&rack, untargeted) else {
                continue;
            };
            // A write that is already out is still followed to its end.
            let is_refused = |device: &DevicePlan| {
                device.rack == rack && device.coupled_set.is_some() && device.sent.is_none()
            };
            self.stop_where(is_refused, &refusal);
        }
    }

    fn refusal_of_set(&self, rack: &Name, untargeted: &[DevicePlan]) -> Option<ChangeOutcome> {
        let needs_set = |device: &&DevicePlan| {
            device.rack == *rack
                && device.coupled_set.is_some()
                && device.outcome.status != ChangeStatus::Unchanged
        };
        let targets = self.devices.iter().filter(needs_set);
        let mut left_behind: Vec<&DevicePlan> =
            targets.filter(|device| !device.is_planned()).collect();
        let mut remedy = "fix that, or leave it behind on purpose with --exclude";
        if left_behind.is_empty() {
            left_behind = untargeted.iter().filter(needs_set).collect();
            remedy = "target that too, or leave it behind on purpose with --exclude";
        }
        if left_behind.is_empty() {
            return None;
        }
        let names = fold(left_behind.iter().map(|device| &device.name));
        let why = format!("a coupled set would be left unfinished in {rack}, on {names}");
        Some(ChangeOutcome::refused(why, remedy))
    }
}

//! Coupled sets, which a rack takes whole or not at all, and the rollout that a change belongs to.

use std::collections::HashSet;

use super::Flash;
use super::choice::Chosen;
use super::parts::Part;
use crate::config::catalogue::Package;
use crate::config::device::Device;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::plan::journal::{Change, ChangeHistory};
use crate::plan::{
    ChangeOutcome, ChangePlan, ChangeRequest, ChangeStatus, DevicePlan, DeviceSnapshot, Goal,
    Intent,
};

pub fn set_of(goals: &[Goal], order: &ChangeRequest<'_>) -> Option<Name> {
    goals
        .iter()
        .filter_map(Goal::flash)
        .find_map(|flash| (*order.catalogue.package(&flash.package)?.set).clone())
}

/// The set that a device may need, as far as can be told without reading it.
pub fn possible_set(
    order: &ChangeRequest<'_>,
    device: &Device,
    history: &ChangeHistory,
    rollout: Option<&str>,
) -> Option<Name> {
    if order.intent == Intent::Rollback {
        return history
            .updates()
            .filter(|change| Some(change.rollout.as_str()) == rollout)
            .find_map(|change| set_of(&change.goals, order));
    }
    let baseline = order
        .run
        .baseline(device)
        .filter(|_| order.intent == Intent::Update)?;
    let own = [
        &baseline.firmware.bmc,
        &baseline.firmware.bios,
        &baseline.software.nvos,
        &baseline.gpu.vbios,
    ];
    let ports = baseline
        .network
        .used()
        .filter_map(|(_, _, spec)| spec.firmware.as_ref());
    let pins: Vec<_> = own
        .into_iter()
        .filter_map(|pin| pin.as_ref())
        .chain(baseline.firmware.components.values())
        .chain(ports)
        .collect();
    let is_pinned = |package: &&Package| {
        package
            .versions
            .values()
            .any(|version| pins.iter().any(|pin| pin.allows(version) == Some(true)))
    };
    order
        .catalogue
        .packages
        .iter()
        .filter(is_pinned)
        .find_map(|package| (*package.set).clone())
}

/// The set of a package that would bring one of the parts named to its pin.
pub(super) fn set_carrying(
    parts: &[Part],
    names: &[String],
    sight: &DeviceSnapshot<'_>,
) -> Option<Name> {
    let named = parts.iter().filter(|part| names.contains(&part.name));
    let carries = |package: &&Package| {
        named.clone().any(|part| {
            part.version_in(package)
                .is_some_and(|version| part.allows(version))
        })
    };
    sight
        .order
        .catalogue
        .packages
        .iter()
        .filter(carries)
        .find_map(|package| (*package.set).clone())
}

/// Our steps must not stop for a person between the first package of a set and the last.
pub(super) fn can_finish(chosen: &Chosen<'_>, goals: &[Goal]) -> Result<(), ChangeOutcome> {
    let Some((last, upgrades)) = chosen.iter().rfind(|(package, _)| package.set.is_some()) else {
        return Ok(());
    };
    let ends_it = |goal: &Goal| {
        goal.flash().is_none()
            && upgrades
                .iter()
                .all(|upgrade| goal.upgrades().contains(upgrade))
    };
    let end = goals
        .iter()
        .rposition(ends_it)
        .map_or(goals.len(), |end| end + 1);
    match (
        goals[..end]
            .iter()
            .find(|goal| matches!(goal, Goal::ByHand { .. })),
        &*last.set,
    ) {
        (Some(Goal::ByHand { instructions, .. }), Some(set)) => Err(ChangeOutcome::refused(
            format!("the set {set} cannot be finished without a step by hand: {instructions}"),
            "do that first, or take the packages out of the set",
        )),
        _ => Ok(()),
    }
}

impl ChangePlan {
    /// The racks in which a set is about to be started or carried on.
    pub fn coupled_racks(&self) -> HashSet<Name> {
        self.planned()
            .filter(|work| work.set.is_some())
            .map(|work| work.rack.clone())
            .collect()
    }

    /// Refuses a set in each rack where a device that needs it is not going to get it.
    /// `others` are the devices of those racks that were neither targeted nor excluded.
    pub fn keep_sets_whole(&mut self, others: &[DevicePlan]) {
        for rack in self.coupled_racks() {
            let needs_it = |work: &&DevicePlan| {
                work.rack == rack
                    && work.set.is_some()
                    && work.outcome.status != ChangeStatus::Unchanged
            };
            let stuck = fold(
                self.devices
                    .iter()
                    .filter(needs_it)
                    .filter(|work| !work.is_planned())
                    .map(|work| &work.name),
            );
            let (behind, remedy) = match stuck.is_empty() {
                false => (
                    stuck,
                    "mend that, or leave it behind on purpose with --exclude",
                ),
                true => (
                    fold(others.iter().filter(needs_it).map(|work| &work.name)),
                    "target that too, or leave it behind on purpose with --exclude",
                ),
            };
            if !behind.is_empty() {
                let refusal = ChangeOutcome::refused(
                    format!("a coupled set would be left unfinished in {rack}, on {behind}"),
                    remedy,
                );
                // A write that is out is seen through all the same.
                self.stop(
                    |work| work.rack == rack && work.set.is_some() && work.sent.is_none(),
                    &refusal,
                );
            }
        }
    }

    /// Joins the newest update that had one of our packages, so that a rollback undoes both. It does
    /// not if it goes over that update's work: by flashing its finished devices, or replacing its versions.
    pub fn join_rollout(&mut self, histories: &[ChangeHistory]) {
        let ours: Vec<&Flash> = self
            .planned()
            .flat_map(|work| &work.steps)
            .filter_map(|step| step.goal.flash())
            .collect();
        let updates = || histories.iter().flat_map(ChangeHistory::updates);
        let shares = |change: &&Change| {
            change
                .goals
                .iter()
                .filter_map(Goal::flash)
                .any(|flash| ours.iter().any(|own| own.package == flash.package))
        };
        let Some(rollout) = updates()
            .filter(shares)
            .max_by_key(|change| change.touched)
            .map(|change| &change.rollout)
        else {
            return;
        };
        let theirs = updates()
            .filter(|change| change.rollout == *rollout)
            .flat_map(Change::flashed)
            .flat_map(|flash| &flash.upgrades);
        let installed: HashSet<_> = theirs
            .filter(|it| it.is_change())
            .map(|it| (&it.part, Some(&it.to)))
            .collect();
        let replaces = ours
            .iter()
            .flat_map(|flash| &flash.upgrades)
            .any(|it| it.is_change() && installed.contains(&(&it.part, it.from.as_ref())));
        let was_finished = |history: &ChangeHistory| {
            history.updates().any(|change| {
                change.rollout == *rollout && change.ended == Some(ChangeStatus::Done)
            })
        };
        if !replaces
            && !self
                .devices
                .iter()
                .zip(histories)
                .any(|(work, history)| work.is_planned() && was_finished(history))
        {
            self.rollout = rollout.clone();
        }
    }
}

impl ChangeHistory {
    /// The update that a rollback of these devices undoes.
    pub fn latest_rollout(histories: &[Self]) -> Option<&str> {
        histories
            .iter()
            .flat_map(Self::updates)
            .max_by_key(|change| change.touched)
            .map(|change| change.rollout.as_str())
    }
}

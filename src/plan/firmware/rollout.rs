//! Decides which firmware update a change belongs to.
//!
//! An update of a rack may take several runs. Their changes share one rollout id, so that a
//! rollback undoes them together.

use std::collections::HashSet;

use crate::plan::change_plan::ChangePlan;
use crate::plan::goal::{Flash, Goal};
use crate::plan::journal::{ChangeHistory, JournalledChange};

impl ChangePlan {
    /// Joins the newest earlier update that had one of this plan's packages. `histories` are in the
    /// order of the plan's devices.
    ///
    /// The plan stays an update of its own if it goes over that update's work, by replacing
    /// versions that the update installed or by flashing a device that the update finished.
    pub fn join_rollout(&mut self, histories: &[ChangeHistory]) {
        let flashes: Vec<&Flash> = self
            .planned()
            .flat_map(|device| &device.steps)
            .filter_map(|step| step.goal.flash())
            .collect();
        let updates: Vec<&JournalledChange> =
            histories.iter().flat_map(ChangeHistory::updates).collect();
        let newest_related = updates
            .iter()
            .filter(|change| shares_a_package(change, &flashes))
            .max_by_key(|change| change.touched);
        let Some(JournalledChange { rollout, .. }) = newest_related else {
            return;
        };

        if replaces_versions_of(rollout, &updates, &flashes) {
            return;
        }
        for (device, history) in self.devices.iter().zip(histories) {
            let mut own_updates = history.updates();
            let was_finished =
                own_updates.any(|change| change.rollout == *rollout && change.is_done());
            if device.is_planned() && was_finished {
                return;
            }
        }
        self.rollout = rollout.clone();
    }
}

fn shares_a_package(change: &JournalledChange, flashes: &[&Flash]) -> bool {
    let mut earlier_flashes = change.goals.iter().filter_map(Goal::flash);
    earlier_flashes.any(|earlier| flashes.iter().any(|flash| flash.package == earlier.package))
}

/// Whether `flashes` take a part off a version that the update `rollout` gave to such a part.
fn replaces_versions_of(rollout: &str, updates: &[&JournalledChange], flashes: &[&Flash]) -> bool {
    let mut installed: HashSet<(&String, &String)> = HashSet::new();
    for change in updates.iter().filter(|change| change.rollout == rollout) {
        for upgrade in change.flashed().flat_map(|flash| &flash.upgrades) {
            if upgrade.is_change() {
                installed.insert((&upgrade.part, &upgrade.to));
            }
        }
    }
    for upgrade in flashes.iter().flat_map(|flash| &flash.upgrades) {
        if upgrade.is_change()
            && let Some(from) = &upgrade.from
            && installed.contains(&(&upgrade.part, from))
        {
            return true;
        }
    }
    false
}

//! Which devices go together, in what order, and when the rest are left alone.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use serde::Serialize;

use super::journal::History;
use super::{Goal, Intent, Order, Outcome, Plan, Standing, Work};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::count;

/// Shelves feed the trays, and GPUs look for their switches as they start. Off is the reverse.
const POWER_ON: [Role; 3] = [Role::PowerShelf, Role::NvlinkSwitch, Role::Compute];

#[derive(Serialize)]
pub struct Wave {
    pub kind: Kind,
    pub role: Role,
    pub devices: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Only as far as being off. The rest of a device's steps are in a later wave.
    Down,
    Whole,
    /// If it does not end well, no other device is touched.
    Canary,
    /// It counts against the failure budget.
    Rollout,
}

impl Plan {
    pub fn arrange(&mut self, order: &Order<'_>) {
        let goes_down_first = |work: &Work| {
            work.remaining().first().is_some_and(|step| step.goal == Goal::Off)
                && order.switches_power()
                && order.intent != Intent::Restart
        };
        let wave = |kind, role, is_in: &dyn Fn(&Work) -> bool| {
            let devices = self.planned().filter(|work| work.role == role && is_in(work)).map(|work| work.name.clone());
            Wave { kind, role, devices: devices.collect() }
        };
        let down = POWER_ON.into_iter().rev().map(|role| wave(Kind::Down, role, &goes_down_first));
        let up =
            POWER_ON.map(|role| wave(Kind::Whole, role, &|work| !goes_down_first(work) || work.remaining().len() > 1));
        self.waves = down.chain(up).filter(|wave| !wave.devices.is_empty()).collect();
    }

    /// One device at a time until each package has been proven on its role, and then `size` at a time.
    pub fn arrange_rollout(&mut self, size: NonZeroUsize, histories: &[History]) {
        let (mut canaries, mut rest) = (Vec::new(), Vec::new());
        for role in POWER_ON.into_iter().cycle().skip(1).take(POWER_ON.len()) {
            let level = self.devices.iter().zip(histories).filter(|(work, _)| work.role == role && !work.is_planned());
            let proofs = level.filter_map(|(_, history)| {
                history.last_firmware().filter(|change| change.is_proof() && change.command == self.command)
            });
            let mut proven: HashSet<&Name> =
                proofs.flat_map(|change| change.flashed()).map(|flash| &flash.package).collect();
            let mut waiting: Vec<&Work> = self.planned().filter(|work| work.role == role).collect();
            waiting.sort_by_key(|work| (work.resumes.is_none(), std::cmp::Reverse(work.packages().count())));
            waiting.retain(|work| {
                let is_canary = work.packages().filter(|package| proven.insert(package)).count() > 0;
                canaries.extend(is_canary.then(|| Wave { kind: Kind::Canary, role, devices: vec![work.name.clone()] }));
                !is_canary
            });
            let names = |works: &[&Work]| works.iter().map(|work| work.name.clone()).collect();
            rest.extend(waiting.chunks(size.get()).map(|works| Wave {
                kind: Kind::Rollout,
                role,
                devices: names(works),
            }));
        }
        canaries.append(&mut rest);
        self.waves = canaries;
    }

    fn members(&self, wave: &Wave) -> impl Iterator<Item = &Work> {
        let names: HashSet<Name> = wave.devices.iter().cloned().collect();
        self.devices.iter().filter(move |work| names.contains(&work.name))
    }

    /// Leaves alone the devices of wave number `index` that what has happened so far rules out.
    pub fn hold_back(&mut self, index: usize, order: &Order<'_>, budget: usize) {
        let unsound = |kind| {
            let earlier =
                self.waves[..index].iter().filter(|wave| wave.kind == kind).flat_map(|wave| self.members(wave));
            let counts =
                |work: &&Work| !work.is_sound() && (kind == Kind::Canary || work.outcome.status != Standing::Staged);
            earlier.filter(counts).map(|work| work.name.clone()).collect::<Vec<_>>()
        };
        let (canaries, failures, remedy) =
            (unsound(Kind::Canary), unsound(Kind::Rollout), "settle that, and run the command again");
        if let Some(canary) = canaries.first() {
            let why = format!("not touched, because {canary} went first and did not end well");
            self.stop(|_| true, &Outcome::new(Standing::Skipped, why, remedy));
        } else if failures.len() > budget {
            let why = format!(
                "not touched, because {} did not end well, and the budget is {}",
                fold(&failures),
                count(budget, "failure")
            );
            self.stop(|_| true, &Outcome::new(Standing::Skipped, why, remedy));
        }
        let wave = &self.waves[index];
        if wave.kind == Kind::Down && wave.role == Role::NvlinkSwitch && !order.is_forced_off() {
            let is_up = |work: &&Work| {
                work.role == Role::Compute
                    && work.next == 0
                    && !matches!(work.outcome.status, Standing::Planned | Standing::Unchanged)
            };
            let racks: HashSet<Name> = self.devices.iter().filter(is_up).map(|work| work.rack.clone()).collect();
            let why = "left on, because compute trays of its rack are not seen to be off";
            self.stop(
                |work| work.role == Role::NvlinkSwitch && racks.contains(&work.rack),
                &Outcome::new(Standing::Skipped, why, remedy),
            );
        }
    }
}

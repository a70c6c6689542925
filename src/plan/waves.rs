//! Which devices go together, in what order, and when the rest are left alone.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use serde::Serialize;

use super::journal::ChangeHistory;
use super::{ChangeOutcome, ChangePlan, ChangeRequest, ChangeStatus, DevicePlan, Goal, Intent};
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

impl ChangePlan {
    pub fn arrange(&mut self, order: &ChangeRequest<'_>) {
        let goes_down_first = |work: &DevicePlan| {
            work.remaining()
                .first()
                .is_some_and(|step| step.goal == Goal::Off)
                && order.switches_power()
                && order.intent != Intent::Restart
        };
        let wave = |kind, role, is_in: &dyn Fn(&DevicePlan) -> bool| {
            let devices = self
                .planned()
                .filter(|work| work.role == role && is_in(work))
                .map(|work| work.name.clone());
            Wave {
                kind,
                role,
                devices: devices.collect(),
            }
        };
        let down = POWER_ON
            .into_iter()
            .rev()
            .map(|role| wave(Kind::Down, role, &goes_down_first));
        let up = POWER_ON.map(|role| {
            wave(Kind::Whole, role, &|work| {
                !goes_down_first(work) || work.remaining().len() > 1
            })
        });
        self.waves = down.chain(up).collect();
        // What is known already to hold a wave back belongs in the plan.
        (0..self.waves.len()).for_each(|index| self.hold_back(index, order, 0));
        let planned: HashSet<Name> = self.planned().map(|work| work.name.clone()).collect();
        self.waves
            .iter_mut()
            .for_each(|wave| wave.devices.retain(|name| planned.contains(name)));
        self.waves.retain(|wave| !wave.devices.is_empty());
    }

    /// One device at a time until each package has been proven on its role, and then `size` at a time.
    pub fn arrange_rollout(&mut self, size: NonZeroUsize, histories: &[ChangeHistory]) {
        let (mut canaries, mut rest, mut lost) = (Vec::new(), Vec::new(), None);
        for role in POWER_ON.into_iter().cycle().skip(1).take(POWER_ON.len()) {
            let own = || {
                self.devices
                    .iter()
                    .zip(histories)
                    .filter(|(work, _)| work.role == role)
            };
            let earlier = own().filter_map(|(work, history)| {
                Some((
                    work,
                    history
                        .last_firmware()
                        .filter(|it| it.command == self.command)?,
                ))
            });
            let (proofs, doubts): (Vec<_>, Vec<_>) =
                earlier.partition(|(_, change)| change.is_proof());
            let proofs = proofs
                .into_iter()
                .filter(|(work, _)| !work.is_planned())
                .flat_map(|(_, change)| change.flashed());
            let mut proven: HashSet<&Name> = proofs.map(|flash| &flash.package).collect();
            let mut waiting: Vec<&DevicePlan> =
                self.planned().filter(|work| work.role == role).collect();
            // A device that went first, and did not end well, goes first again. If it cannot, nothing does.
            let went_first = doubts.into_iter().filter(|(_, change)| {
                change
                    .flashed()
                    .any(|flash| !proven.contains(&flash.package))
            });
            let went_first: Vec<&DevicePlan> = went_first
                .map(|(work, _)| work)
                .filter(|work| work.outcome.status != ChangeStatus::Unchanged)
                .collect();
            lost = lost.or(went_first
                .iter()
                .find(|work| !work.is_planned())
                .map(|work| work.name.clone()));
            let is_new = |work: &DevicePlan| went_first.iter().all(|first| first.name != work.name);
            waiting.sort_by_key(|work| {
                (
                    is_new(work),
                    work.is_half_seen,
                    std::cmp::Reverse(work.packages().count()),
                )
            });
            waiting.retain(|work| {
                let is_canary = work
                    .packages()
                    .filter(|package| proven.insert(package))
                    .count()
                    > 0;
                canaries.extend(is_canary.then(|| Wave {
                    kind: Kind::Canary,
                    role,
                    devices: vec![work.name.clone()],
                }));
                !is_canary
            });
            let names =
                |works: &[&DevicePlan]| works.iter().map(|work| work.name.clone()).collect();
            rest.extend(waiting.chunks(size.get()).map(|works| Wave {
                kind: Kind::Rollout,
                role,
                devices: names(works),
            }));
        }
        canaries.append(&mut rest);
        match lost {
            Some(canary) => self.stop(|_| true, &after_a_canary(&canary)),
            None => self.waves = canaries,
        }
    }

    /// The first node of each image alone, and then `size` at a time. Those that are under way already go first.
    pub fn arrange_installs(&mut self, size: NonZeroUsize) {
        let image = |work: &DevicePlan| {
            work.steps
                .iter()
                .find_map(|step| Some(step.goal.install()?.image.clone()))
        };
        let (going, mut waiting): (Vec<&DevicePlan>, Vec<&DevicePlan>) =
            self.planned().partition(|work| work.resumes.is_some());
        let wave = |kind, works: &[&DevicePlan]| Wave {
            kind,
            role: Role::Compute,
            devices: works.iter().map(|work| work.name.clone()).collect(),
        };
        let (mut tried, mut waves) = (HashSet::new(), Vec::new());
        let is_alone = going.len() == 1
            && !self
                .devices
                .iter()
                .any(|work| work.outcome.status == ChangeStatus::Unchanged);
        waves.extend((!going.is_empty()).then(|| {
            wave(
                if is_alone {
                    Kind::Canary
                } else {
                    Kind::Rollout
                },
                &going,
            )
        }));
        tried.extend(going.iter().map(|work| image(work)));
        waiting.retain(|work| {
            let is_first = tried.insert(image(work));
            waves.extend(is_first.then(|| wave(Kind::Canary, &[work])));
            !is_first
        });
        waves.extend(
            waiting
                .chunks(size.get())
                .map(|works| wave(Kind::Rollout, works)),
        );
        self.waves = waves;
    }

    /// Leaves alone the devices of wave number `index` that what has happened so far rules out.
    pub fn hold_back(&mut self, index: usize, order: &ChangeRequest<'_>, budget: usize) {
        let troubled = self.devices.iter().filter(|work| !work.is_sound());
        let troubled: HashMap<&Name, ChangeStatus> = troubled
            .map(|work| (&work.name, work.outcome.status))
            .collect();
        let unsound = |kind| {
            let earlier = self.waves[..index]
                .iter()
                .filter(|wave| wave.kind == kind)
                .flat_map(|wave| &wave.devices);
            let counts = |name: &&Name| {
                troubled
                    .get(name)
                    .is_some_and(|it| kind == Kind::Canary || *it != ChangeStatus::Staged)
            };
            earlier.filter(counts).cloned().collect::<Vec<_>>()
        };
        let (canaries, failures) = (unsound(Kind::Canary), unsound(Kind::Rollout));
        if let Some(canary) = canaries.first() {
            self.stop(|_| true, &after_a_canary(canary));
        } else if failures.len() > budget {
            let why = format!(
                "not touched, because {} did not end well, and the budget is {}",
                fold(&failures),
                count(budget, "failure")
            );
            self.stop(
                |_| true,
                &ChangeOutcome::new(ChangeStatus::Skipped, why, SETTLE),
            );
        }
        // Compute trays wait for their switches to be on, and switches for the trays to be off.
        let (held, awaited, why) = match (self.waves[index].kind, self.waves[index].role) {
            (Kind::Down, Role::NvlinkSwitch) if !order.is_forced_off() => (
                Role::NvlinkSwitch,
                Role::Compute,
                "left on, because compute trays of its rack are not seen to be off",
            ),
            (Kind::Whole, Role::Compute)
                if matches!(order.intent, Intent::On | Intent::Cycle | Intent::AcCycle) =>
            {
                (
                    Role::Compute,
                    Role::NvlinkSwitch,
                    "left off, because switch trays of its rack are not seen to be on",
                )
            }
            _ => return,
        };
        let is_astray = |work: &&DevicePlan| {
            let is_up = work.next == 0 && work.sent.is_none() && order.intent != Intent::On;
            let has_stopped = !matches!(
                work.outcome.status,
                ChangeStatus::Planned | ChangeStatus::Unchanged | ChangeStatus::Done
            );
            work.role == awaited
                && has_stopped
                && if awaited == Role::Compute {
                    work.next == 0
                } else {
                    !is_up
                }
        };
        let racks: HashSet<Name> = self
            .devices
            .iter()
            .filter(is_astray)
            .map(|work| work.rack.clone())
            .collect();
        self.stop(
            |work| work.role == held && racks.contains(&work.rack),
            &ChangeOutcome::new(ChangeStatus::Skipped, why, SETTLE),
        );
    }
}

const SETTLE: &str = "settle that, or leave it out with --exclude, and run the command again";

fn after_a_canary(canary: &Name) -> ChangeOutcome {
    ChangeOutcome::new(
        ChangeStatus::Skipped,
        format!("not touched, because {canary} went first and did not end well"),
        SETTLE,
    )
}

//! Plan, confirm, act, read back: the part that touches devices. `plan/` makes every decision.

mod fabric;
mod line;
mod neighbours;
mod password;
mod provision;
mod send;
mod step;
mod survey;
mod wait;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::Mutex;

use self::line::BmcSession;
pub use self::line::ask_host;
pub use self::password::NewPassword;
pub use self::survey::Draft;
pub use self::wait::Wait;
use super::Engine;
use crate::config::device::Device;
use crate::model::SCHEMA;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::plan::journal::{self, Entry};
use crate::plan::{
    ChangeOutcome, ChangePlan, ChangeRequest, ChangeStatus, DevicePlan, Goal, Intent, Kind,
};
use crate::store::StoreError;

pub struct Changer<'a> {
    engine: &'a Engine,
    pub order: &'a ChangeRequest<'a>,
    /// The least time between two power-ons in one rack.
    pub stagger: Duration,
    /// False where the change is part of something that has its own progress.
    pub shows_waves: bool,
    pub new_passwords: HashMap<Name, NewPassword>,
    devices: HashMap<&'a Name, &'a Device>,
    racks: HashMap<&'a Name, Rack>,
    who: String,
    /// The first entry that could not be journalled.
    trouble: OnceLock<StoreError>,
}

#[derive(Default)]
struct Rack {
    /// Held for each power-on, so that the inrush comes one machine at a time.
    breaker: Mutex<()>,
    neighbours: Mutex<Option<neighbours::Asked>>,
}

/// One device's work, with the change that it is journalled under.
struct Turn<'t> {
    work: &'t mut DevicePlan,
    change: &'t str,
    rollout: &'t str,
}

impl<'a> Changer<'a> {
    pub fn new(engine: &'a Engine, order: &'a ChangeRequest<'a>) -> Self {
        let devices = &order.run.devices;
        Self {
            engine,
            order,
            stagger: Duration::from_secs(2),
            shows_waves: true,
            new_passwords: HashMap::new(),
            devices: devices
                .iter()
                .map(|device| (&device.name, device))
                .collect(),
            racks: devices
                .iter()
                .map(|device| (&device.rack, Rack::default()))
                .collect(),
            who: who(),
            trouble: OnceLock::new(),
        }
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.engine.unless_interrupted(work).await
    }

    pub fn into_trouble(self) -> Option<StoreError> {
        self.trouble.into_inner()
    }

    /// `budget` is how many devices of a rollout may end badly before the rest are left alone.
    pub async fn carry_out(&self, plan: &mut ChangePlan, budget: usize) {
        // So that a run which dies between two waves is known to be unfinished.
        for work in plan
            .devices
            .iter_mut()
            .filter(|work| work.is_planned() && self.order.intent.leaves_no_mark())
        {
            _ = self.enter(
                &mut Turn {
                    work,
                    change: &plan.change,
                    rollout: &plan.rollout,
                },
                None,
            );
        }
        for index in 0..plan.waves.len() {
            plan.hold_back(index, self.order, budget);
            let (kind, names) = (
                plan.waves[index].kind,
                HashSet::<Name>::from_iter(plan.waves[index].devices.clone()),
            );
            let members: Vec<&mut DevicePlan> = plan
                .devices
                .iter_mut()
                .filter(|work| work.is_planned() && names.contains(&work.name))
                .collect();
            if self.engine.stop.is_cancelled() || members.is_empty() {
                continue;
            }
            if self.shows_waves && plan.waves.len() > 1 {
                let names = fold(members.iter().map(|work| &work.name));
                self.engine.tell(Event::Note(format!(
                    "[{}/{}] {names}",
                    index + 1,
                    plan.waves.len()
                )));
            }
            self.show(Event::RoundBegan {
                trials: members.len(),
            });
            let turns = members.into_iter().map(|work| Turn {
                work,
                change: &plan.change,
                rollout: &plan.rollout,
            });
            join_all(turns.map(|turn| self.take_turn(turn, kind))).await;
        }
        let untouched = ChangeOutcome::new(
            ChangeStatus::Skipped,
            "the run was stopped first",
            "run the command again",
        );
        plan.stop(|_| true, &untouched);
        if self.order.is_firmware() && !self.engine.stop.is_cancelled() {
            self.judge_fabrics(plan).await;
        }
    }

    async fn take_turn(&self, mut turn: Turn<'_>, kind: Kind) {
        let _turn = self.engine.turns.take().await;
        let device = self.devices[&turn.work.name];
        let until = if kind == Kind::Down {
            turn.work.next + 1
        } else {
            turn.work.steps.len()
        };
        let ended = match self.order.intent {
            Intent::Password => self.change_password(device, &mut turn).await,
            _ => {
                self.on_line(device, None, async |line| {
                    self.take_steps(line, &mut turn, until).await
                })
                .await
            }
        };
        match ended {
            Err(outcome) => turn.work.stop(outcome),
            Ok(()) if turn.work.remaining().is_empty() => turn.work.finish(),
            Ok(()) => {}
        }
        if (self.order.intent, kind, turn.work.outcome.status)
            == (Intent::Provision, Kind::Canary, ChangeStatus::Done)
        {
            self.try_the_image(device, turn.work).await;
        }
        if !turn.work.is_planned() {
            let outcome = turn.work.outcome.clone();
            let why = outcome
                .message
                .iter()
                .map(|why| format!(": {why}"))
                .collect::<String>();
            self.tell(device, format!("{}{why}", outcome.status), true);
            _ = self.enter(&mut turn, journal::Event::Ended(outcome));
            if self.order.intent == Intent::Provision {
                self.disarm(turn.work);
            }
        }
        self.show(Event::TrialEnded);
    }

    async fn take_steps(
        &self,
        line: &mut BmcSession<'_>,
        turn: &mut Turn<'_>,
        until: usize,
    ) -> Result<(), ChangeOutcome> {
        while turn.work.next < until {
            // Supplies need a moment to drain, and some machines hang without it.
            let follows_off = turn
                .work
                .next
                .checked_sub(1)
                .is_some_and(|before| turn.work.steps[before].goal == Goal::Off);
            if follows_off && turn.work.sent.is_none() {
                Wait::new(self.engine)
                    .pause_for(self.engine.patience.0 / 3)
                    .await?;
            }
            let remark = match turn.work.steps[turn.work.next].goal.clone() {
                Goal::Arm(install) => self.arm(turn, &install).map(|()| None),
                Goal::Follow(phase) => self.follow(line, turn, phase).await,
                _ => self.reach(line, turn).await,
            }?;
            turn.work.remarks.extend(remark);
            self.reached(turn)?;
        }
        Ok(())
    }

    fn reached(&self, turn: &mut Turn<'_>) -> Result<(), ChangeOutcome> {
        let step = turn.work.next;
        self.enter(
            turn,
            journal::Event::Reached {
                step,
                what: turn.work.steps[step].what.clone(),
            },
        )?;
        (turn.work.next, turn.work.sent) = (step + 1, None);
        Ok(())
    }

    /// Nothing is done that cannot be journalled, except a forced power-off.
    fn enter(
        &self,
        turn: &mut Turn<'_>,
        event: impl Into<Option<journal::Event>>,
    ) -> Result<(), ChangeOutcome> {
        let work = &mut *turn.work;
        let beginning = (!std::mem::replace(&mut work.is_begun, true))
            .then(|| work.beginning(self.order, turn.rollout));
        let (journal, change) = (
            self.engine.store.journal(&work.name),
            work.resumes.as_deref().unwrap_or(turn.change),
        );
        let entry = |event| Entry {
            schema: SCHEMA,
            at: Timestamp::now(),
            who: self.who.clone(),
            change: change.into(),
            event,
        };
        let written = beginning
            .into_iter()
            .chain(event.into())
            .try_for_each(|event| journal.append(&entry(event)));
        written.or_else(|error| self.cannot_record(error))
    }

    fn cannot_record(&self, error: StoreError) -> Result<(), ChangeOutcome> {
        _ = self.trouble.set(error);
        if self.order.is_forced_off() {
            return Ok(());
        }
        self.engine.stop.cancel();
        Err(ChangeOutcome::unknown(
            "it was left, because bringup cannot keep its records",
            "mend that, and run the command again",
        ))
    }

    fn show(&self, event: Event) {
        if self.shows_waves {
            self.engine.tell(event);
        }
    }

    fn tell(&self, device: &Device, text: String, is_milestone: bool) {
        self.engine.tell(Event::Changing {
            device: device.name.clone(),
            text,
            is_milestone: is_milestone && self.shows_waves,
        });
    }
}

pub fn who() -> String {
    use std::os::unix::fs::MetadataExt;
    let named = ["SUDO_USER", "USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let user = named.or_else(|| {
        Some(format!(
            "uid {}",
            std::fs::metadata("/proc/self").ok()?.uid()
        ))
    });
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
        .ok()
        .map(|name| name.trim().to_owned());
    [user, host]
        .map(|part| part.unwrap_or("unknown".into()))
        .join("@")
}

//! Takes a device through one step: look, journal, send, and look until it shows the result.
//!
//! `plan::StepMachine` makes every decision. This loop only carries out the actions that it
//! returns.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::MutexGuard;
use tracing::debug;

use super::changer::Changer;
use super::journal::DeviceChange;
use super::session::BmcSession;
use super::wait::PollTimer;
use crate::plan::journal::{PreWriteState, Reception};
use crate::plan::{
    ChangeOutcome, DevicePlan, Goal, LookPurpose, Observation, Progress, Step, StepAction,
    StepMachine, StepResult, WriteAnswer,
};

impl Changer<'_> {
    /// Runs the device's next step to its end.
    pub(super) async fn run_step(
        &self,
        session: &mut BmcSession<'_>,
        change: &mut DeviceChange<'_>,
    ) -> StepResult {
        let device = change.device;
        let overrides = self.request.overrides;
        let mut machine =
            StepMachine::new(change.plan, overrides, self.timeouts(), Timestamp::now());
        let step = machine.step().clone();
        if step.write.is_none() {
            self.show_milestone(device, step.what.clone());
        } else if !machine.is_preparing() {
            debug!("an earlier run sent this write; looking for its result");
            self.show_milestone(
                device,
                format!("check whether this took effect: {}", step.what),
            );
        }

        let mut timer = PollTimer::new(self.engine);
        let mut has_explained_wait = false;
        let mut warning = None;
        loop {
            let mut power_on_lock = None;
            let purpose = if machine.is_preparing() {
                power_on_lock = self.clear_with_rack(change.plan, &step.goal).await?;
                LookPurpose::Before(&step.goal)
            } else {
                LookPurpose::After(&step.goal)
            };
            let mut observation = session
                .look(purpose, |snapshot| machine.observe(snapshot))
                .await
                .unwrap_or_else(Observation::NoAnswer);
            log_observation(&observation);
            if machine.is_preparing() && self.request.is_forced_off() {
                observation = observation.ready_unless_ruled_out();
            }

            let elapsed = timer.elapsed();
            let mut action = machine.advance(observation, elapsed);
            let mut pause_for_retry = None;
            if let StepAction::Send(before) = &action {
                let is_first_try = !has_explained_wait;
                let answer = self
                    .journal_and_send(session, change, &step, before, is_first_try)
                    .await?;
                if let Some(next) = machine.postpone(&answer, before, elapsed) {
                    debug!("the device is not ready for the write");
                    pause_for_retry = Some(self.pause_before_retry(&answer));
                    action = next;
                } else if answer.is_warning {
                    let said = answer.explanation();
                    warning = said.map(|said| format!("{}: the BMC said: {said}", step.what));
                }
            }
            match action {
                StepAction::Send(_) => {
                    if power_on_lock.is_some() {
                        // If the run is stopped during this pause, the next look reports that.
                        _ = timer.pause_for(self.stagger).await;
                    }
                    if let Some(sent) = &change.plan.sent {
                        machine.record_write(sent.clone(), Timestamp::now());
                    }
                    timer = PollTimer::new(self.engine);
                }
                StepAction::Wait {
                    shows,
                    has_just_begun,
                    time_left,
                } => {
                    drop(power_on_lock);
                    let awaited = if machine.is_preparing() {
                        "the device to be ready for the write"
                    } else {
                        "the device to show the goal"
                    };
                    debug!(awaited, ?elapsed, gives_up_in = ?time_left, "waiting");
                    // The reason stays on the screen, since it explains a wait of minutes.
                    if pause_for_retry.is_some() && !has_explained_wait {
                        self.show_milestone(device, shows.clone());
                        has_explained_wait = true;
                    }
                    self.show_status(device, shows);
                    if has_just_begun {
                        self.journal_begun(change)?;
                    }
                    timer
                        .pause_at_least(pause_for_retry.unwrap_or_default())
                        .await?;
                }
                StepAction::StartOver => {
                    debug!(?elapsed, "the earlier write has no result; starting over");
                    change.plan.sent = None;
                    timer = PollTimer::new(self.engine);
                }
                StepAction::Finish(result) => {
                    match &result {
                        Ok(_) => debug!(?elapsed, "the step is done"),
                        Err(outcome) => debug!(?elapsed, status = %outcome.status, "giving up"),
                    }
                    if result.is_ok() {
                        change.plan.remarks.extend(warning);
                    }
                    return result;
                }
            }
        }
    }

    /// Checks what the rest of the rack has to say before the write for `goal`.
    ///
    /// For a power-on, it returns the rack's lock. The lock is taken before the look, so that the
    /// guards' answer is still fresh when the write goes out.
    async fn clear_with_rack(
        &self,
        device: &DevicePlan,
        goal: &Goal,
    ) -> Result<Option<MutexGuard<'_, ()>>, ChangeOutcome> {
        if goal.disturbs_the_host() {
            self.check_neighbours(device).await?;
        }
        let mut power_on_lock = None;
        if goal.causes_inrush() {
            debug!("waiting for its turn to power on in the rack");
            power_on_lock = Some(self.racks[&device.rack].power_on_lock.lock().await);
        }
        if goal.may_start_the_host() {
            self.check_cooling(device).await?;
        }
        Ok(power_on_lock)
    }

    /// Journals the step's write, sends it, and journals the answer.
    async fn journal_and_send(
        &self,
        session: &mut BmcSession<'_>,
        change: &mut DeviceChange<'_>,
        step: &Step,
        pre_write_state: &PreWriteState,
        is_first_try: bool,
    ) -> Result<WriteAnswer, ChangeOutcome> {
        let Some(write) = &step.write else {
            return Ok(Reception::Accepted { task: None }.into());
        };
        if pre_write_state.outline.is_some() {
            // A BMC that has just restarted may turn a login down, and cannot be asked then.
            session.read_account_rules().await;
        }
        if step.goal.applies_power() {
            self.check_no_emergency_stop(change.plan)?;
        }
        self.journal_sending(change, pre_write_state.clone())?;
        if is_first_try {
            self.show_milestone(change.device, step.what.clone());
        }
        let answer = self.send(session, write).await;
        self.journal_answer(change, &answer)?;
        Ok(answer)
    }

    /// The least pause before a write that the device was not ready for is tried again: 2 s with
    /// the default `--timeout`, or up to 30 s if the BMC asks for more.
    pub(super) fn pause_before_retry(&self, answer: &WriteAnswer) -> Duration {
        let longest = self.timeouts().0;
        let requested = answer.retry_after.unwrap_or_default();
        requested.clamp(longest / 15, longest)
    }
}

/// Logs what a look showed.
///
/// A device's text is logged with `Debug`, which escapes control characters. The message of a
/// stopped step is left out, since it may quote a request or an installer's output.
fn log_observation(observation: &Observation) {
    match observation {
        Observation::Ready(_) => debug!("looked: the guards allow the write"),
        Observation::Shows(Progress::Done(_)) => debug!("looked: the goal is reached"),
        Observation::Shows(Progress::Idle(shows)) => debug!(?shows, "looked: nothing is happening"),
        Observation::Shows(Progress::Underway(shows)) => debug!(?shows, "looked: it is busy"),
        Observation::Shows(Progress::Begun(shows)) => debug!(?shows, "looked: it has begun"),
        Observation::Shows(Progress::Stopped(outcome)) => {
            debug!(status = %outcome.status, "looked: the step cannot go on");
        }
        Observation::Starting { shows, .. } => debug!(?shows, "looked: it may be starting"),
        Observation::Unreadable(unread) => debug!(why = ?unread.why, "looked: it cannot be read"),
        Observation::NoAnswer(failure) => {
            debug!(kind = ?failure.kind, why = ?failure.detail, "looked: no answer");
        }
    }
}

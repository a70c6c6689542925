//! The loop that takes a device through one step, as a state machine with no clock and no network.
//!
//! A step has two phases. While *preparing*, each look runs the guards, until the goal turns out to
//! be reached or the write may be sent. While *watching*, each look asks whether the device shows
//! the result, until it does or the time is up.
//!
//! ```text
//!                     ┌── not ready ──┐
//!                     ▼               │
//! a new write ──► preparing ──Send──► watching ──► Finish
//!                     ▲
//!                     │ StartOver, if nothing shows and the write may be repeated
//! an earlier run's write ──► watching ──► Finish
//! a step with no write ────► watching ──► Finish
//! ```
//!
//! Only an answer that the device is not ready leads from a `Send` back to preparing, so one run
//! never sends a write again that could then take effect twice.
//!
//! Once the change may have restarted the BMC, preparing waits for whatever a BMC that is still
//! starting could explain (`comeback.rs`), and refuses only at a deadline or on a real alarm.
//!
//! The engine looks at the device through [`StepMachine::observe`], gives the result and the time
//! to [`StepMachine::advance`], and carries out the [`StepAction`] that it gets back.

use std::time::Duration;

use jiff::Timestamp;

use super::comeback::COMEBACK_TIMEOUTS;
use super::device_plan::DevicePlan;
use super::goal::{Goal, WaitLimits};
use super::intent::Overrides;
use super::journal::{PreWriteState, SentWrite};
use super::observation::{Observation, StepObserver, is_transient};
use super::outcome::ChangeOutcome;
use super::progress::Progress;
use super::silence::Silence;
use super::snapshot::DeviceSnapshot;
use super::step::Step;
use super::write_answer::{Circumstances, WriteAnswer, describe_not_ready, not_ready_limit};
use crate::model::evidence::FailureKind;
use crate::model::reading::{Reading, Unread};
use crate::model::timeouts::Timeouts;
use crate::model::units::Seconds;

/// How a step ended. `Ok` goes on to the next step, with a remark if the result is not quite what
/// was asked for. `Err` ends the device's part in the change.
pub type StepResult = Result<Option<String>, ChangeOutcome>;

/// What the engine must do next.
#[derive(Debug, PartialEq)]
pub enum StepAction {
    /// Journal the write with this state, send it, and call [`StepMachine::record_write`]. Then
    /// restart the clock, and look again.
    Send(PreWriteState),
    /// Pause, and look again.
    Wait {
        /// What the device shows, for the progress display.
        shows: String,
        /// True the first time that the write is seen to have an effect, which must be journalled.
        has_just_begun: bool,
        /// How much longer the machine will wait, if the device goes on showing the same.
        time_left: Duration,
    },
    /// An earlier run's write has shown no result, and may be sent again. Forget that write,
    /// restart the clock, and look again.
    StartOver,
    /// The step is over.
    Finish(StepResult),
}

/// The state of one step on one device.
pub struct StepMachine {
    step: Step,
    overrides: Overrides,
    timeouts: Timeouts,
    limits: WaitLimits,
    observer: StepObserver,
    /// True if an earlier step may have restarted the BMC.
    follows_restart: bool,
    /// The time on the clock when the device first said that it was not ready for the write.
    not_ready_since: Option<Duration>,
    /// What the result should say of a part that was waited for in vain.
    overdue: Option<String>,
    /// None while preparing.
    watch: Option<Watch>,
}

/// The state of the watching phase.
#[derive(Default)]
struct Watch {
    /// The write whose result is awaited. None for a step that only looks.
    sent: Option<SentWrite>,
    /// True if the write is an earlier run's, and may be sent again when it shows no result.
    may_resend: bool,
    /// How long the write had been out when watching began. This counts as idle time, until the
    /// device is seen to be at work.
    head_start: Duration,
    /// The time on the clock when the device was last seen to be at work.
    last_active: Duration,
}

impl Watch {
    fn new(sent: Option<SentWrite>, may_resend: bool, now: Timestamp) -> Self {
        // The age is negative if the system's clock has been put back. It then counts as zero.
        let head_start = match &sent {
            Some(sent) => now.duration_since(sent.at).try_into().unwrap_or_default(),
            None => Duration::ZERO,
        };
        Self {
            sent,
            may_resend,
            head_start,
            last_active: Duration::ZERO,
        }
    }

    /// Marks the write as settled once it has been out for 10 s, with the default `--timeout`.
    fn note_time(&mut self, elapsed: Duration, timeouts: Timeouts) {
        if let Some(sent) = &mut self.sent {
            sent.has_settled |= elapsed + self.head_start >= timeouts.0 / 3;
        }
    }

    fn was_rejected(&self) -> bool {
        self.sent.as_ref().is_some_and(SentWrite::was_rejected)
    }
}

/// What a device that has not reached its goal is doing.
#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Idle,
    Underway,
    Begun,
    Unreadable,
}

impl StepMachine {
    /// The machine for the next step of `device`, which must have one.
    pub fn new(
        device: &DevicePlan,
        overrides: Overrides,
        timeouts: Timeouts,
        now: Timestamp,
    ) -> Self {
        let step = device.steps[device.next].clone();
        let has_write = step.write.is_some();
        let watch = if has_write && device.sent.is_none() {
            None
        } else {
            let may_resend = has_write && (step.goal.is_repeatable() || overrides.retry);
            let mut watch = Watch::new(device.sent.clone(), may_resend, now);
            watch.note_time(Duration::ZERO, timeouts);
            Some(watch)
        };
        Self {
            overrides,
            timeouts,
            limits: step.goal.wait_limits(timeouts, overrides.force),
            observer: StepObserver::new(device, overrides),
            follows_restart: device.before_restart.is_some(),
            not_ready_since: None,
            overdue: None,
            watch,
            step,
        }
    }

    /// The step that the machine is for.
    pub fn step(&self) -> &Step {
        &self.step
    }

    /// Whether the next look comes before the write.
    pub fn is_preparing(&self) -> bool {
        self.watch.is_none()
    }

    /// Reads from a snapshot what the present phase needs to know.
    pub fn observe(&self, snapshot: &DeviceSnapshot<'_>) -> Observation {
        match &self.watch {
            None => self.observer.before_write(snapshot),
            Some(watch) => self.observer.after_write(watch.sent.as_ref(), snapshot),
        }
    }

    /// Decides what to do about an observation. `elapsed` is the time since the phase began.
    pub fn advance(&mut self, observation: Observation, elapsed: Duration) -> StepAction {
        let action = match self.watch.take() {
            None => self.advance_preparing(observation, elapsed),
            Some(mut watch) => {
                watch.note_time(elapsed, self.timeouts);
                let action = self.advance_watching(&mut watch, observation, elapsed);
                self.watch = Some(watch);
                self.with_what_was_said(action)
            }
        };
        match action {
            StepAction::Send(_) => self.watch = Some(Watch::default()),
            StepAction::StartOver => self.watch = None,
            StepAction::Wait { .. } | StepAction::Finish(_) => {}
        }
        action
    }

    /// Takes note of the write that a `StepAction::Send` asked for, and of its answer.
    pub fn record_write(&mut self, sent: SentWrite, now: Timestamp) {
        self.watch = Some(Watch::new(Some(sent), false, now));
    }

    /// Goes back to preparing if `answer` shows that the device was not ready for the write.
    ///
    /// It then returns what to do next, and the clock keeps running. Otherwise it returns None,
    /// and the write must be recorded.
    pub fn postpone(
        &mut self,
        answer: &WriteAnswer,
        before: &PreWriteState,
        elapsed: Duration,
    ) -> Option<StepAction> {
        let circumstances = Circumstances {
            is_in_post: before.was_in_post,
            follows_restart: self.follows_restart,
        };
        let reason = answer.not_ready(&self.step.goal, circumstances)?;
        self.watch = None;
        let waited = elapsed.saturating_sub(*self.not_ready_since.get_or_insert(elapsed));
        let limit = if self.step.goal == Goal::Off && self.overrides.force {
            // Whoever cuts the power must soon learn that it is still on.
            self.limits.idle
        } else {
            not_ready_limit(reason, self.timeouts)
        };

        let (shows, remedy) = describe_not_ready(reason);
        if waited < limit {
            return Some(wait_before_write(shows, limit - waited));
        }
        let what = &self.step.what;
        let waited = Seconds(waited.as_secs_f64()).in_words();
        let why = answer.explanation().unwrap_or("it gives no reason");
        let message = format!("{what}: after {waited}, {shows}: {why}");
        Some(stop(ChangeOutcome::failed(message, remedy)))
    }

    /// Adds to the end of a step what the BMC said of its write, or what did not come back.
    fn with_what_was_said(&self, action: StepAction) -> StepAction {
        let sent = self.watch.as_ref().and_then(|watch| watch.sent.as_ref());
        match (action, sent.and_then(|sent| sent.message.as_ref())) {
            (StepAction::Finish(Err(mut outcome)), Some(said)) => {
                outcome.message = Some(format!("{}; the BMC said: {said}", outcome.reason()));
                stop(outcome)
            }
            (StepAction::Finish(Ok(None)), _) => StepAction::Finish(Ok(self.overdue.clone())),
            (action, _) => action,
        }
    }

    /// How much longer a BMC that may be starting, or is not ready, is waited for before the write.
    fn patience_left(&self, elapsed: Duration) -> Duration {
        if !self.follows_restart && self.not_ready_since.is_none() {
            return Duration::ZERO;
        }
        (self.timeouts.0 * COMEBACK_TIMEOUTS).saturating_sub(elapsed)
    }

    fn advance_preparing(&mut self, observation: Observation, elapsed: Duration) -> StepAction {
        let patience = self.patience_left(elapsed);
        let is_patient = !patience.is_zero();
        let shows = match observation {
            Observation::Starting { shows, .. } if is_patient => {
                return wait_before_write(&shows, patience);
            }
            Observation::Unreadable(unread) if is_patient => {
                return wait_before_write(&unread.why, patience);
            }
            Observation::NoAnswer(failure) if is_patient && is_transient(&failure) => {
                return wait_before_write("the BMC is away", patience);
            }
            Observation::Starting { shows, at_deadline } => {
                let waited = Seconds(elapsed.as_secs_f64()).in_words();
                self.overdue = Some(format!("it went on after {waited}, although {shows}"));
                return self.advance_preparing(*at_deadline, elapsed);
            }
            Observation::Ready(state) => return StepAction::Send(state),
            Observation::Unreadable(unread) => return stop(unread.into()),
            Observation::NoAnswer(failure) => return stop(failure.into()),
            Observation::Shows(progress) => match progress {
                Progress::Done(remark) => {
                    return StepAction::Finish(Ok(remark.or(self.overdue.take())));
                }
                Progress::Stopped(outcome) => return stop(outcome),
                Progress::Idle(shows) | Progress::Underway(shows) | Progress::Begun(shows) => shows,
            },
        };
        // The device is busy with something that bringup did not ask for.
        let time_left = self.limits.busy.saturating_sub(elapsed).max(patience);
        if elapsed > self.limits.busy && !is_patient {
            return stop(ChangeOutcome::refused(
                format!("{shows}, and has been for too long"),
                "run the command again later",
            ));
        }
        wait_before_write(&shows, time_left)
    }

    fn advance_watching(
        &self,
        watch: &mut Watch,
        observation: Observation,
        elapsed: Duration,
    ) -> StepAction {
        let mut remedy = None;
        let (activity, shows) = match self.progress_after_write(observation) {
            Ok(Progress::Done(remark)) => return StepAction::Finish(Ok(remark)),
            Ok(Progress::Stopped(outcome)) => return stop(outcome),
            Ok(Progress::Idle(shows)) => (Activity::Idle, shows),
            Ok(Progress::Underway(shows)) => (Activity::Underway, shows),
            Ok(Progress::Begun(shows)) => (Activity::Begun, shows),
            Err(unread) => {
                remedy = unread.remedy;
                (Activity::Unreadable, unread.why)
            }
        };
        let waited = Seconds((elapsed + watch.head_start).as_secs_f64());

        // A rejected write gets this one look, and is not waited for.
        if watch.was_rejected() {
            return self.after_silence(watch, &shows, waited);
        }
        let time_left = if activity == Activity::Idle {
            let idle_for = elapsed.saturating_sub(watch.last_active) + watch.head_start;
            self.limits.idle.saturating_sub(idle_for)
        } else {
            self.limits.busy.saturating_sub(elapsed)
        };
        if time_left.is_zero() {
            if activity == Activity::Idle {
                return self.after_silence(watch, &shows, waited);
            }
            let remedy = remedy.unwrap_or("run the command again, to go on looking".into());
            let message = format!("{}: after {}, {shows}", self.step.what, waited.in_words());
            return stop(ChangeOutcome::unknown(message, remedy));
        }

        if matches!(activity, Activity::Underway | Activity::Begun) {
            watch.head_start = Duration::ZERO;
            watch.last_active = elapsed;
        }
        let mut has_just_begun = false;
        if activity == Activity::Begun
            && let Some(sent) = &mut watch.sent
        {
            has_just_begun = !sent.has_begun;
            sent.has_begun = true;
        }
        StepAction::Wait {
            shows,
            has_just_begun,
            time_left,
        }
    }

    /// What an observation says about the goal, once the write is out.
    fn progress_after_write(&self, observation: Observation) -> Reading<Progress> {
        let failure = match observation {
            Observation::Shows(progress) => return Ok(progress),
            Observation::Starting { shows, .. } => return Ok(Progress::Underway(shows)),
            Observation::Ready(_) => return Ok(Progress::Idle("nothing has changed".into())),
            Observation::Unreadable(unread) => return Err(unread),
            Observation::NoAnswer(failure) => failure,
        };
        if !is_transient(&failure) {
            return Ok(Progress::Stopped(failure.into()));
        }
        // A BMC that answers "busy" is still there, so that is no sign of a restart.
        if self.step.goal.takes_the_bmc_away() && failure.kind != FailureKind::Busy {
            return Ok(Progress::Begun("the BMC is away".into()));
        }
        let why = format!("the BMC does not answer ({})", failure.detail);
        Err(Unread::new(why))
    }

    /// What to do when the device has shown no progress for as long as the goal allows.
    fn after_silence(&self, watch: &Watch, shows: &str, waited: Seconds) -> StepAction {
        if watch.may_resend {
            return StepAction::StartOver;
        }
        let silence = Silence {
            step: &self.step,
            sent: watch.sent.as_ref(),
            shows,
            waited,
            is_forced: self.overrides.force,
        };
        StepAction::Finish(silence.conclude())
    }
}

fn wait_before_write(shows: &str, time_left: Duration) -> StepAction {
    StepAction::Wait {
        shows: format!("waiting, since {shows}"),
        has_just_begun: false,
        time_left,
    }
}

/// Ends the device's part in the change.
fn stop(outcome: ChangeOutcome) -> StepAction {
    StepAction::Finish(Err(outcome))
}

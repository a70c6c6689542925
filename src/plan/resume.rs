//! Carrying on a change that an earlier run left unfinished.

use std::time::Duration;

use jiff::SignedDuration;

use super::change_plan::ChangePlan;
use super::device_plan::DevicePlan;
use super::goal::Goal;
use super::intent::Intent;
use super::journal::{ChangeHistory, JournalledChange};
use super::note::PlanNote;
use super::outcome::{ChangeOutcome, ChangeStatus};
use super::request::ChangeRequest;
use super::snapshot::DeviceSnapshot;
use super::{bmc_settings, firmware, provision};

/// How long an unfinished change can be carried on, unless it is a firmware change or an install.
/// After this, someone who asks for a restart wants a new one, and not the end of an old one.
const RESUMABLE_FOR: SignedDuration = SignedDuration::from_hours(1);

/// The unfinished change in `history` that this request would carry on.
pub fn unfinished<'h>(
    request: &ChangeRequest<'_>,
    history: &'h ChangeHistory,
) -> Option<&'h JournalledChange> {
    let candidate = match request.intent {
        Intent::Update | Intent::Rollback => history
            .last_firmware()
            .filter(|change| change.is_open_firmware()),
        // An install goes on by itself, for however long bringup is away.
        Intent::Provision => provision::resume::unfinished_install(history),
        // Trying the two passwords shows how a password change ended.
        Intent::Password => None,
        // The emergency stop never waits to settle an earlier write.
        _ if request.is_forced_off() => None,
        _ => history
            .0
            .last()
            .filter(|change| is_recent_and_open(change, request)),
    };
    candidate.filter(|change| change.command == request.command())
}

fn is_recent_and_open(change: &JournalledChange, request: &ChangeRequest<'_>) -> bool {
    let age = request.run.started.duration_since(change.touched);
    let is_open = matches!(
        change.ended,
        None | Some(ChangeStatus::Unknown | ChangeStatus::Skipped)
    );
    is_open && age < RESUMABLE_FOR
}

/// Whether a BMC that does not answer may only be restarting, because of an earlier run's write.
pub fn may_have_taken_bmc_away(request: &ChangeRequest<'_>, history: &ChangeHistory) -> bool {
    let Some(change) = unfinished(request, history) else {
        return false;
    };
    let may_have_written = change.sent.is_some() || request.is_firmware();
    may_have_written && change.next_goal().is_some_and(Goal::takes_the_bmc_away)
}

/// The unfinished change that this request would carry on, if a write of it may have restarted the
/// BMC, and how long ago that change was last worked on.
pub fn change_that_restarted_bmc<'h>(
    request: &ChangeRequest<'_>,
    history: &'h ChangeHistory,
) -> Option<(&'h JournalledChange, Duration)> {
    let change = unfinished(request, history).filter(|change| change.before_restart.is_some())?;
    let age = request.run.started.duration_since(change.touched);
    Some((change, age.try_into().unwrap_or_default()))
}

/// Whether the latest password change got as far as sending the new password.
pub fn password_was_sent(history: &ChangeHistory) -> bool {
    let mut changes = history.0.iter();
    let latest = changes.rfind(|change| change.goals == [Goal::Password]);
    latest.is_some_and(JournalledChange::has_started)
}

/// Makes `device` carry on its unfinished change, and returns that change's goals.
///
/// Returns None if there is no such change, or if it no longer applies. The device is then planned
/// afresh.
pub fn resume(
    device: &mut DevicePlan,
    snapshot: &DeviceSnapshot<'_>,
    history: &ChangeHistory,
) -> Option<Vec<Goal>> {
    let request = snapshot.request;
    let change = unfinished(request, history)?;
    if change.serial != device.serial {
        return None;
    }
    let still_applies = match request.intent {
        Intent::Update | Intent::Rollback => firmware::goals::can_resume(change, snapshot),
        Intent::Provision => provision::resume::can_resume(change, snapshot),
        Intent::BmcApply => bmc_settings::goals::can_resume(change, snapshot),
        _ => change.has_started(),
    };
    if !still_applies {
        return None;
    }

    device.resumes = Some(change.id.clone());
    device.next = step_to_resume_at(change);
    device.resumed_at = device.next;
    device.sent = change.sent.clone();
    device.before_restart = change.before_restart.clone();
    device.coupled_set = firmware::sets::set_of(&change.goals, request);
    device.add_note(format!("carries on the unfinished change {}", change.id));
    Some(change.goals.clone())
}

/// The index of the step at which to carry on.
///
/// That is usually the first goal not reached. In two cases it is the goal before, because the
/// device may have been switched since: an AC cycle needs the host to be off, and a change whose
/// goals were all reached has its last one looked at again.
fn step_to_resume_at(change: &JournalledChange) -> usize {
    let next = change.next.min(change.goals.len());
    let Some(previous) = next.checked_sub(1) else {
        return next;
    };
    let last_reached = &change.goals[previous];
    let repeats_previous = match change.next_goal() {
        Some(Goal::AcCycle(_)) => *last_reached == Goal::Off && change.sent.is_none(),
        Some(_) => false,
        None => last_reached.is_repeatable(),
    };
    if repeats_previous { previous } else { next }
}

impl ChangePlan {
    /// Leaves alone the devices that an unfinished change has already done, and takes over that
    /// change's id. `histories` are in the order of the plan's devices.
    ///
    /// This is for changes that a device does not show afterwards, such as a restart. Only the
    /// journal can say which devices have had theirs.
    pub fn spare_finished_devices(
        &mut self,
        request: &ChangeRequest<'_>,
        histories: &[ChangeHistory],
    ) {
        if request.intent == Intent::Provision {
            provision::resume::spare_installed_nodes(self, request, histories);
            return;
        }
        if !request.intent.leaves_no_mark() {
            return;
        }
        let newest_unfinished = histories
            .iter()
            .filter_map(|history| unfinished(request, history))
            .max_by_key(|change| change.touched);
        let Some(JournalledChange { id, .. }) = newest_unfinished else {
            return;
        };

        let spared = ChangeOutcome::new(
            ChangeStatus::Unchanged,
            format!("the unfinished change {id} has done it already"),
            "to do it once more, leave out the devices that are unfinished",
        );
        for (device, history) in self.devices.iter_mut().zip(histories) {
            let last = history.0.last();
            if device.is_planned() && last.is_some_and(|last| last.id == *id && last.is_done()) {
                device.outcome = spared.clone();
            }
        }
        self.change = id.clone();
    }
}

/// Refuses a write that could damage a flash which another command sent and never saw end.
///
/// This guard reads the journal, because the BMC may show no task for a flash that a killed bringup
/// left going. It holds for as long as the package says that a flash may take.
pub fn check_no_unsettled_flash(
    goal: &Goal,
    request: &ChangeRequest<'_>,
    history: &ChangeHistory,
) -> Result<Option<PlanNote>, ChangeOutcome> {
    let Some(change) = history.last_firmware() else {
        return Ok(None);
    };
    let is_other_command = change.command != request.command();
    if !(is_other_command && goal.endangers_a_flash() && may_be_flashing(change, request)) {
        return Ok(None);
    }

    let why = format!("change {} may still be flashing it", change.id);
    if request.is_forced_off() {
        return Ok(Some(PlanNote::forced_past(&why)));
    }
    let remedy = format!(
        "finish that change with `bringup {} DEVICE`",
        change.command
    );
    Err(ChangeOutcome::refused(why, remedy))
}

fn may_be_flashing(change: &JournalledChange, request: &ChangeRequest<'_>) -> bool {
    let Some(sent) = &change.sent else {
        return false;
    };
    let Some(flash) = change.next_goal().and_then(Goal::flash) else {
        return false;
    };
    let age = request.run.started.duration_since(sent.at);
    age.as_secs_f64() < flash.seconds as f64
}

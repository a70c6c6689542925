//! Recognises when a firmware package may be sent, and when it has been written.

use super::shell;
use super::versions::are_running;
use crate::facts::bmc::controls::{BmcControls, TaskState};
use crate::model::reading::Reading;
use crate::plan::goal::Flash;
use crate::plan::guards::running_update;
use crate::plan::journal::SentWrite;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::progress::Progress;
use crate::plan::snapshot::DeviceSnapshot;

/// How far a flash has come. Done means written: a later step reads whether the firmware runs.
pub fn flash_progress(
    flash: &Flash,
    sent: Option<&SentWrite>,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    if flash.is_over_ssh {
        return shell::shell_progress(flash, sent, snapshot);
    }
    match sent {
        None => progress_before_upload(flash, snapshot),
        Some(sent) => progress_after_upload(flash, sent, snapshot),
    }
}

/// A package waits for any other update to end, because two at once exhaust a BMC's memory.
fn progress_before_upload(flash: &Flash, snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let other_update = running_update(snapshot)?;
    let copying_root_of_trust = snapshot.controls()?.background_copy();
    if let Some(task) = other_update {
        let shows = format!("another update is under way ({task})");
        return Ok(Progress::Underway(shows));
    }
    if let Some(root) = copying_root_of_trust {
        let shows = format!("{root} is still copying the last image");
        return Ok(Progress::Underway(shows));
    }
    let is_needless = are_running(&flash.upgrades, snapshot);
    Ok(Progress::done_if(is_needless, "it is ready"))
}

fn progress_after_upload(
    flash: &Flash,
    sent: &SentWrite,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    match task_state(sent, snapshot.controls()?) {
        Ok(Some(TaskState::Running { percent })) => Ok(Progress::Begun(match percent {
            Some(percent) => format!("flashing, {percent:.0} %"),
            None => "flashing".into(),
        })),
        Ok(Some(TaskState::Staged)) => Ok(Progress::DONE),
        // Running versions outweigh a task that has failed, has vanished or cannot be read.
        _ if are_running(&flash.upgrades, snapshot) => Ok(Progress::DONE),
        Ok(Some(TaskState::Failed(why))) => Ok(Progress::Stopped(ChangeOutcome::failed(
            format!("{} was not flashed: {why}", flash.package),
            "see the BMC's log",
        ))),
        Ok(None) => Ok(Progress::Idle("no task shows it".into())),
        Err(unread) => Err(unread),
    }
}

/// The state of the task that the BMC named in its answer. Failing that, the state of an update
/// that has appeared since the package was sent: a running one, or else the last one listed.
fn task_state(sent: &SentWrite, controls: &BmcControls<'_>) -> Reading<Option<TaskState>> {
    if let Some(path) = sent.task()
        && let Some(state) = controls.task(path)?
    {
        return Ok(Some(state));
    }

    let before = &sent.pre_write_state;
    let mut new_states = Vec::new();
    for task in controls.update_tasks()? {
        if !before.tasks.contains(&task.path) {
            new_states.push(task.state);
        }
    }
    // iLO goes on saying how the last update ended, so an unchanged state is not about this flash.
    if let Some(state) = controls.update_service()?.own_state
        && (sent.has_begun || before.update_state != Some(stored_state(&state)))
    {
        new_states.push(state);
    }

    let running = new_states
        .iter()
        .position(|state| matches!(state, TaskState::Running { .. }));
    Ok(match running {
        Some(index) => Some(new_states.swap_remove(index)),
        None => new_states.pop(),
    })
}

/// The text by which the journal remembers the update service's state. This is a stored format.
pub fn stored_state(state: &TaskState) -> String {
    match state {
        TaskState::Running { percent } => format!("Running {{ percent: {percent:?} }}"),
        TaskState::Staged => "Staged".into(),
        TaskState::Failed(why) => format!("Failed({why:?})"),
    }
}

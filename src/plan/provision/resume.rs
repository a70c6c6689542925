//! Carrying on an install that an earlier run left unfinished.

use jiff::SignedDuration;

use super::arming::InstallStage;
use super::goals::job_of;
use crate::plan::change_plan::ChangePlan;
use crate::plan::device_plan::DevicePlan;
use crate::plan::goal::{Goal, InstallPhase};
use crate::plan::journal::{ChangeHistory, JournalledChange};
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::request::ChangeRequest;
use crate::plan::snapshot::DeviceSnapshot;

/// For this long, `--again` takes up only the nodes that an earlier `--again` left unfinished.
/// After that it begins a new round.
const ROUND_LASTS: SignedDuration = SignedDuration::from_hours(24);

/// The node's latest install, if it may be carried on.
///
/// That includes one that failed at the first login, because the host may have been put right
/// since.
pub fn unfinished_install(history: &ChangeHistory) -> Option<&JournalledChange> {
    history.installs().next_back().filter(|change| {
        let is_unsettled = matches!(change.ended, None | Some(ChangeStatus::Unknown));
        is_unsettled || change.next_goal() == Some(&Goal::Follow(InstallPhase::Login))
    })
}

/// Whether the node is still on its way through `change`. One that is not begins afresh.
pub fn can_resume(change: &JournalledChange, snapshot: &DeviceSnapshot<'_>) -> bool {
    if snapshot.request.overrides.retry {
        return false;
    }
    let Ok(job) = job_of(snapshot) else {
        return false;
    };
    // The goal to arm the node must have been reached, and the arming must be this change's.
    let Some(armed_with) = change.reached_goals().find_map(Goal::install) else {
        return false;
    };
    let arming = match &job.arming {
        Some(arming) if arming.change == change.id => arming,
        _ => return false,
    };
    match arming.stage {
        InstallStage::Writing | InstallStage::Installed => true,
        InstallStage::Stopped => false,
        // No disk has been touched yet, so the install goes on only if it is still the one wanted.
        InstallStage::Armed
        | InstallStage::Leased
        | InstallStage::Offered
        | InstallStage::Started => {
            armed_with.media == job.install.media
                && armed_with.files == job.install.files
                && arming.is_armed(snapshot.request.run.started)
        }
    }
}

/// Under `--again`, leaves alone the nodes that an unfinished change has already installed, and
/// takes over that change's id. `histories` are in the order of the plan's devices.
///
/// Nothing on a node shows that it has had its turn in this round, so only the journal can say.
pub fn spare_installed_nodes(
    plan: &mut ChangePlan,
    request: &ChangeRequest<'_>,
    histories: &[ChangeHistory],
) {
    if !request.overrides.again {
        return;
    }
    let newest_unfinished = histories
        .iter()
        .filter_map(|history| history.installs().next_back())
        .filter(|change| !change.is_done())
        .filter(|change| request.run.started.duration_since(change.touched) < ROUND_LASTS)
        .max_by_key(|change| change.touched);
    let Some(JournalledChange { id, .. }) = newest_unfinished else {
        return;
    };

    let spared = ChangeOutcome::new(
        ChangeStatus::Unchanged,
        format!("the unfinished change {id} has installed it already"),
        "to install it once more, leave out the nodes that are unfinished",
    );
    for (node, history) in plan.devices.iter_mut().zip(histories) {
        if node.is_planned() && was_installed_by(id, node, history) {
            node.outcome = spared.clone();
        }
    }
    plan.change = id.clone();
}

/// Whether the change `id` gave this machine the very media that its plan would give it.
fn was_installed_by(id: &str, node: &DevicePlan, history: &ChangeHistory) -> bool {
    let Some(last) = history.installs().next_back() else {
        return false;
    };
    let installed_media = last.install().map(|install| &install.media);
    let planned_media = node.install().map(|install| &install.media);
    last.id == id
        && last.is_done()
        && last.serial == node.serial
        && installed_media == planned_media
}

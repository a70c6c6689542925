//! The goals of an install, and the rules for which nodes need one and which may not have one.

use super::job::{AcceptedMachine, InstallJob};
use crate::model::evidence::{FailureKind, Via};
use crate::plan::device_plan::DevicePlan;
use crate::plan::goal::{Goal, Install, InstallPhase};
use crate::plan::intent::Intent;
use crate::plan::journal::{ChangeHistory, JournalledChange};
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::snapshot::{DeviceSnapshot, has_serial};

const MAY_BE_IN_SERVICE: &str = "check that nobody has put it into service";

/// What SSH shows of an operating system on the node.
enum RunningSystem {
    /// It took our login.
    Answers,
    /// An SSH server is there, but its key is not the known one, or it refuses our login.
    Stranger,
    NoneSeen,
}

impl RunningSystem {
    fn seen_in(snapshot: &DeviceSnapshot<'_>) -> Self {
        if snapshot.host().is_ok() {
            return Self::Answers;
        }
        let failure = snapshot
            .host
            .and_then(|host| host.evidence.failure.as_ref());
        // A jump host that refuses us says nothing of the node.
        let Some(failure) = failure.filter(|failure| failure.hop == Via::Ssh.hop()) else {
            return Self::NoneSeen;
        };
        match failure.kind {
            FailureKind::KeyChanged
            | FailureKind::KeyRefused
            | FailureKind::LoginRejected
            | FailureKind::PasswordExpired => Self::Stranger,
            _ => Self::NoneSeen,
        }
    }
}

/// The job that was prepared for the node in `snapshot`.
pub(super) fn job_of<'a>(snapshot: &DeviceSnapshot<'a>) -> Result<&'a InstallJob, ChangeOutcome> {
    match snapshot.request.jobs.get(&snapshot.device.name) {
        Some(Ok(job)) => Ok(job),
        Some(Err(outcome)) => Err(outcome.clone()),
        None => Err(ChangeOutcome::refused(
            "nothing was rendered for it",
            "run the command again",
        )),
    }
}

/// The goals that install a node. Notes for the user go in `plan`.
pub fn goals(
    plan: &mut DevicePlan,
    snapshot: &DeviceSnapshot<'_>,
    history: &ChangeHistory,
) -> Result<Vec<Goal>, ChangeOutcome> {
    let job = job_of(snapshot)?;
    let overrides = snapshot.request.overrides;
    if !overrides.again {
        check_not_installed(plan, &job.install, history)?;
    }

    let serials = snapshot.controls()?.identity()?.all_serials;
    let acceptance = acceptance_in_force(plan, &serials, job, history);
    if let Some(AcceptedMachine { run, .. }) = acceptance {
        if !overrides.even_if_accepted {
            return Err(ChangeOutcome::refused(
                format!("it was accepted in run {run}, and may be in service"),
                "leave it out with --exclude, or erase it anyway with --even-if-accepted",
            ));
        }
        plan.add_note(format!(
            "it was accepted in run {run}, which says nothing of the new install"
        ));
    }

    if let Some(iso) = &job.boot_files.vendor_iso {
        let risk = format!(
            "with {iso}, the vendor's installer chooses the disk unless it takes bringup's \
             answers, so the disk guard and the check of the serial may not run"
        );
        if !overrides.even_if_vendor_chooses_disk {
            return Err(ChangeOutcome::refused(
                risk,
                "use a golden image or Ubuntu's own ISO; or, if every disk of the node may be \
                 erased, add --even-if-vendor-chooses-disk",
            ));
        }
        plan.add_note(risk);
    }

    let is_on = !snapshot.is_off()?;
    let has_record = acceptance.is_some() || has_been_installed(plan, history);
    match RunningSystem::seen_in(snapshot) {
        RunningSystem::Answers if has_record => {}
        RunningSystem::Answers => plan.add_note(format!(
            "it runs an OS that this state folder has no record of installing or accepting; \
             {MAY_BE_IN_SERVICE}"
        )),
        RunningSystem::Stranger => plan.add_note(format!(
            "it runs an OS whose host key or login this state folder has no record of; \
             {MAY_BE_IN_SERVICE}"
        )),
        RunningSystem::NoneSeen if is_on && !overrides.force => plan.add_note(
            "it is on and does not answer over SSH; with no OS to shut down, it needs --force",
        ),
        RunningSystem::NoneSeen => {}
    }
    let secure_boot = &snapshot.baseline().security.secure_boot;
    if secure_boot.is_some_and(|is_enabled| is_enabled.0) {
        plan.add_note("its baseline has Secure Boot on, which refuses a loader that is not signed");
    }

    // The node is armed only once it is off. Otherwise a node that keeps trying to boot from the
    // network could start the install ahead of the plan.
    let mut goals = Vec::new();
    if is_on {
        goals.push(Goal::Off);
    }
    goals.extend([
        Goal::Arm(Install {
            serials,
            ..job.install.clone()
        }),
        Goal::Boot(job.source),
        Goal::On,
        Goal::Follow(InstallPhase::Boot),
        Goal::Follow(InstallPhase::Install),
        Goal::Follow(InstallPhase::Login),
    ]);
    Ok(goals)
}

/// Ends the plan as unchanged if the journal shows that this machine has the `wanted` image.
fn check_not_installed(
    plan: &mut DevicePlan,
    wanted: &Install,
    history: &ChangeHistory,
) -> Result<(), ChangeOutcome> {
    let Some(last) = history.installs().rfind(|change| may_have_erased(change)) else {
        return Ok(());
    };
    let Some(installed) = last.install() else {
        return Ok(());
    };
    let is_same_image = installed.image == wanted.image && installed.media == wanted.media;
    if !(last.is_done() && last.serial == plan.serial && is_same_image) {
        return Ok(());
    }

    if installed.files != wanted.files {
        let remark = "what is rendered for it has changed since, and the host does not have that";
        plan.remarks.push(remark.into());
    }
    Err(ChangeOutcome::new(
        ChangeStatus::Unchanged,
        format!("change {} has installed {} on it", last.id, installed.image),
        "to erase it and install once more, add --again",
    ))
}

/// Whether the journal has an install that may have put a system on this very machine.
fn has_been_installed(plan: &DevicePlan, history: &ChangeHistory) -> bool {
    let mut installs = history.installs();
    installs.any(|change| may_have_erased(change) && change.serial == plan.serial)
}

/// False for an install that is known to have ended before it touched a disk.
fn may_have_erased(change: &JournalledChange) -> bool {
    change.has_erased
        || matches!(
            change.ended,
            None | Some(ChangeStatus::Unknown | ChangeStatus::Done)
        )
}

/// The machine's latest acceptance, unless the machine has been installed since.
///
/// A machine is known by its serial, whatever it was called then. Its name counts only if either
/// side has no serial.
fn acceptance_in_force<'j>(
    plan: &DevicePlan,
    serials: &[String],
    job: &'j InstallJob,
    history: &ChangeHistory,
) -> Option<&'j AcceptedMachine> {
    let latest = job
        .accepted
        .iter()
        .find(|accepted| match &accepted.serial {
            Some(serial) if !serials.is_empty() => has_serial(serials, serial),
            _ => accepted.name == plan.name,
        })?;
    let was_installed_since = history.0.iter().any(|change| {
        change.command.is(Intent::Provision) && change.is_done() && change.began >= latest.at
    });
    if was_installed_since {
        None
    } else {
        Some(latest)
    }
}

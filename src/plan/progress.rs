//! How far a device is with a goal, by what it shows and never by what it answered.

use super::firmware::{self, health, parts};
use super::journal::{PreWriteState, Reception, Sent};
use super::{ChangeOutcome, ChangeStatus, DeviceSnapshot, Goal, Step, bios};
use crate::model::power::PowerState;
use crate::model::reading::Reading;
use crate::model::units::Seconds;

/// A BMC that works its reset time out from its uptime is a little unsteady about it.
const SAME_BOOT: jiff::SignedDuration = jiff::SignedDuration::from_secs(20);

/// Each but the first says what the device shows.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// With a remark, if it is not quite as asked.
    Done(Option<String>),
    /// Nothing is happening. Before a write, that means that it may be sent.
    Idle(String),
    /// Wait.
    Underway(String),
    /// Wait, and remember this: it shows that the write took effect.
    Begun(String),
    Stopped(ChangeOutcome),
}

impl Progress {
    pub const DONE: Self = Self::Done(None);

    pub fn done_if(is_done: bool, otherwise: impl Into<String>) -> Self {
        if is_done {
            Self::DONE
        } else {
            Self::Idle(otherwise.into())
        }
    }
}

pub fn witness(goal: &Goal, sight: &DeviceSnapshot<'_>) -> Reading<PreWriteState> {
    let panel = sight.panel()?;
    let mut witness = PreWriteState {
        boot_id: sight.host().ok().and_then(|host| host.boot.clone().ok()),
        host_boot: panel.host_boot(),
        had_booted: panel.has_booted() == Some(true),
        bmc_boot: panel.bmc_boot(),
        ..PreWriteState::default()
    };
    if goal.flash().is_some_and(|flash| flash.is_over_ssh) {
        witness.update_state = Some(firmware::shell::state(sight)?.0.into());
    } else if goal.flash().is_some() {
        witness.tasks = panel
            .update_tasks()?
            .into_iter()
            .map(|task| task.path)
            .collect();
        witness.update_state = panel
            .update_service()?
            .own_state
            .map(|state| format!("{state:?}"));
    }
    Ok(witness)
}

/// `sent` is None before the write, and for a step that has none.
pub fn progress(goal: &Goal, sent: Option<&Sent>, sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let panel = sight.panel()?;
    Ok(match goal {
        Goal::On => power(&PowerState::On, sight)?,
        // Whatever else is going on, and even if the state cannot be read.
        Goal::Off if sight.order.leave.force && sent.is_none() => {
            Progress::done_if(sight.is_off() == Ok(true), "it is on")
        }
        Goal::Off => power(&PowerState::Off, sight)?,
        Goal::Restart => restarted(sent, sight)?,
        Goal::AcCycle(upgrades) | Goal::BmcReset(upgrades) => {
            let is_active =
                !upgrades.is_empty() && parts::running(upgrades, sight) == Ok(Progress::DONE);
            let is_back =
                sent.is_some_and(|sent| match (sent.witness.bmc_boot, panel.bmc_boot()) {
                    (Some(before), Some(now)) => now.duration_since(before).abs() > SAME_BOOT,
                    _ => sent.has_begun,
                });
            // A BMC may report new versions for parts that still need their power taken away.
            let is_spared = is_active && (sent.is_some() || matches!(goal, Goal::BmcReset(_)));
            Progress::done_if(
                is_back || is_spared && !sent.is_some_and(Sent::was_accepted),
                "the BMC has not restarted",
            )
        }
        Goal::Boot(source) => {
            let found = panel
                .boot_override()?
                .filter(|found| found.target.as_deref() == Some(source.target()));
            match found.and_then(|found| found.enabled).as_deref() {
                Some("Once") => Progress::DONE,
                Some("Continuous") if sent.is_some() => Progress::Done(Some(format!(
                    "the BMC keeps {} for every boot, and not for one; undo it with `bringup power boot disk DEVICE`",
                    source.target()
                ))),
                _ => Progress::Idle("the BMC shows no such override".into()),
            }
        }
        Goal::Locator(on) => Progress::done_if(
            panel.locator()?.is_some_and(|led| led.is_lit == *on),
            "the LED is as it was",
        ),
        Goal::Password => Progress::Idle("the password is as it was".into()),
        Goal::Arm(_) | Goal::Follow(_) => Progress::Idle("only the boot server can tell".into()),
        Goal::BiosPending(settings) => bios::pending(settings, sent, sight)?,
        Goal::BiosJob if panel.is_bios_job_being_made()? => {
            Progress::Underway("its job is not yet scheduled".into())
        }
        Goal::BiosJob => Progress::done_if(panel.open_bios_job()?.is_some(), "no job is scheduled"),
        Goal::BiosApplied(settings) => bios::applied(settings, sight)?,
        Goal::Flash(flash) => firmware::flashed(flash, sent, sight)?,
        Goal::Running(upgrades) | Goal::ByHand { upgrades, .. } => parts::running(upgrades, sight)?,
        Goal::Healthy(known) => health::progress(known, sight)?,
        Goal::Level(unread) => parts::level(unread, sight)?,
    })
}

fn power(wanted: &PowerState, sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    Ok(match sight.panel()?.power()? {
        state if state.is_in_transition() => Progress::Underway(format!("it is {state}")),
        state => Progress::done_if(state == wanted, format!("it is still {state}")),
    })
}

fn restarted(sent: Option<&Sent>, sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let (panel, boot_id) = (
        sight.panel()?,
        sight.host().ok().and_then(|host| host.boot.as_ref().ok()),
    );
    let state = panel.power()?;
    let Some(Sent {
        witness, has_begun, ..
    }) = sent
    else {
        let is_off = ChangeOutcome::refused(
            "it has been switched off meanwhile",
            "use `bringup power on DEVICE`",
        );
        return Ok(if *state == PowerState::Off {
            Progress::Stopped(is_off)
        } else {
            Progress::Idle("it is on".into())
        });
    };
    let differs = |before: &Option<String>, now: Option<&String>| {
        before.as_ref().zip(now).map(|(a, b)| a != b)
    };
    let is_booting = witness.had_booted && panel.has_booted() == Some(false);
    let bmc_saw_it =
        *has_begun || differs(&witness.host_boot, panel.host_boot().as_ref()) == Some(true);
    Ok(match differs(&witness.boot_id, boot_id) {
        Some(is_new) => Progress::done_if(is_new, "the OS is still running"),
        None if *state != PowerState::On => Progress::Begun(format!("it is {state}")),
        None if bmc_saw_it => Progress::DONE,
        None if is_booting => Progress::Begun("it is booting".into()),
        None if witness.boot_id.is_some() => Progress::Underway("the host does not answer".into()),
        None => Progress::Idle("the OS is still running".into()),
    })
}

/// What it means that the device, which can be read, has shown nothing but `shows` for long enough.
/// Ok is to go on.
pub fn silence(
    step: &Step,
    sent: Option<&Sent>,
    shows: &str,
    waited: Seconds,
    is_forced: bool,
) -> Result<(), ChangeOutcome> {
    let (what, waited) = (&step.what, waited.in_words());
    let unsettled = |why: &str| {
        let again = if step.goal.is_repeatable() {
            "run the command again"
        } else {
            "look again by running the command again, or send it again with --retry"
        };
        ChangeOutcome::unknown(format!("{what}: {why}, and after {waited} {shows}"), again)
    };
    Err(match (&step.goal, sent.map(|sent| &sent.reception)) {
        // The running versions will tell.
        (Goal::Flash(_), _) if sent.is_some_and(|sent| sent.was_accepted() || sent.has_begun) => {
            return Ok(());
        }
        (_, Some(None)) => unsettled("bringup ended before it was answered"),
        (_, Some(Some(Reception::Unanswered(why)))) => unsettled(why),
        (goal, Some(Some(Reception::Error(why)))) if !goal.is_repeatable() => unsettled(why),
        (_, Some(Some(Reception::Error(why) | Reception::Rejected(why)))) => ChangeOutcome::failed(
            format!("{what}: {why}"),
            "see the BMC's log, and the account's rights and licence",
        ),
        (Goal::Off | Goal::Restart, _) if !is_forced => ChangeOutcome::failed(
            format!("the OS ignored the request to {what}; after {waited} {shows}"),
            "look at its console, or cut the power by running the command again with --force",
        ),
        (Goal::AcCycle(_) | Goal::BmcReset(_), _) => unsettled("it was accepted"),
        (
            Goal::ByHand {
                instructions,
                is_staged: true,
                ..
            },
            _,
        ) => ChangeOutcome::new(
            ChangeStatus::Staged,
            format!("written, but not active: {shows}"),
            format!("{instructions}; then run the command again"),
        ),
        (Goal::ByHand { instructions, .. }, _) => ChangeOutcome::new(
            ChangeStatus::Manual,
            shows,
            format!("{instructions}; then run the command again"),
        ),
        (Goal::Running(_), _) => ChangeOutcome::failed(
            format!("the flash did not take: after {waited}, {shows}"),
            "see the BMC's log, and check the package's `versions` and `activation`",
        ),
        (Goal::Healthy(_), _) => ChangeOutcome::failed(
            format!("it is not as healthy as before: {shows}"),
            "see `bringup preflight DEVICE`; mend it and run again, or use `bringup firmware rollback DEVICE`",
        ),
        (Goal::Level(_), _) => ChangeOutcome::failed(
            format!("it is not at the baseline: {shows}"),
            "run the command again",
        ),
        (Goal::BiosPending(_) | Goal::BiosApplied(_), _) => ChangeOutcome::failed(
            format!("the BIOS did not take the change: {shows}"),
            "a profile or another setting may lock it; look in the BIOS's own set-up",
        ),
        _ => ChangeOutcome::failed(
            format!("{what} was accepted, and after {waited} {shows}"),
            "see the BMC's log",
        ),
    })
}

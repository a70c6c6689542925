//! Decides from one look how far a device has come towards a goal.
//!
//! Progress is judged by what the device shows, and never by how it answered the write.

use jiff::SignedDuration;

use super::firmware::sent::messages_to_save;
use super::firmware::{background_copy, flash_progress, health, shell, versions};
use super::goal::{BootSource, Goal};
use super::intent::Intent;
use super::journal::{PreWriteState, SentWrite};
use super::outcome::ChangeOutcome;
use super::power::wrong_boot_mode;
use super::progress::Progress;
use super::snapshot::DeviceSnapshot;
use super::{bios, bmc_settings, comeback};
use crate::model::power::PowerState;
use crate::model::reading::Reading;

/// Two start times of a BMC that are this close are the same start. A BMC that works the time out
/// from its uptime gives a slightly different answer each time.
const BMC_BOOT_TOLERANCE: SignedDuration = SignedDuration::from_secs(20);

/// Records what the device shows just before the write for `goal`.
pub fn pre_write_state(goal: &Goal, snapshot: &DeviceSnapshot<'_>) -> Reading<PreWriteState> {
    let controls = snapshot.controls()?;
    let request = snapshot.request;
    let mut state = PreWriteState {
        dumps: None,
        boot_id: snapshot.boot_id().cloned(),
        host_boot: controls.host_boot_time(),
        had_booted: controls.has_booted() == Some(true),
        bmc_boot: controls.bmc_boot_time(),
        tasks: Vec::new(),
        update_state: None,
        // The emergency stop does not wait for the requests that finding the dialect may cost.
        was_in_post: !request.is_forced_off() && controls.is_in_post(),
        outline: None,
    };
    // A forced reset is for a BMC in trouble, which is not asked for more than is needed.
    let is_forced_reset = request.intent == Intent::BmcReset && request.overrides.force;
    if goal.may_restart_the_bmc() && !is_forced_reset {
        state.outline = Some(comeback::outline(snapshot)?);
    }
    let Some(flash) = goal.flash() else {
        // A task's messages are lost when its BMC restarts, and explain a flash that does not take.
        state.update_state = messages_to_save(snapshot);
        return Ok(state);
    };
    if flash.is_over_ssh {
        state.update_state = Some(shell::read_status(snapshot)?.state_text.into());
    } else {
        let tasks = controls.update_tasks()?;
        state.tasks = tasks.into_iter().map(|task| task.path).collect();
        let service_state = controls.update_service()?.own_state;
        state.update_state = service_state.as_ref().map(flash_progress::stored_state);
    }
    Ok(state)
}

/// How far the device has come towards `goal`.
///
/// `sent` is the step's write. It is None before the write, and for a step that only looks.
pub fn progress(
    goal: &Goal,
    sent: Option<&SentWrite>,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let controls = snapshot.controls()?;
    match goal {
        Goal::On => power_progress(&PowerState::On, snapshot),
        // A forced power-off is sent whatever is going on, even if the state cannot be read.
        Goal::Off if snapshot.request.overrides.force && sent.is_none() => {
            Ok(Progress::done_if(snapshot.is_off() == Ok(true), "it is on"))
        }
        Goal::Off => power_progress(&PowerState::Off, snapshot),
        Goal::Restart => restart_progress(sent, snapshot),
        Goal::AcCycle(_) | Goal::BmcReset(_) => bmc_restart_progress(goal, sent, snapshot),
        Goal::Boot(source) => boot_progress(*source, sent, snapshot),
        Goal::Locator(on) => {
            let is_done = controls.locator()?.is_some_and(|led| led.is_lit == *on);
            Ok(Progress::done_if(is_done, "the LED is as it was"))
        }
        Goal::Servers { service, servers } => {
            bmc_settings::progress::servers_progress(*service, servers, snapshot)
        }
        Goal::Clock => bmc_settings::progress::clock_progress(snapshot),
        Goal::ServersInUse => bmc_settings::progress::in_use_progress(snapshot),
        Goal::BiosPending(settings) => bios::apply::pending_progress(settings, sent, snapshot),
        Goal::BiosJob => bios::apply::job_progress(snapshot),
        Goal::BiosApplied(settings) => bios::apply::applied_progress(settings, snapshot),
        Goal::Flash(flash) => flash_progress::flash_progress(flash, sent, snapshot),
        Goal::Running(upgrades) | Goal::ByHand { upgrades, .. } => {
            versions::running_progress(upgrades, snapshot)
        }
        Goal::Healthy(known_problems) => health::progress(known_problems, snapshot),
        Goal::AtBaseline(unread_before) => versions::baseline_progress(unread_before, snapshot),
        // A look cannot show these goals, so the engine follows them in other ways.
        Goal::Password => Ok(Progress::Idle("the password is as it was".into())),
        Goal::Arm(_) | Goal::Follow(_) => {
            Ok(Progress::Idle("only the boot server can tell".into()))
        }
    }
}

fn power_progress(wanted: &PowerState, snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let state = snapshot.controls()?.power()?;
    if state.is_in_transition() {
        return Ok(Progress::Underway(format!("it is {state}")));
    }
    let otherwise = format!("it is still {state}");
    Ok(Progress::done_if(state == wanted, otherwise))
}

/// The progress of a warm restart. The host's boot id decides, if it was read before and is read
/// now. Otherwise the BMC's view of the host does.
fn restart_progress(sent: Option<&SentWrite>, snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let controls = snapshot.controls()?;
    let power = controls.power()?;
    let Some(sent) = sent else {
        if *power == PowerState::Off {
            return Ok(Progress::Stopped(ChangeOutcome::refused(
                "it has been switched off meanwhile",
                "use `bringup power on DEVICE`",
            )));
        }
        return Ok(Progress::Idle("it is on".into()));
    };

    let before = &sent.pre_write_state;
    let is_booting = before.had_booted && controls.has_booted() == Some(false);
    let bmc_saw_restart = sent.has_begun
        || match (&before.host_boot, controls.host_boot_time()) {
            (Some(earlier), Some(latest)) => *earlier != latest,
            _ => false,
        };
    let still_running = "the OS is still running";

    if let Some(old_id) = &before.boot_id
        && let Some(new_id) = snapshot.boot_id()
    {
        return Ok(Progress::done_if(new_id != old_id, still_running));
    }
    Ok(if *power != PowerState::On {
        Progress::Begun(format!("it is {power}"))
    } else if bmc_saw_restart {
        Progress::DONE
    } else if is_booting {
        Progress::Begun("it is booting".into())
    } else if before.boot_id.is_some() {
        Progress::Underway("the host does not answer".into())
    } else {
        Progress::Idle(still_running.into())
    })
}

/// The progress of an AC cycle or a BMC reset. Both show as a restart of the BMC.
fn bmc_restart_progress(
    goal: &Goal,
    sent: Option<&SentWrite>,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let controls = snapshot.controls()?;
    if sent.is_none()
        && matches!(goal, Goal::AcCycle(_))
        && let Some(copying) = background_copy::before_ac_cycle(snapshot)
    {
        return Ok(copying);
    }
    let upgrades = goal.upgrades();
    let runs_new_versions = !upgrades.is_empty() && versions::are_running(upgrades, snapshot);

    let is_done = match sent {
        // New versions make a BMC reset needless, but never an AC cycle: a BMC may report new
        // versions for parts that still need their power removed.
        None => runs_new_versions && matches!(goal, Goal::BmcReset(_)),
        Some(sent) => {
            let has_restarted = match (sent.pre_write_state.bmc_boot, controls.bmc_boot_time()) {
                (Some(before), Some(now)) => now.duration_since(before).abs() > BMC_BOOT_TOLERANCE,
                // Without start times, the only sign is that the BMC was seen to be away.
                _ => sent.has_begun,
            };
            // After an accepted write the restart is still to come, whatever the versions say. But
            // an earlier run's reset has had its time, and was sent because the versions were old.
            let is_old_reset =
                matches!(goal, Goal::BmcReset(_)) && sent.at < snapshot.request.run.started;
            has_restarted || (runs_new_versions && (!sent.was_accepted() || is_old_reset))
        }
    };
    if !is_done
        && matches!(goal, Goal::AcCycle(_))
        && sent.is_some_and(|sent| has_cycled_only_the_host(sent, snapshot))
    {
        let remark =
            "the host came on after its FullPowerCycle, and the BMC was not seen to restart";
        return Ok(Progress::Done(Some(remark.into())));
    }
    Ok(Progress::done_if(is_done, "the BMC has not restarted"))
}

/// Whether a `FullPowerCycle` shows its effect without a restart of the BMC: it was accepted for a
/// host that was off, and that host is on.
fn has_cycled_only_the_host(sent: &SentWrite, snapshot: &DeviceSnapshot<'_>) -> bool {
    let Ok(controls) = snapshot.controls() else {
        return false;
    };
    let before = sent.pre_write_state.outline.as_ref();
    sent.was_accepted()
        && sent.has_settled
        && before.is_some_and(|before| !before.was_on)
        && controls.power() == Ok(&PowerState::On)
        && controls.may_spare_bmc_in_ac_cycle()
}

fn boot_progress(
    source: BootSource,
    sent: Option<&SentWrite>,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let target = source.redfish_target();
    let no_override = Progress::Idle("the BMC shows no such override".into());
    let controls = snapshot.controls()?;
    let shown = match controls.boot_override()? {
        Some(shown) if shown.target.as_deref() == Some(target) => shown,
        _ => return Ok(no_override),
    };

    let mut remarks = Vec::new();
    match shown.enabled.as_deref() {
        Some("Once") => {}
        // Some BMCs turn a one-time override into a lasting one.
        Some("Continuous") if sent.is_some() => remarks.push(format!(
            "the BMC keeps {target} for every boot, and not for one; undo it with \
             `bringup power boot disk DEVICE`"
        )),
        _ => return Ok(no_override),
    }
    if let Some(mode) = wrong_boot_mode(source, &shown, controls) {
        let is_deferred = shown.allows_uefi
            && controls.dialect().writes.boot_mode_is_bios_setting
            && sent.is_some_and(|sent| sent.was_accepted() && sent.message.is_none());
        if is_deferred {
            remarks.push(format!(
                "the BMC shows the boot mode {mode} until the next boot has changed it"
            ));
        } else if shown.allows_uefi {
            let shows = format!("the BMC shows the boot mode {mode}, and not UEFI");
            return Ok(Progress::Idle(shows));
        } else {
            remarks.push(format!(
                "the boot mode stays {mode}, since the BMC offers no UEFI; a UEFI loader will not \
                 start"
            ));
        }
    }
    let remark = Some(remarks.join("; ")).filter(|text| !text.is_empty());
    Ok(Progress::Done(remark))
}

//! The guards: the conditions under which a write to a device is refused.
//!
//! Each guard runs when the plan is made, and again just before the write. A guard that cannot see
//! either refuses, or puts a note in the plan. One that could see when the plan was made, and no
//! longer can, refuses. The guards that look at other devices are in `neighbours.rs`,
//! `cooling.rs` and `aliases.rs`.

use indexmap::IndexSet;

use super::firmware::background_copy::check_not_copying;
use super::firmware::sent::waits_for_reset;
use super::goal::Goal;
use super::intent::Intent;
use super::note::{PlanNote, PlanNoteKind};
use super::outcome::{ChangeOutcome, ChangeStatus};
use super::snapshot::{DeviceSnapshot, has_serial};
use crate::acceptance::occupant;
use crate::checks::judge_leaks;
use crate::facts::bmc::LeakDetector;
use crate::facts::bmc::controls::TaskState;
use crate::model::finding::{Finding, Status};
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading};
use crate::model::text::list;
use crate::platform::Fitted;

/// One guard's answer. `Err` refuses the write. `Ok` allows it, with a note if the guard had
/// nothing to check with or was overridden.
type GuardResult = Result<Option<PlanNote>, ChangeOutcome>;

/// Runs every guard that applies to the write for `goal`.
///
/// `planned_serial` is the serial of the machine that the plan was made for. Returns the guards'
/// notes, or the first refusal. Under `power off --force`, a refusal becomes a note.
pub fn check_guards(
    goal: &Goal,
    snapshot: &DeviceSnapshot<'_>,
    planned_serial: Option<&str>,
) -> Result<Vec<PlanNote>, ChangeOutcome> {
    let mut notes = Vec::new();
    for result in run_guards(goal, snapshot, planned_serial) {
        match result {
            Ok(None) => {}
            Ok(Some(note)) => notes.push(note),
            Err(refusal) if snapshot.request.is_forced_off() => {
                notes.push(PlanNote::forced_past(refusal.reason()));
            }
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(notes)
}

/// The guards' notes for a write whose refusals are left until its turn comes.
pub fn guard_notes(
    goal: &Goal,
    snapshot: &DeviceSnapshot<'_>,
    planned_serial: Option<&str>,
) -> Vec<PlanNote> {
    let results = run_guards(goal, snapshot, planned_serial);
    results.into_iter().flatten().flatten().collect()
}

/// All guards run before any result is read, so that their requests to the BMC go out together.
fn run_guards(
    goal: &Goal,
    snapshot: &DeviceSnapshot<'_>,
    planned_serial: Option<&str>,
) -> Vec<GuardResult> {
    let flash = goal.flash();
    let mut results = vec![check_identity(snapshot, planned_serial)];
    if goal.needs_a_dry_machine() {
        results.push(check_leaks(snapshot));
        results.push(check_baseboard_leaks(snapshot));
    }
    if goal.disturbs_the_host() && snapshot.request.asks_hosts() {
        results.push(check_not_busy(snapshot));
        results.push(check_role(snapshot));
    }
    if matches!(goal, Goal::AcCycle(_)) {
        results.push(check_not_copying(snapshot));
    }
    match flash {
        Some(flash) if flash.is_over_ssh => results.push(check_ssh_identity(snapshot)),
        // A flash is not refused for another that is running. It waits for that one to end.
        Some(_) => results.push(Ok(doubt_about_updates(snapshot))),
        None if goal.endangers_a_flash() => results.push(check_not_flashing(snapshot)),
        None => {}
    }
    results
}

/// Refuses a write if a guard that could see when the plan was made no longer can.
///
/// `planned` are the notes that the user saw, and `now` are those that [`check_guards`] has just
/// returned. A write may go unchecked only if the plan said that it would.
pub fn still_checked(planned: &IndexSet<PlanNote>, now: &[PlanNote]) -> Result<(), ChangeOutcome> {
    for note in now {
        if planned.iter().any(|shown| shown.kind == note.kind) {
            continue;
        }
        let opening = match note.kind {
            PlanNoteKind::WorkNotChecked => "it was free when the plan was made, and is now",
            PlanNoteKind::UpdatesNotChecked => "it was idle when the plan was made, and is now",
            PlanNoteKind::HostIdentityNotChecked => "since the plan was made,",
            // The serial and the leak detectors are compared with the plan's directly.
            PlanNoteKind::IdentityNotChecked
            | PlanNoteKind::LeaksNotChecked
            | PlanNoteKind::CoolingNotChecked
            | PlanNoteKind::NeighboursNotChecked
            | PlanNoteKind::GuardOverridden
            | PlanNoteKind::Information => continue,
        };
        let why = format!("{opening} {}", note.text);
        return Err(ChangeOutcome::refused(why, "run the command again"));
    }
    Ok(())
}

/// Refuses the write for `goal` if the device shows a real alarm: a leak, work on the host, or an
/// update that is running. Whatever cannot be read is ignored.
///
/// This does not take the place of the guards. It tells the refusals that a BMC which is still
/// starting cannot explain.
pub fn check_alarms(goal: &Goal, snapshot: &DeviceSnapshot<'_>) -> Result<(), ChangeOutcome> {
    let mut results = Vec::new();
    if goal.needs_a_dry_machine() {
        results.push(check_standby_leak_alarms(snapshot));
        results.push(check_baseboard_leaks(snapshot));
    }
    if goal.disturbs_the_host() && snapshot.request.asks_hosts() {
        results.push(check_not_busy(snapshot));
    }
    if goal.endangers_a_flash() && goal.flash().is_none() {
        results.push(check_not_flashing(snapshot));
    }
    let mut refusals = results.into_iter().filter_map(Result::err);
    match refusals.find(|refusal| refusal.status == ChangeStatus::Refused) {
        Some(alarm) => Err(alarm),
        None => Ok(()),
    }
}

/// Whether the BMC lists any leak detector that can be read on standby.
pub fn shows_leak_detectors(snapshot: &DeviceSnapshot<'_>) -> Reading<bool> {
    let standby = snapshot.controls()?.standby_leak_detectors()?;
    Ok(!standby.detectors.items.is_empty())
}

/// Refuses to arm a node for an install unless it is the planned machine, and is off.
///
/// A node that was off when the plan was made may have been put to work while it waited its turn.
pub fn check_before_arming(
    snapshot: &DeviceSnapshot<'_>,
    planned_serial: Option<&str>,
) -> Result<(), ChangeOutcome> {
    check_identity(snapshot, planned_serial)?;
    if snapshot.is_off()? {
        return Ok(());
    }
    Err(ChangeOutcome::refused(
        "it has been switched on meanwhile, and may be in use",
        "run the command again",
    ))
}

/// Refuses a machine that is not the inventory's, or is not the one that the plan was made for.
pub fn check_identity(snapshot: &DeviceSnapshot<'_>, planned_serial: Option<&str>) -> GuardResult {
    let device = snapshot.device;
    let serials = snapshot.controls()?.labels()?;
    let Some(found) = serials.first() else {
        if planned_serial.is_some() {
            return Err(ChangeOutcome::unknown(
                "the BMC no longer gives its serial",
                "run the command again",
            ));
        }
        return Ok(Some(PlanNote::new(
            PlanNoteKind::IdentityNotChecked,
            "the BMC gives no serial, so the machine's identity is not checked",
        )));
    };

    // If the inventory gives this serial to another device, the addresses are probably swapped.
    let owner = snapshot.request.run.slots.iter().find(|slot| {
        let serial = slot.serial.as_deref();
        serial.is_some_and(|serial| has_serial(&serials, serial))
    });
    let other_owner = owner.filter(|slot| slot.name != device.name);
    let belongs_to = match other_owner {
        Some(slot) => format!(", which belongs to {}", slot.name),
        None => String::new(),
    };
    let remedy = "check the address and the cabling; if the machine was replaced, run `bringup swap DEVICE \
         --reason WHY`";

    let expected_serials = [device.serial.as_deref(), planned_serial];
    for expected in expected_serials.into_iter().flatten() {
        if !has_serial(&serials, expected) {
            let why = format!("its serial should be {expected}, and is {found}{belongs_to}");
            return Err(ChangeOutcome::refused(why, remedy));
        }
    }
    if device.serial.is_some() {
        return Ok(None);
    }
    if other_owner.is_some() {
        let why = format!("its serial is {found}{belongs_to}");
        return Err(ChangeOutcome::refused(why, remedy));
    }
    Ok(Some(PlanNote::new(
        PlanNoteKind::IdentityNotChecked,
        "the inventory gives no serial, so the machine's identity is not checked",
    )))
}

/// Refuses a host whose serial is not its BMC's. With crossed management cables, bringup would
/// flash one machine over SSH and then power-cycle another.
fn check_ssh_identity(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let bmc_serials = snapshot.controls()?.identity()?.all_serials;
    match snapshot.host().and_then(|host| host.serial.clone()) {
        Ok(Some(serial)) if has_serial(&bmc_serials, &serial) => Ok(None),
        Ok(Some(serial)) if !bmc_serials.is_empty() => Err(ChangeOutcome::refused(
            format!("its SSH address leads to another machine, with the serial {serial}"),
            "look for crossed management cables or addresses",
        )),
        _ => Ok(Some(PlanNote::new(
            PlanNoteKind::HostIdentityNotChecked,
            "the host gives no serial, so bringup cannot check that SSH and the BMC lead to the \
             same machine",
        ))),
    }
}

/// Refuses a machine that is not the kind that its baseline is for.
///
/// This is for the changes that take their values from the baseline: BIOS settings and firmware.
pub fn check_model(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let controls = snapshot.controls()?;
    let baseline = snapshot.baseline();
    let remedy = "check the inventory's address and baseline for this device";

    let model = controls.model()?;
    if let Some(model) = &model
        && let Some(pin) = &*baseline.hardware.model
        && pin.allows(model) != Some(true)
    {
        let why = format!("its model is {model}, and the baseline is for {pin}");
        return Err(ChangeOutcome::refused(why, remedy));
    }

    let found = controls.platform();
    // A platform that lists no models cannot be recognised from the BMC, and so is not compared.
    if let Some(expected) = snapshot.request.run.named_platform(snapshot.device)
        && !expected.models.is_empty()
        && !found.satisfies(expected)
    {
        let why = format!(
            "it is a {}, and the baseline is for {}",
            found.name, expected.name
        );
        return Err(ChangeOutcome::refused(why, remedy));
    }
    if model.is_none() && baseline.hardware.model.is_some() {
        return Ok(Some(PlanNote::new(
            PlanNoteKind::IdentityNotChecked,
            "the BMC gives no model, so bringup cannot check that the baseline is for this machine",
        )));
    }
    Ok(None)
}

/// Notes a switch tray that the inventory lists as something else, whose rack is then not asked.
fn check_role(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let is_switch = snapshot.controls()?.role() == Role::NvlinkSwitch;
    if !is_switch || snapshot.device.role == Role::NvlinkSwitch {
        return Ok(None);
    }
    Ok(Some(PlanNote::new(
        PlanNoteKind::NeighboursNotChecked,
        "it is a switch tray, and the hosts of its rack are not checked for GPU work until the \
         inventory gives it `role: nvlink-switch`",
    )))
}

/// Refuses to power a machine while a leak detector is in alarm, or an expected one cannot be read.
fn check_leaks(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let controls = snapshot.controls()?;
    let standby = controls.standby_leak_detectors()?;
    let detectors = &standby.detectors;
    let pinned_count = *snapshot.baseline().hardware.leak_detectors;
    let fitted = &controls.platform().leak_detectors;
    let should_have_detectors = match pinned_count {
        Some(count) => count > 0,
        None => matches!(fitted, Fitted::Count(_)),
    };

    if !should_have_detectors && !standby.is_offered {
        let may_have_detectors =
            pinned_count.is_none() && *fitted == Fitted::Varies && !detectors.gaps.is_empty();
        if !may_have_detectors {
            return Ok(None);
        }
        return Ok(Some(PlanNote::new(
            PlanNoteKind::LeaksNotChecked,
            "no leak detector was found; pin `hardware.leak_detectors` if it has any",
        )));
    }

    let findings =
        judge_leaks(detectors, pinned_count, fitted).unwrap_or_else(|unread| vec![unread.into()]);
    let worst = findings
        .iter()
        .filter(|finding| finding.status > Status::Warn)
        .max_by_key(|finding| finding.status);
    let Some(worst) = worst else {
        return Ok(None);
    };
    if worst.status == Status::Unknown && worst.subject.is_none() {
        return Err(ChangeOutcome::refused(
            format!("its leak detectors cannot be read: {}", worst.message),
            "it will not be powered until they can be read; reset the BMC, or have them repaired",
        ));
    }
    Err(ChangeOutcome::of_finding(ChangeStatus::Refused, worst))
}

/// Refuses a running machine with a leak on its GPU baseboard. Those detectors may need the host's
/// power, so only an alarm counts.
fn check_baseboard_leaks(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    if snapshot.is_off() != Ok(false) {
        return Ok(None);
    }
    refuse_leak_alarm(snapshot.controls()?.baseboard_leak_detectors()?)
}

/// Refuses a machine with a leak, however few of its detectors can be read. A detector that only
/// calls itself faulty may still be starting, and is left to [`check_leaks`].
fn check_standby_leak_alarms(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let standby = snapshot.controls()?.standby_leak_detectors()?;
    let mut detectors = standby.detectors.items;
    detectors.retain(|detector| {
        detector.is_summary || matches!(detector.state.as_deref(), Some("Warning" | "Critical"))
    });
    refuse_leak_alarm(detectors)
}

fn refuse_leak_alarm(detectors: Vec<LeakDetector>) -> GuardResult {
    let detectors = Listing::of(detectors);
    let findings = judge_leaks(&detectors, None, &Fitted::Varies).unwrap_or_default();
    match findings.iter().find(|found| found.status == Status::Fail) {
        Some(alarm) => Err(ChangeOutcome::of_finding(ChangeStatus::Refused, alarm)),
        None => Ok(None),
    }
}

/// A failure that says who is using the host, or None if it is free. It is an error if the host
/// cannot say.
pub fn work_on_host(snapshot: &DeviceSnapshot<'_>) -> Reading<Option<Finding>> {
    let has_gpus = *snapshot.baseline().gpu.count != Some(0);
    occupant(snapshot.host()?, has_gpus)
}

/// Refuses to take down a host that has GPU processes, a Slurm job or an acceptance run.
fn check_not_busy(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    if snapshot.device.role != Role::Compute || snapshot.is_off()? {
        return Ok(None);
    }
    let finding = match work_on_host(snapshot) {
        Ok(Some(finding)) => finding,
        Ok(None) => return Ok(None),
        Err(unread) => {
            let text = format!("not checked for GPU work, because {}", unread.why);
            return Ok(Some(PlanNote::new(PlanNoteKind::WorkNotChecked, text)));
        }
    };

    let refusal = ChangeOutcome::of_finding(ChangeStatus::Refused, &finding);
    let why = refusal.reason();
    if snapshot.request.overrides.even_if_busy {
        let text = format!("{why}; that work will be lost");
        return Ok(Some(PlanNote::new(PlanNoteKind::GuardOverridden, text)));
    }
    Err(ChangeOutcome {
        status: ChangeStatus::Refused,
        message: Some(why.into()),
        remedy: finding
            .remedy
            .map(|remedy| remedy + ", or add --even-if-busy"),
    })
}

/// Refuses to cut the power or reset the BMC while an update runs, or while the BMC cannot say.
fn check_not_flashing(snapshot: &DeviceSnapshot<'_>) -> GuardResult {
    let request = snapshot.request;
    // These two commands are for a BMC in trouble, so they do not even wait for its list of tasks.
    let is_forced_reset = request.intent == Intent::BmcReset && request.overrides.force;
    if request.is_forced_off() || is_forced_reset {
        return Ok(None);
    }
    let remedy = "wait, and run again; only `power off --force` and `bmc reset --even-if-flashing` \
                  do not wait";
    match running_update(snapshot) {
        Ok(None) => Ok(doubt_about_updates(snapshot)),
        Ok(Some(update)) => Err(ChangeOutcome::refused(
            format!("a firmware update is under way ({update})"),
            remedy,
        )),
        Err(unread) => Err(ChangeOutcome::unknown(
            format!("it may be flashing, and the BMC cannot say: {}", unread.why),
            remedy,
        )),
    }
}

/// The note for a BMC that shows no running update, and does not rule one out either.
///
/// These doubts may be a BMC's lasting state, so a refusal would leave no way to go on.
fn doubt_about_updates(snapshot: &DeviceSnapshot<'_>) -> Option<PlanNote> {
    let controls = snapshot.controls().ok()?;
    let service_gap = controls.update_service_gap();
    let tasks = controls.survey_tasks().ok()?;
    if let Some(gap) = tasks.list_gap.or(service_gap) {
        let text = format!("not checked for a firmware update, because {}", gap.why);
        return Some(PlanNote::new(PlanNoteKind::UpdatesNotChecked, text));
    }
    if tasks.unexplained.is_empty() {
        return None;
    }
    let paths = list(&tasks.unexplained);
    let text = format!("bringup cannot tell whether a firmware update is running as {paths}");
    Some(PlanNote::new(PlanNoteKind::Information, text))
}

/// Describes the firmware update that the BMC is running, if it is running one.
pub fn running_update(snapshot: &DeviceSnapshot<'_>) -> Reading<Option<String>> {
    let controls = snapshot.controls()?;
    let service_state = controls.own_update_state()?;
    for task in controls.update_tasks()? {
        if matches!(task.state, TaskState::Running { .. }) && !waits_for_reset(&task, snapshot) {
            return Ok(Some(task.path));
        }
    }
    // iLO shows an update in the update service's own state, and not as a task.
    if matches!(service_state, Some(TaskState::Running { .. })) {
        return Ok(Some("the update service says so".into()));
    }
    Ok(None)
}

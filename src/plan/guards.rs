//! What refuses a write. Each guard runs when the plan is made, and again just before the write.

use indexmap::IndexSet;

use super::firmware::shell;
use super::{ChangeOutcome, ChangeRequest, ChangeStatus, DeviceSnapshot, Goal, Intent};
use crate::acceptance::occupant;
use crate::checks::judge_leaks;
use crate::config::device::Device;
use crate::facts::bmc::controls::TaskState;
use crate::model::finding::{Finding, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::Reading;
use crate::platform::Fitted;

/// A note where there was nothing to check with.
type Guarded = Result<Option<String>, ChangeOutcome>;

const NOT_CHECKED: &str = "not checked for GPU work";

/// Refuses a host that the plan showed as free, and that can no longer be asked. Both are notes of [`guard`].
pub fn still_checked(planned: &IndexSet<String>, now: &[String]) -> Result<(), ChangeOutcome> {
    match now.iter().find(|note| note.starts_with(NOT_CHECKED)) {
        Some(note) if !planned.iter().any(|note| note.starts_with(NOT_CHECKED)) => {
            Err(ChangeOutcome::refused(
                format!("it was free when the plan was made, and is now {note}"),
                "run the command again",
            ))
        }
        _ => Ok(()),
    }
}

/// Returns notes for the plan. `serial` is the one that the plan was made for.
pub fn guard(
    goal: &Goal,
    sight: &DeviceSnapshot<'_>,
    serial: Option<&str>,
) -> Result<Vec<String>, ChangeOutcome> {
    let is_flash = goal.flash().is_some();
    let is_cut = !is_flash && (goal.disturbs_the_host() || matches!(goal, Goal::BmcReset(_)));
    let guards = [
        Some(identity(sight, serial)),
        (goal.applies_power() || is_flash).then(|| leaks(sight)),
        (goal.disturbs_the_host() && sight.order.asks_hosts()).then(|| users(sight)),
        is_cut.then(|| flashing(sight)),
        goal.flash()
            .filter(|flash| flash.is_over_ssh)
            .map(|_| shell::is_the_same_machine(sight)),
    ];
    let notes = guards.into_iter().flatten().map(|guarded| match guarded {
        Err(refusal) if sight.order.is_forced_off() => Ok(refusal
            .message
            .map(|why| format!("{why}; forced all the same"))),
        guarded => guarded,
    });
    notes.filter_map(Result::transpose).collect()
}

pub fn identity(sight: &DeviceSnapshot<'_>, planned: Option<&str>) -> Guarded {
    let (labels, device) = (sight.panel()?.labels()?, sight.device);
    let is = |serial: &str| {
        labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(serial))
    };
    let remedy =
        "check the address and the cabling; if the machine was replaced, update the inventory";
    let Some(found) = labels.first() else {
        return match planned {
            Some(_) => Err(ChangeOutcome::unknown(
                "the BMC no longer gives its serial",
                "run the command again",
            )),
            None => Ok(Some(
                "the BMC gives no serial, so the machine's identity is not checked".into(),
            )),
        };
    };
    let owner = sight
        .order
        .run
        .slots
        .iter()
        .find(|slot| slot.serial.as_deref().is_some_and(is));
    let owner = owner
        .filter(|slot| slot.name != device.name)
        .map(|slot| format!(", which belongs to {}", slot.name));
    match (
        device
            .serial
            .as_deref()
            .into_iter()
            .chain(planned)
            .find(|serial| !is(serial)),
        owner,
    ) {
        (Some(expected), owner) => {
            let owner = owner.into_iter().collect::<String>();
            Err(ChangeOutcome::refused(
                format!("its serial should be {expected}, and is {found}{owner}"),
                remedy,
            ))
        }
        (None, Some(owner)) if device.serial.is_none() => Err(ChangeOutcome::refused(
            format!("its serial is {found}{owner}"),
            remedy,
        )),
        _ => Ok(device.serial.is_none().then(|| {
            "the inventory gives no serial, so the machine's identity is not checked".into()
        })),
    }
}

/// For changes that follow a baseline, which is meant for one kind of machine.
pub fn model(sight: &DeviceSnapshot<'_>) -> Result<(), ChangeOutcome> {
    let (panel, baseline) = (sight.panel()?, sight.baseline());
    let refused = |why: String| {
        Err(ChangeOutcome::refused(
            why,
            "check the inventory's address and baseline for this device",
        ))
    };
    if let (Some(pin), Some(model)) = (&*baseline.hardware.model, panel.model()?)
        && pin.allows(&model) != Some(true)
    {
        return refused(format!(
            "its model is {model}, and the baseline is for {pin}"
        ));
    }
    let named = baseline
        .platform()
        .and_then(|name| crate::platform::named(name, sight.device.role));
    match named.filter(|named| !named.models.is_empty() && named.name != panel.platform().name) {
        Some(named) => refused(format!(
            "it is a {}, and the baseline is for {}",
            panel.platform().name,
            named.name
        )),
        None => Ok(()),
    }
}

fn leaks(sight: &DeviceSnapshot<'_>) -> Guarded {
    let (panel, pinned) = (sight.panel()?, *sight.baseline().hardware.leak_detectors);
    let (detectors, is_offered) = panel.leak_detectors()?;
    let table = panel.platform().leak_detectors;
    let should_have = pinned.map_or(matches!(table, Fitted::Count(_)), |count| count > 0);
    if !should_have && !is_offered {
        let may_have = pinned.is_none() && table == Fitted::Some && !detectors.gaps.is_empty();
        return Ok(may_have.then(|| {
            "no leak detector was found; pin `hardware.leak_detectors` if it has any".into()
        }));
    }
    let findings =
        judge_leaks(&detectors, pinned, table).unwrap_or_else(|unread| vec![unread.into()]);
    match findings
        .iter()
        .filter(|finding| finding.status > Status::Warn)
        .max_by_key(|finding| finding.status)
    {
        Some(finding) if finding.status == Status::Unknown && finding.subject.is_none() => {
            let why = format!("its leak detectors cannot be read: {}", finding.message);
            Err(ChangeOutcome::refused(
                why,
                "it is not powered until they can be; reset the BMC, or have them mended",
            ))
        }
        Some(finding) => Err(ChangeOutcome::of_finding(ChangeStatus::Refused, finding)),
        None => Ok(None),
    }
}

fn users(sight: &DeviceSnapshot<'_>) -> Guarded {
    if sight.device.role != Role::Compute || sight.is_off()? {
        return Ok(None);
    }
    match sight
        .host()
        .and_then(|host| occupant(host, *sight.baseline().gpu.count != Some(0)))
    {
        Ok(None) => Ok(None),
        Ok(Some(finding)) => {
            let refusal = ChangeOutcome::of_finding(ChangeStatus::Refused, &finding);
            match sight.order.leave.even_if_busy {
                true => Ok(refusal
                    .message
                    .map(|why| format!("{why}; that work will be lost"))),
                false => Err(ChangeOutcome {
                    remedy: finding
                        .remedy
                        .map(|remedy| remedy + ", or add --even-if-busy"),
                    ..refusal
                }),
            }
        }
        Err(unread) => Ok(Some(format!("{NOT_CHECKED}, because {}", unread.why))),
    }
}

fn flashing(sight: &DeviceSnapshot<'_>) -> Guarded {
    // Neither waits for the list of tasks.
    if sight.order.is_forced_off()
        || (sight.order.intent == Intent::BmcReset && sight.order.leave.force)
    {
        return Ok(None);
    }
    let remedy = "wait, and run again; only `power off --force` and `bmc reset --even-if-flashing` do not wait";
    match running_update(sight) {
        Ok(Some(what)) => Err(ChangeOutcome::refused(
            format!("a firmware update is under way ({what})"),
            remedy,
        )),
        Ok(None) => Ok(None),
        Err(unread) => Err(ChangeOutcome::unknown(
            format!(
                "it may be flashing, for all that can be told: {}",
                unread.why
            ),
            remedy,
        )),
    }
}

pub fn running_update(sight: &DeviceSnapshot<'_>) -> Reading<Option<String>> {
    let (panel, is_running) = (sight.panel()?, |state: &TaskState| {
        matches!(state, TaskState::Running { .. })
    });
    let own = panel.own_update_state()?.filter(is_running);
    let task = panel
        .update_tasks()?
        .into_iter()
        .find(|task| is_running(&task.state))
        .map(|task| task.path);
    Ok(task.or(own.map(|_| "the update service says so".into())))
}

/// The devices that depend on the power of their rack's devices of `role`, where this order takes it away.
pub fn neighbours<'a>(
    order: &'a ChangeRequest<'a>,
    rack: &'a Name,
    role: Role,
) -> impl Iterator<Item = &'a Device> {
    let depends = move |other: &&Device| match role {
        Role::PowerShelf => order.switches_power() && other.role != Role::PowerShelf,
        Role::NvlinkSwitch => {
            order.asks_hosts() && !order.leave.even_if_busy && other.role == Role::Compute
        }
        Role::Compute => false,
    };
    order
        .run
        .devices
        .iter()
        .filter(move |other| other.rack == *rack)
        .filter(depends)
}

/// Whether this neighbour keeps a device of `role` from being switched off.
pub fn stands_in_the_way(sight: &DeviceSnapshot<'_>, role: Role) -> bool {
    match role {
        Role::PowerShelf => sight.is_off() != Ok(true),
        _ => matches!(
            sight.host().and_then(|host| occupant(host, false)),
            Ok(Some(Finding { .. }))
        ),
    }
}

pub fn hindrance(role: Role, in_the_way: &[&Name]) -> Option<ChangeOutcome> {
    let names = Some(fold(in_the_way)).filter(|names| !names.is_empty())?;
    Some(match role {
        Role::PowerShelf => ChangeOutcome::refused(
            format!("it feeds trays that are not seen to be off: {names}"),
            "power those off first",
        ),
        _ => ChangeOutcome::refused(
            format!("its NVLink fabric carries work on {names}"),
            "drain the rack, and run again, or add --even-if-busy",
        ),
    })
}

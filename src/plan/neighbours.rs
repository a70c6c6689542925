//! The guards that look at the rest of a rack.
//!
//! A power shelf is not switched while a tray that it feeds may be on. A switch tray is not taken
//! down while a host on its NVLink fabric is running work. In each function here, `role` is the
//! role of the device that is about to be switched.

use super::device_plan::DevicePlan;
use super::outcome::ChangeOutcome;
use super::request::ChangeRequest;
use super::snapshot::DeviceSnapshot;
use crate::acceptance::occupant;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::range::fold;

/// Whether a device's neighbours must be checked while its plan is made.
///
/// A write that is already out is followed to its end in any case. The steps after it are checked
/// when their turn comes.
pub fn must_check_when_planning(device: &DevicePlan) -> bool {
    let mut steps = device.remaining().iter();
    device.sent.is_none() && steps.any(|step| step.goal.disturbs_the_host())
}

/// The devices of `rack` that must be looked at before this request takes down one of `role`.
pub fn dependants<'a>(
    request: &'a ChangeRequest<'a>,
    rack: &'a Name,
    role: Role,
) -> impl Iterator<Item = &'a Device> {
    let depends = move |other: &Device| match role {
        Role::PowerShelf => request.intent.switches_power() && other.role != Role::PowerShelf,
        Role::NvlinkSwitch => {
            request.asks_hosts() && !request.overrides.even_if_busy && other.role == Role::Compute
        }
        Role::Compute => false,
    };
    let devices = request.run.devices.iter();
    devices.filter(move |other| other.rack == *rack && depends(other))
}

/// Whether the dependant in `snapshot` keeps a device of `role` from being taken down.
///
/// A tray blocks its shelf unless the tray is seen to be off. A host blocks its switch trays only
/// if the host is seen to be running work.
pub fn blocks(snapshot: &DeviceSnapshot<'_>, role: Role) -> bool {
    match role {
        Role::PowerShelf => snapshot.is_off() != Ok(true),
        Role::NvlinkSwitch | Role::Compute => {
            let work = snapshot.host().and_then(|host| occupant(host, false));
            matches!(work, Ok(Some(_)))
        }
    }
}

/// The refusal for a device of `role` that these dependants block. None if there are none.
pub fn refusal(role: Role, blockers: &[&Name]) -> Option<ChangeOutcome> {
    if blockers.is_empty() {
        return None;
    }
    let names = fold(blockers);
    Some(match role {
        Role::PowerShelf => ChangeOutcome::refused(
            format!("it feeds trays that are not seen to be off: {names}"),
            "power those off first",
        ),
        Role::NvlinkSwitch | Role::Compute => ChangeOutcome::refused(
            format!("its NVLink fabric carries work on {names}"),
            "drain the rack, and run again, or add --even-if-busy",
        ),
    })
}

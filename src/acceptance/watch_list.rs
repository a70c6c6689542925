//! Which devices must be seen to be dry before their rack gets any load.
//!
//! Detectors that cannot be read stop a rack, because it may be leaking. A dead BMC on a machine
//! that has no detectors must not, so these rules say what shows that a machine has some.

use std::collections::HashSet;

use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::platform::{Fitted, Platform};
use crate::run::Run;

/// What the leak watch needs to know beyond the run's own targets.
#[derive(Default)]
pub struct WatchList {
    /// The devices that share a rack with the targets, or cool one, and are watched without being
    /// targets.
    pub untargeted: Vec<Device>,
    /// The devices, targets or not, in which an earlier run found a leak that none has seen dry.
    pub leaked_before: HashSet<Name>,
    /// The PDUs of the targets' racks that were not fit for load when a run last read them.
    pub faulty_pdus: Vec<Name>,
    /// The devices whose BMC's password is not to be had.
    pub without_password: HashSet<Name>,
}

/// Whether a device should have leak detectors, by its baseline's pin or platform.
pub fn expects_detectors(run: &Run, device: &Device) -> Option<bool> {
    if let Some(baseline) = run.baseline(device)
        && let Some(count) = *baseline.hardware.leak_detectors
    {
        return Some(count > 0);
    }
    platform_has_detectors(run.bmc_subject(device).platform?)
}

/// None for a platform that is built with either kind of cooling.
pub(super) fn platform_has_detectors(platform: &Platform) -> Option<bool> {
    match platform.leak_detectors {
        Fitted::Count(_) => Some(true),
        Fitted::Never(_) => Some(false),
        Fitted::Varies => None,
    }
}

/// Whether a preflight's reading shows that the machine has leak detectors, or that it has none.
pub(super) fn shows_detectors(observed: &Observed) -> Option<bool> {
    if let Some(of_platform) = observed
        .platform()
        .and_then(|platform| platform_has_detectors(platform))
    {
        return Some(of_platform);
    }
    let detectors = &observed.bmc().ok()?.leak_detectors;
    if detectors.is_known_empty() {
        return Some(false);
    }
    (!detectors.items.is_empty()).then_some(true)
}

/// Why a target's BMC has not said whether it has leak detectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Silence {
    /// The site gave no address or no password for it.
    NotAsked,
    NoAnswer,
}

/// Whether to take it that a target has leak detectors, when nothing about it says.
///
/// `known` has the devices of which that is known. Those with the same rack, role and baseline are
/// taken to be cooled in the same way.
pub fn presume_detectors(device: &Device, silence: Silence, known: &[(&Device, bool)]) -> bool {
    let similar = known.iter().filter(|(other, _)| {
        other.rack == device.rack && other.role == device.role && other.baseline == device.baseline
    });
    let any_similar_has_some = similar.map(|(_, has_detectors)| *has_detectors).max();
    let may_hold_coolant = match device.role {
        Role::Compute | Role::NvlinkSwitch | Role::Cdu => true,
        Role::PowerShelf | Role::Pdu => false,
    };
    any_similar_has_some.unwrap_or(may_hold_coolant && silence == Silence::NoAnswer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_machine_is_taken_to_be_cooled_like_its_neighbours() {
        let device = |rack: &str, role| Device {
            role,
            ..Device::bare("n1".parse().unwrap(), rack.parse().unwrap())
        };
        let server = device("rack-a", Role::Compute);
        let shelf = device("rack-a", Role::PowerShelf);
        let elsewhere = device("rack-b", Role::Compute);
        let presumed = |device, known: &[(&Device, bool)]| {
            [Silence::NoAnswer, Silence::NotAsked]
                .map(|silence| presume_detectors(device, silence, known))
        };
        let mixed = [(&server, false), (&server, true)];
        assert_eq!(presumed(&server, &mixed), [true, true]);
        assert_eq!(presumed(&server, &[(&server, false)]), [false, false]);
        let unlike = [(&shelf, false), (&elsewhere, false)];
        assert_eq!(presumed(&server, &unlike), [true, false]);
        assert_eq!(presumed(&shelf, &[(&server, true)]), [false, false]);
        assert_eq!(presumed(&shelf, &[(&shelf, true)]), [true, true]);
    }
}

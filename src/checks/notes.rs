//! Notes in a report that say why some devices' verdicts cover less than they seem to.

use super::target::Target;
use crate::model::finding::ReportNote;
use crate::model::name::{Name, Role};
use crate::model::range::fold;

/// Something that a reader must know about a device in order to weigh its verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Caveat {
    /// The device has no baseline, so nothing about it is pinned.
    NoBaseline,
    /// A real device was judged against a baseline whose figures are only illustrations.
    ExampleBaseline,
    /// A switch tray or power shelf has a baseline with pins that only a compute device can meet.
    ComputePinsIgnored,
    /// The inventory gives no BMC address.
    NoBmcAddress,
    /// The inventory gives no SSH address, although the device has a host.
    NoSshAddress,
}

impl Caveat {
    /// Every caveat, in the order that a report lists them.
    const ALL: [Self; 5] = [
        Self::NoBaseline,
        Self::ExampleBaseline,
        Self::ComputePinsIgnored,
        Self::NoBmcAddress,
        Self::NoSshAddress,
    ];

    /// The caveats that apply to a device.
    pub fn of(target: &Target<'_>) -> Vec<Self> {
        let all = Self::ALL.into_iter();
        all.filter(|caveat| caveat.applies_to(target)).collect()
    }

    fn applies_to(self, target: &Target<'_>) -> bool {
        match self {
            Self::NoBaseline => target.device.baseline.is_none(),
            Self::ExampleBaseline => {
                let is_example = target.baseline.example.is_some_and(|switch| switch.0);
                is_example && !target.run.simulated
            }
            Self::ComputePinsIgnored => {
                target.role != Role::Compute && !target.baseline.compute_only_sections().is_empty()
            }
            Self::NoBmcAddress => target.device.bmc.is_none(),
            Self::NoSshAddress => target.device.ssh.is_none() && target.role != Role::PowerShelf,
        }
    }

    /// The start of the note, which the devices' names follow.
    fn introduction(self) -> &'static str {
        match self {
            Self::NoBaseline => "No baseline, so only health was checked",
            Self::ExampleBaseline => "Judged against an example baseline",
            Self::ComputePinsIgnored => "The baseline's pins for compute devices do not apply to",
            Self::NoBmcAddress => "No BMC address, so nothing was checked over Redfish",
            Self::NoSshAddress => "No SSH address, so nothing was checked on the host",
        }
    }
}

/// Writes one note for each caveat that any device has, naming those devices.
pub fn caveat_notes(devices: &[(&Name, &[Caveat])]) -> Vec<ReportNote> {
    let mut notes = Vec::new();
    for caveat in Caveat::ALL {
        let affected = devices
            .iter()
            .filter(|(_, caveats)| caveats.contains(&caveat));
        let names = fold(affected.map(|(name, _)| *name));
        if !names.is_empty() {
            notes.push(format!("{}: {names}.", caveat.introduction()).into());
        }
    }
    notes
}

//! Notes in a report that say why some devices' verdicts cover less than they seem to.

use std::collections::BTreeSet;

use super::target::Target;
use crate::facts::bmc::Equipment;
use crate::model::evidence::Via;
use crate::model::finding::ReportNote;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::platform::DefinitionKind;

/// Something that a reader must know about a device in order to weigh its verdict. A report lists
/// caveats in this order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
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
    /// A CDU shows no leak detector, and its baseline does not say how many it has.
    NoLeakDetectors,
    /// A CDU shows no pump.
    NoPumps,
    /// The platform that the baseline names has nothing to say of a device with this role.
    PlatformLacksRole,
    /// The site has platforms that are chosen by model, and none of its files applies to the device.
    NoSitePlatformFits,
    /// The device was judged by the site's own platform or dialect file with this label.
    SiteFile(String),
}

impl Caveat {
    /// Every caveat that names no file.
    const PLAIN: [Self; 9] = [
        Self::NoBaseline,
        Self::ExampleBaseline,
        Self::ComputePinsIgnored,
        Self::NoBmcAddress,
        Self::NoSshAddress,
        Self::NoLeakDetectors,
        Self::NoPumps,
        Self::PlatformLacksRole,
        Self::NoSitePlatformFits,
    ];

    /// The caveats that apply to a device.
    pub fn of(target: &Target<'_>) -> Vec<Self> {
        let plain = Self::PLAIN.into_iter();
        let applying = plain.filter(|caveat| caveat.applies_to(target));
        let of_files = site_files(target).into_iter().map(Self::SiteFile);
        applying.chain(of_files).collect()
    }

    fn applies_to(&self, target: &Target<'_>) -> bool {
        match self {
            // A PDU's or a CDU's limits are in the inventory.
            Self::NoBaseline => {
                target.device.baseline.is_none() && !target.role.is_facility_equipment()
            }
            Self::ExampleBaseline => {
                let is_example = target.baseline.example.is_some_and(|switch| switch.0);
                is_example && !target.run.simulated
            }
            Self::ComputePinsIgnored => {
                target.role != Role::Compute && !target.baseline.compute_only_sections().is_empty()
            }
            Self::NoBmcAddress => !target.device.has(Via::Bmc),
            Self::NoSshAddress => target.device.ssh.is_none() && target.role.has_host(),
            Self::NoLeakDetectors => {
                let shows_none = target.bmc().is_ok_and(|bmc| bmc.leak_detectors.is_known_empty());
                let is_pinned = target.baseline.hardware.leak_detectors.is_some();
                target.role == Role::Cdu && shows_none && !is_pinned
            }
            Self::NoPumps => target.bmc().is_ok_and(|bmc| {
                matches!(&bmc.equipment, Some(Equipment::Cdu(unit)) if unit.pumps.is_known_empty())
            }),
            Self::PlatformLacksRole => {
                let registry = target.run.registry();
                let lacks_role = |name| registry.named(name, target.role).is_none();
                !target.is_first_edition() && target.baseline.platform().is_some_and(lacks_role)
            }
            Self::NoSitePlatformFits => {
                let registry = target.run.registry();
                let was_read = target.bmc().is_ok() || target.host().is_ok();
                was_read && registry.has_site_models(target.role) && site_files(target).is_empty()
            }
            Self::SiteFile(label) => site_files(target).contains(label),
        }
    }

    /// The start of the note, which the devices' names follow.
    fn introduction(&self) -> String {
        let text = match self {
            Self::NoBaseline => "No baseline, so only health was checked",
            Self::ExampleBaseline => "Judged against an example baseline",
            Self::ComputePinsIgnored => "The baseline's pins for compute devices do not apply to",
            Self::NoBmcAddress => "No BMC address, so nothing was checked over Redfish",
            Self::NoSshAddress => "No SSH address, so nothing was checked on the host",
            Self::NoLeakDetectors => "No leak detector is listed, so a leak would not be seen in",
            Self::NoPumps => "No pump is listed, so pumps and their redundancy were not checked in",
            Self::PlatformLacksRole => "The baseline's platform is for another role than that of",
            Self::NoSitePlatformFits => "None of the site's own platforms fits the model of",
            Self::SiteFile(label) => &format!("Judged with the site's own {label}"),
        };
        text.into()
    }
}

/// The labels of the site's files that went into the device's platform or its BMC's dialect.
fn site_files(target: &Target<'_>) -> BTreeSet<String> {
    let registry = target.run.registry();
    let mut sources = Vec::new();
    if registry.has_site_files() {
        for name in &target.platform.lineage {
            sources.extend(registry.sources(DefinitionKind::Platform, name));
        }
        if let Ok(bmc) = target.bmc() {
            sources.extend(registry.sources(DefinitionKind::Dialect, &bmc.dialect.name));
            if let Some(detected) = &bmc.platform {
                sources.extend(registry.sources(DefinitionKind::Platform, &detected.name));
            }
        }
    }
    let files = sources
        .into_iter()
        .filter_map(|source| source.site_file.as_ref());
    files.map(|file| file.label.clone()).collect()
}

/// Writes one note for each caveat that any device has, naming those devices.
pub fn caveat_notes(devices: &[(&Name, &[Caveat])]) -> Vec<ReportNote> {
    let mut notes = Vec::new();
    let all = devices.iter().flat_map(|(_, caveats)| caveats.iter());
    for caveat in BTreeSet::from_iter(all) {
        let affected = devices
            .iter()
            .filter(|(_, caveats)| caveats.contains(caveat));
        let names = fold(affected.map(|(name, _)| *name));
        notes.push(format!("{}: {names}.", caveat.introduction()).into());
    }
    notes
}

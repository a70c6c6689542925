//! What the HTML report shows besides its findings. The store gathers it from a run's files.

use indexmap::IndexMap;

pub use super::excerpt::Excerpt;
use crate::acceptance::figures::ChartData;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::drift::{DriftItem, serial_and_firmware_sources};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Report, Status};
use crate::model::name::{Name, Role};
use crate::plan::journal::JournalEntry;
use crate::run::Run;

/// When many devices share a finding, the page shows the evidence of only this many.
pub const MAX_DEVICES_WITH_EVIDENCE: usize = 3;

/// Everything that the HTML report is made from.
pub struct ReportData<'a> {
    pub run: &'a Run,
    pub report: &'a Report,
    /// Which devices run which firmware.
    pub firmware: FirmwareTally<'a>,
    /// The measurements that the charts draw.
    pub figures: ChartData,
    /// The raw evidence behind the findings that are open.
    pub excerpts: IndexMap<ExcerptKey<'a>, Vec<Excerpt>>,
    /// Whether some excerpts were left out, because there was more evidence than a page can hold.
    pub is_evidence_truncated: bool,
    /// What else has happened to the run's devices.
    pub history: DeviceHistory,
}

/// What some excerpts are evidence for: a device or rack, a stage if there is one, and a check.
pub type ExcerptKey<'a> = (&'a Name, Option<&'a str>, CheckId);

impl<'a> ReportData<'a> {
    /// The data for a page that shows only the findings.
    pub fn new(run: &'a Run, report: &'a Report) -> Self {
        Self {
            run,
            report,
            firmware: FirmwareTally::default(),
            figures: ChartData::default(),
            excerpts: IndexMap::new(),
            is_evidence_truncated: false,
            history: DeviceHistory::default(),
        }
    }
}

/// What has happened to a run's devices outside the run. It plays no part in the verdict.
#[derive(Default)]
pub struct DeviceHistory {
    /// The entries of the devices' change journals, each with its device.
    pub journal: Vec<(Name, JournalEntry)>,
    /// The report of the latest drift run that has covered the same devices since.
    pub drift: Option<Report>,
}

/// Records which devices run each version of each firmware component.
#[derive(Default)]
pub struct FirmwareTally<'a> {
    /// By the devices' role and the component's name, and then by version.
    pub(super) components: IndexMap<(Role, String), IndexMap<FirmwareVersion, Vec<&'a Name>>>,
}

/// A version that a device runs, compared with its pin.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct FirmwareVersion {
    /// `None` if the version could not be read.
    pub version: Option<String>,
    pub pin: Option<String>,
    /// Whether the pin allows the version. It is `Skipped` if there is no pin.
    pub status: Status,
}

impl<'a> FirmwareTally<'a> {
    /// Adds every firmware component of one device.
    pub fn add(&mut self, run: &Run, device: &'a Device, observed: &Observed) {
        for source in serial_and_firmware_sources(run, device, observed) {
            if source.check != check_ids::DRIFT_FIRMWARE {
                continue;
            }
            for (component, item) in source.items {
                let versions = self.components.entry((device.role, component)).or_default();
                let devices = versions.entry(FirmwareVersion::of(item)).or_default();
                devices.push(&device.name);
            }
        }
    }
}

impl FirmwareVersion {
    fn of(item: DriftItem) -> Self {
        let status = match (&item.value, &item.pin) {
            (Err(_), _) => Status::Unknown,
            (Ok(_), None) => Status::Skipped,
            (Ok(version), Some(pin)) => match pin.allows(version) {
                Some(true) => Status::Pass,
                Some(false) => Status::Fail,
                None => Status::Unknown,
            },
        };
        Self {
            version: item.value.ok(),
            pin: item.pin.map(|pin| pin.to_string()),
            status,
        }
    }
}

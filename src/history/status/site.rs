//! The result of `bringup status`. These types are also its JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::activity::Activity;
use super::standing::{MissingRun, OpenFinding, UnreadableRun};
use crate::history::notes::Note;
use crate::history::progress::RolloutStage;
use crate::model::finding::Status;
use crate::model::name::{Name, Role};

/// Where the targeted devices stand.
#[derive(Debug, Serialize)]
pub struct SiteStatus {
    pub schema: u32,
    /// When this was worked out.
    pub at: Timestamp,
    pub inventory: String,
    pub simulated: bool,
    /// The playbook that a node must have passed to be ready.
    pub requires: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
    pub racks: Vec<RackStatus>,
    /// Rack by rack.
    pub devices: Vec<DeviceStatus>,
    pub under_way: Vec<Activity>,
    /// One entry for each day on which a device reached a stage, oldest first.
    pub progress: Vec<DayProgress>,
    /// The checks that are open on the most devices come first.
    pub faults: Vec<Fault>,
    pub unreadable: Vec<UnreadableRun>,
}

/// How many devices are ready, and how many are at each stage.
#[derive(Debug, Serialize)]
pub struct Tally {
    pub devices_total: usize,
    pub devices_ready: usize,
    pub stages: BTreeMap<RolloutStage, usize>,
}

/// Where one rack stands.
#[derive(Debug, Serialize)]
pub struct RackStatus {
    pub name: Name,
    /// The stage that all of it has reached.
    pub stage: RolloutStage,
    /// Whether all of its devices are ready.
    pub ready: bool,
    #[serde(flatten)]
    pub tally: Tally,
    /// What blocks the others, the worst first.
    pub blockers: Vec<Fault>,
    /// The owner of the worst blocker that has one, or else of the rack.
    pub owner: Option<String>,
    /// When the oldest blocker was first seen or, with none, when the oldest note was written.
    pub since: Option<Timestamp>,
    /// The open notes on the rack itself, the newest first.
    pub notes: Vec<Note>,
    pub next: Option<String>,
}

/// Where one device stands.
#[derive(Debug, Serialize)]
pub struct DeviceStatus {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    pub unit: Option<u8>,
    pub stage: RolloutStage,
    pub ready: bool,
    /// When it first reached each stage that it holds.
    pub reached: BTreeMap<RolloutStage, Timestamp>,
    /// What runs have found against it, the worst first.
    pub findings: Vec<FindingStatus>,
    /// The runs that it lacks.
    pub missing: Vec<MissingRun>,
    /// The open notes on the device itself, the newest first.
    pub notes: Vec<Note>,
    /// The signed record that shows its pass, if it is `Signed`.
    pub record: Option<String>,
    pub next: Option<String>,
}

/// An open finding, with what people have said about it.
#[derive(Debug, Serialize)]
pub struct FindingStatus {
    /// Its `retest` has the options that name the site.
    #[serde(flatten)]
    pub finding: OpenFinding,
    pub owner: Option<String>,
    /// When it was given to that owner.
    pub owner_since: Option<Timestamp>,
    /// The open notes on its check, the newest first.
    pub notes: Vec<Note>,
}

/// The open findings of one check, in a rack or in the whole site.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub check: String,
    /// The worst of their statuses.
    pub status: Status,
    /// The message of the first of them.
    pub message: String,
    /// The devices that have the fault.
    pub devices: Vec<Name>,
    pub racks: Vec<Name>,
    /// How many devices it keeps from being ready. A leak blocks more than it is found on.
    pub devices_blocked: usize,
    pub owners: Vec<String>,
    /// When the oldest was first seen.
    pub since: Option<Timestamp>,
}

/// How many of today's devices had come how far by the end of a day, in UTC.
#[derive(Debug, Serialize)]
pub struct DayProgress {
    pub day: Date,
    pub stages: BTreeMap<RolloutStage, usize>,
}

impl SiteStatus {
    /// Each rack with its devices.
    pub fn by_rack(&self) -> impl Iterator<Item = (&RackStatus, &[DeviceStatus])> {
        let devices = self.devices.chunk_by(|one, other| one.rack == other.rack);
        self.racks.iter().zip(devices)
    }
}

impl Tally {
    pub(super) fn of(devices: &[DeviceStatus]) -> Self {
        Self {
            devices_total: devices.len(),
            devices_ready: devices.iter().filter(|device| device.ready).count(),
            stages: count_stages(devices.iter().map(|device| device.stage)),
        }
    }
}

/// How often each stage occurs. Every stage has an entry.
pub(super) fn count_stages(
    stages: impl Iterator<Item = RolloutStage>,
) -> BTreeMap<RolloutStage, usize> {
    let mut counts = BTreeMap::from(RolloutStage::ALL.map(|stage| (stage, 0)));
    for stage in stages {
        *counts.entry(stage).or_default() += 1;
    }
    counts
}

//! The report of a run: its devices, racks, findings and verdict.

use jiff::Timestamp;
use serde::Serialize;

use super::detail::Finding;
use super::paperwork::Paperwork;
use super::stage::StageReport;
use super::status::{Status, Verdict};
use crate::model::SCHEMA;
use crate::model::check_ids;
use crate::model::findings::Findings;
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::model::purpose::Purpose;
use crate::model::swap::Swap;

/// A finding that belongs to no one device, such as that of a test of a whole rack.
#[derive(Clone, Debug, Serialize)]
pub struct SharedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// The devices at fault, where that can be told.
    pub devices: Vec<Name>,
    /// The racks that it concerns.
    pub racks: Vec<Name>,
}

impl SharedFinding {
    fn placed(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        let places = if self.devices.is_empty() {
            &self.racks
        } else {
            &self.devices
        };
        places.iter().map(|place| (place, &self.finding))
    }
}

/// One device's findings and verdict.
#[derive(Debug, Serialize)]
pub struct DeviceReport {
    pub name: Name,
    pub rack: Name,
    /// The lowest rack unit that it occupies, as the inventory gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
    /// The slot of the rack that it reports being in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tray_slot: Option<u32>,
    pub role: Role,
    /// The racks that a CDU cools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub serves: Vec<Name>,
    /// The serial number that the device gave, which may not be the inventory's.
    pub serial: Option<String>,
    /// The label of the baseline that it was judged against.
    pub baseline: Option<String>,
    pub verdict: Verdict,
    pub findings: Findings,
}

impl DeviceReport {
    fn placed(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        self.findings.iter().map(|finding| (&self.name, finding))
    }

    /// Whether its verdict counts for a rack: its own, or one that it cools.
    pub fn counts_for(&self, rack: &Name) -> bool {
        self.rack == *rack || self.serves.contains(rack)
    }

    /// Where the device itself is.
    pub fn location(&self) -> Location {
        Location {
            rack: Some(self.rack.clone()),
            unit: self.unit,
            tray_slot: self.tray_slot,
            device: Some(self.name.clone()),
            device_serial: self.serial.clone(),
            ..Location::default()
        }
    }

    /// A finding that says why the device is incomplete, where none of its own does.
    pub fn unjudged(&self) -> Option<Finding> {
        let is_explained = self
            .findings
            .iter()
            .any(|finding| finding.status == Status::Unknown);
        if self.verdict != Verdict::Incomplete || is_explained {
            return None;
        }
        Some(Finding::new(Status::Unknown, "nothing was judged").with_check(check_ids::VERDICT))
    }
}

/// One rack's verdict.
#[derive(Debug, Serialize)]
pub struct RackReport {
    pub name: Name,
    pub verdict: Verdict,
    /// How many of its devices the run covered.
    pub devices_checked: usize,
    /// How many devices the inventory has in it.
    pub devices_in_rack: usize,
}

/// A sentence that a reader needs in order to weigh the verdict. In JSON it is only its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct ReportNote {
    #[serde(skip)]
    pub topic: NoteTopic,
    pub text: String,
}

/// What a [`ReportNote`] is about, for the code that picks some of them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoteTopic {
    /// This bringup has checks that the one which made the run lacked.
    NewerChecks,
    /// The user left checks out.
    LeftOut,
    /// Anything else.
    General,
}

impl ReportNote {
    /// Says which flags, such as `--via bmc`, left checks out.
    pub fn left_out(flags: &str) -> Self {
        Self {
            topic: NoteTopic::LeftOut,
            text: format!("Checks were left out on request: {flags}."),
        }
    }

    /// Names the checks that are newer than the run.
    pub fn newer_checks(checks: &str) -> Self {
        let text =
            format!("The run was made without these checks, so they are not judged: {checks}.");
        Self {
            topic: NoteTopic::NewerChecks,
            text,
        }
    }
}

impl From<String> for ReportNote {
    fn from(text: String) -> Self {
        Self {
            topic: NoteTopic::General,
            text,
        }
    }
}

/// A file that the run was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunInput {
    /// What sort of file it is, such as `baseline`.
    pub kind: &'static str,
    /// Its path, or the name of the built-in file.
    pub label: String,
    pub sha256: String,
}

/// All that was found in one run. Every output format is made from this.
#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    /// The id of the run.
    pub run: String,
    /// The bringup command that made the run.
    pub command: Purpose,
    pub tool_version: &'static str,
    pub started: Timestamp,
    /// None if the run has not ended.
    pub finished: Option<Timestamp>,
    /// Whether any device was simulated, so that the report says nothing of real machines.
    pub simulated: bool,
    /// Whether the run covers less than a full one would.
    pub partial: bool,
    /// Whether it was judged against other baselines or limits than the run was made with.
    pub rejudged: bool,
    pub verdict: Verdict,
    /// What a reader must know to weigh the verdict.
    pub notes: Vec<ReportNote>,
    /// The machines that have been swapped out of the run's slots, before it or after.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub swaps: Vec<Swap>,
    pub inputs: Vec<RunInput>,
    /// The stages of an acceptance run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageReport>,
    pub racks: Vec<RackReport>,
    /// The findings that belong to no one device.
    pub findings: Vec<SharedFinding>,
    pub devices: Vec<DeviceReport>,
    /// What its signing page says besides the results.
    #[serde(skip)]
    pub paperwork: Paperwork,
}

impl Report {
    /// A report of nothing, which is therefore no pass.
    pub fn empty(command: Purpose, started: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            run: String::new(),
            command,
            tool_version: env!("CARGO_PKG_VERSION"),
            started,
            finished: None,
            simulated: false,
            partial: false,
            rejudged: false,
            verdict: Verdict::Incomplete,
            notes: Vec::new(),
            inputs: Vec::new(),
            stages: Vec::new(),
            swaps: Vec::new(),
            racks: Vec::new(),
            findings: Vec::new(),
            devices: Vec::new(),
            paperwork: Paperwork::default(),
        }
    }

    /// Every finding, with the name of the device or rack where it belongs.
    ///
    /// A shared finding appears once for each device that it blames, or else for each of its racks.
    pub fn placed(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        let own = self.devices.iter().flat_map(DeviceReport::placed);
        own.chain(self.findings.iter().flat_map(SharedFinding::placed))
    }

    /// The rack under which to list a device. A CDU's own rack is not in the report if the run has
    /// nothing else of it, and the first rack that it cools then takes its place.
    pub fn rack_for_listing<'a>(&'a self, device: &'a DeviceReport) -> &'a Name {
        let is_reported = |name: &&Name| self.racks.iter().any(|rack| rack.name == **name);
        if device.serves.is_empty() || is_reported(&&device.rack) {
            return &device.rack;
        }
        let mut cooled = device.serves.iter();
        cooled.find(is_reported).unwrap_or(&device.rack)
    }

    /// The findings of one device, or the shared findings of one rack.
    pub fn findings_at<'a>(&'a self, place: &Name) -> impl Iterator<Item = &'a Finding> {
        let devices = self.devices.iter().filter(|device| device.name == *place);
        let own = devices.flat_map(|device| &device.findings);
        let shared = self.findings.iter();
        let of_rack = shared.filter(|shared| shared.racks.contains(place));
        own.chain(of_rack.map(|shared| &shared.finding))
    }

    /// The findings that did not pass and fold under no other, placed as by [`Self::placed`].
    pub fn open_findings(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        self.placed()
            .filter(|(_, finding)| finding.status.is_problem() && finding.cause.is_none())
    }
}

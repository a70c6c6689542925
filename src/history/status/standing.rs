//! What the saved runs and the journals say of a rack. It is plain data, so that it can be stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::activity::OpenChange;
use super::step::Step;
use crate::history::blocker::{Blocker, Retest};
use crate::history::handover::Handover;
use crate::history::progress::{ItemToSign, RolloutStage};
use crate::model::check_ids;
use crate::model::finding::Status;
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::plan::Intent;
use crate::plan::journal::{ChangeCommand, ChangeHistory, JournalEntry};

/// All the devices of one rack.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RackStanding {
    pub name: Name,
    /// In the inventory's order.
    pub devices: Vec<DeviceStanding>,
    /// The runs that may hold something against the rack, and cannot be read.
    pub unreadable: Vec<UnreadableRun>,
}

/// A run with a damaged file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnreadableRun {
    pub run: String,
    /// Which file, why, and what to do.
    pub error: String,
}

/// One device, without what depends on notes, signed records, locks or the clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceStanding {
    pub name: Name,
    pub role: Role,
    pub unit: Option<u8>,
    /// The furthest stage that holds, up to `Accepted`.
    pub stage: RolloutStage,
    /// Whether `export` would give it work.
    pub is_ready: bool,
    /// What runs have found against it, the worst first.
    pub findings: Vec<OpenFinding>,
    /// The runs that it lacks.
    pub missing: Vec<MissingRun>,
    /// What its runs leave to do, short of signing.
    pub step: Option<Step>,
    /// The run to sign, if it is accepted.
    pub accepted_by: Option<String>,
    /// The runs of which a signed pass makes it `Signed`, once it is accepted.
    pub sufficient_runs: Vec<String>,
    /// The items of its rack's checklist.
    pub checklist: Vec<ItemToSign>,
    /// When it was last installed, or seen to have a new part.
    pub renewed: Option<Timestamp>,
    /// When it first reached each stage that it holds.
    pub reached: BTreeMap<RolloutStage, Timestamp>,
    /// When its host was last known to be off, unless it has been switched on since.
    pub off_at: Option<Timestamp>,
    pub open_change: Option<OpenChange>,
}

/// A run that a device needs in order to be ready. Unlike a finding, it is nobody's fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissingRun {
    /// Two or three words, for a table.
    pub brief: String,
    pub text: String,
}

impl MissingRun {
    /// The rest of the run with this id.
    pub(super) fn rest_of(run: &str) -> Self {
        Self {
            brief: "unfinished run".into(),
            text: format!("run {run} has not finished"),
        }
    }

    fn of(blocker: &Blocker) -> Self {
        let brief = match blocker.retest {
            Retest::Accept { .. } => "needs acceptance",
            Retest::Attest(_) if blocker.status == Status::Fail => "checklist not met",
            Retest::Attest(_) => "checklist open",
            _ => "needs preflight",
        };
        Self {
            brief: brief.into(),
            text: blocker.message.clone(),
        }
    }
}

/// A failure or an unknown result that stands against a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenFinding {
    pub check: String,
    /// `fail` or `unknown`.
    pub status: Status,
    /// The latest run that found it.
    pub run: String,
    /// The stage of that run's playbook.
    pub stage: Option<String>,
    /// The device of the same rack that has the fault, if that is not the blocked device itself.
    pub neighbour: Option<Name>,
    pub subject: Option<String>,
    pub locations: Vec<Location>,
    pub expected: Option<String>,
    pub observed: Option<String>,
    pub message: String,
    pub remedy: Option<String>,
    /// Whether it is a leak detector's failure.
    pub leak: bool,
    /// When the fault was first seen, however often it has been retested since.
    pub since: Option<Timestamp>,
    /// The command that retests it, without the options that name the site.
    pub retest: String,
}

impl RackStanding {
    /// Holds the whole rack back, because a run that cannot be read may have found a leak in it.
    pub fn add_unreadable(&mut self, run: UnreadableRun) {
        for device in &mut self.devices {
            device.is_ready = false;
            device.stage = device.stage.min(RolloutStage::Checked);
            device.step = Some(Step::ListRuns);
            let why = MissingRun {
                brief: "unreadable run".into(),
                text: format!("run {} cannot be read", run.run),
            };
            device.missing.insert(0, why);
        }
        self.unreadable.push(run);
    }
}

impl DeviceStanding {
    /// `started` gives the time at which a run began. The dates are those of the latest runs, until
    /// `add_dates` has looked for earlier ones.
    pub fn new(
        handover: &Handover<'_>,
        journal: &[JournalEntry],
        started: impl Fn(&str) -> Option<Timestamp>,
    ) -> Self {
        let device = handover.device;
        let progress = &handover.progress;
        let changes = ChangeHistory::new(journal);
        let accepted_at = progress.accepted_by.as_deref().and_then(&started);
        let dates = [
            (RolloutStage::BmcChecked, progress.bmc_read),
            (RolloutStage::Checked, handover.checked),
            (RolloutStage::Accepted, accepted_at),
        ];
        let mut standing = Self {
            name: device.name.clone(),
            role: device.role,
            unit: device.unit,
            stage: progress.stage,
            is_ready: handover.blockers.is_empty(),
            findings: Vec::new(),
            missing: Vec::new(),
            step: next_step(handover, &changes, &started),
            accepted_by: progress.accepted_by.clone(),
            sufficient_runs: progress.sufficient_runs.clone(),
            checklist: progress.checklist.clone(),
            renewed: progress.renewed,
            reached: BTreeMap::new(),
            off_at: off_at(handover, &changes, &started),
            open_change: open_change(handover, &changes, journal),
        };
        for (stage, time) in dates {
            if let Some(time) = time.filter(|_| stage <= progress.stage) {
                standing.reached.insert(stage, time);
            }
        }
        for blocker in &handover.blockers {
            let for_new_machine = blocker.for_new_machine();
            standing.add_blocker(for_new_machine.as_ref().unwrap_or(blocker), &started);
        }
        standing
    }

    /// Whether a pass in this run is one by which it is accepted.
    pub(super) fn is_accepted_in(&self, run: &String) -> bool {
        self.accepted_by.as_ref() == Some(run) || self.sufficient_runs.contains(run)
    }

    fn add_blocker(&mut self, blocker: &Blocker, started: impl Fn(&str) -> Option<Timestamp>) {
        let (Some(run), Some(check)) = (&blocker.run, blocker.check) else {
            self.missing.push(MissingRun::of(blocker));
            return;
        };
        // A test that an unfinished run has yet to do is no fault.
        if matches!(blocker.retest, Retest::Resume(_))
            && blocker.status == Status::Unknown
            && !check.is_preflight()
        {
            let why = MissingRun::rest_of(run);
            if !self.missing.contains(&why) {
                self.missing.push(why);
            }
            return;
        }
        let is_void = check == check_ids::IDENTITY_REPLACED;
        let since = started(run).max(self.renewed.filter(|_| is_void));
        // A preflight check means the same in any stage, and one new part voids every stage.
        let is_same_fault = |known: &&mut OpenFinding| {
            known.check == check.as_str()
                && known.neighbour == blocker.neighbour
                && (is_void || known.subject == blocker.subject)
                && (is_void || check.is_preflight() || known.stage == blocker.stage)
        };
        if let Some(known) = self.findings.iter_mut().find(is_same_fault) {
            known.since = known.since.min(since);
            known.leak |= blocker.is_leak;
            return;
        }
        self.findings.push(OpenFinding {
            check: check.to_string(),
            status: blocker.status,
            run: run.clone(),
            stage: blocker.stage.clone().filter(|_| !is_void),
            neighbour: blocker.neighbour.clone(),
            subject: blocker.subject.clone().filter(|_| !is_void),
            locations: blocker.locations.clone(),
            expected: blocker.expected.clone(),
            observed: blocker.observed.clone(),
            message: blocker.message.clone(),
            remedy: blocker.remedy.clone(),
            leak: blocker.is_leak,
            since,
            retest: blocker.retest_command(self.name.as_str()),
        });
    }
}

/// What the runs leave to do. A retest would be in vain while the BMC lacks its pinned servers, so
/// `bmc apply` comes first, unless it has been tried since the run that found them missing.
fn next_step(
    handover: &Handover<'_>,
    changes: &ChangeHistory,
    started: impl Fn(&str) -> Option<Timestamp>,
) -> Option<Step> {
    let mut latest_first = changes.0.iter().rev();
    let last_try = latest_first.find(|change| change.command.is(Intent::BmcApply));
    let lacks_servers = |blocker: &Blocker| {
        let check = blocker.check;
        let found = blocker.run.as_deref().and_then(&started);
        check.is_some_and(|check| check_ids::OF_BMC_SERVERS.contains(&check))
            && blocker.status == Status::Fail
            && blocker.neighbour.is_none()
            && !blocker.is_of_earlier_machine
            && found > last_try.map(|change| change.touched)
    };
    let may_be_written = !handover.device.role.is_facility_equipment();
    if may_be_written && handover.blockers.iter().any(lacks_servers) {
        return Some(Step::ApplyBmcSettings);
    }
    Step::after_runs(handover)
}

/// When a run found the host off, or `power off` switched it off, if nothing later says otherwise.
fn off_at(
    handover: &Handover<'_>,
    changes: &ChangeHistory,
    started: impl Fn(&str) -> Option<Timestamp>,
) -> Option<Timestamp> {
    let blockers = handover.blockers.iter();
    let found_off =
        blockers.filter(|blocker| blocker.shows_host_off() && blocker.run >= handover.run);
    let mut off_at = found_off
        .filter_map(|blocker| started(blocker.run.as_ref()?))
        .max();

    for change in changes.0.iter().filter(|change| change.is_done()) {
        if Some(change.touched) < off_at.max(handover.checked) {
            continue;
        }
        match change.command.intent() {
            // Whoever made an emergency stop had a reason, so only a new preflight leads on.
            Some(Intent::Off) if change.command == ChangeCommand::new(Intent::Off, true) => {
                off_at = None;
            }
            Some(Intent::Off) => off_at = Some(change.touched),
            Some(
                Intent::On | Intent::Restart | Intent::Cycle | Intent::AcCycle | Intent::Provision,
            ) => {
                off_at = None;
            }
            _ => {}
        }
    }
    off_at
}

/// The unfinished change, unless a preflight has since shown what it left behind. An unfinished
/// flash is forgotten only once that preflight has passed.
fn open_change(
    handover: &Handover<'_>,
    changes: &ChangeHistory,
    journal: &[JournalEntry],
) -> Option<OpenChange> {
    let change = OpenChange::find(changes, journal)?;
    let is_read_since = handover.checked > Some(change.touched);
    let has_passed = handover.progress.stage >= RolloutStage::Checked;
    let is_outdated = is_read_since && (has_passed || !change.is_firmware());
    (!is_outdated).then_some(change)
}

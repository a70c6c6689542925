//! Whether a device is ready to be handed over, and if not, why. `readiness/` works it out.

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::Serialize;

use super::blocker::Blocker;
use super::measured::Measured;
use super::progress::Progress;
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::finding::{Status, Verdict};
use crate::model::text::{list, printable};

/// How many checks the reason for draining a device names.
const MOST_NAMED_CHECKS: usize = 3;

/// The state of one device after all its runs, which `bringup export` gives to other systems.
#[derive(Serialize)]
pub struct Handover<'a> {
    #[serde(skip)]
    pub device: &'a Device,
    /// Why the device must be drained, and how to test it again. None if it is ready.
    pub reason: Option<String>,
    pub verdict: Verdict,
    /// All that stands against the device, the worst first.
    pub blockers: Vec<Blocker>,
    /// The command that retests the first of the blockers.
    pub retest: Option<String>,
    /// The id of the run that holds the device's latest whole preflight.
    pub run: Option<String>,
    /// When that run began.
    pub checked: Option<Timestamp>,
    /// Whether it passed its latest acceptance run, owes no test, has not been reinstalled, has
    /// passed any playbook that the site requires, and is in a rack whose checklist is attested.
    pub is_accepted: bool,
    /// Whether it has been installed since its latest acceptance run.
    pub is_reinstalled: bool,
    #[serde(skip)]
    pub measured: Measured,
    #[serde(skip)]
    pub progress: Progress,
}

impl<'a> Handover<'a> {
    /// A device with these blockers, of which nothing else is known yet.
    pub(super) fn new(device: &'a Device, mut blockers: Vec<Blocker>) -> Self {
        blockers.sort_by_key(|blocker| std::cmp::Reverse(blocker.status));
        let statuses = blockers.iter().map(|blocker| blocker.status);
        let name = device.name.as_str();
        let mut handover = Self {
            device,
            reason: None,
            verdict: Verdict::of(statuses.chain([Status::Pass])),
            retest: blockers.first().map(|first| first.retest_command(name)),
            blockers,
            run: None,
            checked: None,
            is_accepted: false,
            is_reinstalled: false,
            measured: Measured::default(),
            progress: Progress::default(),
        };
        handover.reason = handover.reason_for(name);
        handover
    }

    /// Each check that does not pass.
    pub fn problems(&self) -> IndexSet<(CheckId, Status)> {
        let blockers = self.blockers.iter();
        blockers
            .filter_map(|blocker| Some((blocker.check?, blocker.status)))
            .collect()
    }

    /// The reason, with `devices` in its command, so that it can speak for several that share it.
    pub fn reason_for(&self, devices: &str) -> Option<String> {
        let first = self.blockers.first()?;
        let command = first.retest_command(devices);
        let message = printable(&first.message);
        let Some(run) = &first.run else {
            return Some(format!("{message}; run: {command}"));
        };

        let mut checks = IndexSet::new();
        for blocker in &self.blockers {
            if blocker.run == first.run && blocker.neighbour == first.neighbour {
                checks.extend(blocker.check);
            }
        }
        let mut what = list(checks.iter().take(MOST_NAMED_CHECKS));
        if let Some(neighbour) = &first.neighbour {
            what += &format!(" on {neighbour}");
        }
        let verdict = self.verdict;
        Some(format!(
            "{verdict} in run {run} ({what}: {message}); retest with: {command}"
        ))
    }
}

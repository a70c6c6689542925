//! What a drift run compares each device with: which earlier runs, and which intended changes.

use jiff::{SignedDuration, Timestamp};

use crate::drift::{self, DriftReference, DriftSource, IntendedValue, ReachedValue, ReachedValues};
use crate::model::check_ids::{DRIFT_BIOS, DRIFT_FIRMWARE, DRIFT_SOFTWARE};
use crate::model::units::Seconds;
use crate::plan::journal::{ChangeHistory, JournalledChange};
use crate::plan::{Goal, bios};
use crate::run::{Purpose, Run};

/// How many of a device's runs are searched for what the latest could not read.
pub const MOST_RUNS: usize = 30;
/// How soon after an install a reading must come, for its software to be put down to the install.
/// It allows for a daily drift that misses one day.
pub const READ_INSTALL_WITHIN: SignedDuration = SignedDuration::from_hours(48);

/// Why the run named with `--since` cannot be compared with.
#[derive(Debug, PartialEq)]
pub enum UnfitReference {
    /// One of the two runs is simulated, and the other is not.
    MixesSimulatedAndReal,
    NotEarlier,
}

/// Checks a reference that the user named.
pub fn check_named(reference: &Run, run: &Run) -> Result<(), UnfitReference> {
    if reference.simulated != run.simulated {
        Err(UnfitReference::MixesSimulatedAndReal)
    } else if !is_earlier(&reference.id, run) {
        Err(UnfitReference::NotEarlier)
    } else {
        Ok(())
    }
}

/// Whether the run with this id began before `run`. Ids sort by time.
pub fn is_earlier(id: &str, run: &Run) -> bool {
    id < run.id.as_str()
}

/// Whether an earlier run can be a reference. A drift run that was killed before it had saved its
/// comparison told nobody what it saw, so comparing with it would hide a change.
pub fn can_be_reference(earlier: &Run, saved_its_comparison: bool) -> bool {
    earlier.purpose != Purpose::Drift || saved_its_comparison
}

/// Whether `earlier` is an acceptance run that measured any of the devices of `run`.
pub fn has_figures_for(earlier: &Run, run: &Run) -> bool {
    let mut devices = earlier.devices.iter();
    earlier.acceptance.is_some() && devices.any(|device| run.has_target(&device.name))
}

/// Builds one device's reference from its earlier runs, newest first. The latest run that covered
/// the device supplies what it read, and older runs fill in what it could not read.
pub struct ReferenceSearch {
    before: DriftReference,
    /// When the run being compared began.
    until: Timestamp,
    /// When the oldest run that supplied anything began.
    since: Timestamp,
    /// When the newest such run began.
    latest: Option<Timestamp>,
    runs_read: usize,
}

impl ReferenceSearch {
    /// Starts a search on behalf of `run`.
    pub fn new(run: &Run) -> Self {
        Self {
            before: DriftReference::default(),
            until: run.started,
            since: run.started,
            latest: None,
            runs_read: 0,
        }
    }

    /// Whether an older run is needed to have something to compare all of `present` with.
    pub fn needs_more(&self, present: &[DriftSource]) -> bool {
        self.runs_read == 0 || (self.runs_read < MOST_RUNS && !self.before.known.covers(present))
    }

    /// Takes in the next older run, with each of its readings of the device, newest first.
    pub fn add_run(&mut self, run: &Run, readings: &[Vec<DriftSource>]) {
        self.runs_read += 1;
        let mut supplied_something = false;
        for reading in readings {
            supplied_something |= self.before.known.fill(reading);
        }
        if supplied_something {
            self.before.runs.push(run.id.clone());
            self.since = run.started;
            self.latest.get_or_insert(run.started);
            let seconds = self.until.duration_since(run.started).as_secs();
            self.before
                .elapsed
                .get_or_insert(Seconds(seconds.max(0) as f64));
        }
    }

    /// The latest install that was finished between the reference and the run being compared.
    pub fn install<'c>(&self, changes: &'c ChangeHistory) -> Option<&'c JournalledChange> {
        let mut installs = changes.installs();
        let install = installs.rfind(|install| install.touched <= self.until)?;
        (install.is_done() && install.touched >= self.since).then_some(install)
    }

    /// Ends the search. `present` is the reading that is to be compared.
    pub fn finish(mut self, present: &[DriftSource], meanwhile: Meanwhile<'_>) -> DriftReference {
        let mut reached = ReachedValues::default();
        for value in meanwhile.reached {
            reached.add(value);
        }
        let span = self.latest.unwrap_or(self.until)..=self.until;
        for change in &meanwhile.changes.0 {
            if span.contains(&change.touched) {
                add_read_back(&mut reached, change, present);
            }
        }
        if let Some(install) = self.install(meanwhile.changes) {
            let is_first_reading = drift::shows_software(present)
                && self.until.duration_since(install.touched) <= READ_INSTALL_WITHIN;
            let reading = match &meanwhile.after_install {
                Some(reading) => reading,
                None if is_first_reading => present,
                None => &[],
            };
            reached.add_installed(&self.before, reading, (&install.id, install.touched));
        }

        self.before.intended = intended_values(meanwhile.changes, &reached, self.since, self.until);
        self.before.accepted_in = meanwhile.accepted_in;
        reached.apply(&mut self.before, present, self.until);
        self.before
    }
}

/// What has happened to a device between its reference and the run being compared.
pub struct Meanwhile<'a> {
    pub changes: &'a ChangeHistory,
    /// What the latest drift run with the same reference had seen the device reach.
    pub reached: Vec<ReachedValue>,
    /// The first saved reading of its software after [`ReferenceSearch::install`].
    pub after_install: Option<Vec<DriftSource>>,
    /// Its latest finished acceptance run.
    pub accepted_in: Option<String>,
}

/// Adds the firmware versions and BIOS settings that a change has seen in force.
fn add_read_back(reached: &mut ReachedValues, change: &JournalledChange, present: &[DriftSource]) {
    let by = (change.id.as_str(), change.touched);
    for goal in change.reached_goals() {
        match goal {
            Goal::Running(upgrades) | Goal::ByHand { upgrades, .. } => {
                // A switch tray's operating system is flashed too.
                let checks = [DRIFT_FIRMWARE, DRIFT_SOFTWARE];
                for upgrade in upgrades {
                    if let Some(from) = &upgrade.from
                        && upgrade.is_change()
                    {
                        reached.forget_other_views(from, change.touched);
                    }
                    reached.add_written(present, &checks, (&upgrade.part, &upgrade.to), by);
                }
            }
            Goal::BiosPending(settings) | Goal::BiosApplied(settings) => {
                let is_applied = matches!(goal, Goal::BiosApplied(_));
                for setting in settings {
                    if is_applied || setting.only_cancels_pending() {
                        let to = bios::value_text(&setting.to);
                        reached.add_written(present, &[DRIFT_BIOS], (&setting.name, &to), by);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The firmware versions and BIOS settings that the changes between two times set out to reach. A
/// change that was left waiting for a boot counts however long ago it was made. A value that has
/// since given way to another of `reached` is no longer intended.
fn intended_values(
    changes: &ChangeHistory,
    reached: &ReachedValues,
    since: Timestamp,
    until: Timestamp,
) -> Vec<IntendedValue> {
    let mut intended = Vec::new();
    for change in &changes.0 {
        let is_recent_or_waiting = change.touched >= since || !change.staged().is_empty();
        if !is_recent_or_waiting || change.began > until {
            continue;
        }
        let mut add = |name: &String, to: String| {
            if reached.supersede(name, &to, change.touched) {
                return;
            }
            intended.push(IntendedValue {
                name: name.clone(),
                to,
                change: change.id.clone(),
            });
        };
        for upgrade in change.flashed().flat_map(|flash| &flash.upgrades) {
            add(&upgrade.part, upgrade.to.clone());
        }
        for goal in &change.goals {
            if let Goal::BiosPending(settings) | Goal::BiosApplied(settings) = goal {
                for setting in settings {
                    add(&setting.name, bios::value_text(&setting.to));
                }
            }
        }
    }
    intended
}

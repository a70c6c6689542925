//! The runs on which the devices' readiness rests. Any other run can be deleted.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use super::problem::{Origin, Problem};
use crate::model::name::Name;

/// The runs without which some device would be judged differently.
#[derive(Default)]
pub struct Grounds {
    /// The ids of the runs that are needed in any case, each with the devices that need it.
    pub runs: HashMap<String, BTreeSet<Name>>,
    /// For each run that has been retested, the runs without which something in it would stand.
    pub retests: HashMap<String, BTreeSet<String>>,
}

/// Gathers the [`Grounds`] while the runs are searched.
#[derive(Default)]
pub(super) struct GroundsLog(RefCell<Grounds>);

impl GroundsLog {
    /// Notes that the device's readiness rests on a run.
    pub fn needs(&self, device: &Name, run: &str) {
        let runs = &mut self.0.borrow_mut().runs;
        runs.entry(run.into()).or_default().insert(device.clone());
    }

    /// Notes that the run `retest` settles something in `run`.
    pub fn settles(&self, retest: &str, run: &str) {
        let retests = &mut self.0.borrow_mut().retests;
        retests.entry(run.into()).or_default().insert(retest.into());
    }

    /// Notes the runs of the problems that stand against a device.
    pub fn add_standing(&self, device: &Name, problems: &[Problem]) {
        let needs = |run: &str| self.needs(device, run);
        // A daily drift finds the same change every day. The first run says since when it has
        // stood, and whatever settles the last one settles those in between.
        let mut series: HashMap<_, BTreeSet<&str>> = HashMap::new();
        for problem in problems {
            let Origin::DriftChange(change) = &problem.origin else {
                needs(&problem.run.id);
                continue;
            };
            let runs = series.entry(change.identity()).or_default();
            runs.insert(&problem.run.id);
            if let Some(reading) = &change.last_shown_in {
                self.settles(reading, &problem.run.id);
            }
        }
        for runs in series.values() {
            for run in runs.first().into_iter().chain(runs.last()) {
                needs(run);
            }
        }
    }

    /// All that has been noted.
    pub fn take(&self) -> Grounds {
        self.0.take()
    }
}

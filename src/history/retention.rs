//! Which saved runs must stay when old ones are pruned, and why.
//!
//! A run stays for a [`KeepReason`] of its own, or because another run that stays needs it: a
//! failed run that is tagged needs the run that retested it, or its failure would stand again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::readiness::Grounds;

/// Why a run is kept. Each has names that go with it, such as tags or devices. Its name in snake
/// case is the `reason` in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeepReason {
    /// It is not old enough to go.
    Recent,
    Tag,
    /// A waiver that has not ended was granted in it.
    Waiver,
    /// It is in a signed record.
    Signed,
    /// A process is working on it, or may be.
    InUse,
    /// It is an acceptance run that has not finished.
    Resumable,
    /// It is the last to have read a device before a change that has not finished.
    UnfinishedChange,
    /// Whether a device is ready or accepted follows from it, or would once a waiver has ended.
    Readiness,
    /// It clears a failure of another run that stays, or repeats that run's tests.
    Retest,
    /// A rerun that stays has repeated it.
    Repeated,
    /// `provision` refuses to erase a machine because of it.
    Accepted,
    /// It has the last reading of a device's leak detectors, which `accept` goes by.
    LeakReading,
    /// The next drift run compares with it, or learns from it what was intended.
    DriftReference,
    /// `acknowledge` and `trust accept` go by it.
    LatestReading,
    /// It could have gone by the time of the removal, but the plan that was approved kept it.
    NotPlanned,
}

/// The reasons for which one run is kept, each with its names.
pub type KeepReasons = BTreeMap<KeepReason, BTreeSet<String>>;

/// The runs that stay, by their ids.
#[derive(Default)]
pub struct Retention {
    kept: HashMap<String, KeepReasons>,
    /// For each run, the runs that must stay if it does.
    needs: HashMap<String, BTreeSet<(String, KeepReason)>>,
}

impl Retention {
    /// Keeps a run.
    pub fn keep(&mut self, run: &str, reason: KeepReason) -> &mut BTreeSet<String> {
        let reasons = self.kept.entry(run.into()).or_default();
        reasons.entry(reason).or_default()
    }

    /// Keeps a run on behalf of the tag, device or other thing with this name.
    pub fn keep_for(&mut self, run: &str, reason: KeepReason, name: impl ToString) {
        self.keep(run, reason).insert(name.to_string());
    }

    /// Keeps `needed` if `run` is kept.
    pub fn keep_with(&mut self, run: &str, needed: &str, reason: KeepReason) {
        let needs = self.needs.entry(run.into()).or_default();
        needs.insert((needed.into(), reason));
    }

    /// Keeps the runs on which the devices' readiness rests.
    pub fn keep_grounds(&mut self, grounds: Grounds) {
        for (run, devices) in grounds.runs {
            let names = self.keep(&run, KeepReason::Readiness);
            names.extend(devices.iter().map(ToString::to_string));
        }
        for (run, retests) in grounds.retests {
            for retest in retests {
                self.keep_with(&run, &retest, KeepReason::Retest);
            }
        }
    }

    /// Every run that stays. One that stays only for the sake of others has their ids as its names.
    pub fn finish(mut self) -> HashMap<String, KeepReasons> {
        let mut for_others: HashMap<String, KeepReasons> = HashMap::new();
        let mut unvisited: Vec<String> = self.kept.keys().cloned().collect();
        while let Some(run) = unvisited.pop() {
            for (needed, reason) in self.needs.remove(&run).unwrap_or_default() {
                if !self.kept.contains_key(&needed) {
                    let reasons = for_others.entry(needed.clone()).or_default();
                    reasons.entry(reason).or_default().insert(run.clone());
                    unvisited.push(needed);
                }
            }
        }
        self.kept.extend(for_others);
        self.kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_stays_keeps_others() {
        let mut retention = Retention::default();
        retention.keep_for("tagged", KeepReason::Tag, "pilot");
        retention.keep_with("tagged", "retest", KeepReason::Retest);
        retention.keep_with("retest", "first", KeepReason::Repeated);
        retention.keep_with("first", "retest", KeepReason::Retest);
        retention.keep_with("old", "other", KeepReason::Retest);

        let kept = retention.finish();
        let ids: BTreeSet<&str> = kept.keys().map(String::as_str).collect();
        assert_eq!(ids, ["first", "retest", "tagged"].into());
        assert!(kept["first"][&KeepReason::Repeated].contains("retest"));
    }
}

//! What `status` keeps of each large run, so that a change in one rack does not cost judging the
//! others again. Each summary holds only for the very files and the very program that made it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::history::readiness::CondensedReport;
use crate::model::finding::{Status, Verdict};
use crate::model::name::Name;
use crate::store::{RunFolder, Store, StoreError, SummaryOf};

type Result<T> = std::result::Result<T, StoreError>;

/// The summaries of the runs of one side of the state folder.
pub struct RunSummaries {
    store: Store,
    /// The stamp of this build of bringup.
    program: String,
    /// The stamp of each run's files, from before this process first read them.
    stamps: RefCell<HashMap<String, String>>,
    /// The runs whose evidence has counted.
    used: RefCell<HashSet<String>>,
}

/// A summary, with the stamps of what it was made from.
#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    stamp: String,
    summary: T,
}

/// A saved report without the findings that are in order, which are nearly all of it.
#[derive(Serialize, Deserialize)]
struct ReportedProblems {
    #[serde(deserialize_with = "only_problems")]
    findings: Vec<Value>,
    devices: Vec<DeviceProblems>,
}

#[derive(Serialize, Deserialize)]
struct DeviceProblems {
    name: Name,
    verdict: Verdict,
    #[serde(deserialize_with = "only_problems")]
    findings: Vec<Value>,
}

fn only_problems<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Vec<Value>, D::Error> {
    let mut findings = Vec::<Value>::deserialize(input)?;
    findings.retain(|finding| {
        let status = Status::deserialize(&finding["status"]);
        !matches!(status, Ok(Status::Pass | Status::Skipped | Status::Warn))
    });
    findings.shrink_to_fit();
    Ok(findings)
}

impl RunSummaries {
    /// `program` is the stamp of this build.
    pub fn new(store: Store, program: String) -> Self {
        Self {
            store,
            program,
            stamps: RefCell::default(),
            used: RefCell::default(),
        }
    }

    /// The stamp of all of a run's files. It is taken once, so that a file which changes while it
    /// is being judged outdates the result.
    pub fn stamp(&self, folder: &RunFolder) -> Result<String> {
        if let Some(stamp) = self.stamps.borrow().get(&folder.id) {
            return Ok(stamp.clone());
        }
        let stamp = folder.whole_stamp()?;
        let mut stamps = self.stamps.borrow_mut();
        stamps.insert(folder.id.clone(), stamp.clone());
        Ok(stamp)
    }

    /// Notes that the run's evidence is about to count.
    pub fn note_use(&self, folder: &RunFolder) -> Result<()> {
        self.stamp(folder)?;
        self.used.borrow_mut().insert(folder.id.clone());
        Ok(())
    }

    /// Whether the evidence of the run with this id has counted.
    pub fn was_used(&self, run: &str) -> bool {
        self.used.borrow().contains(run)
    }

    /// What the run's evidence gave, if that has been kept.
    pub fn report(&self, folder: &RunFolder) -> Result<Option<CondensedReport>> {
        Ok(self.read(SummaryOf::Report(&folder.id), &self.stamp(folder)?))
    }

    /// Keeps what the run's evidence gave.
    pub fn save_report(&self, folder: &RunFolder, report: &CondensedReport) -> Result<()> {
        self.save(SummaryOf::Report(&folder.id), &self.stamp(folder)?, report);
        Ok(())
    }

    /// As much as `T` holds of the verdicts and the problems in the report that the run saved.
    /// None if it saved none, or that cannot be read.
    pub fn saved_problems<T: DeserializeOwned>(&self, folder: &RunFolder) -> Option<T> {
        let of = SummaryOf::Failures(&folder.id);
        let stamp = folder.outline_stamp().ok()?;
        if let Some(problems) = self.read(of, &stamp) {
            return Some(problems);
        }
        let problems: ReportedProblems = folder.saved_report().ok()??;
        self.save(of, &stamp, &problems);
        serde_json::from_value(serde_json::to_value(problems).ok()?).ok()
    }

    fn read<T: DeserializeOwned>(&self, of: SummaryOf<'_>, stamp: &str) -> Option<T> {
        let saved: Stamped<T> = self.store.summary(of)?;
        (saved.stamp == self.with_program(stamp)).then_some(saved.summary)
    }

    fn save(&self, of: SummaryOf<'_>, stamp: &str, summary: &impl Serialize) {
        let stamp = self.with_program(stamp);
        self.store.save_summary(of, &Stamped { stamp, summary });
    }

    fn with_program(&self, stamp: &str) -> String {
        format!("{} {stamp}", self.program)
    }
}

//! What `runs prune` removes and keeps, as a plan or once it is done.

use jiff::Timestamp;
use serde::Serialize;

use super::layout::{hanging, table};
use crate::history::retention::{KeepReason, KeepReasons};
use crate::model::SCHEMA;
use crate::model::range::fold;
use crate::model::text::{count, format_time, list, printable, size_in_words};
use crate::run::{Purpose, Run};

/// Without `-v`, more runs to remove than this are only counted.
const MOST_LISTED_RUNS: usize = 20;
/// A reason names no more runs than this.
const MOST_NAMED_RUNS: usize = 3;

/// The result of `runs prune`, and its JSON.
#[derive(Serialize)]
pub struct PrunePlan {
    schema: u32,
    /// True if nothing has been removed yet.
    dry_run: bool,
    /// Only runs that began before this are considered.
    older_than: Timestamp,
    pub removed: Vec<OldRun>,
    kept: Vec<OldRun>,
    /// How many runs are not old enough.
    recent: usize,
    /// The size of all the removed runs.
    bytes: u64,
}

/// A run that is old enough to be removed.
#[derive(Clone, Serialize)]
pub struct OldRun {
    #[serde(rename = "run")]
    pub id: String,
    command: Purpose,
    started: Timestamp,
    simulated: bool,
    bytes: u64,
    /// Why it is kept. Empty if it is removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<StatedReason>,
}

/// One reason for keeping a run.
#[derive(Clone, Serialize)]
pub struct StatedReason {
    reason: KeepReason,
    /// The tags, devices, records or runs that rely on it.
    names: Vec<String>,
    message: String,
}

impl PrunePlan {
    /// A plan with no runs yet.
    pub fn new(older_than: Timestamp, dry_run: bool) -> Self {
        Self {
            schema: SCHEMA,
            dry_run,
            older_than,
            removed: Vec::new(),
            kept: Vec::new(),
            recent: 0,
            bytes: 0,
        }
    }

    /// Adds the runs of one side of the state folder.
    pub fn add(&mut self, old_runs: Vec<OldRun>, recent: usize) {
        self.recent += recent;
        for run in old_runs {
            if run.reasons.is_empty() {
                self.bytes += run.bytes;
                self.removed.push(run);
            } else {
                self.kept.push(run);
            }
        }
    }
}

impl OldRun {
    /// A run that nothing keeps so far.
    pub fn new(id: &str, run: &Run, bytes: u64) -> Self {
        Self {
            id: id.into(),
            command: run.purpose,
            started: run.started,
            simulated: run.simulated,
            bytes,
            reasons: Vec::new(),
        }
    }

    /// Gives the run its reasons to stay.
    pub fn keep_for(&mut self, reasons: KeepReasons) {
        for (reason, names) in reasons {
            let names = Vec::from_iter(names);
            self.reasons.push(StatedReason {
                reason,
                message: describe(reason, &names),
                names,
            });
        }
    }

    fn kind(&self) -> String {
        let mark = if self.simulated { ", SIMULATED" } else { "" };
        format!("{}{mark}", self.command)
    }
}

fn describe(reason: KeepReason, names: &[String]) -> String {
    let devices = || fold(names);
    let runs = || match names.len() {
        ..=MOST_NAMED_RUNS => format!("run {}", list(names)),
        number => count(number, "run"),
    };
    match reason {
        KeepReason::Recent => "it is not old enough".into(),
        KeepReason::Tag => format!("it has the tag {}", list(names)),
        KeepReason::Waiver => format!("a waiver of {} was granted in it", devices()),
        KeepReason::Signed => format!("it was signed, as {}", printable(&list(names))),
        KeepReason::InUse => "another bringup is working on it, or may be".into(),
        KeepReason::Resumable => "it has not finished, and can be resumed".into(),
        KeepReason::UnfinishedChange => {
            format!("it shows {} before an unfinished change", devices())
        }
        KeepReason::Readiness => format!("the readiness of {} rests on it", devices()),
        KeepReason::Retest => format!("it is the retest of {}", runs()),
        KeepReason::Repeated => format!("it is repeated in {}", runs()),
        KeepReason::Accepted => format!("it accepted {}, which `provision` heeds", devices()),
        KeepReason::LeakReading => format!("it last read the leak detectors of {}", devices()),
        KeepReason::DriftReference => format!("the next drift of {} uses it", devices()),
        KeepReason::LatestReading => {
            format!("it has the latest log or keys of {}", devices())
        }
        KeepReason::NotPlanned => "the approved plan kept it".into(),
    }
}

/// The plan as text. `verbose` lists every run that is removed.
pub fn text(plan: &PrunePlan, verbose: bool) -> String {
    let mut blocks = Vec::new();
    if !plan.kept.is_empty() {
        let mut block = String::from("KEPT\n");
        for run in &plan.kept {
            block += &format!("  {}  {}\n", run.id, run.kind());
            for reason in &run.reasons {
                block += &hanging("    ", &reason.message);
            }
        }
        blocks.push(block);
    }
    if !plan.removed.is_empty() {
        let heading = if plan.dry_run { "TO REMOVE" } else { "REMOVED" };
        blocks.push(format!("{heading}\n{}", removed_runs(plan, verbose)));
    }
    blocks.push(summary(plan));
    blocks.join("\n")
}

fn removed_runs(plan: &PrunePlan, verbose: bool) -> String {
    if verbose || plan.removed.len() <= MOST_LISTED_RUNS {
        let runs = plan.removed.iter();
        let rows = runs.map(|run| [run.id.clone(), run.kind(), size_in_words(run.bytes)]);
        return table("  ", &[], rows);
    }
    let mut by_kind: indexmap::IndexMap<String, Vec<&OldRun>> = indexmap::IndexMap::new();
    for run in &plan.removed {
        by_kind.entry(run.kind()).or_default().push(run);
    }
    let rows = by_kind.into_iter().map(|(kind, runs)| {
        [
            count(runs.len(), "run"),
            kind,
            format!("{} to {}", runs[0].id, runs[runs.len() - 1].id),
            size_in_words(runs.iter().map(|run| run.bytes).sum()),
        ]
    });
    table("  ", &[], rows)
}

fn summary(plan: &PrunePlan) -> String {
    let cutoff = format_time(plan.older_than);
    let old = plan.removed.len() + plan.kept.len();
    if old == 0 {
        return format!("No run began before {cutoff}.\n");
    }
    let verb = if plan.dry_run {
        "Would remove"
    } else {
        "Removed"
    };
    format!(
        "{verb} {} of the {} from before {cutoff}, with {}. {} left in all.\n",
        plan.removed.len(),
        count(old, "run"),
        size_in_words(plan.bytes),
        count(plan.kept.len() + plan.recent, "run"),
    )
}

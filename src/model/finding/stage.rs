//! How one stage of an acceptance run went.

use std::fmt;

use serde::Serialize;

use super::status::Status;
use crate::model::name::Name;
use crate::model::range::fold;

/// The summary of one stage of an acceptance run.
#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    pub name: String,
    /// The name of its test. It is None for the survey that comes before the first stage.
    pub test: Option<String>,
    /// The worst of its findings.
    pub status: Status,
    /// The range of each metric, in words.
    pub figures: String,
    /// How the nodes fared. It is shown while the run goes on, and is not in the JSON.
    #[serde(skip)]
    pub tally: StageTally,
}

impl StageReport {
    /// The same stage, before anything is known of how it went.
    pub fn without_results(&self) -> Self {
        Self {
            name: self.name.clone(),
            test: self.test.clone(),
            status: Status::Skipped,
            figures: String::new(),
            tally: StageTally::default(),
        }
    }
}

/// How the nodes fared in one stage, for the progress line: "7 of 8 pass; a-n03 failed".
///
/// A stage's own status is `unknown` as soon as one node has dropped out, which says nothing of the
/// nodes that are still in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StageTally {
    /// How many nodes the stage applies to, including those that had dropped out.
    pub nodes: usize,
    /// How many of the nodes passed. A warning or a waived finding counts as a pass.
    pub passed: usize,
    /// The devices that failed in this stage. A switch tray or power shelf can be among them.
    pub failed: Vec<Name>,
    /// The devices whose result could not be established.
    pub unknown: Vec<Name>,
    /// The nodes that did not run, because they had dropped out in an earlier stage.
    pub dropped_out: Vec<Name>,
    /// The racks with a failure that is blamed on no one device.
    pub failed_racks: Vec<Name>,
    /// The racks with an unknown result that belongs to no one device.
    pub unknown_racks: Vec<Name>,
}

impl fmt::Display for StageTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.nodes > 0 {
            parts.push(format!("{} of {} pass", self.passed, self.nodes));
        }
        let groups = [
            (&self.failed, "failed"),
            (&self.failed_racks, "failed as a whole"),
            (&self.unknown, "unknown"),
            (&self.unknown_racks, "unknown as a whole"),
            (&self.dropped_out, "not run (dropped out earlier)"),
        ];
        for (names, result) in groups {
            if !names.is_empty() {
                parts.push(format!("{} {result}", fold(names)));
            }
        }
        if parts.is_empty() {
            return f.pad("no node takes part");
        }
        f.pad(&parts.join("; "))
    }
}

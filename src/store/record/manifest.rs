//! A record's manifest, and the names of its members.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::SCHEMA;
use crate::model::finding::{Report, Verdict};
use crate::model::order::Order;

pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const SIGNATURE: &str = "manifest.json.sig";
pub(super) const HTML_REPORT: &str = "report.html";
pub(super) const JSON_REPORT: &str = "report.json";
pub(super) const EVIDENCE: &str = "evidence.tar.gz";
/// Inside the evidence: the run's inputs as they were judged.
pub(super) const JUDGED_RUN: &str = "judged.json";
/// Inside the evidence: the run's annotations when it was signed.
pub(super) const ANNOTATIONS: &str = "remarks.json";

/// The file that is signed. It vouches for the others by their hashes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u32,
    /// The run's id, or the ids of several as a list.
    pub run: String,
    pub command: String,
    pub tool_version: String,
    pub signed: Timestamp,
    pub verdict: Verdict,
    pub simulated: bool,
    pub partial: bool,
    pub rejudged: bool,
    /// The three flags above, and any other caveats, in words.
    marks: Vec<String>,
    /// The order as the signing page shows it.
    #[serde(default, skip_serializing_if = "Order::is_empty")]
    pub order: Order,
    /// What had failed since, in runs that the signer had and left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_failures: Vec<String>,
    /// The runs of a record that has several. Each has its files below `runs/ID/`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<ManifestRun>,
    /// The sha256 of each other file of the record.
    pub(super) files: BTreeMap<String, String>,
}

/// What a manifest says of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ManifestRun {
    pub run: String,
    pub verdict: Verdict,
    pub rejudged: bool,
}

impl Manifest {
    /// The manifest of a record whose whole report is `report`. It lists no runs or files yet.
    pub(super) fn new(report: &Report, marks: Vec<String>, signed: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            run: report.run.clone(),
            command: report.command.to_string(),
            tool_version: report.tool_version.into(),
            signed,
            verdict: report.verdict,
            simulated: report.simulated,
            partial: report.partial,
            rejudged: report.rejudged,
            marks,
            order: report.paperwork.order.clone(),
            later_failures: report.paperwork.later_failures.clone(),
            runs: Vec::new(),
            files: BTreeMap::new(),
        }
    }

    /// The record's runs, whether it has one or several.
    pub fn each_run(&self) -> Vec<ManifestRun> {
        if !self.runs.is_empty() {
            return self.runs.clone();
        }
        vec![ManifestRun {
            run: self.run.clone(),
            verdict: self.verdict,
            rejudged: self.rejudged,
        }]
    }
}

/// The name of one of a run's members. A record of one run has them at its top.
pub(super) fn member_of_run(run: &str, name: &str, has_several_runs: bool) -> String {
    if has_several_runs {
        format!("runs/{run}/{name}")
    } else {
        name.to_owned()
    }
}

/// Parses a signed member, after checking its schema number.
pub(super) fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, String> {
    let malformed = |error| format!("{name}: {error}");
    let value: Value = serde_json::from_slice(bytes).map_err(malformed)?;
    let schema = &value["schema"];
    if *schema != SCHEMA {
        return Err(format!(
            "it has schema {schema}, and this bringup reads {SCHEMA}; upgrade bringup"
        ));
    }
    serde_json::from_value(value).map_err(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_manifest_round_trips(text in any_text(), signed in any_time(), flag: bool) {
            assert_round_trip(&Manifest {
                schema: SCHEMA,
                run: text.clone(),
                command: text.clone(),
                tool_version: text.clone(),
                signed,
                verdict: Verdict::Incomplete,
                simulated: flag,
                partial: flag,
                rejudged: flag,
                marks: vec![text.clone()],
                order: Order { number: Some(text.clone()), ..Order::default() },
                later_failures: vec![text.clone()],
                runs: vec![ManifestRun { run: text.clone(), verdict: Verdict::Fail, rejudged: flag }],
                files: [(text.clone(), text)].into(),
            });
        }
    }
}

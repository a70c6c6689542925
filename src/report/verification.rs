//! What `verify` found: three results that stand apart, and how two judgements differ.

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::layout::{coloured, hanging};
use crate::model::finding::{Status, Verdict};
use crate::model::text::{count, list, minute, printable};

/// Past this, the text says how many more there are.
const MOST_DIFFERENCES: usize = 20;

#[derive(Serialize)]
pub struct Verification {
    pub schema: u32,
    /// Whether the record can be trusted. `verdict` is the run's.
    pub result: Verdict,
    pub integrity: Step,
    pub signer: Step,
    pub judgement: Step,
    pub differences: Vec<String>,
    pub run: Option<String>,
    pub command: Option<String>,
    pub key: Option<String>,
    pub signed: Option<Timestamp>,
    pub signed_verdict: Option<Verdict>,
    pub signed_by_version: Option<String>,
    pub verdict: Option<Verdict>,
    pub tool_version: &'static str,
    pub waiver_count: usize,
    pub simulated: bool,
    pub partial: bool,
    pub rejudged: bool,
    pub marks: Vec<String>,
}

#[derive(Serialize)]
pub struct Step {
    pub status: Status,
    message: String,
}

impl Step {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}

impl Default for Verification {
    fn default() -> Self {
        let [integrity, signer, judgement] =
            [(); 3].map(|()| Step::new(Status::Unknown, "not checked"));
        let (differences, run, key, signed, signed_verdict, signed_by_version) = Default::default();
        let (verdict, waiver_count, simulated, partial, rejudged, marks) = Default::default();
        let (schema, result, tool_version) = (
            crate::model::SCHEMA,
            Verdict::Incomplete,
            env!("CARGO_PKG_VERSION"),
        );
        Self {
            schema,
            result,
            integrity,
            signer,
            judgement,
            differences,
            run,
            command: None,
            key,
            signed,
            signed_verdict,
            signed_by_version,
            verdict,
            tool_version,
            waiver_count,
            simulated,
            partial,
            rejudged,
            marks,
        }
    }
}

impl Verification {
    pub fn text(&self, verbose: bool) -> String {
        let mut text: String = self
            .marks
            .iter()
            .map(|mark| coloured(Status::Warn, &printable(mark)) + "\n")
            .collect();
        text.extend((!text.is_empty()).then_some('\n'));
        for (name, step) in [
            ("Integrity", &self.integrity),
            ("Signer", &self.signer),
            ("Judged again", &self.judgement),
        ] {
            text += &format!(
                "{name:<13} {} {}\n",
                coloured(step.status, &format!("{:<8}", step.status)),
                printable(&step.message)
            );
        }
        let shown = if verbose {
            usize::MAX
        } else {
            MOST_DIFFERENCES
        };
        text.extend(
            self.differences
                .iter()
                .take(shown)
                .map(|difference| hanging("  ", difference)),
        );
        text.extend((self.differences.len() > shown).then(|| {
            format!(
                "  and {} more; -v lists them\n",
                self.differences.len() - shown
            )
        }));
        let stamp =
            |verdict: Verdict| coloured(verdict.into(), &verdict.to_string().to_uppercase());
        if let (Some(run), Some(signed), Some(verdict), Some(version)) = (
            &self.run,
            self.signed,
            self.signed_verdict,
            &self.signed_by_version,
        ) {
            text += &format!(
                "\nRun {} ({}) was signed at {} as {}, by bringup {}.\n",
                printable(run),
                printable(self.command.as_deref().unwrap_or("")),
                minute(signed),
                stamp(verdict),
                printable(version)
            );
        }
        let waivers = if self.waiver_count > 0 {
            format!(", with {}", count(self.waiver_count, "waived finding"))
        } else {
            String::new()
        };
        text.extend(self.verdict.map(|verdict| {
            format!(
                "This bringup, {}, judges it {}{waivers}.\n",
                self.tool_version,
                stamp(verdict)
            )
        }));
        text + match self.result {
            Verdict::Pass => "The record is sound.\n",
            Verdict::Incomplete => "The record is whole, but anyone could have signed it.\n",
            Verdict::Fail => "Do not rely on this record.\n",
        }
    }
}

/// Between two reports as JSON. Wording may change between versions, so only results and values are compared.
pub fn differences(signed: &Value, now: &Value) -> Vec<String> {
    let (signed, now) = (results(signed), results(now));
    let keys: IndexSet<&String> = signed.keys().chain(now.keys()).collect();
    let said = |results: &IndexMap<String, Vec<String>>, key: &String| {
        results.get(key).map_or("nothing".into(), list)
    };
    let differing = keys
        .into_iter()
        .filter(|key| signed.get(*key) != now.get(*key));
    differing
        .map(|key| {
            format!(
                "{key}: signed as {}, and now {}",
                said(&signed, key),
                said(&now, key)
            )
        })
        .collect()
}

fn results(report: &Value) -> IndexMap<String, Vec<String>> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    fn words<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
        let shown = values
            .into_iter()
            .filter(|value| !value.is_null())
            .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
        shown.collect::<Vec<_>>().join(" ")
    }
    let mut results: IndexMap<String, Vec<String>> = IndexMap::new();
    let mut add = |key: String, value: String| results.entry(key).or_default().push(value);
    ["verdict", "simulated", "partial", "rejudged"]
        .into_iter()
        .for_each(|key| add(key.into(), words([&report[key]])));
    for place in items(&report["racks"]).chain(items(&report["devices"])) {
        add(
            words([&place["name"]]),
            words([&place["verdict"], &place["serial"]]),
        );
    }
    let own = items(&report["devices"]).flat_map(|device| {
        items(&device["findings"]).map(|finding| (words([&device["name"]]), finding))
    });
    for (place, finding) in own
        .chain(items(&report["findings"]).map(|finding| (words(items(&finding["racks"])), finding)))
    {
        let what = words(["stage", "check", "subject"].map(|key| &finding[key]));
        add(
            format!("{place} {what}"),
            words([&finding["status"], &finding["observed"]]),
        );
    }
    results
}

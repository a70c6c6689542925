//! Compares the report in a signed record with a fresh judgement of the same evidence.
//!
//! Both are taken as JSON, because another version of bringup may have written the signed one. Only
//! results and observed values are compared, since messages may be reworded between versions.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::model::json::Walk;
use crate::model::text::list;

/// The top-level keys of a report that must not differ.
const COMPARED_KEYS: [&str; 4] = ["verdict", "simulated", "partial", "rejudged"];

/// A sentence for each result that differs between two reports.
pub fn differences(signed: &Value, current: &Value) -> Vec<String> {
    let signed = Results::of(signed);
    let current = Results::of(current);
    let subjects: IndexSet<&String> = signed.0.keys().chain(current.0.keys()).collect();

    let mut differences = Vec::new();
    for subject in subjects {
        if signed.0.get(subject) != current.0.get(subject) {
            let was = signed.describe(subject);
            let now = current.describe(subject);
            differences.push(format!("{subject}: signed as {was}, and now {now}"));
        }
    }
    differences
}

/// A report's results, by what they are about. For example, `a-n01 gpu.count` may map to `pass 8`.
/// Several findings can be about the same thing.
#[derive(Default)]
struct Results(IndexMap<String, Vec<String>>);

impl Results {
    fn of(report: &Value) -> Self {
        let racks = report["racks"].items();
        let devices = report["devices"].items();

        let mut results = Self::default();
        for key in COMPARED_KEYS {
            results.add(key.to_owned(), join_values([&report[key]]));
        }
        for place in racks.iter().chain(devices) {
            let name = join_values([&place["name"]]);
            results.add(name, join_values([&place["verdict"], &place["serial"]]));
        }
        for device in devices {
            let name = join_values([&device["name"]]);
            for finding in device["findings"].items() {
                results.add_finding(&name, finding);
            }
        }
        for finding in report["findings"].items() {
            let rack_names = join_values(finding["racks"].items());
            results.add_finding(&rack_names, finding);
        }
        results
    }

    fn add_finding(&mut self, place: &str, finding: &Value) {
        let subject = join_values([&finding["stage"], &finding["check"], &finding["subject"]]);
        let result = join_values([&finding["status"], &finding["observed"]]);
        self.add(format!("{place} {subject}"), result);
    }

    fn add(&mut self, subject: String, result: String) {
        self.0.entry(subject).or_default().push(result);
    }

    fn describe(&self, subject: &str) -> String {
        match self.0.get(subject) {
            Some(results) => list(results),
            None => "nothing".to_owned(),
        }
    }
}

/// Joins values with spaces. Strings lose their quotes, and `null` is left out.
fn join_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut words = Vec::new();
    for value in values {
        match value {
            Value::Null => {}
            Value::String(text) => words.push(text.clone()),
            other => words.push(other.to_string()),
        }
    }
    words.join(" ")
}

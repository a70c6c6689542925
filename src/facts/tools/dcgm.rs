//! Parses the JSON of `dcgmi diag -j`, versions 3 and 4, and of `dcgmi health -c -j`.

use serde_json::Value;

use super::embedded_json::first_json_object;
use crate::facts::json::Lenient;
use crate::model::json::Walk;

/// The names under which different versions of DCGM put their report.
const REPORT_KEYS: [&str; 2] = ["DCGM Diagnostic", "DCGM GPU Diagnostic"];

/// The report of one run of `dcgmi diag`.
#[derive(Debug, Default)]
pub struct Diagnosis {
    pub results: Vec<DcgmResult>,
    /// Why the diagnostic did not run, or why its report may be incomplete.
    pub error: Option<String>,
}

/// The result of one DCGM test, for some GPUs or for the whole node.
#[derive(Debug)]
pub struct DcgmResult {
    /// The test's name.
    pub test: String,
    /// Whether the test checks the software set-up, and so says nothing about the hardware.
    pub is_deployment: bool,
    /// The indexes of the GPUs that the result is about. Empty if it names none.
    pub gpus: Vec<usize>,
    /// `Pass`, `Fail`, `Warn`, `Skip` or `Not Run`, or `no status` if the report gives none.
    pub status: String,
    /// DCGM's messages about what went wrong.
    pub warnings: Vec<String>,
}

/// Parses the output of `dcgmi diag -j`. `None` if the text is not that.
pub fn parse(text: &str) -> Option<Diagnosis> {
    let json = first_json_object(text)?;
    let report = REPORT_KEYS.into_iter().find_map(|key| json.get(key))?;

    let mut error = report["runtime_error"].scalar();
    if error.is_none() && !report["test_categories"].is_array() {
        error = Some("the report has no test_categories".into());
    }

    // The report may itself be the list of categories.
    let categories = report["test_categories"].items().iter();
    let mut results = Vec::new();
    for category in categories.chain(report.items()) {
        for test in category["tests"].items() {
            for entry in result_entries(test) {
                results.push(parse_result(category, test, entry));
            }
        }
    }
    Some(Diagnosis { results, error })
}

/// The entries that hold a test's results. There is always at least one.
fn result_entries(test: &Value) -> Vec<&Value> {
    let mut entries: Vec<&Value> = test["results"].items().iter().collect();
    // The summary can fail for a reason that belongs to no single GPU, so it counts as a further
    // result unless some GPU has the same status.
    if let Some(summary) = test.get("test_summary") {
        let status = &summary["status"];
        if !entries.iter().any(|entry| entry["status"] == *status) {
            entries.push(summary);
        }
    }
    // A test with no results must not vanish. It gets one with no status.
    if entries.is_empty() {
        entries.push(&Value::Null);
    }
    entries
}

fn parse_result(category: &Value, test: &Value, entry: &Value) -> DcgmResult {
    let status = entry["status"].scalar();
    DcgmResult {
        test: test["name"].scalar().unwrap_or_else(|| "unnamed".into()),
        is_deployment: category["category"] == "Deployment",
        gpus: gpu_indexes(entry),
        status: status.unwrap_or_else(|| "no status".into()),
        warnings: warnings(&entry["warnings"]),
    }
}

/// The GPUs that a result names. The key varies by version, and may hold a list such as `0,1,2`.
fn gpu_indexes(entry: &Value) -> Vec<usize> {
    let entity_group = entry["entity_group"].text().unwrap_or("GPU");
    if entity_group != "GPU" {
        return Vec::new();
    }
    let keys = ["entity_id", "gpu_id", "gpu_ids"];
    let Some(ids) = keys.into_iter().find_map(|key| entry[key].scalar()) else {
        return Vec::new();
    };
    let ids = ids.split(',');
    ids.filter_map(|id| id.trim().parse().ok()).collect()
}

/// Reads a result's warnings. Early versions give one text, and later ones a list of objects.
fn warnings(value: &Value) -> Vec<String> {
    if let Some(text) = value.scalar() {
        return vec![text];
    }
    let items = value.items().iter();
    items
        .filter_map(|item| item["warning"].scalar().or(item.scalar()))
        .collect()
}

/// The overall health, such as `Healthy`, in the output of `dcgmi health -c -j`.
pub fn health(text: &str) -> Option<String> {
    first_json_object(text)?["body"]["Overall Health"]["value"].scalar()
}

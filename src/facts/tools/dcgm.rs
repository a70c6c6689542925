//! `dcgmi diag -j`, versions 3 and 4, and `dcgmi health -c -j`.

use serde_json::Value;

use crate::facts::json::Lenient;
use crate::model::json::Walk;

#[derive(Debug, Default)]
pub struct Diagnosis {
    pub results: Vec<Outcome>,
    /// Why it did not run, or cannot be trusted to be whole.
    pub error: Option<String>,
}

#[derive(Debug)]
pub struct Outcome {
    pub test: String,
    /// A check of the software set-up, which says nothing of the hardware.
    pub is_deployment: bool,
    pub gpus: Vec<usize>,
    /// `Pass`, `Fail`, `Warn`, `Skip` or `Not Run`.
    pub status: String,
    pub warnings: Vec<String>,
}

pub fn parse(text: &str) -> Option<Diagnosis> {
    let report = super::json_in(text)?;
    let root = ["DCGM Diagnostic", "DCGM GPU Diagnostic"]
        .into_iter()
        .find_map(|name| report.get(name))?;
    let mut diagnosis = Diagnosis {
        error: root["runtime_error"].scalar(),
        ..Diagnosis::default()
    };
    if !root["test_categories"].is_array() {
        diagnosis
            .error
            .get_or_insert("the report has no test_categories".into());
    }
    for category in root["test_categories"].items().iter().chain(root.items()) {
        for test in category["tests"].items() {
            // The summary can fail for a reason that belongs to no one GPU.
            let is_repeat = |summary: &&Value| {
                test["results"]
                    .items()
                    .iter()
                    .any(|result| result["status"] == summary["status"])
            };
            let results: Vec<&Value> = test["results"]
                .items()
                .iter()
                .chain(test.get("test_summary").filter(|s| !is_repeat(s)))
                .collect();
            let results = if results.is_empty() {
                vec![&Value::Null]
            } else {
                results
            };
            diagnosis.results.extend(results.into_iter().map(|result| {
                Outcome {
                    test: test["name"].scalar().unwrap_or_else(|| "unnamed".into()),
                    is_deployment: category["category"] == "Deployment",
                    gpus: gpus(result),
                    status: result["status"]
                        .scalar()
                        .unwrap_or_else(|| "no status".into()),
                    warnings: warnings(&result["warnings"]),
                }
            }));
        }
    }
    Some(diagnosis)
}

fn gpus(result: &Value) -> Vec<usize> {
    let is_gpu = result["entity_group"]
        .text()
        .is_none_or(|group| group == "GPU");
    let ids = ["entity_id", "gpu_id", "gpu_ids"]
        .into_iter()
        .find_map(|key| result[key].scalar())
        .filter(|_| is_gpu);
    ids.iter()
        .flat_map(|ids| ids.split(','))
        .filter_map(|id| id.trim().parse().ok())
        .collect()
}

/// Text in early versions, and later a list of objects.
fn warnings(value: &Value) -> Vec<String> {
    let listed = value
        .items()
        .iter()
        .filter_map(|warning| warning["warning"].scalar().or(warning.scalar()));
    listed.chain(value.scalar()).collect()
}

/// The overall word, such as `Healthy`.
pub fn health(text: &str) -> Option<String> {
    super::json_in(text)?["body"]["Overall Health"]["value"].scalar()
}

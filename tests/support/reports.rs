//! Reading the JSON that bringup prints.

use serde_json::Value;

/// The statuses of a finding, with the most serious first.
const STATUSES: [&str; 6] = ["fail", "unknown", "warn", "waived", "pass", "skipped"];

/// The items of a JSON array. Any other value has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A JSON string's text. Any other value gives the empty string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// The text under `key` in each object of an array.
pub fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    items(list).map(|item| text(&item[key])).collect()
}

/// The text under each of an object's `keys`, joined by spaces.
pub fn fields(object: &Value, keys: &[&str]) -> String {
    let texts: Vec<&str> = keys.iter().map(|key| text(&object[key])).collect();
    texts.join(" ")
}

/// The object of an array that has this `name`.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let Some(item) = items(list).find(|item| item["name"] == name) else {
        panic!("{name} is not among {:?}", column(list, "name"));
    };
    item
}

/// Where a simulated run's files are, from the site's folder.
pub fn run_folder(report: &Value) -> String {
    format!(".bringup/sim/runs/{}", text(&report["run"]))
}

/// Whether a finding needs attention, and is not merely the result of another finding.
pub fn is_problem(finding: &Value) -> bool {
    let is_fine = ["pass", "skipped"].contains(&text(&finding["status"]));
    !is_fine && finding["cause"].is_null()
}

/// Every problem of a report as "PLACE STATUS CHECK": those of devices, then those of racks.
pub fn all_problems(report: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    let mut add_if_problem = |place: &Value, finding: &Value| {
        if is_problem(finding) {
            let result = fields(finding, &["status", "check"]);
            problems.push(format!("{} {result}", text(place)));
        }
    };
    for device in items(&report["devices"]) {
        for finding in items(&device["findings"]) {
            add_if_problem(&device["name"], finding);
        }
    }
    for finding in items(&report["findings"]) {
        add_if_problem(&finding["racks"][0], finding);
    }
    problems
}

/// Asserts that a report covers some device, and has no problem, not even a warning.
#[track_caller]
pub fn assert_no_problems(report: &Value) {
    assert!(items(&report["devices"]).count() > 0, "no device: {report}");
    assert_eq!(all_problems(report), Vec::<String>::new());
}

/// How a change ended on each device, as "DEVICE STATUS, DEVICE STATUS".
pub fn outcomes(report: &Value) -> String {
    let outcomes: Vec<String> = items(&report["devices"])
        .map(|device| fields(device, &["name", "status"]))
        .collect();
    outcomes.join(", ")
}

/// A device's most serious finding for a check.
#[track_caller]
pub fn finding<'a>(report: &'a Value, device: &str, check: &str) -> &'a Value {
    let findings = &named(&report["devices"], device)["findings"];
    let most_serious = items(findings)
        .filter(|finding| finding["check"] == check)
        .min_by_key(|finding| {
            STATUSES
                .iter()
                .position(|status| finding["status"] == *status)
        });
    let Some(finding) = most_serious else {
        panic!("{device} has no finding for {check}");
    };
    finding
}

//! Compares the report in a signed record with a fresh judgement of the same evidence.
//!
//! Both are taken as JSON, because another version of bringup may have written the signed one. Only
//! results and observed values are compared, since messages may be reworded between versions.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;

use crate::model::finding::{Status, Verdict};
use crate::model::json::Walk;
use crate::model::text::list;

/// The top-level flags of a report, which must not differ.
pub(super) const FLAGS: [&str; 3] = ["simulated", "partial", "rejudged"];

/// How a fresh judgement differs from the signed one. Each item is a sentence.
#[derive(Debug, Default)]
pub struct Comparison {
    /// What keeps the record from verifying.
    pub differences: Vec<String>,
    /// What corrected rules have made a pass or a warning.
    pub corrections: Vec<String>,
    /// Whether the fresh judgement has a failure or an unknown that was not signed.
    pub has_unsigned_problem: bool,
}

impl Comparison {
    /// Compares two reports, which must be alike unless the rules have been corrected since the run.
    ///
    /// In that case, `original` is the report that the run saved when it ended. A signed result is
    /// put down to the earlier rules only if that report shows that they gave it.
    pub fn new(signed: &Value, current: &Value, original: Option<&Value>) -> Self {
        let mut findings = Self::default();
        let mut has_lifted_a_problem = false;
        let signed_checks = findings_by_check(signed);
        let current_checks = findings_by_check(current);
        let original_checks = original.map(findings_by_check);
        for check in all_keys(&signed_checks, &current_checks) {
            let was = signed_checks.get(check).map_or(&[][..], Vec::as_slice);
            let now = current_checks.get(check).map_or(&[][..], Vec::as_slice);
            if was == now {
                continue;
            }
            let change = CheckChange::between(was, now);
            let sentences = describe_findings(check, was, now);
            let is_of_earlier_rules = original_checks.as_ref().is_some_and(|checks| {
                are_alike_but_for_waivers(was, checks.get(check).map_or(&[], Vec::as_slice))
            });
            if is_of_earlier_rules && !now.is_empty() && change.is_correction() {
                has_lifted_a_problem |= change.gone.iter().any(|gone| gone.blocks_a_pass());
                findings.corrections.extend(sentences);
            } else {
                findings.has_unsigned_problem |= change.new.iter().any(|new| new.blocks_a_pass());
                findings.differences.extend(sentences);
            }
        }

        let mut comparison = Self::default();
        comparison.compare_verdicts(signed, current, has_lifted_a_problem);
        comparison.differences.extend(findings.differences);
        comparison.corrections.extend(findings.corrections);
        comparison.has_unsigned_problem = findings.has_unsigned_problem;
        comparison
    }

    /// Adds the comparison of one part of a record, with `part` in front of each sentence.
    pub fn add(&mut self, part: &str, other: Self) {
        let labelled = |sentence| format!("{part}: {sentence}");
        let differences = other.differences.into_iter();
        self.differences.extend(differences.map(labelled));
        let corrections = other.corrections.into_iter();
        self.corrections.extend(corrections.map(labelled));
        self.has_unsigned_problem |= other.has_unsigned_problem;
    }

    /// A verdict may have become better, but only if a correction `has_lifted_a_problem`.
    fn compare_verdicts(&mut self, signed: &Value, current: &Value, has_lifted_a_problem: bool) {
        let signed_places = verdicts_by_place(signed);
        let current_places = verdicts_by_place(current);
        for place in all_keys(&signed_places, &current_places) {
            let was = signed_places.get(place).map_or(&[][..], Vec::as_slice);
            let now = current_places.get(place).map_or(&[][..], Vec::as_slice);
            if was == now {
                continue;
            }
            let texts = |all: &[PlaceResult]| all.iter().map(PlaceResult::text).collect::<Vec<_>>();
            let sentence = describe(place, &texts(was), &texts(now));
            if has_lifted_a_problem && matches!((was, now), ([was], [now]) if now.improves_on(was))
            {
                self.corrections.push(sentence);
            } else {
                self.differences.push(sentence);
            }
        }
        for flag in FLAGS {
            if signed[flag] != current[flag] {
                let [was, now] = [signed, current].map(|report| join_values([&report[flag]]));
                self.differences.push(describe(flag, &[was], &[now]));
            }
        }
    }
}

/// The verdict of the run, a rack or a device, and a device's serial.
#[derive(PartialEq)]
struct PlaceResult<'a> {
    verdict: &'a Value,
    serial: &'a Value,
}

impl PlaceResult<'_> {
    fn improves_on(&self, signed: &Self) -> bool {
        let verdicts = [self, signed].map(|result| Verdict::deserialize(result.verdict).ok());
        self.serial == signed.serial && matches!(verdicts, [Some(now), Some(was)] if now < was)
    }

    fn text(&self) -> String {
        join_values([self.verdict, self.serial])
    }
}

fn verdicts_by_place(report: &Value) -> IndexMap<String, Vec<PlaceResult<'_>>> {
    let racks = report["racks"].items().iter();
    let places = racks.chain(report["devices"].items());
    let named = places.map(|place| (join_values([&place["name"]]), place));

    let mut results: IndexMap<String, Vec<PlaceResult<'_>>> = IndexMap::new();
    for (name, place) in [("verdict".to_owned(), report)].into_iter().chain(named) {
        results.entry(name).or_default().push(PlaceResult {
            verdict: &place["verdict"],
            serial: &place["serial"],
        });
    }
    results
}

/// What is compared of one finding.
#[derive(PartialEq)]
struct FindingResult<'a> {
    subject: &'a Value,
    status: &'a Value,
    observed: &'a Value,
}

impl FindingResult<'_> {
    fn status(&self) -> Option<Status> {
        Status::deserialize(self.status).ok()
    }

    fn is_problem(&self) -> bool {
        self.status().is_some_and(Status::is_problem)
    }

    fn blocks_a_pass(&self) -> bool {
        self.status() >= Some(Status::Unknown)
    }
}

/// Whether two lists of findings differ only in which of their problems are waived.
fn are_alike_but_for_waivers(one: &[FindingResult<'_>], other: &[FindingResult<'_>]) -> bool {
    let are_alike = |(one, other): (&FindingResult<'_>, &FindingResult<'_>)| {
        let is_waived = [one.status(), other.status()].contains(&Some(Status::Waived));
        let is_same_problem = is_waived && one.is_problem() && other.is_problem();
        one.subject == other.subject
            && one.observed == other.observed
            && (one.status == other.status || is_same_problem)
    };
    one.len() == other.len() && one.iter().zip(other).all(are_alike)
}

/// A report's findings by their place, stage and check, such as `a-n01 gpu.count`.
fn findings_by_check(report: &Value) -> IndexMap<String, Vec<FindingResult<'_>>> {
    let mut placed = Vec::new();
    for device in report["devices"].items() {
        for finding in device["findings"].items() {
            placed.push((join_values([&device["name"]]), finding));
        }
    }
    for finding in report["findings"].items() {
        placed.push((join_values(finding["racks"].items()), finding));
    }

    let mut results: IndexMap<String, Vec<FindingResult<'_>>> = IndexMap::new();
    for (place, finding) in placed {
        let check = join_values([&finding["stage"], &finding["check"]]);
        let of_check = results.entry(format!("{place} {check}")).or_default();
        of_check.push(FindingResult {
            subject: &finding["subject"],
            status: &finding["status"],
            observed: &finding["observed"],
        });
    }
    results
}

/// The findings of one check that only one of the two reports has.
struct CheckChange<'a> {
    gone: Vec<&'a FindingResult<'a>>,
    new: Vec<&'a FindingResult<'a>>,
}

impl<'a> CheckChange<'a> {
    fn between(was: &'a [FindingResult<'a>], now: &'a [FindingResult<'a>]) -> Self {
        let mut gone: Vec<_> = was.iter().collect();
        let mut new = Vec::new();
        for finding in now {
            match gone.iter().position(|signed| *signed == finding) {
                Some(position) => _ = gone.remove(position),
                None => new.push(finding),
            }
        }
        Self { gone, new }
    }

    /// Whether it is a false alarm that has been lifted, or a new warning. A value that differs
    /// under the same status is neither.
    fn is_correction(&self) -> bool {
        let keeps_a_status = self.new.iter().any(|new| {
            let mut gone = self.gone.iter();
            gone.any(|gone| gone.status == new.status)
        });
        let lifts_only_problems =
            !self.gone.is_empty() && self.gone.iter().all(|gone| gone.is_problem());
        let is_harmless = |new: &&FindingResult<'_>| match new.status() {
            Some(Status::Pass | Status::Warn) => true,
            Some(Status::Skipped) => lifts_only_problems,
            Some(Status::Waived | Status::Unknown | Status::Fail) | None => false,
        };
        let has_a_reason = !self.new.is_empty() || lifts_only_problems;
        has_a_reason && !keeps_a_status && self.new.iter().all(is_harmless)
    }
}

/// A sentence for each subject whose findings of one check differ.
fn describe_findings(check: &str, was: &[FindingResult], now: &[FindingResult]) -> Vec<String> {
    let subject_of = |finding: &FindingResult<'_>| join_values([finding.subject]);
    let subjects: IndexSet<String> = was.iter().chain(now).map(subject_of).collect();

    let mut sentences = Vec::new();
    for subject in subjects {
        let [was, now] = [was, now].map(|findings| {
            let about_it = findings.iter().filter(|each| subject_of(each) == subject);
            let results = about_it.map(|each| join_values([each.status, each.observed]));
            results.collect::<Vec<_>>()
        });
        if was != now {
            let about = format!("{check} {subject}");
            sentences.push(describe(about.trim_end(), &was, &now));
        }
    }
    sentences
}

fn describe(about: &str, was: &[String], now: &[String]) -> String {
    let [was, now] = [was, now].map(|results| match results {
        [] => "nothing".to_owned(),
        _ => list(results),
    });
    format!("{about}: signed as {was}, and now {now}")
}

fn all_keys<'a, T>(
    one: &'a IndexMap<String, T>,
    other: &'a IndexMap<String, T>,
) -> IndexSet<&'a String> {
    one.keys().chain(other.keys()).collect()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A report of one check, whose findings are each written `STATUS/SUBJECT/OBSERVED`.
    fn report(findings: &str) -> Value {
        let verdict = if findings.contains("fail") {
            "fail"
        } else {
            "pass"
        };
        let mut listed = Vec::new();
        for finding in findings.split_whitespace() {
            let parts: Vec<&str> = finding.split('/').collect();
            listed.push(json!({
                "check": "health.fans", "status": parts[0],
                "subject": parts[1], "observed": parts[2],
            }));
        }
        json!({
            "verdict": verdict,
            "devices": [{"name": "n1", "verdict": verdict, "findings": listed}],
        })
    }

    #[test]
    fn only_a_status_that_became_a_pass_or_a_warning_is_a_correction() {
        let cases = [
            ("fail/F1/0", "pass//8", true),
            ("waived/F1/0", "pass//8", true),
            ("fail/F1/0 fail/F2/0", "fail/F2/0", true),
            ("fail/F1/0", "skipped//", true),
            ("pass//8", "warn/F1/slow", true),
            ("pass//8", "pass//8 warn/F1/slow", true),
            ("pass//8", "pass//7", false),
            ("warn/F1/0", "warn/F1/1", false),
            ("fail/F1/0", "fail/F1/1", false),
            ("pass//8", "fail/F1/0", false),
            ("pass//8", "unknown//", false),
            ("pass//8", "skipped//", false),
            ("fail/F1/0", "waived/F1/0", false),
            ("pass//8 pass/F9/1", "pass//8", false),
            ("fail/F1/0", "", false),
        ];
        for (signed, current, is_correction) in cases {
            let case = format!("{signed} to {current}");
            let older = Comparison::new(&report(signed), &report(current), Some(&report(signed)));
            assert_eq!(older.differences.is_empty(), is_correction, "{case}");
            assert_eq!(older.corrections.is_empty(), !is_correction, "{case}");
            let exact = Comparison::new(&report(signed), &report(current), None);
            assert!(!exact.differences.is_empty(), "{case}");
            assert!(exact.corrections.is_empty(), "{case}");
        }
    }

    #[test]
    fn a_result_that_the_run_itself_did_not_give_is_no_correction() {
        // What the run saved, what was signed, what today's rules give, and whether that verifies.
        for (original, signed, current, verifies) in [
            ("fail/F1/0", "waived/F1/0", "pass//8", true),
            ("warn/F1/slow", "pass//8", "warn/F1/slow", false),
            ("pass//8", "fail/F1/0", "pass//8", false),
            ("pass//8", "pass//9", "warn/F1/slow", false),
            ("pass//8", "waived//8", "pass//8", false),
        ] {
            let [original, signed, current] = [original, signed, current].map(report);
            let comparison = Comparison::new(&signed, &current, Some(&original));
            assert_eq!(comparison.differences.is_empty(), verifies, "{signed}");
        }
    }

    #[test]
    fn a_correction_excuses_no_flattering_verdict() {
        let mut signed = report("fail/F1/0 fail/F2/0");
        signed["verdict"] = "pass".into();
        let comparison = Comparison::new(&signed, &report("fail/F2/0"), Some(&signed));
        assert_eq!(
            comparison.differences,
            ["verdict: signed as pass, and now fail"]
        );
    }
}

//! The one line that says what a report's verdict is a verdict on.

use std::fmt;

use super::soak::SoakLength;
use crate::config::playbook::Test;
use crate::model::finding::{DeviceReport, PlaybookOrigin, PlaybookUsed, Report, Status, Verdict};
use crate::model::name::Role;
use crate::model::purpose::Purpose;

/// The least soak that makes an acceptance, where the site requires no playbook. A shorter one
/// leaves too little time at a steady temperature.
const LEAST_SOAK_SECONDS: u32 = 3600;
/// The built-in playbook that is never an acceptance, even at a site that requires no more.
const SMOKE: &str = "smoke";

/// A verdict in words, with what was tested to reach it.
pub struct Headline {
    /// What was done, such as "Acceptance".
    pub activity: &'static str,
    /// For example "Accepted with waivers", or "Passed smoke only".
    pub verdict: String,
    /// For example "built-in pilot, 4 h soak".
    pub scope: Option<String>,
    /// Whether the devices passed a full acceptance.
    pub is_accepted: bool,
    /// Whether they passed something less than that, which must not look like an acceptance.
    pub is_lesser_pass: bool,
    /// The status of the verdict, which tells a clean pass from one with waivers.
    pub status: Status,
}

impl Headline {
    /// The headline of any report.
    pub fn of(report: &Report) -> Self {
        let mut open = report.open_findings();
        let status = match report.verdict {
            Verdict::Pass if open.any(|(_, it)| it.status == Status::Waived) => Status::Waived,
            verdict => verdict.into(),
        };
        let mut headline = match report.command {
            Purpose::Accept => Self::of_acceptance(report, status),
            Purpose::Preflight | Purpose::Facts => Self::of_preflight(status),
            Purpose::Inspect => Self::plain("Inspection", status, "Passed", "Failed"),
            Purpose::Drift => Self::plain("Drift", status, "No unintended change", "Drifted"),
        };
        if status == Status::Waived {
            let is_phrase = headline.verdict.contains(' ');
            headline.verdict += if is_phrase { ", " } else { " " };
            headline.verdict += "with waivers";
        }
        headline
    }

    fn plain(activity: &'static str, status: Status, passed: &str, failed: &str) -> Self {
        let verdict = match status {
            Status::Fail => failed,
            Status::Unknown | Status::Skipped => "Incomplete",
            Status::Pass | Status::Waived | Status::Warn => passed,
        };
        Self {
            activity,
            verdict: verdict.into(),
            scope: None,
            is_accepted: false,
            is_lesser_pass: false,
            status,
        }
    }

    fn of_preflight(status: Status) -> Self {
        let mut headline = Self::plain("Preflight", status, "Passed preflight only", "Failed");
        if status < Status::Unknown {
            headline.is_lesser_pass = true;
            headline.scope = Some("no load was run".into());
        }
        headline
    }

    fn of_acceptance(report: &Report, status: Status) -> Self {
        let playbooks = &report.paperwork.playbooks;
        let soak = SoakLength::of(report);
        let titles = joined(playbooks.iter().map(title));
        let mut scope = format!("{titles}, {}", soak.briefly());

        let mut headline = Self::plain("Acceptance", status, "Accepted", "Rejected");
        if report.verdict == Verdict::Pass {
            let mut lesser = playbooks.iter().filter(|it| !is_enough(it, report, &soak));
            if let Some(playbook) = lesser.next() {
                let names = joined(playbooks.iter().map(|each| each.name.clone()));
                headline.activity = "Tests";
                headline.verdict = format!("Passed {names} only");
                headline.is_lesser_pass = true;
                scope += &match &playbook.required {
                    Some(required) if !required.is_met => {
                        format!("; hand-over requires {}", required.name)
                    }
                    _ => "; not a full acceptance".into(),
                };
            } else {
                headline.is_accepted = true;
            }
        }
        headline.scope = Some(scope);
        headline
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Some(scope) => write!(f, "{} ({scope})", self.verdict),
            None => f.write_str(&self.verdict),
        }
    }
}

/// Whether to pass this playbook is to be accepted, given what the report shows was really run.
fn is_enough(playbook: &PlaybookUsed, report: &Report, soak: &SoakLength<'_>) -> bool {
    let is_smoke = playbook.origin != PlaybookOrigin::Site && playbook.name == SMOKE;
    match &playbook.required {
        Some(required) => {
            let was_loaded = playbook.has_load && every_node_had(report, Test::is_load);
            required.is_met && was_loaded && !is_smoke
        }
        None => {
            let is_preflight = |test: &Test| *test == Test::Preflight;
            let was_checked = playbook.has_preflight && every_node_had(report, is_preflight);
            was_checked && soak.seconds >= LEAST_SOAK_SECONDS
        }
    }
}

/// Whether there are nodes, and each has a result from a stage of such a test. A playbook's text
/// does not show that, since a stage can be skipped on some platforms or on all.
fn every_node_had(report: &Report, is_wanted: impl Fn(&Test) -> bool) -> bool {
    let mut stages = Vec::new();
    for stage in &report.stages {
        let test = stage.test.as_deref().map(Test::named);
        if test.is_some_and(|test| is_wanted(&test)) {
            stages.push(&stage.name);
        }
    }
    let has_a_result = |node: &DeviceReport| {
        let findings = node.findings.iter();
        let results = findings.filter(|finding| finding.status != Status::Skipped);
        let mut of_stages = results.filter_map(|finding| finding.stage.as_ref());
        of_stages.any(|stage| stages.contains(&stage))
    };
    let devices = report.devices.iter();
    let mut nodes = devices.filter(|it| it.role == Role::Compute).peekable();
    nodes.peek().is_some() && nodes.all(has_a_result)
}

fn title(playbook: &PlaybookUsed) -> String {
    let name = &playbook.name;
    match playbook.origin {
        PlaybookOrigin::BuiltIn => format!("built-in {name}"),
        PlaybookOrigin::OtherVersion => format!("another version's {name}"),
        PlaybookOrigin::Site => format!("the site's own {name}"),
    }
}

fn joined(names: impl Iterator<Item = String>) -> String {
    let distinct: indexmap::IndexSet<String> = names.collect();
    Vec::from_iter(distinct).join(" and ")
}

//! A report as JUnit XML, for CI systems.
//!
//! Each device is a test suite, and so is each rack that has findings of its own. Each finding is a
//! test case. An `unknown` finding becomes an error, so that it can never be mistaken for a pass.
//! An attested item of the checklist is a skipped case, because nothing was measured.

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::checklist;
use super::places::{Places, describe_each};
use super::signing::Headline;
use crate::model::finding::{Finding, Report, Status};
use crate::model::location::Location;
use crate::model::range::fold;
use crate::model::text::printable;

/// The whole report as one XML document.
pub fn render(report: &Report) -> Result<String, SerializeError> {
    let mut junit = quick_junit::Report::new(marked_name("bringup", report));
    let headline = xml_safe(&Headline::of(report).to_string());

    let places = Places::new(report);
    for device in &report.devices {
        let class = format!("{}.{}", device.rack, device.name);
        let mut suite = new_suite(device.name.as_str(), report, &headline);
        for finding in device.findings.iter().chain(&device.unjudged()) {
            let locations = places.locations(&device.name, finding);
            suite.add_test_case(test_case(&class, finding, &locations));
        }
        junit.add_test_suite(suite);
    }

    let attested = Vec::from_iter(checklist::attested(report));
    for rack in &report.racks {
        let mut suite = new_suite(rack.name.as_str(), report, &headline);
        for shared in &report.findings {
            if shared.racks.contains(&rack.name) {
                let finding = &shared.finding;
                suite.add_test_case(test_case(&fold(&shared.racks), finding, &finding.locations));
            }
        }
        for (_, finding) in attested.iter().filter(|(place, _)| **place == rack.name) {
            suite.add_test_case(test_case(rack.name.as_str(), finding, &[]));
        }
        if !suite.test_cases.is_empty() {
            junit.add_test_suite(suite);
        }
    }
    junit.to_string()
}

/// `name`, with a warning if the report comes from the simulator.
fn marked_name(name: &str, report: &Report) -> String {
    if report.simulated {
        format!("{name} (SIMULATED)")
    } else {
        name.to_owned()
    }
}

/// A suite with no cases yet, whose properties describe the run.
fn new_suite(name: &str, report: &Report, headline: &str) -> TestSuite {
    let boolean = |flag: bool| if flag { "true" } else { "false" };
    let mut suite = TestSuite::new(marked_name(name, report));
    suite.add_properties([
        ("run", report.run.as_str()),
        ("tool_version", report.tool_version),
        ("simulated", boolean(report.simulated)),
        ("partial", boolean(report.partial)),
        ("rejudged", boolean(report.rejudged)),
        ("headline", headline),
    ]);
    suite
}

fn test_case(class: &str, finding: &Finding, locations: &[Location]) -> TestCase {
    let message = xml_safe(&finding.message);
    let details = details(finding, locations);

    let mut status = match finding.status {
        Status::Pass | Status::Warn => TestCaseStatus::success(),
        Status::Skipped | Status::Waived => TestCaseStatus::skipped(),
        Status::Unknown => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(message.clone());
    status.set_description(details.clone());

    let name = match &finding.subject {
        Some(subject) => format!("{} {subject}", finding.check),
        None => finding.check.to_string(),
    };
    let class = match &finding.stage {
        Some(stage) => format!("{class}.{stage}"),
        None => class.to_owned(),
    };

    let mut case = TestCase::new(xml_safe(&name), status);
    case.set_classname(class);
    // JUnit has no warnings, and a successful case has no message.
    if finding.status == Status::Warn {
        case.set_system_out(format!("warning: {message}\n{details}"));
    }
    case
}

/// A line of the form `label: value` for each of the finding's values that is set.
fn details(finding: &Finding, locations: &[Location]) -> String {
    let waiver = finding.waiver.as_ref().map(ToString::to_string);
    let fields = [
        ("expected", &finding.expected),
        ("was", &finding.was),
        ("observed", &finding.observed),
        ("remedy", &finding.remedy),
        ("waived", &waiver),
    ];

    let mut text = String::new();
    for place in describe_each(locations, finding.subject.is_some()) {
        text += &format!("where: {}\n", xml_safe(&place));
    }
    for (label, value) in fields {
        if let Some(value) = value {
            text += &format!("{label}: {}\n", xml_safe(value));
        }
    }
    text
}

/// Makes text printable, and replaces the two further characters that XML cannot hold at all.
fn xml_safe(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

//! JUnit XML: a suite for each device, and a case for each finding. Unknown is an error, never a pass.

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use crate::model::finding::{Finding, Report, Status};
use crate::model::range::fold;
use crate::model::text::printable;

pub fn render(report: &Report) -> Result<String, SerializeError> {
    let mark = if report.simulated { " (SIMULATED)" } else { "" };
    let suite = |name: String, cases: Vec<TestCase>| {
        let mut suite = TestSuite::new(format!("{name}{mark}"));
        suite.add_properties([
            ("run", report.run.as_str()),
            ("tool_version", report.tool_version),
        ]);
        let flags = [
            ("simulated", report.simulated),
            ("partial", report.partial),
            ("rejudged", report.rejudged),
        ];
        suite.add_properties(flags.map(|(name, is)| (name, if is { "true" } else { "false" })));
        suite.add_test_cases(cases);
        suite
    };
    let mut junit = quick_junit::Report::new(format!("bringup{mark}"));
    for device in &report.devices {
        let class = format!("{}.{}", device.rack, device.name);
        let cases = device
            .findings
            .iter()
            .chain(&device.unjudged())
            .map(|finding| case(&class, finding))
            .collect();
        junit.add_test_suite(suite(device.name.to_string(), cases));
    }
    for rack in &report.racks {
        let shared = report
            .findings
            .iter()
            .filter(|shared| shared.racks.contains(&rack.name));
        let cases: Vec<TestCase> = shared
            .map(|shared| case(&fold(&shared.racks), &shared.finding))
            .collect();
        if !cases.is_empty() {
            junit.add_test_suite(suite(rack.name.to_string(), cases));
        }
    }
    junit.to_string()
}

fn case(class: &str, finding: &Finding) -> TestCase {
    // XML cannot hold these two at all.
    let safe = |text: &str| printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let waiver = finding.waiver.as_ref().map(ToString::to_string);
    let fields = [
        ("expected", &finding.expected),
        ("was", &finding.was),
        ("observed", &finding.observed),
        ("remedy", &finding.remedy),
        ("waived", &waiver),
    ];
    let details: String = fields
        .into_iter()
        .filter_map(|(label, value)| Some(format!("{label}: {}\n", safe(value.as_ref()?))))
        .collect();
    let mut status = match finding.status {
        Status::Pass | Status::Warn => TestCaseStatus::success(),
        Status::Skipped | Status::Waived => TestCaseStatus::skipped(),
        Status::Unknown => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status
        .set_message(safe(&finding.message))
        .set_description(details.clone());
    let name = finding
        .subject
        .as_ref()
        .map_or(finding.check.to_string(), |subject| {
            format!("{} {subject}", finding.check)
        });
    let mut case = TestCase::new(safe(&name), status);
    case.set_classname(
        finding
            .stage
            .as_ref()
            .map_or(class.into(), |stage| format!("{class}.{stage}")),
    );
    if finding.status == Status::Warn {
        case.set_system_out(format!("warning: {}\n{details}", safe(&finding.message)));
    }
    case
}

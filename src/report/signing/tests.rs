//! Tests of the headline and of the table of limits.

use jiff::Timestamp;

use super::{Headline, gaps_in_words, tests_run};
use crate::model::finding::{
    AppliedLimit, DeviceReport, Finding, PlaybookOrigin, PlaybookUsed, Reference, Report,
    RequiredForHandover, SoakTime, StageReport, StageTally, Status, Verdict,
};
use crate::model::name::Role;
use crate::model::purpose::Purpose;
use crate::model::units::{GBps, Limit};

/// A passed run of one stage, in which the nodes `n1`, `n2` and so on have one finding each.
fn report_of(findings: Vec<Finding>) -> Report {
    let mut report = Report::empty(Purpose::Accept, Timestamp::UNIX_EPOCH);
    report.verdict = Verdict::Pass;
    report.stages.push(StageReport {
        name: "stage".into(),
        test: Some("nccl".into()),
        status: Status::Pass,
        figures: String::new(),
        tally: StageTally::default(),
    });
    for (number, mut finding) in (1..).zip(findings) {
        finding.stage = Some("stage".into());
        report.devices.push(DeviceReport {
            serves: Vec::new(),
            name: format!("n{number}").parse().unwrap(),
            rack: "rack".parse().unwrap(),
            role: Role::Compute,
            unit: None,
            tray_slot: None,
            serial: None,
            baseline: None,
            verdict: Verdict::Pass,
            findings: vec![finding].into(),
        });
    }
    report
}

/// Adds a preflight stage that every node passed.
fn add_preflight(report: &mut Report) {
    report.stages.push(StageReport {
        name: "preflight".into(),
        test: Some("preflight".into()),
        ..report.stages[0].without_results()
    });
    for device in &mut report.devices {
        device.findings.push(Finding {
            stage: Some("preflight".into()),
            ..Finding::pass("")
        });
    }
}

fn measured(value: f64, limit: &str) -> Finding {
    let limit: Limit<GBps> = limit.parse().unwrap();
    let finding = Finding::pass("").measured("rate", GBps(value));
    finding.held_to([AppliedLimit::absolute(&limit, None)])
}

/// Each row as `LIMIT: WORST at PLACE STATUS`.
fn rows(findings: Vec<Finding>) -> Vec<String> {
    let report = report_of(findings);
    let tests = tests_run(&report);
    let rows = tests[0].limits.iter().map(|row| {
        let limit = row.limit_in_words();
        format!("{limit}: {} at {} {}", row.worst, row.at, row.status)
    });
    rows.collect()
}

#[test]
fn the_worst_figure_depends_on_the_direction_of_the_limit() {
    for (limit, worst) in [
        (">= 1 GB/s", "2 at n2"),
        ("< 10 GB/s", "8 at n3"),
        ("1..20 GB/s", "2 at n2"),
        ("0..9 GB/s", "8 at n3"),
    ] {
        let findings = [5.0, 2.0, 8.0].map(|value| measured(value, limit));
        assert_eq!(rows(findings.into()), [format!("{limit}: {worst} pass")]);
    }
}

#[test]
fn each_limit_has_its_own_row_and_a_waived_failure_is_still_the_worst() {
    let mut waived = measured(100.0, ">= 400 GB/s");
    waived.overrule(Status::Waived, None);
    let incomparable = measured(1.0, ">= 400 GB/s").not_comparable("", "");
    let findings = vec![
        measured(450.0, ">= 400 GB/s"),
        waived,
        measured(50.0, ">= 40 GB/s"),
        incomparable,
    ];
    let expected = [
        ">= 400 GB/s: 100 at n2 waived",
        ">= 40 GB/s: 50 at n3 pass",
        "none: 1 at n4 unknown",
    ];
    assert_eq!(rows(findings), expected);
}

#[test]
fn a_relative_limit_ranks_by_the_share() {
    let limit = ">= 90 %".parse().unwrap();
    let findings = [(95.0, 100.0), (910.0, 1000.0)].map(|(value, median)| {
        let relative = AppliedLimit::relative(&limit, Reference::Median, median);
        measured(value, ">= 1 GB/s").held_to([relative])
    });
    let expected = [
        ">= 1 GB/s: 95 at n1 pass",
        ">= 90 % of median: 910 at n2 pass",
    ];
    assert_eq!(rows(findings.into()), expected);
}

#[test]
fn a_node_without_a_result_is_named_even_if_that_is_waived() {
    let mut waived = Finding::unknown("", "");
    waived.overrule(Status::Waived, None);
    let report = report_of(vec![Finding::pass(""), Finding::skipped(""), waived]);
    let expected = [
        "Skipped on n2: stage.",
        "Not run, or not judged, on n3: stage.",
    ];
    assert_eq!(gaps_in_words(&tests_run(&report)), expected);
}

#[test]
fn only_a_full_acceptance_is_called_accepted() {
    use PlaybookOrigin::{BuiltIn, Site};
    // The playbook, whether it meets a requirement, each node's soak in minutes, and the headline.
    let cases = [
        (
            "pilot",
            BuiltIn,
            None,
            [240, 241],
            "Accepted (built-in pilot, 4 h soak)",
        ),
        (
            "own",
            Site,
            None,
            [60, 90],
            "Accepted (the site's own own, 1 h soak)",
        ),
        (
            "own",
            Site,
            Some(true),
            [0, 0],
            "Accepted (the site's own own, no soak)",
        ),
        (
            "pilot",
            Site,
            None,
            [240, 5],
            "(the site's own pilot, 5 min soak; not a full",
        ),
        (
            "pilot",
            BuiltIn,
            None,
            [240, 0],
            "(built-in pilot, no soak on n2; not a full",
        ),
        (
            "own",
            Site,
            Some(false),
            [240, 240],
            "4 h soak; hand-over requires pilot)",
        ),
        (
            "smoke",
            BuiltIn,
            None,
            [0, 0],
            "Passed smoke only (built-in smoke, no soak;",
        ),
        ("smoke", BuiltIn, Some(true), [0, 0], "Passed smoke only"),
    ];
    for (name, origin, is_met, minutes, expected) in cases {
        let findings = minutes.map(|minutes: u32| Finding {
            soaked: Some(SoakTime {
                seconds: minutes * 60,
                is_pulsed: false,
            }),
            ..Finding::pass("")
        });
        let mut report = report_of(findings.into());
        add_preflight(&mut report);
        report.paperwork.playbooks.push(PlaybookUsed {
            name: name.into(),
            label: name.into(),
            sha256: String::new(),
            origin,
            required: is_met.map(|is_met| RequiredForHandover {
                name: "pilot".into(),
                is_met,
            }),
            has_preflight: true,
            has_load: true,
        });
        let headline = Headline::of(&report);
        assert!(headline.to_string().contains(expected), "{headline}");
        assert_eq!(headline.is_accepted, expected.starts_with("Accepted"));
    }
}

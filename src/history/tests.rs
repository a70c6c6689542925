//! The rules across runs, tested with tables of small reports.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::drift_reference::{self, ReferenceSearch, UnfitReference};
use super::rerun::{self, StageCarryOver};
use super::saved_report::SavedReport;
use super::waivers::{self, Lapse, WaiverRefusal};
use super::{Annotations, Note};
use crate::acceptance::load_playbook;
use crate::checks::assemble_report;
use crate::config::device::Device;
use crate::config::playbook::{Playbook, Test};
use crate::drift::PartChange;
use crate::model::check::{CheckId, Unwaivable};
use crate::model::check_ids;
use crate::model::finding::Status::{Fail, Pass, Unknown, Waived, Warn};
use crate::model::finding::{Action, Approval, Finding, Report, Status};
use crate::model::name::Name;
use crate::round_trip::{any_text, any_time, assert_round_trip};
use crate::run::{Acceptance, InventorySlot, Purpose, Run, Underlying, Waiver};

const TEST: CheckId = CheckId::acceptance("nccl.busbw");
const CHECK: CheckId = check_ids::GPU_ECC;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn node() -> Device {
    let mut node = Device::bare(name("n1"), name("rack"));
    node.serial = Some("S1".into());
    node
}

/// A preflight of one node, or an acceptance run if a playbook is named.
fn run(playbook: Option<&str>) -> Run {
    let mut run = Run::new(Purpose::Preflight, time(100));
    run.id = "5".into();
    run.devices = vec![node()];
    run.slots = vec![InventorySlot::from(&node())];
    if let Some(playbook) = playbook {
        run.purpose = Purpose::Accept;
        let playbook = load_playbook(Playbook::find(playbook).unwrap(), None).unwrap();
        run.acceptance = Some(Acceptance::new(playbook.into()));
    }
    run
}

fn finding(check: CheckId, status: Status, message: &str) -> Finding {
    let mut finding = Finding::new(status, message);
    finding.check = check;
    finding.stage = Some("stage".into());
    finding
}

fn report(run: &Run, finding: &Finding) -> Report {
    assemble_report(
        run,
        HashMap::from([(name("n1"), vec![finding.clone()])]),
        Vec::new(),
    )
}

fn grant(finding: &Finding) -> Result<Waiver, WaiverRefusal> {
    let run = run(None);
    let approval = Approval {
        reason: "known".into(),
        approver: "lead".into(),
        expires: time(1000),
    };
    let findings = [finding.clone()];
    let granted = waivers::grant(
        &run,
        &report(&run, finding),
        &name("n1"),
        &findings,
        &approval,
    )?;
    Ok(granted[0].0.clone())
}

/// Annotations that hold one waiver, while the stage's evidence has `digest`.
fn annotations_with(waiver: &Waiver, digest: &str) -> Annotations {
    Annotations {
        waivers: vec![waiver.clone()],
        digests: HashMap::from([(Some("stage".into()), digest.into())]),
        ..Annotations::new(time(200))
    }
}

/// Whether `waiver` waives `finding` while the stage's evidence has `digest`.
fn waives(waiver: &Waiver, finding: &Finding, digest: &str) -> bool {
    let annotations = annotations_with(waiver, digest);
    let run = run(None);
    let applied = annotations.apply(&run, report(&run, finding));
    applied
        .placed()
        .any(|(_, finding)| finding.status == Waived)
}

fn part_change(device: &str, is_hardware: bool, seen: i64) -> PartChange {
    PartChange {
        device: name(device),
        part: "GPU 0".into(),
        is_hardware,
        was: "1".into(),
        now: "2".into(),
        seen: time(seen),
    }
}

#[test]
fn a_waiver_whose_finding_is_unchanged_covers_no_other_finding() {
    let waived = finding(TEST, Unknown, "one thing was not read");
    let sibling = finding(TEST, Unknown, "another thing was not read");
    let mut waiver = grant(&waived).unwrap();
    waiver.set_basis(&waived, "digest");

    let run = run(None);
    let findings = HashMap::from([(name("n1"), vec![waived, sibling])]);
    let report = assemble_report(&run, findings, Vec::new());
    let applied = annotations_with(&waiver, "digest").apply(&run, report);
    let statuses: Vec<_> = applied
        .placed()
        .map(|(_, finding)| finding.status)
        .collect();
    assert_eq!(statuses, [Waived, Unknown]);
}

#[test]
fn a_waiver_without_a_value_follows_the_evidence_and_not_the_wording() {
    let not_run = finding(TEST, Unknown, "not run");
    let mut waiver = grant(&not_run).unwrap();
    waiver.set_basis(&not_run, "before");
    let crash = finding(TEST, Unknown, "it crashed");
    let cases = [
        ("unchanged", not_run.clone(), "before", true),
        (
            "reworded",
            finding(TEST, Unknown, "was not run"),
            "before",
            true,
        ),
        ("the same after resuming", not_run.clone(), "after", true),
        ("a crash after resuming", crash.clone(), "after", false),
        (
            "on other records",
            crash.evidence("attempt-1"),
            "before",
            false,
        ),
        ("worse", finding(TEST, Fail, "not run"), "before", false),
        (
            "another check",
            finding(CHECK, Unknown, "not run"),
            "before",
            false,
        ),
        (
            "with a value",
            not_run.clone().observed("1"),
            "before",
            false,
        ),
    ];
    for (case, finding, digest, expected) in cases {
        assert_eq!(waives(&waiver, &finding, digest), expected, "{case}");
    }
    waiver.run = "4".into();
    assert!(!waives(&waiver, &not_run, "before"), "another run");
}

#[test]
fn a_waiver_of_release_1_is_matched_through_the_report_of_its_time() {
    let stored = json!({
        "schema": 1, "place": "n1", "serial": "S1", "check": "nccl.busbw", "subject": null,
        "stage": "stage", "expected": null, "observed": null, "message": "old wording",
        "reason": "known", "approver": "lead", "expires": time(1000),
        "run": "5", "seen": time(100), "revoked": null,
    });
    let today = finding(TEST, Unknown, "new wording");
    let cases = [
        ("saved before the waiver", Unknown, "old wording", true),
        ("signed with the waiver", Waived, "old wording", true),
        (
            "resumed, and then crashed",
            Unknown,
            "old wording of a crash",
            false,
        ),
        ("less serious then", Warn, "old wording", false),
    ];
    for (case, status, message, expected) in cases {
        let mut waiver: Waiver = serde_json::from_value(stored.clone()).unwrap();
        assert!(!waives(&waiver, &today, "digest"), "{case}");
        let saved = json!(report(&run(None), &finding(TEST, status, message)));
        let saved: SavedReport = serde_json::from_value(saved).unwrap();
        for covered in saved.findings_covered_by(&waiver) {
            waiver.set_basis(&covered, "digest");
        }
        assert_eq!(waives(&waiver, &today, "digest"), expected, "{case}");
    }
}

#[test]
fn a_saved_report_is_not_trusted_once_its_run_may_have_gone_on() {
    let mut run = run(None);
    let saved = json!(report(&run, &finding(TEST, Unknown, "not run")));
    let saved: SavedReport = serde_json::from_value(saved).unwrap();
    assert!(saved.is_current(&run, false));
    assert!(!saved.is_current(&run, true));
    run.finished = Some(time(300));
    assert!(!saved.is_current(&run, false));
}

#[test]
fn some_findings_are_not_granted_a_waiver() {
    let failure = finding(TEST, Fail, "slow");
    let leak = WaiverRefusal::Forbidden {
        reason: Unwaivable::Leak,
        remedy: None,
    };
    let cases = [
        (failure.clone(), None),
        (failure.clone().about_a_leak(), Some(leak)),
        (
            failure.explained_by(CHECK),
            Some(WaiverRefusal::FollowsFrom(CHECK)),
        ),
    ];
    for (finding, expected) in cases {
        assert_eq!(grant(&finding).err(), expected);
    }
}

#[test]
fn a_summary_is_waived_only_for_what_was_behind_it() {
    let underlying = |conditions: &str, events: Option<&str>| Underlying {
        conditions: conditions.split_whitespace().map(Into::into).collect(),
        summaries: ["system".to_owned()].into(),
        events: events.map(|events| events.split_whitespace().map(Into::into).collect()),
    };
    let waived = underlying("fan psu", Some("old"));
    let cases = [
        ("fan psu", Some("old"), true),
        ("fan", Some(""), true),
        ("fan psu", None, true),
        ("fan psu", Some("old new"), false),
        ("fan psu dimm", Some("old"), false),
        ("dimm", Some("old"), false),
        ("", Some("old"), false),
    ];
    for (conditions, events, expected) in cases {
        let present = underlying(conditions, events);
        assert_eq!(waived.accounts_for(&present), expected, "{present:?}");
    }
}

#[test]
fn a_waiver_lapses() {
    let cases = [
        (false, None, 1000, None),
        (false, None, 1001, Some(Lapse::Expired)),
        (
            false,
            Some(part_change("n1", true, 101)),
            1001,
            Some(Lapse::Void),
        ),
        (false, Some(part_change("n1", true, 100)), 200, None),
        (false, Some(part_change("n1", false, 101)), 200, None),
        (false, Some(part_change("n2", true, 101)), 200, None),
        (
            true,
            Some(part_change("n1", true, 101)),
            1001,
            Some(Lapse::Revoked),
        ),
    ];
    for (is_revoked, change, now, expected) in cases {
        let mut waiver = grant(&finding(TEST, Fail, "slow")).unwrap();
        waiver.revoked = is_revoked.then(|| time(150));
        let lapse = waivers::lapse(&waiver, change.as_slice(), &run(None).slots, time(now));
        assert_eq!(lapse, expected, "{change:?} at {now}");
    }
}

#[test]
fn what_a_rerun_keeps() {
    // Whether it keeps a good attempt, the reboots, and the soak's readings.
    let cases = [
        (Test::ThermalSoak, Warn, false, [true, false, true]),
        (Test::ThermalSoak, Fail, false, [false, false, false]),
        (Test::ThermalSoak, Pass, true, [false, false, false]),
        (Test::Reboot, Waived, false, [true, true, false]),
        (Test::Reboot, Unknown, false, [true, false, false]),
        (Test::Reboot, Pass, true, [false, false, false]),
    ];
    let run = run(Some("smoke"));
    let nodes = [name("n1")];
    for (test, status, is_replaced, expected) in cases {
        let carry_over = StageCarryOver {
            run: &run,
            report: &report(&run, &finding(TEST, status, "")),
            replaced: if is_replaced { &nodes } else { &[] },
            stage_name: "stage",
            test: test.clone(),
        };
        let kept = [
            carry_over.keeps_attempt_on(&nodes),
            carry_over.keeps_boots_of(&nodes[0]),
            carry_over.keeps_soak_readings_of(&nodes[0]),
        ];
        assert_eq!(kept, expected, "{test} {status} {is_replaced}");
    }
}

#[test]
fn a_rerun_lists_failures_and_crashes() {
    let cases = [
        (finding(TEST, Fail, "slow"), 1),
        (finding(TEST, Unknown, "crashed").evidence("attempt-1"), 1),
        (finding(TEST, Unknown, "not run"), 0),
        (finding(check_ids::REACH_FREE, Fail, "busy"), 0),
    ];
    let run = run(Some("smoke"));
    for (finding, expected) in cases {
        let failures = rerun::failures(&run, &report(&run, &finding));
        assert_eq!(failures.len(), expected, "{}", finding.message);
    }
}

#[test]
fn what_drift_compares_with() {
    let cases = [
        ("4", false, Ok(())),
        ("5", false, Err(UnfitReference::NotEarlier)),
        ("4", true, Err(UnfitReference::MixesSimulatedAndReal)),
    ];
    for (id, simulated, expected) in cases {
        let reference = Run {
            id: id.into(),
            simulated,
            ..run(None)
        };
        assert_eq!(
            drift_reference::check_named(&reference, &run(None)),
            expected
        );
    }

    let cases = [
        (Purpose::Facts, false, true),
        (Purpose::Drift, true, true),
        (Purpose::Drift, false, false),
    ];
    for (purpose, saved_its_comparison, expected) in cases {
        let earlier = Run {
            purpose,
            ..run(None)
        };
        assert_eq!(
            drift_reference::can_be_reference(&earlier, saved_its_comparison),
            expected
        );
    }

    let mut search = ReferenceSearch::new(&run(None));
    assert!(search.needs_more(&[]));
    search.add_run(&run(None), &[]);
    assert!(!search.needs_more(&[]));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn annotations_round_trip(text in any_text(), at in any_time(), number: usize) {
        let mut waived = finding(TEST, Fail, &text).subject(&text).expected(&text).observed(&text);
        waived.attempt = Some(number);
        let mut waiver = grant(&waived).unwrap();
        waiver.set_basis(&waived.evidence(&text), &text);
        waiver.revoked = Some(at);
        waiver.underlying = Some(Underlying {
            conditions: [text.clone()].into(),
            summaries: [text.clone()].into(),
            events: Some([text.clone()].into()),
        });
        let action = Action { action: text.clone(), by: text.clone(), at };
        let note = Note {
            check: Some(text.clone()),
            owner: Some(text.clone()),
            action: Some(action),
            text: Some(text),
            ..Note::new(name("n1"))
        };
        assert_round_trip(&Annotations {
            waivers: vec![waiver],
            notes: vec![note],
            part_changes: vec![part_change("n1", true, 1)],
            oldest_results: BTreeMap::from([(name("n1"), at)]),
            ..Annotations::new(at)
        });
    }
}

//! The journal's stored form, and what a later run makes of its entries.

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::command::{ChangeCommand, ToolkitAction};
use super::entry::{JournalEntry, JournalEvent, PreWriteState, Reception};
use super::history::{ChangeHistory, JournalledChange};
use crate::facts::bmc::controls::TaskState;
use crate::plan::device_plan::DevicePlan;
use crate::plan::firmware::flash_progress::stored_state;
use crate::plan::fixtures::{
    self, FakeDevice, answered, at, ended, entry, history, reached, sending, update_goals,
};
use crate::plan::goal::{BootSource, Flash, Goal, Install, InstallPhase, SettingChange, Upgrade};
use crate::plan::intent::Intent;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::outcome::ChangeStatus::{
    Done, Failed, Manual, Pending, Planned, Refused, Skipped, Staged, Unchanged, Unknown,
};
use crate::plan::request::ChangeRequest;
use crate::round_trip::{any_text, any_time, assert_round_trip};

const ACCEPTED: Reception = Reception::Accepted { task: None };

fn only_change(command: &str, goals: &[Goal], events: &[JournalEvent]) -> JournalledChange {
    history(command, goals, events, at(0)).0.remove(0)
}

#[test]
fn every_command_keeps_its_stored_text() {
    // The text; whether `--force` is stored with it; whether it makes a preflight out of date.
    let table = [
        (Intent::On, "power on", true, false),
        (Intent::Off, "power off", true, false),
        (Intent::Restart, "power restart", true, false),
        (Intent::Cycle, "power cycle", true, false),
        (Intent::AcCycle, "power cycle --ac", true, false),
        (
            Intent::Boot(BootSource::Pxe),
            "power boot pxe",
            false,
            false,
        ),
        (
            Intent::Boot(BootSource::Http),
            "power boot http",
            false,
            false,
        ),
        (
            Intent::Boot(BootSource::Disk),
            "power boot disk",
            false,
            false,
        ),
        (
            Intent::Boot(BootSource::Setup),
            "power boot setup",
            false,
            false,
        ),
        (Intent::Locator(true), "bmc locator on", true, false),
        (Intent::Locator(false), "bmc locator off", true, false),
        (Intent::BmcReset, "bmc reset", true, false),
        (Intent::Password, "bmc password", true, false),
        (Intent::BmcApply, "bmc apply", true, true),
        (Intent::Bios { reboot: false }, "bios apply", true, true),
        (
            Intent::Bios { reboot: true },
            "bios apply --reboot",
            true,
            true,
        ),
        (Intent::Update, "firmware update", false, true),
        (Intent::Rollback, "firmware rollback", false, true),
        (Intent::Provision, "provision", false, true),
    ];
    for (intent, words, stores_force, needs_preflight) in table {
        for force in [false, true] {
            let suffix = if force && stores_force {
                " --force"
            } else {
                ""
            };
            let stored = json!(format!("{words}{suffix}"));
            let command = ChangeCommand::new(intent, force);
            assert_eq!(json!(command), stored);
            let read: ChangeCommand = serde_json::from_value(stored).unwrap();
            assert_eq!(read, command);
            assert_eq!(read.needs_new_preflight(), needs_preflight, "{words}");
        }
    }
}

#[test]
fn a_command_that_is_not_recognised_is_kept_and_outdates_a_preflight() {
    for text in ["rack paint", "provision --force", "power on "] {
        let command = ChangeCommand::from(text);
        assert_eq!(command.intent(), None);
        assert_eq!(command.to_string(), text);
        assert!(command.needs_new_preflight());
    }
}

#[test]
fn a_change_of_the_toolkit_is_read_back_and_outdates_no_preflight() {
    for action in [ToolkitAction::Push, ToolkitAction::Remove] {
        let command = ChangeCommand::Toolkit(action);
        assert_eq!(ChangeCommand::from(command.to_string()), command);
        assert!(!command.needs_new_preflight());
    }
}

#[test]
fn entries_keep_the_keys_of_release_1() {
    let events = [
        json!({
            "event": "began", "command": "power cycle --force", "rollout": "c1", "serial": "S",
            "simulated": false,
            "goals": ["off", {"ac_cycle": []}, {"level": ["nvos"]}, {"follow": "login"}],
        }),
        json!({"event": "resumed"}),
        json!({
            "event": "sending", "step": 0, "what": "w", "request": "r",
            "witness": {
                "boot_id": "b", "host_boot": "h", "had_booted": true,
                "bmc_boot": "2026-01-01T00:00:00Z", "tasks": ["t"], "update_state": "Staged",
            },
        }),
        json!({"event": "answered", "step": 0, "reception": {"accepted": {"task": "t"}}}),
        json!({"event": "begun", "step": 0}),
        json!({"event": "reached", "step": 0, "what": "w"}),
        json!({"event": "ended", "status": "failed", "message": "m", "remedy": "r"}),
    ];
    for event in events {
        let mut stored = json!({
            "schema": 1, "at": "2026-01-01T00:00:00Z", "who": "ops@jump", "change": "c1",
        });
        for (key, value) in event.as_object().unwrap() {
            stored[key] = value.clone();
        }
        let entry: JournalEntry = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(entry).to_string(), stored.to_string());
    }
}

#[test]
fn the_update_services_state_keeps_its_stored_text() {
    let percent = Some(40.0);
    let table = [
        (
            TaskState::Running { percent },
            "Running { percent: Some(40.0) }",
        ),
        (
            TaskState::Running { percent: None },
            "Running { percent: None }",
        ),
        (TaskState::Staged, "Staged"),
        (TaskState::Failed("bad".into()), "Failed(\"bad\")"),
    ];
    for (state, text) in table {
        assert_eq!(stored_state(&state), text);
    }
}

#[test]
fn replaying_finds_the_next_goal_and_any_unsettled_write() {
    let rejected = answered(0, Reception::Rejected("400".into()));
    let error = answered(0, Reception::Error("500".into()));
    // The events; the next step; whether a write is unsettled; how it ended.
    let table = [
        (vec![], 0, false, None),
        (vec![sending(0)], 0, true, None),
        (vec![sending(0), answered(0, ACCEPTED)], 0, true, None),
        (vec![sending(0), error], 0, true, None),
        (vec![sending(0), rejected], 0, false, None),
        (vec![sending(0), reached(0)], 1, false, None),
        (vec![reached(0), sending(1)], 1, true, None),
        (vec![sending(0), ended(Unknown)], 0, true, Some(Unknown)),
        (vec![sending(0), ended(Failed)], 0, false, Some(Failed)),
        (
            vec![sending(0), ended(Unknown), JournalEvent::Resumed],
            0,
            true,
            None,
        ),
        (vec![reached(1), ended(Done)], 2, false, Some(Done)),
    ];
    for (row, (events, next, is_unsettled, status)) in table.into_iter().enumerate() {
        let change = only_change("power cycle", &[Goal::Off, Goal::On], &events);
        assert_eq!(change.next, next, "row {row}");
        assert_eq!(change.sent.is_some(), is_unsettled, "row {row}");
        assert_eq!(change.ended, status, "row {row}");
    }
}

#[test]
fn begun_marks_the_write_or_else_the_erasing() {
    let goals = [Goal::On, Goal::Follow(InstallPhase::Install)];
    let change = only_change(
        "provision",
        &goals,
        &[sending(0), JournalEvent::Begun { step: 0 }],
    );
    assert!(change.sent.unwrap().has_begun && !change.has_erased);
    let change = only_change(
        "provision",
        &goals,
        &[reached(0), JournalEvent::Begun { step: 1 }],
    );
    assert!(change.has_erased);
}

#[test]
fn replaying_an_update_finds_what_is_flashed_staged_and_proven() {
    // The events; how many packages may be flashed; how many are staged; open; proven.
    let table = [
        (vec![], 0, 0, true, false),
        (vec![sending(0)], 1, 0, true, false),
        (vec![sending(0), ended(Failed)], 1, 0, true, false),
        (vec![reached(0), ended(Refused)], 1, 1, true, false),
        (vec![reached(1), ended(Unknown)], 1, 1, true, false),
        (vec![reached(1), ended(Failed)], 1, 0, false, false),
        (vec![reached(2), ended(Failed)], 1, 0, true, false),
        (vec![reached(3), ended(Unknown)], 1, 0, false, true),
        (vec![reached(4), ended(Done)], 1, 0, false, true),
    ];
    for (row, (events, flashed, staged, is_open, is_proven)) in table.into_iter().enumerate() {
        let change = only_change("firmware update", &update_goals("p"), &events);
        assert_eq!(change.flashed().count(), flashed, "row {row}");
        assert_eq!(change.staged().len(), staged, "row {row}");
        assert_eq!(change.is_open_firmware(), is_open, "row {row}");
        assert_eq!(change.proves_its_packages(), is_proven, "row {row}");
    }
}

#[test]
fn a_damaged_journal_is_replayed_without_a_panic() {
    let orphan = ChangeHistory::new(&[entry("c9", at(0), sending(0))]);
    assert!(orphan.0.is_empty());

    let events = [reached(usize::MAX), sending(usize::MAX)];
    let change = only_change("firmware update", &update_goals("p"), &events);
    assert_eq!(change.next_goal(), None);
    assert_eq!(change.flashed().count(), 1);
    assert!(change.staged().is_empty());
}

#[test]
fn only_the_same_recent_command_on_the_same_machine_carries_a_change_on() {
    let half_done = || vec![reached(0)];
    // The earlier command, its events and its age in seconds; the step that is carried on with.
    let table = [
        ("power cycle", half_done(), 60, Some(1)),
        ("power cycle", vec![sending(0)], 60, Some(0)),
        ("power cycle", vec![reached(0), ended(Unknown)], 60, Some(1)),
        ("power cycle", vec![reached(0), ended(Skipped)], 60, Some(1)),
        // The last goal is looked at again.
        ("power cycle", vec![reached(1)], 60, Some(1)),
        ("power cycle", half_done(), 3599, Some(1)),
        ("power cycle", half_done(), 3600, None),
        ("power cycle --force", half_done(), 60, None),
        ("power cycle", vec![], 60, None),
        ("power cycle", vec![reached(0), ended(Failed)], 60, None),
        ("power cycle", vec![reached(1), ended(Done)], 60, None),
    ];
    let run = fixtures::run(vec![fixtures::device("a-n1")]);
    let request = ChangeRequest::new(&run, Intent::Cycle);
    let resumed_at = |device: FakeDevice, history: &ChangeHistory| {
        let plan = device.look(&request, |snapshot| {
            DevicePlan::plan(snapshot, history, None)
        });
        assert!(plan.is_planned(), "{:?}", plan.outcome);
        plan.resumes.map(|_| plan.next)
    };
    let replaced = FakeDevice {
        serial: Some("SN0009"),
        ..FakeDevice::HEALTHY
    };
    for (row, (command, events, age, expected)) in table.into_iter().enumerate() {
        let history = history(command, &[Goal::Off, Goal::On], &events, at(-age));
        let found = resumed_at(FakeDevice::HEALTHY, &history);
        assert_eq!(found, expected, "row {row}");
        assert_eq!(resumed_at(replaced, &history), None, "row {row}");
    }
}

/// One goal of every kind, with every optional field set.
fn every_goal(text: &str, value: &Value, number: u64, flag: bool) -> Vec<Goal> {
    let texts = vec![text.to_owned()];
    let upgrades = vec![Upgrade {
        part: text.into(),
        from: Some(text.into()),
        to: text.into(),
        is_on_host: flag,
    }];
    let settings = vec![SettingChange {
        name: text.into(),
        from: value.clone(),
        to: json!(text),
    }];
    vec![
        Goal::On,
        Goal::Off,
        Goal::Restart,
        Goal::AcCycle(upgrades.clone()),
        Goal::BmcReset(upgrades.clone()),
        Goal::Boot(BootSource::Pxe),
        Goal::Boot(BootSource::Http),
        Goal::Boot(BootSource::Disk),
        Goal::Boot(BootSource::Setup),
        Goal::Locator(flag),
        Goal::Password,
        Goal::BiosPending(settings.clone()),
        Goal::BiosJob,
        Goal::Servers {
            service: crate::model::servers::Service::Syslog,
            servers: vec!["[2001:db8::1]:514".parse().unwrap()],
        },
        Goal::Clock,
        Goal::ServersInUse,
        Goal::BiosApplied(settings),
        Goal::Flash(Flash {
            package: "tray-1.3".parse().unwrap(),
            sha256: text.into(),
            upgrades: upgrades.clone(),
            is_over_ssh: flag,
            seconds: number,
        }),
        Goal::Running(upgrades.clone()),
        Goal::ByHand {
            instructions: text.into(),
            upgrades,
            is_staged: flag,
        },
        Goal::Healthy(texts.clone()),
        Goal::AtBaseline(texts.clone()),
        Goal::Arm(Install {
            image: text.into(),
            disks: text.into(),
            media: text.into(),
            files: text.into(),
            serials: texts,
        }),
        Goal::Follow(InstallPhase::Boot),
        Goal::Follow(InstallPhase::Install),
        Goal::Follow(InstallPhase::Login),
    ]
}

/// One event of every kind, with every optional field set.
fn every_event(goals: Vec<Goal>, text: &str, time: Timestamp, step: usize) -> Vec<JournalEvent> {
    let pre_write_state = PreWriteState {
        dumps: None,
        boot_id: Some(text.into()),
        host_boot: Some(text.into()),
        had_booted: true,
        bmc_boot: Some(time),
        tasks: vec![text.into()],
        update_state: Some(text.into()),
        was_in_post: true,
        outline: Some(super::MachineOutline {
            chassis: Some(text.into()),
            leak_detectors: step,
            has_baseboard: true,
            was_on: true,
        }),
    };
    let task = Some(text.into());
    let mut events = vec![
        JournalEvent::Began {
            command: text.into(),
            rollout: text.into(),
            serial: Some(text.into()),
            simulated: true,
            goals,
        },
        JournalEvent::Resumed,
        JournalEvent::Sending {
            step,
            what: text.into(),
            request: text.into(),
            pre_write_state,
        },
        JournalEvent::Answered {
            step,
            reception: Reception::Accepted { task },
            message: Some(text.into()),
        },
        answered(step, Reception::Rejected(text.into())),
        answered(step, Reception::Error(text.into())),
        answered(step, Reception::Unanswered(text.into())),
        JournalEvent::Begun { step },
        JournalEvent::Reached {
            step,
            what: text.into(),
        },
    ];
    for status in [
        Planned, Unchanged, Done, Pending, Staged, Manual, Skipped, Refused, Failed, Unknown,
    ] {
        events.push(JournalEvent::Ended(ChangeOutcome::new(status, text, text)));
    }
    events
}

/// Any value that a BIOS setting may have.
fn any_setting_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<i16>().prop_map(|quarters| Value::from(f64::from(quarters) / 4.0)),
        any_text().prop_map(Value::from),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_entry_can_be_read_back(
        text in any_text(),
        time in any_time(),
        value in any_setting_value(),
        number: u64,
        step: usize,
        flag: bool,
    ) {
        let goals = every_goal(&text, &value, number, flag);
        for event in every_event(goals, &text, time, step) {
            assert_round_trip(&entry(&text, time, event));
        }
    }
}

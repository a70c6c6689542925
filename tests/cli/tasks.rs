//! The many ways in which a BMC says that a flash is under way. Each must keep the power on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::mock_bmc::{ALWAYS, Bmc, SESSIONS, SYSTEM, link, ok, system};
use crate::support::{outcomes, text};

const TASKS: &str = "/redfish/v1/TaskService/Tasks";
const JOB: &str = "/redfish/v1/JobService/Jobs/1";
const UPDATES: &str = "/redfish/v1/UpdateService";
const RESET: &str = "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset";

/// The mock's usual system, with a reset action.
fn system_with_reset() -> Value {
    let mut system = system();
    system["Actions"] = json!({"#ComputerSystem.Reset": {"target": RESET}});
    system
}

/// A BMC whose task service holds this one firmware task.
async fn with_task(mut task: Value) -> Bmc {
    let bmc = Bmc::start().await;
    let root = json!({
        "Systems": link("/redfish/v1/Systems"),
        "Chassis": link("/redfish/v1/Chassis"),
        "UpdateService": link(UPDATES),
        "Tasks": link("/redfish/v1/TaskService"),
        "Links": {"Sessions": link(SESSIONS)},
    });
    task["@odata.id"] = format!("{TASKS}/1").into();
    task["Name"] = "Firmware update".into();
    let tree = [
        ("/redfish/v1/", root),
        (SYSTEM, system_with_reset()),
        ("/redfish/v1/TaskService", json!({"Tasks": link(TASKS)})),
        (TASKS, json!({"Members": [task]})),
    ];
    for (at, body) in tree {
        bmc.answer("GET", at, ALWAYS, ok(body)).await;
    }
    bmc
}

/// Whether `power off` would go ahead. A refusal must be because of a firmware update.
#[track_caller]
fn may_power_off(bmc: &Bmc) -> bool {
    let ran = bmc.site.run("power off n1 --dry-run --format json");
    if ran.code == 0 {
        return true;
    }
    let report = ran.json();
    let message = text(&report["devices"][0]["message"]);
    assert!(
        message.contains("update") || message.contains("flashing"),
        "{message}"
    );
    false
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_holds_the_power_until_it_has_ended_or_waits_for_the_reboot() {
    let under_way = [
        json!({"TaskState": "Running"}),
        json!({"TaskState": "Stopping"}),
        json!({"TaskState": "UserIntervention", "PercentComplete": 40}),
    ];
    for task in under_way {
        let bmc = with_task(task.clone()).await;
        assert!(!may_power_off(&bmc), "{task}");
    }

    let over = [
        json!({"TaskState": "Completed"}),
        json!({"TaskState": "Exception"}),
        json!({"TaskState": "Stopping", "Messages": [{"MessageId": "TaskEvent.1.0.TaskPaused"}]}),
        json!({"TaskState": "UserIntervention", "PercentComplete": 100}),
    ];
    for task in over {
        let bmc = with_task(task.clone()).await;
        assert!(may_power_off(&bmc), "{task}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_has_handed_its_work_on_lasts_as_long_as_the_job() {
    let handed_on =
        json!({"MessageId": "Update.1.0.OperationTransitionedToJob", "MessageArgs": [JOB]});
    for (state, is_over) in [("Running", false), ("Completed", true)] {
        let bmc = with_task(json!({"TaskState": "Completed", "Messages": [handed_on]})).await;
        bmc.answer("GET", JOB, ALWAYS, ok(json!({"JobState": state})))
            .await;
        assert_eq!(may_power_off(&bmc), is_over, "{state}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_update_service_that_is_too_busy_to_answer_may_be_flashing() {
    let bmc = with_task(json!({"TaskState": "Completed"})).await;
    bmc.answer("GET", UPDATES, ALWAYS, ResponseTemplate::new(503))
        .await;
    assert!(!may_power_off(&bmc));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_action_that_wants_a_precondition_is_given_one() {
    let bmc = with_task(json!({"TaskState": "Completed"})).await;
    let is_off = Arc::new(AtomicBool::new(false));

    let switch = is_off.clone();
    let reset = move |request: &Request| {
        let precondition = request.headers.get("If-Match");
        if precondition.is_none_or(|value| value != "*") {
            return ResponseTemplate::new(428);
        }
        switch.store(true, Ordering::SeqCst);
        ResponseTemplate::new(204)
    };
    bmc.answer("POST", RESET, ALWAYS, reset).await;

    let mut system_when_off = system_with_reset();
    system_when_off["PowerState"] = "Off".into();
    Mock::given(path(SYSTEM))
        .and(move |_: &Request| is_off.load(Ordering::SeqCst))
        .respond_with(ok(system_when_off))
        .with_priority(1)
        .mount(&bmc.server)
        .await;

    let report = bmc.site.json("power off n1 --force --yes", 0);
    assert_eq!(outcomes(&report), "n1 done");
    assert_eq!(bmc.count(&format!("POST {RESET}")).await, 2);
}

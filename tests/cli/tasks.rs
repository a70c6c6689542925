//! The many ways in which a BMC says that a flash is under way, each of which must keep the power on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::mock_bmc::{Bmc, SESSIONS, SYSTEM, link, ok, system};
use crate::support::{outcomes, text};

const TASKS: &str = "/redfish/v1/TaskService/Tasks";
const JOB: &str = "/redfish/v1/JobService/Jobs/1";
const UPDATES: &str = "/redfish/v1/UpdateService";
const RESET: &str = "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset";
const ALWAYS: u64 = u64::MAX;

fn system_with_reset() -> Value {
    let mut system = system();
    system["Actions"] = json!({"#ComputerSystem.Reset": {"target": RESET}});
    system
}

/// A BMC whose task service holds this one firmware task.
async fn with_task(mut task: Value) -> Bmc {
    let bmc = Bmc::start().await;
    let root = json!({
        "Systems": link("/redfish/v1/Systems"), "Chassis": link("/redfish/v1/Chassis"), "UpdateService": link(UPDATES),
        "Tasks": link("/redfish/v1/TaskService"), "Links": {"Sessions": link(SESSIONS)},
    });
    (task["@odata.id"], task["Name"]) = (format!("{TASKS}/1").into(), "Firmware update".into());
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

#[track_caller]
fn may_power_off(bmc: &Bmc) -> bool {
    let ran = bmc.site.run("power off n1 --dry-run --format json");
    let message = ran.json()["devices"][0]["message"].take();
    assert!(
        ran.code == 0
            || ["update", "flashing"]
                .iter()
                .any(|why| text(&message).contains(why)),
        "{message}"
    );
    ran.code == 0
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_holds_the_power_until_it_has_ended_or_waits_for_the_reboot() {
    let cases = [
        (json!({"TaskState": "Running"}), false),
        (json!({"TaskState": "Completed"}), true),
        (json!({"TaskState": "Exception"}), true),
        (json!({"TaskState": "Stopping"}), false),
        (
            json!({"TaskState": "Stopping", "Messages": [{"MessageId": "TaskEvent.1.0.TaskPaused"}]}),
            true,
        ),
        (
            json!({"TaskState": "UserIntervention", "PercentComplete": 40}),
            false,
        ),
        (
            json!({"TaskState": "UserIntervention", "PercentComplete": 100}),
            true,
        ),
    ];
    for (task, is_over) in cases {
        assert_eq!(
            may_power_off(&with_task(task.clone()).await),
            is_over,
            "{task}"
        );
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

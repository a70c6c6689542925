//! The many ways in which a BMC says that a flash is under way, each of which must keep the power on.

use serde_json::{Value, json};
use wiremock::matchers::{header, method, path};
use wiremock::{Mock, ResponseTemplate};

use crate::mock_bmc::{Bmc, SESSIONS, SYSTEM, link, ok, system};
use crate::support::{outcomes, text};

const TASKS: &str = "/redfish/v1/TaskService/Tasks";
const JOB: &str = "/redfish/v1/JobService/Jobs/1";
const UPDATES: &str = "/redfish/v1/UpdateService";
const RESET: &str = "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset";
const ALWAYS: u64 = u64::MAX;

async fn with_task(mut task: Value) -> Bmc {
    let (bmc, mut system) = (Bmc::start().await, system());
    let root = json!({
        "Systems": link("/redfish/v1/Systems"), "Chassis": link("/redfish/v1/Chassis"), "UpdateService": link(UPDATES),
        "Tasks": link("/redfish/v1/TaskService"), "Links": {"Sessions": link(SESSIONS)},
    });
    system["Actions"] = json!({"#ComputerSystem.Reset": {"target": RESET}});
    (task["@odata.id"], task["Name"]) = (format!("{TASKS}/1").into(), "Firmware update".into());
    let tree = [
        ("/redfish/v1/", root),
        (SYSTEM, system),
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
    let with_it = Mock::given(method("POST"))
        .and(path(RESET))
        .and(header("If-Match", "*"));
    with_it
        .respond_with(ResponseTemplate::new(204))
        .expect(1)
        .mount(&bmc.server)
        .await;
    bmc.answer("POST", RESET, ALWAYS, ResponseTemplate::new(428))
        .await;
    // It stays on, so the write is never seen to work, and is not sent again.
    assert_eq!(
        outcomes(
            &bmc.site
                .run("power off n1 --force --yes --timeout 200ms --format json")
                .json()
        ),
        "n1 failed"
    );
    assert_eq!(bmc.count(&format!("POST {RESET}")).await, 2);
}

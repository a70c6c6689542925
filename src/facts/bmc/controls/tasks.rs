//! Reads the Redfish tasks that show how a firmware flash is going.
//!
//! A BMC answers an upload with the path of a task, or of a task monitor. A monitor answers 202
//! while the task runs, and then answers with the HTTP status of the update itself.

use serde_json::Value;

use super::consult::BmcControls;
use crate::facts::bmc::resource::{Resource, without_trailing_slash};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading};
use crate::model::text::excerpt;
use crate::platform::on_baseboard;

/// Words in a task's description which show that the task is a firmware update.
const UPDATE_WORDS: &[&str] = &["update", "firmware", "flash", "upload"];

/// A firmware update in the BMC's list of tasks.
pub struct UpdateTask {
    /// Its path, without a trailing slash.
    pub path: String,
    pub state: TaskState,
}

/// How far a firmware update has got.
#[derive(Clone, Debug, PartialEq)]
pub enum TaskState {
    /// It has not ended. The BMC may say how much is done.
    Running { percent: Option<f64> },
    /// The package is written, or will be written at the next reboot.
    Staged,
    /// It failed, for the reason that the BMC gives.
    Failed(String),
}

impl<'a> BmcControls<'a> {
    /// The state of the task or task monitor at a path.
    ///
    /// `None` if the task is gone, or the monitor has ended. Neither shows how the flash went.
    pub fn task(&self, path: &str) -> Reading<Option<TaskState>> {
        let tree = self.machine.tree;
        match tree.status_of(path) {
            Some(204 | 404 | 410) => Ok(None),
            // A monitor of a running task. Its body may be the task, or may be empty.
            Some(202) => {
                let reported = tree.get(path).ok().and_then(reported_state);
                let running = TaskState::Running { percent: None };
                Ok(Some(reported.unwrap_or(running)))
            }
            // A monitor of an update that failed.
            Some(status @ (400 | 409 | 412..=422)) => {
                let reason = match tree.get(path) {
                    Err(unread) => unread.why,
                    Ok(_) => status.to_string(),
                };
                Ok(Some(TaskState::Failed(reason)))
            }
            Some(200) => match tree.get(path) {
                Ok(task) => self.state_of(task),
                // A monitor that has ended may answer with no resource.
                Err(_) => Ok(None),
            },
            _ => self.state_of(tree.get(path)?),
        }
    }

    /// The tasks that look like firmware updates, whoever started them.
    ///
    /// A BMC with no list of tasks has none. A BMC that is too busy to give its list is an error.
    pub fn update_tasks(&self) -> Reading<Vec<UpdateTask>> {
        let tasks = self.listed_tasks();
        if let Some(gap) = tasks.gaps.first()
            && self.machine.tree.is_overwhelmed(is_task_service_path)
        {
            return Err(gap.clone());
        }
        // Every task is read before any error is returned, so that all jobs are requested together.
        let mut updates = Vec::new();
        for task in tasks.items {
            updates.push(self.as_update(task));
        }
        updates.into_iter().filter_map(Result::transpose).collect()
    }

    fn listed_tasks(&self) -> Listing<Resource<'a>> {
        let tree = self.machine.tree;
        let standard_service = tree.follow(self.machine.root, "Tasks");
        let other_service = tree.follow(self.machine.root, "TaskService");
        Listing::optional(standard_service.or(other_service))
            .flat_map(|service| tree.members(service, "Tasks", &["TaskState"]))
    }

    /// The task with its state, or `None` if it is not a firmware update or has no state.
    fn as_update(&self, task: Resource<'a>) -> Reading<Option<UpdateTask>> {
        let description = searchable_description(task);
        let is_update = UPDATE_WORDS.iter().any(|word| description.contains(word));
        let is_verification = description.contains("verify");
        if !is_update && !is_verification {
            return Ok(None);
        }
        let Some(state) = self.state_of(task)? else {
            return Ok(None);
        };
        // Supermicro verifies a package in a separate task. The end of that is not the flash's end.
        if !is_update && state == TaskState::Staged {
            return Ok(None);
        }
        Ok(Some(UpdateTask {
            path: without_trailing_slash(task.path).into(),
            state,
        }))
    }

    /// A task's state. If the task completed by handing its work to a job, the job's state.
    fn state_of(&self, task: Resource<'a>) -> Reading<Option<TaskState>> {
        let tree = self.machine.tree;
        let Some(job_path) = successor_job_path(task) else {
            return Ok(reported_state(task));
        };
        let is_job_gone = matches!(tree.status_of(job_path), Some(400 | 403..=410));
        if is_job_gone {
            return Ok(None);
        }
        Ok(reported_state(tree.get(job_path)?))
    }
}

/// Whether a request is a plain one to the task service of the host's own BMC.
fn is_task_service_path(path: &str) -> bool {
    path.to_lowercase().contains("/taskservice") && !on_baseboard(path) && !path.contains("$expand")
}

/// All the text that says what a task is for, joined and in lower case.
fn searchable_description(task: Resource<'_>) -> String {
    let properties = [
        &task["Name"],
        &task["Description"],
        &task["Payload"]["TargetUri"],
        &task["Messages"][0]["MessageId"],
    ];
    let text: String = properties.into_iter().filter_map(Lenient::text).collect();
    text.to_lowercase()
}

/// The job to which a completed task handed its work, as Lenovo's tasks do.
fn successor_job_path<'a>(task: Resource<'a>) -> Option<&'a str> {
    if task["TaskState"] != "Completed" {
        return None;
    }
    let mut messages = task.get("Messages").items().iter();
    let handover = messages.find(|message| has_id(message, ".OperationTransitionedToJob"))?;
    handover["MessageArgs"][0].text()
}

/// Whether a message's id ends with `suffix`. An id starts with a registry's name and version.
fn has_id(message: &Value, suffix: &str) -> bool {
    let id = message["MessageId"].text();
    id.is_some_and(|id| id.ends_with(suffix))
}

/// The state that a task or a job reports for itself. `None` if it reports none.
fn reported_state(task: Resource<'_>) -> Option<TaskState> {
    let dell_job_state = task["Oem"]["Dell"]["JobState"].text();
    let state = dell_job_state
        .or(task["JobState"].text())
        .or(task["TaskState"].text())?;
    let percent = task["PercentComplete"].number();
    let is_critical = task["TaskStatus"] == "Critical" || task["JobStatus"] == "Critical";
    let last_message = task["Messages"].items().last();
    let is_paused = last_message.is_some_and(|message| has_id(message, ".TaskPaused"));
    Some(match state {
        "Completed" if is_critical => TaskState::Failed(failure_reason(task)),
        "Completed" | "Scheduled" => TaskState::Staged,
        // This is how a Dell waits for the reboot.
        "UserIntervention" if percent == Some(100.0) => TaskState::Staged,
        // This is how NVIDIA's BMCs wait for the reboot.
        "Stopping" if is_paused => TaskState::Staged,
        "Exception" | "Killed" | "Cancelled" | "Failed" | "CompletedWithErrors" => {
            TaskState::Failed(failure_reason(task))
        }
        _ => TaskState::Running { percent },
    })
}

/// Why a task failed: its latest critical message, or else its latest message of any severity.
fn failure_reason(task: Resource<'_>) -> String {
    let mut messages: Vec<&Value> = task["Messages"].items().iter().rev().collect();
    // Dell puts its job's message here.
    messages.push(&task["Oem"]["Dell"]);

    let latest_critical = messages
        .iter()
        .filter(|message| is_critical_message(message))
        .find_map(|message| message["Message"].text());
    let latest = messages
        .iter()
        .find_map(|message| message["Message"].text());
    let reason = latest_critical.or(latest).or(task["Message"].text());
    excerpt(reason.unwrap_or("the BMC gives no reason"))
}

fn is_critical_message(message: &Value) -> bool {
    message["Severity"] == "Critical" || message["MessageSeverity"] == "Critical"
}

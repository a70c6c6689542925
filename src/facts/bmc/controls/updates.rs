//! The update service, and the tasks that tell how a flash is going.

use serde_json::Value;

use super::super::machine::service;
use super::super::tree::Resource;
use super::BmcControls;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading};
use crate::model::text::excerpt;
use crate::platform::on_baseboard;

pub struct UpdateService {
    pub multipart: Option<String>,
    pub push: Option<String>,
    pub simple: Option<String>,
    pub largest_image: Option<f64>,
    /// iLO makes no task, and reports here.
    pub own_state: Option<TaskState>,
}

pub struct Task {
    pub path: String,
    pub state: TaskState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TaskState {
    Running {
        percent: Option<f64>,
    },
    /// The package is written, or waits for a reboot to be.
    Staged,
    Failed(String),
}

impl<'a> BmcControls<'a> {
    pub fn update_service(&self) -> Reading<UpdateService> {
        let updates = self
            .machine
            .tree
            .get(&service(self.machine.root, "UpdateService"))?;
        let hpe = &updates["Oem"]["Hpe"];
        let own_state =
            hpe["State"]
                .text()
                .filter(|state| *state != "Idle")
                .map(|state| match state {
                    "Complete" => TaskState::Staged,
                    "Error" => TaskState::Failed(
                        hpe["Result"]["MessageId"]
                            .scalar()
                            .unwrap_or("iLO gives no reason".into()),
                    ),
                    _ => TaskState::Running {
                        percent: hpe["FlashProgressPercent"].number(),
                    },
                });
        Ok(UpdateService {
            multipart: updates.text("MultipartHttpPushUri"),
            push: updates.text("HttpPushUri"),
            simple: updates["Actions"]["#UpdateService.SimpleUpdate"]["target"].scalar(),
            largest_image: updates["MaxImageSizeBytes"]
                .number()
                .filter(|bytes| *bytes > 0.0),
            own_state,
        })
    }

    /// What the update service says of itself. One that is too busy to answer may be flashing.
    pub fn own_update_state(&self) -> Reading<Option<TaskState>> {
        let path = service(self.machine.root, "UpdateService");
        match self.update_service() {
            Err(unread) if self.machine.tree.is_overwhelmed(|asked| asked == path) => Err(unread),
            service => Ok(service.ok().and_then(|service| service.own_state)),
        }
    }

    /// A task may complete by handing its work to a job, as Lenovo's do.
    fn state(&self, task: Resource<'a>) -> Reading<Option<TaskState>> {
        let is_handed_on = |it: &&Value| {
            it["MessageId"]
                .text()
                .is_some_and(|id| id.ends_with(".OperationTransitionedToJob"))
        };
        let job = task["Messages"]
            .items()
            .iter()
            .find(is_handed_on)
            .and_then(|it| it["MessageArgs"][0].text());
        match job.filter(|_| task["TaskState"] == "Completed") {
            Some(job) if matches!(self.machine.tree.status_of(job), Some(400 | 403..=410)) => {
                Ok(None)
            }
            Some(job) => Ok(state(self.machine.tree.get(job)?)),
            None => Ok(state(task)),
        }
    }

    /// None if it is gone, or is a monitor that has ended. Neither tells how the flash went.
    pub fn task(&self, path: &str) -> Reading<Option<TaskState>> {
        Ok(match self.machine.tree.status_of(path) {
            Some(204 | 404 | 410) => None,
            Some(202) => self
                .machine
                .tree
                .get(path)
                .ok()
                .and_then(state)
                .or(Some(TaskState::Running { percent: None })),
            // A monitor ends with the status of the update itself.
            Some(status @ (400 | 409 | 412..=422)) => Some(TaskState::Failed(
                self.machine
                    .tree
                    .get(path)
                    .err()
                    .map_or(status.to_string(), |unread| unread.why),
            )),
            Some(200) => self
                .machine
                .tree
                .get(path)
                .map_or(Ok(None), |task| self.state(task))?,
            _ => self.state(self.machine.tree.get(path)?)?,
        })
    }

    /// The tasks that look like firmware updates, whoever began them. A list that the BMC does not
    /// have is empty, and one that it is too busy to give is unread.
    pub fn update_tasks(&self) -> Reading<Vec<Task>> {
        let tree = self.machine.tree;
        let tasks = Listing::from_iter(
            tree.follow(self.machine.root, "Tasks")
                .or(tree.follow(self.machine.root, "TaskService")),
        );
        let tasks = tasks.flat_map(|service| tree.members(service, "Tasks", &["TaskState"]));
        let is_about_tasks = |path: &str| {
            path.to_lowercase().contains("/taskservice")
                && !on_baseboard(path)
                && !path.contains("$expand")
        };
        if let Some(gap) = tasks
            .gaps
            .first()
            .filter(|_| tree.is_overwhelmed(is_about_tasks))
        {
            return Err(gap.clone());
        }
        let updates = tasks.items.into_iter().filter_map(|task| {
            let words = [
                &task["Name"],
                &task["Description"],
                &task["Payload"]["TargetUri"],
                &task["Messages"][0]["MessageId"],
            ];
            let words = words
                .into_iter()
                .filter_map(Lenient::text)
                .collect::<String>()
                .to_lowercase();
            let is_update = ["update", "firmware", "flash", "upload"]
                .iter()
                .any(|word| words.contains(word));
            let state = (is_update || words.contains("verify"))
                .then(|| self.state(task))?
                .transpose()?;
            // Supermicro verifies a package in a task of its own, whose end is not the flash's.
            if !is_update && matches!(state, Ok(TaskState::Staged)) {
                return None;
            }
            Some(state.map(|state| Task {
                path: task.path.trim_end_matches('/').into(),
                state,
            }))
        });
        // Every job is asked for before any one's absence is reported.
        updates.collect::<Vec<_>>().into_iter().collect()
    }

    /// A root of trust that is still copying the last image to its spare slot, and takes no new one.
    pub fn background_copy(&self) -> Option<String> {
        let is_copying = |chassis: &Resource<'_>| {
            matches!(
                chassis["Oem"]["Nvidia"]["BackgroundCopyStatus"].text(),
                Some("InProgress")
            )
        };
        self.whole()
            .ok()?
            .all_chassis
            .items
            .into_iter()
            .find(is_copying)
            .map(|chassis| chassis.id().into())
    }
}

fn state(task: Resource<'_>) -> Option<TaskState> {
    let job = task["Oem"]["Dell"]["JobState"]
        .text()
        .or(task["JobState"].text());
    let is_paused = |message: &Value| {
        message["MessageId"]
            .text()
            .is_some_and(|id| id.ends_with(".TaskPaused"))
    };
    let failed = || {
        let messages = task["Messages"]
            .items()
            .iter()
            .rev()
            .chain([&task["Oem"]["Dell"]]);
        let is_grave = |message: &&Value| {
            message["Severity"] == "Critical" || message["MessageSeverity"] == "Critical"
        };
        let said = messages
            .clone()
            .filter(is_grave)
            .chain(messages)
            .find_map(|message| message["Message"].text());
        TaskState::Failed(excerpt(
            said.or(task["Message"].text())
                .unwrap_or("the BMC gives no reason"),
        ))
    };
    Some(match job.or(task["TaskState"].text())? {
        "Completed" if task["TaskStatus"] == "Critical" || task["JobStatus"] == "Critical" => {
            failed()
        }
        // Both wait for the reboot: the first on Dell, and the second on NVIDIA's.
        "UserIntervention" if task["PercentComplete"].number() == Some(100.0) => TaskState::Staged,
        "Stopping" if task["Messages"].items().last().is_some_and(is_paused) => TaskState::Staged,
        "Completed" | "Scheduled" => TaskState::Staged,
        "Exception" | "Killed" | "Cancelled" | "Failed" | "CompletedWithErrors" => failed(),
        _ => TaskState::Running {
            percent: task["PercentComplete"].number(),
        },
    })
}

//! The update service, and the tasks that tell how a flash is going.

use super::super::machine::service;
use super::super::tree::Resource;
use super::Panel;
use crate::facts::json::Lenient;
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

impl<'a> Panel<'a> {
    pub fn update_service(&self) -> Reading<UpdateService> {
        let updates = self.machine.tree.get(&service(self.machine.root, "UpdateService"))?;
        let hpe = &updates["Oem"]["Hpe"];
        let own_state = hpe["State"].text().filter(|state| *state != "Idle").map(|state| match state {
            "Complete" => TaskState::Staged,
            "Error" => TaskState::Failed(hpe["Result"]["MessageId"].scalar().unwrap_or("iLO gives no reason".into())),
            _ => TaskState::Running { percent: hpe["FlashProgressPercent"].number() },
        });
        Ok(UpdateService {
            multipart: updates.text("MultipartHttpPushUri"),
            push: updates.text("HttpPushUri"),
            simple: updates["Actions"]["#UpdateService.SimpleUpdate"]["target"].scalar(),
            largest_image: updates["MaxImageSizeBytes"].number().filter(|bytes| *bytes > 0.0),
            own_state,
        })
    }

    /// None if it is gone, or is a monitor that has ended. Neither tells how the flash went.
    pub fn task(&self, path: &str) -> Reading<Option<TaskState>> {
        Ok(match self.machine.tree.status_of(path) {
            Some(204 | 404 | 410) => None,
            Some(202) => {
                self.machine.tree.get(path).ok().and_then(state).or(Some(TaskState::Running { percent: None }))
            }
            // A monitor ends with the status of the update itself.
            Some(status @ (400 | 409 | 412..=422)) => Some(TaskState::Failed(
                self.machine.tree.get(path).err().map_or(status.to_string(), |unread| unread.why),
            )),
            Some(200) => self.machine.tree.get(path).ok().and_then(state),
            _ => state(self.machine.tree.get(path)?),
        })
    }

    /// The tasks that look like firmware updates, whoever began them. A list that the BMC does not
    /// have is empty, and one that it is too busy to give is unread.
    pub fn update_tasks(&self) -> Reading<Vec<Task>> {
        let tree = self.machine.tree;
        let tasks = Listing::from_iter(
            tree.follow(self.machine.root, "Tasks").or(tree.follow(self.machine.root, "TaskService")),
        );
        let tasks = tasks.flat_map(|service| tree.members(service, "Tasks", &["TaskState"]));
        let is_about_tasks = |path: &str| {
            path.to_lowercase().contains("/taskservice") && !on_baseboard(path) && !path.contains("$expand")
        };
        if let Some(gap) = tasks.gaps.first().filter(|_| tree.is_overwhelmed(is_about_tasks)) {
            return Err(gap.clone());
        }
        let updates = tasks.items.into_iter().filter_map(|task| {
            let words =
                [&task["Name"], &task["Description"], &task["Payload"]["TargetUri"], &task["Messages"][0]["MessageId"]];
            let words = words.into_iter().filter_map(Lenient::text).collect::<String>().to_lowercase();
            let is_update = ["update", "firmware", "flash", "upload"].iter().any(|word| words.contains(word));
            Some(Task { path: task.path.trim_end_matches('/').into(), state: state(task).filter(|_| is_update)? })
        });
        Ok(updates.collect())
    }

    /// A root of trust that is still copying the last image to its spare slot, and takes no new one.
    pub fn background_copy(&self) -> Option<String> {
        let is_copying = |chassis: &Resource<'_>| {
            matches!(chassis["Oem"]["Nvidia"]["BackgroundCopyStatus"].text(), Some("InProgress"))
        };
        self.whole().ok()?.all_chassis.items.into_iter().find(is_copying).map(|chassis| chassis.id().into())
    }
}

fn state(task: Resource<'_>) -> Option<TaskState> {
    let job = task["Oem"]["Dell"]["JobState"].text().or(task["JobState"].text());
    let failed = || {
        let messages = task["Messages"].items().iter().rev().chain([&task["Oem"]["Dell"]]);
        let is_grave = |message: &&serde_json::Value| {
            message["Severity"] == "Critical" || message["MessageSeverity"] == "Critical"
        };
        let said = messages.clone().filter(is_grave).chain(messages).find_map(|message| message["Message"].text());
        TaskState::Failed(excerpt(said.or(task["Message"].text()).unwrap_or("the BMC gives no reason")))
    };
    Some(match job.or(task["TaskState"].text())? {
        "Completed" if task["TaskStatus"] == "Critical" => failed(),
        "Completed" | "Scheduled" => TaskState::Staged,
        "Exception" | "Killed" | "Cancelled" | "Failed" | "CompletedWithErrors" => failed(),
        _ => TaskState::Running { percent: task["PercentComplete"].number() },
    })
}

//! Reads the Redfish tasks that show how a firmware flash is going.
//!
//! A BMC answers an upload with the path of a task, or of a task monitor. A monitor answers 202
//! while the task runs, and then answers with the HTTP status of the update itself.

mod messages;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::messages::TaskMessages;
use super::consult::BmcControls;
use crate::facts::bmc::resource::{Resource, child_path, id_of, without_trailing_slash};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::power::PowerState;
use crate::model::reading::{Listing, Reading, Unread};
use crate::platform::on_baseboard;

/// Words in a task's description which show that the task is a firmware update.
const UPDATE_WORDS: &[&str] = &["update", "firmware", "flash", "upload"];

/// The message registries that only a firmware update uses.
const UPDATE_REGISTRIES: &[&str] = &["Update.", "NvidiaUpdate."];

/// How long after its start an interrupted task may still go on. No flash takes as long.
const LONGEST_FLASH: SignedDuration = SignedDuration::from_hours(4);

/// What the BMC's list of tasks shows of firmware updates, and what it leaves open.
#[derive(Default)]
pub struct TaskSurvey {
    /// The tasks that look like firmware updates, whoever started them.
    pub updates: Vec<UpdateTask>,
    /// Why the list may be incomplete, such as an account that may not read it.
    pub list_gap: Option<Unread>,
    /// The paths of listed tasks that may be updates, though nothing suggests that they are.
    pub unexplained: Vec<String>,
}

/// A task that is, or may be, a firmware update.
pub struct UpdateTask {
    /// Its path, without a trailing slash.
    pub path: String,
    pub kind: TaskKind,
    pub state: TaskState,
    /// Whether it has not ended because it has not begun. It may wait for a reset, or only for its
    /// turn.
    pub is_pending: bool,
    /// Whether its status is `Warning`.
    pub has_warning: bool,
    /// Whether its messages say that it wrote no part, however well it ended.
    pub wrote_nothing: bool,
    /// Its most telling messages, on one line.
    pub messages: Option<String>,
}

/// What a task says that it is for.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskKind {
    Update,
    /// The check of a package, which Supermicro runs as a task of its own before the update.
    Verification,
    /// A monitor that says no more than that its task has not ended.
    Monitor,
    /// Something else, or it does not say.
    Other,
}

impl UpdateTask {
    /// An update of which nothing is known but its state.
    fn bare(path: &str, state: TaskState) -> Self {
        Self {
            path: without_trailing_slash(path).into(),
            kind: TaskKind::Update,
            is_pending: false,
            has_warning: false,
            wrote_nothing: false,
            messages: match &state {
                TaskState::Failed(why) => Some(why.clone()),
                _ => None,
            },
            state,
        }
    }

    /// An update that the update service reports itself, outside any task.
    pub fn of_the_service(state: TaskState) -> Self {
        Self::bare("", state)
    }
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
    /// The task, or the task monitor, at a path.
    ///
    /// `None` if the task is gone, or the monitor has ended. Neither shows how the flash went.
    pub fn task(&self, path: &str) -> Reading<Option<UpdateTask>> {
        let tree = self.machine.tree;
        match tree.status_of(path) {
            Some(204) => Ok(None),
            Some(404 | 410) => Ok(self.job_of_lost_task(path)),
            // A monitor of a running task. Its body may be the task, or may be empty.
            Some(202) => {
                let reported = tree.get(path).ok().and_then(|task| self.report(task, task));
                let running = UpdateTask {
                    kind: TaskKind::Monitor,
                    ..UpdateTask::bare(path, TaskState::Running { percent: None })
                };
                Ok(Some(reported.unwrap_or(running)))
            }
            // A monitor of an update that failed.
            Some(status @ (400 | 409 | 412..=422)) => {
                let reason = match tree.get(path) {
                    Err(unread) => unread.why,
                    Ok(_) => status.to_string(),
                };
                Ok(Some(UpdateTask::bare(path, TaskState::Failed(reason))))
            }
            Some(200) => match tree.get(path) {
                Ok(task) => self.read_task(task),
                // A monitor that has ended may answer with no resource.
                Err(_) => Ok(None),
            },
            _ => self.read_task(tree.get(path)?),
        }
    }

    /// The job with the id of a task that is gone. Dell drops a finished task, and keeps its job.
    fn job_of_lost_task(&self, task_path: &str) -> Option<UpdateTask> {
        let jobs = self.dialect().writes.jobs.as_ref()?;
        let list_path = child_path(self.machine.manager.as_ref().ok()?.path, &jobs.list);
        let job_path = child_path(&list_path, id_of(task_path));
        let job = self.machine.tree.get(&job_path).ok()?;
        self.report(job, job)
    }

    /// The tasks that look like firmware updates. See [`Self::survey_tasks`].
    pub fn update_tasks(&self) -> Reading<Vec<UpdateTask>> {
        Ok(self.survey_tasks()?.updates)
    }

    /// Reads the list of tasks. A BMC with no such list has no tasks.
    ///
    /// It is an error if the BMC is too busy to give its list, or lists a task that cannot be read.
    pub fn survey_tasks(&self) -> Reading<TaskSurvey> {
        let tree = self.machine.tree;
        let listed = self.listed_tasks();
        let mut survey = TaskSurvey::default();
        if let Some(gap) = listed.gaps.first() {
            if tree.is_overwhelmed(|path| is_task_service_path(path) && !on_baseboard(path)) {
                return Err(gap.clone());
            }
            survey.list_gap = Some(gap.clone());
        }
        // Every task is read before any error is returned, so that they are requested together.
        let mut results = Vec::new();
        for member in listed.items {
            results.push(self.add_task(&mut survey, member));
        }
        results.into_iter().collect::<Reading<()>>()?;
        Ok(survey)
    }

    /// The tasks as the list gives them, which may be as bare links.
    fn listed_tasks(&self) -> Listing<Resource<'a>> {
        let tree = self.machine.tree;
        let standard_service = tree.follow_if_served(self.machine.root, "Tasks");
        let other_service = tree.follow_if_served(self.machine.root, "TaskService");
        Listing::optional(standard_service.or(other_service)).flat_map(|service| {
            match tree.served_link(service, "Tasks") {
                Some(path) => tree.listed(tree.expanded(path)),
                None => Listing::default(),
            }
        })
    }

    /// Reads one listed task into `survey`.
    fn add_task(&self, survey: &mut TaskSurvey, member: Resource<'a>) -> Reading<()> {
        let tree = self.machine.tree;
        let task = match tree.complete(member, &["TaskState"]) {
            Ok(task) => task,
            // It has ended and been deleted since it was listed.
            Err(_) if matches!(tree.status_of(member.path), Some(404 | 410)) => return Ok(()),
            Err(_) if on_baseboard(member.path) && self.baseboard_seems_unpowered() => {
                survey.unexplained.push(member.path.into());
                return Ok(());
            }
            // The tree's own reason would blame the whole baseboard, or the host's power.
            Err(_) if on_baseboard(member.path) => {
                let path = member.path;
                return Err(Unread::new(match tree.status_of(path) {
                    Some(status) => format!("the GPU baseboard's task {path} answered {status}"),
                    None => format!("the GPU baseboard's task {path} cannot be read"),
                }));
            }
            Err(unread) => return Err(unread),
        };
        if let Some(update) = self.as_update(task)? {
            survey.updates.push(update);
        } else if is_unexplained(task) {
            survey.unexplained.push(task.path.into());
        }
        Ok(())
    }

    /// Whether the host is off and the GPU baseboard is silent. Some baseboards lose their power
    /// with the host, and others can be flashed on standby.
    fn baseboard_seems_unpowered(&self) -> bool {
        if self.power() != Ok(&PowerState::Off) {
            return false;
        }
        let machine = self.full_machine();
        !machine.is_ok_and(|machine| machine.baseboard_answers() == Some(Ok(())))
    }

    /// The task with its state, or `None` if it is not a firmware update or has no state.
    fn as_update(&self, task: Resource<'a>) -> Reading<Option<UpdateTask>> {
        if kind_of(task) == TaskKind::Other {
            return Ok(None);
        }
        let update = self.read_task(task)?;
        // The end of a package's check is not the flash's end.
        Ok(update.filter(|task| task.kind == TaskKind::Update || task.state != TaskState::Staged))
    }

    /// A task with its state. If it completed by handing its work to a job, with the job's state.
    fn read_task(&self, task: Resource<'a>) -> Reading<Option<UpdateTask>> {
        let tree = self.machine.tree;
        let Some(job_path) = successor_job_path(task) else {
            return Ok(self.report(task, task));
        };
        let is_job_gone = matches!(tree.status_of(job_path), Some(400 | 403..=410));
        if is_job_gone {
            return Ok(None);
        }
        Ok(self.report(task, tree.get(job_path)?))
    }

    /// Describes `task` by what `work` reports, which is the task itself or its job.
    fn report(&self, task: Resource<'a>, work: Resource<'a>) -> Option<UpdateTask> {
        let messages = TaskMessages::of(work);
        let has_warning = has_status(work, "Warning");
        let state_name = state_name(work)?;
        let state = if state_name == "Interrupted" && self.is_given_up(work) {
            failure(work)
        } else {
            reported_state(work)?
        };
        Some(UpdateTask {
            path: without_trailing_slash(task.path).into(),
            kind: kind_of(task),
            state,
            is_pending: state_name == "Pending",
            has_warning,
            wrote_nothing: state_name == "Completed"
                && messages.say_nothing_was_written(has_warning),
            messages: messages.summary(),
        })
    }

    /// Whether an interrupted task is over for good.
    ///
    /// Redfish expects such a task to restart, and some BMCs never do that. It is over if it gives
    /// its end, or began longer ago than any flash takes, by the BMC's own clock.
    fn is_given_up(&self, task: Resource<'a>) -> bool {
        let started = time_in(task, "StartTime");
        if let Some(ended) = time_in(task, "EndTime") {
            // Some BMCs write 1970 for an end that has not come.
            return ended > Timestamp::UNIX_EPOCH && started.is_none_or(|started| started <= ended);
        }
        let manager = self.machine.manager.as_ref().ok();
        match (started, manager.and_then(|bmc| time_in(*bmc, "DateTime"))) {
            (Some(started), Some(now)) => now.duration_since(started) > LONGEST_FLASH,
            _ => false,
        }
    }
}

fn time_in(resource: Resource<'_>, key: &str) -> Option<Timestamp> {
    resource[key].text()?.parse().ok()
}

fn kind_of(task: Resource<'_>) -> TaskKind {
    let description = searchable_description(task);
    let is_update = UPDATE_WORDS.iter().any(|word| description.contains(word))
        || task["Messages"].items().iter().any(is_update_message);
    if is_update {
        TaskKind::Update
    } else if description.contains("verify") {
        TaskKind::Verification
    } else {
        TaskKind::Other
    }
}

/// Whether a request is a plain one to the task service.
fn is_task_service_path(path: &str) -> bool {
    path.to_lowercase().contains("/taskservice") && !path.contains("$expand")
}

/// Whether a task gives no state, or is running and does not say what it is for.
fn is_unexplained(task: Resource<'_>) -> bool {
    let Some(state) = reported_state(task) else {
        return true;
    };
    // OpenBMC names a task by its number alone, such as `Task 3`.
    let name = task["Name"].text().unwrap_or("Task");
    let is_unnamed = name.trim_end_matches(char::is_numeric).trim() == "Task";
    let has_target = task["Payload"]["TargetUri"].text().is_some();
    matches!(state, TaskState::Running { .. }) && is_unnamed && !has_target
}

fn is_update_message(message: &Value) -> bool {
    let id = message["MessageId"].text().unwrap_or("");
    UPDATE_REGISTRIES.iter().any(|name| id.starts_with(name))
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

/// The name of the state that a task or a job is in.
fn state_name(task: Resource<'_>) -> Option<&str> {
    let dell_job_state = task.get("Oem")["Dell"]["JobState"].text();
    dell_job_state
        .or(task.get("JobState").text())
        .or(task.get("TaskState").text())
}

fn has_status(task: Resource<'_>, status: &str) -> bool {
    task["TaskStatus"] == status || task["JobStatus"] == status
}

/// The state that a task or a job reports for itself. `None` if it reports none.
pub(super) fn reported_state(task: Resource<'_>) -> Option<TaskState> {
    let percent = task["PercentComplete"].number();
    let last_message = task["Messages"].items().last();
    let is_paused = last_message.is_some_and(|message| has_id(message, ".TaskPaused"));
    Some(match state_name(task)? {
        "Completed" if has_status(task, "Critical") => failure(task),
        "Completed" | "Scheduled" => TaskState::Staged,
        // This is how a Dell waits for the reboot.
        "UserIntervention" if percent == Some(100.0) => TaskState::Staged,
        // This is how NVIDIA's BMCs wait for the reboot.
        "Stopping" if is_paused => TaskState::Staged,
        "Exception" | "Killed" | "Cancelled" | "Failed" | "CompletedWithErrors" => failure(task),
        _ => TaskState::Running { percent },
    })
}

/// The state of a task that has failed, with its own messages as the reason.
fn failure(task: Resource<'_>) -> TaskState {
    let reason = TaskMessages::of(task).summary();
    TaskState::Failed(reason.unwrap_or("the BMC gives no reason".into()))
}

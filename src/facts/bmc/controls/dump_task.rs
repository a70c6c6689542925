//! Reads the task, the task monitor or the job in which a BMC makes a dump.

use serde_json::Value;

use super::dumps::{DumpAction, DumpLink};
use super::tasks::{TaskState, reported_state};
use crate::facts::bmc::resource::{Resource, child_path, id_of, link, same_path};
use crate::facts::json::Lenient;
use crate::model::bmc_message::{BmcMessage, complaints};
use crate::model::json::Walk;
use crate::platform::dumps::DumpFile;

/// A BMC's answer about a task. Unlike evidence, it has the header in which a result may be named.
pub struct TaskReply {
    pub status: u16,
    pub location: Option<String>,
    pub body: Value,
}

impl TaskReply {
    /// The path of the task's monitor, if it names one on the same BMC.
    pub fn monitor(&self) -> Option<&str> {
        let monitor = self.body["TaskMonitor"].text();
        monitor.filter(|path| path.starts_with("/redfish/"))
    }
}

/// What a task shows of its dump.
#[derive(Debug, PartialEq)]
pub enum DumpTask {
    /// The BMC is making it, and may say what percentage is done.
    Running(Option<f64>),
    /// The BMC gave up, for this reason.
    Failed(String),
    /// The dump can be downloaded.
    File(DumpLink),
    /// The task has finished, and names the log entry at this path.
    Entry(String),
    /// The task has finished, and names no result.
    Finished,
    /// The task is gone, cannot be read, or is not the dump's.
    Unseen,
}

impl DumpAction {
    /// The paths at which the task can be asked after: its own, and then its job's.
    pub fn task_paths(&self, task: &str) -> Vec<String> {
        let mut paths = vec![task.to_owned()];
        if let Some(jobs) = &self.jobs {
            paths.push(child_path(jobs, id_of(task)));
        }
        paths.dedup();
        paths
    }

    /// Reads the answer about the task that this action began.
    pub fn read_task(&self, reply: &TaskReply) -> DumpTask {
        let body = &reply.body;
        match reply.status {
            200..300 | 303 => {}
            // A monitor passes on the status with which the work itself ended.
            status @ (400 | 409 | 412..=422) => {
                let words = complaints(BmcMessage::all_in(body));
                return DumpTask::Failed(words.unwrap_or(format!("its task answered {status}")));
            }
            _ => return DumpTask::Unseen,
        }
        // A BMC that has restarted numbers its tasks from the beginning again.
        let target = body["Payload"]["TargetUri"].text();
        if target.is_some_and(|target| !same_path(id_of(target), id_of(&self.target))) {
            return DumpTask::Unseen;
        }
        if let Some(file) = self.file_named_in(reply) {
            return DumpTask::File(file);
        }

        // For a flash, a job that is only scheduled has done its part. For a dump it has not.
        let states = [&body["JobState"], &body["Oem"]["Dell"]["JobState"]];
        if states.iter().any(|state| *state == "Scheduled") {
            return DumpTask::Running(None);
        }
        match reported_state(Resource { path: "", body }) {
            Some(TaskState::Running { percent }) => DumpTask::Running(percent),
            Some(TaskState::Failed(why)) => DumpTask::Failed(why),
            None if reply.status == 202 => DumpTask::Running(None),
            Some(TaskState::Staged) | None => self.result_of(reply),
        }
    }

    /// The file that the answer names. A Dell names one even if a part of the collection failed.
    fn file_named_in(&self, reply: &TaskReply) -> Option<DumpLink> {
        match self.file {
            DumpFile::Location => result_location(reply).map(DumpLink::to),
            DumpFile::Entry if reply.status != 202 && reply.body["TaskState"] != "Running" => {
                DumpLink::of_entry(&reply.body)
            }
            DumpFile::Entry | DumpFile::Below(_) | DumpFile::Ready(_) => None,
        }
    }

    fn result_of(&self, reply: &TaskReply) -> DumpTask {
        if let Some(file) = self.fixed_link() {
            return DumpTask::File(file);
        }
        let created = link(&reply.body["Links"]["CreatedResources"][0]);
        match created.or(result_location(reply)) {
            Some(entry) => DumpTask::Entry(entry.into()),
            None => DumpTask::Finished,
        }
    }
}

/// The `Location` of the work's result. OpenBMC adds it to the headers that the task has recorded.
fn result_location(reply: &TaskReply) -> Option<&str> {
    let headers = reply.body["Payload"]["HttpHeaders"].items().iter();
    let recorded = headers.filter_map(|header| {
        let (name, value) = header.as_str()?.split_once(':')?;
        name.eq_ignore_ascii_case("location").then(|| value.trim())
    });
    let mut locations = reply.location.as_deref().into_iter().chain(recorded);
    locations.find(|location| {
        let lowercase = location.to_lowercase();
        !lowercase.contains("/task") && !lowercase.contains("/jobs/")
    })
}

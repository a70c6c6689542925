//! A simulated BMC's diagnostic dumps: the action that makes one, and then its task, its log entry
//! and its file.
//!
//! A machine's `dumps` say which log services make them. `redfish/dumps.json.tera` lists those
//! services, and everything that a dump adds is served from here. A dump is finished at once.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::RedfishRequest;
use super::response::{Refusal, json_response};
use super::tree::ROOT;
use crate::sim::machine::Machine;
use crate::sim::values::Values;

const ACTION: &str = "/Actions/LogService.CollectDiagnosticData";

/// One log service that makes dumps.
struct DumpLog {
    /// Its key under the machine's `dumps`.
    name: String,
    path: String,
    /// The parameters that its action must be given.
    takes: Value,
    /// How many dumps it has made. They are numbered from 1.
    made: u64,
}

impl DumpLog {
    fn all(values: &Values) -> impl Iterator<Item = Self> {
        values.entries("dumps").filter_map(|(name, log)| {
            Some(Self {
                name: name.clone(),
                path: format!("{ROOT}/{}", log["at"].as_str()?),
                takes: log["takes"].clone(),
                made: values.get(&counter(name)).as_u64().unwrap_or(0),
            })
        })
    }

    fn task_path(&self, number: u64) -> String {
        format!("{ROOT}/TaskService/Tasks/dump-{}-{number}", self.name)
    }

    fn entry_path(&self, number: u64) -> String {
        format!("{}/Entries/{number}", self.path)
    }

    fn entry(&self, number: u64) -> Value {
        let path = self.entry_path(number);
        json!({
            "@odata.id": path,
            "Id": number.to_string(),
            "DiagnosticDataType": self.takes["DiagnosticDataType"],
            "AdditionalDataURI": format!("{path}/attachment"),
        })
    }

    /// As OpenBMC does, the task names its entry among the request's headers.
    fn task(&self, number: u64) -> Value {
        json!({
            "@odata.id": self.task_path(number),
            "TaskState": "Completed",
            "TaskStatus": "OK",
            "Payload": {
                "TargetUri": format!("{}{ACTION}", self.path),
                "HttpHeaders": [format!("Location: {}", self.entry_path(number))],
            },
        })
    }

    fn get(&self, values: &Values, path: &str) -> Option<Response> {
        let file = |number: u64| {
            let serial = values.text("serial").unwrap_or("");
            format!("SIMULATED dump {number} of the {} of {serial}\n", self.name).into_response()
        };
        if self.made > 0 && path == format!("{}/Entries", self.path) {
            let members = Value::from_iter((1..=self.made).map(|number| self.entry(number)));
            let entries = json!({"@odata.id": path, "Members": members});
            return Some(json_response(200, &entries));
        }
        // A DGX serves the whole of its latest dump here.
        if self.made > 0 && path == format!("{}/Entries/All/Attachment", self.path) {
            return Some(file(self.made));
        }
        (1..=self.made).find_map(|number| {
            if path == self.task_path(number) {
                return Some(json_response(200, &self.task(number)));
            }
            match path.strip_prefix(&self.entry_path(number))? {
                "" => Some(json_response(200, &self.entry(number))),
                "/attachment" => Some(file(number)),
                _ => None,
            }
        })
    }
}

fn counter(name: &str) -> String {
    format!("life.dumps_made.{name}")
}

/// The answer to a GET of anything that a dump has added.
pub fn get(machine: &Machine, request: &RedfishRequest) -> Option<Response> {
    let values = machine.values();
    if !values.has("life.dumps_made") {
        return None;
    }
    DumpLog::all(&values).find_map(|log| log.get(&values, &request.path))
}

/// The answer to a POST that asks for a dump. None if the request is for something else.
pub fn post(machine: &Machine, request: &RedfishRequest) -> Option<Result<Response, Refusal>> {
    let service = request.path.strip_suffix(ACTION)?;
    let values = machine.values();
    let log = DumpLog::all(&values).find(|log| log.path == service)?;
    if request.body != log.takes {
        return Some(Err(Refusal(400, "ActionParameterValueError")));
    }
    let number = machine.change_and_save(|values| values.count_up(&counter(&log.name)));
    if values.is("trouble.writes_answer_500", true) {
        return Some(Err(Refusal(500, "InternalError")));
    }
    let location = [("location", log.task_path(number))];
    Some(Ok((StatusCode::ACCEPTED, location).into_response()))
}

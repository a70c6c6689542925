//! A simulated BMC's answers to POST and PATCH, with each vendor's quirks.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::RedfishRequest;
use super::response::{Refusal, json_response};
use super::tree::ROOT;
use super::{reads, settings};
use crate::config::catalogue::Package;
use crate::model::text::sha256;
use crate::sim::firmware;
use crate::sim::machine::Machine;
use crate::sim::schedule::MachineEvent;
use crate::sim::values::Values;

const NOT_IN_LIST: Refusal = Refusal(400, "ActionParameterValueNotInList");
const JOB_ALREADY_SCHEDULED: Refusal = Refusal(400, "ResourceInUse");

/// The lengths of password that the BMC takes.
const PASSWORD_LENGTHS: std::ops::RangeInclusive<usize> = 13..=20;

/// How the BMC took a write.
enum Accepted {
    Done,
    /// It goes on in the task at this path, below the service root.
    WithTask(String),
}

/// Applies a POST or a PATCH to the machine, and answers it.
pub fn write(machine: &Machine, request: &RedfishRequest) -> Result<Response, Refusal> {
    let is_patch = request.method == Method::PATCH;
    if is_patch {
        check_precondition(machine, request)?;
    }
    let accepted = machine.change_and_save(|values| {
        let mut write = Write {
            machine,
            values,
            request,
            path: request
                .path
                .strip_prefix("/redfish/v1/")
                .unwrap_or(&request.path),
        };
        match &request.uploaded {
            Some(Ok(sha256)) => write.flash(firmware::by_hash(machine, sha256)),
            Some(Err(refusal)) => Err(*refusal),
            None if is_patch => write.patch(),
            None => write.post(),
        }
    })?;

    let values = machine.values();
    if values.is("trouble.writes_answer_500", true) {
        return Err(Refusal(500, "InternalError"));
    }
    let Accepted::WithTask(task) = accepted else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let task = format!("{ROOT}/{task}");
    if values.is("quirks.task_in", "body") {
        Ok(json_response(202, &json!({"@odata.id": task})))
    } else {
        Ok((StatusCode::ACCEPTED, [("location", task)]).into_response())
    }
}

/// Compares `If-Match` with the resource's ETag. Some BMCs demand the header.
fn check_precondition(machine: &Machine, request: &RedfishRequest) -> Result<(), Refusal> {
    let Some(current) = reads::etag(machine, &request.path) else {
        return Ok(());
    };
    match request.header("if-match") {
        None if machine.values().is("quirks.etag", "demanded") => {
            Err(Refusal(428, "PreconditionRequired"))
        }
        Some(tag) if tag != "*" && tag != current => Err(Refusal(412, "PreconditionFailed")),
        _ => Ok(()),
    }
}

/// What the machine keeps of a password, so that the state folder holds no secret.
pub fn password_hash(values: &Values, password: &str) -> String {
    sha256(format!("{} {password}", values.get("name")).as_bytes())
}

/// One write, while it is being applied to the machine's values.
struct Write<'a> {
    machine: &'a Machine,
    values: &'a mut Values,
    request: &'a RedfishRequest,
    /// The request's path below the service root, or the whole of it if it is not below that.
    path: &'a str,
}

impl<'a> Write<'a> {
    /// The rest of the path, if it begins at the machine's own member of a collection. `id` is the
    /// path of that member's id among the values.
    fn below(&self, collection: &str, id: &str) -> Option<&'a str> {
        let own = format!("{collection}/{}", self.values.text(id)?);
        self.path.strip_prefix(&own)
    }

    /// Whether the list at `path` among the values holds the item.
    fn lists(&self, path: &str, item: &Value) -> bool {
        self.values
            .get(path)
            .as_array()
            .is_some_and(|list| list.contains(item))
    }

    fn post(&mut self) -> Result<Accepted, Refusal> {
        let is_shelf = self.values.is("tree", "power-shelf");
        let below_system = self.below("Systems", "ids.system");
        let below_manager = self.below("Managers", "ids.manager");
        let is_ac_cycle = self.values.is("quirks.ac.path", self.path)
            || (is_shelf && self.path.ends_with("/Actions/Chassis.Reset"));

        if below_system == Some("/Actions/ComputerSystem.Reset") && !is_shelf {
            self.reset_host()
        } else if below_manager == Some("/Actions/Manager.Reset") {
            self.reset_bmc()
        } else if matches!(below_manager, Some("/Jobs" | "/Oem/Dell/Jobs"))
            && self.values.is("quirks.bios_job", true)
        {
            self.schedule_bios_job()
        } else if is_ac_cycle {
            self.ac_cycle(is_shelf)
        } else if self.values.is("quirks.simple_update", self.path) {
            // The file is known by its name and is not fetched, so that no connection is opened.
            let name = self
                .request
                .image_name()
                .ok_or(Refusal(400, "ActionParameterMissing"))?;
            self.flash(firmware::by_file_name(self.machine, name))
        } else {
            Err(Refusal::NOT_ALLOWED)
        }
    }

    fn reset_host(&mut self) -> Result<Accepted, Refusal> {
        let kind = &self.request.body["ResetType"];
        if !self.lists("quirks.resets", kind) {
            return Err(NOT_IN_LIST);
        }
        let values = &mut *self.values;
        let is_off = values.is("power", "Off");
        let ignores_shutdown = values.is("trouble.ignores_shutdown", true);
        match kind.as_str().ok_or(NOT_IN_LIST)? {
            "On" if is_off => values.boot(true),
            "GracefulShutdown" | "GracefulRestart" if ignores_shutdown && !is_off => {}
            "GracefulShutdown" if !is_off => values.schedule(MachineEvent::Off),
            "ForceOff" if !is_off => values.cut_power(),
            "GracefulRestart" | "ForceRestart" if is_off => {
                return Err(Refusal(400, "InvalidOperationForSystemState"));
            }
            "GracefulRestart" | "ForceRestart" => values.boot(false),
            "FullPowerCycle" => {
                values.cut_power();
                values.schedule(MachineEvent::BmcGone { is_ac: true });
            }
            // It is already in the state that was asked for.
            _ if values.is("quirks.minds_same_state", true) => {
                return Err(Refusal(409, "ActionNotSupported"));
            }
            _ => {}
        }
        Ok(Accepted::Done)
    }

    fn reset_bmc(&mut self) -> Result<Accepted, Refusal> {
        if !self.lists("quirks.bmc_resets", &self.request.body["ResetType"]) {
            return Err(NOT_IN_LIST);
        }
        self.values.schedule(MachineEvent::BmcGone { is_ac: false });
        Ok(Accepted::Done)
    }

    fn ac_cycle(&mut self, is_shelf: bool) -> Result<Accepted, Refusal> {
        if *self.values.get("quirks.ac.type") != self.request.body["ResetType"] {
            return Err(NOT_IN_LIST);
        }
        if !is_shelf && !self.values.is("power", "Off") {
            return Err(Refusal(409, "ChassisPowerStateOffRequired"));
        }
        self.values.schedule(MachineEvent::BmcGone { is_ac: true });
        Ok(Accepted::Done)
    }

    /// Starts a task that writes the package. The request's body holds the update's parameters.
    fn flash(&mut self, package: Option<&Package>) -> Result<Accepted, Refusal> {
        if self.values.is_flashing() {
            return Err(Refusal(409, "ResourceInUse"));
        }
        let id = self.values.count_up("life.tasks_made");
        let job = format!("tasks.{id}");
        firmware::begin(self.machine, self.values, &job, package, &self.request.body);
        if self.values.is("quirks.task_in", "nowhere") {
            return Ok(Accepted::Done);
        }
        Ok(Accepted::WithTask(format!("TaskService/Tasks/{id}")))
    }

    fn patch(&mut self) -> Result<Accepted, Refusal> {
        let members = self
            .request
            .body
            .as_object()
            .filter(|members| !members.is_empty());
        let members = members.ok_or(Refusal(400, "EmptyJSON"))?;
        if settings::holds_servers(self.values, &self.request.path) {
            settings::patch(self.values, &self.request.path, &self.request.body)?;
            return Ok(Accepted::Done);
        }
        let below_system = self.below("Systems", "ids.system");
        let is_at = |quirk: &str| below_system.is_some_and(|rest| self.values.is(quirk, rest));

        if is_at("quirks.bios_settings") && self.values.get("bios.settings").is_object() {
            return self.set_bios();
        }
        if is_at("quirks.boot_settings") && members.contains_key("Boot") {
            return self.set_boot_override();
        }
        let has_locator =
            below_system == Some("") || self.below("Chassis", "ids.chassis") == Some("");
        let locator = self
            .values
            .text("quirks.locator")
            .and_then(|key| members.get(key));
        if has_locator && let Some(state) = locator {
            let is_lit = *state == true || *state == "Lit" || *state == "Blinking";
            self.values.set("locator", is_lit);
            return Ok(Accepted::Done);
        }
        if self.path.starts_with("AccountService/") && members.contains_key("Password") {
            return self.set_password();
        }
        Err(Refusal(400, "PropertyNotWritable"))
    }

    fn set_password(&mut self) -> Result<Accepted, Refusal> {
        let password = self.request.body["Password"].as_str().unwrap_or("");
        if !PASSWORD_LENGTHS.contains(&password.len()) {
            return Err(Refusal(400, "PropertyValueFormatError"));
        }
        let hash = password_hash(self.values, password);
        self.values.set("bmc.password", hash);
        self.values.set("bmc.password_expired", false);
        Ok(Accepted::Done)
    }

    fn set_boot_override(&mut self) -> Result<Accepted, Refusal> {
        if self.values.is("quirks.busy_in_post", true) && self.values.is("life.booting", true) {
            return Err(Refusal(400, "UnableToModifyDuringSystemPOST"));
        }
        let boot = &self.request.body["Boot"];
        let target = &boot["BootSourceOverrideTarget"];
        if !self.lists("quirks.boot_targets", target) {
            return Err(Refusal(400, "PropertyValueNotInList"));
        }
        self.values.set("boot.target", target.clone());
        self.values
            .replace_if_given("boot.enabled", boot["BootSourceOverrideEnabled"].as_str());
        if let Some(mode) = boot["BootSourceOverrideMode"].as_str() {
            self.values.replace("boot.mode", mode);
        } else if self.values.is("quirks.forgets_boot_mode", true) {
            self.values.replace("boot.mode", "Legacy");
        }
        Ok(Accepted::Done)
    }

    /// Makes settings pending until the next boot. Asking for the current value withdraws one.
    fn set_bios(&mut self) -> Result<Accepted, Refusal> {
        if self.values.is("life.bios_job", "Scheduled") {
            return Err(JOB_ALREADY_SCHEDULED);
        }
        let body = &self.request.body;
        let attributes = body["Attributes"]
            .as_object()
            .ok_or(Refusal(400, "PropertyMissing"))?;
        let current = self.values.get("bios.settings").clone();
        if attributes
            .iter()
            .any(|(name, value)| current.get(name).is_none() || !value.is_string())
        {
            return Err(Refusal(400, "PropertyUnknown"));
        }
        if let Value::Object(pending) = self.values.slot(["bios", "pending"]) {
            for (name, value) in attributes {
                if current[name] == *value {
                    pending.remove(name);
                } else {
                    pending.insert(name.clone(), value.clone());
                }
            }
        }
        let asks_for_job = body["@Redfish.SettingsApplyTime"] == json!({"ApplyTime": "OnReset"});
        if asks_for_job && self.values.is("quirks.bios_job", true) {
            return self.schedule_bios_job();
        }
        Ok(Accepted::Done)
    }

    /// An iDRAC applies pending BIOS settings only through a job.
    fn schedule_bios_job(&mut self) -> Result<Accepted, Refusal> {
        if self.values.is("life.bios_job", "Scheduled") {
            return Err(JOB_ALREADY_SCHEDULED);
        }
        self.values.set("life.bios_job", "Scheduled");
        let manager = self.values.text("ids.manager").unwrap_or("");
        Ok(Accepted::WithTask(format!(
            "Managers/{manager}/Oem/Dell/Jobs/JID_1"
        )))
    }
}

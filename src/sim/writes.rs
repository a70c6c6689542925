//! A simulated BMC's answers to POST and PATCH, with each vendor's quirks.

use serde_json::{Map, Value, json};

use super::bmc::Refusal;
use super::firmware;
use super::life::Happening;
use super::machine::Machine;
use super::values::Values;
use crate::config::catalogue::Package;

pub const ACCOUNT: &str = "/redfish/v1/AccountService/Accounts/1";
const NOT_IN_LIST: Refusal = (400, "ActionParameterValueNotInList");

/// What an accepted write is answered with.
pub enum Accepted {
    Plainly,
    /// At this path.
    WithTask(String),
}

pub struct Write<'a> {
    pub machine: &'a Machine,
    /// Below `/redfish/v1/`, or else whole.
    pub path: &'a str,
    pub body: &'a Value,
}

fn lists(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

pub fn password_hash(values: &Values, password: &str) -> String {
    crate::model::text::sha256(format!("{} {password}", values.get("name")).as_bytes())
}

impl Write<'_> {
    /// The rest of the path, if it begins at the host's own resource of this kind.
    fn below(&self, values: &Values, collection: &str, id: &str) -> Option<&str> {
        self.path
            .strip_prefix(&format!("{collection}/{}", values.text(id)?))
    }

    pub fn post(&self, values: &mut Values) -> Result<Accepted, Refusal> {
        let (kind, quirks) = (&self.body["ResetType"], values.get("quirks").clone());
        let is_shelf = values.is("tree", "power-shelf");
        let is_ac = quirks["ac"]["path"] == self.path
            || (is_shelf && self.path.ends_with("/Actions/Chassis.Reset"));
        match (
            self.below(values, "Systems", "ids.system"),
            self.below(values, "Managers", "ids.manager"),
        ) {
            (Some("/Actions/ComputerSystem.Reset"), _) if !is_shelf => reset(values, kind)?,
            (_, Some("/Actions/Manager.Reset")) if lists(&quirks["bmc_resets"], kind) => {
                values.expect(Happening::BmcGone { is_ac: false });
            }
            (_, Some("/Actions/Manager.Reset")) => return Err(NOT_IN_LIST),
            (_, Some("/Jobs")) if quirks["bios_job"] == true => return schedule(values),
            _ if is_ac && quirks["ac"]["type"] != *kind => return Err(NOT_IN_LIST),
            _ if is_ac && !is_shelf && !values.is("power", "Off") => {
                return Err((409, "ChassisPowerStateOffRequired"));
            }
            _ if is_ac => values.expect(Happening::BmcGone { is_ac: true }),
            _ if quirks["simple_update"] == self.path => {
                // It fetches nothing, so that the simulator opens no connection.
                let name = self.body["ImageURI"]
                    .as_str()
                    .and_then(|url| url.rsplit('/').next())
                    .ok_or((400, "ActionParameterMissing"))?;
                let is_named = |package: &&Package| {
                    package
                        .image
                        .as_ref()
                        .is_some_and(|image| image.name == name)
                };
                return self.flash(
                    values,
                    self.machine.catalogue.packages.iter().find(is_named),
                );
            }
            _ => return Err((405, "OperationNotAllowed")),
        }
        Ok(Accepted::Plainly)
    }

    /// The body is the update's parameters.
    pub fn flash(
        &self,
        values: &mut Values,
        package: Option<&Package>,
    ) -> Result<Accepted, Refusal> {
        if values.is_flashing() {
            return Err((409, "ResourceInUse"));
        }
        let id = values.count_up("life.tasks_made");
        firmware::begin(
            self.machine,
            values,
            &format!("tasks.{id}"),
            package,
            self.body,
        );
        Ok(if values.is("quirks.task_in", "nowhere") {
            Accepted::Plainly
        } else {
            Accepted::WithTask(format!("TaskService/Tasks/{id}"))
        })
    }

    pub fn patch(&self, values: &mut Values) -> Result<Accepted, Refusal> {
        let members = self
            .body
            .as_object()
            .filter(|members| !members.is_empty())
            .ok_or((400, "EmptyJSON"))?;
        let quirk = |name: &str| values.text(&format!("quirks.{name}")).map(str::to_owned);
        let (own, bios, boot) = (
            self.below(values, "Systems", "ids.system"),
            quirk("bios_settings"),
            quirk("boot_settings"),
        );
        let is_lit = |key: &str| {
            members
                .get(key)
                .map(|state| *state == true || *state == "Lit" || *state == "Blinking")
        };
        let holds_led = own == Some("") || self.below(values, "Chassis", "ids.chassis") == Some("");
        match (own, quirk("locator").and_then(|key| is_lit(&key))) {
            (Some(rest), _)
                if Some(rest) == bios.as_deref() && values.get("bios.settings").is_object() =>
            {
                return self.bios(values);
            }
            (Some(rest), _) if Some(rest) == boot.as_deref() && members.contains_key("Boot") => {
                self.boot(values)?
            }
            (_, Some(is_lit)) if holds_led => values.set("locator", is_lit),
            _ if self.path.starts_with("AccountService/") && members.contains_key("Password") => {
                let password = self.body["Password"]
                    .as_str()
                    .filter(|text| (13..=20).contains(&text.len()));
                values.set(
                    "bmc.password",
                    password_hash(values, password.ok_or((400, "PropertyValueFormatError"))?),
                );
                values.set("bmc.password_expired", false);
            }
            _ => return Err((400, "PropertyNotWritable")),
        }
        Ok(Accepted::Plainly)
    }

    fn boot(&self, values: &mut Values) -> Result<(), Refusal> {
        let boot = &self.body["Boot"];
        if values.is("quirks.busy_in_post", true) && values.is("life.booting", true) {
            return Err((400, "UnableToModifyDuringSystemPOST"));
        }
        if !lists(
            values.get("quirks.boot_targets"),
            &boot["BootSourceOverrideTarget"],
        ) {
            return Err((400, "PropertyValueNotInList"));
        }
        values.set("boot.target", boot["BootSourceOverrideTarget"].clone());
        values.replace("boot.enabled", boot["BootSourceOverrideEnabled"].as_str());
        let forgotten = values
            .is("quirks.forgets_boot_mode", true)
            .then_some("Legacy");
        values.replace(
            "boot.mode",
            boot["BootSourceOverrideMode"].as_str().or(forgotten),
        );
        Ok(())
    }

    fn bios(&self, values: &mut Values) -> Result<Accepted, Refusal> {
        if values.is("life.bios_job", "Scheduled") {
            return Err((400, "ResourceInUse"));
        }
        let attributes: &Map<String, Value> = self.body["Attributes"]
            .as_object()
            .ok_or((400, "PropertyMissing"))?;
        if attributes.iter().any(|(name, value)| {
            values.get("bios.settings").get(name).is_none() || !value.is_string()
        }) {
            return Err((400, "PropertyUnknown"));
        }
        for (name, value) in attributes {
            let is_current = values.get("bios.settings")[name] == *value;
            let Value::Object(pending) = values.slot(["bios", "pending"]) else {
                continue;
            };
            _ = if is_current {
                pending.remove(name)
            } else {
                pending.insert(name.clone(), value.clone())
            };
        }
        let asks_for_job =
            self.body["@Redfish.SettingsApplyTime"] == json!({"ApplyTime": "OnReset"});
        if asks_for_job && values.is("quirks.bios_job", true) {
            schedule(values)
        } else {
            Ok(Accepted::Plainly)
        }
    }
}

fn schedule(values: &mut Values) -> Result<Accepted, Refusal> {
    if values.is("life.bios_job", "Scheduled") {
        return Err((400, "ResourceInUse"));
    }
    values.set("life.bios_job", "Scheduled");
    Ok(Accepted::WithTask(format!(
        "Managers/{}/Oem/Dell/Jobs/JID_1",
        values.text("ids.manager").unwrap_or("")
    )))
}

fn reset(values: &mut Values, kind: &Value) -> Result<(), Refusal> {
    let (is_off, is_deaf) = (
        values.is("power", "Off"),
        values.is("trouble.ignores_shutdown", true),
    );
    match kind
        .as_str()
        .filter(|_| lists(values.get("quirks.resets"), kind))
        .ok_or(NOT_IN_LIST)?
    {
        "On" if is_off => values.boot(true),
        "GracefulShutdown" | "GracefulRestart" if is_deaf && !is_off => {}
        "GracefulShutdown" if !is_off => values.expect(Happening::Off),
        "ForceOff" if !is_off => values.cut_power(),
        "GracefulRestart" | "ForceRestart" if is_off => {
            return Err((400, "InvalidOperationForSystemState"));
        }
        "GracefulRestart" | "ForceRestart" => values.boot(false),
        _ if values.is("quirks.minds_same_state", true) => return Err((409, "ActionNotSupported")),
        _ => {}
    }
    Ok(())
}

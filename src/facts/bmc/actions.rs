//! What a BMC offers to do. Only the offers are read.

use serde::Serialize;
use serde_json::Value;

use super::machine::{Machine, service};
use super::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::json::Walk;

#[derive(Debug, Serialize)]
pub struct UpdateMethods {
    multipart_push: Option<String>,
    http_push: Option<String>,
    simple_update: Option<String>,
}

pub fn reset_types(machine: &Machine<'_, '_>) -> Option<Vec<String>> {
    allowed_resets(
        machine.tree,
        &machine.system?.get("Actions")["#ComputerSystem.Reset"],
    )
}

pub fn allowed_resets<'a>(tree: &Tree<'a>, reset: &'a Value) -> Option<Vec<String>> {
    let mut allowed = &reset["ResetType@Redfish.AllowableValues"];
    if allowed.is_null() {
        let parameters = tree
            .get(reset["@Redfish.ActionInfo"].text()?)
            .ok()?
            .get("Parameters")
            .items();
        allowed = &parameters
            .iter()
            .find(|parameter| parameter["Name"] == "ResetType")?["AllowableValues"];
    }
    let mut types: Vec<String> = allowed.items().iter().filter_map(Lenient::scalar).collect();
    types.sort();
    Some(types)
}

pub fn update_methods(machine: &Machine<'_, '_>) -> Option<UpdateMethods> {
    let updates = machine
        .tree
        .get(&service(machine.root, "UpdateService"))
        .ok()?;
    let path = |value: &Value| {
        value
            .text()
            .map(|path| path.trim_end_matches('/').to_owned())
    };
    Some(UpdateMethods {
        multipart_push: path(&updates["MultipartHttpPushUri"]),
        http_push: path(&updates["HttpPushUri"]),
        simple_update: path(&updates["Actions"]["#UpdateService.SimpleUpdate"]["target"]),
    })
}

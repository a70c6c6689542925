//! Reads which resets and update methods a BMC offers. Nothing here invokes them.

use serde::Serialize;
use serde_json::Value;

use super::machine::BmcMachine;
use super::resource::without_trailing_slash;
use super::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::json::Walk;

/// The paths at which a BMC accepts firmware, as `bringup facts` shows them.
#[derive(Debug, Serialize)]
pub struct UpdateMethods {
    /// Takes a package with parameters, in a multipart form.
    multipart_push: Option<String>,
    /// Takes a package as the bare body of a request.
    http_push: Option<String>,
    /// Takes a URL, from which the BMC downloads the package.
    simple_update: Option<String>,
}

/// The values of `ResetType` that the host's system accepts.
pub fn reset_types(machine: &BmcMachine<'_, '_>) -> Option<Vec<String>> {
    let action = &machine.system?.get("Actions")["#ComputerSystem.Reset"];
    allowed_reset_types(machine.tree, action)
}

/// The values of `ResetType` that a reset action accepts, sorted. `None` if they cannot be read.
pub fn allowed_reset_types<'a>(tree: &Tree<'a>, action: &'a Value) -> Option<Vec<String>> {
    let mut allowed = &action["ResetType@Redfish.AllowableValues"];
    if allowed.is_null() {
        allowed = allowed_by_action_info(tree, action)?;
    }
    let mut types: Vec<String> = allowed.items().iter().filter_map(Lenient::scalar).collect();
    types.sort();
    Some(types)
}

/// The list of reset types in the separate `ActionInfo` resource that an action may link to.
fn allowed_by_action_info<'a>(tree: &Tree<'a>, action: &'a Value) -> Option<&'a Value> {
    let path = action["@Redfish.ActionInfo"].text()?;
    let action_info = tree.get(path).ok()?;
    let mut parameters = action_info.get("Parameters").items().iter();
    let reset_type = parameters.find(|parameter| parameter["Name"] == "ResetType")?;
    Some(&reset_type["AllowableValues"])
}

/// The BMC's update methods. `None` if its update service cannot be read.
pub fn update_methods(machine: &BmcMachine<'_, '_>) -> Option<UpdateMethods> {
    let service = machine.update_service().ok()?;
    Some(UpdateMethods {
        multipart_push: path_in(&service["MultipartHttpPushUri"]),
        http_push: path_in(&service["HttpPushUri"]),
        simple_update: path_in(&service["Actions"]["#UpdateService.SimpleUpdate"]["target"]),
    })
}

fn path_in(value: &Value) -> Option<String> {
    Some(without_trailing_slash(value.text()?).to_owned())
}

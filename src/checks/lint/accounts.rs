//! Finds baselines that do not allow the very account with which bringup logs in to a BMC.

use indexmap::IndexMap;

use crate::config::inventory::Inventory;
use crate::config::lint_check::LintCheck;
use crate::config::problem::{Place, Problem};
use crate::model::name::Name;
use crate::model::range::fold;

/// A warning for each baseline and user. It is no failure, since the user may be a directory's.
pub fn lint_accounts(inventory: &Inventory) -> Vec<Problem> {
    let mut devices_by_login: IndexMap<(&String, &String), Vec<&Name>> = IndexMap::new();
    for device in &inventory.devices {
        if let Some(user) = device.bmc.as_ref().and_then(|bmc| bmc.user.as_ref())
            && let Some(label) = &device.baseline
            && let Some(file) = inventory.baselines.get(label)
            && let Some(allowed) = file.baseline.bmc.accounts.as_ref()
            && !allowed.allow(user)
        {
            let devices = devices_by_login.entry((label, user)).or_default();
            devices.push(&device.name);
        }
    }

    let mut problems = Vec::new();
    for ((label, user), devices) in devices_by_login {
        let message = format!(
            "`bmc.accounts` does not allow {user}, as whom bringup logs in to {}; add it, unless it \
             is a directory's user",
            fold(devices)
        );
        problems.push(Place::in_file(label).warn(LintCheck::Accounts, message));
    }
    problems
}

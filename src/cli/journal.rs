//! `bringup journal`, which shows the changes that bringup has made to devices.

use serde_json::json;

use super::args::OptionalTargetArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::model::SCHEMA;
use crate::report::{SIMULATED, journal};

/// The arguments of `bringup journal`.
#[derive(clap::Args)]
pub struct JournalArgs {
    #[command(flatten)]
    targets: OptionalTargetArgs,
}

/// Runs `bringup journal`.
pub fn run(args: &JournalArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let inventory = site.inventory()?;
    let simulated = inventory.simulator.is_some();
    let devices = args.targets.targets().select(&inventory)?;
    let entries = site.store(simulated).journals(devices)?;

    let mut entries_json = Vec::new();
    for (device, entry) in &entries {
        let mut entry = json!(entry);
        entry["device"] = json!(device);
        entries_json.push(entry);
    }
    let json = json!({"schema": SCHEMA, "simulated": simulated, "entries": entries_json});
    context.show(&json, || {
        let text = journal::text(&entries, context.is_verbose());
        if simulated {
            format!("{SIMULATED}\n\n{text}")
        } else {
            text
        }
    })?;
    Ok(Exit::Pass)
}

//! `bringup acknowledge`, which silences the BMC log entries that the latest run saw.

use serde_json::json;

use super::args::TargetArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::acknowledge::{Acknowledgement, acknowledge};
use crate::model::SCHEMA;
use crate::model::text::count;

/// The arguments of `bringup acknowledge`.
#[derive(clap::Args)]
pub struct AcknowledgeArgs {
    #[command(flatten)]
    targets: TargetArgs,
}

/// Runs `bringup acknowledge`.
pub fn run(args: &AcknowledgeArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let inventory = site.inventory()?;
    let acknowledgements = acknowledge(&site, &inventory, &args.targets.targets())?;

    let mut devices = Vec::new();
    let mut text = String::new();
    for Acknowledgement {
        device,
        new_entries,
    } in acknowledgements
    {
        devices.push(json!({"name": device, "acknowledged_count": new_entries}));
        if new_entries > 0 {
            text.push_str(&format!(
                "{device}: acknowledged {}\n",
                count(new_entries, "log entry")
            ));
        }
    }
    if text.is_empty() {
        text.push_str("There was nothing new to acknowledge.\n");
    }
    let simulated = inventory.simulator.is_some();
    let json = json!({"schema": SCHEMA, "simulated": simulated, "devices": devices});
    context.show(&json, || text)?;
    Ok(Exit::Pass)
}

//! `bringup journal`.

use serde_json::json;

use super::context::{Context, Targets};
use super::{CommandResult, Exit};
use crate::model::SCHEMA;
use crate::report::{SIMULATED, journal};

#[derive(clap::Args)]
pub struct Args {
    /// Racks, devices, ranges or groups [default: all]
    targets: Vec<String>,
    /// Leave these out
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let simulated = inventory.simulator.is_some();
    let entries = context
        .store(simulated)
        .journals(Targets::or_all(args.targets, args.exclude).pick(&inventory)?)?;
    let listed = entries.iter().map(|(device, entry)| {
        let mut entry = json!(entry);
        entry["device"] = json!(device);
        entry
    });
    let mark = if simulated {
        format!("{SIMULATED}\n\n")
    } else {
        String::new()
    };
    let json =
        json!({"schema": SCHEMA, "simulated": simulated, "entries": listed.collect::<Vec<_>>()});
    context.show(&json, || {
        mark + &journal::text(&entries, context.verbose > 0)
    })?;
    Ok(Exit::Pass)
}

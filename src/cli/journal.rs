//! `bringup journal`.

use serde_json::json;

use super::context::{Context, Targets};
use super::{Exit, Outcome};
use crate::model::SCHEMA;
use crate::report::{SIMULATED, standing};

#[derive(clap::Args)]
pub struct Args {
    /// Racks, devices, ranges or groups [default: all]
    targets: Vec<String>,
    /// Leave these out
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let inventory = context.inventory()?;
    let (simulated, mut entries) = (inventory.simulator.is_some(), Vec::new());
    for device in Targets::or_all(args.targets, args.exclude).pick(&inventory)? {
        let own = context.store(simulated).journal(&device.name).entries()?;
        entries.extend(own.into_iter().map(|entry| (device.name.clone(), entry)));
    }
    entries.sort_by_key(|(_, entry)| entry.at);
    let listed = entries.iter().map(|(device, entry)| {
        let mut entry = json!(entry);
        entry["device"] = json!(device);
        entry
    });
    let mark = if simulated { format!("{SIMULATED}\n\n") } else { String::new() };
    let json = json!({"schema": SCHEMA, "simulated": simulated, "entries": listed.collect::<Vec<_>>()});
    context.show(&json, || mark + &standing::journal(&entries, context.verbose > 0))?;
    Ok(Exit::Pass)
}

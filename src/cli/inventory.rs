//! `bringup inventory`.

use serde_json::{Value, json};

use super::context::{Context, Targets};
use super::{CommandResult, Exit, import, lint};
use crate::config::access::Route;
use crate::config::device::Device;
use crate::model::SCHEMA;
use crate::model::text::list;
use crate::report::layout::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write an inventory (-o) from a delivery sheet, an Ansible inventory or a NetBox export
    Import(import::Args),
    /// Find duplicates, overlaps, incomplete racks, and power or heat above the site's limit
    Lint(lint::Args),
    /// List devices, with ranges and defaults resolved
    List {
        /// Racks, devices, ranges or groups [default: all]
        targets: Vec<String>,
        /// Leave these out
        #[arg(long, value_name = "TARGETS")]
        exclude: Vec<String>,
    },
}

pub fn run(command: Command, context: &Context) -> CommandResult {
    match command {
        Command::Import(args) => import::run(args, context),
        Command::Lint(args) => lint::run(&args, context),
        Command::List { targets, exclude } => show(&Targets::or_all(targets, exclude), context),
    }
}

fn show(targets: &Targets, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let devices = targets.pick(&inventory)?;
    let listed = Value::from_iter(devices.iter().copied().map(describe));
    let json =
        json!({"schema": SCHEMA, "simulated": inventory.simulator.is_some(), "devices": listed});
    context.show(&json, || {
        table(
            "",
            &[
                "device", "rack", "role", "serial", "bmc", "ssh", "groups", "baseline",
            ],
            devices.iter().copied().map(row),
        )
    })?;
    Ok(Exit::Pass)
}

fn describe(device: &Device) -> Value {
    json!({
        "name": device.name,
        "rack": device.rack,
        "role": device.role,
        "serial": device.serial,
        "mac": device.mac,
        "unit": device.unit,
        "groups": device.groups,
        "baseline": device.baseline,
        "bmc": device.bmc,
        "ssh": device.ssh,
        "jump": if let Route::Jump(jump) = &device.route { Some(jump) } else { None },
        "facility": device.facility,
    })
}

fn row(device: &Device) -> [String; 8] {
    let cells = [
        Some(device.name.to_string()),
        Some(device.rack.to_string()),
        Some(device.role.to_string()),
        device.serial.clone(),
        device.bmc.as_ref().map(|bmc| bmc.address.to_string()),
        device.ssh.as_ref().map(|ssh| ssh.address.to_string()),
        Some(list(&device.groups)).filter(|groups| !groups.is_empty()),
        device.baseline.clone(),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
}

//! `bringup inventory`, which imports, lints and lists an inventory.

use serde_json::{Value, json};

use super::args::OptionalTargetArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::{import, lint};
use crate::config::access::Route;
use crate::config::device::Device;
use crate::model::SCHEMA;
use crate::model::text::list;
use crate::report::layout::table;

const COLUMNS: [&str; 8] = [
    "device", "rack", "role", "serial", "bmc", "ssh", "groups", "baseline",
];

/// The subcommands of `bringup inventory`.
#[derive(clap::Subcommand)]
pub enum InventoryCommand {
    /// Write an inventory (-o) from a delivery sheet, an Ansible inventory or a NetBox export
    Import(import::ImportArgs),
    /// Find duplicates, overlaps, incomplete racks, and power or heat above the site's limit
    Lint(lint::LintArgs),
    /// List the devices, with ranges expanded and defaults filled in
    List(OptionalTargetArgs),
}

/// Runs `bringup inventory`.
pub fn run(command: InventoryCommand, context: &Context) -> CommandResult {
    match command {
        InventoryCommand::Import(args) => import::run(args, context),
        InventoryCommand::Lint(args) => lint::run(&args, context),
        InventoryCommand::List(targets) => list_devices(&targets, context),
    }
}

fn list_devices(targets: &OptionalTargetArgs, context: &Context) -> CommandResult {
    let inventory = context.site().inventory()?;
    let devices = targets.targets().select(&inventory)?;
    let json = json!({
        "schema": SCHEMA,
        "simulated": inventory.simulator.is_some(),
        "devices": Value::from_iter(devices.iter().copied().map(device_json)),
    });
    context.show(&json, || {
        table("", &COLUMNS, devices.iter().copied().map(device_row))
    })?;
    Ok(Exit::Pass)
}

fn device_json(device: &Device) -> Value {
    let jump_host = match &device.route {
        Route::Jump(jump_host) => Some(jump_host),
        _ => None,
    };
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
        "jump": jump_host,
        "facility": device.facility,
    })
}

fn device_row(device: &Device) -> [String; COLUMNS.len()] {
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

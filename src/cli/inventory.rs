//! `bringup inventory`, which imports, lints and lists an inventory.

use serde_json::{Value, json};

use super::args::OptionalTargetArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::{import, lint};
use crate::config::access::{ReadingsAccess, ReadingsCommand, Route};
use crate::config::device::Device;
use crate::model::SCHEMA;
use crate::model::shell;
use crate::model::text::{list, printable};
use crate::report::layout::table;

const COLUMNS: [&str; 8] = [
    "device", "rack", "role", "serial", "bmc", "ssh", "groups", "baseline",
];

const EQUIPMENT_COLUMNS: [&str; 4] = ["device", "feed", "serves", "read by"];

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
        let rows = devices.iter().copied().map(device_row);
        table("", &COLUMNS, rows) + &equipment_table(&devices)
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
        "feed": device.feed,
        "serves": device.serves,
        "groups": device.groups,
        "baseline": device.baseline,
        "bmc": device.bmc,
        "readings": device.readings.as_ref().map(readings_json),
        "ssh": device.ssh,
        "jump": jump_host,
        "facility": device.facility,
    })
}

fn readings_json(readings: &ReadingsAccess) -> Value {
    let command = readings.command.as_ref().map(ReadingsCommand::words);
    json!({"address": readings.address, "command": command})
}

/// A second table, of what only power and cooling equipment has. It is empty if there is none.
fn equipment_table(devices: &[&Device]) -> String {
    let mut rows = Vec::new();
    for device in devices {
        if !device.role.is_facility_equipment() && device.feed.is_none() {
            continue;
        }
        let command = device.readings.as_ref().and_then(|it| it.command.as_ref());
        let read_by = match command {
            Some(command) => Some(printable(&shell::join(command.words()))),
            None => device.bmc.as_ref().map(|_| "Redfish".into()),
        };
        let cells = [
            Some(device.name.to_string()),
            device.feed.as_ref().map(ToString::to_string),
            Some(list(&device.serves)).filter(|racks| !racks.is_empty()),
            read_by,
        ];
        rows.push(cells.map(|cell| cell.unwrap_or_else(|| "-".into())));
    }
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}", table("", &EQUIPMENT_COLUMNS, rows))
}

fn device_row(device: &Device) -> [String; COLUMNS.len()] {
    let cells = [
        Some(device.name.to_string()),
        Some(device.rack.to_string()),
        Some(device.role.to_string()),
        device.serial.clone(),
        device.controller_address().map(ToString::to_string),
        device.ssh.as_ref().map(|ssh| ssh.address.to_string()),
        Some(list(&device.groups)).filter(|groups| !groups.is_empty()),
        device.baseline.clone(),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
}

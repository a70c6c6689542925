//! One reading of a device through its command: the command's environment, and its evidence.

use std::io;
use std::path::{self, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use tokio::process::Command;

use super::process;
use super::scrub::scrub;
use crate::config::access::{Address, ReadingsAccess, ReadingsCommand};
use crate::config::device::Device;
use crate::config::source::decode_characters;
use crate::engine::shared::Engine;
use crate::model::evidence::{
    BmcEvidence, CommandEnd, CommandOutput, Failure, FailureKind, Hop, READINGS_RECORD,
};
use crate::model::shell;

/// How much is kept of output that will not be parsed. A soak keeps many readings.
const KEPT_BYTES: usize = 8 << 10;

/// Runs the device's command once. Whatever goes wrong is recorded in the evidence.
pub async fn visit(engine: &Engine, device: &Device, access: &ReadingsAccess) -> BmcEvidence {
    let mut evidence = BmcEvidence::new(Timestamp::now());
    match engine.unless_interrupted(run(engine, device, access)).await {
        Some(Ok(output)) => {
            let record = READINGS_RECORD.into();
            evidence.records.insert(record, output.into());
        }
        Some(Err(why)) => {
            evidence.failure = Some(Failure::new(Hop::Command, FailureKind::Unreachable, why));
        }
        None => {
            let kind = FailureKind::Interrupted;
            evidence.failure = Some(Failure::new(Hop::Command, kind, "interrupted"));
        }
    }
    evidence
}

/// What the command printed, without its secrets, or why it could not be started.
async fn run(
    engine: &Engine,
    device: &Device,
    access: &ReadingsAccess,
) -> Result<CommandOutput, String> {
    let Some(command) = &access.command else {
        return Err("a saved run holds no command, so it must come from the inventory".into());
    };
    let cannot_start = |error: io::Error| format!("{}: {error}", command.program.display());
    let mut process = Command::new(program_path(command).map_err(cannot_start)?);
    process.args(&command.arguments);
    process.current_dir(&command.folder);
    process.envs(description(device, access.address.as_ref()));

    // The command inherits our environment, and with it any password that is kept there.
    let mut secrets: Vec<&str> = engine.passwords.in_environment().collect();
    for (variable, place) in &command.secrets {
        let Some(secret) = engine.passwords.get(Some(place)) else {
            return Err(format!("its secret {variable} could not be fetched"));
        };
        process.env(variable, secret.expose_secret());
        secrets.push(secret.expose_secret());
    }

    let at = Timestamp::now();
    let began = Instant::now();
    let deadline = command.timeout.unwrap_or(engine.timeouts.command());
    let finished = process::run(&mut process, deadline).await;
    let finished = finished.map_err(cannot_start)?;

    // Secrets go before anything is cut, since a cut could leave half of one.
    let mut stdout = scrub(&decode_characters(&finished.stdout), &secrets);
    let mut stderr = scrub(&decode_characters(&finished.stderr), &secrets);
    if finished.end == CommandEnd::TooLong {
        stdout.truncate(stdout.floor_char_boundary(KEPT_BYTES));
        stderr.truncate(stderr.floor_char_boundary(KEPT_BYTES));
    }
    // A program says last what made it fail.
    let surplus = stderr.ceil_char_boundary(stderr.len().saturating_sub(KEPT_BYTES));
    let words = command.words();
    Ok(CommandOutput {
        command: scrub(&shell::join(words.iter().map(String::as_str)), &secrets),
        at,
        millis: began.elapsed().as_millis() as u64,
        end: finished.end,
        stdout,
        stderr: stderr.split_off(surplus),
    })
}

/// A relative path is made absolute, since the program starts in another folder than ours.
fn program_path(command: &ReadingsCommand) -> io::Result<PathBuf> {
    let is_bare_name = command.program.components().count() == 1;
    if is_bare_name {
        return Ok(command.program.clone());
    }
    path::absolute(command.folder.join(&command.program))
}

/// The variables that tell the command which device to read. One that has no value is empty.
fn description(device: &Device, address: Option<&Address>) -> [(&'static str, String); 6] {
    let whole = address.map(Address::to_string);
    let host = address.map(|address| address.host.clone());
    let port = address.and_then(|address| Some(address.port?.to_string()));
    [
        ("BRINGUP_DEVICE", device.name.to_string()),
        ("BRINGUP_RACK", device.rack.to_string()),
        ("BRINGUP_ROLE", device.role.to_string()),
        ("BRINGUP_ADDRESS", whole.unwrap_or_default()),
        ("BRINGUP_HOST", host.unwrap_or_default()),
        ("BRINGUP_PORT", port.unwrap_or_default()),
    ]
}

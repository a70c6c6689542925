//! `bringup trust`, which lists and accepts BMC certificates and SSH host keys.

use serde_json::json;

use super::args::TargetArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::trust::{AcceptedKey, accept_keys};
use crate::model::SCHEMA;
use crate::model::evidence::{ServerKey, Via};
use crate::report::layout::table;
use crate::store::KeyRecord;

/// The subcommands of `bringup trust`.
#[derive(clap::Subcommand)]
pub enum TrustCommand {
    /// List the certificates and host keys on record
    List,
    /// Trust the certificate or host key that the latest run refused, as its report showed it
    Accept {
        #[command(flatten)]
        targets: TargetArgs,
        /// Accept only the BMC's certificate, or only the host's SSH key
        #[arg(long)]
        via: Option<Via>,
    },
}

/// Runs `bringup trust`.
pub fn run(command: TrustCommand, context: &Context) -> CommandResult {
    let site = context.site();
    let inventory = site.inventory()?;
    let simulated = inventory.simulator.is_some();
    match command {
        TrustCommand::List => {
            let records = site.store(simulated).keyring().records()?;
            let json = json!({"schema": SCHEMA, "simulated": simulated, "keys": records});
            let rows = records.iter().map(record_row);
            context.show(&json, || {
                table("", &["via", "address", "fingerprint", "since"], rows)
            })?;
        }
        TrustCommand::Accept { targets, via } => {
            let accepted = accept_keys(&site, &inventory, &targets.targets(), via)?;
            let keys: Vec<&ServerKey> = accepted.iter().map(|accepted| &accepted.key).collect();
            let json = json!({"schema": SCHEMA, "simulated": simulated, "accepted": keys});
            let rows = accepted.iter().map(accepted_row);
            context.show(&json, || {
                table("", &["via", "address", "now trusted", "in place of"], rows)
            })?;
        }
    }
    Ok(Exit::Pass)
}

fn record_row(record: &KeyRecord) -> [String; 4] {
    let how = if record.confirmed {
        "accepted"
    } else {
        "first seen"
    };
    key_row(
        &record.key,
        format!("{how} {}", record.since.strftime("%Y-%m-%d")),
    )
}

fn accepted_row(accepted: &AcceptedKey) -> [String; 4] {
    key_row(
        &accepted.key,
        accepted.replaces.as_deref().unwrap_or("-").into(),
    )
}

fn key_row(key: &ServerKey, last_cell: String) -> [String; 4] {
    [
        key.via.to_string(),
        key.address.clone(),
        key.fingerprint.clone(),
        last_cell,
    ]
}

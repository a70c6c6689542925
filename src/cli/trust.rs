//! `bringup trust`.

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::json;

use super::context::{Context, Targets};
use super::{CommandResult, Error, Exit};
use crate::model::SCHEMA;
use crate::model::evidence::{Key, Via};
use crate::report::layout::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the certificates and host keys on record
    List,
    /// Accept the certificate or host key that a device's latest run refused and showed
    Accept {
        #[command(flatten)]
        targets: Targets,
        /// Accept only the BMC's, or only the host's
        #[arg(long)]
        via: Option<Via>,
    },
}

pub fn run(command: Command, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let simulated = inventory.simulator.is_some();
    let store = context.store(simulated);
    let keyring = store.keyring();
    let Command::Accept { targets, via } = command else {
        let records = keyring.records()?;
        let rows = records.iter().map(|record| {
            let how = if record.confirmed {
                "accepted"
            } else {
                "first seen"
            };
            [
                record.key.via.to_string(),
                record.key.address.clone(),
                record.key.fingerprint.clone(),
                format!("{how} {}", record.since.strftime("%Y-%m-%d")),
            ]
        });
        context.show(
            &json!({"schema": SCHEMA, "simulated": simulated, "keys": records}),
            || table("", &["via", "address", "fingerprint", "since"], rows),
        )?;
        return Ok(Exit::Pass);
    };

    // Nothing is fetched afresh: what is accepted is exactly what the user was shown.
    let (runs, mut offered) = (store.runs()?, IndexMap::<(Via, String), Key>::new());
    for device in targets.pick(&inventory)? {
        for way in Via::BOTH
            .into_iter()
            .filter(|way| via.is_none_or(|via| via == *way))
        {
            let latest = crate::store::latest_evidence::<IgnoredAny>(&runs, &device.name, way)?;
            let key = latest.and_then(|evidence| evidence.failure?.offered);
            offered.extend(key.map(|key| ((key.via, key.address.clone()), *key)));
        }
    }
    if offered.is_empty() {
        return Err(Error::Usage(
            "the latest run refused no key of these devices that can be accepted; run preflight first".into(),
        ));
    }
    let mut rows = Vec::new();
    for key in offered.values() {
        let before = keyring
            .record(key)?
            .map_or("-".into(), |record| record.key.fingerprint);
        keyring.accept(key)?;
        rows.push([
            key.via.to_string(),
            key.address.clone(),
            key.fingerprint.clone(),
            before,
        ]);
    }
    let json = json!({"schema": SCHEMA, "simulated": simulated, "accepted": offered.values().collect::<Vec<_>>()});
    context.show(&json, || {
        table("", &["via", "address", "now trusted", "in place of"], rows)
    })?;
    Ok(Exit::Pass)
}

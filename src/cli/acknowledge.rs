//! `bringup acknowledge`. The BMC's log is left as it is.

use serde_json::json;

use super::context::{Context, Targets};
use super::{CommandResult, Error, Exit};
use crate::facts::bmc::{self, Focus, LogEntry, Subject};
use crate::model::SCHEMA;
use crate::model::evidence::Via;
use crate::model::text::count;
use crate::store::latest_evidence;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let simulated = inventory.simulator.is_some();
    let store = context.store(simulated);
    let (mut runs, mut seen) = (store.runs()?, Vec::new());
    // Drift reads no log.
    runs.retain(|folder| !folder.is_drift());
    for device in args
        .targets
        .pick(&inventory)?
        .into_iter()
        .filter(|device| device.has(Via::Bmc))
    {
        let unread = || {
            Error::Usage(format!(
                "the latest run did not read the log of {}; run preflight first, or exclude it",
                device.name
            ))
        };
        let evidence = latest_evidence(&runs, &device.name, Via::Bmc)?.ok_or_else(unread)?;
        let (system, platform) = (
            device.bmc.as_ref().and_then(|bmc| bmc.system.as_deref()),
            None,
        );
        let subject = Subject {
            system,
            role: device.role,
            platform,
            focus: Focus::Everything,
        };
        seen.push((
            &device.name,
            bmc::read(&evidence, subject).map_err(|_| unread())?.log,
        ));
    }
    let (mut devices, mut text) = (Vec::new(), String::new());
    for (name, log) in seen {
        let added = store.acknowledge(
            name,
            log.iter().flat_map(|log| &log.items).map(LogEntry::key),
        )?;
        devices.push(json!({"name": name, "acknowledged_count": added}));
        text.extend(
            (added > 0).then(|| format!("{name}: acknowledged {}\n", count(added, "log entry"))),
        );
    }
    context.show(
        &json!({"schema": SCHEMA, "simulated": simulated, "devices": devices}),
        || match text.is_empty() {
            true => "There was nothing new to acknowledge.\n".into(),
            false => text,
        },
    )?;
    Ok(Exit::Pass)
}

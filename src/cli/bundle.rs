//! `bringup bundle`, which packs what a vendor needs to take one device back.

use serde_json::json;

use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::bundle::write_bundle;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::model::text::{count, printable};

/// The arguments of `bringup bundle`.
#[derive(clap::Args)]
pub struct BundleArgs {
    /// The device that is to go back to the vendor
    device: Name,
    /// The run that shows the fault [default: the device's last preflight or acceptance run]
    #[arg(long)]
    run: Option<String>,
}

/// Runs `bringup bundle`.
pub fn run(args: &BundleArgs, context: &Context) -> CommandResult {
    let bundle = write_bundle(
        &context.site(),
        &args.device,
        args.run.as_deref(),
        context.output.as_deref(),
    )?;
    let json = json!({
        "schema": SCHEMA,
        "file": bundle.path,
        "run": bundle.run,
        "simulated": bundle.simulated,
        "device": args.device,
        "finding_count": bundle.finding_count,
    });
    let findings = count(bundle.finding_count, "finding");
    let summary = printable(&format!(
        "Wrote {}, with {findings} of run {}.",
        bundle.path.display(),
        bundle.run
    ));
    let text = format!("{summary}\nIt holds no password, but has your addresses and host names.\n");
    context.show_on_stdout(&json, || text)?;
    Ok(Exit::Pass)
}

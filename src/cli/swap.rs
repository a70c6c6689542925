//! `bringup swap`, which takes a new chassis or tray into a slot.

use super::args::{ConnectArgs, parse_non_blank};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::swap::{self, SwapRequest};
use crate::model::mac::Mac;
use crate::model::name::Name;

/// The arguments of `bringup swap`.
#[derive(clap::Args)]
pub struct SwapArgs {
    /// The device whose slot holds a new machine
    device: Name,
    /// Why the old machine went, such as its RMA number
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    #[arg(value_parser = parse_non_blank)]
    reason: Option<String>,
    /// The serial on the new machine's label. It is needed only if the machine cannot be read
    #[arg(long, alias = "new-serial", value_name = "SERIAL", value_parser = parse_non_blank)]
    serial: Option<String>,
    /// The MAC of the new machine's boot port [default: the one that its BMC gives]
    #[arg(long)]
    mac: Option<Mac>,
    /// The MAC of the new machine's BMC, if the inventory lists those
    #[arg(long, value_name = "MAC")]
    bmc_mac: Option<Mac>,
    /// Accept a machine that the inventory has in another slot
    #[arg(long)]
    moved: bool,
    /// Show the old and the new machine, and trust, record and edit nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before trusting the new keys and recording the swap
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup swap`.
pub async fn run(args: SwapArgs, context: &Context) -> CommandResult {
    let job = context.job(&args.connect);
    let request = SwapRequest {
        device: args.device,
        serial: args.serial,
        mac: args.mac,
        bmc_mac: args.bmc_mac,
        was_moved: args.moved,
    };
    let Some(reason) = args.reason.filter(|_| !args.dry_run) else {
        let plan = swap::dry_run(&job, &request).await?;
        context.show(&plan, || plan.text())?;
        return Ok(Exit::Pass);
    };
    let result = swap::swap(&job, &request, &reason, args.yes).await?;
    context.show(&result, || result.text())?;
    Ok(Exit::pass_or_unknown(!result.awaits_an_edit()))
}

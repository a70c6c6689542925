//! `bringup firmware`, which lists firmware versions, updates them, and rolls an update back.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::args::{BaselineArgs, ConnectArgs, TargetArgs};
use super::change::{self, ChangeArgs, DowntimeArgs};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::change::Rollout;
use crate::app::inquire;
use crate::plan::Intent;
use crate::report::standing::{self, DeviceReading, FirmwareListing};

/// The subcommands of `bringup firmware`.
#[derive(clap::Subcommand)]
pub enum FirmwareCommand {
    /// Show each part's version beside the baseline's. With -v, also show the parts that the
    /// baseline does not name. Changes nothing
    List {
        #[command(flatten)]
        baselines: BaselineArgs,
        #[command(flatten)]
        targets: TargetArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
    /// Install the baseline's versions from the catalogue of packages, and restart whatever needs
    /// it
    Update {
        #[command(flatten)]
        baselines: BaselineArgs,
        #[command(flatten)]
        flash: FlashArgs,
    },
    /// Go back to the versions that the devices had before their latest update
    Rollback(FlashArgs),
}

/// The arguments of an update or a rollback.
#[derive(clap::Args)]
#[group(skip)]
pub struct FlashArgs {
    /// The file that lists the firmware packages [default: the inventory's `catalogue`]
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
    /// How many devices are updated at once, after each package has worked on a single device
    #[arg(long, value_name = "N", default_value = "4")]
    wave: NonZeroUsize,
    /// How many devices after those first ones may fail before the rest are left alone
    #[arg(long, value_name = "N", default_value = "0")]
    budget: usize,
    /// Serve the packages over HTTP at this address, for BMCs that cannot take an upload
    #[arg(long, visible_alias = "listen", value_name = "ADDRESS:PORT")]
    serve: Option<SocketAddr>,
    #[command(flatten)]
    downtime: DowntimeArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

/// Runs `bringup firmware`.
pub async fn run(command: FirmwareCommand, context: &Context) -> CommandResult {
    match command {
        FirmwareCommand::List {
            baselines,
            targets,
            connect,
        } => {
            let job = context.job(&connect);
            let sheet = inquire::firmware(&job, &targets.targets(), &baselines.paths).await?;
            context.show(&sheet, || standing::parts(&sheet, context.is_verbose()))?;
            Ok(Exit::pass_or_unknown(
                sheet.devices.iter().all(is_fully_known),
            ))
        }
        FirmwareCommand::Update { baselines, flash } => {
            run_flash(Intent::Update, baselines.paths, flash, context).await
        }
        FirmwareCommand::Rollback(flash) => {
            run_flash(Intent::Rollback, Vec::new(), flash, context).await
        }
    }
}

/// Whether the device was read, and each version that its baseline names could be compared.
fn is_fully_known(row: &DeviceReading<FirmwareListing>) -> bool {
    let mut parts = row.read.parts.iter().flatten();
    row.error.is_none() && parts.all(|part| part.pinned.is_none() || part.as_pinned.is_some())
}

async fn run_flash(
    intent: Intent,
    baselines: Vec<PathBuf>,
    args: FlashArgs,
    context: &Context,
) -> CommandResult {
    let mut job = args.change.job(intent, args.downtime);
    job.baselines = baselines;
    job.rollout = Some(Rollout {
        catalogue: args.catalogue,
        wave_size: args.wave,
        failure_budget: args.budget,
        serve_at: args.serve,
    });
    change::run(&job, &args.change, context).await
}

//! `bringup preflight`, which checks devices and changes nothing.

use std::path::PathBuf;

use super::args::{BaselineArgs, ConnectArgs, TargetArgs};
use super::context::Context;
use super::exit::CommandResult;
use super::verdict;
use crate::app::collect::{RunRequest, collect};
use crate::app::error::AppError;
use crate::model::evidence::Via;
use crate::run::{Purpose, Selection};

/// The arguments of `bringup preflight`.
#[derive(clap::Args)]
pub struct PreflightArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Read only the BMCs, or only the hosts over SSH. bmc works before the hosts are powered on
    #[arg(long)]
    via: Option<Via>,
    /// Run only these checks or families of checks, such as firmware,gpu.count
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out these checks or families of checks
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    baselines: BaselineArgs,
    /// Check the ports against this cabling plan (CSV or xlsx) instead of the inventory's
    #[arg(long, value_name = "FILE")]
    cabling: Option<PathBuf>,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup preflight`.
pub async fn run(args: PreflightArgs, context: &Context) -> CommandResult {
    let job = context.job(&args.connect);
    let request = RunRequest {
        purpose: Purpose::Preflight,
        targets: &args.targets.targets(),
        selection: Selection::new(args.via, args.only, args.skip).map_err(AppError::usage)?,
        baselines: &args.baselines.paths,
    };
    let mut inventory = job.site.inventory()?;
    if args.cabling.is_some() {
        inventory.cabling = args.cabling;
    }
    let collected = collect(&job, &inventory, request).await?;
    verdict::save_and_show(&collected.judge(&job.site)?, context)
}

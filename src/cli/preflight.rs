//! `bringup preflight`.

use std::path::PathBuf;

use super::collect::{self, Request, collect_from};
use super::context::{Baselines, Context, Targets};
use super::{CommandResult, Error};
use crate::model::evidence::Via;
use crate::run::{Purpose, Selection};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Use only this way in; bmc works before the hosts are powered on
    #[arg(long)]
    via: Option<Via>,
    /// Run only these checks or families, such as firmware,gpu.count
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out these checks or families
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    baselines: Baselines,
    /// Hold the ports to this cabling plan (CSV or xlsx) in place of the inventory's
    #[arg(long, value_name = "FILE")]
    cabling: Option<PathBuf>,
    #[command(flatten)]
    options: collect::Options,
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let request = Request {
        purpose: Purpose::Preflight,
        targets: &args.targets,
        selection: Selection::new(args.via, args.only, args.skip).map_err(Error::Usage)?,
        baselines: &args.baselines.paths,
    };
    let mut inventory = context.inventory()?;
    inventory.cabling = args.cabling.or(inventory.cabling);
    let collected = collect_from(&inventory, request, &args.options, context).await?;
    let judged = collected.judge(context)?;
    judged.save_and_show(context)?;
    Ok(collected.exit(judged.report.verdict.into()))
}

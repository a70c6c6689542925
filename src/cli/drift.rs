//! `bringup drift`, which shows what has changed since an earlier run.

use std::io::IsTerminal;

use super::args::{ConnectArgs, TargetArgs};
use super::context::{Context, Format};
use super::exit::CommandResult;
use super::verdict;
use crate::app::drift::{DriftJob, compare_live, compare_saved, has_news};
use crate::app::error::AppError;
use crate::drift;
use crate::model::evidence::Via;

/// The arguments of `bringup drift`.
#[derive(clap::Args)]
pub struct DriftArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Compare with this run, by its id or tag [default: the last that covered each device]
    #[arg(long, value_name = "RUN")]
    since: Option<String>,
    /// Use this saved run instead of reading the devices now, and connect to nothing
    #[arg(long, value_name = "RUN", conflicts_with = "via")]
    until: Option<String>,
    /// Read only the BMCs, or only the hosts over SSH
    #[arg(long)]
    via: Option<Via>,
    /// Run only these checks, such as drift.firmware
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out these checks, such as drift.counters
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup drift`.
pub async fn run(args: DriftArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let job = DriftJob {
        targets: args.targets.targets(),
        skipped_checks: drift::checks_left_out(&args.only, &args.skip).map_err(AppError::usage)?,
        since: args
            .since
            .map(|wanted| site.find_run(&wanted))
            .transpose()?,
    };
    if let Some(until) = &args.until {
        let judged = compare_saved(&site, &job, &site.find_run(until)?)?;
        return verdict::show_run(&judged, context);
    }

    let judged = compare_live(&context.job(&args.connect), &job, args.via).await?;
    if looks_scheduled(context) && !has_news(&site, &job, &judged)? {
        // cron mails whatever is printed, so a run with no news prints nothing.
        judged.folder.save_report(&judged.report)?;
        return Ok(verdict::exit_of_new_run(&judged));
    }
    verdict::save_and_show(&judged, context)
}

/// Whether nobody is watching, and nothing was asked of the output.
fn looks_scheduled(context: &Context) -> bool {
    !std::io::stdout().is_terminal()
        && !context.is_verbose()
        && context.output.is_none()
        && context.format == Format::Text
}

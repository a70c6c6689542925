//! `bringup facts`, which shows what devices report without judging it.

use super::args::{ConnectArgs, TargetArgs};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::collect::{RunRequest, collect};
use crate::app::error::AppError;
use crate::model::evidence::Via;
use crate::report::facts;
use crate::run::{Purpose, Selection};

/// The arguments of `bringup facts`.
#[derive(clap::Args)]
pub struct FactsArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Read only the BMCs, or only the hosts over SSH
    #[arg(long)]
    via: Option<Via>,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup facts`.
pub async fn run(args: FactsArgs, context: &Context) -> CommandResult {
    let job = context.job(&args.connect);
    let targets = args.targets.targets();
    let selection = Selection::facts(args.via).map_err(AppError::usage)?;
    let request = RunRequest {
        selection,
        ..RunRequest::new(Purpose::Facts, &targets)
    };
    let collected = collect(&job, &job.site.inventory()?, request).await?;

    let sheet = collected.facts()?;
    context.show(&sheet.json, || {
        facts::text(&sheet.json, context.is_verbose())
    })?;
    let was_interrupted = collected.run.finished.is_none();
    Ok(Exit::pass_or_unknown(sheet.is_complete).unless_interrupted(was_interrupted))
}

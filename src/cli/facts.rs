//! `bringup facts`.

use super::collect::{self, Request, collect};
use super::context::{Context, Targets};
use super::{Error, Exit, Outcome};
use crate::checks::{Purpose, Selection};
use crate::model::evidence::Via;
use crate::report::facts;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Use only this way in
    #[arg(long)]
    via: Option<Via>,
    #[command(flatten)]
    options: collect::Options,
}

pub async fn run(args: Args, context: &Context) -> Outcome {
    let selection = Selection::facts(args.via).map_err(Error::Usage)?;
    let request = Request { purpose: Purpose::Facts, targets: &args.targets, selection, baseline: None };
    let collected = collect(request, &args.options, context).await?;
    let json = facts::json(&collected.run, &collected.observed);
    context.show(&json, || facts::text(&json, context.verbose > 0))?;
    let is_whole = collected.observed.iter().all(|device| device.troubles().is_empty());
    Ok(collected.exit(if is_whole { Exit::Pass } else { Exit::Unknown }))
}

//! `bringup facts`.

use super::collect::{self, Request, collect};
use super::context::{Context, Targets};
use super::{CommandResult, Error, Exit};
use crate::model::evidence::Via;
use crate::report::facts;
use crate::run::{Purpose, Selection};
use crate::store::in_order;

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

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let selection = Selection::facts(args.via).map_err(Error::Usage)?;
    let request = Request {
        purpose: Purpose::Facts,
        targets: &args.targets,
        selection,
        baselines: &[],
    };
    let collected = collect(request, &args.options, context).await?;
    let (run, mut devices, mut is_whole) = (&collected.run, Vec::new(), true);
    in_order(
        run,
        |device| collected.observe(device),
        |device, observed| {
            is_whole &= observed.troubles().is_empty();
            devices.push(facts::device(device, &observed));
        },
    )?;
    let json = facts::json(run, devices);
    context.show(&json, || facts::text(&json, context.verbose > 0))?;
    Ok(collected.exit(if is_whole { Exit::Pass } else { Exit::Unknown }))
}

//! `bringup report`, which judges a saved run again.

use super::args::BaselineArgs;
use super::context::Context;
use super::exit::CommandResult;
use super::verdict;
use crate::app::judge::{JudgeRequest, judge_saved};

/// Names a saved run, and what to judge it against. `bringup sign` takes these too.
#[derive(clap::Args)]
#[group(skip)]
pub struct ReportArgs {
    /// A run's id or tag, or `last` for the newest run
    run: String,
    #[command(flatten)]
    baselines: BaselineArgs,
    /// Judge against this playbook's limits. It must have the same stages as the run's own
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
}

impl ReportArgs {
    /// The arguments, as the job takes them.
    pub fn request(&self) -> JudgeRequest<'_> {
        JudgeRequest {
            run: &self.run,
            baselines: &self.baselines.paths,
            playbook: self.playbook.as_deref(),
        }
    }
}

/// Runs `bringup report`.
pub fn run(args: &ReportArgs, context: &Context) -> CommandResult {
    let judged = judge_saved(&context.site(), &args.request())?;
    verdict::show_run(&judged, context)
}

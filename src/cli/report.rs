//! `bringup report`, which judges a saved run again.

use super::args::BaselineArgs;
use super::context::Context;
use super::exit::CommandResult;
use super::output::say;
use super::verdict;
use crate::app::judge::{JudgeRequest, judge_saved};
use crate::app::platform::rejudge::site_has_other_files;

/// The arguments of `bringup report`.
#[derive(clap::Args)]
#[group(skip)]
pub struct ReportArgs {
    /// A run's id or tag, or `last` for the newest run
    run: String,
    #[command(flatten)]
    judging: JudgeArgs,
}

/// What to judge a saved run against. `bringup sign` takes these too.
#[derive(clap::Args)]
#[group(skip)]
pub struct JudgeArgs {
    #[command(flatten)]
    baselines: BaselineArgs,
    /// Judge against this playbook's limits. It must have the same stages as the run's own
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
    /// Judge by the platforms and dialects as they are today, and not by the run's own copies
    #[arg(long)]
    platforms: bool,
}

impl JudgeArgs {
    /// The arguments, as the job that judges `run` takes them.
    pub fn request<'a>(&'a self, run: &'a str) -> JudgeRequest<'a> {
        JudgeRequest {
            run,
            baselines: &self.baselines.paths,
            playbook: self.playbook.as_deref(),
            todays_platforms: self.platforms,
        }
    }
}

/// Runs `bringup report`.
pub fn run(args: &ReportArgs, context: &Context) -> CommandResult {
    let judged = judge_saved(&context.site(), &args.judging.request(&args.run))?;
    if site_has_other_files(&context.site(), &judged.run) {
        say(
            "Note: the site's platform or dialect files have changed since this run. Add \
             --platforms to judge it by them.",
        );
    }
    verdict::show_run(&judged, context)
}

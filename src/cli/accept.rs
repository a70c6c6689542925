//! `bringup accept`, and the options and output that it shares with `runs resume`, `abort` and
//! `rerun`.

use serde_json::json;

use super::args::{ConnectArgs, TargetArgs};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::verdict;
use crate::app::accept::{self, AcceptEnd, SessionOptions};
use crate::config::playbook::DEFAULT_PLAYBOOK;
use crate::model::SCHEMA;

/// The arguments of `bringup accept`.
#[derive(clap::Args)]
pub struct AcceptArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// The tests to run: smoke, pilot, burn-in, the name of a file in playbooks/, or a path
    #[arg(long, value_name = "NAME|FILE", default_value = DEFAULT_PLAYBOOK)]
    playbook: String,
    /// Show the stages, their commands and how long they take, and connect to nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    session: SessionArgs,
}

/// The options of every command that works on an acceptance run.
#[derive(clap::Args)]
#[group(skip)]
pub struct SessionArgs {
    /// Do not ask before pushing the toolkit, a thermal soak, a reboot, or adding SSH keys between
    /// the nodes
    #[arg(short, long)]
    yes: bool,
    /// Run in the background, so that closing this terminal does not stop the run
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    pub connect: ConnectArgs,
}

impl SessionArgs {
    /// The options, as jobs take them.
    pub fn options(&self) -> SessionOptions {
        SessionOptions {
            assume_yes: self.yes,
            detach: self.detach,
        }
    }
}

/// Runs `bringup accept`.
pub async fn run(args: AcceptArgs, context: &Context) -> CommandResult {
    let job = context.job(&args.session.connect);
    let targets = args.targets.targets();
    if args.dry_run {
        let plan = accept::dry_run(&job, &targets, &args.playbook)?;
        context.show(&plan, || plan.text(true))?;
        return Ok(Exit::Pass);
    }
    let end = accept::start(&job, &targets, &args.playbook, args.session.options()).await?;
    show_end(end, context)
}

/// Prints how the work on an acceptance run ended.
pub fn show_end(end: AcceptEnd, context: &Context) -> CommandResult {
    match end {
        AcceptEnd::Judged { judged, save_error } => {
            verdict::show_run(&judged, context)?;
            match save_error {
                Some(error) => Err(error.into()),
                None => Ok(verdict::exit_of_new_run(&judged)),
            }
        }
        AcceptEnd::Detached { run, simulated } => {
            let json =
                json!({"schema": SCHEMA, "run": run, "simulated": simulated, "detached": true});
            let text = format!(
                "Run {run} goes on in the background. Follow it with `bringup runs attach {run}`.\n"
            );
            context.show(&json, || text)?;
            Ok(Exit::Pass)
        }
        // The progress has already said which nodes are busy.
        AcceptEnd::NodesBusy => Ok(Exit::Fail),
        AcceptEnd::Aborted {
            run,
            simulated,
            released,
        } => {
            let json =
                json!({"schema": SCHEMA, "run": run, "simulated": simulated, "released": released});
            let nodes = if released {
                "nothing of it is left on the nodes"
            } else {
                "some nodes could not be reached"
            };
            context.show(&json, || format!("Run {run} is stopped, and {nodes}.\n"))?;
            Ok(Exit::pass_or_unknown(released))
        }
    }
}

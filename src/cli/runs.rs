//! `bringup runs`, which lists, tags and prunes saved runs, and controls acceptance runs.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::accept::{SessionArgs, show_end};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::prune::{self, PruneArgs};
use super::verdict;
use crate::app::accept;
use crate::app::runs::{self, RunSummary};
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::list;
use crate::report::layout::table;
use crate::run::Purpose;

/// The subcommands of `bringup runs`.
#[derive(clap::Subcommand)]
pub enum RunsCommand {
    /// List saved runs, newest first
    List,
    /// Show what a run covered, and where its evidence is
    Show {
        /// A run's id or tag, or `last` for the newest run
        run: String,
    },
    /// Give a run a name, to use in place of its id
    Tag {
        /// A run's id or tag, or `last` for the newest run
        run: String,
        /// The name to give it, such as pilot
        name: Name,
        /// If another run has the name, move it to this one
        #[arg(long, alias = "force")]
        overwrite: bool,
    },
    /// Remove old runs that no tag, waiver, verdict or guard relies on
    Prune(PruneArgs),
    /// Follow an acceptance run, and show its verdict. Leaving does not stop the run
    Attach {
        /// A run's id or tag, or `last` for the newest run
        run: String,
    },
    /// Continue an acceptance run that was stopped or killed
    Resume(SavedRunArgs),
    /// Stop an acceptance run, and remove its jobs, files and keys from the nodes
    #[command(mut_arg("yes", |arg| arg.hide(true)), mut_arg("detach", |arg| arg.hide(true)))]
    Abort(SavedRunArgs),
    /// Start a new acceptance run that repeats only what did not pass
    Rerun {
        #[command(flatten)]
        saved: SavedRunArgs,
        /// Show what it would test again and what it would keep, and connect to nothing
        #[arg(long)]
        dry_run: bool,
    },
}

/// The arguments of a command that works on a saved acceptance run.
#[derive(clap::Args)]
pub struct SavedRunArgs {
    /// A run's id or tag, or `last` for the newest run
    run: String,
    #[command(flatten)]
    session: SessionArgs,
}

impl RunsCommand {
    /// Whether the result is a report on devices.
    pub fn gives_verdict(&self) -> bool {
        match self {
            Self::Attach { .. } | Self::Resume(_) => true,
            Self::Rerun { dry_run, .. } => !dry_run,
            _ => false,
        }
    }
}

/// Runs `bringup runs`.
pub async fn run(command: RunsCommand, context: &Context) -> CommandResult {
    match command {
        RunsCommand::List => list_runs(context),
        RunsCommand::Show { run } => show_run(&run, context),
        RunsCommand::Tag {
            run,
            name,
            overwrite,
        } => tag_run(&run, &name, overwrite, context),
        RunsCommand::Prune(args) => prune::run(args, context).await,
        RunsCommand::Attach { run } => {
            let judged = accept::attach(&context.site(), &context.terminal(), &run).await?;
            verdict::show_run(&judged, context)
        }
        RunsCommand::Resume(SavedRunArgs { run, session }) => {
            let job = context.job(&session.connect);
            show_end(
                accept::resume(&job, &run, session.options()).await?,
                context,
            )
        }
        RunsCommand::Abort(SavedRunArgs { run, session }) => {
            let job = context.job(&session.connect);
            show_end(accept::abort(&job, &run, session.options()).await?, context)
        }
        RunsCommand::Rerun { saved, dry_run } => {
            let SavedRunArgs { run, session } = saved;
            let job = context.job(&session.connect);
            if dry_run {
                let plan = accept::rerun_dry_run(&job, &run)?;
                context.show(&plan, || plan.text(true))?;
                return Ok(Exit::Pass);
            }
            show_end(accept::rerun(&job, &run, session.options()).await?, context)
        }
    }
}

fn tag_run(wanted: &str, name: &Name, overwrite: bool, context: &Context) -> CommandResult {
    let site = context.site();
    let folder = site.find_run(wanted)?;
    let simulated = runs::tag(&site, &folder, name, overwrite)?;
    let json = json!({"schema": SCHEMA, "simulated": simulated, "run": folder.id, "tag": name});
    context.show(&json, || format!("Run {} has the tag {name}.\n", folder.id))?;
    Ok(Exit::Pass)
}

fn list_runs(context: &Context) -> CommandResult {
    let summaries = runs::list(&context.site(), &context.terminal())?;
    context.show(&json!({"schema": SCHEMA, "runs": summaries}), || {
        if summaries.is_empty() {
            return "No run is saved yet.\n".into();
        }
        let rows = summaries.iter().map(|run| {
            [
                id_and_tags(run),
                run.command.to_string(),
                outcome(run),
                fold(&run.devices),
            ]
        });
        table("", &["run", "command", "outcome", "devices"], rows)
    })?;
    Ok(Exit::Pass)
}

fn show_run(wanted: &str, context: &Context) -> CommandResult {
    #[derive(Serialize)]
    struct RunJson<'a> {
        schema: u32,
        #[serde(flatten)]
        run: &'a RunSummary,
    }
    let site = context.site();
    let run = runs::summarise(&site, &site.find_run(wanted)?)?;
    context.show(
        &RunJson {
            schema: SCHEMA,
            run: &run,
        },
        || details(&run),
    )?;
    Ok(Exit::Pass)
}

fn details(run: &RunSummary) -> String {
    let in_utc = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
    let evidence_folder = if run.command == Purpose::Accept {
        "stages"
    } else {
        "evidence"
    };
    let fields = [
        ("run", id_and_tags(run)),
        ("command", format!("{} {}", run.command, run.flags)),
        ("outcome", outcome(run)),
        ("started", in_utc(run.started)),
        ("finished", run.finished.map_or("never".into(), in_utc)),
        (
            "operator",
            run.operator.clone().unwrap_or("not recorded".into()),
        ),
        ("bringup", run.tool_version.clone()),
        ("inventory", run.inventory.clone()),
        ("baselines", list(&run.baselines)),
        ("devices", fold(&run.devices)),
        (
            "evidence",
            run.folder.join(evidence_folder).display().to_string(),
        ),
    ];
    table("", &[], fields.map(|(label, value)| [label.into(), value]))
}

fn id_and_tags(run: &RunSummary) -> String {
    if run.tags.is_empty() {
        return run.id.clone();
    }
    format!("{} ({})", run.id, list(&run.tags))
}

/// The verdict, if there is one, and whatever qualifies it.
fn outcome(run: &RunSummary) -> String {
    let mut words = Vec::new();
    if let Some(verdict) = run.verdict {
        words.push(verdict.to_string());
    }
    if run.finished.is_none() {
        words.push(if run.running { "running" } else { "unfinished" }.into());
    }
    if !run.flags.is_empty() {
        words.push("partial".into());
    }
    if run.simulated {
        words.push("SIMULATED".into());
    }
    list(words)
}

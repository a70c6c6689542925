//! `bringup runs`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::progress::say;
use super::{CommandResult, Error, Exit, accept, long_runs};
use crate::model::SCHEMA;
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::list;
use crate::report::layout::table;
use crate::run::Purpose;
use crate::store::{RunFolder, StoreError};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List saved runs, newest first
    List,
    /// Show what a run covered, and where its evidence is
    Show {
        /// A run's id or tag, or last
        run: String,
    },
    /// Give a run a name, to use in place of its id
    Tag {
        /// A run's id or tag, or last
        run: String,
        /// Such as pilot
        name: Name,
        /// Take the name from the run that has it
        #[arg(long, alias = "force")]
        overwrite: bool,
    },
    /// Follow an acceptance run, and show its verdict. Leaving does not stop it
    Attach {
        /// A run's id or tag, or last
        run: String,
    },
    /// Carry on an acceptance run that was stopped or killed
    Resume(Again),
    /// Stop an acceptance run, and clear its load, files and keys from the nodes
    #[command(mut_arg("yes", |it| it.hide(true)), mut_arg("detach", |it| it.hide(true)))]
    Abort(Again),
    /// Start a new run that repeats only what did not pass
    Rerun(Again),
}

#[derive(clap::Args)]
pub struct Again {
    /// A run's id or tag, or last
    run: String,
    #[command(flatten)]
    options: accept::Options,
}

impl Command {
    pub fn gives_verdict(&self) -> bool {
        matches!(self, Self::Attach { .. } | Self::Resume(_) | Self::Rerun(_))
    }
}

#[derive(Serialize)]
struct Summary {
    #[serde(rename = "run")]
    id: String,
    tags: Vec<Name>,
    command: Purpose,
    started: Timestamp,
    finished: Option<Timestamp>,
    running: bool,
    simulated: bool,
    /// As given at the time.
    verdict: Option<Verdict>,
    tool_version: String,
    inventory: String,
    flags: String,
    devices: Vec<Name>,
    baselines: Vec<String>,
    folder: PathBuf,
}

impl Summary {
    fn of(folder: &RunFolder, context: &Context) -> Result<Self, StoreError> {
        let run = folder.run()?;
        let tags = context
            .store(run.simulated)
            .tags()?
            .into_iter()
            .filter(|(_, id)| *id == folder.id);
        Ok(Self {
            id: folder.id.clone(),
            tags: tags.map(|(tag, _)| tag).collect(),
            command: run.purpose,
            started: run.started,
            finished: run.finished,
            running: folder.is_running(),
            simulated: run.simulated,
            verdict: folder.verdict()?,
            tool_version: run.tool_version,
            inventory: run.inventory,
            flags: if matches!(run.purpose, Purpose::Facts | Purpose::Drift) {
                String::new()
            } else {
                run.selection.flags()
            },
            devices: run.devices.into_iter().map(|device| device.name).collect(),
            baselines: run.baselines.into_keys().collect(),
            folder: folder.path().into(),
        })
    }

    fn name(&self) -> String {
        if self.tags.is_empty() {
            self.id.clone()
        } else {
            format!("{} ({})", self.id, list(&self.tags))
        }
    }

    fn outcome(&self) -> String {
        let is_partial = !self.flags.is_empty();
        let marks = [
            (
                self.finished.is_none(),
                if self.running {
                    "running"
                } else {
                    "unfinished"
                },
            ),
            (is_partial, "partial"),
            (self.simulated, "SIMULATED"),
        ];
        let marks = marks
            .into_iter()
            .filter(|(is, _)| *is)
            .map(|(_, mark)| mark.to_owned());
        list(self.verdict.iter().map(Verdict::to_string).chain(marks))
    }
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    match command {
        Command::List => list_runs(context),
        Command::Attach { run } => long_runs::attach(&run, context).await,
        Command::Resume(Again { run, options }) => long_runs::resume(&run, &options, context).await,
        Command::Abort(Again { run, options }) => long_runs::abort(&run, &options, context).await,
        Command::Rerun(Again { run, options }) => long_runs::rerun(&run, &options, context).await,
        Command::Show { run } => show(&Summary::of(&context.find_run(&run)?, context)?, context),
        Command::Tag {
            run,
            name,
            overwrite,
        } => tag(&context.find_run(&run)?, &name, overwrite, context),
    }
}

fn tag(folder: &RunFolder, name: &Name, overwrite: bool, context: &Context) -> CommandResult {
    if name.as_str() == "last"
        || name
            .as_str()
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'-')
    {
        return Err(Error::Usage(format!(
            "`{name}` would pass for a run's id, or for the last run; choose a name such as pilot"
        )));
    }
    let simulated = folder.run()?.simulated;
    let store = context.store(simulated);
    if let Some(other) = store
        .tags()?
        .get(name)
        .filter(|other| **other != folder.id && !overwrite)
    {
        return Err(Error::Usage(format!(
            "run {other} has the tag {name}; add --overwrite to move it"
        )));
    }
    store.tag(name, &folder.id)?;
    context.show(
        &json!({"schema": SCHEMA, "simulated": simulated, "run": folder.id, "tag": name}),
        || format!("Run {} has the tag {name}.\n", folder.id),
    )?;
    Ok(Exit::Pass)
}

fn list_runs(context: &Context) -> CommandResult {
    let mut runs = Vec::new();
    for store in context.stores() {
        // One damaged run must not hide the others.
        let readable = |folder| {
            Summary::of(&folder, context)
                .inspect_err(|error| say(&format!("warning: {error}")))
                .ok()
        };
        runs.extend(store.runs()?.into_iter().filter_map(readable));
    }
    runs.sort_by(|a, b| b.id.cmp(&a.id));
    let row = |run: &Summary| {
        [
            run.name(),
            run.command.to_string(),
            run.outcome(),
            fold(&run.devices),
        ]
    };
    context.show(&json!({"schema": SCHEMA, "runs": runs}), || {
        match runs.is_empty() {
            true => "No run is saved yet.\n".into(),
            false => table(
                "",
                &["run", "command", "outcome", "devices"],
                runs.iter().map(row),
            ),
        }
    })?;
    Ok(Exit::Pass)
}

fn show(run: &Summary, context: &Context) -> CommandResult {
    #[derive(Serialize)]
    struct Shown<'a> {
        schema: u32,
        #[serde(flatten)]
        run: &'a Summary,
    }
    let time = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
    let fields = [
        ("run", run.name()),
        ("command", format!("{} {}", run.command, run.flags)),
        ("outcome", run.outcome()),
        ("started", time(run.started)),
        ("finished", run.finished.map_or("never".into(), time)),
        ("bringup", run.tool_version.clone()),
        ("inventory", run.inventory.clone()),
        ("baselines", list(&run.baselines)),
        ("devices", fold(&run.devices)),
        (
            "evidence",
            run.folder
                .join(if run.command == Purpose::Accept {
                    "stages"
                } else {
                    "evidence"
                })
                .display()
                .to_string(),
        ),
    ];
    context.show(
        &Shown {
            schema: SCHEMA,
            run,
        },
        || table("", &[], fields.map(|(label, value)| [label.into(), value])),
    )?;
    Ok(Exit::Pass)
}

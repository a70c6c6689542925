//! `bringup accept`, and what it shares with resuming and repeating a run.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use super::collect::{self, Request, stop_on_signal};
use super::context::{Context, Targets};
use super::judged::Judged;
use super::progress::{self, confirm};
use super::{CommandResult, Error, Exit};
use crate::acceptance::AcceptanceState;
use crate::config::inventory::Inventory;
use crate::config::playbook::{Playbook, Test};
use crate::engine::{self, Conductor, Engine, Setup};
use crate::model::SCHEMA;
use crate::model::event::Event;
use crate::model::finding::Status;
use crate::model::name::Role;
use crate::model::range::fold;
use crate::platform;
use crate::report::plan::Plan;
use crate::report::text;
use crate::run::{Acceptance, EarlierFailure, Purpose, Run, Selection};
use crate::store::{Claim, RunFolder};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// smoke, pilot, burn-in, a name in playbooks/, or a file
    #[arg(long, value_name = "NAME|FILE", default_value = "pilot")]
    playbook: String,
    /// Show the stages, their commands and how long they take, and connect to nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Do not ask before soaking, rebooting, or adding keys between the nodes
    #[arg(short, long)]
    pub yes: bool,
    /// Carry on in the background, past the end of this terminal
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub reading: collect::Options,
}

pub fn read_playbook(wanted: &str) -> Result<Playbook, Error> {
    Ok(Playbook::parse(
        Playbook::find(wanted)?,
        Some(&platform::names()),
    )?)
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let (playbook, inventory) = (read_playbook(&args.playbook)?, context.inventory()?);
    let start = Start {
        targets: &args.targets,
        playbook: playbook.into(),
        repeats: None,
        earlier: Vec::new(),
        dry_run: args.dry_run,
    };
    begin(start, &inventory, &args.options, context).await
}

pub struct Start<'a> {
    pub targets: &'a Targets,
    pub playbook: Arc<Playbook>,
    /// The run whose passes are carried over.
    pub repeats: Option<&'a Judged>,
    pub earlier: Vec<EarlierFailure>,
    pub dry_run: bool,
}

pub async fn begin(
    start: Start<'_>,
    inventory: &Inventory,
    options: &Options,
    context: &Context,
) -> CommandResult {
    let request = Request {
        purpose: Purpose::Accept,
        targets: start.targets,
        selection: Selection::default(),
        baselines: &[],
    };
    let (mut run, simulator) = collect::plan(request, inventory, &options.reading, context)?;
    if start.playbook.tests_nodes()
        && run
            .devices
            .iter()
            .all(|device| device.role != Role::Compute)
    {
        return Err(Error::Usage(
            "the playbook tests compute devices, and none is targeted; use preflight for these"
                .into(),
        ));
    }
    run.hashes.insert(
        start.playbook.source.label.clone(),
        start.playbook.source.sha256.clone(),
    );
    let store = context.store(run.simulated);
    let acceptance = Acceptance {
        repeats: start.repeats.map(|old| old.run.id.clone()),
        waivers: store.waivers_in_force(&run)?,
        playbook: start.playbook,
        inventory: inventory
            .path
            .as_deref()
            .and_then(|path| std::path::absolute(path).ok()),
        simulator: simulator
            .as_ref()
            .map(|simulator| simulator.faults().to_vec()),
        may_add_keys: false,
        earlier: start.earlier,
    };
    if start.dry_run {
        run.id = "RUN".into();
        let plan = Plan::new(&run, &AcceptanceState::new(&run, &acceptance, None));
        return context.show(&plan, || plan.text(true)).map(|()| Exit::Pass);
    }
    run.acceptance = Some(acceptance);
    let session = Session::prepare(&run, options, context).await?;
    let folder = collect::save_new(&mut run, context)?;
    if let Some((old, acceptance)) = start
        .repeats
        .and_then(|old| Some((old, old.run.acceptance.as_ref()?)))
    {
        folder.inherit(&old.folder, &old.run, acceptance, &old.remarks)?;
    }
    session.work(run, folder, Work::Begin).await
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Begin,
    Resume,
    /// Only end what is left on the nodes.
    Abort,
}

enum Ending {
    Done,
    Declined,
    Detach,
    Early(Exit),
}

pub struct Session<'a> {
    passwords: crate::store::Passwords,
    options: &'a Options,
    context: &'a Context,
}

impl<'a> Session<'a> {
    pub async fn prepare(
        run: &Run,
        options: &'a Options,
        context: &'a Context,
    ) -> Result<Self, Error> {
        let reads_all = run
            .acceptance
            .iter()
            .flat_map(|acceptance| &acceptance.playbook.stages)
            .any(|stage| {
                matches!(
                    stage.test,
                    Test::Preflight | Test::ThermalSoak | Test::Reboot
                )
            });
        let selection = if reads_all {
            Selection::default()
        } else {
            Selection::over_ssh(&["gpu"])
        };
        Ok(Self {
            passwords: engine::credentials(&run.devices, &selection)
                .await
                .map_err(Error::Usage)?,
            options,
            context,
        })
    }

    pub async fn work(self, mut run: Run, mut folder: RunFolder, work: Work) -> CommandResult {
        let Self {
            passwords,
            options,
            context,
        } = self;
        let claim = claim(&folder).await?;
        folder.ask_to_abort(false)?;
        let (stop, (events, received)) = (stop_on_signal()?, mpsc::unbounded_channel());
        let setup = Setup {
            store: context.store(run.simulated),
            passwords,
            patience: options.reading.patience(),
            parallel: options.reading.parallel,
            stop: stop.clone(),
            events: events.clone(),
        };
        let (engine, log) = (Engine::new(&run, setup), folder.open_log()?);
        let steps = async {
            // Dropping these ends the progress display.
            let (engine, events) = (engine, events);
            let is_aborted = async {
                while !folder.is_asked_to_abort() {
                    tokio::time::sleep(Duration::from_millis(300)).await;
                }
                stop.cancel();
                std::future::pending().await
            };
            tokio::select! {
                ending = steps(engine, &run, &folder, options, work, &events) => ending,
                never = is_aborted => never,
            }
        };
        let (ending, ()) =
            tokio::join!(steps, progress::show(received, context.verbose, Some(log)));
        match ending? {
            Ending::Done => {}
            Ending::Early(exit) => return Ok(exit),
            Ending::Declined => {
                (work == Work::Begin)
                    .then(|| folder.discard())
                    .transpose()?;
                return Err(Error::Usage(
                    "nothing was started; answer yes, or add --yes where there is no terminal"
                        .into(),
                ));
            }
            Ending::Detach => return detach(&run, &folder, claim, options, context).await,
        }
        run.acceptance = folder.run()?.acceptance;
        run.finished = (!stop.is_cancelled()).then(Timestamp::now);
        let judged = folder.judge(&run)?;
        if judged.simulated && !run.simulated {
            run.simulated = true;
            folder = context.store(true).adopt(folder)?;
        }
        let saved = folder
            .save_run(&run)
            .and_then(|()| context.store(run.simulated).notice_stages(&run, &folder));
        let judged = Judged::new(run, folder, judged, context)?;
        let saved = saved.and_then(|()| judged.folder.save_report(&judged.report));
        drop(claim);
        judged.show(context)?;
        saved?;
        Ok(if judged.run.finished.is_some() {
            judged.report.verdict.into()
        } else {
            Exit::Interrupted
        })
    }
}

async fn steps(
    engine: Arc<Engine>,
    run: &Run,
    folder: &RunFolder,
    options: &Options,
    work: Work,
    events: &mpsc::UnboundedSender<Event>,
) -> Result<Ending, Error> {
    let acceptance = run
        .acceptance
        .as_ref()
        .ok_or_else(|| Error::Usage(format!("{} is not an acceptance run", run.id)))?;
    let (conductor, note) = (
        Conductor::new(engine.clone(), run, acceptance, folder),
        |text: String| _ = events.send(Event::Note(text)),
    );
    conductor.take_over().await?;
    if work == Work::Abort {
        return Ok(Ending::Early(if conductor.abort().await {
            Exit::Pass
        } else {
            Exit::Unknown
        }));
    }
    let ledger = conductor.survey().await?;
    if work == Work::Resume {
        let busy = conductor.busy(&ledger).await;
        if !busy.is_empty() {
            conductor.release().await;
            note(format!(
                "Refused: the GPUs of {} are busy. Drain them, and resume again.",
                fold(busy)
            ));
            return Ok(Ending::Early(Exit::Fail));
        }
        if acceptance.playbook.tests_nodes() {
            conductor.look_again().await?;
        }
    } else if ledger
        .latest()
        .is_some_and(|ready| ready.status > Status::Warn)
    {
        note(format!(
            "These nodes are left out:\n\n{}",
            text::problems_only(&ledger.report())
        ));
    }
    let (plan, lacks_keys) = (Plan::new(run, &ledger), conductor.lacks_keys(&ledger).await);
    let must_ask =
        (work == Work::Begin && plan.needs_consent()) || (lacks_keys && !acceptance.may_add_keys);
    let keys = if lacks_keys {
        "The nodes cannot log in to each other, so short-lived keys are added for mpirun, and removed after.\n"
    } else {
        ""
    };
    let shown = format!("{}{keys}", plan.text(false));
    if must_ask && !options.yes {
        if !engine
            .unless_interrupted(confirm(shown))
            .await
            .is_some_and(|agreed| agreed)
        {
            conductor.release().await;
            return Ok(Ending::Declined);
        }
    } else {
        note(shown);
    }
    let may_add_keys = acceptance.may_add_keys || lacks_keys;
    folder.save_run(&Run {
        acceptance: Some(Acceptance {
            may_add_keys,
            ..acceptance.clone()
        }),
        ..run.clone()
    })?;
    if options.detach {
        return Ok(Ending::Detach);
    }
    note(format!("Run {}", run.id));
    conductor.conduct(ledger, lacks_keys).await?;
    Ok(Ending::Done)
}

/// Someone who only asks whether it is running holds the lock for a moment.
async fn claim(folder: &RunFolder) -> Result<Claim, Error> {
    for _ in 0..10 {
        if let Some(claim) = folder.claim()? {
            return Ok(claim);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Error::Usage(format!(
        "run {0} is still going; follow it with `bringup runs attach {0}`",
        folder.id
    )))
}

/// Hands the run to a new process that belongs to no terminal.
async fn detach(
    run: &Run,
    folder: &RunFolder,
    claim: Claim,
    options: &Options,
    context: &Context,
) -> CommandResult {
    let failed = |error: std::io::Error| {
        Error::Own(format!(
            "cannot start in the background: {error}; use `bringup runs resume`"
        ))
    };
    let mut command = Command::new("nohup");
    command
        .arg(std::env::current_exe().map_err(failed)?)
        .args(["runs", "resume", &folder.id, "--state"])
        .arg(&context.state);
    command.arg(format!(
        "--timeout={}s",
        options.reading.patience().0.as_secs_f64()
    ));
    command.args(
        options
            .reading
            .parallel
            .map(|most| format!("--parallel={most}")),
    );
    let errors = std::fs::File::create(folder.path().join("stderr.log")).map_err(failed)?;
    drop(claim);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors)
        .process_group(0)
        .spawn()
        .map_err(failed)?;
    // It may have to fetch a password first.
    for _ in 0..2500 {
        match child.try_wait().map_err(failed)? {
            Some(status) if matches!(status.code(), Some(2 | 4 | 127)) => {
                return Err(Error::Own(format!(
                    "the background run did not start; see {}/stderr.log",
                    folder.path().display()
                )));
            }
            None if !folder.is_running() => tokio::time::sleep(Duration::from_millis(50)).await,
            _ => break,
        }
    }
    let json =
        json!({"schema": SCHEMA, "run": folder.id, "simulated": run.simulated, "detached": true});
    context.show(&json, || {
        format!(
            "Run {0} goes on in the background. Follow it with `bringup runs attach {0}`.\n",
            folder.id
        )
    })?;
    Ok(Exit::Pass)
}

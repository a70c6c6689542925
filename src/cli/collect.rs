//! What the commands that reach devices share: making a run, and reading its devices.

use std::io::IsTerminal;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::context::{Context, Targets, read_baseline};
use super::judged::Judged;
use super::{CommandResult, Error, Exit, progress, sim};
use crate::checks::Observed;
use crate::config::cabling::CablingPlan;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::engine::{self, Engine, Pass, Setup};
use crate::model::evidence::Via;
use crate::model::timeouts::Timeouts;
use crate::model::units::Seconds;
use crate::run::{InventorySlot, Purpose, Run, Selection};
use crate::sim::Simulator;
use crate::store::{RunFolder, Store, StoreError, judge_reading, run_id};

#[derive(clap::Args)]
pub struct Options {
    /// How long one command on a host may take; a Redfish request may take twice that
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = timeout)]
    timeout: Duration,
    /// How many BMCs and hosts to talk to at once [default: 256]
    #[arg(long, value_name = "N")]
    pub parallel: Option<NonZeroU16>,
    #[command(flatten)]
    simulation: sim::Options,
}

impl Options {
    pub fn patience(&self) -> Timeouts {
        Timeouts(self.timeout)
    }
}

pub struct Request<'a> {
    pub purpose: Purpose,
    pub targets: &'a Targets,
    pub selection: Selection,
    pub baselines: &'a [PathBuf],
}

pub struct Collected {
    pub run: Run,
    pub folder: RunFolder,
    store: Store,
}

impl Collected {
    /// A device's facts. Its parts are noted, so that a replaced one is found whichever command saw it.
    pub fn observe(&self, device: &Device) -> Result<Observed, StoreError> {
        let observed = self.folder.observe(&self.run, device)?;
        self.store
            .notice(&self.run, device, &observed, self.run.started)
            .and(Ok(observed))
    }

    pub fn judge(&self, context: &Context) -> Result<Judged, Error> {
        let report = judge_reading(&self.run, |device| self.observe(device))?;
        Judged::new(self.run.clone(), self.folder.clone(), report, context)
    }

    /// An interrupted run says so, whatever it had found.
    pub fn exit(&self, otherwise: Exit) -> Exit {
        if self.run.finished.is_some() {
            otherwise
        } else {
            Exit::Interrupted
        }
    }
}

fn timeout(text: &str) -> Result<Duration, String> {
    let Seconds(seconds) = text
        .parse()
        .or_else(|why| format!("{text}s").parse().map_err(|_| why))?;
    (0.1..=3600.0)
        .contains(&seconds)
        .then(|| Duration::from_secs_f64(seconds))
        .ok_or("give from 100ms to 1h".into())
}

pub async fn collect(
    request: Request<'_>,
    options: &Options,
    context: &Context,
) -> Result<Collected, Error> {
    collect_from(&context.inventory()?, request, options, context).await
}

pub async fn collect_from(
    inventory: &Inventory,
    request: Request<'_>,
    options: &Options,
    context: &Context,
) -> Result<Collected, Error> {
    let (mut run, _simulator) = plan(request, inventory, options, context)?;
    let passwords = engine::credentials(&run.devices, &run.selection)
        .await
        .map_err(Error::Usage)?;
    let stop = stop_on_signal()?;
    let mut folder = save_new(&mut run, context)?;
    let (store, (events, received)) = (context.store(run.simulated), mpsc::unbounded_channel());
    let (patience, parallel) = (options.patience(), options.parallel);
    let engine = Engine::new(
        &run,
        Setup {
            store,
            passwords,
            patience,
            parallel,
            stop: stop.clone(),
            events,
        },
    );
    let pass = Pass::new(run.clone(), folder.clone());
    // cron mails whatever is printed.
    let is_quiet =
        run.purpose == Purpose::Drift && context.verbose == 0 && !std::io::stderr().is_terminal();
    let shown = async move {
        if !is_quiet {
            progress::show(received, context.verbose, None).await;
        }
    };
    let is_simulated = tokio::join!(async move { engine.collect(pass).await }, shown).0?;

    run.finished = (!stop.is_cancelled()).then(Timestamp::now);
    if !run.simulated && is_simulated {
        run.simulated = true;
        folder = context.store(true).adopt(folder)?;
    }
    folder.save_run(&run)?;
    Ok(Collected {
        store: context.store(run.simulated),
        run,
        folder,
    })
}

/// A command that reaches devices, and saves no run.
pub struct Visit {
    pub run: Run,
    simulator: Option<Simulator>,
    patience: Timeouts,
    parallel: Option<NonZeroU16>,
}

impl Visit {
    pub fn new<'a>(
        devices: impl Iterator<Item = &'a Device>,
        baselines: &[PathBuf],
        inventory: &Inventory,
        options: &Options,
        context: &Context,
    ) -> Result<Self, Error> {
        let targets = &Targets {
            targets: devices.map(|device| device.name.to_string()).collect(),
            exclude: Vec::new(),
        };
        let request = Request {
            purpose: Purpose::Facts,
            targets,
            selection: Selection::default(),
            baselines,
        };
        let (mut run, simulator) = plan(request, inventory, options, context)?;
        run.id = run_id(run.started);
        Ok(Self {
            run,
            simulator,
            patience: options.patience(),
            parallel: options.parallel,
        })
    }

    /// Whether the built-in simulator has taken the devices' place.
    pub fn is_stood_in(&self) -> bool {
        self.simulator.is_some()
    }

    /// Tells the built-in simulator, if it stands in, where its nodes find the boot server.
    pub fn boot_from(&self, server: std::net::SocketAddr) {
        self.simulator
            .iter()
            .for_each(|simulator| simulator.boot_from(server));
    }

    /// Only the logins of `via` are fetched, if it is given.
    pub async fn with_engine(
        &self,
        via: Option<Via>,
        context: &Context,
        work: impl AsyncFnOnce(&Engine) -> CommandResult,
    ) -> CommandResult {
        let selection = Selection::facts(via).map_err(Error::Usage)?;
        let passwords = engine::credentials(&self.run.devices, &selection)
            .await
            .map_err(Error::Usage)?;
        let (stop, (events, received)) = (stop_on_signal()?, mpsc::unbounded_channel());
        let setup = Setup {
            store: context.store(self.run.simulated),
            passwords,
            patience: self.patience,
            parallel: self.parallel,
            stop: stop.clone(),
            events,
        };
        let engine = Engine::new(&self.run, setup);
        // Dropping the engine ends the progress display.
        let (exit, ()) = tokio::join!(
            async move { work(&engine).await },
            progress::show(received, context.verbose, None)
        );
        match exit {
            Ok(_) | Err(Error::Usage(_)) if stop.is_cancelled() => Ok(Exit::Interrupted),
            exit => exit,
        }
    }
}

/// Gives the run its id and its folder.
pub fn save_new(run: &mut Run, context: &Context) -> Result<RunFolder, Error> {
    let store = context.store(run.simulated);
    for device in &run.devices {
        let entries = store.acknowledged(&device.name)?;
        run.acknowledged
            .extend((!entries.is_empty()).then(|| (device.name.clone(), entries)));
    }
    let folder = store.create_run(run.started)?;
    run.id = folder.id.clone();
    folder.save_run(run)?;
    Ok(folder)
}

/// Resolves the run's inputs. Where the built-in simulator stands in, it serves until it is dropped.
pub fn plan(
    request: Request<'_>,
    inventory: &Inventory,
    options: &Options,
    context: &Context,
) -> Result<(Run, Option<Simulator>), Error> {
    let hashes = inventory
        .baselines
        .iter()
        .map(|(label, file)| (label.clone(), file.source.sha256.clone()));
    let mut run = Run {
        simulated: inventory.simulator.is_some(),
        inventory: inventory.label.clone(),
        selection: request.selection,
        devices: request
            .targets
            .pick(inventory)?
            .into_iter()
            .cloned()
            .collect(),
        slots: inventory.devices.iter().map(InventorySlot::from).collect(),
        baselines: inventory.baselines.clone(),
        hashes: hashes
            .chain([(inventory.label.clone(), inventory.sha256.clone())])
            .collect(),
        ..Run::new(request.purpose, Timestamp::now())
    };
    let own_labels: Vec<Option<String>> = run
        .devices
        .iter()
        .map(|device| device.baseline.clone())
        .collect();
    for path in request.baselines {
        run.use_baseline(read_baseline(path)?)
            .map_err(Error::Usage)?;
    }
    run.drop_unused_baselines();
    if let Some(path) = inventory
        .cabling
        .as_ref()
        .filter(|_| [Purpose::Preflight, Purpose::Accept].contains(&run.purpose))
    {
        let plan = CablingPlan::load(path)?;
        plan.problems
            .iter()
            .for_each(|it| progress::say(&format!("Note: {}: {}.", it.place, it.message)));
        run.hashes.insert(plan.label.clone(), plan.sha256.clone());
        run.cabling = Some(plan.into());
    }

    let simulator = match &inventory.simulator {
        Some(settings) if !settings.external => {
            // The machines follow the inventory's pins, so that --baseline can find differences.
            let own = own_labels
                .iter()
                .zip(&run.devices)
                .map(|(own, device)| match own {
                    Some(label) => inventory.baselines.get(label).cloned(),
                    None => device
                        .baseline
                        .as_ref()
                        .and_then(|label| run.baselines.get(label))
                        .cloned(),
                });
            let baselines: Vec<_> = own.collect();
            let mut simulator = Simulator::new(options.simulation.of(inventory, context));
            simulator
                .stand_in(run.devices.iter_mut().zip(baselines), &inventory.devices)
                .map_err(Error::Usage)?;
            Some(simulator)
        }
        settings => options
            .simulation
            .refuse(settings.as_ref())
            .map(|()| None)?,
    };
    Ok((run, simulator))
}

/// The first signal lets visits log out. The second does not wait.
pub fn stop_on_signal() -> Result<CancellationToken, Error> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::Own(format!("cannot listen for signals: {error}")))
    };
    let mut signals = vec![
        listen(SignalKind::interrupt())?,
        listen(SignalKind::terminate())?,
    ];
    if !is_under_nohup() {
        signals.push(listen(SignalKind::hangup())?);
    }
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        stopping.cancel();
        progress::say("Stopping. Press Ctrl-C again to leave at once, without clearing up.");
        signals[0].recv().await;
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(stop)
}

/// Listening for SIGHUP would undo `nohup`, which ignores it. It is the lowest bit of this mask.
fn is_under_nohup() -> bool {
    let ignored = |status: String| {
        u64::from_str_radix(
            status
                .lines()
                .find_map(|line| line.strip_prefix("SigIgn:"))?
                .trim(),
            16,
        )
        .ok()
    };
    std::fs::read_to_string("/proc/self/status")
        .ok()
        .and_then(ignored)
        .is_some_and(|mask| mask & 1 == 1)
}

//! `bringup runs attach`, `resume`, `abort` and `rerun`.

use std::io::Read;
use std::time::Duration;

use serde_json::json;

use super::accept::{self, Options, Session, Start, Work};
use super::context::{Context, Targets};
use super::judged::Judged;
use super::progress::say;
use super::{CommandResult, Error, Exit, collect};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::SCHEMA;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::run::{Acceptance, EarlierFailure, Purpose, Run, Selection};
use crate::sim::Simulator;
use crate::store::RunFolder;

const PAUSE: Duration = Duration::from_millis(200);
/// Its nodes have three minutes to confirm that they have stopped.
const ABORT_DEADLINE: Duration = Duration::from_secs(600);

fn open(wanted: &str, context: &Context) -> Result<(RunFolder, Run, Acceptance), Error> {
    let folder = context.find_run(wanted)?;
    let run = folder.run()?;
    let acceptance = run.acceptance.clone().ok_or_else(|| {
        Error::Usage(format!(
            "run {} is of `{}`, and not of `accept`; `bringup runs list` shows the others",
            run.id, run.purpose
        ))
    })?;
    Ok((folder, run, acceptance))
}

fn verdict(folder: &RunFolder, context: &Context) -> CommandResult {
    let judged = Judged::of(folder.clone(), context)?;
    judged.show(context)?;
    Ok(judged.report.verdict.into())
}

/// Leaving does not stop the run.
pub async fn attach(wanted: &str, context: &Context) -> CommandResult {
    let (folder, ..) = open(wanted, context)?;
    let mut log = std::fs::File::open(folder.log_path()).ok();
    loop {
        let (is_running, mut news) = (folder.is_running(), Vec::new());
        log.iter_mut()
            .for_each(|log| _ = log.take(16 << 20).read_to_end(&mut news));
        String::from_utf8_lossy(&news)
            .lines()
            .for_each(|line| say(&crate::model::text::printable(line)));
        if !is_running {
            // A run that turned out to be simulated has moved.
            return verdict(&context.find_run(&folder.id)?, context);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

pub async fn resume(wanted: &str, options: &Options, context: &Context) -> CommandResult {
    let (folder, mut run, acceptance) = open(wanted, context)?;
    if run.finished.is_some() {
        say(&format!(
            "Run {} had finished. To repeat what failed, use `bringup runs rerun`.",
            run.id
        ));
        return verdict(&folder, context);
    }
    let _simulator = reconnect(&mut run, &acceptance, options, context)?;
    Session::prepare(&run, options, context)
        .await?
        .work(run, folder, Work::Resume)
        .await
}

pub async fn abort(wanted: &str, options: &Options, context: &Context) -> CommandResult {
    let (folder, mut run, acceptance) = open(wanted, context)?;
    let (id, simulated, mut exit) = (run.id.clone(), run.simulated, Exit::Pass);
    if folder.is_running() {
        folder.ask_to_abort(true)?;
        let ended = async {
            while folder.is_running() {
                tokio::time::sleep(PAUSE).await;
            }
        };
        tokio::time::timeout(ABORT_DEADLINE, ended)
            .await
            .map_err(|_| Error::Own(format!("run {id} does not stop; end its process")))?;
    }
    if run.finished.is_none() {
        let _simulator = reconnect(&mut run, &acceptance, options, context)?;
        exit = Session::prepare(&run, options, context)
            .await?
            .work(run, context.find_run(&id)?, Work::Abort)
            .await?;
    }
    let json = json!({"schema": SCHEMA, "run": id, "simulated": simulated, "released": exit == Exit::Pass});
    let state = if exit == Exit::Pass {
        "nothing of it is left on the nodes"
    } else {
        "some nodes could not be reached"
    };
    context.show(&json, || format!("Run {id} is stopped, and {state}.\n"))?;
    Ok(exit)
}

pub async fn rerun(wanted: &str, options: &Options, context: &Context) -> CommandResult {
    let (folder, run, acceptance) = open(wanted, context)?;
    if run.finished.is_none() {
        return Err(Error::Usage(format!(
            "run {0} has not finished; use `bringup runs resume {0}`",
            run.id
        )));
    }
    let old = Judged::of(folder, context)?;
    let (judged, replaced) = (&old.report, old.remarks.replaced(&run));
    let own = judged.devices.iter().flat_map(|device| {
        device
            .findings
            .iter()
            .map(|finding| (Some(&device.name), &[][..], finding))
    });
    let shared = judged
        .findings
        .iter()
        .map(|shared| (None, &shared.racks[..], &shared.finding));
    // A node that was busy was refused, and did not fail. A test that crashed did, though it left no figure.
    let is_failure = |finding: &Finding| {
        let was_tried = finding
            .evidence
            .iter()
            .any(|source| source.starts_with("attempt-"));
        let went_wrong =
            finding.status == Status::Fail || (finding.status == Status::Unknown && was_tried);
        went_wrong && finding.cause.is_none() && finding.check != check_ids::REACH_FREE
    };
    let failures = own
        .chain(shared)
        .filter(|(.., finding)| is_failure(finding))
        .map(|(device, racks, finding)| {
            let Finding {
                stage,
                check,
                subject,
                message,
                observed,
                ..
            } = finding.clone();
            EarlierFailure {
                run: run.id.clone(),
                device: device.cloned(),
                racks: racks.into(),
                stage,
                check: check.to_string(),
                subject,
                message,
                observed,
            }
        });
    let inventory = inventory_of(&acceptance, context)?;
    let targets = &targets_of(&run);
    let now = targets.pick(&inventory)?;
    let is_same = |(now, then): (&&Device, &Device)| {
        now.rack == then.rack && (now.serial == then.serial || replaced.contains(&now.name))
    };
    if inventory.simulator.is_some() != run.simulated || !now.iter().zip(&run.devices).all(is_same)
    {
        return Err(Error::Usage(
            "the inventory's machines are no longer this run's, so its passes do not carry over; use accept".into(),
        ));
    }
    let earlier = acceptance.earlier.iter().cloned().chain(failures).collect();
    let start = Start {
        targets,
        playbook: acceptance.playbook.clone(),
        repeats: Some(&old),
        earlier,
        dry_run: false,
    };
    accept::begin(start, &inventory, options, context).await
}

fn targets_of(run: &Run) -> Targets {
    Targets {
        targets: run
            .devices
            .iter()
            .map(|device| device.name.to_string())
            .collect(),
        exclude: Vec::new(),
    }
}

/// A simulated run stays simulated, whatever the file says now.
fn inventory_of(acceptance: &Acceptance, context: &Context) -> Result<Inventory, Error> {
    let mut inventory = context.inventory_at(acceptance.inventory.clone())?;
    if acceptance.simulator.is_some() {
        inventory.simulator.get_or_insert_default().external = false;
    }
    Ok(inventory)
}

/// A run saves no credentials, so they come from its inventory again. Everything else stays as it was.
fn reconnect(
    run: &mut Run,
    acceptance: &Acceptance,
    options: &Options,
    context: &Context,
) -> Result<Option<Simulator>, Error> {
    let mut inventory = inventory_of(acceptance, context)?;
    if let Some((settings, faults)) = inventory
        .simulator
        .as_mut()
        .zip(acceptance.simulator.clone())
    {
        settings.faults = faults;
    }
    let request = collect::Request {
        purpose: Purpose::Accept,
        targets: &targets_of(run),
        selection: Selection::default(),
        baselines: &[],
    };
    let (fresh, simulator) = collect::plan(request, &inventory, &options.reading, context)?;
    let addresses = |device: &Device| {
        (
            device.bmc.as_ref().map(|bmc| bmc.address.clone()),
            device.ssh.as_ref().map(|ssh| ssh.address.clone()),
        )
    };
    for device in &mut run.devices {
        let is_it = |now: &&Device| {
            now.name == device.name
                && (acceptance.simulator.is_some() || addresses(now) == addresses(device))
        };
        let now = fresh.devices.iter().find(is_it).ok_or_else(|| {
            Error::Usage(format!(
                "{} now has another address than in this run; put it back, or start a new run",
                device.name
            ))
        })?;
        (device.bmc, device.ssh, device.route) =
            (now.bmc.clone(), now.ssh.clone(), now.route.clone());
    }
    Ok(simulator)
}

//! One visit to a host: a single connection, with a shell for each lane of probes.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indexmap::IndexMap;
use jiff::Timestamp;

use super::{Engine, Pass};
use crate::config::access::SshAccess;
use crate::config::device::Device;
use crate::facts::host::{COMMAND_PREFIX, Lane, Probe};
use crate::model::evidence::{End, Failure, Hop, HostEvidence, Trouble, Via};
use crate::model::name::Role;
use crate::ssh::{Job, Script};

/// sshd frees a session's slot a moment after the channel closes.
const SLOT_PAUSE: Duration = Duration::from_millis(200);

type Lanes<'a> = IndexMap<Lane, Vec<Job<'a>>>;

pub async fn visit(engine: &Engine, device: &Device, access: &SshAccess, lanes: Lanes<'_>) -> HostEvidence {
    let mut evidence = HostEvidence::new(Timestamp::now());
    evidence.failure = engine.unless_stopped(Via::Ssh, read(engine, device, access, lanes, &mut evidence)).await.err();
    evidence.records.sort_keys();
    evidence
}

async fn read(
    engine: &Engine,
    device: &Device,
    access: &SshAccess,
    lanes: Lanes<'_>,
    evidence: &mut HostEvidence,
) -> Result<(), Failure> {
    let connection = engine.dialler.connect(access, &device.route).await?;
    evidence.simulated = connection.simulated;
    let deadline = engine.patience.command();
    let lanes = lanes.into_values();
    let scripts: Vec<Script<'_>> = lanes.map(|jobs| Script { jobs, sudo: access.sudo, deadline }).collect();

    let mut running = FuturesUnordered::new();
    for script in &scripts {
        let outputs = script.run(&connection);
        running.push(async move { (script, outputs.await) });
    }
    // A hardened sshd allows fewer sessions than there are lanes. Those left over go in turn.
    let mut left_over = Vec::new();
    while let Some((script, outputs)) = running.next().await {
        match outputs {
            Err(failure) if failure.trouble == Trouble::Busy => left_over.push(script),
            outputs => evidence.records.extend(outputs?),
        }
    }
    drop(running);
    for script in left_over {
        tokio::time::sleep(SLOT_PAUSE).await;
        evidence.records.extend(script.run(&connection).await?);
    }
    connection.close().await;
    match evidence.records.iter().find(|(_, output)| output.end == End::CutOff) {
        Some((id, _)) => {
            Err(Failure::new(Hop::Host, Trouble::Lost, format!("the session closed before {id} finished")))
        }
        None => Ok(()),
    }
}

pub fn lanes<'a>(probes: &[&'static Probe], commands: &'a [(&str, String)]) -> Lanes<'a> {
    let mut lanes = Lanes::new();
    for (name, command) in commands {
        lanes.entry(Lane::Site).or_default().push(Job { id: format!("{COMMAND_PREFIX}{name}"), command });
    }
    for probe in probes {
        lanes.entry(probe.lane).or_default().push(Job { id: probe.id.into(), command: probe.script });
    }
    lanes
}

pub fn lanes_of<'a>(pass: &'a Pass, device: &Device) -> Lanes<'a> {
    let run = &pass.run;
    let (probes, commands) =
        if device.role == Role::Compute { (pass.probes, &pass.commands[..]) } else { Default::default() };
    let mut lanes = lanes(&[&run.selection.probes(device.role), probes].concat(), commands);
    for (name, command) in run.baseline(device).iter().flat_map(|baseline| &baseline.commands) {
        if run.selection.runs_commands(device.role) {
            let job = Job { id: format!("{COMMAND_PREFIX}{name}"), command: &command.run };
            lanes.entry(Lane::Site).or_default().push(job);
        }
    }
    lanes
}

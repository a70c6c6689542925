//! One visit to a host: a single connection. One shell goes through the lanes of probes while they are quick, since
//! a shell costs a host more than most probes do. If a probe is slow, the lanes after its own get a shell each.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Engine, Pass, Turn};
use crate::config::access::SshAccess;
use crate::config::device::Device;
use crate::facts::host::{COMMAND_PREFIX, Lane, Probe};
use crate::model::evidence::{
    CommandEnd, CommandOutput, Failure, FailureKind, Hop, HostEvidence, Via,
};
use crate::model::name::Role;
use crate::ssh::{Connection, Job, Kind, Script};

/// sshd frees a session's slot a moment after the channel closes.
const SLOT_PAUSE: Duration = Duration::from_millis(200);
/// A probe is slow once it has had a sixth of its time.
const SLOW: u32 = 6;

type Lanes<'a> = BTreeMap<Lane, Vec<Job<'a>>>;

pub async fn visit(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &SshAccess,
    lanes: Lanes<'_>,
) -> HostEvidence {
    let mut evidence = HostEvidence::new(Timestamp::now());
    evidence.failure = engine
        .unless_stopped(
            Via::Ssh,
            read(engine, turn, device, access, lanes, &mut evidence),
        )
        .await
        .err();
    evidence.records.sort_keys();
    evidence
}

async fn read(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &SshAccess,
    mut lanes: Lanes<'_>,
    evidence: &mut HostEvidence,
) -> Result<(), Failure> {
    let silence = Notify::new();
    // It is large, and each layer that wraps it would make a copy on the stack.
    let dial = Box::pin(
        engine
            .dialler
            .connect_minding(access, &device.route, &silence),
    );
    let connection = engine
        .knock(turn, Via::Ssh, dial, silence.notified())
        .await?;
    evidence.simulated = connection.simulated;
    let script = |kind, jobs| Script {
        jobs,
        kind,
        sudo: access.sudo,
        deadline: engine.patience.command(),
    };
    let site = lanes
        .remove(&Lane::Site)
        .map(|jobs| script(Kind::Commands, jobs));
    let lanes: Vec<Script<'_>> = lanes
        .into_values()
        .map(|jobs| script(Kind::Probes, jobs))
        .collect();
    let (ran, site) = tokio::join!(
        run_lanes(&lanes, &connection),
        join_all(site.iter().map(|it| alone(it, &connection)))
    );
    let (mut outcome, mut left_over) = (Ok(()), Vec::new());
    for (script, outputs) in ran.into_iter().chain(site) {
        match (script, outputs) {
            (Some(script), Err(failure)) if failure.trouble == FailureKind::Busy => {
                left_over.push(script)
            }
            (None, Err(failure)) if failure.trouble == FailureKind::Busy => {}
            (_, outputs) => {
                outcome = outcome.and(outputs.map(|outputs| evidence.records.extend(outputs)))
            }
        }
    }
    outcome?;
    // A hardened sshd allows few sessions. Those left over go in turn.
    for script in left_over {
        evidence
            .records
            .extend(when_there_is_room(script, &connection).await?);
    }
    connection.close().await;
    match evidence
        .records
        .iter()
        .find(|(_, output)| output.end == CommandEnd::CutOff)
    {
        Some((id, _)) => Err(Failure::new(
            Hop::Host,
            FailureKind::Lost,
            format!("the session closed before {id} finished"),
        )),
        None => Ok(()),
    }
}

/// With the script, if it is one to try again should the host have had no session for it.
type Ran<'s, 'a> = (
    Option<&'s Script<'a>>,
    Result<Vec<(String, CommandOutput)>, Failure>,
);

async fn alone<'s, 'a>(script: &'s Script<'a>, connection: &Connection) -> Ran<'s, 'a> {
    (Some(script), script.run(connection).await)
}

async fn run_lanes<'s, 'a>(lanes: &'s [Script<'a>], connection: &Connection) -> Vec<Ran<'s, 'a>> {
    let Some(first) = lanes.first() else {
        return Vec::new();
    };
    let all = Script {
        jobs: lanes.iter().flat_map(|lane| lane.jobs.clone()).collect(),
        ..*first
    };
    let starts: Vec<usize> = lanes
        .iter()
        .scan(0, |at, lane| {
            Some(std::mem::replace(at, *at + lane.jobs.len()))
        })
        .collect();
    // The first lane that no shell has taken.
    let (next, has_ended, moved) = (AtomicUsize::new(0), CancellationToken::new(), Notify::new());
    let goes_on = |job, is_stuck: bool| {
        moved.notify_one();
        match starts.binary_search(&job) {
            Ok(lane) => {
                !is_stuck
                    && next
                        .compare_exchange(lane, lane + 1, Relaxed, Relaxed)
                        .is_ok()
            }
            Err(_) => true,
        }
    };
    let one_shell = all.run_while(connection, goes_on).inspect(|outputs| {
        // A host that gave no shell is not asked for more.
        if outputs
            .as_ref()
            .is_err_and(|failure| failure.trouble != FailureKind::Busy)
        {
            next.store(lanes.len(), Relaxed);
        }
        has_ended.cancel();
    });
    let the_rest = async {
        let is_slow = async {
            while timeout(first.deadline / SLOW, moved.notified())
                .await
                .is_ok()
            {}
        };
        has_ended.run_until_cancelled(is_slow).await;
        join_all(
            lanes[next.swap(lanes.len(), Relaxed)..]
                .iter()
                .map(|lane| alone(lane, connection)),
        )
        .await
    };
    let (outputs, rest) = tokio::join!(one_shell, the_rest);
    [(None, outputs)].into_iter().chain(rest).collect()
}

async fn when_there_is_room(
    script: &Script<'_>,
    connection: &Connection,
) -> Result<Vec<(String, CommandOutput)>, Failure> {
    let until = Instant::now() + script.deadline;
    loop {
        sleep(SLOT_PAUSE).await;
        match script.run(connection).await {
            Err(failure) if failure.trouble == FailureKind::Busy && Instant::now() < until => {}
            outputs => return outputs,
        }
    }
}

pub fn lanes<'a>(probes: &[&'static Probe], commands: &'a [(&str, String)]) -> Lanes<'a> {
    let mut lanes = Lanes::new();
    for (name, command) in commands {
        lanes.entry(Lane::Site).or_default().push(Job {
            id: format!("{COMMAND_PREFIX}{name}"),
            command,
        });
    }
    for probe in probes {
        lanes.entry(probe.lane).or_default().push(Job {
            id: probe.id.into(),
            command: probe.script,
        });
    }
    lanes
}

pub fn lanes_of<'a>(pass: &'a Pass, device: &Device) -> Lanes<'a> {
    let run = &pass.run;
    let (probes, commands) = if device.role == Role::Compute {
        (pass.probes, &pass.commands[..])
    } else {
        Default::default()
    };
    let mut lanes = lanes(
        &[&run.selection.probes(device.role), probes].concat(),
        commands,
    );
    for (name, command) in run
        .baseline(device)
        .iter()
        .flat_map(|baseline| &baseline.commands)
    {
        if run.selection.runs_commands(device.role) {
            let job = Job {
                id: format!("{COMMAND_PREFIX}{name}"),
                command: &command.run,
            };
            lanes.entry(Lane::Site).or_default().push(job);
        }
    }
    lanes
}

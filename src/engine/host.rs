//! One visit to a host, over a single SSH connection.
//!
//! Probes are grouped into lanes. Starting a shell costs a host more than most probes do, so one
//! shell goes through all the lanes while their probes are quick. If a probe is slow, each lane
//! after its own gets a shell to itself. Named commands, such as a baseline's, always have their
//! own shell.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::shared::Engine;
use super::turns::Turn;
use crate::config::access::SshAccess;
use crate::config::device::Device;
use crate::facts::host::{COMMAND_PREFIX, Lane, Probe};
use crate::model::evidence::{
    CommandEnd, CommandOutput, Failure, FailureKind, Hop, HostEvidence, Via,
};
use crate::ssh::{Connection, Script, ScriptCommand, ScriptKind};

/// sshd frees a session's slot a moment after its channel closes.
const SESSION_PAUSE: Duration = Duration::from_millis(200);
/// A probe is slow once it has run for its deadline divided by this.
const SLOW_DIVISOR: u32 = 6;

/// What to run on a host, by lane.
pub type Lanes<'a> = BTreeMap<Lane, Vec<ScriptCommand<'a>>>;

/// The output of each job of a script, by the job's id.
type Outputs = Vec<(String, CommandOutput)>;

/// What came of one shell.
struct ShellResult<'s, 'a> {
    outputs: Result<Outputs, Failure>,
    /// The script to try again if the host had no session free. The shared shell has none, because
    /// the lanes that it did not take get shells of their own.
    retry: Option<&'s Script<'a>>,
}

/// Groups probes, and commands with their names, into lanes.
pub fn lanes<'a>(probes: &[&'static Probe], commands: &'a [(&str, String)]) -> Lanes<'a> {
    let mut lanes = Lanes::new();
    for (name, command) in commands {
        add_command(&mut lanes, name, command);
    }
    for probe in probes {
        let job = ScriptCommand {
            id: probe.id.into(),
            command: probe.script,
        };
        lanes.entry(probe.lane).or_default().push(job);
    }
    lanes
}

/// Adds a named command, which unlike a probe may be a site's own.
pub fn add_command<'a>(lanes: &mut Lanes<'a>, name: impl Display, command: &'a str) {
    let job = ScriptCommand {
        id: format!("{COMMAND_PREFIX}{name}"),
        command,
    };
    lanes.entry(Lane::Site).or_default().push(job);
}

/// Runs `lanes` on a host. Whatever ends the visit early is recorded in the evidence.
///
/// `turn` is the visit's turn, if it has one, which it lends out while the host is silent.
pub async fn visit(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &SshAccess,
    lanes: Lanes<'_>,
) -> HostEvidence {
    let mut evidence = HostEvidence::new(Timestamp::now());
    let reading = connect_and_read(engine, turn, device, access, lanes, &mut evidence);
    let result = engine.unless_stopped(Via::Ssh, reading).await;
    evidence.failure = result.err();
    evidence.records.sort_keys();
    evidence
}

async fn connect_and_read(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &SshAccess,
    lanes: Lanes<'_>,
    evidence: &mut HostEvidence,
) -> Result<(), Failure> {
    let silence = Notify::new();
    // This future is large, and unless it is boxed each layer that wraps it copies it on the stack.
    let connecting = Box::pin(engine.dialler.connect_reporting_silence(
        access,
        &device.route,
        &silence,
    ));
    let connection = engine
        .first_contact(turn, Via::Ssh, connecting, silence.notified())
        .await?;
    evidence.simulated = connection.simulated;

    let mut probe_scripts = Vec::new();
    let mut command_scripts = Vec::new();
    for (lane, jobs) in lanes {
        let script = Script {
            commands: jobs,
            kind: ScriptKind::Probes,
            sudo: access.sudo,
            deadline: engine.timeouts.command(),
        };
        if lane == Lane::Site {
            command_scripts.push(Script {
                kind: ScriptKind::Commands,
                ..script
            });
        } else {
            probe_scripts.push(script);
        }
    }
    let (mut results, of_commands) = tokio::join!(
        run_lanes(&probe_scripts, &connection),
        run_each_alone(&command_scripts, &connection)
    );
    results.extend(of_commands);

    // A hardened sshd allows few sessions. The scripts that it turned away run one at a time.
    for script in keep_outputs(results, evidence)? {
        debug!("the host had no session free for a lane, so it is tried again");
        evidence
            .records
            .extend(run_when_free(script, &connection).await?);
    }
    connection.close().await;

    for (id, output) in &evidence.records {
        if output.end == CommandEnd::CutOff {
            let detail = format!("the session closed before {id} finished");
            return Err(Failure::new(Hop::Host, FailureKind::Lost, detail));
        }
    }
    Ok(())
}

/// Adds every shell's outputs to the evidence, even if another shell failed.
///
/// Returns the scripts for which the host had no session, or else the first other failure.
fn keep_outputs<'s, 'a>(
    results: Vec<ShellResult<'s, 'a>>,
    evidence: &mut HostEvidence,
) -> Result<Vec<&'s Script<'a>>, Failure> {
    let mut turned_away = Vec::new();
    let mut first_failure = None;
    for result in results {
        match result.outputs {
            Ok(outputs) => evidence.records.extend(outputs),
            Err(failure) if failure.kind == FailureKind::Busy => {
                if let Some(script) = result.retry {
                    turned_away.push(script);
                }
            }
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    match first_failure {
        Some(failure) => Err(failure),
        None => Ok(turned_away),
    }
}

/// Runs each script in a shell of its own, all at once.
async fn run_each_alone<'s, 'a>(
    scripts: &'s [Script<'a>],
    connection: &Connection,
) -> Vec<ShellResult<'s, 'a>> {
    let shells = scripts.iter().map(|script| async move {
        ShellResult {
            outputs: script.run(connection).await,
            retry: Some(script),
        }
    });
    join_all(shells).await
}

/// Hands out lanes, in order, so that no two shells run the same one.
struct LaneQueue {
    /// For each lane, the index of its first job among the jobs of all lanes.
    first_jobs: Vec<usize>,
    /// The first lane that no shell has taken.
    next_lane: AtomicUsize,
}

impl LaneQueue {
    fn new(lanes: &[Script<'_>]) -> Self {
        let mut first_jobs = Vec::new();
        let mut jobs_before = 0;
        for lane in lanes {
            first_jobs.push(jobs_before);
            jobs_before += lane.commands.len();
        }
        Self {
            first_jobs,
            next_lane: AtomicUsize::new(0),
        }
    }

    /// Whether the shared shell should go on to a job. It finishes a lane that it has begun, and
    /// takes the next only if that is still free and the shell is not stuck.
    fn may_start(&self, job: usize, is_stuck: bool) -> bool {
        let Ok(lane) = self.first_jobs.binary_search(&job) else {
            return true;
        };
        if is_stuck {
            return false;
        }
        self.next_lane
            .compare_exchange(lane, lane + 1, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }

    /// Takes all the lanes that are left, and returns the index of the first.
    fn take_rest(&self) -> usize {
        self.next_lane
            .swap(self.first_jobs.len(), Ordering::Relaxed)
    }
}

/// Runs the lanes in one shell until a probe is slow, and then the rest in a shell each.
async fn run_lanes<'s, 'a>(
    lanes: &'s [Script<'a>],
    connection: &Connection,
) -> Vec<ShellResult<'s, 'a>> {
    let Some(first) = lanes.first() else {
        return Vec::new();
    };
    let all_lanes = Script {
        commands: lanes
            .iter()
            .flat_map(|lane| lane.commands.clone())
            .collect(),
        ..*first
    };
    let queue = LaneQueue::new(lanes);
    let job_started = Notify::new();
    let shared_shell_ended = CancellationToken::new();

    let shared_shell = async {
        let may_start = |job, is_stuck| {
            job_started.notify_one();
            queue.may_start(job, is_stuck)
        };
        let outputs = all_lanes.run_while(connection, may_start).await;
        // A host that gave no shell is not asked for more.
        if let Err(failure) = &outputs
            && failure.kind != FailureKind::Busy
        {
            queue.take_rest();
        }
        shared_shell_ended.cancel();
        ShellResult {
            outputs,
            retry: None,
        }
    };
    let other_shells = async {
        let slow_probe = until_no_progress(&job_started, first.deadline / SLOW_DIVISOR);
        shared_shell_ended.run_until_cancelled(slow_probe).await;
        let rest = &lanes[queue.take_rest()..];
        if !rest.is_empty() {
            debug!(lanes = rest.len(), "the remaining lanes get a shell each");
        }
        run_each_alone(rest, connection).await
    };
    let (shared_result, mut results) = tokio::join!(shared_shell, other_shells);
    results.insert(0, shared_result);
    results
}

/// Returns once `progress` has not been notified for `longest`.
async fn until_no_progress(progress: &Notify, longest: Duration) {
    while timeout(longest, progress.notified()).await.is_ok() {}
}

/// Runs a script as soon as the host has a session for it, and waits up to its deadline for that.
async fn run_when_free(script: &Script<'_>, connection: &Connection) -> Result<Outputs, Failure> {
    let deadline = Instant::now() + script.deadline;
    loop {
        sleep(SESSION_PAUSE).await;
        let outputs = script.run(connection).await;
        let is_busy = matches!(&outputs, Err(failure) if failure.kind == FailureKind::Busy);
        if !is_busy || Instant::now() >= deadline {
            return outputs;
        }
    }
}

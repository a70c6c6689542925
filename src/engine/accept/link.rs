//! The SSH connection to one node for a whole acceptance run, and the supervisor at its other end.
//!
//! To "hold" a node is to put the supervisor in the run's folder there. The folder is the run's
//! lock on the node, and stays until the node is released or stops hearing the heartbeat.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tracing::debug;

use crate::config::device::Device;
use crate::engine::shared::Engine;
use crate::model::evidence::{CommandEnd, CommandOutput, Failure, FailureKind, Hop};
use crate::model::name::Name;
use crate::model::shell::{join, quote};
use crate::model::text::excerpt;
use crate::ssh::{Connection, Script, ScriptCommand, ScriptKind};

/// `node.sh` comes last, because it ends by calling one of the functions.
const SUPERVISOR: &str = concat!(
    include_str!("../node_gds.sh"),
    include_str!("../node_host.sh"),
    include_str!("../node_pulse.sh"),
    include_str!("../node.sh")
);
/// Releasing a node gives each load ten seconds to end, and then removes its files.
const RELEASE_DEADLINE: Duration = Duration::from_secs(180);
/// How often commands are sent, if the connection breaks or the node has no session free.
const MOST_TRIES: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// A connection's buffers keep the size of the most that it has carried, so it is closed after
/// commands that are this much larger than the supervisor. The list of a large run's peers is.
const LARGE_COMMANDS_BYTES: usize = 32 << 10;

/// The link to each compute node that has an SSH address.
pub type NodeLinks = HashMap<Name, NodeLink>;

/// The way to one node. It connects when it is first used, and again whenever it has to.
///
/// Its errors are text for the user, and nothing decides by them.
pub struct NodeLink {
    engine: Arc<Engine>,
    device: Device,
    /// The run's folder on the node, which has the supervisor and the jobs.
    pub folder: String,
    /// How long the node goes on without a heartbeat.
    pub grace: Duration,
    connection: Mutex<ConnectionState>,
    /// Whether the supervisor is believed to be running on the node.
    is_held: AtomicBool,
    /// Whether anything of this run may be on the node.
    needs_release: AtomicBool,
}

#[derive(Default)]
struct ConnectionState {
    open: Option<Connection>,
    /// A login that was rejected is not tried again.
    rejection: Option<Failure>,
}

impl NodeLink {
    pub fn new(engine: Arc<Engine>, device: &Device, run_id: &str, grace: Duration) -> Self {
        Self {
            engine,
            device: device.clone(),
            folder: format!("/tmp/bringup.{run_id}.{}", device.name),
            grace,
            connection: Mutex::default(),
            is_held: AtomicBool::new(false),
            needs_release: AtomicBool::new(false),
        }
    }

    /// The shell command that calls a function of the supervisor, with `words` as name and
    /// arguments.
    ///
    /// It checks first that the folder is ours, since after a reboot anyone could have made it.
    pub fn supervisor_command(&self, words: &[&str]) -> String {
        let folder = &self.folder;
        format!(
            "[ -O {folder} ] && [ ! -h {folder} ] && sh {folder}/node.sh {}",
            join(words)
        )
    }

    /// The shell command that installs the supervisor. Since /tmp is everyone's, it writes only
    /// into a folder that is ours.
    fn install_command(&self) -> String {
        let folder = &self.folder;
        let script = quote(SUPERVISOR);
        format!(
            "mkdir -m 700 {folder} 2>/dev/null; [ -O {folder} ] && [ ! -h {folder} ] && \
             cd {folder} && printf %s {script} >new && mv new node.sh"
        )
    }

    /// Holds the node, if it is not held yet.
    pub async fn hold(&self) -> Result<(), String> {
        self.require_release();
        if self.is_held.load(Ordering::Relaxed) {
            return Ok(());
        }
        debug!(device = %self.device.name, "taking hold of the node");
        let grace = self.grace.as_secs().to_string();
        let commands = [
            self.install_command(),
            self.supervisor_command(&["hold", &grace]),
        ];
        stdout_if_successful(self.run(&commands).await?)?;
        self.is_held.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Holds the node, calls a function of the supervisor, and returns what it prints.
    pub async fn call(&self, words: &[&str]) -> Result<String, String> {
        self.hold().await?;
        stdout_if_successful(self.run(&[self.supervisor_command(words)]).await?)
    }

    /// Notes that the node may have rebooted or released itself, so that the next call holds it.
    pub fn forget_hold(&self) {
        self.is_held.store(false, Ordering::Relaxed);
    }

    /// Notes that something of this run may be on the node, so that releasing it is not skipped.
    pub fn require_release(&self) {
        self.needs_release.store(true, Ordering::Relaxed);
    }

    /// Tells a held node that bringup is still there. Any call of the supervisor does that.
    pub async fn send_heartbeat(&self) {
        if !self.is_held.load(Ordering::Relaxed) {
            return;
        }
        if self
            .run(&[self.supervisor_command(&["true"])])
            .await
            .is_err()
        {
            debug!(device = %self.device.name, "a heartbeat did not reach the node");
        }
    }

    /// The host key that the node showed, if a connection to it is open.
    pub async fn host_key(&self) -> Option<String> {
        self.connection.lock().await.open.as_ref()?.host_key.clone()
    }

    /// Ends whatever of this run is on the node, removes its files and keys, and disconnects.
    pub async fn release(&self) -> Result<(), String> {
        self.forget_hold();
        let mut released = Ok(());
        if self.needs_release.swap(false, Ordering::Relaxed) {
            debug!(device = %self.device.name, "releasing the node");
            // The supervisor is installed again, since a reboot may have removed it but not the
            // keys.
            let commands = [
                self.install_command(),
                self.supervisor_command(&["release"]),
            ];
            let outputs = self.run_within(&commands, RELEASE_DEADLINE).await;
            released = outputs.and_then(stdout_if_successful).map(drop);
        }
        if let Some(connection) = self.connection.lock().await.open.take() {
            connection.close().await;
        }
        released
    }

    /// Runs commands, and returns each one's output if all of them exited, with whatever status.
    ///
    /// They must be safe to repeat, because they are sent again if the connection breaks.
    pub async fn run(&self, commands: &[String]) -> Result<Vec<CommandOutput>, String> {
        self.run_within(commands, self.engine.timeouts.command())
            .await
    }

    async fn run_within(
        &self,
        commands: &[String],
        deadline: Duration,
    ) -> Result<Vec<CommandOutput>, String> {
        let mut state = self.connection.lock().await;
        let mut tries = 1;
        loop {
            let failure = match self.run_once(&mut state, commands, deadline).await {
                Ok(outputs) => return Ok(outputs),
                Err(failure) => failure,
            };
            let may_pass = matches!(failure.kind, FailureKind::Busy | FailureKind::Lost);
            if !may_pass || tries == MOST_TRIES {
                return Err(format!("{}: {}", failure.hop, failure.detail));
            }
            debug!(device = %self.device.name, kind = ?failure.kind, tries, "trying again");
            tries += 1;
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn run_once(
        &self,
        state: &mut ConnectionState,
        commands: &[String],
        deadline: Duration,
    ) -> Result<Vec<CommandOutput>, Failure> {
        let Some(access) = &self.device.ssh else {
            return Err(host_failure(FailureKind::Unreachable, "no ssh address"));
        };
        if let Some(rejection) = &state.rejection {
            return Err(rejection.clone());
        }
        let connection = match state.open.take() {
            Some(connection) => connection,
            None => {
                let connected = self
                    .engine
                    .dialler
                    .connect(access, &self.device.route)
                    .await;
                if let Err(failure) = &connected
                    && failure.kind == FailureKind::LoginRejected
                {
                    state.rejection = Some(failure.clone());
                }
                connected?
            }
        };
        let jobs = commands
            .iter()
            .map(|command| ScriptCommand {
                id: "node".into(),
                command,
            })
            .collect();
        let script = Script {
            commands: jobs,
            kind: ScriptKind::Commands,
            sudo: access.sudo,
            deadline,
        };
        let outputs = script.run(&connection).await.and_then(outputs_if_exited);
        // After any other failure the connection is dropped, and the next call makes a new one.
        let is_usable = match &outputs {
            Ok(_) => true,
            Err(failure) => failure.kind == FailureKind::Busy,
        };
        let sent_bytes: usize = commands.iter().map(String::len).sum();
        if is_usable && sent_bytes > SUPERVISOR.len() + LARGE_COMMANDS_BYTES {
            connection.close().await;
        } else if is_usable {
            state.open = Some(connection);
        }
        outputs
    }
}

fn host_failure(kind: FailureKind, detail: &str) -> Failure {
    Failure::new(Hop::Host, kind, detail)
}

/// The outputs of a script without their ids, if every command ran until it exited.
fn outputs_if_exited(outputs: Vec<(String, CommandOutput)>) -> Result<Vec<CommandOutput>, Failure> {
    let mut exited = Vec::new();
    for (_, output) in outputs {
        match output.end {
            CommandEnd::Exited(_) => exited.push(output),
            CommandEnd::CutOff => {
                return Err(host_failure(FailureKind::Lost, "the connection broke"));
            }
            _ => {
                return Err(host_failure(
                    FailureKind::Unreachable,
                    "the node did not answer in time",
                ));
            }
        }
    }
    Ok(exited)
}

/// All that the commands printed, if each exited with status 0.
fn stdout_if_successful(outputs: Vec<CommandOutput>) -> Result<String, String> {
    let mut stdout = String::new();
    for output in outputs {
        if output.end != CommandEnd::Exited(0) {
            return Err(format!("the node refused: {}", excerpt(&output.stderr)));
        }
        stdout += &output.stdout;
    }
    Ok(stdout)
}

//! The line to one node for a whole acceptance run. It dials again whenever it has to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

use super::Engine;
use crate::config::device::Device;
use crate::model::evidence::{CommandEnd, CommandOutput, Failure, FailureKind, Hop};
use crate::model::shell::{join, quote};
use crate::model::text::excerpt;
use crate::ssh::{Connection, Job, Kind, Script};

const SUPERVISOR: &str = include_str!("node.sh");
/// A load is given ten seconds to end, and then its files are removed.
const RELEASE_DEADLINE: Duration = Duration::from_secs(180);
const TRIES: usize = 3;

pub struct Link {
    engine: Arc<Engine>,
    device: Device,
    /// On the node. It is the run's lock, and holds the supervisor and the jobs.
    pub folder: String,
    /// How long the node goes on without a heartbeat.
    pub grace: Duration,
    line: Mutex<Line>,
    is_held: AtomicBool,
    was_touched: AtomicBool,
}

#[derive(Default)]
struct Line {
    connection: Option<Connection>,
    /// A rejected login is not tried again.
    refusal: Option<Failure>,
}

impl Link {
    pub fn new(engine: Arc<Engine>, device: &Device, run: &str, grace: Duration) -> Self {
        let (folder, (line, is_held, was_touched)) = (
            format!("/tmp/bringup.{run}.{}", device.name),
            Default::default(),
        );
        Self {
            engine,
            device: device.clone(),
            folder,
            grace,
            line,
            is_held,
            was_touched,
        }
    }

    /// The command that calls the supervisor. After a reboot, someone else could have made its folder.
    pub fn verb(&self, words: &[&str]) -> String {
        format!(
            "[ -O {0} ] && [ ! -h {0} ] && sh {0}/node.sh {1}",
            self.folder,
            join(words)
        )
    }

    /// Runs commands that are safe to repeat, and returns each one's output if all ran to their end.
    pub async fn ask(&self, commands: &[String]) -> Result<Vec<CommandOutput>, String> {
        self.ask_within(commands, self.engine.patience.command())
            .await
    }

    async fn ask_within(
        &self,
        commands: &[String],
        deadline: Duration,
    ) -> Result<Vec<CommandOutput>, String> {
        let (mut line, mut tries) = (self.line.lock().await, 1);
        loop {
            match self.send(&mut line, commands, deadline).await {
                Ok(outputs) => return Ok(outputs),
                Err(failure)
                    if tries < TRIES
                        && matches!(failure.trouble, FailureKind::Busy | FailureKind::Lost) =>
                {
                    tries += 1
                }
                Err(failure) => return Err(format!("{}: {}", failure.hop, failure.detail)),
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn send(
        &self,
        line: &mut Line,
        commands: &[String],
        deadline: Duration,
    ) -> Result<Vec<CommandOutput>, Failure> {
        let lost = |trouble, why: &str| Failure::new(Hop::Host, trouble, why);
        let access = self
            .device
            .ssh
            .as_ref()
            .ok_or_else(|| lost(FailureKind::Unreachable, "no ssh address"))?;
        line.refusal.clone().map_or(Ok(()), Err)?;
        let connection = match line.connection.take() {
            Some(connection) => connection,
            None => self
                .engine
                .dialler
                .connect(access, &self.device.route)
                .await
                .inspect_err(|failure| {
                    line.refusal = Some(failure.clone())
                        .filter(|failure| failure.trouble == FailureKind::LoginRejected);
                })?,
        };
        let jobs = commands
            .iter()
            .map(|command| Job {
                id: "node".into(),
                command,
            })
            .collect();
        let outputs = Script {
            jobs,
            kind: Kind::Commands,
            sudo: access.sudo,
            deadline,
        }
        .run(&connection)
        .await;
        let outputs = outputs.and_then(|outputs| {
            match outputs
                .iter()
                .map(|(_, output)| &output.end)
                .find(|end| !matches!(end, CommandEnd::Exited(_)))
            {
                Some(CommandEnd::CutOff) => Err(lost(FailureKind::Lost, "the connection broke")),
                Some(_) => Err(lost(
                    FailureKind::Unreachable,
                    "the node did not answer in time",
                )),
                None => Ok(outputs.into_iter().map(|(_, output)| output).collect()),
            }
        });
        if outputs
            .as_ref()
            .err()
            .is_none_or(|failure| failure.trouble == FailureKind::Busy)
        {
            line.connection = Some(connection);
        }
        outputs
    }

    /// Holds the node, if we do not yet.
    pub async fn hold(&self) -> Result<(), String> {
        self.assume_touched();
        if !self.is_held.load(Ordering::Relaxed) {
            succeeded(
                self.ask(&[
                    self.install(),
                    self.verb(&["hold", &self.grace.as_secs().to_string()]),
                ])
                .await?,
            )?;
            self.is_held.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Calls the supervisor, and returns what it prints.
    pub async fn call(&self, words: &[&str]) -> Result<String, String> {
        self.hold().await?;
        succeeded(self.ask(&[self.verb(words)]).await?)
    }

    /// Only into a folder that is ours, since /tmp is everyone's.
    fn install(&self) -> String {
        let (folder, script) = (&self.folder, quote(SUPERVISOR));
        format!(
            "mkdir -m 700 {folder} 2>/dev/null; [ -O {folder} ] && [ ! -h {folder} ] && cd {folder} && printf %s {script} >new && mv new node.sh"
        )
    }

    /// The node has rebooted, or let go by itself.
    pub fn lost_hold(&self) {
        self.is_held.store(false, Ordering::Relaxed);
    }

    /// Something of this run may be on it.
    pub fn assume_touched(&self) {
        self.was_touched.store(true, Ordering::Relaxed);
    }

    pub async fn beat(&self) {
        if self.is_held.load(Ordering::Relaxed) {
            _ = self.ask(&[self.verb(&["true"])]).await;
        }
    }

    pub async fn host_key(&self) -> Option<String> {
        self.line.lock().await.connection.as_ref()?.host_key.clone()
    }

    /// Ends whatever of ours runs there, and removes our files and keys.
    pub async fn release(&self) -> Result<(), String> {
        self.lost_hold();
        let released = match self.was_touched.swap(false, Ordering::Relaxed) {
            true => self
                .ask_within(&[self.install(), self.verb(&["release"])], RELEASE_DEADLINE)
                .await
                .and_then(succeeded)
                .map(drop),
            false => Ok(()),
        };
        if let Some(connection) = self.line.lock().await.connection.take() {
            connection.close().await;
        }
        released
    }
}

fn succeeded(outputs: Vec<CommandOutput>) -> Result<String, String> {
    match outputs
        .iter()
        .find(|output| output.end != CommandEnd::Exited(0))
    {
        Some(output) => Err(format!("the node refused: {}", excerpt(&output.stderr))),
        None => Ok(outputs.into_iter().map(|output| output.stdout).collect()),
    }
}

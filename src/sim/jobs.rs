//! A simulated host's side of bringup's supervisor. Its clock moves on each time that a job is asked about.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::load::Load;
use super::machine::Machine;
use super::replies::Reply;
use super::tools;

#[derive(Default)]
pub struct Jobs {
    hold: Option<Hold>,
    jobs: HashMap<String, Job>,
}

struct Hold {
    folder: String,
    grace: Duration,
    heard: Instant,
}

#[derive(Default)]
pub struct Job {
    pub stdout: String,
    pub stderr: String,
    pub samples: String,
    /// How it will end. None for one that runs until it is stopped.
    pub ending: Option<String>,
    pub load: Option<Load>,
    pub is_at_gate: bool,
    pub is_over: bool,
}

impl Job {
    pub fn exited(status: u8, stdout: String) -> Self {
        Self {
            stdout,
            ..Self::ending(&format!("exited {status}"))
        }
    }

    pub fn ending(how: &str) -> Self {
        Self {
            ending: Some(how.into()),
            ..Self::default()
        }
    }

    pub fn under(load: Load) -> Self {
        Self {
            load: Some(load),
            ..Self::default()
        }
    }
}

impl Jobs {
    /// The folder of the run that holds the host.
    pub fn holder(&self) -> Option<&str> {
        self.hold
            .as_ref()
            .filter(|hold| hold.heard.elapsed() < hold.grace)
            .map(|hold| hold.folder.as_str())
    }

    /// None for a command that has nothing to do with the supervisor.
    pub fn answer(&mut self, machine: &Machine, command: &str) -> Option<Reply> {
        if command.starts_with("mkdir -m 700 /tmp/bringup.") {
            return Some(Reply::default());
        }
        let (guard, call) = command
            .split_once("/node.sh ")
            .filter(|_| command.starts_with("[ -O /tmp/bringup."))?;
        let (folder, words) = (guard.rsplit(' ').next()?, shlex::split(call)?);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        if self.holder().is_none() {
            *self = Self::default();
        }
        let refusal = |why: &str| {
            Some(Reply {
                status: 1,
                stderr: why.into(),
                ..Reply::default()
            })
        };
        match (&mut self.hold, &words[..]) {
            (Some(hold), _) if hold.folder == folder => hold.heard = Instant::now(),
            (_, ["release"]) => return Some(Reply::default()),
            (None, ["hold", grace]) => {
                self.hold = Some(Hold {
                    folder: folder.into(),
                    grace: Duration::from_secs(grace.parse().ok()?),
                    heard: Instant::now(),
                });
            }
            (Some(_), _) => return refusal("another run holds it"),
            (None, _) => return refusal("no such folder"),
        }
        Some(Reply {
            stdout: self
                .obey(machine, folder, &words)
                .unwrap_or_default()
                .into(),
            ..Reply::default()
        })
    }

    fn obey(&mut self, machine: &Machine, folder: &str, words: &[&str]) -> Option<String> {
        match *words {
            ["start", id, _, every, cutout, command, _] if !self.jobs.contains_key(id) => {
                let job = tools::start(
                    machine,
                    id,
                    command,
                    every.parse().ok()?,
                    cutout.parse().ok()?,
                );
                self.jobs.insert(
                    id.into(),
                    Job {
                        is_at_gate: command.contains(" gate "),
                        ..job
                    },
                );
            }
            ["state", id] => {
                return Some(
                    self.jobs
                        .get_mut(id)
                        .map_or("gone".into(), |job| job.state(machine)),
                );
            }
            ["lines", id, stream, first] => {
                let job = self.jobs.get(id)?;
                let text = [("stdout", &job.stdout), ("stderr", &job.stderr)]
                    .into_iter()
                    .find(|(name, _)| *name == stream);
                let text = text.map_or(&job.samples, |(_, text)| text);
                return Some(
                    text.split_inclusive('\n')
                        .skip(first.parse::<usize>().ok()?.saturating_sub(1))
                        .collect(),
                );
            }
            ["tell", id, "go"] => self.jobs.get_mut(id)?.is_at_gate = false,
            ["tell", id, "stop"] => {
                let job = self.jobs.get_mut(id).filter(|job| !job.is_over)?;
                (job.ending, job.load, job.is_at_gate) = (Some("stopped".into()), None, false);
            }
            ["new_key"] => {
                return Some(format!(
                    "ssh-ed25519 U2ltdWxhdGVk bringup.{}\n",
                    folder.split('.').nth(1)?
                ));
            }
            ["release"] => *self = Self::default(),
            _ => {}
        }
        None
    }
}

impl Job {
    fn state(&mut self, machine: &Machine) -> String {
        if let Some(mut load) = self.load.take() {
            load.advance(machine, self);
            self.load = self.ending.is_none().then_some(load);
        }
        self.is_over = self.ending.is_some() && !self.is_at_gate;
        let waiting = if self.is_at_gate {
            "waiting"
        } else {
            "running"
        };
        self.ending
            .clone()
            .filter(|_| self.is_over)
            .unwrap_or_else(|| waiting.into())
    }
}

//! Stands in for `engine/node.sh`, the script that supervises an acceptance run's jobs on a node.
//!
//! A job's clock moves on each time that bringup asks about it, so a day's soak is soon over.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::job::{JobEnding, SimulatedOutput};
use super::replies::CommandReply;
use super::soak::{Sampling, SimulatedSoak, trigger_late_faults};
use super::tool_call::ToolCall;
use super::tools;
use crate::sim::machine::Machine;
use crate::sim::rack_load;

/// After a leak in its rack, a test waits this many polls for bringup to notice and stop it.
const POLLS_AFTER_A_LEAK: u32 = 2000;

/// The run that holds one host, and that run's jobs.
#[derive(Default)]
pub struct Supervisor {
    hold: Option<Hold>,
    jobs: HashMap<String, SupervisedJob>,
}

/// A run's claim on the host, which lapses if the run is silent for `grace`.
struct Hold {
    /// The run's folder on the host, which identifies it.
    folder: String,
    grace: Duration,
    last_heard: Instant,
}

struct SupervisedJob {
    output: SimulatedOutput,
    /// A soak, with its samples. Every other test has all its output from the start.
    soak: Option<SimulatedSoak>,
    /// It waits to be told `go`, so that the jobs of several nodes start together.
    is_at_gate: bool,
    /// How many more polls it goes on for, although its output is complete.
    polls_to_linger: u32,
    /// bringup has been told of its end.
    is_over: bool,
}

impl Supervisor {
    /// The folder of the run that holds the host.
    pub fn holder(&self) -> Option<&str> {
        let hold = self.hold.as_ref()?;
        let has_lapsed = hold.last_heard.elapsed() >= hold.grace;
        if has_lapsed { None } else { Some(&hold.folder) }
    }

    /// The reply to a command for the supervisor. `None` for any other command.
    pub fn answer(&mut self, machine: &Machine, command: &str) -> Option<CommandReply> {
        // This one installs the script.
        if command.starts_with("mkdir -m 700 /tmp/bringup.") {
            return Some(CommandReply::default());
        }
        if !command.starts_with("[ -O /tmp/bringup.") {
            if self.jobs.values().all(|job| job.is_over) {
                rack_load::switch_off(machine);
            }
            return None;
        }
        let (before_script, arguments) = command.split_once("/node.sh ")?;
        let folder = before_script.rsplit(' ').next()?;
        let words = shlex::split(arguments)?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();

        if self.holder().is_none() {
            *self = Self::default();
        }
        match (&mut self.hold, &words[..]) {
            (Some(hold), _) if hold.folder == folder => hold.last_heard = Instant::now(),
            (_, ["release"]) => return Some(CommandReply::default()),
            (None, ["hold", grace]) => {
                self.hold = Some(Hold {
                    folder: folder.into(),
                    grace: Duration::from_secs(grace.parse().ok()?),
                    last_heard: Instant::now(),
                });
            }
            (Some(_), _) => return Some(CommandReply::failing(1, "another run holds it")),
            (None, _) => return Some(CommandReply::failing(1, "no such folder")),
        }
        let printed = self.obey(machine, folder, &words);
        Some(CommandReply::printing(printed.unwrap_or_default()))
    }

    /// Carries out one of the script's verbs, and gives what it prints, if anything.
    fn obey(&mut self, machine: &Machine, folder: &str, words: &[&str]) -> Option<String> {
        match *words {
            ["start", id, _deadline, interval, cutout, command, _cleanup] => {
                let sampling = Sampling {
                    interval_seconds: interval.parse().ok()?,
                    cutout_celsius: cutout.parse().ok()?,
                };
                // A start that is sent twice starts one job.
                let entry = self.jobs.entry(id.into());
                entry.or_insert_with(|| SupervisedJob::start(machine, id, command, sampling));
                None
            }
            ["state", id] => match self.jobs.get_mut(id) {
                Some(job) => Some(job.poll(machine)),
                None => Some(JobEnding::Gone.to_string()),
            },
            ["lines", id, stream, first] => {
                Some(self.jobs.get(id)?.lines(stream, first.parse().ok()?))
            }
            ["tell", id, "go"] => {
                self.jobs.get_mut(id)?.is_at_gate = false;
                None
            }
            ["tell", id, "stop"] => {
                self.jobs.get_mut(id)?.stop();
                None
            }
            ["new_key"] => {
                let run = folder.split('.').nth(1)?;
                Some(format!("ssh-ed25519 U2ltdWxhdGVk bringup.{run}\n"))
            }
            ["release"] => {
                rack_load::switch_off(machine);
                *self = Self::default();
                None
            }
            _ => None,
        }
    }
}

impl SupervisedJob {
    fn start(machine: &Machine, id: &str, command: &str, sampling: Sampling) -> Self {
        let call = ToolCall::new(machine, id, command);
        machine
            .state
            .change(|values| values.set("host.was_loaded", true));

        let values = machine.values();
        let upsetting_program = values.text("host.upset_by").unwrap_or("");
        let mut polls_to_linger = 0;
        if !upsetting_program.is_empty() && command.contains(upsetting_program) {
            trigger_late_faults(machine);
            if machine.fleet.has_fault_that_stops_load(values.get("rack")) {
                polls_to_linger = POLLS_AFTER_A_LEAK;
            }
        }

        let mut soak = None;
        let output = if let Some(tool) = tools::recognise(command) {
            tool(&call)
        } else {
            soak = SimulatedSoak::start(&call, sampling);
            soak.as_ref().map(|_| SimulatedOutput::default())
        };
        match soak {
            Some(_) => rack_load::switch_on(machine),
            None => rack_load::switch_off(machine),
        }
        Self {
            output: output.unwrap_or_else(not_simulated),
            soak,
            is_at_gate: command.contains(" gate "),
            polls_to_linger,
            is_over: false,
        }
    }

    /// Moves the job on, and gives its state in the script's words.
    fn poll(&mut self, machine: &Machine) -> String {
        if self.output.ending.is_none()
            && let Some(soak) = &mut self.soak
        {
            soak.advance(machine, &mut self.output);
        }
        if self.is_at_gate {
            return "waiting".into();
        }
        if self.polls_to_linger > 0 {
            self.polls_to_linger -= 1;
            return "running".into();
        }
        let Some(ending) = self.output.ending else {
            return "running".into();
        };
        if !matches!(ending, JobEnding::Exited(0)) {
            rack_load::switch_off(machine);
        }
        self.is_over = true;
        ending.to_string()
    }

    /// One of its streams, from the line numbered `first`.
    fn lines(&self, stream: &str, first: usize) -> String {
        let text = match stream {
            "stdout" => &self.output.stdout,
            "stderr" => &self.output.stderr,
            _ => {
                return self
                    .soak
                    .as_ref()
                    .map_or(String::new(), |soak| soak.samples_from(first));
            }
        };
        text.split_inclusive('\n')
            .skip(first.saturating_sub(1))
            .collect()
    }

    fn stop(&mut self) {
        if !self.is_over {
            self.output.ending = Some(JobEnding::Stopped);
            self.is_at_gate = false;
            self.polls_to_linger = 0;
        }
    }
}

fn not_simulated() -> SimulatedOutput {
    SimulatedOutput {
        stderr: "the simulator runs no command of your own\n".into(),
        ..SimulatedOutput::exited(127, String::new())
    }
}

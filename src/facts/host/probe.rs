//! A read-only command, and how to tell what came of it.

use indexmap::IndexMap;

use crate::model::evidence::{CommandEnd, CommandOutput, HostEvidence};
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::excerpt;

/// The shell's status for a missing command. Probes use it for a missing file too.
const NOT_FOUND: i32 = 127;

#[derive(Debug)]
pub struct Probe {
    pub id: &'static str,
    /// POSIX shell. `$SUDO` is `sudo -n`, or empty.
    pub script: &'static str,
    /// What to install when the command is missing.
    pub tool: &'static str,
    pub lane: Lane,
    /// The commands to allow in sudoers.
    pub sudoers: &'static [&'static str],
}

/// A hang holds up only its own lane. They are in the order that they run, which is the quickest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Files and quick queries.
    System,
    Services,
    Storage,
    Pci,
    /// Whatever asks the switches.
    Fabric,
    /// Everything that enters the GPU driver.
    Gpu,
    /// The baseline's own commands.
    Site,
}

impl Probe {
    pub const fn new(id: &'static str, script: &'static str) -> Self {
        Self {
            id,
            script,
            tool: "coreutils",
            lane: Lane::System,
            sudoers: &[],
        }
    }

    pub const fn from(self, tool: &'static str) -> Self {
        Self { tool, ..self }
    }

    pub const fn lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub const fn needs_root(self, sudoers: &'static [&'static str]) -> Self {
        Self { sudoers, ..self }
    }

    pub fn garbled(&self) -> Unread {
        Unread::new(format!(
            "the output of {} is not in a form that bringup knows",
            self.id
        ))
        .remedy("read it in the run's saved evidence")
    }

    pub fn missing(&self) -> Unread {
        Unread::new(format!("the host lacks {}", self.tool)).remedy(format!(
            "install {}, or put it on the PATH of non-interactive logins",
            self.tool
        ))
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<(i32, &CommandOutput)> for Finished {
    fn from((status, output): (i32, &CommandOutput)) -> Self {
        Self {
            status,
            stdout: output.stdout.clone(),
            stderr: output.stderr.clone(),
        }
    }
}

pub struct Outputs<'a>(pub &'a HostEvidence);

impl<'a> Outputs<'a> {
    /// The exit status of a command that ran to its end.
    pub fn ending(&self, id: &str, name: &str) -> Reading<(i32, &'a CommandOutput)> {
        let output = self.0.records.get(id);
        let hung = "look on the host for what it is stuck on; a process in state D needs a reboot";
        Err(match output.map(|output| (&output.end, output)) {
            Some((CommandEnd::Exited(status), output)) => return Ok((*status, output)),
            Some((CommandEnd::TimedOut { seconds }, _)) => {
                Unread::new(format!("{name} did not finish in {seconds} s")).remedy(hung)
            }
            Some((CommandEnd::HeldUpBy(earlier), _)) => {
                let held =
                    Unread::new(format!("not run, because {earlier} did not finish")).remedy(hung);
                if earlier == super::nvidia_smi::PROBE.id {
                    held.because(Cause::Driver)
                } else {
                    held
                }
            }
            Some((CommandEnd::TooLong, _)) => {
                Unread::new(format!("{name} printed more than bringup will read"))
            }
            _ if self.0.failure.is_some() => {
                Unread::new("the visit to the host ended early").because(Cause::Ssh)
            }
            Some((CommandEnd::CutOff, _)) => {
                Unread::new(format!("the session closed before {name} finished"))
            }
            None => Unread::new(format!("{name} is not in this run's evidence"))
                .remedy("run preflight again"),
        })
    }

    pub fn finished(&self, probe: &Probe) -> Reading<(i32, &'a CommandOutput)> {
        if self.was_refused(probe) == Some(true) {
            return Err(Unread::new(format!("{} needs root", probe.id)).because(Cause::Root));
        }
        self.ending(probe.id, probe.id)
    }

    /// None if it was not run.
    pub fn was_refused(&self, probe: &Probe) -> Option<bool> {
        const SIGNS: &[&str] = &[
            "sudo:",
            "sudoers",
            "not allowed",
            "Permission denied",
            "not permitted",
        ];
        let (status, output) = self
            .ending(probe.id, probe.id)
            .ok()
            .filter(|_| !probe.sudoers.is_empty())?;
        // sudo also speaks up when it does run the command, on a host that cannot resolve its own name.
        let complaints = output
            .stderr
            .lines()
            .filter(|line| !line.contains("unable to resolve"));
        let complains = complaints
            .into_iter()
            .any(|line| SIGNS.iter().any(|sign| line.contains(sign)));
        // Without root, lspci succeeds and hides what we came for.
        Some((status != 0 && complains) || output.stdout.contains("<access denied>"))
    }

    /// What a successful run printed. None if the tool or file is not there.
    pub fn optional(&self, probe: &Probe) -> Reading<Option<&'a str>> {
        match self.finished(probe)? {
            (0, output) => Ok(Some(&output.stdout)),
            (NOT_FOUND, _) => Ok(None),
            (status, output) => Err(Unread::new(format!(
                "the {} probe exited {status}: {}",
                probe.id,
                complaint(output)
            ))
            .remedy(format!(
                "run it on the host to see why: {}",
                probe.script.replace("$SUDO", "sudo")
            ))),
        }
    }

    pub fn stdout(&self, probe: &Probe) -> Reading<&'a str> {
        self.optional(probe)?.ok_or_else(|| probe.missing())
    }

    /// For a list that may be empty, and otherwise has `sign` in it. Noise must not pass for a list of nothing.
    pub fn list(&self, probe: &Probe, sign: &str) -> Reading<&'a str> {
        self.parsed(probe, |text| {
            (text.trim().is_empty() || text.contains(sign)).then_some(text)
        })
    }

    pub fn line(&self, probe: &Probe) -> Reading<String> {
        self.parsed(probe, |text| {
            Some(text.trim().to_owned()).filter(|line| !line.is_empty())
        })
    }

    pub fn parsed<T>(&self, probe: &Probe, parse: impl FnOnce(&'a str) -> Option<T>) -> Reading<T> {
        parse(self.stdout(probe)?).ok_or_else(|| probe.garbled())
    }

    pub fn parsed_if_there<T>(
        &self,
        probe: &Probe,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Reading<Option<T>> {
        self.optional(probe)?
            .map(|text| parse(text).ok_or_else(|| probe.garbled()))
            .transpose()
    }
}

pub fn complaint(output: &CommandOutput) -> String {
    excerpt(if output.stderr.trim().is_empty() {
        &output.stdout
    } else {
        &output.stderr
    })
}

/// `key<separator>value` lines. Of a repeated key, the last value counts.
pub fn pairs(text: &str, separator: char) -> IndexMap<&str, &str> {
    let split = text.lines().filter_map(|line| line.split_once(separator));
    split
        .map(|(key, value)| (key.trim(), value.trim().trim_matches('"')))
        .collect()
}

/// The `path:content` lines of `grep -H .`, for paths below `prefix`, which is taken off.
pub fn files<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.lines().filter_map(move |line| {
        let rest = line.strip_prefix(prefix)?;
        // PCI addresses put colons in folder names, so the separator is the first one after a file's name.
        let (at, _) = rest.match_indices(':').find(|(at, _)| {
            let name = rest[..*at].rsplit('/').next().unwrap_or_default();
            !name.bytes().all(|b| b.is_ascii_hexdigit() || b == b':')
        })?;
        Some((&rest[..at], rest[at + 1..].trim()))
    })
}

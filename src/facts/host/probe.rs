//! Describes a probe: a read-only command that is run on a host to learn about it.

use crate::model::reading::Unread;

/// The id of the main nvidia-smi probe. When that probe hangs, the GPU driver is to blame.
pub const NVIDIA_SMI_ID: &str = "nvidia-smi";

/// A read-only shell command whose output is saved as evidence.
#[derive(Debug)]
pub struct Probe {
    /// The key under which the evidence records it. Saved runs rely on it, so it never changes.
    pub id: &'static str,
    /// The command, in POSIX shell. `$SUDO` is `sudo -n`, or empty.
    ///
    /// It exits with 127, as the shell does, if a program or a file that it needs is missing.
    pub script: &'static str,
    /// What the user should install if the command is missing.
    pub tool: &'static str,
    pub lane: Lane,
    /// The commands to allow in sudoers. Empty if the probe does not need root.
    pub sudoers: &'static [&'static str],
}

/// A group of probes that run one after another. A probe that hangs holds up only its own lane.
///
/// The lanes are listed in the order in which they run, which is the quickest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Files and quick queries.
    System,
    /// Queries to systemd and other daemons.
    Services,
    /// Queries to drives and file systems.
    Storage,
    /// Reads of PCI configuration space.
    Pci,
    /// Queries to the network switches and adapters.
    Fabric,
    /// Everything that calls into the GPU driver.
    Gpu,
    /// The baseline's own commands.
    Site,
}

impl Probe {
    /// A probe in the `System` lane that needs only coreutils, and no root.
    pub const fn new(id: &'static str, script: &'static str) -> Self {
        Self {
            id,
            script,
            tool: "coreutils",
            lane: Lane::System,
            sudoers: &[],
        }
    }

    /// Names what to install if the command is missing.
    pub const fn needs_tool(self, tool: &'static str) -> Self {
        Self { tool, ..self }
    }

    /// Moves the probe to another lane.
    pub const fn lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    /// Marks the probe as needing root, and lists the commands to allow in sudoers.
    pub const fn needs_root(self, sudoers: &'static [&'static str]) -> Self {
        Self { sudoers, ..self }
    }

    /// The reason to give when the probe's output cannot be parsed.
    pub fn garbled(&self) -> Unread {
        let id = self.id;
        let why = format!("the output of {id} is not in a form that bringup knows");
        Unread::new(why).remedy("read it in the run's saved evidence")
    }

    /// The reason to give when the host lacks the probe's tool.
    pub fn missing(&self) -> Unread {
        let tool = self.tool;
        Unread::new(format!("the host lacks {tool}")).remedy(format!(
            "install {tool}, or put it on the PATH of non-interactive logins"
        ))
    }
}

//! What a simulated test program has printed, and how it ends.

use std::fmt;

/// The output of one job of an acceptance run.
#[derive(Default)]
pub struct SimulatedOutput {
    pub stdout: String,
    pub stderr: String,
    /// `None` while it runs.
    pub ending: Option<JobEnding>,
}

impl SimulatedOutput {
    /// A program that prints this, and exits at once.
    pub fn exited(status: u8, stdout: String) -> Self {
        Self {
            stdout,
            ending: Some(JobEnding::Exited(status)),
            ..Self::default()
        }
    }
}

/// How a job ended. It is displayed in the words of the real supervisor, `engine/node.sh`.
#[derive(Clone, Copy)]
pub enum JobEnding {
    Exited(u8),
    /// It ran past its deadline.
    Deadline,
    /// A GPU reached the cut-out.
    Hot,
    /// bringup told it to stop.
    Stopped,
    /// The node knows nothing of it, as after a reboot.
    Gone,
}

impl fmt::Display for JobEnding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited {status}"),
            Self::Deadline => f.write_str("deadline"),
            Self::Hot => f.write_str("hot"),
            Self::Stopped => f.write_str("stopped"),
            Self::Gone => f.write_str("gone"),
        }
    }
}

//! Work for the nodes of an acceptance stage, and what came of it. Nothing here is interpreted.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SCHEMA;
use super::evidence::{BmcEvidence, HostEvidence};
use super::name::Name;

/// One measurement on one node or one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub aim: Aim,
    pub nodes: Vec<Name>,
    pub rail: Option<u16>,
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// Judged against the stage's limit.
    Measure,
    /// A pair from a slow group, judged against the other pairs.
    Locate,
    /// Two good nodes in different racks, to try the path between those.
    Cross,
}

/// One supervised command on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub node: Name,
    pub command: String,
    /// Runs on the node when the command has ended, however it did.
    pub cleanup: String,
    /// The node itself ends it after this long.
    pub seconds: u64,
    pub kind: JobKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Plain,
    /// Stopped once the trial's other jobs have ended.
    Server,
    /// Waits at its `gate` until all of the trial's jobs have reached theirs.
    Together,
    /// Starts `delay` seconds late, has its GPUs sampled, and is ended by the node at `cutout` degrees.
    Soak {
        delay: u64,
        every: u64,
        cutout: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub schema: u32,
    /// Counts from 1 within the stage.
    pub number: usize,
    pub started: Timestamp,
    pub trial: Trial,
    /// Pairs with the trial's jobs.
    pub outputs: Vec<JobOutput>,
    /// The earlier run that it was carried over from.
    pub from_run: Option<String>,
}

impl Attempt {
    pub fn new(number: usize, started: Timestamp, trial: Trial) -> Self {
        let outputs = vec![JobOutput::default(); trial.jobs.len()];
        Self {
            schema: SCHEMA,
            number,
            started,
            trial,
            outputs,
            from_run: None,
        }
    }

    /// The output that is judged. A server's job comes before its client's.
    pub fn last(&self) -> &JobOutput {
        static NONE: JobOutput = JobOutput {
            end: None,
            boot: None,
            stdout: String::new(),
            stderr: String::new(),
            samples: String::new(),
        };
        self.outputs.last().unwrap_or(&NONE)
    }

    /// Whether it was cut short from our side, and so says nothing of the nodes.
    pub fn was_interrupted(&self) -> bool {
        self.outputs.iter().any(|output| {
            matches!(
                output.end,
                None | Some(JobEnd::Interrupted | JobEnd::Abandoned)
            )
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobOutput {
    /// None while it runs, or if bringup was killed.
    pub end: Option<JobEnd>,
    /// The node's boot id when it began.
    pub boot: Option<String>,
    pub stdout: String,
    pub stderr: String,
    /// A line for each GPU at each moment.
    pub samples: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnd {
    Exited(i32),
    Deadline,
    TooLong,
    /// A GPU reached the cut-out.
    Hot,
    /// The GPUs could not be sampled, so the cut-out could not work.
    Blind,
    /// A server whose clients had ended.
    Dismissed,
    Interrupted,
    /// Stopped for a leak, or for leak detectors that could not be read, on this device.
    Leak(Name),
    /// The node heard no heartbeat, and stopped by itself.
    Abandoned,
    Rebooted,
    /// It could not be started, or the node stopped answering.
    Lost(String),
}

/// What a BMC showed during a soak.
#[derive(Debug, Serialize, Deserialize)]
pub struct BmcWatch {
    pub schema: u32,
    pub glances: Vec<BmcSample>,
    /// The whole of the first reading, and of each whose problems differed from the one before.
    pub kept: Vec<BmcEvidence>,
    /// Its leak detectors stayed unreadable, and the load was stopped for that.
    pub went_blind: bool,
}

impl Default for BmcWatch {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            glances: Vec::new(),
            kept: Vec::new(),
            went_blind: false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BmcSample {
    pub at: Timestamp,
    pub inlet_celsius: Option<f64>,
    pub draw_watts: Option<f64>,
}

/// A node's boots in a reboot stage.
#[derive(Debug, Serialize, Deserialize)]
pub struct Boots {
    pub schema: u32,
    pub boots: Vec<Boot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Boot {
    pub started: Timestamp,
    pub end: BootEnd,
}

/// Times count from power-on.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BootEnd {
    /// It took a login, and showed a new boot id.
    Ready {
        seconds: f64,
        recount: HostEvidence,
    },
    NeverReady {
        seconds: f64,
    },
    NotCycled {
        has_failed: bool,
        why: String,
        remedy: String,
    },
}

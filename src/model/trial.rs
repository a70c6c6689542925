//! The work of an acceptance stage, and what came of it, as a run saves them. Nothing is judged
//! here.
//!
//! A test plans a [`Trial`], which is one or more jobs on nodes. The engine runs it as an
//! [`Attempt`], which adds each job's [`JobOutput`]. A load also saves a [`BmcWatch`] for each BMC,
//! and a reboot stage saves each node's [`Boots`].

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SCHEMA;
use super::evidence::{BmcEvidence, HostEvidence};
use super::name::Name;

/// How a finding's evidence names an attempt: this, and then the attempt's number.
pub const ATTEMPT_EVIDENCE_PREFIX: &str = "attempt-";

/// One measurement to make, on one node or on one group of nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub aim: Aim,
    /// Every node that takes part. One that only runs a launcher's ranks has no job of its own.
    pub nodes: Vec<Name>,
    /// The rail that is measured, for a test of one rail at a time.
    pub rail: Option<u16>,
    pub jobs: Vec<NodeJob>,
}

/// Why a trial is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// To be judged against the stage's limit.
    Measure,
    /// To find the bad node of a slow group. It is a pair, judged against the group's other pairs.
    Locate,
    /// To try the path between two racks, with a good node from each.
    Cross,
}

/// One command on one node, which runs under the node's supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeJob {
    pub node: Name,
    /// A shell script. It may call the helper functions of `engine/node.sh`.
    pub command: String,
    /// A script that runs on the node when the command has ended, however it did.
    pub cleanup: String,
    /// The deadline, after which the node itself ends the command.
    pub seconds: u64,
    pub kind: JobKind,
}

/// How a job is started and stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// Runs to its own end.
    Plain,
    /// Starts before the trial's other jobs, and is stopped once they have ended.
    Server,
    /// Calls the supervisor's `gate`, and waits there until all of the trial's jobs have done so.
    Together,
    /// A load on the GPUs, which are sampled while it runs.
    Soak {
        /// How many seconds late it starts.
        delay: u64,
        /// The seconds between two samples.
        every: u64,
        /// The GPU temperature, in degrees Celsius, at which the node ends the load.
        cutout: u64,
        /// Whether it calls the supervisor's `pulse`, and so must be sent the beat.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_pulsed: bool,
    },
}

/// One run of a trial, with what its jobs have printed so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub schema: u32,
    /// Counts from 1 within the stage.
    pub number: usize,
    pub started: Timestamp,
    pub trial: Trial,
    /// The output of each of the trial's jobs, in the same order.
    pub outputs: Vec<JobOutput>,
    /// The earlier run that it was carried over from, if a rerun kept it.
    pub from_run: Option<String>,
    /// Whether what its jobs printed has been left out, to save memory. Its file has that.
    #[serde(skip)]
    pub is_outline: bool,
}

impl Attempt {
    /// An attempt whose jobs have not begun.
    pub fn new(number: usize, started: Timestamp, trial: Trial) -> Self {
        let outputs = vec![JobOutput::default(); trial.jobs.len()];
        Self {
            schema: SCHEMA,
            number,
            started,
            trial,
            outputs,
            from_run: None,
            is_outline: false,
        }
    }

    /// The attempt without what its jobs printed.
    pub fn into_outline(mut self) -> Self {
        for output in &mut self.outputs {
            *output = JobOutput {
                end: output.end.take(),
                boot: output.boot.take(),
                ..JobOutput::default()
            };
        }
        self.is_outline = true;
        self
    }

    /// The output of the last job, which has the result. A server's job comes before its client's.
    pub fn judged_output(&self) -> &JobOutput {
        static NO_OUTPUT: JobOutput = JobOutput {
            end: None,
            boot: None,
            stdout: String::new(),
            stderr: String::new(),
            samples: String::new(),
            earlier: EarlierOutput::NONE,
        };
        self.outputs.last().unwrap_or(&NO_OUTPUT)
    }

    /// Whether bringup stopped it or lost track of it, so that it says nothing about the nodes.
    pub fn was_interrupted(&self) -> bool {
        self.outputs.iter().any(|output| {
            matches!(
                output.end,
                None | Some(JobEnd::Interrupted | JobEnd::Abandoned)
            )
        })
    }

    /// Its name in a finding's evidence.
    pub fn evidence_name(&self) -> String {
        format!("{ATTEMPT_EVIDENCE_PREFIX}{}", self.number)
    }
}

/// What one job printed, and how it ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobOutput {
    /// None while it runs, or if bringup was killed.
    pub end: Option<JobEnd>,
    /// The node's boot id when the job began.
    pub boot: Option<String>,
    pub stdout: String,
    pub stderr: String,
    /// A soak's samples: a line for each GPU at each moment.
    pub samples: String,
    /// What a running job printed before the three streams above. The store puts it back in front
    /// of them before anything is judged.
    #[serde(default, skip_serializing_if = "EarlierOutput::is_empty")]
    pub earlier: EarlierOutput,
}

impl JobOutput {
    /// The size of the three streams, without any earlier output.
    pub fn held_bytes(&self) -> usize {
        self.stdout.len() + self.stderr.len() + self.samples.len()
    }

    /// How much it has printed in all, counting the three streams as one more part.
    pub fn so_far(&self) -> EarlierOutput {
        let add_lines = |earlier: usize, held: &str| {
            earlier.saturating_add(memchr::memchr_iter(b'\n', held.as_bytes()).count())
        };
        EarlierOutput {
            parts: self.earlier.parts.saturating_add(1),
            bytes: self.earlier.bytes.saturating_add(self.held_bytes()),
            stdout_lines: add_lines(self.earlier.stdout_lines, &self.stdout),
            stderr_lines: add_lines(self.earlier.stderr_lines, &self.stderr),
            sample_lines: add_lines(self.earlier.sample_lines, &self.samples),
        }
    }
}

/// How much of a running job's output has been set aside in files of its own, called parts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct EarlierOutput {
    pub parts: usize,
    pub bytes: usize,
    pub stdout_lines: usize,
    pub stderr_lines: usize,
    pub sample_lines: usize,
}

impl EarlierOutput {
    pub const NONE: Self = Self {
        parts: 0,
        bytes: 0,
        stdout_lines: 0,
        stderr_lines: 0,
        sample_lines: 0,
    };

    pub fn is_empty(&self) -> bool {
        self.parts == 0
    }
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnd {
    /// The command ended by itself, with this exit status.
    Exited(i32),
    /// It ran past its deadline.
    Deadline,
    /// It printed more than bringup will read.
    TooLong,
    /// A GPU reached the cut-out.
    Hot,
    /// The GPUs could not be sampled, so the cut-out could not work.
    Blind,
    /// It was a server, and was stopped because its clients had ended.
    Dismissed,
    /// The run was stopped.
    Interrupted,
    /// It was stopped for a leak, or for leak detectors that could not be read, on this device.
    Leak(Name),
    /// It was stopped because this CDU lost its flow, or its flow could not be read.
    NoFlow(Name),
    /// The node heard no heartbeat, and stopped the job by itself.
    Abandoned,
    /// The node rebooted while it ran.
    Rebooted,
    /// It could not be started, or the node stopped answering. The text says why.
    Lost(String),
}

/// What one BMC showed before and during a stage's load.
#[derive(Debug, Serialize, Deserialize)]
pub struct BmcWatch {
    pub schema: u32,
    /// A few figures from every reading.
    #[serde(rename = "glances")]
    pub samples: Vec<BmcSample>,
    /// The whole of the first reading, and of each that showed other problems than before.
    pub kept: Vec<BmcEvidence>,
    /// Whether the load was stopped because the leak detectors, or a CDU's flow, stayed unreadable.
    pub went_blind: bool,
}

impl Default for BmcWatch {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            samples: Vec::new(),
            kept: Vec::new(),
            went_blind: false,
        }
    }
}

/// The figures that are kept of one reading of a BMC.
#[derive(Debug, Serialize, Deserialize)]
pub struct BmcSample {
    pub at: Timestamp,
    pub inlet_celsius: Option<f64>,
    pub draw_watts: Option<f64>,
    /// For a PDU or a power shelf, the amps in each phase of each circuit, by the circuit's label.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub amps: BTreeMap<String, Vec<f64>>,
    /// Only a CDU has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coolant: Option<CoolantSample>,
    /// Whether this is a reading of a PDU or a CDU from which some check could not be made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_gaps: bool,
}

impl BmcSample {
    /// The sample of a reading that gave no figure.
    pub fn empty(at: Timestamp) -> Self {
        Self {
            at,
            inlet_celsius: None,
            draw_watts: None,
            amps: BTreeMap::new(),
            coolant: None,
            has_gaps: false,
        }
    }
}

/// The coolant that a CDU sends to its racks. Of several loops, it has the lowest flow and the
/// highest temperatures.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CoolantSample {
    pub litres_per_minute: Option<f64>,
    pub supply_celsius: Option<f64>,
    pub return_celsius: Option<f64>,
}

/// A node's boots in a reboot stage.
#[derive(Debug, Serialize, Deserialize)]
pub struct Boots {
    pub schema: u32,
    pub boots: Vec<Boot>,
}

/// One power cycle of a node.
#[derive(Debug, Serialize, Deserialize)]
pub struct Boot {
    pub started: Timestamp,
    pub end: BootEnd,
}

/// How a power cycle ended. Times count from power-on.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BootEnd {
    /// The node accepted a login, and showed a new boot id.
    Ready {
        seconds: f64,
        /// A reading of its GPUs, links and error counters after the boot.
        recount: HostEvidence,
    },
    /// The node accepted no login in this long.
    NeverReady { seconds: f64 },
    /// Its power was not cycled.
    NotCycled {
        /// Whether the change was tried and failed, as opposed to being refused or left unknown.
        has_failed: bool,
        why: String,
        remedy: String,
    },
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    fn node() -> Name {
        "a-n01".parse().unwrap()
    }

    /// A number with an exact decimal form, which JSON therefore reads back exactly.
    fn any_figure() -> impl Strategy<Value = f64> {
        any::<i32>().prop_map(|eighths| f64::from(eighths) / 8.0)
    }

    /// An attempt with a job of every kind, and an output with every end.
    fn attempt(aim: Aim, started: Timestamp, text: &str, number: u16) -> Attempt {
        let seconds = u64::from(number);
        let soak = JobKind::Soak {
            delay: seconds,
            every: seconds,
            cutout: seconds,
            is_pulsed: number.is_multiple_of(2),
        };
        let jobs = [JobKind::Plain, JobKind::Server, JobKind::Together, soak].map(|kind| NodeJob {
            node: node(),
            command: text.into(),
            cleanup: text.into(),
            seconds,
            kind,
        });
        let ends = [
            JobEnd::Exited(number.into()),
            JobEnd::Deadline,
            JobEnd::TooLong,
            JobEnd::Hot,
            JobEnd::Blind,
            JobEnd::Dismissed,
            JobEnd::Interrupted,
            JobEnd::Leak(node()),
            JobEnd::NoFlow(node()),
            JobEnd::Abandoned,
            JobEnd::Rebooted,
            JobEnd::Lost(text.into()),
        ];
        let outputs = ends.map(|end| JobOutput {
            end: Some(end),
            boot: Some(text.into()),
            stdout: text.into(),
            stderr: text.into(),
            samples: text.into(),
            earlier: EarlierOutput {
                parts: number.into(),
                ..EarlierOutput::NONE
            },
        });
        let trial = Trial {
            aim,
            nodes: vec![node()],
            rail: Some(number),
            jobs: jobs.into(),
        };
        Attempt {
            outputs: outputs.into(),
            from_run: Some(text.into()),
            ..Attempt::new(number.into(), started, trial)
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_attempt_can_be_read_back(started in any_time(), text in any_text(), number: u16) {
            for aim in [Aim::Measure, Aim::Locate, Aim::Cross] {
                assert_round_trip(&attempt(aim, started, &text, number));
            }
        }

        #[test]
        fn a_watch_can_be_read_back(at in any_time(), figure in any_figure(), went_blind: bool) {
            let mut sample = BmcSample::empty(at);
            sample.inlet_celsius = Some(figure);
            sample.draw_watts = Some(figure);
            sample.coolant = Some(CoolantSample {
                litres_per_minute: Some(figure),
                supply_celsius: Some(figure),
                return_celsius: None,
            });
            let kept = vec![BmcEvidence::new(at)];
            let watch = BmcWatch { schema: SCHEMA, samples: vec![sample], kept, went_blind };
            assert_round_trip(&watch);
            prop_assert!(serde_json::to_value(&watch).unwrap()["glances"].is_array());
        }

        #[test]
        fn boots_can_be_read_back(
            started in any_time(),
            seconds in any_figure(),
            text in any_text(),
            has_failed: bool,
        ) {
            let ends = [
                BootEnd::Ready { seconds, recount: HostEvidence::new(started) },
                BootEnd::NeverReady { seconds },
                BootEnd::NotCycled { has_failed, why: text.clone(), remedy: text },
            ];
            let boots = ends.map(|end| Boot { started, end }).into();
            assert_round_trip(&Boots { schema: SCHEMA, boots });
        }
    }
}

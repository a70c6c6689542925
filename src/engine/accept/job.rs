//! Starts one job under a node's supervisor, and follows it until it ends.

use std::time::{Duration, Instant};

use tracing::debug;

use super::beat::NodeClock;
use super::halt::Halt;
use super::link::NodeLink;
use crate::engine::shared::Engine;
use crate::facts::host::counters::BOOT;
use crate::facts::tools::samples;
use crate::model::event::Event;
use crate::model::trial::{JobEnd, JobKind, JobOutput, NodeJob};

/// The node enforces a job's deadline itself. This is how much longer it may take to clean up.
const CLEANUP_ALLOWANCE: Duration = Duration::from_secs(700);
/// The most that is kept of one job's output and samples together.
const MOST_OUTPUT_BYTES: usize = 256 << 20;
/// A reply with this much in it shows that bringup had fallen behind the job.
const BACKLOG_BYTES: usize = 64 << 10;

/// One job of a running trial, with what it has printed since its output was last set aside.
pub struct FollowedJob<'a> {
    /// Its name to the supervisor.
    id: String,
    job: &'a NodeJob,
    link: &'a NodeLink,
    pub output: JobOutput,
    /// Whether it is waiting at the supervisor's `gate` for the trial's other jobs.
    pub is_at_gate: bool,
    /// Whether the next reply may be large. Nothing is known of a soak before its first.
    pub may_have_backlog: bool,
    last_heard: Instant,
    clock: NodeClock,
}

/// What the trial wants of its jobs at one poll.
pub struct PollOrders {
    /// If set, the job is told to stop, and is recorded as having ended for this reason.
    pub stop_reason: Option<JobEnd>,
    /// Whether a job that waits at its gate may go on.
    pub is_gate_open: bool,
    /// When this process began to follow the trial.
    pub followed_since: Instant,
}

/// What the supervisor's `state` says of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum JobState {
    Running,
    AtGate,
    /// It exited, with this status if that could be read.
    Exited(Option<i32>),
    /// The supervisor was told to stop it.
    Stopped,
    Deadline,
    Hot,
    Blind,
    TooLong,
    /// The node heard no heartbeat and ended it, or has no trace of it.
    Gone,
}

impl JobState {
    fn parse(printed: &str) -> Self {
        let (word, detail) = printed.split_once(' ').unwrap_or((printed, ""));
        match word {
            "running" => Self::Running,
            "waiting" => Self::AtGate,
            "exited" => Self::Exited(detail.parse().ok()),
            "stopped" => Self::Stopped,
            "deadline" => Self::Deadline,
            "hot" => Self::Hot,
            "blind" => Self::Blind,
            "too-long" => Self::TooLong,
            _ => Self::Gone,
        }
    }

    /// How a job in this state has ended, or None if it has not.
    fn end(self, stop_reason: Option<&JobEnd>, is_overdue: bool) -> Option<JobEnd> {
        let lost = |why: &str| JobEnd::Lost(why.into());
        Some(match self {
            Self::Running | Self::AtGate if is_overdue => JobEnd::Deadline,
            Self::Running | Self::AtGate => return None,
            Self::Exited(Some(status)) => JobEnd::Exited(status),
            Self::Exited(None) => lost("no exit status"),
            Self::Stopped => match stop_reason {
                Some(reason) => reason.clone(),
                None => lost("something else stopped it"),
            },
            Self::Deadline => JobEnd::Deadline,
            Self::Hot => JobEnd::Hot,
            Self::Blind => JobEnd::Blind,
            Self::TooLong => JobEnd::TooLong,
            // A job that an earlier process left behind is expected to be gone. For any other, the
            // missing heartbeat is a fault, and counts against the node's tries.
            Self::Gone if stop_reason == Some(&JobEnd::Interrupted) => JobEnd::Abandoned,
            Self::Gone => lost("the node heard no heartbeat, and ended it"),
        })
    }
}

/// What a node answered to one poll.
struct PollReply {
    state: JobState,
    boot_id: String,
    /// What is new in each of the job's streams.
    stdout: String,
    stderr: String,
    samples: String,
}

impl<'a> FollowedJob<'a> {
    /// `output` is what is saved of the job already, if an earlier process started it.
    pub fn new(id: String, job: &'a NodeJob, link: &'a NodeLink, output: JobOutput) -> Self {
        Self {
            id,
            job,
            link,
            output,
            is_at_gate: false,
            may_have_backlog: matches!(job.kind, JobKind::Soak { .. }),
            last_heard: Instant::now(),
            clock: NodeClock::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.output.end.is_some()
    }

    pub fn is_server(&self) -> bool {
        self.job.kind == JobKind::Server
    }

    fn is_pulsed(&self) -> bool {
        matches!(self.job.kind, JobKind::Soak { is_pulsed, .. } if is_pulsed)
    }

    /// Starts the job, unless it has been given an end already or its trial is halted.
    pub async fn start(&mut self, halt: &Halt) {
        if let Some(reason) = halt.reason() {
            self.output.end = Some(reason);
        }
        if self.has_ended() {
            return;
        }
        // An interval of zero tells the supervisor not to sample.
        let (interval, cutout) = match self.job.kind {
            JobKind::Soak { every, cutout, .. } => (every, cutout),
            JobKind::Plain | JobKind::Server | JobKind::Together => (0, 0),
        };
        let words = [
            "start",
            &self.id,
            &self.job.seconds.to_string(),
            &interval.to_string(),
            &cutout.to_string(),
            &self.job.command,
            &self.job.cleanup,
        ];
        // The command is not logged, since the playbook's variables in it may be secret.
        debug!(device = %self.job.node, job = %self.id, deadline = self.job.seconds, "starting");
        let mut started = self.link.call(&words).await;
        if started.is_err() {
            // The job may have started all the same, or the node may have released itself. The
            // supervisor starts a job only once, so asking again is safe.
            debug!(device = %self.job.node, job = %self.id, "the start failed; asking again");
            self.link.forget_hold();
            started = self.link.call(&words).await;
        }
        self.output.end = started.err().map(JobEnd::Lost);
        self.last_heard = Instant::now();
    }

    /// Passes on the trial's orders, fetches the job's new output, and notes whether it has ended.
    pub async fn poll(&mut self, engine: &Engine, orders: &PollOrders) {
        self.may_have_backlog = false;
        self.output.end = match self.ask_node(orders).await {
            Ok(reply) => {
                let end = self.take_reply(engine, reply, orders).await;
                if end.is_none() && self.is_pulsed() {
                    self.clock.send_beat(self.link, &self.id).await;
                }
                end
            }
            Err(why) => self.end_without_reply(engine, why, orders),
        };
        if let Some(end) = &self.output.end {
            let end = end_name(end);
            debug!(device = %self.job.node, job = %self.id, end, "the job has ended");
        }
    }

    async fn ask_node(&self, orders: &PollOrders) -> Result<PollReply, String> {
        let link = self.link;
        let kept = self.output.so_far();
        let new_lines = |stream: &str, kept_lines: usize| {
            let first_line = kept_lines.saturating_add(1);
            link.supervisor_command(&["lines", &self.id, stream, &first_line.to_string()])
        };
        // The state is asked for first, so that if the job has ended, no line of it is missed.
        let mut commands = vec![
            link.supervisor_command(&["state", &self.id]),
            BOOT.script.into(),
            new_lines("stdout", kept.stdout_lines),
            new_lines("stderr", kept.stderr_lines),
            new_lines("samples", kept.sample_lines),
        ];
        if orders.stop_reason.is_some() {
            commands.push(link.supervisor_command(&["tell", &self.id, "stop"]));
        } else if orders.is_gate_open && self.is_at_gate {
            commands.push(link.supervisor_command(&["tell", &self.id, "go"]));
        }
        let mut outputs = link.run(&commands).await?.into_iter();
        let mut next_stdout = || {
            outputs
                .next()
                .map(|output| output.stdout)
                .unwrap_or_default()
        };
        Ok(PollReply {
            state: JobState::parse(next_stdout().trim()),
            boot_id: next_stdout().trim().into(),
            stdout: next_stdout(),
            stderr: next_stdout(),
            samples: next_stdout(),
        })
    }

    /// A node that does not answer is waited for as long as it would wait for a heartbeat.
    fn end_without_reply(
        &self,
        engine: &Engine,
        why: String,
        orders: &PollOrders,
    ) -> Option<JobEnd> {
        if orders.stop_reason == Some(JobEnd::Interrupted) {
            return Some(JobEnd::Interrupted);
        }
        let silent_for = self.last_heard.elapsed();
        debug!(device = %self.job.node, job = %self.id, ?silent_for, "the node did not answer");
        (silent_for > engine.paced(self.link.grace)).then_some(JobEnd::Lost(why))
    }

    /// Keeps the new output, and returns how the job has ended, if it has.
    async fn take_reply(
        &mut self,
        engine: &Engine,
        reply: PollReply,
        orders: &PollOrders,
    ) -> Option<JobEnd> {
        self.last_heard = Instant::now();
        self.is_at_gate = reply.state == JobState::AtGate;
        let first_boot_id = self
            .output
            .boot
            .get_or_insert_with(|| reply.boot_id.clone());
        let end = if *first_boot_id == reply.boot_id {
            let longest = Duration::from_secs(self.job.seconds) + CLEANUP_ALLOWANCE;
            let is_overdue = orders.followed_since.elapsed() > longest;
            reply.state.end(orders.stop_reason.as_ref(), is_overdue)
        } else {
            Some(JobEnd::Rebooted)
        };

        let output = &mut self.output;
        append_lines(&mut output.stdout, &reply.stdout, end.is_some());
        append_lines(&mut output.stderr, &reply.stderr, end.is_some());
        append_lines(&mut output.samples, &reply.samples, end.is_some());
        let size = output.earlier.bytes.saturating_add(output.held_bytes());
        self.may_have_backlog = reply.samples.len() >= BACKLOG_BYTES;
        self.show_latest_sample(engine, &reply.samples);

        if matches!(
            end,
            Some(JobEnd::Rebooted | JobEnd::Abandoned | JobEnd::Lost(_))
        ) {
            // The supervisor may be gone, and may not have run the job's clean-up.
            self.link.forget_hold();
            _ = self.link.run(std::slice::from_ref(&self.job.cleanup)).await;
        }
        if end.is_none() && size > MOST_OUTPUT_BYTES {
            return Some(JobEnd::TooLong);
        }
        end
    }

    fn show_latest_sample(&self, engine: &Engine, new_samples: &str) {
        let gpus = samples::latest(new_samples);
        if gpus.is_empty() {
            return;
        }
        engine.emit(Event::Sampled {
            device: self.job.node.clone(),
            celsius: gpus
                .iter()
                .filter_map(|gpu| gpu.celsius)
                .fold(0.0, f64::max),
            watts: gpus.iter().filter_map(|gpu| gpu.watts).sum(),
        });
    }
}

/// Adds new output to a stream. While the job runs, an unfinished line is left for the next poll.
fn append_lines(kept: &mut String, new: &str, has_ended: bool) {
    if has_ended {
        kept.push_str(new);
    } else if let Some(last_newline) = new.rfind('\n') {
        kept.push_str(&new[..=last_newline]);
    }
}

/// An end for the log. The text of a lost job is left out, since it can quote what a node printed.
fn end_name(end: &JobEnd) -> String {
    match end {
        JobEnd::Lost(_) => "Lost".into(),
        other => format!("{other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_supervisor_s_state_and_our_orders_give_the_end() {
        let lost = |why: &str| Some(JobEnd::Lost(why.into()));
        let cases = [
            ("running", None, None),
            ("waiting", Some(JobEnd::Interrupted), None),
            ("exited 3", Some(JobEnd::Dismissed), Some(JobEnd::Exited(3))),
            ("exited", None, lost("no exit status")),
            ("stopped", Some(JobEnd::Dismissed), Some(JobEnd::Dismissed)),
            ("stopped", None, lost("something else stopped it")),
            ("hot", Some(JobEnd::Interrupted), Some(JobEnd::Hot)),
            ("gone", Some(JobEnd::Interrupted), Some(JobEnd::Abandoned)),
            ("", None, lost("the node heard no heartbeat, and ended it")),
        ];
        for (printed, stop_reason, end) in cases {
            assert_eq!(
                JobState::parse(printed).end(stop_reason.as_ref(), false),
                end,
                "{printed}"
            );
        }
        assert_eq!(JobState::Running.end(None, true), Some(JobEnd::Deadline));
    }
}

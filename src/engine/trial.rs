//! Runs one trial: starts its jobs under the nodes' supervisors, and follows them to their ends.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::link::Link;
use crate::facts::host::counters::BOOT;
use crate::facts::tools::samples;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::trial::{Attempt, Job, JobEnd, JobKind, JobOutput};
use crate::store::{RunFolder, StoreError};

const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The node's own deadline comes first. This is how much longer it may take to clear up.
const CLEARING_UP: Duration = Duration::from_secs(700);
const MOST_SAMPLES: usize = 256 << 20;

/// A reason for some trials to end early. Stopping the run is one.
pub struct Halt {
    token: CancellationToken,
    reason: OnceLock<JobEnd>,
}

impl Halt {
    pub fn new(stop: &CancellationToken) -> Self {
        Self {
            token: stop.child_token(),
            reason: OnceLock::new(),
        }
    }

    /// Whether this is the first reason given.
    pub fn call(&self, reason: JobEnd) -> bool {
        let is_first = self.reason.set(reason).is_ok();
        self.token.cancel();
        is_first
    }

    pub fn is_called(&self) -> bool {
        self.token.is_cancelled()
    }

    fn reason(&self) -> Option<JobEnd> {
        self.token
            .is_cancelled()
            .then(|| self.reason.get().cloned().unwrap_or(JobEnd::Interrupted))
    }
}

pub struct Runner<'a> {
    pub engine: &'a Engine,
    pub links: &'a HashMap<Name, Link>,
    pub stage: &'a Name,
    pub folder: &'a RunFolder,
}

struct Following<'a> {
    id: String,
    job: &'a Job,
    link: &'a Link,
    output: JobOutput,
    is_at_gate: bool,
    heard: Instant,
}

impl Runner<'_> {
    /// Starts the attempt, unless it is one that an earlier process left behind, and saves it as it goes.
    pub async fn run(
        &self,
        mut attempt: Attempt,
        halt: &Halt,
        is_new: bool,
    ) -> Result<Attempt, StoreError> {
        let (trial, number) = (attempt.trial.clone(), attempt.number);
        let followed = trial
            .jobs
            .iter()
            .zip(&attempt.outputs)
            .enumerate()
            .filter_map(|(index, (job, output))| {
                let (id, link) = (
                    format!("{}-{number}-{index}", self.stage),
                    self.links.get(&job.node)?,
                );
                Some(Following {
                    id,
                    job,
                    link,
                    output: output.clone(),
                    is_at_gate: false,
                    heard: Instant::now(),
                })
            });
        let mut jobs: Vec<Following<'_>> = followed.collect();
        if is_new {
            if let Some(JobKind::Soak { delay, .. }) = trial.jobs.first().map(|job| job.kind) {
                halt.token
                    .run_until_cancelled(tokio::time::sleep(
                        self.engine.paced(Duration::from_secs(delay)),
                    ))
                    .await;
            }
            attempt.started = jiff::Timestamp::now();
            // A launcher starts ranks on nodes that have no job of their own, and those must be ours too.
            let guests = trial
                .nodes
                .iter()
                .filter(|node| trial.jobs.iter().all(|job| job.node != **node));
            let held = guests.map(|node| async move {
                Some(format!(
                    "{node}: {}",
                    self.links.get(node)?.hold().await.err()?
                ))
            });
            let refusal = join_all(held).await.into_iter().flatten().next();
            jobs.iter_mut()
                .for_each(|job| job.output.end = refusal.clone().map(JobEnd::Lost));
            self.save(&mut attempt, &jobs)?;
            for is_server in [true, false] {
                join_all(
                    jobs.iter_mut()
                        .filter(|job| (job.job.kind == JobKind::Server) == is_server)
                        .map(|job| job.start(halt)),
                )
                .await;
            }
        }
        let (began, mut saved, mut pause, mut is_open) =
            (Instant::now(), Instant::now(), FIRST_PAUSE, false);
        while jobs.iter().any(|job| job.output.end.is_none()) {
            let (wait, was_halted) = (
                tokio::time::sleep(self.engine.paced(pause)),
                halt.reason().is_some(),
            );
            if was_halted {
                wait.await
            } else {
                _ = halt.token.run_until_cancelled(wait).await
            }
            let is_done = |job: &Following<'_>| job.output.end.is_some();
            let clients_are_done = jobs
                .iter()
                .all(|job| is_done(job) || job.job.kind == JobKind::Server);
            is_open |= jobs.iter().all(|job| is_done(job) || job.is_at_gate);
            let reason = halt
                .reason()
                .or(clients_are_done.then_some(JobEnd::Dismissed));
            pause = if reason.is_some() {
                FIRST_PAUSE
            } else {
                pause.mul_f64(1.5).min(LONGEST_PAUSE)
            };
            join_all(
                jobs.iter_mut()
                    .filter(|job| !is_done(job))
                    .map(|job| job.poll(self.engine, reason.clone(), is_open, began)),
            )
            .await;
            // A day's soak is too large to write out every few seconds.
            if saved.elapsed() > (began.elapsed() / 200).max(Duration::from_secs(1)) {
                self.save(&mut attempt, &jobs)?;
                saved = Instant::now();
            }
        }
        self.save(&mut attempt, &jobs)?;
        self.engine.tell(Event::TrialEnded);
        Ok(attempt)
    }

    fn save(&self, attempt: &mut Attempt, jobs: &[Following<'_>]) -> Result<(), StoreError> {
        attempt
            .outputs
            .iter_mut()
            .zip(jobs)
            .for_each(|(output, job)| output.clone_from(&job.output));
        // Nothing may go on running that we cannot record.
        self.folder
            .save_attempt(attempt)
            .inspect_err(|_| self.engine.stop.cancel())
    }
}

impl Following<'_> {
    async fn start(&mut self, halt: &Halt) {
        self.output.end = halt.reason().or(self.output.end.take());
        if self.output.end.is_some() {
            return;
        }
        let (every, cutout) = if let JobKind::Soak { every, cutout, .. } = self.job.kind {
            (every, cutout)
        } else {
            (0, 0)
        };
        let [seconds, every, cutout] =
            [self.job.seconds, every, cutout].map(|number| number.to_string());
        let words = [
            "start",
            &self.id,
            &seconds,
            &every,
            &cutout,
            &self.job.command,
            &self.job.cleanup,
        ];
        let mut started = self.link.call(&words).await;
        if started.is_err() {
            // It may have started all the same, or the node may have let go of us. Starting twice is safe.
            self.link.lost_hold();
            started = self.link.call(&words).await;
        }
        (self.output.end, self.heard) = (started.err().map(JobEnd::Lost), Instant::now());
    }

    /// With a `reason`, the job is told to stop, and ends for that reason.
    async fn poll(
        &mut self,
        engine: &Engine,
        reason: Option<JobEnd>,
        is_open: bool,
        began: Instant,
    ) {
        let (link, id, output) = (self.link, self.id.as_str(), &mut self.output);
        let order = reason
            .as_ref()
            .map(|_| "stop")
            .or((is_open && self.is_at_gate).then_some("go"));
        let streams = [
            ("stdout", &mut output.stdout),
            ("stderr", &mut output.stderr),
            ("samples", &mut output.samples),
        ];
        // The state is asked first, so that the lines of a job that has ended are all of them.
        let mut commands = vec![link.verb(&["state", id]), BOOT.script.into()];
        commands.extend(streams.iter().map(|(name, have)| {
            link.verb(&[
                "lines",
                id,
                name,
                &(have.matches('\n').count() + 1).to_string(),
            ])
        }));
        commands.extend(order.map(|order| link.verb(&["tell", id, order])));
        let replies = match link.ask(&commands).await {
            Ok(replies) => replies,
            Err(why) => {
                let has_given_up = self.heard.elapsed() > engine.paced(link.grace);
                output.end = reason
                    .filter(|reason| *reason == JobEnd::Interrupted)
                    .or(has_given_up.then_some(JobEnd::Lost(why)));
                return;
            }
        };
        self.heard = Instant::now();
        let (state, boot) = (replies[0].stdout.trim(), replies[1].stdout.trim());
        self.is_at_gate = state == "waiting";
        let end = match state.split_once(' ').unwrap_or((state, "")) {
            _ if output.boot.get_or_insert_with(|| boot.into()) != boot => Some(JobEnd::Rebooted),
            ("running" | "waiting", _)
                if began.elapsed() > Duration::from_secs(self.job.seconds) + CLEARING_UP =>
            {
                Some(JobEnd::Deadline)
            }
            ("running" | "waiting", _) => None,
            ("exited", status) => Some(
                status
                    .parse()
                    .map_or_else(|_| JobEnd::Lost("no exit status".into()), JobEnd::Exited),
            ),
            ("stopped", _) => {
                Some(reason.unwrap_or(JobEnd::Lost("something else stopped it".into())))
            }
            ("deadline", _) => Some(JobEnd::Deadline),
            ("hot", _) => Some(JobEnd::Hot),
            ("blind", _) => Some(JobEnd::Blind),
            ("too-long", _) => Some(JobEnd::TooLong),
            // Only a job that an earlier process left can be abandoned while we are not to blame.
            _ if reason == Some(JobEnd::Interrupted) => Some(JobEnd::Abandoned),
            _ => Some(JobEnd::Lost(
                "the node heard no heartbeat, and ended it".into(),
            )),
        };
        for ((_, have), reply) in streams.into_iter().zip(&replies[2..]) {
            let whole = reply.stdout.rfind('\n').map_or(0, |last| last + 1);
            have.push_str(if end.is_some() {
                &reply.stdout
            } else {
                &reply.stdout[..whole]
            });
        }
        let latest = samples::parse(&replies[4].stdout);
        if let Some(moment) = latest.chunk_by(|a, b| a.seconds == b.seconds).next_back() {
            let celsius = moment
                .iter()
                .filter_map(|sample| sample.celsius)
                .fold(0.0, f64::max);
            engine.tell(Event::Sampled {
                device: self.job.node.clone(),
                celsius,
                watts: moment.iter().filter_map(|sample| sample.watts).sum(),
            });
        }
        if matches!(
            end,
            Some(JobEnd::Rebooted | JobEnd::Abandoned | JobEnd::Lost(_))
        ) {
            link.lost_hold();
            _ = link.ask(std::slice::from_ref(&self.job.cleanup)).await;
        }
        let size = output.stdout.len() + output.stderr.len() + output.samples.len();
        output.end = end.or((size > MOST_SAMPLES).then_some(JobEnd::TooLong));
    }
}

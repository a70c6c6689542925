//! Runs one trial: starts its jobs, follows them to their ends, and saves the attempt as it goes.

use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::{Instrument, Span, debug, info_span};

use super::halt::Halt;
use super::job::{FollowedJob, PollOrders};
use super::link::NodeLinks;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::trial::{Attempt, JobEnd, JobKind, Trial};
use crate::store::{RunFolder, StoreError};

/// The pause between two polls starts at this, and grows by the factor below to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const PAUSE_GROWTH: f64 = 1.5;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An attempt is saved each time that it has run for its age divided by this, but at most once a
/// second. A thousand nodes' soaks would otherwise keep the disk busy all day.
const SAVE_INTERVAL_DIVISOR: u32 = 200;
const SHORTEST_SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// How many nodes are asked at once for a backlog of samples, each of which is held in memory.
const MOST_CATCHING_UP: usize = 32;

/// Runs the trials of one stage.
pub struct TrialRunner<'a> {
    pub engine: &'a Engine,
    pub links: &'a NodeLinks,
    pub stage: &'a Name,
    /// The stage's own folder.
    pub folder: &'a RunFolder,
    /// A turn for each poll whose reply may be large.
    catching_up: Semaphore,
}

impl<'a> TrialRunner<'a> {
    /// `folder` is the stage's own.
    pub fn new(
        engine: &'a Engine,
        links: &'a NodeLinks,
        stage: &'a Name,
        folder: &'a RunFolder,
    ) -> Self {
        Self {
            engine,
            links,
            stage,
            folder,
            catching_up: Semaphore::new(MOST_CATCHING_UP),
        }
    }

    /// Runs a trial as the stage's attempt `number`, and returns the attempt once it has ended.
    pub async fn run(
        &self,
        number: usize,
        trial: Trial,
        halt: &Halt,
    ) -> Result<Attempt, StoreError> {
        let mut attempt = Attempt::new(number, Timestamp::now(), trial.clone());
        let span = self.span(&attempt);
        let running = async {
            self.wait_for_ramp(&trial, halt).await;
            attempt.started = Timestamp::now();
            let mut jobs = self.jobs(&trial, &attempt);
            if let Err(why) = self.hold_nodes_without_jobs(&trial).await {
                for job in &mut jobs {
                    job.output.end = Some(JobEnd::Lost(why.clone()));
                }
            }
            // The attempt is on disk before anything runs, so that a later process can end it.
            self.save(&mut attempt, &jobs)?;
            start_jobs(&mut jobs, halt).await;
            self.follow(attempt, jobs, halt).await
        };
        running.instrument(span).await
    }

    /// Ends an attempt that an earlier process left running, and keeps what it printed meanwhile.
    pub async fn end_abandoned(&self, attempt: Attempt) -> Result<(), StoreError> {
        let halt = Halt::new(&self.engine.stop);
        halt.trigger(JobEnd::Interrupted);
        let trial = attempt.trial.clone();
        let jobs = self.jobs(&trial, &attempt);
        let span = self.span(&attempt);
        self.follow(attempt, jobs, &halt).instrument(span).await?;
        Ok(())
    }

    fn span(&self, attempt: &Attempt) -> Span {
        let trial = &attempt.trial;
        let devices = fold(&trial.nodes);
        info_span!("trial", attempt = attempt.number, %devices, aim = ?trial.aim, rail = trial.rail)
    }

    fn jobs<'j>(&'j self, trial: &'j Trial, attempt: &Attempt) -> Vec<FollowedJob<'j>> {
        let mut jobs = Vec::new();
        for (index, (job, output)) in trial.jobs.iter().zip(&attempt.outputs).enumerate() {
            if let Some(link) = self.links.get(&job.node) {
                let id = format!("{}-{}-{index}", self.stage, attempt.number);
                jobs.push(FollowedJob::new(id, job, link, output.clone()));
            }
        }
        jobs
    }

    /// Delays a soak's load until its node's place in the rack's ramp.
    async fn wait_for_ramp(&self, trial: &Trial, halt: &Halt) {
        if let Some(job) = trial.jobs.first()
            && let JobKind::Soak { delay, .. } = job.kind
        {
            debug!(seconds = delay, "waiting for this node's place in the ramp");
            halt.sleep(self.engine.paced(Duration::from_secs(delay)))
                .await;
        }
    }

    /// A launcher starts ranks on nodes that have no job of their own, and those must be held too.
    async fn hold_nodes_without_jobs(&self, trial: &Trial) -> Result<(), String> {
        let mut holds = Vec::new();
        for node in &trial.nodes {
            let has_job = trial.jobs.iter().any(|job| job.node == *node);
            if !has_job && let Some(link) = self.links.get(node) {
                holds
                    .push(async move { link.hold().await.map_err(|why| format!("{node}: {why}")) });
            }
        }
        join_all(holds).await.into_iter().collect()
    }

    /// Polls the jobs until all have ended.
    async fn follow(
        &self,
        mut attempt: Attempt,
        mut jobs: Vec<FollowedJob<'_>>,
        halt: &Halt,
    ) -> Result<Attempt, StoreError> {
        let mut orders = PollOrders {
            stop_reason: None,
            is_gate_open: false,
            followed_since: Instant::now(),
        };
        let mut last_saved = Instant::now();
        let mut pause = FIRST_PAUSE;
        while !jobs.iter().all(FollowedJob::has_ended) {
            self.pause_before_poll(pause, halt).await;
            let _turn = self.turn_to_catch_up(&jobs, halt).await;
            update_orders(&mut orders, &jobs, halt);
            // Jobs that have been told to stop will soon have ended.
            pause = match orders.stop_reason {
                Some(_) => FIRST_PAUSE,
                None => pause.mul_f64(PAUSE_GROWTH).min(LONGEST_PAUSE),
            };
            let running = jobs.iter_mut().filter(|job| !job.has_ended());
            join_all(running.map(|job| job.poll(self.engine, &orders))).await;
            for (index, job) in jobs.iter_mut().enumerate() {
                let set_aside =
                    self.folder
                        .set_output_aside(attempt.number, index, &mut job.output);
                self.stop_unless_saved(set_aside)?;
            }

            let save_interval = orders.followed_since.elapsed() / SAVE_INTERVAL_DIVISOR;
            if last_saved.elapsed() > save_interval.max(SHORTEST_SAVE_INTERVAL) {
                self.save(&mut attempt, &jobs)?;
                last_saved = Instant::now();
            }
        }
        copy_outputs(&mut attempt, &jobs);
        let attempt = self.stop_unless_saved(self.folder.save_ended_attempt(attempt))?;
        self.engine.emit(Event::TrialEnded);
        Ok(attempt)
    }

    /// Waits for a turn if a job's next reply may be large. An order to stop never waits.
    async fn turn_to_catch_up(
        &self,
        jobs: &[FollowedJob<'_>],
        halt: &Halt,
    ) -> Option<SemaphorePermit<'_>> {
        let mut running = jobs.iter().filter(|job| !job.has_ended());
        if !running.any(|job| job.may_have_backlog) {
            return None;
        }
        halt.unless_triggered(self.catching_up.acquire())
            .await?
            .ok()
    }

    /// A new halt cuts the pause short. One that was triggered before does not, or polls would
    /// spin.
    async fn pause_before_poll(&self, pause: Duration, halt: &Halt) {
        let pause = self.engine.paced(pause);
        if halt.is_triggered() {
            tokio::time::sleep(pause).await;
        } else {
            halt.sleep(pause).await;
        }
    }

    fn save(&self, attempt: &mut Attempt, jobs: &[FollowedJob<'_>]) -> Result<(), StoreError> {
        copy_outputs(attempt, jobs);
        self.stop_unless_saved(self.folder.save_attempt(attempt))
    }

    /// A failure to save stops the run, since nothing may go on that cannot be recorded.
    fn stop_unless_saved<T>(&self, saved: Result<T, StoreError>) -> Result<T, StoreError> {
        saved.inspect_err(|_| self.engine.stop.cancel())
    }
}

fn copy_outputs(attempt: &mut Attempt, jobs: &[FollowedJob<'_>]) {
    for (output, job) in attempt.outputs.iter_mut().zip(jobs) {
        output.clone_from(&job.output);
    }
}

/// Starts the servers, and then all the other jobs.
async fn start_jobs(jobs: &mut [FollowedJob<'_>], halt: &Halt) {
    let servers = jobs.iter_mut().filter(|job| job.is_server());
    join_all(servers.map(|job| job.start(halt))).await;
    let others = jobs.iter_mut().filter(|job| !job.is_server());
    join_all(others.map(|job| job.start(halt))).await;
}

/// Opens the gate once every job is at it, and stops the jobs on a halt or once only servers
/// remain.
fn update_orders(orders: &mut PollOrders, jobs: &[FollowedJob<'_>], halt: &Halt) {
    let mut running = jobs.iter().filter(|job| !job.has_ended());
    if !orders.is_gate_open && running.clone().all(|job| job.is_at_gate) {
        debug!("every job is at the gate, so it opens");
        orders.is_gate_open = true;
    }
    let mut stop_reason = halt.reason();
    if stop_reason.is_none() && running.all(FollowedJob::is_server) {
        stop_reason = Some(JobEnd::Dismissed);
    }
    if stop_reason != orders.stop_reason {
        debug!(reason = ?stop_reason, "stopping the remaining jobs");
    }
    orders.stop_reason = stop_reason;
}

//! Runs a stage's trials in rounds, until its tests ask for no more.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use indexmap::{IndexMap, IndexSet};
use tracing::debug;

use super::halt::Halt;
use super::peers::Peers;
use super::readings::NodeReader;
use super::trial::TrialRunner;
use crate::acceptance::{CohortTest, StageRecord, prints_much};
use crate::config::device::Device;
use crate::config::stage::Stage;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::trial::{Attempt, Trial};
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

/// Slurm is asked between two rounds, but not more often than this.
const SLURM_INTERVAL: Duration = Duration::from_secs(120);

/// A halt for each rack whose trials can be ended apart from the rest of the run.
pub type RackHalts<'a> = IndexMap<&'a Name, Halt>;

/// The trials of one stage: those that have been made, and the means to make the rest.
pub struct Rounds<'a> {
    pub run: &'a Run,
    /// The run's folder.
    pub folder: &'a RunFolder,
    pub stage: &'a Stage,
    pub runner: TrialRunner<'a>,
    pub reader: &'a NodeReader<'a>,
    /// The stage's nodes that Slurm could give to a job.
    pub in_slurm: &'a [&'a Device],
    /// The stage's test for each platform.
    pub tests: &'a [CohortTest<'a>],
    /// The attempts so far, including those of an earlier process, as the stage's record holds them.
    pub attempts: Vec<Attempt>,
}

impl Rounds<'_> {
    /// The trials of the next round. There are none when the stage is done.
    fn next_trials(&self) -> Result<Vec<Trial>, StoreError> {
        self.with_record(|record| {
            let tests = self.tests.iter();
            tests.flat_map(|test| test.next_trials(record)).collect()
        })
    }

    fn with_record<T>(&self, work: impl FnOnce(&StageRecord) -> T) -> Result<T, StoreError> {
        self.folder
            .with_record_of(self.run, self.stage, &self.attempts, work)
    }

    /// Runs rounds until the stage is done or the run is stopped.
    ///
    /// `peers` are the nodes that must be able to log in to each other, if the stage needs that.
    pub async fn run_all(
        mut self,
        halts: &RackHalts<'_>,
        peers: Option<&Peers<'_>>,
    ) -> Result<(), StoreError> {
        let engine = self.runner.engine;
        let mut ask_slurm_at = Instant::now();
        let mut is_first_round = true;
        while !engine.stop.is_cancelled() {
            let trials = self.next_trials()?;
            if trials.is_empty() {
                break;
            }
            if !is_first_round && Instant::now() >= ask_slurm_at {
                self.ask_slurm_again().await?;
                ask_slurm_at = Instant::now() + engine.paced(SLURM_INTERVAL);
                if engine.stop.is_cancelled() {
                    break;
                }
            }
            is_first_round = false;
            if let Some(peers) = peers
                && !peers.are_introduced().await
            {
                peers.introduce().await;
            }
            debug!(
                trials = trials.len(),
                earlier = self.attempts.len(),
                "starting a round"
            );
            engine.emit(Event::RoundBegan {
                trials: trials.len(),
            });
            let attempts = self.run_round(trials, halts).await?;
            self.attempts.extend(attempts);
        }
        Ok(())
    }

    /// Stops the run if Slurm has a job on a node that may get more of the stage's load.
    async fn ask_slurm_again(&self) -> Result<(), StoreError> {
        if self.in_slurm.is_empty() {
            return Ok(());
        }
        let to_load: HashSet<Name> = self.with_record(|record| {
            let tests = self.tests.iter();
            tests.flat_map(|test| test.nodes_to_load(record)).collect()
        })?;
        let mut devices = self.in_slurm.to_vec();
        devices.retain(|device| to_load.contains(&device.name));
        self.reader
            .ask_slurm_again(self.stage, self.runner.folder, &devices)
            .await
    }

    /// Runs trials all at once, and waits for every one of them even if another fails.
    async fn run_round(
        &self,
        trials: Vec<Trial>,
        halts: &RackHalts<'_>,
    ) -> Result<Vec<Attempt>, StoreError> {
        let first_number = self.attempts.last().map_or(1, |last| last.number + 1);
        let numbered = (first_number..).zip(trials);
        let running = numbered.map(|(number, trial)| self.run_trial(number, trial, halts));
        join_all(running).await.into_iter().collect()
    }

    /// Runs a trial, and ends it early if any of its racks is halted.
    async fn run_trial(
        &self,
        number: usize,
        trial: Trial,
        halts: &RackHalts<'_>,
    ) -> Result<Attempt, StoreError> {
        let racks: IndexSet<&Name> = trial
            .nodes
            .iter()
            .filter_map(|node| self.run.rack_of(node))
            .collect();
        let of_racks: Vec<&Halt> = racks.iter().filter_map(|rack| halts.get(*rack)).collect();
        let halt = Halt::new(&self.runner.engine.stop);
        for of_rack in &of_racks {
            halt.copy(of_rack);
        }
        let follow_racks = async {
            join_all(of_racks.iter().map(|of_rack| halt.follow(of_rack))).await;
            std::future::pending().await
        };
        let attempt = tokio::select! {
            attempt = self.runner.run(number, trial, &halt) => attempt?,
            never = follow_racks => never,
        };
        if prints_much(self.stage) {
            return Ok(attempt.into_outline());
        }
        Ok(attempt)
    }
}

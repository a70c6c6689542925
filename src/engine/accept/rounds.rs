//! Runs a stage's trials in rounds, until its tests ask for no more.

use futures::future::join_all;
use indexmap::IndexMap;
use tracing::debug;

use super::halt::Halt;
use super::peers::Peers;
use super::trial::TrialRunner;
use crate::acceptance::CohortTest;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::trial::{Attempt, Trial};
use crate::run::Run;
use crate::store::StoreError;

/// A halt for each rack whose trials can be ended apart from the rest of the run.
pub type RackHalts<'a> = IndexMap<&'a Name, Halt>;

/// The trials of one stage: those that have been made, and the means to make the rest.
pub struct Rounds<'a> {
    pub run: &'a Run,
    pub runner: TrialRunner<'a>,
    /// The stage's test for each platform.
    pub tests: &'a [CohortTest<'a>],
    /// The attempts so far, including those of an earlier process.
    pub attempts: Vec<Attempt>,
}

impl Rounds<'_> {
    /// The trials of the next round. There are none when the stage is done.
    pub fn next_trials(&self) -> Vec<Trial> {
        self.tests
            .iter()
            .flat_map(|test| test.next_trials(&self.attempts))
            .collect()
    }

    /// Runs rounds until the stage is done or the run is stopped.
    ///
    /// A trial whose rack is not in `halts` ends early only with the run. `peers` are the nodes
    /// that must be able to log in to each other, if the stage needs that.
    pub async fn run_all(
        mut self,
        halts: &RackHalts<'_>,
        peers: Option<&Peers<'_>>,
    ) -> Result<(), StoreError> {
        let engine = self.runner.engine;
        while !engine.stop.is_cancelled() {
            let trials = self.next_trials();
            if trials.is_empty() {
                break;
            }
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

    /// Runs trials all at once, and waits for every one of them even if another fails.
    async fn run_round(
        &self,
        trials: Vec<Trial>,
        halts: &RackHalts<'_>,
    ) -> Result<Vec<Attempt>, StoreError> {
        let halt_with_run = Halt::new(&self.runner.engine.stop);
        let first_number = self.attempts.last().map_or(1, |last| last.number + 1);
        let mut running = Vec::new();
        for (number, trial) in (first_number..).zip(trials) {
            let rack = self.run.rack_of(&trial.nodes[0]);
            let halt = rack
                .and_then(|rack| halts.get(rack))
                .unwrap_or(&halt_with_run);
            running.push(self.runner.run(number, trial, halt));
        }
        join_all(running).await.into_iter().collect()
    }
}

//! Takes the nodes through a playbook's stages, one after another.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tracing::{Instrument, debug, info_span};

use super::link::{NodeLink, NodeLinks};
use super::peers::Peers;
use super::rounds::{RackHalts, Rounds};
use super::trial::TrialRunner;
use super::{reboot, soak};
use crate::acceptance::{AcceptanceState, CohortTest};
use crate::config::stage::{Stage, Test};
use crate::engine::collect::Collection;
use crate::engine::shared::Engine;
use crate::facts::host::nvidia_smi;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::units::Seconds;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

/// How long the ranks of a test that has ended may take to leave the GPUs.
const RANKS_EXIT_TIME: Duration = Duration::from_secs(30);
/// Keys stay valid for this many times the estimate of their stages, plus the margin below.
const KEY_LIFETIME_FACTOR: f64 = 3.0;
const KEY_LIFETIME_MARGIN: Seconds = Seconds(4.0 * 3600.0);

/// A run in progress through its stages.
pub struct StageSequence<'a, 's> {
    pub engine: &'a Arc<Engine>,
    pub run: &'a Run,
    /// The run's folder.
    pub folder: &'a RunFolder,
    pub links: &'a NodeLinks,
    pub state: AcceptanceState<'s>,
    /// Whether keys are to be added, so that the nodes can log in to each other.
    pub add_keys: bool,
    /// Whether the nodes have been told about each other, for mpirun.
    pub are_peers_introduced: bool,
}

impl StageSequence<'_, '_> {
    /// Runs and judges each stage, until the last has ended or the run is stopped.
    pub async fn run_all(mut self) -> Result<(), StoreError> {
        let playbook = self.state.playbook;
        if playbook.tests_nodes() {
            // A node that cannot be held now is tried again by its first job, which reports it.
            let links = self
                .state
                .nodes()
                .filter_map(|node| self.links.get(&node.name));
            join_all(links.map(NodeLink::hold)).await;
        }
        for (index, stage) in playbook.stages.iter().enumerate() {
            if self.engine.stop.is_cancelled() {
                break;
            }
            let remaining = &playbook.stages[index..];
            self.engine.emit(Event::StageBegan {
                name: stage.name.clone(),
                number: index + 1,
                of: playbook.stages.len(),
                left: self.estimate(remaining),
            });
            let span = info_span!("stage", stage = %stage.name, test = %stage.test);
            if self
                .run_stage(stage, remaining)
                .instrument(span.clone())
                .await?
                .is_break()
            {
                break;
            }
            self.withdraw_keys_unless_needed(&remaining[1..]).await;
            span.in_scope(|| self.judge_stage(stage))?;
        }
        Ok(())
    }

    /// Does what remains of a stage. `remaining` are this stage and those after it.
    ///
    /// It breaks off, with nothing run, if someone else has started to use a node's GPUs.
    async fn run_stage(
        &mut self,
        stage: &Stage,
        remaining: &[Stage],
    ) -> Result<ControlFlow<()>, StoreError> {
        let folder = self.folder.stage(stage);
        let tests = self.state.tests(stage);
        let rounds = Rounds {
            run: self.run,
            runner: TrialRunner {
                engine: self.engine,
                links: self.links,
                stage: &stage.name,
                folder: &folder,
            },
            tests: &tests,
            attempts: folder.attempts()?,
        };
        let has_trials = !rounds.next_trials().is_empty();
        debug!(
            cohorts = tests.len(),
            saved_attempts = rounds.attempts.len(),
            has_trials,
            "beginning the stage"
        );
        if has_trials && !self.confirm_gpus_are_free().await {
            return Ok(ControlFlow::Break(()));
        }
        let mut peers = None;
        if has_trials && self.needs_peer_logins(stage) {
            peers = Some(self.peers(remaining));
        }
        if let Some(peers) = &peers
            && !self.are_peers_introduced
        {
            peers.introduce().await;
        }

        match stage.test {
            Test::Preflight => {
                if self.state.reads_devices(stage) {
                    self.engine
                        .collect(Collection::new(self.run.clone(), folder.clone()))
                        .await?;
                }
            }
            Test::ThermalSoak => soak::run(self.engine, rounds).await?,
            Test::Reboot => {
                for test in &tests {
                    reboot::run(self.engine, self.links, &folder, test).await?;
                }
            }
            Test::Other(_) => rounds.run_all(&RackHalts::new(), peers.as_ref()).await?,
        }
        self.are_peers_introduced |= peers.is_some();
        Ok(ControlFlow::Continue(()))
    }

    /// Judges a stage from its saved files, just as a later report will.
    fn judge_stage(&mut self, stage: &Stage) -> Result<(), StoreError> {
        let record = tokio::task::block_in_place(|| self.folder.stage_record(self.run, stage))?;
        self.state.add_stage(stage, record);
        if let Some(report) = self.state.latest() {
            debug!(status = %report.status, tally = %report.tally, "judged the stage");
            self.engine.emit(Event::StageEnded(report.clone()));
        }
        Ok(())
    }

    /// How long some stages take when nothing is wrong.
    fn estimate(&self, stages: &[Stage]) -> Seconds {
        Seconds(
            stages
                .iter()
                .map(|stage| self.state.estimate(stage).0)
                .sum(),
        )
    }

    fn needs_peer_logins(&self, stage: &Stage) -> bool {
        self.state
            .tests(stage)
            .iter()
            .any(CohortTest::needs_peer_logins)
    }

    /// The nodes that mpirun launches on, with keys that outlast the last of the `remaining` stages
    /// to need them.
    fn peers(&self, remaining: &[Stage]) -> Peers<'_> {
        let peers = Peers::new(self.engine, self.links, &self.state);
        if !self.add_keys {
            return peers;
        }
        let last = remaining
            .iter()
            .rposition(|stage| self.needs_peer_logins(stage))
            .unwrap_or(0);
        let planned = self.estimate(&remaining[..=last]);
        peers.with_keys(Seconds(
            planned.0 * KEY_LIFETIME_FACTOR + KEY_LIFETIME_MARGIN.0,
        ))
    }

    /// Removes the keys from the nodes as soon as none of the `later` stages needs them.
    async fn withdraw_keys_unless_needed(&mut self, later: &[Stage]) {
        if !self.are_peers_introduced || later.iter().any(|stage| self.needs_peer_logins(stage)) {
            return;
        }
        self.are_peers_introduced = false;
        if self.add_keys {
            Peers::new(self.engine, self.links, &self.state)
                .withdraw_keys()
                .await;
        }
    }

    /// Stops the run, and returns false, if someone has begun to use a node's GPUs since the
    /// survey.
    async fn confirm_gpus_are_free(&self) -> bool {
        let busy = busy_nodes(self.links, &self.state).await;
        if busy.is_empty() {
            return true;
        }
        debug!(devices = %fold(&busy), "GPUs are busy; waiting in case it is our own last test");
        let pause = tokio::time::sleep(self.engine.paced(RANKS_EXIT_TIME));
        self.engine.unless_interrupted(pause).await;

        let busy = busy_nodes(self.links, &self.state).await;
        if busy.is_empty() {
            return true;
        }
        let note = format!(
            "The GPUs of {} are busy. Drain them, and resume the run.",
            fold(&busy)
        );
        self.engine.emit(Event::Note(note));
        self.engine.stop.cancel();
        false
    }
}

/// The nodes that are still in and have a process on a GPU. One that cannot be asked is not listed.
pub async fn busy_nodes(links: &NodeLinks, state: &AcceptanceState<'_>) -> Vec<Name> {
    let answers = state.nodes().map(|node| async {
        let link = links.get(&node.name)?;
        let outputs = link.run(&[nvidia_smi::PROBE.script.into()]).await.ok()?;
        nvidia_smi::shows_work(&outputs[0].stdout).then(|| node.name.clone())
    });
    join_all(answers).await.into_iter().flatten().collect()
}

//! Takes the nodes through a playbook's stages, one after another.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures::future::join_all;
use tracing::{Instrument, debug, info_span};

use super::halt::Halt;
use super::leak_watch::LeakWatch;
use super::link::{NodeLink, NodeLinks};
use super::peers::Peers;
use super::readings::{NodeLook, NodeReader};
use super::reboot;
use super::rounds::{RackHalts, Rounds};
use super::trial::TrialRunner;
use super::watcher::WatchedStage;
use crate::acceptance::watch::WatchScope;
use crate::acceptance::{AcceptanceState, CohortTest, StageRecord};
use crate::config::device::Device;
use crate::config::stage::{Stage, Test};
use crate::engine::collect::Collection;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::trial::Attempt;
use crate::model::units::Seconds;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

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
    pub reader: NodeReader<'a>,
    pub leak_watch: LeakWatch<'a>,
    /// Whether keys are to be added, so that the nodes can log in to each other.
    pub add_keys: bool,
    /// Whether the nodes have been told about each other, for mpirun.
    pub are_peers_introduced: bool,
}

impl<'a> StageSequence<'a, '_> {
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
    /// It breaks off, with nothing run, if someone else has started to use a node.
    async fn run_stage(
        &mut self,
        stage: &Stage,
        remaining: &[Stage],
    ) -> Result<ControlFlow<()>, StoreError> {
        match stage.test {
            Test::Preflight => {
                if self.state.reads_devices(stage) {
                    self.reader.start_afresh();
                    let collection = Collection::new(self.run.clone(), self.folder.stage(stage));
                    self.engine.collect(collection).await?;
                }
                Ok(ControlFlow::Continue(()))
            }
            Test::Reboot => self.run_reboots(stage).await,
            Test::ThermalSoak | Test::PulsedSoak | Test::Other(_) => {
                self.run_load(stage, remaining).await
            }
        }
    }

    async fn run_reboots(&mut self, stage: &Stage) -> Result<ControlFlow<()>, StoreError> {
        let folder = self.folder.stage(stage);
        self.withhold(stage)?;
        let mut to_cycle = HashSet::new();
        for test in self.state.tests(stage) {
            to_cycle.extend(reboot::nodes_to_cycle(&folder, &test)?);
        }
        let devices = self.devices(&to_cycle);
        if self
            .reader
            .look_before(stage, &folder, &devices)
            .await?
            .is_none()
        {
            return Ok(ControlFlow::Break(()));
        }
        self.withhold(stage)?;
        self.reader.start_afresh();
        for test in self.state.tests(stage) {
            let untargeted = self.leak_watch.untargeted();
            reboot::run(self.engine, self.links, &folder, &test, untargeted).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Loads the nodes that are free and whose racks are dry, and reads their errors round that.
    async fn run_load(
        &mut self,
        stage: &Stage,
        remaining: &[Stage],
    ) -> Result<ControlFlow<()>, StoreError> {
        let folder = self.folder.stage(stage);
        let attempts = self.withhold(stage)?;
        let mut to_load = self.nodes_to_load(stage, &attempts)?;
        let devices = self.devices(&to_load);
        debug!(
            nodes = devices.len(),
            saved_attempts = attempts.len(),
            "beginning the stage"
        );
        let Some(looks) = self.reader.look_before(stage, &folder, &devices).await? else {
            return Ok(ControlFlow::Break(()));
        };

        let mut halts = RackHalts::new();
        for device in &devices {
            halts
                .entry(&device.rack)
                .or_insert_with(|| Halt::new(&self.engine.stop));
        }
        let watched = WatchedStage {
            engine: self.engine,
            run: self.run,
            folder: &folder,
            scope: WatchScope::of(&stage.test),
        };
        let mut watch = self.leak_watch.begin(watched, &halts, &self.state).await?;
        if !looks.iter().all(NodeLook::is_free) || halts.values().any(Halt::is_triggered) {
            self.withhold(stage)?;
            to_load = self.nodes_to_load(stage, &attempts)?;
        }

        let mut in_slurm = Vec::new();
        for look in looks
            .into_iter()
            .filter(|look| to_load.contains(&look.device.name))
        {
            self.reader.save_before(stage, &folder, &look, &attempts)?;
            if look.is_in_slurm {
                in_slurm.push(look.device);
            }
        }
        if !to_load.is_empty() {
            watch
                .during(self.run_trials(stage, remaining, attempts, &halts, &in_slurm))
                .await?;
        }
        self.leak_watch.end(watch);
        self.reader.save_after(&folder).await?;
        Ok(ControlFlow::Continue(()))
    }

    /// Runs a stage's trials, carrying on from `attempts`. Slurm lists the nodes `in_slurm`.
    async fn run_trials(
        &mut self,
        stage: &Stage,
        remaining: &[Stage],
        attempts: Vec<Attempt>,
        halts: &RackHalts<'_>,
        in_slurm: &[&Device],
    ) -> Result<(), StoreError> {
        let mut peers = None;
        if self.needs_peer_logins(stage) {
            peers = Some(self.peers(remaining));
        }
        if let Some(peers) = &peers
            && !self.are_peers_introduced
        {
            peers.introduce().await;
        }
        let folder = self.folder.stage(stage);
        let rounds = Rounds {
            run: self.run,
            folder: self.folder,
            stage,
            reader: &self.reader,
            in_slurm,
            runner: TrialRunner::new(self.engine, self.links, &stage.name, &folder),
            tests: &self.state.tests(stage),
            attempts,
        };
        rounds.run_all(halts, peers.as_ref()).await?;
        self.are_peers_introduced |= peers.is_some();
        Ok(())
    }

    /// Drops the nodes that the stage's guards have kept out so far, and returns its attempts.
    fn withhold(&mut self, stage: &Stage) -> Result<Vec<Attempt>, StoreError> {
        let attempts = self.folder.stage(stage).attempts_to_hold(stage)?;
        let withhold = |record: &StageRecord| self.state.withhold(stage, record);
        self.folder
            .with_record_of(self.run, stage, &attempts, withhold)?;
        Ok(attempts)
    }

    /// The nodes that may get load in what remains of a stage.
    fn nodes_to_load(
        &self,
        stage: &Stage,
        attempts: &[Attempt],
    ) -> Result<HashSet<Name>, StoreError> {
        let to_load = |record: &StageRecord| self.state.nodes_to_load(stage, record);
        self.folder
            .with_record_of(self.run, stage, attempts, to_load)
    }

    /// The run's devices that have these names.
    fn devices(&self, names: &HashSet<Name>) -> Vec<&'a Device> {
        let devices = self.run.devices.iter();
        devices
            .filter(|device| names.contains(&device.name))
            .collect()
    }

    /// Judges a stage from its saved files, just as a later report will.
    fn judge_stage(&mut self, stage: &Stage) -> Result<(), StoreError> {
        let judge = |record: &StageRecord| self.state.add_stage(stage, record);
        tokio::task::block_in_place(|| self.folder.with_stage_record(self.run, stage, judge))?;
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
}

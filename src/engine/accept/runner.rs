//! The steps of an acceptance run, from the survey of its nodes to their release.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info_span};

use super::leak_watch::LeakWatch;
use super::link::{NodeLink, NodeLinks};
use super::peers::Peers;
use super::program_start::try_programs;
use super::readings::{NodeReader, describe_busy};
use super::stages::StageSequence;
use super::trial::TrialRunner;
use crate::acceptance::watch_list::WatchList;
use crate::acceptance::{self, AcceptanceState, WHO};
use crate::config::stage::Stage;
use crate::engine::collect::Collection;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::name::Role;
use crate::run::{Acceptance, Run};
use crate::store::{RunFolder, SURVEY_CHECKS, StoreError};

/// How many heartbeats are sent in the time that a node will go on without one.
const HEARTBEATS_PER_GRACE: f64 = 5.0;

/// Drives one acceptance run.
///
/// The caller first ends whatever an earlier process left running, then surveys the nodes and gets
/// the user's consent, and then runs the stages.
pub struct AcceptanceRunner<'a> {
    engine: Arc<Engine>,
    run: &'a Run,
    acceptance: &'a Acceptance,
    folder: &'a RunFolder,
    links: NodeLinks,
}

impl<'a> AcceptanceRunner<'a> {
    /// Connects to nothing yet. `acceptance` and `folder` are the run's own.
    pub fn new(
        engine: Arc<Engine>,
        run: &'a Run,
        acceptance: &'a Acceptance,
        folder: &'a RunFolder,
    ) -> Self {
        let grace = Duration::from_secs_f64(acceptance.playbook.heartbeat.0);
        let mut links = NodeLinks::new();
        for device in &run.devices {
            if device.role == Role::Compute && device.ssh.is_some() {
                links.insert(
                    device.name.clone(),
                    NodeLink::new(engine.clone(), device, &run.id, grace),
                );
            }
        }
        Self {
            engine,
            run,
            acceptance,
            folder,
            links,
        }
    }

    /// Ends the jobs that an earlier process left running, and keeps what they printed meanwhile.
    pub async fn take_over(&self) -> Result<(), StoreError> {
        for stage in &self.acceptance.playbook.stages {
            let span = info_span!("stage", stage = %stage.name, test = %stage.test);
            self.take_over_stage(stage).instrument(span).await?;
        }
        Ok(())
    }

    async fn take_over_stage(&self, stage: &Stage) -> Result<(), StoreError> {
        let folder = self.folder.stage(stage);
        let runner = TrialRunner::new(&self.engine, &self.links, &stage.name, &folder);
        let mut endings = Vec::new();
        for number in folder.attempt_numbers()? {
            let mut attempt = folder.attempt_without_parts(number)?;
            // An attempt that was carried over from another run left nothing of this one behind.
            if attempt.from_run.is_none() {
                for link in attempt
                    .trial
                    .nodes
                    .iter()
                    .filter_map(|node| self.links.get(node))
                {
                    link.require_release();
                }
            }
            if attempt.outputs.iter().any(|output| output.end.is_none()) {
                // They are all ended at once, and a file may have a whole day's output in it.
                for (job, output) in attempt.outputs.iter_mut().enumerate() {
                    folder.set_output_aside(number, job, output)?;
                }
                endings.push(runner.end_abandoned(attempt));
            }
        }
        for ended in join_all(endings).await {
            ended?;
        }
        Ok(())
    }

    /// Looks at the nodes, changes nothing on them, and returns the state before the first stage.
    pub async fn survey(&self) -> Result<AcceptanceState<'a>, StoreError> {
        let playbook = &self.acceptance.playbook;
        if playbook.tests_nodes() {
            let mut collection = Collection::new(
                self.run.narrowed(SURVEY_CHECKS),
                self.folder.survey_folder(),
            );
            collection.commands = acceptance::survey(playbook);
            self.engine.collect(collection).await?;
            // The first edition's runs keep the nodes that they began with.
            if !self.run.edition.is_first() {
                let found = self.state_from_survey()?;
                try_programs(&self.engine, self.run, &found, &self.folder.survey_folder()).await?;
            }
        }
        self.state_from_survey()
    }

    fn state_from_survey(&self) -> Result<AcceptanceState<'a>, StoreError> {
        let surveyed = self.folder.surveyed(self.run)?;
        Ok(AcceptanceState::new(
            self.run,
            self.acceptance,
            Some(&surveyed),
        ))
    }

    /// Reads the nodes again for a run that is resumed, since a part may have been replaced.
    ///
    /// If someone is using any node that is still in, it returns sentences that say who.
    pub async fn survey_again(
        &self,
        state: &AcceptanceState<'_>,
    ) -> Result<Option<String>, StoreError> {
        let run = self.run.narrowed(SURVEY_CHECKS);
        let folder = self.folder.resume_survey_folder();
        folder.clone().discard()?;
        let mut collection = Collection::new(run.clone(), folder.clone());
        collection.commands = vec![(WHO.0, WHO.1.into())];
        self.engine.collect(collection).await?;

        // A node that may or may not be in use is left to the look before its next stage.
        let mut busy = Vec::new();
        for device in state.nodes().filter_map(|node| self.run.device(&node.name)) {
            let observed = folder.observe(&run, device)?;
            if let Ok(host) = observed.host()
                && let Ok(Some(occupant)) = acceptance::workload(host, true)
                && !occupant.is_leaving()
            {
                busy.push((&device.name, occupant));
            }
        }
        Ok((!busy.is_empty()).then(|| describe_busy(&busy)))
    }

    /// Whether keys must be added before mpirun can log in from one node to another.
    pub async fn lacks_keys(&self, state: &AcceptanceState<'_>) -> bool {
        let peers = Peers::new(&self.engine, &self.links, state);
        self.engine
            .unless_interrupted(peers.lack_keys())
            .await
            .unwrap_or(false)
    }

    /// Runs the stages with a heartbeat to every node, and then releases the nodes whatever
    /// happened.
    ///
    /// `add_keys` lets it add short-lived keys, so that the nodes can log in to each other.
    pub async fn run_stages(
        &self,
        state: AcceptanceState<'_>,
        watch_list: &WatchList,
        add_keys: bool,
    ) -> Result<(), StoreError> {
        let sequence = StageSequence {
            engine: &self.engine,
            run: self.run,
            folder: self.folder,
            links: &self.links,
            state,
            reader: NodeReader::new(&self.engine, self.run, self.folder),
            leak_watch: LeakWatch::new(watch_list),
            add_keys,
            are_peers_introduced: false,
        };
        let stages_ended = CancellationToken::new();
        let stages = async {
            let _ends_the_heartbeats = stages_ended.clone().drop_guard();
            sequence.run_all().await
        };
        let heartbeats = self
            .links
            .values()
            .map(|link| self.send_heartbeats(link, &stages_ended));
        let (result, _) = tokio::join!(stages, join_all(heartbeats));
        self.release().await;
        result
    }

    async fn send_heartbeats(&self, link: &NodeLink, until: &CancellationToken) {
        let grace = self.acceptance.playbook.heartbeat.0;
        let pause = Duration::from_secs_f64(grace / HEARTBEATS_PER_GRACE);
        while until.run_until_cancelled(sleep(pause)).await.is_some() {
            link.send_heartbeat().await;
        }
    }

    /// Releases every node, since an earlier process may have held one that it had not yet used.
    ///
    /// Returns whether every node confirmed it.
    pub async fn abort(&self) -> bool {
        if self.acceptance.playbook.tests_nodes() {
            for link in self.links.values() {
                link.require_release();
            }
        }
        self.release().await
    }

    /// Removes all that this run has on the nodes, and returns whether every node confirmed it.
    pub async fn release(&self) -> bool {
        let releases = self
            .links
            .iter()
            .map(|(name, link)| async move { (name, link.release().await) });
        let grace = self.acceptance.playbook.heartbeat.in_words();
        let mut are_all_released = true;
        for (name, result) in join_all(releases).await {
            if let Err(why) = result {
                are_all_released = false;
                self.engine.emit(Event::Note(format!(
                    "{name} could not be released ({why}). \
                     If it is up, its load ends within {grace}."
                )));
            }
        }
        are_all_released
    }
}

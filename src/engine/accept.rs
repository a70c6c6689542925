//! Takes a run through its playbook. What is already saved is not done again, so this also resumes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use indexmap::IndexMap;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::peers::Peers;
use super::reboot::Rebooter;
use super::soak::Watcher;
use super::trial::{Halt, Runner};
use super::{Engine, Pass};
use crate::acceptance::{self, AcceptanceState, Cohort, Node, uses_mpirun};
use crate::config::playbook::{Stage, Test};
use crate::facts::host::nvidia_smi;
use crate::model::event::Event;
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::trial::{Attempt, JobEnd, Trial};
use crate::model::units::Seconds;
use crate::run::{Acceptance, Run};
use crate::store::{COUNTED, RunFolder, SURVEYED, StoreError};

const SETTLING: Duration = Duration::from_secs(30);

type Result<T> = std::result::Result<T, StoreError>;

pub struct Conductor<'a> {
    engine: Arc<Engine>,
    run: &'a Run,
    acceptance: &'a Acceptance,
    folder: &'a RunFolder,
    links: HashMap<Name, Link>,
}

impl<'a> Conductor<'a> {
    pub fn new(
        engine: Arc<Engine>,
        run: &'a Run,
        acceptance: &'a Acceptance,
        folder: &'a RunFolder,
    ) -> Self {
        let grace = Duration::from_secs_f64(acceptance.playbook.heartbeat.0);
        let nodes = run
            .devices
            .iter()
            .filter(|device| device.role == Role::Compute && device.ssh.is_some());
        let links = nodes
            .map(|device| {
                (
                    device.name.clone(),
                    Link::new(engine.clone(), device, &run.id, grace),
                )
            })
            .collect();
        Self {
            engine,
            run,
            acceptance,
            folder,
            links,
        }
    }

    /// Looks at the nodes, and changes nothing on them.
    pub async fn survey(&self) -> Result<AcceptanceState<'a>> {
        if self.acceptance.playbook.tests_nodes() {
            let commands = acceptance::survey(&self.acceptance.playbook);
            self.engine
                .collect(Pass {
                    commands,
                    ..Pass::new(self.run.narrowed(SURVEYED), self.folder.ready())
                })
                .await?;
        }
        Ok(AcceptanceState::new(
            self.run,
            self.acceptance,
            Some(&self.folder.surveyed(self.run)?),
        ))
    }

    /// A part may have been replaced while the run was stopped.
    pub async fn look_again(&self) -> Result<()> {
        self.folder.resumed().discard()?;
        self.engine
            .collect(Pass::new(
                self.run.narrowed(SURVEYED),
                self.folder.resumed(),
            ))
            .await
            .map(drop)
    }

    /// The nodes of the stages that mpirun launches.
    fn peers<'p>(&'p self, ledger: &'p AcceptanceState<'_>) -> Peers<'p> {
        let cohorts = ledger
            .playbook
            .stages
            .iter()
            .flat_map(|stage| ledger.cohorts(stage))
            .filter(uses_mpirun);
        let nodes: IndexMap<&Name, &Node> = cohorts
            .flat_map(|cohort| cohort.nodes)
            .map(|node| (&node.name, node))
            .collect();
        Peers {
            links: &self.links,
            nodes: nodes.into_values().collect(),
        }
    }

    pub async fn lacks_keys(&self, ledger: &AcceptanceState<'_>) -> bool {
        self.engine
            .stop
            .run_until_cancelled(self.peers(ledger).lack_keys())
            .await
            == Some(true)
    }

    /// Ends what an earlier process left running, and keeps what it printed meanwhile.
    pub async fn take_over(&self) -> Result<()> {
        let halt = Halt::new(&self.engine.stop);
        halt.call(JobEnd::Interrupted);
        for stage in &self.acceptance.playbook.stages {
            let folder = &self.folder.stage(stage);
            let runner = Runner {
                engine: &self.engine,
                links: &self.links,
                stage: &stage.name,
                folder,
            };
            let attempts = folder.attempts()?;
            let used = attempts
                .iter()
                .filter(|attempt| attempt.from_run.is_none())
                .flat_map(|attempt| &attempt.trial.nodes);
            used.filter_map(|name| self.links.get(name))
                .for_each(Link::assume_touched);
            let left = attempts
                .into_iter()
                .filter(|attempt| attempt.outputs.iter().any(|output| output.end.is_none()));
            join_all(left.map(|attempt| runner.run(attempt, &halt, false)))
                .await
                .into_iter()
                .try_for_each(|ended| ended.map(drop))?;
        }
        Ok(())
    }

    /// Stops the run if someone has started to use a node's GPUs since the survey.
    async fn is_still_free(&self, ledger: &AcceptanceState<'_>) -> bool {
        if self.busy(ledger).await.is_empty() {
            return true;
        }
        // The ranks of our last test may still be on their way out.
        self.engine
            .stop
            .run_until_cancelled(tokio::time::sleep(self.engine.paced(SETTLING)))
            .await;
        let busy = self.busy(ledger).await;
        if !busy.is_empty() {
            self.engine.tell(Event::Note(format!(
                "The GPUs of {} are busy. Drain them, and resume the run.",
                fold(&busy)
            )));
            self.engine.stop.cancel();
        }
        busy.is_empty()
    }

    pub async fn busy(&self, ledger: &AcceptanceState<'_>) -> Vec<Name> {
        let asked = ledger
            .nodes()
            .filter_map(|node| Some((&node.name, self.links.get(&node.name)?)))
            .map(|(name, link)| async {
                let outputs = link.ask(&[nvidia_smi::PROBE.script.into()]).await.ok()?;
                nvidia_smi::shows_work(&outputs[0].stdout).then(|| name.clone())
            });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Runs the stages with a heartbeat to every node, and then lets the nodes go, whatever happened.
    pub async fn conduct(&self, ledger: AcceptanceState<'_>, add_keys: bool) -> Result<()> {
        let pause = Duration::from_secs_f64(self.acceptance.playbook.heartbeat.0 / 5.0);
        let done = CancellationToken::new();
        let beats = self.links.values().map(|link| async {
            while done
                .run_until_cancelled(tokio::time::sleep(pause))
                .await
                .is_some()
            {
                link.beat().await;
            }
        });
        let stages = async {
            let _ends_the_beats = done.clone().drop_guard();
            self.stages(ledger, add_keys).await
        };
        let (outcome, _) = tokio::join!(stages, join_all(beats));
        self.release().await;
        outcome
    }

    /// Releases every node, since an earlier process may have held one that it had not yet used.
    pub async fn abort(&self) -> bool {
        if self.acceptance.playbook.tests_nodes() {
            self.links.values().for_each(Link::assume_touched);
        }
        self.release().await
    }

    /// Whether every node confirmed it.
    pub async fn release(&self) -> bool {
        let released = join_all(
            self.links
                .iter()
                .map(|(name, link)| async move { Some((name, link.release().await.err()?)) }),
        )
        .await;
        for (name, why) in released.iter().flatten() {
            let wait = self.acceptance.playbook.heartbeat.in_words();
            self.engine.tell(Event::Note(format!(
                "{name} could not be released ({why}). If it is up, its load ends within {wait}."
            )));
        }
        released.iter().all(Option::is_none)
    }

    async fn stages(&self, mut ledger: AcceptanceState<'_>, add_keys: bool) -> Result<()> {
        let stages = &self.acceptance.playbook.stages;
        if self.acceptance.playbook.tests_nodes() {
            // One that cannot be held now is tried again by its first job, which reports it.
            join_all(
                ledger
                    .nodes()
                    .filter_map(|node| self.links.get(&node.name))
                    .map(Link::hold),
            )
            .await;
        }
        let mut is_introduced = false;
        for (index, stage) in stages.iter().enumerate() {
            if self.engine.stop.is_cancelled() {
                break;
            }
            let left = Seconds(
                stages[index..]
                    .iter()
                    .map(|stage| ledger.takes(stage).0)
                    .sum(),
            );
            self.engine.tell(Event::StageBegan {
                name: stage.name.clone(),
                number: index + 1,
                of: stages.len(),
                left,
            });
            let (cohorts, folder) = (ledger.cohorts(stage), self.folder.stage(stage));
            let attempts = folder.attempts()?;
            let needs_peers = |stage: &Stage| ledger.cohorts(stage).iter().any(uses_mpirun);
            let has_work = !next(&cohorts, &attempts).is_empty();
            if has_work && !self.is_still_free(&ledger).await {
                break;
            }
            let peers = (has_work && needs_peers(stage)).then(|| {
                let last = stages.iter().rposition(needs_peers).unwrap_or(index);
                let planned: f64 = stages[index..=last]
                    .iter()
                    .map(|stage| ledger.takes(stage).0)
                    .sum();
                (
                    self.peers(&ledger),
                    add_keys.then_some(Seconds(planned * 3.0 + 4.0 * 3600.0)),
                )
            });
            if let Some((peers, keys_for)) = peers.as_ref().filter(|_| !is_introduced) {
                self.introduce(peers, *keys_for).await;
                is_introduced = true;
            }
            match stage.test {
                Test::Preflight if ledger.is_stopped() || stage.settings(None).is_skipped() => {}
                Test::Preflight => {
                    _ = self
                        .engine
                        .collect(Pass::new(self.run.clone(), folder))
                        .await?
                }
                Test::ThermalSoak => self.soak(stage, &cohorts, attempts).await?,
                Test::Reboot => {
                    let rebooter = Rebooter {
                        engine: &self.engine,
                        run: self.run,
                        links: &self.links,
                        folder: &folder,
                    };
                    for cohort in &cohorts {
                        rebooter.cycle_all(cohort).await?;
                    }
                }
                _ => {
                    self.rounds(stage, &cohorts, attempts, &IndexMap::new(), peers)
                        .await?
                }
            }
            if is_introduced && !stages[index + 1..].iter().any(needs_peers) {
                is_introduced = false;
                if add_keys {
                    self.peers(&ledger).withdraw_keys().await;
                }
            }
            ledger.add(
                stage,
                tokio::task::block_in_place(|| self.folder.record(self.run, stage))?,
            );
            ledger
                .latest()
                .into_iter()
                .for_each(|ended| self.engine.tell(Event::StageEnded(ended.clone())));
        }
        Ok(())
    }

    async fn introduce(&self, peers: &Peers<'_>, keys_for: Option<Seconds>) {
        for (name, why) in peers.introduce(keys_for).await {
            self.engine.tell(Event::Note(format!(
                "{name} could not be set up for mpirun: {why}"
            )));
        }
    }

    /// `halts` are by rack. A trial in any other halts only with the run.
    async fn rounds(
        &self,
        stage: &Stage,
        cohorts: &[Cohort<'_>],
        mut attempts: Vec<Attempt>,
        halts: &IndexMap<&Name, Halt>,
        peers: Option<(Peers<'_>, Option<Seconds>)>,
    ) -> Result<()> {
        let (folder, usual) = (&self.folder.stage(stage), Halt::new(&self.engine.stop));
        let runner = Runner {
            engine: &self.engine,
            links: &self.links,
            stage: &stage.name,
            folder,
        };
        while !self.engine.stop.is_cancelled() {
            let trials = next(cohorts, &attempts);
            if trials.is_empty() {
                break;
            }
            if let Some((peers, keys_for)) = &peers
                && !peers.are_introduced().await
            {
                self.introduce(peers, *keys_for).await;
            }
            self.engine.tell(Event::RoundBegan {
                trials: trials.len(),
            });
            let first = attempts.last().map_or(1, |last| last.number + 1);
            let round = (first..).zip(trials).map(|(number, trial)| {
                let halt = self
                    .run
                    .rack_of(&trial.nodes[0])
                    .and_then(|rack| halts.get(rack))
                    .unwrap_or(&usual);
                runner.run(Attempt::new(number, Timestamp::now(), trial), halt, true)
            });
            attempts.extend(
                join_all(round)
                    .await
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        Ok(())
    }

    async fn soak(
        &self,
        stage: &Stage,
        cohorts: &[Cohort<'_>],
        attempts: Vec<Attempt>,
    ) -> Result<()> {
        let folder = &self.folder.stage(stage);
        let mut counted = self.run.narrowed(COUNTED);
        counted.devices.retain(|device| {
            cohorts
                .iter()
                .flat_map(|cohort| &cohort.nodes)
                .any(|node| node.name == device.name)
        });
        let count = |look| {
            self.engine.collect(Pass {
                probes: super::COUNTERS,
                ..Pass::new(counted.clone(), folder.part(look))
            })
        };
        let loaded: Vec<Name> = next(cohorts, &attempts)
            .into_iter()
            .flat_map(|trial| trial.nodes)
            .collect();
        loaded
            .iter()
            .try_for_each(|node| folder.part("after").forget(node, Via::Ssh))?;
        count("before").await?;

        let halts: IndexMap<&Name, Halt> = loaded
            .iter()
            .filter_map(|node| self.run.rack_of(node))
            .map(|rack| (rack, Halt::new(&self.engine.stop)))
            .collect();
        let watched = self.run.devices.iter().filter_map(|device| {
            Some(Watcher::new(
                &self.engine,
                self.run,
                device,
                halts.get(&device.rack)?,
                folder,
            ))
        });
        let mut watchers = watched.collect::<Result<Vec<_>>>()?;
        join_all(watchers.iter_mut().map(Watcher::prime))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let done = CancellationToken::new();
        let load = async {
            let _ends_the_watch = done.clone().drop_guard();
            self.rounds(stage, cohorts, attempts, &halts, None).await
        };
        let (loaded, watched) = tokio::join!(
            load,
            join_all(watchers.iter_mut().map(|watcher| watcher.follow(&done)))
        );
        loaded.and(watched.into_iter().collect::<Result<()>>())?;
        count("after").await.map(drop)
    }
}

fn next(cohorts: &[Cohort<'_>], attempts: &[Attempt]) -> Vec<Trial> {
    cohorts
        .iter()
        .flat_map(|cohort| cohort.next(attempts))
        .collect()
}

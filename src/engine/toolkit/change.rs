//! Plans a push or a removal of the toolkit, and carries it out on many nodes at once.

use std::collections::HashMap;

use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::copy::NodePush;
use super::shell::NodeShell;
use crate::acceptance::toolkit::{ToolkitLook, commands};
use crate::config::ConfigError;
use crate::config::device::Device;
use crate::config::toolkit::{Toolkit, ToolkitFile};
use crate::engine::shared::Engine;
use crate::model::SCHEMA;
use crate::model::arch::Arch;
use crate::model::event::Event;
use crate::model::evidence::{Failure, Via};
use crate::model::name::Name;
use crate::model::text::excerpt;
use crate::plan::journal::{JournalEntry, JournalEvent, PreWriteState, ToolkitAction};
use crate::plan::toolkit::{ToolkitPlan, ToolkitStep, Upload, file_to_push};
use crate::plan::{ChangeOutcome, ChangeStatus};
use crate::run::Run;
use crate::store::StoreError;
use crate::store::operator_name;

/// How many nodes are written to at once. They share this machine's link, so more would only make
/// each slower, and use more memory.
const MOST_AT_ONCE: usize = 32;
/// Removing is given as long as work on a toolkit of this size, since its own is not known.
const LARGE_TOOLKIT_BYTES: u64 = 10 << 30;

/// Changes the toolkit on the nodes of a run.
pub struct ToolkitChanger<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    pub toolkit: &'a Toolkit,
}

impl ToolkitChanger<'_> {
    /// Looks at the nodes, and plans a push to those that lack the toolkit. It fails if a file that
    /// must be sent is not on this machine with the right hash.
    pub async fn plan_push(&self, nodes: &[&Device]) -> Result<ToolkitPlan, ConfigError> {
        let mut plan = ToolkitPlan::new(self.run, ToolkitAction::Push);
        let mut uploads: HashMap<Arch, Upload> = HashMap::new();
        for (name, look) in self.look_at_all(nodes, &mut plan).await {
            let wanted = look.and_then(|look| {
                let file = file_to_push(self.toolkit, &look, &self.run.id)?;
                Ok((file, look))
            });
            let step = match wanted {
                Ok((file, look)) => {
                    let upload = match uploads.get(&file.arch) {
                        Some(upload) => upload.clone(),
                        None => self.verify_here(file).await?,
                    };
                    uploads.insert(file.arch, upload.clone());
                    ToolkitStep::push(name, self.toolkit, &look, upload)
                }
                Err(outcome) => ToolkitStep::ended(name, outcome),
            };
            plan.devices.push(step);
        }
        Ok(plan)
    }

    /// Looks at the nodes, and plans to remove what bringup has pushed to them.
    pub async fn plan_removal(&self, nodes: &[&Device]) -> ToolkitPlan {
        let mut plan = ToolkitPlan::new(self.run, ToolkitAction::Remove);
        for (name, look) in self.look_at_all(nodes, &mut plan).await {
            plan.devices.push(match look {
                Ok(look) => ToolkitStep::remove(name, self.toolkit, &look, &self.run.id),
                Err(outcome) => ToolkitStep::ended(name, outcome),
            });
        }
        plan
    }

    /// Marks the plan as simulated if any node says that it is.
    async fn look_at_all<'n>(
        &self,
        nodes: &[&'n Device],
        plan: &mut ToolkitPlan,
    ) -> Vec<(&'n Name, Result<ToolkitLook, ChangeOutcome>)> {
        let looks = nodes
            .iter()
            .map(|device| self.engine.unless_stopped(Via::Ssh, self.look_at(device)));
        let mut results = Vec::new();
        for (device, result) in nodes.iter().zip(join_all(looks).await) {
            plan.simulated |= matches!(result, Ok((_, true)));
            let look = result.map(|(look, _)| look);
            results.push((&device.name, look.map_err(ChangeOutcome::from)));
        }
        results
    }

    /// What a node has, and whether it is simulated.
    async fn look_at(&self, device: &Device) -> Result<(ToolkitLook, bool), Failure> {
        let _turn = self.engine.turns.take().await;
        let shell = NodeShell::open(self.engine, device).await?;
        let look = shell.look(self.toolkit).await;
        let is_simulated = shell.connection.simulated;
        shell.connection.close().await;
        Ok((look?, is_simulated))
    }

    /// Reads the whole file, so that a wrong one is found before it is sent to every node.
    async fn verify_here(&self, file: &ToolkitFile) -> Result<Upload, ConfigError> {
        let note = format!("Checking the sha256 of {}", file.name());
        self.engine.emit(Event::Note(note));
        let to_read = file.clone();
        let size = match tokio::task::spawn_blocking(move || to_read.verify()).await {
            Ok(size) => size?,
            Err(panic) => return Err(ConfigError::new(file.path.display(), panic.to_string())),
        };
        Ok(Upload {
            file: file.clone(),
            size,
        })
    }

    /// Makes the plan's writes, and puts each node's outcome in the plan.
    pub async fn carry_out(&self, plan: &mut ToolkitPlan) -> Result<(), StoreError> {
        let trials = plan.planned().count();
        self.engine.emit(Event::RoundBegan { trials });
        let change = async |step: &ToolkitStep| {
            if !step.is_planned() {
                return Ok(step.outcome.clone());
            }
            let outcome = self.change_node(plan, step).await;
            self.engine.emit(Event::TrialEnded);
            // Nothing is written that cannot be journalled.
            outcome.inspect_err(|_| self.engine.stop.cancel())
        };
        let numbered = stream::iter(plan.devices.iter().enumerate())
            .map(async |(index, step)| (index, change(step).await));
        let outcomes: Vec<_> = numbered.buffer_unordered(MOST_AT_ONCE).collect().await;
        for (index, outcome) in outcomes {
            plan.devices[index].outcome = outcome?;
        }
        Ok(())
    }

    async fn change_node(
        &self,
        plan: &ToolkitPlan,
        step: &ToolkitStep,
    ) -> Result<ChangeOutcome, StoreError> {
        let turn = self.engine.unless_interrupted(self.engine.turns.take());
        let (Some(_turn), Some(device)) = (turn.await, self.run.device(&step.name)) else {
            return Ok(ChangeOutcome::interrupted());
        };
        let journal = self.engine.store.journal(&step.name);
        let Some(_claim) = journal.claim()? else {
            return Ok(ChangeOutcome::refused(
                "another bringup is changing it",
                "wait for that command to end",
            ));
        };
        let record = |event| {
            journal.append(&JournalEntry {
                schema: SCHEMA,
                at: Timestamp::now(),
                who: operator_name(),
                change: plan.change.clone(),
                event,
            })
        };
        record(JournalEvent::Began {
            command: plan.command.clone(),
            rollout: plan.change.clone(),
            serial: None,
            simulated: plan.simulated,
            goals: Vec::new(),
        })?;
        let request = match &step.upload {
            Some(upload) => format!("ssh: the file with sha256 {}", upload.file.sha256),
            None => "ssh".into(),
        };
        record(JournalEvent::Sending {
            step: 0,
            what: step.what.clone().unwrap_or_default(),
            request,
            pre_write_state: PreWriteState::default(),
        })?;

        let written = self.engine.unless_interrupted(self.write(device, step));
        let outcome = written.await.unwrap_or_else(ChangeOutcome::interrupted);
        record(JournalEvent::Ended(outcome.clone()))?;
        Ok(outcome)
    }

    async fn write(&self, device: &Device, step: &ToolkitStep) -> ChangeOutcome {
        let Some(upload) = &step.upload else {
            return self.remove(device).await.unwrap_or_else(Into::into);
        };
        let push = NodePush {
            engine: self.engine,
            device,
            toolkit: self.toolkit,
            upload,
        };
        push.run().await
    }

    async fn remove(&self, device: &Device) -> Result<ChangeOutcome, Failure> {
        let shell = NodeShell::open(self.engine, device).await?;
        let deadline = self.engine.timeouts.work_on_files(LARGE_TOOLKIT_BYTES);
        let output = shell.run(&commands::remove(self.toolkit), deadline).await?;
        let look = shell.look(self.toolkit).await?;
        shell.connection.close().await;
        if output.status != 0 || !look.pieces.is_empty() {
            return Ok(ChangeOutcome::failed(
                format!("some of it is left: {}", excerpt(&output.stderr)),
                format!("remove {} by hand", self.toolkit.folder),
            ));
        }
        Ok(ChangeStatus::Done.into())
    }
}

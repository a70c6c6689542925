//! From the targets to a plan. This takes the devices' locks and reads them, and writes to none.

use futures::future::join_all;
use indexmap::IndexSet;
use tracing::{Instrument, debug, info_span};

use super::changer::Changer;
use super::session::BmcSession;
use super::wait::PollTimer;
use crate::config::catalogue::FirmwareFile;
use crate::config::device::Device;
use crate::model::name::Name;
use crate::model::reading::Reading;
use crate::plan::comeback::{COMEBACK_TIMEOUTS, awaited_for_resuming, not_yet_shown};
use crate::plan::firmware::possible_set;
use crate::plan::journal::ChangeHistory;
use crate::plan::{
    ChangeOutcome, ChangePlan, ChangeStatus, DevicePlan, DeviceSnapshot, Intent, LookPurpose,
    change_that_restarted_bmc, is_transient, may_have_taken_bmc_away,
};
use crate::store::{Claim, StoreError};

/// A plan that has not yet been arranged in waves, with the locks on its devices.
pub struct DraftPlan {
    pub plan: ChangePlan,
    /// Each device's earlier changes, in the order of the plan's devices.
    pub histories: Vec<ChangeHistory>,
    /// No other bringup can change the devices until these are dropped.
    _locks: Vec<Claim>,
}

/// What came of one look at a device in order to plan it.
enum Planning {
    Done(Box<DevicePlan>),
    /// The BMC is still starting, as the text says.
    Awaits(String),
}

impl Changer<'_> {
    /// Locks and reads the `targets`, and plans the change for each of them.
    ///
    /// `others` are the other devices of the targets' racks, less those that were excluded. A dry
    /// run takes no lock.
    pub async fn draft(
        &self,
        targets: &[&Device],
        others: &[&Device],
        is_dry_run: bool,
    ) -> Result<DraftPlan, StoreError> {
        // The emergency stop does not wait for another bringup.
        let takes_locks = !is_dry_run && !self.request.is_forced_off();
        let mut locks = Vec::new();
        let mut locked_by_others = IndexSet::new();
        let mut histories = Vec::new();
        for device in targets {
            if takes_locks {
                match self.engine.store.journal(&device.name).claim()? {
                    Some(lock) => locks.push(lock),
                    None => {
                        locked_by_others.insert(&device.name);
                    }
                }
            }
            histories.push(self.read_history(device)?);
        }

        let rollout = ChangeHistory::latest_rollout(&histories);
        let plan_target = async |(device, history): (&&Device, &ChangeHistory)| {
            if locked_by_others.contains(&device.name) {
                return DevicePlan::locked(device, self.request, history, rollout);
            }
            self.plan_device(device, history, rollout).await
        };
        let device_plans = join_all(targets.iter().zip(&histories).map(plan_target)).await;

        let mut plan = ChangePlan::new(self.request, device_plans);
        self.refuse_aliases(&mut plan).await;
        plan.spare_finished_devices(self.request, &histories);
        self.consult_neighbours(&mut plan).await;
        self.consult_cooling(&mut plan).await;
        if self.request.is_firmware() {
            self.verify_packages(&mut plan).await;
            let untargeted = self.plan_untargeted(&plan, others, rollout).await?;
            plan.keep_sets_whole(&untargeted);
            plan.join_rollout(&histories);
        }
        plan.note_untried_vendors();
        Ok(DraftPlan {
            plan,
            histories,
            _locks: locks,
        })
    }

    /// Reads a device's journal. The emergency stop goes ahead without one that cannot be read.
    fn read_history(&self, device: &Device) -> Result<ChangeHistory, StoreError> {
        match self.engine.store.journal(&device.name).entries() {
            Ok(entries) => Ok(ChangeHistory::new(&entries)),
            Err(_) if self.request.is_forced_off() => Ok(ChangeHistory::default()),
            Err(error) => Err(error),
        }
    }

    /// Plans those of `others` that may need a coupled set which `plan` starts in their rack. These
    /// plans are never carried out; they only show who would be left behind.
    async fn plan_untargeted(
        &self,
        plan: &ChangePlan,
        others: &[&Device],
        rollout: Option<&str>,
    ) -> Result<Vec<DevicePlan>, StoreError> {
        let racks = plan.coupled_racks();
        let mut candidates = Vec::new();
        for device in others.iter().filter(|device| racks.contains(&device.rack)) {
            let history = self.read_history(device)?;
            if possible_set(self.request, device, &history, rollout).is_some() {
                candidates.push((device, history));
            }
        }
        let plans = candidates
            .iter()
            .map(|(device, history)| self.plan_device(device, history, rollout));
        Ok(join_all(plans).await)
    }

    /// Reads one device, and makes its plan. `rollout` is the update that a rollback undoes.
    pub(super) async fn plan_device(
        &self,
        device: &Device,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> DevicePlan {
        let _turn = self.engine.turns.take().await;
        let span = info_span!("plan", device = %device.name);
        let planning = async {
            if self.request.intent == Intent::Password {
                return self.plan_password(device, history).await;
            }
            let planned = self.with_session(device, None, async |session| {
                self.look_and_plan(session, history, rollout).await
            });
            planned.await.unwrap_or_else(|outcome| {
                DevicePlan::unread(device, outcome, self.request, history, rollout)
            })
        };
        let plan = planning.instrument(span.clone()).await;
        debug!(
            parent: &span,
            status = %plan.outcome.status,
            steps = plan.steps.len(),
            steps_done = plan.next,
            resumes = plan.resumes,
            "planned"
        );
        plan
    }

    /// Plans a device from one look. It waits for a BMC that an earlier run may have restarted,
    /// until that answers and shows all that it did before.
    async fn look_and_plan(
        &self,
        session: &mut BmcSession<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Result<DevicePlan, ChangeOutcome> {
        let may_be_away = may_have_taken_bmc_away(self.request, history);
        let restart = change_that_restarted_bmc(self.request, history);
        let limit = self.timeouts().0 * COMEBACK_TIMEOUTS;
        // A run that was not killed may have ended for a wrong password, and used up its tries.
        if restart.is_some_and(|(change, age)| change.ended.is_none() && age < limit) {
            session.trust_password().await;
        }
        let mut timer = PollTimer::new(self.engine);
        loop {
            let elapsed = timer.elapsed();
            let recent_restart = restart.filter(|(_, age)| *age + elapsed < limit);
            let question = |snapshot: &DeviceSnapshot<'_>| {
                if let Some((change, _)) = recent_restart
                    && let Some(missing) = awaited_for_resuming(change, snapshot)?
                {
                    return Ok(Planning::Awaits(not_yet_shown(&missing)));
                }
                let plan = DevicePlan::plan(snapshot, history, rollout);
                if recent_restart.is_some() && plan.outcome.status == ChangeStatus::Unknown {
                    return Ok(Planning::Awaits(plan.outcome.reason().into()));
                }
                Ok::<_, ChangeOutcome>(Planning::Done(Box::new(plan)))
            };
            let may_come_back = (may_be_away && elapsed < limit) || recent_restart.is_some();
            let shows = match session.look(LookPurpose::Planning, question).await {
                Ok(planning) => match planning? {
                    Planning::Done(mut plan) => {
                        plan.is_simulated = session.is_simulated();
                        plan.marks.certificate = session.certificate();
                        return Ok(*plan);
                    }
                    Planning::Awaits(shows) => format!("waiting, since {shows}"),
                },
                Err(failure) if may_come_back && is_transient(&failure) => {
                    "waiting for the BMC to come back".into()
                }
                Err(failure) => return Err(failure.into()),
            };
            debug!(
                ?shows,
                ?elapsed,
                "waiting for the BMC, which an earlier run's write may have restarted"
            );
            self.show_status(session.device, shows);
            timer.pause().await?;
        }
    }

    /// Asks `question` of each device, and changes nothing.
    ///
    /// The answers are in the order of `devices`. With each is whether its BMC is simulated.
    pub async fn read<T>(
        &self,
        devices: &[&Device],
        purpose: LookPurpose<'_>,
        question: impl Fn(&DeviceSnapshot<'_>) -> Reading<T>,
    ) -> Vec<(Result<T, ChangeOutcome>, bool)> {
        let read_device = async |device: &&Device| {
            let _turn = self.engine.turns.take().await;
            let mut is_simulated = false;
            let reading = self.with_session(device, None, async |session| {
                let look = session.look(purpose, &question).await;
                is_simulated = session.is_simulated();
                let answer = look?;
                Ok(answer?)
            });
            let span = info_span!("read", device = %device.name);
            let answer = reading.instrument(span).await;
            (answer, is_simulated)
        };
        join_all(devices.iter().map(read_device)).await
    }

    /// The files that `plan` flashes, each once.
    pub fn images(&self, plan: &ChangePlan) -> Vec<FirmwareFile> {
        let names: IndexSet<&Name> = plan.planned().flat_map(DevicePlan::packages).collect();
        names
            .into_iter()
            .filter_map(|name| self.request.catalogue.package(name))
            .filter_map(|package| package.firmware_file.clone())
            .collect()
    }

    /// Checks each file that `plan` flashes against its sum.
    ///
    /// One bad file shows that the catalogue cannot be trusted, and so refuses every device.
    async fn verify_packages(&self, plan: &mut ChangePlan) {
        let mut problems = Vec::new();
        for image in self.images(plan) {
            match tokio::task::spawn_blocking(move || image.verify()).await {
                Ok(Ok(_)) => {}
                Ok(Err(problem)) => problems.push(problem),
                Err(panic) => problems.push(panic.to_string()),
            }
        }
        if !problems.is_empty() {
            plan.stop_all(&ChangeOutcome::refused(
                problems.join("; "),
                "fetch the package again, or correct the catalogue",
            ));
        }

        let catalogue = self.request.catalogue;
        if catalogue.is_example {
            let label = &catalogue.label;
            let refusal = ChangeOutcome::refused(
                format!("{label} is an example, and its files are not firmware"),
                "write a catalogue of your vendor's packages",
            );
            plan.stop_where(|device| !device.is_simulated, &refusal);
        }
    }
}

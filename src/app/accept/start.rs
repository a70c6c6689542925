//! Starts a new acceptance run, or shows what one would do.

use std::sync::Arc;

use indexmap::IndexSet;

use super::carry_over::carry_over;
use super::redefined::{redefined_nodes, reinstalled_nodes};
use super::session::{AcceptEnd, AcceptSession, SessionOptions, SessionPurpose};
use super::watch_list::prepare_run;
use super::work_left::plan_what_is_left;
use crate::acceptance::AcceptanceState;
use crate::acceptance::watch_list::WatchList;
use crate::app::annotations::waivers_in_force;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::judge::JudgedRun;
use crate::app::run_setup::{self, PreparedRun};
use crate::app::site::{Targets, read_playbook};
use crate::config::inventory::Inventory;
use crate::config::playbook::Playbook;
use crate::history::checklist::entries_of_run;
use crate::history::readiness::checklist_of;
use crate::history::rerun;
use crate::model::checklist::{ChecklistEntry, ItemState};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;
use crate::report::plan::AcceptancePlan;
use crate::run::{Acceptance, RackMembers, Run};
use crate::sim::Simulator;
use crate::store::Store;

/// An acceptance run that has not been saved yet.
pub(super) struct NewRun {
    run: Run,
    acceptance: Acceptance,
    watch_list: WatchList,
    /// The built-in simulator, if it stands in. It must live as long as the run goes on.
    simulator: Option<Simulator>,
}

/// Runs the playbook with this name or path on the targets.
pub async fn start(
    context: &JobContext,
    targets: &Targets,
    playbook: &str,
    options: SessionOptions,
) -> Result<AcceptEnd> {
    NewRun::load(context, targets, playbook)?
        .begin(context, None, options)
        .await
}

/// The stages that [`start`] would run, with their commands and durations. It connects to nothing.
pub fn dry_run(context: &JobContext, targets: &Targets, playbook: &str) -> Result<AcceptancePlan> {
    let NewRun {
        mut run,
        acceptance,
        watch_list,
        ..
    } = NewRun::load(context, targets, playbook)?;
    run.id = "RUN".into();
    run.acceptance = Some(acceptance.clone());
    let mut state = AcceptanceState::new(&run, &acceptance, None);
    state.plan_to_watch(&watch_list);
    Ok(AcceptancePlan::new(&run, &state).with_checklist(checklist_now(context, &run)?))
}

/// Where each item of the run's checklist stands.
fn checklist_now(context: &JobContext, run: &Run) -> Result<Vec<ChecklistEntry>> {
    let items = checklist_of(run);
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let store = context.site.store(run.simulated);
    let attestations = store.attestations(&RackMembers::of_slots(&run.slots))?;
    Ok(entries_of_run(run, &items, &attestations))
}

/// Tells the operator of the items that people can confirm while the tests run.
fn announce_checklist(context: &JobContext, run: &Run) -> Result<()> {
    let mut left = checklist_now(context, run)?;
    left.retain(|entry| entry.state != ItemState::Attested);
    if !left.is_empty() {
        let items: IndexSet<&Name> = left.iter().map(|entry| &entry.item).collect();
        let racks: IndexSet<&Name> = left.iter().map(|entry| &entry.rack).collect();
        context.operator.say(&format!(
            "{} cannot pass until someone confirms the checklist ({}) with `bringup attest`, \
             during the run or after it.",
            fold(racks),
            list(items)
        ));
    }
    Ok(())
}

impl NewRun {
    fn load(context: &JobContext, targets: &Targets, playbook: &str) -> Result<Self> {
        let inventory = context.site.inventory()?;
        let playbook = read_playbook(playbook, &inventory.registry)?;
        let playbook = playbook.or_toolkit(inventory.toolkit.as_ref());
        Self::new(context, &inventory, targets, playbook.into())
    }

    /// Resolves the run's inputs, among them the waivers that are in force now.
    pub(super) fn new(
        context: &JobContext,
        inventory: &Inventory,
        targets: &Targets,
        playbook: Arc<Playbook>,
    ) -> Result<Self> {
        let is_judged = |role: Role| !role.is_facility_equipment() || playbook.judges_equipment();
        let targets = Targets::of_devices(targets.select_judged(inventory, is_judged)?);
        let (prepared, watch_list) = prepare_run(context, inventory, &targets)?;
        let PreparedRun { mut run, simulator } = prepared;
        let has_nodes = run
            .devices
            .iter()
            .any(|device| device.role == Role::Compute);
        if playbook.tests_nodes() && !has_nodes {
            return Err(AppError::usage(
                "the playbook tests compute devices, and none is targeted; use preflight for these",
            ));
        }
        run.hashes.insert(
            playbook.source.label.clone(),
            playbook.source.sha256.clone(),
        );

        let inventory_path = inventory.path.as_deref();
        let acceptance = Acceptance {
            inventory: inventory_path.and_then(|path| std::path::absolute(path).ok()),
            simulator: simulator
                .as_ref()
                .map(|simulator| simulator.faults().to_vec()),
            waivers: waivers_in_force(&context.site.store(run.simulated), &run)?,
            ..Acceptance::new(playbook)
        };
        Ok(Self {
            run,
            acceptance,
            watch_list,
            simulator,
        })
    }

    /// The plan of this run as a rerun of `earlier`. The results are carried over into a scratch
    /// folder, so that the plan is worked out just as the real run's is.
    pub(super) fn plan_of_rerun(
        self,
        context: &JobContext,
        earlier: &JudgedRun,
    ) -> Result<AcceptancePlan> {
        let Self {
            mut run,
            mut acceptance,
            watch_list,
            ..
        } = self;
        run.id = "RUN".into();
        acceptance.repeats = Some(earlier.run.id.clone());
        run.acceptance = Some(acceptance.clone());

        let scratch = tempfile::tempdir()
            .map_err(|error| AppError::cannot_write(&std::env::temp_dir(), error))?;
        let folder = Store::new(scratch.path(), false).create_run(run.started)?;
        let to_retest = nodes_that_keep_nothing(context, earlier, &run)?;
        carry_over(earlier, &to_retest, &folder)?;

        let surveyed = earlier.folder.surveyed(&run)?;
        let mut state = AcceptanceState::foreseen(&run, &acceptance, &surveyed);
        state.plan_to_watch(&watch_list);
        plan_what_is_left(&mut state, &run, &folder)?;
        Ok(AcceptancePlan::new(&run, &state).with_checklist(checklist_now(context, &run)?))
    }

    /// Saves the run and works on it. If it repeats an `earlier` run, it starts from that run's
    /// passes.
    pub(super) async fn begin(
        self,
        context: &JobContext,
        earlier: Option<&JudgedRun>,
        options: SessionOptions,
    ) -> Result<AcceptEnd> {
        let Self {
            mut run,
            mut acceptance,
            watch_list,
            simulator: _simulator,
        } = self;
        if let Some(earlier) = earlier {
            acceptance.repeats = Some(earlier.run.id.clone());
            if let Some(earlier_acceptance) = &earlier.run.acceptance {
                acceptance.earlier = earlier_acceptance.earlier.clone();
            }
            acceptance
                .earlier
                .extend(rerun::failures(&earlier.run, &earlier.report));
        }
        run.acceptance = Some(acceptance);
        announce_checklist(context, &run)?;

        // The passwords come first, so that a missing one leaves no run behind.
        let session =
            AcceptSession::prepare(context, &run, watch_list, SessionPurpose::Begin, options)
                .await?;
        let folder = run_setup::save_new(&context.site, &mut run)?;
        if let Some(earlier) = earlier {
            let to_retest = nodes_that_keep_nothing(context, earlier, &run)?;
            carry_over(earlier, &to_retest, &folder)?;
        }
        session.run(run, folder).await
    }
}

/// The nodes whose results in `earlier` do not hold for `rerun`. It tells the operator why.
fn nodes_that_keep_nothing(
    context: &JobContext,
    earlier: &JudgedRun,
    rerun: &Run,
) -> Result<Vec<Name>> {
    let has_toolkit = |run: &Run| {
        let acceptance = run.acceptance.as_ref();
        acceptance.is_some_and(|acceptance| acceptance.playbook.toolkit.is_some())
    };
    if has_toolkit(rerun) && !has_toolkit(&earlier.run) {
        let notice = "The inventory has gained a toolkit, so no result is kept.";
        context.operator.say(notice);
        return Ok(rerun
            .devices
            .iter()
            .map(|device| device.name.clone())
            .collect());
    }

    let redefined = redefined_nodes(earlier, rerun)?;
    if !redefined.is_empty() {
        context.operator.say(&format!(
            "The platform of {} has changed in what the tests ask, so no result is kept there.",
            fold(&redefined)
        ));
    }
    let oldest_results = &earlier.annotations.oldest_results;
    let tested = |name: &Name| *oldest_results.get(name).unwrap_or(&earlier.run.started);
    let reinstalled = reinstalled_nodes(&context.site.store(rerun.simulated), rerun, tested)?;
    if !reinstalled.is_empty() {
        context.operator.say(&format!(
            "No result is kept where the operating system has been installed since: {}.",
            fold(&reinstalled)
        ));
    }
    let swapped = rerun::slots_with_new_serial(&earlier.run, &earlier.report, rerun);
    let mut replaced = earlier.annotations.replaced_devices(&earlier.run);
    replaced.retain(|name| !swapped.contains(name));
    replaced.extend(swapped);
    if !replaced.is_empty() {
        context.operator.say(&format!(
            "No result is kept where a machine or a part has been replaced since: {}.",
            fold(&replaced)
        ));
    }
    Ok([redefined, reinstalled, replaced].concat())
}

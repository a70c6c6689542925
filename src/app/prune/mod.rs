//! Removes the old runs that nothing relies on.
//!
//! This file plans, asks and removes, and keeps the runs that something names, such as a tag.
//! `readings.rs` keeps those that hold a device's latest readings, and `verdicts.rs` those on which
//! its readiness rests. `history::retention` adds the runs that the kept ones need in turn.

mod readings;
mod verdicts;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use self::readings::LatestReadings;
use self::verdicts::Verdicts;
use super::change::ChangeMode;
use super::error::{AppError, Result};
use super::operator::Operator;
use super::site::Site;
use crate::config::inventory::Inventory;
use crate::history::retention::{KeepReason, Retention};
use crate::report::prune::{self, OldRun, PrunePlan};
use crate::run::{Purpose, Run};
use crate::store::{PruneBasis, Removal, RunFolder, Store};

/// How often the plan is made afresh because another process has added a run, a tag or a waiver.
const MOST_ATTEMPTS: usize = 3;
/// A preflight or a drift holds no lock while it is judged, so one without a verdict may be running
/// until it is this old.
const LONGEST_READING: SignedDuration = SignedDuration::from_hours(24);

/// Removes the runs that began before `cutoff` and that nothing relies on, once the operator agrees.
pub async fn prune(
    site: &Site,
    operator: &dyn Operator,
    cutoff: Timestamp,
    mode: ChangeMode,
) -> Result<PrunePlan> {
    let inventory = site.inventory()?;
    let mut sides = Vec::new();
    for &simulated in site.sides() {
        let pruner = Pruner {
            site,
            inventory: &inventory,
            store: site.store(simulated),
            simulated,
            cutoff,
        };
        let plan = pruner.plan(None)?;
        sides.push((pruner, plan));
    }

    let mut planned = PrunePlan::new(cutoff, true);
    for (_, plan) in &sides {
        planned.add(plan.old_runs.clone(), plan.recent_runs);
    }
    if mode == ChangeMode::DryRun {
        return Ok(planned);
    }
    let has_work = !planned.removed.is_empty();
    if mode != ChangeMode::AssumeYes && (has_work || !operator.can_be_asked()) {
        let description = prune::text(&planned, operator.is_verbose());
        if !operator.confirm(description).await {
            return Err(AppError::usage(
                "nothing was removed; answer yes, or add --yes where there is no terminal",
            ));
        }
    }

    let mut done = PrunePlan::new(cutoff, false);
    for (pruner, plan) in sides {
        let plan = pruner.carry_out(plan)?;
        done.add(plan.old_runs, plan.recent_runs);
    }
    Ok(done)
}

/// Prunes one side of the state folder.
struct Pruner<'a> {
    site: &'a Site,
    inventory: &'a Inventory,
    store: Store,
    simulated: bool,
    cutoff: Timestamp,
}

/// What is to become of the runs of one side.
struct SidePlan {
    basis: PruneBasis,
    /// Oldest first.
    old_runs: Vec<OldRun>,
    recent_runs: usize,
}

impl SidePlan {
    /// Oldest first, so that a prune that dies never leaves a failure without its retest.
    fn ids_to_remove(&self) -> Vec<&str> {
        let unneeded = self.old_runs.iter().filter(|run| run.reasons.is_empty());
        unneeded.map(|run| run.id.as_str()).collect()
    }
}

impl Pruner<'_> {
    /// Finds why each old run must stay. If `approved` is given, no run outside it may go.
    fn plan(&self, approved: Option<&HashSet<String>>) -> Result<SidePlan> {
        let basis = self.store.prune_basis()?;
        let folders = self.store.runs_newest_first()?;
        let mut retention = Retention::default();
        self.keep_named_runs(&mut retention)?;

        let mut readings = LatestReadings::new(&self.store)?;
        let mut verdicts = Verdicts::new(self.site, self.inventory, self.simulated);
        let mut old_runs = Vec::new();
        for folder in &folders {
            let run = folder.run()?;
            keep_if_unfinished(&run, folder, &mut retention)?;
            readings.add_run(&run, folder, &mut retention)?;
            verdicts.add_run(&run, folder, &mut retention)?;
            if run.started < self.cutoff {
                old_runs.push(OldRun::new(&folder.id, &run, folder.size()));
            } else {
                retention.keep(&folder.id, KeepReason::Recent);
            }
        }
        old_runs.reverse();
        let mut plan = SidePlan {
            basis,
            recent_runs: folders.len() - old_runs.len(),
            old_runs,
        };
        if plan.old_runs.is_empty() {
            return Ok(plan);
        }

        readings.keep_readings_of_installs(&folders, &mut retention)?;
        let outcomes = verdicts.keep_grounds(&folders, &mut retention)?;
        if let Some(approved) = approved {
            for run in &plan.old_runs {
                if !approved.contains(&run.id) {
                    retention.keep(&run.id, KeepReason::NotPlanned);
                }
            }
        }
        let mut kept = retention.finish();
        let mut remaining = folders;
        remaining.retain(|folder| kept.contains_key(&folder.id));
        for run in &mut plan.old_runs {
            run.keep_for(kept.remove(&run.id).unwrap_or_default());
        }
        if !plan.ids_to_remove().is_empty() {
            verdicts.check_unchanged(&remaining, &outcomes)?;
        }
        Ok(plan)
    }

    fn keep_named_runs(&self, retention: &mut Retention) -> Result<()> {
        for (tag, run) in self.store.tags()? {
            retention.keep_for(&run, KeepReason::Tag, tag);
        }
        let now = Timestamp::now();
        for waiver in self.store.waivers()? {
            if waiver.revoked.is_none() && waiver.granted.expires >= now {
                retention.keep_for(&waiver.run, KeepReason::Waiver, &waiver.place);
            }
        }
        for signing in self.store.signings()? {
            for run in &signing.runs {
                retention.keep_for(run, KeepReason::Signed, signing.path.display());
            }
        }
        Ok(())
    }

    /// Removes what `plan` does, or as much of it as can still go. Returns the plan that was used.
    fn carry_out(&self, mut plan: SidePlan) -> Result<SidePlan> {
        let approved: HashSet<String> = plan.ids_to_remove().into_iter().map(Into::into).collect();
        for _ in 0..MOST_ATTEMPTS {
            let ids = plan.ids_to_remove();
            let removal = if ids.is_empty() {
                Removal::Done
            } else {
                self.store.remove_runs(&ids, &plan.basis)?
            };
            match removal {
                Removal::Done => {
                    self.store.delete_removed_runs()?;
                    return Ok(plan);
                }
                Removal::Outdated => plan = self.plan(Some(&approved))?,
                Removal::Busy => break,
            }
        }
        Err(AppError::Refused(format!(
            "another bringup is using the runs in {}, so none of them was removed; try again when \
             it has ended",
            self.store.root().display()
        )))
    }
}

/// Keeps a run on which some process works, or may work again.
fn keep_if_unfinished(run: &Run, folder: &RunFolder, retention: &mut Retention) -> Result<()> {
    let is_acceptance = run.acceptance.is_some();
    let has_ended = match run.purpose {
        Purpose::Preflight | Purpose::Drift => folder.verdict()?.is_some(),
        Purpose::Accept | Purpose::Facts | Purpose::Inspect => run.finished.is_some(),
    };
    let is_young = Timestamp::now().duration_since(run.started) < LONGEST_READING;
    let may_be_reading = !is_acceptance && !has_ended && is_young;
    if folder.is_running() || folder.is_in_use() || may_be_reading {
        retention.keep(&folder.id, KeepReason::InUse);
    } else if is_acceptance && !has_ended {
        retention.keep(&folder.id, KeepReason::Resumable);
    }
    Ok(())
}

//! The steps of a swap, in order. Nothing is trusted or recorded until all of them are agreed.

use jiff::Timestamp;

use super::look::{SlotReading, look};
use super::plan::SwapPlanner;
use super::request::SwapRequest;
use super::{inventory_edit, retest};
use crate::app::collect::{RunRequest, collect};
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::judge::JudgedRun;
use crate::app::site::Targets;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::SCHEMA;
use crate::model::swap::Swap;
use crate::plan::journal::{JournalEntry, JournalEvent};
use crate::report::swap::{SwapPlan, SwapResult};
use crate::run::Purpose;
use crate::store::{Store, operator_name, run_id};

/// What [`swap`] would show and ask. It trusts, records and edits nothing.
pub async fn dry_run(context: &JobContext, request: &SwapRequest) -> Result<SwapPlan> {
    let inventory = context.site.inventory()?;
    let planner = SwapPlanner {
        site: &context.site,
        inventory: &inventory,
        store: &context.site.store(inventory.simulator.is_some()),
        device: one_device(&inventory, request)?,
        request,
    };
    let reading = look(context, request, &[]).await?;
    planner.plan(&reading, &reading.offered)
}

/// Records that a slot holds a new machine, checks that machine, and says what is left to do.
pub async fn swap(
    context: &JobContext,
    request: &SwapRequest,
    reason: &str,
    assume_yes: bool,
) -> Result<SwapResult> {
    let site = &context.site;
    let inventory = site.inventory()?;
    let store = site.store(inventory.simulator.is_some());
    let device = one_device(&inventory, request)?;
    let planner = SwapPlanner {
        site,
        inventory: &inventory,
        store: &store,
        device,
        request,
    };
    let Some(claim) = store.journal(&device.name).claim()? else {
        return Err(AppError::Refused(format!(
            "another bringup is changing {}; wait for it to end",
            device.name
        )));
    };

    let mut reading = look(context, request, &[]).await?;
    let keys = reading.offered.clone();
    let mut plan = planner.plan(&reading, &keys)?;
    agree(context, &plan, assume_yes).await?;
    if reading.awaits_trust {
        let has_seen_the_serial = plan.new_serial.is_some();
        reading = look(context, request, &keys).await?;
        plan = planner.plan(&reading, &keys)?;
        agree(context, &plan, assume_yes || has_seen_the_serial).await?;
    }

    let swap = match plan.recorded.clone() {
        Some(swap) => swap,
        None => record(&store, &plan, &reading, reason)?,
    };
    for key in &keys {
        store.keyring().accept(key)?;
    }
    inventory_edit::apply(&inventory, &device.name, &mut plan.inventory);
    drop(claim);

    let inventory = site.inventory()?;
    let mut preflight = None;
    // A BMC that could not be read may have rejected the password, which must not be tried again.
    if plan.was_read {
        let judged = check(context, &inventory, device).await.inspect_err(|_| {
            let remark = "The swap is recorded. Run the same command again to get the retest.";
            context.operator.say(remark);
        })?;
        preflight = Some(judged.report);
    }
    let steps = retest::steps(site, &inventory, device, preflight.as_ref())?;
    Ok(SwapResult::new(plan, swap, preflight, steps))
}

fn one_device<'a>(inventory: &'a Inventory, request: &SwapRequest) -> Result<&'a Device> {
    let targets = Targets::new(vec![request.device.to_string()]);
    match targets.select(inventory)?[..] {
        [device] if device.name == request.device => Ok(device),
        _ => Err(AppError::Usage(format!(
            "{} is not one device; swap each machine by itself",
            request.device
        ))),
    }
}

/// Shows the plan, and asks about it unless it `is_agreed` or changes nothing.
async fn agree(context: &JobContext, plan: &SwapPlan, is_agreed: bool) -> Result<()> {
    let operator = &context.operator;
    if is_agreed || plan.changes_nothing() {
        operator.say(&plan.text());
        return Ok(());
    }
    let stop = operator.watch_for_stop()?;
    match stop
        .run_until_cancelled(operator.confirm(plan.text()))
        .await
    {
        Some(true) => Ok(()),
        Some(false) => Err(AppError::usage(
            "nothing was changed; answer yes, or add --yes where there is no terminal",
        )),
        None => Err(AppError::Interrupted),
    }
}

/// Voids the old machine's results and waivers, and then records the swap. In that order, a crash
/// cannot leave the new machine with the old one's passes.
fn record(store: &Store, plan: &SwapPlan, reading: &SlotReading, reason: &str) -> Result<Swap> {
    let (Some(old_serial), Some(new_serial)) = (&plan.old_serial, &plan.new_serial) else {
        return Err(AppError::Refused(format!(
            "{} has shown yet another key, so nothing was changed; find out what is answering at \
             its address",
            plan.device
        )));
    };
    let now = Timestamp::now();
    let mut parts = store.sightings(&plan.device)?;
    let as_reported = reading.labels.first().unwrap_or(new_serial);
    parts.record_new_machine(&plan.device, Some(old_serial), as_reported, now);
    store.save_sightings(&plan.device, &parts)?;
    if let Some(slot) = &plan.came_from {
        let mut parts = store.sightings(slot)?;
        parts.record_departure(slot, as_reported, now);
        store.save_sightings(slot, &parts)?;
    }

    let swap = Swap {
        schema: SCHEMA,
        device: plan.device.clone(),
        old_serial: old_serial.clone(),
        new_serial: new_serial.clone(),
        at: now,
        by: Some(operator_name()),
        reason: Some(reason.to_owned()),
        came_from: plan.came_from.clone(),
        failures: plan.failures.clone(),
    };
    store.journal(&plan.device).append(&JournalEntry {
        schema: SCHEMA,
        at: now,
        who: operator_name(),
        change: run_id(now),
        event: JournalEvent::Swapped {
            swap: swap.clone().into(),
            reported_serial: as_reported.clone(),
        },
    })?;
    store.add_swap(&swap)?;
    Ok(swap)
}

/// Runs and saves a whole preflight of the new machine.
async fn check(context: &JobContext, inventory: &Inventory, device: &Device) -> Result<JudgedRun> {
    let targets = Targets::of_devices([device]);
    let request = RunRequest::new(Purpose::Preflight, &targets);
    let judged = collect(context, inventory, request)
        .await?
        .judge(&context.site)?;
    judged.folder.save_report(&judged.report)?;
    if judged.run.finished.is_none() {
        return Err(AppError::Interrupted);
    }
    Ok(judged)
}

//! Turns an inventory and the user's choices into a [`Run`], and gives a new run its folder.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::context::JobContext;
use super::error::{AppError, Result};
use super::requirement::required_playbook;
use super::site::{Site, Targets, read_baseline};
use crate::config::cabling::CablingPlan;
use crate::config::inventory::Inventory;
use crate::run::{InventorySlot, Purpose, Run, SavedRequirement, Selection};
use crate::sim::Simulator;
use crate::store::RunFolder;
use crate::store::operator_name;

/// What the user chose for a run.
pub struct RunRequest<'a> {
    pub purpose: Purpose,
    pub targets: &'a Targets,
    pub selection: Selection,
    /// Baseline files to use in place of the devices' own.
    pub baselines: &'a [PathBuf],
}

impl<'a> RunRequest<'a> {
    /// With every check, and the devices' own baselines.
    pub fn new(purpose: Purpose, targets: &'a Targets) -> Self {
        Self {
            purpose,
            targets,
            selection: Selection::default(),
            baselines: &[],
        }
    }
}

/// A run whose inputs are resolved, and which has no id yet.
pub struct PreparedRun {
    pub run: Run,
    /// The built-in simulator, if it stands in for the devices. It serves until it is dropped.
    pub simulator: Option<Simulator>,
}

/// Resolves a run's inputs, and starts the built-in simulator if the inventory asks for it.
pub fn prepare(
    context: &JobContext,
    inventory: &Inventory,
    request: RunRequest<'_>,
) -> Result<PreparedRun> {
    context
        .site
        .store(inventory.simulator.is_some())
        .check_access()?;
    // A scheduled drift must print nothing unless something has changed.
    if request.purpose != Purpose::Drift
        && let Some(warning) = context.site.second_state_folder(inventory)
    {
        context.operator.say(&warning);
    }
    let mut run = Run::new(request.purpose, Timestamp::now());
    run.operator = Some(operator_name());
    run.simulated = inventory.simulator.is_some();
    run.inventory = inventory.label.clone();
    run.definitions = Some(inventory.registry.clone());
    run.selection = request.selection;
    run.order = inventory.order.clone();
    if run.purpose == Purpose::Accept {
        let required = required_playbook(inventory)?;
        run.required_playbook = required.map(|required| SavedRequirement {
            name: required.name,
            playbook: required.playbook,
        });
    }
    let is_judged = |role| run.selection.has_checks_for(role);
    let devices = request.targets.select_judged(inventory, is_judged)?;
    run.devices = devices.into_iter().cloned().collect();
    run.slots = inventory.devices.iter().map(InventorySlot::from).collect();
    run.slots.extend(unlisted_slots(inventory)?);
    if run.purpose == Purpose::Drift {
        // Drift compares no device with another rack's slots, which would be most of a small run.
        let racks: HashSet<_> = run.devices.iter().map(|device| &device.rack).collect();
        run.slots.retain(|slot| racks.contains(&slot.rack));
    }
    run.baselines = inventory.baselines.clone();
    for (label, baseline) in &inventory.baselines {
        run.hashes
            .insert(label.clone(), baseline.source.sha256.clone());
    }
    run.hashes
        .insert(inventory.label.clone(), inventory.sha256.clone());

    let inventory_labels: Vec<Option<String>> = run
        .devices
        .iter()
        .map(|device| device.baseline.clone())
        .collect();
    for path in request.baselines {
        run.use_baseline(read_baseline(path, &inventory.registry)?)
            .map_err(AppError::usage)?;
    }
    run.drop_unused_baselines();
    add_cabling_plan(context, inventory, &mut run)?;

    let simulator = start_simulator(context, inventory, &mut run, &inventory_labels)?;
    Ok(PreparedRun { run, simulator })
}

/// A slot for each device that a simulated rack is said to have, and that is not in the inventory.
fn unlisted_slots(inventory: &Inventory) -> Result<Vec<InventorySlot>> {
    let mut slots = Vec::new();
    let settings = inventory.simulator.iter();
    for (rack, size) in settings.flat_map(|settings| &settings.rack_sizes) {
        for (&role, &total) in size {
            let devices = inventory.devices.iter();
            let listed = devices.filter(|device| device.rack == *rack && device.role == role);
            for _ in listed.count()..usize::from(total) {
                let name = format!("unlisted-{}", slots.len() + 1);
                slots.push(InventorySlot {
                    name: name.parse().map_err(AppError::Usage)?,
                    rack: rack.clone(),
                    role,
                    serial: None,
                    unit: None,
                    feed: None,
                    serves: Vec::new(),
                });
            }
        }
    }
    Ok(slots)
}

fn add_cabling_plan(context: &JobContext, inventory: &Inventory, run: &mut Run) -> Result<()> {
    let checks_cabling = matches!(run.purpose, Purpose::Preflight | Purpose::Accept);
    if let Some(path) = &inventory.cabling
        && checks_cabling
    {
        let plan = CablingPlan::load(path)?;
        for problem in &plan.problems {
            context
                .operator
                .say(&format!("Note: {}: {}.", problem.place, problem.message));
        }
        run.hashes.insert(plan.label.clone(), plan.sha256.clone());
        run.cabling = Some(plan.into());
    }
    Ok(())
}

/// Points the run's devices at the built-in simulator, if that is to stand in for them.
/// `inventory_labels` has the label of each device's baseline in the inventory.
fn start_simulator(
    context: &JobContext,
    inventory: &Inventory,
    run: &mut Run,
    inventory_labels: &[Option<String>],
) -> Result<Option<Simulator>> {
    if inventory
        .simulator
        .as_ref()
        .is_none_or(|settings| settings.external)
    {
        context
            .simulator
            .refuse_if_given(inventory.simulator.as_ref())?;
        return Ok(None);
    }

    // The machines are built to the inventory's baselines, so that --baseline can find differences.
    let mut baselines = Vec::new();
    for (device, inventory_label) in run.devices.iter().zip(inventory_labels) {
        let baseline = match (inventory_label, &device.baseline) {
            (Some(label), _) => inventory.baselines.get(label),
            (None, Some(label)) => run.baselines.get(label),
            (None, None) => None,
        };
        baselines.push(baseline.cloned());
    }
    let mut simulator = Simulator::new(context.simulator.for_inventory(&context.site, inventory));
    let devices = run.devices.iter_mut().zip(baselines);
    simulator
        .stand_in(devices, &inventory.devices)
        .map_err(AppError::usage)?;
    Ok(Some(simulator))
}

/// Gives the run its id, its folder and its devices' acknowledged log entries, and saves it.
pub fn save_new(site: &Site, run: &mut Run) -> Result<RunFolder> {
    let store = site.store(run.simulated);
    for device in &run.devices {
        let entries = store.acknowledged(&device.name)?;
        if !entries.is_empty() {
            run.acknowledged.insert(device.name.clone(), entries);
        }
    }
    let folder = store.create_run(run.started)?;
    run.id = folder.id.clone();
    folder.save_run(run)?;
    Ok(folder)
}

/// Marks a run whose devices turned out to be simulated, and moves it to the simulated side of the
/// state folder, so that it can never pass for a real one.
pub fn move_to_simulated(site: &Site, run: &mut Run, folder: RunFolder) -> Result<RunFolder> {
    if run.simulated {
        return Ok(folder);
    }
    run.simulated = true;
    Ok(site.store(true).adopt(folder)?)
}

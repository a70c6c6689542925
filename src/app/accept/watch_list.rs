//! Makes a run's [`WatchList`], and fetches the passwords that the run and its watch need.
//!
//! Two kinds of device are watched for leaks without being targets, because they share the
//! targets' coolant: the rack's switch trays, which a load on the nodes also loads, and any device
//! in which an earlier run found a leak. Only their leak detectors are read. The CDUs that cool the
//! targets' racks are always watched, and so are those racks' PDUs in a soak.

use std::collections::HashSet;

use super::{earlier_leaks, earlier_power_faults};
use crate::acceptance::watch_list::{WatchList, expects_detectors};
use crate::app::context::{JobContext, fetch_passwords};
use crate::app::error::{AppError, Result};
use crate::app::run_setup::{self, PreparedRun, RunRequest};
use crate::app::site::Targets;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::playbook::Test;
use crate::model::check_ids;
use crate::model::name::{Name, Role};
use crate::run::{Purpose, Run, Selection};
use crate::store::Passwords;

/// Prepares an acceptance run of `targets`, and returns it with its watch list. The built-in
/// simulator also stands in for the devices on that list.
pub(super) fn prepare_run(
    context: &JobContext,
    inventory: &Inventory,
    targets: &Targets,
) -> Result<(PreparedRun, WatchList)> {
    let targeted = targets.select(inventory)?;
    let names: HashSet<&Name> = targeted.iter().map(|device| &device.name).collect();
    let nodes = targeted
        .iter()
        .filter(|device| device.role == Role::Compute);
    let racks: HashSet<&Name> = nodes.map(|node| &node.rack).collect();
    let is_in_loaded_rack = |device: &&Device| {
        let mut dependent = device.dependent_racks().iter();
        dependent.any(|rack| racks.contains(rack))
    };

    let store = context.site.store(inventory.simulator.is_some());
    let in_loaded_racks = inventory.devices.iter().filter(is_in_loaded_rack);
    let leaked_before = earlier_leaks::find(&store, in_loaded_racks.clone().collect())?;
    let pdus = in_loaded_racks.filter(|device| device.role == Role::Pdu);
    let faulty_pdus = earlier_power_faults::find(&store, pdus.collect())?;
    let is_wanted = |device: &&Device| {
        let is_switch_tray = device.role == Role::NvlinkSwitch && device.bmc.is_some();
        let is_watched = is_switch_tray || device.role.is_facility_equipment();
        names.contains(&device.name)
            || leaked_before.contains(&device.name)
            || (is_watched && is_in_loaded_rack(device))
    };
    let contacted = Targets::of_devices(inventory.devices.iter().filter(is_wanted));

    let request = RunRequest::new(Purpose::Accept, &contacted);
    let mut prepared = run_setup::prepare(context, inventory, request)?;
    let watch_list = WatchList {
        untargeted: split_off_untargeted(&mut prepared.run, &names),
        leaked_before,
        faulty_pdus,
        without_password: HashSet::new(),
    };
    Ok((prepared, watch_list))
}

/// Takes the devices that are not `targets` out of the run. Their baselines go too, unless they say
/// how many leak detectors to expect.
fn split_off_untargeted(run: &mut Run, targets: &HashSet<&Name>) -> Vec<Device> {
    let is_untargeted = |device: &mut Device| !targets.contains(&device.name);
    let untargeted = run.devices.extract_if(.., is_untargeted).collect();
    let mut with_pins = run.baselines.clone();
    with_pins.retain(|_, file| file.baseline.hardware.leak_detectors.is_some());
    run.drop_unused_baselines();
    run.baselines.extend(with_pins);
    untargeted
}

/// Fetches the passwords without which the run cannot start.
///
/// Unless a stage reads the BMCs for its own sake, only those BMCs are needed that are known to
/// have leak detectors, and none is if the run `will_load` nothing.
pub(super) async fn needed_passwords(run: &Run, will_load: bool) -> Result<Passwords> {
    let mut stages = run
        .acceptance
        .iter()
        .flat_map(|acceptance| &acceptance.playbook.stages);
    if stages.any(|stage| !matches!(stage.test, Test::Other(_))) {
        return fetch_passwords(run, &Selection::default()).await;
    }
    let mut contacted = run.clone();
    for device in &mut contacted.devices {
        if !will_load || expects_detectors(run, device) != Some(true) {
            device.forget_controller();
        }
    }
    let checks = [check_ids::GPU_RESPONDS, check_ids::HEALTH_LEAKS].map(|id| id.to_string());
    let selection = Selection::unchecked(None, checks.into(), Vec::new());
    fetch_passwords(&contacted, &selection).await
}

/// Adds the passwords of the other devices that are watched, where they are to be had. The watch
/// list is told where they are not. It fails for a CDU's, without which no load could start.
pub(super) async fn add_passwords_of_watch(
    run: &Run,
    watch_list: &mut WatchList,
    passwords: &mut Passwords,
) -> Result<()> {
    let mut failed = HashSet::new();
    for device in run.devices.iter().chain(&watch_list.untargeted) {
        let may_have_detectors = expects_detectors(run, device) != Some(false)
            || watch_list.leaked_before.contains(&device.name);
        if !may_have_detectors && !device.role.is_facility_equipment() {
            continue;
        }
        for source in device.controller_secrets() {
            if device.role == Role::Cdu {
                let fetched = passwords.fetch(source).await;
                fetched.map_err(|why| AppError::Usage(format!("{}: {why}", device.name)))?;
            } else if failed.contains(source) || passwords.fetch(source).await.is_err() {
                failed.insert(source);
                watch_list.without_password.insert(device.name.clone());
            }
        }
    }
    Ok(())
}

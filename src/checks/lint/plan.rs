//! Finds where a cabling plan contradicts itself or its inventory, and counts what it holds.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::config::cabling::{self, CablingPlan, LinkEnd};
use crate::config::inventory::Inventory;
use crate::config::lint_check::LintCheck;
use crate::config::problem::{Place, Problem};
use crate::model::name::Role;
use crate::model::text::list;

/// What a cabling plan holds. It is the `cabling` object in lint's JSON.
#[derive(Serialize)]
pub struct CablingSummary {
    /// The number of cables.
    pub links: usize,
    /// The names of the devices at either end of any cable, in lower case.
    pub devices: IndexSet<String>,
    /// The racks that the plan puts those devices in.
    pub racks: IndexSet<String>,
    /// The number of cables on each sheet of a workbook.
    pub links_by_sheet: IndexMap<String, usize>,
    /// The number of cables at each speed, in Gb/s.
    pub links_by_speed: IndexMap<String, usize>,
}

/// For each device's name in lower case, the racks that the plan puts it in, each with the first
/// place that does so.
type RacksByDevice<'a> = IndexMap<String, IndexMap<&'a String, &'a Place>>;

/// Summarises a plan and lists its problems, starting with those found while it was read.
pub fn lint_plan(plan: &CablingPlan) -> (CablingSummary, Vec<Problem>) {
    let racks = racks_by_device(plan);
    let mut problems = plan.problems.clone();
    problems.extend(reused_ports(plan));
    problems.extend(devices_in_several_racks(&racks));
    (summarise(plan, &racks), problems)
}

/// Plans use port 0 to mean "somewhere on the site's network", so many cables may end there.
fn is_placeholder(end: &LinkEnd) -> bool {
    end.port == "0"
}

/// Identifies a port by its device and its name, ignoring case.
fn port_key(end: &LinkEnd) -> (String, String) {
    (end.device.to_lowercase(), end.port.to_lowercase())
}

fn racks_by_device(plan: &CablingPlan) -> RacksByDevice<'_> {
    let mut racks = RacksByDevice::new();
    for (near, _, link) in plan.links_from_each_end() {
        let racks_of_device = racks.entry(near.device.to_lowercase()).or_default();
        if let Some(rack) = &near.rack
            && !is_placeholder(near)
        {
            racks_of_device.entry(rack).or_insert(&link.place);
        }
    }
    racks
}

/// Reports each port that has more than one row. The same cable twice only warns.
fn reused_ports(plan: &CablingPlan) -> Vec<Problem> {
    let mut latest_use = HashMap::new();
    let mut problems = Vec::new();
    for (near, far, link) in plan.links_from_each_end() {
        if is_placeholder(near) {
            continue;
        }
        let earlier_use = latest_use.insert(port_key(near), (far, &link.place));
        let Some((earlier_far, earlier_place)) = earlier_use else {
            continue;
        };
        let problem = if port_key(earlier_far) == port_key(far) {
            let message = format!("the link of {near} is also at {earlier_place}; keep one");
            link.place.warn(LintCheck::DuplicateLink, message)
        } else {
            let message = format!(
                "{near} goes to {far} here, and to {earlier_far} at {earlier_place}; correct one"
            );
            link.place.fail(LintCheck::DuplicatePort, message)
        };
        problems.push(problem.for_devices([&near.device]));
    }
    problems
}

fn devices_in_several_racks(racks_by_device: &RacksByDevice<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (device, racks) in racks_by_device {
        if let Some((_, place_of_second)) = racks.get_index(1) {
            let message = format!("it is placed in racks {}; correct one", list(racks.keys()));
            let problem = place_of_second.warn(LintCheck::DuplicateRack, message);
            problems.push(problem.for_devices([device]));
        }
    }
    problems
}

fn summarise(plan: &CablingPlan, racks_by_device: &RacksByDevice<'_>) -> CablingSummary {
    let mut links_by_sheet = IndexMap::new();
    let mut links_by_speed = IndexMap::new();
    for link in &plan.links {
        if let Some(sheet) = &link.place.sheet {
            *links_by_sheet.entry(sheet.clone()).or_default() += 1;
        }
        if let Some(speed) = link.speed {
            *links_by_speed.entry(speed.to_string()).or_default() += 1;
        }
    }
    let racks = racks_by_device.values().flat_map(IndexMap::keys);
    CablingSummary {
        links: plan.links.len(),
        devices: racks_by_device.keys().cloned().collect(),
        racks: racks.map(|rack| rack.to_string()).collect(),
        links_by_sheet,
        links_by_speed,
    }
}

/// Warns of the inventory's compute devices that have no link in the plan.
pub fn hosts_missing_from_plan(plan: &CablingPlan, inventory: &Inventory) -> Option<Problem> {
    let planned: HashSet<String> = plan
        .links_from_each_end()
        .map(|(near, ..)| cabling::device_key(&near.device))
        .collect();
    let mut missing = Vec::new();
    for device in &inventory.devices {
        let is_planned = planned.contains(&cabling::device_key(device.name.as_str()));
        if device.role == Role::Compute && !is_planned {
            missing.push(&device.name);
        }
    }
    if missing.is_empty() {
        return None;
    }
    let message = "the cabling plan has no link for these hosts; add them, or correct their names";
    let problem = Place::in_file(&plan.label).warn(LintCheck::MissingFromPlan, message);
    Some(problem.for_devices(missing))
}

//! A cabling plan that contradicts itself, or its inventory.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::config::cabling::{CablingPlan, key};
use crate::config::inventory::Inventory;
use crate::config::problem::{Place, Problem};
use crate::model::name::Role;
use crate::model::text::list;

#[derive(Serialize)]
pub struct Tally {
    pub links: usize,
    pub devices: IndexSet<String>,
    pub racks: IndexSet<String>,
    pub links_by_sheet: IndexMap<String, usize>,
    /// By Gb/s.
    pub links_by_speed: IndexMap<String, usize>,
}

pub fn plan(plan: &CablingPlan) -> (Tally, Vec<Problem>) {
    let (mut problems, mut used) = (plan.problems.clone(), HashMap::new());
    let mut racks: IndexMap<String, IndexMap<&String, &Place>> = IndexMap::new();
    for (near, far, link) in plan.sides() {
        let own = racks.entry(near.device.to_lowercase()).or_default();
        // Port 0 stands for "somewhere on the site's network".
        if near.port == "0" {
            continue;
        }
        near.rack
            .iter()
            .for_each(|rack| _ = own.entry(rack).or_insert(&link.place));
        if let Some((other, first)) = used.insert(
            (near.device.to_lowercase(), near.port.to_lowercase()),
            (far, &link.place),
        ) {
            let problem = match (other.device.to_lowercase(), other.port.to_lowercase())
                == (far.device.to_lowercase(), far.port.to_lowercase())
            {
                true => link.place.warn(
                    "duplicate.link",
                    format!("the link of {near} is also at {first}; keep one"),
                ),
                false => link.place.fail(
                    "duplicate.port",
                    format!("{near} goes to {far} here, and to {other} at {first}; correct one"),
                ),
            };
            problems.push(problem.of([&near.device]));
        }
    }
    for (device, own) in &racks {
        let why = || format!("it is placed in racks {}; correct one", list(own.keys()));
        problems.extend(
            own.get_index(1)
                .map(|(_, place)| place.warn("duplicate.rack", why()).of([device])),
        );
    }
    let (mut links_by_sheet, mut links_by_speed) = (IndexMap::new(), IndexMap::new());
    for link in &plan.links {
        link.place
            .sheet
            .iter()
            .for_each(|sheet| *links_by_sheet.entry(sheet.clone()).or_default() += 1);
        link.speed
            .iter()
            .for_each(|speed| *links_by_speed.entry(speed.to_string()).or_default() += 1);
    }
    let all_racks = racks
        .values()
        .flat_map(|own| own.keys().copied().cloned())
        .collect();
    (
        Tally {
            links: plan.links.len(),
            racks: all_racks,
            devices: racks.into_keys().collect(),
            links_by_sheet,
            links_by_speed,
        },
        problems,
    )
}

pub fn plan_against(plan: &CablingPlan, inventory: &Inventory) -> Option<Problem> {
    let planned: HashSet<String> = plan.sides().map(|(near, ..)| key(&near.device)).collect();
    let hosts = inventory
        .devices
        .iter()
        .filter(|device| device.role == Role::Compute);
    let lacking: Vec<_> = hosts
        .map(|device| &device.name)
        .filter(|name| !planned.contains(&key(name.as_str())))
        .collect();
    let why = "the cabling plan has no link of these; add them, or correct their names";
    (!lacking.is_empty()).then(|| Place::in_file(&plan.label).warn("cabling", why).of(lacking))
}

//! The cabling of a whole run: the plan, and the wires of every host that has been read.

use std::collections::HashMap;

use super::trace::{PlannedLink, trace_device};
use super::wire::Wire;
use crate::checks::observed::Observed;
use crate::config::cabling;
use crate::config::device::Device;
use crate::model::name::Name;
use crate::run::Run;

/// The cabling plan, indexed by far end, and the wires of the hosts added so far.
///
/// A plan and an inventory may spell one device's name differently, so the maps with `String` keys
/// for devices use the part that all spellings share.
#[derive(Default)]
pub struct Wiring {
    /// The planned links, by the device at their far end.
    links_to: HashMap<String, Vec<PlannedLink>>,
    /// The inventory's name for each host that has wires.
    host_names: HashMap<String, Name>,
    wires_by_host: HashMap<Name, Vec<Wire>>,
    /// By switch id and then by rail, how many hosts' ports are cabled to the switch.
    rails_by_switch: HashMap<String, HashMap<u16, usize>>,
}

/// The host port for which the plan reserves a switch port.
pub struct PlannedOwner<'a> {
    /// The host, as the plan names it.
    pub device: &'a str,
    /// What messages call the port.
    pub label: &'a str,
    /// The port's wire, if that host was read in this run.
    pub wire: Option<&'a Wire>,
}

impl Wiring {
    /// Indexes the run's cabling plan, if it has one. No host has been added yet.
    pub fn new(run: &Run) -> Self {
        let mut wiring = Self::default();
        let Some(plan) = &run.cabling else {
            return wiring;
        };
        for link in plan.links_from_each_end().filter_map(PlannedLink::of) {
            let to_far = wiring.links_to.entry(cabling::device_key(&link.far.device));
            to_far.or_default().push(link);
        }
        wiring
    }

    /// Builds the wires of one device. Only compute hosts have any.
    pub fn trace(&self, run: &Run, device: &Device, observed: &Observed) -> Vec<Wire> {
        trace_device(run, device, observed)
    }

    /// Keeps a device's wires, for comparison with those of other hosts.
    pub fn add(&mut self, device: &Device, wires: Vec<Wire>) {
        for wire in &wires {
            if let Some(rail) = wire.rail
                && let Some(switch) = wire.switch_id()
            {
                let ports_by_rail = self.rails_by_switch.entry(switch.clone()).or_default();
                *ports_by_rail.entry(rail).or_default() += 1;
            }
        }
        if !wires.is_empty() {
            let key = cabling::device_key(device.name.as_str());
            self.host_names.insert(key, device.name.clone());
        }
        self.wires_by_host.insert(device.name.clone(), wires);
    }

    /// The wires of a host that has been added.
    pub fn wires_of(&self, host: &Name) -> &[Wire] {
        self.wires_by_host.get(host).map_or(&[], Vec::as_slice)
    }

    /// How many switches have a rail of some host cabled to them.
    pub fn rail_switch_count(&self) -> usize {
        self.rails_by_switch.len()
    }

    /// For the switch that a rail is cabled to, how many hosts' ports of each rail it has.
    pub fn rails_on_switch_of(&self, wire: &Wire) -> Option<&HashMap<u16, usize>> {
        self.rails_by_switch.get(wire.switch_id()?)
    }

    /// Finds the host port that, by the plan, belongs in the switch port where `wire` really is.
    pub fn planned_owner(&self, wire: &Wire) -> Option<PlannedOwner<'_>> {
        let link = self.link_planned_where(wire)?;
        let owners_wires = match self.host_names.get(&cabling::device_key(&link.near.device)) {
            Some(host) => self.wires_of(host),
            None => &[],
        };
        let owners_wire = owners_wires
            .iter()
            .find(|wire| wire.planned.as_ref() == Some(&link.far));
        Some(PlannedOwner {
            device: &link.near.device,
            label: owners_wire.map_or(&link.near.port, |wire| &wire.label),
            wire: owners_wire,
        })
    }

    /// The planned link whose far end is the switch port where `wire` really is.
    fn link_planned_where(&self, wire: &Wire) -> Option<&PlannedLink> {
        let neighbours = wire.neighbours.as_ref().ok()?;
        for switch_name in neighbours.iter().flat_map(|neighbour| &neighbour.device) {
            let Some(links) = self.links_to.get(&cabling::device_key(switch_name)) else {
                continue;
            };
            if let Some(link) = links.iter().find(|link| wire.leads_to(&link.far)) {
                return Some(link);
            }
        }
        None
    }
}

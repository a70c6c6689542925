//! The little that is kept of each device, for the checks that need other devices.

use std::collections::HashMap;

use super::cabling::Wire;
use super::{Observed, Wiring};
use crate::config::device::Device;
use crate::facts::bmc::Identity;
use crate::model::name::Name;
use crate::model::reading::{Reading, Unread};
use crate::run::{InventorySlot, Run};

/// Serials are in upper case.
pub struct Fleet<'a> {
    pub run: &'a Run,
    /// The slot that the inventory gives each serial to.
    pub planned: HashMap<String, &'a Name>,
    /// The devices whose BMC gives each serial as the machine's.
    pub seen: HashMap<String, Vec<&'a Device>>,
    pub wiring: Wiring,
    racks: HashMap<&'a Name, Vec<&'a InventorySlot>>,
}

pub struct Member<'a> {
    pub device: &'a Device,
    pub was_asked_by_bmc: bool,
    pub identity: Reading<Identity>,
    pub host: Reading<Host>,
}

pub struct Host {
    pub serial: Reading<Option<String>>,
    /// Whether its ports could be listed.
    pub ports: Reading<()>,
}

impl<'a> Member<'a> {
    pub fn new(device: &'a Device, observed: &Observed) -> Self {
        let host = observed.host().map(|host| Host {
            serial: host.serial.clone(),
            ports: host.network.as_ref().map(drop).map_err(Unread::from),
        });
        let identity = observed.bmc().map(|bmc| bmc.identity.clone());
        Self {
            device,
            was_asked_by_bmc: observed.bmc.is_some(),
            identity,
            host,
        }
    }
}

impl<'a> Fleet<'a> {
    /// With nothing seen yet.
    pub fn new(run: &'a Run) -> Self {
        let (planned, seen, racks) = Default::default();
        let mut fleet = Self {
            run,
            planned,
            seen,
            racks,
            wiring: Wiring::new(run),
        };
        for slot in &run.slots {
            fleet.planned.extend(
                slot.serial
                    .iter()
                    .map(|serial| (serial.to_uppercase(), &slot.name)),
            );
            fleet.racks.entry(&slot.rack).or_default().push(slot);
        }
        fleet
    }

    pub fn add(&mut self, member: &Member<'a>, wires: Vec<Wire>) {
        for serial in member.identity.iter().flat_map(Identity::labels) {
            self.seen
                .entry(serial.to_uppercase())
                .or_default()
                .push(member.device);
        }
        self.wiring.add(member.device, wires);
    }

    /// A rack's devices, targeted or not.
    pub fn slots(&self, rack: &Name) -> &[&'a InventorySlot] {
        self.racks.get(rack).map_or(&[], Vec::as_slice)
    }
}

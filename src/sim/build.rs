//! Builds the machine that stands in for a device.
//!
//! Its values are laid on in this order: the mock, its platform, the baseline's pins, its place in
//! the rack and its cables, the faults that it already had, the changes that it remembers, and the
//! new faults. So a fault that a write has repaired stays repaired, and a new fault always shows.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::cabling::{self, PlannedLinks};
use super::machine::Machine;
use super::memory::Memory;
use super::mocks::Mocks;
use super::options::Options;
use super::planting::{self, PlantedFault};
use super::rack::{self, RackContents};
use super::values::Values;
use super::{life, pins};
use crate::config::baseline::BaselineFile;
use crate::config::definitions;
use crate::config::device::Device;
use crate::model::name::{Name, Role};

/// Makes the faults of `options` a lasting part of the devices, for `sim plant`.
pub fn plant<'a>(
    devices: impl Iterator<Item = (&'a mut Device, Option<Arc<BaselineFile>>)>,
    inventory: &[Device],
    options: &Options,
) -> Result<(), String> {
    let mocks = Arc::new(Mocks::load()?);
    let builder = Builder::new(&mocks, inventory, options)?;
    let devices: Vec<_> = devices.collect();
    // Nothing is saved until every fault is known to fit.
    for (device, baseline) in &devices {
        builder.try_faults(device, baseline.as_deref())?;
    }
    for (device, baseline) in devices {
        builder.plant_for_good(device, baseline.as_deref())?;
    }
    Ok(())
}

/// What is worked out once for the whole site, in order to build each of its machines.
pub struct Builder<'a> {
    mocks: &'a Arc<Mocks>,
    options: &'a Options,
    faults: HashMap<Name, Vec<PlantedFault<'a>>>,
    racks: HashMap<&'a Name, RackContents<'a>>,
    /// Each compute device's number in the inventory, from 1. It is also its port on a switch.
    positions: HashMap<&'a Name, usize>,
    links: PlannedLinks<'a>,
}

impl<'a> Builder<'a> {
    /// Fails if a fault of `options` is unknown, or names no device.
    pub fn new(
        mocks: &'a Arc<Mocks>,
        inventory: &'a [Device],
        options: &'a Options,
    ) -> Result<Self, String> {
        let hosts = inventory
            .iter()
            .filter(|device| device.role == Role::Compute);
        Ok(Self {
            mocks,
            options,
            faults: planting::by_device(&options.faults, inventory, mocks, &options.catalogue)?,
            racks: rack::survey(inventory),
            positions: hosts.map(|device| &device.name).zip(1..).collect(),
            links: cabling::planned_links(options.cabling.as_deref()),
        })
    }

    /// The machine for one device, with faults that last for this command.
    pub fn machine(&self, device: &Device, file: Option<&BaselineFile>) -> Result<Machine, String> {
        let mut values = self.healthy_values(device, file)?;
        let mut memory = self.memory(device, &values)?;
        let (old_faults, new_faults): (Vec<_>, Vec<_>) = self
            .faults_of(device)
            .iter()
            .partition(|fault| memory.had_fault(fault.name()));

        apply(old_faults, device, &mut values)?;
        memory.restore(&mut values);
        for fault in &new_faults {
            memory.faults.push(fault.name().into());
        }
        apply(new_faults, device, &mut values)?;
        Ok(self.start(values, memory))
    }

    /// Fails if one of the device's faults does not fit its machine.
    fn try_faults(&self, device: &Device, file: Option<&BaselineFile>) -> Result<(), String> {
        let faults = self.faults_of(device);
        if faults.is_empty() {
            return Ok(());
        }
        let mut values = self.healthy_values(device, file)?;
        self.memory(device, &values)?.restore(&mut values);
        apply(faults, device, &mut values)
    }

    /// Saves the device's faults as changes to its machine, so that later commands see them.
    fn plant_for_good(&self, device: &Device, file: Option<&BaselineFile>) -> Result<(), String> {
        let mut values = self.healthy_values(device, file)?;
        let mut memory = self.memory(device, &values)?;
        memory.restore(&mut values);

        let faults = self.faults_of(device);
        if !faults.is_empty() {
            let before = values.clone();
            apply(faults, device, &mut values)?;
            memory.note_changes(&before, &values);
            memory
                .save()
                .map_err(|error| format!("{}: {error}", device.name))?;
        }
        self.start(values, memory);
        Ok(())
    }

    /// The values of a machine that meets its baseline, and has never been written to.
    fn healthy_values(
        &self,
        device: &Device,
        file: Option<&BaselineFile>,
    ) -> Result<Values, String> {
        let baseline = file.map(|file| &file.baseline);
        let registry = self.options.registry.as_ref();
        let registry = registry.unwrap_or(definitions::built_in());
        let mock = self.mocks.machine_for(device.role, baseline, registry);
        let mut values = mock.map_err(|why| format!("{}: {why}", device.name))?;
        if let Some(baseline) = baseline {
            pins::meet(&mut values, baseline);
        }
        self.racks[&device.rack].place(&mut values, device);
        values.complete_ports();
        let position = self.positions.get(&device.name).copied().unwrap_or(0);
        cabling::connect(&mut values, device, baseline, &self.links, position);
        Ok(values)
    }

    fn memory(&self, device: &Device, values: &Values) -> Result<Memory, String> {
        let memory = Memory::load(&self.options.memory, &device.name)?;
        Ok(memory.of_model(values.get("model")))
    }

    fn faults_of(&self, device: &Device) -> &[PlantedFault<'a>] {
        self.faults.get(&device.name).map_or(&[], Vec::as_slice)
    }

    fn start(&self, values: Values, memory: Memory) -> Machine {
        let machine = Machine::mocked(self.mocks.clone(), values, memory, self.options);
        // Whatever the last command left under way, such as a boot, has had time to finish.
        life::advance(&machine, Timestamp::MAX);
        machine
    }
}

fn apply<'f, 'a: 'f>(
    faults: impl IntoIterator<Item = &'f PlantedFault<'a>>,
    device: &Device,
    values: &mut Values,
) -> Result<(), String> {
    for fault in faults {
        fault
            .apply(values)
            .map_err(|why| format!("{}: {why}", device.name))?;
    }
    Ok(())
}

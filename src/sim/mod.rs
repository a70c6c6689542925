//! Stands in for hardware, on loopback, with real TLS and real SSH. It shares no parser with the rest.
//!
//! A machine is a tree of values: its mock's, then its pins, its faults, and what has been written to it. Templates in
//! `bmc-mocks/` turn the values into Redfish resources and command output.

mod bmc;
mod cabling;
mod chaos;
mod faults;
mod firmware;
mod fleet;
mod host;
mod jobs;
mod keys;
mod life;
mod listen;
mod load;
mod machine;
mod memory;
mod mocks;
mod netboot;
mod pins;
mod rack;
mod replies;
pub mod served;
mod sessions;
mod tools;
mod tree;
mod upload;
mod values;
mod wire;
mod writes;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

pub use self::faults::Fault;
use self::listen::Ports;
use self::machine::Machine;
pub use self::machine::Tally;
use self::memory::Memory;
pub use self::mocks::{FILES, Mocks};
use crate::config::access::{BmcAccess, Password, Route, SshAccess, SshConfig, Trust};
use crate::config::baseline::BaselineFile;
use crate::config::cabling::CablingPlan;
use crate::config::catalogue::Catalogue;
use crate::config::device::Device;
use crate::model::name::{Name, Role};

pub const USER: &str = "admin";
pub const PASSWORD: &str = "simulated-login";

#[derive(Clone, Default)]
pub struct Options {
    /// Each as `DEVICES:NAME`.
    pub faults: Vec<String>,
    /// Added to every request and every command.
    pub latency: Duration,
    pub no_expand: bool,
    /// The seed of trouble on the wire.
    pub chaos: Option<u64>,
    /// Ports count up from here. Otherwise the system chooses.
    pub first_port: Option<u16>,
    pub is_built_in: bool,
    /// What it knows of firmware packages.
    pub catalogue: Arc<Catalogue>,
    /// Its ports reach what this says.
    pub cabling: Option<Arc<CablingPlan>>,
    /// The folder where machines keep their state between commands.
    pub memory: PathBuf,
}

/// It serves until it is dropped.
pub struct Simulator {
    options: Options,
    ports: Ports,
    machines: Vec<Arc<Machine>>,
    fleet: Arc<fleet::Fleet>,
    servers: JoinSet<Option<()>>,
}

impl Simulator {
    pub fn new(options: Options) -> Self {
        Self {
            ports: Ports::new(options.first_port),
            options,
            machines: Vec::new(),
            fleet: Arc::default(),
            servers: JoinSet::new(),
        }
    }

    /// Serves each device as its baseline would have it, and points it here. `inventory` has its neighbours.
    pub fn stand_in<'a>(
        &mut self,
        devices: impl Iterator<Item = (&'a mut Device, Option<Arc<BaselineFile>>)>,
        inventory: &[Device],
    ) -> Result<(), String> {
        for (device, machine) in build(devices, inventory, &self.options, false)? {
            self.serve(device, machine)?;
        }
        Ok(())
    }

    /// Serves a capture, which maps Redfish paths to bodies, as the BMC of a new device.
    pub fn replay(&mut self, capture: &Path) -> Result<Device, String> {
        let stem = capture
            .file_stem()
            .map(PathBuf::from)
            .unwrap_or(capture.into());
        let name = stem.to_string_lossy().replace(
            |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c),
            "-",
        );
        let mut device = Device::bare(name.parse()?, "replay".parse()?);
        device.bmc = Some(bmc_access(listen::address(0)));
        let machine = Machine::replayed(
            Arc::new(Mocks::load()?),
            tree::Tree::captured(capture)?,
            &self.options,
        )?;
        self.serve(&mut device, machine)?;
        Ok(device)
    }

    /// Replaces everything about reaching `device`, so that no real address, key or password is used.
    fn serve(&mut self, device: &mut Device, machine: Machine) -> Result<(), String> {
        let machine = machine.join(&self.fleet);
        (device.route, device.facility.inlet_sensor) = (Route::Direct, None);
        if let Some(access) = &mut device.bmc {
            let port = self.ports.take(bmc::is_up(&machine.values()))?;
            *access = bmc_access(port.address());
            self.servers.spawn(bmc::serve(
                port,
                machine.clone(),
                keys::acceptor(machine.values().is("bmc.certificate", "usual"))?,
            ));
        }
        if let Some(access) = &mut device.ssh {
            let port = self.ports.take(host::is_up(&machine.values()))?;
            *access = SshAccess {
                user: Some(USER.into()),
                sudo: true,
                password: Some(Password::Public(PASSWORD)),
                host_key: Trust::Fingerprint(keys::host_fingerprint()),
                ..SshAccess::to(port.address(), SshConfig::None)
            };
            self.servers.spawn(host::serve(port, machine.clone()));
        }
        self.servers.spawn(machine.clone().live());
        self.servers.spawn(netboot::live(machine.clone()));
        self.machines.push(machine);
        Ok(())
    }

    /// In place of DHCP. Until it is given, a boot from the network falls through to the disk.
    pub fn boot_from(&self, server: std::net::SocketAddr) {
        self.fleet
            .boot_server
            .send_replace(Some(server).filter(|server| server.ip().is_loopback()));
    }

    pub fn faults(&self) -> &[String] {
        &self.options.faults
    }

    /// What the BMCs have seen.
    pub fn tally(&self) -> Tally {
        self.machines
            .iter()
            .map(|machine| machine.tally())
            .fold(Tally::default(), Tally::plus)
    }
}

/// Makes the faults of `options` a lasting part of the devices.
pub fn plant<'a>(
    devices: impl Iterator<Item = (&'a mut Device, Option<Arc<BaselineFile>>)>,
    inventory: &[Device],
    options: &Options,
) -> Result<(), String> {
    build(devices, inventory, options, true).map(drop)
}

/// The writes that a device has been sent since the last reset.
pub fn writes(memory: &Path, device: &Name) -> Result<Vec<String>, String> {
    Ok(Memory::load(memory, device)?.writes)
}

fn build<'a>(
    devices: impl Iterator<Item = (&'a mut Device, Option<Arc<BaselineFile>>)>,
    inventory: &[Device],
    options: &Options,
    keeps_faults: bool,
) -> Result<Vec<(&'a mut Device, Machine)>, String> {
    let mocks = Arc::new(Mocks::load()?);
    let (planted, racks) = (
        faults::plant(&options.faults, inventory, &mocks, &options.catalogue)?,
        rack::survey(inventory),
    );
    let hosts = inventory
        .iter()
        .filter(|device| device.role == Role::Compute);
    let positions: HashMap<&Name, usize> = hosts.map(|device| &device.name).zip(1..).collect();
    let links = cabling::links(options.cabling.as_deref());
    let machine = |(device, file): (&'a mut Device, Option<Arc<BaselineFile>>)| {
        let baseline = file.as_ref().map(|file| &file.baseline);
        let mut values = mocks.machine_for(device.role, baseline)?;
        baseline.inspect(|baseline| pins::meet(&mut values, baseline));
        racks[&device.rack].place(&mut values, device);
        values.complete_ports();
        cabling::wire(
            &mut values,
            device,
            baseline,
            &links,
            positions.get(&device.name).map_or(0, |at| *at),
        );
        let mut memory = Memory::load(&options.memory, &device.name)?.of_model(values.get("model"));
        // A fault that a write has mended stays mended, and a new one still shows.
        let own = planted.get(&device.name).into_iter().flatten();
        let (old, new): (Vec<_>, Vec<_>) = own.partition(|fault| {
            !keeps_faults && memory.faults.iter().any(|name| name == fault.name())
        });
        let named = |why: String| format!("{}: {why}", device.name);
        old.iter()
            .try_for_each(|fault| fault.apply(&mut values))
            .map_err(named)?;
        memory.restore(&mut values);
        let before = (keeps_faults && !new.is_empty()).then(|| values.clone());
        new.iter()
            .try_for_each(|fault| fault.apply(&mut values))
            .map_err(named)?;
        match before {
            Some(before) => {
                memory.note(&before, &values);
                memory.save().map_err(|error| named(error.to_string()))?;
            }
            None => memory
                .faults
                .extend(new.iter().map(|fault| fault.name().into())),
        }
        let machine = Machine::mocked(mocks.clone(), values, memory, options);
        // Time has passed since the last command.
        machine.advance(jiff::Timestamp::MAX);
        Ok((device, machine))
    };
    devices.map(machine).collect()
}

fn bmc_access(address: crate::config::access::Address) -> BmcAccess {
    BmcAccess {
        address,
        user: Some(USER.into()),
        system: None,
        password: Some(Password::Public(PASSWORD)),
        certificate: Trust::Fingerprint(keys::certificate_fingerprint()),
    }
}

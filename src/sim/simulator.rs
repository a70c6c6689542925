//! Starts a BMC and a host for each simulated machine, and points the devices at them.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::task::JoinSet;

use super::bmc::tree::{ROOT, ServedTree};
use super::build::Builder;
use super::fleet::SimulatedFleet;
use super::keys::{self, KeyChoice};
use super::listen::{self, Ports};
use super::machine::{Machine, Tally};
use super::mocks::Mocks;
use super::options::{Options, PASSWORD, USER};
use super::replay::Recording;
use super::{bmc, host, life, netboot};
use crate::config::access::{
    Address, BmcAccess, PasswordSource, Route, SshAccess, SshConfig, Trust,
};
use crate::config::baseline::BaselineFile;
use crate::config::device::Device;

/// A set of simulated machines, which are served until it is dropped.
pub struct Simulator {
    options: Options,
    ports: Ports,
    machines: Vec<Arc<Machine>>,
    fleet: Arc<SimulatedFleet>,
    tasks: JoinSet<Option<()>>,
}

impl Simulator {
    /// A simulator with no machines yet.
    pub fn new(options: Options) -> Self {
        Self {
            ports: Ports::new(options.first_port),
            options,
            machines: Vec::new(),
            fleet: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Serves each device as a machine that meets its baseline, and points the device at that
    /// machine. `inventory` holds every device of the site, since neighbours affect a machine.
    pub fn stand_in<'a>(
        &mut self,
        devices: impl Iterator<Item = (&'a mut Device, Option<Arc<BaselineFile>>)>,
        inventory: &[Device],
    ) -> Result<(), String> {
        let mocks = Arc::new(Mocks::load()?);
        let builder = Builder::new(&mocks, inventory, &self.options)?;
        let mut built = Vec::new();
        for (device, baseline) in devices {
            let machine = builder.machine(device, baseline.as_deref())?;
            built.push((device, machine));
        }
        for (device, machine) in built {
            self.serve(device, machine)?;
        }
        Ok(())
    }

    /// Serves Redfish bodies, each under its path, as the BMC of `device`.
    pub fn replay_bodies(
        &mut self,
        device: &mut Device,
        bodies: Map<String, Value>,
    ) -> Result<(), String> {
        // What is known of a PDU may be a fragment, with no root.
        let has_pdu = bodies.keys().any(|path| path.contains("/RackPDUs/"));
        let tree = ServedTree::of_bodies(bodies);
        if tree.get(ROOT).is_none() && !has_pdu {
            return Err(format!("has no {ROOT}, so it is not a capture"));
        }
        device.bmc = Some(bmc_access(listen::loopback(0)));
        let machine = Machine::replayed(Arc::new(Mocks::load()?), tree, &self.options)?;
        self.serve(device, machine)
    }

    /// Serves what a real BMC and host said as those of `device`.
    pub fn replay(&mut self, device: &mut Device, recording: Recording) -> Result<(), String> {
        let unassigned = || listen::loopback(0);
        device.bmc = recording.bmc.as_ref().map(|_| bmc_access(unassigned()));
        device.ssh = recording.host.as_ref().map(|_| ssh_access(unassigned()));
        let machine = Machine::recorded(Arc::new(Mocks::load()?), recording, &self.options)?;
        self.serve(device, machine)
    }

    /// Starts the machine's servers. Everything about reaching `device` is replaced, so that no
    /// real address, key or password can be used.
    fn serve(&mut self, device: &mut Device, machine: Machine) -> Result<(), String> {
        let machine = Arc::new(machine.join(&self.fleet));
        let values = machine.values();
        device.route = Route::Direct;
        if !machine.is_replayed() {
            device.facility.inlet_sensor = None;
        }

        // The site's command would reach real equipment, so a simulated BMC takes its place.
        if device.readings.take().is_some() {
            device.bmc = Some(bmc_access(listen::loopback(0)));
        }
        if let Some(access) = &mut device.bmc {
            let port = self.ports.take(bmc::server::is_up(&values))?;
            *access = bmc_access(port.address());
            let identity = if values.is("bmc.certificate", "usual") {
                KeyChoice::Usual
            } else {
                KeyChoice::Changed
            };
            let tls = keys::acceptor(identity)?;
            self.tasks
                .spawn(bmc::server::serve(port, machine.clone(), tls));
        }
        if let Some(access) = &mut device.ssh {
            let port = self.ports.take(host::server::is_up(&values))?;
            *access = ssh_access(port.address());
            self.tasks.spawn(host::server::serve(port, machine.clone()));
        }
        self.tasks.spawn(life::keep_time(machine.clone()));
        self.tasks.spawn(netboot::boot_when_asked(machine.clone()));
        self.machines.push(machine);
        Ok(())
    }

    /// Tells the machines where the boot server is, in place of DHCP. Until then, a boot from the
    /// network falls through to the disk. An address outside loopback is ignored.
    pub fn boot_from(&self, server: SocketAddr) {
        let on_loopback = server.ip().is_loopback().then_some(server);
        self.fleet.boot_server.send_replace(on_loopback);
    }

    /// The faults that were planted, each as `DEVICES:NAME`.
    pub fn faults(&self) -> &[String] {
        &self.options.faults
    }

    /// What all the BMCs have seen of their clients.
    pub fn tally(&self) -> Tally {
        let tallies = self.machines.iter().map(|machine| machine.tally());
        tallies.fold(Tally::default(), Tally::plus)
    }
}

fn bmc_access(address: Address) -> BmcAccess {
    BmcAccess {
        address,
        user: Some(USER.into()),
        system: None,
        password: Some(PasswordSource::Public(PASSWORD)),
        certificate: Trust::Fingerprint(keys::certificate_fingerprint()),
    }
}

fn ssh_access(address: Address) -> SshAccess {
    SshAccess {
        user: Some(USER.into()),
        sudo: true,
        password: Some(PasswordSource::Public(PASSWORD)),
        host_key: Trust::Fingerprint(keys::host_fingerprint()),
        ..SshAccess::new(address, SshConfig::None)
    }
}

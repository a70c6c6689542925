//! Stands in for hardware, on loopback, with real TLS and real SSH. It shares no parser with the rest.
//!
//! A machine is a tree of values: its mock's, then its pins, then its faults. Templates in
//! `bmc-mocks/` turn the values into Redfish resources and command output.

mod bmc;
mod faults;
mod fleet;
mod host;
mod jobs;
mod keys;
mod listen;
mod load;
mod machine;
mod mocks;
mod pins;
mod rack;
mod replies;
pub mod served;
mod sessions;
mod tools;
mod tree;
mod values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

pub use self::faults::Fault;
use self::listen::Ports;
use self::machine::Machine;
pub use self::machine::Tally;
pub use self::mocks::{FILES, Mocks};
use crate::config::access::{BmcAccess, Password, Route, SshAccess, SshConfig, Trust};
use crate::config::baseline::BaselineFile;
use crate::config::device::Device;
use crate::model::name::Name;

pub const USER: &str = "admin";
pub const PASSWORD: &str = "simulated-login";

#[derive(Clone, Default)]
pub struct Options {
    /// Each as `DEVICES:NAME`.
    pub faults: Vec<String>,
    /// Added to every request and every command.
    pub latency: Duration,
    pub no_expand: bool,
    /// Ports count up from here. Otherwise the system chooses.
    pub first_port: Option<u16>,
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
        _ = rlimit::increase_nofile_limit(u64::MAX);
        Self {
            ports: Ports::from(options.first_port),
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
        let mocks = Arc::new(Mocks::load()?);
        let planted: HashMap<Name, Vec<&Fault>> = faults::plant(&self.options.faults, inventory, &mocks)?;
        let racks = rack::survey(inventory);
        for (device, file) in devices {
            let baseline = file.as_ref().map(|file| &file.baseline);
            let mut values = mocks.machine_for(device.role, baseline)?;
            baseline.inspect(|baseline| pins::meet(&mut values, baseline));
            racks[&device.rack].place(&mut values, device);
            values.complete_ports();
            for fault in planted.get(&device.name).into_iter().flatten() {
                fault.apply(&mut values).map_err(|why| format!("{}: {why}", device.name))?;
            }
            self.serve(device, Machine::mocked(mocks.clone(), values, &self.options))?;
        }
        Ok(())
    }

    /// Serves a capture, which maps Redfish paths to bodies, as the BMC of a new device.
    pub fn replay(&mut self, capture: &Path) -> Result<Device, String> {
        let stem = capture.file_stem().map(PathBuf::from).unwrap_or(capture.into());
        let name = stem.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        let mut device = Device::bare(name.parse()?, "replay".parse()?);
        device.bmc = Some(bmc_access(listen::address(0)));
        let machine = Machine::replayed(Arc::new(Mocks::load()?), tree::Tree::captured(capture)?, &self.options)?;
        self.serve(&mut device, machine)?;
        Ok(device)
    }

    /// Replaces everything about reaching `device`, so that no real address, key or password is used.
    fn serve(&mut self, device: &mut Device, machine: Machine) -> Result<(), String> {
        let machine = machine.join(&self.fleet);
        (device.route, device.facility.inlet_sensor) = (Route::Direct, None);
        if let Some(access) = &mut device.bmc {
            let port = self.ports.take()?;
            *access = bmc_access(port.address());
            self.servers.spawn(bmc::serve(
                port,
                machine.clone(),
                keys::acceptor(machine.values().is("bmc.certificate", "usual"))?,
            ));
        }
        if let Some(access) = &mut device.ssh {
            let port = self.ports.take()?;
            *access = SshAccess {
                user: Some(USER.into()),
                sudo: true,
                password: Some(Password::Public(PASSWORD)),
                host_key: Trust::Fingerprint(keys::host_fingerprint()),
                ..SshAccess::to(port.address(), SshConfig::None)
            };
            self.servers.spawn(host::serve(port, machine.clone()));
        }
        self.machines.push(machine);
        Ok(())
    }

    pub fn faults(&self) -> &[String] {
        &self.options.faults
    }

    /// What the BMCs have seen.
    pub fn tally(&self) -> Tally {
        self.machines.iter().map(|machine| machine.tally()).fold(Tally::default(), Tally::plus)
    }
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

//! What a host says of itself. Each file holds a probe, or a few of a kind, with its parser.

pub mod counters;
pub mod dmi;
pub mod driver;
pub mod fabric;
pub mod kernel_log;
pub mod lspci;
pub mod neighbours;
pub mod network;
pub mod nvidia_smi;
pub mod nvlink;
pub mod nvme;
pub mod nvos;
pub mod os;
mod probe;
pub mod resources;
pub mod roce;
pub mod services;
pub mod toolkits;

use indexmap::IndexMap;

use self::probe::Outputs;
pub use self::probe::{Lane, Probe, pairs};
use crate::model::evidence::HostEvidence;
use crate::model::reading::{Cause, Listing, Reading, Unread};
use crate::model::units::GiB;

/// A site's own commands are recorded under this prefix and their name.
pub const COMMAND_PREFIX: &str = "command:";

#[derive(Debug)]
pub struct HostFacts {
    pub dmi: Reading<dmi::Dmi>,
    pub serial: Reading<Option<String>>,
    pub os: Reading<Version>,
    pub dgx_os: Reading<Option<Version>>,
    pub kernel: Reading<String>,
    pub cmdline: Reading<String>,
    pub modules: Reading<Vec<String>>,
    pub packages: Reading<Vec<(String, String)>>,
    pub loaded_driver: Reading<Option<driver::Loaded>>,
    pub installed_driver: Reading<Option<driver::Installed>>,
    pub cuda: Reading<Option<Version>>,
    pub container_toolkit: Reading<Option<Version>>,
    pub ofed: Reading<Option<Version>>,
    pub smi: Reading<nvidia_smi::Smi>,
    /// nvidia-smi's exit status and words, where it ran and reported trouble.
    pub smi_error: Option<(i32, String)>,
    pub nvlinks: Reading<Vec<nvlink::GpuLinks>>,
    pub fabric_manager: Reading<Option<Version>>,
    pub fabric_manager_state: Reading<String>,
    pub imex_state: Reading<String>,
    pub imex: Reading<fabric::Imex>,
    pub kernel_log: Reading<kernel_log::KernelLog>,
    pub pci: Reading<Vec<lspci::Function>>,
    pub pci_details: Reading<Vec<lspci::Function>>,
    pub pci_errors: Reading<Vec<lspci::ErrorCount>>,
    pub network: Reading<network::Network>,
    pub lldp: Reading<neighbours::Neighbours>,
    pub ib_neighbours: Reading<neighbours::Neighbours>,
    pub roce: Reading<IndexMap<String, roce::Roce>>,
    pub cpu: Reading<resources::Cpu>,
    pub memory: Reading<GiB>,
    pub governors: Reading<Vec<String>>,
    pub mounts: Reading<Vec<resources::Mount>>,
    pub root_space: Reading<resources::Space>,
    pub nvme: Reading<Vec<nvme::Controller>>,
    pub nvme_health: Listing<nvme::Health>,
    pub units: Reading<IndexMap<String, String>>,
    pub time_synced: Reading<bool>,
    pub nvos_version: Reading<Version>,
    pub nvos_health: Reading<nvos::Health>,
    pub nvlink_controller: Reading<Option<nvos::App>>,
    pub boot: Reading<String>,
    pub port_counters: Reading<counters::Counters>,
    pub nvlink_errors: Reading<counters::Counters>,
    /// By name: the command as it ran, and how it ended.
    pub commands: IndexMap<String, (String, Reading<Finished>)>,
    /// The probes that were run and need root, each with whether it was refused.
    pub privileged: Vec<(&'static Probe, bool)>,
    unparsed: HostEvidence,
}

impl HostFacts {
    /// For a check that has a probe to itself, and parses it. Such a probe has the check's id.
    pub fn own(&self) -> Outputs<'_> {
        Outputs(&self.unparsed)
    }
}

pub use self::probe::Finished;

/// A version in each spelling that a baseline may pin. The first is the one shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub shown: String,
    pub aliases: Vec<String>,
}

impl Version {
    fn with_alias(shown: &str, alias: &str) -> Self {
        Self {
            shown: shown.into(),
            aliases: vec![alias.into()],
        }
    }
}

impl<T: Into<String>> From<T> for Version {
    fn from(shown: T) -> Self {
        Self {
            shown: shown.into(),
            aliases: Vec::new(),
        }
    }
}

pub static PRIVILEGED: &[&Probe] = &[
    &dmi::SERIAL,
    &kernel_log::PROBE,
    &lspci::DETAILS,
    &nvme::HEALTH,
    &fabric::IMEX,
];

pub fn read(evidence: &HostEvidence) -> Reading<HostFacts> {
    if evidence.failure.is_some() && evidence.records.is_empty() {
        return Err(Unread::new("the host could not be reached").because(Cause::Ssh));
    }
    let outputs = &Outputs(evidence);
    let commands = evidence.records.iter().filter_map(|(id, output)| {
        let name = id.strip_prefix(COMMAND_PREFIX)?;
        Some((
            name.to_owned(),
            (
                output.command.clone(),
                outputs.ending(id, name).map(Finished::from),
            ),
        ))
    });
    let is_a_checks = |id: &str| id.contains('.') && !id.starts_with(COMMAND_PREFIX);
    let own = evidence
        .records
        .iter()
        .filter(|(id, _)| is_a_checks(id))
        .map(|(id, output)| (id.clone(), output.clone()));
    Ok(HostFacts {
        unparsed: HostEvidence {
            records: own.collect(),
            failure: evidence.failure.clone(),
            ..*evidence
        },
        dmi: dmi::read(outputs),
        serial: dmi::serial(outputs),
        os: os::release(outputs),
        dgx_os: os::dgx_release(outputs),
        kernel: outputs.line(&os::KERNEL),
        cmdline: outputs.line(&os::CMDLINE),
        modules: os::modules(outputs),
        packages: os::packages(outputs),
        loaded_driver: driver::loaded(outputs),
        installed_driver: driver::installed(outputs),
        cuda: toolkits::cuda(outputs),
        container_toolkit: toolkits::container_toolkit(outputs),
        ofed: toolkits::ofed(outputs),
        smi: nvidia_smi::read(outputs),
        smi_error: nvidia_smi::error(outputs),
        nvlinks: nvlink::read(outputs),
        fabric_manager: fabric::manager_version(outputs),
        fabric_manager_state: services::state(outputs, &fabric::MANAGER_STATE),
        imex_state: services::state(outputs, &fabric::IMEX_STATE),
        imex: fabric::imex(outputs),
        kernel_log: kernel_log::read(outputs),
        pci: lspci::read(outputs, &lspci::LIST),
        pci_details: lspci::read(outputs, &lspci::DETAILS),
        pci_errors: lspci::errors(outputs),
        network: network::read(outputs),
        lldp: neighbours::lldp(outputs),
        ib_neighbours: neighbours::infiniband(outputs),
        roce: roce::read(outputs),
        cpu: resources::cpu(outputs),
        memory: resources::memory(outputs),
        governors: resources::governors(outputs),
        mounts: resources::mounts(outputs),
        root_space: resources::root_space(outputs),
        nvme: nvme::controllers(outputs),
        nvme_health: nvme::health(outputs),
        units: services::units(outputs),
        time_synced: services::time_synced(outputs),
        nvos_version: nvos::version(outputs),
        nvos_health: nvos::health(outputs),
        nvlink_controller: nvos::controller(outputs),
        boot: counters::boot(outputs),
        port_counters: counters::ports(outputs),
        nvlink_errors: counters::nvlinks(outputs),
        commands: commands.collect(),
        privileged: PRIVILEGED
            .iter()
            .filter_map(|probe| Some((*probe, outputs.was_refused(probe)?)))
            .collect(),
    })
}

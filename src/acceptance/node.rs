//! A node as acceptance knows it: what its baseline expects, and what the survey found on it.

use std::collections::HashMap;
use std::sync::Arc;

use super::node_survey::{NodeSurvey, is_safe_word};
use crate::checks::{Observed, neighbour_of};
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::config::ports::PortUse;
use crate::facts::host::network::HostNetwork;
use crate::facts::host::nvidia_smi::SmiReport;
use crate::model::name::{Name, Role};
use crate::model::units::Watts;
use crate::platform::Platform;
use crate::run::Run;

/// A DGX H100's rated draw, as a multiple of its GPUs' power limits.
const SERVER_DRAW_FACTOR: f64 = 1.8;
/// About the same multiple for an NVL72.
const NVL72_DRAW_FACTOR: f64 = 1.4;

/// A compute device that takes part in an acceptance run.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: Name,
    pub rack: Name,
    pub platform: Option<Arc<Platform>>,
    /// How many GPUs it should have, so that a missing one cannot shrink a test.
    pub gpus: Option<usize>,
    /// The power limit of one GPU.
    pub gpu_power_limit: Option<Watts>,
    pub rails: Vec<Rail>,
    /// By rail, the switch port that a preflight stage saw at the other end of its cable.
    pub far_ends: HashMap<u16, String>,
    /// The traffic class in which its RoCE rails are lossless, if the baseline pins their DSCP.
    pub traffic_class: Option<u8>,
    /// The RDMA ports that manage its baseboard's NVSwitches, which no test may use.
    pub nvswitch_ports: Vec<String>,
    /// The kernel modules that its baseline asks for.
    pub pinned_modules: Vec<String>,
    /// Whether its GPUs have joined a named NVLink domain, as those of a rack-scale system do.
    pub is_in_nvlink_domain: bool,
    /// How many compute devices the inventory has in its rack, targeted or not.
    pub rack_size: usize,
    /// What the survey found. It is None in a dry run, and for a node that could not be surveyed.
    pub survey: Option<NodeSurvey>,
}

/// A node's port on one rail of the compute fabric.
#[derive(Clone, Debug)]
pub struct Rail {
    pub number: u16,
    /// The RDMA device, such as `mlx5_0`, or `mlx5_0:2` for its second port.
    pub port: String,
}

impl Node {
    /// `observed` is the survey of the device, and is None in a dry run.
    pub fn new(run: &Run, device: &Device, observed: Option<&Observed>) -> Self {
        let baseline = run.baseline(device);
        let host = observed.and_then(|observed| observed.host().ok());
        let smi = host.and_then(|host| host.smi.as_ref().ok());
        let platform = match observed {
            Some(observed) => observed.platform_in_tests(run, device),
            None => run.named_platform(device),
        };

        let pinned_gpus = baseline.and_then(|baseline| *baseline.gpu.count);
        let platform_gpus = platform.and_then(|platform| platform.gpus.as_ref()?.count());
        let seen_gpus = smi.map(|smi| smi.gpus.len());
        let seen_limit = smi.and_then(|smi| smi.gpus.first()?.power_limit.clone().ok()?);
        let pinned_limit = baseline.and_then(|baseline| *baseline.gpu.power_limit);
        let mut nvswitch_ports = Vec::new();
        if let Some(Ok(network)) = host.map(|host| &host.network) {
            nvswitch_ports.extend(network.nvswitch_ports().map(|port| port.name.clone()));
        }
        // The names reach the other nodes' command lines.
        nvswitch_ports.retain(|name| is_safe_word(name));
        let mut rails = mapped_rails(baseline);
        if rails.is_empty()
            && let Some(platform) = platform
        {
            // The first edition took the platform's names on trust.
            let network = host.and_then(|host| host.network.as_ref().ok());
            rails = usual_rails(platform, network.filter(|_| !run.edition.is_first()));
        }
        let is_internal = |rail: &Rail| {
            let name = rail.port.trim_end_matches(":1");
            nvswitch_ports.iter().any(|port| port == name)
        };
        // This host numbers its ports in another order, so none of the names can be trusted.
        if rails.iter().any(is_internal) {
            rails.clear();
        }
        let rack_nodes = run
            .slots
            .iter()
            .filter(|slot| slot.rack == device.rack && slot.role == Role::Compute);
        Self {
            name: device.name.clone(),
            rack: device.rack.clone(),
            platform: platform.cloned(),
            gpus: pinned_gpus.or(platform_gpus).or(seen_gpus),
            gpu_power_limit: seen_limit.or(pinned_limit),
            rails,
            far_ends: HashMap::new(),
            traffic_class: baseline.and_then(|baseline| baseline.network.rail.traffic_class()),
            nvswitch_ports,
            pinned_modules: run.baseline_or_empty(device).software.modules.clone(),
            is_in_nvlink_domain: smi.is_some_and(is_in_nvlink_domain),
            rack_size: rack_nodes.count(),
            survey: host.and_then(|host| NodeSurvey::read(host).ok()),
        }
    }

    /// The name under which the playbook has its platform's settings.
    pub fn platform_name(&self) -> Option<&str> {
        Some(self.platform.as_ref()?.name_in_playbooks())
    }

    /// Whether NVLink joins it to the other nodes of its rack, as in an NVL72.
    pub fn has_rack_nvlink(&self) -> bool {
        self.platform
            .as_deref()
            .is_some_and(Platform::has_rack_nvlink)
    }

    /// An estimate of the whole node's draw under load.
    pub fn peak_draw(&self) -> Option<Watts> {
        let gpu_draw = self.gpu_power_limit?.0 * self.gpus? as f64;
        let factor = if self.has_rack_nvlink() {
            NVL72_DRAW_FACTOR
        } else {
            SERVER_DRAW_FACTOR
        };
        Some(Watts(gpu_draw * factor))
    }

    /// Where its rails lead, as far as a reading of the host shows that.
    pub fn far_ends_in(&self, observed: &Observed) -> HashMap<u16, String> {
        let mut far_ends = HashMap::new();
        let Ok(host) = observed.host() else {
            return far_ends;
        };
        for rail in &self.rails {
            if let Some(neighbour) = neighbour_of(host, &rail.port) {
                far_ends.insert(rail.number, neighbour.to_string());
            }
        }
        far_ends
    }

    /// Its port on a rail, if it is on that rail.
    pub fn port_on(&self, rail: u16) -> Option<&str> {
        let rail = self.rails.iter().find(|own| own.number == rail)?;
        Some(&rail.port)
    }
}

/// Outside a domain, a GPU gives no cluster UUID, or one that is all zeros.
fn is_in_nvlink_domain(smi: &SmiReport) -> bool {
    let mut clusters = smi.gpus.iter().map(|gpu| &gpu.fabric.cluster);
    clusters
        .any(|cluster| matches!(cluster, Ok(Some(id)) if !id.trim_matches(['0', '-']).is_empty()))
}

/// The rails of the baseline's port map.
fn mapped_rails(baseline: Option<&Baseline>) -> Vec<Rail> {
    let mut rails = Vec::new();
    if let Some(baseline) = baseline {
        for (port, usage) in &baseline.network.ports {
            if let PortUse::Rail(number) = usage {
                rails.push(Rail {
                    number: *number,
                    port: port.clone(),
                });
            }
        }
    }
    rails
}

/// The platform's usual rails, unless the host's `network` shows that it names its ports otherwise.
fn usual_rails(platform: &Platform, network: Option<&HostNetwork>) -> Vec<Rail> {
    let Some(usual) = &platform.rails else {
        return Vec::new();
    };
    if let Some(network) = network
        && !platform.has_rail_names(|name| network.data_port(name).is_some())
    {
        return Vec::new();
    }
    let numbered = (0..).zip(&usual.ports);
    numbered
        .map(|(number, port)| Rail {
            number,
            port: port.clone(),
        })
        .collect()
}

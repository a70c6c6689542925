//! Chooses the GPU for each of a node's rails, and tells which rails can run at the same time.

use indexmap::IndexMap;

use super::settings::{GpuDirect, Registration};
use crate::acceptance::gpu_paths::GpuPaths;
use crate::acceptance::node::Node;
use crate::acceptance::workloads::rdma::rails::device_and_port;
use crate::facts::host::lspci::PciAddress;
use crate::facts::tools::topology::Connection;
use crate::model::location::Part;
use crate::model::reading::{Reading, Unread};
use crate::platform::NvlinkFabric;

/// How many CPUs a dry run takes a node's GPUs to be divided among.
const USUAL_SOCKETS: usize = 2;

/// One node's end of one rail: its GPU, and how the adapter reaches it.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The GPU's number in nvidia-smi.
    pub gpu: usize,
    /// perftest is given this and not the number, since CUDA may number the GPUs in another order.
    /// It is None in a dry run.
    pub gpu_address: Option<PciAddress>,
    pub registration: Registration,
    connection: Connection,
    numa_node: Option<u32>,
    adapter_address: Option<PciAddress>,
}

/// The placement of each of a node's rails, by the rail's number.
pub type Placements = IndexMap<u16, Reading<Placement>>;

impl Placement {
    /// The GPU, for a finding to say where it is.
    pub fn gpu_part(&self) -> Part {
        match self.gpu_address {
            Some(address) => Part::GpuAt(address.to_string()),
            None => Part::Gpu(self.gpu),
        }
    }

    /// Whether traffic on both could meet: in a GPU, on an adapter's card, or in a CPU.
    pub fn shares_a_path_with(&self, other: &Self) -> bool {
        let adapters = self.adapter_address.zip(other.adapter_address);
        if self.gpu == other.gpu || adapters.is_some_and(|(a, b)| a.is_on_device_of(b)) {
            return true;
        }
        if !self.crosses_a_cpu() || !other.crosses_a_cpu() {
            return false;
        }
        match (self.only_cpu(), other.only_cpu()) {
            (Some(own), Some(other)) => own == other,
            _ => true,
        }
    }

    fn crosses_a_cpu(&self) -> bool {
        self.registration != Registration::DataDirect && self.connection > Connection::Pxb
    }

    /// The NUMA node that its traffic stays in, if that is known.
    fn only_cpu(&self) -> Option<u32> {
        self.numa_node.filter(|_| self.connection < Connection::Sys)
    }

    /// Such as "peermem over a PIX path".
    pub fn in_words(&self) -> String {
        match self.registration {
            Registration::DataDirect => self.registration.to_string(),
            other => format!("{other} over a {} path", self.connection),
        }
    }
}

/// Places each of a node's rails, by what the survey found on that node.
pub fn place(node: &Node, settings: &GpuDirect) -> Placements {
    let mut placements = Placements::new();
    for (position, rail) in node.rails.iter().enumerate() {
        let placement = match node.survey.as_ref().map(|survey| &survey.gpu_paths) {
            None => Ok(assumed(node, position, settings)),
            Some(None) => Err(Unread::new("the node's topology was not read").remedy("run again")),
            Some(Some(paths)) => surveyed(node, rail.number, paths, settings, &placements),
        };
        placements.insert(rail.number, placement);
    }
    placements
}

/// `earlier` are the placements of the node's earlier rails.
fn surveyed(
    node: &Node,
    rail: u16,
    paths: &GpuPaths,
    settings: &GpuDirect,
    earlier: &Placements,
) -> Reading<Placement> {
    if node.gpus.is_some_and(|count| paths.gpus.len() < count) {
        let why = "nvidia-smi lists too few GPUs, so the nearest may be missing";
        return Err(Unread::new(why).remedy("run preflight, which says what is wrong"));
    }
    let (device, _) = device_and_port(node, rail);
    let adapters = paths.adapters.as_ref()?;
    let named_gpu = named_gpu(settings, rail)?;
    let forced = settings.forced_registration();
    let direct_gpu = match (forced, named_gpu) {
        (None, _) | (Some(Registration::DataDirect), None) => adapters.data_direct_gpu(device)?,
        _ => None,
    };
    let registration = match forced {
        Some(forced) => forced,
        None if direct_gpu.is_some() => Registration::DataDirect,
        None if adapters.has_peermem => Registration::Peermem,
        None => Registration::Dmabuf,
    };

    let connections = connections_to(device, paths);
    let gpu = match (named_gpu, direct_gpu) {
        (Some(named), _) => Some(named),
        (None, Some(direct)) => paths.gpus.iter().position(|gpu| *gpu == Some(direct)),
        (None, None) => nearest(connections.as_ref()?, earlier),
    };
    let address = gpu.and_then(|gpu| *paths.gpus.get(gpu)?);
    let (Some(gpu), Some(address)) = (gpu, address) else {
        let remedy = "compare `nvidia-smi -L` with the stage's `gpus`, and run preflight";
        return Err(Unread::new("nvidia-smi does not list the rail's GPU").remedy(remedy));
    };
    let row = paths.topology.as_ref().ok().and_then(|it| it.gpus.get(gpu));
    let connection = connections.ok().and_then(|all| all.get(gpu).copied());
    Ok(Placement {
        gpu,
        gpu_address: Some(address),
        registration,
        connection: connection.unwrap_or(Connection::Sys),
        numa_node: row.and_then(|row| row.numa_node),
        adapter_address: adapters.address_of(device),
    })
}

/// The GPU that the stage's `gpus` gives a rail.
fn named_gpu(settings: &GpuDirect, rail: u16) -> Reading<Option<usize>> {
    let Some(gpus) = &settings.gpus else {
        return Ok(None);
    };
    match gpus.get(usize::from(rail)) {
        Some(gpu) => Ok(Some(*gpu)),
        None => Err(Unread::new("the stage's `gpus` has no GPU for this rail")
            .remedy("give it one number for each rail, from rail 0 on")),
    }
}

/// The path from each GPU to an RDMA device.
fn connections_to(device: &str, paths: &GpuPaths) -> Reading<Vec<Connection>> {
    let connections = paths.topology.as_ref()?.paths_to(device);
    let whole = connections.filter(|all| all.len() == paths.gpus.len());
    whole.ok_or_else(|| {
        Unread::new("`nvidia-smi topo -m` does not show the rail's adapter with every GPU")
            .remedy("check the baseline's `network.ports`, or give the stage `gpus`")
    })
}

/// The nearest GPU. Of several as near, it takes the one with the fewest rails, so all are tested.
fn nearest(connections: &[Connection], earlier: &Placements) -> Option<usize> {
    let rails_of = |gpu: usize| {
        let placed = earlier.values().flatten();
        placed.filter(|placement| placement.gpu == gpu).count()
    };
    (0..connections.len()).min_by_key(|gpu| (connections[*gpu], rails_of(*gpu)))
}

/// What a dry run takes the rail at this position to be like. Only on a baseboard is each adapter
/// sure to share a PCIe switch with its GPU.
fn assumed(node: &Node, position: usize, settings: &GpuDirect) -> Placement {
    let gpu_count = node.gpus.unwrap_or(node.rails.len()).max(1);
    let gpu = position * gpu_count / node.rails.len();
    let gpus = node.platform.as_ref().and_then(|it| it.gpus.as_ref());
    let is_baseboard = gpus.is_some_and(|gpus| gpus.fabric == NvlinkFabric::Baseboard);
    let registration = settings.forced_registration();
    Placement {
        gpu,
        gpu_address: None,
        registration: registration.unwrap_or(Registration::Peermem),
        connection: if is_baseboard {
            Connection::Pix
        } else {
            Connection::Node
        },
        numa_node: u32::try_from(gpu * USUAL_SOCKETS / gpu_count).ok(),
        adapter_address: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placement(gpu: usize, connection: Connection, numa_node: u32, adapter: &str) -> Placement {
        Placement {
            gpu,
            gpu_address: None,
            registration: Registration::Peermem,
            connection,
            numa_node: Some(numa_node),
            adapter_address: adapter.parse().ok(),
        }
    }

    #[test]
    fn rails_run_together_only_on_paths_of_their_own() {
        use Connection::{Node, Pix, Sys};
        let shares = |own: Placement, other: Placement| own.shares_a_path_with(&other);
        let switched = placement(0, Pix, 0, "19:00.0");
        assert!(!shares(switched, placement(1, Pix, 0, "29:00.0")));
        assert!(!shares(switched, placement(1, Node, 0, "29:00.0")));
        assert!(shares(switched, placement(0, Pix, 0, "29:00.0")));
        assert!(shares(switched, placement(1, Pix, 0, "19:00.1")));

        let through_cpu = placement(0, Node, 0, "19:00.0");
        assert!(shares(through_cpu, placement(1, Node, 0, "29:00.0")));
        assert!(!shares(through_cpu, placement(2, Node, 1, "99:00.0")));
        assert!(shares(through_cpu, placement(2, Sys, 1, "99:00.0")));
    }

    #[test]
    fn rails_take_turns_among_gpus_that_are_equally_near() {
        use Connection::{Node, Pxb};
        let connections = [Node, Pxb, Pxb];
        assert_eq!(nearest(&connections, &Placements::new()), Some(1));
        let earlier = Placements::from([(0, Ok(placement(1, Pxb, 0, "")))]);
        assert_eq!(nearest(&connections, &earlier), Some(2));
    }
}

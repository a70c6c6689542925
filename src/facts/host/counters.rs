//! Reads the error counters of network ports and NVLinks, and the id of the current boot.
//!
//! Counters start again at each boot, so two readings can be compared only if their boot ids are
//! equal.

use std::collections::HashSet;
use std::fmt;

use indexmap::IndexMap;

use super::lines::{file_content, files};
use super::network::rdma_port_name;
use super::nvidia_smi;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::model::location::Part;
use crate::model::reading::Reading;
use crate::model::units::{Seconds, finite};

/// Prints the random id that the kernel picks at each boot.
pub static BOOT: Probe = Probe::new("boot-id", "cat /proc/sys/kernel/random/boot_id");

/// Prints the error counters of each RDMA port and each interface, as `path:count`. It also prints
/// the uptime, and files that show which interfaces are hardware, and what each belongs to.
pub static PORTS: Probe = Probe::new(
    "port-counters",
    "cd /sys/class || exit; \
     for c in link_downed link_error_recovery symbol_error port_rcv_errors \
     local_link_integrity_errors excessive_buffer_overrun_errors \
     rnr_nak_retry_err roce_slow_restart; do \
     grep -sH . infiniband/*/ports/*/counters/$c infiniband/*/ports/*/hw_counters/$c; done; \
     grep -sH . net/*/carrier_changes net/*/statistics/rx_crc_errors \
     net/*/device/vendor net/*/bonding/slaves infiniband/*/device/net/*/mtu /proc/uptime; true",
);

/// Prints a `GPU 0: ...` line for each GPU, and below it `Link 0: NAME: COUNT` for each counter.
pub static NVLINK: Probe = Probe::new("nvlink-errors", "nvidia-smi nvlink -e")
    .needs_tool(nvidia_smi::TOOL)
    .lane(Lane::Gpu);

/// An NVLink counter counts faults if its name has one of these words.
const NVLINK_FAULTS: &[&str] = &["error", "link recovery", "malformed", "buffer overrun"];
/// Blackwell also counts errors before they are corrected, and those grow on a healthy link.
const NVLINK_CORRECTIONS: &[&str] = &["raw", "fec"];

/// One reading of some error counters.
#[derive(Debug, Default)]
pub struct Counters {
    pub counts: IndexMap<Counter, u64>,
    /// How long the host had been up, if the reading says.
    pub uptime: Option<Seconds>,
    /// Each interface that belongs to an RDMA device or a bond, with that owner's name.
    owners: Vec<(String, String)>,
}

impl Counters {
    /// The names by which a port map may know a link. They are its own, those of the RDMA device
    /// and the interfaces that share its cable, and that of any bond over them.
    pub fn names_of<'a>(&'a self, link: &'a str) -> Vec<&'a str> {
        let mut interfaces = vec![link];
        for (interface, owner) in &self.owners {
            if owner == link {
                interfaces.push(interface);
            }
        }
        let mut names = interfaces.clone();
        for (interface, owner) in &self.owners {
            if interfaces.contains(&interface.as_str()) {
                names.push(owner);
            }
        }
        names
    }
}

/// One counter of one link.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    /// An RDMA port, an interface, or an NVLink such as `GPU 0 Link 3`.
    pub link: String,
    /// The counter's name, as the kernel or nvidia-smi gives it.
    pub name: String,
    /// For an NVLink, the number of its GPU in the same reading.
    pub gpu: Option<usize>,
}

impl Counter {
    fn new(link: impl Into<String>, name: &str) -> Self {
        Self {
            link: link.into(),
            name: name.into(),
            gpu: None,
        }
    }

    /// The GPU or the port that it counts for.
    pub fn part(&self) -> Part {
        match self.gpu {
            Some(index) => Part::Gpu(index),
            None => Part::Port(self.link.clone()),
        }
    }
}

/// Such as `mlx5_0 link_downed`.
impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.link, self.name)
    }
}

/// The id of the current boot, which is a UUID.
pub fn boot_id(outputs: &ProbeOutputs<'_>) -> Reading<String> {
    let id = outputs.line(&BOOT)?;
    if id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        Ok(id)
    } else {
        Err(BOOT.garbled())
    }
}

/// The error counters of the RDMA ports, and of the interfaces that are hardware. The others are
/// left out, because containers add and remove them.
pub fn ports(outputs: &ProbeOutputs<'_>) -> Reading<Counters> {
    let text = outputs.stdout(&PORTS)?;
    let uptime = file_content(text, "/proc/uptime");
    if uptime.is_none() {
        outputs.list(&PORTS, "/counters/")?;
    }

    let hardware = hardware_interfaces(text);
    let mut counts = IndexMap::new();
    for (path, content) in files(text, "") {
        let segments: Vec<&str> = path.split('/').collect();
        let counter = match segments[..] {
            ["infiniband", device, "ports", number, _, name] => {
                Counter::new(rdma_port_name(device, number), name)
            }
            ["net", interface, name] | ["net", interface, "statistics", name]
                if hardware.contains(interface) =>
            {
                Counter::new(interface, name)
            }
            _ => continue,
        };
        if let Ok(count) = content.parse() {
            counts.insert(counter, count);
        }
    }
    Ok(Counters {
        counts,
        uptime: uptime.and_then(|times| finite(times.split(' ').next()?).map(Seconds)),
        owners: interface_owners(text),
    })
}

/// The interfaces that are hardware.
fn hardware_interfaces(text: &str) -> HashSet<&str> {
    let mut interfaces = HashSet::new();
    for (path, _) in files(text, "") {
        let segments: Vec<&str> = path.split('/').collect();
        if let ["infiniband", _, "device", "net", interface, _] | ["net", interface, "device", _] =
            segments[..]
        {
            interfaces.insert(interface);
        }
    }
    interfaces
}

/// Each interface that belongs to an RDMA device or a bond, with that owner's name.
fn interface_owners(text: &str) -> Vec<(String, String)> {
    let mut owners = Vec::new();
    for (path, content) in files(text, "") {
        let segments: Vec<&str> = path.split('/').collect();
        match segments[..] {
            ["infiniband", device, "device", "net", interface, _] => {
                owners.push((interface.into(), device.into()));
            }
            ["net", bond, "bonding", "slaves"] => {
                for member in content.split_whitespace() {
                    owners.push((member.into(), bond.into()));
                }
            }
            _ => {}
        }
    }
    owners
}

/// The fault counters of the NVLinks. It is an error if links are listed with none that we know.
pub fn nvlinks(outputs: &ProbeOutputs<'_>) -> Reading<Counters> {
    let mut counters = Counters::default();
    let mut gpu = "";
    let mut has_other_counters = false;
    for line in outputs.list(&NVLINK, "GPU ")?.lines() {
        let columns: Vec<&str> = line.split(':').map(str::trim).collect();
        match columns[..] {
            [label, ..] if label.starts_with("GPU ") => gpu = label,
            [link, name, count] => match count.parse() {
                Ok(count) if counts_faults(name) => {
                    let counter = Counter {
                        gpu: gpu.trim_start_matches("GPU ").parse().ok(),
                        ..Counter::new(format!("{gpu} {link}"), name)
                    };
                    counters.counts.insert(counter, count);
                }
                Ok(_) => has_other_counters = true,
                Err(_) => {}
            },
            _ => {}
        }
    }
    if has_other_counters && counters.counts.is_empty() {
        return Err(NVLINK.garbled());
    }
    Ok(counters)
}

fn counts_faults(counter_name: &str) -> bool {
    let name = counter_name.to_lowercase();
    let is_correction = name
        .split(' ')
        .any(|word| NVLINK_CORRECTIONS.contains(&word));
    !is_correction && NVLINK_FAULTS.iter().any(|fault| name.contains(fault))
}

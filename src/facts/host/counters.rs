//! Reads the error counters of RDMA ports and NVLinks, and the id of the current boot.
//!
//! A counter means something only when it grows between two readings. Counters start again at each
//! boot, so two readings can be compared only if their boot ids are equal.

use indexmap::IndexMap;

use super::lines::files;
use super::network::rdma_port_name;
use super::nvidia_smi;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::model::reading::Reading;

/// Prints the random id that the kernel picks at each boot.
pub static BOOT: Probe = Probe::new("boot-id", "cat /proc/sys/kernel/random/boot_id");

/// Prints four error counters of each RDMA port, each as `path:count`.
pub static PORTS: Probe = Probe::new(
    "port-counters",
    "cd /sys/class || exit; \
     for c in link_downed link_error_recovery symbol_error port_rcv_errors; do \
     grep -sH . infiniband/*/ports/*/counters/$c; done; true",
);

/// Prints a `GPU 0: ...` line for each GPU, and below it `Link 0: NAME: COUNT` for each counter.
pub static NVLINK: Probe = Probe::new("nvlink-errors", "nvidia-smi nvlink -e")
    .needs_tool(nvidia_smi::TOOL)
    .lane(Lane::Gpu);

/// Parts of the names of the NVLink counters that count faults.
///
/// Blackwell also lists packet totals, and raw errors before correction. Those grow on a healthy
/// link, so they are left out.
const NVLINK_FAULTS: &[&str] = &[
    "replay errors",
    "recovery errors",
    "crc errors",
    "rx errors",
    "link recovery",
    "integrity errors",
    "malformed",
    "symbol errors",
    "remote errors",
    "general errors",
    "buffer overrun",
];

/// Counts, by the name of the part and of the counter, as in `mlx5_0 link_downed`.
pub type Counters = IndexMap<String, u64>;

/// The id of the current boot, which is a UUID.
pub fn boot_id(outputs: &ProbeOutputs<'_>) -> Reading<String> {
    let id = outputs.line(&BOOT)?;
    if id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        Ok(id)
    } else {
        Err(BOOT.garbled())
    }
}

/// The error counters of the RDMA ports.
pub fn ports(outputs: &ProbeOutputs<'_>) -> Reading<Counters> {
    let text = outputs.list(&PORTS, "/counters/")?;
    let mut counters = Counters::new();
    for (path, content) in files(text, "infiniband/") {
        let segments: Vec<&str> = path.split('/').collect();
        if let [device, "ports", number, "counters", name] = segments[..]
            && let Ok(count) = content.parse()
        {
            let port = rdma_port_name(device, number);
            counters.insert(format!("{port} {name}"), count);
        }
    }
    Ok(counters)
}

/// The fault counters of the NVLinks.
pub fn nvlinks(outputs: &ProbeOutputs<'_>) -> Reading<Counters> {
    let mut counters = Counters::new();
    let mut gpu = "";
    for line in outputs.list(&NVLINK, "GPU ")?.lines() {
        let columns: Vec<&str> = line.split(':').map(str::trim).collect();
        match columns[..] {
            [label, ..] if label.starts_with("GPU ") => gpu = label,
            [link, name, count] if counts_faults(name) => {
                if let Ok(count) = count.parse() {
                    counters.insert(format!("{gpu} {link} {name}"), count);
                }
            }
            _ => {}
        }
    }
    Ok(counters)
}

fn counts_faults(counter_name: &str) -> bool {
    let name = counter_name.to_lowercase();
    NVLINK_FAULTS.iter().any(|fault| name.contains(fault))
}

//! Error counters that only mean something when they grow.

use indexmap::IndexMap;

use super::probe::{Lane, Outputs, Probe, files};
use crate::model::reading::Reading;

pub static BOOT: Probe = Probe::new("boot-id", "cat /proc/sys/kernel/random/boot_id");
pub static PORTS: Probe = Probe::new(
    "port-counters",
    "cd /sys/class || exit; for c in link_downed link_error_recovery symbol_error port_rcv_errors; do \
     grep -sH . infiniband/*/ports/*/counters/$c; done; true",
);
pub static NVLINK: Probe = Probe::new("nvlink-errors", "nvidia-smi nvlink -e")
    .from("the NVIDIA driver's nvidia-smi")
    .lane(Lane::Gpu);

/// By the part and the counter, as in `mlx5_0 link_downed`.
pub type Counters = IndexMap<String, u64>;

pub fn boot(outputs: &Outputs<'_>) -> Reading<String> {
    let is_an_id = |id: &String| {
        id.bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    Some(outputs.line(&BOOT)?)
        .filter(is_an_id)
        .ok_or_else(|| BOOT.garbled())
}

pub fn ports(outputs: &Outputs<'_>) -> Reading<Counters> {
    let counter = |(path, count): (&str, &str)| match path.split('/').collect::<Vec<_>>()[..] {
        [device, "ports", "1", "counters", name] => {
            Some((format!("{device} {name}"), count.parse().ok()?))
        }
        [device, "ports", port, "counters", name] => {
            Some((format!("{device}:{port} {name}"), count.parse().ok()?))
        }
        _ => None,
    };
    Ok(files(outputs.list(&PORTS, "/counters/")?, "infiniband/")
        .filter_map(counter)
        .collect())
}

impl super::HostFacts {
    /// A card with none refuses to give their counters.
    pub fn has_nvlinks(&self) -> bool {
        self.nvlinks
            .as_ref()
            .is_ok_and(|gpus| gpus.iter().any(|gpu| !gpu.links.is_empty()))
    }
}

/// Blackwell also lists packet totals and raw errors ahead of correction, which grow on a healthy link.
pub fn nvlinks(outputs: &Outputs<'_>) -> Reading<Counters> {
    const FAULTS: &[&str] = &[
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
    let (mut counters, mut gpu) = (Counters::new(), "");
    for line in outputs.list(&NVLINK, "GPU ")?.lines() {
        match line.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [first, ..] if first.starts_with("GPU ") => gpu = first,
            [link, name, count]
                if FAULTS
                    .iter()
                    .any(|fault| name.to_lowercase().contains(fault)) =>
            {
                counters.extend(
                    count
                        .parse()
                        .ok()
                        .map(|count| (format!("{gpu} {link} {name}"), count)),
                );
            }
            _ => {}
        }
    }
    Ok(counters)
}

//! `nvidia-smi nvlink -s`.

use super::probe::{Lane, Outputs, Probe};
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::units::finite;

pub static PROBE: Probe = Probe::new("nvlink", "nvidia-smi nvlink -s")
    .from("the NVIDIA driver's nvidia-smi")
    .lane(Lane::Gpu);

#[derive(Debug)]
pub struct GpuLinks {
    pub index: usize,
    /// Each link's number and rate in GB/s; a dead one has no rate. With all dead, none is listed.
    pub links: Vec<(u32, Option<f64>)>,
}

pub fn read(outputs: &Outputs<'_>) -> Reading<Vec<GpuLinks>> {
    let driver_is_at_fault = super::nvidia_smi::error(outputs).is_some();
    outputs
        .parsed(&PROBE, parse)
        .map_err(|unread| match unread.cause {
            None if driver_is_at_fault => Unread {
                cause: Some(Cause::Driver),
                ..unread
            },
            _ => unread,
        })
}

fn parse(text: &str) -> Option<Vec<GpuLinks>> {
    let mut gpus: Vec<GpuLinks> = Vec::new();
    for (label, rest) in text.lines().filter_map(|line| line.trim().split_once(':')) {
        if let Some(index) = label.strip_prefix("GPU ") {
            gpus.push(GpuLinks {
                index: index.parse().ok()?,
                links: Vec::new(),
            });
        } else if let Some(link) = label.strip_prefix("Link ") {
            let rate = rest
                .trim()
                .strip_suffix("GB/s")
                .and_then(finite)
                .filter(|rate| *rate > 0.0);
            gpus.last_mut()?.links.push((link.parse().ok()?, rate));
        }
    }
    Some(gpus)
}

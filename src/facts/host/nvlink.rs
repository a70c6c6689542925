//! Reads the state of each GPU's NVLinks from `nvidia-smi nvlink -s`.

use super::nvidia_smi;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::model::reading::{Cause, Reading};
use crate::model::units::finite;

/// Prints `GPU 0: ...` for each GPU, and below it `Link 0: 26.562 GB/s` for each link.
pub static PROBE: Probe = Probe::new("nvlink", "nvidia-smi nvlink -s")
    .needs_tool(nvidia_smi::TOOL)
    .lane(Lane::Gpu);

/// The NVLinks of one GPU.
#[derive(Debug)]
pub struct GpuLinks {
    /// The GPU's index, as nvidia-smi counts.
    pub index: usize,
    /// Each link's number, and its rate in GB/s. A link that is down has no rate.
    ///
    /// If all of a GPU's links are down, nvidia-smi lists none of them.
    pub links: Vec<(u32, Option<f64>)>,
}

/// The NVLinks of each GPU. If nvidia-smi itself reports an error, a failure is the driver's.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<Vec<GpuLinks>> {
    match outputs.parsed(&PROBE, parse) {
        Err(unread) if nvidia_smi::error(outputs).is_some() => {
            Err(unread.or_because(Cause::Driver))
        }
        reading => reading,
    }
}

fn parse(text: &str) -> Option<Vec<GpuLinks>> {
    let mut gpus: Vec<GpuLinks> = Vec::new();
    for line in text.lines() {
        let Some((label, value)) = line.trim().split_once(':') else {
            continue;
        };
        if let Some(index) = label.strip_prefix("GPU ") {
            gpus.push(GpuLinks {
                index: index.parse().ok()?,
                links: Vec::new(),
            });
        } else if let Some(number) = label.strip_prefix("Link ") {
            let link = (number.parse().ok()?, parse_rate(value));
            gpus.last_mut()?.links.push(link);
        }
    }
    Some(gpus)
}

/// Reads `26.562 GB/s`. `None` for a rate of zero, and for any other text, such as `<inactive>`.
fn parse_rate(text: &str) -> Option<f64> {
    let rate = finite(text.trim().strip_suffix("GB/s")?)?;
    (rate > 0.0).then_some(rate)
}

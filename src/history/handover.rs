//! Whether a device is ready to be handed over, and what was measured of it.

use jiff::Timestamp;
use serde::Serialize;

use crate::checks::{Observed, Wiring, leaf_switches};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::finding::{Status, Verdict};
use crate::model::units::GiB;
use crate::platform::Platform;
use crate::run::Run;

/// The state of one device after all its runs, which `bringup export` gives to other systems.
#[derive(Serialize)]
pub struct Handover<'a> {
    #[serde(skip)]
    pub device: &'a Device,
    /// Why the device must be drained. None if it is ready.
    pub reason: Option<String>,
    pub verdict: Verdict,
    /// Each check that does not pass.
    #[serde(skip)]
    pub problems: Vec<(CheckId, Status)>,
    /// The id of the run that holds the device's latest whole preflight.
    pub run: Option<String>,
    /// When that run began.
    pub checked: Option<Timestamp>,
    /// Whether the device passed its latest acceptance run.
    pub is_accepted: bool,
    #[serde(skip)]
    pub measured: Measured,
}

/// The facts about a device that a scheduler needs. Each is None if it was not read.
#[derive(Default)]
pub struct Measured {
    pub platform: Option<&'static Platform>,
    pub serial: Option<String>,
    pub threads: Option<usize>,
    /// Sockets, cores in each socket, and threads in each core.
    pub layout: Option<[usize; 3]>,
    pub memory: Option<GiB>,
    /// How many GPUs there are, and their model.
    pub gpus: Option<(usize, String)>,
    pub driver: Option<String>,
    /// The leaf switches of its rails, each as its id and its name.
    pub leaves: Option<Vec<(String, String)>>,
}

impl Measured {
    /// Picks the facts out of what `run` observed of `device`.
    pub fn new(run: &Run, device: &Device, observed: &Observed, wiring: &Wiring) -> Self {
        let host = observed.host().ok();
        let cpu = host.and_then(|host| host.cpu.as_ref().ok());
        let smi = host.and_then(|host| host.smi.as_ref().ok());
        let gpu_count = smi.map(|smi| smi.gpus.len());
        let gpu_model =
            smi.and_then(|smi| smi.gpus.iter().find_map(|gpu| gpu.model.clone().ok()?));
        Self {
            platform: run
                .bmc_subject(device)
                .platform
                .or_else(|| observed.platform()),
            serial: observed.serial(),
            threads: cpu.map(|cpu| cpu.threads),
            layout: cpu.and_then(|cpu| cpu.layout),
            memory: host.and_then(|host| host.memory.clone().ok()),
            gpus: gpu_count.zip(gpu_model),
            driver: smi.map(|smi| smi.driver.clone()),
            leaves: leaf_switches(&wiring.trace(run, device, observed)),
        }
    }
}

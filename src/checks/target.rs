//! What a check is given to judge.

use super::cabling::Wire;
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::facts::bmc::{self, BmcFacts, Subject};
use crate::facts::host::nvidia_smi::Smi;
use crate::facts::host::{self, HostFacts};
use crate::model::evidence::{BmcEvidence, Failure, HostEvidence};
use crate::model::name::Role;
use crate::model::reading::{Cause, Reading, Unread};
use crate::platform::{self, GENERIC, Gpus, Platform};
use crate::run::{InventorySlot, Run};

/// A device's facts. A side that the run did not visit is None.
pub struct Observed {
    pub bmc: Option<Visit<BmcFacts>>,
    pub host: Option<Visit<HostFacts>>,
    pub simulated: bool,
}

pub struct Visit<T> {
    pub facts: Reading<T>,
    pub failure: Option<Failure>,
}

impl<T> Visit<T> {
    fn trouble(&self) -> Option<String> {
        let failed = self
            .failure
            .as_ref()
            .map(|failure| format!("{} was not read: {}", failure.hop, failure.detail));
        failed.or_else(|| self.facts.as_ref().err().map(|unread| unread.why.clone()))
    }
}

impl Observed {
    pub fn new(
        subject: Subject<'_>,
        bmc: Option<&BmcEvidence>,
        host: Option<&HostEvidence>,
    ) -> Self {
        Self {
            simulated: bmc.is_some_and(|e| e.simulated) || host.is_some_and(|e| e.simulated),
            bmc: bmc.map(|evidence| Visit {
                facts: bmc::read(evidence, subject),
                failure: evidence.failure.clone(),
            }),
            host: host.map(|evidence| Visit {
                facts: host::read(evidence),
                failure: evidence.failure.clone(),
            }),
        }
    }

    pub fn bmc(&self) -> Reading<&BmcFacts> {
        let visit = self
            .bmc
            .as_ref()
            .ok_or_else(|| Unread::new("the BMC was not asked").because(Cause::Bmc))?;
        Ok(visit.facts.as_ref()?)
    }

    pub fn host(&self) -> Reading<&HostFacts> {
        let visit = self
            .host
            .as_ref()
            .ok_or_else(|| Unread::new("the host was not asked").because(Cause::Ssh))?;
        Ok(visit.facts.as_ref()?)
    }

    /// By its BMC or, failing that, its host.
    pub fn serial(&self) -> Option<String> {
        let by_host = || self.host().ok()?.serial.clone().ok()?;
        self.bmc()
            .ok()
            .and_then(|bmc| bmc.identity.serial.clone())
            .or_else(by_host)
    }

    /// Why a side gave nothing, or stopped early.
    pub fn troubles(&self) -> Vec<String> {
        if self.bmc.is_none() && self.host.is_none() {
            return vec!["the inventory gives no address to read it by".into()];
        }
        let troubles = [
            self.bmc.as_ref().and_then(Visit::trouble),
            self.host.as_ref().and_then(Visit::trouble),
        ];
        troubles.into_iter().flatten().collect()
    }

    /// By its model or, failing that, its GPUs.
    pub fn platform(&self) -> Option<&'static Platform> {
        let by_product =
            || platform::by_model(self.host().ok()?.dmi.as_ref().ok()?.product.as_ref()?);
        let by_gpus = || {
            let gpus = &self.host().ok()?.smi.as_ref().ok()?.gpus;
            platform::by_gpus(gpus.first()?.model.as_ref().ok()?.as_ref()?, gpus.len())
        };
        self.bmc()
            .ok()
            .and_then(|bmc| bmc.platform)
            .or_else(by_product)
            .or_else(by_gpus)
    }
}

pub struct Target<'a> {
    pub device: &'a Device,
    pub observed: &'a Observed,
    pub baseline: &'a Baseline,
    /// A machine that shows itself to be a switch tray or a power shelf is judged as one.
    pub role: Role,
    /// The baseline's platform, or else the one that the machine shows itself to be.
    pub platform: &'static Platform,
    pub run: &'a Run,
    pub wires: &'a [Wire],
    /// Its rack's devices, targeted or not.
    pub slots: &'a [&'a InventorySlot],
}

impl<'a> Target<'a> {
    /// With no cables, and in no rack.
    pub fn new(device: &'a Device, observed: &'a Observed, run: &'a Run) -> Self {
        let baseline = run.pins(device);
        let seen = observed.platform();
        let role = seen
            .map(|platform| platform.role)
            .filter(|role| *role != Role::Compute)
            .unwrap_or(device.role);
        let named = baseline
            .platform()
            .and_then(|name| platform::named(name, role));
        // A baseboard's name adds nothing to a machine that is known to be built on it.
        let adds_nothing = |named: &&Platform| {
            named.models.is_empty() && seen.is_some_and(|seen| seen.has_gpus_of(named))
        };
        let platform = named
            .filter(|named| !adds_nothing(named))
            .or(seen)
            .unwrap_or(&GENERIC);
        Self {
            device,
            observed,
            baseline,
            role,
            platform,
            run,
            wires: &[],
            slots: &[],
        }
    }

    pub fn bmc(&self) -> Reading<&'a BmcFacts> {
        self.observed.bmc()
    }

    pub fn host(&self) -> Reading<&'a HostFacts> {
        self.observed.host()
    }

    pub fn smi(&self) -> Reading<&'a Smi> {
        Ok(self.host()?.smi.as_ref()?)
    }

    /// The platform's GPUs, unless the baseline says that this machine has none.
    pub fn gpus(&self) -> Option<&'static Gpus> {
        self.platform.gpus.as_ref().filter(|_| !self.has_no_gpus())
    }

    pub fn gpu_count(&self) -> Option<usize> {
        self.baseline
            .gpu
            .count
            .or(self.gpus().map(|gpus| gpus.count))
    }

    pub fn has_no_gpus(&self) -> bool {
        *self.baseline.gpu.count == Some(0)
    }

    pub fn rack_slots(&self, role: Role) -> impl Iterator<Item = &'a InventorySlot> {
        self.slots
            .iter()
            .copied()
            .filter(move |slot| slot.role == role)
    }
}

/// The targeted devices of one rack.
pub struct Rack<'a> {
    pub targets: Vec<&'a Target<'a>>,
}

impl<'a> Rack<'a> {
    pub fn of_role(&self, role: Role) -> Vec<&'a Target<'a>> {
        self.targets
            .iter()
            .copied()
            .filter(|target| target.role == role)
            .collect()
    }

    /// Whether the run holds every device of this role that the rack has.
    pub fn has_every(&self, role: Role) -> bool {
        let targeted = self
            .targets
            .iter()
            .filter(|target| target.device.role == role)
            .count();
        self.targets
            .first()
            .is_some_and(|target| target.rack_slots(role).count() == targeted)
    }
}

//! One entry in the table of checks, and the builder that the table is written with.

use super::fleet::{Fleet, FleetMember};
use super::judged::{Judged, RackFinding};
use super::target::{RackTargets, Target};
use crate::facts::host::{Probe, nvidia_smi};
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::name::Role;

/// A preflight check: what it needs, which devices it applies to, and the function that judges it.
pub struct Check {
    /// The id, in the form `family.name`.
    pub id: CheckId,
    /// When the check passes, as one sentence. `bringup checks` and the manual repeat it.
    pub about: &'static str,
    /// Whether its evidence comes from the BMC or over SSH.
    pub via: Via,
    /// Whether this SSH check also compares with what the BMC says, on devices that have a BMC.
    pub consults_bmc: bool,
    /// The kinds of device that it applies to.
    pub roles: &'static [Role],
    /// The commands that must be run on the host to collect its evidence.
    pub probes: &'static [&'static Probe],
    /// Whether it runs on a device that has no address for `via`. Other checks are then skipped.
    pub(super) runs_without_address: bool,
    /// Whether it runs on a device with no GPUs, although it reads nvidia-smi.
    runs_without_gpus: bool,
    /// How much the check looks at, with the function that judges it.
    pub(super) scope: CheckScope,
}

/// How much a check looks at. Each variant holds the function that judges the check.
#[derive(Clone, Copy)]
pub enum CheckScope {
    /// One device by itself.
    Device(fn(&Target<'_>) -> Judged),
    /// One device against others anywhere in the run. These checks run after every rack is read.
    Fleet(fn(&FleetMember<'_>, &Fleet<'_>) -> Judged),
    /// One rack as a whole. The function returns `None` if the check does not apply to the rack.
    Rack(fn(&RackTargets<'_>) -> Option<RackFinding>),
}

impl Check {
    /// Whether `word` is the check's id or its family.
    pub fn answers_to(&self, word: &str) -> bool {
        self.id.answers_to(word)
    }

    /// Whether the check gives one finding for a whole rack, instead of findings for each device.
    pub fn is_per_rack(&self) -> bool {
        matches!(self.scope, CheckScope::Rack(_))
    }

    /// Whether the check is skipped where the baseline says that there are no GPUs.
    pub(super) fn needs_gpus(&self) -> bool {
        let is_nvidia_smi = |probe: &&Probe| probe.id == nvidia_smi::PROBE.id;
        !self.runs_without_gpus && self.probes.iter().any(is_nvidia_smi)
    }
}

/// A [`Check`] that is being described. [`CheckBuilder::passes_when`] completes it.
pub struct CheckBuilder(Check);

/// Begins a check that reads the BMC. By default it applies to all but PDUs and CDUs.
pub const fn over_bmc(id: CheckId, scope: CheckScope) -> CheckBuilder {
    CheckBuilder(Check {
        id,
        about: "",
        via: Via::Bmc,
        consults_bmc: false,
        roles: &[Role::Compute, Role::NvlinkSwitch, Role::PowerShelf],
        probes: &[],
        runs_without_address: false,
        runs_without_gpus: false,
        scope,
    })
}

/// Begins a check that reads the host over SSH. By default it applies to compute devices only.
pub const fn over_ssh(id: CheckId, scope: CheckScope) -> CheckBuilder {
    let mut builder = over_bmc(id, scope);
    builder.0.via = Via::Ssh;
    builder.0.roles = &[Role::Compute];
    builder
}

impl CheckBuilder {
    /// Sets the kinds of device that the check applies to.
    pub const fn roles(mut self, roles: &'static [Role]) -> Self {
        self.0.roles = roles;
        self
    }

    /// Sets the commands whose output the check reads.
    pub const fn probes(mut self, probes: &'static [&'static Probe]) -> Self {
        self.0.probes = probes;
        self
    }

    /// Marks an SSH check that also needs the BMC to be read.
    pub const fn consults_bmc(mut self) -> Self {
        self.0.consults_bmc = true;
        self
    }

    /// Marks a check that itself decides what a missing address means.
    pub const fn runs_without_address(mut self) -> Self {
        self.0.runs_without_address = true;
        self
    }

    /// Marks a check that reads nvidia-smi, but can also confirm that a machine has no GPUs.
    pub const fn runs_without_gpus(mut self) -> Self {
        self.0.runs_without_gpus = true;
        self
    }

    /// Completes the check with the sentence that describes it to users.
    pub const fn passes_when(mut self, about: &'static str) -> Check {
        self.0.about = about;
        self.0
    }
}

//! Which sections of a baseline depend on the BMC, on SSH, or on the device being a compute node.
//!
//! A pin that is never checked must not look like a pass. These lists let the checks and `lint` say
//! which sections cannot be checked for a device. A key that either side can check, such as
//! `firmware.bios` or `gpu.count`, needs neither side in particular.

use super::sections::Baseline;
use crate::model::evidence::Via;

impl Baseline {
    /// The names of the sections that have a pin which can be checked only through `via`.
    pub fn sections_needing(&self, via: Via) -> Vec<&'static str> {
        match via {
            Via::Bmc => names_that_apply(&[
                ("firmware", self.firmware_needs_bmc()),
                ("bios", !self.bios.is_empty()),
                ("bmc", !self.bmc.is_empty()),
                ("security", self.security_needs_bmc()),
                ("hardware", self.hardware_needs_bmc()),
            ]),
            Via::Ssh => names_that_apply(&[
                ("firmware", self.firmware_needs_ssh()),
                ("security", self.security_needs_ssh()),
                ("software", self.software_needs_ssh()),
                ("gpu", self.gpu_needs_ssh()),
                ("pcie", self.pcie_needs_ssh()),
                ("network", self.network_needs_ssh()),
                ("host", self.host_needs_ssh()),
                ("commands", !self.commands.is_empty()),
            ]),
        }
    }

    /// The names of the sections that have a pin which only a compute device can meet, in
    /// alphabetical order.
    pub fn compute_only_sections(&self) -> Vec<&'static str> {
        let expects_gpus = self.gpu.count.is_some_and(|count| count > 0);
        let pins_security = self.security_needs_bmc() || self.security_needs_ssh();
        // A `software` section that pins NVOS is written for an NVLink switch.
        let pins_host_software = self.software_needs_ssh() && self.software.nvos.is_none();
        names_that_apply(&[
            ("bios", !self.bios.is_empty()),
            ("gpu", expects_gpus || self.gpu_needs_ssh()),
            ("host", self.host_needs_ssh()),
            ("network", self.network_needs_ssh()),
            ("pcie", self.pcie_needs_ssh()),
            ("security", pins_security),
            ("software", pins_host_software),
        ])
    }

    fn firmware_needs_bmc(&self) -> bool {
        self.firmware.bmc.is_some() || !self.firmware.components.is_empty()
    }

    fn security_needs_bmc(&self) -> bool {
        self.security.secure_boot.is_some() || self.security.tpm.is_some()
    }

    fn hardware_needs_bmc(&self) -> bool {
        let hardware = &self.hardware;
        hardware.model.is_some()
            || hardware.revision.is_some()
            || hardware.memory.is_some()
            || hardware.cpus.is_some()
            || hardware.drives.is_some()
            || hardware.supplies.is_some()
            || hardware.fans.is_some()
            || hardware.leak_detectors.is_some()
    }

    fn firmware_needs_ssh(&self) -> bool {
        let firmware = &self.firmware;
        firmware.host_bios.is_some()
            || firmware.bios_date.is_some()
            || firmware.bios_vendor.is_some()
    }

    fn security_needs_ssh(&self) -> bool {
        self.security.signed_modules.is_some()
    }

    fn software_needs_ssh(&self) -> bool {
        let software = &self.software;
        software.os.is_some()
            || software.dgx_os.is_some()
            || software.kernel.is_some()
            || software.driver.is_some()
            || software.nvos.is_some()
            || software.fabric_manager.is_some()
            || software.cuda.is_some()
            || software.container_toolkit.is_some()
            || software.ofed.is_some()
            || !software.cmdline.is_empty()
            || !software.modules.is_empty()
            || !software.packages.is_empty()
    }

    fn gpu_needs_ssh(&self) -> bool {
        let gpu = &self.gpu;
        gpu.model.is_some()
            || gpu.vbios.is_some()
            || gpu.persistence.is_some()
            || gpu.ecc.is_some()
            || gpu.mig.is_some()
            || gpu.power_limit.is_some()
            || gpu.nvlinks.is_some()
            || gpu.imex.is_some()
    }

    fn pcie_needs_ssh(&self) -> bool {
        let pcie = &self.pcie;
        pcie.gpu_width.is_some() || pcie.gpu_generation.is_some() || pcie.acs.is_some()
    }

    fn network_needs_ssh(&self) -> bool {
        !self.network.ports.is_empty() || !self.network.bonds.is_empty()
    }

    fn host_needs_ssh(&self) -> bool {
        let host = &self.host;
        host.cpu_model.is_some()
            || host.governor.is_some()
            || host.threads.is_some()
            || host.numa_nodes.is_some()
            || host.nvme_drives.is_some()
            || host.nvme_paths.is_some()
            || host.memory.is_some()
            || !host.mounts.is_empty()
            || !host.services.is_empty()
    }
}

/// The names in a table of sections whose condition is true.
fn names_that_apply(sections: &[(&'static str, bool)]) -> Vec<&'static str> {
    sections
        .iter()
        .filter(|(_, applies)| *applies)
        .map(|(name, _)| *name)
        .collect()
}

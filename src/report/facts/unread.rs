//! Lists what `bringup facts` could not read of a device that did answer.
//!
//! In the JSON, `null` stands both for a value that the device does not have and for one that could
//! not be read. This list tells the two apart.

use serde::Serialize;

use crate::checks::Observed;
use crate::facts::bmc::{BmcFacts, Equipment, SensorKind};
use crate::facts::host::HostFacts;
use crate::facts::host::lspci::PciKind;
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};

/// One thing that could not be read.
#[derive(PartialEq, Serialize)]
pub struct UnreadFact {
    /// Where it belongs, such as `bmc.firmware`.
    pub section: &'static str,
    /// Whether a whole section is missing, and not just one member or one value.
    pub whole: bool,
    pub why: String,
}

/// Everything that could not be read of a device. `role` decides what its host was asked.
pub fn unread_facts(role: Role, observed: &Observed) -> Vec<UnreadFact> {
    let mut unread = UnreadFacts::default();
    if let Ok(bmc) = observed.bmc() {
        unread.add_bmc(bmc);
    }
    if let Ok(host) = observed.host() {
        match role {
            Role::Compute => unread.add_compute_host(host),
            Role::NvlinkSwitch => unread.section("host.nvos", &host.nvos_version),
            Role::PowerShelf | Role::Pdu | Role::Cdu => {}
        }
    }
    unread.0
}

#[derive(Default)]
struct UnreadFacts(Vec<UnreadFact>);

impl UnreadFacts {
    fn add_bmc(&mut self, bmc: &BmcFacts) {
        self.section("bmc.manager", &bmc.manager);
        self.add_firmware(bmc);
        self.section("bmc.bios", &bmc.bios);
        if let Ok(Some(bios)) = &bmc.bios {
            self.value("bmc.bios_pending", &bios.pending);
        }
        self.value("bmc.secure_boot", &bmc.secure_boot);
        self.value("bmc.revision", &bmc.identity.revision);
        self.value("bmc.draw_watts", &bmc.draw);
        self.list("bmc.boards", &bmc.boards);
        self.list("bmc.cpus", &bmc.cpus);
        self.list("bmc.gpus", &bmc.gpus);
        self.list("bmc.memory", &bmc.dimms);
        self.list("bmc.drives", &bmc.drives);
        self.list("bmc.psus", &bmc.supplies);
        for supply in &bmc.supplies.items {
            self.value("bmc.psus", &supply.status());
        }
        // The voltages come from another resource, and may be all that is left.
        let mut sensors = bmc.sensors.items.iter();
        let has_temperature = sensors.any(|sensor| sensor.kind == SensorKind::Temperature);
        for gap in &bmc.sensors.gaps {
            self.add("bmc.sensors", !has_temperature, gap);
        }
        self.list("bmc.leak_detectors", &bmc.leak_detectors);
        self.add_equipment(bmc);
        self.add_settings(bmc);

        let parts = &bmc.other_parts;
        self.list("bmc.adapters", &parts.adapters);
        for others in [
            &parts.nvlink_switches,
            &parts.on_baseboard,
            &parts.devices,
            &parts.ports,
        ] {
            self.members("bmc.parts", &others.gaps);
        }
        for gap in bmc.log.iter().flat_map(|log| &log.gaps) {
            self.add("bmc.log", bmc.withholds_logs, gap);
        }
    }

    fn add_equipment(&mut self, bmc: &BmcFacts) {
        match &bmc.equipment {
            Some(Equipment::Pdu(unit)) => {
                self.list("bmc.pdu.mains", &unit.mains);
                self.list("bmc.pdu.branches", &unit.branches);
                self.list("bmc.pdu.outlets", &unit.outlets);
            }
            Some(Equipment::Cdu(unit)) => {
                self.list("bmc.cdu.loops", &unit.loops);
                self.list("bmc.cdu.pumps", &unit.pumps);
                self.list("bmc.cdu.reservoirs", &unit.reservoirs);
                self.value("bmc.cdu.air_celsius", &unit.air);
                self.members("bmc.cdu", &unit.unread_parts);
            }
            None => {}
        }
    }

    /// A setting for which the BMC has no place is absent, and not unread.
    fn add_settings(&mut self, bmc: &BmcFacts) {
        let settings = &bmc.settings;
        let mut gaps = Vec::new();
        if bmc.manager.is_ok() {
            gaps.extend(settings.ntp.as_ref().err());
            gaps.extend(settings.syslog.as_ref().err());
            gaps.extend(settings.protocols.as_ref().err());
        }
        gaps.extend(&settings.accounts.gaps);
        for gap in gaps.into_iter().filter(|gap| !gap.is_never_offered) {
            self.add("bmc.settings", false, gap);
        }
    }

    /// The inventory lists an entry even if the entry itself could not be read.
    fn add_firmware(&mut self, bmc: &BmcFacts) {
        let entries = bmc.firmware.items.iter();
        let mut versions: Listing<_> = entries.map(|entry| entry.version.clone()).collect();
        versions.gaps.extend_from_slice(&bmc.firmware.gaps);
        self.list("bmc.firmware", &versions);
    }

    fn add_compute_host(&mut self, host: &HostFacts) {
        self.value("host.serial", &host.serial);
        self.value("host.product", &host.dmi);
        self.value("host.os", &host.os);
        self.value("host.dgx_os", &host.dgx_os);
        self.value("host.kernel", &host.kernel);
        self.value("host.cmdline", &host.cmdline);
        self.value("host.fabric_manager", &host.fabric_manager);
        self.value("host.cuda", &host.cuda);
        self.value("host.container_toolkit", &host.container_toolkit);
        self.value("host.ofed", &host.ofed);
        self.value("host.cpu_model", &host.cpu);
        self.value("host.memory_gib", &host.memory);
        // A host with no GPU on its bus has no use for nvidia-smi.
        let has_no_gpus = host.pci.as_ref().is_ok_and(|functions| {
            functions
                .iter()
                .all(|function| function.kind != PciKind::Gpu)
        });
        if !has_no_gpus {
            self.section("host.gpus", &host.smi);
        }
        self.section("host.ports", &host.network);
        self.section("host.nvme", &host.nvme);
    }

    /// Notes a single value, if it could not be read.
    fn value<T>(&mut self, section: &'static str, reading: &Reading<T>) {
        if let Err(reason) = reading {
            self.add(section, false, reason);
        }
    }

    /// Notes a section that is read in one piece, if it could not be.
    fn section<T>(&mut self, section: &'static str, reading: &Reading<T>) {
        if let Err(reason) = reading {
            self.add(section, true, reason);
        }
    }

    /// Notes the gaps of a list. The whole section is missing if no member was read.
    fn list<T>(&mut self, section: &'static str, listing: &Listing<T>) {
        for gap in &listing.gaps {
            self.add(section, listing.items.is_empty(), gap);
        }
    }

    /// Notes gaps that leave the rest of their section standing.
    fn members(&mut self, section: &'static str, gaps: &[Unread]) {
        for gap in gaps {
            self.add(section, false, gap);
        }
    }

    fn add(&mut self, section: &'static str, whole: bool, reason: &Unread) {
        let fact = UnreadFact {
            section,
            whole,
            why: reason.why.clone(),
        };
        if !self.0.contains(&fact) {
            self.0.push(fact);
        }
    }
}

//! What drift compares: everything about a device that stays the same while nobody touches it.
//!
//! Each line of the tables below is one `DriftSource`: its check, its saved name, and the function
//! that fills it from the BMC's or the host's facts. To compare something new, write such a
//! function in one of this folder's files and add a line.

mod bmc;
mod bmc_settings;
mod equipment;
mod gpu;
mod host;
mod network;

use super::part_history::MACHINE_SOURCE;
use super::source::{BOOT_ID, CounterKind, DriftSource, NTP_SERVERS, SYSLOG_SERVERS};
use crate::checks::Observed;
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::facts::bmc::{BmcFacts, SettingsWanted};
use crate::facts::host::HostFacts;
use crate::model::check::CheckId;
use crate::model::check_ids::{
    DRIFT_BIOS, DRIFT_BMC, DRIFT_BOOT_ORDER, DRIFT_COUNTERS, DRIFT_FIRMWARE, DRIFT_LINKS,
    DRIFT_PARTS, DRIFT_PCIE, DRIFT_SHAPE, DRIFT_SOFTWARE,
};
use crate::model::edition::Edition;
use crate::model::name::Role;
use crate::model::reading::Reading;
use crate::run::Run;

static EVERY_BMC: &[Reader<BmcFacts>] = &[
    Reader::new(DRIFT_FIRMWARE, "firmware", bmc::firmware),
    Reader::new(DRIFT_PARTS, MACHINE_SOURCE, bmc::machine_serial),
    Reader::new(DRIFT_PARTS, "supplies", bmc::supply_serials),
    Reader::new(DRIFT_PARTS, "fans", bmc::fan_serials).since(Edition::SECOND),
];

static COMPUTE_BMC: &[Reader<BmcFacts>] = &[
    Reader::new(DRIFT_BIOS, "BIOS settings", bmc::bios_settings),
    Reader::new(DRIFT_BOOT_ORDER, "boot order", bmc::boot_order),
    Reader::new(DRIFT_PARTS, "CPUs", bmc::cpu_serials),
    Reader::new(DRIFT_PARTS, "GPUs", bmc::gpu_serials),
    Reader::new(DRIFT_PARTS, "memory", bmc::dimm_serials),
    Reader::new(DRIFT_PARTS, "drives", bmc::drive_serials),
    Reader::new(DRIFT_PARTS, "network adapters", bmc::adapter_serials).since(Edition::SECOND),
    Reader::new(DRIFT_FIRMWARE, "NIC firmware", bmc::adapter_firmware).since(Edition::SECOND),
];

static EQUIPMENT: &[Reader<BmcFacts>] = &[Reader::new(DRIFT_SHAPE, "equipment", equipment::shape)];

static SWITCH_HOST: &[Reader<HostFacts>] = &[Reader::new(DRIFT_SOFTWARE, "NVOS", host::nvos)];

static COMPUTE_HOST: &[Reader<HostFacts>] = &[
    Reader::new(DRIFT_FIRMWARE, "VBIOS", gpu::vbios),
    Reader::new(DRIFT_FIRMWARE, "adapters' firmware", network::firmware),
    Reader::new(DRIFT_SOFTWARE, "software", host::software),
    Reader::new(DRIFT_SOFTWARE, "packages", host::packages),
    Reader::new(DRIFT_SOFTWARE, "GPU settings", gpu::settings),
    Reader::new(DRIFT_SHAPE, "shape", host::shape),
    Reader::new(DRIFT_PARTS, "GPUs on the host", gpu::serials),
    Reader::new(DRIFT_PARTS, "NVMe drives", host::nvme_serials),
    Reader::new(DRIFT_LINKS, "ports", network::ports),
    Reader::new(DRIFT_LINKS, "NVLinks", gpu::nvlinks),
    Reader::new(DRIFT_PCIE, "PCIe links", host::pcie_widths),
    Reader::counters(CounterKind::BootId, BOOT_ID, host::boot_id),
    Reader::counters(CounterKind::SinceBoot, "ECC", gpu::ecc_errors),
    Reader::counters(CounterKind::SinceBoot, "PCIe errors", host::pcie_errors),
    Reader::counters(
        CounterKind::SinceBoot,
        "link counters",
        network::link_errors,
    ),
    Reader::counters(CounterKind::Lifetime, "media errors", host::media_errors),
];

/// Adds items to a source. An error becomes the source's gap, and the items added so far stay.
type FillSource<Facts> = fn(&Facts, &Baseline, &mut DriftSource) -> Reading<()>;

/// How to make one source from a BMC's or a host's facts.
struct Reader<Facts> {
    check: CheckId,
    name: &'static str,
    counter: Option<CounterKind>,
    /// The first edition whose runs have this source.
    since: Edition,
    fill: FillSource<Facts>,
}

impl<Facts> Reader<Facts> {
    const fn new(check: CheckId, name: &'static str, fill: FillSource<Facts>) -> Self {
        Self {
            check,
            name,
            counter: None,
            since: Edition::FIRST,
            fill,
        }
    }

    const fn counters(kind: CounterKind, name: &'static str, fill: FillSource<Facts>) -> Self {
        Self {
            check: DRIFT_COUNTERS,
            name,
            counter: Some(kind),
            since: Edition::FIRST,
            fill,
        }
    }

    const fn since(self, since: Edition) -> Self {
        Self { since, ..self }
    }

    fn read(&self, facts: Reading<&Facts>, baseline: &Baseline) -> DriftSource {
        let mut source = DriftSource::new(self.check, self.name, self.counter);
        source.since = self.since;
        let result = facts.and_then(|facts| (self.fill)(facts, baseline, &mut source));
        if let Err(reason) = result {
            source.add_gap(&reason);
        }
        source
    }
}

/// Everything that drift compares on one device.
pub fn all_sources(run: &Run, device: &Device, observed: &Observed) -> Vec<DriftSource> {
    read_sources(run, device, observed, |_| true)
}

/// Only a device's serials and firmware versions, which every run keeps track of.
pub fn serial_and_firmware_sources(
    run: &Run,
    device: &Device,
    observed: &Observed,
) -> Vec<DriftSource> {
    read_sources(run, device, observed, |check| {
        check == DRIFT_PARTS || check == DRIFT_FIRMWARE
    })
}

fn read_sources(
    run: &Run,
    device: &Device,
    observed: &Observed,
    is_wanted: fn(CheckId) -> bool,
) -> Vec<DriftSource> {
    let role = effective_role(device, observed);
    let baseline = run.baseline_or_empty(device);

    // A BMC or host that the run did not visit gives no sources. One that was visited and could
    // not be read gives sources with gaps.
    let mut found = Vec::new();
    if observed.bmc.is_some() {
        let of_settings = settings_readers(run.settings_wanted(device));
        let of_role = extra_bmc_readers(role);
        for reader in EVERY_BMC.iter().chain(of_role).chain(&of_settings) {
            if is_wanted(reader.check) && run.edition >= reader.since {
                found.push(reader.read(observed.bmc(), baseline));
            }
        }
    }
    if observed.host.is_some() {
        for reader in host_readers(role) {
            if is_wanted(reader.check) && run.edition >= reader.since {
                found.push(reader.read(observed.host(), baseline));
            }
        }
    }
    found
}

/// The inventory's role, unless the device was recognised as something other than a compute node.
fn effective_role(device: &Device, observed: &Observed) -> Role {
    match observed.platform() {
        Some(platform) if platform.role != Role::Compute => platform.role,
        _ => device.role,
    }
}

fn extra_bmc_readers(role: Role) -> &'static [Reader<BmcFacts>] {
    match role {
        Role::Compute => COMPUTE_BMC,
        Role::Pdu | Role::Cdu => EQUIPMENT,
        Role::NvlinkSwitch | Role::PowerShelf => &[],
    }
}

/// A reader for each of the BMC's own settings that the run has read.
fn settings_readers(wanted: SettingsWanted) -> Vec<Reader<BmcFacts>> {
    let topics: [(bool, &'static str, FillSource<BmcFacts>); 4] = [
        (wanted.ntp, NTP_SERVERS, bmc_settings::ntp),
        (wanted.syslog, SYSLOG_SERVERS, bmc_settings::syslog),
        (wanted.accounts, "BMC accounts", bmc_settings::accounts),
        (wanted.protocols, "BMC protocols", bmc_settings::protocols),
    ];
    let mut readers = Vec::new();
    for (is_wanted, name, fill) in topics {
        if is_wanted {
            readers.push(Reader::new(DRIFT_BMC, name, fill).since(Edition::SECOND));
        }
    }
    readers
}

fn host_readers(role: Role) -> &'static [Reader<HostFacts>] {
    match role {
        Role::Compute => COMPUTE_HOST,
        Role::NvlinkSwitch => SWITCH_HOST,
        Role::PowerShelf | Role::Pdu | Role::Cdu => &[],
    }
}

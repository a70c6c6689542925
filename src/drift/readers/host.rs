//! The values that drift reads from a host's operating system, PCI bus and drives.

use indexmap::IndexMap;

use super::gpu;
use crate::config::baseline::Baseline;
use crate::drift::source::{BOOT_ID, DriftItem, DriftSource};
use crate::facts::host::lspci::PciKind;
use crate::facts::host::nvidia_smi::SmiField;
use crate::facts::host::{HostFacts, Version};
use crate::model::location::Part;
use crate::model::reading::Reading;
use crate::model::text::glob;
use crate::model::units::GiB;

/// The version of a switch tray's operating system.
pub fn nvos(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let version = DriftItem::from_reading(&host.nvos_version, |version| Some(&version.shown));
    source.add("nvos", version.with_pin(baseline.software.nvos.as_ref()));
    Ok(())
}

/// The operating system, the kernel and its command line, and the GPU software stack.
pub fn software(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let pins = &baseline.software;

    let os = DriftItem::from_reading(&host.os, |os| Some(&os.shown));
    source.add("os", os.with_pin(pins.os.as_ref()));

    let dgx_os = optional_version(&host.dgx_os);
    source.add("dgx_os", dgx_os.with_pin(pins.dgx_os.as_ref()));

    let kernel = DriftItem::from_reading(&host.kernel, Some);
    source.add("kernel", kernel.with_pin(pins.kernel.as_ref()));

    let cmdline = DriftItem::from_reading(&host.cmdline, |line| Some(without_boot_image(line)));
    source.add("cmdline", cmdline);

    let running_driver = if gpu::has_no_gpus(host, baseline) {
        DriftItem::optional(None::<&str>)
    } else {
        DriftItem::from_reading(&host.smi, |smi| Some(&smi.driver))
    };
    source.add("driver", running_driver.with_pin(pins.driver.as_ref()));

    let installed = DriftItem::from_reading(&host.installed_driver, |installed| {
        installed.as_ref().map(|driver| &driver.version)
    });
    source.add("installed driver", installed.with_pin(pins.driver.as_ref()));

    let components = [
        ("fabric_manager", &host.fabric_manager, &pins.fabric_manager),
        ("cuda", &host.cuda, &pins.cuda),
        (
            "container_toolkit",
            &host.container_toolkit,
            &pins.container_toolkit,
        ),
        ("ofed", &host.ofed, &pins.ofed),
    ];
    for (name, version, pin) in components {
        source.add(name, optional_version(version).with_pin(pin.as_ref()));
    }
    Ok(())
}

/// The version of something that may not be installed.
fn optional_version(field: &SmiField<Version>) -> DriftItem {
    DriftItem::from_reading(field, |installed| {
        installed.as_ref().map(|version| &version.shown)
    })
}

/// Drops the kernel's file name from its command line, because the kernel is compared separately.
fn without_boot_image(cmdline: &str) -> String {
    let words: Vec<&str> = cmdline
        .split_whitespace()
        .filter(|word| !word.starts_with("BOOT_IMAGE="))
        .collect();
    words.join(" ")
}

/// The version of every installed package.
pub fn packages(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    // Several kernels may be installed under one name.
    let mut versions_by_name: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (name, version) in host.packages.as_ref()? {
        versions_by_name.entry(name).or_default().push(version);
    }

    let pins = &baseline.software.packages;
    for (name, mut versions) in versions_by_name {
        versions.sort_unstable();
        let pin = pins
            .iter()
            .find(|(pattern, _)| glob(pattern, name))
            .map(|(_, pin)| pin);
        let item = DriftItem::of(versions.join(" ")).with_pin(pin);
        source.add(format!("package {name}"), item);
    }
    Ok(())
}

/// How much hardware the host sees, and how many PCIe ports have ACS redirection on.
pub fn shape(host: &HostFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let threads = DriftItem::from_reading(&host.cpu, |cpu| Some(cpu.threads));
    source.add("CPU threads", threads);

    let describe = |size: &GiB| format!("{} GiB", size.0.round());
    let mut memory = DriftItem::from_reading(&host.memory, |size| Some(describe(size)));
    // On Grace, the first edition counted the GPUs' memory too.
    memory.first_edition_value = host.total_memory.as_ref().ok().map(describe);
    source.add("memory", memory);

    let gpus = count_of(&host.pci, |function| function.kind == PciKind::Gpu);
    source.add("GPUs on the bus", gpus);

    let drives = count_of(&host.nvme, |drive| drive.local && drive.state == "live");
    source.add("live NVMe drives", drives);

    let redirecting = count_of(&host.pci_details, |port| port.redirects == Some(true));
    source.add("ports that ACS redirects", redirecting);
    Ok(())
}

fn count_of<T>(list: &Reading<Vec<T>>, is_counted: impl Fn(&T) -> bool) -> DriftItem {
    DriftItem::from_reading(list, |members| {
        Some(members.iter().filter(|member| is_counted(member)).count())
    })
}

/// The serials of the local NVMe drives. They form one sorted value, because the drives' names
/// change from boot to boot.
pub fn nvme_serials(host: &HostFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let item = DriftItem::from_reading(&host.nvme, |drives| {
        let mut serials = Vec::new();
        for drive in drives.iter().filter(|drive| drive.local) {
            if let Some(serial) = &drive.serial {
                // Spaces separate one serial from the next.
                serials.push(serial.replace(' ', "_"));
            }
        }
        serials.sort();
        let joined = serials.join(" ");
        if joined.is_empty() {
            None
        } else {
            Some(joined)
        }
    });
    source.add("NVMe drives", item);
    Ok(())
}

/// The PCIe link width of each GPU, NIC and NVMe drive. Speed is not compared, because an idle link
/// lowers its speed but keeps its width.
pub fn pcie_widths(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    if let Err(reason) = gpu::pcie_widths(host, baseline, source) {
        source.add_gap(&reason);
    }

    for function in host.pci_details.as_ref()? {
        if !matches!(function.kind, PciKind::Nic | PciKind::Nvme) {
            continue;
        }
        if let Some(link) = function.link {
            let widest = function.capable.map(|capable| capable.lanes);
            let lanes = DriftItem::of(link.lanes).expecting(widest);
            let part = Part::Named(function.address.to_string());
            source.add(format!("{} lanes", function.address), lanes.at(part));
        }
    }
    Ok(())
}

/// The id of the current boot, which shows whether error counters have restarted from zero.
pub fn boot_id(host: &HostFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    source.add(BOOT_ID, DriftItem::from_reading(&host.boot_id, Some));
    Ok(())
}

/// Each PCIe function's counts of fatal and uncorrectable errors.
pub fn pcie_errors(host: &HostFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for errors in host.pci_errors.as_ref()? {
        let severity = if errors.fatal {
            "fatal"
        } else {
            "uncorrectable"
        };
        let name = format!("{} {severity} PCIe errors", errors.address);
        let part = Part::Named(errors.address.to_string());
        source.add(name, DriftItem::of(errors.count).at(part));
    }
    Ok(())
}

/// Each NVMe drive's count of media errors. A drive is named by its serial where that is known.
pub fn media_errors(host: &HostFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let drives = host.nvme.as_deref().unwrap_or_default();
    let local_drives: Vec<_> = drives.iter().filter(|drive| drive.local).collect();
    if host.nvme.is_ok() && local_drives.is_empty() {
        return Ok(());
    }

    for health in &host.nvme_health.items {
        let drive = local_drives.iter().find(|drive| drive.name == health.name);
        let serial = drive.and_then(|drive| drive.serial.as_ref());
        let name = format!("drive {} media errors", serial.unwrap_or(&health.name));
        let part = Part::Named(health.name.clone());
        source.add(name, DriftItem::of(health.media_errors).at(part));
    }
    source.add_gaps(&host.nvme_health.gaps);
    Ok(())
}

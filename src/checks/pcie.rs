//! The `pcie` checks: the paths to GPUs, NICs and drives.
//!
//! The links of other devices are often narrow by design, and are not judged. A GPU's own link is
//! judged in `gpu_link.rs`.

use super::judged::{Judged, findings_or, one, skip};
use super::pins::{expect_equal, on_off};
use super::target::Target;
use crate::facts::host::HostFacts;
use crate::facts::host::lspci::{ErrorCount, PciAddress, PciFunction, PciKind, PcieLink};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::range::fold;
use crate::model::reading::Unread;
use crate::model::text::count;

/// What to do about a PCIe link that is narrow, slow or in error.
pub const RESEAT_REMEDY: &str = "reseat the card, its riser or its cable, and power-cycle";

/// The fewest lanes of another maker's network adapter that is judged. Smaller ones are management
/// ports, which may slow their link to save power.
const LEAST_LANES_OF_FAST_NIC: u32 = 8;

fn of_kind(bus: &[PciFunction], kind: PciKind) -> impl Iterator<Item = &PciFunction> {
    bus.iter().filter(move |function| function.kind == kind)
}

/// Whether a device of this kind is anywhere behind the bridge.
fn leads_to_kind(bus: &[PciFunction], bridge: &PciFunction, kind: PciKind) -> bool {
    of_kind(bus, kind).any(|device| bridge.leads_to(device))
}

fn at_address(address: PciAddress) -> Part {
    Part::Named(address.to_string())
}

/// Whether this is a device's first function. Its others are virtual, or share the same link.
fn is_first_function(function: &PciFunction) -> bool {
    function.address.function == 0
}

/// `pcie.gpus`: every GPU is on the bus. With no number to expect, the bus must agree with
/// nvidia-smi.
pub fn gpus(target: &Target<'_>) -> Judged {
    let bus = target.host()?.pci.as_ref()?;
    let on_bus = of_kind(bus, PciKind::Gpu)
        .filter(|gpu| is_first_function(gpu))
        .count();
    let expected = match target.expected_gpu_count() {
        Some(expected) => expected,
        None => target.smi()?.gpus.len(),
    };
    let mut finding = expect_equal(
        Some(expected),
        on_bus,
        "the number of GPUs on the bus",
        "power-cycle the host; then reseat or return the GPU",
    );
    if on_bus < expected {
        let present = of_kind(bus, PciKind::Gpu).filter(|gpu| is_first_function(gpu));
        let addresses = present.map(|gpu| gpu.address.to_string());
        finding = finding.at(Part::GpusOtherThan(addresses.collect()));
    }
    // If nvidia-smi misses the same number, `gpu.count` has already reported it.
    if target.smi().is_ok_and(|smi| smi.gpus.len() == on_bus) {
        return one(finding.explained_by(check_ids::GPU_COUNT));
    }
    one(finding)
}

/// `pcie.links`: NICs, drives and the PCIe switches above them or above a GPU link as fast as both
/// ends can, and none has stopped answering.
pub fn links(target: &Target<'_>) -> Judged {
    let bus = target.host()?.pci_details.as_ref()?;
    let mut links_judged = 0;
    let mut problems = Vec::new();
    for device in bus.iter().filter(|device| is_first_function(device)) {
        if !target.is_first_edition() && has_dropped_off(device) {
            let remedy = "power-cycle the host; if it recurs, reseat or return the device";
            let finding = Finding::fail("a PCIe device has stopped answering", remedy);
            problems.push(
                finding
                    .subject(device.address)
                    .at(at_address(device.address))
                    .observed("no answer"),
            );
            continue;
        }
        let Some(what) = name_if_judged(target, bus, device) else {
            continue;
        };
        let Some(slot) = bus.iter().find(|bridge| bridge.is_parent_of(device)) else {
            continue;
        };
        if !slot.has_link || !device.has_link {
            continue;
        }
        links_judged += 1;
        if let Some(problem) = link_problem(device, slot) {
            problems.push(
                problem
                    .subject(format!("{what} {}", device.address))
                    .at(at_address(device.address)),
            );
        }
    }

    let otherwise = if links_judged == 0 {
        Finding::skipped("lspci shows no link to a NIC, a drive or their switches")
    } else {
        Finding::pass("every link is as fast as its ends allow")
            .observed(count(links_judged, "link"))
    };
    findings_or(problems, otherwise)
}

/// Whether a device that matters is still listed, but no longer answers.
fn has_dropped_off(device: &PciFunction) -> bool {
    device.is_unresponsive && (device.kind != PciKind::Other || device.is_network_adapter)
}

/// What findings call a device whose link is judged. `None` for any other device.
fn name_if_judged(
    target: &Target<'_>,
    bus: &[PciFunction],
    device: &PciFunction,
) -> Option<&'static str> {
    match device.kind {
        PciKind::Nic => Some("NIC"),
        PciKind::Nvme => Some("drive"),
        PciKind::SwitchUpstream if leads_to_kind(bus, device, PciKind::Gpu) => Some("GPU switch"),
        _ if target.is_first_edition() => None,
        PciKind::SwitchUpstream => {
            let mut behind = bus.iter().filter(|other| device.leads_to(other));
            if behind.any(is_fast_nic) {
                Some("NIC switch")
            } else {
                leads_to_kind(bus, device, PciKind::Nvme).then_some("drive switch")
            }
        }
        _ => is_fast_nic(device).then_some("NIC"),
    }
}

fn is_fast_nic(device: &PciFunction) -> bool {
    let lanes = device.capable.map_or(0, |link| link.lanes);
    device.kind == PciKind::Nic || (device.is_network_adapter && lanes >= LEAST_LANES_OF_FAST_NIC)
}

/// Compares a device's link with the best that it and its slot can do together.
fn link_problem(device: &PciFunction, slot: &PciFunction) -> Option<Finding> {
    let (Some(device_best), Some(slot_best), Some(link)) =
        (device.capable, slot.capable, device.link)
    else {
        let unread = Unread::new("lspci cannot describe the link").remedy("update pciutils");
        return Some(unread.into());
    };
    let best = PcieLink {
        gigatransfers: device_best.gigatransfers.min(slot_best.gigatransfers),
        lanes: device_best.lanes.min(slot_best.lanes),
    };
    if link.lanes >= best.lanes && link.gigatransfers >= best.gigatransfers {
        return None;
    }
    let message = "a link trained below what both its ends can do";
    Some(
        Finding::fail(message, RESEAT_REMEDY)
            .expected(best)
            .observed(link),
    )
}

/// `pcie.errors`: no device has had an uncorrectable PCIe error since boot.
pub fn errors(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let counters = host.pci_errors.as_ref()?;
    if counters.is_empty() {
        return skip(
            "the firmware does not pass PCIe errors to the kernel; health.event_log shows them",
        );
    }
    let problems = counters
        .iter()
        .filter(|counter| counter.count > 0)
        .map(|counter| judge_error_counter(host, counter))
        .collect();
    findings_or(
        problems,
        Finding::pass("no uncorrectable PCIe error since boot"),
    )
}

fn judge_error_counter(host: &HostFacts, counter: &ErrorCount) -> Finding {
    // Devices outside the paths to GPUs, NICs and drives log the odd non-fatal error during boot.
    let mut bus = host.pci.iter().flatten();
    let is_minor_device =
        bus.any(|device| device.address == counter.address && device.kind == PciKind::Other);
    let status = if is_minor_device && !counter.fatal {
        Status::Warn
    } else {
        Status::Fail
    };
    let noun = if counter.fatal {
        "fatal error"
    } else {
        "non-fatal error"
    };
    let number = usize::try_from(counter.count).unwrap_or(usize::MAX);
    Finding::problem(
        status,
        "a PCIe device has had uncorrectable errors",
        RESEAT_REMEDY,
    )
    .subject(counter.address)
    .at(at_address(counter.address))
    .expected(0)
    .observed(count(number, noun))
}

/// `pcie.acs`: ACS does not redirect traffic between GPUs and NICs, unless it is pinned to.
///
/// Access Control Services can send traffic between two devices on one PCIe switch up through the
/// CPU. Virtual machines need that, but it slows GPUDirect.
pub fn acs(target: &Target<'_>) -> Judged {
    let ports = acs_ports_near_gpus(target.host()?.pci_details.as_ref()?);
    if ports.is_empty() {
        return skip("no PCIe switch with ACS lies between a GPU and a NIC");
    }
    let wanted = target.baseline.pcie.acs.is_some_and(|pin| pin.0);
    let wrong_ports: Vec<String> = ports
        .iter()
        .filter(|port| port.redirects != Some(wanted))
        .map(|port| port.address.to_string())
        .collect();

    let observed = if wrong_ports.is_empty() {
        wanted
    } else {
        !wanted
    };
    let finding = expect_equal(
        Some(on_off(wanted)),
        on_off(observed),
        "ACS redirection between GPUs and NICs",
        "change ACS in the BIOS, or with setpci at boot; if the host runs virtual machines, pin \
         `pcie.acs: true`",
    );
    if wrong_ports.is_empty() {
        return one(finding);
    }
    one(finding.subject(fold(wrong_ports)))
}

/// The ports with ACS that lead to a GPU or a NIC, on the PCIe switches that have a GPU.
fn acs_ports_near_gpus(bus: &[PciFunction]) -> Vec<&PciFunction> {
    let gpu_switches: Vec<&PciFunction> = of_kind(bus, PciKind::SwitchUpstream)
        .filter(|switch| leads_to_kind(bus, switch, PciKind::Gpu))
        .collect();
    of_kind(bus, PciKind::SwitchDownstream)
        .filter(|port| port.redirects.is_some())
        .filter(|port| gpu_switches.iter().any(|switch| switch.leads_to(port)))
        .filter(|port| {
            leads_to_kind(bus, port, PciKind::Gpu) || leads_to_kind(bus, port, PciKind::Nic)
        })
        .collect()
}

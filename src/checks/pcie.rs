//! The PCIe paths to GPUs, NICs and drives. Side devices are often narrow by design, and left alone.

use super::gpu::{each_gpu, required};
use super::pins::{equal, on_off};
use super::{Judged, Target, one, or_pass};
use crate::facts::host::lspci::{Function, Kind, Link};
use crate::facts::host::nvidia_smi::Gpu;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::reading::Unread;
use crate::model::text::count;

const RESEAT: &str = "reseat the card, its riser or its cable, and power-cycle";

fn of_kind(bus: &[Function], kind: Kind) -> impl Iterator<Item = &Function> + Clone {
    bus.iter().filter(move |function| function.kind == kind)
}

pub fn gpus(target: &Target<'_>) -> Judged {
    // Further functions of one device are virtual ones.
    let on_bus = of_kind(target.host()?.pci.as_ref()?, Kind::Gpu)
        .filter(|gpu| gpu.address.function == 0)
        .count();
    let expected = target
        .gpu_count()
        .map_or_else(|| target.smi().map(|smi| smi.gpus.len()), Ok)?;
    let finding = equal(
        Some(expected),
        on_bus,
        "the number of GPUs on the bus",
        "power-cycle the host; then reseat or return the GPU",
    );
    let smi_agrees = target.smi().is_ok_and(|smi| smi.gpus.len() == on_bus);
    one(if smi_agrees {
        finding.explained_by(check_ids::GPU_COUNT)
    } else {
        finding
    })
}

fn is_idle(gpu: &Gpu) -> bool {
    gpu.clock_reasons
        .iter()
        .flatten()
        .flatten()
        .any(|reason| reason == "gpu_idle")
}

fn is_awake(gpu: &Gpu) -> bool {
    !matches!(&gpu.performance_state, Ok(Some(state)) if state != "P0")
}

/// Such a GPU shows that idleness does not slow this machine's links.
fn keeps_its_speed(gpu: &Gpu, generation: u64) -> bool {
    is_idle(gpu) && matches!(gpu.link_generation, Ok(Some(now)) if now >= generation)
}

pub fn gpu_link(target: &Target<'_>) -> Judged {
    let (pins, table) = (&target.baseline.pcie, target.gpus());
    let width = pins.gpu_width.or(table.map(|gpus| gpus.pcie_width));
    let generation = pins
        .gpu_generation
        .or(table.map(|gpus| gpus.pcie_generation));
    each_gpu(target, |gpu| {
        let now = (
            *required(&gpu.link_width, "the link's width")?,
            *required(&gpu.link_generation, "the link's generation")?,
        );
        let show = |(width, generation)| format!("x{width}, generation {generation}");
        let wanted = (width.unwrap_or(now.0), generation.unwrap_or(now.1));
        // An idle GPU may lower its generation, but never its width, nor the best that it can reach.
        let could_rise = is_idle(gpu)
            && gpu
                .best_generation
                .clone()?
                .is_some_and(|best| best >= wanted.1);
        let finding = match () {
            () if width.or(generation).is_none() => {
                return Ok(
                    Finding::skipped("not pinned, and no platform is known").observed(show(now))
                );
            }
            () if now.0 < wanted.0 => Finding::fail("the GPU's link is too narrow", RESEAT),
            () if now.1 >= wanted.1 => Finding::pass("every GPU's link is as expected"),
            () if !could_rise => Finding::fail("the GPU's link is too slow", RESEAT),
            () if is_awake(gpu)
                && target
                    .smi()?
                    .gpus
                    .iter()
                    .any(|other| keeps_its_speed(other, wanted.1)) =>
            {
                Finding::fail("the GPU's link is too slow", RESEAT)
            }
            () if is_awake(gpu) => Finding::warn(
                "the GPU's link is slow, perhaps only because it is idle",
                "look again under load; if it stays, reseat the GPU",
            ),
            () => Finding::pass(
                "the width is as expected, and the GPU lowers its speed while it sleeps",
            ),
        };
        Ok(finding.expected(show(wanted)).observed(show(now)))
    })
}

pub fn links(target: &Target<'_>) -> Judged {
    let bus = target.host()?.pci_details.as_ref()?;
    let above_a_gpu = |bridge: &Function| of_kind(bus, Kind::Gpu).any(|gpu| bridge.leads_to(gpu));
    let ends = bus
        .iter()
        .filter(|end| end.address.function == 0)
        .filter_map(|end| {
            let what = match end.kind {
                Kind::Nic => "NIC",
                Kind::Nvme => "drive",
                Kind::SwitchUpstream if above_a_gpu(end) => "GPU switch",
                _ => return None,
            };
            let slot = bus
                .iter()
                .find(|bridge| bridge.is_parent_of(end))
                .filter(|slot| slot.has_link && end.has_link)?;
            // A link can do no more than its slower end.
            let best = end.capable.zip(slot.capable).map(|(own, slot)| Link {
                gigatransfers: own.gigatransfers.min(slot.gigatransfers),
                lanes: own.lanes.min(slot.lanes),
            });
            Some((format!("{what} {}", end.address), best.zip(end.link)))
        });
    let ends: Vec<_> = ends.collect();
    let problems = ends.iter().filter_map(|(name, links)| {
        let finding = match links {
            None => Unread::new("lspci cannot describe the link")
                .remedy("update pciutils")
                .into(),
            Some((best, link))
                if link.lanes >= best.lanes && link.gigatransfers >= best.gigatransfers =>
            {
                return None;
            }
            Some((best, link)) => {
                Finding::fail("a link trained below what both its ends can do", RESEAT)
                    .expected(best)
                    .observed(link)
            }
        };
        Some(finding.subject(name))
    });
    let pass = match ends.len() {
        0 => Finding::skipped("lspci shows no link to a NIC, a drive or a GPU's switch"),
        links => {
            Finding::pass("every link is as fast as its ends allow").observed(count(links, "link"))
        }
    };
    or_pass(problems, pass)
}

pub fn errors(target: &Target<'_>) -> Judged {
    let (counters, bus) = (target.host()?.pci_errors.as_ref()?, &target.host()?.pci);
    if counters.is_empty() {
        return one(Finding::skipped(
            "the firmware keeps PCIe errors from the kernel; health.event_log shows them",
        ));
    }
    let problems = counters
        .iter()
        .filter(|counter| counter.count > 0)
        .map(|counter| {
            let errors = count(
                usize::try_from(counter.count).unwrap_or(usize::MAX),
                if counter.fatal {
                    "fatal error"
                } else {
                    "non-fatal error"
                },
            );
            // Side devices log the odd non-fatal one while the machine boots.
            let is_side = |function: &Function| {
                function.address == counter.address && function.kind == Kind::Other
            };
            let status = if !counter.fatal && bus.iter().flatten().any(is_side) {
                Status::Warn
            } else {
                Status::Fail
            };
            Finding::problem(status, "a PCIe device has had uncorrectable errors", RESEAT)
                .subject(counter.address)
                .expected(0)
                .observed(errors)
        });
    or_pass(
        problems,
        Finding::pass("no uncorrectable PCIe error since boot"),
    )
}

pub fn acs(target: &Target<'_>) -> Judged {
    let bus = target.host()?.pci_details.as_ref()?;
    let leads_to = |bridge: &Function, kind| of_kind(bus, kind).any(|end| bridge.leads_to(end));
    let gpu_switches: Vec<&Function> = of_kind(bus, Kind::SwitchUpstream)
        .filter(|switch| leads_to(switch, Kind::Gpu))
        .collect();
    let ports: Vec<&Function> = of_kind(bus, Kind::SwitchDownstream)
        .filter(|port| {
            port.redirects.is_some() && gpu_switches.iter().any(|switch| switch.leads_to(port))
        })
        .filter(|port| leads_to(port, Kind::Gpu) || leads_to(port, Kind::Nic))
        .collect();
    if ports.is_empty() {
        return one(Finding::skipped(
            "no PCIe switch with ACS lies between a GPU and a NIC",
        ));
    }
    let wanted = target.baseline.pcie.acs.is_some_and(|acs| acs.0);
    let wrong: Vec<String> = ports
        .iter()
        .filter(|port| port.redirects != Some(wanted))
        .map(|port| port.address.to_string())
        .collect();
    let remedy = "switch ACS in the BIOS, or with setpci at boot; a host for virtual machines pins `pcie.acs: true`";
    let finding = equal(
        Some(on_off(wanted)),
        on_off(wanted == wrong.is_empty()),
        "ACS redirection between GPUs and NICs",
        remedy,
    );
    one(if wrong.is_empty() {
        finding
    } else {
        finding.subject(fold(wrong))
    })
}

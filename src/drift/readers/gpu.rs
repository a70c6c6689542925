//! The values that drift reads from a host's GPUs, through `nvidia-smi`.

use crate::checks::gpu_at;
use crate::config::baseline::Baseline;
use crate::drift::source::{DriftItem, DriftSource};
use crate::facts::host::HostFacts;
use crate::facts::host::lspci::PciKind;
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu};
use crate::model::location::Part;
use crate::model::reading::Reading;

/// The width of a GPU's PCIe link, where the baseline gives none.
const DEFAULT_LANES: u64 = 16;

/// Each GPU's VBIOS version.
pub fn vbios(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for gpu in gpus(host, baseline)? {
        let version = DriftItem::from_field(&gpu.vbios).with_pin(baseline.gpu.vbios.as_ref());
        source.add(item_name(gpu, "VBIOS"), version.at(gpu_at(gpu)));
    }
    Ok(())
}

/// Each GPU's ECC mode, MIG mode and power limit.
pub fn settings(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    // One loop for each setting keeps the findings on that setting together.
    let gpus = gpus(host, baseline)?;
    for gpu in gpus {
        let ecc = on_or_off(&gpu.ecc).expecting(Some("on"));
        source.add(item_name(gpu, "ECC"), ecc.at(gpu_at(gpu)));
    }
    for gpu in gpus {
        source.add(item_name(gpu, "MIG"), on_or_off(&gpu.mig).at(gpu_at(gpu)));
    }
    for gpu in gpus {
        let limit = DriftItem::from_field(&gpu.power_limit);
        source.add(item_name(gpu, "power limit"), limit.at(gpu_at(gpu)));
    }
    Ok(())
}

fn on_or_off(mode: &SmiField<bool>) -> DriftItem {
    DriftItem::from_reading(mode, |mode| {
        mode.map(|is_on| if is_on { "on" } else { "off" })
    })
}

/// Each GPU's serial, or its UUID if it has no serial.
pub fn serials(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for gpu in gpus(host, baseline)? {
        let identity = match (&gpu.serial, &gpu.uuid) {
            (Ok(serial), Ok(uuid)) => DriftItem::optional(serial.as_ref().or(uuid.as_ref())),
            (Err(reason), _) | (_, Err(reason)) => DriftItem::unread(reason),
        };
        source.add(gpu_name(gpu), identity.at(gpu_at(gpu)));
    }
    Ok(())
}

/// How many of each GPU's NVLinks are up.
pub fn nvlinks(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    if has_no_gpus(host, baseline) {
        return Ok(());
    }
    for gpu in host.nvlinks.as_ref()? {
        let up = gpu.links.iter().filter(|(_, rate)| rate.is_some()).count();
        let expected = baseline.gpu.nvlinks.unwrap_or(gpu.links.len());
        let item = DriftItem::of(format!("{up} up")).expecting(Some(format!("{expected} up")));
        source.add(
            format!("NVLinks of GPU {}", gpu.index),
            item.at(Part::Gpu(gpu.index)),
        );
    }
    Ok(())
}

/// The width of each GPU's PCIe link.
pub fn pcie_widths(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let expected = baseline.pcie.gpu_width.unwrap_or(DEFAULT_LANES);
    for gpu in gpus(host, baseline)? {
        let lanes = DriftItem::from_field(&gpu.link_width).expecting(Some(expected));
        source.add(item_name(gpu, "lanes"), lanes.at(gpu_at(gpu)));
    }
    Ok(())
}

/// Each GPU's count of uncorrectable ECC errors.
pub fn ecc_errors(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for gpu in gpus(host, baseline)? {
        let errors = DriftItem::from_field(&gpu.uncorrectable);
        source.add(item_name(gpu, "uncorrectable ECC"), errors.at(gpu_at(gpu)));
    }
    Ok(())
}

/// Whether `nvidia-smi` gave nothing for a good reason: the baseline expects no GPUs, or the PCI
/// bus has none.
pub fn has_no_gpus(host: &HostFacts, baseline: &Baseline) -> bool {
    let none_expected = *baseline.gpu.count == Some(0);
    let none_on_the_bus = match &host.pci {
        Ok(functions) => functions
            .iter()
            .all(|function| function.kind != PciKind::Gpu),
        Err(_) => false,
    };
    host.smi.is_err() && (none_expected || none_on_the_bus)
}

fn gpus<'a>(host: &'a HostFacts, baseline: &Baseline) -> Reading<&'a [SmiGpu]> {
    if has_no_gpus(host, baseline) {
        return Ok(&[]);
    }
    Ok(&host.smi.as_ref()?.gpus)
}

/// Names a GPU by its PCI address, because the others are renumbered when one GPU is lost.
fn gpu_name(gpu: &SmiGpu) -> String {
    match gpu.address {
        Some(address) => format!("GPU at {address}"),
        None => format!("GPU {}", gpu.index),
    }
}

fn item_name(gpu: &SmiGpu, property: &str) -> String {
    format!("{} {property}", gpu_name(gpu))
}

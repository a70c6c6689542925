//! The checks of a host's own NVLinks, and of the fabric manager that runs its baseboard's
//! NVSwitches. Membership of the fabric is checked in `fabric.rs`.

use super::gpu::judge_each_gpu;
use super::judged::{Judged, one, skip};
use super::target::Target;
use crate::facts::host::nvidia_smi::SmiGpu;
use crate::facts::host::nvlink::GpuLinks;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::{Reading, Unread};
use crate::model::text::list;
use crate::platform::{self, NvlinkFabric};

/// The share of its usual rate that a link must reach. It is below 1 because some drivers print the
/// payload rate, 25 or 50 GB/s, where others print the slightly higher signalling rate.
const LEAST_RATE_SHARE: f64 = 0.9;

const LINK_REMEDY: &str = "reset the GPU and restart the fabric manager; if the link does not \
                           recover, reseat or return the GPU";

/// `nvlink.links`: every NVLink is up, at its rate.
pub fn links(target: &Target<'_>) -> Judged {
    target.smi()?;
    let of_platform = target.platform_gpus().map(|gpus| gpus.nvlinks);
    let expected_count = target.baseline.gpu.nvlinks.or(of_platform);
    if expected_count == Some(0) {
        return skip("the baseline says that there are no NVLinks");
    }
    let listing = target.host()?.nvlinks.as_ref()?;
    let any_link_is_up = listing.iter().any(|gpu| !live_rates(gpu).is_empty());

    judge_each_gpu(target, |gpu| {
        // A PCIe card has links only where a bridge is fitted, so it may rightly have none.
        let is_card = !is_module(gpu)?;
        if is_card && expected_count.is_none() && !any_link_is_up {
            return Ok(Finding::skipped("no NVLink is up, and none is expected"));
        }
        let Some(links) = listing.iter().find(|listed| listed.index == gpu.index) else {
            return Err(Unread::new("`nvidia-smi nvlink -s` leaves this GPU out"));
        };
        // With no number to expect, every listed link must be up, and there must be at least one.
        let expected_count = expected_count.unwrap_or(links.links.len().max(1));
        Ok(judge_gpu_links(target, links, expected_count))
    })
}

/// Whether the GPU is of a model that comes only on a board with NVLinks.
fn is_module(gpu: &SmiGpu) -> Reading<bool> {
    let model = gpu.model.as_ref()?.as_ref();
    Ok(model.is_some_and(|model| model.contains("SXM") || platform::is_nvlink_module(model)))
}

/// The rate of each of a GPU's links that is up, in GB/s.
fn live_rates(gpu: &GpuLinks) -> Vec<f64> {
    gpu.links.iter().filter_map(|(_, rate)| *rate).collect()
}

fn judge_gpu_links(target: &Target<'_>, gpu: &GpuLinks, expected_count: usize) -> Finding {
    let rates = live_rates(gpu);
    let up = rates.len();
    if up < expected_count {
        let dead_links = gpu.links.iter().filter(|(_, rate)| rate.is_none());
        let dead_numbers = list(dead_links.map(|(number, _)| number));
        let observed = if dead_numbers.is_empty() {
            format!("{up} up")
        } else {
            format!("{up} up; down: {dead_numbers}")
        };
        return Finding::fail("NVLinks are down", LINK_REMEDY)
            .expected(format!("{expected_count} up"))
            .observed(observed);
    }

    let slowest = rates.iter().copied().fold(f64::MAX, f64::min);
    let usual_rate = match target.platform_gpus() {
        Some(gpus) => gpus.nvlink_rate,
        None => rates.iter().copied().fold(0.0, f64::max),
    };
    let finding = if slowest < usual_rate * LEAST_RATE_SHARE {
        Finding::fail("an NVLink runs below its rate", LINK_REMEDY)
    } else {
        Finding::pass("every NVLink is up")
    };
    finding
        .expected(format!("{expected_count} at {usual_rate} GB/s"))
        .observed(format!("{up} at {slowest} GB/s"))
}

/// `nvlink.fabric_manager`: the fabric manager runs, on exactly the driver's version.
pub fn fabric_manager(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let is_needed = match target.platform_gpus().map(|gpus| gpus.fabric) {
        Some(NvlinkFabric::Rack) => {
            return skip("the fabric manager runs on a switch tray; see nvlink.controller");
        }
        Some(NvlinkFabric::Baseboard { .. }) => true,
        // On an unknown platform, it is judged if it is pinned or is running.
        None => {
            target.baseline.software.fabric_manager.is_some()
                || host.fabric_manager_state.as_deref() == Ok("active")
        }
    };
    if !is_needed {
        // The GPUs might have shown a platform that needs one, so they must have been read.
        target.smi()?;
        return skip("these GPUs need no fabric manager");
    }

    let install =
        "install the fabric manager of the driver's exact version, and start nvidia-fabricmanager";
    let Some(version) = host.fabric_manager.as_ref()? else {
        let finding = Finding::fail("the fabric manager is not installed", install);
        return one(finding.explained_by(check_ids::SOFTWARE_FABRIC_MANAGER));
    };
    if let Ok(smi) = target.smi()
        && smi.driver != version.shown
    {
        let finding = Finding::fail("the fabric manager's version is not the driver's", install)
            .expected(&smi.driver)
            .observed(&version.shown);
        return one(finding.explained_by(cause_of_version_mismatch(target, &smi.driver)));
    }

    let state = host.fabric_manager_state.as_ref()?;
    if state != "active" {
        let finding = Finding::fail(
            "the fabric manager is not running",
            "start nvidia-fabricmanager; /var/log/fabricmanager.log says why it stopped",
        );
        return one(finding.expected("active").observed(state));
    }
    // Without the driver's version, the comparison above was not made.
    target.smi()?;
    let pass = Finding::pass("the fabric manager runs, on the driver's version");
    one(pass.observed(&version.shown))
}

/// Blames the driver if it is not on its pinned version, and otherwise the fabric manager.
fn cause_of_version_mismatch(target: &Target<'_>, driver: &str) -> CheckId {
    match target.baseline.software.driver.as_ref() {
        Some(pin) if pin.allows(driver) == Some(false) => check_ids::SOFTWARE_DRIVER,
        _ => check_ids::SOFTWARE_FABRIC_MANAGER,
    }
}

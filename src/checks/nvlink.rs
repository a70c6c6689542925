//! A host's own NVLinks, and the fabric manager for its baseboard.

use super::gpu::each_gpu;
use super::{Judged, Target, one};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::Unread;
use crate::model::text::list;
use crate::platform::{self, Fabric};

pub fn links(target: &Target<'_>) -> Judged {
    target.smi()?;
    let wanted = target
        .baseline
        .gpu
        .nvlinks
        .or(target.gpus().map(|gpus| gpus.nvlinks));
    if wanted == Some(0) {
        return one(Finding::skipped(
            "the baseline says that there are no NVLinks",
        ));
    }
    let listed = target.host()?.nvlinks.as_ref()?;
    let remedy =
        "reset the GPU and restart the fabric manager; if it stays down, reseat or return the GPU";
    let any_is_up = listed
        .iter()
        .flat_map(|gpu| &gpu.links)
        .any(|(_, rate)| rate.is_some());
    each_gpu(target, |gpu| {
        let links = listed
            .iter()
            .find(|listed| listed.index == gpu.index)
            .map(|listed| listed.links.as_slice());
        let rates: Vec<f64> = links
            .into_iter()
            .flatten()
            .filter_map(|(_, rate)| *rate)
            .collect();
        // A PCIe card has links only where a bridge is fitted.
        let is_module = gpu
            .model
            .as_ref()?
            .as_ref()
            .is_some_and(|model| model.contains("SXM") || platform::is_module(model));
        if wanted.is_none() && rates.is_empty() && !is_module && !any_is_up {
            return Ok(Finding::skipped("no NVLink is up, and none is expected"));
        }
        let links =
            links.ok_or_else(|| Unread::new("`nvidia-smi nvlink -s` leaves this GPU out"))?;
        let wanted = wanted.unwrap_or(links.len().max(1));
        if rates.len() < wanted {
            let down = list(
                links
                    .iter()
                    .filter(|(_, rate)| rate.is_none())
                    .map(|(number, _)| number),
            );
            let observed = if down.is_empty() {
                format!("{} up", rates.len())
            } else {
                format!("{} up; down: {down}", rates.len())
            };
            return Ok(Finding::fail("NVLinks are down", remedy)
                .expected(format!("{wanted} up"))
                .observed(observed));
        }
        let (slowest, fastest) = rates.iter().fold((f64::MAX, 0.0_f64), |(low, high), rate| {
            (low.min(*rate), high.max(*rate))
        });
        let usual = target.gpus().map_or(fastest, |gpus| gpus.nvlink_rate);
        // Some drivers print the payload rate, 25 or 50, where others print the signalling rate.
        let finding = match slowest < usual * 0.9 {
            true => Finding::fail("an NVLink runs below its rate", remedy),
            false => Finding::pass("every NVLink is up"),
        };
        Ok(finding
            .expected(format!("{wanted} at {usual} GB/s"))
            .observed(format!("{} at {slowest} GB/s", rates.len())))
    })
}

pub fn fabric_manager(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let (state, version) = (&host.fabric_manager_state, &host.fabric_manager);
    match target.gpus().map(|gpus| gpus.fabric) {
        Some(Fabric::Rack) => {
            return one(Finding::skipped(
                "it runs on a switch tray; see nvlink.controller",
            ));
        }
        Some(Fabric::Baseboard { .. }) => {}
        None if target.baseline.software.fabric_manager.is_some()
            || state.as_deref() == Ok("active") => {}
        None => {
            return target
                .smi()
                .and(one(Finding::skipped("these GPUs need no fabric manager")));
        }
    }
    let install =
        "install the fabric manager of the driver's exact version, and start nvidia-fabricmanager";
    let Some(version) = version.as_ref()? else {
        return one(
            Finding::fail("the fabric manager is not installed", install)
                .explained_by(check_ids::SOFTWARE_FABRIC_MANAGER),
        );
    };
    if let Ok(driver) = target.smi().map(|smi| &smi.driver)
        && *driver != version.shown
    {
        let finding = Finding::fail("the fabric manager's version is not the driver's", install);
        let driver_is_off_pin = target
            .baseline
            .software
            .driver
            .as_ref()
            .is_some_and(|pin| pin.allows(driver) == Some(false));
        let cause = if driver_is_off_pin {
            check_ids::SOFTWARE_DRIVER
        } else {
            check_ids::SOFTWARE_FABRIC_MANAGER
        };
        return one(finding
            .expected(driver)
            .observed(&version.shown)
            .explained_by(cause));
    }
    match state.as_ref()?.as_str() {
        "active" => target.smi().and(one(Finding::pass(
            "the fabric manager runs, on the driver's version",
        )
        .observed(&version.shown))),
        state => {
            let remedy =
                "start nvidia-fabricmanager; /var/log/fabricmanager.log says why it stopped";
            one(Finding::fail("the fabric manager is not running", remedy)
                .expected("active")
                .observed(state))
        }
    }
}

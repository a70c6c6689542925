//! Memory errors, repairs and slowdowns, by nvidia-smi.

use super::gpu::{each_gpu, not_reported};
use super::{Judged, Target};
use crate::model::finding::Finding;
use crate::model::text::list;

pub fn ecc(target: &Target<'_>) -> Judged {
    each_gpu(target, |gpu| {
        if gpu.sram_threshold_exceeded.clone()? == Some(true) {
            return Ok(Finding::fail(
                "the GPU is past its threshold of SRAM errors",
                "return the GPU",
            )
            .observed("threshold exceeded"));
        }
        Ok(match gpu.uncorrectable.clone()? {
            Some(0) => Finding::pass("no uncorrectable memory error").observed(0),
            Some(errors) => {
                let remedy = "reset the GPU, and check gpu.remap; if errors return, return the GPU";
                Finding::fail("the GPU has had uncorrectable memory errors", remedy)
                    .expected(0)
                    .observed(errors)
            }
            None if gpu.ecc == Ok(Some(false)) => Finding::skipped("ECC is off; see gpu.modes"),
            None => not_reported(target, "ECC errors")?,
        })
    })
}

pub fn remap(target: &Target<'_>) -> Judged {
    each_gpu(target, |gpu| {
        let reset = "reset the GPU or reboot, so that the repair takes effect";
        Ok(
            match (
                gpu.remap_failed.clone()?,
                gpu.remap_pending.clone()?,
                gpu.repair_pending.clone()?,
            ) {
                (Some(true), ..) => {
                    Finding::fail("the GPU could not remap a bad row", "return the GPU")
                        .observed("remap failed")
                }
                (_, Some(true), _) => {
                    Finding::fail("a row remap is pending", reset).observed("remap pending")
                }
                (.., Some(true)) => Finding::fail("a channel or TPC repair is pending", reset)
                    .observed("repair pending"),
                // Older GPUs retire pages instead, and report only what is pending.
                (failed, Some(false), _) if failed.is_some() || target.gpus().is_none() => {
                    Finding::pass("no remap is pending or has failed")
                }
                _ => not_reported(target, "row remapping")?,
            },
        )
    })
}

pub fn recovery(target: &Target<'_>) -> Judged {
    each_gpu(target, |gpu| {
        Ok(match gpu.recovery_action.as_ref()?.as_deref() {
            Some("None") => Finding::pass("no GPU needs recovery"),
            Some(action) => {
                Finding::fail("the driver asks for a recovery action", "do what it names")
                    .expected("None")
                    .observed(action)
            }
            None => not_reported(target, "a recovery action")?,
        })
    })
}

/// Idle, and the software power cap under load, are reasons too, and healthy ones.
pub fn slowdown(target: &Target<'_>) -> Judged {
    each_gpu(target, |gpu| {
        let Some(reasons) = gpu.clock_reasons.as_ref()? else {
            return not_reported(target, "slowdown reasons");
        };
        let bad = list(reasons.iter().filter(|reason| reason.ends_with("slowdown")));
        let remedy = match () {
            () if bad.is_empty() => return Ok(Finding::pass("no GPU is slowed down")),
            () if bad.contains("power_brake") => "check the power supplies and their feeds",
            () if bad.contains("thermal") => {
                "check airflow or coolant flow, and the GPU's heat sink"
            }
            () => "check the power supplies and the cooling",
        };
        Ok(Finding::fail("the GPU is being slowed down", remedy)
            .expected("no slowdown")
            .observed(bad))
    })
}

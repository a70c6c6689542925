//! What the GPUs are and how they are set, by nvidia-smi.

use super::pins::{NOT_PINNED, compare, disagreement, equal, on_off, summed_up};
use super::{Judged, Target, one, or_pass};
use crate::config::pin::Pin;
use crate::facts::host::nvidia_smi::{Field, Gpu};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};

/// Judges each GPU, and gives the problems or else one finding for them all.
pub fn each_gpu(target: &Target<'_>, judge: impl Fn(&Gpu) -> Reading<Finding>) -> Judged {
    let gpus = &target.smi()?.gpus;
    if gpus.is_empty() {
        return one(Finding::from(Unread::new("nvidia-smi lists no GPU"))
            .explained_by(check_ids::GPU_COUNT));
    }
    Ok(summed_up(
        gpus.iter()
            .map(|gpu| {
                judge(gpu)
                    .unwrap_or_else(Finding::from)
                    .subject(gpu.label())
            })
            .collect(),
        None,
    ))
}

/// A value that must be there.
pub fn required<'a, T>(field: &'a Field<T>, what: &str) -> Reading<&'a T> {
    field
        .as_ref()?
        .as_ref()
        .ok_or_else(|| Unread::new(format!("nvidia-smi does not report {what}")))
}

/// For N/A: a small card may lack the feature, but the GPUs of a known platform have it.
pub fn not_reported(target: &Target<'_>, what: &str) -> Reading<Finding> {
    match target.gpus() {
        Some(_) => Err(Unread::new(format!("nvidia-smi does not report {what}"))),
        None => Ok(Finding::skipped(format!("these GPUs do not report {what}"))),
    }
}

pub fn responds(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let gpus = host.smi.iter().flat_map(|smi| &smi.gpus);
    let remedy = "power-cycle the host; if it recurs, reseat or return the GPU";
    let mut problems: Vec<Finding> = gpus
        .filter_map(|gpu| {
            Some(
                Finding::fail("the driver has lost a GPU", remedy)
                    .subject(gpu.label())
                    .observed(gpu.lost.as_ref()?),
            )
        })
        .collect();
    if let Some((status, said)) = host.smi_error.as_ref().filter(|_| problems.is_empty()) {
        let remedy = match status {
            _ if said.contains("mismatch") => "the driver was upgraded without a reboot; reboot",
            9 | 12 => "load or reinstall the driver",
            _ => remedy,
        };
        problems.push(
            Finding::fail("nvidia-smi reports an error", remedy)
                .observed(format!("exit {status}: {said}")),
        );
    }
    if problems.is_empty() {
        host.smi.as_ref()?;
    }
    or_pass(problems, Finding::pass("nvidia-smi answers"))
}

pub fn count(target: &Target<'_>) -> Judged {
    let smi = target.smi()?;
    let remedy = "power-cycle the host; if a GPU stays away, reseat or return it";
    let working = smi.gpus.iter().filter(|gpu| gpu.lost.is_none()).count();
    let finding = match equal(target.gpu_count(), working, "the GPU count", remedy) {
        wrong if wrong.status == Status::Fail => wrong,
        _ if working != smi.attached => {
            Finding::fail("nvidia-smi describes fewer GPUs than are attached", remedy)
                .expected(smi.attached)
                .observed(working)
        }
        _ if working == 0 => Finding::fail("nvidia-smi lists no GPU", remedy).observed(0),
        right => right,
    };
    one(finding)
}

/// Against the pin if there is one, and otherwise against each other.
fn uniform(
    target: &Target<'_>,
    pin: Option<&Pin>,
    field: fn(&Gpu) -> &Field<String>,
    what: &str,
    remedy: &str,
) -> Judged {
    let findings = each_gpu(target, |gpu| {
        let value = required(field(gpu), what)?;
        Ok(pin.map_or_else(
            || Finding::pass(format!("{what} is the same on every GPU")).observed(value),
            |pin| compare(pin, &value.into(), what, remedy),
        ))
    })?;
    let values = target
        .smi()?
        .gpus
        .iter()
        .filter_map(|gpu| Some((gpu.label(), field(gpu).clone().ok()??)));
    match disagreement(values).filter(|_| {
        findings
            .iter()
            .all(|finding| finding.status != Status::Fail)
    }) {
        Some((odd, values)) => one(
            Finding::fail(format!("{what} differs between GPUs"), remedy)
                .subject(fold(odd))
                .observed(values),
        ),
        None => Ok(findings),
    }
}

pub fn model(target: &Target<'_>) -> Judged {
    // Only a platform that the baseline names: one chassis takes several generations of GPU.
    let of_platform = target
        .gpus()
        .filter(|_| target.baseline.platform().is_some());
    let of_platform = of_platform
        .and_then(|gpus| Pin::new(gpus.models.iter().map(ToString::to_string).collect()).ok());
    let pin = target.baseline.gpu.model.as_ref().or(of_platform.as_ref());
    uniform(
        target,
        pin,
        |gpu| &gpu.model,
        "the GPU model",
        "check the delivery against the order",
    )
}

pub fn vbios(target: &Target<'_>) -> Judged {
    uniform(
        target,
        target.baseline.gpu.vbios.as_ref(),
        |gpu| &gpu.vbios,
        "the VBIOS",
        "update the GPUs' firmware, and power-cycle",
    )
}

pub fn modes(target: &Target<'_>) -> Judged {
    let pins = &target.baseline.gpu;
    let mode = |what: &str,
                field: fn(&Gpu) -> &Field<bool>,
                pin: Option<bool>,
                usual: Option<(bool, Status)>,
                flag: &str| {
        each_gpu(target, |gpu| {
            let Some(wanted) = pin.or(usual.map(|(wanted, _)| wanted)) else {
                return Ok(Finding::skipped(NOT_PINNED));
            };
            let on = match (field(gpu).as_ref()?, pin) {
                (None, None | Some(false)) if !wanted || target.gpus().is_none() => {
                    return Ok(Finding::skipped(format!("these GPUs have no {what}")));
                }
                _ => *required(field(gpu), what)?,
            };
            let remedy = format!(
                "run `nvidia-smi {flag} {}`, or pin it as it is",
                u8::from(wanted)
            );
            let finding = equal(Some(on_off(wanted)), on_off(on), what, &remedy);
            let cap = usual
                .filter(|_| pin.is_none())
                .map_or(Status::Fail, |(_, status)| status);
            Ok(Finding {
                status: finding.status.min(cap),
                ..finding
            })
        })
    };
    let modes = [
        mode(
            "ECC mode",
            |gpu| &gpu.ecc,
            pins.ecc.map(|pin| pin.0),
            Some((true, Status::Fail)),
            "-e",
        )?,
        mode(
            "MIG mode",
            |gpu| &gpu.mig,
            pins.mig.map(|pin| pin.0),
            Some((false, Status::Warn)),
            "-mig",
        )?,
        mode(
            "persistence mode",
            |gpu| &gpu.persistence,
            pins.persistence.map(|pin| pin.0),
            None,
            "-pm",
        )?,
    ];
    Ok(modes.concat())
}

pub fn power_limit(target: &Target<'_>) -> Judged {
    target.host()?;
    let Some(wanted) = *target.baseline.gpu.power_limit else {
        return one(Finding::skipped(NOT_PINNED));
    };
    each_gpu(target, |gpu| {
        let remedy = format!("run `nvidia-smi -pl {}`", wanted.0);
        Ok(equal(
            Some(wanted),
            *required(&gpu.power_limit, "the power limit")?,
            "the power limit",
            &remedy,
        ))
    })
}

//! The checks of which GPUs a host has and how they are set, as nvidia-smi reports them.
//!
//! The other checks that read nvidia-smi use the helpers here too.

use super::gpu_form::may_lack_features;
use super::judged::{Judged, findings_or, one, problems_or_summary, skip};
use super::locate::{gpu_at, missing_gpus};
use super::nvlink_layout::{is_guest, whole_set};
use super::pins::{NOT_PINNED, compare_with_pin, expect_equal, find_disagreement, on_off};
use super::target::Target;
use crate::config::pin::Pin;
use crate::facts::host::HostFacts;
use crate::facts::host::inforom::{self, EXIT_CORRUPT_INFOROM};
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};

/// nvidia-smi's exit status when the driver is not loaded.
const EXIT_DRIVER_NOT_LOADED: i32 = 9;
/// nvidia-smi's exit status when it cannot load the NVML library.
const EXIT_LIBRARY_NOT_FOUND: i32 = 12;

const LOST_GPU_REMEDY: &str = "power-cycle the host; if it recurs, reseat or return the GPU";

/// Judges each GPU. Returns the problems, each naming its GPU, or else one finding for them all.
pub fn judge_each_gpu(target: &Target<'_>, judge: impl Fn(&SmiGpu) -> Reading<Finding>) -> Judged {
    let gpus = &target.smi()?.gpus;
    if gpus.is_empty() {
        let finding = Finding::from(Unread::new("nvidia-smi lists no GPU"));
        return one(finding.explained_by(check_ids::GPU_COUNT));
    }
    let mut findings = Vec::new();
    for gpu in gpus {
        let finding = judge(gpu).unwrap_or_else(Finding::from);
        findings.push(finding.subject(gpu.label()).at(gpu_at(gpu)));
    }
    Ok(problems_or_summary(findings, None))
}

/// Unwraps a value that every GPU has. If nvidia-smi gives N/A, the value is unknown.
pub fn required<'a, T>(field: &'a SmiField<T>, what: &str) -> Reading<&'a T> {
    let value = field.as_ref()?.as_ref();
    value.ok_or_else(|| unreported(what))
}

/// The result for a feature that nvidia-smi gives as N/A for this GPU.
///
/// The check is skipped only if such a GPU may lack the feature, and no other GPU of the same model
/// has it, according to `has_it`. Otherwise the result is unknown.
pub fn judge_unreported_feature(
    target: &Target<'_>,
    gpu: &SmiGpu,
    what: &str,
    has_it: fn(&SmiGpu) -> bool,
) -> Reading<Finding> {
    let is_odd_one_out = !target.is_first_edition() && peers(target, gpu)?.any(has_it);
    if is_odd_one_out || !may_lack_features(target, gpu) {
        return Err(unreported(what));
    }
    Ok(Finding::skipped(format!("these GPUs do not report {what}")))
}

/// The host's GPUs that are of the same model as `gpu`, which is among them.
pub fn peers<'a>(
    target: &Target<'a>,
    gpu: &'a SmiGpu,
) -> Reading<impl Iterator<Item = &'a SmiGpu> + use<'a>> {
    let gpus = target.smi()?.gpus.iter();
    Ok(gpus.filter(|other| other.model == gpu.model))
}

/// Whether nvidia-smi gave a value, and neither N/A nor an error.
pub fn is_reported<T>(field: &SmiField<T>) -> bool {
    matches!(field, Ok(Some(_)))
}

/// The reason for a value that should be there, and that nvidia-smi gives as N/A.
pub fn unreported(what: &str) -> Unread {
    let remedy =
        "reset the GPU, and update the driver; if this model has no such value, waive this";
    Unread::new(format!("nvidia-smi does not report {what}")).remedy(remedy)
}

/// `gpu.responds`: nvidia-smi answers in time, and has lost no GPU.
pub fn responds(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let mut problems = Vec::new();
    for gpu in host.smi.iter().flat_map(|smi| &smi.gpus) {
        if let Some(error) = &gpu.lost {
            let finding = Finding::fail("the driver has lost a GPU", LOST_GPU_REMEDY);
            problems.push(finding.subject(gpu.label()).at(gpu_at(gpu)).observed(error));
        }
    }
    // A lost GPU also makes nvidia-smi exit with an error, which would add nothing.
    if problems.is_empty() {
        if let Some((exit_status, output)) = &host.smi_error {
            return one(judge_smi_error(*exit_status, output));
        }
        let gpus = &target.smi()?.gpus;
        problems = failed_readings(host);
        if problems.is_empty() && !target.is_first_edition() {
            problems.extend(gpus.iter().filter_map(unread_sensor));
        }
    }
    findings_or(problems, Finding::pass("nvidia-smi answers"))
}

/// An `unknown` finding if the XML has an error in place of the GPU's temperature or power draw.
fn unread_sensor(gpu: &SmiGpu) -> Option<Finding> {
    let temperature = gpu.temperature.as_ref().err();
    let unread = temperature.or(gpu.power_draw.as_ref().err())?;
    let finding = Finding::from(unread.clone().remedy(LOST_GPU_REMEDY));
    Some(finding.subject(gpu.label()).at(gpu_at(gpu)))
}

/// A failure for each `ERR!` or error in nvidia-smi's table. The XML may give such a value as N/A.
fn failed_readings(host: &HostFacts) -> Vec<Finding> {
    let table = inforom::table(&host.check_probe_outputs());
    let failure = || Finding::fail("the driver cannot read a GPU", LOST_GPU_REMEDY);
    let mut failures = Vec::new();
    for gpu in &table.gpus {
        if let Some(reading) = gpu.failed_reading {
            let observed = format!("{reading} at {}", gpu.address);
            failures.push(
                failure()
                    .subject(format!("GPU {}", gpu.index))
                    .at(Part::GpuAt(gpu.address.to_string()))
                    .observed(observed),
            );
        }
    }
    for error in &table.errors {
        failures.push(failure().observed(error));
    }
    failures
}

fn judge_smi_error(exit_status: i32, output: &str) -> Finding {
    // nvidia-smi prints "Driver/library version mismatch".
    let remedy = if output.contains("mismatch") {
        "reboot the host, because the driver was upgraded without a reboot"
    } else if matches!(exit_status, EXIT_DRIVER_NOT_LOADED | EXIT_LIBRARY_NOT_FOUND) {
        "load or reinstall the driver"
    } else if exit_status == EXIT_CORRUPT_INFOROM {
        "see gpu.inforom"
    } else {
        LOST_GPU_REMEDY
    };
    Finding::fail("nvidia-smi reports an error", remedy)
        .observed(format!("exit {exit_status}: {output}"))
}

/// `gpu.count`: nvidia-smi sees every GPU. With no number to expect, it must still describe every
/// GPU that it says is attached, and at least one.
pub fn count(target: &Target<'_>) -> Judged {
    let missing = missing_gpus(&target.smi()?.gpus);
    let findings = judge_count(target)?.into_iter();
    Ok(findings
        .map(|finding| finding.at(missing.clone()))
        .collect())
}

fn judge_count(target: &Target<'_>) -> Judged {
    let smi = target.smi()?;
    let remedy = "power-cycle the host; if a GPU is still missing, reseat or return it";
    let working = smi.gpus.iter().filter(|gpu| gpu.lost.is_none()).count();

    let comparison = expect_equal(
        target.expected_gpu_count(),
        working,
        "the GPU count",
        remedy,
    );
    if comparison.status == Status::Fail {
        return one(comparison);
    }
    if working != smi.attached {
        let finding = Finding::fail("nvidia-smi describes fewer GPUs than are attached", remedy);
        return one(finding.expected(smi.attached).observed(working));
    }
    if working == 0 {
        return one(Finding::fail("nvidia-smi lists no GPU", remedy).observed(0));
    }
    if target.expected_gpu_count().is_none()
        && let Some(whole_set) = whole_set(target)
        && working < whole_set
    {
        let message = "the host has only part of a set of GPUs that are made as one unit";
        let remedy = format!("{remedy}; if the host is meant to have these, pin `gpu.count`");
        let finding = Finding::fail(message, remedy);
        return one(finding.expected(whole_set).observed(working));
    }
    if let Some(listed) = cards_listed_by_bmc(target)
        && working < listed
    {
        let finding = Finding::fail("the BMC lists more GPUs than nvidia-smi does", remedy);
        return one(finding.expected(listed).observed(working));
    }
    one(comparison)
}

/// How many GPUs the BMC lists, on a platform whose number of them varies. They must all be of one
/// model, because some BMCs list their own display controller as a GPU.
fn cards_listed_by_bmc(target: &Target<'_>) -> Option<usize> {
    target.platform_gpus()?;
    if target.expected_gpu_count().is_some() || is_guest(target) {
        return None;
    }
    let listed = target.bmc().ok()?.gpus.whole().ok()?;
    let model = listed.first()?.model.as_ref()?;
    let are_alike = listed.iter().all(|gpu| gpu.model.as_ref() == Some(model));
    are_alike.then_some(listed.len())
}

/// `gpu.model`: the GPUs are of one model, the expected one.
pub fn model(target: &Target<'_>) -> Judged {
    let of_platform = models_of_named_platform(target);
    let pin = target.baseline.gpu.model.as_ref().or(of_platform.as_ref());
    let remedy = "check the delivery against the order";
    judge_uniform_field(target, pin, |gpu| &gpu.model, "the GPU model", remedy)
}

/// The GPU models of the platform, as a pin, if the baseline names the platform. A platform that
/// was only detected does not count, because one chassis can take several generations of GPU.
fn models_of_named_platform(target: &Target<'_>) -> Option<Pin> {
    target.baseline.platform()?;
    let models = &target.platform_gpus()?.models;
    if models.is_empty() {
        return None;
    }
    Pin::new(models.clone()).ok()
}

/// `gpu.vbios`: the GPUs run one VBIOS, the pinned one.
pub fn vbios(target: &Target<'_>) -> Judged {
    let pin = target.baseline.gpu.vbios.as_ref();
    let remedy = "update the GPUs' firmware, and power-cycle";
    judge_uniform_field(target, pin, |gpu| &gpu.vbios, "the VBIOS", remedy)
}

/// Judges a field that must fit its pin, if there is one, and must be the same on every GPU.
fn judge_uniform_field(
    target: &Target<'_>,
    pin: Option<&Pin>,
    field: fn(&SmiGpu) -> &SmiField<String>,
    what: &str,
    remedy: &str,
) -> Judged {
    let mut findings = judge_each_gpu(target, |gpu| {
        let value = required(field(gpu), what)?;
        Ok(match pin {
            Some(pin) => compare_with_pin(pin, &value.into(), what, remedy),
            None => Finding::pass(format!("{what} is the same on every GPU")).observed(value),
        })
    })?;
    let mut failed = Vec::new();
    for finding in &findings {
        if finding.status == Status::Fail {
            failed.extend(finding.subject.clone());
        }
    }
    if !failed.is_empty() && target.is_first_edition() {
        return Ok(findings);
    }

    // A pin may allow several values, so GPUs that all fit it can still differ. They are compared
    // beside a GPU that fails too, since a baseline may except that one.
    let mut values = Vec::new();
    for gpu in &target.smi()?.gpus {
        if let Ok(Some(value)) = field(gpu)
            && !failed.contains(&gpu.label())
        {
            values.push((gpu.label(), value.clone()));
        }
    }
    let Some(disagreement) = find_disagreement(values) else {
        return Ok(findings);
    };
    let gpus = target.smi()?.gpus.iter();
    let odd_gpus = gpus.filter(|gpu| disagreement.odd_ones.contains(&gpu.label()));
    findings.retain(|finding| finding.status.is_problem() && !target.is_first_edition());
    findings.push(
        Finding::fail(format!("{what} differs between GPUs"), remedy)
            .at_each(odd_gpus.map(gpu_at))
            .subject(fold(disagreement.odd_ones))
            .observed(disagreement.description),
    );
    Ok(findings)
}

/// A GPU setting that is either on or off.
struct Mode {
    /// What messages call it.
    name: &'static str,
    field: fn(&SmiGpu) -> &SmiField<bool>,
    /// The nvidia-smi option that sets it.
    option: &'static str,
    /// The baseline's value.
    pinned: Option<bool>,
    /// The value to expect if there is no pin. With neither, the mode is not judged.
    usual: Option<bool>,
    /// How serious it is to differ from the usual value. To differ from a pin always fails.
    status_if_unusual: Status,
}

/// `gpu.modes`: ECC is on and MIG is off, unless pinned otherwise, and persistence is as pinned.
pub fn modes(target: &Target<'_>) -> Judged {
    let pins = &target.baseline.gpu;
    let modes = [
        Mode {
            name: "ECC mode",
            field: |gpu| &gpu.ecc,
            option: "-e",
            pinned: pins.ecc.map(|pin| pin.0),
            usual: Some(true),
            status_if_unusual: Status::Fail,
        },
        Mode {
            name: "MIG mode",
            field: |gpu| &gpu.mig,
            option: "-mig",
            pinned: pins.mig.map(|pin| pin.0),
            usual: Some(false),
            status_if_unusual: Status::Warn,
        },
        Mode {
            name: "persistence mode",
            field: |gpu| &gpu.persistence,
            option: "-pm",
            pinned: pins.persistence.map(|pin| pin.0),
            usual: None,
            status_if_unusual: Status::Fail,
        },
    ];
    let mut findings = Vec::new();
    for mode in &modes {
        findings.extend(judge_each_gpu(target, |gpu| judge_mode(target, gpu, mode))?);
    }
    Ok(findings)
}

fn judge_mode(target: &Target<'_>, gpu: &SmiGpu, mode: &Mode) -> Reading<Finding> {
    let name = mode.name;
    let Some(wanted) = mode.pinned.or(mode.usual) else {
        return Ok(Finding::skipped(NOT_PINNED));
    };
    let Some(is_on) = (mode.field)(gpu).clone()? else {
        // A GPU may lack a mode that should be off. One that should be on is required if it is
        // pinned, if the GPU is not known to be a simple one, or if its peers have the mode.
        let peer_has_it = peers(target, gpu)?.any(|peer| is_reported((mode.field)(peer)));
        let should_have_it =
            !may_lack_features(target, gpu) || (peer_has_it && !target.is_first_edition());
        let is_required = wanted && (mode.pinned.is_some() || should_have_it);
        if is_required {
            return Err(unreported(name));
        }
        return Ok(Finding::skipped(format!("these GPUs have no {name}")));
    };

    let remedy = format!(
        "run `nvidia-smi {} {}`, or pin the current setting in the baseline",
        mode.option,
        u8::from(wanted)
    );
    let mut finding = expect_equal(Some(on_off(wanted)), on_off(is_on), name, &remedy);
    if finding.status == Status::Fail && mode.pinned.is_none() {
        finding.status = mode.status_if_unusual;
    }
    Ok(finding)
}

/// `gpu.power_limit`: the power limit is the pinned one.
pub fn power_limit(target: &Target<'_>) -> Judged {
    // A host that cannot be read makes this unknown, even with no pin.
    target.host()?;
    let Some(pinned) = *target.baseline.gpu.power_limit else {
        return skip(NOT_PINNED);
    };
    let what = "the power limit";
    let remedy = format!("run `nvidia-smi -pl {}`", pinned.0);
    judge_each_gpu(target, |gpu| {
        let limit = *required(&gpu.power_limit, what)?;
        Ok(expect_equal(Some(pinned), limit, what, &remedy))
    })
}

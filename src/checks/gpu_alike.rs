//! The check that finds the odd one out among a host's GPUs, with no baseline to go by.
//!
//! A job runs at the pace of its slowest GPU. Each GPU is compared with its own defaults, and with
//! the others of its model. A site may have meant a difference, so the check only warns.

use super::gpu::{is_reported, judge_each_gpu, judge_unreported_feature, peers};
use super::judged::Judged;
use super::pins::on_off;
use super::target::Target;
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu, Tunable, Tuning};
use crate::model::finding::Finding;
use crate::model::reading::Reading;
use crate::model::statistics::median;
use crate::model::text::list;

/// The share by which two figures may differ and still count as equal.
const TOLERANCE: f64 = 0.01;
/// The utilisation, in per cent, from which a GPU counts as fully loaded.
const FULL_LOAD: f64 = 90.0;
/// The share of its peers' clock that a loaded GPU must reach. Clocks vary with heat and silicon.
const LEAST_CLOCK_SHARE: f64 = 0.7;
/// A PCIe link stands out with more replays than this, and with this many times its peers'. Healthy
/// GPUs have been seen with up to 174.
const MANY_REPLAYS: f64 = 1000.0;
const REPLAY_FACTOR: f64 = 10.0;

/// The reasons for lowered clocks that a healthy GPU gives.
const NORMAL_CLOCK_REASONS: &[&str] = &[
    "gpu_idle",
    "sw_power_cap",
    "applications_clocks_setting",
    "display_clocks_setting",
    "sync_boost",
    "board_limit",
    "reliability",
];

/// A figure that should be the same on every GPU of one model.
struct Figure {
    name: &'static str,
    unit: &'static str,
    source: Source,
    remedy: &'static str,
}

/// Where a figure is among a GPU's facts.
enum Source {
    /// A setting, which also has a default.
    Setting(fn(&Tuning) -> &Tunable),
    /// A property of the hardware or its firmware.
    Fixed(fn(&Tuning) -> &SmiField<f64>),
}

const CLOCK_REMEDY: &str = "run `nvidia-smi -rac`, unless the clocks are meant to be set this way";
const HARDWARE_REMEDY: &str =
    "reset the GPU, and compare its part number and VBIOS with the others'";

/// The figures that a pinned power limit makes the business of `gpu.power_limit`.
const POWER_LIMITS: &[Figure] = &[
    Figure {
        name: "power limit",
        unit: "W",
        source: Source::Setting(|tuning| &tuning.power_limit),
        remedy: "set it with `nvidia-smi -pl`, and look for a power cap in the BMC; if the limit is \
                 meant, pin `gpu.power_limit`",
    },
    Figure {
        name: "module power limit",
        unit: "W",
        source: Source::Setting(|tuning| &tuning.module_power_limit),
        remedy: "look for a power cap in the BMC; if the limit is meant, pin `gpu.power_limit`",
    },
];

const OTHER_FIGURES: &[Figure] = &[
    Figure {
        name: "application clock",
        unit: "MHz",
        source: Source::Setting(|tuning| &tuning.clock),
        remedy: CLOCK_REMEDY,
    },
    Figure {
        name: "application clock of the memory",
        unit: "MHz",
        source: Source::Setting(|tuning| &tuning.memory_clock),
        remedy: CLOCK_REMEDY,
    },
    Figure {
        name: "highest clock",
        unit: "MHz",
        source: Source::Fixed(|tuning| &tuning.highest_clock),
        remedy: HARDWARE_REMEDY,
    },
    Figure {
        name: "highest memory clock",
        unit: "MHz",
        source: Source::Fixed(|tuning| &tuning.highest_memory_clock),
        remedy: HARDWARE_REMEDY,
    },
    Figure {
        name: "memory size",
        unit: "MiB",
        source: Source::Fixed(|tuning| &tuning.memory),
        remedy: HARDWARE_REMEDY,
    },
];

impl Figure {
    fn value<'a>(&self, gpu: &'a SmiGpu) -> &'a SmiField<f64> {
        match self.source {
            Source::Setting(setting) => &setting(&gpu.tuning).current,
            Source::Fixed(field) => field(&gpu.tuning),
        }
    }

    fn default(&self, gpu: &SmiGpu) -> Option<f64> {
        match self.source {
            Source::Setting(setting) => known(&setting(&gpu.tuning).default),
            Source::Fixed(_) => None,
        }
    }

    /// The GPU's value, unless it has none or that is below its default.
    fn sound_value(&self, gpu: &SmiGpu) -> Option<f64> {
        let value = known(self.value(gpu))?;
        let is_low = self
            .default(gpu)
            .is_some_and(|default| is_below(value, default));
        (!is_low).then_some(value)
    }

    /// Compares one GPU with its default, and then with the peers that are not below theirs.
    fn problem(&self, gpu: &SmiGpu, peers: &[&SmiGpu]) -> Option<Finding> {
        let value = match self.value(gpu) {
            Ok(value) => (*value)?,
            Err(unread) => return Some(unread.clone().into()),
        };
        let (expected, relation) = if self.sound_value(gpu).is_none() {
            (self.default(gpu)?, "is below its default")
        } else {
            let usual = median(peers.iter().filter_map(|peer| self.sound_value(peer)))?;
            if !is_below(value, usual) && !is_below(usual, value) {
                return None;
            }
            (usual, "differs from the other GPUs'")
        };
        let Self { name, unit, .. } = self;
        let finding = Finding::warn(format!("the GPU's {name} {relation}"), self.remedy);
        Some(
            finding
                .expected(format!("{expected} {unit}"))
                .observed(format!("{value} {unit}")),
        )
    }
}

/// `gpu.alike`: the GPUs' limits, clocks and modes are alike, and none is below its default.
pub fn alike(target: &Target<'_>) -> Judged {
    let mut problems = Vec::new();
    for gpu in &target.smi()?.gpus {
        for problem in problems_of(target, gpu)? {
            problems.push(problem.on_gpu(gpu.index));
        }
    }
    let has_power_limit = |gpu: &SmiGpu| is_reported(&gpu.tuning.power_limit.current);
    let overall = judge_each_gpu(target, |gpu| {
        // A limit that could not be read is among the problems already.
        if gpu.tuning.power_limit.current == Ok(None) {
            return judge_unreported_feature(target, gpu, "the power limit", has_power_limit);
        }
        Ok(Finding::pass(
            "the GPUs are set alike, and none is below its default",
        ))
    })?;
    if problems.is_empty() {
        return Ok(overall);
    }
    problems.extend(
        overall
            .into_iter()
            .filter(|finding| finding.status.is_problem()),
    );
    Ok(problems)
}

fn problems_of(target: &Target<'_>, gpu: &SmiGpu) -> Reading<Vec<Finding>> {
    let peers: Vec<&SmiGpu> = peers(target, gpu)?.collect();
    let pins = &target.baseline.gpu;

    let mut figures = Vec::new();
    if pins.power_limit.is_none() {
        figures.extend(POWER_LIMITS);
    }
    figures.extend(OTHER_FIGURES);

    let mut problems = Vec::new();
    for figure in figures {
        problems.extend(figure.problem(gpu, &peers));
    }
    problems.extend(slow_under_load(gpu, &peers));
    problems.extend(locked_clocks(gpu, &peers));
    problems.extend(many_replays(gpu, &peers));
    problems.extend(strange_clock_reasons(gpu));
    problems.extend(odd_compute_mode(gpu, &peers));
    problems.extend(pending_change(
        "ECC mode",
        &gpu.ecc,
        &gpu.tuning.pending_ecc,
    ));
    problems.extend(pending_change(
        "MIG mode",
        &gpu.mig,
        &gpu.tuning.pending_mig,
    ));
    Ok(problems)
}

/// Reports a loaded GPU whose clock is far below that of the other loaded ones.
fn slow_under_load(gpu: &SmiGpu, peers: &[&SmiGpu]) -> Option<Finding> {
    let clock_if_loaded = |gpu: &SmiGpu| {
        let is_loaded = known(&gpu.tuning.utilisation)? >= FULL_LOAD;
        known(&gpu.tuning.running_clock).filter(|_| is_loaded)
    };
    let clock = clock_if_loaded(gpu)?;
    let usual = median(peers.iter().filter_map(|peer| clock_if_loaded(peer)))?;
    if clock >= usual * LEAST_CLOCK_SHARE {
        return None;
    }
    let finding = Finding::warn(
        "under load, the GPU's clock is far below the other GPUs'",
        "run `nvidia-smi -rgc`, and check the GPU's cooling and power",
    );
    Some(
        finding
            .expected(format!("{usual} MHz"))
            .observed(format!("{clock} MHz")),
    )
}

/// Reports a GPU that is held back by a clock setting while the others are not.
///
/// The XML shows a lock by `nvidia-smi -lgc` only in this way. Work changes the reasons that a GPU
/// gives, so only GPUs without any are compared.
fn locked_clocks(gpu: &SmiGpu, peers: &[&SmiGpu]) -> Option<Finding> {
    let is_locked = |gpu: &SmiGpu| clock_reasons(gpu).contains(&"applications_clocks_setting");
    let is_at_rest = peers.iter().all(|peer| peer.processes.is_empty());
    if !is_at_rest || !is_locked(gpu) || peers.iter().all(|peer| is_locked(peer)) {
        return None;
    }
    let finding = Finding::warn(
        "a clock setting holds this GPU back, and not the others",
        "run `nvidia-smi -rgc` and `nvidia-smi -rac`",
    );
    Some(finding.observed("applications_clocks_setting"))
}

/// Reports a GPU whose PCIe link has sent far more packets again than the other GPUs' links.
fn many_replays(gpu: &SmiGpu, peers: &[&SmiGpu]) -> Option<Finding> {
    let replays_of = |gpu: &SmiGpu| known(&gpu.replays).map(|count| count as f64);
    let replays = replays_of(gpu)?;
    let others = peers.iter().filter(|peer| !std::ptr::eq(**peer, gpu));
    let usual = median(others.filter_map(|peer| replays_of(peer))).unwrap_or(0.0);
    if replays <= MANY_REPLAYS || replays <= usual * REPLAY_FACTOR {
        return None;
    }
    let finding = Finding::warn(
        "the GPU's PCIe link has replayed far more packets than the other GPUs' links",
        "reset the GPU; if the count climbs again, reseat it or its riser",
    );
    Some(finding.expected(format!("near {usual}")).observed(replays))
}

/// Reports reasons for lowered clocks that are neither normal, nor judged by `gpu.slowdown`.
fn strange_clock_reasons(gpu: &SmiGpu) -> Option<Finding> {
    let mut reasons = clock_reasons(gpu);
    reasons
        .retain(|reason| !NORMAL_CLOCK_REASONS.contains(reason) && !reason.ends_with("slowdown"));
    if reasons.is_empty() {
        return None;
    }
    let finding = Finding::warn(
        "the GPU's clocks are lowered for a reason that bringup does not know",
        "look the reason up in the manual of this driver's nvidia-smi",
    );
    Some(finding.observed(list(reasons)))
}

fn clock_reasons(gpu: &SmiGpu) -> Vec<&str> {
    let reasons = gpu.clock_reasons.iter().flatten().flatten();
    reasons.map(String::as_str).collect()
}

/// Reports a GPU on which nobody may compute, or that is restricted while others are not.
fn odd_compute_mode(gpu: &SmiGpu, peers: &[&SmiGpu]) -> Option<Finding> {
    let mode = gpu.tuning.compute_mode.as_ref().ok()?.as_deref()?;
    let is_usual =
        |peer: &&SmiGpu| matches!(&peer.tuning.compute_mode, Ok(Some(mode)) if mode == "Default");
    let is_odd = mode != "Default" && peers.iter().any(is_usual);
    if !is_odd && mode != "Prohibited" {
        return None;
    }
    let finding = Finding::warn(
        "the GPU's compute mode keeps jobs off it",
        "run `nvidia-smi -c 0`",
    );
    Some(finding.expected("Default").observed(mode))
}

/// Reports a mode that the next reset will change, after which the GPU is not as it was judged.
fn pending_change(
    name: &str,
    current: &SmiField<bool>,
    pending: &SmiField<bool>,
) -> Option<Finding> {
    let current = known(current)?;
    let pending = known(pending)?;
    if current == pending {
        return None;
    }
    let finding = Finding::warn(
        format!("the GPU's {name} will change at its next reset"),
        "undo the change, or reboot and run preflight again",
    );
    Some(
        finding
            .expected(on_off(current))
            .observed(format!("{} after a reset", on_off(pending))),
    )
}

fn known<T: Copy>(field: &SmiField<T>) -> Option<T> {
    *field.as_ref().ok()?
}

fn is_below(value: f64, other: f64) -> bool {
    value < other * (1.0 - TOLERANCE)
}

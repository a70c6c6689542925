//! The thermal soak. A node that was interrupted runs again for the time that it still owes.

use super::cohort::trial;
use super::figure::{Figure, Measurement, cut_short, median, no_result, of, outliers};
use super::soak_samples::{Soaked, Stretch};
use super::{Cohort, Method, Node, Outcome, StageRecord, counters, watch};
use crate::acceptance::test_ids;
use crate::checks::{Observed, fold_under_causes, summed_up};
use crate::config::stage::{Load, Settings};
use crate::facts::tools::gpu_burn::{self, Burn};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::reading::Unread;
use crate::model::trial::{Aim, Attempt, Job, JobEnd, JobKind, Trial};
use crate::model::units::{Celsius, Seconds};

const DURATION: CheckId = test_ids::SOAK_DURATION;
const ERRORS: CheckId = test_ids::SOAK_ERRORS;
pub const WORK: CheckId = test_ids::SOAK_WORK;
/// Short of the 92 to 95 C at which these GPUs switch themselves off.
const CUTOUT: Celsius = Celsius(91.0);
const RAMP: Seconds = Seconds(120.0);
/// How often a node that stops answering is given the load again.
const MOST_LOSSES: usize = 3;
/// A GPU warns if it runs this much hotter than the same slot of its peers.
const HOTTER: f64 = 10.0;

pub static METHOD: Method = Method {
    check: DURATION,
    tools: |cohort| match cohort.settings.load {
        Some(Load::GpuBurn) => vec![&["gpu_burn"]],
        Some(Load::Dcgmproftester) => vec![&["dcgmproftester"]],
        None if cohort.settings.limits.work.is_some() => vec![&["gpu_burn"]],
        None => vec![&["gpu_burn", "dcgmproftester"]],
    },
    next,
    judge,
    takes: |cohort| Seconds(duration(cohort) + ramp(cohort)),
};

fn duration(cohort: &Cohort<'_>) -> f64 {
    cohort.settings.duration.map_or(0.0, |duration| duration.0)
}

fn ramp(cohort: &Cohort<'_>) -> f64 {
    cohort
        .settings
        .ramp
        .map_or(RAMP.0.min(duration(cohort) / 10.0), |ramp| ramp.0)
}

fn uses_gpu_burn(cohort: &Cohort<'_>, node: &Node) -> bool {
    cohort
        .settings
        .load
        .map_or(node.has_tool("gpu_burn"), |load| load == Load::GpuBurn)
}

fn of_node<'t>(attempts: &[&'t Attempt], node: &Node) -> Vec<&'t Attempt> {
    attempts
        .iter()
        .copied()
        .filter(|attempt| attempt.trial.nodes.contains(&node.name))
        .collect()
}

fn soaked<'a>(settings: &'a Settings, node: &Node, own: &[&Attempt]) -> Soaked<'a> {
    Soaked {
        stretches: own
            .iter()
            .map(|attempt| Stretch::of(attempt, node.gpus.map_or(1, |gpus| gpus.max(1))))
            .collect(),
        settings,
    }
}

fn next(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
    let every = (duration(cohort) / 20.0).clamp(1.0, 10.0) as u64;
    let plan = |node: &&Node| {
        let own = of_node(attempts, node);
        let owed = duration(cohort) - soaked(&cohort.settings, node, &own).observed();
        let ends = || {
            own.iter()
                .filter(|attempt| !attempt.was_interrupted())
                .count()
        };
        let has_summary = |attempt: &Attempt| {
            !uses_gpu_burn(cohort, node)
                || gpu_burn::parse(&attempt.last().stdout).is_some_and(|burn| burn.tested.is_some())
        };
        let goes_on = own.last().is_none_or(|last| match last.last().end {
            Some(JobEnd::Lost(_)) => ends() < MOST_LOSSES,
            // Samples that came late leave a little owing. A load that gave up is not started again.
            Some(JobEnd::Exited(0)) if has_summary(last) => {
                owed > 0.0 && owed < duration(cohort) / 10.0 && ends() < MOST_LOSSES
            }
            _ => last.was_interrupted(),
        });
        // The first and last samples fall a little inside the load.
        let seconds = owed.max(0.0).ceil() as u64 + 2 * every + 1;
        let command = match uses_gpu_burn(cohort, node) {
            true => format!("burn {} {seconds}", cohort.words(node, "gpu_burn", "-tc")),
            // It loads four GPUs at a time unless it is told otherwise.
            false => {
                format!(
                    "thin {} {seconds}",
                    cohort.words(
                        node,
                        "dcgmproftester",
                        "--no-dcgm-validation --max-processes 0 -t 1004 -d"
                    )
                )
            }
        };
        let mates: Vec<&&Node> = cohort
            .nodes
            .iter()
            .filter(|mate| mate.rack == node.rack)
            .collect();
        let place = mates
            .iter()
            .take_while(|mate| mate.name != node.name)
            .count();
        let delay = (ramp(cohort) * place as f64 / mates.len() as f64) as u64;
        let kind = JobKind::Soak {
            delay,
            every,
            cutout: cohort.settings.cutout.unwrap_or(CUTOUT).0 as u64,
        };
        let job = Job {
            seconds: seconds + 180,
            kind,
            ..cohort.job(node, &command, Seconds(0.0))
        };
        goes_on.then(|| trial(Aim::Measure, &[node], vec![job]))
    };
    cohort.nodes.iter().filter_map(plan).collect()
}

fn judge(cohort: &Cohort<'_>, attempts: &[&Attempt], record: &StageRecord) -> Outcome {
    let (mut outcome, mut judged) = (Outcome::default(), Vec::new());
    for node in &cohort.nodes {
        let own = of_node(attempts, node);
        let Some(last) = own.last() else { continue };
        let soaked = soaked(&cohort.settings, node, &own);
        let time = time(cohort, &soaked, &own);
        let work = work(cohort, node, &soaked, &own);
        let errors = errors(node, &own, record);
        let mut findings = [
            vec![time],
            soaked.temperatures(),
            soaked.slowdown(),
            soaked.steadiness(),
            work.findings,
            errors,
        ]
        .concat();

        // What a soak that ended early leaves unknown is no news. Heat explains the slowdown, and that the lost work.
        let rebooted = last.last().end == Some(JobEnd::Rebooted);
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.status.is_problem())
        {
            finding.cause = match finding.check {
                DURATION => {
                    (last.last().end == Some(JobEnd::Hot)).then_some(test_ids::SOAK_TEMPERATURE)
                }
                _ if finding.status == Status::Unknown || (rebooted && finding.check == ERRORS) => {
                    Some(DURATION)
                }
                test_ids::SOAK_SLOWDOWN => Some(test_ids::SOAK_TEMPERATURE),
                test_ids::SOAK_STEADY => Some(test_ids::SOAK_SLOWDOWN),
                WORK if !finding.metrics.is_empty() => Some(test_ids::SOAK_SLOWDOWN),
                _ => None,
            };
        }
        fold_under_causes(&mut findings);
        if matches!(last.last().end, Some(JobEnd::Leak(_))) {
            findings
                .iter_mut()
                .filter(|finding| finding.status == Status::Unknown)
                .for_each(|finding| finding.cause = Some(watch::LEAKS));
        }
        for finding in &mut findings {
            finding.evidence = own
                .iter()
                .map(|attempt| format!("attempt-{}", attempt.number))
                .collect();
        }
        let measurement = Measurement {
            findings,
            figure: work.figure,
        };
        outcome.good.extend(
            own.iter()
                .filter(|_| measurement.passes())
                .map(|attempt| attempt.number),
        );
        judged.push((node, soaked, measurement));
    }
    let slow = outliers(
        judged
            .iter()
            .map(|(node, _, measurement)| (&node.name, measurement)),
    );
    slow.into_iter()
        .for_each(|(name, warning)| outcome.give(name, [warning]));
    let slots: std::collections::BTreeSet<usize> = judged
        .iter()
        .flat_map(|(_, soaked, _)| soaked.gpus())
        .collect();
    let usual = |gpu| {
        Some((
            gpu,
            median(judged.iter().filter_map(|(_, soaked, _)| soaked.peak(gpu)))?,
        ))
    };
    let usual: std::collections::HashMap<usize, f64> =
        slots.into_iter().filter_map(usual).collect();
    for (node, soaked, measurement) in &judged {
        let hot = soaked
            .gpus()
            .into_iter()
            .filter(|_| judged.len() >= 3 && measurement.passes())
            .filter_map(|gpu| {
                let (own, usual) = (soaked.peak(gpu)?, *usual.get(&gpu)?);
                let warning = Finding::warn(
                    "the GPU runs hotter than the same slot of like nodes",
                    "check its heat sink or cold plate",
                );
                let warning = warning
                    .subject(format!("GPU {gpu}"))
                    .expected(format!("near {}", Celsius(usual)))
                    .observed(Celsius(own));
                (own > usual + HOTTER).then(|| of(test_ids::SOAK_TEMPERATURE, warning))
            });
        outcome.give(&node.name, measurement.findings.iter().cloned().chain(hot));
    }
    outcome
}

fn errors(node: &Node, own: &[&Attempt], record: &StageRecord) -> Vec<Finding> {
    let is_new_boot = |two: &[&Attempt]| {
        let boots = two[0].last().boot.as_ref().zip(two[1].last().boot.as_ref());
        two[0].last().end == Some(JobEnd::Interrupted)
            && boots.is_some_and(|(first, second)| first != second)
    };
    if own.windows(2).any(is_new_boot) {
        let why =
            "the node was restarted while the run was stopped, so its earlier errors are lost";
        return vec![of(ERRORS, Finding::unknown(why, "soak again"))];
    }
    let unread = || Err(Unread::new("the error counters were not read").remedy("resume the run"));
    let [before, after] = [&record.before, &record.after]
        .map(|looks| looks.get(&node.name).map_or_else(unread, Observed::host));
    counters::grown(ERRORS, before, after, Some(&node.xids))
}

fn time(cohort: &Cohort<'_>, soaked: &Soaked<'_>, own: &[&Attempt]) -> Finding {
    let (observed, wanted) = (Seconds(soaked.observed()), Seconds(duration(cohort)));
    let gaps = own.windows(2).zip(&soaked.stretches).map(|(two, stretch)| {
        (two[1].started.duration_since(two[0].started).as_secs_f64() - stretch.observed).max(0.0)
    });
    let seen = match own.len() {
        1 => observed.in_words(),
        parts => format!(
            "{} in {parts} parts, with a gap of {}",
            observed.in_words(),
            Seconds(gaps.sum()).in_words()
        ),
    };
    let last = own[own.len() - 1].last();
    let finding = match cut_short(DURATION, last) {
        Some(cut) => Finding {
            observed: None,
            ..cut.clone()
        }
        .observed(
            cut.observed
                .map_or(seen.clone(), |why| format!("{seen}; {why}")),
        ),
        None if observed < wanted => {
            let said = no_result(DURATION, "", last)
                .observed
                .filter(|_| last.end != Some(JobEnd::Exited(0)) || !last.stderr.is_empty());
            let finding = Finding::unknown(
                "the node was not seen under load for the whole time",
                "read the load's output, and soak again",
            );
            finding.observed(said.map_or(seen.clone(), |said| format!("{seen}; {said}")))
        }
        None if own.len() > 1 => Finding::warn(
            "the soak ran for its whole time, with a gap",
            "soak again if it must be unbroken",
        )
        .observed(seen),
        None => Finding::pass("the node was seen under load for the whole time").observed(seen),
    };
    of(DURATION, finding.expected(wanted.in_words()))
}

/// An error in any stretch counts. Only the last has a summary.
fn work(cohort: &Cohort<'_>, node: &Node, soaked: &Soaked<'_>, own: &[&Attempt]) -> Measurement {
    let last = own[own.len() - 1].last();
    let mut measurement = if uses_gpu_burn(cohort, node) {
        let earlier = own[..own.len() - 1]
            .iter()
            .filter_map(|attempt| gpu_burn::parse(&attempt.last().stdout));
        let earlier: Vec<Finding> = earlier.flat_map(|burn| faults(&burn)).collect();
        match gpu_burn::parse(&last.stdout) {
            _ if !earlier.is_empty() => Measurement {
                findings: earlier,
                figure: None,
            },
            Some(burn) => burnt(&burn, node.gpus, &cohort.settings),
            None => Measurement::nothing(no_result(WORK, "gpu-burn", last)),
        }
    } else if last.end == Some(JobEnd::Exited(0))
        && gpu_burn::proftester_worked(&format!("{}{}", last.stdout, last.stderr))
    {
        Measurement::nothing(of(
            WORK,
            Finding::pass("dcgmproftester kept the GPUs busy; it does not check results"),
        ))
    } else {
        Measurement::nothing(no_result(WORK, "dcgmproftester", last))
    };
    if measurement.passes() && matches!(last.end, Some(JobEnd::Exited(1..))) {
        measurement = Measurement::nothing(no_result(WORK, "the load", last));
    }
    let idle = soaked.idle();
    if measurement.passes() && !idle.is_empty() {
        measurement = Measurement {
            findings: idle.into_iter().map(|finding| of(WORK, finding)).collect(),
            figure: None,
        };
    }
    measurement
}

fn faults(burn: &Burn) -> Vec<Finding> {
    let remedy = "do not use this GPU; run DCGM level 3 on it, and return it if that agrees";
    let fault = |gpu: usize| {
        let progress = burn.gpus.get(gpu);
        let message = match () {
            () if progress.is_some_and(|gpu| gpu.died) => "the load died on this GPU",
            () if progress.is_some_and(|gpu| gpu.had_errors)
                || burn.verdicts.contains(&(gpu, false)) =>
            {
                "the GPU computed wrong results"
            }
            () if burn.has_hung(gpu) == Some(true) => "the load stopped advancing on this GPU",
            () => return None,
        };
        Some(of(
            WORK,
            Finding::fail(message, remedy).subject(format!("GPU {gpu}")),
        ))
    };
    (0..burn.gpus.len().max(burn.verdicts.len()))
        .filter_map(fault)
        .collect()
}

pub fn burnt(burn: &Burn, gpus: Option<usize>, settings: &Settings) -> Measurement {
    let unknown = |why: &str| {
        Measurement::nothing(of(
            WORK,
            Finding::unknown(why, "read its output, and soak again"),
        ))
    };
    let faults = faults(burn);
    let Some(tested) = burn.tested.filter(|_| faults.is_empty()) else {
        return if faults.is_empty() {
            unknown("gpu-burn did not reach its summary")
        } else {
            Measurement {
                findings: faults,
                figure: None,
            }
        };
    };
    let is_all = tested > 0 && gpus.is_none_or(|gpus| gpus == tested) && burn.gpus.len() == tested;
    if !is_all
        || !burn
            .verdicts
            .iter()
            .copied()
            .eq((0..tested).map(|gpu| (gpu, true)))
    {
        return unknown("gpu-burn did not report on every GPU");
    } else if (0..tested).any(|gpu| burn.has_hung(gpu).is_none()) {
        return unknown(
            "gpu-burn's count of work cannot be read or never grows, so a hang would not show",
        );
    }
    let figure = Figure {
        check: WORK,
        metric: "rate",
        what: "the GPU's rate of work",
        remedy: "check its clocks, its power limit and its cooling",
    };
    let judged = burn.gpus.iter().enumerate().map(|(gpu, progress)| {
        let finding = match (
            progress.rate.filter(|rate| rate.0 > 0.0),
            &settings.limits.work,
        ) {
            (None, _) => Finding::fail("the GPU did no work", "read the load's output"),
            (Some(rate), None) => Finding::pass("every GPU worked, and computed no wrong result")
                .measured("rate", rate),
            (Some(rate), limit) => figure.against(rate, limit.as_ref(), settings),
        };
        of(WORK, finding.subject(format!("GPU {gpu}")))
    });
    let mut judged: Vec<Finding> = judged.collect();
    let rate = |finding: &Finding| finding.metrics.first().map(|metric| metric.value);
    judged.sort_by(|a, b| {
        rate(a)
            .partial_cmp(&rate(b))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let (slowest, subject) = (
        judged.first().and_then(rate),
        judged.first().and_then(|finding| finding.subject.clone()),
    );
    Measurement {
        findings: summed_up(judged, subject.as_deref()),
        figure: slowest,
    }
}

//! Gathers the findings of each node's soak, and compares the nodes with each other.

use std::collections::BTreeMap;

use super::history::SoakHistory;
use super::load::judge_work;
use super::peers::slow_clocks;
use super::settings::{DURATION, ERRORS, FLOW, LEAKS, SLOWDOWN, STEADY, Soak, TEMPERATURE, WORK};
use super::steps;
use super::thermal::ThermalJudge;
use crate::acceptance::cohort::Cohort;
use crate::acceptance::measurement::{Measurement, cut_short, output_summary};
use crate::acceptance::node::Node;
use crate::acceptance::outliers::{FEWEST_PEERS, outliers};
use crate::acceptance::record::{Moment, StageFindings, StageRecord};
use crate::acceptance::{counters, few_at_a_time};
use crate::checks::fold_under_causes;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, SoakTime, Status};
use crate::model::statistics::median;
use crate::model::trial::{Attempt, JobEnd};
use crate::model::units::{Celsius, Seconds};
use crate::run::Run;

/// A GPU gets a warning if it runs this much hotter than the same slot of similar nodes.
const HOTTER_BY: Celsius = Celsius(10.0);

/// What is kept of a node's soak once its samples have been judged.
struct JudgedNode<'a> {
    node: &'a Node,
    measurement: Measurement,
    /// The numbers of its attempts.
    attempts: Vec<usize>,
    /// The highest temperature of each GPU, by its index.
    peaks: BTreeMap<usize, f64>,
}

/// Judges the soak of each node of the cohort that has had any load.
pub fn judge(
    soak: &Soak,
    cohort: &Cohort<'_>,
    attempts: &[&Attempt],
    record: &StageRecord,
) -> StageFindings {
    let citation = cohort.settings.citation();
    let judged = few_at_a_time::map(&cohort.nodes, |&node| {
        SoakHistory::read(node, attempts, record, |history| {
            let gpus = history.gpus().into_iter();
            let peaks = gpus.filter_map(|gpu| Some((gpu, history.peak(gpu)?)));
            JudgedNode {
                node,
                measurement: judge_node(cohort.run, soak, history, record, citation.clone()),
                attempts: history.attempts().map(|attempt| attempt.number).collect(),
                peaks: peaks.collect(),
            }
        })
    });
    let judged: Vec<JudgedNode<'_>> = judged.into_iter().flatten().collect();

    let mut findings = StageFindings::default();
    for (node, warning) in outliers(judged.iter().map(|one| (one.node, &one.measurement))) {
        findings.add(&node.name, [warning]);
    }
    let usual_peaks = usual_peaks(&judged);
    let has_peers = judged.len() >= FEWEST_PEERS;
    for one in judged {
        let has_passed = one.measurement.passes();
        findings.add(&one.node.name, one.measurement.findings);
        if has_passed {
            findings.passed_attempts.extend(one.attempts);
        }
        if has_passed && has_peers {
            findings.add(&one.node.name, hot_gpu_warnings(&one.peaks, &usual_peaks));
        }
    }
    findings
}

fn judge_node(
    run: &Run,
    soak: &Soak,
    history: &SoakHistory<'_>,
    record: &StageRecord,
    citation: Option<String>,
) -> Measurement {
    let work = judge_work(soak, history, citation.clone(), run.edition);
    let thermal = ThermalJudge {
        history,
        limits: &soak.limits,
        citation: citation.clone(),
        edition: run.edition,
    };
    let mut duration = judge_duration(Seconds(soak.seconds()), history);
    duration.soaked = Some(SoakTime {
        seconds: history.observed() as u32,
        is_pulsed: soak.pulses.is_some(),
    });
    let mut findings = vec![duration];
    findings.extend(thermal.findings());
    match &soak.pulses {
        Some(pulses) => findings.extend(steps::judge(pulses, history, citation)),
        None => findings.extend(thermal.steadiness_findings()),
    }
    let (mut warnings, of_work): (Vec<Finding>, Vec<Finding>) = work
        .findings
        .into_iter()
        .partition(|finding| finding.status == Status::Warn);
    findings.extend(of_work);
    if !run.edition.is_first() && soak.pulses.is_none() {
        warnings.extend(slow_clocks(history));
    }
    // A low rate or clock is no news of a GPU that is known to be hot, slowed or idle.
    warnings.retain(|warning| !has_failure_about(&findings, warning));
    findings.extend(warnings);
    findings.extend(judge_errors(run, history, record));

    let end = history.last_output().end.as_ref();
    for finding in &mut findings {
        if finding.status.is_problem() {
            finding.cause = likely_cause(finding, end);
        }
    }
    if soak.pulses.is_some() {
        steps::explain(&mut findings, history);
    }
    fold_under_causes(&mut findings);
    for finding in &mut findings {
        // What stopped the load is a finding of the watch, so it is not among those folded above.
        match (end, finding.status) {
            (Some(JobEnd::Leak(_)), Status::Unknown) => finding.cause = Some(LEAKS),
            (Some(JobEnd::NoFlow(_)), Status::Unknown) => finding.cause = Some(FLOW),
            _ => {}
        }
        finding.evidence = history.attempts().map(Attempt::evidence_name).collect();
    }
    Measurement {
        findings,
        figure: work.figure,
    }
}

/// Whether one of the findings is a failure of the GPU that a warning is about.
fn has_failure_about(findings: &[Finding], warning: &Finding) -> bool {
    let mut failures = findings
        .iter()
        .filter(|finding| finding.status == Status::Fail);
    warning.subject.is_some() && failures.any(|failure| failure.subject == warning.subject)
}

/// The check that would explain a problem, if that check turns out to have a problem too.
///
/// A soak that ended early explains what it left unknown. Heat explains a slowdown, and a slowdown
/// explains a rising temperature or a low rate of work.
fn likely_cause(problem: &Finding, end: Option<&JobEnd>) -> Option<CheckId> {
    match problem.check {
        DURATION if end == Some(&JobEnd::Hot) => Some(TEMPERATURE),
        DURATION => None,
        _ if problem.status == Status::Unknown => Some(DURATION),
        ERRORS if end == Some(&JobEnd::Rebooted) => Some(DURATION),
        SLOWDOWN => Some(TEMPERATURE),
        STEADY => Some(SLOWDOWN),
        WORK if problem.main_value().is_some() => Some(SLOWDOWN),
        _ => None,
    }
}

/// Judges whether the node was seen under load for as long as was `wanted`.
fn judge_duration(wanted: Seconds, history: &SoakHistory<'_>) -> Finding {
    let last = history.last_output();
    let mut finding = if let Some(finding) = cut_short(DURATION, last) {
        finding
    } else if history.observed() < wanted.0 {
        let mut finding = Finding::unknown(
            "the node was not seen under load for the whole time",
            "read the load's output, and soak again",
        );
        if last.end != Some(JobEnd::Exited(0)) || !last.stderr.is_empty() {
            finding.observed = Some(output_summary(last));
        }
        finding
    } else if history.stretches.len() > 1 {
        Finding::warn(
            "the soak ran for its whole time, with a gap",
            "soak again if it must be unbroken",
        )
    } else {
        Finding::pass("the node was seen under load for the whole time")
    };
    let time = observed_in_words(history);
    finding.observed = Some(match &finding.observed {
        Some(detail) => format!("{time}; {detail}"),
        None => time,
    });
    finding.expected(wanted.in_words()).with_check(DURATION)
}

/// "4 h", or "4 h in 2 parts, with a gap of 12 min".
fn observed_in_words(history: &SoakHistory<'_>) -> String {
    let observed = Seconds(history.observed()).in_words();
    let parts = history.stretches.len();
    if parts == 1 {
        return observed;
    }
    let mut gap = 0.0;
    for [earlier, later] in history.stretches.array_windows() {
        let between_starts = later
            .attempt
            .started
            .duration_since(earlier.attempt.started);
        gap += (between_starts.as_secs_f64() - earlier.observed).max(0.0);
    }
    format!(
        "{observed} in {parts} parts, with a gap of {}",
        Seconds(gap).in_words()
    )
}

/// Judges the Xids and error counters that are new since before the load.
fn judge_errors(run: &Run, history: &SoakHistory<'_>, record: &StageRecord) -> Vec<Finding> {
    if was_restarted_while_stopped(history) {
        let why = "the node was restarted while the run was stopped, \
                   so its earlier errors are lost";
        return vec![Finding::unknown(why, "soak again").with_check(ERRORS)];
    }
    let node = history.node;
    let device = run
        .device(&node.name)
        .expect("a node is one of the run's devices");
    let before = record.host(Moment::BeforeLoad, device);
    let after = record.host(Moment::AfterLoad, device);
    let readings = counters::Readings::between(run, device, before.as_ref(), after.as_ref());
    counters::judge_soak(ERRORS, readings)
}

fn was_restarted_while_stopped(history: &SoakHistory<'_>) -> bool {
    history.stretches.array_windows().any(|[earlier, later]| {
        let earlier = earlier.attempt.judged_output();
        let later = later.attempt.judged_output();
        let are_boots_known = earlier.boot.is_some() && later.boot.is_some();
        earlier.end == Some(JobEnd::Interrupted) && are_boots_known && earlier.boot != later.boot
    })
}

/// For each GPU slot, the median of the nodes' peak temperatures.
fn usual_peaks(judged: &[JudgedNode<'_>]) -> BTreeMap<usize, f64> {
    let mut peaks_by_slot: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for (&gpu, &peak) in judged.iter().flat_map(|one| &one.peaks) {
        peaks_by_slot.entry(gpu).or_default().push(peak);
    }
    peaks_by_slot
        .into_iter()
        .filter_map(|(gpu, peaks)| Some((gpu, median(peaks)?)))
        .collect()
}

fn hot_gpu_warnings(
    peaks: &BTreeMap<usize, f64>,
    usual_peaks: &BTreeMap<usize, f64>,
) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (&gpu, &usual) in usual_peaks {
        if let Some(&peak) = peaks.get(&gpu)
            && peak > usual + HOTTER_BY.0
        {
            let warning = Finding::warn(
                "the GPU runs hotter than the same slot of similar nodes",
                "check its heat sink or cold plate",
            )
            .on_gpu(gpu)
            .expected(format!("near {}", Celsius(usual)))
            .observed(Celsius(peak));
            warnings.push(warning.with_check(TEMPERATURE));
        }
    }
    warnings
}

//! Judges what dcgmproftester printed: that every GPU worked, and at much the same rate.

use std::collections::{BTreeMap, BTreeSet};

use super::history::SoakHistory;
use super::peers::{slow_workers, sustained_low};
use super::settings::{Rates, WORK};
use crate::acceptance::measurement::{Measurement, no_result, with_cause_line, without_colours};
use crate::facts::tools::cause::first_cause;
use crate::facts::tools::proftester::{self, RatesByGpu};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::trial::{JobEnd, JobOutput};

/// A GPU's first rates, of which there is one a second, are low or zero while its load starts.
const WARM_UP_RATES: usize = 5;

/// Judges the load of one node's soak. The rates of every stretch count.
pub fn measure_soak(history: &SoakHistory<'_>, rates: Rates, edition: Edition) -> Measurement {
    let mut earlier = Vec::new();
    for attempt in history.attempts().take(history.stretches.len() - 1) {
        earlier.push(attempt.judged_output().stdout.as_str());
    }
    measure(
        history.last_output(),
        &earlier,
        history.node.gpus,
        rates,
        edition,
    )
}

/// Judges an output, on a node that should have `gpus`. `earlier` has what was printed in each
/// stretch before it.
pub fn measure(
    output: &JobOutput,
    earlier: &[&str],
    gpus: Option<usize>,
    rates: Rates,
    edition: Edition,
) -> Measurement {
    let output = &*without_colours(output, edition);
    let printed = format!("{}\n{}", output.stdout, output.stderr);
    let tests = proftester::parse(&printed);
    let mut all_rates = tests.values().flat_map(|test| test.values()).flatten();
    if output.end != Some(JobEnd::Exited(0)) || !all_rates.any(|rate| *rate > 0.0) {
        let finding = no_result(WORK, "dcgmproftester", output);
        return Measurement::without_figure([with_cause_line(finding, output, edition)]);
    }
    let mut findings = Vec::new();
    if !edition.is_first() {
        let working: BTreeSet<&usize> = tests.values().flat_map(|test| test.keys()).collect();
        findings.extend(judge_coverage(&working, gpus));
        if rates == Rates::Judged {
            findings.extend(judge_rates(&[earlier, &[&printed]].concat()));
        }
        if let Some(line) = first_cause(&printed) {
            let finding = Finding::warn("dcgmproftester printed an error", "read its output");
            findings.push(finding.observed(line));
        }
    }
    if findings
        .iter()
        .all(|finding| finding.status <= Status::Warn)
    {
        let message = "dcgmproftester kept the GPUs busy; it does not check results";
        findings.insert(0, Finding::pass(message));
    }
    Measurement::without_figure(findings.into_iter().map(|finding| finding.with_check(WORK)))
}

/// The finding for a node on which some GPU gave no rate.
fn judge_coverage(working: &BTreeSet<&usize>, gpus: Option<usize>) -> Option<Finding> {
    let gpus = gpus.filter(|gpus| working.len() < *gpus)?;
    let finding = Finding::unknown(
        "dcgmproftester did not report on every GPU",
        "read its output, and soak again",
    );
    Some(finding.expected(gpus).observed(working.len()))
}

/// A finding for each GPU that gave less than half as many rates as another in the same test.
///
/// In a log that someone sent, nothing else shows a worker that hung. A soak has samples for that,
/// and keeps too few of these lines to count them.
pub fn judge_silent_gpus(printed: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for test in proftester::parse(printed).values() {
        let most = test.values().map(Vec::len).max().unwrap_or(0);
        for (gpu, rates) in test.iter().filter(|(_, rates)| rates.len() * 2 < most) {
            let finding = Finding::unknown(
                "dcgmproftester stopped reporting on this GPU",
                "read the kernel log, and run the load again",
            )
            .on_gpu(*gpu)
            .observed(format!("{} of {most} rates", rates.len()));
            findings.push(finding.with_check(WORK));
        }
    }
    findings
}

/// The rates of all the stretches, by test, without the warm-up of each stretch.
fn steady_rates(stretches: &[&str]) -> BTreeMap<u32, RatesByGpu> {
    let mut steady: BTreeMap<u32, RatesByGpu> = BTreeMap::new();
    for (test, by_gpu) in stretches.iter().flat_map(|text| proftester::parse(text)) {
        for (gpu, rates) in by_gpu {
            let warm_up = WARM_UP_RATES.min(rates.len() / 2);
            let of_gpu = steady.entry(test).or_default().entry(gpu).or_default();
            of_gpu.extend(&rates[warm_up..]);
        }
    }
    steady
}

/// A finding for each GPU that stopped working, or was slower than the others in the same test.
fn judge_rates(stretches: &[&str]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for test in steady_rates(stretches).values() {
        let mut working = Vec::new();
        for (&gpu, rates) in test {
            match sustained_low(rates) {
                Some(rate) if rate > 0.0 => working.push((gpu, rate)),
                _ => {
                    let finding = Finding::fail("the GPU did no work", "read the load's output");
                    findings.push(finding.on_gpu(gpu));
                }
            }
        }
        findings.extend(slow_workers(&working));
    }
    findings
}

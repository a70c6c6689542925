//! Judges what gdsio printed. A rate counts only if it is shown to be that of the direct path.

use std::collections::HashMap;

use super::scratch::refusal;
use crate::acceptance::like_parts::{LikeParts, Limits};
use crate::acceptance::measurement::{
    Figure, Measurement, cut_short, no_result, with_cause_line, without_colours,
};
use crate::acceptance::workloads::several::quote_lines;
use crate::facts::tools::direction::Direction;
use crate::facts::tools::gdsio::{self, GdsOutput, GdsResult, Section, Trouble};
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::finding::Finding;
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::{GBps, Seconds};

pub const GDS: CheckId = CheckId::acceptance("storage.gds");
pub const GDS_PATH: CheckId = CheckId::acceptance("storage.gds_path");

/// gdsio counts its time in whole seconds, so it may end this much early.
const CLOCK_STEP: Seconds = Seconds(1.0);
const LEAST_RUNTIME_SHARE: f64 = 0.9;

const SET_UP_REMEDY: &str = "see `gdscheck -p`; it needs nvidia-fs or P2PDMA, and a file system \
                             that supports it. If the site does not use it, skip the stage";

/// What gdsio's output should show. Little of this is known of a file that is given to `inspect`.
pub struct ExpectedRuns<'a> {
    pub direction: Direction,
    pub gpus: Option<usize>,
    pub duration: Option<Seconds>,
    pub limits: Limits<'a, GBps>,
    /// The rates of the cohort's GPUs, by their number within a node.
    pub peers: &'a HashMap<usize, Vec<GBps>>,
}

/// Judges one of our own jobs.
pub fn measure_job(
    output: &JobOutput,
    expected: &ExpectedRuns<'_>,
    edition: Edition,
) -> Measurement {
    let output = &*without_colours(output, edition);
    if let Some(finding) = cut_short(GDS, output).or_else(|| refusal(output, edition)) {
        return Measurement::without_figure([finding.with_check(GDS)]);
    }
    let unfinished = || with_cause_line(no_result(GDS, "gdsio", output), output, edition);
    let Some(printed) = gdsio::parse(&output.stdout) else {
        return Measurement::without_figure([unfinished()]);
    };
    let has_succeeded = output.end == Some(JobEnd::Exited(0));
    // With the settings in order and no GPU tried, it is the files that could not be written.
    if !has_succeeded && printed.shows_fallback_off() && printed.sections.len() == 1 {
        return Measurement::without_figure([unfinished()]);
    }
    let mut measurement = measure(&printed, expected);
    if !has_succeeded && measurement.passes() {
        measurement.findings.push(unfinished());
    }
    measurement
}

/// Judges every result, and every GPU that should have one.
pub fn measure(printed: &GdsOutput, expected: &ExpectedRuns<'_>) -> Measurement {
    let mut findings = Vec::new();
    for section in &printed.sections {
        findings.extend(judge_section(section, printed, expected));
    }
    let has_results = printed.sections.iter().any(|s| !s.results.is_empty());
    let is_stopped_at_start = printed.sections.len() == 1 && !findings.is_empty();
    if !is_stopped_at_start || has_results {
        findings.push(judge_settings(printed, expected.direction));
    }
    if !is_stopped_at_start {
        findings.extend(missing_gpus(printed, expected));
    }
    if !has_results && findings.iter().all(|finding| !finding.status.is_problem()) {
        findings.push(no_rate());
    }
    // The GPUs are compared one by one, so the node as a whole needs no figure.
    Measurement::without_figure(findings)
}

/// Judges whether cuFile's settings left it any way but the direct one.
fn judge_settings(printed: &GdsOutput, direction: Direction) -> Finding {
    let finding = if let Some(setting) = printed.setting_that_falls_back(direction) {
        let message = "a setting of cuFile sends the data through the host";
        Finding::unknown(message, "change it in /etc/cufile.json").observed(setting)
    } else if printed.shows_fallback_off() {
        Finding::pass("cuFile's fallback through the host was off")
    } else {
        Finding::unknown(
            "it is not shown that cuFile's fallback through the host was off",
            "by hand, set `allow_compat_mode` to false in a file that CUFILE_ENV_PATH_JSON names, \
             and run `gdscheck -p | grep compat_mode` and gdsio in one command",
        )
    };
    finding.with_check(GDS_PATH)
}

fn judge_section(
    section: &Section,
    printed: &GdsOutput,
    expected: &ExpectedRuns<'_>,
) -> Vec<Finding> {
    let mut findings = Vec::from_iter(judge_trouble(section));
    let is_trusted = findings.is_empty()
        && printed.shows_fallback_off()
        && printed
            .setting_that_falls_back(expected.direction)
            .is_none();
    let has_several = section.results.len() > 1;
    for (number, result) in (1..).zip(&section.results) {
        let mut finding = judge_result(result, section.gpu, is_trusted, expected);
        if has_several && section.gpu.is_none() {
            finding = finding.subject(format!("run {number}"));
        }
        findings.push(finding);
    }
    let Some(gpu) = section.gpu else {
        return findings;
    };
    if findings.is_empty() {
        findings.push(no_rate());
    }
    let named = findings.into_iter();
    named.map(|found| found.on_gpu(gpu)).collect()
}

/// The finding for the most telling kind of trouble in a section, if it has any.
fn judge_trouble(section: &Section) -> Option<Finding> {
    let worst = section.trouble.iter().map(|(kind, _)| *kind).min()?;
    let finding = match worst {
        Trouble::Fallback => Finding::fail("cuFile fell back to the host's memory", SET_UP_REMEDY)
            .with_check(GDS_PATH),
        // Nothing is broken, and a failure would cost the node its later stages.
        Trouble::NotSetUp => Finding::unknown("GPUDirect Storage is not available", SET_UP_REMEDY)
            .with_check(GDS_PATH),
        Trouble::FailedIo => {
            let remedy = "read the kernel log, and check ACS and the IOMMU";
            Finding::fail("gdsio met an I/O error", remedy).with_check(GDS)
        }
        Trouble::Other => no_rate(),
    };
    let mut lines = Vec::from_iter(&section.trouble);
    lines.sort_by_key(|(kind, _)| *kind);
    Some(finding.observed(quote_lines(lines.into_iter().map(|(_, line)| line))))
}

fn judge_result(
    result: &GdsResult,
    gpu: Option<usize>,
    is_trusted: bool,
    expected: &ExpectedRuns<'_>,
) -> Finding {
    let direction = result.direction.name();
    let unjudged = |message: String, remedy: &str| {
        let finding = Finding::unknown(message, remedy);
        finding.observed(result.rate).with_check(GDS)
    };
    if !result.is_direct() {
        let message = format!("a {} transfer is not GPUDirect Storage", result.transfer);
        return unjudged(message, "run gdsio with `-x 0`");
    }
    if result.direction != expected.direction {
        let message = format!("the stage's limit is not for a {direction}");
        return unjudged(message, "judge it by a stage with that `direction`");
    }
    if !is_trusted {
        let message = format!("the {direction} rate may not be that of GPUDirect Storage");
        return unjudged(message, "run the test as the stage describes it").explained_by(GDS_PATH);
    }
    let least_time = |duration: Seconds| Seconds(duration.0 * LEAST_RUNTIME_SHARE - CLOCK_STEP.0);
    if expected.duration.map(least_time) > Some(result.time) {
        return unjudged("gdsio stopped early".into(), "run the stage again");
    }
    let figure = Figure {
        check: GDS,
        metric: direction,
        what: &format!("the {direction} rate over GPUDirect Storage"),
        remedy: "check the PCIe path between the GPU and the storage, ACS and the IOMMU",
    };
    let peers = gpu.and_then(|gpu| expected.peers.get(&gpu));
    let peers = LikeParts::new(peers.into_iter().flatten().copied());
    peers.judge(&figure, result.rate, &expected.limits)
}

fn missing_gpus(printed: &GdsOutput, expected: &ExpectedRuns<'_>) -> Vec<Finding> {
    let has_section = |gpu: &usize| printed.sections.iter().any(|s| s.gpu == Some(*gpu));
    let missing = (0..expected.gpus.unwrap_or(0)).filter(|gpu| !has_section(gpu));
    let findings = missing.map(|gpu| no_rate().on_gpu(gpu));
    findings
        .map(|finding| finding.explained_by(GDS_PATH))
        .collect()
}

fn no_rate() -> Finding {
    let remedy = "check the tool's output, fix the cause, and run the stage again";
    Finding::unknown("gdsio gave no result that can be judged", remedy).with_check(GDS)
}

//! Defines `host-stress` as a test: writes each node's job, and judges its sections.

use super::ecc::EccJudge;
use super::loads::{CpuLoad, judge_cpu, judge_memory};
use super::settings::{
    CHECKS, CPU, HostStress, Load, MEMORY, NAME, RUN, STREAM, STREAM_PROGRAM, STRESS_NG,
    STRESSAPPTEST,
};
use super::stream::{self, Conditions};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt};
use crate::acceptance::entry::Variable;
use crate::acceptance::like_parts::LikeParts;
use crate::acceptance::measurement::{Measurement, cut_short, no_result, with_cause_line};
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_size, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::several::join_runs;
use crate::facts::tools::host_stress::{HostSize, Section, Sections};
use crate::facts::tools::{self, stress_ng, stressapptest};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::shell::join;
use crate::model::trial::{Attempt, JobEnd, JobOutput, Trial};
use crate::model::units::{GBps, GiB, Seconds};

/// STREAM checks its arrays on one thread, which takes most of this.
const STREAM_TIME: Seconds = Seconds(15.0);
/// A guess at how fast stressapptest's eight threads fill the memory, and check it at the end.
const GIB_FILLED_PER_SECOND: f64 = 6.0;
/// It ends after this many errors, so that they do not flood its output.
const STRESSAPPTEST_ARGUMENTS: &str = "-W --max_errors 100";

pub static TEST: TestDefinition = TestDefinition {
    checks: CHECKS,
    programs: &[STREAM_PROGRAM, STRESS_NG, STRESSAPPTEST],
    uses_gpus: false,
    recogniser: Some(Recogniser {
        output: "STREAM, stress-ng, stressapptest",
        judge: inspect,
    }),
    ..TestDefinition::new::<HostStress>(NAME, RUN)
};

/// What one node's job showed, before its Triad rate is compared with the other nodes'.
#[derive(Default)]
struct NodeResult {
    findings: Vec<Finding>,
    triad: Option<GBps>,
}

impl Workload for HostStress {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_size(self.size)?;
        if self.threads == Some(0) {
            return Err("give at least 1 for `threads`");
        }
        if self.loads().is_empty() {
            return Err("list at least one of `stream`, `cpu` and `memory` under `loads`");
        }
        let has_triad_limit = self.limits.triad.is_some() || self.limits.of_median.is_some();
        if has_triad_limit && !self.loads().contains(&Load::Stream) {
            return Err("`triad` and `of_median` are for STREAM; add `stream` to `loads`");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        let program_of = |load| -> Requirement {
            match load {
                Load::Stream => &[STREAM_PROGRAM],
                Load::Cpu => &[STRESS_NG],
                Load::Memory => &[STRESSAPPTEST],
            }
        };
        self.loads().into_iter().map(program_of).collect()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        if !self.loads().contains(&Load::Stream) {
            return Vec::new();
        }
        Obstacle::missing_limit_or_peers(cohort, "triad", cohort.nodes.len())
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        let seconds_of = |load| match load {
            Load::Stream => STREAM_TIME.0,
            Load::Cpu => self.seconds(),
            Load::Memory => self.seconds() + self.size().0 / GIB_FILLED_PER_SECOND,
        };
        Seconds(self.loads().into_iter().map(seconds_of).sum::<f64>().ceil())
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let deadline = deadline(self.timeout, self.estimate(cohort));
        cohort.trial_for_each_node(attempts, |node| {
            cohort.job(node, &self.script(cohort, node), deadline)
        })
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let citation = cohort.settings.citation();
        let mut results = Vec::new();
        for node in &cohort.nodes {
            if let Some(attempt) = finished_attempt(attempts, &[node]) {
                let result = self.read(attempt.judged_output(), citation.clone());
                results.push((&node.name, attempt, result));
            }
        }
        let rates = LikeParts::new(results.iter().filter_map(|(_, _, result)| result.triad));

        let mut findings = StageFindings::default();
        for (node, attempt, mut result) in results {
            if let Some(rate) = result.triad {
                let finding = stream::judge(rate, &rates, &self.limits, citation.clone());
                result.findings.push(finding);
            }
            let measurement = Measurement::without_figure(result.findings).of_attempt(attempt);
            if measurement.passes() {
                findings.passed_attempts.push(attempt.number);
            }
            findings.add(node, measurement.findings);
        }
        findings
    }
}

impl HostStress {
    /// A node's job. Its functions, `$cpus` and `$test_mib` are those of `engine/node_host.sh`.
    fn script(&self, cohort: &Cohort<'_>, node: &Node) -> String {
        let most_mib = (self.size().0 * 1024.0).ceil();
        let mut steps = vec![
            format!("size_up {most_mib}"),
            "section ecc-before ecc_counts".into(),
        ];
        for load in self.loads() {
            let command = self.command(cohort, node, load);
            steps.push(format!("section {} {command}", load.section()));
        }
        steps.push("section ecc-after ecc_counts".into());
        steps.join("; ")
    }

    fn command(&self, cohort: &Cohort<'_>, node: &Node, load: Load) -> String {
        let seconds = self.seconds();
        let threads = match self.threads {
            Some(threads) => threads.to_string(),
            None => "$cpus".into(),
        };
        match load {
            Load::Stream => {
                let mut variables = vec![
                    Variable::new("OMP_PLACES", "cores"),
                    Variable::new("OMP_PROC_BIND", "spread"),
                ];
                if self.threads.is_some() {
                    variables.push(Variable::new("OMP_NUM_THREADS", threads));
                }
                let words = node.program_words_with(cohort.playbook, &STREAM_PROGRAM, &variables);
                format!("if_it_fits {}", join(words))
            }
            Load::Cpu => {
                // It wants a folder that it could write in, which an image's current one is not.
                let arguments = "--verify --metrics-brief --temp-path /tmp";
                let program = cohort.command_line(node, &STRESS_NG, arguments, None);
                format!("{program} --timeout {seconds} --cpu {threads}")
            }
            Load::Memory => {
                let arguments = STRESSAPPTEST_ARGUMENTS;
                let program = cohort.command_line(node, &STRESSAPPTEST, arguments, None);
                // It takes nearly all of the memory if it is given a size of 0.
                format!("{program} -s {seconds} -m {threads} -M $((test_mib > 0 ? test_mib : 1))")
            }
        }
    }

    /// Judges all that one node's job printed, other than its Triad rate.
    fn read(&self, output: &JobOutput, citation: Option<String>) -> NodeResult {
        let sections = Sections::parse(&output.stdout);
        let host = sections.host_size();
        let mut result = NodeResult::default();
        for load in self.loads() {
            let of_load = self.read_load(load, sections.get(load.section()), host);
            result.findings.extend(of_load.findings);
            result.triad = result.triad.or(of_load.triad);
        }
        let ecc = EccJudge {
            limit: self.limits.corrected.as_ref(),
            citation,
        };
        let before = sections.ecc_counts("ecc-before");
        let after = sections.ecc_counts("ecc-after");
        result.findings.extend(ecc.judge(before, after));

        let end = match cut_short(RUN, output) {
            Some(finding) => finding,
            None if output.end != Some(JobEnd::Exited(0)) => no_result(RUN, "the job", output),
            None => Finding::pass("the host stayed up under its loads").with_check(RUN),
        };
        for finding in &mut result.findings {
            if finding.status == Status::Unknown {
                finding.cause = Some(RUN);
            }
        }
        result.findings.insert(0, end);
        result
    }

    /// Judges one load. It passes only if its program also ended well.
    fn read_load(&self, load: Load, section: Option<Section<'_>>, host: HostSize) -> NodeResult {
        let text = section.map_or("", |section| section.text);
        let status = section.and_then(|section| section.status);
        let mut result = self.judge_text(load, text, host);
        let is_empty = result.findings.is_empty() && result.triad.is_none();
        let mut statuses = result.findings.iter().map(|finding| finding.status);
        let has_failed = statuses.any(|status| status == Status::Fail);
        if has_failed || (status == Some(0) && !is_empty) {
            return result;
        }
        let (check, program) = match load {
            Load::Stream => (STREAM, "STREAM"),
            Load::Cpu => (CPU, STRESS_NG.name),
            Load::Memory => (MEMORY, STRESSAPPTEST.name),
        };
        let printed = JobOutput {
            end: status.map(JobEnd::Exited),
            stdout: text.into(),
            ..JobOutput::default()
        };
        let finding = with_cause_line(
            no_result(check, program, &printed),
            &printed,
            Edition::CURRENT,
        );
        result.findings = vec![finding];
        result.triad = None;
        result
    }

    fn judge_text(&self, load: Load, text: &str, host: HostSize) -> NodeResult {
        let mut result = NodeResult::default();
        let threads = self.threads.map(u64::from);
        match load {
            Load::Stream => {
                let conditions = Conditions {
                    cache: host.cache_kib.map(|kib| GiB(kib as f64 / 1024.0 / 1024.0)),
                    // A core may show as two CPUs, and one thread on each core is enough.
                    fewest_threads: threads.or(host.cpus.map(|cpus| cpus / 2)),
                };
                let mut rates = Vec::new();
                for report in tools::stream::parse(text) {
                    match stream::triad(&report, &conditions) {
                        Ok(rate) => rates.push(rate.0),
                        Err(finding) => result.findings.push(*finding),
                    }
                }
                result.triad = rates.into_iter().reduce(f64::min).map(GBps);
            }
            Load::Cpu => {
                let asked = CpuLoad {
                    workers: threads.or(host.cpus),
                    seconds: self.seconds(),
                    host,
                };
                if let Some(report) = stress_ng::parse(text) {
                    result.findings = judge_cpu(&report, Some(&asked));
                }
            }
            Load::Memory => {
                // If the host did not say how much it could spare, no amount is enough.
                let least_mib = host.test_mib.filter(|mib| *mib > 0).unwrap_or(u64::MAX);
                for report in stressapptest::parse(text) {
                    result.findings.push(judge_memory(&report, least_mib));
                }
            }
        }
        result
    }
}

/// Judges the output of any of the three programs.
fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let has_stream = |stage: &HostStress| stage.loads().contains(&Load::Stream);
    let stage = file.stage_where::<HostStress>(NAME, None, has_stream);
    let mut runs = Vec::new();
    for report in tools::stream::parse(file.text()) {
        runs.push(vec![match stream::triad(&report, &Conditions::default()) {
            Ok(rate) => {
                let alone = LikeParts::NONE;
                stream::judge(rate, &alone, &stage.settings.limits, stage.citation.clone())
            }
            Err(finding) => *finding,
        }]);
    }
    for report in stressapptest::parse(file.text()) {
        runs.push(vec![judge_memory(&report, 1)]);
    }
    runs.extend(stress_ng::parse(file.text()).map(|report| judge_cpu(&report, None)));
    let runs: Vec<Measurement> = runs.into_iter().map(Measurement::without_figure).collect();
    (!runs.is_empty()).then(|| join_runs(runs))
}

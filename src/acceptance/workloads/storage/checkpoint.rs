//! The `checkpoint` test: all nodes write at once, and the slowest counts.
//!
//! A training job waits for its last writer, so a sum of the rates would say little. The nodes start
//! at the supervisor's gate, and fio's own clocks must then show that they did write together.

use schemars::JsonSchema;
use serde::Deserialize;

use super::rate::{self, FIO, Measured};
use super::scratch::{Scratch, check_path};
use super::write::{DEFAULT_DURATION, DEFAULT_SIZE, Limits, Writing};
use crate::acceptance::cohort::{Cohort, finished_attempt, trial};
use crate::acceptance::figures::StageCharts;
use crate::acceptance::like_parts::LikeParts;
use crate::acceptance::measurement::{Figure, Measurement};
use crate::acceptance::needs::Need;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Scope, Validity, check_size, check_time};
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::config::yaml::Switch;
use crate::facts::tools::direction::Direction;
use crate::facts::tools::fio;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Metric, Status};
use crate::model::name::Name;
use crate::model::statistics::median;
use crate::model::text::count;
use crate::model::trial::{Aim, Attempt, JobKind, JobOutput, NodeJob, Trial};
use crate::model::units::{Comparison, GB_IN_A_GIB, GBps, GiB, Limit, Seconds};

const CHECKPOINT: CheckId = CheckId::acceptance("storage.checkpoint");
const OVERLAP: CheckId = CheckId::acceptance("storage.overlap");

const WRITES: Measured = Measured {
    direction: Direction::Write,
    check: CHECKPOINT,
};

const OF_A_NODE: Figure<'_> = Figure {
    check: CHECKPOINT,
    metric: "write",
    what: "the write rate in a checkpoint",
    remedy: rate::REMEDY,
};

const OF_THE_SLOWEST: Figure<'_> = Figure {
    metric: "slowest",
    what: "the slowest node's write rate in a checkpoint",
    ..OF_A_NODE
};

/// Every node must be writing for this share of the duration.
const LEAST_SHARE_TOGETHER: f64 = 0.5;

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            CHECKPOINT,
            "With all nodes writing at once, the slowest meets the limit",
        ),
        (
            OVERLAP,
            "The nodes of a checkpoint were seen to write at the same time",
        ),
    ],
    programs: &[FIO],
    uses_gpus: false,
    may_use_storage: true,
    ..TestDefinition::new::<Checkpoint>("checkpoint", CHECKPOINT)
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Checkpoint {
    /// The folder in which the files are written.
    path: Option<String>,
    /// Refuses a path that is on the root file system.
    mount: Option<Switch>,
    /// The size of each node's checkpoint, which it writes over and over. The default is 64GiB.
    #[schemars(extend("default" = "64GiB"))]
    size: Option<GiB>,
    /// How long the nodes write. The default is 60s.
    #[schemars(extend("default" = DEFAULT_DURATION.0))]
    duration: Option<Seconds>,
    /// It is always `all`.
    #[schemars(extend("default" = "all"))]
    scope: Option<Scope>,
    /// How long a node may take to wait for the others, and to write and sync its files.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

/// A node whose rate can be trusted.
struct Writer<'a> {
    node: &'a Name,
    rate: GBps,
    output: &'a JobOutput,
}

impl Workload for Checkpoint {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_size(self.size)?;
        if self.scope.is_some_and(|scope| scope != Scope::All) {
            return Err("a checkpoint is of all nodes; for each alone, use `test: storage-write`");
        }
        check_path(self.path.as_deref())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[FIO]]
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        vec![self.writing().scratch.need(cohort)]
    }

    fn folder(&self) -> Option<&str> {
        self.path.as_deref()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        Obstacle::missing_limit_or_peers(cohort, "write", cohort.nodes.len())
    }

    fn scope(&self) -> Scope {
        Scope::All
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        self.writing().estimate()
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        if finished_attempt(attempts, &cohort.nodes).is_some() {
            return Vec::new();
        }
        let writing = self.writing();
        let jobs = cohort.nodes.iter().map(|node| NodeJob {
            kind: JobKind::Together,
            ..writing.job(cohort, node, &["gate".into()])
        });
        vec![trial(Aim::Measure, &cohort.nodes, jobs.collect())]
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let mut findings = StageFindings::default();
        if let Some(attempt) = finished_attempt(attempts, &cohort.nodes) {
            self.judge_attempt(cohort, attempt, &mut findings);
            if findings.iter().all(|found| found.status <= Status::Warn) {
                findings.passed_attempts.push(attempt.number);
            }
        }
        findings
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        charts.bars_show = "write rate with all nodes writing";
        rate::add_bars(WRITES, attempt, self.limits.write.as_ref(), charts);
    }
}

impl Checkpoint {
    fn size(&self) -> GiB {
        self.size.unwrap_or(DEFAULT_SIZE)
    }

    fn writing(&self) -> Writing<'_> {
        let scratch = Scratch::new(self.path.as_deref(), self.mount, self.size());
        Writing::new(scratch.for_all_at_once(), self.duration, self.timeout)
    }

    fn judge_attempt(&self, cohort: &Cohort<'_>, attempt: &Attempt, findings: &mut StageFindings) {
        let writing = self.writing();
        let measure = |output, judge: &dyn Fn(GBps) -> Finding| {
            rate::measure_job(WRITES, output, writing.duration, cohort.run.edition, judge)
        };
        let outputs = || cohort.nodes.iter().zip(&attempt.outputs);
        let mut writers = Vec::new();
        for (node, output) in outputs() {
            let unjudged = measure(output, &|rate| OF_A_NODE.judge(rate, None, None));
            writers.extend(unjudged.figure.map(|rate| Writer {
                node: &node.name,
                rate: GBps(rate),
                output,
            }));
        }

        let peers = LikeParts::new(writers.iter().map(|writer| writer.rate));
        let limits = self.limits.of_cohort(cohort);
        let usual = median(writers.iter().map(|writer| writer.rate.0));
        // If shared storage is too slow for most nodes, none of them is at fault.
        let is_storage_slow = writers.len() > 1
            && writing.scratch.is_shared(cohort)
            && usual.is_some_and(|usual| peers.misses(GBps(usual), &limits));
        let judge_node = |rate| match peers.judge(&OF_A_NODE, rate, &limits) {
            failure if failure.status == Status::Fail && is_storage_slow => {
                let message = "the shared storage is too slow for most nodes at once";
                failure.not_comparable(message, "check the storage's servers and network")
            }
            finding => finding,
        };
        let mut blamed = Vec::new();
        for (node, output) in outputs() {
            let mut measurement = measure(output, &judge_node).of_attempt(attempt);
            if is_storage_slow && measurement.figure.is_some() {
                fold_unknown(&mut measurement);
            } else if !measurement.is_sound() {
                blamed.push(node.name.clone());
            }
            findings.add(&node.name, measurement.findings);
        }

        let racks = || cohort.nodes.iter().map(|node| &node.rack);
        let of_attempt = |finding| Finding {
            attempt: Some(attempt.number),
            evidence: vec![attempt.evidence_name()],
            ..finding
        };
        let slowest = writers.iter().min_by(|a, b| a.rate.0.total_cmp(&b.rate.0));
        let Some(slowest) = slowest.filter(|_| writers.len() == cohort.nodes.len()) else {
            let remedy = "fix the nodes that did not, and run again";
            let finding = Finding::unknown("not every node wrote", remedy).with_check(CHECKPOINT);
            findings.add_shared(racks(), of_attempt(finding.with_cause(Some(CHECKPOINT))));
            return;
        };
        let mut of_all = peers.judge(&OF_THE_SLOWEST, slowest.rate, &limits);
        of_all.metrics.extend(self.totals(&writers, slowest));
        if !blamed.is_empty() {
            of_all = of_all.explained_by(CHECKPOINT);
        }
        // One node's failure says nothing against the other racks.
        let nodes = cohort.nodes.iter();
        let concerned = nodes.filter(|node| blamed.is_empty() || blamed.contains(&node.name));
        let concerned: Vec<&Name> = concerned.map(|node| &node.rack).collect();
        findings.add_blaming(concerned, blamed, of_attempt(of_all.subject(slowest.node)));
        let overlap = judge_overlap(&writers, writing.duration).with_check(OVERLAP);
        findings.add_shared(racks(), of_attempt(overlap));
    }

    /// The rate of all nodes together, and how long a job would wait for a checkpoint of `size`.
    fn totals(&self, writers: &[Writer<'_>], slowest: &Writer<'_>) -> [Metric; 2] {
        let total = Metric {
            name: "total",
            value: writers.iter().map(|writer| writer.rate.0).sum(),
            unit: "GB/s",
            limits: Box::default(),
        };
        let time = Metric {
            name: "time",
            value: self.size().0 * GB_IN_A_GIB / slowest.rate.0,
            unit: "s",
            limits: Box::default(),
        };
        [total, time]
    }
}

/// Folds a node's unknown findings under the failure of the checkpoint as a whole.
fn fold_unknown(measurement: &mut Measurement) {
    for finding in &mut measurement.findings {
        if finding.status == Status::Unknown {
            finding.cause = Some(CHECKPOINT);
        }
    }
}

/// When a node wrote, in seconds since 1970 by its own clock.
struct Span<'a> {
    node: &'a Name,
    start: f64,
    end: f64,
}

impl<'a> Span<'a> {
    fn of(writer: &Writer<'a>) -> Option<Self> {
        let printed = fio::parse(&writer.output.stdout)?;
        let report = printed.reports.first()?;
        let end = report.ended?;
        let runtime = report.jobs.first()?.runtime(Direction::Write)?;
        Some(Self {
            node: writer.node,
            start: end - runtime.0,
            end,
        })
    }
}

/// Judges for how long every node was writing.
fn judge_overlap(writers: &[Writer<'_>], duration: Seconds) -> Finding {
    if writers.len() == 1 {
        return Finding::skipped("there is only one node");
    }
    let Some(spans) = writers.iter().map(Span::of).collect::<Option<Vec<_>>>() else {
        return Finding::unknown("fio does not say when it wrote", "install fio 3 or later");
    };
    let last_start = spans.iter().map(|span| span.start).fold(f64::MIN, f64::max);
    let first_end = spans.iter().map(|span| span.end).fold(f64::MAX, f64::min);
    let together = Seconds((first_end - last_start).max(0.0));
    let least = Seconds(duration.0 * LEAST_SHARE_TOGETHER);

    let finding = if together >= least {
        Finding::pass("the nodes wrote at the same time")
    } else {
        let usual = median(spans.iter().map(|span| span.start)).unwrap_or(0.0);
        let offset = |span: &Span<'_>| (span.start - usual).abs();
        let oddest = spans.iter().max_by(|a, b| offset(a).total_cmp(&offset(b)));
        let finding = Finding::unknown(
            "the nodes were not seen to write at the same time",
            "check that their clocks are synchronised, or raise the stage's `duration`",
        );
        Finding {
            subject: oddest.map(|span| span.node.to_string()),
            ..finding
        }
    };
    let nodes = count(spans.len(), "node");
    finding
        .expected(format!(">= {least}"))
        .observed(format!("{together} on {nodes}"))
        .with_figure("overlap", together, &Limit::new(Comparison::AtLeast, least))
}

//! The `storage-read` test: fio's direct read rate, of each node or of all at once.

use schemars::JsonSchema;
use serde::Deserialize;

use super::rate::{self, FIO, Measured};
use super::scratch::{Scratch, check_path};
use super::sent::inspect_writes;
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt, trial};
use crate::acceptance::figures::StageCharts;
use crate::acceptance::measurement::{Figure, Measurement};
use crate::acceptance::needs::Need;
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Scope, Validity, check_size, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::config::yaml::Switch;
use crate::facts::tools::direction::Direction;
use crate::facts::tools::fio;
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::trial::{Aim, Attempt, JobKind, JobOutput, NodeJob, Trial};
use crate::model::units::{GBps, GiB, Limit, Seconds};

const READ: CheckId = CheckId::acceptance("storage.read");

const READS: Measured = Measured {
    direction: Direction::Read,
    check: READ,
};

const DEFAULT_SIZE: GiB = GiB(64.0);
const DEFAULT_DURATION: Seconds = Seconds(60.0);

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(READ, "The direct read rate meets its limit")],
    programs: &[FIO],
    uses_gpus: false,
    may_use_storage: true,
    recogniser: Some(Recogniser {
        output: "fio",
        judge: inspect,
    }),
    ..TestDefinition::new::<StorageRead>("storage-read", READ)
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StorageRead {
    /// The folder in which the files are written.
    path: Option<String>,
    /// Refuses a path that is on the root file system.
    mount: Option<Switch>,
    /// How much each node writes and reads. The default is 64GiB.
    #[schemars(extend("default" = "64GiB"))]
    size: Option<GiB>,
    /// How long each node reads. The default is 60s.
    #[schemars(extend("default" = DEFAULT_DURATION.0))]
    duration: Option<Seconds>,
    /// `node` measures each node alone. With `all` they read at once, and the sum is judged.
    #[schemars(extend("default" = "node"))]
    scope: Option<Scope>,
    /// How long a node may take to write and read its files.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// The read rate of each node, or with `scope: all` their sum.
    read: Option<Limit<GBps>>,
}

impl Workload for StorageRead {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_size(self.size)?;
        check_path(self.path.as_deref())?;
        if matches!(self.scope(), Scope::Pairs | Scope::Rack) {
            return Err("storage is read with `scope: node` or `scope: all`");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[FIO]]
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        vec![self.scratch().need(cohort)]
    }

    fn folder(&self) -> Option<&str> {
        self.path.as_deref()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        Obstacle::missing_limits(cohort, &["read"])
    }

    fn scope(&self) -> Scope {
        self.scope.unwrap_or(Scope::Node)
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        self.scratch().estimate(cohort, self.trial_estimate())
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        if self.all_read_at_once() {
            if finished_attempt(attempts, &cohort.nodes).is_some() {
                return Vec::new();
            }
            let jobs = cohort
                .nodes
                .iter()
                .map(|node| self.job(cohort, node))
                .collect();
            return vec![trial(Aim::Measure, &cohort.nodes, jobs)];
        }
        let mut trials = cohort.trial_for_each_node(attempts, |node| self.job(cohort, node));
        if self.scratch().nodes_take_turns(cohort) {
            trials.truncate(1);
        }
        trials
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        if !self.all_read_at_once() {
            return cohort.judge_each_node(attempts, |_, attempt| {
                self.measure_node(cohort, attempt.judged_output(), |rate| {
                    self.judge_rate("the read rate", rate, cohort.settings.citation())
                })
            });
        }
        match finished_attempt(attempts, &cohort.nodes) {
            Some(attempt) => self.judge_all_at_once(cohort, attempt),
            None => StageFindings::default(),
        }
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        // When all nodes read at once, the limit is for their sum and not for any one bar.
        let limit = if self.all_read_at_once() {
            None
        } else {
            self.limits.read.as_ref()
        };
        rate::add_bars(READS, attempt, limit, charts);
    }
}

// Planning.
impl StorageRead {
    fn scratch(&self) -> Scratch<'_> {
        let size = self.size.unwrap_or(DEFAULT_SIZE);
        let scratch = Scratch::new(self.path.as_deref(), self.mount, size);
        if self.all_read_at_once() {
            scratch.for_all_at_once()
        } else {
            scratch
        }
    }

    /// fio takes whole seconds.
    fn duration(&self) -> Seconds {
        Seconds(self.duration.unwrap_or(DEFAULT_DURATION).0.ceil())
    }

    /// How long one node takes to write its files and read them.
    fn trial_estimate(&self) -> Seconds {
        Seconds(self.duration().0 + self.scratch().time_to_fill().0)
    }

    fn all_read_at_once(&self) -> bool {
        self.scope() == Scope::All
    }

    fn job(&self, cohort: &Cohort<'_>, node: &Node) -> NodeJob {
        let scratch = self.scratch();
        let fio = cohort.command_line(node, &FIO, &self.fio_arguments(), None);

        let mut steps = Vec::new();
        let mut kind = JobKind::Plain;
        if self.all_read_at_once() {
            // The files are written first, so that all the nodes then read at the same time.
            steps.push(format!("{fio} --create_only=1 >/dev/null"));
            steps.push("gate".into());
            kind = JobKind::Together;
        }
        steps.push(fio);

        let other_writers = scratch.writers(cohort, node) - 1;
        let others_writing = other_writers as f64 * scratch.time_to_fill().0;
        let estimate = Seconds(self.trial_estimate().0 + others_writing);
        let job = scratch.job(cohort, node, &steps, deadline(self.timeout, estimate));
        NodeJob { kind, ..job }
    }

    fn fio_arguments(&self) -> String {
        let readers = self.scratch().files();
        let each_size = self.scratch().mebibytes_per_file();
        let seconds = self.duration().0;
        format!(
            "--name=read --directory=. --rw=read --direct=1 --ioengine=libaio --bs=1M \
             --iodepth=16 --numjobs={readers} --size={each_size}M --fallocate=none \
             --time_based --runtime={seconds} --group_reporting --output-format=json"
        )
    }
}

// Judging.
impl StorageRead {
    /// Judges one node's job. `judge` gives the finding for a rate that can be trusted.
    fn measure_node(
        &self,
        cohort: &Cohort<'_>,
        output: &JobOutput,
        judge: impl Fn(GBps) -> Finding,
    ) -> Measurement {
        rate::measure_job(READS, output, self.duration(), cohort.run.edition, &judge)
    }

    /// Judges that each node read, and the sum of their rates against the limit.
    fn judge_all_at_once(&self, cohort: &Cohort<'_>, attempt: &Attempt) -> StageFindings {
        let mut findings = StageFindings::default();
        let mut rates = Vec::new();
        let mut have_all_read = true;
        for (node, output) in cohort.nodes.iter().zip(&attempt.outputs) {
            let measurement = self.measure_node(cohort, output, |rate| {
                Finding::pass("it read its share")
                    .observed(rate)
                    .with_check(READ)
            });
            match measurement.figure {
                Some(rate) => rates.push((&node.name, rate)),
                None => have_all_read = false,
            }
            findings.add(&node.name, measurement.of_attempt(attempt).findings);
        }
        if !cohort.run.edition.is_first() {
            for (node, warning) in rate::laggards(READS, &rates) {
                let warning = Measurement::without_figure([warning]).of_attempt(attempt);
                findings.add(node, warning.findings);
            }
        }
        let mut of_all = if have_all_read {
            self.judge_rate(
                "the read rate of all nodes at once",
                GBps(rates.iter().map(|(_, rate)| rate).sum()),
                cohort.settings.citation(),
            )
        } else {
            Finding::unknown(
                "not every node read",
                "fix the nodes that did not, and run again",
            )
            .with_check(READ)
            .with_cause(Some(READ))
        };
        of_all.attempt = Some(attempt.number);
        if !of_all.status.is_problem() {
            findings.passed_attempts.push(attempt.number);
        }
        findings.add_shared(cohort.nodes.iter().map(|node| &node.rack), of_all);
        findings
    }

    fn judge_rate(&self, what: &str, rate: GBps, citation: Option<String>) -> Finding {
        let figure = Figure {
            check: READ,
            metric: "read",
            what,
            remedy: rate::REMEDY,
        };
        figure.judge(rate, self.limits.read.as_ref(), citation)
    }
}

fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let printed = fio::parse(file.text())?;
    let stage = file.stage::<StorageRead>(TEST.name);
    let judge = |rate| {
        let citation = stage.citation.clone();
        stage.settings.judge_rate("the read rate", rate, citation)
    };
    let of_writes = inspect_writes(file, &printed, stage.written.is_some());
    of_writes.or_else(|| Some(rate::measure_sent(READS, &printed, &file.output, &judge)))
}

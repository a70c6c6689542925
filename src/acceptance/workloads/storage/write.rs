//! The `storage-write` test: each node's write rate, up to when its data is safe on the drives.

use schemars::JsonSchema;
use serde::Deserialize;

use super::rate::{self, FIO, Measured};
use super::scratch::{Scratch, check_path};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt};
use crate::acceptance::figures::StageCharts;
use crate::acceptance::like_parts::{self, LikeParts};
use crate::acceptance::measurement::{Figure, Measurement};
use crate::acceptance::needs::Need;
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Validity, check_size, check_time};
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::config::yaml::Switch;
use crate::facts::tools::direction::Direction;
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::trial::{Attempt, NodeJob, Trial};
use crate::model::units::{GBps, GiB, Limit, Percent, Seconds};

const WRITE: CheckId = CheckId::acceptance("storage.write");

pub(super) const WRITES: Measured = Measured {
    direction: Direction::Write,
    check: WRITE,
};

pub(super) const FIGURE: Figure<'_> = Figure {
    check: WRITE,
    metric: "write",
    what: "the write rate",
    remedy: rate::REMEDY,
};

pub(super) const DEFAULT_SIZE: GiB = GiB(64.0);
pub(super) const DEFAULT_DURATION: Seconds = Seconds(60.0);
/// About how long it takes to allocate the files, to sync them, and to remove them.
const OVERHEAD: Seconds = Seconds(20.0);

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(WRITE, "The synced write rate meets its limit")],
    programs: &[FIO],
    uses_gpus: false,
    may_use_storage: true,
    ..TestDefinition::new::<StorageWrite>("storage-write", WRITE)
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StorageWrite {
    /// The folder in which the files are written.
    path: Option<String>,
    /// Refuses a path that is on the root file system.
    mount: Option<Switch>,
    /// The size of each node's files, which it writes over and over. The default is 64GiB.
    #[schemars(extend("default" = "64GiB"))]
    size: Option<GiB>,
    /// How long each node writes. The default is 60s.
    #[schemars(extend("default" = DEFAULT_DURATION.0))]
    duration: Option<Seconds>,
    /// How long a node may take to write and sync its files.
    timeout: Option<Seconds>,
    #[serde(default)]
    pub limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Limits {
    /// The write rate of each node, including the final sync.
    pub write: Option<Limit<GBps>>,
    /// Its share of the median of the nodes.
    pub of_median: Option<Limit<Percent>>,
}

impl Limits {
    pub fn of_cohort(&self, cohort: &Cohort<'_>) -> like_parts::Limits<'_, GBps> {
        like_parts::Limits {
            of_median: self.of_median.as_ref(),
            ..self.of_one_file(cohort.settings.citation())
        }
    }

    /// A file that was sent has no peers.
    pub fn of_one_file(&self, source: Option<String>) -> like_parts::Limits<'_, GBps> {
        like_parts::Limits {
            absolute: self.write.as_ref(),
            of_median: None,
            source,
        }
    }
}

/// How a node writes, in this test and in a checkpoint.
///
/// It writes for a time, and not a fixed amount. Fast drives would finish that within the seconds
/// by which the nodes' starts differ, and before any cache was full.
pub(super) struct Writing<'a> {
    pub scratch: Scratch<'a>,
    pub duration: Seconds,
    timeout: Option<Seconds>,
}

impl<'a> Writing<'a> {
    pub fn new(scratch: Scratch<'a>, duration: Option<Seconds>, timeout: Option<Seconds>) -> Self {
        Self {
            scratch,
            // fio takes whole seconds.
            duration: Seconds(duration.unwrap_or(DEFAULT_DURATION).0.ceil()),
            timeout,
        }
    }

    pub fn estimate(&self) -> Seconds {
        Seconds(self.duration.0 + OVERHEAD.0)
    }

    /// A job that runs fio, after `first_steps`.
    pub fn job(&self, cohort: &Cohort<'_>, node: &Node, first_steps: &[String]) -> NodeJob {
        let files = self.scratch.files();
        let each_size = self.scratch.mebibytes_per_file();
        let seconds = self.duration.0;
        // New data in every block keeps storage that compresses or deduplicates from gaining by it.
        let arguments = format!(
            "--name=write --directory=. --rw=write --direct=1 --ioengine=libaio --bs=1M \
             --iodepth=16 --numjobs={files} --size={each_size}M --refill_buffers --end_fsync=1 \
             --time_based --runtime={seconds} --group_reporting --output-format=json"
        );
        let mut steps = first_steps.to_vec();
        steps.push(cohort.command_line(node, &FIO, &arguments, None));
        let deadline = deadline(self.timeout, self.estimate());
        self.scratch.job(cohort, node, &steps, deadline)
    }
}

impl StorageWrite {
    fn writing(&self) -> Writing<'_> {
        let size = self.size.unwrap_or(DEFAULT_SIZE);
        let scratch = Scratch::new(self.path.as_deref(), self.mount, size);
        Writing::new(scratch, self.duration, self.timeout)
    }

    fn measure(
        &self,
        cohort: &Cohort<'_>,
        attempt: &Attempt,
        judge: impl Fn(GBps) -> Finding,
    ) -> Measurement {
        let duration = self.writing().duration;
        let output = attempt.judged_output();
        rate::measure_job(WRITES, output, duration, cohort.run.edition, &judge)
    }
}

impl Workload for StorageWrite {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_size(self.size)?;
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

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let writing = self.writing();
        writing.scratch.estimate(cohort, writing.estimate())
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let writing = self.writing();
        let mut trials =
            cohort.trial_for_each_node(attempts, |node| writing.job(cohort, node, &[]));
        if writing.scratch.nodes_take_turns(cohort) {
            trials.truncate(1);
        }
        trials
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let unjudged = |rate| FIGURE.judge(rate, None, None);
        let mut rates = Vec::new();
        for node in &cohort.nodes {
            if let Some(attempt) = finished_attempt(attempts, &[node]) {
                rates.extend(self.measure(cohort, attempt, unjudged).figure.map(GBps));
            }
        }
        let nodes = LikeParts::new(rates);
        let limits = self.limits.of_cohort(cohort);
        cohort.judge_each_node(attempts, |_, attempt| {
            self.measure(cohort, attempt, |rate| nodes.judge(&FIGURE, rate, &limits))
        })
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        charts.bars_show = "write rate";
        rate::add_bars(WRITES, attempt, self.limits.write.as_ref(), charts);
    }
}

//! The `gds` test: each GPU's rate over GPUDirect Storage, with cuFile's fallback turned off.
//!
//! The GPUs of a node take turns, so that each has all of the storage to itself. They are not
//! equally far from the drives, so each is compared with the GPU of the same number on other nodes.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::gds_results::{ExpectedRuns, GDS, GDS_PATH, measure, measure_job};
use super::scratch::{Scratch, check_path};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt};
use crate::acceptance::entry::Variable;
use crate::acceptance::figures::{ChartValue, StageCharts};
use crate::acceptance::like_parts;
use crate::acceptance::measurement::Measurement;
use crate::acceptance::needs::Need;
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::{Preference, Program, Requirement, Setup};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_size, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::config::yaml::Switch;
use crate::facts::tools::direction::Direction;
use crate::facts::tools::gdsio;
use crate::model::shell::join;
use crate::model::trial::{Attempt, NodeJob, Trial};
use crate::model::units::{GBps, GiB, Limit, Percent, Seconds};

/// The host's copy is the one that suits its nvidia-fs driver.
const fn gds_tool(name: &'static str) -> Program {
    Program::new(name, "install nvidia-gds from NVIDIA's CUDA repository")
        .on_the_host()
        .preferring(Preference::Host)
        .needing(Setup::CallersFolder)
        .only_for_its_stages()
}

const GDSIO: Program = gds_tool("gdsio");
const GDSCHECK: Program = gds_tool("gdscheck");

/// The kernel module with which a baseline says that its nodes have GPUDirect Storage.
const DRIVER: &str = "nvidia_fs";

const DEFAULT_SIZE: GiB = GiB(16.0);
const DEFAULT_DURATION: Seconds = Seconds(10.0);
/// About how long gdsio takes to start CUDA and cuFile, and the longest that it may.
const START_UP: Seconds = Seconds(4.0);
const LONGEST_START_UP: Seconds = Seconds(60.0);
/// How many GPUs to allow for, where the number is not known.
const USUAL_GPUS: usize = 8;

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            GDS,
            "Each GPU's rate over GPUDirect Storage meets its limit",
        ),
        (
            GDS_PATH,
            "The data went straight between the storage and the GPU, and not through the host",
        ),
    ],
    programs: &[GDSIO, GDSCHECK],
    may_use_storage: true,
    recogniser: Some(Recogniser {
        output: "gdsio",
        judge: inspect,
    }),
    ..TestDefinition::new::<Gds>("gds", GDS)
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gds {
    /// The folder in which the files are written.
    path: Option<String>,
    /// Refuses a path that is on the root file system.
    mount: Option<Switch>,
    /// Skips the nodes whose baseline does not pin the module `nvidia_fs`.
    only_if_pinned: Option<Switch>,
    /// Whether the GPUs read or write. The default is `read`.
    #[schemars(extend("default" = "read"))]
    direction: Option<Direction>,
    /// The size of each node's files. The default is 16GiB.
    #[schemars(extend("default" = "16GiB"))]
    size: Option<GiB>,
    /// How long each GPU reads or writes. The default is 10s.
    #[schemars(extend("default" = DEFAULT_DURATION.0))]
    duration: Option<Seconds>,
    /// How long a node may take for all of its GPUs.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// The rate of each GPU.
    rate: Option<Limit<GBps>>,
    /// Its share of the median of the GPUs that have the same number.
    of_median: Option<Limit<Percent>>,
}

impl Workload for Gds {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_size(self.size)?;
        check_path(self.path.as_deref())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[GDSIO], &[GDSCHECK]]
    }

    fn reason_to_skip(&self, pinned_modules: &[String]) -> Option<&'static str> {
        let is_pinned = pinned_modules
            .iter()
            .any(|name| name.replace('-', "_") == DRIVER);
        let is_left_out = self.only_if_pinned == Some(Switch(true)) && !is_pinned;
        is_left_out
            .then_some("its baseline does not pin nvidia_fs, the driver of GPUDirect Storage")
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        vec![self.scratch().need(cohort)]
    }

    fn folder(&self) -> Option<&str> {
        self.path.as_deref()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        Obstacle::missing_limit_or_peers(cohort, "rate", cohort.nodes.len())
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let gpus = cohort.nodes.iter().filter_map(|node| node.gpus).max();
        let each = self.time_for(gpus.unwrap_or(USUAL_GPUS), START_UP);
        self.scratch().estimate(cohort, each)
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let mut trials = cohort.trial_for_each_node(attempts, |node| self.job(cohort, node));
        if self.scratch().nodes_take_turns(cohort) {
            trials.truncate(1);
        }
        trials
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let mut peers: HashMap<usize, Vec<GBps>> = HashMap::new();
        for node in &cohort.nodes {
            let attempt = finished_attempt(attempts, &[node]);
            for (gpu, rate) in attempt.map(rates_by_gpu).unwrap_or_default() {
                peers.entry(gpu).or_default().push(rate);
            }
        }
        cohort.judge_each_node(attempts, |node, attempt| {
            let expected = ExpectedRuns {
                direction: self.direction(),
                gpus: Some(gpus_of(node)),
                duration: Some(self.duration()),
                limits: like_parts::Limits {
                    absolute: self.limits.rate.as_ref(),
                    of_median: self.limits.of_median.as_ref(),
                    source: cohort.settings.citation(),
                },
                peers: &peers,
            };
            measure_job(attempt.judged_output(), &expected, cohort.run.edition)
        })
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        charts.bars_show = "rate of the slowest GPU";
        let rates = rates_by_gpu(attempt).into_iter().map(|(_, rate)| rate.0);
        if let Some(slowest) = rates.reduce(f64::min)
            && let Some(node) = attempt.trial.nodes.first()
        {
            let value = ChartValue::new(GBps(slowest), self.limits.rate.as_ref());
            charts.bars.push((node.clone(), value));
        }
    }
}

impl Gds {
    fn scratch(&self) -> Scratch<'_> {
        let size = self.size.unwrap_or(DEFAULT_SIZE);
        Scratch::new(self.path.as_deref(), self.mount, size)
    }

    fn direction(&self) -> Direction {
        self.direction.unwrap_or_default()
    }

    /// gdsio takes whole seconds.
    fn duration(&self) -> Seconds {
        Seconds(self.duration.unwrap_or(DEFAULT_DURATION).0.ceil())
    }

    /// How long a node takes, if each program takes `start_up` to start.
    fn time_for(&self, gpus: usize, start_up: Seconds) -> Seconds {
        let each_gpu = start_up.0 + self.duration().0;
        Seconds(start_up.0 + self.scratch().time_to_fill().0 + gpus as f64 * each_gpu)
    }

    /// The steps are functions of `engine/node_gds.sh`.
    fn job(&self, cohort: &Cohort<'_>, node: &Node) -> NodeJob {
        let scratch = self.scratch();
        let gpus = gpus_of(node);
        let command = |program: &Program, arguments: &str| {
            let mut words = node.program_words_with(cohort.playbook, program, &variables());
            words.extend(arguments.split_whitespace().map(String::from));
            join(words)
        };
        let files = scratch.files();
        let each_size = scratch.mebibytes_per_file();
        let gdsio = command(&GDSIO, &format!("-D . -w {files} -s {each_size}M -i 1M"));
        let start_up = LONGEST_START_UP.0;
        let to_fill = deadline(None, scratch.time_to_fill()).0.ceil();
        let seconds = self.duration().0;
        let to_measure = start_up + seconds;
        let io_type = match self.direction() {
            Direction::Read => 0,
            Direction::Write => 1,
        };
        // `-x 0` asks for GPUDirect Storage.
        let steps = [
            "gds_settings".into(),
            format!("gds_check {start_up} {}", command(&GDSCHECK, "-p")),
            format!("gds_fill {files} {each_size}"),
            format!("gds_each {gpus} {to_measure} {gdsio} -x 0 -I {io_type} -T {seconds}"),
        ];
        // It leaves time for every step to reach its own deadline, which names the GPU.
        let longest = Seconds(to_fill + self.time_for(gpus, LONGEST_START_UP).0);
        scratch.job(cohort, node, &steps, self.timeout.unwrap_or(longest))
    }
}

/// Gives cuFile the job's own settings and log, and numbers the GPUs as nvidia-smi does.
fn variables() -> [Variable; 5] {
    [
        Variable::new("CUFILE_ENV_PATH_JSON", "cufile.json"),
        Variable::new("CUFILE_LOGFILE_PATH", "cufile.log"),
        Variable::new("CUFILE_ALLOW_COMPAT_MODE", "false"),
        Variable::new("CUFILE_FORCE_COMPAT_MODE", "false"),
        Variable::new("CUDA_DEVICE_ORDER", "PCI_BUS_ID"),
    ]
}

fn gpus_of(node: &Node) -> usize {
    node.gpus.unwrap_or(1).max(1)
}

/// The rate of each GPU that used the direct path, and met no trouble.
fn rates_by_gpu(attempt: &Attempt) -> Vec<(usize, GBps)> {
    let printed = gdsio::parse(&attempt.judged_output().stdout);
    let mut rates = Vec::new();
    for section in printed.iter().flat_map(|printed| &printed.sections) {
        if let (Some(gpu), [result]) = (section.gpu, &section.results[..])
            && result.is_direct()
            && section.trouble.is_empty()
        {
            rates.push((gpu, result.rate));
        }
    }
    rates
}

fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let printed = gdsio::parse(file.text())?;
    let mut results = printed.sections.iter().flat_map(|section| &section.results);
    let direction = results.next().map(|result| result.direction);
    let direction = direction.unwrap_or_default();
    let stage = file.stage_where(TEST.name, None, |gds: &Gds| gds.direction() == direction);
    let has_headings = printed.sections.len() > 1;
    let expected = ExpectedRuns {
        direction: match stage.written {
            Some(_) => stage.settings.direction(),
            None => direction,
        },
        gpus: file.expected_gpus().filter(|_| has_headings),
        duration: None,
        limits: like_parts::Limits {
            absolute: stage.settings.limits.rate.as_ref(),
            of_median: None,
            source: stage.citation.clone(),
        },
        peers: &HashMap::new(),
    };
    Some(measure(&printed, &expected))
}

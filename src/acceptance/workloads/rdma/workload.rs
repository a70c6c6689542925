//! Plans the trials of the `rdma` test, and judges each rail from its pairs.

use schemars::JsonSchema;
use serde::Deserialize;

use super::conditions::{Conditions, Memory, check_message_size, in_host_memory, message_bytes};
use super::rails::{self, IB_WRITE_BW, device_and_port, nodes_by_rail};
use super::results::{
    BANDWIDTH, LATENCY, LATENCY_MESSAGE_BYTES, Limits, PerftestJudge, RAIL_BANDWIDTH, like_rails,
    slowest_bandwidth,
};
use crate::acceptance::cohort::{Cohort, deadline, trial};
use crate::acceptance::figures::{self, StageCharts};
use crate::acceptance::like_parts::LikeParts;
use crate::acceptance::measurement::Measurement;
use crate::acceptance::needs::{Need, StartedBy};
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::{Program, Requirement};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::facts::tools::perftest::{self, PerftestOutput};
use crate::model::edition::Edition;
use crate::model::shell::quote;
use crate::model::trial::{Aim, Attempt, JobKind, Trial};
use crate::model::units::{Gbps, GiB, Seconds};

const IB_WRITE_LAT: Program = Program::new("ib_write_lat", "install perftest");

const DEFAULT_DURATION: Seconds = Seconds(10.0);
/// What a trial takes beyond its duration, to connect and to measure latency.
const TRIAL_OVERHEAD: Seconds = Seconds(8.0);

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (BANDWIDTH, "Each rail's write bandwidth meets its limit"),
        (LATENCY, "Each rail's write latency meets its limit"),
    ],
    programs: &[IB_WRITE_BW, IB_WRITE_LAT],
    uses_gpus: false,
    recogniser: Some(Recogniser {
        output: "perftest",
        judge: inspect,
    }),
    ..TestDefinition::new::<Rdma>("rdma", BANDWIDTH)
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rdma {
    /// How long bandwidth is measured on each rail. The default is 10s.
    #[schemars(extend("default" = DEFAULT_DURATION.0))]
    duration: Option<Seconds>,
    /// The size of the messages with which bandwidth is measured. The default is 1MiB.
    #[schemars(extend("default" = "1MiB"))]
    size: Option<GiB>,
    /// The memory that the limit on bandwidth is for. For `gpu`, `arguments` must choose the GPU.
    #[schemars(extend("default" = "host"))]
    memory: Option<Memory>,
    /// Added to the arguments of both perftest programs.
    arguments: Option<Vec<String>>,
    /// How long one pair may take on one rail.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

impl Workload for Rdma {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)?;
        check_message_size(self.conditions().bytes_or_default())?;
        match (self.memory, Memory::chosen_by(self.extra_arguments())) {
            (Some(Memory::Gpu), Memory::Host) => {
                Err("`memory: gpu` needs `arguments` that choose a GPU, such as [--use_cuda=0]")
            }
            (Some(Memory::Host), Memory::Gpu) => {
                Err("the `arguments` use a GPU's memory; write `memory: gpu`, with a limit for it")
            }
            _ => Ok(()),
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[IB_WRITE_BW], &[IB_WRITE_LAT]]
    }

    fn needs(&self, _: &Cohort<'_>) -> Vec<Need> {
        vec![Need::LockedMemory(StartedBy::Login)]
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        let mut obstacles = if self.limits.of_median.is_none() {
            Obstacle::missing_limits(cohort, &["bandwidth", "latency"])
        } else {
            let mut obstacles = rails::missing_bandwidth_limit(cohort);
            obstacles.extend(Obstacle::missing_limits(cohort, &["latency"]));
            obstacles
        };
        obstacles.extend(rails::obstacles(cohort));
        obstacles
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        Seconds(nodes_by_rail(cohort).len() as f64 * self.trial_estimate().0)
    }

    /// The next round on the first rail that is not finished.
    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let like_rails = self.like_rails(attempts);
        let judge = self.perftest_judge(cohort, &like_rails);
        for (rail, nodes) in nodes_by_rail(cohort) {
            let round = pairs(&judge, rail, &nodes, attempts).next_round();
            if !round.is_empty() {
                return round
                    .into_iter()
                    .map(|pair| self.plan(cohort, rail, pair))
                    .collect();
            }
        }
        Vec::new()
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let mut findings = StageFindings::default();
        let like_rails = self.like_rails(attempts);
        let judge = self.perftest_judge(cohort, &like_rails);
        for (rail, nodes) in nodes_by_rail(cohort) {
            pairs(&judge, rail, &nodes, attempts).judge(BANDWIDTH, &mut findings);
        }
        rails::report_nodes_without(cohort, BANDWIDTH, &mut findings);
        findings
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        if let Some(rail) = attempt.trial.rail
            && let Some(results) = perftest::parse(&attempt.judged_output().stdout)
            && let Some(rate) = slowest_bandwidth(&results, self.conditions().bytes_or_default())
        {
            let heading = format!("{} rail {rail}, Gb/s", charts.stage);
            let value = figures::ChartValue::new(rate, self.limits.bandwidth.as_ref());
            charts.add_pair(attempt, heading, value);
        }
    }
}

/// How the two ends of one trial find each other.
#[derive(Clone, Copy)]
struct Meeting<'a> {
    server: &'a Node,
    rail: u16,
    /// The first of the server's two TCP ports.
    tcp_port: usize,
}

// Planning.
impl Rdma {
    fn conditions(&self) -> Conditions {
        Conditions {
            bytes: self.size.map(message_bytes),
            memory: self.memory,
        }
    }

    fn extra_arguments(&self) -> &[String] {
        self.arguments.as_deref().unwrap_or_default()
    }

    /// perftest takes whole seconds.
    fn whole_seconds(&self) -> f64 {
        self.duration.unwrap_or(DEFAULT_DURATION).0.ceil()
    }

    fn trial_estimate(&self) -> Seconds {
        Seconds(self.whole_seconds() + TRIAL_OVERHEAD.0)
    }

    /// A trial that measures bandwidth and then latency between two nodes on one rail.
    fn plan(&self, cohort: &Cohort<'_>, rail: u16, [client, server]: [&Node; 2]) -> Trial {
        let deadline = deadline(self.timeout, self.trial_estimate());

        let meeting = Meeting {
            server,
            rail,
            tcp_port: rails::first_tcp_port(cohort, server, 2),
        };
        // The supervisor's `near` keeps the job on the CPUs, and so in the memory, that are nearest
        // to the adapter. From the other socket, a rail can miss its limit.
        let job = |node: &Node, commands: [String; 2]| {
            let (device, _) = device_and_port(node, rail);
            let script = format!("near {}; {}", quote(device), commands.join(" && "));
            cohort.job(node, &script, deadline)
        };

        let mut server_job = job(server, self.command_lines(cohort, server, meeting));
        server_job.kind = JobKind::Server;

        // The supervisor's `patiently` tries again while the server is still starting.
        let address = quote(server.address());
        let calls = self
            .command_lines(cohort, client, meeting)
            .map(|command| format!("patiently {command} {address}"));
        let client_job = job(client, calls);

        Trial {
            rail: Some(rail),
            ..trial(
                Aim::Measure,
                &[client, server],
                vec![server_job, client_job],
            )
        }
    }

    /// The command lines for bandwidth and for latency on one node, without the server's address.
    fn command_lines(&self, cohort: &Cohort<'_>, node: &Node, meeting: Meeting<'_>) -> [String; 2] {
        let extra = self.extra_arguments();
        let common = rails::rail_flags(node, meeting.server, meeting.rail, extra);
        let tcp_port = meeting.tcp_port;
        let bytes = self.conditions().bytes_or_default();
        let seconds = self.whole_seconds();
        let bandwidth =
            format!("{common} -p {tcp_port} -s {bytes} -q 4 -D {seconds} --report_gbits");
        let latency = format!(
            "{common} -p {} -s {LATENCY_MESSAGE_BYTES} -n 10000",
            tcp_port + 1
        );
        [
            cohort.command_line(node, &IB_WRITE_BW, &bandwidth, Some(extra)),
            cohort.command_line(node, &IB_WRITE_LAT, &latency, Some(&in_host_memory(extra))),
        ]
    }
}

// Judging.
impl Rdma {
    fn like_rails(&self, attempts: &[&Attempt]) -> LikeParts<Gbps> {
        if self.limits.of_median.is_none() {
            return LikeParts::NONE;
        }
        like_rails(attempts, self.conditions().bytes_or_default())
    }

    fn perftest_judge<'a>(
        &'a self,
        cohort: &Cohort<'_>,
        like_rails: &'a LikeParts<Gbps>,
    ) -> PerftestJudge<'a> {
        PerftestJudge {
            figure: &RAIL_BANDWIDTH,
            limits: &self.limits,
            like_rails,
            conditions: self.conditions(),
            citation: cohort.settings.citation(),
            edition: cohort.run.edition,
        }
    }
}

/// The pairs that have been measured on one rail.
fn pairs<'a>(
    judge: &PerftestJudge<'_>,
    rail: u16,
    nodes: &'a [&'a Node],
    attempts: &[&Attempt],
) -> Pairs<'a> {
    let mut measured = Vec::new();
    for &attempt in attempts {
        if attempt.trial.rail != Some(rail) || attempt.was_interrupted() {
            continue;
        }
        let measurement = judge.measure_trial(attempt).of_attempt(attempt);
        measured.push((attempt, measurement.on_rail(rail)));
    }
    Pairs::new(nodes, measured)
}

fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    Some(judge_sent(file, &perftest::parse(file.text())?, None))
}

/// Judges some runs of a sent file. `seen_platform` is the platform that the file suggests.
pub fn judge_sent(
    file: &SentFile<'_>,
    printed: &PerftestOutput,
    seen_platform: Option<&str>,
) -> Measurement {
    let stage = file.stage_where(TEST.name, seen_platform, |_: &Rdma| true);
    let judge = PerftestJudge {
        figure: &RAIL_BANDWIDTH,
        limits: &stage.settings.limits,
        like_rails: &LikeParts::NONE,
        conditions: stage.settings.conditions(),
        citation: stage.citation,
        edition: Edition::CURRENT,
    };
    judge.measure_sent(printed)
}

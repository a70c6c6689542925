//! The `rdma` test: perftest's bandwidth and latency between pairs of nodes, one rail at a time.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::cohort::{Cohort, deadline, trial};
use crate::acceptance::figures::{self, StageCharts};
use crate::acceptance::measurement::{Figure, Measurement, cut_short, no_result};
use crate::acceptance::node::Node;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::{Program, Requirement};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::facts::tools::perftest::{self, PerftestResults};
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::shell::quote;
use crate::model::trial::{Aim, Attempt, JobKind, JobOutput, Trial};
use crate::model::units::{Gbps, Limit, Micros, Seconds};

/// The check of one rail's bandwidth.
pub const BANDWIDTH: CheckId = CheckId::acceptance("rdma.bandwidth");
/// The check of one rail's latency.
pub const LATENCY: CheckId = CheckId::acceptance("rdma.latency");
const IB_WRITE_BW: Program = Program::new("ib_write_bw", "install perftest");
const IB_WRITE_LAT: Program = Program::new("ib_write_lat", "install perftest");

const BANDWIDTH_MESSAGE_BYTES: u64 = 1 << 20;
const LATENCY_MESSAGE_BYTES: u64 = 2;
const DEFAULT_DURATION: Seconds = Seconds(10.0);
/// What a trial takes beyond its duration, to connect and to measure latency.
const TRIAL_OVERHEAD: Seconds = Seconds(8.0);
/// perftest's own default, and the first of the TCP ports on which pairs meet.
const FIRST_TCP_PORT: usize = 18515;
const TCP_PORTS: usize = 8000;
const REMEDY: &str = "clean or swap this rail's optics and cable, \
                      and check its switch port and the NIC's PCIe link";

pub(super) static TEST: TestDefinition = TestDefinition {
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
    duration: Option<Seconds>,
    /// Added to the arguments of both perftest programs.
    arguments: Option<Vec<String>>,
    /// How long one pair may take on one rail.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// Each rail's write bandwidth, with messages of 1 MiB.
    bandwidth: Option<Limit<Gbps>>,
    /// Each rail's write latency, with messages of 2 bytes.
    latency: Option<Limit<Micros>>,
}

impl Workload for Rdma {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        check_time(self.timeout)
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[IB_WRITE_BW], &[IB_WRITE_LAT]]
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        Seconds(nodes_by_rail(cohort).len() as f64 * self.trial_estimate().0)
    }

    /// The next round on the first rail that is not finished.
    fn next_trials(&self, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
        for (rail, nodes) in nodes_by_rail(cohort) {
            let round = self.pairs(cohort, rail, &nodes, attempts).next_round();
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
        for (rail, nodes) in nodes_by_rail(cohort) {
            self.pairs(cohort, rail, &nodes, attempts)
                .judge(BANDWIDTH, &mut findings);
        }
        for node in cohort.nodes.iter().filter(|node| node.rails.is_empty()) {
            let finding = Finding::unknown(
                "no rail is known",
                "map the ports in the baseline's `network.ports`",
            );
            findings.add(&node.name, [finding.with_check(BANDWIDTH)]);
        }
        findings
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        if let Some(rail) = attempt.trial.rail
            && let Some(results) = perftest::parse(&attempt.judged_output().stdout)
            && let Some((_, rate)) = results.bandwidth.last()
        {
            let heading = format!("{} rail {rail}, Gb/s", charts.stage);
            let value = figures::ChartValue::new(*rate, self.limits.bandwidth.as_ref());
            charts.add_pair(attempt, heading, value);
        }
    }
}

/// The number of each rail that some node has, with the nodes that have it.
fn nodes_by_rail<'a>(cohort: &Cohort<'a>) -> IndexMap<u16, Vec<&'a Node>> {
    let mut by_rail = IndexMap::new();
    for rail in cohort.nodes.iter().flat_map(|node| &node.rails) {
        by_rail.entry(rail.number).or_insert_with(|| {
            let nodes = cohort.nodes.iter().copied();
            nodes
                .filter(|node| node.port_on(rail.number).is_some())
                .collect()
        });
    }
    by_rail
}

// Planning.
impl Rdma {
    /// perftest takes whole seconds.
    fn whole_seconds(&self) -> f64 {
        self.duration.unwrap_or(DEFAULT_DURATION).0.ceil()
    }

    fn trial_estimate(&self) -> Seconds {
        Seconds(self.whole_seconds() + TRIAL_OVERHEAD.0)
    }

    /// A trial that measures bandwidth and then latency between two nodes on one rail.
    fn plan(&self, cohort: &Cohort<'_>, rail: u16, [client, server]: [&Node; 2]) -> Trial {
        // Each server has two TCP ports of its own, since several may be on one machine in a lab.
        let server_index = cohort
            .nodes
            .iter()
            .take_while(|node| node.name != server.name)
            .count();
        let tcp_port = FIRST_TCP_PORT + (2 * server_index) % TCP_PORTS;
        let deadline = deadline(self.timeout, self.trial_estimate());

        let serve = self
            .command_lines(cohort, server, rail, tcp_port)
            .join(" && ");
        let mut server_job = cohort.job(server, &serve, deadline);
        server_job.kind = JobKind::Server;

        // The supervisor's `patiently` tries again while the server is still starting.
        let address = quote(server.address());
        let calls = self
            .command_lines(cohort, client, rail, tcp_port)
            .map(|command| format!("patiently {command} {address}"));
        let client_job = cohort.job(client, &calls.join(" && "), deadline);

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
    fn command_lines(
        &self,
        cohort: &Cohort<'_>,
        node: &Node,
        rail: u16,
        tcp_port: usize,
    ) -> [String; 2] {
        let port = node.port_on(rail).unwrap_or("");
        let (device, port_number) = port.split_once(':').unwrap_or((port, "1"));
        let common = format!("-d {device} -i {port_number} -F");
        let seconds = self.whole_seconds();
        let bandwidth = format!(
            "{common} -p {tcp_port} -s {BANDWIDTH_MESSAGE_BYTES} -q 4 -D {seconds} --report_gbits"
        );
        let latency = format!(
            "{common} -p {} -s {LATENCY_MESSAGE_BYTES} -n 10000",
            tcp_port + 1
        );
        let extra = self.arguments.as_deref();
        [
            cohort.command_line(node, &IB_WRITE_BW, &bandwidth, extra),
            cohort.command_line(node, &IB_WRITE_LAT, &latency, extra),
        ]
    }
}

// Judging.
impl Rdma {
    /// The pairs that have been measured on one rail.
    fn pairs<'a>(
        &self,
        cohort: &Cohort<'_>,
        rail: u16,
        nodes: &'a [&'a Node],
        attempts: &[&Attempt],
    ) -> Pairs<'a> {
        let mut measured = Vec::new();
        for &attempt in attempts {
            if attempt.trial.rail != Some(rail) || attempt.was_interrupted() {
                continue;
            }
            let mut measurement = self
                .measure(attempt, cohort.settings.citation())
                .of_attempt(attempt);
            for finding in &mut measurement.findings {
                finding.subject = Some(format!("rail {rail}"));
            }
            measured.push((attempt, measurement));
        }
        Pairs::new(nodes, measured)
    }

    /// Judges one of our own trials, which must have both figures, at the sizes that we asked for.
    fn measure(&self, attempt: &Attempt, citation: Option<String>) -> Measurement {
        let output = attempt.judged_output();
        // The client's job is the last, and how it ended counts before how the server's did.
        if let Some(finding) = attempt
            .outputs
            .iter()
            .rev()
            .find_map(|output| cut_short(BANDWIDTH, output))
        {
            return Measurement::without_figure([finding]);
        }
        let mut results = perftest::parse(&output.stdout).unwrap_or_default();
        results
            .bandwidth
            .retain(|(bytes, _)| *bytes == BANDWIDTH_MESSAGE_BYTES);
        results
            .latency
            .retain(|(bytes, _)| *bytes == LATENCY_MESSAGE_BYTES);

        let mut measurement = self.judge_results(&results, output, citation);
        match (bandwidth_of(&results), latency_of(&results)) {
            (None, Some(_)) => {
                measurement.findings = vec![no_result(BANDWIDTH, "ib_write_bw", output)]
            }
            (Some(_), None) => {
                measurement
                    .findings
                    .push(no_result(LATENCY, "ib_write_lat", output));
                measurement.figure = None;
            }
            (Some(_), Some(_)) | (None, None) => {}
        }
        measurement
    }

    /// Judges whichever of the two figures the results hold.
    fn judge_results(
        &self,
        results: &PerftestResults,
        output: &JobOutput,
        citation: Option<String>,
    ) -> Measurement {
        let mut findings = Vec::new();
        let rate = bandwidth_of(results);
        if let Some(rate) = rate {
            let what = if results.is_loopback {
                "the write bandwidth, in a loopback that skips the cable,"
            } else {
                "the write bandwidth"
            };
            let figure = Figure {
                check: BANDWIDTH,
                metric: "bandwidth",
                what,
                remedy: REMEDY,
            };
            findings.push(figure.judge(rate, self.limits.bandwidth.as_ref(), citation.clone()));
        }
        if let Some(time) = latency_of(results) {
            let figure = Figure {
                check: LATENCY,
                metric: "latency",
                what: "the write latency",
                remedy: REMEDY,
            };
            findings.push(figure.judge(time, self.limits.latency.as_ref(), citation));
        }
        if findings.is_empty() {
            findings.push(no_result(BANDWIDTH, "perftest", output));
        }
        Measurement {
            findings,
            figure: rate.map(|rate| rate.0),
        }
    }
}

/// The bandwidth with the largest message.
fn bandwidth_of(results: &PerftestResults) -> Option<Gbps> {
    let (_, rate) = results.bandwidth.iter().max_by_key(|(bytes, _)| *bytes)?;
    Some(*rate)
}

/// The latency with the smallest message. A latency of zero is no reading.
fn latency_of(results: &PerftestResults) -> Option<Micros> {
    let (_, time) = results.latency.iter().min_by_key(|(bytes, _)| *bytes)?;
    (time.0 > 0.0).then_some(*time)
}

/// A file that someone sent may hold either figure, at any message size.
fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let results = perftest::parse(file.text())?;
    let stage = file.stage::<Rdma>(TEST.name);
    Some(
        stage
            .settings
            .judge_results(&results, &file.output, stage.citation),
    )
}

//! Plans the trials of the `link-quality` test, and gives each cable the result that counts.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use super::cables::Cables;
use super::link::{self, PortEvidence};
use super::sent;
use super::settings::{ERRORS, FEC, LinkQuality, NAME, OPTICS, Rules, STATE, TEMPERATURE};
use crate::acceptance::cohort::{Cohort, deadline, trial};
use crate::acceptance::measurement::{Measurement, cut_short};
use crate::acceptance::needs::{Need, StartedBy};
use crate::acceptance::node::{Node, Rail};
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::{Preference, Program, Requirement};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::Validity;
use crate::acceptance::workload::{PlannedLimits, Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::rdma::conditions::DEFAULT_MESSAGE_BYTES;
use crate::acceptance::workloads::rdma::rails::{self, IB_WRITE_BW};
use crate::acceptance::workloads::rdma::results::slowest_bandwidth;
use crate::facts::tools::mlxlink::Transcript;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::name::Name;
use crate::model::shell::{join, quote};
use crate::model::trial::{Aim, Attempt, JobKind, JobOutput, Trial};
use crate::model::units::{Gbps, Seconds};

/// It runs as root, so it is never taken from a toolkit, which the login can write to. The
/// supervisor refuses any other copy that the login can write to.
const MLXLINK: Program = Program::new("mlxlink", "install NVIDIA's MFT (mft), or mstflint")
    .installed_as("mlxlink mstlink")
    .on_the_host()
    .preferring(Preference::HostOnly)
    .only_for_its_stages();

/// How long mlxlink takes to read one port.
const READING_TIME: Seconds = Seconds(1.0);
/// What a trial takes beyond its load and its readings, to meet at the gate and to connect.
const TRIAL_OVERHEAD: Seconds = Seconds(14.0);
/// How long after its duration a rail's perftest is ended, as when its other end never came.
const LOAD_GRACE: Seconds = Seconds(45.0);

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (STATE, "Each rail's link stays up, and carries its load"),
        (
            ERRORS,
            "Each rail's bit errors under load meet their limits",
        ),
        (FEC, "No rail's FEC comes near the most that it can correct"),
        (
            OPTICS,
            "The light on each lane is well inside its thresholds",
        ),
        (
            TEMPERATURE,
            "Each rail's module is below its temperature limit",
        ),
    ],
    programs: &[MLXLINK, IB_WRITE_BW],
    uses_gpus: false,
    recogniser: Some(Recogniser {
        output: "mlxlink with JSON",
        judge: sent::inspect,
    }),
    prints_much: true,
    ..TestDefinition::new::<LinkQuality>(NAME, STATE)
};

impl Workload for LinkQuality {
    fn validate(&self) -> Validity {
        self.check()
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[MLXLINK], &[IB_WRITE_BW]]
    }

    fn needs(&self, _: &Cohort<'_>) -> Vec<Need> {
        vec![Need::LockedMemory(StartedBy::Login)]
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        rails::obstacles(cohort)
    }

    fn limits_in_place_of_own(&self, cohort: &Cohort<'_>) -> Option<PlannedLimits> {
        Some(self.rules(cohort).planned())
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        if nodes_with_rails(cohort).len() < 2 {
            return Seconds(0.0);
        }
        Seconds(self.trial_estimate(cohort).0 * rails::rounds_to_pair(cohort) as f64)
    }

    /// Each node gets a load with its neighbour. If that did not run on some rail, the search gives
    /// both nodes other partners, unless a node's own link explains it.
    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> Vec<Trial> {
        let judged = self.judge_attempts(cohort, attempts, record);
        let mut at_fault = HashSet::new();
        for pair in judged.iter().filter(|pair| pair.least_load.is_none()) {
            let failed = pair.ports.iter().filter(|port| port.has(Status::Fail));
            at_fault.extend(failed.map(|port| &port.node.name));
        }
        let mut nodes = nodes_with_rails(cohort);
        nodes.retain(|node| !at_fault.contains(&node.name));

        let loads = judged.iter().map(|pair| {
            let load = Measurement {
                findings: Vec::new(),
                figure: pair.least_load,
            };
            (pair.attempt, load)
        });
        let round = Pairs::new(&nodes, loads).next_round().into_iter();
        round.map(|pair| self.plan(cohort, pair)).collect()
    }

    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings {
        let mut judged = self.judge_attempts(cohort, attempts, record);
        let mut by_port: HashMap<(&Name, u16), Vec<JudgedPort<'_>>> = HashMap::new();
        for port in judged.iter_mut().flat_map(|pair| take(&mut pair.ports)) {
            let key = (&port.node.name, port.rail.number);
            by_port.entry(key).or_default().push(port);
        }

        let cables = Cables::new(cohort);
        let mut findings = StageFindings::default();
        let mut in_doubt = HashSet::new();
        for node in &cohort.nodes {
            for rail in &node.rails {
                let results = by_port.remove(&(&node.name, rail.number));
                let Some(port) = results.and_then(result_that_counts) else {
                    continue;
                };
                if !port.measurement.passes() {
                    in_doubt.insert(&node.name);
                }
                let cable = cables.name(node, rail, port.serial.as_deref());
                let part = Part::Cable {
                    rail: rail.number,
                    serial: port.serial,
                };
                let own = port.measurement.findings.into_iter();
                let named = own.map(|finding| finding.subject(&cable).at(part.clone()));
                findings.add(&node.name, named);
            }
        }
        for pair in &judged {
            let mut nodes = pair.attempt.trial.nodes.iter();
            if pair.least_load.is_some() && nodes.all(|node| !in_doubt.contains(node)) {
                findings.passed_attempts.push(pair.attempt.number);
            }
        }
        if let nodes @ [_] = &nodes_with_rails(cohort)[..] {
            Pairs::new(nodes, []).judge(STATE, &mut findings);
        }
        rails::report_nodes_without(cohort, STATE, &mut findings);
        findings
    }
}

fn nodes_with_rails<'a>(cohort: &Cohort<'a>) -> Vec<&'a Node> {
    let nodes = cohort.nodes.iter().copied();
    nodes.filter(|node| !node.rails.is_empty()).collect()
}

// Planning.
impl LinkQuality {
    fn trial_estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let rail_counts = cohort.nodes.iter().map(|node| node.rails.len());
        let readings = 2 * rail_counts.max().unwrap_or(0);
        Seconds(self.whole_seconds() + readings as f64 * READING_TIME.0 + TRIAL_OVERHEAD.0)
    }

    /// A trial in which two nodes read their ports, load all the rails that they share in both
    /// directions, and read their ports again. The functions that it calls are the supervisor's.
    fn plan(&self, cohort: &Cohort<'_>, [client, server]: [&Node; 2]) -> Trial {
        let first_tcp_port = rails::first_tcp_port(cohort, server, server.rails.len());
        let seconds = self.whole_seconds();
        let longest = seconds + LOAD_GRACE.0;
        let deadline = deadline(self.timeout, self.trial_estimate(cohort));
        let extra = self.extra_arguments();

        let job = |node: &Node, address: &str| {
            let mut links = Vec::new();
            for (tcp_port, rail) in (first_tcp_port..).zip(&server.rails) {
                if client.port_on(rail.number).is_some()
                    && let Some(port) = node.port_on(rail.number)
                {
                    links.push(format!("{port}={tcp_port}"));
                }
            }
            let common = rails::common_flags(node, server, extra);
            let flags =
                format!("{common} -b -s {DEFAULT_MESSAGE_BYTES} -q 2 -D {seconds} --report_gbits");
            let load = format!(
                "load_links {longest} {} {} {}",
                quote(address),
                quote(&links.join(" ")),
                cohort.command_line(node, &IB_WRITE_BW, &flags, Some(extra))
            );
            let mlxlink = node.locate(cohort.playbook, &MLXLINK).path;
            let ports = node.rails.iter().map(|rail| rail.port.as_str());
            let reading = format!("{} {}", quote(&mlxlink), join(ports));
            let script =
                format!("read_links before {reading}; gate ; {load}; read_links after {reading}");
            let mut job = cohort.job(node, &script, deadline);
            job.kind = JobKind::Together;
            job
        };
        let jobs = vec![job(server, ""), job(client, server.address())];
        trial(Aim::Measure, &[client, server], jobs)
    }
}

/// What one attempt showed.
struct JudgedPair<'a> {
    attempt: &'a Attempt,
    /// The least traffic on any rail that both nodes have, in Gb/s. None if one had none.
    least_load: Option<f64>,
    ports: Vec<JudgedPort<'a>>,
}

/// What one attempt showed of one node's port.
struct JudgedPort<'a> {
    node: &'a Node,
    rail: &'a Rail,
    /// The serial number of the module in it.
    serial: Option<String>,
    measurement: Measurement,
}

impl JudgedPort<'_> {
    fn has(&self, status: Status) -> bool {
        let mut findings = self.measurement.findings.iter();
        findings.any(|finding| finding.status == status)
    }
}

/// A failure in any attempt stands. An attempt that was in doubt gives way to one that was not.
fn result_that_counts(results: Vec<JudgedPort<'_>>) -> Option<JudgedPort<'_>> {
    results.into_iter().rev().max_by_key(|port| {
        let is_certain = !port.has(Status::Unknown);
        (port.has(Status::Fail), is_certain, port.has(Status::Warn))
    })
}

/// One node's part in an attempt.
struct End<'a, 'o> {
    node: &'a Node,
    output: &'o JobOutput,
    transcript: Transcript,
}

impl End<'_, '_> {
    /// The traffic that perftest reported at this end of a rail. The error says why it is no load.
    fn load_on(&self, rail: u16) -> Result<Gbps, String> {
        let name = &self.node.name;
        let port = self.node.port_on(rail);
        let printed = match port.and_then(|port| self.transcript.loads.get(port)) {
            Some(Ok(printed)) => printed,
            Some(Err(why)) => return Err(format!("on {name}, {why}")),
            None => return Err(format!("{name} ran none on this rail")),
        };
        if let Some(line) = printed.transfer_errors.first() {
            return Err(format!("on {name}, {line}"));
        }
        let rate = slowest_bandwidth(printed, DEFAULT_MESSAGE_BYTES).filter(|rate| rate.0 > 0.0);
        let rate = rate.ok_or_else(|| format!("on {name}, ib_write_bw gave no rate"))?;
        let reading = port.and_then(|port| self.transcript.after.get(port));
        match reading.map(|reading| &reading.report) {
            Some(Ok(report)) if !link::is_load(rate, report) => {
                Err(format!("it carried only {rate}"))
            }
            _ => Ok(rate),
        }
    }
}

// Judging.
impl LinkQuality {
    fn rules(&self, cohort: &Cohort<'_>) -> Rules {
        Rules::new(&self.limits, cohort.settings.citation().as_deref())
    }

    fn judge_attempts<'a>(
        &self,
        cohort: &Cohort<'a>,
        attempts: &[&'a Attempt],
        record: &StageRecord,
    ) -> Vec<JudgedPair<'a>> {
        let rules = self.rules(cohort);
        let finished = attempts.iter().filter(|it| !it.was_interrupted());
        finished
            .map(|attempt| self.judge_attempt(cohort, attempt, record, &rules))
            .collect()
    }

    fn judge_attempt<'a>(
        &self,
        cohort: &Cohort<'a>,
        attempt: &'a Attempt,
        record: &StageRecord,
        rules: &Rules,
    ) -> JudgedPair<'a> {
        let whole = record.whole(attempt);
        let mut ends = Vec::new();
        for (job, output) in attempt.trial.jobs.iter().zip(&whole.outputs) {
            ends.extend(cohort.node(&job.node).map(|node| End {
                node,
                output,
                transcript: Transcript::parse(&output.stdout),
            }));
        }
        let mut loads = Vec::new();
        let mut ports = Vec::new();
        for end in &ends {
            for rail in &end.node.rails {
                let of_ends: Result<Vec<Gbps>, String> =
                    ends.iter().map(|end| end.load_on(rail.number)).collect();
                let load =
                    of_ends.map(|rates| rates.iter().map(|it| it.0).fold(f64::MAX, f64::min));
                if ends
                    .iter()
                    .all(|end| end.node.port_on(rail.number).is_some())
                {
                    loads.push(load.clone().ok());
                }
                let mut port = self.judge_port(end, rail, load.map(Gbps), rules);
                port.measurement = port.measurement.of_attempt(attempt);
                ports.push(port);
            }
        }
        let loads: Option<Vec<f64>> = loads.into_iter().collect();
        JudgedPair {
            attempt,
            least_load: loads.and_then(|loads| loads.into_iter().reduce(f64::min)),
            ports,
        }
    }

    fn judge_port<'a>(
        &self,
        end: &End<'a, '_>,
        rail: &'a Rail,
        load: Result<Gbps, String>,
        rules: &Rules,
    ) -> JudgedPort<'a> {
        let evidence = PortEvidence {
            before: end.transcript.before.get(&rail.port),
            after: end.transcript.after.get(&rail.port),
            load,
            duration: Seconds(self.whole_seconds()),
        };
        let mut findings: Vec<Finding> = match cut_short(STATE, end.output) {
            Some(finding) => vec![finding],
            None => link::judge(&evidence, rules),
        };
        // Those of every port in the run are held at once.
        findings.shrink_to_fit();
        let report = evidence.before.and_then(|it| it.report.as_ref().ok());
        JudgedPort {
            node: end.node,
            rail,
            serial: report.and_then(|report| report.module.as_ref()?.serial.clone()),
            measurement: Measurement::without_figure(findings),
        }
    }
}

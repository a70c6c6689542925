//! perftest between pairs of nodes, one rail at a time.

use indexmap::IndexSet;

use super::cohort::trial;
use super::figure::{Figure, Measurement, cut_short, no_result, of};
use super::pairs::Pairs;
use super::{Cohort, Method, Node, Outcome};
use crate::acceptance::test_ids;
use crate::config::stage::Settings;
use crate::facts::tools::perftest;
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::shell::quote;
use crate::model::trial::{Aim, Attempt, Job, JobKind, JobOutput, Trial};
use crate::model::units::Seconds;

pub const BANDWIDTH: CheckId = test_ids::RDMA_BANDWIDTH;
const LATENCY: CheckId = test_ids::RDMA_LATENCY;
const MESSAGE: u64 = 1 << 20;
const PING: u64 = 2;

pub static METHOD: Method = Method {
    check: BANDWIDTH,
    tools: |_| vec![&["ib_write_bw"], &["ib_write_lat"]],
    next,
    judge: |cohort, attempts, _| judge(cohort, attempts),
    takes: |cohort| Seconds(rails(cohort).len() as f64 * one_trial(cohort).0),
};

fn duration(cohort: &Cohort<'_>) -> f64 {
    cohort
        .settings
        .duration
        .map_or(10.0, |duration| duration.0.ceil())
}

fn one_trial(cohort: &Cohort<'_>) -> Seconds {
    Seconds(duration(cohort) + 8.0)
}

fn port(node: &Node, rail: u16) -> Option<&str> {
    node.rails
        .iter()
        .find(|(number, _)| *number == rail)
        .map(|(_, port)| port.as_str())
}

/// Each rail, with the nodes that have it.
fn rails<'a>(cohort: &Cohort<'a>) -> Vec<(u16, Vec<&'a Node>)> {
    let numbers: IndexSet<u16> = cohort
        .nodes
        .iter()
        .flat_map(|node| &node.rails)
        .map(|(number, _)| *number)
        .collect();
    numbers
        .into_iter()
        .map(|rail| {
            (
                rail,
                cohort
                    .nodes
                    .iter()
                    .copied()
                    .filter(|node| port(node, rail).is_some())
                    .collect(),
            )
        })
        .collect()
}

fn pairs<'a>(
    cohort: &Cohort<'_>,
    rail: u16,
    nodes: &'a [&'a Node],
    attempts: &[&Attempt],
) -> Pairs<'a> {
    let own = attempts
        .iter()
        .filter(|attempt| attempt.trial.rail == Some(rail) && !attempt.was_interrupted());
    let measured = own.map(|attempt| {
        let cut = attempt
            .outputs
            .iter()
            .rev()
            .find_map(|output| cut_short(BANDWIDTH, output));
        let measurement = cut.map_or_else(
            || measure(attempt.last(), &cohort.settings, true),
            Measurement::nothing,
        );
        let mut measurement = measurement.from(attempt);
        measurement
            .findings
            .iter_mut()
            .for_each(|finding| finding.subject = Some(format!("rail {rail}")));
        (*attempt, measurement)
    });
    Pairs::new(nodes, measured)
}

fn next(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
    let plan = |rail: u16, [client, server]: [&Node; 2]| {
        // Pairs on one machine, as in a lab, must not meet on one TCP port.
        let tcp = 18515
            + 2 * cohort
                .nodes
                .iter()
                .take_while(|node| node.name != server.name)
                .count()
                % 8000;
        let both = |node: &Node, lead: &str, tail: &str| {
            let name = port(node, rail).unwrap_or("");
            let (device, number) = name.split_once(':').unwrap_or((name, "1"));
            let common = format!("-d {device} -i {number} -F");
            let bandwidth = format!(
                "{common} -p {tcp} -s {MESSAGE} -q 4 -D {} --report_gbits",
                duration(cohort)
            );
            let latency = format!("{common} -p {} -s {PING} -n 10000", tcp + 1);
            let (bandwidth, latency) = (
                cohort.words(node, "ib_write_bw", &bandwidth),
                cohort.words(node, "ib_write_lat", &latency),
            );
            cohort.job(
                node,
                &format!("{lead}{bandwidth}{tail} && {lead}{latency}{tail}"),
                one_trial(cohort),
            )
        };
        let serving = Job {
            kind: JobKind::Server,
            ..both(server, "", "")
        };
        let calling = both(
            client,
            "patiently ",
            &format!(" {}", quote(server.address())),
        );
        Trial {
            rail: Some(rail),
            ..trial(Aim::Measure, &[client, server], vec![serving, calling])
        }
    };
    let round = |(rail, nodes): (u16, Vec<&Node>)| -> Vec<Trial> {
        pairs(cohort, rail, &nodes, attempts)
            .next()
            .into_iter()
            .map(|pair| plan(rail, pair))
            .collect()
    };
    rails(cohort)
        .into_iter()
        .map(round)
        .find(|trials| !trials.is_empty())
        .into_iter()
        .flatten()
        .collect()
}

fn judge(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Outcome {
    let mut outcome = Outcome::default();
    for (rail, nodes) in rails(cohort) {
        pairs(cohort, rail, &nodes, attempts).judge(BANDWIDTH, &mut outcome);
    }
    for node in cohort.nodes.iter().filter(|node| node.rails.is_empty()) {
        let finding = Finding::unknown(
            "no rail is known",
            "map the ports in the baseline's `network.ports`",
        );
        outcome.give(&node.name, [of(BANDWIDTH, finding)]);
    }
    outcome
}

/// `is_ours` means that both tests were asked for, at our sizes. A file that someone sent may hold either.
pub fn measure(output: &JobOutput, settings: &Settings, is_ours: bool) -> Measurement {
    if let Some(finding) = cut_short(BANDWIDTH, output) {
        return Measurement::nothing(finding);
    }
    let Some(mut results) = perftest::parse(&output.stdout) else {
        return Measurement::nothing(no_result(BANDWIDTH, "perftest", output));
    };
    if is_ours {
        results.bandwidth.retain(|(bytes, _)| *bytes == MESSAGE);
        results.latency.retain(|(bytes, _)| *bytes == PING);
    }
    let remedy = "clean or swap this rail's optics and cable, and check its switch port and the NIC's PCIe link";
    // The largest message shows bandwidth, and the smallest latency.
    let rate = results
        .bandwidth
        .iter()
        .max_by_key(|(bytes, _)| *bytes)
        .map(|(_, rate)| *rate);
    let time = results
        .latency
        .iter()
        .min_by_key(|(bytes, _)| *bytes)
        .map(|(_, time)| *time)
        .filter(|time| time.0 > 0.0);
    let what = if results.is_loopback {
        "the write bandwidth, in a loopback that skips the cable,"
    } else {
        "the write bandwidth"
    };
    let bandwidth = Figure {
        check: BANDWIDTH,
        metric: "bandwidth",
        what,
        remedy,
    };
    let latency = Figure {
        check: LATENCY,
        metric: "latency",
        what: "the write latency",
        remedy,
    };
    let bandwidth =
        rate.map(|rate| bandwidth.against(rate, settings.limits.bandwidth.as_ref(), settings));
    let latency =
        time.map(|time| latency.against(time, settings.limits.latency.as_ref(), settings));
    match (bandwidth, latency) {
        (None, None) => Measurement::nothing(no_result(BANDWIDTH, "perftest", output)),
        (None, _) if is_ours => Measurement::nothing(no_result(BANDWIDTH, "ib_write_bw", output)),
        (Some(bandwidth), None) if is_ours => Measurement {
            findings: vec![bandwidth, no_result(LATENCY, "ib_write_lat", output)],
            figure: None,
        },
        (bandwidth, latency) => Measurement {
            findings: bandwidth.into_iter().chain(latency).collect(),
            figure: rate.map(|rate| rate.0),
        },
    }
}

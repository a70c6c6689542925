//! Judges one run of nccl-tests.

use indexmap::IndexMap;

use super::Node;
use super::figure::{Figure, Measurement, cut_short, no_result, of};
use super::launch::alias;
use crate::acceptance::test_ids;
use crate::config::stage::Settings;
use crate::facts::tools::nccl::{self, Log, Row, Wrong};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::text::{count, list};
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::GiB;

pub const BUSBW: CheckId = test_ids::NCCL_BUSBW;
pub const RANKS: CheckId = test_ids::NCCL_RANKS;

/// What the run should have been. Of a log that someone sent, little is known.
pub struct Asked<'a> {
    pub nodes: &'a [&'a Node],
    pub ranks: Option<usize>,
    /// Otherwise, the largest in the log.
    pub bytes: Option<u64>,
    /// Over NVLink alone, the network does not matter.
    pub needs_rdma: bool,
    pub settings: &'a Settings,
}

pub fn bytes(size: GiB) -> u64 {
    (size.0 * 1024.0).round() as u64 * (1 << 20)
}

pub fn measure(output: &JobOutput, asked: &Asked<'_>) -> Measurement {
    if let Some(finding) = cut_short(BUSBW, output) {
        return Measurement::nothing(finding);
    }
    let Some(log) = nccl::parse(&format!("{}\n{}", output.stdout, output.stderr)) else {
        return Measurement::nothing(no_result(BUSBW, "nccl-tests", output));
    };
    if let Some(error) = &log.error {
        let finding = Finding::fail(
            "nccl-tests failed",
            "read the kernel logs; the host that reports it is often a victim",
        );
        return Measurement::nothing(of(BUSBW, finding.observed(error)));
    }
    let values = values(&log);
    let is_whole = log.out_of_bounds.is_some()
        && log.average.is_some()
        && output.end == Some(JobEnd::Exited(0));
    if values.status != Status::Fail && !is_whole {
        return Measurement::nothing(no_result(
            BUSBW,
            "nccl-tests",
            &JobOutput {
                stdout: "it did not finish".into(),
                ..output.clone()
            },
        ));
    }
    let wanted = asked.bytes.or(log.rows.iter().map(|row| row.bytes).max());
    let row = log.rows.iter().find(|row| Some(row.bytes) == wanted);
    let (ranks, is_the_run) = ranks(&log, row, asked);
    let figure = row.and_then(Row::slower).filter(|_| is_the_run);
    let size = wanted.map_or_else(|| "any size".into(), size);
    let busbw = match figure {
        Some(figure) => {
            let number = asked
                .ranks
                .or(Some(log.ranks.len()).filter(|listed| *listed > 0));
            let what = format!(
                "the bus bandwidth at {size}{}",
                number.map_or_else(String::new, |n| format!(" on {n} ranks"))
            );
            let remedy = "check the NVLinks, the rails and the GPUs' clocks of the part named";
            let is_for_these = asked.settings.is_for_ranks(number);
            let limit = asked
                .settings
                .limits
                .busbw
                .as_ref()
                .filter(|_| is_for_these);
            let finding = Figure {
                check: BUSBW,
                metric: "busbw",
                what: &what,
                remedy,
            }
            .against(figure, limit, asked.settings);
            match asked.settings.ranks.as_ref().filter(|_| !is_for_these) {
                Some(pin) => finding.expected(format!("the stage's limit is for {pin} ranks")),
                None => finding,
            }
        }
        None => {
            let largest = log.rows.iter().map(|row| row.bytes).max().map_or_else(
                || "no row".into(),
                |bytes| format!("rows up to {}", self::size(bytes)),
            );
            let finding = Finding::unknown(
                format!("there is no bus bandwidth at {size}"),
                "lower `size` if the GPUs lack the memory for it",
            );
            of(
                BUSBW,
                Finding {
                    cause: (!is_the_run).then_some(RANKS),
                    ..finding.observed(largest)
                },
            )
        }
    };
    let transport = transport(&log, asked);
    let busbw = if transport.status == Status::Fail {
        busbw.explained_by(test_ids::NCCL_TRANSPORT)
    } else {
        busbw
    };
    Measurement {
        findings: vec![busbw, values, ranks, transport],
        figure: figure.map(|figure| figure.0),
    }
}

fn size(bytes: u64) -> String {
    let unit = [(30, "GiB"), (20, "MiB")]
        .into_iter()
        .find(|(bits, _)| bytes > 0 && bytes.trailing_zeros() >= *bits);
    unit.map_or_else(
        || format!("{bytes} bytes"),
        |(bits, unit)| format!("{} {unit}", bytes >> bits),
    )
}

fn values(log: &Log) -> Finding {
    let cells = || log.rows.iter().flat_map(|row| row.wrong);
    let wrong: f64 = cells()
        .map(|cell| {
            if let Wrong::Count(count) = cell {
                count.abs()
            } else {
                0.0
            }
        })
        .sum();
    let finding = match log.out_of_bounds {
        _ if wrong > 0.0 || log.out_of_bounds > Some(0) => {
            let remedy =
                "do not use these GPUs; run DCGM level 3 on them, and check ECC and the NVLinks";
            let seen = log
                .out_of_bounds
                .map_or(wrong, |footer| wrong.max(footer as f64));
            Finding::fail("the all-reduce computed wrong values", remedy)
                .expected(0)
                .observed(seen)
        }
        Some(_) if !log.rows.is_empty() && cells().all(|cell| cell != Wrong::Unchecked) => {
            Finding::pass("no value was wrong")
        }
        _ => Finding::unknown("the results were not checked", "run it with `-c 1`"),
    };
    of(test_ids::NCCL_VALUES, finding)
}

/// With whether its figures are those of the run that was asked for.
fn ranks(log: &Log, row: Option<&Row>, asked: &Asked<'_>) -> (Finding, bool) {
    let mut hosts: IndexMap<&str, usize> = IndexMap::new();
    log.ranks
        .iter()
        .for_each(|rank| *hosts.entry(&rank.host).or_default() += 1);
    let observed = format!(
        "{} on {}",
        count(log.ranks.len(), "rank"),
        list(hosts.keys())
    );
    let other_run = |why: &str, remedy: &str| {
        let expected = asked.ranks.map(|ranks| {
            format!(
                "{} on {}",
                count(ranks, "rank"),
                count(asked.nodes.len(), "host")
            )
        });
        (
            of(
                RANKS,
                Finding {
                    expected,
                    ..Finding::unknown(why, remedy).observed(&observed)
                },
            ),
            false,
        )
    };
    let mut numbers: Vec<usize> = log.ranks.iter().map(|rank| rank.number).collect();
    numbers.sort_unstable();
    let stated = asked
        .ranks
        .or(Some(numbers.len()).filter(|listed| *listed > 0));
    if log.tables > 1 || numbers.windows(2).any(|two| two[0] == two[1]) {
        other_run(
            "the processes ran alone, and not as one job",
            "build nccl-tests with MPI=1, against the launcher's MPI",
        )
    } else if !log.is_all_reduce {
        other_run("it is not an all-reduce", "run all_reduce_perf")
    } else if stated
        .zip(row)
        .is_some_and(|(ranks, row)| row.slower().is_some() && !row.fits(ranks))
    {
        other_run(
            "its figures are not those of an all-reduce on these ranks",
            "check the launcher, and the build of nccl-tests",
        )
    } else if numbers.is_empty() {
        (
            of(
                RANKS,
                Finding::unknown(
                    "the log lists no ranks, so it is not known what ran",
                    "keep the whole output",
                ),
            ),
            true,
        )
    } else if !numbers.iter().copied().eq(0..stated.unwrap_or(0)) || !is_on(&hosts, asked) {
        other_run(
            "the ranks or hosts are not those asked for",
            "check the launcher's hosts, and each node's GPUs",
        )
    } else {
        (
            of(
                RANKS,
                Finding::pass("it was one run").observed(format!(
                    "{} on {}",
                    count(numbers.len(), "rank"),
                    count(hosts.len(), "host")
                )),
            ),
            true,
        )
    }
}

/// A container has a host name of its own, so a lone node's is not compared.
fn is_on(hosts: &IndexMap<&str, usize>, asked: &Asked<'_>) -> bool {
    let short = |name: &str| name.split('.').next().map(str::to_lowercase);
    let owners = |host: &str| {
        let is_named = |node: &&&Node| {
            [node.hostname(), &alias(&node.name)]
                .iter()
                .any(|name| short(name) == short(host))
        };
        asked.nodes.iter().filter(is_named).count()
    };
    match (asked.nodes.len(), asked.ranks) {
        (1, _) => hosts.len() == 1,
        (nodes @ 2.., Some(ranks)) => hosts
            .iter()
            .all(|(host, listed)| *listed == owners(host) * ranks / nodes),
        _ => true,
    }
}

fn transport(log: &Log, asked: &Asked<'_>) -> Finding {
    let finding = match &log.network {
        _ if !asked.needs_rdma => Finding::skipped("no network lies between these ranks"),
        _ if log.uses_tcp => {
            let remedy = "check that the rails are up, that nvidia-peermem is loaded, and the port map's names";
            Finding::fail("NCCL fell back to TCP", remedy)
                .expected("RDMA")
                .observed("Socket")
        }
        Some(network) => Finding::pass("NCCL used RDMA").observed(network),
        None if asked.nodes.len() > 1 => Finding::unknown(
            "NCCL did not say which network it used",
            "leave NCCL_DEBUG at INFO",
        ),
        None => Finding::skipped("the log does not say which network was used"),
    };
    of(test_ids::NCCL_TRANSPORT, finding)
}

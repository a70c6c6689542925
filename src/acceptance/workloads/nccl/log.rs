//! Judges the log of one run of nccl-tests.

use indexmap::IndexMap;

use super::settings::{BUSBW, BusbwLimit, RANKS, TRANSPORT, VALUES};
use crate::acceptance::launch::alias;
use crate::acceptance::measurement::{
    Figure, Measurement, cut_short, no_result, no_result_because,
};
use crate::acceptance::node::Node;
use crate::facts::tools::nccl::{self, NcclLog, NcclRow, WrongValues};
use crate::model::finding::{Finding, Status};
use crate::model::text::{count, list};
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::GBps;

/// What a log should show. Little of this is known of a log that is given to `inspect`.
pub struct ExpectedRun<'a> {
    /// Empty if they are not known.
    pub nodes: &'a [&'a Node],
    pub ranks: Option<usize>,
    /// The message size to judge. With None, it is the largest in the log.
    pub bytes: Option<u64>,
    /// False where the ranks are joined by NVLink alone, so that the network does not matter.
    pub needs_rdma: bool,
    pub limit: &'a BusbwLimit,
}

/// Whether the ranks in a log are those of the expected run.
enum RankMatch {
    Same,
    /// The log lists no ranks. Its figures are judged, but it cannot pass.
    Unlisted,
    /// The log is of some other run, so its figures mean nothing.
    Different {
        why: &'static str,
        remedy: &'static str,
    },
}

/// The number of ranks on each host, by the host's name in the log.
type RanksByHost<'a> = IndexMap<&'a str, usize>;

/// Judges a log's bandwidth, values, ranks and transport.
pub fn measure(output: &JobOutput, expected: &ExpectedRun<'_>) -> Measurement {
    if let Some(finding) = cut_short(BUSBW, output) {
        return Measurement::without_figure([finding]);
    }
    let Some(log) = nccl::parse(&format!("{}\n{}", output.stdout, output.stderr)) else {
        return Measurement::without_figure([no_result(BUSBW, "nccl-tests", output)]);
    };
    if let Some(error) = &log.error {
        let finding = Finding::fail(
            "nccl-tests failed",
            "read the kernel logs; the host that reports it is often not the one at fault",
        );
        return Measurement::without_figure([finding.observed(error).with_check(BUSBW)]);
    }
    let values = judge_values(&log);
    // `out_of_bounds` and `average` come from the footer, which a run that died does not print.
    let has_finished = log.out_of_bounds.is_some()
        && log.average.is_some()
        && output.end == Some(JobEnd::Exited(0));
    // Wrong values count even in a log that is cut off.
    if !has_finished && values.status != Status::Fail {
        let finding = no_result_because(BUSBW, "nccl-tests", output, "it did not finish");
        return Measurement::without_figure([finding]);
    }

    let bytes = expected.bytes.or(largest_message(&log));
    let row = log.rows.iter().find(|row| Some(row.bytes) == bytes);
    let rank_match = match_ranks(&log, row, expected);
    let is_other_run = matches!(rank_match, RankMatch::Different { .. });
    let figure = if is_other_run {
        None
    } else {
        row.and_then(NcclRow::slower)
    };

    let size = bytes.map_or_else(|| "any size".into(), size_in_words);
    let mut busbw = match figure {
        Some(figure) => judge_busbw(figure, &size, rank_count(&log, expected), expected.limit),
        None => no_busbw(&log, &size).with_cause(is_other_run.then_some(RANKS)),
    };
    let transport = judge_transport(&log, expected);
    if transport.status == Status::Fail {
        busbw = busbw.explained_by(TRANSPORT);
    }
    let ranks = judge_ranks(&log, rank_match, expected);
    Measurement {
        findings: vec![busbw, values, ranks, transport],
        figure: figure.map(|figure| figure.0),
    }
}

fn largest_message(log: &NcclLog) -> Option<u64> {
    log.rows.iter().map(|row| row.bytes).max()
}

/// How many ranks were asked for or, failing that, how many the log lists.
fn rank_count(log: &NcclLog, expected: &ExpectedRun<'_>) -> Option<usize> {
    let listed = (!log.ranks.is_empty()).then_some(log.ranks.len());
    expected.ranks.or(listed)
}

/// A size in the largest of GiB, MiB and bytes in which it is a whole number.
fn size_in_words(bytes: u64) -> String {
    for (unit_bytes, unit) in [(1 << 30, "GiB"), (1 << 20, "MiB")] {
        if bytes > 0 && bytes.is_multiple_of(unit_bytes) {
            return format!("{} {unit}", bytes / unit_bytes);
        }
    }
    format!("{bytes} bytes")
}

fn judge_busbw(busbw: GBps, size: &str, ranks: Option<usize>, limit: &BusbwLimit) -> Finding {
    let mut what = format!("the bus bandwidth at {size}");
    if let Some(ranks) = ranks {
        what += &format!(" on {ranks} ranks");
    }
    let figure = Figure {
        check: BUSBW,
        metric: "busbw",
        what: &what,
        remedy: "check the NVLinks, the rails and the GPUs' clocks",
    };
    match &limit.ranks {
        // The limit is for another number of ranks, so the figure is judged without it.
        Some(limit_ranks) if !limit.is_for(ranks) => figure
            .judge(busbw, None, None)
            .expected(format!("the stage's limit is for {limit_ranks} ranks")),
        _ => figure.judge(busbw, limit.limit.as_ref(), limit.citation.clone()),
    }
}

fn no_busbw(log: &NcclLog, size: &str) -> Finding {
    let rows = match largest_message(log) {
        Some(bytes) => format!("rows up to {}", size_in_words(bytes)),
        None => "no row".into(),
    };
    let finding = Finding::unknown(
        format!("there is no bus bandwidth at {size}"),
        "lower `size` if the GPUs lack the memory for it",
    );
    finding.observed(rows).with_check(BUSBW)
}

/// Judges the counts of wrong values, which are in each row and again in the log's footer.
fn judge_values(log: &NcclLog) -> Finding {
    let mut wrong_in_rows = 0.0;
    let mut are_all_checked = !log.rows.is_empty();
    for cell in log.rows.iter().flat_map(|row| row.wrong) {
        if let WrongValues::Count(count) = cell {
            wrong_in_rows += count.abs();
        }
        if cell == WrongValues::Unchecked {
            are_all_checked = false;
        }
    }
    let wrong_in_footer = log.out_of_bounds.unwrap_or(0) as f64;
    let wrong = f64::max(wrong_in_rows, wrong_in_footer);
    let finding = if wrong > 0.0 {
        let remedy =
            "do not use these GPUs; run DCGM level 3 on them, and check ECC and the NVLinks";
        Finding::fail("the all-reduce computed wrong values", remedy)
            .expected(0)
            .observed(wrong)
    } else if are_all_checked && log.out_of_bounds.is_some() {
        Finding::pass("no value was wrong")
    } else {
        Finding::unknown("the results were not checked", "run it with `-c 1`")
    };
    finding.with_check(VALUES)
}

fn ranks_by_host(log: &NcclLog) -> RanksByHost<'_> {
    let mut hosts = RanksByHost::new();
    for rank in &log.ranks {
        *hosts.entry(&rank.host).or_default() += 1;
    }
    hosts
}

/// Compares a log with the expected run. `row` is the one for the size that is judged.
fn match_ranks(log: &NcclLog, row: Option<&NcclRow>, expected: &ExpectedRun<'_>) -> RankMatch {
    let mut numbers: Vec<usize> = log.ranks.iter().map(|rank| rank.number).collect();
    numbers.sort_unstable();
    let ranks = rank_count(log, expected);

    if log.tables > 1 || numbers.windows(2).any(|pair| pair[0] == pair[1]) {
        return RankMatch::Different {
            why: "the processes ran alone, and not as one job",
            remedy: "build nccl-tests with MPI=1, against the launcher's MPI",
        };
    }
    if !log.is_all_reduce {
        return RankMatch::Different {
            why: "it is not an all-reduce",
            remedy: "run all_reduce_perf",
        };
    }
    if let (Some(ranks), Some(row)) = (ranks, row)
        && row.slower().is_some()
        && !row.fits(ranks)
    {
        return RankMatch::Different {
            why: "its figures are not those of an all-reduce on these ranks",
            remedy: "check the launcher, and the build of nccl-tests",
        };
    }
    if numbers.is_empty() {
        return RankMatch::Unlisted;
    }
    let has_every_rank = numbers.into_iter().eq(0..ranks.unwrap_or(0));
    if !has_every_rank || !ran_on_expected_hosts(&ranks_by_host(log), expected) {
        return RankMatch::Different {
            why: "the ranks or hosts are not those asked for",
            remedy: "check the launcher's hosts, and each node's GPUs",
        };
    }
    RankMatch::Same
}

/// Whether each host in the log is one of the nodes, and has its share of the ranks.
fn ran_on_expected_hosts(hosts: &RanksByHost<'_>, expected: &ExpectedRun<'_>) -> bool {
    let nodes = expected.nodes;
    // A container has a host name of its own, so a single node's name is not compared.
    if nodes.len() == 1 {
        return hosts.len() == 1;
    }
    // Without the number of ranks, or without the nodes, there is nothing to compare with.
    let Some(ranks) = expected.ranks else {
        return true;
    };
    nodes.is_empty()
        || hosts.iter().all(|(host, listed)| {
            // Several nodes have one host name when they are on one machine, as in a lab.
            let namesakes = nodes.iter().filter(|node| goes_by(node, host)).count();
            *listed == namesakes * ranks / nodes.len()
        })
}

/// Whether a host name in a log can stand for this node.
fn goes_by(node: &Node, host: &str) -> bool {
    let short = |name: &str| name.split('.').next().map(str::to_lowercase);
    short(host) == short(node.hostname()) || short(host) == short(&alias(&node.name))
}

fn judge_ranks(log: &NcclLog, rank_match: RankMatch, expected: &ExpectedRun<'_>) -> Finding {
    let hosts = ranks_by_host(log);
    let listed = count(log.ranks.len(), "rank");
    let finding = match rank_match {
        RankMatch::Same => Finding::pass("it was one run")
            .observed(format!("{listed} on {}", count(hosts.len(), "host"))),
        RankMatch::Unlisted => Finding::unknown(
            "the log lists no ranks, so it is not known what ran",
            "keep the whole output",
        ),
        RankMatch::Different { why, remedy } => {
            let mut finding = Finding::unknown(why, remedy);
            if let Some(ranks) = expected.ranks {
                let nodes = count(expected.nodes.len(), "host");
                finding = finding.expected(format!("{} on {nodes}", count(ranks, "rank")));
            }
            finding.observed(format!("{listed} on {}", list(hosts.keys())))
        }
    };
    finding.with_check(RANKS)
}

fn judge_transport(log: &NcclLog, expected: &ExpectedRun<'_>) -> Finding {
    let finding = if !expected.needs_rdma {
        Finding::skipped("no network lies between these ranks")
    } else if log.uses_tcp {
        let remedy = "check that the rails are up, that nvidia-peermem is loaded, \
                      and the port map's names";
        Finding::fail("NCCL fell back to TCP", remedy)
            .expected("RDMA")
            .observed("Socket")
    } else if let Some(network) = &log.network {
        Finding::pass("NCCL used RDMA").observed(network)
    } else if expected.nodes.len() > 1 {
        Finding::unknown(
            "NCCL did not say which network it used",
            "leave NCCL_DEBUG at INFO",
        )
    } else {
        Finding::skipped("the log does not say which network was used")
    };
    finding.with_check(TRANSPORT)
}

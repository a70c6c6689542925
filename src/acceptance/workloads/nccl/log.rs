//! Judges the log of one run of nccl-tests.

use super::algorithm::{self, JudgedBusbw};
use super::expected::ExpectedRun;
use super::ranks::{RankMatch, judge_ranks, match_ranks, rank_count};
use super::settings::{BUSBW, RANKS, TRANSPORT, Transport, VALUES};
use super::size::{judged_bytes, largest_message, size_in_words};
use super::transport;
use crate::acceptance::like_parts::Limits;
use crate::acceptance::measurement::{
    Figure, Measurement, cut_short, no_result, no_result_because, with_cause_line, without_colours,
};
use crate::acceptance::workloads::several::{
    Worse, is_within, join_runs, quote_lines, value_to_report,
};
use crate::facts::tools::nccl::{self, Collective, NcclLog, NcclRow, WrongValues};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::GBps;

const OTHER_RANKS_REMEDY: &str = "give this number of ranks a limit under the stage's \
    `other_ranks`, in a copy of the playbook; `report` and `sign` take that with --playbook";

/// Judges what one of our own jobs printed. A site's wrapper may run the program several times.
pub fn measure_job(output: &JobOutput, expected: &ExpectedRun<'_>) -> Measurement {
    let output = &*without_colours(output, expected.edition);
    if let Some(finding) = cut_short(BUSBW, output) {
        return Measurement::without_figure([with_cause_line(finding, output, expected.edition)]);
    }
    let runs = nccl::runs(&output.stdout);
    let has_every_rank =
        |run: &&str| nccl::parse(run).is_some_and(|log| Some(log.ranks.len()) == expected.ranks);
    // Processes that ran alone each print a run too, with too few ranks. They are judged as one.
    if runs.len() == 1 || !runs.iter().all(has_every_rank) {
        return measure(output, expected);
    }
    let mut measurements = Vec::new();
    for run in runs {
        let of_run = JobOutput {
            end: output.end.clone(),
            stdout: run.into(),
            stderr: output.stderr.clone(),
            ..JobOutput::default()
        };
        measurements.push(measure(&of_run, expected));
    }
    join_runs(measurements)
}

/// Judges one run's bandwidth, values, ranks and transport.
pub fn measure(output: &JobOutput, expected: &ExpectedRun<'_>) -> Measurement {
    let edition = expected.edition;
    let Some(log) = nccl::parse(&format!("{}\n{}", output.stdout, output.stderr)) else {
        let finding = no_result(BUSBW, "nccl-tests", output);
        return Measurement::without_figure([with_cause_line(finding, output, edition)]);
    };
    if let Some(error) = &log.error {
        return Measurement::without_figure([failure(&log, error, expected)]);
    }
    let measurement = judge_log(&log, expected);
    // `out_of_bounds` and `average` come from the footer, which a run that died does not print.
    let has_finished = log.out_of_bounds.is_some()
        && log.average.is_some()
        && output.end == Some(JobEnd::Exited(0));
    // A failure counts even in a log that is cut off. In the first edition only wrong values did.
    let has_failed = measurement.findings.iter().any(|finding| {
        finding.status == Status::Fail && (finding.check == VALUES || !edition.is_first())
    });
    let is_only_a_footer = log.rows.is_empty() && log.average.is_some() && !edition.is_first();
    if has_finished || has_failed || is_only_a_footer {
        return measurement;
    }
    let mut finding = no_result_because(BUSBW, "nccl-tests", output, "it did not finish");
    if let Some(figure) = measurement.figure
        && !edition.is_first()
        && output.end == Some(JobEnd::Exited(0))
    {
        finding = Finding::unknown(
            "the log's footer is missing, so the run may have died after this figure",
            "keep the whole output; if that is all of it, run the test again",
        )
        .measured("busbw", GBps(figure))
        .with_check(BUSBW);
    }
    Measurement::without_figure([with_cause_line(finding, output, edition)])
}

/// The finding for a run that reported an error. NCCL's warnings before it name the cause.
fn failure(log: &NcclLog, error: &str, expected: &ExpectedRun<'_>) -> Finding {
    let observed = if log.warnings.is_empty() || expected.edition.is_first() {
        error.to_owned()
    } else {
        format!("{}; then {error}", quote_lines(&log.warnings))
    };
    let finding = Finding::fail(
        "nccl-tests failed",
        "read the kernel logs; the host that reports it is often not the one at fault",
    );
    finding.observed(observed).with_check(BUSBW)
}

/// Judges what a log holds, whether or not its run finished.
fn judge_log(log: &NcclLog, expected: &ExpectedRun<'_>) -> Measurement {
    let bytes = judged_bytes(log, expected);
    let mut rows: Vec<&NcclRow> = log.rows.iter().collect();
    rows.retain(|row| Some(row.bytes) == bytes);
    // A log that lacks the size still shows by its last row which collective it is of.
    let last_row = log.rows.last().filter(|_| !expected.edition.is_first());
    let rank_match = match_ranks(log, rows.first().copied().or(last_row), expected);
    let is_other_run = matches!(rank_match, RankMatch::Different { .. });
    let ranks = rank_count(log, expected);

    let rates: Vec<GBps> = rows.iter().filter_map(|row| row.slower()).collect();
    let for_ranks = expected.limit.for_ranks(ranks);
    let in_force = for_ranks.and_then(|chosen| chosen.limit.as_ref());
    let rate = value_to_report(
        &rates,
        in_force,
        Worse::Lower,
        expected.edition,
        rates.first(),
    );
    let mut figure = rate.filter(|_| !is_other_run);

    let size = expected
        .bytes
        .or(bytes)
        .map_or_else(|| "any size".into(), size_in_words);
    let is_single_gpu = expected.ranks == Some(1) && !expected.edition.is_first();
    let mut busbw = match (figure, rate) {
        (Some(_), _) if is_single_gpu && in_force.is_none() => {
            Finding::skipped("a single GPU has no bus to measure").with_check(BUSBW)
        }
        (Some(figure), _) => judge_busbw(
            figure,
            &describe(expected.collective, &size, ranks, rates.len()),
            log,
            expected,
        ),
        (None, Some(rate)) if !expected.edition.is_first() => {
            of_other_run(rate, &size, expected.collective)
        }
        (None, _) => {
            no_busbw(log, &size, expected.edition).with_cause(is_other_run.then_some(RANKS))
        }
    };
    if log.tables == 0 && matches!(busbw.status, Status::Pass | Status::Warn) {
        busbw.status = Status::Unknown;
        busbw.message = format!("the bus bandwidth at {size} is from a table with no header");
        busbw.remedy = Some("keep the whole output".into());
    }
    let transport = transport::judge(log, expected);
    if transport.status == Status::Fail {
        busbw = busbw.explained_by(TRANSPORT);
    }
    let is_loopback = expected.transport == Some(Transport::Loopback);
    if is_loopback && transport.status == Status::Unknown && figure.take().is_some() {
        let message = format!("the bus bandwidth at {size} may not be that of the NICs");
        let remedy = "run the test as the stage describes it";
        busbw = busbw
            .not_comparable(message, remedy)
            .with_cause(Some(TRANSPORT));
    }
    let mut values = judge_values(log);
    if is_other_run && values.status == Status::Unknown {
        values = values.explained_by(RANKS);
    }

    let mut findings = vec![
        busbw,
        values,
        judge_ranks(log, rank_match, expected),
        transport,
    ];
    let has_passed = findings
        .iter()
        .all(|finding| finding.status <= Status::Warn);
    // In the first edition's runs, a row that cannot be read counts only if it undoes a pass.
    if !is_other_run
        && let Some(finding) = judge_unread_rows(log, bytes, expected)
        && (!expected.edition.is_first() || (has_passed && finding.status == Status::Unknown))
    {
        findings.push(finding);
    }
    if !expected.edition.is_first() {
        findings.extend(log.bad_end.as_deref().map(bad_end));
        findings.extend(transport::warnings(log));
    }
    Measurement {
        findings,
        figure: figure.map(|figure| figure.0),
    }
}

fn bad_end(line: &str) -> Finding {
    let remedy = "fix what the line names, and run the test again";
    let finding = Finding::unknown("a process of the test ended badly", remedy);
    finding.observed(line).with_check(BUSBW)
}

/// The finding for rows that cannot be read. It is unknown if one may be of the judged size.
fn judge_unread_rows(
    log: &NcclLog,
    judged_bytes: Option<u64>,
    expected: &ExpectedRun<'_>,
) -> Option<Finding> {
    let mut unread: Vec<(Option<u64>, String)> = Vec::new();
    for row in &log.unread_rows {
        unread.push((row.bytes, row.text.clone()));
    }
    let ranks = rank_count(log, expected);
    for row in log.rows.iter().filter(|row| row.bytes > 0) {
        let is_judged = Some(row.bytes) == judged_bytes;
        let is_misfit =
            is_judged && ranks.is_some_and(|ranks| !row.fits(expected.collective, ranks));
        if row.slower().is_none() || is_misfit {
            let text = format!(
                "a row at {} has no valid bandwidth",
                size_in_words(row.bytes)
            );
            unread.push((Some(row.bytes), text));
        }
    }
    let may_be_judged = |bytes: Option<u64>| match expected.bytes {
        _ if bytes.is_none() => true,
        Some(_) => bytes == judged_bytes,
        None => bytes >= judged_bytes,
    };
    // The rows that matter most are quoted first.
    unread.sort_by_key(|(bytes, _)| !may_be_judged(*bytes));
    let (first_bytes, _) = unread.first()?;
    let status = if may_be_judged(*first_bytes) {
        Status::Unknown
    } else {
        Status::Warn
    };
    let finding = Finding::problem(
        status,
        "a row of the table cannot be read",
        "run it again, with NCCL's log in a file of its own",
    );
    let quoted = quote_lines(unread.iter().map(|(_, text)| text));
    Some(finding.observed(quoted).with_check(BUSBW))
}

/// How a finding speaks of the figure that stands for this many rows.
fn describe(collective: Collective, size: &str, ranks: Option<usize>, rows: usize) -> String {
    let figure = match collective {
        Collective::AllReduce => "bus bandwidth".into(),
        other => format!("{} bus bandwidth", other.name()),
    };
    let mut what = match rows {
        1 => format!("the {figure} at {size}"),
        _ => format!("the worst of {rows} {figure}s at {size}"),
    };
    if let Some(ranks) = ranks {
        what += &format!(" on {ranks} ranks");
    }
    what
}

/// Shows the figure of a run that is not the one which the limit is for.
fn of_other_run(rate: GBps, size: &str, collective: Collective) -> Finding {
    let name = collective.name();
    let message = format!("the bus bandwidth at {size} is not that of the stage's {name}");
    Finding::unknown(message, "run the test as the stage describes it")
        .observed(rate)
        .with_check(BUSBW)
        .with_cause(Some(RANKS))
}

fn judge_busbw(busbw: GBps, what: &str, log: &NcclLog, expected: &ExpectedRun<'_>) -> Finding {
    let figure = Figure {
        check: BUSBW,
        metric: "busbw",
        what,
        remedy: "check the NVLinks, the rails and the GPUs' clocks",
    };
    let ranks = rank_count(log, expected);
    let chosen = expected.limit.for_ranks(ranks);
    if let Some(peers) = &expected.limit.peers {
        let limits = Limits {
            absolute: chosen.and_then(|chosen| chosen.limit.as_ref()),
            of_median: Some(&peers.of_median),
            source: None,
        };
        let by_comparison = peers.with_ranks(ranks).judge(&figure, busbw, &limits);
        // A limit for other ranks is not waived by peers that are as slow, so only a stage with no
        // limit of its own can pass by them alone.
        let is_only_limit = expected.limit.main.limit.is_none() && limits.absolute.is_none();
        let meets_own_limit = is_within(limits.absolute, busbw);
        if is_only_limit || (meets_own_limit && by_comparison.status == Status::Fail) {
            return by_comparison;
        }
    }
    let Some(chosen) = chosen else {
        let limit_ranks = expected.limit.ranks_in_words();
        let mut finding = figure.judge(busbw, None, None);
        finding.remedy = Some(OTHER_RANKS_REMEDY.into());
        return finding.expected(format!("the stage's limit is for {limit_ranks} ranks"));
    };
    let finding = figure.judge(busbw, chosen.limit.as_ref(), chosen.citation.clone());
    let Some(limit) = &chosen.limit else {
        return finding;
    };
    let peers = expected.limit.peers.as_ref();
    let of_median = peers.and_then(|peers| peers.with_ranks(ranks).applied(&peers.of_median));
    let finding = finding.held_to(of_median);
    let judged = JudgedBusbw {
        finding,
        busbw,
        ranks,
        limit,
    };
    algorithm::qualify(judged, log, expected)
}

fn no_busbw(log: &NcclLog, size: &str, edition: Edition) -> Finding {
    if let Some(average) = log.average
        && log.rows.is_empty()
        && !edition.is_first()
    {
        let message = "the log has only the average over all sizes, and a limit is for one";
        let finding = Finding::unknown(message, "keep the whole output");
        return finding.observed(GBps(average)).with_check(BUSBW);
    }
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
    // An all-to-all cannot work in place, so nccl-tests times that and never checks it.
    let checked_cells = match log.collective() {
        Some(Collective::AllToAll) => 1,
        _ => 2,
    };
    for row in &log.rows {
        for cell in row.wrong {
            if let WrongValues::Count(count) = cell {
                wrong_in_rows += count.abs();
            }
        }
        if row.wrong[..checked_cells].contains(&WrongValues::Unchecked) {
            are_all_checked = false;
        }
    }
    let wrong_in_footer = log.out_of_bounds.unwrap_or(0) as f64;
    let wrong = f64::max(wrong_in_rows, wrong_in_footer);
    let finding = if wrong > 0.0 {
        let remedy =
            "do not use these GPUs; run DCGM level 3 on them, and check ECC and the NVLinks";
        Finding::fail("the GPUs computed wrong values", remedy)
            .expected(0)
            .observed(wrong)
    } else if are_all_checked && log.out_of_bounds.is_some() {
        Finding::pass("no value was wrong")
    } else {
        Finding::unknown("the results were not checked", "run it with `-c 1`")
    };
    finding.with_check(VALUES)
}

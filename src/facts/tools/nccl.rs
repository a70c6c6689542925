//! Parses the output of nccl-tests, such as `all_reduce_perf`.
//!
//! The output lists the ranks, then a table with a row for each message size, and then a footer.
//! Each row has its figures twice: for the operation out of place, and in place. The columns have
//! changed over the years, so they are found by their names in the table's header.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::excerpt;
use crate::model::units::{GBps, finite};

/// Captures the rank, host and model in `Rank 0 Group 0 Pid 12 on HOST device 0 [0x19] MODEL`.
static RANK_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Rank +(\d+) .*?Pid +\d+ on +(\S+) +device +\d+ +\[[^\]]*\] *(.*)")
        .expect("the pattern is fixed")
});

/// Text on a line which shows that the test itself failed.
const ERROR_SIGNS: &[&str] = &["Test NCCL failure", "Test CUDA failure", "Test timeout"];

/// How the names of data types begin, in a row's third column.
const TYPE_PREFIXES: &[&str] = &["float", "double", "half", "bfloat", "int", "uint", "f8"];

/// How far rounding may move a printed bus bandwidth: this many GB/s, plus this fraction of it.
const ROUNDING_GBPS: f64 = 0.02;
const ROUNDING_FRACTION: f64 = 0.005;

/// What one run of an nccl-tests program printed.
#[derive(Debug, Default)]
pub struct NcclLog {
    /// How many tables it has. More than one means that the processes ran alone, not as one job.
    pub tables: usize,
    /// False if anything shows that the operation was not an all-reduce.
    pub is_all_reduce: bool,
    pub ranks: Vec<Rank>,
    /// The rows of all its tables.
    pub rows: Vec<NcclRow>,
    /// The footer's count of wrong values, or the highest of several footers' counts.
    ///
    /// `None` for a run that died, which prints no footer.
    pub out_of_bounds: Option<u64>,
    /// The footer's average bus bandwidth, in GB/s.
    pub average: Option<f64>,
    /// Whether any rank used TCP sockets, and not RDMA.
    pub uses_tcp: bool,
    /// The last network that NCCL said it was using, such as `IB`.
    pub network: Option<String>,
    /// The first line that reports a failure of the test.
    pub error: Option<String>,
}

/// One GPU that took part.
#[derive(Debug)]
pub struct Rank {
    pub number: usize,
    /// The name of its host.
    pub host: String,
    /// Its model.
    pub gpu: String,
}

/// The results for one message size.
#[derive(Debug)]
pub struct NcclRow {
    /// The size of the message.
    pub bytes: u64,
    /// The bus bandwidth out of place, and then in place. `None` if the cell is not a valid rate.
    pub busbw: [Option<GBps>; 2],
    /// The algorithm bandwidth out of place.
    pub algbw: Option<GBps>,
    /// The check of the values out of place, and then in place.
    pub wrong: [WrongValues; 2],
}

/// What a row says about wrong values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WrongValues {
    /// The values were not checked.
    Unchecked,
    /// This many values were wrong.
    Count(f64),
    /// Before version 2.13 the cell is a rounding error, and only the footer counts wrong values.
    Rounding,
}

impl NcclRow {
    /// The lower of the two bus bandwidths, since a customer may rely on either.
    pub fn slower(&self) -> Option<GBps> {
        let [out_of_place, in_place] = self.busbw;
        Some(GBps(out_of_place?.0.min(in_place?.0)))
    }

    /// Whether the figures are those of an all-reduce over this many ranks.
    ///
    /// Over n ranks, the bus bandwidth is the algorithm bandwidth times 2(n-1)/n.
    pub fn fits(&self, ranks: usize) -> bool {
        let (Some(GBps(algorithm)), Some(GBps(bus))) = (self.algbw, self.busbw[0]) else {
            return false;
        };
        let ranks = ranks as f64;
        let factor = 2.0 * (ranks - 1.0) / ranks;
        (algorithm * factor - bus).abs() <= ROUNDING_GBPS + bus * ROUNDING_FRACTION
    }
}

/// Parses the output of an nccl-tests program. `None` if the text is not that.
pub fn parse(text: &str) -> Option<NcclLog> {
    let mut log = NcclLog {
        is_all_reduce: true,
        ..NcclLog::default()
    };
    let mut header = Vec::new();
    for line in text.lines() {
        // `mpirun --tag-output` starts each line with `[JOB,RANK]<stdout>:`.
        let line = line.split_once("<stdout>:").map_or(line, |(_, rest)| rest);
        let words: Vec<&str> = line.split_whitespace().collect();
        if let Some(column_names) = parse_header(&words) {
            header = column_names;
            log.tables += 1;
            log.is_all_reduce &= header.contains(&"redop");
        } else if let Some(captures) = RANK_LINE.captures(line) {
            let (_, [number, host, gpu]) = captures.extract();
            log.ranks.push(Rank {
                number: number.parse().ok()?,
                host: host.into(),
                gpu: gpu.trim().into(),
            });
        } else if let Some(program) = word_after(line, "Collective test starting") {
            log.is_all_reduce &= program.starts_with("all_reduce");
        } else if let Some(count) = word_after(line, "Out of bounds values") {
            log.out_of_bounds = log.out_of_bounds.max(count.parse().ok());
        } else if let Some(average) = word_after(line, "Avg bus bandwidth") {
            log.average = finite(average);
        } else if let Some(network) = word_after(line, "Using network") {
            log.uses_tcp |= network == "Socket";
            log.network = Some(network.into());
        } else if ERROR_SIGNS.iter().any(|sign| line.contains(sign)) {
            log.error.get_or_insert_with(|| excerpt(line));
        } else if let Some(row) = parse_row(&header, &words) {
            log.rows.push(row);
        }
    }
    if log.tables == 0 && log.ranks.is_empty() && log.error.is_none() {
        return None;
    }
    Some(log)
}

/// The first word after a label and its colon.
fn word_after<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(label)?;
    let mut words = rest.trim_start_matches([' ', ':']).split_whitespace();
    words.next()
}

/// The names of the columns, if these words are a table's header.
fn parse_header<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    if !words.contains(&"busbw") {
        return None;
    }
    let first_column = words.iter().position(|word| *word == "size")?;
    Some(words[first_column..].to_vec())
}

/// Parses a row of the table. `None` if these words are not a row, or the row was cut short.
fn parse_row(header: &[&str], words: &[&str]) -> Option<NcclRow> {
    // A launcher or a timestamp may put other words before the row.
    let start = words.windows(3).position(starts_row)?;
    let last_needed_column = header
        .iter()
        .rposition(|name| matches!(*name, "#wrong" | "error"))?;
    let cells = words[start..].get(..=last_needed_column)?;

    let mut bus_rates = Vec::new();
    let mut algorithm_rates = Vec::new();
    let mut checks = Vec::new();
    for (name, cell) in header.iter().zip(cells) {
        match (*name, finite(cell)) {
            ("busbw", number) => bus_rates.push(valid_rate(number)),
            ("algbw", number) => algorithm_rates.push(valid_rate(number)),
            ("#wrong" | "error", None) => checks.push(WrongValues::Unchecked),
            ("#wrong", Some(count)) => checks.push(WrongValues::Count(count)),
            ("error", Some(_)) => checks.push(WrongValues::Rounding),
            _ => {}
        }
    }
    Some(NcclRow {
        bytes: cells[0].parse().ok()?,
        busbw: bus_rates.try_into().ok()?,
        algbw: algorithm_rates.first().copied().unwrap_or(None),
        wrong: checks.try_into().ok()?,
    })
}

/// Whether these words are a row's first three: a size, a count, and a type such as `float`.
fn starts_row(words: &[&str]) -> bool {
    let [size, count, data_type] = words else {
        return false;
    };
    let is_type = TYPE_PREFIXES
        .iter()
        .any(|prefix| data_type.starts_with(prefix));
    size.parse::<u64>().is_ok() && count.parse::<u64>().is_ok() && is_type
}

fn valid_rate(number: Option<f64>) -> Option<GBps> {
    number.filter(|rate| *rate >= 0.0).map(GBps)
}

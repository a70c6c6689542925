//! nccl-tests. Its columns have changed over the years, so they are found from the header.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::excerpt;
use crate::model::units::{GBps, finite};

#[derive(Debug, Default)]
pub struct Log {
    /// More than one means that the processes ran alone.
    pub tables: usize,
    pub is_all_reduce: bool,
    pub ranks: Vec<Rank>,
    pub rows: Vec<Row>,
    /// From the footer, which a run that died never prints.
    pub out_of_bounds: Option<u64>,
    pub average: Option<f64>,
    pub uses_tcp: bool,
    pub network: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug)]
pub struct Rank {
    pub number: usize,
    pub host: String,
    pub gpu: String,
}

#[derive(Debug)]
pub struct Row {
    pub bytes: u64,
    /// Out of place, and then in place. None where a figure is no number.
    pub busbw: [Option<GBps>; 2],
    pub algbw: Option<GBps>,
    pub wrong: [Wrong; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrong {
    Unchecked,
    Count(f64),
    /// Before 2.13 the column is a rounding error, and only the footer counts wrong values.
    Rounding,
}

impl Row {
    /// The slower of the two, since a buyer may rely on either.
    pub fn slower(&self) -> Option<GBps> {
        Some(GBps(self.busbw[0]?.0.min(self.busbw[1]?.0)))
    }

    /// In an all-reduce over n ranks, busbw is algbw times 2(n-1)/n.
    pub fn fits(&self, ranks: usize) -> bool {
        let factor = 2.0 * (ranks as f64 - 1.0) / ranks as f64;
        self.algbw
            .zip(self.busbw[0])
            .is_some_and(|(alg, bus)| (alg.0 * factor - bus.0).abs() <= 0.02 + bus.0 * 0.005)
    }
}

pub fn parse(text: &str) -> Option<Log> {
    static RANK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Rank +(\d+) .*?Pid +\d+ on +(\S+) +device +\d+ +\[[^\]]*\] *(.*)")
            .expect("the pattern is fixed")
    });
    let (mut log, mut header) = (
        Log {
            is_all_reduce: true,
            ..Log::default()
        },
        Vec::new(),
    );
    for line in text.lines() {
        let line = line.split_once("<stdout>:").map_or(line, |(_, rest)| rest);
        let words: Vec<&str> = line.split_whitespace().collect();
        let after = |label: &str| {
            line.split_once(label)?
                .1
                .trim_start_matches([' ', ':'])
                .split_whitespace()
                .next()
        };
        if let Some(size) = words
            .iter()
            .position(|word| *word == "size")
            .filter(|_| words.contains(&"busbw"))
        {
            header = words[size..].to_vec();
            log.tables += 1;
            log.is_all_reduce &= header.contains(&"redop");
        } else if let Some(found) = RANK.captures(line) {
            log.ranks.push(Rank {
                number: found[1].parse().ok()?,
                host: found[2].into(),
                gpu: found[3].trim().into(),
            });
        } else if let Some(name) = after("Collective test starting") {
            log.is_all_reduce &= name.starts_with("all_reduce");
        } else if let Some(count) = after("Out of bounds values") {
            log.out_of_bounds = count.parse().ok().max(log.out_of_bounds);
        } else if let Some(average) = after("Avg bus bandwidth") {
            log.average = finite(average);
        } else if let Some(network) = after("Using network") {
            log.uses_tcp |= network == "Socket";
            log.network = Some(network.into());
        } else if ["Test NCCL failure", "Test CUDA failure", "Test timeout"]
            .iter()
            .any(|sign| line.contains(sign))
        {
            log.error.get_or_insert_with(|| excerpt(line));
        } else {
            log.rows.extend(row(&header, &words));
        }
    }
    (log.tables > 0 || log.error.is_some() || !log.ranks.is_empty()).then_some(log)
}

/// A launcher or a timestamp may put words before a row, so it is placed by its type, such as `float`.
fn row(header: &[&str], words: &[&str]) -> Option<Row> {
    let is_count = |word: &str| word.parse::<u64>().is_ok();
    let is_type = |word: &str| {
        ["float", "double", "half", "bfloat", "int", "uint", "f8"]
            .iter()
            .any(|name| word.starts_with(name))
    };
    let start = words
        .windows(3)
        .position(|three| is_count(three[0]) && is_count(three[1]) && is_type(three[2]))?;
    let cells = words[start..].get(
        ..header
            .iter()
            .rposition(|name| matches!(*name, "#wrong" | "error"))?
            + 1,
    )?;
    let column = |name: &'static str| {
        header
            .iter()
            .zip(cells)
            .filter(move |(title, _)| **title == name)
            .map(|(_, cell)| *cell)
    };
    let rate = |cell: &str| finite(cell).filter(|rate| *rate >= 0.0).map(GBps);
    let counted = column("#wrong").map(|cell| finite(cell).map_or(Wrong::Unchecked, Wrong::Count));
    let rounded =
        column("error").map(|cell| finite(cell).map_or(Wrong::Unchecked, |_| Wrong::Rounding));
    Some(Row {
        bytes: cells[0].parse().ok()?,
        busbw: column("busbw")
            .map(rate)
            .collect::<Vec<_>>()
            .try_into()
            .ok()?,
        algbw: column("algbw").next().and_then(rate),
        wrong: counted.chain(rounded).collect::<Vec<_>>().try_into().ok()?,
    })
}

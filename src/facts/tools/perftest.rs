//! Parses the output of perftest's RDMA benchmarks, `ib_write_bw` and `ib_write_lat`.
//!
//! Each prints a table whose header starts with `#bytes`, with a row for each message size.

use crate::model::units::{Gbps, Micros, finite};

/// The column of a bandwidth table that holds the average, counted from 0.
const AVERAGE_BANDWIDTH_COLUMN: usize = 3;

/// One MiB/s, in Gb/s.
const MIB_PER_SECOND_IN_GBPS: f64 = 8.0 * 1024.0 * 1024.0 / 1e9;

/// The LID that a port prints if it has none, as on Ethernet.
const NO_LID: &str = "0000";

/// What one run of a perftest program printed.
#[derive(Debug, Default)]
pub struct PerftestResults {
    /// Each message size in bytes, with its average bandwidth.
    pub bandwidth: Vec<(u64, Gbps)>,
    /// Each message size in bytes, with its average latency.
    pub latency: Vec<(u64, Micros)>,
    /// Whether both ends were the same port, so that no cable was tested.
    pub is_loopback: bool,
}

/// The kind of table that is being read.
#[derive(Clone, Copy)]
enum Table {
    Bandwidth {
        /// The size of the table's unit, in Gb/s.
        unit_in_gbps: f64,
    },
    Latency {
        /// The column that holds the average, counted from 0.
        column: usize,
    },
}

/// Parses the output of a perftest program. `None` if it is not that, or has an unknown table.
pub fn parse(text: &str) -> Option<PerftestResults> {
    let mut results = PerftestResults {
        is_loopback: is_loopback(text),
        ..PerftestResults::default()
    };
    let mut table = None;
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let Some(first_word) = words.first() else {
            continue;
        };
        if *first_word == "#bytes" {
            table = Some(parse_header(line, &words)?);
        } else if let Some(table) = table
            && let Ok(bytes) = first_word.parse()
        {
            results.add_row(table, bytes, &words);
        }
    }
    // A run that failed before its table still prints its title.
    if table.is_none() && !text.contains("RDMA_Write") {
        return None;
    }
    Some(results)
}

fn parse_header(line: &str, words: &[&str]) -> Option<Table> {
    if line.contains("average[Gb/sec]") {
        return Some(Table::Bandwidth { unit_in_gbps: 1.0 });
    }
    // Old versions label the column MB, but have always meant MiB.
    if line.contains("average[MB/sec]") || line.contains("average[MiB/sec]") {
        return Some(Table::Bandwidth {
            unit_in_gbps: MIB_PER_SECOND_IN_GBPS,
        });
    }
    let column = words.iter().position(|word| *word == "t_avg[usec]")?;
    Some(Table::Latency { column })
}

impl PerftestResults {
    fn add_row(&mut self, table: Table, bytes: u64, cells: &[&str]) {
        match table {
            Table::Bandwidth { unit_in_gbps } => {
                if let Some(rate) = complete_figure(cells, AVERAGE_BANDWIDTH_COLUMN) {
                    self.bandwidth.push((bytes, Gbps(rate * unit_in_gbps)));
                }
            }
            Table::Latency { column } => {
                if let Some(time) = complete_figure(cells, column) {
                    self.latency.push((bytes, Micros(time)));
                }
            }
        }
    }
}

/// The number in a column. Another column must follow it, or its digits may have been cut short.
fn complete_figure(cells: &[&str], column: usize) -> Option<f64> {
    if cells.len() <= column + 1 {
        return None;
    }
    finite(cells[column])
}

/// Whether both ends have the same LID, which is a port's address in an InfiniBand fabric.
fn is_loopback(text: &str) -> bool {
    let lid_after = |label: &str| {
        let (_, rest) = text.split_once(label)?;
        rest.split_whitespace().next()
    };
    match lid_after("local address: LID") {
        None | Some(NO_LID) => false,
        local => local == lid_after("remote address: LID"),
    }
}

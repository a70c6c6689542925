//! perftest's `ib_write_bw` and `ib_write_lat`.

use crate::model::units::{Gbps, Micros, finite};

#[derive(Debug, Default)]
pub struct Results {
    /// The average at each message size.
    pub bandwidth: Vec<(u64, Gbps)>,
    pub latency: Vec<(u64, Micros)>,
    /// Both ends were one port, so no cable was tested.
    pub is_loopback: bool,
}

enum Table {
    /// With what one unit is in Gb/s.
    Bandwidth(f64),
    Latency {
        column: usize,
    },
}

pub fn parse(text: &str) -> Option<Results> {
    let (mut results, mut table) = (Results::default(), None);
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if words.first() == Some(&"#bytes") {
            table = Some(header(line, &words)?);
        } else if let Some((bytes, table)) = words
            .first()
            .and_then(|first| first.parse().ok())
            .zip(table.as_ref())
        {
            // A later column must be there too, or the figure may have been cut in half.
            let figure = |column: usize| words.get(column + 1).and(finite(words.get(column)?));
            match *table {
                Table::Bandwidth(worth) => results
                    .bandwidth
                    .extend(figure(3).map(|rate| (bytes, Gbps(rate * worth)))),
                Table::Latency { column } => results
                    .latency
                    .extend(figure(column).map(|time| (bytes, Micros(time)))),
            }
        }
    }
    let lid = |side: &str| {
        text.split_once(side)
            .and_then(|(_, rest)| rest.split_whitespace().next())
    };
    let (local, remote) = (lid("local address: LID"), lid("remote address: LID"));
    results.is_loopback = local.is_some_and(|lid| lid != "0000") && local == remote;
    (table.is_some() || text.contains("RDMA_Write")).then_some(results)
}

fn header(line: &str, words: &[&str]) -> Option<Table> {
    if line.contains("average[Gb/sec]") {
        Some(Table::Bandwidth(1.0))
    } else if line.contains("average[MB/sec]") || line.contains("average[MiB/sec]") {
        // The old label said MB, and always meant MiB.
        Some(Table::Bandwidth(f64::from(8 << 20) / 1e9))
    } else {
        words
            .iter()
            .position(|word| *word == "t_avg[usec]")
            .map(|column| Table::Latency { column })
    }
}

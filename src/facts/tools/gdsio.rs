//! Parses the output of gdsio, the benchmark of GPUDirect Storage, which prints one line for a run.
//!
//! ```text
//! IoType: READ XferType: GPUD Threads: 8 DataSetSize: 9437184/8388608(KiB) IOSize: 1024(KiB) Throughput: 9.0 GiB/sec, Avg_Latency: 868.1 usecs ops: 9216 total_time 1.0 secs
//! ```
//!
//! `GPUD` says only what gdsio asked for. The cuFile library may still copy the data through the
//! host's memory, which it calls compatibility mode. So this also reads the library's settings as
//! `gdscheck -p` prints them, the lines of its log, and the headings that `engine/node_gds.sh` adds.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::direction::Direction;
use crate::model::text::excerpt;
use crate::model::units::{GB_IN_A_GIB, GBps, Seconds, finite};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^IoType: (?:RAND)?(READ|WRITE) XferType: (\w+) Threads: \d+ (?:IoDepth: \d+ )?",
        r"DataSetSize: (\d+)/\d+\(KiB\) IOSize: \S+ Throughput: (\S+) GiB/sec, ",
        r"Avg_Latency: \S+ usecs ops: -?\d+ total_time (\S+) secs$",
    ))
});
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?:properties|fs)\.[\w.]+|file system) ?: (.*)"));
static GPU_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^gdsio on GPU (\d+)$"));

/// The patterns of the lines that report each kind of trouble. The first that matches counts.
static TROUBLE: LazyLock<[(Trouble, Regex); 4]> = LazyLock::new(|| {
    let fallback = "compat mode enabled|running in compatible mode|into compatible mode";
    let not_set_up = concat!(
        r"not supported on current|driver (?:is )?not loaded|disabled by config|not registered",
        r"|verification error|driver open error|file register error|compat mode off error",
    );
    let failed_io = r"(?i)\bio failed|failed io|Error in IO|verification failed|failed to submit";
    [
        (Trouble::Fallback, pattern(fallback)),
        (Trouble::NotSetUp, pattern(not_set_up)),
        (Trouble::FailedIo, pattern(failed_io)),
        (Trouble::Other, pattern(r"(?i)error|fail|^IoType:")),
    ]
});

/// What one or more runs of gdsio printed.
#[derive(Debug)]
pub struct GdsOutput {
    /// The first has whatever came before any GPU's heading.
    pub sections: Vec<Section>,
    /// Every value that each of cuFile's settings was seen to have.
    settings: HashMap<String, IndexSet<String>>,
}

/// The lines under one heading.
#[derive(Debug, Default)]
pub struct Section {
    pub gpu: Option<usize>,
    pub results: Vec<GdsResult>,
    pub trouble: IndexSet<(Trouble, String)>,
}

/// What a line can report, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Trouble {
    /// cuFile copied the data through the host's memory.
    Fallback,
    /// The driver, the file system or the GPU does not offer GPUDirect Storage.
    NotSetUp,
    FailedIo,
    /// Any other error, or a result that cannot be read.
    Other,
}

/// The result of one run.
#[derive(Debug)]
pub struct GdsResult {
    pub direction: Direction,
    /// The path that it asked for, such as `GPUD` or `CPUONLY`.
    pub transfer: String,
    pub rate: GBps,
    pub time: Seconds,
}

impl GdsResult {
    /// Whether it asked for plain GPUDirect Storage. cuFile's batches and streams may go through
    /// the host whatever its settings say, and the other types always do.
    pub fn is_direct(&self) -> bool {
        self.transfer == "GPUD"
    }
}

/// Parses the output of gdsio. `None` if the text has no sign of it.
pub fn parse(text: &str) -> Option<GdsOutput> {
    let mut settings: HashMap<String, IndexSet<String>> = HashMap::new();
    let mut sections = Vec::new();
    let mut section = Section::default();
    for line in text.lines().map(str::trim) {
        if let Some(heading) = GPU_HEADING.captures(line) {
            sections.push(std::mem::take(&mut section));
            section.gpu = heading[1].parse().ok();
        } else if let Some(setting) = SETTING.captures(line) {
            let values = settings.entry(setting[1].into()).or_default();
            values.insert(excerpt(&setting[2]));
        } else if let Some(result) = parse_result(line) {
            section.results.push(result);
        } else if let Some((kind, _)) = TROUBLE.iter().find(|(_, sign)| sign.is_match(line)) {
            section.trouble.insert((*kind, excerpt(line)));
        }
    }
    sections.push(section);
    let signs = ["XferType:", "_compat_mode", "gdsio on GPU"];
    let is_gdsio = signs.iter().any(|sign| text.contains(sign));
    is_gdsio.then_some(GdsOutput { sections, settings })
}

fn parse_result(line: &str) -> Option<GdsResult> {
    let (_, [direction, transfer, kibibytes, rate, time]) = RESULT.captures(line)?.extract();
    let positive = |text| finite(text).filter(|number| *number > 0.0);
    positive(kibibytes)?;
    Some(GdsResult {
        direction: match direction {
            "READ" => Direction::Read,
            _ => Direction::Write,
        },
        transfer: excerpt(transfer),
        rate: GBps(positive(rate)? * GB_IN_A_GIB),
        time: Seconds(positive(time)?),
    })
}

impl GdsOutput {
    /// Whether gdscheck showed that compatibility mode was off.
    pub fn shows_fallback_off(&self) -> bool {
        let mut values = self.values("properties.use_compat_mode").peekable();
        values.peek().is_some() && values.all(|value| value == "false")
    }

    /// A setting that sends data through the host even while compatibility mode is off.
    pub fn setting_that_falls_back(&self, direction: Direction) -> Option<String> {
        let mut harmful = vec![
            ("properties.force_compat_mode", "true"),
            ("properties.rdma_dynamic_routing_order", "SYS_MEM"),
        ];
        if direction == Direction::Write {
            harmful.push(("properties.gds_rdma_write_support", "false"));
            if self.has("file system", "weka") {
                harmful.push(("fs.weka.rdma_write_support", "false"));
            }
            if self.has("file system", "gpfs") {
                harmful.push(("fs.gpfs.gds_write_support", "false"));
            }
        }
        let mut in_force = harmful.iter().filter(|(key, value)| self.has(key, value));
        if let Some((key, value)) = in_force.next() {
            return Some(format!("{key} is {value}"));
        }
        // Transfers up to this size are always copied.
        let keys = self.settings.keys();
        let thresholds = keys.filter(|key| key.ends_with("posix_gds_min_kb"));
        let raised = thresholds.filter(|key| self.values(key).any(|value| value != "0"));
        raised.min().map(|key| format!("{key} is not 0"))
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &String> {
        self.settings.get(key).into_iter().flatten()
    }

    fn has(&self, key: &str, start: &str) -> bool {
        self.values(key).any(|value| value.starts_with(start))
    }
}

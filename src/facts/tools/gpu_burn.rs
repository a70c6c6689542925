//! gpu-burn, which exits 0 even when a GPU is faulty, and dcgmproftester.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::units::{Celsius, Gflops, finite};

#[derive(Debug, Default)]
pub struct Burn {
    /// From the latest progress line.
    pub gpus: Vec<Progress>,
    pub hottest: Option<Celsius>,
    /// How many the summary says it tested. None if it never got that far.
    pub tested: Option<usize>,
    /// From the summary: each GPU's number, and whether it was OK.
    pub verdicts: Vec<(usize, bool)>,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub rate: Option<Gflops>,
    /// At any time: the count starts again at each summary.
    pub had_errors: bool,
    pub died: bool,
    /// None if the latest line's count of work, or its per cent, could not be read.
    latest: Option<Count>,
    /// The line on which that count last changed, and how often it has.
    advance: Count,
    steps: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    percent: f64,
    processed: f64,
}

/// A sound GPU's count grows at an even pace. In a soak, a line is kept for each per cent.
const MOST_STEPS_MISSED: f64 = 4.0;

impl Progress {
    /// gpu-burn goes on printing the last rate of a worker that has hung, and calls it OK at the end.
    pub fn has_hung(&self) -> Option<bool> {
        let step = (self.advance.percent / f64::from(self.steps.max(1))).max(1.0);
        Some(self.latest?.percent - self.advance.percent > MOST_STEPS_MISSED * step)
    }
}

pub fn parse(text: &str) -> Option<Burn> {
    let mut burn = Burn::default();
    for line in text.split(['\n', '\r']).map(str::trim) {
        if let Some((start, rest)) = line.split_once("proc'd:") {
            let percent = start.split_whitespace().next_back().and_then(|word| finite(word.strip_suffix('%')?));
            progress(&mut burn, percent, rest);
        } else if let Some(count) = line.strip_prefix("Tested ").and_then(|rest| rest.strip_suffix(" GPUs:")) {
            burn.tested = count.parse().ok();
        } else if let Some((number, verdict @ ("OK" | "FAULTY"))) =
            line.strip_prefix("GPU ").and_then(|rest| rest.split_once(": "))
        {
            burn.verdicts.push((number.parse().ok()?, verdict == "OK"));
        }
    }
    (burn.tested.is_some() || !burn.gpus.is_empty()).then_some(burn)
}

/// A line that was cut short is passed over.
fn progress(burn: &mut Burn, percent: Option<f64>, line: &str) -> Option<()> {
    let (rates, rest) = line.split_once("errors:")?;
    let (errors, temperatures) = rest.split_once("temps:")?;
    for (index, (rate, errors)) in rates.split(" - ").zip(errors.split("- ")).enumerate() {
        if burn.gpus.len() <= index {
            burn.gpus.push(Progress::default());
        }
        let gpu = &mut burn.gpus[index];
        gpu.rate = rate.split_once('(').and_then(|(_, rest)| finite(rest.split(' ').next()?)).map(Gflops);
        let processed = rate.split_whitespace().next().and_then(finite);
        gpu.latest = percent.zip(processed).map(|(percent, processed)| Count { percent, processed });
        if let Some(count) = gpu.latest.filter(|count| gpu.steps == 0 || count.processed != gpu.advance.processed) {
            (gpu.advance, gpu.steps) = (count, gpu.steps.saturating_add(1));
        }
        gpu.had_errors |= errors.split_whitespace().next() != Some("0") || errors.contains("WARNING");
        gpu.died |= errors.contains("DIED");
    }
    let degrees = temperatures.split_whitespace().filter_map(finite).chain(burn.hottest.map(|hottest| hottest.0));
    burn.hottest = degrees.reduce(f64::max).map(Celsius);
    Some(())
}

/// Whether dcgmproftester reported any work at all. Its lines differ by version.
pub fn proftester_worked(text: &str) -> bool {
    static RATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)([\d.]+(?:e[+-]?\d+)?) *gflops").expect("the pattern is fixed"));
    RATE.captures_iter(text).any(|found| finite(&found[1]) > Some(0.0))
}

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
    /// The line on which that count last changed.
    advance: Option<Count>,
    /// The per cent at which it first showed work, and how often it has changed since.
    began: Option<f64>,
    steps: u32,
}

#[derive(Clone, Copy, Debug)]
struct Count {
    percent: f64,
    processed: f64,
}

/// A sound GPU's count grows at an even pace. In a soak, a line is kept for each per cent.
const MOST_STEPS_MISSED: f64 = 4.0;

impl Burn {
    /// gpu-burn goes on printing the last rate of a worker that has hung, and calls it OK at the end.
    pub fn has_hung(&self, gpu: usize) -> Option<bool> {
        let gpu = self.gpus.get(gpu)?;
        let still_for = gpu.latest?.percent - gpu.advance?.percent;
        if still_for <= MOST_STEPS_MISSED {
            return Some(false);
        }
        Some(still_for > MOST_STEPS_MISSED * self.step()?)
    }

    /// The per cent of the run that the busiest GPU takes for a step. None if no count was seen to grow.
    fn step(&self) -> Option<f64> {
        let busiest = self
            .gpus
            .iter()
            .filter(|gpu| gpu.steps > 0)
            .max_by_key(|gpu| gpu.steps)?;
        Some((busiest.advance?.percent - busiest.began?) / f64::from(busiest.steps))
    }
}

impl Progress {
    fn count(&mut self, count: Count) {
        if self
            .advance
            .is_none_or(|advance| advance.processed != count.processed)
        {
            self.steps = self.steps.saturating_add(self.began.is_some().into());
            self.began = self
                .began
                .or((count.processed > 0.0).then_some(count.percent));
            self.advance = Some(count);
        }
    }
}

pub fn parse(text: &str) -> Option<Burn> {
    let mut burn = Burn::default();
    for line in text.split(['\n', '\r']).map(str::trim) {
        if let Some((start, rest)) = line.split_once("proc'd:") {
            let percent = start
                .split_whitespace()
                .next_back()
                .and_then(|word| finite(word.strip_suffix('%')?));
            progress(&mut burn, percent, rest);
        } else if let Some(count) = line
            .strip_prefix("Tested ")
            .and_then(|rest| rest.strip_suffix(" GPUs:"))
        {
            burn.tested = count.parse().ok();
        } else if let Some((number, verdict @ ("OK" | "FAULTY"))) = line
            .strip_prefix("GPU ")
            .and_then(|rest| rest.split_once(": "))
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
        gpu.rate = rate
            .split_once('(')
            .and_then(|(_, rest)| finite(rest.split(' ').next()?))
            .map(Gflops);
        let processed = rate.split_whitespace().next().and_then(finite);
        gpu.latest = percent
            .zip(processed)
            .map(|(percent, processed)| Count { percent, processed });
        if let Some(count) = gpu.latest {
            gpu.count(count);
        }
        gpu.had_errors |=
            errors.split_whitespace().next() != Some("0") || errors.contains("WARNING");
        gpu.died |= errors.contains("DIED");
    }
    let degrees = temperatures
        .split_whitespace()
        .filter_map(finite)
        .chain(burn.hottest.map(|hottest| hottest.0));
    burn.hottest = degrees.reduce(f64::max).map(Celsius);
    Some(())
}

/// Whether dcgmproftester reported any work at all. Its lines differ by version.
pub fn proftester_worked(text: &str) -> bool {
    static RATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)([\d.]+(?:e[+-]?\d+)?) *gflops").expect("the pattern is fixed")
    });
    RATE.captures_iter(text)
        .any(|found| finite(&found[1]) > Some(0.0))
}

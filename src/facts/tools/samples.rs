//! Parses the GPU samples that are taken during a soak.
//!
//! The supervisor on the node, `node.sh`, reduces nvidia-smi's XML to one line for each GPU:
//! `UPTIME GPU tag=value ...`. Spaces in a value become underscores, as in `temp=61_C`.

use crate::model::units::finite;

/// One GPU at one moment. A value is `None` if it was N/A, or could not be read.
#[derive(Clone, Debug, Default)]
pub struct GpuSample {
    /// The host's uptime when the sample was taken.
    pub seconds: f64,
    /// The GPU's index.
    pub gpu: usize,
    /// Its temperature.
    pub celsius: Option<f64>,
    /// How many degrees hotter it can get before it slows itself.
    pub margin: Option<f64>,
    /// The percentage of the time for which it was busy.
    pub utilisation: Option<f64>,
    /// The clock of its streaming multiprocessors.
    pub megahertz: Option<f64>,
    /// The power that it draws.
    pub watts: Option<f64>,
    /// The active reasons for a slowdown. `None` if it reports on no reason, active or not.
    pub slowed_by: Option<Vec<String>>,
    /// The driver's own total of the time for which the GPU was slowed, if it keeps one.
    pub slowed_seconds: Option<f64>,
}

/// The samples in the text. Any line that is not a sample is ignored.
pub fn parse(text: &str) -> Vec<GpuSample> {
    text.lines().filter_map(parse_line).collect()
}

/// The samples of the last moment in the text.
pub fn latest(text: &str) -> Vec<GpuSample> {
    let mut backwards = text.lines().rev().filter_map(parse_line).peekable();
    let moment = backwards.peek().map(|last| last.seconds);
    let of_moment = backwards.take_while(|sample| Some(sample.seconds) == moment);
    of_moment.collect()
}

fn parse_line(line: &str) -> Option<GpuSample> {
    // A day's soak has 70,000 lines, and a set of characters is the quicker way to split short ones.
    let mut words = line.split([' ']);
    let mut sample = GpuSample {
        seconds: finite(words.next()?)?,
        gpu: words.next()?.parse().ok()?,
        ..GpuSample::default()
    };
    let mut slowdown_celsius = None;
    for (tag, value) in words.filter_map(|word| word.split_once(['='])) {
        let number = || value.split(['_']).next().and_then(finite);
        match tag {
            "temp" => sample.celsius = number(),
            "temp_tlimit" => sample.margin = number(),
            "temp_slow_threshold" => slowdown_celsius = number(),
            "util" => sample.utilisation = number(),
            "sm_clock" => sample.megahertz = number(),
            "power" => sample.watts = number(),
            "slowed_us" => sample.slowed_seconds = number().map(|micros| micros / 1e6),
            reason if matches!(value, "Active" | "Not_Active") => {
                let active_reasons = sample.slowed_by.get_or_insert_default();
                if value == "Active" {
                    active_reasons.push(reason.into());
                }
            }
            _ => {}
        }
    }
    // GPUs before Hopper give the temperature at which they slow down, and not a margin.
    if sample.margin.is_none()
        && let Some(limit) = slowdown_celsius
        && let Some(celsius) = sample.celsius
    {
        sample.margin = Some(limit - celsius);
    }
    Some(sample)
}

//! The soak's samples. `node.sh` prints `UPTIME GPU tag=value ...` from nvidia-smi's XML.

use crate::model::units::finite;

/// One GPU at one moment. None is N/A, or a value that could not be read.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub seconds: f64,
    pub gpu: usize,
    pub celsius: Option<f64>,
    /// Degrees left before the GPU slows itself.
    pub margin: Option<f64>,
    pub utilisation: Option<f64>,
    pub megahertz: Option<f64>,
    pub watts: Option<f64>,
    /// The active reasons for a slowdown.
    pub slowed_by: Option<Vec<String>>,
    /// The driver's own count of slowed time, where it keeps one.
    pub slowed_seconds: Option<f64>,
}

pub fn parse(text: &str) -> Vec<Sample> {
    text.lines().filter_map(sample).collect()
}

fn sample(line: &str) -> Option<Sample> {
    let mut words = line.split(' ');
    let mut sample = Sample {
        seconds: finite(words.next()?)?,
        gpu: words.next()?.parse().ok()?,
        ..Sample::default()
    };
    let mut threshold = None;
    for (tag, value) in words.filter_map(|word| word.split_once('=')) {
        let number = value.split('_').next().and_then(finite);
        match (tag, value) {
            ("temp", _) => sample.celsius = number,
            ("temp_tlimit", _) => sample.margin = number,
            ("temp_slow_threshold", _) => threshold = number,
            ("util", _) => sample.utilisation = number,
            ("sm_clock", _) => sample.megahertz = number,
            ("power", _) => sample.watts = number,
            ("slowed_us", _) => sample.slowed_seconds = number.map(|micros| micros / 1e6),
            (_, "Active") => sample.slowed_by.get_or_insert_default().push(tag.into()),
            (_, "Not_Active") => _ = sample.slowed_by.get_or_insert_default(),
            _ => {}
        }
    }
    // Before Hopper, the limit is given as a temperature.
    sample.margin = sample.margin.or(threshold
        .zip(sample.celsius)
        .map(|(limit, now)| limit - now));
    Some(sample)
}

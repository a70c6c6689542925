//! What the acceptance tools print. A parser returns None for text that is not its tool's.

pub mod dcgm;
pub mod fio;
pub mod gpu_burn;
pub mod nccl;
pub mod perftest;
pub mod samples;

use serde_json::Value;

/// The first JSON object that starts a line. These tools print notes and errors ahead of it.
fn json_in(text: &str) -> Option<Value> {
    let starts = text.match_indices('{').map(|(at, _)| at).filter(|at| {
        text[..*at].trim_end_matches(' ').ends_with('\n') || text[..*at].trim().is_empty()
    });
    let start = starts.into_iter().next()?;
    serde_json::Deserializer::from_str(&text[start..])
        .into_iter()
        .next()?
        .ok()
}

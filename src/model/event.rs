//! What a run tells whoever is watching. Workers never print.

use std::time::Duration;

use super::evidence::{Failure, Via};
use super::finding::StageReport;
use super::name::Name;
use super::units::Seconds;

#[derive(Debug)]
pub enum Event {
    Started {
        devices: usize,
        visits: usize,
    },
    Visited {
        device: Name,
        via: Via,
        took: Duration,
        failure: Option<Failure>,
    },
    /// `left` is how long it and the stages after it should take.
    StageBegan {
        name: Name,
        number: usize,
        of: usize,
        left: Seconds,
    },
    StageEnded(StageReport),
    RoundBegan {
        trials: usize,
    },
    TrialEnded,
    /// The hottest of a node's GPUs, and the draw of them all.
    Sampled {
        device: Name,
        celsius: f64,
        watts: f64,
    },
    /// What is being done to a device, or what it shows meanwhile.
    Changing {
        device: Name,
        text: String,
        is_milestone: bool,
    },
    Note(String),
}

//! What a running command tells whoever shows its progress.
//!
//! Workers never print. They send events down one channel, and `cli/` turns those into text.

use std::time::Duration;

use super::evidence::{Failure, Via};
use super::finding::StageReport;
use super::name::Name;
use super::units::Seconds;

/// One piece of progress. Events are only shown, and never stored.
#[derive(Debug)]
pub enum Event {
    /// A reading of devices has begun. Each visit is to one device's BMC or to its host.
    Started { devices: usize, visits: usize },
    /// One visit has ended, and its evidence is saved.
    Visited {
        device: Name,
        via: Via,
        took: Duration,
        /// What ended the visit early, if anything did.
        failure: Option<Failure>,
    },
    /// An acceptance stage has begun.
    StageBegan {
        name: Name,
        /// Its place in the playbook, counted from 1.
        number: usize,
        /// How many stages the playbook has.
        of: usize,
        /// How long this stage and those after it should take.
        left: Seconds,
    },
    /// An acceptance stage has ended, and has been judged.
    StageEnded(StageReport),
    /// Some units of work have begun: a stage's trials or boots, or the devices of a change.
    RoundBegan { trials: usize },
    /// One of the round's units of work has ended.
    TrialEnded,
    /// A node's GPUs have been sampled during a soak.
    Sampled {
        device: Name,
        /// The temperature of its hottest GPU.
        celsius: f64,
        /// The draw of all its GPUs.
        watts: f64,
    },
    /// What is being done to a device, or what the device shows meanwhile.
    Changing {
        device: Name,
        text: String,
        /// Whether it deserves a line of its own, and not only a place in the status line.
        is_milestone: bool,
    },
    /// A sentence that the user should see at once.
    Note(String),
}

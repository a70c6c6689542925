//! What a run tells whoever is watching. Workers never print.

use std::time::Duration;

use super::evidence::{Failure, Via};
use super::name::Name;

#[derive(Debug)]
pub enum Event {
    Started { devices: usize, visits: usize },
    Visited { device: Name, via: Via, took: Duration, failure: Option<Failure> },
}

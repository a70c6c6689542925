//! Flashes that real BMCs make hard: their dialects, their limits, their tasks and activations.

mod activations;
mod captured;
mod dialects;
mod limits;
pub mod server;
mod tasks;

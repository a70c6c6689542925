//! Judges a rack's feeds from what its PDUs and shelves measured while the soak loaded all of it.
//!
//! `full_load.rs` finds the times at which every node of the rack was under load, and `meter.rs`
//! gathers one PDU's or shelf's readings from those times. `balance.rs` judges the phases, and
//! `feed_loss.rs` whether the rack would survive without one feed. `rack.rs` joins these up.

mod balance;
mod feed_loss;
mod full_load;
mod meter;
mod rack;

pub use self::rack::{judge, racks_to_load_again};

//! The `cooling` checks, which judge a CDU.
//!
//! `flow.rs` decides whether coolant is moving, which the guards ask too. `coolant.rs` has the
//! temperatures and the pressure, `pumps.rs` the pumps, and `health.rs` everything else.

mod coolant;
mod flow;
mod health;
mod pumps;
#[cfg(test)]
mod tests;
mod unit;

pub use self::coolant::{dew_point, pressure, rise, supply};
pub use self::flow::{circulation, flow};
pub use self::health::{health, leaks, reservoir};
pub use self::pumps::{pumps, redundancy};

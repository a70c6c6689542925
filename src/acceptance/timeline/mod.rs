//! Puts a rack's power and temperatures during a soak on one time axis, for the report to draw.
//!
//! The nodes' own samples arrive as `NodeLoad`s, and the rest comes from the watch on the BMCs.
//! Each series of readings is a `Trace` (`trace.rs`). `rack.rs` chooses the traces of one rack, and
//! combines them on the `Grid` of `grid.rs`. Only one rack's readings are in memory at a time.

mod grid;
mod rack;
#[cfg(test)]
mod tests;
mod trace;

pub(super) use self::rack::{NodeLoad, rack_timelines};
pub use self::rack::{RackTimeline, Signal, TimelineLine};
pub(super) use self::trace::Trace;

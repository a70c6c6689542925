//! Quantities that carry their unit, and limits on them.
//!
//! Each kind of [`Quantity`] is its own type, such as [`Watts`] or [`Celsius`], so that a power can
//! never be compared with a temperature. In an input file a quantity must be written with its unit,
//! as in `11 kW`. A [`Limit`] is a range or a bound on one kind, as in `18..27 C`.

mod limit;
mod quantity;
#[cfg(test)]
mod tests;

pub use self::limit::{Comparison, Limit};
pub use self::quantity::{
    Amps, BitErrorRate, Celsius, Decibels, GB_IN_A_GIB, GBps, Gbps, Gflops, GiB, Gigabytes,
    Kilopascals, LitresPerMinute, Micros, Number, Percent, Quantity, Seconds, Volts, Watts, finite,
};

//! A model of what each host's network ports are cabled to. The `cabling` checks judge it.
//!
//! A [`Wire`] is one port of one host, with the neighbour that LLDP or the InfiniBand fabric shows
//! at its other end, and the end that the cabling plan gives it. `trace.rs` builds a host's wires
//! from its facts. [`Wiring`] holds the plan and every host's wires, so that a check can tell whose
//! port a misplaced cable is in. `port_names.rs` matches the many spellings of a switch port, and
//! `labels.rs` finds what is printed beside a host's port.

mod labels;
mod map;
mod port_names;
mod trace;
mod wire;

pub use self::map::Wiring;
pub use self::trace::{neighbour_of, trace_every_port};
pub use self::wire::{Wire, leaf_switches};

//! The `power` checks: the feeds that reach a rack, and the PDUs and shelves that distribute them.
//!
//! `health.rs`, `voltage.rs` and `circuits.rs` judge one PDU or shelf. `rack.rs` judges whether a
//! rack has all its feeds. What can be told only under load is in the soak's `feeds/`.

mod circuits;
mod health;
mod rack;
mod unit;
mod voltage;

pub use self::circuits::{breakers, load};
pub use self::health::health;
pub use self::rack::feeds;
pub use self::voltage::{has_dead_circuit, voltage};

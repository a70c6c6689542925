//! `bmc apply`: brings a BMC's NTP and syslog servers to its baseline.
//!
//! `goals` decides which servers to write, and refuses what the BMC cannot take. `write` builds the
//! PATCH from the dialect's description of the place. `progress` reads the servers and the clock
//! back, and says what is left for a reset or for a person. Accounts and protocols are never
//! written, since a mistake there locks everyone out.

pub mod goals;
pub mod progress;
pub mod write;

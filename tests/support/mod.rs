//! What the `cli` and `lab` tests share.
//!
//! A test makes a [`Site`], which is a temporary folder, and runs the binary there. A command that
//! has ended is a [`Ran`], and one that runs beside the test is a [`Daemon`]. The functions of
//! `reports` read the JSON that a command printed.

pub mod booting;
mod bundles;
mod checks;
mod ports;
mod process;
mod reports;
mod site;
pub mod tls;

#[allow(unused_imports, reason = "each test binary uses a part")]
pub use self::{bundles::Bundle, checks::*, ports::reserve_port, process::*, reports::*, site::*};

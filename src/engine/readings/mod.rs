//! Runs the site's command for a PDU or a CDU, on this machine, and keeps what it prints.
//!
//! `visit` prepares the command and makes the evidence, `process` runs it within its limits, and
//! `scrub` takes the secrets out of its output. `facts/bmc/equipment/printed/` parses that later.

mod process;
mod scrub;
mod visit;

pub use self::visit::visit;

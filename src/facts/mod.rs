//! Parsers: pure functions that turn saved evidence into facts.
//!
//! [`bmc::read`] turns a BMC's Redfish replies into [`bmc::BmcFacts`], and [`host::read`] turns the
//! output of a host's probes into [`host::HostFacts`]. [`tools`] parses what the acceptance test
//! programs print, and [`sent`] cleans and splits the files that people send to `inspect`.
//!
//! Nothing here judges a fact. A fact that could not be read is kept as an `Unread` with the
//! reason, so that a check reports it as unknown and never as a pass.

pub mod bmc;
pub mod host;
mod json;
pub mod placeholders;
pub mod sent;
pub mod tools;

pub use self::placeholders::real_serial;

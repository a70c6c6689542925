//! Tests the BMC parsers and checks on captures of real BMCs, with no network.
//!
//! The captures are in the folder that `BRINGUP_CORPUS` names. `capture` serves one, and
//! `transformation` changes it as it is served. The other files hold the tests.

mod alarms;
mod answers;
#[path = "capture_for_tests.rs"]
pub(super) mod capture;
mod feeds;
mod same_verdict;
mod settings;
mod transformation;

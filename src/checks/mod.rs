//! Preflight checks: pure functions from a device's facts and its baseline to findings.
//!
//! A device's saved evidence is first parsed into an [`Observed`]. The `PreflightJudge` pairs that
//! with the device's baseline and platform as a `Target`, and gives it to each [`Check`] in
//! [`CHECKS`]. A check returns findings. When a fact could not be read, the check passes the reason
//! on with `?`, and the result is one `unknown` finding. Findings that follow from another are then
//! folded under their cause, and `assemble_report` gives verdicts to devices, racks and the run.
//!
//! - `table.rs` lists every check, and is the place to start. `check.rs` defines its entries.
//! - `observed.rs`, `target.rs`, `fleet.rs` and `wiring/` are what a check is given.
//! - `gpu_form.rs` and `nvlink_layout.rs` work out what to expect of GPUs that no platform
//!   describes.
//! - `judged.rs` and `pins.rs` are the helpers with which a check builds its result.
//! - `selection.rs` works out which checks run, and what must be collected for them.
//! - `judge.rs`, `runner.rs`, `causes.rs`, `notes.rs` and `verdict.rs` run the checks and make the
//!   report.
//! - `locate/` says where the parts are that findings name.
//! - `lint/` judges input files instead of devices.
//! - Every other file holds the checks of one subject. A check's doc comment begins with its id.

mod bios;
mod bmc_settings;
mod cabling;
mod causes;
mod cdu;
mod check;
mod cooling;
mod event_log;
mod fabric;
mod facility;
mod feed;
mod firmware;
mod fleet;
mod gpu;
mod gpu_alike;
mod gpu_form;
mod gpu_health;
mod gpu_link;
mod gpu_wear;
mod hardware;
mod host;
mod identity;
mod imex_kubernetes;
mod judge;
mod judged;
mod leaks;
pub mod link_counters;
pub mod lint;
mod locate;
pub mod log_lines;
mod network;
mod not_offered;
mod notes;
mod nvlink;
mod nvlink_layout;
mod nvlink_nvlsm;
mod nvme;
mod observed;
mod other_parts;
mod pcie;
mod peers;
mod pins;
mod platform_ports;
mod port_state;
mod power;
mod reach;
mod runner;
mod selection;
mod software;
mod switch;
mod table;
mod target;
mod unmapped_ports;
mod verdict;
mod wiring;
pub mod xid;

#[cfg(test)]
mod bmc_tests;
#[cfg(test)]
pub mod corpus_tests;
#[cfg(test)]
#[path = "fake_host_for_tests.rs"]
pub mod fake_host;

pub use self::bios::names_setting;
pub use self::bmc_settings::{RESET_THE_BMC, account_problems, judge_servers, protocol_problems};
pub use self::cabling::judge_fabric;
pub use self::causes::fold_under_causes;
pub use self::cdu::circulation;
pub use self::check::Check;
pub use self::event_log::is_clock_right;
pub use self::facility::room_temperature;
pub use self::feed::has_dead_circuit;
pub use self::judge::{PreflightJudge, judge};
pub use self::judged::problems_or_summary;
pub use self::leaks::judge_leaks;
pub use self::locate::{
    PartTable, gpu_at, locate_findings, locate_shared_findings, missing_gpus, tray_slot,
};
pub use self::observed::{Observed, VisitResult};
pub use self::reach::connection_finding;
pub use self::runner::judge_alone;
pub use self::table::CHECKS;
pub use self::target::Target;
pub use self::verdict::assemble_report;
pub use self::wiring::{Wiring, leaf_switches, neighbour_of};

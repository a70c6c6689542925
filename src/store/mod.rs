//! Reads and writes the state folder, whose layout is in `docs/runs.md`. Rules that span runs are
//! in `history`.
//!
//! A [`Store`] is one side of the folder, real or simulated. It holds a [`RunFolder`] for each run,
//! a journal for each device, the [`Keyring`] of trusted keys, the [`Armings`] of nodes that await
//! an install, and the tags, waivers and notes. Every file is written whole or not at all, and a
//! [`Claim`] keeps two processes from working on the same run or device. [`record`] packs a run
//! into one signed file, and [`Passwords`] fetches passwords from where the inventory says they
//! are.

mod acknowledged;
mod annotations;
mod armings;
mod attempts;
mod attestations;
mod drift_reference;
mod file;
mod found_on;
mod hold;
mod journal;
mod keyring;
mod live;
mod lock;
mod new_password;
mod observe;
mod operator;
mod packed;
mod passwords;
mod problem_index;
mod prune;
pub mod record;
mod runs;
pub mod signature;
mod signings;
mod stage_files;
mod stages;
mod state;
mod summaries;

pub use self::armings::Armings;
pub use self::file::StoreError;
pub use self::keyring::{KeyRecord, Keyring};
pub use self::lock::Claim;
pub use self::new_password::create as create_password;
pub use self::operator::operator_name;
pub use self::passwords::Passwords;
pub use self::prune::{PruneBasis, Removal};
pub use self::runs::{RunFolder, latest_evidence, run_id};
pub use self::stages::{LOAD_ERROR_CHECKS, SURVEY_CHECKS};
pub use self::state::Store;
pub use self::summaries::{SummaryOf, program_stamp};

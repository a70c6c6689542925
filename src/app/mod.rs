//! One module for each job that bringup does. A job wires the engine to the store, applies the
//! rules of `history`, and returns a value for `cli` to print. Nothing here prints.
//!
//! A [`site::Site`] says where the inventory and the state folder are. A job that reaches devices
//! also takes a [`context::JobContext`], whose [`operator::Operator`] shows progress and asks for
//! consent. [`run_setup`] resolves a run's inputs. [`collect`] and [`accept`] save a run, which
//! [`judge`] turns into a [`judge::JudgedRun`]. [`change`], [`provision`] and [`inquire`] make a
//! [`visit::Visit`], which saves no run. The other jobs work offline, on saved runs or input files.

pub mod accept;
pub mod acknowledge;
mod annotations;
pub mod attest;
pub mod baseline;
mod batches;
pub mod bundle;
pub mod capture;
pub mod change;
pub mod collect;
pub mod context;
pub mod drift;
mod drift_history;
pub mod error;
pub mod export;
pub mod files;
pub mod finding_search;
pub mod image;
pub mod import;
pub mod init;
pub mod inquire;
pub mod inspect;
pub mod installs;
pub mod judge;
mod known_leaks;
pub mod lint;
pub mod notes;
pub mod operator;
pub mod password_rotation;
mod places;
pub mod platform;
pub mod provision;
pub mod prune;
pub mod records;
mod report_data;
mod requirement;
mod run_setup;
mod run_summaries;
pub mod runs;
mod saved_runs;
pub mod simulator;
pub mod site;
pub mod status;
mod summaries;
pub mod swap;
pub mod toolkit;
pub mod trust;
pub mod visit;
pub mod waive;
pub mod worklist;

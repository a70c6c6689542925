//! What a run is: its devices, its inputs and its selection of checks.
//!
//! A [`Run`] is built from the inventory before any device is contacted, and is saved as
//! `run.json` beside the evidence. It holds a copy of every input that judging needs, so an old
//! run can be judged again after the site's files have changed. Its [`Selection`] records the
//! `--via`, `--only` and `--skip` flags. An acceptance run also has an [`Acceptance`], with the
//! playbook and each [`Waiver`] that was in force.
//!
//! This folder does not know which checks exist. The methods of `Run` and `Selection` that need the
//! table of checks, including `Run::new` and `Selection::new`, are in `checks/selection.rs`.

mod acceptance;
mod bmc_settings;
mod definition;
mod exception;
mod paperwork;
mod rack_members;
mod selection;
mod signing;
#[cfg(test)]
mod tests;
mod waiver;

pub use self::acceptance::{Acceptance, EarlierFailure, SavedRequirement};
pub use self::definition::{InventorySlot, Run};
pub use self::rack_members::RackMembers;
pub use self::selection::Selection;
pub use self::signing::Signing;
pub use self::waiver::{Underlying, Waiver};
pub use crate::model::purpose::Purpose;

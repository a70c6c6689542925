//! Changes to devices, as values: what will be written, what refuses the write, and how its result
//! is recognised. Everything here is pure. `engine/change/` looks, sleeps, journals and sends.
//!
//! A [`ChangeRequest`] says what the user asked for. From one look at a device, a
//! [`DeviceSnapshot`], the planner makes a [`DevicePlan`]: a list of [`Step`]s, each a [`Goal`]
//! that the device can be seen to have reached and the [`Write`] that gets it there. A
//! [`ChangePlan`] holds the plans of all targets, and arranges them in waves. While the change
//! runs, a [`StepMachine`] decides after every look what the engine does next. Each device ends
//! with a [`ChangeOutcome`]. The [`journal`] keeps the goals and the writes, so that a later run
//! can carry on an unfinished change.
//!
//! The files form layers, and each uses only the layers above it in this list:
//!
//! 1. Values: `goal`, `intent`, `marks`, `known_bmc`, `note`, `outcome`, `progress`, `step`,
//!    `journal/`, `write_answer`.
//! 2. Inputs and plans: `request`, `snapshot`, `device_plan`, `change_plan`.
//! 3. Rules for one kind of change: `guards`, `neighbours`, `aliases`, `cooling`, `power`,
//!    `bios/`, `bmc_settings/`, `firmware/`, `provision/`.
//! 4. Rules for any goal: `questions` (what to ask the host), `writes` (what to send), `assess`
//!    (what the device shows), `silence` (what it means if the device shows nothing), `comeback`
//!    (what a restarted BMC must show again), `resume`.
//! 5. Drivers: `planner`, `waves/`, `observation`, `step_machine`.

pub mod aliases;
mod assess;
pub mod bios;
mod bmc_settings;
mod change_plan;
pub mod collection;
pub mod comeback;
pub mod cooling;
mod device_plan;
pub mod firmware;
mod goal;
mod guards;
mod intent;
pub mod journal;
pub mod known_bmc;
mod marks;
pub mod neighbours;
mod note;
mod observation;
mod outcome;
mod planner;
mod power;
mod progress;
pub mod provision;
mod questions;
mod request;
mod resume;
mod silence;
mod snapshot;
mod step;
mod step_machine;
pub mod toolkit;
mod waves;
mod write_answer;
mod writes;

#[cfg(test)]
mod aliases_tests;
#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod guards_tests;
#[cfg(test)]
mod step_machine_tests;

pub use self::change_plan::{ChangePlan, FabricFinding, UpdatedRack, WaveKind};
pub use self::device_plan::DevicePlan;
pub use self::goal::{BootSource, Goal};
pub use self::guards::{check_before_arming, check_guards};
pub use self::intent::{Intent, Overrides};
pub use self::marks::BmcMarks;
pub use self::observation::{Observation, is_transient};
pub use self::outcome::{ChangeOutcome, ChangeStatus};
pub use self::power::PowerStatus;
pub use self::progress::Progress;
pub use self::questions::{HostQuestions, LookPurpose};
pub use self::request::ChangeRequest;
pub use self::resume::{change_that_restarted_bmc, may_have_taken_bmc_away, password_was_sent};
pub use self::snapshot::{DeviceSnapshot, HostSnapshot, has_serial};
pub use self::step::{Step, Write};
pub use self::step_machine::{StepAction, StepMachine, StepResult};
pub use self::write_answer::{Circumstances, Hindrance, WriteAnswer, not_ready_limit};

//! The files that a site writes: inventories, baselines, playbooks, catalogues, images, delivery
//! sheets and cabling plans.
//!
//! A YAML file is first read into a [`source::Source`], and [`yaml`] parses that into a type which
//! mirrors the file. [`inventory`] then resolves ranges and defaults into one [`device::Device`]
//! for each machine, and loads the [`baseline`] that each device names. Spreadsheets are read by
//! [`sheet`], for [`import`] and [`cabling`].
//!
//! A mistake that stops the loading is a [`ConfigError`], which names the file, the line and the
//! remedy. `lint` and `import` report every mistake at once, as a list of [`problem::Problem`]s.
//!
//! Doc comments on types that derive `JsonSchema` are shown to users in their editors (see
//! [`schema`]), so notes for programmers on those types are plain `//` comments.

pub mod access;
pub mod baseline;
pub mod cabling;
pub mod catalogue;
pub mod definitions;
pub mod device;
mod error;
pub mod import;
pub mod inventory;
pub mod lint_check;
pub mod log_rules;
pub mod pin;
pub mod playbook;
pub mod ports;
pub mod problem;
pub mod provision;
pub mod readings_form;
#[cfg(test)]
mod round_trip_tests;
pub mod schema;
pub mod sheet;
pub mod source;
pub mod stage;
pub mod targets;
pub mod toolkit;
pub mod yaml;

pub use error::ConfigError;

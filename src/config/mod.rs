//! The files that a site writes: inventories, baselines, playbooks, catalogues and images.

pub mod access;
pub mod baseline;
pub mod catalogue;
pub mod device;
mod error;
pub mod inventory;
pub mod pin;
pub mod playbook;
pub mod ports;
pub mod provision;
pub mod source;
pub mod stage;
pub mod targets;
pub mod yaml;

pub use error::ConfigError;

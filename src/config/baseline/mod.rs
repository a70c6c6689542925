//! Baselines: what a good device looks like.
//!
//! A [`Baseline`] mirrors the YAML file, with one struct for each section. Every key but `schema`
//! is optional, and the checks compare a device with the keys that are set. A [`BaselineFile`] is a
//! validated baseline together with its text, which is what a run saves. `coverage` works out which
//! sections need the BMC and which need SSH, so that pins which cannot be checked are reported.
//! An [`Exception`] accepts a known problem, as far as its check's [`ExceptionScope`] allows.

mod bmc_settings;
mod coverage;
mod exception;
mod exception_scope;
mod file;
mod sections;

pub use self::bmc_settings::{AllowedAccounts, BmcPins, ProtocolPins};
pub use self::exception::{Exception, names_in};
pub use self::exception_scope::ExceptionScope;
pub use self::file::BaselineFile;
pub use self::sections::*;

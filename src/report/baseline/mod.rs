//! Drafts a baseline from what one good device showed, for `bringup baseline`.
//!
//! `pins.rs` turns the device's facts into the sections of a baseline, as JSON in which anything
//! that was not read is `null`. `document.rs` merges those sections and adds a heading, and
//! `yaml.rs` writes the result, leaving out whatever is `null` or empty.

mod bmc_settings;
mod document;
mod pins;
mod yaml;

pub use self::document::draft;

//! When `power on` last found a host to be on already.
//!
//! The journal has no entry for that, because nothing was changed. Without this file, `status`
//! would go on advising `power on` for a host that someone has switched on by hand.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::state::Store;
use crate::model::SCHEMA;
use crate::model::name::Name;

/// One device's file.
#[derive(Debug, Serialize, Deserialize)]
struct FoundOn {
    schema: u32,
    at: Timestamp,
}

impl Store {
    /// When `power on` last had nothing to do for the device.
    pub fn found_on(&self, device: &Name) -> Result<Option<Timestamp>> {
        let saved: Option<FoundOn> = file::read(&self.found_on_path(device))?;
        Ok(saved.map(|saved| saved.at))
    }

    /// Replaces what [`Self::found_on`] gives.
    pub fn save_found_on(&self, device: &Name, at: Timestamp) -> Result<()> {
        file::write(&self.found_on_path(device), &FoundOn { schema: SCHEMA, at })
    }

    fn found_on_path(&self, device: &Name) -> PathBuf {
        self.root.join(format!("found-on/{device}.json"))
    }
}

//! What a drift run compared each device with. It is saved so that the run can be judged again
//! from its own folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::packed;
use super::runs::RunFolder;
use crate::drift::DriftReference;
use crate::model::SCHEMA;
use crate::model::name::Name;

/// Saved after every device's reference, so its presence shows that the comparison was finished.
const COMPARISON_FILE: &str = "reference.json";

#[derive(Debug, Serialize, Deserialize)]
struct SavedComparison {
    schema: u32,
    /// The drift checks that were left out.
    skip: Vec<String>,
    /// The id of the run that was named with `--since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<String>,
}

/// One device's reference. `T` is a [`DriftReference`], borrowed for writing.
#[derive(Debug, Serialize, Deserialize)]
struct SavedReference<T> {
    schema: u32,
    before: T,
}

impl RunFolder {
    /// Whether this is a drift run that finished its comparison.
    pub fn has_drift_comparison(&self) -> bool {
        self.path.join(COMPARISON_FILE).exists()
    }

    /// Marks the comparison as finished. `skip` lists the drift checks that were left out, and
    /// `since` is the id of the run that the user named, if any.
    pub fn save_drift_comparison(&self, skip: &[String], since: Option<&str>) -> Result<()> {
        let saved = SavedComparison {
            schema: SCHEMA,
            skip: skip.into(),
            since: since.map(String::from),
        };
        file::write(&self.path.join(COMPARISON_FILE), &saved)
    }

    /// The drift checks that were left out. None if the comparison was never finished.
    pub fn skipped_drift_checks(&self) -> Result<Option<Vec<String>>> {
        let saved: Option<SavedComparison> = file::read(&self.path.join(COMPARISON_FILE))?;
        Ok(saved.map(|saved| saved.skip))
    }

    /// The id of the run that the user named for the comparison. None for any other kind of run.
    pub fn named_reference(&self) -> Result<Option<String>> {
        let saved: Option<SavedComparison> = file::read(&self.path.join(COMPARISON_FILE))?;
        Ok(saved.and_then(|saved| saved.since))
    }

    /// Whether this run has compared the device.
    pub fn has_drift_reference(&self, device: &Name) -> bool {
        packed::exists(&self.drift_reference_path(device))
    }

    /// Saves what a device was compared with.
    pub fn save_drift_reference(&self, device: &Name, before: &DriftReference) -> Result<()> {
        let saved = SavedReference {
            schema: SCHEMA,
            before,
        };
        packed::write(&self.drift_reference_path(device), &saved)
    }

    /// What a device was compared with, if that was saved.
    pub fn drift_reference(&self, device: &Name) -> Result<Option<DriftReference>> {
        let saved: Option<SavedReference<DriftReference>> =
            packed::read(&self.drift_reference_path(device))?;
        Ok(saved.map(|saved| saved.before))
    }

    fn drift_reference_path(&self, device: &Name) -> PathBuf {
        self.path.join(format!("reference/{device}.json"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::{any_text, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn round_trips(text in any_text()) {
            let since = Some(text.clone());
            assert_round_trip(&SavedComparison { schema: SCHEMA, skip: vec![text.clone()], since });
            let before = DriftReference { accepted_in: Some(text), ..DriftReference::default() };
            assert_round_trip(&SavedReference { schema: SCHEMA, before });
        }
    }
}

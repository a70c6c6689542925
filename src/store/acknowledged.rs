//! The BMC log entries that someone has read, and does not want to be warned of again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::state::Store;
use crate::model::SCHEMA;
use crate::model::name::Name;

/// One device's file.
#[derive(Debug, Serialize, Deserialize)]
struct Acknowledged {
    schema: u32,
    entries: BTreeSet<String>,
}

impl Store {
    /// The keys of the device's acknowledged log entries, as `LogEntry::key` makes them.
    pub fn acknowledged(&self, device: &Name) -> Result<BTreeSet<String>> {
        let saved: Option<Acknowledged> = file::read(&self.acknowledged_path(device))?;
        Ok(saved.map(|saved| saved.entries).unwrap_or_default())
    }

    /// Acknowledges log entries by their keys, and returns how many of them are new.
    pub fn acknowledge(
        &self,
        device: &Name,
        keys: impl IntoIterator<Item = String>,
    ) -> Result<usize> {
        let mut entries = self.acknowledged(device)?;
        let count_before = entries.len();
        entries.extend(keys);
        let added = entries.len() - count_before;
        if added > 0 {
            let saved = Acknowledged {
                schema: SCHEMA,
                entries,
            };
            file::write(&self.acknowledged_path(device), &saved)?;
        }
        Ok(added)
    }

    fn acknowledged_path(&self, device: &Name) -> PathBuf {
        self.root.join(format!("acknowledged/{device}.json"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::{any_text, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn round_trips(key in any_text()) {
            assert_round_trip(&Acknowledged { schema: SCHEMA, entries: [key].into() });
        }
    }
}

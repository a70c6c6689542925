//! Log entries that someone has read and does not want to hear of again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Store;
use super::file::{self, Result};
use crate::model::SCHEMA;
use crate::model::name::Name;

#[derive(Serialize, Deserialize)]
struct Acknowledged {
    schema: u32,
    entries: BTreeSet<String>,
}

impl Store {
    pub fn acknowledged(&self, device: &Name) -> Result<BTreeSet<String>> {
        Ok(file::read::<Acknowledged>(&self.acknowledged_path(device))?
            .map_or_else(BTreeSet::new, |file| file.entries))
    }

    /// Returns how many of them are new.
    pub fn acknowledge(
        &self,
        device: &Name,
        more: impl IntoIterator<Item = String>,
    ) -> Result<usize> {
        let mut entries = self.acknowledged(device)?;
        let added = more
            .into_iter()
            .filter(|entry| entries.insert(entry.clone()))
            .count();
        if added > 0 {
            file::write(
                &self.acknowledged_path(device),
                &Acknowledged {
                    schema: SCHEMA,
                    entries,
                },
            )?;
        }
        Ok(added)
    }

    fn acknowledged_path(&self, device: &Name) -> PathBuf {
        self.root.join(format!("acknowledged/{device}.json"))
    }
}

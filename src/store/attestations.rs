//! The state folder's list of what people have said about the items of checklists.
//!
//! Nothing in it is ever changed. A withdrawal is one more entry.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::state::Store;
use crate::model::SCHEMA;
use crate::model::checklist::Attestation;
use crate::run::RackMembers;

const FOLDER: &str = "attestations";

/// What one command recorded. It is one file, so that a crash leaves all of it or none.
#[derive(Serialize, Deserialize)]
struct Batch {
    schema: u32,
    /// What the racks were made of at the time.
    racks: RackMembers,
    attestations: Vec<Attestation>,
}

impl Store {
    /// Every attestation about `racks`, oldest first.
    pub fn attestations(&self, racks: &RackMembers) -> Result<Vec<Attestation>> {
        let batches: Vec<Batch> = file::read_all(&self.root.join(FOLDER))?;
        let mut all = Vec::new();
        for mut batch in batches {
            let is_own = |it: &Attestation| batch.racks.agree_on(racks, &it.rack);
            batch.attestations.retain(is_own);
            all.append(&mut batch.attestations);
        }
        Ok(all)
    }

    /// Saves new attestations about `racks` after all the others.
    ///
    /// Each file's name starts with the next number. The order therefore holds even if the clock has
    /// been set back, which could otherwise put a withdrawal before its confirmation.
    pub fn add_attestations(&self, racks: &RackMembers, new: &[Attestation]) -> Result<()> {
        let folder = self.root.join(FOLDER);
        let files = file::entries(&folder)?;
        let latest = files.iter().filter_map(|path| number_of(path)).max();
        let number = latest.unwrap_or(0).saturating_add(1);
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S-%9f");
        let name = format!("{number:08}-{time}-{}.json", std::process::id());
        let batch = Batch {
            schema: SCHEMA,
            racks: racks.clone(),
            attestations: new.to_vec(),
        };
        file::write(&folder.join(name), &batch)
    }
}

fn number_of(path: &Path) -> Option<u32> {
    let (number, _) = path.file_name()?.to_str()?.split_once('-')?;
    number.parse().ok()
}

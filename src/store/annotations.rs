//! The files that bear on runs from outside: tags, waivers, notes, and each device's known parts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::state::Store;
use crate::drift::PartHistory;
use crate::history::Note;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::run::Waiver;

/// A name that someone gave a run.
#[derive(Debug, Serialize, Deserialize)]
struct Tag {
    schema: u32,
    name: Name,
    run: String,
}

/// A waiver, with the file that holds it.
pub struct WaiverFile {
    pub waiver: Waiver,
    path: PathBuf,
}

impl WaiverFile {
    /// Marks the waiver as revoked at the time `at`. It stays on file.
    pub fn revoke(mut self, at: Timestamp) -> Result<()> {
        self.waiver.revoked = Some(at);
        file::write(&self.path, &self.waiver)
    }
}

impl Store {
    /// Gives the run with the id `run` a name, taking the name from any other run.
    pub fn tag(&self, name: &Name, run: &str) -> Result<()> {
        let tag = Tag {
            schema: SCHEMA,
            name: name.clone(),
            run: run.into(),
        };
        file::write(&self.root.join(format!("tags/{name}.json")), &tag)
    }

    /// A map from each tag to the id of its run.
    pub fn tags(&self) -> Result<BTreeMap<Name, String>> {
        let tags: Vec<Tag> = file::read_all(&self.root.join("tags"))?;
        Ok(tags.into_iter().map(|tag| (tag.name, tag.run)).collect())
    }

    /// Every waiver, in force or not, oldest first.
    pub fn waivers(&self) -> Result<Vec<Waiver>> {
        file::read_all(&self.root.join("waivers"))
    }

    /// The same as [`Self::waivers`], in a form that can be revoked.
    pub fn waiver_files(&self) -> Result<Vec<WaiverFile>> {
        let mut files = Vec::new();
        for path in file::entries(&self.root.join("waivers"))? {
            if let Some(waiver) = file::read(&path)? {
                files.push(WaiverFile { waiver, path });
            }
        }
        Ok(files)
    }

    /// Saves a new waiver.
    pub fn add_waiver(&self, waiver: &Waiver) -> Result<()> {
        self.add_file("waivers", waiver)
    }

    /// Every note, oldest first.
    pub fn notes(&self) -> Result<Vec<Note>> {
        file::read_all(&self.root.join("notes"))
    }

    /// Saves a new note.
    pub fn add_note(&self, note: &Note) -> Result<()> {
        self.add_file("notes", note)
    }

    /// Each value gets a file of its own, so that two people can add one at the same time.
    fn add_file(&self, folder: &str, value: &impl Serialize) -> Result<()> {
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S-%9f");
        let name = format!("{time}-{}.json", std::process::id());
        file::write(&self.root.join(folder).join(name), value)
    }

    /// The parts and firmware last seen in a device, and the changes seen so far.
    pub fn sightings(&self, device: &Name) -> Result<PartHistory> {
        Ok(file::read(&self.sightings_path(device))?.unwrap_or_default())
    }

    /// Replaces what [`Self::sightings`] gives.
    pub fn save_sightings(&self, device: &Name, sightings: &PartHistory) -> Result<()> {
        file::write(&self.sightings_path(device), sightings)
    }

    fn sightings_path(&self, device: &Name) -> PathBuf {
        self.root.join(format!("seen/{device}.json"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::{any_text, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_tag_round_trips(name in "[a-z]{1,8}", run in any_text()) {
            assert_round_trip(&Tag { schema: SCHEMA, name: name.parse().unwrap(), run });
        }
    }
}

//! The files that bear on runs from outside: tags, waivers, notes, swaps, and each device's known
//! parts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::state::Store;
use crate::drift::PartHistory;
use crate::history::Note;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::model::swap::Swap;
use crate::run::Waiver;

/// A name that someone gave a run.
#[derive(Debug, Serialize, Deserialize)]
struct Tag {
    schema: u32,
    name: Name,
    run: String,
}

/// A waiver or a note, with the file that holds it.
pub struct Filed<T> {
    pub value: T,
    path: PathBuf,
}

impl<T> Filed<T> {
    /// When the file was first written, which its name says.
    pub fn time(&self) -> Option<Timestamp> {
        let name = self.path.file_name()?.to_str()?;
        let time =
            DateTime::strptime("%Y%m%d-%H%M%S", name.get(.."YYYYMMDD-hhmmss".len())?).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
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

    /// The same as [`Self::waivers`], in a form that can be amended.
    pub fn waiver_files(&self) -> Result<Vec<Filed<Waiver>>> {
        self.files_in("waivers")
    }

    /// Saves new waivers: all of them, or none.
    pub fn add_waivers(&self, waivers: &[Waiver]) -> Result<()> {
        self.add_files("waivers", waivers)
    }

    /// Every note, oldest first.
    pub fn notes(&self) -> Result<Vec<Note>> {
        file::read_all(&self.root.join("notes"))
    }

    /// The same as [`Self::notes`], in a form that can be amended.
    pub fn note_files(&self) -> Result<Vec<Filed<Note>>> {
        self.files_in("notes")
    }

    /// Saves new notes: all of them, or none.
    pub fn add_notes(&self, notes: &[Note]) -> Result<()> {
        self.add_files("notes", notes)
    }

    /// Every swap that has been recorded, oldest first.
    pub fn swaps(&self) -> Result<Vec<Swap>> {
        file::read_all(&self.root.join("swaps"))
    }

    /// Saves the record of a swap.
    pub fn add_swap(&self, swap: &Swap) -> Result<()> {
        self.add_files("swaps", std::slice::from_ref(swap))
    }

    /// Makes the same change to several files, and returns their new values. If one cannot be
    /// written, the others are put back as far as that is possible.
    pub fn amend<T: Clone + Serialize>(
        &self,
        files: &[Filed<T>],
        change: impl Fn(&mut T),
    ) -> Result<Vec<T>> {
        let mut amended = Vec::new();
        for filed in files {
            let mut value = filed.value.clone();
            change(&mut value);
            if let Err(error) = file::write(&filed.path, &value) {
                for written in &files[..amended.len()] {
                    _ = file::write(&written.path, &written.value);
                }
                return Err(error);
            }
            amended.push(value);
        }
        Ok(amended)
    }

    fn files_in<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<Filed<T>>> {
        let mut files = Vec::new();
        for path in file::entries(&self.root.join(folder))? {
            if let Some(value) = file::read(&path)? {
                files.push(Filed { value, path });
            }
        }
        Ok(files)
    }

    /// Each value gets a file of its own, so that two people can add some at the same time.
    fn add_files(&self, folder: &str, values: &[impl Serialize]) -> Result<()> {
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S-%9f").to_string();
        let mut written = Vec::new();
        for (number, value) in values.iter().enumerate() {
            let name = format!("{time}-{}-{number:05}.json", std::process::id());
            let path = self.root.join(folder).join(name);
            if let Err(error) = file::write(&path, value) {
                for path in written.iter().map(PathBuf::as_path) {
                    _ = file::remove(path);
                }
                return Err(error);
            }
            written.push(path);
        }
        Ok(())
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

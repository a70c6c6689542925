//! Each device's journal of changes, with one JSON object on each line. The same file is the lock
//! that lets only one bringup change the device at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::Value;

use super::file::{self, Result, StoreError};
use super::lock::{self, Claim};
use super::state::Store;
use crate::config::device::Device;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::plan::journal::JournalEntry;

const LARGEST_JOURNAL: u64 = 256 << 20;

/// The journal file of one device, which need not exist yet.
pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
}

impl Store {
    /// The journal of one device.
    pub fn journal(&self, device: &Name) -> Journal {
        let folder = self.root.join("journal");
        let path = folder.join(format!("{device}.jsonl"));
        Journal { folder, path }
    }

    /// The entries of several devices, each with its device, in order of time.
    pub fn journals<'a>(
        &self,
        devices: impl IntoIterator<Item = &'a Device>,
    ) -> Result<Vec<(Name, JournalEntry)>> {
        let mut entries = Vec::new();
        for device in devices {
            for entry in self.journal(&device.name).entries()? {
                entries.push((device.name.clone(), entry));
            }
        }
        entries.sort_by_key(|(_, entry)| entry.at);
        Ok(entries)
    }
}

impl Journal {
    /// Takes the right to change the device. None if another process has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        Claim::try_new(self.open()?, &self.path)
    }

    /// Whether some process has the right to change the device.
    pub fn is_claimed(&self) -> bool {
        lock::is_held(&self.path)
    }

    /// Every entry, oldest first.
    pub fn entries(&self) -> Result<Vec<JournalEntry>> {
        let bytes = match read_limited(&self.path, LARGEST_JOURNAL) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(file::cannot_read(&self.path, error)),
        };
        let mut entries = Vec::new();
        for (index, line) in bytes.split(|byte| *byte == b'\n').enumerate() {
            // After a power cut, a file system may show NULs in place of a write that it lost, or
            // of any part of that write.
            let is_torn = line.contains(&0);
            let pieces = line.split(|byte| *byte == 0);
            for piece in pieces.filter(|piece| !piece.is_empty()) {
                match self.parse_line(index + 1, piece) {
                    Ok(entry) => entries.extend(entry),
                    Err(StoreError::Read(..)) if is_torn => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(entries)
    }

    /// None for a blank line, or for one that a crash cut short. Such a line is safe to ignore,
    /// because nothing is sent to a device until its entry is on the disk.
    fn parse_line(&self, number: usize, line: &[u8]) -> Result<Option<JournalEntry>> {
        let bad_line = |error| file::unreadable(&self.path, format!("line {number}: {error}"));
        let value: Value = match serde_json::from_slice(line) {
            Ok(value) => value,
            Err(error) if error.is_eof() => return Ok(None),
            Err(error) => return Err(bad_line(error)),
        };
        if let Some(schema) = value["schema"].as_u64()
            && schema > SCHEMA.into()
        {
            return Err(StoreError::Newer(self.path.clone(), schema as u32));
        }
        serde_json::from_value(value).map(Some).map_err(bad_line)
    }

    /// Adds an entry. It is on the disk when this returns.
    pub fn append(&self, entry: &JournalEntry) -> Result<()> {
        let written = self.write_line(self.open()?, entry);
        written.map_err(|error| StoreError::Write(self.path.clone(), error))
    }

    fn write_line(&self, mut file: File, entry: &JournalEntry) -> io::Result<()> {
        // After a crash the last line may be unfinished, and the new one must not join it.
        let length = file.metadata()?.len();
        let mut last_byte = *b"\n";
        file.read_at(&mut last_byte, length.saturating_sub(1))?;
        let separator = if last_byte == *b"\n" { "" } else { "\n" };

        let line = format!("{separator}{}\n", serde_json::to_string(entry)?);
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        if length == 0 {
            // A new file survives a power cut only once its folder has been synced too.
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(())
    }

    fn open(&self) -> Result<File> {
        file::make_folders(&self.folder)?;
        file::open_to_append(&self.path)
    }
}

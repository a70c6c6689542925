//! Each device's journal, a JSON object on each line, and the lock that lets one bringup change it.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::file::{self, Result, StoreError};
use super::{Claim, Store};
use crate::config::device::Device;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::plan::journal::Entry;

const LARGEST_JOURNAL: u64 = 256 << 20;

pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
}

impl Store {
    /// The entries of several devices, in order of time.
    pub fn journals<'a>(
        &self,
        devices: impl IntoIterator<Item = &'a Device>,
    ) -> Result<Vec<(Name, Entry)>> {
        let mut all = Vec::new();
        for Device { name, .. } in devices {
            all.extend(
                self.journal(name)
                    .entries()?
                    .into_iter()
                    .map(|entry| (name.clone(), entry)),
            );
        }
        all.sort_by_key(|(_, entry)| entry.at);
        Ok(all)
    }

    pub fn journal(&self, device: &Name) -> Journal {
        let folder = self.root.join("journal");
        Journal {
            path: folder.join(format!("{device}.jsonl")),
            folder,
        }
    }
}

impl Journal {
    /// None if another process has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        let file = self.open()?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Claim::from(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::Write(self.path.clone(), error)),
        }
    }

    /// A line that a crash cut short is passed over. Nothing was done on the strength of it.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let unreadable = |why: String| StoreError::Read(self.path.clone(), why);
        let bytes = match read_limited(&self.path, LARGEST_JOURNAL) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| unreadable(error.to_string()))?,
        };
        let mut entries = Vec::new();
        for (index, line) in bytes.split(|byte| *byte == b'\n').enumerate() {
            let whole = match serde_json::from_slice::<serde_json::Value>(line) {
                Err(error) if error.is_eof() => continue,
                other => other,
            };
            if let Some(schema) = whole
                .as_ref()
                .ok()
                .and_then(|it| it["schema"].as_u64())
                .filter(|it| *it > SCHEMA.into())
            {
                return Err(StoreError::Newer(self.path.clone(), schema as u32));
            }
            entries.push(
                whole
                    .and_then(serde_json::from_value)
                    .map_err(|error| unreadable(format!("line {}: {error}", index + 1)))?,
            );
        }
        Ok(entries)
    }

    /// It is on the disk when this returns.
    pub fn append(&self, entry: &Entry) -> Result<()> {
        let mut file = self.open()?;
        let mut append = || -> io::Result<()> {
            let (length, mut last) = (file.metadata()?.len(), *b"\n");
            file.read_at(&mut last, length.saturating_sub(1))?;
            let start = if last == *b"\n" { "" } else { "\n" };
            file.write_all(format!("{start}{}\n", serde_json::to_string(entry)?).as_bytes())?;
            file.sync_data()?;
            if length == 0 {
                File::open(&self.folder)?.sync_all()
            } else {
                Ok(())
            }
        };
        append().map_err(|error| StoreError::Write(self.path.clone(), error))
    }

    fn open(&self) -> Result<File> {
        file::make_folders(&self.folder)?;
        let opened = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(&self.path);
        opened.map_err(|error| StoreError::Write(self.path.clone(), error))
    }
}

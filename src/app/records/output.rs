//! Writes a record's file, whole or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::app::error::{AppError, Result};
use crate::app::files::{self, Readers};
use crate::sharing::folder_of;
use crate::store::record::{Record, RecordError};
use crate::store::signature;

/// A record that has just been written.
pub struct WrittenRecord {
    pub path: PathBuf,
    /// The hash of the whole file.
    pub sha256: String,
    /// The fingerprint of the signer's key, and then of each countersigner's.
    pub keys: Vec<String>,
}

impl WrittenRecord {
    /// The fingerprint of the key that has just signed.
    pub fn newest_key(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }
}

/// The path for a new record: `chosen`, or else `STEM.tar`, with a number if that is taken.
pub(super) fn path_for_record(chosen: Option<&Path>, stem: &Path) -> Result<PathBuf> {
    let stem = stem.display();
    let mut usual = format!("{stem}.tar");
    let mut number = 1;
    while Path::new(&usual).exists() {
        number += 1;
        usual = format!("{stem}-{number}.tar");
    }
    files::unused_path(chosen, usual)
}

/// Has `write` fill a new file, and return its sha256. The file is then opened as a record, so that
/// one which would not verify never gets its name.
pub(super) fn create_record(
    path: PathBuf,
    write: impl FnOnce(&File) -> io::Result<String>,
) -> Result<WrittenRecord> {
    let cannot_write = |error| AppError::cannot_write(&path, error);
    let temporary = files::new_temporary(&path, Readers::OwnerOnly).map_err(cannot_write)?;
    let sha256 = write(temporary.as_file()).map_err(cannot_write)?;
    temporary.as_file().sync_data().map_err(cannot_write)?;

    let written = temporary.reopen().map_err(cannot_write)?;
    let record = Record::open(written, folder_of(&path)).map_err(|error| match error {
        RecordError::Scratch(error) => cannot_write(error),
        refusal => AppError::Internal(format!("the record would not verify: {refusal}")),
    })?;
    let signatures = record.signatures.iter();
    let keys = signatures.map(|each| signature::fingerprint(&each.key));
    let keys = keys.collect();

    let kept = temporary.persist_noclobber(&path);
    kept.map_err(|refused| cannot_write(refused.error))?;
    Ok(WrittenRecord { path, sha256, keys })
}

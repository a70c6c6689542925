//! JSON files that are either whole or absent, whenever the process dies.
//!
//! A file is written under a temporary name in its own folder, synced, and then renamed.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::sharing::{self, how_to_get_access};

pub const LARGEST_FILE: u64 = 1 << 30;
const BUFFER_BYTES: usize = 1 << 17;

/// A file of the state folder that could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write {}: {}; {}", .0.display(), .1, write_remedy(.0, .1))]
    Write(PathBuf, io::Error),
    /// The file may well be whole, but this user may not read it.
    #[error("cannot read {}: permission denied; {}", .0.display(), how_to_get_access(.0))]
    Denied(PathBuf),
    #[error("cannot read {}: {}; restore it from a copy, or move it away", .0.display(), .1)]
    Read(PathBuf, String),
    /// The file has a schema number that this bringup does not know.
    #[error("{} has schema {}, and this bringup reads {SCHEMA}; upgrade bringup", .0.display(), .1)]
    Newer(PathBuf, u32),
}

pub type Result<T> = std::result::Result<T, StoreError>;

fn write_remedy(path: &Path, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::PermissionDenied => how_to_get_access(path),
        ErrorKind::ReadOnlyFilesystem => "mount its file system for writing".into(),
        _ => "free some space, or choose another folder with --state".into(),
    }
}

/// Makes a folder and its parents.
pub fn make_folders(path: &Path) -> Result<()> {
    sharing::make_folders(path).map_err(|error| StoreError::Write(path.into(), error))
}

/// Opens a file to read it and append to it, and makes it if it is missing.
pub fn open_to_append(path: &Path) -> Result<fs::File> {
    sharing::open_to_append(path).map_err(|error| StoreError::Write(path.into(), error))
}

/// Whether there is a file at `path`. Being shut out of its folder is an error, and not a "no".
pub fn exists(path: &Path) -> Result<bool> {
    match path.try_exists() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(cannot_read(path, error)),
        found => Ok(found.unwrap_or(false)),
    }
}

/// Writes `value`, replacing any file that is there.
pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let temporary = write_temporary(path, |file| encode(file, value))?;
    replace(path, temporary)
}

/// Writes `bytes`, replacing any file that is there.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, write_temporary(path, |file| file.write_all(bytes))?)
}

/// Encodes `value` now, and returns the rest of the write, which only waits for the disk.
pub fn prepare<T: Serialize>(path: PathBuf, value: &T) -> impl FnOnce() -> Result<()> + use<T> {
    let mut bytes = Vec::with_capacity(BUFFER_BYTES);
    let encoded = encode(&mut bytes, value);
    move || {
        let temporary = write_temporary(&path, |file| {
            encoded?;
            file.write_all(&bytes)
        })?;
        replace(&path, temporary)
    }
}

/// Writes `value`, but leaves alone a file that another process wrote first.
pub fn write_unless_there(path: &Path, value: &impl Serialize) -> Result<()> {
    let temporary = write_temporary(path, |file| encode(file, value))?;
    match temporary.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
            Err(StoreError::Write(path.into(), refused.error))
        }
        _ => Ok(()),
    }
}

fn encode(mut writer: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut writer, value)?;
    writer.write_all(b"\n")
}

fn replace(path: &Path, temporary: NamedTempFile) -> Result<()> {
    match temporary.persist(path) {
        Ok(_) => Ok(()),
        Err(refused) => Err(StoreError::Write(path.into(), refused.error)),
    }
}

/// Fills a temporary file beside `path`, and syncs it.
fn write_temporary(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<NamedTempFile>) -> io::Result<()>,
) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_folders(folder)?;
    let write = || {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, sharing::temporary_file(folder)?);
        fill(&mut writer)?;
        let file = writer.into_inner()?;
        file.as_file().sync_data()?;
        Ok(file)
    };
    write().map_err(|error| StoreError::Write(path.into(), error))
}

/// Reads a file, after checking its schema number. None if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match read_limited(path, LARGEST_FILE) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(cannot_read(path, error)),
    };
    parse(path, &bytes).map(Some)
}

/// Parses what was read from `path`, after checking its schema number.
pub fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    check_schema(path, bytes)?;
    let text = str::from_utf8(bytes).map_err(|error| unreadable(path, error))?;
    serde_json::from_str(text).map_err(|error| unreadable(path, error))
}

fn check_schema(path: &Path, bytes: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    // bringup writes the number at the very start, which saves a pass over the rest.
    if bytes.starts_with(format!("{{\n  \"schema\": {SCHEMA},").as_bytes())
        || bytes.starts_with(format!("{{\"schema\":{SCHEMA},").as_bytes())
    {
        return Ok(());
    }
    let Versioned { schema } =
        serde_json::from_slice(bytes).map_err(|error| unreadable(path, error))?;
    if schema != SCHEMA {
        return Err(StoreError::Newer(path.into(), schema));
    }
    Ok(())
}

/// The error for a file that the system would not give.
pub fn cannot_read(path: &Path, error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::PermissionDenied => StoreError::Denied(path.into()),
        _ => unreadable(path, error),
    }
}

/// The error for a file that is damaged.
pub fn unreadable(path: &Path, reason: impl ToString) -> StoreError {
    StoreError::Read(path.into(), reason.to_string())
}

/// Reads every file of a folder, in order of name.
pub fn read_all<T: DeserializeOwned>(folder: &Path) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for path in entries(folder)? {
        if let Some(value) = read(&path)? {
            values.push(value);
        }
    }
    Ok(values)
}

/// A folder's entries in order of name, without the files that are still being written. A missing
/// folder has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Ok(listing) => listing,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(cannot_read(folder, error)),
    };
    let mut paths = Vec::new();
    for entry in listing {
        let entry = entry.map_err(|error| cannot_read(folder, error))?;
        let is_temporary = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_temporary {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    ignore_missing(fs::remove_file(path), path)
}

/// Turns the result of an operation on `path` into the store's, counting "not found" as success.
pub fn ignore_missing(result: io::Result<()>, path: &Path) -> Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(StoreError::Write(path.into(), error))
        }
        _ => Ok(()),
    }
}

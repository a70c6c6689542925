//! JSON files that are whole or absent, whenever the process dies.

use std::fs::{self, DirBuilder};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::config::source::read_limited;
use crate::model::SCHEMA;

const LARGEST_FILE: u64 = 1 << 30;
const BUFFER: usize = 1 << 17;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write {}: {}; free some space, or choose another folder with --state", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error("cannot read {}: {}; restore it from a copy, or move it away", .0.display(), .1)]
    Read(PathBuf, String),
    #[error("{} has schema {}, and this bringup reads {SCHEMA}; upgrade bringup", .0.display(), .1)]
    Newer(PathBuf, u32),
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// Evidence tells an intruder a good deal, so only its owner may enter.
pub fn make_folders(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| StoreError::Write(path.into(), error))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, staged(path, |file| encode(file, value))?)
}

/// Encodes `value` now, and gives the part that waits for the disk.
pub fn prepare<T: Serialize>(path: PathBuf, value: &T) -> impl FnOnce() -> Result<()> + use<T> {
    let mut bytes = Vec::with_capacity(BUFFER);
    let encoded = encode(&mut bytes, value);
    move || {
        replace(
            &path,
            staged(&path, |file| encoded.and_then(|()| file.write_all(&bytes)))?,
        )
    }
}

/// Leaves alone a file that another process wrote first.
pub fn write_unless_there(path: &Path, value: &impl Serialize) -> Result<()> {
    match staged(path, |file| encode(file, value))?.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => {
            Err(StoreError::Write(path.into(), refused.error))
        }
        _ => Ok(()),
    }
}

fn encode(mut into: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut into, value)?;
    into.write_all(b"\n")
}

fn replace(path: &Path, staged: NamedTempFile) -> Result<()> {
    staged
        .persist(path)
        .map(drop)
        .map_err(|refused| StoreError::Write(path.into(), refused.error))
}

fn staged(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<NamedTempFile>) -> io::Result<()>,
) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_folders(folder)?;
    let stage = || {
        let mut writer = BufWriter::with_capacity(BUFFER, NamedTempFile::new_in(folder)?);
        fill(&mut writer)?;
        let file = writer.into_inner()?;
        file.as_file().sync_data()?;
        Ok(file)
    };
    stage().map_err(|error| StoreError::Write(path.into(), error))
}

/// None if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let unreadable =
        |error: &dyn std::error::Error| StoreError::Read(path.into(), error.to_string());
    let bytes = match read_limited(path, LARGEST_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| unreadable(&error))?,
    };
    // As we write it, the number is at the very start, which saves a pass over the rest.
    if !bytes.starts_with(format!("{{\n  \"schema\": {SCHEMA},").as_bytes()) {
        let Versioned { schema } =
            serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        if schema != SCHEMA {
            return Err(StoreError::Newer(path.into(), schema));
        }
    }
    let text = str::from_utf8(&bytes).map_err(|error| unreadable(&error))?;
    serde_json::from_str(text)
        .map(Some)
        .map_err(|error| unreadable(&error))
}

/// A folder's entries in order of name, less files still being written. A missing folder has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other.map_err(|error| StoreError::Read(folder.into(), error.to_string()))?,
    };
    paths.retain(|path| {
        path.file_name()
            .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

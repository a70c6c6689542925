//! JSON files that are kept compressed, as `NAME.json.gz` in place of `NAME.json`.
//!
//! A site makes a drift run every day, so those runs pack their large files. Every reader takes
//! either form, and so a file that someone has unpacked with `gunzip` still counts.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{self, LARGEST_FILE, Result, StoreError};
use crate::config::source::{gunzip_limited, read_limited};
use crate::run::Purpose;

/// Whether a run of this kind packs its evidence and its report.
pub(super) fn is_used_by(purpose: Purpose) -> bool {
    purpose == Purpose::Drift
}

/// Writes `value` to the packed form of `path`.
pub(super) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    prepare(path, value)()
}

/// Encodes `value` now, and returns the rest of the write, which can run on any thread.
pub(super) fn prepare<T: Serialize>(
    path: &Path,
    value: &T,
) -> impl FnOnce() -> Result<()> + use<T> {
    let path = packed_path(path);
    let encoded = serde_json::to_vec(value);
    move || {
        let packed = encoded.map_err(io::Error::from).and_then(gzip);
        let packed = packed.map_err(|error| StoreError::Write(path.clone(), error))?;
        file::write_bytes(&path, &packed)
    }
}

fn gzip(json: Vec<u8>) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&json)?;
    encoder.write_all(b"\n")?;
    encoder.finish()
}

/// Reads `path` or, if there is no such file, its packed form. None if there is neither.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if let Some(value) = file::read(path)? {
        return Ok(Some(value));
    }
    let path = packed_path(path);
    match unpack(&path) {
        Ok(bytes) => file::parse(&path, &bytes).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file::cannot_read(&path, error)),
    }
}

/// Whether `path` is there, in either form.
pub(super) fn exists(path: &Path) -> bool {
    path.exists() || packed_path(path).exists()
}

/// The JSON file that `path` stands for, if it is a packed one that has not been unpacked beside it.
pub(super) fn stands_for(path: &Path) -> Option<PathBuf> {
    let is_packed = path.as_os_str().as_encoded_bytes().ends_with(b".json.gz");
    let plain = path.with_extension("");
    (is_packed && !plain.exists()).then_some(plain)
}

/// The contents of a packed file. The limit on a file's size holds for them too.
pub(super) fn unpack(path: &Path) -> io::Result<Vec<u8>> {
    gunzip_limited(&read_limited(path, LARGEST_FILE)?, LARGEST_FILE)
}

fn packed_path(path: &Path) -> PathBuf {
    path.with_added_extension("gz")
}

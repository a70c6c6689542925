//! Reads and writes the user's own files, outside the state folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use super::error::{AppError, Result};
use crate::sharing::folder_of;

/// Who may read a new file, before the umask is applied.
#[derive(Clone, Copy)]
pub enum Readers {
    Anyone,
    OwnerOnly,
}

/// Writes `bytes` to a synced temporary file beside `path`, ready to be renamed into its place.
pub fn write_temporary(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<NamedTempFile> {
    let mut file = new_temporary(path, readers)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file)
}

/// An empty temporary file beside `path`.
pub fn new_temporary(path: &Path, readers: Readers) -> io::Result<NamedTempFile> {
    let mode = match readers {
        Readers::Anyone => 0o666,
        Readers::OwnerOnly => 0o600,
    };
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder_of(path))
}

/// Makes a folder beside `path` that only its owner may enter. It is removed when it is dropped.
pub fn private_folder_beside(path: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(folder_of(path))
}

/// Writes a file that anyone may read. It is whole, or as it was, whenever the process dies.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_temporary(path, bytes, Readers::Anyone)?.persist(path)?;
    Ok(())
}

/// Writes a whole file that only its owner may read, and never replaces one.
pub fn create_private(path: &Path, bytes: &[u8]) -> Result<()> {
    create(path, bytes, Readers::OwnerOnly)
}

/// Writes a whole file, and never replaces one.
pub fn create(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    let create = || -> io::Result<()> {
        write_temporary(path, bytes, readers)?.persist_noclobber(path)?;
        Ok(())
    };
    create().map_err(|error| AppError::cannot_write(path, error))
}

/// Fails unless [`create`] could make a file at `path`, so that long work is not done in vain.
pub fn check_new(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(AppError::Usage(format!(
            "{} is already there; remove it, or give -o another name",
            path.display()
        )));
    }
    let trial = write_temporary(path, b"\n", Readers::OwnerOnly);
    trial.map_err(|error| AppError::cannot_write(path, error))?;
    Ok(())
}

/// The path for a new record or bundle: `chosen`, or else `usual`. It must not exist, because
/// someone may have signed the file that is there.
pub fn unused_path(chosen: Option<&Path>, usual: String) -> Result<PathBuf> {
    let path = chosen.map_or(usual.into(), Path::to_path_buf);
    if path.exists() {
        return Err(AppError::Usage(format!(
            "{} exists; move it away, or give -o another name",
            path.display()
        )));
    }
    Ok(path)
}

/// Makes the folders that lead to `path`.
pub fn create_parents(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}

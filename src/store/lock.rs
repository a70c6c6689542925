//! File locks, which keep two bringup processes from working on the same thing.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::file::{self, Result, StoreError};

/// The right to work on a run or a device, held until it is dropped. The system releases it when
/// the process ends, even by a crash.
pub struct Claim {
    _locked: File,
}

impl Claim {
    /// Locks `file`, which was opened from `path`. None if another process holds the lock.
    pub(super) fn try_new(file: File, path: &Path) -> Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _locked: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::Write(path.into(), error)),
        }
    }
}

/// Opens a lock file, creating it if need be.
pub(super) fn open(path: &Path) -> Result<File> {
    file::open_to_append(path)
}

/// Whether some process holds the lock at `path`. Asking takes the lock for a moment if it is free.
pub(super) fn is_held(path: &Path) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

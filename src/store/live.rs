//! How other processes find a run that is going on, follow it, and ask it to stop.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use super::RunFolder;
use super::file::{Result, StoreError};
use super::stages::missing_is_fine;

/// The right to work on a run or a device. The system takes it back when the process ends, however it does.
pub struct Claim {
    _locked: File,
}

impl From<File> for Claim {
    fn from(locked: File) -> Self {
        Self { _locked: locked }
    }
}

impl RunFolder {
    /// None if another process has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        let path = self.path.join("lock");
        let file = File::create(&path).map_err(|error| StoreError::Write(path.clone(), error))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file.into())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::Write(path, error)),
        }
    }

    pub fn is_running(&self) -> bool {
        File::open(self.path.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn log_path(&self) -> PathBuf {
        self.path.join("progress.log")
    }

    pub fn open_log(&self) -> Result<File> {
        File::options()
            .create(true)
            .append(true)
            .open(self.log_path())
            .map_err(|error| StoreError::Write(self.log_path(), error))
    }

    pub fn ask_to_abort(&self, is_asked: bool) -> Result<()> {
        let path = self.path.join("abort");
        missing_is_fine(
            if is_asked {
                fs::write(&path, "")
            } else {
                fs::remove_file(&path)
            },
            &path,
        )
    }

    pub fn is_asked_to_abort(&self) -> bool {
        self.path.join("abort").exists()
    }
}

//! How other processes find a run that is in progress, follow it, and ask it to stop.
//!
//! They do so through files in the run's folder: a lock, a progress log, and an abort file for
//! which the working process polls.

use std::fs::File;
use std::path::PathBuf;

use super::file::{self, Result};
use super::lock::{self, Claim};
use super::runs::RunFolder;
use crate::sharing;

const LOCK_FILE: &str = "lock";
/// An empty file that asks the run to stop.
const ABORT_FILE: &str = "abort";

impl RunFolder {
    /// Takes the right to work on the run. None if another process has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        let path = self.path.join(LOCK_FILE);
        Claim::try_new(lock::open(&path)?, &path)
    }

    /// Whether some process is working on the run.
    pub fn is_running(&self) -> bool {
        lock::is_held(&self.path.join(LOCK_FILE))
    }

    /// The log of progress lines, which `runs attach` follows.
    pub fn log_path(&self) -> PathBuf {
        self.path.join("progress.log")
    }

    /// Opens the progress log to append to it.
    pub fn open_log(&self) -> Result<File> {
        file::open_to_append(&self.log_path())
    }

    /// Asks the process that is working on the run to stop.
    ///
    /// It is no error if the folder has gone: a run that proves to be simulated is moved.
    pub fn request_abort(&self) -> Result<()> {
        let path = self.path.join(ABORT_FILE);
        file::ignore_missing(sharing::open_to_append(&path).map(drop), &path)
    }

    /// Withdraws any request to stop.
    pub fn clear_abort_request(&self) -> Result<()> {
        file::remove(&self.path.join(ABORT_FILE))
    }

    /// Whether someone has asked the run to stop.
    pub fn is_abort_requested(&self) -> bool {
        self.path.join(ABORT_FILE).exists()
    }
}

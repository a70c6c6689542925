//! Keeps `runs prune` from removing a run that another process is reading.
//!
//! A reader takes a shared lock on a folder: on `runs/` while it goes through the list of runs, or
//! on the folder of the one run that it was asked for. `runs prune` needs both locks to itself. A
//! folder can be locked by someone who may only read it, and the lock leaves no file behind.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a reader waits for `runs prune`, which has the lock only while it renames folders.
const READER_WAIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// A lock on a folder, which lasts until its last copy is dropped. The default locks nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Hold {
    _locked: Option<Arc<File>>,
}

impl Hold {
    /// A reader's lock. Reading goes ahead without one if the folder cannot be locked.
    pub fn shared(folder: &Path) -> Self {
        Self::take(folder, File::try_lock_shared, READER_WAIT).unwrap_or_default()
    }

    /// The lock of `runs prune`. None if some reader still has the folder after `wait`.
    pub fn exclusive(folder: &Path, wait: Duration) -> Option<Self> {
        Self::take(folder, File::try_lock, wait)
    }

    /// Takes the lock by `try_lock`. None if another process still has it after `wait`.
    fn take(
        folder: &Path,
        try_lock: fn(&File) -> Result<(), TryLockError>,
        wait: Duration,
    ) -> Option<Self> {
        let Ok(file) = File::open(folder) else {
            return Some(Self::default());
        };
        let deadline = Instant::now() + wait;
        // Any other error means that the file system has no such locks.
        while matches!(try_lock(&file), Err(TryLockError::WouldBlock)) {
            if Instant::now() >= deadline {
                return None;
            }
            std::thread::sleep(POLL);
        }
        Some(Self {
            _locked: Some(Arc::new(file)),
        })
    }
}

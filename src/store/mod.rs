//! The state folder: runs, trusted keys and acknowledgements. `docs/runs.md` has its layout.

mod acknowledged;
mod file;
mod keyring;
mod live;
mod passwords;
mod runs;
mod stages;

use std::path::{Path, PathBuf};

pub use self::file::StoreError;
pub use self::keyring::Keyring;
pub use self::live::Claim;
pub use self::passwords::Passwords;
pub use self::runs::{RunFolder, latest_evidence};
pub use self::stages::{COUNTED, SURVEYED};

/// One side of a state folder. The simulator's side is kept apart from the real one.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(state: &Path, simulated: bool) -> Self {
        Self { root: if simulated { state.join("sim") } else { state.into() } }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn keyring(&self) -> Keyring {
        Keyring::new(self.root.join("trust"))
    }
}

//! The root of the state folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::file::{self, Result};
use super::keyring::Keyring;

/// One side of a state folder. The simulator's side is kept apart from the real one.
#[derive(Clone, Debug)]
pub struct Store {
    pub(super) root: PathBuf,
}

impl Store {
    /// The real or the simulated side of the state folder `state`, which need not exist yet.
    pub fn new(state: &Path, simulated: bool) -> Self {
        let root = if simulated {
            state.join("sim")
        } else {
            state.into()
        };
        Self { root }
    }

    /// The folder of this side.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of this side, which is made if it is missing.
    pub fn make_root(&self) -> Result<&Path> {
        file::make_folders(&self.root)?;
        Ok(&self.root)
    }

    /// Fails if this user is shut out of the folder. It need not exist.
    pub fn check_access(&self) -> Result<()> {
        file::exists(&self.root.join("runs")).map(drop)
    }

    /// The folder where simulated machines keep their state.
    pub fn machines(&self) -> PathBuf {
        self.root.join("machines")
    }

    /// The folder for the passwords that a rehearsal makes. Each password is private, but the folder
    /// is shared like any other, so that a colleague can reset the simulator.
    pub fn make_rehearsal_passwords_folder(&self) -> Result<PathBuf> {
        let folder = self.root.join("passwords");
        file::make_folders(&folder)?;
        Ok(folder)
    }

    /// Deletes the simulated machines' state, and everything that would no longer be true of them.
    pub fn forget_machines(&self) -> Result<()> {
        for name in [
            "machines",
            "journal",
            "passwords",
            "seen",
            "swaps",
            "boot/nodes",
        ] {
            let folder = self.root.join(name);
            file::ignore_missing(fs::remove_dir_all(&folder), &folder)?;
        }
        Ok(())
    }

    /// The certificates and host keys on record.
    pub fn keyring(&self) -> Keyring {
        Keyring::new(self.root.join("trust"))
    }
}

//! The state folder: runs, journals, waivers and trusted keys. `docs/runs.md` has its layout.

mod accepted;
mod acknowledged;
pub mod archive;
mod armings;
mod dossier;
mod file;
mod handover;
mod journal;
mod keyring;
mod live;
mod new_password;
mod observe;
mod passwords;
pub mod record;
mod reference;
mod remarks;
mod runs;
pub mod signature;
mod stages;

use std::path::{Path, PathBuf};

pub use self::armings::Armings;
pub use self::file::StoreError;
pub use self::keyring::Keyring;
pub use self::live::Claim;
pub use self::new_password::create as create_password;
pub use self::observe::{in_order, judge_reading};
pub use self::passwords::Passwords;
pub use self::reference::Comparison;
pub use self::runs::{RunFolder, latest_evidence, run_id};
pub use self::stages::{COUNTED, SURVEYED};

/// One side of a state folder. The simulator's side is kept apart from the real one.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(state: &Path, simulated: bool) -> Self {
        Self {
            root: if simulated {
                state.join("sim")
            } else {
                state.into()
            },
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where simulated machines keep their state.
    pub fn machines(&self) -> PathBuf {
        self.root.join("machines")
    }

    /// With the journals and passwords that would no longer be true of them.
    pub fn forget_machines(&self) -> Result<(), StoreError> {
        let folders = ["machines", "journal", "passwords", "seen", "boot/nodes"]
            .map(|name| self.root.join(name));
        folders
            .iter()
            .try_for_each(|folder| stages::missing_is_fine(std::fs::remove_dir_all(folder), folder))
    }

    pub fn keyring(&self) -> Keyring {
        Keyring::new(self.root.join("trust"))
    }
}

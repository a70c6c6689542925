//! The state folder's list of the records that have been signed.

use super::file::{self, Result};
use super::runs::run_id;
use super::state::Store;
use crate::run::Signing;

const FOLDER: &str = "signings";

impl Store {
    /// What each record that was signed from this state folder holds, oldest first.
    pub fn signings(&self) -> Result<Vec<Signing>> {
        file::read_all(&self.root.join(FOLDER))
    }

    /// Notes a new record. Each has a file of its own, so that two people can sign at once.
    pub fn add_signing(&self, signing: &Signing) -> Result<()> {
        let name = format!("{}-{}.json", run_id(signing.at), signing.sha256);
        file::write(&self.root.join(FOLDER).join(name), signing)
    }
}

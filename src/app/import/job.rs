//! What an import is asked to do, and how it reads a list of devices for that.

use std::io;
use std::path::{self, Path, PathBuf};

use jiff::Timestamp;

use crate::app::error::Result;
use crate::app::site::USUAL_STATE_FOLDER;
use crate::config::import::leases::{Leases, warn_of_missing_leases};
use crate::config::import::merge::Side;
use crate::config::import::{Import, ImportOptions};
use crate::config::sheet::InputFile;
use crate::config::source::Source;
use crate::sharing::folder_of;

/// What to import, and where to.
pub struct ImportJob {
    pub source: PathBuf,
    pub inventory_path: PathBuf,
    pub options: ImportOptions,
    /// A dnsmasq or Kea lease file, in which to find addresses by MAC.
    pub leases: Option<PathBuf>,
    /// The baseline that a new inventory is to name.
    pub baseline: Option<String>,
    /// The state folder that the user named, if any. A new inventory is to name it too.
    pub given_state_folder: Option<PathBuf>,
    /// Change an existing inventory, and its lists of passwords.
    pub overwrite: bool,
    /// The file that was imported the time before, in place of any record of that import.
    pub previous: Option<PathBuf>,
    /// The side that wins each conflict.
    pub prefer: Option<Side>,
    /// Names and ranges of the devices for which the source wins over any edit.
    pub reset: Vec<String>,
}

impl ImportJob {
    /// Reads a list of devices with the job's options. It takes no address from the leases, which
    /// say nothing of what an earlier import wrote.
    pub(super) fn read_list(&self, path: &Path) -> Result<Import> {
        Ok(Import::read(&InputFile::read(path)?, &self.options)?)
    }

    /// The `state` of a new inventory. It is the folder that is in use, if there is one, since
    /// that holds the journals and the trusted keys. Otherwise it is a new one beside the inventory.
    pub(super) fn state_key(&self) -> io::Result<String> {
        let usual = Path::new(USUAL_STATE_FOLDER);
        let given = self.given_state_folder.as_deref();
        let Some(in_use) = given.or(usual.is_dir().then_some(usual)) else {
            return Ok(USUAL_STATE_FOLDER.into());
        };
        let in_use = path::absolute(in_use)?;
        let site_folder = path::absolute(folder_of(&self.inventory_path))?;
        // A relative path lets the site's folder be moved.
        let inside_site = in_use.strip_prefix(site_folder).ok();
        let written = inside_site
            .filter(|inside| *inside != "")
            .unwrap_or(&in_use);
        Ok(written.to_string_lossy().into_owned())
    }

    /// Reads the list that is to be imported, with the addresses from the leases.
    pub(super) fn read_source(&self) -> Result<Import> {
        let Some(path) = &self.leases else {
            let mut import = self.read_list(&self.source)?;
            warn_of_missing_leases(&mut import);
            return Ok(import);
        };
        let file = InputFile::read(&self.source)?;
        let leases = Leases::parse(&Source::read(path)?)?;
        let options = ImportOptions {
            leased_macs: leases.macs().collect(),
            ..self.options.clone()
        };
        let mut import = Import::read(&file, &options)?;
        leases.fill_addresses(&mut import, Timestamp::now());
        Ok(import)
    }
}

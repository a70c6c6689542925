//! The files in which `status` keeps what it has worked out, and the stamps by which it tells
//! whether the files that they came from have changed.
//!
//! A summary is only ever a short cut. One that is missing, damaged or cannot be written is no
//! error, because it can be made again from the runs.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{self, LARGEST_FILE, Result};
use super::runs::RunFolder;
use super::state::Store;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::model::text::sha256;

/// Which summary a file holds.
#[derive(Clone, Copy)]
pub enum SummaryOf<'a> {
    /// The racks that each run touches.
    Runs,
    /// The racks of the inventory with this digest of its path and its name.
    Site(&'a str),
    /// What the evidence of the run with this id gave.
    Report(&'a str),
    /// What failed in the saved report of the run with this id.
    Failures(&'a str),
}

/// The folders that have a file for each run.
const REPORTS: &str = "reports";
const FAILURES: &str = "failures";

impl Store {
    /// A summary, if it is there and is as it was written.
    pub fn summary<T: DeserializeOwned>(&self, of: SummaryOf<'_>) -> Option<T> {
        let bytes = read_limited(&self.summary_path(of), LARGEST_FILE).ok()?;
        let (first_line, body) = bytes.split_at(memchr::memchr(b'\n', &bytes)? + 1);
        if first_line != checksum_line(body).as_bytes() {
            return None;
        }
        serde_json::from_slice(body).ok()
    }

    /// Saves a summary, if that can be done.
    pub fn save_summary(&self, of: SummaryOf<'_>, summary: &impl Serialize) {
        let Ok(mut body) = serde_json::to_vec(summary) else {
            return;
        };
        body.push(b'\n');
        let bytes = [checksum_line(&body).as_bytes(), &body].concat();
        if let Err(error) = file::write_bytes(&self.summary_path(of), &bytes) {
            tracing::debug!(%error, "a summary was not saved");
        }
    }

    /// Deletes the summaries of the runs that are gone, as far as that can be done.
    pub fn drop_summaries_of_lost_runs(&self) {
        for kind in [REPORTS, FAILURES] {
            let folder = self.root.join("summaries").join(kind);
            for path in file::entries(&folder).unwrap_or_default() {
                let id = path.file_stem().unwrap_or_default();
                if !self.root.join("runs").join(id).exists() {
                    _ = fs::remove_file(path);
                }
            }
        }
    }

    fn summary_path(&self, of: SummaryOf<'_>) -> PathBuf {
        let name = match of {
            SummaryOf::Runs => "runs".into(),
            SummaryOf::Site(digest) => format!("site-{digest}"),
            SummaryOf::Report(run) => format!("{REPORTS}/{run}"),
            SummaryOf::Failures(run) => format!("{FAILURES}/{run}"),
        };
        self.root.join(format!("summaries/{name}.jsonl"))
    }

    /// A stamp of the files in which a device's changes and parts are recorded.
    pub fn device_stamp(&self, device: &Name) -> Result<String> {
        let mut listing = Vec::new();
        for name in [
            format!("journal/{device}.jsonl"),
            format!("seen/{device}.json"),
        ] {
            let path = self.root.join(name);
            match fs::metadata(&path) {
                Ok(metadata) => add_file(&path, &metadata, &mut listing),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(error) => return Err(file::cannot_read(&path, error)),
            }
        }
        Ok(sha256(&listing))
    }
}

impl RunFolder {
    /// A stamp of the run's inputs, report and verdict, which are the files at the top of its folder.
    pub fn outline_stamp(&self) -> Result<String> {
        Ok(sha256(&list_folder(&self.path, 0)?))
    }

    /// A stamp of all the run's files.
    pub fn whole_stamp(&self) -> Result<String> {
        /// No run has folders this deep. The limit ends a loop of links.
        const DEEPEST: usize = 6;
        Ok(sha256(&list_folder(&self.path, DEEPEST)?))
    }
}

/// A stamp of the running program, since another build may judge differently.
pub fn program_stamp() -> Option<String> {
    let metadata = fs::metadata("/proc/self/exe")
        .or_else(|_| fs::metadata(std::env::current_exe()?))
        .ok()?;
    let version = env!("CARGO_PKG_VERSION");
    let (seconds, nanoseconds) = (metadata.mtime(), metadata.mtime_nsec());
    Some(format!(
        "{version} {} {seconds}.{nanoseconds}",
        metadata.len()
    ))
}

fn checksum_line(body: &[u8]) -> String {
    format!("{{\"schema\":{SCHEMA},\"sha256\":\"{}\"}}\n", sha256(body))
}

/// Lists the entries of a folder, and of `depth` levels of folders below it. An acceptance run has
/// dozens of files for each node, so all cores share the work.
fn list_folder(folder: &Path, depth: usize) -> Result<Vec<u8>> {
    let list_entry = |path: &PathBuf| -> Result<Vec<u8>> {
        let mut listing = Vec::new();
        // A run that is under way may have removed the file since it was listed.
        let Ok(metadata) = fs::metadata(path) else {
            return Ok(listing);
        };
        add_file(path, &metadata, &mut listing);
        if metadata.is_dir() && depth > 0 {
            listing.extend(list_folder(path, depth - 1)?);
        }
        Ok(listing)
    };
    let paths = file::entries(folder)?;
    let listings: Vec<Vec<u8>> = paths.par_iter().map(list_entry).collect::<Result<_>>()?;
    Ok(listings.concat())
}

/// Any write changes a file's `ctime`, which no program can set back.
fn add_file(path: &Path, metadata: &Metadata, listing: &mut Vec<u8>) {
    listing.extend(path.file_name().unwrap_or_default().as_encoded_bytes());
    listing.extend(metadata.len().to_le_bytes());
    listing.extend(metadata.ino().to_le_bytes());
    for time in [
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ] {
        listing.extend(time.to_le_bytes());
    }
}

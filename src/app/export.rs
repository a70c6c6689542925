//! Works out from the saved runs which devices are ready to hand over, and writes the files that
//! tell other systems. It reaches no device and no scheduler.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::error::{AppError, Result};
use super::files;
use super::requirement::required_playbook;
use super::saved_runs::StoredRuns;
use super::site::{Site, Targets};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::source::{decode, read_limited};
use crate::history::{Handover, readiness};
use crate::report::export::EXPORT_MARK;
use crate::run::Purpose;
use crate::store::RunFolder;

const LARGEST_EXPORT: u64 = 256 << 20;
/// An exported file has bringup's mark within this many lines of its start.
const LINES_WITH_MARK: usize = 2;

/// The state of each target, going by all its runs or, if one is named, by that run alone.
pub fn handovers<'a>(
    site: &Site,
    inventory: &'a Inventory,
    targets: &Targets,
    only_run: Option<&str>,
) -> Result<Vec<Handover<'a>>> {
    let devices = targets.select(inventory)?;
    let store = site.store(inventory.simulator.is_some());
    let runs = match only_run {
        Some(wanted) => vec![find_exportable_run(site, inventory, wanted)?],
        None => store.runs_newest_first()?,
    };
    let saved = StoredRuns::new(inventory, store, runs)?;
    let platform_of = |device: &Device| inventory.platform(device);
    let required = required_playbook(inventory)?;
    let handovers = readiness::handovers(
        &saved,
        &inventory.devices,
        &devices,
        platform_of,
        required.as_ref(),
    )?;
    if handovers
        .iter()
        .all(|handover| handover.run.is_none() && handover.problems().is_empty())
    {
        return Err(AppError::usage(
            "no whole preflight has measured these devices; run `bringup preflight` first",
        ));
    }
    Ok(handovers)
}

fn find_exportable_run(site: &Site, inventory: &Inventory, wanted: &str) -> Result<RunFolder> {
    let folder = site.find_run(wanted)?;
    let run = folder.run()?;
    if run.simulated != inventory.simulator.is_some() {
        return Err(AppError::Usage(format!(
            "only one of run {} and {} is simulated; give a run of this inventory",
            run.id, inventory.label
        )));
    }
    if !matches!(run.purpose, Purpose::Preflight | Purpose::Accept) {
        return Err(AppError::Usage(format!(
            "run {} is neither a preflight nor an acceptance; give one that is",
            run.id
        )));
    }
    Ok(folder)
}

/// Writes the exported files, each given as its name and its text, and returns their paths. It
/// replaces only files that bringup exported.
///
/// Several files go into the folder `destination`. A single file is written to `destination`
/// itself, unless that is a folder.
pub fn write_files(destination: &Path, exported: &[(&str, String)]) -> Result<Vec<PathBuf>> {
    let is_folder =
        exported.len() > 1 || destination.is_dir() || destination.to_string_lossy().ends_with('/');
    let mut paths = Vec::new();
    for (name, _) in exported {
        let path = if is_folder {
            destination.join(name)
        } else {
            destination.into()
        };
        if path.is_file() && !may_replace(&path) {
            return Err(AppError::Usage(format!(
                "{} was not exported by bringup; give -o another place, and merge by hand",
                path.display()
            )));
        }
        paths.push(path);
    }
    for (path, (_, text)) in paths.iter().zip(exported) {
        write_file(path, text).map_err(|error| AppError::cannot_write(path, error))?;
    }
    Ok(paths)
}

fn may_replace(path: &Path) -> bool {
    let Ok(bytes) = read_limited(path, LARGEST_EXPORT) else {
        return false;
    };
    bytes.is_empty()
        || decode(&bytes)
            .lines()
            .take(LINES_WITH_MARK)
            .any(|line| line.starts_with(EXPORT_MARK))
}

fn write_file(path: &Path, text: &str) -> io::Result<()> {
    // A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    if path.exists() && !path.is_file() {
        return fs::write(path, text);
    }
    // The file is replaced in one step, because a collector must never read half of it.
    files::create_parents(path)?;
    files::replace(path, text.as_bytes())
}

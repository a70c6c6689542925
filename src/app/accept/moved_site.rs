//! Finds a saved run's inventory and toolkit after its site's folder has been moved or copied.
//!
//! A run has the full path that its inventory had. The state folder usually travels with the
//! inventory, so the end of that path is looked for beside the state folder, and then in the
//! working folder. A copy must use its own files even though the original's are still there.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use crate::app::error::{AppError, Result};
use crate::app::site::Site;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::toolkit::Toolkit;
use crate::run::{Acceptance, Run};
use crate::store::RunFolder;

/// How many of the folders above the state folder may be the site's.
const LEVELS_ABOVE_STATE: usize = 2;

/// Where a run's inventory is today. `recorded` is where it was.
pub(super) fn find_inventory(
    site: &Site,
    run: &Run,
    folder: &RunFolder,
    recorded: &Path,
) -> Result<PathBuf> {
    let state = site.state_folder();
    let state = state.canonicalize().unwrap_or_else(|_| state.to_path_buf());
    let is_copy = has_twin(&state, folder, recorded);
    let is_left_behind = is_copy || !recorded.is_file();

    let mut above_state = state.ancestors().skip(1).take(LEVELS_ABOVE_STATE);
    // A site whose state folder is beside its inventory has no other inventory further up.
    let beside_state = above_state.find_map(|base| longest_match(base, recorded));
    let here = [
        Path::new(&run.inventory),
        Path::new(recorded.file_name().unwrap_or_default()),
    ];
    let here = here
        .into_iter()
        .filter(|path| path.is_relative() && path.is_file());
    let candidates = beside_state.iter().cloned().chain(here.map(PathBuf::from));

    for candidate in candidates.filter(|path| !is_same_file(path, recorded)) {
        let inventory = match site.inventory_or(Some(candidate.clone())) {
            Ok(inventory) => inventory,
            Err(error) if is_left_behind => return Err(error),
            Err(_) => continue,
        };
        // The working folder may be that of another site, whose devices have the same names.
        let has_come_along = is_left_behind && beside_state.as_ref() == Some(&candidate);
        if has_come_along || has_same_addresses(run, &inventory) {
            return Ok(from_here(candidate));
        }
    }
    if is_left_behind {
        let why = if is_copy {
            "which belongs to the folder that this one was copied from"
        } else {
            "which cannot be found"
        };
        return Err(AppError::Usage(format!(
            "run {} was made with {}, {why}; name the inventory with -i",
            run.id,
            recorded.display()
        )));
    }
    Ok(from_here(recorded.into()))
}

/// Points a saved toolkit at the files of today's site. Their hashes stay the run's, and are checked
/// before any file is pushed.
pub(super) fn relocate_toolkit(toolkit: &mut Toolkit, saved: &Acceptance, today: &Inventory) {
    let has_moved = match (&saved.inventory, &today.path) {
        (Some(then), Some(now)) => !is_same_file(then, now),
        _ => false,
    };
    let folder = today.path.as_deref().and_then(Path::parent);
    for file in &mut toolkit.files {
        if file.path.is_file() && !has_moved {
            continue;
        }
        let mut listed = today.toolkit.iter().flat_map(|toolkit| &toolkit.files);
        let listed = listed.find(|listed| listed.sha256 == file.sha256);
        let beside = || longest_match(folder?, &file.path);
        if let Some(path) = listed.map(|listed| listed.path.clone()).or_else(beside) {
            file.path = path;
        }
    }
}

/// The longest end of `path` that is a file under `base`.
fn longest_match(base: &Path, path: &Path) -> Option<PathBuf> {
    let is_name = |part: &Component<'_>| matches!(part, Component::Normal(_));
    let mut names: Vec<Component<'_>> = path.components().rev().take_while(is_name).collect();
    names.reverse();
    let ends = (0..names.len()).map(|start| base.join(PathBuf::from_iter(&names[start..])));
    ends.into_iter().find(|path| path.is_file())
}

/// Whether another state folder of the same name, near the recorded inventory, has this run too.
fn has_twin(state: &Path, folder: &RunFolder, recorded: &Path) -> bool {
    let Ok(own) = folder.path().canonicalize() else {
        return false;
    };
    let Some(Ok(tail)) = state.parent().map(|parent| own.strip_prefix(parent)) else {
        return false;
    };
    let mut twins = recorded.ancestors().map(|folder| folder.join(tail));
    twins.any(|twin| twin.is_dir() && !is_same_file(&twin, &own))
}

/// Whether an inventory has all the devices of a run, where the run reached them.
fn has_same_addresses(run: &Run, inventory: &Inventory) -> bool {
    // The built-in simulator listens on new ports each time that it starts.
    let is_stood_in = run.acceptance.iter().any(|it| it.simulator.is_some());
    let listed: HashMap<_, _> = inventory.devices.iter().map(|it| (&it.name, it)).collect();
    run.devices.iter().all(|then| {
        let now = listed.get(&then.name);
        now.is_some_and(|now| is_stood_in || same_addresses(now, then))
    })
}

/// Whether two devices are reached at the same addresses.
pub(super) fn same_addresses(one: &Device, other: &Device) -> bool {
    let ssh_address = |device: &Device| device.ssh.as_ref().map(|ssh| ssh.address.clone());
    one.controller_address() == other.controller_address()
        && one.readings.is_some() == other.readings.is_some()
        && ssh_address(one) == ssh_address(other)
}

/// Whether both paths lead to one file that exists.
pub(super) fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

/// The path from the working folder, if it is under that. Its baselines then get the labels that
/// other commands give them.
fn from_here(path: PathBuf) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(here) {
        Ok(relative) => relative.into(),
        Err(_) => path,
    }
}

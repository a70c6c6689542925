//! Brings one device's serial and MACs up to date in the inventory's file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use crate::app::error::Result;
use crate::app::files::{Readers, write_temporary};
use crate::app::site::Site;
use crate::config::import::Field;
use crate::config::import::merge::{device_value, set_device_values};
use crate::config::inventory::Inventory;
use crate::config::source::read_limited;
use crate::model::name::Name;
use crate::report::swap::{InventoryEdit, ValueChange};

const LARGEST_INVENTORY: u64 = 64 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The inventory's text as it was read, and with the changes.
struct EditedText {
    before: String,
    after: String,
}

/// Whether the inventory gives the device's BMC a MAC, which only `inventory import` and `lint` use.
pub(super) fn listed_bmc_mac(site: &Site, device: &Name) -> Option<String> {
    let source = site.inventory_source().ok()?;
    device_value(&source.text, device.as_str(), Field::BmcMac)
}

/// Describes the edit, and finds out whether bringup can make it.
pub(super) fn plan(
    site: &Site,
    inventory: &Inventory,
    device: &Name,
    changes: Vec<ValueChange>,
) -> Result<InventoryEdit> {
    let mut edit = InventoryEdit {
        file: inventory.label.clone(),
        changes,
        why_by_hand: None,
    };
    if edit.changes.is_empty() {
        return Ok(edit);
    }
    edit.why_by_hand = match &inventory.path {
        None => Some("it is built in".into()),
        Some(_) if is_rehearsal_of_real_site(site)? => Some("this is only a rehearsal".into()),
        Some(path) => edited_text(path, device, &edit.changes).err(),
    };
    Ok(edit)
}

/// Makes the edit, or else notes in it why that must be done by hand.
pub(super) fn apply(inventory: &Inventory, device: &Name, edit: &mut InventoryEdit) {
    let Some(path) = &inventory.path else {
        return;
    };
    if edit.changes.is_empty() || edit.why_by_hand.is_some() {
        return;
    }
    // The file is read again, since someone may have edited it while the question was open.
    let written = edited_text(path, device, &edit.changes).and_then(|edited| {
        replace(path, &edited).map_err(|error| format!("it cannot be written: {error}"))
    });
    edit.why_by_hand = written.err();
}

/// Whether `--sim` has put the simulator in the place of real devices.
fn is_rehearsal_of_real_site(site: &Site) -> Result<bool> {
    let mut as_written = site.clone();
    as_written.use_simulator = false;
    Ok(site.use_simulator && as_written.inventory()?.simulator.is_none())
}

/// The file's text with the changes, or why it cannot have them.
fn edited_text(
    path: &Path,
    device: &Name,
    changes: &[ValueChange],
) -> std::result::Result<EditedText, String> {
    // Replacing a file needs no right to write to it, but its mode says who is meant to.
    let opened = File::options().write(true).open(path);
    opened.map_err(|error| format!("it cannot be written: {error}"))?;
    let bytes = read_limited(path, LARGEST_INVENTORY);
    let bytes = bytes.map_err(|error| format!("it cannot be read: {error}"))?;
    let text = String::from_utf8(bytes).map_err(|_| "it is not saved as UTF-8")?;

    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let values = changes
        .iter()
        .map(|change| (change.field, change.new.clone()));
    let edited = set_device_values(body, device.as_str(), &Vec::from_iter(values));
    let edited = edited.ok_or("its layout does not allow a safe edit")?;
    Ok(EditedText {
        after: format!("{}{edited}", &text[..text.len() - body.len()]),
        before: text,
    })
}

/// Replaces the file in one step. It keeps its mode and its group, and a link stays a link.
fn replace(path: &Path, text: &EditedText) -> io::Result<()> {
    let path: PathBuf = path.canonicalize()?;
    let old = fs::metadata(&path)?;
    let file = write_temporary(&path, text.after.as_bytes(), Readers::OwnerOnly)?;
    fchown(file.as_file(), None, Some(old.gid()))?;
    // Only root can give a file away.
    _ = fchown(file.as_file(), Some(old.uid()), None);
    file.as_file().set_permissions(old.permissions())?;
    // A large inventory takes seconds to edit, in which a colleague may have swapped a machine too.
    if read_limited(&path, LARGEST_INVENTORY)? != text.before.as_bytes() {
        return Err(io::Error::other("someone else has just changed it"));
    }
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_was_made_meanwhile_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("inventory.yaml");
        let text = EditedText {
            before: "first".into(),
            after: "mine".into(),
        };
        for (found, left) in [("first", "mine"), ("theirs", "theirs")] {
            fs::write(&path, found).unwrap();
            assert_eq!(replace(&path, &text).is_ok(), left == "mine");
            assert_eq!(fs::read_to_string(&path).unwrap(), left);
        }
    }
}

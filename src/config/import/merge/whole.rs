//! Takes the steps of a merge in order, and reads the result back before anything is written.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::apply::{change_devices, change_racks, remove_emptied_racks};
use super::decide::{Decider, DeviceOutcome};
use super::existing::{Existing, FIELD_KEYS, is_per_device};
use super::last_import::LastImport;
use super::pairing::{Pairing, pair_up};
use super::passwords::{PasswordList, PasswordMerge};
use super::plan::MergePlan;
use super::report::MergeReport;
use super::rules::MergeRules;
use super::settings::{PasswordKind, complete_updates, settle_racks};
use super::splice::{KeyPath, key_path};
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::import::result::Import;
use crate::config::import::write::PasswordFiles;

/// The texts of an inventory and of its two lists of passwords. A missing list is empty.
pub struct SiteFiles {
    pub inventory: String,
    pub bmc_passwords: String,
    pub ssh_passwords: String,
}

/// The result of a merge.
pub struct Merged {
    pub files: SiteFiles,
    /// What the next import is to compare with.
    pub last_import: LastImport,
    pub report: MergeReport,
}

/// Merges a list of devices into a site's files. None if the inventory is laid out in a way that
/// cannot be changed without changing more than was meant, as through an anchor.
pub fn merge(
    import: &Import,
    old: &SiteFiles,
    password_files: &PasswordFiles,
    rules: &MergeRules,
) -> Option<Merged> {
    let text = format!(
        "{}\n",
        old.inventory.strip_suffix('\n').unwrap_or(&old.inventory)
    );
    let before = Existing::read(&text)?;
    let mut lists = [&old.bmc_passwords, &old.ssh_passwords].map(|text| PasswordList::parse(text));

    let existing: Vec<&DeviceRecord> = before.devices.iter().map(|device| &device.record).collect();
    let pairings = pair_up(&import.records, &rules.last_import.devices, &existing);
    // An inventory that has none of these devices is a new one, whatever lies beside it.
    let is_new = !pairings.iter().any(|pairing| {
        pairing.existing.is_some() && (pairing.earlier.is_some() || pairing.listed.is_some())
    });
    let with_passwords = lists
        .iter()
        .flat_map(PasswordList::names)
        .filter(|_| !is_new)
        .collect();
    let mut decider = Decider::new(import, &before, rules, password_files, with_passwords);
    let mut outcomes = Vec::new();
    for &pairing in &pairings {
        let earlier = pairing.earlier.filter(|_| !is_new);
        let outcome = decider.decide(Pairing { earlier, ..pairing });
        outcomes.push(DeviceOutcome { pairing, ..outcome });
    }
    let Decider {
        mut plan,
        mut report,
        ..
    } = decider;

    settle_racks(&mut plan, &before, &pairings);
    let added = plan.added.clone();
    let with_racks = change_racks(&before, &mut plan, password_files)?;
    let with_racks = Existing::read(&with_racks)?;
    complete_updates(
        &mut plan,
        &with_racks,
        &pairings,
        password_files,
        rules,
        &mut report,
    );
    let with_devices = change_devices(&with_racks, &plan, password_files)?;
    let had_devices = before.entries.iter().map(|entry| entry.rack);
    let had_devices: BTreeSet<usize> = had_devices.collect();
    let new_text = remove_emptied_racks(
        &Existing::read(&with_devices)?,
        had_devices.into_iter(),
        password_files,
    )?;
    let after = Existing::read(&new_text)?;
    if !is_as_planned(&before, &after, &plan, &added) {
        return None;
    }

    for (kind, list) in PasswordKind::both(password_files)
        .into_iter()
        .zip(&mut lists)
    {
        let report = &mut report;
        PasswordMerge {
            kind,
            list,
            rules,
            before: &before,
            after: &after,
            report,
        }
        .merge(&mut outcomes);
    }
    let [bmc_passwords, ssh_passwords] = lists.map(PasswordList::into_text);
    let inventory = if new_text == text {
        old.inventory.clone()
    } else {
        new_text.clone()
    };
    Some(Merged {
        files: SiteFiles {
            inventory,
            bmc_passwords,
            ssh_passwords,
        },
        last_import: LastImport {
            salt: rules.last_import.salt.clone(),
            devices: outcomes
                .into_iter()
                .filter_map(|outcome| outcome.remembered)
                .collect(),
        },
        report,
    })
}

/// Whether the new text has the planned devices, and each with what it had and what was planned.
pub(super) fn is_as_planned(
    before: &Existing<'_>,
    after: &Existing<'_>,
    plan: &MergePlan,
    added: &[DeviceRecord],
) -> bool {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, device) in after.devices.iter().enumerate() {
        by_name.entry(device.record.name()).or_default().push(index);
    }
    let any_named = |name: &str, test: &dyn Fn(usize) -> bool| {
        by_name
            .get(name)
            .is_some_and(|indices| indices.iter().any(|index| test(*index)))
    };
    let mut kept = (0..before.devices.len()).filter(|index| !plan.removed.contains(index));
    let is_intact = |index: usize| {
        let new_name = plan
            .updates
            .get(&index)
            .and_then(|update| update.fields.get(&Field::Name));
        let name = new_name.map_or(before.devices[index].record.name(), String::as_str);
        any_named(name, &|new_index| {
            is_device_as_planned(before, index, after, new_index, plan)
        })
    };
    after.devices.len() + plan.removed.len() == before.devices.len() + added.len()
        && added
            .iter()
            .all(|record| any_named(record.name(), &|_| true))
        && kept.all(is_intact)
}

fn is_device_as_planned(
    before: &Existing<'_>,
    index: usize,
    after: &Existing<'_>,
    new_index: usize,
    plan: &MergePlan,
) -> bool {
    let mut expected = all_values(before, index);
    let mut found = all_values(after, new_index);
    if !plan.renamed_racks.is_empty() {
        // It has followed the racks. An inventory in which it had not would fail to load.
        expected.remove(&key_path("serves"));
        found.remove(&key_path("serves"));
    }
    let Some(update) = plan.updates.get(&index) else {
        return expected == found;
    };
    let new_record = &after.devices[new_index].record;
    let mut changed: Vec<KeyPath> = update.settings.keys().cloned().collect();
    for (field, key) in FIELD_KEYS {
        if let Some(text) = update.fields.get(&field) {
            if new_record.get(field) != Some(text) {
                return false;
            }
            changed.push(key_path(key));
        }
    }
    if let Some(groups) = &update.groups {
        if new_record.groups != *groups {
            return false;
        }
        changed.push(key_path("groups"));
    }
    // What a device that has moved inherits is another rack's, and `settings` has seen to that.
    let own_keys = &before.entry_of(index).keys;
    for values in [&mut expected, &mut found] {
        values.retain(|key, _| {
            !changed.contains(key) && (update.rack.is_none() || own_keys.contains_key(key))
        });
    }
    expected == found
}

/// Every value that a device has or inherits.
fn all_values(inventory: &Existing<'_>, index: usize) -> BTreeMap<KeyPath, String> {
    let entry = inventory.entry_of(index);
    let mut values = inventory.devices[index].shares.clone();
    for (key, value) in inventory.racks[entry.rack]
        .defaults
        .iter()
        .chain(&entry.keys)
    {
        if !is_per_device(key) {
            values.insert(key.clone(), value.on_one_line());
        }
    }
    values
}

//! Decides, device by device and field by field, whether the list or the inventory stands.

use std::collections::{HashMap, HashSet};

use super::existing::{Existing, FIELD_KEYS, address_for};
use super::pairing::{Pairing, comparable};
use super::plan::{DeviceUpdate, MergePlan};
use super::report::{Conflict, KeptEdit, MergeReport, Resolution};
use super::rules::{ChangedBy, History, MergeRules};
use super::settings::{has_hand_written_parts, is_commented_on};
use crate::config::import::record::{DeviceRecord, Field, NO_RACK};
use crate::config::import::result::Import;
use crate::config::import::write::{PasswordFiles, hardware_comment};

/// The fields that describe the hardware, which the vendor knows better than the site does.
const HARDWARE_FIELDS: [Field; 5] = [
    Field::Serial,
    Field::Unit,
    Field::Height,
    Field::Mac,
    Field::BmcMac,
];

/// What became of one device.
pub(super) struct DeviceOutcome<'a> {
    pub pairing: Pairing<'a>,
    /// Its name in the merged inventory. None if it is not there.
    pub name: Option<String>,
    /// What the next import is to take as the list's word on it.
    pub remembered: Option<DeviceRecord>,
}

/// Compares the three lists, and gathers the plan and the report.
pub(super) struct Decider<'a> {
    existing: &'a Existing<'a>,
    rules: &'a MergeRules,
    password_files: &'a PasswordFiles,
    /// The names that have a line in a list of passwords.
    with_passwords: HashSet<&'a str>,
    listed_racks: HashSet<String>,
    /// What the equipment that was left out is, by name.
    left_out: HashMap<&'a str, &'static str>,
    has_groups: bool,
    /// The fields that the last import seems not to have read, although its list gave them.
    unread_fields: HashSet<Field>,
    pub plan: MergePlan,
    pub report: MergeReport,
}

/// A device that is in both the list and the inventory, while its fields are compared.
struct Compared<'a> {
    index: usize,
    listed: &'a DeviceRecord,
    earlier: Option<&'a DeviceRecord>,
    current: &'a DeviceRecord,
    update: DeviceUpdate,
    remembered: DeviceRecord,
}

impl<'a> Compared<'a> {
    fn name(&self) -> &str {
        self.update
            .fields
            .get(&Field::Name)
            .map_or(self.current.name(), String::as_str)
    }

    /// Whether the device's role, which the user may have changed, allows a key for this field.
    fn can_have(&self, field: Field) -> bool {
        let role = if self.update.fields.contains_key(&Field::Role) {
            self.listed.role()
        } else {
            self.current.role()
        };
        match field {
            Field::Feed => role.is_on_a_feed(),
            Field::SshAddress => !role.is_facility_equipment(),
            // A PDU that was once imported as a server has this address as its host's.
            Field::BmcAddress if self.listed.role().is_facility_equipment() => {
                self.current.get(Field::SshAddress) != self.listed.get(field)
            }
            _ => true,
        }
    }

    /// Has the next import see the same earlier value as this one did.
    fn remember_earlier(&mut self, field: Field) {
        match self.earlier.and_then(|earlier| earlier.get(field)) {
            Some(text) => self.remembered.set(field, text),
            None => _ = self.remembered.take(field),
        }
        if field == Field::Name {
            let earlier = self.earlier;
            self.remembered.has_invented_name = earlier.is_some_and(|old| old.has_invented_name);
        }
    }

    /// The list's value of a field. A name that was made up does not stand in for a real one.
    fn listed_value(&self, field: Field) -> Option<&'a str> {
        let was_named = self.earlier.is_some_and(|old| !old.has_invented_name);
        if field == Field::Name && self.listed.has_invented_name && was_named {
            return None;
        }
        value_of(self.listed, field)
    }
}

/// A field's value, where being in no rack is no value.
fn value_of(record: &DeviceRecord, field: Field) -> Option<&str> {
    record
        .get(field)
        .filter(|text| field != Field::Rack || *text != NO_RACK)
}

/// A field's value for comparing, where no role is `compute`.
fn key_of(record: &DeviceRecord, field: Field) -> Option<String> {
    let default = (field == Field::Role).then_some("compute");
    value_of(record, field)
        .or(default)
        .map(|text| comparable(field, text))
}

fn merged_fields() -> impl Iterator<Item = Field> {
    FIELD_KEYS
        .into_iter()
        .map(|(field, _)| field)
        .chain([Field::Rack])
}

/// Whether two records of a device differ in a field that `newer` has, or in their groups.
fn differs(newer: &DeviceRecord, older: &DeviceRecord) -> bool {
    merged_fields().any(|field| {
        newer.has(field)
            && address_for(field).is_none()
            && key_of(newer, field) != key_of(older, field)
    }) || newer
        .groups
        .iter()
        .any(|group| !older.groups.contains(group))
}

/// An earlier list that is read again may give more than it gave then, under a heading that was not
/// known or with another `--column`. A field that no device has was not removed from each by hand.
fn unread_fields(existing: &Existing<'_>, rules: &MergeRules) -> HashSet<Field> {
    if rules.history != History::Reread {
        return HashSet::new();
    }
    let is_unused = |field: &Field| {
        let mut devices = existing.devices.iter();
        devices.all(|device| value_of(&device.record, *field).is_none())
    };
    let without_logins = merged_fields().filter(|field| address_for(*field).is_none());
    without_logins.filter(is_unused).collect()
}

impl<'a> Decider<'a> {
    pub fn new(
        import: &'a Import,
        existing: &'a Existing<'a>,
        rules: &'a MergeRules,
        password_files: &'a PasswordFiles,
        with_passwords: HashSet<&'a str>,
    ) -> Self {
        let records = &import.records;
        let left_out = import.left_out.iter();
        Self {
            existing,
            rules,
            password_files,
            with_passwords,
            listed_racks: records
                .iter()
                .filter_map(|record| key_of(record, Field::Rack))
                .collect(),
            left_out: left_out
                .filter_map(|other| Some((other.name.as_deref()?, other.kind)))
                .collect(),
            has_groups: records.iter().any(|record| !record.groups.is_empty()),
            unread_fields: unread_fields(existing, rules),
            plan: MergePlan::default(),
            report: MergeReport::default(),
        }
    }

    pub fn decide(&mut self, pairing: Pairing<'a>) -> DeviceOutcome<'a> {
        let (name, remembered) = match (pairing.listed, pairing.existing) {
            (Some(listed), Some(index)) => self.merge_device(listed, pairing.earlier, index),
            (Some(listed), None) => self.only_in_list(listed, pairing.earlier),
            (None, Some(index)) => self.only_in_inventory(index, pairing.earlier),
            (None, None) => (None, None),
        };
        DeviceOutcome {
            pairing,
            name,
            remembered,
        }
    }

    /// A device that is new, or that the user has removed.
    fn only_in_list(
        &mut self,
        listed: &DeviceRecord,
        earlier: Option<&DeviceRecord>,
    ) -> (Option<String>, Option<DeviceRecord>) {
        let name = listed.name();
        let remembered = Some(self.rules.last_import.sealed(listed));
        if !self.rules.reset.contains(name) {
            let was_imported = !self.rules.knows_last_import() && self.has_left_traces(name);
            if let Some(earlier) = earlier.filter(|earlier| differs(listed, earlier)) {
                match self.device_conflict(name, "removed", "changed") {
                    Resolution::Open => return (None, Some(earlier.clone())),
                    Resolution::Inventory => return (None, remembered),
                    Resolution::Sheet | Resolution::AssumedCorrection => {}
                }
            } else if earlier.is_some() || was_imported {
                self.report.keep_device(name, None, Some(listed));
                return (None, remembered);
            }
        }
        self.report.add_or_remove(name, None, Some(listed));
        self.plan.added.push(listed.clone());
        (Some(name.into()), remembered)
    }

    /// Whether a device that is not in the inventory has a password, or a commented-out entry.
    fn has_left_traces(&self, name: &str) -> bool {
        let outline = &self.existing.outline;
        let is_its_entry = |comment: &str| {
            let rest = comment.split_once("name:").map_or("", |(_, rest)| rest);
            rest.split([' ', ',', '"', '}'])
                .find(|word| !word.is_empty())
                == Some(name)
        };
        self.with_passwords.contains(name)
            || outline.comments_in(0..outline.text.len()).any(is_its_entry)
    }

    /// A device that the list has dropped, or that the user has added.
    fn only_in_inventory(
        &mut self,
        index: usize,
        earlier: Option<&DeviceRecord>,
    ) -> (Option<String>, Option<DeviceRecord>) {
        let current = &self.existing.devices[index].record;
        let name = current.name();
        let left_out = self.left_out.get(name).copied();
        // The list has no address for it, but the inventory has its own way to read it.
        if left_out.is_some() && current.role().is_facility_equipment() {
            self.report.keep_device(name, Some(current), None);
            return (Some(name.into()), earlier.cloned());
        }
        let is_hand_added = match self.rules.history {
            History::Recorded => earlier.is_none(),
            History::Reread => earlier.is_none() && left_out.is_none(),
            History::Unknown | History::UnknownAndListIsOld => false,
        };
        if is_hand_added {
            self.report.keep_device(name, Some(current), None);
            return (Some(name.into()), None);
        }

        // A list that lacks a whole rack may be that of another delivery.
        let rack = earlier.and_then(|earlier| key_of(earlier, Field::Rack));
        let doubt = match (left_out, earlier) {
            (Some(kind), _) => Some(("listed", kind)),
            (None, Some(earlier)) if earlier.has(Field::Rack) => {
                if differs(current, earlier)
                    || has_hand_written_parts(self.existing, index, earlier, self.password_files)
                {
                    Some(("edited", "not listed"))
                } else if rack.is_some_and(|rack| !self.listed_racks.contains(&rack)) {
                    Some(("listed", "rack not listed"))
                } else {
                    None
                }
            }
            (None, _) => Some(("listed", "not listed")),
        };
        match doubt.map(|(inventory, sheet)| self.device_conflict(name, inventory, sheet)) {
            Some(Resolution::Open) => {
                // A record with only a name keeps the question open, and says nothing more.
                let mut only_name = DeviceRecord::default();
                only_name.set(Field::Name, name);
                (
                    Some(name.into()),
                    Some(earlier.cloned().unwrap_or(only_name)),
                )
            }
            Some(Resolution::Inventory) => (Some(name.into()), None),
            Some(Resolution::Sheet | Resolution::AssumedCorrection) | None => {
                self.report.add_or_remove(name, Some(current), None);
                self.plan.removed.insert(index);
                (None, None)
            }
        }
    }

    fn device_conflict(&mut self, name: &str, inventory: &str, sheet: &str) -> Resolution {
        let resolution = self.rules.resolve(name);
        self.report.conflicts.push(Conflict {
            device: name.into(),
            field: None,
            last_import: None,
            inventory: Some(format!("({inventory})")),
            sheet: Some(format!("({sheet})")),
            resolution,
        });
        resolution
    }

    fn merge_device(
        &mut self,
        listed: &'a DeviceRecord,
        earlier: Option<&'a DeviceRecord>,
        index: usize,
    ) -> (Option<String>, Option<DeviceRecord>) {
        let mut device = Compared {
            index,
            listed,
            earlier,
            current: &self.existing.devices[index].record,
            update: DeviceUpdate::default(),
            remembered: self.rules.last_import.sealed(listed),
        };
        for field in merged_fields() {
            self.merge_field(&mut device, field);
        }
        self.merge_groups(&mut device);
        self.merge_model(&mut device);

        let name = device.name().to_owned();
        if !device.update.is_empty() {
            self.plan.updates.insert(index, device.update);
        }
        (Some(name), Some(device.remembered))
    }

    fn merge_field(&mut self, device: &mut Compared<'a>, field: Field) {
        let current = value_of(device.current, field);
        let earlier = device.earlier.and_then(|earlier| value_of(earlier, field));
        let Some(listed) = device.listed_value(field) else {
            // A column that is missing, or a lease that has ended, takes nothing away.
            if earlier.is_some() {
                device.remember_earlier(field);
                if current.is_some() {
                    let message = format!(
                        "the file no longer gives its {field}, so the inventory's was kept"
                    );
                    self.report
                        .warn(&device.listed.place, device.name(), message);
                }
            }
            return;
        };
        if !device.can_have(field) {
            return;
        }
        // A login goes in with its address, and `settings` sees to that.
        if address_for(field).is_some_and(|address| !device.current.has(address)) {
            return;
        }

        let earlier_key = match device.earlier {
            Some(earlier) if !self.unread_fields.contains(&field) => key_of(earlier, field),
            _ if current.is_none() => key_of(device.current, field),
            _ => None,
        };
        let changed_by = ChangedBy::of(
            earlier_key,
            key_of(device.current, field),
            key_of(device.listed, field),
        );
        let takes_listed = match changed_by {
            ChangedBy::Neither => false,
            ChangedBy::List => true,
            _ if self.rules.reset.contains(device.listed.name()) => true,
            ChangedBy::User => {
                self.report.kept.push(KeptEdit {
                    device: device.name().into(),
                    field: Some(field),
                    inventory: current.map(String::from),
                    sheet: Some(listed.into()),
                });
                false
            }
            ChangedBy::Both => {
                let resolution = self.resolve_field(device, field);
                self.report.conflicts.push(Conflict {
                    device: device.name().into(),
                    field: Some(field),
                    last_import: earlier.map(String::from),
                    inventory: current.map(String::from),
                    sheet: Some(listed.into()),
                    resolution,
                });
                if resolution == Resolution::Open {
                    device.remember_earlier(field);
                }
                matches!(
                    resolution,
                    Resolution::Sheet | Resolution::AssumedCorrection
                )
            }
        };
        if !takes_listed {
            return;
        }
        if field == Field::Rack {
            device.update.rack = Some(listed.into());
        } else {
            device.update.fields.insert(field, listed.into());
        }
        self.report.change(
            device.name(),
            field,
            device.current.get(field),
            Some(listed),
        );
    }

    fn resolve_field(&self, device: &Compared<'_>, field: Field) -> Resolution {
        let resolution = self.rules.resolve(device.listed.name());
        let is_likely_correction = self.rules.history == History::Unknown
            && HARDWARE_FIELDS.contains(&field)
            && !is_commented_on(self.existing, device.index, field);
        if resolution == Resolution::Open && is_likely_correction {
            return Resolution::AssumedCorrection;
        }
        resolution
    }

    /// Each side may add and remove groups without any conflict.
    fn merge_groups(&mut self, device: &mut Compared<'a>) {
        let earlier = device.earlier.map_or(&[][..], |earlier| &earlier.groups);
        if !self.has_groups {
            device.remembered.groups = earlier.to_vec();
            return;
        }
        let listed = &device.listed.groups;
        let is_reset = self.rules.reset.contains(device.listed.name());
        let mut groups = device.current.groups.clone();
        groups.retain(|group| listed.contains(group) || !earlier.contains(group));
        for group in listed {
            if !groups.contains(group) && (is_reset || !earlier.contains(group)) {
                groups.push(group.clone());
            }
        }
        if groups != device.current.groups {
            let shown = |groups: &[String]| Some(groups.join(", ")).filter(|text| !text.is_empty());
            let was = shown(&device.current.groups);
            self.report.change(
                device.name(),
                Field::Groups,
                was.as_deref(),
                shown(&groups).as_deref(),
            );
            device.update.groups = Some(groups);
        }
    }

    /// The model is only a comment. It follows the list for as long as the user leaves it alone.
    fn merge_model(&mut self, device: &mut Compared<'a>) {
        let Some(earlier) = device.earlier else {
            return;
        };
        let old = hardware_comment(earlier).trim().to_owned();
        let new = hardware_comment(device.listed).trim().to_owned();
        let region = self.existing.entry_of(device.index).region.clone();
        if new.is_empty() {
            device.remember_earlier(Field::Model);
            device.remember_earlier(Field::Gpus);
        } else if old != new && self.existing.outline.comments_in(region).next() == Some(&old) {
            let was = old.strip_prefix("# ");
            self.report
                .change(device.name(), Field::Model, was, new.strip_prefix("# "));
            device.update.comment = Some((old, new));
        }
    }
}

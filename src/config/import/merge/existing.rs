//! The racks, entries and devices of an inventory, each with the place where it is written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::outline::{Node, Outline};
use super::splice::{KeyPath, indentation, key_path};
use crate::config::import::record::{DeviceRecord, Field};
use crate::model::range;

/// The fields that an inventory has keys for, with each address before the login that goes with it.
pub(super) const FIELD_KEYS: [(Field, &str); 13] = [
    (Field::Name, "name"),
    (Field::Role, "role"),
    (Field::Serial, "serial"),
    (Field::Unit, "unit"),
    (Field::Height, "height"),
    (Field::Feed, "feed"),
    (Field::Mac, "mac"),
    (Field::BmcMac, "bmc_mac"),
    (Field::BmcAddress, "bmc.address"),
    (Field::BmcUser, "bmc.user"),
    (Field::SshAddress, "ssh.address"),
    (Field::SshPort, "ssh.port"),
    (Field::SshUser, "ssh.user"),
];

/// The keys that have a value for each device of an entry, as a range or as a list.
pub(super) const LIST_KEYS: [&str; 5] = ["serial", "mac", "bmc_mac", "unit", FEED];

/// The one such key for which a single value stands for all the devices of the entry.
pub(super) const FEED: &str = "feed";

/// The keys that have a value for each device, and take only a range.
const RANGE_KEYS: [&str; 4] = ["name", "bmc.address", "readings.address", "ssh.address"];

/// The maps whose keys are inherited one by one.
const SECTIONS: [&str; 6] = [
    "bmc",
    "readings",
    "ssh",
    "facility",
    "provision",
    "provision.addresses",
];

/// Values by their keys, with each section taken apart.
pub(super) type Settings = BTreeMap<KeyPath, Rc<Node>>;

/// An inventory as it is written.
pub(super) struct Existing<'a> {
    pub outline: Outline<'a>,
    pub racks: Vec<Rack>,
    pub entries: Vec<Entry>,
    pub devices: Vec<ExistingDevice>,
}

pub(super) struct Rack {
    pub name: String,
    pub key: Rc<Node>,
    pub node: Rc<Node>,
    /// What its devices inherit, from its defaults and the file's.
    pub defaults: Settings,
    /// Indices of [`Existing::entries`].
    pub entries: Range<usize>,
}

/// One item of a rack's `devices`.
pub(super) struct Entry {
    /// An index of [`Existing::racks`].
    pub rack: usize,
    pub node: Rc<Node>,
    /// Its whole lines, from its dash. For an item of a list in brackets, only the item.
    pub region: Range<usize>,
    /// Its own keys.
    pub keys: Settings,
    /// Indices of [`Existing::devices`].
    pub devices: Range<usize>,
}

pub(super) struct ExistingDevice {
    /// An index of [`Existing::entries`].
    pub entry: usize,
    /// Its fields, with the login that it inherits.
    pub record: DeviceRecord,
    /// Its share of each key that has a value for each device.
    pub shares: BTreeMap<KeyPath, String>,
}

/// Whether a key has a value for each device of an entry.
pub(super) fn is_per_device(key: &KeyPath) -> bool {
    let dotted = key.join(".");
    LIST_KEYS.contains(&&*dotted)
        || RANGE_KEYS.contains(&&*dotted)
        || dotted.starts_with("provision.addresses.")
}

/// The address without which a field of a login has no section to go in.
pub(super) fn address_for(field: Field) -> Option<Field> {
    match field {
        Field::BmcUser | Field::BmcPassword => Some(Field::BmcAddress),
        Field::SshUser | Field::SshPort | Field::SshPassword => Some(Field::SshAddress),
        _ => None,
    }
}

impl<'a> Existing<'a> {
    /// None if the text is not YAML with `racks`, or has a range of the wrong length.
    pub fn read(text: &'a str) -> Option<Self> {
        let outline = Outline::parse(text)?;
        let root = outline.root.clone();
        let mut existing = Self {
            outline,
            racks: Vec::new(),
            entries: Vec::new(),
            devices: Vec::new(),
        };
        let file_defaults = root.get("defaults").map(|node| settings_of(node));
        for (key, node) in root.get("racks")?.own_pairs() {
            let mut defaults = file_defaults.clone().unwrap_or_default();
            defaults.extend(
                node.get("defaults")
                    .map(|node| settings_of(node))
                    .unwrap_or_default(),
            );
            let first_entry = existing.entries.len();
            let list = node.get("devices")?;
            existing.racks.push(Rack {
                name: key.text()?.into(),
                key: key.clone(),
                node: node.clone(),
                defaults,
                entries: first_entry..first_entry + list.items().len(),
            });
            for item in list.items() {
                existing.add_entry(item, list.is_block)?;
            }
        }
        Some(existing)
    }

    fn add_entry(&mut self, node: &Rc<Node>, is_in_block: bool) -> Option<()> {
        let keys = settings_of(node);
        let count = expand(keys.get(&key_path("name"))?)?.len();
        let mut shares = vec![BTreeMap::new(); count];
        for (key, value) in keys.iter().filter(|(key, _)| is_per_device(key)) {
            let mut values = expand(value)?;
            if *key == key_path(FEED) && values.len() == 1 {
                values = vec![values.remove(0); count];
            }
            if values.len() != count {
                return None;
            }
            for (share, value) in shares.iter_mut().zip(values) {
                share.insert(key.clone(), value);
            }
        }
        let entry = Entry {
            rack: self.racks.len() - 1,
            node: node.clone(),
            region: if is_in_block {
                lines_of_item(&self.outline, node)?
            } else {
                node.span.clone()
            },
            keys,
            devices: self.devices.len()..self.devices.len() + count,
        };
        for shares in shares {
            self.devices.push(ExistingDevice {
                entry: self.entries.len(),
                record: self.record_of(&entry, &shares),
                shares,
            });
        }
        self.entries.push(entry);
        Some(())
    }

    fn record_of(&self, entry: &Entry, shares: &BTreeMap<KeyPath, String>) -> DeviceRecord {
        let mut record = DeviceRecord::default();
        record.set(Field::Rack, &self.racks[entry.rack].name);
        for (field, key) in FIELD_KEYS {
            let key = key_path(key);
            let text = match shares.get(&key) {
                Some(share) => Some(share.as_str()),
                None => self.setting(entry, &key).and_then(Node::text),
            };
            if let Some(text) = text
                && address_for(field).is_none_or(|address| record.has(address))
            {
                record.set(field, text);
            }
        }
        if let Some(groups) = entry.keys.get(&key_path("groups")) {
            let names = groups.items().iter().filter_map(|group| group.text());
            record.groups = names.map(String::from).collect();
        }
        record
    }

    /// The entry that a device is written in.
    pub fn entry_of(&self, device: usize) -> &Entry {
        &self.entries[self.devices[device].entry]
    }

    /// The value of a key for an entry: its own, or else the one that it inherits.
    pub fn setting<'s>(&'s self, entry: &'s Entry, key: &KeyPath) -> Option<&'s Node> {
        let inherited = || self.racks[entry.rack].defaults.get(key);
        entry.keys.get(key).or_else(inherited).map(Rc::as_ref)
    }

    /// The index of the rack with this name, in any letter case.
    pub fn rack_named(&self, name: &str) -> Option<usize> {
        self.racks
            .iter()
            .position(|rack| rack.name.eq_ignore_ascii_case(name))
    }
}

fn settings_of(map: &Node) -> Settings {
    let mut settings = Settings::new();
    let mut to_visit = vec![(KeyPath::new(), map)];
    while let Some((path, map)) = to_visit.pop() {
        for (name, value) in map.values() {
            let mut path = path.clone();
            path.push(name.into());
            if SECTIONS.contains(&&*path.join(".")) {
                to_visit.push((path, value));
            } else {
                settings.insert(path, value.clone());
            }
        }
    }
    settings
}

/// The values of a range, or of a list of ranges.
fn expand(node: &Node) -> Option<Vec<String>> {
    let items = node.items().iter().filter_map(|item| item.text());
    range::expand_all(node.text().into_iter().chain(items)).ok()
}

/// The lines of an item of a block list: from its dash to the last comment that is indented in it.
fn lines_of_item(outline: &Outline<'_>, item: &Node) -> Option<Range<usize>> {
    let text = outline.text;
    let mut start = outline.line_start(item.span.start);
    while !text[start..].trim_start_matches(' ').starts_with('-') {
        start = outline.line_start(start.checked_sub(1)?);
    }
    let dash_column = indentation(&text[start..]);
    let mut end = outline.next_line(item.span.end);
    while indentation(&text[end..]) > dash_column
        && text[end..].trim_start_matches(' ').starts_with('#')
    {
        end = outline.next_line(end);
    }
    Some(start..end)
}

//! The phrases and groupings that the text and the HTML share.

use std::collections::HashSet;
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use crate::history::Note;
use crate::history::status::{Activity, DeviceStatus, FindingStatus, SiteStatus};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, list};
use crate::report::layout::with_devices;

/// Work on a longer list of devices than this is described by its racks.
const LONGEST_DEVICE_LIST: usize = 24;
/// The locations of a finding that several devices share are listed for this many.
const MOST_LOCATIONS: usize = 8;

/// The time from `since` to `now`, in its largest unit: `40m`, `7h` or `12d`.
pub(super) fn age(since: Timestamp, now: Timestamp) -> String {
    let elapsed = now.duration_since(since);
    match elapsed.as_hours() {
        ..1 => format!("{}m", elapsed.as_mins().max(0)),
        hours @ 1..48 => format!("{hours}h"),
        hours => format!("{}d", hours / 24),
    }
}

/// A note with its owner, its writer and its age.
pub(super) fn note_in_words(note: &Note, now: Timestamp) -> String {
    let mut parts = Vec::from_iter(note.words());
    if let Some(owner) = &note.owner {
        parts.push(format!("owner: {owner}"));
    }
    with_byline(parts.join("; "), note, now)
}

fn with_byline(text: String, note: &Note, now: Timestamp) -> String {
    match note.byline() {
        Some(byline) => format!("{text} ({}, {} ago)", byline.by, age(byline.at, now)),
        None => text,
    }
}

/// `running` or `interrupted`.
pub(super) fn state_of(activity: &Activity) -> &'static str {
    if activity.running {
        "running"
    } else {
        "interrupted"
    }
}

/// The devices of a run or a change or, if that list is long, their number and their racks.
pub(super) fn places_of(activity: &Activity, status: &SiteStatus) -> String {
    let devices = fold(&activity.devices);
    if devices.len() <= LONGEST_DEVICE_LIST {
        return devices;
    }
    let names: HashSet<&Name> = activity.devices.iter().collect();
    let members = status
        .devices
        .iter()
        .filter(|device| names.contains(&device.name));
    let racks: IndexSet<&Name> = members.map(|device| &device.rack).collect();
    format!("{} ({})", fold(racks), count(names.len(), "device"))
}

/// Each value that `keys_of` gives for any device, with the folded names of the devices that have it.
pub(super) fn folded_by<'a, Key: Hash + Eq, Keys: IntoIterator<Item = Key>>(
    devices: &'a [DeviceStatus],
    keys_of: impl Fn(&'a DeviceStatus) -> Keys,
) -> Vec<(Key, String)> {
    let mut groups: IndexMap<Key, Vec<&Name>> = IndexMap::new();
    for device in devices {
        for key in keys_of(device) {
            groups.entry(key).or_default().push(&device.name);
        }
    }
    let groups = groups.into_iter();
    groups.map(|(key, names)| (key, fold(names))).collect()
}

/// Findings of a rack that differ only in their devices and parts.
pub(super) struct FindingGroup<'a> {
    members: Vec<(&'a Name, &'a FindingStatus)>,
}

impl<'a> FindingGroup<'a> {
    /// The groups in a rack's devices, failures first.
    pub fn all_of(devices: &'a [DeviceStatus]) -> Vec<Self> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for device in devices {
            for open in &device.findings {
                let finding = &open.finding;
                let key = (
                    finding.status,
                    &finding.check,
                    &finding.stage,
                    &finding.message,
                    &open.owner,
                );
                groups.entry(key).or_default().push((&device.name, open));
            }
        }
        groups.sort_by(|one, _, other, _| other.0.cmp(&one.0));
        groups
            .into_values()
            .map(|members| Self { members })
            .collect()
    }

    /// The finding that speaks for the others.
    pub fn first(&self) -> &'a FindingStatus {
        self.members[0].1
    }

    /// The devices that have the fault.
    pub fn devices(&self) -> IndexSet<&'a Name> {
        let faulty = |(name, open): &(&'a Name, &'a FindingStatus)| {
            open.finding.neighbour.as_ref().unwrap_or(name)
        };
        self.members.iter().map(faulty).collect()
    }

    /// When the oldest was first seen.
    pub fn since(&self) -> Option<Timestamp> {
        self.findings().filter_map(|open| open.finding.since).min()
    }

    /// What else there is to say, each with its label.
    pub fn details(&self, now: Timestamp) -> Vec<(&'static str, String)> {
        let first = self.first();
        let mut details = Vec::new();
        let subjects = self.distinct(|open| open.finding.subject.clone());
        if !subjects.is_empty() {
            details.push(("part", list(subjects)));
        }
        for (label, values) in [
            (
                "expected",
                self.distinct(|open| open.finding.expected.clone()),
            ),
            (
                "observed",
                self.distinct(|open| open.finding.observed.clone()),
            ),
        ] {
            if values.len() == 1 {
                details.push((label, list(values)));
            }
        }
        let locations =
            self.distinct(|open| open.finding.locations.iter().map(ToString::to_string));
        if locations.len() <= MOST_LOCATIONS {
            details.extend(locations.into_iter().map(|location| ("where", location)));
        }
        let faulty = self.devices();
        let blocked = self.members.iter().map(|(name, _)| *name);
        let others: IndexSet<&Name> = blocked.filter(|name| !faulty.contains(name)).collect();
        if !others.is_empty() {
            details.push(("blocks", fold(others)));
        }
        if let Some(owner) = &first.owner {
            let since = first
                .owner_since
                .map(|since| format!(", for {}", age(since, now)));
            details.push(("owner", format!("{owner}{}", since.unwrap_or_default())));
        }
        let notes = self.distinct(|open| {
            let notes = open.notes.iter();
            notes.filter_map(move |note| Some(with_byline(note.words()?, note, now)))
        });
        details.extend(notes.into_iter().map(|note| ("note", note)));
        if let Some(remedy) = &first.finding.remedy {
            details.push(("remedy", with_devices(remedy, &fold(faulty))));
        }
        details
    }

    fn findings(&self) -> impl Iterator<Item = &'a FindingStatus> {
        self.members.iter().map(|(_, open)| *open)
    }

    fn distinct<Texts: IntoIterator<Item = String>>(
        &self,
        texts_of: impl Fn(&'a FindingStatus) -> Texts,
    ) -> IndexSet<String> {
        self.findings().flat_map(texts_of).collect()
    }
}

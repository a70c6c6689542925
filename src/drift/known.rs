//! What earlier runs knew of a device, as it is saved.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sources::{NO_SERIAL, NONE};
use super::{COUNTERS, Source};
use crate::history::PartChange;
use crate::model::check_ids;
use crate::model::name::Name;

/// By the name of the source.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Known(pub BTreeMap<String, List>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct List {
    /// None for a value that could not be read.
    pub items: BTreeMap<String, Option<String>>,
    /// What it lacks was not there.
    pub is_whole: bool,
}

impl Known {
    /// Fills in, from an older reading, what is not yet known. Returns whether that was anything.
    pub fn fill(&mut self, older: &[Source]) -> bool {
        let mut has_learnt = false;
        // Counters mean something only beside the boot that they were read in.
        let has_counters = self
            .0
            .get(super::sources::BOOT)
            .is_some_and(|boot| boot.items.values().any(Option::is_some));
        for source in older
            .iter()
            .filter(|source| source.check != COUNTERS || !has_counters)
        {
            let list = self.0.entry(source.name.into()).or_default();
            for (name, item) in &source.items {
                if list.items.get(name).map_or(!list.is_whole, Option::is_none) {
                    has_learnt |= item.value.is_ok();
                    list.items.insert(name.clone(), item.value.clone().ok());
                }
            }
            has_learnt |= source.gap.is_none() && !std::mem::replace(&mut list.is_whole, true);
        }
        has_learnt
    }

    /// Whether everything that can be read now has something to be compared with.
    pub fn covers(&self, now: &[Source]) -> bool {
        now.iter()
            .filter(|source| source.gap.is_none() || !source.items.is_empty())
            .all(|source| {
                let is_known =
                    |list: &List, name| list.items.get(name).map_or(list.is_whole, Option::is_some);
                let readable = || {
                    source
                        .items
                        .iter()
                        .filter(|(_, item)| item.value.is_ok())
                        .map(|(name, _)| name)
                };
                self.0.get(source.name).is_some_and(|list| {
                    (list.is_whole || source.gap.is_some())
                        && readable().all(|name| is_known(list, name))
                })
            })
    }
}

/// A serial that was not there before. One that has gone may only have failed to answer.
pub(super) fn is_replacement(was: &str, now: &str) -> bool {
    let is_serial = |text: &str| ![NONE, NO_SERIAL].contains(&text);
    is_serial(was)
        && is_serial(now)
        && now
            .split(' ')
            .any(|serial| !was.split(' ').any(|old| old == serial))
}

/// The last that any run saw of a device's serials and firmware, and each time that one changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sightings {
    pub schema: u32,
    /// Each value, and when it was first seen.
    last: BTreeMap<String, (String, Timestamp)>,
    pub turnovers: Vec<PartChange>,
}

impl Default for Sightings {
    fn default() -> Self {
        Self {
            schema: crate::model::SCHEMA,
            last: BTreeMap::new(),
            turnovers: Vec::new(),
        }
    }
}

impl Sightings {
    /// Takes what was [`sighted`](super::sighted). Returns whether there was anything new in it.
    pub fn take(&mut self, device: &Name, sources: &[Source], seen: Timestamp) -> bool {
        let mut is_news = false;
        for source in sources {
            let is_hardware = source.check == check_ids::DRIFT_PARTS;
            let values = source
                .items
                .iter()
                .filter_map(|(name, item)| Some((name, item.value.as_ref().ok()?)));
            for (part, value) in
                values.filter(|(_, value)| ![NONE, NO_SERIAL].contains(&value.as_str()))
            {
                let (key, read) = (format!("{}: {part}", source.name), (value.clone(), seen));
                let Some(last) = self.last.get(&key).cloned() else {
                    is_news |= self.last.insert(key, read).is_none();
                    continue;
                };
                // A run that is resumed hands in a reading that is older than the last.
                let (was, now) = if seen < last.1 {
                    (read, last)
                } else {
                    (last, read)
                };
                let has_changed = if is_hardware {
                    is_replacement(&was.0, &now.0)
                } else {
                    was.0 != now.0
                };
                let is_known =
                    |it: &PartChange| it.part == *part && it.was == was.0 && it.seen > was.1;
                if has_changed && !self.turnovers.iter().any(is_known) {
                    let (device, part) = (device.clone(), part.clone());
                    self.turnovers.push(PartChange {
                        device,
                        part,
                        is_hardware,
                        was: was.0,
                        now: now.0.clone(),
                        seen: now.1,
                    });
                    self.last.insert(key, now);
                    is_news = true;
                }
            }
        }
        is_news
    }
}

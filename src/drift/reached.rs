//! The values that a device has been brought to on purpose since the run that it is compared with.
//!
//! That run may be months old. An intended value takes the place of the old one, so that it is no
//! news, and so that a change away from it is, even a change back to the old value.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::reference::{DriftReference, EarlierValue, ReachedValue, is_as_intended};
use super::source::{DriftItem, DriftSource};
use crate::model::check::CheckId;

/// The source that has the version of every package.
const PACKAGES: &str = "packages";
/// The sources whose values an install of the operating system decides.
const INSTALLED_SOURCES: [&str; 2] = ["software", PACKAGES];

/// Whether a reading shows what software a host has.
pub fn shows_software(sources: &[DriftSource]) -> bool {
    let is_whole_list = |source: &DriftSource| source.name == PACKAGES && source.gap.is_none();
    sources.iter().any(is_whole_list)
}

/// The reached values of one device, while they are gathered.
#[derive(Default)]
pub struct ReachedValues(BTreeMap<(String, String), ReachedValue>);

impl ReachedValues {
    /// Adds a value, unless its item has a later one.
    pub fn add(&mut self, reached: ReachedValue) {
        let key = (reached.source.clone(), reached.name.clone());
        if self.0.get(&key).is_none_or(|known| known.at <= reached.at) {
            self.0.insert(key, reached);
        }
    }

    /// Adds a value that a change has read back from the device. The journal names only the item,
    /// so its source is looked for among those of `checks` in `present`.
    pub fn add_written(
        &mut self,
        present: &[DriftSource],
        checks: &[CheckId],
        (name, to): (&str, &str),
        (change, at): (&str, Timestamp),
    ) {
        for source in present {
            if !checks.contains(&source.check) {
                continue;
            }
            let Some(item) = source.items.get(name) else {
                continue;
            };
            let value = match &item.value {
                Ok(now) if is_as_intended(now, to) => now,
                _ => to,
            };
            self.add(ReachedValue {
                source: source.name.into(),
                name: name.into(),
                value: Some(value.into()),
                at,
                change: Some(change.into()),
            });
        }
    }

    /// Forgets the values that only a pin explained, and that show a firmware version which a change
    /// replaced at the time `at`. The journal names only one of the places where a version shows.
    pub fn forget_other_views(&mut self, replaced: &str, at: Timestamp) {
        self.0.retain(|_, reached| {
            let is_replaced = |value: &String| is_as_intended(value, replaced);
            let is_view =
                reached.change.is_none() && reached.value.as_ref().is_some_and(is_replaced);
            !is_view || reached.at > at
        });
    }

    /// Adds the software that an install put on the host, as the first reading after it shows that.
    /// A value that breaks its pin was not intended, whatever the image holds.
    pub fn add_installed(
        &mut self,
        reference: &DriftReference,
        reading: &[DriftSource],
        (change, at): (&str, Timestamp),
    ) {
        for source in reading {
            if !INSTALLED_SOURCES.contains(&source.name) {
                continue;
            }
            self.0
                .retain(|_, earlier| earlier.source != source.name || earlier.at > at);
            let mut add = |name: &String, value: Option<&String>| {
                self.add(ReachedValue {
                    source: source.name.into(),
                    name: name.clone(),
                    value: value.cloned(),
                    at,
                    change: Some(change.into()),
                });
            };
            for (name, item) in &source.items {
                if let Ok(value) = &item.value
                    && pin_verdict(item, value) != Some(false)
                {
                    add(name, Some(value));
                }
            }
            let known = reference.known.source(source.name);
            for name in known.into_iter().flat_map(|known| known.items.keys()) {
                if source.gap.is_none() && !source.items.contains_key(name) {
                    add(name, None);
                }
            }
        }
    }

    /// Whether the item with this name has reached another value than `to` since the time `at`.
    pub fn supersede(&self, name: &str, to: &str, at: Timestamp) -> bool {
        self.0.values().any(|reached| {
            let is_other = |value: &String| !is_as_intended(value, to);
            reached.name == name && reached.at > at && reached.value.as_ref().is_some_and(is_other)
        })
    }

    /// Adds what `present`, which was read at the time `at`, is the first to show as intended. Then
    /// makes `reference` hold the device to all these values.
    pub fn apply(mut self, reference: &mut DriftReference, present: &[DriftSource], at: Timestamp) {
        for source in present {
            for (name, item) in &source.items {
                if let Some(reached) = self.newly_reached(reference, source, name, item, at) {
                    self.add(reached);
                }
            }
        }
        for reached in self.0.into_values() {
            let known = reference.known.source(&reached.source);
            let earlier = known.map_or(EarlierValue::Unknown, |known| known.value(&reached.name));
            if earlier == EarlierValue::of(reached.value.as_deref()) {
                continue;
            }
            if has_left(&reached, present) {
                let value = reached.value.clone();
                reference.known.set(&reached.source, &reached.name, value);
            }
            reference.reached.push(reached);
        }
    }

    /// The item's value, if it has just moved to where a change or its pin meant it to be.
    fn newly_reached(
        &self,
        reference: &DriftReference,
        source: &DriftSource,
        name: &str,
        item: &DriftItem,
        at: Timestamp,
    ) -> Option<ReachedValue> {
        let now = item.value.as_deref().ok()?;
        let change = reference.change_that_intends(name, now);
        if change.is_none() && pin_verdict(item, now) != Some(true) {
            return None;
        }
        let was = match self.0.get(&(source.name.into(), name.into())) {
            Some(reached) => reached.value.as_deref(),
            None => match reference.known.source(source.name)?.value(name) {
                EarlierValue::Known(value) => Some(value),
                EarlierValue::Absent => None,
                EarlierValue::Unknown => return None,
            },
        };
        let was_within_pin = was.is_some_and(|was| pin_verdict(item, was) == Some(true));
        if was == Some(now) || (change.is_none() && was_within_pin) {
            return None;
        }
        Some(ReachedValue {
            source: source.name.into(),
            name: name.into(),
            value: Some(now.into()),
            at,
            change: change.map(String::from),
        })
    }
}

/// Whether the item's pin allows `value`. None if it has no pin, or the pin cannot tell.
fn pin_verdict(item: &DriftItem, value: &str) -> Option<bool> {
    item.pin.as_ref()?.allows(value)
}

/// Whether `present` shows that the item no longer has the value that it had reached.
fn has_left(reached: &ReachedValue, present: &[DriftSource]) -> bool {
    let Some(source) = present.iter().find(|source| source.name == reached.source) else {
        return false;
    };
    match source.items.get(&reached.name).map(|item| &item.value) {
        Some(Ok(now)) => reached.value.as_ref() != Some(now),
        Some(Err(_)) => false,
        None => source.gap.is_none() && reached.value.is_some(),
    }
}

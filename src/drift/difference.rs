//! Finds the items of a source that differ from what earlier runs read. `rules.rs` judges them.

use super::reference::{EarlierValue, KnownSource};
use super::source::{DriftSource, is_placeholder, is_replacement};
use crate::config::pin::Pin;
use crate::model::check_ids;
use crate::model::location::{Location, Part};
use crate::model::reading::Unread;

/// One item that has changed, appeared or disappeared.
pub(super) struct Difference<'a> {
    pub source: &'a DriftSource,
    pub name: &'a str,
    /// The earlier value. `None` if the item is new, or if it is gone and was never readable.
    pub was: Option<&'a str>,
    /// The current value. `None` if the item is gone.
    pub now: Option<&'a str>,
    pub pin: Option<&'a Pin>,
}

impl Difference<'_> {
    /// The parts that it is about. A part that is gone has the serial of its earlier reading.
    pub fn parts(&self) -> Vec<Part> {
        let item = self.source.items.get(self.name);
        if let Some(part) = item.and_then(|item| item.part.clone()) {
            return vec![part];
        }
        let (check_ids::DRIFT_PARTS, Some(was)) = (self.source.check, self.was) else {
            return Vec::new();
        };
        let gone: Vec<&str> = match self.now {
            None => vec![was],
            Some(now) if is_placeholder(now) || is_replacement(was, now) => Vec::new(),
            // The NVMe drives' serials form one value.
            Some(now) => was
                .split(' ')
                .filter(|old| !now.split(' ').any(|it| it == *old))
                .collect(),
        };
        let serials = gone.into_iter().filter(|serial| !is_placeholder(serial));
        serials
            .map(|serial| Location::of_part(self.name, None, Some(serial)).into())
            .collect()
    }
}

/// The result of comparing one source with its earlier values.
pub(super) struct SourceDifferences<'a> {
    pub differences: Vec<Difference<'a>>,
    /// The first reason why there may be more differences than were found.
    pub unread: Option<Unread>,
}

/// Compares a source with what earlier runs read of it.
pub(super) fn find_differences<'a>(
    source: &'a DriftSource,
    known: &'a KnownSource,
) -> SourceDifferences<'a> {
    let mut differences = Vec::new();
    let mut unread = source.gap.clone();

    for (name, item) in &source.items {
        let now = match &item.value {
            Ok(value) => value.as_str(),
            Err(reason) => {
                unread.get_or_insert_with(|| reason.clone());
                continue;
            }
        };
        let was = match known.value(name) {
            EarlierValue::Known(value) => Some(value),
            EarlierValue::Absent => None,
            EarlierValue::Unknown => {
                unread.get_or_insert_with(unread_earlier);
                continue;
            }
        };
        let is_as_first_read = was.is_some() && was == item.first_edition_value.as_deref();
        if was != Some(now) && !is_as_first_read {
            differences.push(Difference {
                source,
                name,
                was,
                now: Some(now),
                pin: item.pin.as_ref(),
            });
        }
    }

    // Only a list without gaps can show that an item is gone.
    if source.gap.is_none() {
        for (name, was) in &known.items {
            if !source.items.contains_key(name) {
                differences.push(Difference {
                    source,
                    name,
                    was: was.as_deref(),
                    now: None,
                    pin: None,
                });
            }
        }
    }

    if !known.is_complete {
        unread.get_or_insert_with(unread_earlier);
    }
    SourceDifferences {
        differences,
        unread,
    }
}

fn unread_earlier() -> Unread {
    Unread::new("it could not be read in the earlier run")
        .remedy("compare with another run, or run drift again")
}

//! What a device is compared with: its values in earlier runs, and the changes journalled since.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::source::{BOOT_ID, DriftSource};
use crate::model::units::Seconds;
use crate::model::{check_ids, version};

/// Everything that one device is compared with.
///
/// A drift run saves this for each device, so that the run can be judged again without the earlier
/// runs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DriftReference {
    /// The ids of the runs that supplied `known`, newest first. The older ones fill in what the
    /// newest could not read.
    pub runs: Vec<String>,
    /// The values that those runs read. Where the device has left one of `reached`, that value
    /// stands here instead.
    pub known: KnownValues,
    /// The values that journalled changes have set out to write since then, oldest first.
    #[serde(rename = "meant")]
    pub intended: Vec<IntendedValue>,
    /// The device's latest acceptance run, which a replaced part makes void.
    pub accepted_in: Option<String>,
    /// The time since the newest of `runs` began, over which a counter's rate is taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "read_seconds")]
    pub elapsed: Option<Seconds>,
    /// The intended values that the device has been seen to reach since then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<ReachedValue>,
}

impl DriftReference {
    /// The id of the latest change that set out to give the item this value.
    pub(super) fn change_that_intends(&self, name: &str, value: &str) -> Option<&str> {
        let mut intended = self.intended.iter();
        let found = intended.rfind(|each| each.name == name && is_as_intended(value, &each.to))?;
        Some(&found.change)
    }
}

/// Reads a time as it is stored, which is a number and not the text of an input file.
fn read_seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Seconds>, D::Error> {
    Ok(Option::<f64>::deserialize(input)?.map(Seconds))
}

/// A value that a journalled change set out to give a firmware component or a BIOS setting.
#[derive(Debug, Serialize, Deserialize)]
pub struct IntendedValue {
    /// The component or setting, named as drift's items are.
    pub name: String,
    /// The new value.
    pub to: String,
    /// The id of the change in the journal.
    pub change: String,
}

/// A value that an item was seen to have reached, as the journal or the baseline intended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReachedValue {
    /// The name of the item's source.
    pub source: String,
    pub name: String,
    /// None if the item was meant to go, as a package that a new image lacks.
    pub value: Option<String>,
    /// When it was seen. Of several values for one item, the latest counts.
    pub at: Timestamp,
    /// The id of the change in the journal. None if it was the baseline that asked for the value.
    pub change: Option<String>,
}

/// Whether `now` is the value `intended`, however a version is spelled.
pub(super) fn is_as_intended(now: &str, intended: &str) -> bool {
    now == intended || version::same(now, intended)
}

/// The values that earlier runs read from a device, by the name of their source.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct KnownValues(BTreeMap<String, KnownSource>);

/// What earlier runs read of one source.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct KnownSource {
    /// Each item's value, or `None` if the item was listed but its value could not be read.
    pub items: BTreeMap<String, Option<String>>,
    /// Whether the source was listed without gaps, so that an item not in `items` did not exist.
    #[serde(rename = "is_whole")]
    pub is_complete: bool,
}

/// What earlier runs show about one item.
#[derive(PartialEq)]
pub(super) enum EarlierValue<'a> {
    Known(&'a str),
    /// The item did not exist.
    Absent,
    /// No earlier run could tell.
    Unknown,
}

impl<'a> EarlierValue<'a> {
    /// An item that had this value, or did not exist.
    pub fn of(value: Option<&'a str>) -> Self {
        value.map_or(Self::Absent, Self::Known)
    }
}

impl KnownSource {
    /// What is known of the item with this name.
    pub fn value(&self, name: &str) -> EarlierValue<'_> {
        match self.items.get(name) {
            Some(Some(value)) => EarlierValue::Known(value),
            None if self.is_complete => EarlierValue::Absent,
            Some(None) | None => EarlierValue::Unknown,
        }
    }

    /// Fills in what is still unknown from an older reading. Returns whether anything was learnt.
    fn fill_from(&mut self, older: &DriftSource) -> bool {
        let mut has_learnt = false;
        for (name, item) in &older.items {
            if self.value(name) == EarlierValue::Unknown {
                self.items.insert(name.clone(), item.value.clone().ok());
                has_learnt |= item.value.is_ok();
            }
        }
        if older.gap.is_none() && !self.is_complete {
            self.is_complete = true;
            has_learnt = true;
        }
        has_learnt
    }

    /// Whether this holds enough to judge everything that could be read of `current`.
    fn covers_source(&self, current: &DriftSource) -> bool {
        // Only a complete earlier list can show that nothing has been removed.
        if current.gap.is_none() && !self.is_complete {
            return false;
        }
        current
            .items
            .iter()
            .filter(|(_, item)| item.value.is_ok())
            .all(|(name, _)| self.value(name) != EarlierValue::Unknown)
    }
}

impl KnownValues {
    /// What is known of the source with this name, if any earlier run had it.
    pub(super) fn source(&self, name: &str) -> Option<&KnownSource> {
        self.0.get(name)
    }

    /// Whether every source was read in full, so that no older run could add to it.
    pub fn is_whole(&self) -> bool {
        let mut sources = self.0.values();
        sources.all(|known| known.is_complete && known.items.values().all(Option::is_some))
    }

    /// Gives an item of a known source another value, or removes it.
    pub(super) fn set(&mut self, source: &str, name: &str, value: Option<String>) {
        let Some(known) = self.0.get_mut(source) else {
            return;
        };
        match value {
            Some(value) => known.items.insert(name.into(), Some(value)),
            None => known.items.remove(name),
        };
    }

    /// Fills in what is still unknown from an older reading. Returns whether anything was learnt.
    pub fn fill(&mut self, older: &[DriftSource]) -> bool {
        // A counter means something only beside the id of the boot in which it was read. Once a
        // boot id is known, no counters are taken from older readings.
        let has_boot_id = self
            .source(BOOT_ID)
            .is_some_and(|boot| boot.items.values().any(Option::is_some));

        let mut has_learnt = false;
        for source in older {
            if has_boot_id && source.check == check_ids::DRIFT_COUNTERS {
                continue;
            }
            let known = self.0.entry(source.name.to_owned()).or_default();
            has_learnt |= known.fill_from(source);
        }
        has_learnt
    }

    /// Whether the earlier runs are of an edition that did not have this source.
    ///
    /// A run that had it gives it even if it could not be read. If no run visited the BMC or the
    /// host at all, the sources that every edition has show that.
    pub(super) fn predates(&self, source: &DriftSource) -> bool {
        !source.since.is_first() && self.source(source.name).is_none()
    }

    /// Whether everything that can be read now has something to be compared with. If so, there is
    /// no need to search older runs.
    pub fn covers(&self, current: &[DriftSource]) -> bool {
        current.iter().all(|source| {
            let is_unreadable = source.gap.is_some() && source.items.is_empty();
            let known = self.source(source.name);
            is_unreadable
                || self.predates(source)
                || known.is_some_and(|known| known.covers_source(source))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::option;
    use proptest::prelude::*;

    use super::*;
    use crate::drift::source::{CounterKind, DriftItem};
    use crate::model::reading::Unread;
    use crate::round_trip::{any_text, assert_round_trip};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reference_can_be_read_back(
            text in any_text(),
            items in btree_map(any_text(), option::of(any_text()), 1..4),
            is_complete: bool,
        ) {
            let source = KnownSource { items, is_complete };
            assert_round_trip(&DriftReference {
                runs: vec![text.clone()],
                known: KnownValues(BTreeMap::from([(text.clone(), source)])),
                intended: vec![IntendedValue {
                    name: text.clone(),
                    to: text.clone(),
                    change: text.clone(),
                }],
                reached: vec![ReachedValue {
                    source: text.clone(),
                    name: text.clone(),
                    value: None,
                    at: Timestamp::UNIX_EPOCH,
                    change: Some(text.clone()),
                }],
                accepted_in: Some(text),
                elapsed: Some(Seconds(90.0)),
            });
        }
    }

    #[test]
    fn the_stored_form_is_that_of_release_1() {
        let stored = serde_json::json!({
            "runs": ["r1"],
            "known": {"firmware": {"items": {"bios": null, "bmc": "1.0"}, "is_whole": true}},
            "meant": [{"name": "bmc", "to": "2.0", "change": "c1"}],
            "accepted_in": "r0",
        });
        let reference: DriftReference = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(&reference).unwrap(), stored);
    }

    fn firmware(bios: DriftItem, bmc: DriftItem) -> [DriftSource; 1] {
        let mut source = DriftSource::new(check_ids::DRIFT_FIRMWARE, "firmware", None);
        source.add("bios", bios);
        source.add("bmc", bmc);
        [source]
    }

    #[test]
    fn an_older_run_fills_in_only_what_a_newer_one_could_not_read() {
        let current = firmware(DriftItem::of("3"), DriftItem::of("3"));
        let newer = firmware(
            DriftItem::of("2"),
            DriftItem::unread(&Unread::new("timed out")),
        );
        let older = firmware(DriftItem::of("1"), DriftItem::of("1"));

        let mut known = KnownValues::default();
        assert!(known.fill(&newer));
        assert!(!known.covers(&current));
        assert!(known.fill(&older));
        assert!(known.covers(&current));
        assert!(!known.fill(&older));

        let source = known.source("firmware").unwrap();
        assert!(source.value("bios") == EarlierValue::Known("2"));
        assert!(source.value("bmc") == EarlierValue::Known("1"));
    }

    #[test]
    fn counters_are_not_taken_from_a_run_older_than_the_boot_id() {
        let counters = |name, kind| {
            let mut source = DriftSource::new(check_ids::DRIFT_COUNTERS, name, Some(kind));
            source.add(name, DriftItem::of("1"));
            [source]
        };
        let mut known = KnownValues::default();
        assert!(known.fill(&counters(BOOT_ID, CounterKind::BootId)));
        assert!(!known.fill(&counters("ECC", CounterKind::SinceBoot)));
        assert!(known.source("ECC").is_none());
    }
}

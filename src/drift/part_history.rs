//! Keeps track of a device's serials and firmware versions across all runs.
//!
//! A replaced part makes earlier acceptance results and waivers void, so every run that reads a
//! device updates that device's history.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::source::{ABSENT, DriftSource, is_placeholder, is_replacement};
use crate::model::name::Name;
use crate::model::{SCHEMA, check_ids};

/// The name of the part that is a whole chassis or tray.
pub const MACHINE: &str = "the machine";
/// The name of the source that has its serial.
pub(super) const MACHINE_SOURCE: &str = "machine";

/// A part's serial number, or a firmware version, that a run found changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartChange {
    pub device: Name,
    pub part: String,
    /// True for a replaced part, and false for a change of firmware.
    pub is_hardware: bool,
    pub was: String,
    pub now: String,
    /// When the change was first seen.
    pub seen: Timestamp,
}

impl PartChange {
    /// Whether it is the whole machine that has changed.
    pub fn is_of_machine(&self) -> bool {
        self.is_hardware && self.part == MACHINE
    }

    /// Whether another machine has come, and not only the old one gone.
    pub fn is_new_machine(&self) -> bool {
        self.is_of_machine() && self.now != ABSENT
    }
}

/// A device's latest serials and firmware versions, and every change that any run has seen in them.
#[derive(Debug, Serialize, Deserialize)]
pub struct PartHistory {
    /// The version of the stored format.
    pub schema: u32,
    /// The current value of each item, by `SOURCE: ITEM`.
    #[serde(rename = "last")]
    latest: BTreeMap<String, DatedValue>,
    /// Each change, in the order in which it was recorded.
    #[serde(rename = "turnovers")]
    pub part_changes: Vec<PartChange>,
}

/// A serial or a version, with the time when it was first seen. It is stored as a pair.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(String, Timestamp)", into = "(String, Timestamp)")]
struct DatedValue {
    value: String,
    seen: Timestamp,
}

impl From<(String, Timestamp)> for DatedValue {
    fn from((value, seen): (String, Timestamp)) -> Self {
        Self { value, seen }
    }
}

impl From<DatedValue> for (String, Timestamp) {
    fn from(dated: DatedValue) -> Self {
        (dated.value, dated.seen)
    }
}

impl Default for PartHistory {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            latest: BTreeMap::new(),
            part_changes: Vec::new(),
        }
    }
}

impl PartHistory {
    /// Records the result of `serial_and_firmware_sources`, which was read at the time `seen`.
    ///
    /// Returns whether the history changed, and so needs to be saved.
    pub fn record(&mut self, device: &Name, sources: &[DriftSource], seen: Timestamp) -> bool {
        let mut has_changed = false;
        for source in sources {
            for (part, item) in &source.items {
                if let Ok(value) = &item.value
                    && !is_placeholder(value)
                {
                    let value = value.clone();
                    has_changed |=
                        self.record_value(device, source, part, DatedValue { value, seen });
                }
            }
        }
        has_changed
    }

    /// Whether no run has read anything of the device.
    pub fn is_empty(&self) -> bool {
        self.latest.is_empty() && self.part_changes.is_empty()
    }

    /// The serial of the machine that was last seen.
    pub fn machine_serial(&self) -> Option<&str> {
        Some(&self.latest.get(&machine_key())?.value)
    }

    /// The latest time that another machine came.
    pub fn last_machine_change(&self) -> Option<&PartChange> {
        self.part_changes.iter().rfind(|it| it.is_new_machine())
    }

    /// Records that the device is now the machine `now`, unless a run has seen that already. `was`
    /// is the old serial, for a history that has none.
    pub fn record_new_machine(
        &mut self,
        device: &Name,
        was: Option<&str>,
        now: &str,
        seen: Timestamp,
    ) {
        let latest = self.machine_serial();
        if latest.is_some_and(|latest| latest.eq_ignore_ascii_case(now)) {
            return;
        }
        if let Some(was) = latest.or(was).map(String::from) {
            self.add_machine_change(device, &was, now, seen);
        }
        // The old machine's parts have left with it, so the new one's are no further replacements.
        let value = now.to_owned();
        self.latest = BTreeMap::from([(machine_key(), DatedValue { value, seen })]);
    }

    /// Records that the machine with this serial has been moved to another slot.
    pub fn record_departure(&mut self, device: &Name, serial: &str, seen: Timestamp) {
        let latest = self.machine_serial();
        if latest.is_none_or(|latest| latest.eq_ignore_ascii_case(serial)) {
            self.add_machine_change(device, serial, ABSENT, seen);
        }
    }

    fn add_machine_change(&mut self, device: &Name, was: &str, now: &str, seen: Timestamp) {
        self.part_changes.push(PartChange {
            device: device.clone(),
            part: MACHINE.into(),
            is_hardware: true,
            was: was.into(),
            now: now.into(),
            seen,
        });
    }

    /// Records one part's value. Returns whether the history changed.
    fn record_value(
        &mut self,
        device: &Name,
        source: &DriftSource,
        part: &str,
        reading: DatedValue,
    ) -> bool {
        let key = format!("{}: {part}", source.name);
        let Some(latest) = self.latest.get(&key).cloned() else {
            self.latest.insert(key, reading);
            return true;
        };

        // A resumed run can hand in a reading that is older than the latest one.
        let (earlier, later) = if reading.seen < latest.seen {
            (reading, latest)
        } else {
            (latest, reading)
        };

        let is_hardware = source.check == check_ids::DRIFT_PARTS;
        let differs = if is_hardware {
            is_replacement(&earlier.value, &later.value)
        } else {
            earlier.value != later.value
        };
        if !differs || self.has_change_from(part, &earlier) {
            return false;
        }

        self.part_changes.push(PartChange {
            device: device.clone(),
            part: part.to_owned(),
            is_hardware,
            was: earlier.value,
            now: later.value.clone(),
            seen: later.seen,
        });
        self.latest.insert(key, later);
        true
    }

    /// Whether a change away from this reading of the part has been recorded already.
    fn has_change_from(&self, part: &str, earlier: &DatedValue) -> bool {
        self.part_changes.iter().any(|change| {
            let is_same = change.part == part && change.was == earlier.value;
            // A machine's departure does not say what has come in its place.
            is_same && change.seen > earlier.seen && change.now != ABSENT
        })
    }
}

/// The key of the machine's own serial among the latest values.
fn machine_key() -> String {
    format!("{MACHINE_SOURCE}: {MACHINE}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::drift::source::{DriftItem, NO_SERIAL};
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    fn device() -> Name {
        "n1".parse().unwrap()
    }

    /// Records each serial of one GPU at the second given with it.
    fn history_of(readings: &[(&str, i64)]) -> PartHistory {
        let mut history = PartHistory::default();
        for (serial, second) in readings {
            let mut source = DriftSource::new(check_ids::DRIFT_PARTS, "GPUs", None);
            source.add("GPU_0", DriftItem::of(serial));
            let seen = Timestamp::from_second(*second).unwrap();
            history.record(&device(), &[source], seen);
        }
        history
    }

    #[test]
    fn a_replacement_is_recorded_once() {
        let cases: [(&[(&str, i64)], &str); 7] = [
            (&[("A", 1), ("A", 2)], ""),
            (&[("A", 1), ("B", 2), ("B", 3)], "A>B@2"),
            (&[("A", 1), ("B", 2), ("A", 3)], "A>B@2 B>A@3"),
            // A serial that was missing for one run, or that is gone, is no replacement.
            (&[("A", 1), (NO_SERIAL, 2), ("A", 3)], ""),
            (&[("A B", 1), ("A", 2)], ""),
            // A resumed run hands in an old reading.
            (&[("B", 2), ("A", 1)], "A>B@2"),
            (&[("A", 1), ("B", 3), ("A", 2)], "A>B@3"),
        ];
        for (readings, expected) in cases {
            let changes: Vec<String> = history_of(readings)
                .part_changes
                .iter()
                .map(|change| format!("{}>{}@{}", change.was, change.now, change.seen.as_second()))
                .collect();
            assert_eq!(changes.join(" "), expected, "{readings:?}");
        }
    }

    #[test]
    fn the_stored_form_is_that_of_release_1() {
        assert_eq!(
            serde_json::to_value(history_of(&[("A", 1)])).unwrap(),
            serde_json::json!({
                "schema": 1,
                "last": {"GPUs: GPU_0": ["A", "1970-01-01T00:00:01Z"]},
                "turnovers": [],
            })
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_history_can_be_read_back(text in any_text(), seen in any_time(), is_hardware: bool) {
            let change = PartChange {
                device: device(),
                part: text.clone(),
                is_hardware,
                was: text.clone(),
                now: text.clone(),
                seen,
            };
            assert_round_trip(&PartHistory {
                schema: SCHEMA,
                latest: BTreeMap::from([(text.clone(), DatedValue { value: text, seen })]),
                part_changes: vec![change],
            });
        }
    }
}

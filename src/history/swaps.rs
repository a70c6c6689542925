//! Tells a swapped machine from the same one, or from one that belongs in another slot.

use crate::drift::{IntendedValue, MACHINE, PartHistory};
use crate::model::name::Name;
use crate::model::swap::Swap;
use crate::plan::has_serial;
use crate::plan::journal::{JournalEntry, JournalEvent};

/// What is on record of one slot.
pub struct SlotHistory<'a> {
    pub device: &'a Name,
    /// The serial that the inventory gives it.
    pub listed: Option<&'a str>,
    pub parts: &'a PartHistory,
    /// The swaps of every slot, oldest first.
    pub swaps: &'a [Swap],
}

/// What the machine in a slot is to the one that was there before.
#[derive(Debug, PartialEq)]
pub enum Succession<'a> {
    /// It has taken the place of the machine with this serial.
    Replaces(&'a str),
    /// The same, and the swap is on record.
    Recorded(&'a Swap),
    /// No other machine is known to have been there.
    Same,
}

impl<'a> SlotHistory<'a> {
    /// `labels` are the serials that the machine in the slot goes by.
    ///
    /// The inventory may have been corrected already, and runs may have seen the new machine.
    pub fn succession(&self, labels: &[String]) -> Succession<'a> {
        let is_other = |serial: &&str| !has_serial(labels, serial);
        let last_swap = self.swaps.iter().rfind(|swap| swap.device == *self.device);
        let last_seen = self.parts.machine_serial().filter(is_other);
        let last_change = self.parts.last_machine_change();
        if let Some(swap) = last_swap
            && has_serial(labels, &swap.new_serial)
        {
            // A machine that has come back after another stood in for it makes a new swap.
            let has_come_back = last_change
                .is_some_and(|change| change.seen > swap.at && is_other(&change.was.as_str()));
            if last_seen.is_none() && !has_come_back {
                return Succession::Recorded(swap);
            }
        }
        let before_last_change = last_change.map(|change| change.was.as_str());
        let old = self.listed.filter(is_other);
        match old.or(last_seen).or(before_last_change.filter(is_other)) {
            Some(old) => Succession::Replaces(old),
            None => Succession::Same,
        }
    }

    /// The latest swap that took the machine with these labels out of any slot.
    pub fn taken_out(&self, labels: &[String]) -> Option<&'a Swap> {
        let mut swaps = self.swaps.iter();
        swaps.rfind(|swap| has_serial(labels, &swap.old_serial))
    }
}

/// The machine that the latest swap in a device's journal put there, as drift's intended value.
pub fn swapped_in(journal: &[JournalEntry]) -> Option<IntendedValue> {
    journal.iter().rev().find_map(|entry| match &entry.event {
        JournalEvent::Swapped {
            reported_serial, ..
        } => Some(IntendedValue {
            name: MACHINE.into(),
            to: reported_serial.clone(),
            change: entry.change.clone(),
        }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn the_old_serial_is_found_whatever_has_been_done_by_hand() {
        let device: Name = "n1".parse().unwrap();
        // Each case is the inventory's serial, and those that runs have seen. `B` is in the slot.
        let cases: [(Option<&str>, &[&str], Succession<'_>); 6] = [
            (Some("A"), &[], Succession::Replaces("A")),
            (Some("B"), &["A"], Succession::Replaces("A")),
            (Some("B"), &["A", "B"], Succession::Replaces("A")),
            (None, &["A"], Succession::Replaces("A")),
            (Some("b"), &["B"], Succession::Same),
            (None, &[], Succession::Same),
        ];
        for (listed, seen, expected) in cases {
            let mut parts = PartHistory::default();
            for serial in seen {
                parts.record_new_machine(&device, None, serial, Timestamp::UNIX_EPOCH);
            }
            let slot = SlotHistory {
                device: &device,
                listed,
                parts: &parts,
                swaps: &[],
            };
            assert_eq!(slot.succession(&["B".into()]), expected, "{seen:?}");
        }
    }
}

//! The values that drift compares, in the form that every reader produces.
//!
//! The names of sources, and the names and values of items, are saved with a run and compared with
//! what later releases read. Changing how one is spelled would report drift on every device.

use indexmap::IndexMap;

use crate::config::pin::Pin;
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::location::Part;
use crate::model::reading::{Reading, Unread};

/// The value of an item that was read and found to be absent.
pub(super) const ABSENT: &str = "none";
/// What a finding shows as the value of an item that did not exist, or no longer does.
pub(super) const NOT_THERE: &str = "not there";
/// The value of a part that is fitted, but for which the BMC reports no serial.
pub(super) const NO_SERIAL: &str = "no serial";
/// The name of the source that holds the host's boot id, and of its only item.
pub(super) const BOOT_ID: &str = "boot";
/// The names of the sources that hold a BMC's servers, and of their only items.
pub(super) const NTP_SERVERS: &str = "NTP servers";
pub(super) const SYSLOG_SERVERS: &str = "syslog servers";

/// A set of values that are read together, such as a device's firmware versions.
pub struct DriftSource {
    /// The check that reports changes to these values.
    pub check: CheckId,
    /// The key under which saved runs hold these values.
    pub name: &'static str,
    /// How the values behave across a reboot. Only the sources of `drift.counters` have this.
    pub(super) counter: Option<CounterKind>,
    /// The first edition whose runs have this source.
    pub(super) since: Edition,
    /// Each value, by the name that findings use as their subject.
    pub items: IndexMap<String, DriftItem>,
    /// Why `items` may be incomplete. While this is set, a missing item does not count as removed.
    pub gap: Option<Unread>,
}

/// What a source of `drift.counters` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CounterKind {
    /// The host's boot id. A change shows that the host rebooted, and is not itself reported.
    BootId,
    /// Errors that are counted from zero at each boot.
    SinceBoot,
    /// Errors that a part counts over its whole life.
    Lifetime,
}

impl DriftSource {
    /// A source with no items yet.
    pub(super) fn new(check: CheckId, name: &'static str, counter: Option<CounterKind>) -> Self {
        Self {
            check,
            name,
            counter,
            since: Edition::FIRST,
            items: IndexMap::new(),
            gap: None,
        }
    }

    /// Adds an item, in place of any earlier item of the same name.
    pub(super) fn add(&mut self, name: impl ToString, item: DriftItem) {
        self.items.insert(name.to_string(), item);
    }

    /// Records that items may be missing. Only the first reason is kept.
    pub(super) fn add_gap(&mut self, reason: &Unread) {
        if self.gap.is_none() {
            self.gap = Some(reason.clone());
        }
    }

    /// Records the gaps of a listing of which some members could not be read.
    pub(super) fn add_gaps(&mut self, reasons: &[Unread]) {
        if let Some(first) = reasons.first() {
            self.add_gap(first);
        }
    }
}

/// One value in a source.
pub struct DriftItem {
    /// The value as text, or why it could not be read.
    pub value: Reading<String>,
    /// What the value should be. A change that brings the value to its pin counts as intended.
    pub pin: Option<Pin>,
    /// The value as the first edition would have read it, if it read this item in another way.
    pub first_edition_value: Option<String>,
    /// What kind of counter it is, if it counts a link's errors.
    pub link_counter: Option<LinkCounter>,
    /// The part that it was read from.
    pub part: Option<Part>,
}

/// What decides how much a link's error counter may grow.
pub struct LinkCounter {
    /// The counter's own name, such as `symbol_error`.
    pub name: String,
    /// False for a port that the baseline does not use.
    pub is_in_use: bool,
}

impl DriftItem {
    /// An item whose value is known.
    pub(super) fn of(value: impl ToString) -> Self {
        Self::optional(Some(value))
    }

    /// An item whose value is either known or known to be absent.
    pub(super) fn optional(value: Option<impl ToString>) -> Self {
        let text = match value {
            Some(value) => value.to_string(),
            None => ABSENT.to_owned(),
        };
        Self {
            value: Ok(text),
            pin: None,
            first_edition_value: None,
            link_counter: None,
            part: None,
        }
    }

    /// An item whose value could not be read.
    pub(super) fn unread(reason: &Unread) -> Self {
        Self {
            value: Err(reason.clone()),
            pin: None,
            first_edition_value: None,
            link_counter: None,
            part: None,
        }
    }

    /// An item whose value is taken from a reading by `extract`, which returns `None` for absent.
    pub(super) fn from_reading<'a, T, V: ToString>(
        reading: &'a Reading<T>,
        extract: impl FnOnce(&'a T) -> Option<V>,
    ) -> Self {
        match reading {
            Ok(facts) => Self::optional(extract(facts)),
            Err(reason) => Self::unread(reason),
        }
    }

    /// An item for a field that may be present, absent or unreadable.
    pub(super) fn from_field(field: &Reading<Option<impl ToString>>) -> Self {
        match field {
            Ok(value) => Self::optional(value.as_ref().map(ToString::to_string)),
            Err(reason) => Self::unread(reason),
        }
    }

    /// Says which part it was read from.
    pub(super) fn at(self, part: Part) -> Self {
        Self {
            part: Some(part),
            ..self
        }
    }

    /// Attaches the baseline's pin, if there is one.
    pub(super) fn with_pin(self, pin: Option<&Pin>) -> Self {
        Self {
            pin: pin.cloned(),
            ..self
        }
    }

    /// Attaches a pin that is made from the expected value, if there is one.
    pub(super) fn expecting(self, expected: Option<impl ToString>) -> Self {
        let pin = expected.and_then(|value| Pin::new(vec![value.to_string()]).ok());
        Self { pin, ..self }
    }
}

/// Whether a value only stands in for one that the device did not report.
pub(super) fn is_placeholder(value: &str) -> bool {
    value == ABSENT || value == NO_SERIAL
}

/// Whether `now` holds a serial that `was` lacks. Each may be several serials, separated by spaces.
///
/// A serial that has only disappeared is not a replacement, because the part may have failed to
/// answer.
pub(super) fn is_replacement(was: &str, now: &str) -> bool {
    if is_placeholder(was) || is_placeholder(now) {
        return false;
    }
    let old_serials: Vec<&str> = was.split(' ').collect();
    now.split(' ').any(|serial| !old_serials.contains(&serial))
}

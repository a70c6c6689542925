//! A value that drift saw change, and whether a later reading shows it put right.
//!
//! The verdict of a later drift run cannot show that, because each run becomes the next one's
//! reference. Nor can a preflight always, because its baseline need not name what was lost.

use crate::config::pin::Pin;
use crate::drift::DriftSource;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::units::finite;

/// Drift's stored values for something that is missing or does not work.
const NOTHING: &[&str] = &["not there", "none", "down"];
/// The checks whose values say how much of the hardware works.
const HARDWARE_CHECKS: &[CheckId] = &[
    check_ids::DRIFT_LINKS,
    check_ids::DRIFT_PCIE,
    check_ids::DRIFT_SHAPE,
];
/// The one item of those checks of which less is no loss.
const ACS_ITEM: &str = "ports that ACS redirects";
/// The share of an amount that counts as all of it, since each kernel shows a little more or less
/// memory.
const WHOLE_SHARE: f64 = 0.99;

/// One of the values that drift compares, as some run read it.
pub struct ReadValue {
    pub check: CheckId,
    pub item: String,
    pub value: String,
    pub pin: Option<Pin>,
}

impl ReadValue {
    /// Every value in `sources` that could be read.
    pub fn all_of(sources: Vec<DriftSource>) -> Vec<Self> {
        let mut values = Vec::new();
        for source in sources {
            for (name, item) in source.items {
                if let Ok(value) = item.value {
                    values.push(Self {
                        check: source.check,
                        item: name,
                        value,
                        pin: item.pin,
                    });
                }
            }
        }
        values
    }
}

/// One comparison of a drift run that failed, or whose counter had vanished.
pub(super) struct DriftChange {
    pub check: CheckId,
    item: String,
    was: String,
    observed: String,
    /// What the latest reading since shows. None until one has shown the item.
    pub is_restored: Option<bool>,
    /// The id of the run that has that reading.
    pub last_shown_in: Option<String>,
}

impl DriftChange {
    /// None if the finding compares no two values.
    pub fn of(finding: &Finding) -> Option<Self> {
        Some(Self {
            check: finding.check,
            item: finding.subject.clone()?,
            was: finding.was.clone()?,
            observed: finding.observed.clone()?,
            is_restored: None,
            last_shown_in: None,
        })
    }

    /// What two changes have in common if the same readings put both right.
    pub fn identity(&self) -> (CheckId, &str, &str, bool) {
        (self.check, &self.item, &self.was, self.is_loss())
    }

    /// Whether a part is gone.
    pub fn is_missing_part(&self) -> bool {
        self.check == check_ids::DRIFT_PARTS && NOTHING.contains(&self.observed.as_str())
    }

    /// Whether the machine has less working hardware than it had, such as a link that is down.
    pub fn is_loss(&self) -> bool {
        let is_hardware = HARDWARE_CHECKS.contains(&self.check) && self.item != ACS_ITEM;
        self.is_missing_part() || (is_hardware && amount(&self.observed) < amount(&self.was))
    }

    /// Whether an error counter could no longer be read.
    fn is_vanished_counter(&self) -> bool {
        self.check == check_ids::DRIFT_COUNTERS && finite(&self.observed).is_none()
    }

    /// Looks for the item in a later reading of the device, which the run with the id `run` has.
    pub fn compare_with(&mut self, run: &str, reading: &[ReadValue]) {
        let is_the_item = |read: &&ReadValue| read.check == self.check && read.item == self.item;
        let Some(ReadValue { value, pin, .. }) = reading.iter().find(is_the_item) else {
            return;
        };
        let is_pinned_so = pin.as_ref().and_then(|pin| pin.allows(value)) == Some(true);
        let is_regained = if self.is_missing_part() {
            !NOTHING.contains(&value.as_str())
        } else if self.is_vanished_counter() {
            // Errors that were counted while it could not be seen still need a preflight.
            finite(value).is_some_and(|count| Some(count) <= finite(&self.was))
        } else {
            self.is_loss() && amount(value) >= amount(&self.was) * WHOLE_SHARE
        };
        let is_right = *value == self.was || is_pinned_so || is_regained;
        self.is_restored = Some(is_right && *value != self.observed);
        self.last_shown_in = Some(run.into());
    }
}

/// How much a value such as `up at 400 Gb/s`, `16 up`, `up` or `down` stands for.
fn amount(value: &str) -> f64 {
    if NOTHING.contains(&value) {
        return 0.0;
    }
    value.split(' ').find_map(finite).unwrap_or(1.0)
}

//! Comparisons that many checks share: a value with its pin in the baseline, and similar parts
//! with each other.
//!
//! In these functions `what` names the value in the finding's message ("the kernel"), and `remedy`
//! is shown if the comparison fails.

use std::cmp::Reverse;
use std::fmt::Display;

use indexmap::IndexMap;

use super::judged::{Judged, findings_or};
use crate::config::pin::{Pin, bounds};
use crate::facts::host::Version;
use crate::model::finding::Finding;
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};

/// The reason for skipping a check whose value the baseline does not pin.
pub const NOT_PINNED: &str = "not pinned";

/// Compares a value that was read with its pin.
pub fn compare_with_pin(pin: &Pin, observed: &Version, what: &str, remedy: &str) -> Finding {
    let finding = match pin_allows(pin, observed) {
        Some(true) => Finding::pass(format!("{what} is as pinned")),
        Some(false) => Finding::fail(format!("{what} differs from the baseline"), remedy),
        None => Finding::unknown(
            format!("{what} cannot be ordered against the bound"),
            "pin exact text or a glob instead",
        ),
    };
    finding.expected(pin).observed(&observed.shown)
}

/// Whether the pin allows the version, in its full spelling or in one of its aliases. `None` if the
/// pin is a bound, such as `>= 580`, that the version cannot be ordered against.
fn pin_allows(pin: &Pin, version: &Version) -> Option<bool> {
    let allows_full_spelling = pin.allows(&version.shown);

    // An alias is a shorter spelling, so it must not satisfy a bound that the full one breaks.
    let has_bound = pin.choices().iter().any(|choice| bounds(choice).is_some());
    if has_bound && allows_full_spelling == Some(false) {
        return Some(false);
    }
    let is_allowed = |alias: &String| pin.allows(alias) == Some(true);
    if version.aliases.iter().any(is_allowed) {
        return Some(true);
    }
    allows_full_spelling
}

/// Judges a value that every device has, such as the kernel's version.
///
/// With no pin, the check is skipped, and the value is shown if it was read.
pub fn judge_value(
    pin: Option<&Pin>,
    observed: Reading<impl Into<Version>>,
    what: &str,
    remedy: &str,
) -> Finding {
    judge_optional_value(pin, observed.map(Some), what, remedy)
}

/// Like [`judge_value`], for something that may not be installed. That fails only if it is pinned.
pub fn judge_optional_value(
    pin: Option<&Pin>,
    observed: Reading<Option<impl Into<Version>>>,
    what: &str,
    remedy: &str,
) -> Finding {
    let Some(pin) = pin else {
        return match observed {
            Ok(Some(value)) => Finding::skipped(NOT_PINNED).observed(value.into().shown),
            _ => Finding::skipped(NOT_PINNED),
        };
    };
    match observed {
        Ok(Some(value)) => compare_with_pin(pin, &value.into(), what, remedy),
        Ok(None) => Finding::fail(format!("{what} is pinned but not there"), remedy)
            .expected(pin)
            .observed("none"),
        Err(unread) => Finding::from(unread).expected(pin),
    }
}

/// Unwraps a value that every device has. If the device did not report it, the value is unknown,
/// not absent.
pub fn reported<V>(value: Option<V>, what: &str) -> Reading<V> {
    value.ok_or_else(|| {
        Unread::new(format!("the device does not report {what}"))
            .remedy("check it by hand, or remove the pin")
    })
}

/// Compares a number or a setting with the expected one. With none expected, the check is skipped.
pub fn expect_equal<T: PartialEq + Display>(
    expected: Option<T>,
    observed: T,
    what: &str,
    remedy: &str,
) -> Finding {
    let Some(expected) = expected else {
        return Finding::skipped(NOT_PINNED).observed(observed);
    };
    let finding = if expected == observed {
        Finding::pass(format!("{what} is as expected"))
    } else {
        Finding::fail(format!("{what} is not as expected"), remedy)
    };
    finding.expected(expected).observed(observed)
}

/// The word that findings use for a setting that is on or off.
pub fn on_off(is_on: bool) -> &'static str {
    if is_on { "enabled" } else { "disabled" }
}

/// Returns the findings for a list of pins, or one `skipped` finding if there are none.
pub fn or_not_pinned(findings: Vec<Finding>) -> Judged {
    findings_or(findings, Finding::skipped(NOT_PINNED))
}

/// Parts that should all have one value, and do not.
pub struct Disagreement<P> {
    /// The parts outside the largest group. Of two groups of one size, the first counts as larger.
    pub odd_ones: Vec<P>,
    /// Each value with its parts, such as `1.3 on PSU[1-5]; 1.0 on PSU6`.
    pub description: String,
}

/// Groups parts by their value. Returns `None` if they all have the same.
pub fn find_disagreement<P: AsRef<str>>(parts: Vec<(P, String)>) -> Option<Disagreement<P>> {
    let mut parts_by_value: IndexMap<String, Vec<P>> = IndexMap::new();
    for (part, value) in parts {
        parts_by_value.entry(value).or_default().push(part);
    }
    if parts_by_value.len() < 2 {
        return None;
    }
    parts_by_value.sort_by_cached_key(|_, parts| Reverse(parts.len()));

    let groups: Vec<String> = parts_by_value
        .iter()
        .map(|(value, parts)| format!("{value} on {}", fold(parts)))
        .collect();
    Some(Disagreement {
        odd_ones: parts_by_value.into_values().skip(1).flatten().collect(),
        description: groups.join("; "),
    })
}

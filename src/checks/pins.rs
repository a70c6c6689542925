//! Comparisons with the baseline that many checks share.

use std::fmt::Display;

use super::{Judged, one};
use crate::config::pin::Pin;
use crate::facts::host::Version;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};

pub const NOT_PINNED: &str = "not pinned";

/// One value against one pin.
pub fn compare(pin: &Pin, observed: &Version, what: &str, remedy: &str) -> Finding {
    let spellings = observed
        .aliases
        .iter()
        .filter_map(|alias| pin.allows(alias).filter(|allowed| *allowed));
    // An alias is a shorter spelling, and so may not satisfy a bound that the full one breaks.
    let is_bound = pin
        .choices()
        .iter()
        .any(|choice| crate::config::pin::bounds(choice).is_some());
    let answer = match pin.allows(&observed.shown) {
        Some(false) if is_bound => Some(false),
        answer => spellings.max().or(answer),
    };
    let finding = match answer {
        Some(true) => Finding::pass(format!("{what} is as pinned")),
        Some(false) => Finding::fail(format!("{what} differs from the baseline"), remedy),
        None => Finding::unknown(
            format!("{what} cannot be ordered against the bound"),
            "pin exact text or a glob instead",
        ),
    };
    finding.expected(pin).observed(&observed.shown)
}

/// Something that may be pinned, and may not be installed. Unpinned, it is shown but not judged.
pub fn pinned<V: Clone + Into<Version>>(
    pin: &Option<Pin>,
    observed: Reading<Option<V>>,
    what: &str,
    remedy: &str,
) -> Finding {
    match (pin, observed.map(|value| value.map(Into::into))) {
        (None, Ok(Some(Version { shown, .. }))) => Finding::skipped(NOT_PINNED).observed(shown),
        (None, _) => Finding::skipped(NOT_PINNED),
        (Some(pin), Ok(Some(version))) => compare(pin, &version, what, remedy),
        (Some(pin), Ok(None)) => Finding::fail(format!("{what} is pinned but not there"), remedy)
            .expected(pin)
            .observed("none"),
        (Some(pin), Err(unread)) => Finding::from(unread).expected(pin),
    }
}

/// For a value that every device has: not being told it is not knowing it.
pub fn reported<V>(value: Option<V>, what: &str) -> Reading<Option<V>> {
    let silent = || {
        Unread::new(format!("the device does not report {what}"))
            .remedy("check it by hand, or remove the pin")
    };
    value.map(Some).ok_or_else(silent)
}

/// A number or a switch against the expected one.
pub fn equal<T: PartialEq + Display>(
    expected: Option<T>,
    observed: T,
    what: &str,
    remedy: &str,
) -> Finding {
    match expected {
        None => Finding::skipped(NOT_PINNED),
        Some(expected) if expected == observed => {
            Finding::pass(format!("{what} is as expected")).expected(expected)
        }
        Some(expected) => {
            Finding::fail(format!("{what} is not as expected"), remedy).expected(expected)
        }
    }
    .observed(observed)
}

pub fn on_off(on: bool) -> &'static str {
    if on { "enabled" } else { "disabled" }
}

/// One finding for each pin, or `skipped` where there are none.
pub fn each_pin(findings: impl IntoIterator<Item = Finding>) -> Judged {
    let findings: Vec<Finding> = findings.into_iter().collect();
    if findings.is_empty() {
        one(Finding::skipped(NOT_PINNED))
    } else {
        Ok(findings)
    }
}

/// Where parts differ: those outside the largest group, and "1.3 on PSU[1-5]; 1.0 on PSU6".
pub fn disagreement<P: AsRef<str>>(
    parts: impl IntoIterator<Item = (P, String)>,
) -> Option<(Vec<P>, String)> {
    let mut by_value: indexmap::IndexMap<String, Vec<P>> = indexmap::IndexMap::new();
    parts
        .into_iter()
        .for_each(|(part, value)| by_value.entry(value).or_default().push(part));
    by_value.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    let groups: Vec<String> = by_value
        .iter()
        .map(|(value, parts)| format!("{value} on {}", fold(parts)))
        .collect();
    (groups.len() > 1).then(|| {
        (
            by_value.into_values().skip(1).flatten().collect(),
            groups.join("; "),
        )
    })
}

/// Keeps the problems, or else sums the passes up as one.
pub fn summed_up(findings: Vec<Finding>, subject: Option<&str>) -> Vec<Finding> {
    let worst = findings.iter().map(|finding| finding.status).max();
    if worst.is_some_and(Status::is_problem) {
        return findings
            .into_iter()
            .filter(|finding| finding.status.is_problem())
            .collect();
    }
    let first = findings
        .into_iter()
        .find(|finding| Some(finding.status) == worst);
    Vec::from_iter(first.map(|finding| Finding {
        subject: subject.map(Into::into),
        ..finding
    }))
}

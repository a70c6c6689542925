//! Judges the error counters of links, each of which may grow as much as its kind allows.

use super::reference::{DriftReference, EarlierValue};
use super::source::{DriftSource, LinkCounter};
use crate::checks::link_counters::{CounterChange, judge_count, on_unused_port};
use crate::model::finding::{Finding, Status};
use crate::model::units::Seconds;
use crate::platform::link_counters::rule_for;

const REMEDY: &str = "check the link's cable and optics, or reseat the GPU";

/// The finding for a counter that now shows `now`, and showed `was` if it was read at all.
pub(super) fn judge_change(
    counter: &LinkCounter,
    was: Option<u64>,
    now: u64,
    has_rebooted: bool,
    elapsed: Option<Seconds>,
) -> Option<Finding> {
    let name = &counter.name;
    let finding = match was {
        _ if has_rebooted => judge_since_boot(name, now)?,
        // An earlier release may not have read this counter.
        None => judge_count(name, now, REMEDY)?,
        Some(before) => {
            let change = CounterChange {
                name,
                before,
                now,
                elapsed,
            };
            let mut finding = change.judge(REMEDY)?;
            // Between two runs, someone may well have cleared the counter.
            if now < before {
                finding.status = Status::Warn;
            }
            finding
        }
    };
    if counter.is_in_use {
        Some(finding)
    } else {
        Some(on_unused_port(finding))
    }
}

fn judge_since_boot(name: &str, count: u64) -> Option<Finding> {
    if count <= rule_for(name).allowed_at_boot? {
        return None;
    }
    Some(Finding::warn(
        "the link has counted errors since the host booted, perhaps only while it came up",
        REMEDY,
    ))
}

/// A warning for each counter that has not changed only because it is full.
pub(super) fn stuck_counters(source: &DriftSource, reference: &DriftReference) -> Vec<Finding> {
    let Some(known) = reference.known.source(source.name) else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (name, item) in &source.items {
        if let Some(counter) = &item.link_counter
            && let Some(ceiling) = rule_for(&counter.name).ceiling
            && let Ok(value) = &item.value
            && value.parse() == Ok(ceiling)
            && known.value(name) == EarlierValue::Known(value)
            && let Some(warning) = judge_count(&counter.name, ceiling, REMEDY)
        {
            warnings.push(
                warning
                    .subject(name)
                    .at_each(item.part.clone())
                    .with_check(source.check),
            );
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_counter_is_judged_by_its_kind_and_by_whether_the_host_rebooted() {
        use Status::{Fail, Warn};
        // The counter, was, now, and the results a day later without and with a reboot.
        for (name, was, now, same_boot, new_boot) in [
            ("link_downed", Some(0), 1, Some(Fail), None),
            ("link_downed", Some(0), 2, Some(Fail), Some(Warn)),
            ("symbol_error", Some(0), 500, Some(Warn), Some(Warn)),
            ("symbol_error", Some(0), 5000, Some(Fail), Some(Warn)),
            ("symbol_error", Some(9), 0, Some(Warn), None),
            ("carrier_changes", None, 4, None, None),
        ] {
            let counter = LinkCounter {
                name: name.into(),
                is_in_use: true,
            };
            let status = |has_rebooted| {
                let day = Some(Seconds(86_400.0));
                Some(judge_change(&counter, was, now, has_rebooted, day)?.status)
            };
            assert_eq!(
                [status(false), status(true)],
                [same_boot, new_boot],
                "{name} {now}"
            );
        }
    }
}

//! What a report says of exceptions that had no effect, and what expiry means for hand-over.
//!
//! `run::exception` decides which findings an exception covers.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use crate::checks::CHECKS;
use crate::config::baseline::Exception;
use crate::config::inventory::Inventory;
use crate::model::check::{CheckId, Suite};
use crate::model::finding::{DeviceReport, Finding, Report, SharedFinding, Status, Verdict};
use crate::model::name::Name;
use crate::model::text::{did_you_mean, format_time};
use crate::run::{Purpose, Run};

/// Labels the warning about an exception that has expired, or that matches nothing.
pub(super) const IDLE_EXCEPTION: CheckId = CheckId::new("baseline.exceptions", Suite::None);

/// Adds a warning for each exception that covers nothing on any device of its baseline.
///
/// The warning belongs to those devices' racks. There is none if the run did not judge the
/// exception's check on any of them, since it then shows nothing about the exception.
pub fn warn_of_idle_exceptions(run: &Run, report: &mut Report) {
    let mut devices_by_baseline: IndexMap<&String, Vec<&DeviceReport>> = IndexMap::new();
    for device in &report.devices {
        if let Some(label) = &device.baseline {
            devices_by_baseline.entry(label).or_default().push(device);
        }
    }
    for (label, devices) in devices_by_baseline {
        let Some(file) = run.baselines.get(label) else {
            continue;
        };
        let racks: IndexSet<&Name> = devices.iter().map(|device| &device.rack).collect();
        for exception in &file.baseline.exceptions {
            if let Some(warning) = idle_warning(run, exception, &devices) {
                let warning = warning.with_check(IDLE_EXCEPTION);
                report.findings.push(SharedFinding {
                    finding: warning.observed(format!("in {label}")),
                    devices: Vec::new(),
                    racks: racks.iter().map(|&rack| rack.clone()).collect(),
                });
            }
        }
    }
}

fn idle_warning(run: &Run, exception: &Exception, devices: &[&DeviceReport]) -> Option<Finding> {
    let terms = exception.terms();
    let findings = || devices.iter().flat_map(|device| &device.findings);
    // A finding may be waived under another check, as in a soak, or by an earlier exception.
    let is_in_use = findings().any(|finding| {
        let covering = finding.exception();
        covering.is_some_and(|covering| *covering == terms || exception.is_about(finding))
    });
    let is_judged = |device: &&DeviceReport| is_judged_on(run, device, exception.check());
    if !devices.iter().any(is_judged) {
        return None;
    }

    let name = terms.name();
    let warning = match exception.expires() {
        Some(expiry) if exception.has_expired(run.started) => Finding::warn(
            format!(
                "the exception of {name} expired at {}, and no longer applies",
                format_time(expiry)
            ),
            "have it approved again and change `expires`, or remove it from the baseline",
        ),
        _ if is_in_use => return None,
        _ if findings().any(|finding| is_refused(exception, finding)) => Finding::warn(
            format!("the exception of {name} matches no finding that can be excepted"),
            "fix what the check found: no exception covers a sign of a leak, a wrong count, a \
             load that broke down or a list that cannot be read",
        ),
        _ => Finding::warn(
            format!("the exception of {name} matches no finding"),
            format!(
                "remove it from the baseline if no device needs it, or name the part as the \
                 report does{}",
                suggest_part(exception, findings())
            ),
        ),
    };
    Some(Finding {
        subject: terms.part,
        ..warning
    })
}

/// Whether the exception names a problem that it may not cover.
fn is_refused(exception: &Exception, finding: &Finding) -> bool {
    finding.status >= Status::Warn && finding.cause.is_none() && exception.is_about(finding)
}

/// Whether the run shows what a check makes of a device, even if only that it does not apply.
fn is_judged_on(run: &Run, device: &DeviceReport, check: &str) -> bool {
    let mut has_finding = false;
    for finding in &device.findings {
        if finding.check.as_str() != check {
            continue;
        }
        has_finding = true;
        let is_unread = finding.status == Status::Unknown
            && (finding.subject.is_none() || finding.cause.is_some());
        if !is_unread && finding.skip_reason.is_none() {
            return true;
        }
    }
    // A preflight has no finding at all of a check that is for another role.
    let is_selected = CHECKS.iter().any(|listed| {
        listed.id.as_str() == check && run.knows_check(listed.id) && run.selection.includes(listed)
    });
    !has_finding && is_selected && run.purpose == Purpose::Preflight
}

/// Guesses which open problem's part was meant, in words that continue a remedy.
fn suggest_part<'a>(exception: &Exception, findings: impl Iterator<Item = &'a Finding>) -> String {
    let parts = findings
        .filter(|finding| finding.check.as_str() == exception.check() && finding.can_be_excepted())
        .filter_map(|finding| finding.subject.as_deref());
    did_you_mean(exception.part().unwrap_or_default(), parts)
}

/// Opens the findings whose exception has expired by the time `at`.
///
/// A run's own report never changes in this way. Hand-over asks whether a device is ready today.
pub(super) fn reopen_expired(report: &mut Report, at: Timestamp) {
    let has_expired = |finding: &Finding| {
        let expiry = finding.exception().and_then(|terms| terms.expires);
        expiry.is_some_and(|expiry| expiry < at)
    };
    for device in &mut report.devices {
        reopen(device, has_expired, "has expired");
    }
}

/// Opens every finding that an exception covers, as the end of all exceptions would.
pub fn reopen_all(report: &mut Report) {
    for device in &mut report.devices {
        reopen(device, |finding| finding.exception().is_some(), "may end");
    }
}

/// Opens the findings whose exception is not in the baseline that their device has today.
pub fn reopen_withdrawn(report: &mut Report, inventory: &Inventory) {
    let today = inventory.devices.iter();
    let baselines: HashMap<&Name, _> = today
        .map(|device| (&device.name, inventory.baseline(device)))
        .collect();
    for device in &mut report.devices {
        let baseline = baselines.get(&device.name).copied().flatten();
        let is_withdrawn = |finding: &Finding| {
            let Some(granted) = finding.exception() else {
                return false;
            };
            let mut exceptions = baseline.iter().flat_map(|baseline| &baseline.exceptions);
            !exceptions.any(|exception| {
                exception.terms().name() == granted.name() || exception.is_about(finding)
            })
        };
        reopen(device, is_withdrawn, "is not in the inventory's baseline");
    }
}

/// Gives the chosen findings back the status that they had before their exception.
fn reopen(device: &mut DeviceReport, is_chosen: impl Fn(&Finding) -> bool, why: &str) {
    for finding in device.findings.edit(is_chosen) {
        finding.status = finding.as_judged().status;
        finding.overruled = None;
        finding.waiver = None;
        finding.message += &format!(", and its exception {why}");
        device.verdict = device.verdict.max(Verdict::of([finding.status]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::baseline::ExceptionScope;
    use crate::{acceptance, drift};

    #[test]
    fn every_check_has_a_safe_scope_for_exceptions() {
        let mut ids: Vec<CheckId> = CHECKS.iter().map(|check| check.id).collect();
        let of_others = acceptance::CHECKS.iter().chain(drift::CHECKS);
        ids.extend(of_others.map(|(id, _)| *id));
        for id in &ids {
            let Some(scope) = ExceptionScope::of(id.as_str()) else {
                panic!("add {id} to a list in config/baseline/exception_scope.rs");
            };
            let mut of_racks = CHECKS.iter().filter(|check| check.is_per_rack());
            if id.is_reach() || id.unwaivable().is_some() || of_racks.any(|each| each.id == *id) {
                assert!(matches!(scope, ExceptionScope::Never(_)), "{id}");
            }
        }
        for name in ExceptionScope::exceptable_checks() {
            assert!(ids.iter().any(|id| id.as_str() == name), "{name}");
        }
    }
}

//! Judges the differences on one device: which were intended, which are harmless, and which fail.
//!
//! An error counter fails if it grew, though those of links are left to `link_counters.rs`. A part
//! fails if it was replaced, added or removed. Any other change passes if it was intended, and
//! otherwise warns or fails. `rules_tests.rs` has an example of each rule.

use super::difference::{Difference, find_differences};
use super::reference::{DriftReference, KnownSource};
use super::source::{
    CounterKind, DriftSource, NO_SERIAL, NOT_THERE, NTP_SERVERS, SYSLOG_SERVERS, is_placeholder,
    is_replacement,
};
use super::{check_table, link_counters};
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::text::count;
use crate::model::units::finite;
use crate::model::{check_ids, version};

/// Each kernel keeps a little more or less memory for itself. So the memory that a host sees may
/// differ by this percentage, or by [`MEMORY_TOLERANCE_GIB`] if that is more.
const MEMORY_TOLERANCE_PERCENT: f64 = 1.0;
const MEMORY_TOLERANCE_GIB: f64 = 1.0;

/// Compares a device's sources with its reference.
///
/// Every check that has a source gets at least one finding. The findings are in the order of the
/// table of checks.
pub(super) fn judge_sources(sources: &[DriftSource], reference: &DriftReference) -> Vec<Finding> {
    let sources: Vec<&DriftSource> = sources
        .iter()
        .filter(|source| !reference.known.predates(source))
        .collect();
    let never_read = KnownSource::default();
    let mut findings = Vec::new();
    let mut differences = Vec::new();
    for source in &sources {
        let known = reference.known.source(source.name).unwrap_or(&never_read);
        let compared = find_differences(source, known);
        differences.extend(compared.differences);
        findings.extend(link_counters::stuck_counters(source, reference));
        if let Some(reason) = compared.unread {
            findings.push(Finding {
                check: source.check,
                ..Finding::from(reason).subject(source.name)
            });
        }
    }

    let device = DeviceChanges::new(&differences, reference);
    for difference in &differences {
        if let Some(finding) = device.judge(difference) {
            findings.push(with_values(finding, difference));
        }
    }

    for check in check_table::ids() {
        let has_finding = findings.iter().any(|finding| finding.check == check);
        if !has_finding && let Some(finding) = nothing_changed(check, &sources) {
            findings.push(finding);
        }
    }
    findings.sort_by_key(|finding| check_table::ids().position(|id| id == finding.check));
    findings
}

/// What has happened to the device as a whole, which bears on how each difference is judged.
struct DeviceChanges<'a> {
    reference: &'a DriftReference,
    has_rebooted: bool,
    /// A part was replaced, added or removed, or the host sees different hardware.
    has_hardware_change: bool,
    intended: Vec<IntendedDifference<'a>>,
}

/// A difference that the journal or the baseline accounts for.
struct IntendedDifference<'a> {
    difference: &'a Difference<'a>,
    /// The message of the passing finding.
    reason: String,
}

impl<'a> DeviceChanges<'a> {
    fn new(differences: &'a [Difference<'a>], reference: &'a DriftReference) -> Self {
        let mut intended = Vec::new();
        for difference in differences {
            if let Some(reason) = why_intended(difference, reference) {
                intended.push(IntendedDifference { difference, reason });
            }
        }
        Self {
            reference,
            has_rebooted: differences.iter().any(is_reboot),
            has_hardware_change: differences.iter().any(is_hardware_change),
            intended,
        }
    }

    /// The finding for one difference, or `None` if the difference is not worth reporting.
    fn judge(&self, difference: &Difference<'_>) -> Option<Finding> {
        if is_reboot(difference) {
            return None;
        }
        match difference.source.check {
            check_ids::DRIFT_COUNTERS => self.judge_counter(difference),
            check_ids::DRIFT_PARTS => Some(self.judge_part(difference)),
            check_ids::DRIFT_SHAPE if is_same_memory_size(difference) => None,
            _ => Some(self.judge_setting(difference)),
        }
    }

    fn judge_counter(&self, counter: &Difference<'_>) -> Option<Finding> {
        // A part that is removed takes its counters with it, and has a finding of its own.
        if counter.now.is_none() && self.has_hardware_change {
            return None;
        }
        let Some(now) = counter.now.and_then(finite) else {
            return Some(Finding::unknown(
                "an error counter can no longer be read",
                "see `bringup preflight DEVICE`",
            ));
        };

        let item = counter.source.items.get(counter.name);
        if let Some(link_counter) = item.and_then(|item| item.link_counter.as_ref()) {
            let was = counter.was.and_then(|count| count.parse().ok());
            let elapsed = self.reference.elapsed;
            let now = now as u64;
            return link_counters::judge_change(link_counter, was, now, self.has_rebooted, elapsed);
        }

        let kind = counter.source.counter;
        let has_restarted = self.has_rebooted && kind != Some(CounterKind::Lifetime);
        let was = if has_restarted {
            0.0
        } else {
            counter.was.and_then(finite).unwrap_or(0.0)
        };
        if now > was {
            Some(Finding::fail(
                "an error counter grew",
                "see `bringup preflight DEVICE`",
            ))
        } else if now < was {
            Some(Finding::warn(
                "an error counter went backwards, so errors since the earlier run may be lost",
                "find out what reset it, and run drift again later",
            ))
        } else {
            None
        }
    }

    fn judge_part(&self, part: &Difference<'_>) -> Finding {
        match (part.was, part.now) {
            (None, _) => Finding::fail(
                "a part has been added, and has not been tested",
                "test it with `bringup accept DEVICE`",
            ),
            (Some(was), Some(now)) if is_replacement(was, now) => Finding::fail(
                "a part was replaced, which voids the device's acceptance, its waivers and its \
                 rack's results",
                self.retest_remedy(),
            ),
            (Some(was), Some(now)) if is_placeholder(was) || now == NO_SERIAL => Finding::unknown(
                "the device reported no serial for this part in one of the two runs",
                "compare with another run, or run drift again",
            ),
            (Some(_), _) => Finding::fail("a part is gone", "see `bringup preflight DEVICE`"),
        }
    }

    fn retest_remedy(&self) -> String {
        match &self.reference.accepted_in {
            Some(run) => format!(
                "repeat only the tests that the device took part in, with `bringup runs rerun \
                 {run}`"
            ),
            None => "test the device with `bringup accept DEVICE`, and then its rack".to_owned(),
        }
    }

    /// Judges a change to a version, a setting, a link or the hardware that the host sees.
    fn judge_setting(&self, difference: &Difference<'_>) -> Finding {
        if let Some(reason) = why_intended(difference, self.reference) {
            return Finding::pass(reason);
        }
        for intended in &self.intended {
            if shows_same_update(difference, intended.difference) {
                return Finding::pass(&intended.reason);
            }
        }
        Finding {
            expected: difference.pin.map(ToString::to_string),
            ..self.judge_unintended(difference)
        }
    }

    fn judge_unintended(&self, difference: &Difference<'_>) -> Finding {
        if pin_allows(difference, difference.now) {
            return Finding::warn(
                "it has changed, but its pin allows the new value",
                "if such a change should fail, narrow the pin in the baseline",
            );
        }

        if difference.source.check == check_ids::DRIFT_BMC && difference.now.is_none() {
            return Finding::warn(
                "the BMC has disabled this, or no longer shows it",
                "if that is wanted, compare with this run from now on",
            );
        }

        let is_bios_setting = difference.source.check == check_ids::DRIFT_BIOS;
        let is_added_or_removed = difference.was.is_none() || difference.now.is_none();
        if is_bios_setting && is_added_or_removed && self.has_intended_firmware_update() {
            return Finding::warn(
                "the firmware update has added or removed BIOS settings",
                "check whether any of them needs a pin in the baseline",
            );
        }

        Finding::fail(
            "it has changed, and neither the journal nor the baseline explains why",
            revert_remedy(difference),
        )
    }

    fn has_intended_firmware_update(&self) -> bool {
        self.intended
            .iter()
            .any(|intended| intended.difference.source.check == check_ids::DRIFT_FIRMWARE)
    }
}

fn is_reboot(difference: &Difference<'_>) -> bool {
    difference.source.counter == Some(CounterKind::BootId)
}

fn is_hardware_change(difference: &Difference<'_>) -> bool {
    let check = difference.source.check;
    let is_about_hardware = check == check_ids::DRIFT_PARTS || check == check_ids::DRIFT_SHAPE;
    is_about_hardware && !is_same_memory_size(difference)
}

/// Whether both values are sizes in GiB that are within the tolerance of each other.
fn is_same_memory_size(difference: &Difference<'_>) -> bool {
    let gibibytes = |value: Option<&str>| finite(value?.strip_suffix(" GiB")?);
    let (Some(was), Some(now)) = (gibibytes(difference.was), gibibytes(difference.now)) else {
        return false;
    };
    let tolerance = (was * MEMORY_TOLERANCE_PERCENT / 100.0).max(MEMORY_TOLERANCE_GIB);
    (was - now).abs() <= tolerance
}

/// Whether the item has a pin, and the pin is known to allow `value`.
fn pin_allows(difference: &Difference<'_>, value: Option<&str>) -> bool {
    match (difference.pin, value) {
        (Some(pin), Some(value)) => pin.allows(value) == Some(true),
        _ => false,
    }
}

/// Why a difference counts as intended: a journalled change asked for the new value, the value has
/// come from outside its pin to within it, or one of the two was so when the value was first seen.
fn why_intended(difference: &Difference<'_>, reference: &DriftReference) -> Option<String> {
    let by_change = |change: &str| format!("intended by change {change}");
    if let Some(now) = difference.now
        && let Some(change) = reference.change_that_intends(difference.name, now)
    {
        return Some(by_change(change));
    }
    if pin_allows(difference, difference.now) && !pin_allows(difference, difference.was) {
        return Some("it brings the device to its baseline".to_owned());
    }
    let reached = reference.reached.iter().find(|reached| {
        reached.source == difference.source.name
            && reached.name == difference.name
            && reached.value.as_deref() == difference.now
    })?;
    Some(match &reached.change {
        Some(change) => by_change(change),
        None => "it brought the device to the baseline of the time".to_owned(),
    })
}

/// Whether `difference` is another view of an intended update.
///
/// One version shows in several places: in the BMC's inventory, on the host, and inside the
/// versions of packages. The journal or the baseline may name only one of them.
fn shows_same_update(difference: &Difference<'_>, intended: &Difference<'_>) -> bool {
    let check = difference.source.check;
    let breaks_own_pin = difference.pin.is_some() && !pin_allows(difference, difference.now);
    if check != intended.source.check || breaks_own_pin {
        return false;
    }
    shows_version(check, difference.was, intended.was)
        && shows_version(check, difference.now, intended.now)
}

fn shows_version(check: CheckId, value: Option<&str>, updated: Option<&str>) -> bool {
    let (Some(value), Some(updated)) = (value, updated) else {
        return false;
    };
    match check {
        check_ids::DRIFT_FIRMWARE => version::same(value, updated),
        // A package's version wraps the upstream one, as in `570.148.08-0ubuntu1`. Asking for a dot
        // keeps a value such as `on` or `1` from matching by chance.
        check_ids::DRIFT_SOFTWARE => value.contains(updated) && updated.contains('.'),
        _ => false,
    }
}

fn revert_remedy(difference: &Difference<'_>) -> &'static str {
    if difference.pin.is_none() {
        return "put it back or, if the change is wanted, compare with this run from now on";
    }
    match difference.source.check {
        check_ids::DRIFT_BIOS => "put it back with `bringup bios apply DEVICE --reboot`",
        check_ids::DRIFT_BMC if [NTP_SERVERS, SYSLOG_SERVERS].contains(&difference.name) => {
            "put them back with `bringup bmc apply DEVICE`"
        }
        check_ids::DRIFT_FIRMWARE => {
            "find out who changed it; `bringup firmware update DEVICE` puts it back"
        }
        _ => "find out what changed it, and put it back",
    }
}

/// Labels a finding with the difference's check, its name and both of its values.
fn with_values(finding: Finding, difference: &Difference<'_>) -> Finding {
    Finding {
        check: difference.source.check,
        subject: Some(difference.name.to_owned()),
        was: Some(difference.was.unwrap_or(NOT_THERE).to_owned()),
        observed: Some(difference.now.unwrap_or(NOT_THERE).to_owned()),
        ..finding.at_each(difference.parts())
    }
}

/// The finding of a check that found nothing to report, or `None` if the check has no source.
fn nothing_changed(check: CheckId, sources: &[&DriftSource]) -> Option<Finding> {
    let own_sources: Vec<&DriftSource> = sources
        .iter()
        .copied()
        .filter(|source| source.check == check)
        .collect();
    if own_sources.is_empty() {
        return None;
    }

    let compared = own_sources.iter().map(|source| source.items.len()).sum();
    let finding = if compared == 0 {
        Finding::skipped("the device reports none")
    } else {
        Finding::pass("nothing has changed")
    };
    Some(Finding {
        check,
        ..finding.observed(count(compared, "value"))
    })
}

//! Decides whether a drift report is worth a mail. A scheduled run that has no news prints nothing.
//!
//! A run that is compared with the one before it sees each change once, so every change is news. A
//! run that is compared with a named run sees the same changes day after day. There, what was
//! intended is no news, and a harmless side effect is news only the first time.

use serde::Deserialize;

use crate::model::check_ids;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;

/// Whether a report shows that anything has changed, or may have. A change that the baseline
/// excepts is no news.
pub fn shows_any_change(report: &Report) -> bool {
    report.placed().any(|(_, finding)| {
        let has_changed = finding.was.is_some() && finding.exception().is_none();
        has_changed || finding.status > Status::Warn
    })
}

/// Whether a report has something that is news on every day until it is put right.
pub fn needs_attention(report: &Report) -> bool {
    report.placed().any(|(_, finding)| {
        finding.status > Status::Warn || (warns_of_change(finding) && !is_side_effect(finding))
    })
}

/// The warnings that an update or a reboot leaves behind, and that nobody can put right.
pub fn side_effects(report: &Report) -> impl Iterator<Item = (&Name, &Finding)> {
    let findings = report.placed();
    findings.filter(|(_, finding)| is_side_effect(finding))
}

fn warns_of_change(finding: &Finding) -> bool {
    finding.status == Status::Warn && finding.was.is_some()
}

/// A BIOS setting that new firmware has added or removed, or a count that is too low to fail.
///
/// A recorded swap is none. Until the tag is moved, most changes of the new machine go unseen, and
/// silence would say that there are none.
fn is_side_effect(finding: &Finding) -> bool {
    let is_unpinned_setting = finding.check == check_ids::DRIFT_BIOS && finding.expected.is_none();
    let is_count = finding.check == check_ids::DRIFT_COUNTERS;
    warns_of_change(finding) && (is_unpinned_setting || is_count)
}

/// What an earlier drift run told its reader. It can be read from that run's saved report.
#[derive(Default, Deserialize)]
pub struct Told {
    devices: Vec<ToldOfDevice>,
}

#[derive(Deserialize)]
struct ToldOfDevice {
    name: Name,
    findings: Vec<ToldFinding>,
}

#[derive(Deserialize)]
struct ToldFinding {
    check: String,
    subject: Option<String>,
    observed: Option<String>,
}

impl Told {
    /// Whether it had this finding of the device, with the same value.
    pub fn includes(&self, device: &Name, finding: &Finding) -> bool {
        let of_device = self.devices.iter().filter(|told| told.name == *device);
        of_device.flat_map(|told| &told.findings).any(|told| {
            told.check == finding.check.as_str()
                && told.subject == finding.subject
                && told.observed == finding.observed
        })
    }
}

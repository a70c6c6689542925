//! The checklist of one run, and what it does to the run's report.
//!
//! An item that is open or not met gives its rack a finding, which decides the verdict as any other
//! does. An attested item gives none, and shows only in the report's checklist.

use indexmap::{IndexMap, IndexSet};

use super::answers::Answers;
use crate::config::device::Device;
use crate::model::check_ids;
use crate::model::checklist::{Attestation, ChecklistEntry, ChecklistItem, ItemState};
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::name::Name;
use crate::run::Run;

/// Whether a device shares the fate of its rack's checklist. A CDU does not, because it joins the
/// runs of every rack that it cools, wherever it is listed.
pub fn is_bound_by_checklist(device: &Device) -> bool {
    device.serves.is_empty()
}

/// The items that a run asks for on each of its racks.
///
/// A run whose stages `meet_requirement` stands in for the playbook that hand-over requires, and so
/// has that playbook's items as well as its own.
pub fn items_of_run(run: &Run, meet_requirement: impl FnOnce() -> bool) -> Vec<ChecklistItem> {
    let Some(acceptance) = &run.acceptance else {
        return Vec::new();
    };
    let mut items = IndexSet::<&ChecklistItem>::from_iter(&acceptance.playbook.checklist);
    if let Some(required) = &run.required_playbook
        && !required.playbook.checklist.is_empty()
        && meet_requirement()
    {
        items.extend(&required.playbook.checklist);
    }
    items.into_iter().cloned().collect()
}

/// Where each of `items` stands on each rack of a run, even one of which it tests only a part.
pub fn entries_of_run(
    run: &Run,
    items: &[ChecklistItem],
    attestations: &[Attestation],
) -> Vec<ChecklistEntry> {
    let bound = run.devices.iter().filter(|it| is_bound_by_checklist(it));
    let racks: IndexSet<&Name> = bound.map(|device| &device.rack).collect();
    let answers = Answers::new(attestations);
    let mut entries = Vec::new();
    for rack in racks {
        entries.extend(items.iter().map(|item| answers.entry(rack, item)));
    }
    entries
}

/// The entries of several runs as one list. If two runs disagree about an item, the worse counts.
pub fn merge_entries<'a>(entries: impl Iterator<Item = &'a ChecklistEntry>) -> Vec<ChecklistEntry> {
    let mut merged: IndexMap<_, &ChecklistEntry> = IndexMap::new();
    for entry in entries {
        let key = (&entry.rack, &entry.item, &entry.text);
        let kept = merged.entry(key).or_insert(entry);
        if entry.state >= kept.state {
            *kept = entry;
        }
    }
    merged.into_values().cloned().collect()
}

/// Makes `entries` the report's checklist, with their findings. The verdicts must be worked out
/// again afterwards.
pub fn put_in_report(entries: Vec<ChecklistEntry>, report: &mut Report) {
    let findings = &mut report.findings;
    findings.retain(|shared| shared.finding.check != check_ids::CHECKLIST_ITEM);
    for entry in &entries {
        findings.extend(finding_of(entry).map(|finding| SharedFinding {
            finding,
            devices: Vec::new(),
            racks: vec![entry.rack.clone()],
        }));
    }
    report.paperwork.checklist = entries;
}

/// What stands against a rack because of an entry. None if it is attested.
pub(super) fn finding_of(entry: &ChecklistEntry) -> Option<Finding> {
    let ChecklistEntry { item, text, .. } = entry;
    let (status, state, first_step) = match entry.state {
        ItemState::Attested => return None,
        ItemState::Open => (Status::Unknown, "not confirmed", "check it at the rack"),
        ItemState::NotMet => (Status::Fail, "not met", "put it right"),
    };
    let remedy = format!("{first_step}, and run `bringup attest DEVICE {item} --by NAME`");
    let finding = Finding::problem(status, format!("{state}: {text}"), remedy)
        .with_check(check_ids::CHECKLIST_ITEM)
        .subject(item)
        .observed(entry.account());
    Some(finding)
}

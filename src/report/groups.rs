//! Groups a report's findings, so that a problem which many devices share is described once.
//!
//! A finding that has a `cause` gets no group of its own. It is listed under the group of that
//! cause: for example, an unreachable BMC accounts for every check that needed the BMC.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::places::{PlacedFinding, Places};
use crate::checks::CHECKS;
use crate::model::check::CheckId;
use crate::model::finding::{Action, Finding, Permission, Report, Status};
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::visit::needs_a_visit;

/// Findings that differ only in their device, their part and the value that was observed.
pub struct FindingGroup<'a> {
    /// The first finding of the group, which stands for all of them.
    pub finding: &'a Finding,
    /// The devices that have the finding. A finding that blames no device counts for its racks.
    pub devices: IndexSet<&'a Name>,
    /// The parts concerned, by device and observed value.
    parts: IndexMap<(&'a Name, Option<&'a str>), Vec<&'a str>>,
    /// Every finding of the group, in its place.
    members: Vec<PlacedFinding<'a>>,
    /// The other checks whose findings are caused by this one.
    pub affected_checks: IndexSet<CheckId>,
    /// The later acceptance stages that could not be run because of this finding.
    pub stages_not_run: IndexSet<&'a str>,
}

/// The devices of a group that show the same value on the same parts.
pub struct SharedValue<'a> {
    /// The devices as a folded list, such as `n[01-04]`.
    pub devices: String,
    /// The parts as a folded list. It is empty if the finding is about a whole device.
    pub parts: String,
    pub value: Option<&'a str>,
}

/// A row of a drift report's table of intended changes.
#[derive(Serialize)]
pub struct IntendedChange {
    pub devices: String,
    /// The items that changed, as a folded list.
    pub what: String,
    pub was: String,
    pub now: String,
    /// Why the change counts as intended.
    pub why: String,
}

/// What findings must have in common to share a group.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    status: Status,
    check: CheckId,
    stage: Option<&'a String>,
    message: &'a str,
    expected: Option<&'a str>,
    remedy: Option<&'a str>,
    was: Option<&'a str>,
    waiver: Option<&'a Permission>,
    owner: Option<&'a str>,
    actions: &'a [Action],
}

/// The groups of findings that did not pass: the most serious first, and then in order of check.
pub fn problems(report: &Report) -> Vec<FindingGroup<'_>> {
    group_findings(report, |finding| finding.status.is_problem())
}

/// The changes in a drift report that pass. Any other report has none.
pub fn intended_changes(report: &Report) -> Vec<IntendedChange> {
    let groups = group_findings(report, |finding| {
        finding.status == Status::Pass && finding.was.is_some()
    });

    let mut changes = Vec::new();
    for group in groups {
        for observation in group.observations() {
            changes.push(IntendedChange {
                devices: observation.devices,
                what: observation.parts,
                was: group.finding.was.clone().unwrap_or_default(),
                now: observation.value.unwrap_or_default().to_owned(),
                why: group.finding.message.clone(),
            });
        }
    }
    changes
}

/// Where a check stands in the table of preflight checks. Other checks give `None`, and so sort
/// before them.
pub fn table_position(check: CheckId) -> Option<usize> {
    CHECKS.iter().position(|listed| listed.id == check)
}

fn group_findings(report: &Report, is_wanted: fn(&Finding) -> bool) -> Vec<FindingGroup<'_>> {
    let mut groups: IndexMap<GroupKey<'_>, FindingGroup<'_>> = IndexMap::new();
    let places = Places::new(report);
    // For each device and check, the index of the first group that holds their open finding.
    let mut first_groups: IndexMap<(&Name, CheckId), usize> = IndexMap::new();
    for (place, finding) in report.placed() {
        if is_wanted(finding) && finding.cause.is_none() {
            let entry = groups.entry(GroupKey::of(finding));
            // What is waived explains nothing, although another finding of its check may.
            if finding.status != Status::Waived {
                first_groups
                    .entry((place, finding.check))
                    .or_insert(entry.index());
            }
            let group = entry.or_insert_with(|| FindingGroup::new(finding));
            group.add(place, finding);
            group.members.extend(places.placed(place, finding));
        }
    }

    for (place, finding) in report.placed() {
        if is_wanted(finding)
            && let Some(cause) = finding.cause
            && let Some(index) = group_of_cause(&first_groups, place, cause)
        {
            groups[index].add_effect(finding);
        }
    }

    let mut groups: Vec<FindingGroup<'_>> = groups.into_values().collect();
    groups.sort_by_cached_key(|group| {
        (
            Reverse(group.finding.status),
            table_position(group.finding.check),
        )
    });
    groups
}

/// The index of the group that has the cause on the same device or, failing that, on any device.
/// The fallback is needed because a rack's finding can be caused by any of its devices.
fn group_of_cause(
    first_groups: &IndexMap<(&Name, CheckId), usize>,
    place: &Name,
    cause: CheckId,
) -> Option<usize> {
    if let Some(index) = first_groups.get(&(place, cause)) {
        return Some(*index);
    }
    first_groups
        .iter()
        .find(|((_, check), _)| *check == cause)
        .map(|(_, index)| *index)
}

impl<'a> GroupKey<'a> {
    fn of(finding: &'a Finding) -> Self {
        // One waiver covers its finding in every preflight stage, so those share a group.
        let stage = if finding.waiver.is_some() {
            finding.test_stage()
        } else {
            finding.stage.as_ref()
        };
        Self {
            status: finding.status,
            check: finding.check,
            stage,
            message: &finding.message,
            expected: finding.expected.as_deref(),
            remedy: finding.remedy.as_deref(),
            was: finding.was.as_deref(),
            waiver: finding.waiver.as_deref(),
            owner: finding.owner.as_deref(),
            actions: &finding.actions,
        }
    }
}

impl<'a> FindingGroup<'a> {
    fn new(finding: &'a Finding) -> Self {
        Self {
            finding,
            devices: IndexSet::new(),
            parts: IndexMap::new(),
            members: Vec::new(),
            affected_checks: IndexSet::new(),
            stages_not_run: IndexSet::new(),
        }
    }

    fn add(&mut self, place: &'a Name, finding: &'a Finding) {
        self.devices.insert(place);
        let observed = finding.observed.as_deref();
        let parts = self.parts.entry((place, observed)).or_default();
        if let Some(part) = &finding.subject {
            parts.push(part);
        }
    }

    /// Notes a finding that this group's finding has caused.
    fn add_effect(&mut self, effect: &'a Finding) {
        if let Some(stage) = &effect.stage
            && effect.stage != self.finding.stage
        {
            if effect.status == Status::Unknown {
                self.stages_not_run.insert(stage);
            }
        } else if effect.check != self.finding.check {
            self.affected_checks.insert(effect.check);
        }
    }

    /// Everything that there is to touch, in walking order.
    pub fn locations(&self) -> Vec<Location> {
        let members = self.members.iter();
        let mut locations: Vec<Location> = members.flat_map(|it| it.locations()).collect();
        locations.sort_by_cached_key(Location::walking_order);
        locations.dedup();
        locations
    }

    /// Whether someone must go to the rack for it.
    pub fn needs_a_visit(&self) -> bool {
        needs_a_visit(self.finding.check.as_str(), self.finding.as_judged().status)
    }

    /// The parts concerned on any of the devices, as a folded list.
    pub fn all_parts(&self) -> String {
        fold(self.parts.values().flatten())
    }

    /// What was observed, with the devices that show the same value on the same parts merged.
    pub fn observations(&self) -> Vec<SharedValue<'a>> {
        let mut merged: IndexMap<(String, Option<&str>), Vec<&Name>> = IndexMap::new();
        for ((device, value), parts) in &self.parts {
            merged
                .entry((fold(parts), *value))
                .or_default()
                .push(device);
        }

        let mut observations = Vec::new();
        for ((parts, value), devices) in merged {
            observations.push(SharedValue {
                devices: fold(devices),
                parts,
                value,
            });
        }
        observations
    }
}

impl SharedValue<'_> {
    /// One line of the form `DEVICES PARTS: VALUE`, without whichever of these is empty.
    pub fn describe(&self, with_devices: bool) -> String {
        let devices = if with_devices {
            self.devices.as_str()
        } else {
            ""
        };
        let place = format!("{devices} {}", self.parts);
        match (place.trim(), self.value.unwrap_or_default()) {
            (place, "") => place.to_owned(),
            ("", value) => value.to_owned(),
            (place, value) => format!("{place}: {value}"),
        }
    }
}

impl IntendedChange {
    /// The titles of the table's columns.
    pub const COLUMNS: [&'static str; 5] = ["Devices", "What", "Was", "Now", "Why"];

    /// The cells of this row, in the order of [`Self::COLUMNS`].
    pub fn into_cells(self) -> [String; 5] {
        [self.devices, self.what, self.was, self.now, self.why]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::visit::{FIXED_REMOTELY, SILENCE_NEEDS_A_VISIT};
    use crate::{acceptance, drift};

    #[test]
    fn the_lists_of_what_needs_a_visit_name_only_real_checks() {
        let others = acceptance::CHECKS.iter().chain(drift::CHECKS);
        let of_preflight = CHECKS.iter().map(|check| check.id);
        let all: Vec<CheckId> = of_preflight.chain(others.map(|(id, _)| *id)).collect();
        for word in FIXED_REMOTELY.iter().chain(SILENCE_NEEDS_A_VISIT) {
            assert!(all.iter().any(|check| check.answers_to(word)), "{word}");
        }
    }
}

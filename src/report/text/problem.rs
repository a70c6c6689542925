//! Describes one problem for a terminal: a heading, the message, and a labelled line for each
//! detail.
//!
//! ```text
//! FAIL  a-n[01-02]  software.driver
//!   the driver differs from the baseline
//!     where     a-n02: rack-a U12, machine serial 1662923610124
//!               a-n01: rack-a U3, machine serial 1662923610117
//!     expected  580.105.08
//!     observed  570.148.08
//!     remedy    install the pinned driver, with its fabric manager or IMEX, and reboot
//! ```

use indexmap::IndexSet;
use serde_json::json;

use crate::checks::CHECKS;
use crate::model::check::CheckId;
use crate::model::name::Role;
use crate::model::range::fold;
use crate::model::reading::Cause;
use crate::model::text::{count, list};
use crate::report::groups::{FindingGroup, SharedValue};
use crate::report::layout::{bold, hanging, remedy_line, status_label};
use crate::report::places::{describe_briefly, describe_each};

/// Without `-v`, this many observations are listed, and then how many more there are.
const MAX_OBSERVATIONS: usize = 6;
/// Without `-v`, a problem with no part to touch is located by rack if it has more places than this.
const MAX_DEVICES_LOCATED: usize = 3;
/// Without `-v`, more affected checks than this are counted instead of named.
const MAX_CHECKS_NAMED: usize = 6;

/// The lines that describe one group of findings. `verbose` shortens no list.
pub fn describe_problem(group: &FindingGroup<'_>, verbose: bool) -> String {
    let finding = group.finding;
    let devices = fold(&group.devices);

    let mut text = format!(
        "{}  {}  {}",
        status_label(finding.status),
        bold(&devices),
        finding.check
    );
    if let Some(stage) = &finding.stage {
        text += &format!(", in stage {stage}");
    }
    text.push('\n');
    text += &hanging("  ", &finding.message);

    text += &value_lines(group, verbose);
    text += &consequence_lines(group, verbose);

    if let Some(permission) = &finding.waiver {
        text += &detail_line(permission.noun(), &permission.to_string());
    }
    if let Some(owner) = &finding.owner {
        text += &detail_line("owner", owner);
    }
    for action in &finding.actions {
        text += &detail_line("done", &action.to_string());
    }
    if let Some(remedy) = &finding.remedy
        && finding.waiver.is_none()
    {
        text += &remedy_line(remedy, &devices);
    }
    if verbose && let Some(entry) = exception_entry(group) {
        text += &detail_line("to except", &entry);
    }
    text
}

/// The entry of a baseline's `exceptions` that would cover the group. Its reason and approver are
/// blank, so that it does not load until someone has given them.
fn exception_entry(group: &FindingGroup<'_>) -> Option<String> {
    let finding = group.finding;
    if !finding.can_be_excepted() {
        return None;
    }
    let mut keys = vec![format!("check: {}", finding.check)];
    if finding.subject.is_some() {
        keys.push(format!("part: {}", json!(group.all_parts())));
    }
    Some(format!(
        "- {{{}, reason: \"\", approver: \"\"}}",
        list(keys)
    ))
}

fn detail_line(label: &str, value: &str) -> String {
    hanging(&format!("    {label:<9} "), value)
}

/// What was expected, and what was observed.
fn value_lines(group: &FindingGroup<'_>, verbose: bool) -> String {
    let finding = group.finding;
    let observations = group.observations();

    let mut text = String::new();
    if let [only] = observations.as_slice()
        && !only.parts.is_empty()
    {
        text += &detail_line("part", &only.parts);
    }
    text += &where_lines(group, verbose);
    if let Some(expected) = &finding.expected {
        text += &detail_line("expected", expected);
    }
    if let Some(source) = &finding.source {
        text += &detail_line("source", source);
    }
    if let Some(was) = &finding.was {
        text += &detail_line("was", was);
    }

    if let [only] = observations.as_slice() {
        if let Some(value) = only.value {
            text += &detail_line("observed", value);
        }
    } else {
        let with_devices = group.devices.len() > 1;
        text += &observation_lines(&observations, with_devices, verbose);
    }
    text
}

/// Where to go: a line for each thing to touch or, if that would be too many, the racks and units.
fn where_lines(group: &FindingGroup<'_>, verbose: bool) -> String {
    let locations = group.locations();
    let mut lines = describe_each(&locations, group.finding.subject.is_some());
    let names_parts = group.needs_a_visit() && locations.iter().any(|at| at.part.is_some());
    if !verbose && !names_parts && lines.len() > MAX_DEVICES_LOCATED {
        lines = vec![describe_briefly(&locations)];
    }
    if !verbose && lines.len() > MAX_OBSERVATIONS {
        let omitted = lines.drain(MAX_OBSERVATIONS..).count();
        lines.push(format!("and {omitted} more; -v lists them"));
    }

    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        let label = if index == 0 { "where" } else { "" };
        text += &detail_line(label, line);
    }
    text
}

/// A line for each of several observations. Only the first line has a label.
fn observation_lines(
    observations: &[SharedValue<'_>],
    with_devices: bool,
    verbose: bool,
) -> String {
    let limit = if verbose {
        usize::MAX
    } else {
        MAX_OBSERVATIONS
    };

    let mut text = String::new();
    for (index, observation) in observations.iter().take(limit).enumerate() {
        let label = if index == 0 { "observed" } else { "" };
        text += &detail_line(label, &observation.describe(with_devices));
    }
    if observations.len() > limit {
        let omitted = observations.len() - limit;
        text += &detail_line("", &format!("and {omitted} more; -v lists them"));
    }
    text
}

/// The checks and the stages that could not be judged because of this problem.
fn consequence_lines(group: &FindingGroup<'_>, verbose: bool) -> String {
    let affected = &group.affected_checks;

    let mut text = String::new();
    if !affected.is_empty() {
        // A host that is off is normal on delivery. The checks only wait for it to be turned on.
        if group.finding.check == Cause::HostOff.check() {
            text += &detail_line("waiting", &list_by_family(affected));
        } else if affected.len() > MAX_CHECKS_NAMED && !verbose {
            let checks = count(affected.len(), "check");
            text += &detail_line("affects", &format!("{checks}, which stay unknown"));
        } else {
            text += &detail_line("affects", &list(affected));
        }
    }
    if !group.stages_not_run.is_empty() {
        text += &detail_line("not run", &list(&group.stages_not_run));
    }
    text
}

/// Lists checks, naming only the family where the whole family is among them.
fn list_by_family(checks: &IndexSet<CheckId>) -> String {
    let mut names = IndexSet::new();
    for check in checks {
        if has_whole_family(checks, check.family()) {
            names.insert(check.family());
        } else {
            names.insert(check.as_str());
        }
    }
    list(names)
}

/// Whether `checks` has every check of the family that applies to a single compute node.
fn has_whole_family(checks: &IndexSet<CheckId>, family: &str) -> bool {
    CHECKS
        .iter()
        .filter(|check| check.id.family() == family)
        .filter(|check| !check.is_per_rack() && check.roles.contains(&Role::Compute))
        .all(|check| checks.contains(&check.id))
}

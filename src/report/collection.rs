//! The plan and the result of what `bundle` collects from a live machine, for the terminal and for
//! the bundle's README.

use super::change::{opening_blocks, stamp};
use super::layout::{bold, hanging, remedy_line};
use super::markdown::{bullet, escape};
use crate::model::name::Name;
use crate::model::text::{format_time, size_in_words};
use crate::plan::ChangeStatus;
use crate::plan::collection::{CollectedFile, CollectionItem, CollectionPlan};

/// The bundle's folder for the files that were collected.
pub const FOLDER: &str = "collected";

const NOTE: &str = "    note      ";

/// The warning that goes with anything that was collected.
pub const SECRETS_WARNING: &str = "Dumps and bug reports are packed as they come, and may hold \
                                   passwords, keys and personal data. Send the bundle only to \
                                   someone who may see those.";

/// The plan that the operator is asked to confirm.
pub fn plan(plan: &CollectionPlan, device: &Name, is_simulated: bool) -> String {
    let mut blocks = opening_blocks(is_simulated);
    let planned = plan.items.iter().filter(|item| item.is_planned());
    let mut steps = format!("Plan: collect from {}\n", bold(device.as_str()));
    for (index, item) in planned.clone().enumerate() {
        let kind = if item.is_write() { " (a write)" } else { "" };
        let number = format!("  {:>4}  ", index + 1);
        steps += &hanging(&number, &format!("{}{kind}", item.what));
        steps += &hanging("        ", item.request.as_deref().unwrap_or_default());
        for note in &item.notes {
            steps += &hanging("        note: ", note);
        }
    }
    blocks.push(steps);

    let ended = plan.items.iter().filter(|item| !item.is_planned());
    blocks.extend(ended.map(|item| outcome_block(item, device)));
    blocks.extend(not_offered(plan));
    if planned.clone().next().is_some() {
        blocks.push(hanging("Note: ", SECRETS_WARNING));
    }
    if planned.clone().any(CollectionItem::is_write) {
        blocks.push("Note: This write path has not been tried on hardware.\n".into());
    }
    blocks.join("\n")
}

/// How each item ended.
pub fn result(plan: &CollectionPlan, device: &Name, is_simulated: bool) -> String {
    let mut blocks = opening_blocks(is_simulated);
    blocks.extend(plan.items.iter().map(|item| outcome_block(item, device)));
    blocks.extend(not_offered(plan));
    blocks.join("\n")
}

fn outcome_block(item: &CollectionItem, device: &Name) -> String {
    let outcome = &item.outcome;
    let mut text = hanging(
        &format!("{}  ", stamp(outcome.status.into(), outcome.status)),
        &item.what,
    );
    if let Some(message) = &outcome.message {
        text += &hanging("  ", message);
    }
    for file in &item.files {
        text += &hanging("    file      ", &describe(file));
    }
    for remark in &item.remarks {
        text += &hanging(NOTE, remark);
    }
    if let Some(remedy) = &outcome.remedy {
        text += &remedy_line(remedy, device.as_str());
    }
    text
}

fn not_offered(plan: &CollectionPlan) -> impl Iterator<Item = String> {
    let sentences = plan.not_offered.iter();
    sentences.map(|sentence| hanging("Left out: ", sentence))
}

fn describe(file: &CollectedFile) -> String {
    format!("{FOLDER}/{} ({})", file.name, size_in_words(file.size))
}

/// The README's section on what was collected, and on what is missing.
pub(super) fn readme_section(plan: &CollectionPlan) -> String {
    let time = format_time(plan.started);
    let mut text = format!("\n## Collected from the machine at {time}\n\n");
    if plan.files().next().is_some() {
        text += &format!("**{SECRETS_WARNING}**\n\n");
    }
    for item in &plan.items {
        let what = escape(&item.what);
        let state = match (item.outcome.status, item.files.is_empty()) {
            (ChangeStatus::Done, _) => "Complete",
            (_, true) => "MISSING",
            (_, false) => "INCOMPLETE",
        };
        text += &format!("- {state}: {what}\n");
        if let Some(message) = &item.outcome.message {
            text += &format!("  {}", bullet("Reason", message));
        }
        for remark in &item.remarks {
            text += &format!("  {}", bullet("Note", remark));
        }
        for file in &item.files {
            let size = size_in_words(file.size);
            text += &format!("  - File: `{FOLDER}/{}` ({size})\n", file.name);
        }
    }
    for sentence in &plan.not_offered {
        text += &bullet("Left out", sentence);
    }
    text
}

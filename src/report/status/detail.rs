//! One rack as text, down to its devices and findings.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::words::{FindingGroup, age, folded_by, note_in_words};
use crate::history::status::{DeviceStatus, RackStatus};
use crate::model::range::fold;
use crate::model::text::printable;
use crate::report::layout::{bold, hanging_within, status_label};

/// The rack's heading, its devices by stage, what holds them up, and what to run.
pub(super) fn rack(
    rack: &RackStatus,
    devices: &[DeviceStatus],
    now: Timestamp,
    width: usize,
) -> String {
    let line = |label: &str, text: &str| hanging_within(width, &format!("  {label:13}"), text);
    let tally = &rack.tally;
    let mut text = format!(
        "{}  {}  {} of {} ready\n",
        bold(rack.name.as_str()),
        rack.stage,
        tally.devices_ready,
        tally.devices_total
    );
    let mut by_stage = folded_by(devices, |device| [device.stage]);
    by_stage.sort_by_key(|(stage, _)| Reverse(*stage));
    for (stage, names) in by_stage {
        text += &line(&stage.to_string(), &names);
    }
    for (path, _) in folded_by(devices, |device| &device.record) {
        text += &line("record", path);
    }
    for (missing, names) in folded_by(devices, |device| device.missing.iter().map(|it| &it.text)) {
        text += &line("not ready", &format!("{names}: {missing}"));
    }
    for note in &rack.notes {
        text += &line("note", &note_in_words(note, now));
    }
    let notes = folded_by(devices, |device| {
        device.notes.iter().map(|note| note_in_words(note, now))
    });
    for (note, names) in notes {
        text += &line("note", &format!("{names}: {note}"));
    }
    for group in FindingGroup::all_of(devices) {
        text += &finding(&group, now, width);
    }

    // Commands are never wrapped, because they are there to be pasted.
    if let Some(next) = &rack.next {
        text += &format!("  {:13}{}\n", "next", printable(next));
    }
    for (command, _) in folded_by(devices, |device| &device.next) {
        if Some(command) != rack.next.as_ref() {
            text += &format!("  {:13}{}\n", "then", printable(command));
        }
    }
    text
}

fn finding(group: &FindingGroup<'_>, now: Timestamp, width: usize) -> String {
    let first = &group.first().finding;
    let mut heading = format!("{}  {}", fold(group.devices()), first.check);
    if let Some(stage) = &first.stage {
        heading += &format!(", in stage {stage}");
    }
    if let Some(since) = group.since() {
        heading += &format!(", for {}", age(since, now));
    }
    let mut text = format!(
        "  {}  {}\n",
        status_label(first.status),
        printable(&heading)
    );
    text += &hanging_within(width, "    ", &first.message);
    for (label, value) in group.details(now) {
        // A remedy may hold a command.
        let width = if label == "remedy" { usize::MAX } else { width };
        text += &hanging_within(width, &format!("    {label:11}"), &value);
    }
    text
}

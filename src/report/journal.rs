//! The entries of devices' journals, as a table.

use super::layout::table;
use crate::model::name::Name;
use crate::plan::journal::{JournalEntry, JournalEvent, Reception};

/// The table that `bringup journal` prints. Each entry comes with the name of its device.
///
/// It shows what was begun, sent and ended, and any write that went wrong. `verbose` adds each
/// request, and what the device was seen to do.
pub fn text(entries: &[(Name, JournalEntry)], verbose: bool) -> String {
    if entries.is_empty() {
        return "No change is journalled.\n".into();
    }
    let headings = ["time (UTC)", "device", "who", "what"];
    table("", &headings, rows(entries, verbose))
}

/// The cells of the table: the time, the device, the user, and what happened.
pub(super) fn rows(entries: &[(Name, JournalEntry)], verbose: bool) -> Vec<[String; 4]> {
    let mut rows = Vec::new();
    for (device, entry) in entries {
        if verbose || !is_detail(&entry.event) {
            rows.push([
                entry.at.strftime("%Y-%m-%d %H:%M:%S").to_string(),
                device.to_string(),
                entry.who.clone(),
                describe(entry, verbose),
            ]);
        }
    }
    rows
}

/// Whether an event only says that a step went as it should.
fn is_detail(event: &JournalEvent) -> bool {
    match event {
        JournalEvent::Answered {
            message: Some(_), ..
        } => false,
        JournalEvent::Answered { reception, .. } => matches!(reception, Reception::Accepted { .. }),
        JournalEvent::Begun { .. } | JournalEvent::Reached { .. } => true,
        JournalEvent::Began { .. }
        | JournalEvent::Resumed
        | JournalEvent::Sending { .. }
        | JournalEvent::Swapped { .. }
        | JournalEvent::Ended(_) => false,
    }
}

/// What happened, in words. A write is indented under its change, and its result under the write.
fn describe(entry: &JournalEntry, verbose: bool) -> String {
    match &entry.event {
        JournalEvent::Began { command, .. } => {
            format!("began {command}, as change {}", entry.change)
        }
        JournalEvent::Resumed => format!("carried on change {}", entry.change),
        JournalEvent::Sending { what, request, .. } if verbose => format!("  {what}: {request}"),
        JournalEvent::Sending { what, .. } => format!("  {what}"),
        JournalEvent::Answered {
            message: Some(message),
            ..
        } => format!("    accepted: {message}"),
        JournalEvent::Answered { reception, .. } => match reception {
            Reception::Accepted { .. } => "    accepted".into(),
            Reception::Rejected(why) | Reception::Error(why) | Reception::Unanswered(why) => {
                format!("    {why}")
            }
        },
        JournalEvent::Begun { .. } => "    seen to have begun".into(),
        JournalEvent::Reached { what, .. } => format!("    seen to be done: {what}"),
        JournalEvent::Ended(outcome) => outcome.summary(),
        JournalEvent::Swapped { swap, .. } => format!("swap: {}", swap.summary()),
    }
}

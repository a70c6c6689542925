//! The journal, as a table.

use super::layout::table;
use crate::model::name::Name;
use crate::plan::ChangeOutcome;
use crate::plan::journal::{Entry, Event, Reception};

/// Unless `verbose`, only what was begun, sent and ended.
pub fn text(entries: &[(Name, Entry)], verbose: bool) -> String {
    match entries.is_empty() {
        true => "No change is journalled.\n".into(),
        false => table(
            "",
            &["time (UTC)", "device", "who", "what"],
            rows(entries, verbose),
        ),
    }
}

pub(super) fn rows(entries: &[(Name, Entry)], verbose: bool) -> Vec<[String; 4]> {
    let row = |(device, entry): &(Name, Entry)| {
        let what = match &entry.event {
            Event::Began { command, .. } => format!("began {command}, as change {}", entry.change),
            Event::Resumed => format!("carried on change {}", entry.change),
            Event::Sending { what, request, .. } if verbose => format!("  {what}: {request}"),
            Event::Sending { what, .. } => format!("  {what}"),
            Event::Answered {
                reception:
                    Reception::Rejected(why) | Reception::Error(why) | Reception::Unanswered(why),
                ..
            } => format!("    {why}"),
            Event::Ended(ChangeOutcome {
                status, message, ..
            }) => {
                format!(
                    "{status}{}",
                    message
                        .iter()
                        .map(|why| format!(": {why}"))
                        .collect::<String>()
                )
            }
            _ if !verbose => return None,
            Event::Answered { .. } => "    accepted".into(),
            Event::Begun { .. } => "    seen to have begun".into(),
            Event::Reached { what, .. } => format!("    seen to be done: {what}"),
        };
        Some([
            entry.at.strftime("%Y-%m-%d %H:%M:%S").to_string(),
            device.to_string(),
            entry.who.clone(),
            what,
        ])
    };
    entries.iter().filter_map(row).collect()
}

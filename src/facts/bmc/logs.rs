//! The hardware logs' unresolved warnings and errors.

use super::machine::Machine;
use super::tree::{Resource, below};
use crate::facts::json::Lenient;
use crate::model::reading::{Listing, Unread};
use crate::model::text::glob;

const MOST_FETCHED_ALONE: usize = 500;

#[derive(Debug)]
pub struct LogEntry {
    pub path: String,
    pub critical: bool,
    pub created: Option<String>,
    pub message: String,
}

impl LogEntry {
    /// Ids start again when a log is cleared, so the time and the text are part of it.
    pub fn key(&self) -> String {
        format!(
            "{} {} {}",
            self.path,
            self.created.as_deref().unwrap_or("-"),
            self.message
        )
    }
}

pub fn read(machine: &Machine<'_, '_>) -> Option<Listing<LogEntry>> {
    let (tree, vendor) = (machine.tree, machine.vendor);
    let owners = [
        (machine.computer().map(Ok), vendor.system_logs),
        (Some(machine.manager.clone()), vendor.manager_logs),
        (machine.baseboard.clone(), &["EventLog"]),
    ];
    let mut collections = Listing::default();
    for (owner, ids) in owners.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        let services = Listing::from_iter(owner).flat_map(|owner| {
            tree.members_where(owner, "LogServices", &["Entries"], |id| ids.contains(&id))
        });
        collections
            .append(services.filter_map(|service| service.link("Entries").map(str::to_owned)));
    }
    if let Some((ids, entries)) = machine.platform.chassis_log {
        let holders = machine
            .all_chassis
            .clone()
            .filter_map(|chassis| glob(ids, chassis.id()).then_some(chassis));
        collections.append(
            holders.filter_map(|chassis| Some(below(chassis.link("LogServices")?, entries))),
        );
    }
    (!collections.is_none()).then(|| {
        let entries = collections.flat_map(|path| tree.listed(tree.get(&path)));
        let mut alone = 0;
        let whole = entries.flat_map(|entry| {
            alone += usize::from(entry["Message"].is_null() && entry["Severity"].is_null());
            match entry["Severity"].is_null() {
                true if alone > MOST_FETCHED_ALONE => {
                    let unread = Unread::new(format!(
                        "the log has more than {MOST_FETCHED_ALONE} entries that take a request each"
                    ));
                    Err(unread.remedy("save and clear the BMC's logs")).into()
                }
                true => tree.complete(entry, &["Message"]).into(),
                false => Ok(entry).into(),
            }
        });
        whole.filter_map(trouble)
    })
}

fn trouble(entry: Resource<'_>) -> Option<LogEntry> {
    let severity = entry
        .get("Severity")
        .text()
        .filter(|severity| matches!(*severity, "Critical" | "Warning"))?;
    let resolved = [&entry["Resolved"], &entry["Oem"]["Hpe"]["Repaired"]]
        .iter()
        .any(|flag| flag.flag() == Some(true));
    (!resolved).then(|| LogEntry {
        path: entry.path.into(),
        critical: severity == "Critical",
        created: entry.text("Created"),
        message: entry.text("Message").unwrap_or_else(|| "no message".into()),
    })
}

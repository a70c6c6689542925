//! A checklist in words, for every format that shows one.

use indexmap::IndexMap;
use serde::Serialize;

use super::layout::{hanging, simulated_banner};
use crate::model::check_ids;
use crate::model::checklist::{ChecklistEntry, ItemState};
use crate::model::finding::{Finding, Report};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::printable;

/// What every format calls the checklist, so that nobody takes it for a measurement.
pub const HEADING: &str = "Checklist: attested by people, not measured";

/// One item, on all the racks for which the same has been said of it. None of it is escaped yet.
#[derive(Serialize)]
pub struct ChecklistRow<'a> {
    pub item: &'a Name,
    pub text: &'a str,
    pub state: ItemState,
    /// The racks as a folded list.
    pub racks: String,
    /// Who has said what about it.
    pub account: String,
}

/// The rows of a checklist, item by item.
pub fn rows(entries: &[ChecklistEntry]) -> Vec<ChecklistRow<'_>> {
    let mut by_item: IndexMap<_, IndexMap<_, Vec<&Name>>> = IndexMap::new();
    for entry in entries {
        let of_item = by_item.entry((&entry.item, &entry.text)).or_default();
        let alike = of_item.entry((entry.state, entry.account())).or_default();
        alike.push(&entry.rack);
    }
    let mut rows = Vec::new();
    for ((item, text), of_item) in by_item {
        for ((state, account), racks) in of_item {
            rows.push(ChecklistRow {
                item,
                text,
                state,
                racks: fold(racks),
                account,
            });
        }
    }
    rows
}

/// The attested entries, each in the shape of a finding, for the formats that list only findings.
/// Its status is `Skipped`, since nothing was measured. The other entries have real findings.
pub fn attested(report: &Report) -> impl Iterator<Item = (&Name, Finding)> {
    let entries = report.paperwork.checklist.iter();
    let attested = entries.filter(|entry| entry.state == ItemState::Attested);
    attested.map(|entry| {
        let finding = Finding::skipped(format!("attested, not measured: {}", entry.text))
            .with_check(check_ids::CHECKLIST_ITEM)
            .subject(&entry.item)
            .observed(entry.account());
        (&entry.rack, finding)
    })
}

/// A checklist for a terminal: each item's text, and then where it stands on each rack.
pub fn text(entries: &[ChecklistEntry]) -> String {
    let mut text = format!("{HEADING}\n");
    let rows = rows(entries);
    for of_item in rows.chunk_by(|one, other| (one.item, one.text) == (other.item, other.text)) {
        text += &hanging(&format!("  {}: ", of_item[0].item), of_item[0].text);
        for row in of_item {
            let prefix = format!("    {:<8}  ", row.state);
            text += &hanging(&prefix, &format!("{}: {}", row.racks, row.account));
        }
    }
    text
}

/// The output of `bringup attest`. Its last line is never wrapped, since it may hold a command.
pub fn listing(entries: &[ChecklistEntry], simulated: bool, last_line: &str) -> String {
    let mut blocks = Vec::new();
    if simulated {
        blocks.push(simulated_banner());
    }
    if !entries.is_empty() {
        blocks.push(text(entries));
    }
    blocks.push(printable(last_line) + "\n");
    blocks.join("\n")
}

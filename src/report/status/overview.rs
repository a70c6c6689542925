//! The table with one line for each rack.
//!
//! A command is never cut or wrapped, because it is there to be pasted. The column of what holds a
//! rack up gives way instead, and on a narrow terminal the command gets a line of its own. Where
//! nothing holds a rack up, a long command may take the empty columns.

use std::collections::HashMap;

use super::words::{age, state_of};
use crate::history::RolloutStage;
use crate::history::status::{Activity, DeviceStatus, RackStatus, SiteStatus};
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, printable};
use crate::report::layout::coloured;

/// The width to aim for where the text does not go to a terminal.
const USUAL_WIDTH: usize = 120;
/// The least room for what holds a rack up, on a terminal and elsewhere.
const LEAST_TROUBLE_WIDTH: usize = 16;
const LEAST_TROUBLE_WIDTH_IN_FILE: usize = 28;
/// In a file, that column grows up to this width so that no note is left out.
const MOST_NOTE_WIDTH_IN_FILE: usize = 48;
const MOST_OWNER_WIDTH: usize = 16;
const TIGHT_OWNER_WIDTH: usize = 10;

/// The texts of one line.
struct Row {
    rack: String,
    stage: String,
    ready: String,
    /// Ways to say what holds the rack up, from the fullest to the shortest.
    trouble: Vec<String>,
    /// The room that it takes to show the rack's note. It is 0 if there is none.
    note_width: usize,
    owner: String,
    age: String,
    next: String,
    stage_colour: Option<Status>,
    trouble_colour: Option<Status>,
}

/// The width of each column. One of width 0 is left out.
#[derive(Clone, Copy)]
struct Columns {
    rack: usize,
    stage: usize,
    ready: usize,
    trouble: usize,
    owner: usize,
    age: usize,
    /// None if each command goes on a line of its own.
    next: Option<usize>,
    gap: usize,
    /// The width of the whole line.
    line: usize,
}

/// The table, for a terminal of this width or else for a file.
pub(super) fn table(status: &SiteStatus, terminal_width: Option<usize>) -> String {
    let mut work: HashMap<&Name, &Activity> = HashMap::new();
    for activity in &status.under_way {
        work.extend(activity.devices.iter().map(|name| (name, activity)));
    }
    let mut rows = Vec::new();
    for (rack, devices) in status.by_rack() {
        let activity = devices.iter().find_map(|device| work.get(&device.name));
        let note = note_of(rack, devices);
        let trouble = trouble_of(rack, devices, note.as_deref(), activity.copied());
        let with_note = trouble.iter().take(2).map(|wording| length(wording));
        rows.push(Row {
            note_width: with_note.min().filter(|_| note.is_some()).unwrap_or(0),
            rack: rack.name.to_string(),
            stage: rack.stage.to_string(),
            ready: format!("{}/{}", rack.tally.devices_ready, rack.tally.devices_total),
            trouble,
            owner: printable(rack.owner.as_deref().unwrap_or_default()),
            age: rack
                .since
                .map(|since| age(since, status.at))
                .unwrap_or_default(),
            next: printable(rack.next.as_deref().unwrap_or_default()),
            stage_colour: (rack.stage >= RolloutStage::Accepted).then_some(Status::Pass),
            trouble_colour: rack.blockers.first().map(|fault| fault.status),
        });
    }
    let columns = Columns::to_fit(&rows, terminal_width);
    let mut text = columns.line(&Row::header(columns.next.is_some()));
    for row in &rows {
        text += &columns.line(row);
    }
    text
}

/// The words of the newest note on the rack itself, or else on one of its devices.
fn note_of(rack: &RackStatus, devices: &[DeviceStatus]) -> Option<String> {
    let of_devices = devices.iter().flat_map(|device| &device.notes);
    rack.notes
        .iter()
        .chain(of_devices)
        .find_map(|note| note.words())
}

/// The worst fault and the newest note, or else the work in hand, or else what the rack lacks.
fn trouble_of(
    rack: &RackStatus,
    devices: &[DeviceStatus],
    note: Option<&str>,
    work: Option<&Activity>,
) -> Vec<String> {
    let mut wordings = Vec::new();
    if let Some(worst) = rack.blockers.first() {
        let check = &worst.check;
        let more = match rack.blockers.len() - 1 {
            0 => String::new(),
            others => format!(" +{others}"),
        };
        let named = format!("{check} on {}{more}", fold(&worst.devices));
        if let Some(note) = note {
            wordings.push(format!("{named}; {note}"));
            wordings.push(format!("{check}{more}; {note}"));
        }
        wordings.push(named);
        wordings.push(format!(
            "{check} on {}{more}",
            count(worst.devices.len(), "device")
        ));
        wordings.push(format!("{check}{more}"));
    } else if let Some(note) = note {
        wordings.push(note.into());
    } else if let Some(activity) = work {
        wordings.push(format!("{} is {}", activity.command, state_of(activity)));
        wordings.push(state_of(activity).into());
    } else if let Some(missing) = devices.iter().find_map(|device| device.missing.first()) {
        wordings.push(missing.brief.clone());
    }
    wordings.iter().map(|wording| printable(wording)).collect()
}

impl Row {
    fn header(has_next: bool) -> Self {
        Self {
            rack: "RACK".into(),
            stage: "STAGE".into(),
            ready: "READY".into(),
            trouble: vec!["HELD UP BY".into()],
            note_width: 0,
            owner: "OWNER".into(),
            age: "FOR".into(),
            next: if has_next { "NEXT" } else { "" }.into(),
            stage_colour: None,
            trouble_colour: None,
        }
    }

    /// Whether the columns between `READY` and `NEXT` are empty.
    fn is_clear(&self) -> bool {
        self.trouble.is_empty() && self.owner.is_empty() && self.age.is_empty()
    }

    fn fullest_trouble(&self) -> &str {
        self.trouble.first().map_or("", String::as_str)
    }

    /// The fullest wording that fits, or else the shortest.
    fn trouble_within(&self, width: usize) -> &str {
        let fitting = self.trouble.iter().find(|text| length(text) <= width);
        fitting.or(self.trouble.last()).map_or("", String::as_str)
    }
}

impl Columns {
    fn to_fit(rows: &[Row], terminal_width: Option<usize>) -> Self {
        let header = Row::header(true);
        let widest = |cell: fn(&Row) -> &str| match rows.iter().map(|row| length(cell(row))).max() {
            None | Some(0) => 0,
            Some(width) => width.max(length(cell(&header))),
        };
        let roomy = Self {
            rack: widest(|row| &row.rack),
            stage: widest(|row| &row.stage),
            ready: widest(|row| &row.ready),
            trouble: widest(Row::fullest_trouble),
            owner: widest(|row| &row.owner).min(MOST_OWNER_WIDTH),
            age: widest(|row| &row.age),
            next: Some(widest(|row| if row.is_clear() { "" } else { &row.next })),
            gap: 2,
            line: terminal_width.unwrap_or(USUAL_WIDTH),
        };
        let tight = Self {
            owner: roomy.owner.min(TIGHT_OWNER_WIDTH),
            gap: 1,
            ..roomy
        };
        let Some(width) = terminal_width else {
            let room = roomy.room_for_trouble(USUAL_WIDTH);
            let for_notes = rows.iter().map(|row| row.note_width).max().unwrap_or(0);
            let least = for_notes.clamp(LEAST_TROUBLE_WIDTH_IN_FILE, MOST_NOTE_WIDTH_IN_FILE);
            return roomy.with_trouble(room.max(least));
        };
        for columns in [roomy, tight] {
            let room = columns.room_for_trouble(width);
            if columns.others() <= width && room >= roomy.trouble.min(LEAST_TROUBLE_WIDTH) {
                return columns.with_trouble(room);
            }
        }
        let two_lines = Self {
            next: None,
            ..roomy
        };
        two_lines.with_trouble(two_lines.room_for_trouble(width).max(LEAST_TROUBLE_WIDTH))
    }

    /// The width of all but the column of trouble, with the gaps.
    fn others(&self) -> usize {
        let widths = [
            self.rack,
            self.stage,
            self.ready,
            self.owner,
            self.age,
            self.next.unwrap_or(0),
        ];
        let shown = widths.into_iter().filter(|width| *width > 0);
        shown.map(|width| width + self.gap).sum()
    }

    fn room_for_trouble(&self, width: usize) -> usize {
        width.saturating_sub(self.others())
    }

    fn with_trouble(self, room: usize) -> Self {
        Self {
            trouble: self.trouble.min(room),
            ..self
        }
    }

    fn line(&self, row: &Row) -> String {
        let ready = format!("{:>width$}", row.ready, width = self.ready);
        let cells = [
            (row.rack.as_str(), self.rack, None),
            (&row.stage, self.stage, row.stage_colour),
            (&ready, self.ready, None),
            (
                row.trouble_within(self.trouble),
                self.trouble,
                row.trouble_colour,
            ),
            (&row.owner, self.owner, None),
            (&row.age, self.age, None),
        ];
        let mut line = String::new();
        for (text, width, colour) in cells.into_iter().filter(|(_, width, _)| *width > 0) {
            let text = cut(text, width);
            let padding = " ".repeat(width - length(&text) + self.gap);
            line += &colour.map_or_else(|| text.clone(), |status| coloured(status, &text));
            line += &padding;
        }
        let next_starts = self.others() - self.next.unwrap_or(0) + self.trouble;
        let overflows = self.next.is_none() || next_starts + length(&row.next) > self.line;
        let room_after_ready = self
            .line
            .saturating_sub(self.rack + self.stage + self.ready + 3 * self.gap);
        let is_beside = self.next.is_some() || length(&row.next) <= room_after_ready;
        if row.is_clear() && overflows && is_beside {
            line = line.trim_end().to_owned() + &" ".repeat(self.gap);
        } else if self.next.is_none() {
            line = line.trim_end().to_owned() + "\n    ";
        }
        line += &row.next;
        format!("{}\n", line.trim_end())
    }
}

fn length(text: &str) -> usize {
    text.chars().count()
}

/// `text`, or as much of it as fits with an ellipsis.
fn cut(text: &str, width: usize) -> String {
    if length(text) <= width {
        return text.into();
    }
    text.chars().take(width - 1).chain(['…']).collect()
}

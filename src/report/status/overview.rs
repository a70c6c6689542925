//! The table with one line for each rack.
//!
//! A command is never cut or wrapped, because it is there to be pasted. The column of what holds a
//! rack up gives way instead, and on a narrow terminal each command gets a line of its own.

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
const LEAST_TROUBLE_WIDTH_IN_FILE: usize = 40;
const MOST_OWNER_WIDTH: usize = 16;
const TIGHT_OWNER_WIDTH: usize = 10;

/// The texts of one line.
struct Row {
    rack: String,
    stage: String,
    ready: String,
    /// Ways to say what holds the rack up, from the fullest to the shortest.
    trouble: Vec<String>,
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
        rows.push(Row {
            rack: rack.name.to_string(),
            stage: rack.stage.to_string(),
            ready: format!("{}/{}", rack.tally.devices_ready, rack.tally.devices_total),
            trouble: trouble_of(rack, devices, activity.copied()),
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

/// The worst fault and the newest note, or else the work in hand, or else what the rack lacks.
fn trouble_of(rack: &RackStatus, devices: &[DeviceStatus], work: Option<&Activity>) -> Vec<String> {
    let notes = rack
        .notes
        .iter()
        .chain(devices.iter().flat_map(|device| &device.notes));
    let note = notes.filter_map(|note| note.words()).next();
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
        wordings.push(note);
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
            owner: "OWNER".into(),
            age: "FOR".into(),
            next: if has_next { "NEXT" } else { "" }.into(),
            stage_colour: None,
            trouble_colour: None,
        }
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
            next: Some(widest(|row| &row.next)),
            gap: 2,
        };
        let tight = Self {
            owner: roomy.owner.min(TIGHT_OWNER_WIDTH),
            gap: 1,
            ..roomy
        };
        let Some(width) = terminal_width else {
            let room = roomy.room_for_trouble(USUAL_WIDTH);
            return roomy.with_trouble(room.max(LEAST_TROUBLE_WIDTH_IN_FILE));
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
        match self.next {
            Some(0) => {}
            Some(_) => line += &row.next,
            None => line = format!("{}\n    {}", line.trim_end(), row.next),
        }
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

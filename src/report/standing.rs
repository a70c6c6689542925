//! How devices stand, for the commands that only show: power, BIOS settings, firmware and boot MACs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::SIMULATED;
use super::change::{gather, outcome};
use super::layout::{coloured, table};
use crate::model::finding::Status;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::plan::bios::{self, Shown};
use crate::plan::firmware::parts::Listed;
use crate::plan::{ChangeOutcome, Switches};

/// More groups of devices than this go in a further table.
const MOST_COLUMNS: usize = 4;

#[derive(Serialize)]
pub struct Sheet<T> {
    pub schema: u32,
    pub simulated: bool,
    pub devices: Vec<Row<T>>,
}

#[derive(Serialize)]
pub struct Row<T> {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    #[serde(flatten)]
    pub read: T,
    pub error: Option<ChangeOutcome>,
}

#[derive(Default, Serialize)]
pub struct Settings {
    pub settings: Option<Vec<Shown>>,
}

#[derive(Default, Serialize)]
pub struct Parts {
    pub parts: Option<Vec<Listed>>,
}

impl<T> Sheet<T> {
    fn framed(&self, body: impl IntoIterator<Item = String>) -> String {
        let errors = gather(
            self.devices
                .iter()
                .filter_map(|row| Some((row.error.as_ref()?, &row.name))),
        );
        let mark = self
            .simulated
            .then(|| coloured(Status::Warn, SIMULATED) + "\n");
        let blocks = mark.into_iter().chain(body).chain(
            errors
                .into_iter()
                .map(|(error, names)| outcome(&names, error, &[])),
        );
        blocks.collect::<Vec<_>>().join("\n")
    }

    /// A table for each role, with a column for each group of devices that show the same.
    /// `cells` gives each line's name, its pin and the device's value.
    fn matrix(&self, heading: &str, cells: impl Fn(&T) -> Vec<[String; 3]>) -> Vec<String> {
        let roles: IndexSet<Role> = self.devices.iter().map(|row| row.role).collect();
        let mut tables = Vec::new();
        for role in roles {
            let rows = self
                .devices
                .iter()
                .filter(|row| row.role == role && row.error.is_none());
            let groups = gather(
                rows.map(|row| (cells(&row.read), &row.name))
                    .filter(|(cells, _)| !cells.is_empty()),
            );
            for groups in groups.chunks(MOST_COLUMNS) {
                let mut lines: IndexMap<(&String, &String), Vec<&str>> = IndexMap::new();
                for (column, [name, pin, value]) in groups
                    .iter()
                    .enumerate()
                    .flat_map(|(at, (cells, _))| cells.iter().map(move |cell| (at, cell)))
                {
                    lines.entry((name, pin)).or_insert(vec!["-"; groups.len()])[column] = value;
                }
                // `GPU_0` and `GPU_1` share a line if they agree, and unlike parts never do.
                let mut alike: IndexMap<_, Vec<&String>> = IndexMap::new();
                for ((name, pin), values) in lines {
                    alike
                        .entry((
                            name.trim_end_matches(|c: char| c.is_ascii_digit()),
                            pin,
                            values,
                        ))
                        .or_default()
                        .push(name);
                }
                let head = [heading.to_uppercase(), "BASELINE".into()]
                    .into_iter()
                    .chain(groups.iter().map(|(_, names)| names.clone()));
                let body = alike.into_iter().map(|((_, pin, values), names)| {
                    [fold(names), pin.clone()]
                        .into_iter()
                        .chain(values.into_iter().map(Into::into))
                        .collect()
                });
                tables.push(table(
                    "",
                    &[],
                    [head.collect::<Vec<String>>()].into_iter().chain(body),
                ));
            }
        }
        tables
    }
}

fn marked(value: String, is_right: Option<bool>) -> String {
    if is_right == Some(false) {
        format!("{value} !")
    } else {
        value
    }
}

fn summary<'a>(wrong: impl Iterator<Item = &'a Name>, otherwise: &str) -> String {
    let names = fold(wrong);
    if names.is_empty() {
        format!("{otherwise}\n")
    } else {
        format!("Off the baseline (!): {names}.\n")
    }
}

pub fn power(sheet: &Sheet<Switches>) -> String {
    let rows = sheet.devices.iter().filter_map(|Row { name, read, .. }| {
        let locator = read
            .locator
            .map_or("-", |is_lit| if is_lit { "on" } else { "off" });
        Some((
            [
                read.power.as_ref()?.to_string(),
                read.next_boot.clone().unwrap_or("-".into()),
                locator.into(),
            ],
            name,
        ))
    });
    let rows: Vec<_> = gather(rows)
        .into_iter()
        .map(|(cells, names)| [names].into_iter().chain(cells))
        .collect();
    sheet.framed(
        (!rows.is_empty()).then(|| table("", &["devices", "power", "next boot", "locator"], rows)),
    )
}

pub fn settings(sheet: &Sheet<Settings>) -> String {
    let cell = |shown: &Shown| {
        let now = shown
            .value
            .as_ref()
            .map_or("no such setting".into(), bios::text);
        let value = shown.pending.as_ref().map_or(now.clone(), |pending| {
            format!("{now}, {} pending", bios::text(pending))
        });
        [
            shown.name.clone(),
            shown.pinned.clone().unwrap_or("-".into()),
            marked(value, shown.as_pinned),
        ]
    };
    let is_wrong = |row: &&Row<Settings>| {
        row.read
            .settings
            .iter()
            .flatten()
            .any(|shown| shown.as_pinned == Some(false))
    };
    let end = summary(
        sheet.devices.iter().filter(is_wrong).map(|row| &row.name),
        "No setting that was read is off the baseline.",
    );
    sheet.framed(
        sheet
            .matrix("setting", |read| {
                read.settings.iter().flatten().map(cell).collect()
            })
            .into_iter()
            .chain([end]),
    )
}

/// Unless `verbose`, a device that has pins shows only the parts that are pinned or staged.
pub fn parts(sheet: &Sheet<Parts>, verbose: bool) -> String {
    let cell = |part: &Listed| {
        let now = part.version.clone().unwrap_or(
            if part.pinned.is_some() {
                "unknown"
            } else {
                "-"
            }
            .into(),
        );
        let value = part
            .staged
            .as_ref()
            .map_or(now.clone(), |staged| format!("{now}, {staged} staged"));
        [
            part.name.clone(),
            part.pinned.clone().unwrap_or("-".into()),
            marked(value, part.as_pinned),
        ]
    };
    let cells = |read: &Parts| {
        let all = || read.parts.iter().flatten();
        let shows_all = verbose || all().all(|part| part.pinned.is_none());
        all()
            .filter(|part| shows_all || part.pinned.is_some() || part.staged.is_some())
            .map(cell)
            .collect()
    };
    let is_wrong = |row: &&Row<Parts>| {
        row.read
            .parts
            .iter()
            .flatten()
            .any(|part| part.as_pinned == Some(false))
    };
    let end = summary(
        sheet.devices.iter().filter(is_wrong).map(|row| &row.name),
        "No version that was read is off the baseline.",
    );
    sheet.framed(sheet.matrix("part", cells).into_iter().chain([end]))
}

/// The boot ports that BMCs have given, and why the rest gave none.
pub fn macs<'a>(
    answers: impl Iterator<Item = (&'a Name, &'a Result<Mac, ChangeOutcome>)> + Clone,
) -> String {
    let rows: Vec<_> = answers
        .clone()
        .filter_map(|(name, mac)| Some([name.to_string(), mac.as_ref().ok()?.to_string()]))
        .collect();
    let found = (!rows.is_empty()).then(|| table("", &["device", "mac, from its BMC"], rows));
    let unread =
        super::change::gather(answers.filter_map(|(name, mac)| Some((mac.as_ref().err()?, name))));
    let unread = unread
        .into_iter()
        .map(|(why, names)| super::change::outcome(&names, why, &[]));
    found
        .into_iter()
        .chain(unread)
        .collect::<Vec<_>>()
        .join("\n")
}

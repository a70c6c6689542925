//! Records as the text of an inventory, and how they differ from those of an earlier one.

use indexmap::IndexMap;
use serde::Serialize;

use super::{Field, Record};
use crate::model::SCHEMA;
use crate::model::text::printable;

/// The file with each side's passwords, as the inventory names it.
pub struct PasswordFiles {
    pub bmc: String,
    pub ssh: String,
}

#[derive(Serialize)]
pub struct Difference {
    pub device: String,
    /// None for a device that is new, or gone.
    pub field: Option<Field>,
    pub was: Option<String>,
    pub now: Option<String>,
}

/// What comes above `racks` in a new inventory.
pub fn head(records: &[Record], source: &str, baseline: Option<&str>) -> String {
    let lacks = |address, field| {
        records
            .iter()
            .any(|record| record.get(address).is_some() && record.get(field).is_none())
    };
    let mut defaults = vec![baseline.map_or(
        "# baseline: site # draft it with `bringup baseline capture`".into(),
        |name| format!("baseline: {}", scalar(name)),
    )];
    defaults.extend(
        match (
            lacks(Field::BmcAddress, Field::BmcUser),
            lacks(Field::BmcAddress, Field::BmcPassword),
        ) {
            (true, true) => Some("# bmc: {user: admin, password: {env: BMC_PASSWORD}}".into()),
            (true, false) => Some("# bmc: {user: admin}".into()),
            (false, true) => Some("bmc: {password: {env: BMC_PASSWORD}}".into()),
            (false, false) => None,
        },
    );
    defaults.extend([
        "ssh: {sudo: true}".into(),
        "# facility: {inlet: 18..27 C, rack_power: \"<= 50 kW\"}".into(),
    ]);
    let defaults: String = defaults.iter().map(|line| format!("  {line}\n")).collect();
    format!(
        "# Imported from {}. Another import replaces `racks`, and keeps the rest.\nschema: {SCHEMA}\ndefaults:\n{defaults}",
        printable(source)
    )
}

pub fn racks(records: &[Record], files: &PasswordFiles) -> String {
    let mut racks: IndexMap<&str, Vec<&Record>> = IndexMap::new();
    records.iter().for_each(|record| {
        racks
            .entry(record.get(Field::Rack).unwrap_or(""))
            .or_default()
            .push(record)
    });
    let mut text = String::from("racks:\n");
    for (rack, members) in racks {
        text += &format!("  {}:\n", scalar(rack));
        let sides = [
            (
                "bmc",
                Field::BmcAddress,
                [Field::BmcUser, Field::BmcPassword],
                &files.bmc,
            ),
            (
                "ssh",
                Field::SshAddress,
                [Field::SshUser, Field::SshPassword],
                &files.ssh,
            ),
        ];
        let login = |record: &Record, [user, password]: [Field; 2], file: &str| {
            let password = record
                .get(password)
                .map(|_| format!("password: {{list: {}}}", scalar(file)));
            Vec::from_iter(
                record
                    .get(user)
                    .map(|user| format!("user: {}", scalar(user)))
                    .into_iter()
                    .chain(password),
            )
        };
        // What all of a rack's devices share is said once.
        let shared = sides.map(|(_, address, fields, file)| {
            let mut all = members
                .iter()
                .filter(|it| it.get(address).is_some())
                .map(|it| login(it, fields, file));
            all.next()
                .filter(|first| all.all(|other| other == *first))
                .unwrap_or_default()
        });
        let defaults = sides
            .iter()
            .zip(&shared)
            .filter(|(_, shared)| !shared.is_empty());
        let defaults: String = defaults
            .map(|((side, ..), shared)| format!("      {side}: {{{}}}\n", shared.join(", ")))
            .collect();
        text += &format!(
            "{}{defaults}    devices:\n",
            if defaults.is_empty() {
                ""
            } else {
                "    defaults:\n"
            }
        );
        for record in members {
            text += &entry(record);
            for ((side, address, fields, file), shared) in sides.iter().zip(&shared) {
                let Some(address) = record.get(*address) else {
                    continue;
                };
                let port = record
                    .get(Field::SshPort)
                    .filter(|_| *side == "ssh")
                    .map(|port| format!("port: {port}"));
                let own = login(record, *fields, file)
                    .into_iter()
                    .filter(|_| shared.is_empty());
                let keys: Vec<_> = [format!("address: {}", scalar(address))]
                    .into_iter()
                    .chain(port)
                    .chain(own)
                    .collect();
                text += &format!("        {side}: {{{}}}\n", keys.join(", "));
            }
        }
    }
    text
}

fn entry(record: &Record) -> String {
    let about = record.get(Field::Model).map(printable).into_iter().chain(
        record
            .get(Field::Gpus)
            .map(|gpus| format!("{} GPUs", printable(gpus))),
    );
    let about = about
        .reduce(|all, more| format!("{all}, {more}"))
        .map_or(String::new(), |about| format!(" # {about}"));
    let keys = [
        ("role", Field::Role),
        ("serial", Field::Serial),
        ("unit", Field::Unit),
        ("height", Field::Height),
        ("mac", Field::Mac),
        ("bmc_mac", Field::BmcMac),
    ];
    let keys = keys
        .into_iter()
        .filter_map(|(key, field)| match (field, record.get(field)?) {
            (Field::Role, "compute") => None,
            (Field::Unit | Field::Height, number) => Some(format!("{key}: {number}")),
            (_, text) => Some(format!("{key}: {}", scalar(text))),
        });
    let groups = record
        .groups
        .iter()
        .map(|group| scalar(group))
        .reduce(|all, group| format!("{all}, {group}"));
    let lines: String = keys
        .chain(groups.map(|groups| format!("groups: [{groups}]")))
        .map(|line| format!("        {line}\n"))
        .collect();
    format!("      - name: {}{about}\n{lines}", scalar(record.name()))
}

/// Bare only where no YAML reader could take it for anything but text.
pub fn scalar(text: &str) -> String {
    let is_a_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let is_special = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf",
    ]
    .contains(&text.to_lowercase().as_str());
    if (is_a_word && !is_special) || text.parse::<std::net::Ipv4Addr>().is_ok() {
        text.into()
    } else {
        serde_json::Value::from(printable(text)).to_string()
    }
}

/// A line for each device that has one: its name, a tab, and its password.
pub fn passwords(records: &[Record], field: Field) -> String {
    records
        .iter()
        .filter_map(|record| Some(format!("{}\t{}\n", record.name(), record.get(field)?)))
        .collect()
}

/// An inventory's text in three: before `racks`, from there to the next key, and the rest.
pub fn split(text: &str) -> Option<[&str; 3]> {
    let mut starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let start = starts.find(|at| text[*at..].starts_with("racks:"))?;
    let end = starts
        .find(|at| text[*at..].starts_with(|c: char| c.is_alphanumeric()))
        .unwrap_or(text.len());
    Some([&text[..start], &text[start..end], &text[end..]])
}

pub fn differences(old: &[Record], new: &[Record]) -> Vec<Difference> {
    use Field::*;
    let [old, new] = [old, new].map(|all| {
        all.iter()
            .map(|record| (record.name(), record))
            .collect::<IndexMap<_, _>>()
    });
    let value = |record: &Record, field| match field {
        Groups => Some(record.groups.join(", ")).filter(|groups| !groups.is_empty()),
        Role => Some(record.get(Role).unwrap_or("compute").into()),
        _ => record.get(field).map(String::from),
    };
    let mut all = Vec::new();
    for name in new
        .keys()
        .chain(old.keys().filter(|name| !new.contains_key(*name)))
    {
        let (device, [was, now]) = ((*name).to_owned(), [&old, &new].map(|all| all.get(name)));
        let Some((was, now)) = was.zip(now) else {
            let [was, now] = [was, now].map(|record| value(record?, Rack));
            all.push(Difference {
                device,
                field: None,
                was,
                now,
            });
            continue;
        };
        let fields = [
            Rack, Role, Serial, Unit, Height, Groups, Mac, BmcMac, BmcAddress, SshAddress,
        ];
        let each = fields.map(|field| Difference {
            device: device.clone(),
            field: Some(field),
            was: value(was, field),
            now: value(now, field),
        });
        all.extend(each.into_iter().filter(|it| it.was != it.now));
    }
    all
}

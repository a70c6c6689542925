//! From what people type to what an inventory holds. Whatever is changed in meaning, or left out, is said.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{Field, Import, Options, Record};
use crate::config::access::Address;
use crate::config::problem::Problem;
use crate::config::sheet::{is_blank, is_spoilt, squashed, whole};
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::text::excerpt;

const HIGHEST_UNIT: u16 = 100;

pub fn role_of(text: &str) -> Option<Role> {
    let text = squashed(text);
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match () {
        () if has(&["nvlink", "nvswitch", "switchtray"]) => Some(Role::NvlinkSwitch),
        () if has(&["switch", "console", "storage", "disk"]) => None,
        () if has(&["shelf"]) => Some(Role::PowerShelf),
        () if has(&["compute", "gpu", "dgx", "hgx", "server", "node", "worker"]) => {
            Some(Role::Compute)
        }
        () => None,
    }
}

pub fn all(import: &mut Import, options: &Options) {
    let Import {
        records, problems, ..
    } = import;
    records.retain_mut(|record| {
        let mut own = Vec::new();
        cells(record, &mut own);
        let is_wanted = role(record, options, &mut own);
        if is_wanted {
            unit(record, &mut own);
            names(record, options, &mut own);
        } else {
            own = vec![
                record
                    .place
                    .warn("skipped", "it was left out, as --role asks"),
            ];
        }
        problems.extend(
            own.into_iter()
                .map(|problem| problem.of(record.get(Field::Name))),
        );
        is_wanted
    });
    keep_names_apart(records, problems);
    lost_zeros(records, problems);
}

fn cells(record: &mut Record, problems: &mut Vec<Problem>) {
    record.values.retain(|field, (text, place)| {
        let (shown, check) = (excerpt(text), format!("malformed.{field}"));
        if field.is_secret() {
            let is_broken = text.contains(['\n', '\r']) || text == "#DATE!" || is_rounded(text);
            problems.extend(is_broken.then(|| {
                place.fail(check, "the spreadsheet has changed this password; format it as text, and type it again")
            }));
            return true;
        } else if is_blank(text) {
            problems.push(place.warn("blank", format!("its {field} is `{shown}`, and was left out")));
            return false;
        } else if is_spoilt(text)
            || (is_rounded(text) && [Field::Serial, Field::Name, Field::Mac, Field::BmcMac].contains(field))
        {
            let why = format!("its {field} is `{shown}`, which is what a spreadsheet made of it");
            problems.push(
                place.fail(check, why + "; format the column as text, and take the value from the label or the vendor"),
            );
            return true;
        }
        *text = match field {
            Field::Mac | Field::BmcMac => text.parse::<Mac>().map_or_else(|_| text.clone(), String::from),
            Field::BmcAddress | Field::SshAddress => {
                let bare = text
                    .rsplit_once('/')
                    .filter(|(_, prefix)| prefix.parse::<u8>().is_ok())
                    .map_or(&**text, |(bare, _)| bare);
                let address = bare.parse::<Address>();
                problems.extend(address.as_ref().err().map(|why| place.fail(check, why)));
                address.map_or_else(|_| text.clone(), String::from)
            }
            Field::Serial if text.contains(['[', ']']) || text.contains(char::is_control) => {
                problems.push(place.fail(check, format!("`{shown}` is not one serial; correct it")));
                return true;
            }
            Field::SshPort if whole(text).parse::<std::num::NonZeroU16>().is_err() => {
                problems.push(place.fail(check, format!("`{shown}` is not a port; correct it")));
                return true;
            }
            _ => whole(text).into(),
        };
        true
    });
}

/// `1.66292E+12`, or what that becomes when it is opened and saved once more.
fn is_rounded(text: &str) -> bool {
    static ROUNDED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|[1-9]\d{5,}0{6}|[1-9]\d{14}0{2,})$")
            .expect("the pattern is fixed")
    });
    ROUNDED.is_match(text)
}

/// False if it is to be left out.
fn role(record: &mut Record, options: &Options, problems: &mut Vec<Problem>) -> bool {
    let Some((text, place)) = record.values.remove(&Field::Role) else {
        if let Some(role) = record
            .get(Field::Model)
            .and_then(role_of)
            .filter(|role| *role != Role::Compute)
        {
            problems.push(record.place.warn(
                "assumed.role",
                format!("it has no role, and by its model is a {role}"),
            ));
            record.set(Field::Role, role.to_string());
        }
        return true;
    };
    let given = options
        .roles
        .iter()
        .find(|(word, _)| squashed(word) == squashed(&text))
        .map(|(_, role)| *role);
    match given.or_else(|| role_of(&text).map(Some)) {
        Some(Some(role)) => _ = record.values.insert(Field::Role, (role.to_string(), place)),
        Some(None) => return false,
        None => {
            let shown = excerpt(&text);
            let why = format!(
                "`{shown}` is no role of bringup's, so it is a compute device in a group of that name"
            );
            problems.push(place.warn(
                "assumed.role",
                format!("{why}; say otherwise with --role '{shown}=skip'"),
            ));
            record.groups.push(text.to_lowercase());
        }
    }
    true
}

/// From `12`, `U12` or `12-19`.
fn unit(record: &mut Record, problems: &mut Vec<Problem>) {
    for field in [Field::Height, Field::Unit] {
        let Some((text, place)) = record.values.remove(&field) else {
            continue;
        };
        let number = |part: &str| {
            let number = part
                .trim_matches(|c: char| "RrUu ".contains(c))
                .parse::<f64>()
                .ok();
            number
                .filter(|it| it.fract() == 0.0 && (1.0..=HIGHEST_UNIT.into()).contains(it))
                .map(|it| it as u16)
        };
        let span = |(first, last)| {
            number(first)
                .zip(number(last))
                .filter(|_| field == Field::Unit)
        };
        match (number(&text), text.split_once(['-', '–']).and_then(span)) {
            (Some(own), _) => _ = record.values.insert(field, (own.to_string(), place)),
            (_, Some((first, last))) => {
                record
                    .values
                    .insert(field, (first.min(last).to_string(), place));
                record.set(Field::Height, (first.abs_diff(last) + 1).to_string());
            }
            _ => problems.push(place.warn(
                format!("malformed.{field}"),
                format!("`{}` is not a rack unit, and was left out", excerpt(&text)),
            )),
        }
    }
}

/// Each run of what a name may not hold becomes a dash.
fn usable(text: &str) -> Option<Name> {
    let is_other = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    // Two names in another script would come out the same.
    let words = Some(text)
        .filter(|text| !text.contains(|c: char| c.is_alphanumeric() && is_other(c)))?
        .split(is_other);
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .parse()
        .ok()
}

fn names(record: &mut Record, options: &Options, problems: &mut Vec<Problem>) {
    if record.get(Field::Rack).is_none() {
        record.set(Field::Rack, options.rack.as_deref().unwrap_or("unracked"));
    }
    if record.get(Field::Name).is_none() {
        let rack = record
            .get(Field::Rack)
            .and_then(usable)
            .filter(|rack| rack.as_str() != "unracked");
        let by_place = rack
            .zip(record.get(Field::Unit))
            .map(|(rack, unit)| format!("{rack}-u{unit:0>2}"));
        let own = [
            Field::Serial,
            Field::SshAddress,
            Field::BmcAddress,
            Field::BmcMac,
            Field::Mac,
        ]
        .into_iter()
        .find_map(|it| record.get(it));
        let name = by_place.or_else(|| Some(format!("device-{}", own?.replace(['.', ':'], "-"))));
        let name = name.unwrap_or_else(|| format!("device-{}", record.place.line.unwrap_or(0)));
        problems.push(
            record
                .place
                .warn("assumed.name", "it has no name, and was given this one"),
        );
        record.set(Field::Name, name);
    }
    for field in [Field::Name, Field::Rack] {
        let (text, place) = (
            record.get(field).unwrap_or("").to_owned(),
            record.place_of(field).clone(),
        );
        match usable(&text) {
            Some(name) => {
                let why = format!(
                    "`{}` cannot be a name as it is, and became this",
                    excerpt(&text)
                );
                problems.extend(
                    (field == Field::Name && name.as_str() != text)
                        .then(|| place.warn("assumed.name", why)),
                );
                record.set(field, name.as_str());
            }
            None => problems.push(place.fail(
                format!("malformed.{field}"),
                format!(
                    "`{}` cannot be a {field}; use ASCII letters and digits, and not `all`",
                    excerpt(&text)
                ),
            )),
        }
    }
    let (groups, mut seen) = (std::mem::take(&mut record.groups), HashSet::new());
    for group in groups
        .into_iter()
        .filter(|group| !group.is_empty() && seen.insert(group.clone()))
    {
        match usable(&group) {
            Some(name) => record.groups.push(name.to_string()),
            None => problems.push(record.place.warn(
                "malformed.groups",
                format!(
                    "`{}` cannot name a group, and was left out",
                    excerpt(&group)
                ),
            )),
        }
    }
}

/// Racks, groups and devices share one set of names. A rack is the same in any letter case.
fn keep_names_apart(records: &mut [Record], problems: &mut Vec<Problem>) {
    let (mut devices, mut racks, mut renamed) = (HashMap::new(), HashMap::new(), HashSet::new());
    for record in records.iter() {
        if let Some(first) = devices.insert(record.name().to_lowercase(), record.place.clone()) {
            let why = format!(
                "this name is also that of the device at {first}; rename one, or choose a --sheet"
            );
            problems.push(
                record
                    .place_of(Field::Name)
                    .fail("duplicate.name", why)
                    .of([record.name()]),
            );
        }
    }
    for record in records.iter_mut() {
        let rack = record.get(Field::Rack).unwrap_or("");
        let apart = if devices.contains_key(&rack.to_lowercase()) {
            format!("rack-{rack}")
        } else {
            rack.into()
        };
        let rack: &String = racks.entry(apart.to_lowercase()).or_insert(apart);
        record.set(Field::Rack, rack);
    }
    for Record { groups, place, .. } in records {
        for group in groups.iter_mut().filter(|it| {
            devices.contains_key(&it.to_lowercase()) || racks.contains_key(&it.to_lowercase())
        }) {
            let why = format!(
                "the group {group} has the name of a device or a rack, and became {group}-group"
            );
            problems.extend(
                renamed
                    .insert(group.clone())
                    .then(|| place.warn("assumed.name", why)),
            );
            group.push_str("-group");
        }
    }
}

/// A CSV file does not say whether a number had them.
fn lost_zeros(records: &[Record], problems: &mut Vec<Problem>) {
    let is_a_number = |serial: &&str| serial.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = || {
        records
            .iter()
            .filter_map(|record| Some((record, record.get(Field::Serial).filter(is_a_number)?)))
    };
    let mut longest: HashMap<Option<&str>, usize> = HashMap::new();
    for (record, serial) in numbers() {
        let most = longest.entry(record.get(Field::Role)).or_default();
        *most = serial.len().max(*most);
    }
    for (record, serial) in
        numbers().filter(|(record, serial)| serial.len() < longest[&record.get(Field::Role)])
    {
        let why = format!(
            "its serial `{serial}` is shorter than others, and may have lost leading zeros; compare it with the label"
        );
        problems.push(
            record
                .place_of(Field::Serial)
                .warn("short.serial", why)
                .of([record.name()]),
        );
    }
}

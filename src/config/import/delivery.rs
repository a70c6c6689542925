//! A delivery sheet: a row for each device, under a header that may be anywhere near the top.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Field, Import, Mapped, Options, Record};
use crate::config::ConfigError;
use crate::config::sheet::{File, Row, Sheet, letter, squashed};
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::{excerpt, list};

const BMC: &str = "(?:bmc|ipmi|idrac|ilo|xcc|oob|redfish)(?:lan|mgmt)?";
const HOST: &str = "(?:host|os|ssh|admin|pxe|boot|inband|primary|node|server)";

/// For each field, the earlier pattern wins. "Management" is left alone, since it may mean either side.
const NAMES: &[(Field, &str)] = &[
    (Field::Name, "hostname"),
    (Field::Name, "(?:node|device|server|system)?name"),
    (Field::Name, "host|node|device|server|fqdn"),
    (Field::Rack, "(?:rack|cabinet)(?:name|id|no|number|label)?"),
    (Field::Role, "(?:device|node|tray)?role"),
    (Field::Role, "(?:device|node|tray|component)?type|function"),
    (
        Field::Serial,
        "(?:system|chassis|server|product|device|tray)?(?:serial(?:number|no|num|nr)?|sn)",
    ),
    (Field::Serial, "servicetag"),
    (
        Field::Unit,
        "(?:rack)?r?u(?:nit|position|pos)?|(?:rack)?position|elevation",
    ),
    (Field::Height, "(?:r?u)?height"),
    (Field::Model, "model(?:name|number)?|product(?:name)?"),
    (Field::Groups, "(?:functional)?groups?(?:name)?|tags"),
    (
        Field::BmcMac,
        "BMCmac(?:addr(?:ess)?)?|mac(?:addr(?:ess)?)?BMC",
    ),
    (
        Field::Mac,
        "HOST(?:nic)?mac(?:addr(?:ess)?)?|mac(?:addr(?:ess)?)?HOST",
    ),
    (Field::Mac, "(?:nic1?|eth0|lan1?)?mac(?:addr(?:ess)?)?1?"),
    (
        Field::BmcAddress,
        "BMC(?:ip(?:v4)?(?:addr(?:ess)?)?|addr(?:ess)?)|ipBMC",
    ),
    (Field::BmcAddress, "BMC(?:host(?:name)?|url)?"),
    (
        Field::SshAddress,
        "HOST(?:ip(?:v4)?(?:addr(?:ess)?)?|addr(?:ess)?)|ansiblehost",
    ),
    (Field::SshAddress, "ip(?:v4)?(?:addr(?:ess)?)?"),
    (Field::BmcUser, "(?:default)?BMC(?:user(?:name)?|login)"),
    (Field::BmcUser, "user(?:name)?|login"),
    (
        Field::BmcPassword,
        "(?:default)?BMC(?:default|factory)?(?:pass(?:word|wd)?|pwd?)",
    ),
    (
        Field::BmcPassword,
        "(?:default|factory)?(?:pass(?:word|wd)|pwd?)",
    ),
    (Field::SshUser, "(?:ssh|os|host)(?:user(?:name)?|login)"),
    (
        Field::SshPassword,
        "(?:ssh|os|host)(?:pass(?:word|wd)?|pwd?)",
    ),
    (Field::SshPort, "sshport"),
];

/// A row with none of these is a total, a note or a heading.
const MARKS: &[Field] = &[
    Field::Serial,
    Field::Mac,
    Field::BmcMac,
    Field::BmcAddress,
    Field::SshAddress,
];

/// The field that a header names, and how sure that is. Less is surer, and the user's own word is 0.
fn classify(header: &str, options: &Options) -> Option<(Field, usize)> {
    static PATTERNS: LazyLock<Vec<(Field, Regex)>> = LazyLock::new(|| {
        let pattern = |words: &str| {
            Regex::new(&format!(
                "^(?:{})$",
                words.replace("BMC", BMC).replace("HOST", HOST)
            ))
        };
        NAMES
            .iter()
            .filter_map(|(field, words)| Some((*field, pattern(words).ok()?)))
            .collect()
    });
    let is_named =
        |(_, wanted): &&(Field, String)| wanted.trim().to_lowercase() == header.to_lowercase();
    let known = |name: String| {
        PATTERNS
            .iter()
            .zip(1..)
            .find(|((_, pattern), _)| pattern.is_match(&name))
    };
    // `IP (BMC)` is `BMC IP`.
    let turned = header
        .split_once('(')
        .map(|(name, note)| squashed(note) + &squashed(name));
    let usual = || turned.and_then(known).or_else(|| known(squashed(header)));
    let named = options
        .columns
        .iter()
        .find(is_named)
        .map(|(field, _)| (*field, 0));
    named.or_else(|| usual().map(|((field, _), rank)| (*field, rank)))
}

pub fn read(file: &File, options: &Options) -> Result<Import, ConfigError> {
    let worth = |row: &Row| {
        row.cells
            .values()
            .filter(|text| classify(text, options).is_some())
            .count()
    };
    let (mut import, mut sheets) = (
        Import {
            kind: "delivery sheet",
            ..Import::default()
        },
        file.sheets(&worth)?,
    );
    let names = list(sheets.iter().filter_map(|sheet| sheet.place.sheet.as_ref()));
    sheets.retain(|sheet| options.sheet.is_none() || sheet.place.sheet == options.sheet);
    if sheets.is_empty() {
        return Err(ConfigError::new(
            &file.label,
            format!("has no such sheet; leave out --sheet, or use one of: {names}"),
        ));
    }
    let header =
        |sheet: &Sheet| sheet.header(&worth, if options.columns.is_empty() { 2 } else { 0 });
    let tables = sheets
        .iter()
        .filter(|sheet| header(sheet).is_some())
        .count();
    if tables == 0 {
        let why = "has no header that bringup knows; import it with its columns named, as in --column name=Host --column bmc-address=C. \
                   A cabling plan's are as in `Host,Port,Switch,Switch Port`";
        return Err(ConfigError::new(&file.label, why));
    }
    for sheet in &sheets {
        match header(sheet) {
            Some(index) => {
                let above = sheet.rows[..index].iter().filter(|row| has_an_address(row));
                import.problems.extend(above.map(|row| {
                    sheet
                        .at(row, None)
                        .warn("skipped", "this row is above the header, and was left out")
                }));
                // A sheet may have several tables.
                let is_a_header = |row: &Row| {
                    row.is_all_words() && worth(row) >= 2 && worth(row) * 2 > row.cells.len()
                };
                let starts: Vec<usize> = (index..sheet.rows.len())
                    .filter(|at| *at == index || is_a_header(&sheet.rows[*at]))
                    .collect();
                for (start, end) in starts
                    .iter()
                    .zip(starts[1..].iter().chain([&sheet.rows.len()]))
                {
                    table(sheet, *start..*end, tables > 1, options, &mut import)?;
                }
            }
            None if sheet.rows.is_empty() => {}
            None => import.problems.push(sheet.place.warn(
                "skipped",
                "this sheet has no table of devices, and was left out",
            )),
        }
    }
    Ok(import)
}

fn has_an_address(row: &Row) -> bool {
    row.cells
        .values()
        .any(|text| text.parse::<Mac>().is_ok() || text.parse::<std::net::IpAddr>().is_ok())
}

/// The first of `rows` is the header.
fn table(
    sheet: &Sheet,
    rows: std::ops::Range<usize>,
    is_one_of_many: bool,
    options: &Options,
    import: &mut Import,
) -> Result<(), ConfigError> {
    let (header, headers) = (&sheet.rows[rows.start], headers(sheet, rows.start));
    if has_an_address(header) {
        return Err(ConfigError::new(
            sheet.at(header, None),
            "this row is a device, and has no header above it; add one",
        ));
    }
    let last = headers.keys().copied().max().unwrap_or(0);
    let columns = columns(sheet, header, &headers, options)?;
    for (column, text) in headers {
        let mapped = Mapped {
            field: columns.get(&column).copied(),
            column: Some(letter(column)),
            header: excerpt(&text),
        };
        import
            .mapping
            .extend((!import.mapping.contains(&mapped)).then_some(mapped));
    }
    let has_marks = columns.values().any(|field| MARKS.contains(field));
    let mut rack = sheet
        .place
        .sheet
        .clone()
        .filter(|_| is_one_of_many && options.rack.is_none());
    for row in sheet.rows[rows.start + 1..rows.end]
        .iter()
        .filter(|row| row.cells != header.cells)
    {
        if let Some((column, _)) = row.cells.range(last + 1..).next() {
            let why = "this cell has no header, and was left out; if a separator has split a value, put that in quotes";
            import
                .problems
                .push(sheet.at(row, Some(*column)).warn("skipped", why));
        }
        let mut record = Record::at(sheet.at(row, None));
        for (column, (field, text)) in columns
            .iter()
            .filter_map(|(column, field)| Some((column, (field, row.cells.get(column)?))))
        {
            match field {
                Field::Groups => record
                    .groups
                    .extend(text.split([',', ';']).map(|group| group.trim().to_owned())),
                _ => {
                    _ = record
                        .values
                        .insert(*field, (text.clone(), sheet.at(row, Some(*column))))
                }
            }
        }
        let is_a_total = record
            .get(Field::Name)
            .is_some_and(|name| ["total", "totals", "sum"].contains(&&*squashed(name)))
            || row
                .cells
                .values()
                .next()
                .is_some_and(|first| squashed(first) == "total");
        let has_a_digit = |field: &Field| {
            record
                .get(*field)
                .is_some_and(|text| text.contains(|c: char| c.is_ascii_digit()))
        };
        let is_a_device = match record.get(Field::Name) {
            Some(name) => {
                !has_marks
                    || MARKS.iter().any(has_a_digit)
                    || (record.values.len() > 1 && !name.contains([' ', '(', '[']))
            }
            None => MARKS.iter().any(has_a_digit),
        };
        if is_a_total || !is_a_device {
            // A note may hold a password.
            let what = record
                .get(Field::Name)
                .filter(|name| name.parse::<Name>().is_ok())
                .map_or("this row".into(), |name| format!("`{}`", excerpt(name)));
            import.problems.push(record.place.warn(
                "skipped",
                format!("{what} has no serial, MAC or address of a device, and was left out"),
            ));
            rack = record
                .get(Field::Rack)
                .filter(|_| !is_a_total)
                .map(Into::into)
                .or(rack);
            continue;
        }
        match (record.get(Field::Rack), &rack) {
            (Some(own), _) => rack = Some(own.into()),
            (None, Some(above)) => {
                let why = format!(
                    "it has no rack, and was put in {} with the rows above",
                    excerpt(above)
                );
                let has_column = columns.values().any(|field| *field == Field::Rack);
                import.problems.extend(has_column.then(|| {
                    record
                        .place
                        .warn("assumed.rack", why)
                        .of(record.get(Field::Name))
                }));
                record.set(Field::Rack, above);
            }
            (None, None) => {}
        }
        import.records.push(record);
    }
    Ok(())
}

/// A "BMC" or "Host" in the row above belongs to the names from there to the next.
fn headers(sheet: &Sheet, index: usize) -> BTreeMap<usize, String> {
    static SIDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^(?:{BMC}|{HOST})$")).expect("the pattern is fixed"));
    let header = &sheet.rows[index];
    let above = index
        .checked_sub(1)
        .map(|index| &sheet.rows[index])
        .filter(|above| above.number + 1 == header.number);
    let whole = |(column, text): (&usize, &String)| {
        let side = above
            .and_then(|above| above.cells.range(..=column).next_back())
            .map(|(_, side)| side);
        let both = side
            .filter(|side| SIDE.is_match(&squashed(side)))
            .map(|side| format!("{side} {text}"));
        (
            *column,
            both.filter(|both| classify(both, &Options::default()).is_some())
                .unwrap_or_else(|| text.clone()),
        )
    };
    header.cells.iter().map(whole).collect()
}

fn columns(
    sheet: &Sheet,
    row: &Row,
    headers: &BTreeMap<usize, String>,
    options: &Options,
) -> Result<BTreeMap<usize, Field>, ConfigError> {
    let mut found: BTreeMap<usize, (Field, usize)> = headers
        .iter()
        .filter_map(|(column, text)| Some((*column, classify(text, options)?)))
        .collect();
    found.retain(|_, (field, rank)| {
        *rank == 0 || options.columns.iter().all(|(given, _)| given != field)
    });
    for (field, wanted) in options
        .columns
        .iter()
        .filter(|(_, wanted)| wanted != "none")
    {
        if !found.values().any(|it| *it == (*field, 0)) {
            let column = headers
                .keys()
                .find(|column| letter(**column).eq_ignore_ascii_case(wanted.trim()));
            let unknown = || {
                format!(
                    "there is no column `{wanted}`; use a letter, or one of: {}",
                    list(headers.values())
                )
            };
            found.insert(
                *column.ok_or_else(|| ConfigError::new(sheet.at(row, None), unknown()))?,
                (*field, 0),
            );
        }
    }
    let mut columns = BTreeMap::new();
    for (column, (field, rank)) in &found {
        let mut rivals = found.iter().filter(|(other, (theirs, _))| {
            theirs == field && *other != column && *field != Field::Groups
        });
        if rivals.clone().any(|(_, (_, theirs))| theirs < rank) {
            continue;
        } else if let Some((other, _)) = rivals.find(|(_, (_, theirs))| theirs == rank) {
            let [own, other] = [*column, *other].map(letter);
            let why = format!(
                "columns {own} and {other} could both be the {field}; choose one, as in --column {field}={own}"
            );
            return Err(ConfigError::new(sheet.at(row, None), why));
        }
        columns.insert(*column, *field);
    }
    Ok(columns)
}

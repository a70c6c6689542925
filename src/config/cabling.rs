//! A point-to-point cabling plan: a row for each cable, with a device and a port at either end.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::ConfigError;
use super::problem::{Place, Problem};
use super::sheet::{File, Row, Sheet, is_blank, is_spoilt, squashed, whole};
use crate::model::text::{excerpt, sha256};
use crate::model::units::finite;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CablingPlan {
    pub label: String,
    pub links: Vec<Link>,
    #[serde(skip)]
    pub sha256: String,
    /// The rows and sheets that gave no link.
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub ends: [End; 2],
    /// In Gb/s.
    pub speed: Option<f64>,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub device: String,
    pub port: String,
    #[serde(skip)]
    pub rack: Option<String>,
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.device, self.port)
    }
}

/// Case does not count, and either name may lack its domain.
pub fn same_device(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.to_lowercase() + ".");
    one.starts_with(&other) || other.starts_with(&one)
}

/// What all the names of one device have in common.
pub fn key(device: &str) -> String {
    let is_an_address = device.parse::<std::net::IpAddr>().is_ok();
    device
        .split(|c| c == '.' && !is_an_address)
        .next()
        .unwrap_or(device)
        .to_lowercase()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Device,
    Port,
    Rail,
    Slot,
    Rack,
    Speed,
}

/// Each column, by its side and what it holds.
type Columns = BTreeMap<(usize, Part), usize>;

const SIDES: [&str; 2] = [
    "source|src|start|from|local|(?:side|end)?a(?:side|end)?|host|node|server|system|1",
    "destination|dest|dst|end|to|remote|peer|(?:side|end)?[bz](?:side|end)?|target|(?:leaf|tor)?switch|leaf|tor|2",
];
const PARTS: &[(Part, &str)] = &[
    (Part::Device, "(?:device|host|node|switch|server)?(?:name)?"),
    (
        Part::Port,
        "(?:device|host|switch|nic|hca)?(?:port|interface|intf|nic|hca|termination)(?:name|no|number|id)?",
    ),
    (Part::Rail, "rail"),
    (Part::Slot, "slot|card"),
    (Part::Rack, "rack|cabinet"),
    (
        Part::Speed,
        "(?:link|cable|port|data)?(?:speed|bandwidth|rate)",
    ),
];

/// A column's part and, if its name tells, its side.
fn classify(header: &str) -> Option<(Part, Option<usize>)> {
    static PATTERNS: LazyLock<Vec<(Regex, Part, Option<usize>)>> = LazyLock::new(|| {
        let sided = SIDES.iter().enumerate().flat_map(|(index, side)| {
            let pattern =
                move |part: &str| format!("^(?:(?:{side})(?:{part})|(?:{part})(?:{side}))$");
            PARTS
                .iter()
                .map(move |(part, words)| (pattern(words), *part, Some(index)))
        });
        let bare = PARTS
            .iter()
            .map(|(part, words)| (format!("^(?:{words})$"), *part, None));
        sided
            .chain(bare)
            .filter_map(|(pattern, part, side)| Some((Regex::new(&pattern).ok()?, part, side)))
            .collect()
    });
    let name = Some(squashed(header)).filter(|name| !name.is_empty())?;
    PATTERNS
        .iter()
        .find(|(pattern, ..)| pattern.is_match(&name))
        .map(|(_, part, side)| (*part, *side))
}

/// None unless the row names a device and a port for both ends.
fn columns(row: &Row) -> Option<Columns> {
    let all: Vec<_> = row
        .cells
        .iter()
        .filter_map(|(column, text)| Some((*column, classify(text)?)))
        .collect();
    let devices: Vec<_> = all
        .iter()
        .filter(|(_, (part, _))| *part == Part::Device)
        .collect();
    let of_side = |side| {
        devices
            .iter()
            .find(|(_, (_, own))| *own == Some(side))
            .map(|(column, _)| *column)
    };
    let ends = match (of_side(0), of_side(1), &devices[..]) {
        (Some(near), Some(far), _) => [near, far],
        (.., [(first, (_, Some(1))), (second, _)]) | (.., [(second, _), (first, (_, Some(1)))]) => {
            [*second, *first]
        }
        (.., [(first, _), (second, _)]) => [*first, *second],
        _ => return None,
    };
    // A bare "Port" goes with the device on its left or, where the ports come first, on its right, unless that has one.
    let (left, right) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
    let ports_lead = all
        .iter()
        .any(|(column, kind)| *kind == (Part::Port, None) && *column < left);
    let mut columns = Columns::from([((0, Part::Device), ends[0]), ((1, Part::Device), ends[1])]);
    let named_ports: Vec<usize> = all
        .iter()
        .filter_map(|(_, (part, side))| side.filter(|_| *part == Part::Port))
        .collect();
    for (column, (part, side)) in all {
        let is_left = if ports_lead {
            column < left
        } else {
            column < right
        };
        let owner = match named_ports[..] {
            [taken] if part == Part::Port => 1 - taken,
            _ => usize::from(ends[1] == if is_left { left } else { right }),
        };
        columns
            .entry((
                if [Part::Speed, Part::Rail].contains(&part) {
                    0
                } else {
                    side.unwrap_or(owner)
                },
                part,
            ))
            .or_insert(column);
    }
    let has_a_port = |side| {
        [Part::Port, Part::Rail]
            .iter()
            .any(|part| columns.contains_key(&(side, *part)))
    };
    (has_a_port(0) && has_a_port(1)).then_some(columns)
}

fn worth(row: &Row) -> usize {
    columns(row).map_or(0, |columns| columns.len())
}

impl CablingPlan {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let unknown = "has no header with a device and a port for each end; name them as in `Source,Source Port,Destination,Destination Port`";
        Self::read(&File::read(path)?)?.ok_or_else(|| ConfigError::new(path.display(), unknown))
    }

    /// None if it is not a cabling plan.
    pub fn read(file: &File) -> Result<Option<Self>, ConfigError> {
        let (mut plan, mut has_header) = (
            Self {
                label: file.label.clone(),
                sha256: sha256(&file.bytes),
                ..Self::default()
            },
            false,
        );
        for sheet in file.sheets(&worth)? {
            let Some((index, mut columns)) = sheet
                .header(&worth, 1)
                .and_then(|index| Some((index, columns(&sheet.rows[index])?)))
            else {
                plan.problems.push(sheet.place.warn(
                    "skipped",
                    "this sheet has no table of links, and was left out",
                ));
                continue;
            };
            has_header = true;
            for row in &sheet.rows[index + 1..] {
                // A sheet may have several tables.
                if let Some(next) = self::columns(row)
                    .filter(|_| row.is_all_words() || row.cells == sheet.rows[index].cells)
                {
                    columns = next;
                    continue;
                }
                match link(&sheet, row, &columns)? {
                    Some(link) => plan.links.push(link),
                    None => plan.problems.push(sheet.at(row, None).warn(
                        "skipped",
                        "this row has no device and port at both ends, and was left out",
                    )),
                }
            }
        }
        match has_header && plan.links.is_empty() {
            true => Err(ConfigError::new(
                &file.label,
                "has a header, and no link below it; fill it in",
            )),
            false => Ok(has_header.then_some(plan)),
        }
    }

    /// Each link from each of its ends: the near one, the far one, and the link.
    pub fn sides(&self) -> impl Iterator<Item = (&End, &End, &Link)> {
        self.links.iter().flat_map(|link| {
            [
                (&link.ends[0], &link.ends[1], link),
                (&link.ends[1], &link.ends[0], link),
            ]
        })
    }
}

fn link(sheet: &Sheet, row: &Row, columns: &Columns) -> Result<Option<Link>, ConfigError> {
    let cell = |side, part| {
        row.cells
            .get(columns.get(&(side, part))?)
            .map(|text| whole(text))
            .filter(|text| !is_blank(text))
    };
    let error = |side, part, why: String| {
        ConfigError::new(sheet.at(row, columns.get(&(side, part)).copied()), why)
    };
    let port = |side| {
        let rail = cell(side, Part::Rail).map(|rail| {
            format!(
                "rail {}",
                rail.trim_start_matches(|c: char| !c.is_ascii_digit())
            )
        });
        let own = cell(side, Part::Port).map(|port| {
            cell(side, Part::Slot).map_or(port.into(), |slot| format!("{slot}:{port}"))
        });
        own.or(rail)
    };
    let known = [0, 1].map(|side| [cell(side, Part::Device).is_some(), port(side).is_some()]);
    if known.as_flattened().iter().filter(|is| **is).count() < 3 {
        return Ok(None);
    }
    let end = |side| {
        let [device, port] = [
            (Part::Device, cell(side, Part::Device).map(String::from)),
            (Part::Port, port(side)),
        ]
        .map(|(part, text)| match text {
            Some(text) if !is_spoilt(&text) && !text.contains(char::is_control) => Ok(text),
            Some(text) => Err(error(
                side,
                part,
                format!(
                    "`{}` is not a name; format the column as text, and type it again",
                    excerpt(&text)
                ),
            )),
            None => Err(error(
                side,
                part,
                "this end of the link is not filled in; fill it in, or remove the row".into(),
            )),
        });
        Ok::<_, ConfigError>(End {
            device: device?,
            port: port?,
            rack: cell(side, Part::Rack).map(Into::into),
        })
    };
    let unknown = |text| {
        error(
            0,
            Part::Speed,
            format!(
                "`{}` is not a speed; write it as in 400G, NDR or 400000",
                excerpt(text)
            ),
        )
    };
    let speed = cell(0, Part::Speed)
        .map(|text| gigabits(text).ok_or_else(|| unknown(text)))
        .transpose()?;
    Ok(Some(Link {
        ends: [end(0)?, end(1)?],
        speed,
        place: sheet.at(row, None),
    }))
}

/// A bare number of 1,000 or more is in Mb/s.
fn gigabits(text: &str) -> Option<f64> {
    let text = text.to_lowercase().replace(' ', "");
    let named = [
        ("fdr", 56.0),
        ("edr", 100.0),
        ("hdr100", 100.0),
        ("hdr", 200.0),
        ("ndr200", 200.0),
        ("ndr", 400.0),
        ("xdr", 800.0),
    ];
    // In `2x400G`, each link of the cable has 400.
    let each = text
        .split_once('x')
        .filter(|(times, _)| times.parse::<u8>().is_ok())
        .map_or(&*text, |(_, each)| each);
    let (number, unit) = each.split_at(each.find(['g', 'm', 'b']).unwrap_or(each.len()));
    let measured = finite(number).filter(|number| *number > 0.0).map(|number| {
        if unit.starts_with(['m', 'b']) || (unit.is_empty() && number >= 1000.0) {
            number / 1e3
        } else {
            number
        }
    });
    named
        .into_iter()
        .find(|(name, _)| text.contains(name))
        .map(|(_, speed)| speed)
        .or(measured)
}

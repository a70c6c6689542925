//! Checks devices as they are written in a file: for malformed values, for values that two devices
//! share, and for rack units that two devices take.

use std::collections::HashMap;
use std::num::NonZeroU8;

use indexmap::IndexMap;

use crate::config::access::Address;
use crate::config::import::{DeviceRecord, Field};
use crate::config::lint_check::{LintCheck, UniqueValue};
use crate::config::problem::Problem;
use crate::facts::real_serial;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::{excerpt, list};

/// The fields whose values must be unique, each with the kind of value that it holds. Fields of one
/// kind are compared with each other, so a BMC cannot have a host's address.
const UNIQUE_FIELDS: &[(Field, UniqueValue)] = &[
    (Field::Name, UniqueValue::Name),
    (Field::Serial, UniqueValue::Serial),
    (Field::Mac, UniqueValue::Mac),
    (Field::BmcMac, UniqueValue::Mac),
    (Field::BmcAddress, UniqueValue::Address),
    (Field::SshAddress, UniqueValue::Address),
];

/// How many other uses of a duplicate value a message names.
const MOST_DUPLICATES_NAMED: usize = 8;

/// The usual ports of SSH and HTTPS. An address is the same with or without one of them.
const DEFAULT_PORTS: [u16; 2] = [22, 443];

/// One field of one record, where a value is used.
struct Usage<'a> {
    record: &'a DeviceRecord,
    field: Field,
}

/// Lists the malformed values, then the duplicates, and then the problems with rack units.
///
/// `default_height` says how many units a device takes, where its record does not.
pub fn lint_records(
    records: &[DeviceRecord],
    default_height: &dyn Fn(&DeviceRecord) -> u16,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut usages_by_value: IndexMap<(UniqueValue, String), Vec<Usage<'_>>> = IndexMap::new();
    for record in records {
        for &(field, kind) in UNIQUE_FIELDS {
            let Some(text) = record.get(field) else {
                continue;
            };
            match comparison_key(record, field, text) {
                Ok(key) => {
                    let usages = usages_by_value.entry((kind, key)).or_default();
                    usages.push(Usage { record, field });
                }
                Err(message) => problems.push(malformed(record, field, message)),
            }
        }
    }
    for ((kind, _), usages) in &usages_by_value {
        if usages.len() > 1 {
            problems.push(duplicate(*kind, usages));
        }
    }
    problems.extend(unit_problems(records, default_height));
    problems
}

fn malformed(record: &DeviceRecord, field: Field, message: String) -> Problem {
    let problem = record
        .place_of(field)
        .fail(field.malformed_check(), message);
    problem.for_devices([record.name()])
}

/// Reports a value with several usages, at the first of them.
fn duplicate(kind: UniqueValue, usages: &[Usage<'_>]) -> Problem {
    let Usage { record, field } = usages[0];
    let value = excerpt(record.get(field).unwrap_or(""));
    let others = usages[1..].iter().take(MOST_DUPLICATES_NAMED).map(|other| {
        let place = other.record.place_of(other.field);
        format!("the {} of {} at {place}", other.field, other.record.name())
    });
    let message = format!(
        "its {field} {value} is also {}; correct all but one",
        list(others)
    );
    let problem = record
        .place_of(field)
        .fail(LintCheck::Duplicate(kind), message);
    problem.for_devices(usages.iter().map(|usage| usage.record.name()))
}

/// Puts a value in a form that is the same for all its spellings, or says why it is malformed.
fn comparison_key(record: &DeviceRecord, field: Field, text: &str) -> Result<String, String> {
    let value = match field {
        Field::Name => text.parse::<Name>()?.to_string(),
        Field::Mac | Field::BmcMac => match text.parse::<Mac>() {
            Ok(mac) => mac.to_string(),
            Err(reason) => return Err(format!("in its {field}, {reason}")),
        },
        Field::Serial if is_plausible_serial(text) => text.into(),
        Field::Serial => {
            return Err(format!(
                "`{}` is not a valid serial; copy it from the machine's label",
                excerpt(text)
            ));
        }
        _ => address_key(record, field, text)?,
    };
    // Several hosts may share one BMC, if each names a different system on it.
    let system = match field {
        Field::BmcMac | Field::BmcAddress => record.get(Field::BmcSystem).unwrap_or(""),
        _ => "",
    };
    Ok(format!("{value} {system}").to_lowercase())
}

fn is_plausible_serial(text: &str) -> bool {
    // A spreadsheet turns a long number into a form such as 1.65E+12.
    let is_rounded_number = text.contains("E+");
    let is_printable_ascii = text.is_ascii() && !text.contains(char::is_control);
    real_serial(text).is_some() && is_printable_ascii && !is_rounded_number
}

/// An address with its port, because ports forwarded from one address lead to different machines.
fn address_key(record: &DeviceRecord, field: Field, text: &str) -> Result<String, String> {
    let address: Address = text.parse()?;
    let host = address.canonical().host;
    let mut port = address.port;
    if port.is_none() && field == Field::SshAddress {
        port = record
            .get(Field::SshPort)
            .and_then(|port| port.parse().ok());
    }
    match port {
        Some(port) if !DEFAULT_PORTS.contains(&port) => Ok(format!("{host} port {port}")),
        _ => Ok(format!("{host} default port")),
    }
}

/// Reports each `unit` that is not a number, and each device that overlaps an earlier one.
fn unit_problems(
    records: &[DeviceRecord],
    default_height: &dyn Fn(&DeviceRecord) -> u16,
) -> Vec<Problem> {
    let mut occupants: HashMap<(&str, u16), &DeviceRecord> = HashMap::new();
    let mut problems = Vec::new();
    for record in records {
        let Some(text) = record.get(Field::Unit) else {
            continue;
        };
        // A PDU that hangs beside the units is called "zero U".
        if text == "0" && record.role().is_facility_equipment() {
            continue;
        }
        let Ok(lowest) = text.parse::<NonZeroU8>() else {
            let message = format!("`{}` is not a rack unit; write its number", excerpt(text));
            problems.push(malformed(record, Field::Unit, message));
            continue;
        };
        let lowest = u16::from(lowest.get());
        let height = match record.get(Field::Height).map(str::parse::<u8>) {
            Some(Ok(height)) => u16::from(height),
            _ => default_height(record),
        };
        let rack = record.get(Field::Rack).unwrap_or("");

        let mut first_clash = None;
        for unit in lowest..lowest + height {
            if let Some(other) = occupants.insert((rack, unit), record) {
                first_clash.get_or_insert((unit, other));
            }
        }
        if let Some((unit, other)) = first_clash {
            let highest = lowest + height - 1;
            let message = format!(
                "it takes U{lowest} to U{highest} of {rack}, and {} has U{unit}; correct a `unit` \
                 or a `height`",
                other.name()
            );
            let problem = record
                .place_of(Field::Unit)
                .fail(LintCheck::OverlappingUnits, message);
            problems.push(problem.for_devices([record.name(), other.name()]));
        }
    }
    problems
}

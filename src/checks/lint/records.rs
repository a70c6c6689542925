//! Values that are malformed, or that two devices share.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::config::access::Address;
use crate::config::import::{Field, Record};
use crate::config::problem::Problem;
use crate::facts::real_serial;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::{excerpt, list};

/// Each field with the kind of thing that it holds. A value may be used once in its kind.
const UNIQUE: &[(Field, &str)] = &[
    (Field::Name, "name"),
    (Field::Serial, "serial"),
    (Field::Mac, "mac"),
    (Field::BmcMac, "mac"),
    (Field::BmcAddress, "address"),
    (Field::SshAddress, "address"),
];

/// `height` says how many units a device takes, where the record does not.
pub fn records(records: &[Record], height: &dyn Fn(&Record) -> u16) -> Vec<Problem> {
    let (mut problems, mut users) = (Vec::new(), IndexMap::<_, Vec<(&Record, Field)>>::new());
    for record in records {
        for (field, kind) in UNIQUE {
            match record
                .get(*field)
                .map(|text| compared_by(record, *field, text))
            {
                Some(Ok(key)) => users
                    .entry((*kind, key))
                    .or_default()
                    .push((record, *field)),
                Some(Err(why)) => problems.push(
                    record
                        .place_of(*field)
                        .fail(format!("malformed.{field}"), why)
                        .of([record.name()]),
                ),
                None => {}
            }
        }
    }
    for ((kind, _), users) in users.iter().filter(|(_, users)| users.len() > 1) {
        let ((record, field), others) = (users[0], &users[1..]);
        let other = |(other, own): &(&Record, Field)| {
            format!("the {own} of {} at {}", other.name(), other.place_of(*own))
        };
        let why = format!(
            "its {field} {} is also {}; correct all but one",
            excerpt(record.get(field).unwrap_or("")),
            list(others.iter().take(8).map(other))
        );
        problems.push(
            record
                .place_of(field)
                .fail(format!("duplicate.{kind}"), why)
                .of(users.iter().map(|(record, _)| record.name())),
        );
    }
    problems.extend(overlaps(records, height));
    problems
}

fn compared_by(record: &Record, field: Field, text: &str) -> Result<String, String> {
    // Several hosts may sit behind one BMC.
    let system = record
        .get(Field::BmcSystem)
        .filter(|_| [Field::BmcMac, Field::BmcAddress].contains(&field))
        .unwrap_or("");
    let key = match field {
        Field::Name => text.parse::<Name>()?.to_string(),
        Field::Mac | Field::BmcMac => text
            .parse::<Mac>()
            .map_err(|why| format!("of its {field}, {why}"))?
            .to_string(),
        Field::Serial
            if real_serial(text).is_none()
                || !text.is_ascii()
                || text.contains("E+")
                || text.contains(char::is_control) =>
        {
            return Err(format!(
                "`{}` is no machine's serial; take it from the label",
                excerpt(text)
            ));
        }
        Field::Serial => text.into(),
        _ => {
            let Address { host, port } = text.parse()?;
            let own = record
                .get(Field::SshPort)
                .filter(|_| field == Field::SshAddress)
                .and_then(|port| port.parse().ok());
            let host = host
                .parse::<std::net::IpAddr>()
                .map_or(host, |ip| ip.to_string());
            // Ports that are forwarded from one address lead to different machines.
            format!(
                "{host} {:?}",
                port.or(own).filter(|port| ![22, 443].contains(port))
            )
        }
    };
    Ok(format!("{key} {system}").to_lowercase())
}

fn overlaps(records: &[Record], height: &dyn Fn(&Record) -> u16) -> Vec<Problem> {
    let (mut problems, mut taken) = (Vec::new(), HashMap::<(&str, u16), &Record>::new());
    for (record, text) in records
        .iter()
        .filter_map(|record| Some((record, record.get(Field::Unit)?)))
    {
        let (place, rack) = (
            record.place_of(Field::Unit),
            record.get(Field::Rack).unwrap_or(""),
        );
        let Ok(lowest) = text
            .parse::<std::num::NonZeroU8>()
            .map(|unit| u16::from(unit.get()))
        else {
            problems.push(
                place
                    .fail(
                        "malformed.unit",
                        format!("`{}` is not a rack unit; write its number", excerpt(text)),
                    )
                    .of([record.name()]),
            );
            continue;
        };
        let high = record
            .get(Field::Height)
            .and_then(|high| high.parse::<u8>().ok())
            .map_or_else(|| height(record), Into::into);
        let shared: Vec<_> = (lowest..lowest + high)
            .filter_map(|unit| Some((unit, taken.insert((rack, unit), record)?)))
            .collect();
        problems.extend(shared.first().map(|(unit, other)| {
            let why = format!(
                "it takes U{lowest} to U{} of {rack}, and {} has U{unit}; correct a `unit` or a `height`",
                lowest + high - 1,
                other.name()
            );
            place.fail("overlap.unit", why).of([record.name(), other.name()])
        }));
    }
    problems
}

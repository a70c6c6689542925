//! An inventory's devices as they are written, faults and all, so that every fault can be found at once.

use serde_saphyr::Spanned;

use super::file::{Entry, File, Settings};
use crate::config::ConfigError;
use crate::config::import::{Field, Record};
use crate::config::problem::{Place, Problem};
use crate::config::source::Source;
use crate::config::yaml::{self, TextOr};
use crate::model::range::{self, MOST_NAMES};

pub fn records(source: &Source) -> Result<(Vec<Record>, Vec<Problem>), ConfigError> {
    let (file, mut records, mut problems): (File, _, _) =
        (yaml::read(source)?, Vec::new(), Vec::new());
    for (name, rack) in &file.racks {
        for entry in &rack.value.devices {
            let mut own = ranged(entry, &source.label, &mut problems);
            let defaults: [&Settings; 2] = [&rack.value.defaults, &file.defaults];
            let system = entry
                .bmc
                .iter()
                .chain(defaults.map(|it| &it.bmc))
                .find_map(|bmc| bmc.system.as_ref());
            let port = entry
                .ssh
                .iter()
                .chain(defaults.map(|it| &it.ssh))
                .find_map(|ssh| *ssh.port);
            for record in &mut own {
                record.values.insert(
                    Field::Rack,
                    (
                        name.to_string(),
                        Place::in_yaml(&source.label, rack.referenced),
                    ),
                );
                record.set(Field::Role, entry.role.to_string());
                entry
                    .height
                    .inspect(|height| record.set(Field::Height, height.to_string()));
                system.inspect(|system| record.set(Field::BmcSystem, *system));
                port.inspect(|port| record.set(Field::SshPort, port.to_string()));
                record.groups = entry
                    .groups
                    .iter()
                    .map(|group| group.value.to_string())
                    .collect();
            }
            records.append(&mut own);
            if records.len() > MOST_NAMES {
                return Err(source.error(
                    entry.name.referenced,
                    format!("more than {MOST_NAMES} devices; split the file"),
                ));
            }
        }
    }
    Ok((records, problems))
}

/// The keys that hold one value for each of the entry's names.
fn ranged(entry: &Entry, file: &str, problems: &mut Vec<Problem>) -> Vec<Record> {
    let one = |text: Option<&Spanned<String>>| {
        text.map(|text| (vec![text.value.clone()], text.referenced))
    };
    let many = |texts: &Option<Spanned<TextOr<Vec<String>>>>| {
        texts
            .as_ref()
            .map(|it| (it.value.clone().into_list(), it.referenced))
    };
    let written = [
        (Field::Name, one(Some(&entry.name))),
        (Field::Serial, many(&entry.serial)),
        (Field::Unit, many(&entry.unit)),
        (Field::Mac, many(&entry.mac)),
        (Field::BmcMac, many(&entry.bmc_mac)),
        (
            Field::BmcAddress,
            one(entry.bmc.as_ref().and_then(|bmc| bmc.address.as_ref())),
        ),
        (
            Field::SshAddress,
            one(entry.ssh.as_ref().and_then(|ssh| ssh.address.as_ref())),
        ),
    ];
    let mut records: Vec<Record> = Vec::new();
    for (field, (patterns, at)) in written
        .into_iter()
        .filter_map(|(field, written)| Some((field, written?)))
    {
        let (place, check) = (Place::in_yaml(file, at), format!("malformed.{field}"));
        match range::expand_all(patterns.iter().map(|pattern| pattern.trim())) {
            Err(why) => problems.push(place.fail(check, why)),
            Ok(texts)
                if field != Field::Name && !records.is_empty() && texts.len() != records.len() =>
            {
                let why = format!(
                    "the name stands for {} and the {field} for {}; give one for each",
                    records.len(),
                    texts.len()
                );
                problems.push(place.fail(check, why));
            }
            Ok(texts) => {
                records.extend(
                    texts
                        .iter()
                        .filter(|_| field == Field::Name)
                        .map(|_| Record::at(place.clone())),
                );
                records.iter_mut().zip(texts).for_each(|(record, text)| {
                    _ = record.values.insert(field, (text, place.clone()))
                });
            }
        }
    }
    records
}

//! The nodes of a `slurm.conf` or a `topology.conf`. Partitions become groups, and blocks and leaf switches racks.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Field, Import, Record, lines};
use crate::config::ConfigError;
use crate::config::problem::Place;
use crate::config::source::Source;
use crate::model::range::{self, MOST_NAMES};

const KINDS: &[&str] = &["nodename", "partitionname", "blockname", "switchname"];

pub fn read(source: &Source) -> Option<Result<Import, ConfigError>> {
    let is_its = |line: &str| {
        line.split_once('=')
            .is_some_and(|(key, _)| KINDS.contains(&key.to_lowercase().as_str()))
    };
    lines(source)
        .any(|(_, line)| is_its(line))
        .then(|| nodes(source))
}

fn nodes(source: &Source) -> Result<Import, ConfigError> {
    let (mut nodes, mut partitions) = (IndexMap::<String, Record>::new(), Vec::new());
    let mut defaults: HashMap<String, HashMap<String, &str>> = HashMap::new();
    let joined = Source::of(&source.label, source.text.replace("\\\n", " "));
    for (number, line) in lines(&joined) {
        let (place, line) = (
            Place::at_line(&source.label, number),
            line.split('#').next().unwrap_or(line),
        );
        let pairs: Vec<_> = line
            .split_whitespace()
            .filter_map(|word| word.split_once('='))
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        let Some((kind, name)) = pairs
            .first()
            .filter(|(kind, _)| KINDS.contains(&kind.as_str()))
            .cloned()
        else {
            continue;
        };
        let usual = defaults.entry(kind.clone()).or_default();
        if name.eq_ignore_ascii_case("default") {
            usual.extend(pairs);
            continue;
        }
        let keys: HashMap<String, &str> = usual.clone().into_iter().chain(pairs).collect();
        let listed = |key: &str| {
            let each = keys
                .get(key)
                .into_iter()
                .flat_map(|list| range::split_list(list));
            range::expand_all(each).map_err(|why| ConfigError::new(&place, why))
        };
        if kind == "partitionname" {
            partitions.push((name, listed("nodes")?));
            continue;
        }
        let addresses = listed("nodeaddr")?;
        for (index, node) in listed(if kind == "nodename" {
            "nodename"
        } else {
            "nodes"
        })?
        .into_iter()
        .enumerate()
        {
            let record = nodes
                .entry(node.clone())
                .or_insert_with(|| Record::at(place.clone()));
            record.set(
                Field::SshAddress,
                addresses
                    .get(index)
                    .map(String::as_str)
                    .or(record.get(Field::SshAddress))
                    .unwrap_or(&node)
                    .to_owned(),
            );
            record.set(Field::Name, node);
            let gpus = keys
                .get("gres")
                .into_iter()
                .flat_map(|gres| gres.split(','))
                .filter(|gres| gres.starts_with("gpu:"));
            let gpus = gpus
                .filter_map(|gres| {
                    gres.split('(')
                        .next()?
                        .rsplit(':')
                        .next()?
                        .parse::<u32>()
                        .ok()
                })
                .reduce(u32::saturating_add);
            gpus.inspect(|gpus| record.set(Field::Gpus, gpus.to_string()));
            (kind != "nodename").then(|| record.set(Field::Rack, name));
        }
        if nodes.len() > MOST_NAMES {
            return Err(ConfigError::new(
                &place,
                format!("more than {MOST_NAMES} nodes; split the file"),
            ));
        }
    }
    for (partition, members) in partitions {
        let members: std::collections::HashSet<_> = members.into_iter().collect();
        let own = nodes
            .iter_mut()
            .filter(|(name, _)| members.contains(*name) || members.contains("ALL"));
        own.for_each(|(_, record)| record.groups.push(partition.into()));
    }
    Ok(Import {
        kind: "Slurm configuration",
        records: nodes.into_values().collect(),
        ..Import::default()
    })
}

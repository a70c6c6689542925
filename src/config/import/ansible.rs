//! An Ansible inventory, in INI or YAML. No template is evaluated, and `group_vars` is not read.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::{Field, Import, Record, lines};
use crate::config::ConfigError;
use crate::config::problem::Place;
use crate::config::source::Source;
use crate::config::yaml::{self, TextOr};
use crate::model::range::{self, MOST_NAMES};

/// For each field, the earlier name wins.
const VARIABLES: &[(Field, &[&str])] = &[
    (Field::SshAddress, &["ansible_host", "ansible_ssh_host"]),
    (Field::SshPort, &["ansible_port", "ansible_ssh_port"]),
    (Field::SshUser, &["ansible_user", "ansible_ssh_user"]),
    (
        Field::SshPassword,
        &["ansible_password", "ansible_ssh_pass"],
    ),
    (
        Field::BmcAddress,
        &[
            "bmc_address",
            "bmc_ip",
            "bmc_host",
            "ipmi_address",
            "ipmi_ip",
            "ipmi_host",
            "idrac_ip",
            "ilo_ip",
            "redfish_address",
        ],
    ),
    (
        Field::BmcUser,
        &[
            "bmc_user",
            "bmc_username",
            "ipmi_user",
            "ipmi_username",
            "idrac_user",
            "redfish_username",
        ],
    ),
    (
        Field::BmcPassword,
        &[
            "bmc_password",
            "bmc_pass",
            "ipmi_password",
            "idrac_password",
            "redfish_password",
        ],
    ),
    (Field::BmcMac, &["bmc_mac", "ipmi_mac"]),
    (Field::Mac, &["mac", "mac_address", "pxe_mac"]),
    (Field::Serial, &["serial_number", "serial", "service_tag"]),
    (Field::Rack, &["rack", "rack_name"]),
    (Field::Unit, &["rack_unit", "rack_position"]),
    (Field::Role, &["bringup_role"]),
    (Field::Gpus, &["gpu_count"]),
    (Field::Model, &["model", "gpu_type"]),
];

type Variables = IndexMap<String, (String, Place)>;

#[derive(Default)]
struct Tree {
    hosts: IndexMap<String, (Place, Variables, Vec<String>)>,
    variables: HashMap<String, Variables>,
    parents: HashMap<String, Vec<String>>,
}

pub fn read(source: &Source) -> Option<Result<Import, ConfigError>> {
    let is_a_section = |line: &str| {
        line.starts_with('[')
            && line
                .split(['#', ';'])
                .next()
                .is_some_and(|it| it.trim_end().ends_with(']') && !it.contains(','))
    };
    let is_ini =
        lines(source).any(|(_, line)| is_a_section(line) || line.contains(" ansible_host="));
    let is_yaml = lines(source).any(|(_, line)| {
        ["hosts:", "children:", "\"hosts\": {", "all: {"]
            .iter()
            .any(|key| line.starts_with(key))
    });
    let mut tree = Tree::default();
    let read = match () {
        () if is_yaml => yaml::parse::<Pairs<Option<Group>>>(source)
            .and_then(|top| tree.add_groups(top, "all", source)),
        () if is_ini => tree.add_ini(source),
        () => return None,
    };
    Some(read.map(|()| tree.into_import()))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    hosts: Option<Pairs<Option<Written>>>,
    children: Option<Pairs<Option<Group>>>,
    vars: Option<Written>,
}

type Written = Pairs<Option<TextOr<IgnoredAny>>>;

/// A map whose keys keep their places.
struct Pairs<V>(Vec<(Spanned<String>, V)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Pairs<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Gather<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> Visitor<'de> for Gather<V> {
            type Value = Pairs<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Pairs<V>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Pairs)
            }

            fn visit_str<E: de::Error>(self, _: &str) -> Result<Pairs<V>, E> {
                Err(E::custom("Ansible wants a map here"))
            }
        }
        input.deserialize_map(Gather(PhantomData))
    }
}

impl Tree {
    fn add_groups(
        &mut self,
        groups: Pairs<Option<Group>>,
        parent: &str,
        source: &Source,
    ) -> Result<(), ConfigError> {
        let variables = |written: Option<Written>| {
            let pairs = written
                .into_iter()
                .flat_map(|pairs| pairs.0)
                .filter_map(|(key, value)| match value? {
                    TextOr::Text(text) => Some((
                        key.value,
                        (text, Place::in_yaml(&source.label, key.referenced)),
                    )),
                    TextOr::Other(_) => None,
                });
            pairs.collect::<Variables>()
        };
        for (Spanned { value: name, .. }, group) in groups.0 {
            let Group {
                hosts,
                children,
                vars,
            } = group.unwrap_or_default();
            self.parents
                .entry(name.clone())
                .or_default()
                .push(parent.into());
            self.variables
                .entry(name.clone())
                .or_default()
                .extend(variables(vars));
            for (host, own) in hosts.into_iter().flat_map(|hosts| hosts.0) {
                self.add_hosts(
                    &host.value,
                    &name,
                    variables(own),
                    Place::in_yaml(&source.label, host.referenced),
                )?;
            }
            children
                .map(|children| self.add_groups(children, &name, source))
                .transpose()?;
        }
        Ok(())
    }

    fn add_ini(&mut self, source: &Source) -> Result<(), ConfigError> {
        let (mut group, mut kind) = ("ungrouped", "hosts");
        for (number, line) in lines(source) {
            let place = Place::at_line(&source.label, number);
            let pair = |text: &str| {
                text.split_once('=').map(|(key, value)| {
                    (
                        key.trim().to_owned(),
                        (value.trim().to_owned(), place.clone()),
                    )
                })
            };
            let malformed = |what: &str| {
                ConfigError::new(
                    &place,
                    format!("this is not {what}; check its quotes and signs"),
                )
            };
            let section = line
                .split(['#', ';'])
                .next()
                .and_then(|it| it.trim_end().strip_prefix('[')?.strip_suffix(']'));
            match (section, kind) {
                (Some(section), _) => {
                    (group, kind) = section.split_once(':').unwrap_or((section, "hosts"))
                }
                (None, "vars") => {
                    let (key, (value, place)) =
                        pair(line).ok_or_else(|| malformed("a variable"))?;
                    let unquoted = ['"', '\'']
                        .into_iter()
                        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
                    self.variables
                        .entry(group.into())
                        .or_default()
                        .insert(key, (unquoted.unwrap_or(&value).into(), place));
                }
                (None, "children") => self
                    .parents
                    .entry(line.split_whitespace().take(1).collect())
                    .or_default()
                    .push(group.into()),
                (None, "hosts") => {
                    let words = shlex::split(line)
                        .filter(|words| !words.is_empty())
                        .ok_or_else(|| malformed("a host"))?;
                    let own: Option<Variables> = words[1..].iter().map(|word| pair(word)).collect();
                    self.add_hosts(
                        &words[0],
                        group,
                        own.ok_or_else(|| malformed("a host with its variables"))?,
                        place.clone(),
                    )?;
                }
                _ => return Err(malformed("in a section of hosts, children or vars")),
            }
        }
        Ok(())
    }

    fn add_hosts(
        &mut self,
        pattern: &str,
        group: &str,
        mut own: Variables,
        place: Place,
    ) -> Result<(), ConfigError> {
        let with_port = pattern.rsplit_once(':').filter(|(host, port)| {
            port.parse::<u16>().is_ok()
                && host.parse::<std::net::Ipv6Addr>().is_err()
                && !host.ends_with(':')
        });
        own.extend(
            with_port.map(|(_, port)| ("ansible_ssh_port".into(), (port.into(), place.clone()))),
        );
        let names = expand(with_port.map_or(pattern, |(host, _)| host))
            .map_err(|why| ConfigError::new(&place, why))?;
        if self.hosts.len() + names.len() > MOST_NAMES {
            return Err(ConfigError::new(
                &place,
                format!("more than {MOST_NAMES} hosts; split the file"),
            ));
        }
        for name in names {
            let (_, variables, groups) = self
                .hosts
                .entry(name)
                .or_insert_with(|| (place.clone(), Variables::new(), Vec::new()));
            variables.extend(own.clone());
            groups.push(group.into());
        }
        Ok(())
    }

    /// These groups and all above them.
    fn with_parents<'a>(&'a self, groups: impl IntoIterator<Item = &'a str>) -> HashSet<&'a str> {
        let (mut all, mut next) = (HashSet::from(["all"]), Vec::from_iter(groups));
        while let Some(group) = next.pop() {
            let parents = self.parents.get(group).filter(|_| !all.contains(group));
            all.insert(group);
            next.extend(parents.into_iter().flatten().map(String::as_str));
        }
        all
    }

    fn into_import(self) -> Import {
        let mut import = Import {
            kind: "Ansible inventory",
            ..Import::default()
        };
        for (name, (place, own, direct)) in &self.hosts {
            // A child's variables win over its parent's, and of equals the later name wins.
            let mut groups = Vec::from_iter(self.with_parents(direct.iter().map(String::as_str)));
            groups.sort_by_cached_key(|group| (self.with_parents([*group]).len(), *group));
            let layers: Vec<&Variables> = groups
                .iter()
                .filter_map(|group| self.variables.get(*group))
                .chain([own])
                .rev()
                .collect();
            let mut record = Record::at(place.clone());
            record.set(Field::Name, name);
            record.set(Field::SshAddress, name);
            record.groups = groups
                .into_iter()
                .filter(|group| !["all", "ungrouped"].contains(group))
                .map(Into::into)
                .collect();
            for (field, keys) in VARIABLES {
                let found = keys
                    .iter()
                    .find_map(|key| Some((key, layers.iter().find_map(|layer| layer.get(*key))?)));
                match found.filter(|(_, (text, _))| !text.is_empty()) {
                    Some((key, (text, place)))
                        if ["{{", "{%", "$ANSIBLE_VAULT"]
                            .iter()
                            .any(|sign| text.contains(sign)) =>
                    {
                        import.problems.push(
                            place
                                .warn(
                                    "template",
                                    format!(
                                        "its {key} is a template or in a vault, and was left out"
                                    ),
                                )
                                .of([name]),
                        );
                        record.values.remove(field);
                    }
                    Some((key, value)) => {
                        import.map(*field, key);
                        record.values.insert(*field, value.clone());
                    }
                    None => {}
                }
            }
            import.records.push(record);
        }
        import
    }
}

/// Ansible's ranges: `[01:05]`, `[a:f]` and `[1:9:2]`.
fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let Some((head, (inside, tail))) = pattern
        .split_once('[')
        .and_then(|(head, rest)| Some((head, rest.split_once(']')?)))
    else {
        return Ok(vec![pattern.into()]);
    };
    let malformed = || format!("`[{inside}]` is not a range; write it as in `[01:05]`");
    let (first, last, step) = match inside.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (
            first,
            last,
            step.parse::<std::num::NonZeroUsize>()
                .map_err(|_| malformed())?
                .get(),
        ),
        _ => return Err(malformed()),
    };
    let parts: Vec<String> = match (first.parse::<char>(), last.parse::<char>()) {
        (Ok(first), Ok(last))
            if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() && first <= last =>
        {
            (first..=last).map(Into::into).collect()
        }
        _ => range::expand(&format!(
            "[{}-{last}]",
            if first.is_empty() { "0" } else { first }
        ))
        .map_err(|_| malformed())?,
    };
    let tails = if tail.matches('[').count() < 8 {
        expand(tail)?
    } else {
        return Err(malformed());
    };
    if parts.len().saturating_mul(tails.len()) > MOST_NAMES {
        return Err(format!(
            "`{pattern}` stands for more than {MOST_NAMES} hosts; check its bounds"
        ));
    }
    Ok(parts
        .iter()
        .step_by(step)
        .flat_map(|part| tails.iter().map(move |tail| format!("{head}{part}{tail}")))
        .collect())
}

//! Parses the YAML syntax of an Ansible inventory, which covers the same structure in JSON.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::tree::{ALL, GroupTree, Variables};
use crate::config::error::ConfigError;
use crate::config::import::lines::content_lines;
use crate::config::import::record::FieldValue;
use crate::config::import::result::Import;
use crate::config::problem::Place;
use crate::config::source::Source;
use crate::config::yaml::{self, TextOr};

/// A line that starts with one of these marks the file as an Ansible inventory.
const TELLTALE_KEYS: [&str; 4] = ["hosts:", "children:", "\"hosts\": {", "all: {"];

/// Groups by name. Here and below, Ansible allows a key with no value.
type WrittenGroups = MapEntries<Option<WrittenGroup>>;

/// Variables by name. Only scalars are of use, so the contents of a list or a map are ignored.
type WrittenVariables = MapEntries<Option<TextOr<IgnoredAny>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenGroup {
    hosts: Option<MapEntries<Option<WrittenVariables>>>,
    children: Option<WrittenGroups>,
    vars: Option<WrittenVariables>,
}

/// Whether the text looks like an Ansible inventory in YAML.
pub fn is_yaml_inventory(text: &str) -> bool {
    content_lines(text).any(|(_, line)| TELLTALE_KEYS.iter().any(|key| line.starts_with(key)))
}

/// Reads a record for each host.
pub fn read_yaml(source: &Source) -> Result<Import, ConfigError> {
    let top_groups: WrittenGroups = yaml::parse(source)?;
    let mut tree = GroupTree::default();
    add_groups(&mut tree, top_groups, ALL, &source.label)?;
    Ok(tree.into_import())
}

/// Adds the children of the group `parent`, with their hosts and their own children.
fn add_groups(
    tree: &mut GroupTree,
    groups: WrittenGroups,
    parent: &str,
    file: &str,
) -> Result<(), ConfigError> {
    for (name, group) in groups.0 {
        let name = name.value;
        let group = group.unwrap_or_default();
        tree.add_child(parent, &name);
        tree.variables_of_group(&name)
            .extend(scalar_variables(group.vars, file));
        if let Some(hosts) = group.hosts {
            for (pattern, variables) in hosts.0 {
                let place = Place::in_yaml(file, pattern.referenced);
                let variables = scalar_variables(variables, file);
                tree.add_hosts(&pattern.value, &name, variables, &place)?;
            }
        }
        if let Some(children) = group.children {
            add_groups(tree, children, &name, file)?;
        }
    }
    Ok(())
}

fn scalar_variables(written: Option<WrittenVariables>, file: &str) -> Variables {
    let mut variables = Variables::new();
    let Some(written) = written else {
        return variables;
    };
    for (name, value) in written.0 {
        if let Some(TextOr::Text(text)) = value {
            let place = Place::in_yaml(file, name.referenced);
            variables.insert(name.value, FieldValue { text, place });
        }
    }
    variables
}

/// The entries of a map in the order of the file, with the position of each key.
struct MapEntries<V>(Vec<(Spanned<String>, V)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for MapEntries<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(MapEntriesVisitor(PhantomData))
    }
}

struct MapEntriesVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for MapEntriesVisitor<V> {
    type Value = MapEntries<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(MapEntries(entries))
    }

    // serde's own error would quote the text, which may be a password.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self::Value, E> {
        Err(E::custom("Ansible expects a map here"))
    }
}

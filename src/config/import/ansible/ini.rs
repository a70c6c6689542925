//! Parses the INI syntax of an Ansible inventory.

use super::tree::{GroupTree, UNGROUPED, Variables};
use crate::config::error::ConfigError;
use crate::config::import::lines::content_lines;
use crate::config::import::record::FieldValue;
use crate::config::import::result::Import;
use crate::config::problem::Place;
use crate::config::source::Source;

/// What the lines below a section's heading are.
#[derive(Clone, Copy)]
enum SectionKind {
    /// `[group]`: hosts, each with its own variables.
    Hosts,
    /// `[group:vars]`: the group's variables.
    Variables,
    /// `[group:children]`: the names of subgroups.
    Children,
    /// Any other suffix. A line in such a section is an error.
    Unknown,
}

struct Section<'a> {
    group: &'a str,
    kind: SectionKind,
}

impl<'a> Section<'a> {
    /// Parses what is between the brackets of a heading.
    fn parse(heading: &'a str) -> Self {
        let (group, suffix) = heading.split_once(':').unwrap_or((heading, "hosts"));
        let kind = match suffix {
            "hosts" => SectionKind::Hosts,
            "vars" => SectionKind::Variables,
            "children" => SectionKind::Children,
            _ => SectionKind::Unknown,
        };
        Self { group, kind }
    }
}

/// Whether the text has a section's heading or an `ansible_host`. A line in brackets that has a
/// comma is more likely to be a row of a CSV file.
pub fn is_ini_inventory(text: &str) -> bool {
    content_lines(text).any(|(_, line)| {
        let is_heading = section_heading(line).is_some_and(|heading| !heading.contains(','));
        is_heading || line.contains(" ansible_host=")
    })
}

/// Reads a record for each host.
pub fn read_ini(source: &Source) -> Result<Import, ConfigError> {
    let mut tree = GroupTree::default();
    let mut section = Section::parse(UNGROUPED);
    for (number, line) in content_lines(&source.text) {
        if let Some(heading) = section_heading(line) {
            section = Section::parse(heading);
            continue;
        }
        let place = Place::at_line(&source.label, number);
        match section.kind {
            SectionKind::Hosts => add_host_line(&mut tree, section.group, line, &place)?,
            SectionKind::Variables => add_variable_line(&mut tree, section.group, line, &place)?,
            SectionKind::Children => {
                let child = line.split_whitespace().next().unwrap_or_default();
                tree.add_child(section.group, child);
            }
            SectionKind::Unknown => {
                return Err(malformed(&place, "in a section of hosts, children or vars"));
            }
        }
    }
    Ok(tree.into_import())
}

/// What is between the brackets, if the line is a section's heading. A comment may follow it.
fn section_heading(line: &str) -> Option<&str> {
    let without_comment = line.split(['#', ';']).next()?.trim_end();
    without_comment.strip_prefix('[')?.strip_suffix(']')
}

/// Adds a line such as `node[01:04] ansible_user=ops`, whose words are quoted as in a shell.
fn add_host_line(
    tree: &mut GroupTree,
    group: &str,
    line: &str,
    place: &Place,
) -> Result<(), ConfigError> {
    let words = shlex::split(line).unwrap_or_default();
    let Some((pattern, assignments)) = words.split_first() else {
        return Err(malformed(place, "a host"));
    };
    let mut variables = Variables::new();
    for assignment in assignments {
        let Some((name, text)) = assignment.split_once('=') else {
            return Err(malformed(place, "a host with its variables"));
        };
        variables.insert(name.trim().into(), value_at(text.trim(), place));
    }
    tree.add_hosts(pattern, group, variables, place)
}

/// Adds a line such as `bmc_user = "admin"`.
fn add_variable_line(
    tree: &mut GroupTree,
    group: &str,
    line: &str,
    place: &Place,
) -> Result<(), ConfigError> {
    let Some((name, text)) = line.split_once('=') else {
        return Err(malformed(place, "a variable"));
    };
    let value = value_at(unquote(text.trim()), place);
    tree.variables_of_group(group)
        .insert(name.trim().into(), value);
    Ok(())
}

fn unquote(text: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}

fn value_at(text: &str, place: &Place) -> FieldValue {
    FieldValue {
        text: text.into(),
        place: place.clone(),
    }
}

/// The error does not quote the line, which may hold a password.
fn malformed(place: &Place, expected: &str) -> ConfigError {
    let message = format!("this line is not {expected}; check its quotes and its `=` signs");
    ConfigError::new(place, message)
}

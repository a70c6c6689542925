//! Selects the devices that a command's targets name: racks, devices, ranges, groups or `all`.

use std::collections::{HashMap, HashSet};

use super::device::Device;
use crate::model::range;
use crate::model::text::did_you_mean;

/// As [`select_listed`], but a rack among the targets also stands for the CDUs that cool it,
/// wherever those are listed.
pub fn select<'a>(
    devices: &'a [Device],
    targets: &[String],
    exclude: &[String],
) -> Result<Vec<&'a Device>, String> {
    select_with(devices, targets, exclude, &named(targets))
}

/// The devices that `targets` name and `exclude` does not, in the inventory's order.
///
/// A name that matches nothing is an error, in `exclude` too: a mistyped exclusion would otherwise
/// include the very device that was to be left alone. So is a blank name, which is what a script
/// passes for a variable that is not set.
pub fn select_listed<'a>(
    devices: &'a [Device],
    targets: &[String],
    exclude: &[String],
) -> Result<Vec<&'a Device>, String> {
    select_with(devices, targets, exclude, &HashSet::new())
}

/// Selects the targets, and also the CDUs that cool any of `cooled_racks`.
fn select_with<'a>(
    devices: &'a [Device],
    targets: &[String],
    exclude: &[String],
    cooled_racks: &HashSet<String>,
) -> Result<Vec<&'a Device>, String> {
    refuse_blanks(targets, "a target")?;
    refuse_blanks(exclude, "a name given to --exclude")?;
    let index = NameIndex::new(devices);
    let included = index.positions_of(targets)?;
    let excluded = index.positions_of(exclude)?;

    let mut selected = Vec::new();
    for (position, device) in devices.iter().enumerate() {
        let cools_a_target = device
            .serves
            .iter()
            .any(|rack| cooled_racks.contains(rack.as_str()));
        let is_included = included.contains(&position) || cools_a_target;
        if is_included && !excluded.contains(&position) {
            selected.push(device);
        }
    }
    if selected.is_empty() {
        return Err(
            "no device is selected; name racks, devices, ranges or groups, or `all`".into(),
        );
    }
    Ok(selected)
}

/// Refuses an argument that is blank, or is a list with a blank member. `what` names the member.
fn refuse_blanks(arguments: &[String], what: &str) -> Result<(), String> {
    for argument in arguments {
        if argument.split(',').any(|member| member.trim().is_empty()) {
            return Err(format!(
                "{what} is blank, in \"{argument}\"; remove it, or check that a variable is set"
            ));
        }
    }
    Ok(())
}

/// Every name that `targets` spell out, one by one or in a range. The name of a rack or a group
/// stays as it is, and a malformed range gives no names.
pub fn named(targets: &[String]) -> HashSet<String> {
    let mut names = HashSet::new();
    for pattern in patterns(targets) {
        if let Ok(expanded) = range::expand(pattern) {
            names.extend(expanded);
        }
    }
    names
}

/// The names and ranges in arguments such as `a-n[01-04],rack-b`.
fn patterns(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments
        .iter()
        .flat_map(|argument| range::split_list(argument))
}

/// Every name that can be a target, with the positions in the inventory of the devices it selects.
struct NameIndex<'a> {
    members: HashMap<&'a str, Vec<usize>>,
}

impl<'a> NameIndex<'a> {
    fn new(devices: &'a [Device]) -> Self {
        let mut members: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, device) in devices.iter().enumerate() {
            let mut names = vec!["all", device.name.as_str(), device.rack.as_str()];
            names.extend(device.groups.iter().map(|group| group.as_str()));
            for name in names {
                members.entry(name).or_default().push(position);
            }
        }
        Self { members }
    }

    /// The positions of all the devices that `arguments` select.
    fn positions_of(&self, arguments: &[String]) -> Result<HashSet<usize>, String> {
        let mut positions = HashSet::new();
        for pattern in patterns(arguments) {
            for name in range::expand(pattern)? {
                let Some(members) = self.members.get(name.as_str()) else {
                    return Err(self.unknown_name(&name));
                };
                positions.extend(members);
            }
        }
        Ok(positions)
    }

    fn unknown_name(&self, name: &str) -> String {
        // The names are sorted so that equally near ones always give the same suggestion.
        let mut known: Vec<&str> = self.members.keys().copied().collect();
        known.sort_unstable();
        known.reverse();
        let hint = did_you_mean(name, known);
        format!("the inventory has no rack, group or device named `{name}`{hint}")
    }
}

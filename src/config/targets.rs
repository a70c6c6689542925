//! Picks devices by rack, name, range, group or `all`.

use std::collections::{HashMap, HashSet};

use super::device::Device;
use crate::model::range;
use crate::model::text::did_you_mean;

/// The chosen devices, in the inventory's order. A word that matches nothing is an error, in
/// `exclude` too: a mistyped exclusion would include the very device that was to be spared.
pub fn select<'a>(
    devices: &'a [Device],
    targets: &[String],
    exclude: &[String],
) -> Result<Vec<&'a Device>, String> {
    let mut index: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, device) in devices.iter().enumerate() {
        let names = [&device.name, &device.rack]
            .into_iter()
            .chain(&device.groups)
            .map(|name| name.as_str());
        names
            .chain(["all"])
            .for_each(|name| index.entry(name).or_default().push(position));
    }
    let positions = |words: &[String]| {
        let mut found = HashSet::new();
        for pattern in words.iter().flat_map(|word| range::split_list(word)) {
            for name in range::expand(pattern)? {
                let members = index.get(name.as_str()).ok_or_else(|| {
                    let mut known: Vec<&str> = index.keys().copied().collect();
                    known.sort_unstable_by(|a, b| b.cmp(a));
                    format!(
                        "the inventory has no rack, group or device named `{name}`{}",
                        did_you_mean(&name, known)
                    )
                })?;
                found.extend(members.iter().copied());
            }
        }
        Ok::<_, String>(found)
    };
    let chosen = &positions(targets)? - &positions(exclude)?;
    if chosen.is_empty() {
        return Err(
            "no device is selected; name racks, devices, ranges or groups, or `all`".into(),
        );
    }
    Ok(devices
        .iter()
        .enumerate()
        .filter(|(position, _)| chosen.contains(position))
        .map(|(_, device)| device)
        .collect())
}

/// Every name that `targets` spell out, one by one or in ranges.
pub fn named(targets: &[String]) -> HashSet<String> {
    targets
        .iter()
        .flat_map(|word| range::split_list(word))
        .flat_map(range::expand)
        .flatten()
        .collect()
}

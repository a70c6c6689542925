//! Writes an entry again with its devices' changes, and splits its range only where it must.

use std::collections::BTreeMap;

use super::existing::{Entry, Existing, FEED, FIELD_KEYS, LIST_KEYS, is_per_device};
use super::outline::{Node, Shape};
use super::plan::{MergePlan, written_value};
use super::splice::{Assignments, KeyPath, Splice, key_path, set_values, spliced};
use crate::config::import::write::scalar;
use crate::model::range;

/// The text of an entry for some of the devices of an old one.
pub(super) struct Piece {
    /// The rack that it moves to, if it moves.
    pub rack: Option<String>,
    /// It is laid out as the old entry's region was.
    pub text: String,
}

/// One device as it is to be written.
struct Member {
    index: usize,
    shares: BTreeMap<KeyPath, String>,
    shared: SharedChanges,
}

/// The changes that must be the same for all the devices of one entry.
#[derive(Default, PartialEq)]
struct SharedChanges {
    values: Assignments,
    rack: Option<String>,
    comment: Option<(String, String)>,
}

impl Member {
    fn new(existing: &Existing<'_>, plan: &MergePlan, index: usize) -> Self {
        let mut shares = existing.devices[index].shares.clone();
        let mut shared = SharedChanges::default();
        if let Some(update) = plan.updates.get(&index) {
            shared.values = update.settings.clone();
            for (field, dotted) in FIELD_KEYS {
                let Some(text) = update.fields.get(&field) else {
                    continue;
                };
                let key = key_path(dotted);
                if is_per_device(&key) {
                    shares.insert(key, text.clone());
                } else {
                    shared.values.insert(key, written_value(dotted, text));
                }
            }
            if let Some(groups) = &update.groups {
                let groups = groups.iter().map(|group| scalar(group));
                shared
                    .values
                    .insert(key_path("groups"), in_brackets(groups));
            }
            shared.rack = update.rack.clone();
            shared.comment = update.comment.clone();
        }
        Self {
            index,
            shares,
            shared,
        }
    }

    fn can_share_entry(&self, other: &Self) -> bool {
        self.shared == other.shared && self.shares.keys().eq(other.shares.keys())
    }
}

/// The entries that take the place of one. There are none if all its devices are removed.
pub(super) fn rewrite(
    existing: &Existing<'_>,
    entry: &Entry,
    plan: &MergePlan,
) -> Option<Vec<Piece>> {
    let staying = entry
        .devices
        .clone()
        .filter(|index| !plan.removed.contains(index));
    let members: Vec<Member> = staying
        .map(|index| Member::new(existing, plan, index))
        .collect();
    let is_changed = |member: &Member| plan.updates.contains_key(&member.index);

    let mut pieces = Vec::new();
    for group in members.chunk_by(Member::can_share_entry) {
        if let Some(piece) = write_piece(existing, entry, group) {
            pieces.push(piece);
            continue;
        }
        // The new values make no range, so the changed devices get entries of their own.
        for run in group.chunk_by(|one, next| !is_changed(one) && !is_changed(next)) {
            if let Some(piece) = write_piece(existing, entry, run) {
                pieces.push(piece);
                continue;
            }
            for single in run.chunks(1) {
                pieces.push(write_piece(existing, entry, single)?);
            }
        }
    }
    Some(pieces)
}

/// One entry for these devices. None if their names or addresses cannot be written as ranges.
fn write_piece(existing: &Existing<'_>, entry: &Entry, members: &[Member]) -> Option<Piece> {
    let first = members.first()?;
    let old_devices = &existing.devices[entry.devices.clone()];
    let mut assignments = Assignments::new();
    let mut splices = Vec::new();
    for key in first.shares.keys() {
        let dotted = key.join(".");
        let values: Vec<&str> = members.iter().map(|member| &*member.shares[key]).collect();
        let old_values = old_devices
            .iter()
            .filter_map(|device| device.shares.get(key));
        let old_values: Vec<&str> = old_values.map(String::as_str).collect();
        if values == old_values {
            continue;
        }
        let own_value = entry
            .node
            .own_pair(&dotted)
            .map(|(_, value)| value.as_ref());
        if let Some(Node {
            shape: Shape::List(items),
            ..
        }) = own_value
            && items.len() == values.len()
            && items.len() == old_values.len()
        {
            for ((item, old), new) in items.iter().zip(old_values).zip(values) {
                if old != new {
                    splices.push(Splice::replace(
                        item.span.clone(),
                        written_value(&dotted, new),
                    ));
                }
            }
        } else {
            let was_range = entry
                .keys
                .get(key)
                .is_some_and(|value| value.text().is_some());
            assignments.insert(key.clone(), write_values(&dotted, &values, was_range)?);
        }
    }
    assignments.extend(first.shared.values.clone());
    splices.extend(set_values(&existing.outline, &entry.node, &assignments));

    let mut text = spliced(&existing.outline, entry.region.clone(), splices)?;
    if let Some((old, new)) = &first.shared.comment {
        text = text.replacen(old, new, 1);
    }
    Some(Piece {
        rack: first.shared.rack.clone(),
        text,
    })
}

/// The value of a key that has one for each device. None if it needs a range that they do not make.
fn write_values(key: &str, values: &[&str], was_range: bool) -> Option<String> {
    if let [only] = values {
        return Some(written_value(key, only));
    }
    if key == FEED && values.iter().all(|feed| *feed == values[0]) {
        return Some(written_value(key, values.first()?));
    }
    let takes_list = LIST_KEYS.contains(&key);
    match as_range(values) {
        Some(range) if was_range || !takes_list => Some(scalar(&range)),
        _ if takes_list => Some(in_brackets(
            values.iter().map(|text| written_value(key, text)),
        )),
        _ => None,
    }
}

pub(super) fn in_brackets(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// A range that gives exactly these values in this order, if they differ in only one number.
pub(super) fn as_range(values: &[&str]) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let first = values.first()?;
    let other = values.iter().find(|value| *value != first)?;
    let common = first
        .bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let prefix = first.get(..common)?.trim_end_matches(is_digit);
    let suffix = first[prefix.len()..].trim_start_matches(is_digit);

    let mut runs: Vec<(&str, &str)> = Vec::new();
    for value in values {
        let digits = value.strip_prefix(prefix)?.strip_suffix(suffix)?;
        match runs.last_mut() {
            Some((_, last)) if last.parse::<u64>().ok()?.checked_add(1) == digits.parse().ok() => {
                *last = digits;
            }
            _ => runs.push((digits, digits)),
        }
    }
    let write_run = |(from, to): (&str, &str)| {
        if from == to {
            from.into()
        } else {
            format!("{from}-{to}")
        }
    };
    let runs: Vec<String> = runs.into_iter().map(write_run).collect();
    let pattern = format!("{prefix}[{}]{suffix}", runs.join(","));
    (range::expand(&pattern).ok()? == values).then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_keeps_the_order_of_its_values() {
        let range = |values: &str| as_range(&values.split(' ').collect::<Vec<_>>());
        assert_eq!(range("n01 n02 n04").unwrap(), "n[01-02,04]");
        assert_eq!(
            range("b9.example:1 b10.example:1").unwrap(),
            "b[9-10].example:1"
        );
        assert_eq!(
            range("192.0.2.1 192.0.2.99 192.0.2.3").unwrap(),
            "192.0.2.[1,99,3]"
        );
        assert_eq!(range("192.0.2.1 198.51.100.2"), None);
        assert_eq!(range("né1 nè2"), None);
    }
}

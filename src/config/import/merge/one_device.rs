//! Changes the serial or the MACs of one device, and nothing else of an inventory's text.

use super::entries::{as_range, in_brackets};
use super::existing::{Existing, FIELD_KEYS};
use super::outline::{Node, Shape};
use super::plan::MergePlan;
use super::splice::{Splice, spliced};
use super::whole::is_as_planned;
use crate::config::import::record::Field;
use crate::config::import::write::scalar;
use crate::model::range;

/// The value that an inventory gives a device for one field, as it is written.
pub fn device_value(inventory: &str, device: &str, field: Field) -> Option<String> {
    let existing = Existing::read(inventory)?;
    let record = &existing.devices[index_of(&existing, device)?].record;
    record.get(field).map(String::from)
}

/// The inventory with new values for fields that the device's entry already has. A range that holds
/// one of them becomes a list of the range before it, the new value, and the range after it.
///
/// None if that would change anything else, as it may through an anchor.
pub fn set_device_values(
    inventory: &str,
    device: &str,
    values: &[(Field, String)],
) -> Option<String> {
    let before = Existing::read(inventory)?;
    let index = index_of(&before, device)?;
    let entry = before.entry_of(index);
    let mut plan = MergePlan::default();
    let mut splices = Vec::new();
    for (field, value) in values {
        let (_, key) = FIELD_KEYS.iter().find(|(known, _)| known == field)?;
        let (_, node) = entry.node.own_pair(key)?;
        splices.push(replace_member(node, index - entry.devices.start, value)?);
        let update = plan.updates.entry(index).or_default();
        update.fields.insert(*field, value.clone());
    }
    let text = spliced(&before.outline, 0..inventory.len(), splices)?;
    let is_right = is_as_planned(&before, &Existing::read(&text)?, &plan, &[]);
    is_right.then_some(text)
}

fn index_of(existing: &Existing<'_>, device: &str) -> Option<usize> {
    let mut devices = existing.devices.iter();
    devices.position(|listed| listed.record.name() == device)
}

/// Replaces one of the values that a range, or a list of ranges, stands for.
fn replace_member(node: &Node, mut position: usize, value: &str) -> Option<Splice> {
    let Shape::List(items) = &node.shape else {
        let members = range::expand(node.text()?).ok()?;
        let pieces = split_range(&members, position, value)?;
        let text = match &pieces[..] {
            [only] => only.clone(),
            _ => in_brackets(pieces.into_iter()),
        };
        return Some(Splice::replace(node.span.clone(), text));
    };
    for item in items {
        let members = range::expand(item.text()?).ok()?;
        if position >= members.len() {
            position -= members.len();
            continue;
        }
        let pieces = split_range(&members, position, value)?;
        if node.is_block && pieces.len() > 1 {
            return None;
        }
        return Some(Splice::replace(item.span.clone(), pieces.join(", ")));
    }
    None
}

/// The items, written as YAML, that give `members` with `value` at `position`.
fn split_range(members: &[String], position: usize, value: &str) -> Option<Vec<String>> {
    let written = |members: &[String]| {
        let members: Vec<&str> = members.iter().map(String::as_str).collect();
        match as_range(&members) {
            Some(range) => vec![scalar(&range)],
            None => members.into_iter().map(scalar).collect(),
        }
    };
    let mut pieces = written(members.get(..position)?);
    pieces.push(scalar(value));
    pieces.extend(written(members.get(position + 1..)?));
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_serials(serials: &str) -> String {
        format!(
            "racks:\n  r:\n    devices:\n      - name: n[1-5] # trays\n        \
             serial: {serials} # from the sheet\n"
        )
    }

    #[test]
    fn only_the_one_value_changes() {
        let set = |text: &str, device, serial: &str| {
            set_device_values(text, device, &[(Field::Serial, serial.into())])
        };
        let once = set(&with_serials("S[1-5]"), "n2", "NEW").unwrap();
        assert_eq!(once, with_serials(r#"[S1, NEW, "S[3-5]"]"#));
        let twice = set(&once, "n5", "LAST").unwrap();
        assert_eq!(twice, with_serials(r#"[S1, NEW, "S[3-4]", LAST]"#));

        let crlf = with_serials("[A, B, C, D, E]").replace('\n', "\r\n");
        assert_eq!(set(&crlf, "n3", "X").unwrap(), crlf.replace("C, D", "X, D"));

        // A serial that reads as a range cannot be written.
        assert_eq!(set(&once, "n1", "X[1-2]"), None);
        let shared =
            with_serials("&serials S[1-5]") + "      - {name: 'm[1-5]', serial: *serials}\n";
        assert_eq!(set(&shared, "n1", "NEW"), None);
    }
}

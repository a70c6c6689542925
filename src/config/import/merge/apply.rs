//! Carries out a plan on the text of an inventory.
//!
//! Each function returns None for a layout that it cannot change safely. An entry passes between
//! racks as an *item*: its lines, with its dash in the first column.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::entries::rewrite;
use super::existing::{Entry, Existing, Rack};
use super::outline::Outline;
use super::plan::MergePlan;
use super::settings::{PasswordKind, is_inherited};
use super::splice::{
    Splice, add_within_brackets, indentation, key_path, replace_value, replace_with_block, spliced,
};
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::import::write::{PasswordFiles, device_entry, indented, rack_block, scalar};
use crate::model::range;

/// Renames racks, and adds those that are missing with their new devices, which it takes out of
/// the plan. New racks go last, so the indices in the plan still hold for the result.
pub(super) fn change_racks(
    existing: &Existing<'_>,
    plan: &mut MergePlan,
    files: &PasswordFiles,
) -> Option<String> {
    let outline = &existing.outline;
    let mut splices = Vec::new();
    let mut names: Vec<&str> = existing.racks.iter().map(|rack| &*rack.name).collect();
    for (index, name) in &plan.renamed_racks {
        splices.push(Splice::replace(
            existing.racks[*index].key.span.clone(),
            scalar(name),
        ));
        names[*index] = name;
    }
    splices.extend(rename_served_racks(existing, &names));

    let is_missing = |rack: &str| !names.iter().any(|name| name.eq_ignore_ascii_case(rack));
    let in_new_racks = plan
        .added
        .extract_if(.., |record| record.get(Field::Rack).is_some_and(is_missing));
    let in_new_racks: Vec<DeviceRecord> = in_new_racks.collect();
    let mut new_racks: IndexMap<&str, Vec<&DeviceRecord>> = IndexMap::new();
    for record in &in_new_racks {
        new_racks
            .entry(record.get(Field::Rack)?)
            .or_default()
            .push(record);
    }
    for rack in plan
        .updates
        .values()
        .filter_map(|update| update.rack.as_deref())
    {
        if is_missing(rack) {
            new_racks.entry(rack).or_default();
        }
    }
    let blocks = new_racks
        .iter()
        .map(|(name, devices)| rack_block(name, devices, files));
    let blocks: String = blocks.collect();
    if !blocks.is_empty() {
        splices.extend(add_racks(existing, &blocks)?);
    }
    spliced(outline, 0..outline.text.len(), splices)
}

/// Has each CDU's `serves` follow the racks, whose names are to be `new_names`.
fn rename_served_racks(existing: &Existing<'_>, new_names: &[&str]) -> Vec<Splice> {
    let new_name = |old: &String| match existing.rack_named(old) {
        Some(index) => new_names[index].to_owned(),
        None => old.clone(),
    };
    let entries = existing.entries.iter();
    let mut splices = Vec::new();
    for serves in entries.filter_map(|entry| entry.keys.get(&key_path("serves"))) {
        for item in serves.items().iter().chain([serves]) {
            let patterns = item.text().into_iter().flat_map(range::split_list);
            let racks = range::expand_all(patterns).unwrap_or_default();
            let renamed: Vec<String> = racks.iter().map(new_name).collect();
            if renamed != racks {
                let text = scalar(&renamed.join(","));
                splices.push(Splice::replace(item.span.clone(), text));
            }
        }
    }
    splices
}

fn add_racks(existing: &Existing<'_>, blocks: &str) -> Option<Vec<Splice>> {
    let outline = &existing.outline;
    let (key, racks) = outline.root.own_pair("racks")?;
    if racks.is_block {
        let after_entries = existing.entries.last().map_or(0, |entry| entry.region.end);
        let end = outline.next_line(racks.span.end).max(after_entries);
        return Some(vec![Splice::insert(
            end,
            indented(blocks, outline.column(racks.span.start)),
        )]);
    }
    if existing.racks.is_empty() && outline.root.is_block {
        return Some(replace_with_block(outline, key, racks, blocks).into());
    }
    let in_braces = Outline::parse(blocks)?.root.on_one_line();
    let pairs = in_braces.strip_prefix('{')?.strip_suffix('}')?;
    Some(vec![add_within_brackets(racks, &[pairs.into()])])
}

/// Changes, moves, removes and adds devices. Every rack that they need must exist.
pub(super) fn change_devices(
    existing: &Existing<'_>,
    plan: &MergePlan,
    files: &PasswordFiles,
) -> Option<String> {
    // The texts that take the place of each changed entry, and the items that each rack gains.
    let mut replacements: HashMap<usize, Vec<String>> = HashMap::new();
    let mut arrivals: Vec<Vec<String>> = vec![Vec::new(); existing.racks.len()];
    let mut splices = Vec::new();
    for (index, entry) in existing.entries.iter().enumerate() {
        let is_changed =
            |device| plan.updates.contains_key(&device) || plan.removed.contains(&device);
        if !entry.devices.clone().any(is_changed) {
            continue;
        }
        let staying = replacements.entry(index).or_default();
        let pieces = rewrite(existing, entry, plan)?;
        let moves_whole = matches!(&pieces[..], [only] if only.rack.is_some());
        for piece in pieces {
            let Some(rack) = &piece.rack else {
                staying.push(piece.text);
                continue;
            };
            let mut text = piece.text;
            if moves_whole && is_in_block(existing, entry) {
                let comments = start_of_comments_above(existing, entry)..entry.region.start;
                text.insert_str(0, &existing.outline.text[comments.clone()]);
                splices.push(Splice::replace_lines(comments, ""));
            }
            arrivals[existing.rack_named(rack)?].push(as_item(existing, entry, &text));
        }
    }
    for record in &plan.added {
        let rack = existing.rack_named(record.get(Field::Rack)?)?;
        let defaults = &existing.racks[rack].defaults;
        let inherits = |field| is_inherited(record, field, defaults, files);
        arrivals[rack].push(device_entry(record, files, &inherits));
    }
    for (rack, arrivals) in existing.racks.iter().zip(arrivals) {
        if !arrivals.is_empty()
            || rack
                .entries
                .clone()
                .any(|entry| replacements.contains_key(&entry))
        {
            splices.extend(change_list(existing, rack, &replacements, &arrivals)?);
        }
    }
    spliced(&existing.outline, 0..existing.outline.text.len(), splices)
}

fn is_in_block(existing: &Existing<'_>, entry: &Entry) -> bool {
    let list = existing.racks[entry.rack].node.get("devices");
    list.is_some_and(|list| list.is_block)
}

/// Where the comments start that are directly above an entry, in line with its dash.
fn start_of_comments_above(existing: &Existing<'_>, entry: &Entry) -> usize {
    let text = existing.outline.text;
    let mut start = entry.region.start;
    let lead = format!("{}#", " ".repeat(indentation(&text[start..])));
    while start > 0 && text[existing.outline.line_start(start - 1)..].starts_with(&lead) {
        start = existing.outline.line_start(start - 1);
    }
    start
}

/// Turns a text that is laid out as an entry's region into an item.
fn as_item(existing: &Existing<'_>, entry: &Entry, text: &str) -> String {
    if !is_in_block(existing, entry) {
        return format!("- {}", indented(text, 2).trim_start());
    }
    let dash_column = indentation(&existing.outline.text[entry.region.start..]);
    let lines = text
        .lines()
        .map(|line| format!("{}\n", &line[indentation(line).min(dash_column)..]));
    lines.collect()
}

/// The splices for one rack's `devices`.
fn change_list(
    existing: &Existing<'_>,
    rack: &Rack,
    replacements: &HashMap<usize, Vec<String>>,
    arrivals: &[String],
) -> Option<Vec<Splice>> {
    let outline = &existing.outline;
    let (key, list) = rack.node.own_pair("devices")?;
    if rack.entries.is_empty() && rack.node.is_block {
        return Some(replace_with_block(outline, key, list, &arrivals.concat()).into());
    }
    if !list.is_block {
        let text = bracketed_list(existing, rack, replacements, arrivals)?;
        return Some(vec![replace_value(outline, key, list, &text)]);
    }

    let mut splices = Vec::new();
    let mut is_empty = arrivals.is_empty();
    for index in rack.entries.clone() {
        let replacement = replacements.get(&index);
        is_empty &= replacement.is_some_and(Vec::is_empty);
        if let Some(texts) = replacement {
            splices.push(Splice::replace_lines(
                existing.entries[index].region.clone(),
                texts.concat(),
            ));
        }
    }
    let last = &existing.entries[rack.entries.clone()].last()?.region;
    let dash_column = indentation(&outline.text[last.start..]);
    splices.push(Splice::insert(
        last.end,
        indented(&arrivals.concat(), dash_column),
    ));
    if is_empty {
        splices.push(Splice::insert(key.span.end + 1, " []"));
    }
    Some(splices)
}

/// A list of entries that was written in brackets, on one line or with a line for each entry.
fn bracketed_list(
    existing: &Existing<'_>,
    rack: &Rack,
    replacements: &HashMap<usize, Vec<String>>,
    arrivals: &[String],
) -> Option<String> {
    let outline = &existing.outline;
    let mut items = Vec::new();
    for index in rack.entries.clone() {
        match replacements.get(&index) {
            Some(texts) => items.extend(texts.iter().cloned()),
            None => items.push(outline.text[existing.entries[index].region.clone()].to_owned()),
        }
    }
    for item in arrivals {
        let item = Outline::parse(item)?;
        let comments = item.comments_in(0..item.text.len());
        let comments: String = comments.map(|comment| format!(" {comment}\n")).collect();
        let indent = " ".repeat(outline.column(rack.node.span.start) + 2);
        let line_break = if comments.is_empty() { "" } else { &indent };
        items.push(format!(
            "{}{comments}{line_break}",
            item.root.items().first()?.on_one_line()
        ));
    }
    let list = rack.node.get("devices")?;
    if !outline.text[list.span.clone()].contains('\n') {
        return Some(format!("[{}]", items.join(", ")));
    }
    let indent = " ".repeat(indentation(&outline.text[outline.line_start(list.span.start)..]) + 2);
    Some(format!(
        "[\n{indent}{}\n{indent}]",
        items.join(&format!(",\n{indent}"))
    ))
}

/// Removes the racks with these indices if they are empty and hold nothing that a user wrote.
pub(super) fn remove_emptied_racks(
    existing: &Existing<'_>,
    had_devices: impl Iterator<Item = usize>,
    files: &PasswordFiles,
) -> Option<String> {
    let outline = &existing.outline;
    let kinds = PasswordKind::both(files);
    let mut splices = Vec::new();
    for rack in had_devices.filter_map(|index| existing.racks.get(index)) {
        let lines = outline.line_start(rack.key.span.start)..outline.next_line(rack.node.span.end);
        let defaults = rack.node.get("defaults").map(|defaults| defaults.values());
        let is_imported = defaults
            .unwrap_or_default()
            .into_iter()
            .all(|(section, login)| {
                ["bmc", "ssh"].contains(&section)
                    && login.values().into_iter().all(|(key, value)| {
                        key == "user" || kinds.iter().any(|kind| kind.is_own_list(value))
                    })
            });
        let is_bare = is_imported && outline.comments_in(lines.clone()).next().is_none();
        if rack.entries.is_empty() && rack.node.is_block && is_bare && !existing.devices.is_empty()
        {
            splices.push(Splice::replace_lines(lines, ""));
        }
    }
    spliced(outline, 0..outline.text.len(), splices)
}

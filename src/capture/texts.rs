//! Visits every piece of text in a capture that came from the device or the site.

use std::collections::HashMap;
use std::mem::take;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::fields::Field;
use super::file::Capture;
use crate::facts::host::{dmi, os};
use crate::model::evidence::{CommandOutput, Exchange, Failure, Reply};

/// The properties that name the value beside them, as in `{"Name": "Password", "Value": ...}`.
const NAME_KEYS: &[&str] = &["Name", "AttributeName", "name"];
const VALUE_KEYS: &[&str] = &["Value", "CurrentValue", "DefaultValue", "value"];

/// Each different text with its field, in the order in which they occur.
pub type Texts = IndexSet<(Field, String)>;

/// Is given each text in turn, and may change it.
type Visitor<'a> = dyn FnMut(Field, &mut String) + 'a;

/// Lists the capture's texts. It changes nothing, but shares its code with [`rewrite`].
pub fn list(capture: &mut Capture) -> Texts {
    let mut texts = Texts::new();
    visit(capture, &mut |field, text| {
        texts.insert((field, text.clone()));
    });
    texts
}

/// Puts what `rewritten` gives in the place of each text. It is asked once for each different one.
pub fn rewrite(capture: &mut Capture, rewritten: impl Fn(Field, &str) -> String) {
    let mut known: HashMap<(Field, String), String> = HashMap::new();
    visit(capture, &mut |field, text| {
        let entry = known.entry((field, take(text)));
        text.clone_from(entry.or_insert_with_key(|(field, text)| rewritten(*field, text)));
    });
}

fn visit(capture: &mut Capture, visitor: &mut Visitor<'_>) {
    let device = &mut capture.device;
    visitor(Field::Host, &mut device.name);
    visitor(Field::Label, &mut device.rack);
    let optional_texts = [
        (Field::Serial, &mut device.serial),
        (Field::Other, &mut device.system),
        (Field::Other, &mut device.facility.inlet_sensor),
        (Field::Other, &mut capture.baseline),
    ];
    for (field, text) in optional_texts {
        if let Some(text) = text {
            visitor(field, text);
        }
    }
    visit_definitions(&mut capture.definitions.platforms, visitor);
    visit_definitions(&mut capture.definitions.dialects, visitor);

    if let Some(bmc) = &mut capture.bmc {
        visit_failure(&mut bmc.failure, visitor);
        visit_exchanges(&mut bmc.records, visitor);
    }
    visit_exchanges(&mut capture.rest_of_tree.records, visitor);
    for left_out in capture.rest_of_tree.left_out.values_mut() {
        for link in &mut left_out.examples {
            visitor(Field::Other, link);
        }
    }
    if let Some(host) = &mut capture.host {
        visit_failure(&mut host.failure, visitor);
        for (id, output) in &mut host.records {
            visit_output(id, output, visitor);
        }
    }
}

fn visit_definitions(files: &mut IndexMap<String, Value>, visitor: &mut Visitor<'_>) {
    for (mut name, mut keys) in take(files) {
        visitor(Field::Other, &mut name);
        visit_strings(&mut keys, visitor);
        files.insert(name, keys);
    }
}

/// A definition's keys are bringup's own, and one such as `serial` names a property, not a serial.
fn visit_strings(value: &mut Value, visitor: &mut Visitor<'_>) {
    match value {
        Value::String(text) => visitor(Field::Other, text),
        Value::Array(items) => {
            for item in items {
                visit_strings(item, visitor);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                visit_strings(member, visitor);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn visit_failure(failure: &mut Option<Failure>, visitor: &mut Visitor<'_>) {
    if let Some(failure) = failure {
        visitor(Field::Message, &mut failure.detail);
    }
}

fn visit_exchanges(records: &mut IndexMap<String, Exchange>, visitor: &mut Visitor<'_>) {
    for (mut path, mut exchange) in take(records) {
        visitor(Field::Other, &mut path);
        match &mut exchange.reply {
            Reply::Http { body, .. } => visit_json(Field::Other, body, visitor),
            Reply::None { why } => visitor(Field::Message, why),
            Reply::Command(output) => visit_output(&path, output, visitor),
        }
        records.insert(path, exchange);
    }
}

/// The command itself is bringup's own, so it is not visited.
fn visit_output(id: &str, output: &mut CommandOutput, visitor: &mut Visitor<'_>) {
    visitor(Field::Message, &mut output.stderr);
    if id == dmi::SERIAL.id {
        let mut lines: Vec<String> = output.stdout.split('\n').map(str::to_owned).collect();
        for line in &mut lines {
            visitor(Field::Serial, line);
        }
        output.stdout = lines.join("\n");
    } else if id == os::PACKAGES.id {
        visitor(Field::Version, &mut output.stdout);
    } else {
        visitor(Field::Other, &mut output.stdout);
    }
}

fn visit_json(field: Field, value: &mut Value, visitor: &mut Visitor<'_>) {
    match value {
        Value::String(text) => visitor(field, text),
        Value::Number(number) if matches!(field, Field::Secret | Field::Serial | Field::Label) => {
            let mut text = number.to_string();
            visitor(field, &mut text);
            if text != number.to_string() {
                *value = text.into();
            }
        }
        Value::Array(items) => {
            for item in items {
                visit_json(field, item, visitor);
            }
        }
        Value::Object(properties) => visit_properties(field, properties, visitor),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn visit_properties(outer: Field, properties: &mut Map<String, Value>, visitor: &mut Visitor<'_>) {
    let has_value = VALUE_KEYS.iter().any(|key| properties.contains_key(*key));
    let own_name = NAME_KEYS
        .iter()
        .find_map(|key| properties.get(*key)?.as_str());
    let of_value = own_name.filter(|_| has_value).map(Field::of_name);
    // A location's `Info` is a place in a building or in the machine, as its format says.
    let format = properties.get("InfoFormat").and_then(Value::as_str);
    let mut parts_of_info = format.unwrap_or_default().split([';', ':', ',']);
    let has_place = parts_of_info.any(|part| Field::of_name(part.trim()) == Field::Label);

    for (mut name, mut value) in take(properties) {
        let field = match of_value {
            _ if has_place && name == "Info" => Field::Label,
            Some(field) if field != Field::Other && VALUE_KEYS.contains(&name.as_str()) => field,
            _ => field_within(outer, &name),
        };
        visit_json(field, &mut value, visitor);
        visitor(Field::PropertyName, &mut name);
        properties.insert(name, value);
    }
}

/// The field of the property `name` of an object. All that is inside a secret is secret, and all
/// that is inside a postal address is a label, except for what only describes it.
fn field_within(outer: Field, name: &str) -> Field {
    let own = Field::of_name(name);
    let only_describes = own == Field::Model || name.starts_with('@') || name == "RackOffset";
    match outer {
        Field::Secret | Field::Label if !only_describes && own != Field::Secret => outer,
        _ => own,
    }
}

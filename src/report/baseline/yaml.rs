//! Writes a drafted baseline as YAML.
//!
//! Every string is quoted, so that a version such as `1.10` is never read back as a number.

use serde_json::Value;

use crate::model::json::Walk;

/// Characters that JSON leaves as they are, but that YAML may take for a line break or a byte-order
/// mark.
const SPECIAL_IN_YAML: [char; 3] = ['\u{2028}', '\u{2029}', '\u{feff}'];

/// A JSON object as a block of YAML, without the keys whose values are `null` or empty.
pub fn render(object: &Value) -> String {
    mapping(object, "")
}

fn mapping(object: &Value, indent: &str) -> String {
    let mut text = String::new();
    for (key, value) in object.members() {
        let key = quote_key(key);
        match value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Object(_) => {
                let nested = mapping(value, &format!("{indent}  "));
                if !nested.is_empty() {
                    text += &format!("{indent}{key}:\n{nested}");
                }
            }
            _ => text += &format!("{indent}{key}: {}\n", inline(value)),
        }
    }
    text
}

/// Quotes a key, unless it is a simple word.
fn quote_key(key: &str) -> String {
    let starts_with_letter = key.starts_with(|first: char| first.is_ascii_alphabetic());
    let has_only_simple_characters = key
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character));
    if starts_with_letter && has_only_simple_characters {
        key.to_owned()
    } else {
        inline(&Value::from(key))
    }
}

/// A value on one line. Its JSON is valid YAML once a few more characters are escaped.
fn inline(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        if character.is_control() || SPECIAL_IN_YAML.contains(&character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

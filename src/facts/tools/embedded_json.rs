//! Finds the JSON report in the output of a program that also prints notes and errors round it.

use serde_json::{Deserializer, Value};

/// Parses the first JSON object that starts a line. Any text after the object is ignored.
pub fn first_json_object(text: &str) -> Option<Value> {
    let mut braces = text.match_indices('{').map(|(index, _)| index);
    let start = braces.find(|index| ends_at_line_start(&text[..*index]))?;
    let mut values = Deserializer::from_str(&text[start..]).into_iter();
    values.next()?.ok()
}

/// Whether whatever follows this text starts a line, apart from indentation.
fn ends_at_line_start(text: &str) -> bool {
    text.trim_end_matches(' ').ends_with('\n') || text.trim().is_empty()
}

//! Takes secrets out of what a command printed, before that is saved as evidence.

use std::cmp::Reverse;

use serde_json::Value;

use crate::model::evidence::REDACTED;

/// A shorter secret is removed only where it stands as a word. SNMP communities such as `read` are
/// common, and would otherwise spoil the keys of the readings.
const SHORTEST_ANYWHERE: usize = 6;

/// Replaces each of `secrets` in `text`, both as it is and as JSON would escape it.
pub fn scrub(text: &str, secrets: &[&str]) -> String {
    let mut spellings = Vec::new();
    for &secret in secrets {
        let quoted = Value::from(secret).to_string();
        spellings.push(quoted[1..quoted.len() - 1].to_owned());
        spellings.push(secret.to_owned());
    }
    // One secret may hold another, and must not be left in pieces.
    spellings.sort_by_key(|spelling| Reverse(spelling.len()));
    spellings.dedup();

    let mut text = text.to_owned();
    for spelling in spellings {
        text = if spelling.len() >= SHORTEST_ANYWHERE {
            text.replace(&spelling, REDACTED)
        } else {
            replace_word(&text, &spelling)
        };
    }
    text
}

fn replace_word(text: &str, word: &str) -> String {
    let is_in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut scrubbed = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(is_in_a_word) && !text[end..].starts_with(is_in_a_word) {
            scrubbed += &text[copied..start];
            scrubbed += REDACTED;
            copied = end;
        }
    }
    scrubbed + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_however_it_is_printed() {
        let text = r#"-c read {"read_at": 1, "problem": "pass\"word1 or pass\"word12"} pass"word1"#;
        assert_eq!(
            scrub(text, &["read", "pass\"word1", "pass\"word12"]),
            r#"-c [redacted] {"read_at": 1, "problem": "[redacted] or [redacted]"} [redacted]"#
        );
    }
}

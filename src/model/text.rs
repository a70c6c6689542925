//! Small helpers for text: making it safe to print, wording messages, and matching patterns.

use std::borrow::Cow;
use std::error::Error;

use aws_lc_rs::digest::{SHA256, digest};
use data_encoding::HEXLOWER;
use jiff::Timestamp;
use wildmatch::WildMatch;

/// The most characters that [`excerpt`] keeps.
const LONGEST_EXCERPT: usize = 240;

/// How alike two words must be, from 0 to 1, for [`did_you_mean`] to suggest one for the other.
const SIMILARITY_THRESHOLD: f64 = 0.8;

/// Makes text from a device safe to print on one line of a terminal.
///
/// Line breaks and tabs become spaces. Characters that could move the cursor, change colours or
/// reorder the text after them are written as escapes.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.push(' '),
            _ if c.is_control() || changes_text_direction(c) => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

/// Whether this is one of Unicode's bidirectional embeddings, overrides or isolates.
fn changes_text_direction(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of a long text, on one line, for quoting a device in a message.
pub fn excerpt(text: &str) -> String {
    // No more words than that can fit, so the rest of a huge text is never copied.
    let words: Vec<&str> = text.split_whitespace().take(LONGEST_EXCERPT).collect();
    let line = words.join(" ");
    match line.char_indices().nth(LONGEST_EXCERPT) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}

/// A number with its noun in the singular or plural: "1 fan", "2 fans", "2 supplies", "2 trays".
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        return format!("1 {noun}");
    }
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e']) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

/// A number of bytes in a unit that suits it, as in "12.4 GiB".
pub fn size_in_words(bytes: u64) -> String {
    for (unit, shift) in [("GiB", 30), ("MiB", 20), ("KiB", 10)] {
        if bytes >> shift > 0 {
            return format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64);
        }
    }
    count(bytes as usize, "byte")
}

/// Joins items with commas.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// A key that sorts names as people do: `rack-2` comes before `rack-10`, and case is ignored.
pub fn natural_key(name: &str) -> Vec<(String, u64)> {
    let mut key = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let letters = rest.find(|c: char| c.is_ascii_digit());
        let (word, from_digits) = rest.split_at(letters.unwrap_or(rest.len()));
        let digits = from_digits.find(|c: char| !c.is_ascii_digit());
        let (number, after) = from_digits.split_at(digits.unwrap_or(from_digits.len()));
        key.push((word.to_lowercase(), number.parse().unwrap_or_default()));
        rest = after;
    }
    // `r01` and `r1` are different racks, and must not mingle.
    key.push((String::new(), 0));
    key.push((name.to_owned(), 0));
    key
}

/// The ending "; did you mean `x`?" for an error about a mistyped word.
///
/// It names the most similar candidate, and is empty if no candidate is similar enough.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let mut suggestion = String::new();
    let mut best_similarity = 0.0;
    for candidate in candidates {
        let similarity = strsim::jaro_winkler(&word, &candidate.to_lowercase());
        if similarity > SIMILARITY_THRESHOLD && similarity >= best_similarity {
            best_similarity = similarity;
            suggestion = format!("; did you mean `{candidate}`?");
        }
    }
    suggestion
}

/// Whether `text` fits a pattern, in which `*` stands for any text and `?` for any one character.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some(first_wildcard) = pattern.find(['*', '?']) else {
        return pattern == text;
    };
    // The cheap test of the prefix rules out most texts without compiling the pattern.
    text.starts_with(&pattern[..first_wildcard]) && WildMatch::new(pattern).matches(text)
}

/// Whether `text` fits any of the patterns. See [`glob`].
pub fn any_glob(patterns: &[impl AsRef<str>], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern.as_ref(), text))
}

/// An error's message followed by those of its causes. A cause that is already quoted is left out.
pub fn error_chain(error: &dyn Error) -> String {
    let mut text = error.to_string();
    let mut next_cause = error.source();
    while let Some(cause) = next_cause {
        let message = cause.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        next_cause = cause.source();
    }
    text
}

/// Writes a time to the minute, as in "2026-03-01 14:05 UTC".
pub fn format_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// The SHA-256 digest of some bytes, in hexadecimal, as `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

/// Does what `String::from_utf8_lossy` does, but several times faster when the text is valid.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

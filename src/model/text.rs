//! Small helpers for text that people read.

use wildmatch::WildMatch;

/// One line that cannot move the cursor, recolour the terminal or reorder what follows it.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.push(' '),
            _ if c.is_control() || reorders(c) => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

/// The start of what a device said, on one line.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 240;
    let line = text
        .split_whitespace()
        .take(LONGEST)
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}

/// "1 fan", "2 fans", "2 supplies".
pub fn count(n: usize, noun: &str) -> String {
    match (
        n,
        noun.strip_suffix('y')
            .filter(|stem| !stem.ends_with(['a', 'e'])),
    ) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ies"),
        (_, None) => format!("{n} {noun}s"),
    }
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// "; did you mean `x`?" for the candidate nearest to a mistyped word, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::jaro_winkler(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, nearest)| format!("; did you mean `{nearest}`?"))
        .unwrap_or_default()
}

/// Whether `text` fits a pattern with `*` and `?`.
pub fn glob(pattern: &str, text: &str) -> bool {
    match pattern.find(['*', '?']) {
        Some(wild) => text.starts_with(&pattern[..wild]) && WildMatch::new(pattern).matches(text),
        None => pattern == text,
    }
}

pub fn any_glob(patterns: &[&str], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, text))
}

/// An error with its causes, each said once.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// "2026-03-01 14:05 UTC".
pub fn minute(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// As `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER
        .encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes).as_ref())
}

/// As `String::from_utf8_lossy`, which is several times slower on text that is sound.
pub fn lossy(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}

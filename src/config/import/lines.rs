//! Splits the text of an INI-like file into the lines that say something.

/// The lines that are neither blank nor comments, trimmed, each after its number (from 1).
pub(super) fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

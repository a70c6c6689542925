//! Splits the line-based formats that several probes print.

use indexmap::IndexMap;

/// Reads lines of a key, a separator and a value. Of a repeated key, the last value counts.
///
/// Keys and values are trimmed, and double quotes round a value are removed.
pub fn pairs(text: &str, separator: char) -> IndexMap<&str, &str> {
    let mut pairs = IndexMap::new();
    for line in text.lines() {
        if let Some((key, value)) = line.split_once(separator) {
            pairs.insert(key.trim(), value.trim().trim_matches('"'));
        }
    }
    pairs
}

/// Reads the `path:content` lines of `grep -H .`, which probes use to print many sysfs files.
///
/// Only paths that start with `prefix` are kept, and the prefix is removed from them.
pub fn files<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.lines()
        .filter_map(move |line| split_path_and_content(line.strip_prefix(prefix)?))
}

/// The first line of one file in the output of `grep -H .`.
pub fn file_content<'a>(text: &'a str, wanted_path: &str) -> Option<&'a str> {
    let (_, content) = files(text, "").find(|(path, _)| *path == wanted_path)?;
    Some(content)
}

/// Splits at the first colon that is not part of a PCI address, as in `0000:19:00.0/vendor:0x10de`.
fn split_path_and_content(line: &str) -> Option<(&str, &str)> {
    for (colon, _) in line.match_indices(':') {
        let path = &line[..colon];
        let last_segment = path.rsplit('/').next().unwrap_or_default();
        let is_inside_address = last_segment
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b':');
        if !is_inside_address {
            return Some((path, line[colon + 1..].trim()));
        }
    }
    None
}

//! Expands Ansible's host patterns, such as `node[01:05]:2222`.

use std::net::Ipv6Addr;
use std::num::NonZeroUsize;

use crate::model::range::{self, MOST_NAMES};

/// The limit on ranges in one pattern, which bounds the recursion of [`expand`].
const MOST_RANGES: usize = 8;

/// Splits `host:2222` into the host's pattern and the port. The end of an IPv6 address is no port.
pub(super) fn split_port(pattern: &str) -> (&str, Option<&str>) {
    if let Some((host, port)) = pattern.rsplit_once(':')
        && port.parse::<u16>().is_ok()
        && host.parse::<Ipv6Addr>().is_err()
        && !host.ends_with(':')
    {
        return (host, Some(port));
    }
    (pattern, None)
}

/// The names that a pattern stands for. Its ranges are written `[01:05]`, `[a:f]` or, with a step,
/// `[1:9:2]`.
pub(super) fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let Some((prefix, after_bracket)) = pattern.split_once('[') else {
        return Ok(vec![pattern.into()]);
    };
    let Some((range, rest)) = after_bracket.split_once(']') else {
        return Ok(vec![pattern.into()]);
    };
    let malformed = || format!("`[{range}]` is not a range; write it as in `[01:05]`");
    let range = HostRange::parse(range).ok_or_else(malformed)?;
    if rest.matches('[').count() >= MOST_RANGES {
        return Err(malformed());
    }
    let suffixes = expand(rest)?;
    if range.values.len().saturating_mul(suffixes.len()) > MOST_NAMES {
        return Err(format!(
            "`{pattern}` stands for more than {MOST_NAMES} hosts; check its bounds"
        ));
    }

    let mut names = Vec::new();
    for value in range.values.iter().step_by(range.step.get()) {
        for suffix in &suffixes {
            names.push(format!("{prefix}{value}{suffix}"));
        }
    }
    Ok(names)
}

/// What is between one pair of brackets.
struct HostRange {
    /// Every value from the first to the last, before the step is applied.
    values: Vec<String>,
    step: NonZeroUsize,
}

impl HostRange {
    fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split(':').collect();
        let (first, last, step) = match parts[..] {
            [first, last] => (first, last, NonZeroUsize::MIN),
            [first, last, step] => (first, last, step.parse().ok()?),
            _ => return None,
        };
        let values = letters(first, last).or_else(|| numbers(first, last))?;
        Some(Self { values, step })
    }
}

fn letters(first: &str, last: &str) -> Option<Vec<String>> {
    let first: char = first.parse().ok()?;
    let last: char = last.parse().ok()?;
    if !first.is_ascii_alphabetic() || !last.is_ascii_alphabetic() || first > last {
        return None;
    }
    Some((first..=last).map(String::from).collect())
}

/// Leading zeros are kept. A range with no start, as in `[:5]`, starts at 0.
fn numbers(first: &str, last: &str) -> Option<Vec<String>> {
    let first = if first.is_empty() { "0" } else { first };
    range::expand(&format!("[{first}-{last}]")).ok()
}

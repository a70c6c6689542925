//! Expands ranges such as `a-n[01-04,07]` into names, and folds names back into ranges.
//!
//! Expansion keeps the written order and any duplicates, because an inventory pairs names with
//! addresses by position. The existing host-list crates sort and merge, which would mispair them.

use indexmap::IndexMap;

/// The most names that a range may give: ten times the largest fleet that bringup is meant for.
pub const MOST_NAMES: usize = 100_000;

/// The longest pattern that is accepted, in bytes.
const LONGEST_PATTERN: usize = 4096;

/// Every text that `pattern` stands for. Brackets round an IPv6 address stay as they are.
///
/// With several brackets, the last one varies fastest: `r[1-2]n[1-2]` starts `r1n1`, `r1n2`.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(format!(
            "a range may be at most {LONGEST_PATTERN} characters long; split it"
        ));
    }
    // Each pair of brackets makes the prefixes longer, and multiplies their number.
    let mut prefixes = vec![String::new()];
    let mut rest = pattern;
    while let Some((literal, from_bracket)) = rest.split_once('[') {
        let Some((inside, after_bracket)) = from_bracket.split_once(']') else {
            return Err(format!("`{pattern}` opens a `[` that it never closes"));
        };
        let alternatives = expand_brackets(inside)?;
        if prefixes.len().saturating_mul(alternatives.len()) > MOST_NAMES {
            return Err(too_many(pattern));
        }
        let mut longer_prefixes = Vec::new();
        for prefix in &prefixes {
            for alternative in &alternatives {
                longer_prefixes.push(format!("{prefix}{literal}{alternative}"));
            }
        }
        prefixes = longer_prefixes;
        rest = after_bracket;
    }
    Ok(prefixes.into_iter().map(|prefix| prefix + rest).collect())
}

/// Expands each pattern in turn, into one list.
pub fn expand_all<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for pattern in patterns {
        names.extend(expand(pattern)?);
        if names.len() > MOST_NAMES {
            return Err(too_many(pattern));
        }
    }
    Ok(names)
}

fn too_many(pattern: &str) -> String {
    format!("`{pattern}` stands for more than {MOST_NAMES} names; check its bounds")
}

/// Expands the text between one pair of brackets, such as `01-04,07`. A range may count down.
fn expand_brackets(inside: &str) -> Result<Vec<String>, String> {
    let is_ipv6_address = inside.matches(':').count() >= 2;
    if is_ipv6_address {
        return Ok(vec![format!("[{inside}]")]);
    }

    let mut numbers = Vec::new();
    for item in inside.split(',') {
        let (first_digits, last_digits) = item.split_once('-').unwrap_or((item, item));
        let first_digits = first_digits.trim();
        let last_digits = last_digits.trim();
        let (Some(first), Some(last)) = (parse_digits(first_digits), parse_digits(last_digits))
        else {
            return Err(format!(
                "`[{inside}]` is not a range; write numbers, as in `[01-04,07]`"
            ));
        };
        let room = MOST_NAMES - numbers.len();
        if first.abs_diff(last) >= room as u64 {
            return Err(too_many(&format!("[{inside}]")));
        }
        // The lower bound, as it is written, sets the padding.
        if first <= last {
            numbers.extend((first..=last).map(|number| padded_like(number, first_digits)));
        } else {
            let descending = (last..=first).rev();
            numbers.extend(descending.map(|number| padded_like(number, last_digits)));
        }
    }
    Ok(numbers)
}

/// Parses a number that is only digits. `str::parse` alone would also accept a `+`.
fn parse_digits(digits: &str) -> Option<u64> {
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

/// Writes a number with leading zeros, to at least the width of `example`.
fn padded_like(number: u64, example: &str) -> String {
    format!("{number:0width$}", width = example.len())
}

/// Splits a list such as `a-n[01,03],rack-b` at the commas that are outside brackets.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    let is_separator = move |c| {
        match c {
            '[' => is_in_brackets = true,
            ']' => is_in_brackets = false,
            _ => {}
        }
        c == ',' && !is_in_brackets
    };
    list.split(is_separator)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// Writes names compactly, as in `a-c[01-03,07],spare`, in a form that bringup accepts as targets.
///
/// Names that differ only in their last number are grouped, at the place of the first of them.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut groups: IndexMap<Group, Vec<WrittenNumber>> = IndexMap::new();
    for name in names {
        let (group, number) = split_at_last_number(name.as_ref());
        let numbers = groups.entry(group).or_default();
        if let Some(number) = number {
            numbers.push(number);
        }
    }
    let folded: Vec<String> = groups
        .into_iter()
        .map(|(group, numbers)| fold_group(group, numbers))
        .collect();
    folded.join(",")
}

/// What the names that fold together have in common.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    /// The text before and after their last number.
    Numbered { prefix: String, suffix: String },
    /// The whole of a name that has no number, or one too large to count with.
    Unnumbered(String),
}

/// A number in a name, with the digits that it was written in, such as 7 and `07`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WrittenNumber {
    value: u64,
    digits: String,
}

fn split_at_last_number(name: &str) -> (Group, Option<WrittenNumber>) {
    let without_suffix = name.trim_end_matches(|c: char| !c.is_ascii_digit());
    let prefix = without_suffix.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &without_suffix[prefix.len()..];
    let Some(value) = parse_digits(digits) else {
        return (Group::Unnumbered(name.into()), None);
    };
    let group = Group::Numbered {
        prefix: prefix.into(),
        suffix: name[without_suffix.len()..].into(),
    };
    let number = WrittenNumber {
        value,
        digits: digits.into(),
    };
    (group, Some(number))
}

fn fold_group(group: Group, mut numbers: Vec<WrittenNumber>) -> String {
    let (prefix, suffix) = match group {
        Group::Unnumbered(name) => return name,
        Group::Numbered { prefix, suffix } => (prefix, suffix),
    };
    numbers.sort();
    numbers.dedup();
    if let [only] = numbers.as_slice() {
        return format!("{prefix}{}{suffix}", only.digits);
    }
    let runs: Vec<String> = numbers.chunk_by(are_consecutive).map(fold_run).collect();
    format!("{prefix}[{}]{suffix}", runs.join(","))
}

/// Whether `next` is one more than `previous` and has the same padding, so that a range gives both.
fn are_consecutive(previous: &WrittenNumber, next: &WrittenNumber) -> bool {
    next.value - previous.value == 1 && next.digits == padded_like(next.value, &previous.digits)
}

/// Writes one or more consecutive numbers, as `07` or `01-03`.
fn fold_run(run: &[WrittenNumber]) -> String {
    match run {
        [first, .., last] => format!("{}-{}", first.digits, last.digits),
        _ => run[0].digits.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn expansion_keeps_written_order_and_padding() {
        assert_eq!(expand("n[09-10,01]").unwrap(), ["n09", "n10", "n01"]);
        assert_eq!(expand("n[3-1]").unwrap(), ["n3", "n2", "n1"]);
        assert_eq!(
            expand("r[1-2]n[1-2]").unwrap(),
            ["r1n1", "r1n2", "r2n1", "r2n2"]
        );
        assert_eq!(
            expand("[2001:db8::1]:[80-81]").unwrap(),
            ["[2001:db8::1]:80", "[2001:db8::1]:81"]
        );
    }

    #[test]
    fn bad_and_huge_ranges_are_refused() {
        for pattern in [
            "n[1-",
            "n[a-c]",
            "n[]",
            "n[1:4]",
            "n[0-99999999999]",
            "n[0-999][0-999]",
        ] {
            assert!(expand(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn folding_joins_runs() {
        assert_eq!(
            fold(["a-c01", "a-c02", "a-c03", "a-c07", "spare", "a-s1"]),
            "a-c[01-03,07],spare,a-s1"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn folded_names_expand_to_themselves(
            names in prop::collection::btree_set("[ab]-?[0-9]{0,2}x?", 1..40),
        ) {
            let folded = fold(&names);
            let back: BTreeSet<_> = split_list(&folded)
                .flat_map(|item| expand(item).unwrap())
                .collect();
            prop_assert_eq!(back, names);
        }

        #[test]
        fn expansion_is_bounded(pattern in r"[a\[\]0-9,:é-]{0,16}") {
            if let Ok(names) = expand(&pattern) {
                prop_assert!((1..=MOST_NAMES).contains(&names.len()));
            }
        }
    }
}

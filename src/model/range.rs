//! Ranges such as `a-n[01-04,07]`, both ways.
//!
//! Expansion keeps the written order and the duplicates, because an inventory pairs names with
//! addresses by position. The host-list crates sort and merge, which would cross them.

use indexmap::IndexMap;

/// Ten times the largest fleet that bringup is meant for.
pub const MOST_NAMES: usize = 100_000;
const LONGEST_PATTERN: usize = 4096;

/// Every text that `pattern` stands for. Brackets round an IPv6 address stay as they are.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(format!(
            "a range may be at most {LONGEST_PATTERN} characters long; split it"
        ));
    }
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('[') {
        let (inside, after) = after
            .split_once(']')
            .ok_or_else(|| format!("`{pattern}` opens a `[` that it never closes"))?;
        let parts = if inside.matches(':').count() >= 2 {
            vec![format!("[{inside}]")]
        } else {
            numbers(inside)?
        };
        if names.len().saturating_mul(parts.len()) > MOST_NAMES {
            return Err(too_many(pattern));
        }
        names = names
            .iter()
            .flat_map(|head| {
                parts
                    .iter()
                    .map(move |part| format!("{head}{before}{part}"))
            })
            .collect();
        rest = after;
    }
    Ok(names.into_iter().map(|head| head + rest).collect())
}

/// Those of each pattern, in order.
pub fn expand_all<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>, String> {
    patterns
        .into_iter()
        .try_fold(Vec::new(), |mut all, pattern| {
            all.extend(expand(pattern)?);
            if all.len() > MOST_NAMES {
                Err(too_many(pattern))
            } else {
                Ok(all)
            }
        })
}

fn too_many(pattern: &str) -> String {
    format!("`{pattern}` stands for more than {MOST_NAMES} names; check its bounds")
}

fn numbers(list: &str) -> Result<Vec<String>, String> {
    let mut all = Vec::new();
    for item in list.split(',').map(str::trim) {
        let (first, last) = item
            .split_once('-')
            .map_or((item, item), |(a, b)| (a.trim(), b.trim()));
        let (Some(from), Some(to)) = (number(first), number(last)) else {
            return Err(format!(
                "`[{list}]` is not a range; write numbers, as in `[01-04,07]`"
            ));
        };
        if from.abs_diff(to) >= (MOST_NAMES - all.len()) as u64 {
            return Err(too_many(&format!("[{list}]")));
        }
        let width = if from <= to { first.len() } else { last.len() };
        let steps =
            (0..=from.abs_diff(to)).map(|step| if from <= to { from + step } else { from - step });
        all.extend(steps.map(|n| format!("{n:0width$}")));
    }
    Ok(all)
}

fn number(digits: &str) -> Option<u64> {
    digits
        .bytes()
        .all(|b| b.is_ascii_digit())
        .then(|| digits.parse().ok())?
}

/// Splits `a-n[01,03],rack-b` at the commas outside brackets.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    list.split(move |c| {
        inside = (inside || c == '[') && c != ']';
        c == ',' && !inside
    })
    .map(str::trim)
    .filter(|item| !item.is_empty())
}

/// The shortest way we know to write `names`, such that bringup accepts it back as targets.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut families: IndexMap<(String, String), Vec<(u64, String)>> = IndexMap::new();
    for name in names {
        let name = name.as_ref();
        let end = name.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
        let start = name[..end]
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .len();
        let digits = &name[start..end];
        match number(digits) {
            Some(n) => families
                .entry((name[..start].into(), name[end..].into()))
                .or_default()
                .push((n, digits.into())),
            None => _ = families.entry((name.into(), "\0".into())).or_default(),
        }
    }
    let folded = families.into_iter().map(|((head, tail), mut members)| {
        members.sort();
        members.dedup();
        match members.as_slice() {
            [] => head,
            [(_, only)] => format!("{head}{only}{tail}"),
            _ => format!("{head}[{}]{tail}", runs(&members)),
        }
    });
    folded.collect::<Vec<_>>().join(",")
}

fn runs(members: &[(u64, String)]) -> String {
    let follows = |(a, written): &(u64, String), (b, next): &(u64, String)| {
        b - a == 1 && *next == format!("{b:0width$}", width = written.len())
    };
    let runs = members.chunk_by(follows).map(|run| match run {
        [(_, first), .., (_, last)] => format!("{first}-{last}"),
        _ => run[0].1.clone(),
    });
    runs.collect::<Vec<_>>().join(",")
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
        fn folded_names_expand_to_themselves(names in prop::collection::btree_set("[ab]-?[0-9]{0,2}x?", 1..40)) {
            let folded = fold(&names);
            let back: BTreeSet<_> = split_list(&folded).flat_map(|item| expand(item).unwrap()).collect();
            prop_assert_eq!(back, names);
        }

        #[test]
        fn expansion_is_bounded(pattern in r"[a\[\]0-9,:é-]{0,16}") {
            prop_assert!(expand(&pattern).map_or(true, |names| (1..=MOST_NAMES).contains(&names.len())));
        }
    }
}

//! A pinned value: exact text, a glob, a bound, or a list of those.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use super::yaml::TextOr;
use crate::model::text::glob;
use crate::model::units::Comparison;
use crate::model::version;

#[derive(Clone, Debug)]
pub struct Pin {
    /// Any one of these will do.
    choices: Vec<String>,
}

impl Pin {
    pub fn new(choices: Vec<String>) -> Result<Self, String> {
        let choices: Vec<String> = choices.iter().map(|choice| choice.trim().into()).collect();
        if choices.is_empty() || choices.iter().any(String::is_empty) {
            return Err("an empty pin allows nothing; give a value or remove the key".into());
        }
        for choice in &choices {
            if choice.starts_with(['“', '”', '‘', '’']) {
                return Err(format!(
                    "{choice} is in curly quotes, which YAML takes for text; use straight ones"
                ));
            }
            let is_comparison = Comparison::split(choice).is_some()
                || choice.starts_with("==")
                || choice.starts_with("!=");
            if is_comparison && bounds(choice).is_none() {
                return Err(format!(
                    "`{choice}` is not a bound; write it as in \">= 580.65\" or \">= 580, < 590\""
                ));
            }
        }
        Ok(Self { choices })
    }

    /// None where the answer hangs on a bound that `value` cannot be ordered against.
    pub fn allows(&self, value: &str) -> Option<bool> {
        let value = value.trim();
        let answers = self.choices.iter().map(|choice| match bounds(choice) {
            Some(_) if !value.contains(|c: char| c.is_ascii_digit()) => None,
            Some(bounds) => bounds
                .into_iter()
                .try_fold(true, |all, (comparison, bound)| {
                    Some(all && comparison.holds(version::compare(value, bound)?))
                }),
            None => Some(glob(choice, value)),
        });
        answers.reduce(|a, b| {
            if a == Some(true) || b == Some(true) {
                Some(true)
            } else {
                a.and(b)
            }
        })?
    }

    pub fn choices(&self) -> &[String] {
        &self.choices
    }
}

/// The parts of `>= 580, < 590`.
pub fn bounds(text: &str) -> Option<Vec<(Comparison, &str)>> {
    let is_version = |bound: &str| {
        bound.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !bound.contains(['*', '?', '<', '>', '='])
    };
    text.split(',')
        .map(|part| Comparison::split(part).filter(|(_, bound)| is_version(bound)))
        .collect()
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.choices.join(" or "))
    }
}

impl<'de> Deserialize<'de> for Pin {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::new(TextOr::<Vec<String>>::deserialize(input)?.into_list()).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(choices: &[&str]) -> Pin {
        Pin::new(choices.iter().map(ToString::to_string).collect()).unwrap()
    }

    #[test]
    fn each_form_allows_what_it_says() {
        assert_eq!(pin(&["1.10"]).allows("1.1"), Some(false));
        assert_eq!(pin(&["6.8.0-*"]).allows("6.8.0-45-generic"), Some(true));
        assert_eq!(pin(&["1.0", "1.3"]).allows("1.3 "), Some(true));
        assert_eq!(pin(&[">= 580.65"]).allows("580.105.08"), Some(true));
        assert_eq!(pin(&[">= 580, < 590"]).allows("590.48.01"), Some(false));
    }

    #[test]
    fn a_bound_says_nothing_of_what_it_cannot_order() {
        assert_eq!(pin(&["< 590"]).allows(""), None);
        assert_eq!(pin(&[">= 2.0", "x"]).allows("buildbrain-7"), None);
    }

    #[test]
    fn malformed_pins_are_refused() {
        for text in [">=", "== 1", "!= 1", ">= 5.*", ">= 1, 2", "“1.0”", " "] {
            assert!(Pin::new(vec![text.into()]).is_err(), "{text}");
        }
    }
}

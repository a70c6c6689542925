//! Turns the YAML library's errors into messages that say what to do.

use serde_saphyr::granit_parser::ErrorKind as SyntaxError;
use serde_saphyr::{Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter};

use crate::model::text::{did_you_mean, list};

/// An unquoted `>= 580` is the usual cause of an error in a block scalar, since `>` starts one.
const QUOTE_THE_BOUND: &str =
    "YAML reads a leading `>` or `|` as a block of text; put a bound in quotes, as in \">= 580\"";

/// What is wrong and what to do about it, without the position.
pub(super) fn explain(error: &Error) -> String {
    let error = error.original_error();
    match error {
        // The message comes from one of our own `Deserialize` implementations, and has its remedy.
        Error::Message { msg, .. } => msg.clone(),
        Error::SerdeUnknownField {
            field, expected, ..
        } => format!("unknown key `{field}`{}", suggestion(field, expected)),
        Error::SerdeUnknownVariant {
            variant, expected, ..
        } => format!("unknown value `{variant}`{}", suggestion(variant, expected)),
        Error::SerdeMissingField { field, .. } => format!("`{field}` is missing here; add it"),
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("`{key}` is given twice; keep one")
        }
        // The library identifies the type that it wanted by the type's name in Rust.
        Error::InvalidScalar { ty: "u32", .. } => "write a whole number here".into(),
        Error::Budget { .. }
        | Error::AliasReplayCounterOverflow { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            "this file has too many values once its aliases are expanded; use `defaults`, or \
             split the file"
                .into()
        }
        Error::FoldedBlockScalarMustIndentContent { .. } => QUOTE_THE_BOUND.into(),
        Error::UnknownAnchor { .. } => {
            "this alias refers to no anchor; if it is a glob that starts with `*`, put it in quotes"
                .into()
        }
        Error::ExternalMessage { source, .. } => match source.as_ref() {
            ExternalMessageSource::Parser(cause) => explain_syntax(cause.kind(), error),
            _ => with_general_remedy(error),
        },
        _ => with_general_remedy(error),
    }
}

/// Explains an error in the syntax of the document, as opposed to its keys and values.
fn explain_syntax(kind: &SyntaxError, error: &Error) -> String {
    match kind {
        SyntaxError::RecursionLimitExceeded => {
            "this is nested too deeply; look for a bracket that never closes".into()
        }
        SyntaxError::ZeroBlockScalarIndent
        | SyntaxError::InvalidBlockScalarHeader
        | SyntaxError::TabAtBlockScalarStart
        | SyntaxError::InvalidBlockScalarIndent => QUOTE_THE_BOUND.into(),
        _ => with_general_remedy(error),
    }
}

/// The library's own words, followed by the usual causes.
fn with_general_remedy(error: &Error) -> String {
    let message = UserMessageFormatter.format_message(error);
    format!("{message}; check the value, its quotes and the indentation (spaces, not tabs)")
}

/// The end of a message about an unknown word: the nearest valid word, or else all of them.
fn suggestion(unknown: &str, valid: &[&str]) -> String {
    let hint = did_you_mean(unknown, valid.iter().copied());
    if hint.is_empty() {
        return format!("; use one of: {}", list(valid));
    }
    hint
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::de::IgnoredAny;

    use crate::config::source::Source;
    use crate::config::yaml::parse;

    #[test]
    fn common_slips_get_their_own_remedy() {
        let unclosed_brackets = format!("a: {}", "[".repeat(5000));
        let cases = [
            ("a: >= 580\n", "put a bound in quotes"),
            ("a: *glob\n", "a glob that starts with `*`"),
            ("a: 1\na: 2\n", "`a` is given twice"),
            ("a: 'open\n", "check the value, its quotes"),
            (unclosed_brackets.as_str(), "nested too deeply"),
        ];
        for (text, remedy) in cases {
            let parsed =
                parse::<BTreeMap<String, IgnoredAny>>(&Source::from_text("test.yaml", text));
            let message = parsed.unwrap_err().to_string();
            assert!(message.contains(remedy), "{message}");
        }
    }

    #[test]
    fn a_word_in_place_of_a_number_asks_for_a_number() {
        let parsed = parse::<BTreeMap<String, u32>>(&Source::from_text("test.yaml", "a: many\n"));
        let message = parsed.unwrap_err().to_string();
        assert!(message.starts_with("test.yaml:1:4: write a whole number"));
    }
}

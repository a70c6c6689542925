//! Quotes text for a POSIX shell.

/// The punctuation that needs no quoting.
const SAFE_PUNCTUATION: &str = "_-+./:,@%^=";

/// Writes text so that a shell reads it as one word. Quotes are added only if they are needed.
pub fn quote(word: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || SAFE_PUNCTUATION.contains(c);
    if !word.is_empty() && word.chars().all(is_safe) {
        return word.into();
    }
    // A single quote cannot appear inside single quotes, so close them, escape it, and reopen them.
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Quotes each word, and joins them with spaces into a command line.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<String> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn words_come_back_as_they_were(words in prop::collection::vec("[ -~\n]{0,9}", 0..4)) {
            prop_assert_eq!(shlex::split(&super::join(&words)), Some(words));
        }
    }
}

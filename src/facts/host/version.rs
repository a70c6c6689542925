//! The version of a piece of software, which a baseline may pin in more than one spelling.

/// A version as findings show it, with its other spellings.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    /// The spelling that findings show, such as `Ubuntu 24.04.1 LTS`.
    pub shown: String,
    /// Other spellings that also satisfy a pin, such as `ubuntu 24.04`.
    pub aliases: Vec<String>,
}

impl Version {
    /// A version with one other spelling.
    pub(super) fn with_alias(shown: &str, alias: &str) -> Self {
        Self {
            shown: shown.into(),
            aliases: vec![alias.into()],
        }
    }
}

impl<T: Into<String>> From<T> for Version {
    fn from(shown: T) -> Self {
        Self {
            shown: shown.into(),
            aliases: Vec::new(),
        }
    }
}

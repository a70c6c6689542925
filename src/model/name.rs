//! Names of racks, groups and devices, and the roles that devices play.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST: usize = 100;

/// Safe as a file name and as a shell word, and never the selector `all`.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// A stage is never a target, so it may be called `all`.
    pub fn of_stage(text: String) -> Result<Self, String> {
        if text == "all" {
            Ok(Self(text))
        } else {
            text.try_into()
        }
    }

    /// For a file that stands in a device's place. It is only ever shown.
    pub fn of_file(path: &std::path::Path) -> Self {
        Self(super::text::printable(&path.to_string_lossy()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if text == "all" {
            Err(
                "`all` selects every device, so nothing may be named that; choose another name"
                    .into(),
            )
        } else if text.len() <= LONGEST
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(allowed)
        {
            Ok(Self(text))
        } else {
            Err(format!(
                "{text:?} is not a usable name: use up to {LONGEST} letters, digits, `.`, `_` or `-`, \
                 starting with a letter or digit"
            ))
        }
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Compute,
    NvlinkSwitch,
    PowerShelf,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compute => "compute",
            Self::NvlinkSwitch => "nvlink-switch",
            Self::PowerShelf => "power-shelf",
        })
    }
}

//! The names of racks, groups, devices and stages, and the roles that devices have.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::printable;

/// The most characters that a name may have.
const LONGEST: usize = 100;

/// The target that selects every device.
const ALL: &str = "all";

/// The name of a rack, a group or a device: letters, digits, `.`, `_` and `-`, and not `all`.
// This makes it safe to use as a file name and as a shell word. The doc comment above is also the
// description in the JSON schemas.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// The name of a playbook's stage. A stage is never a target, so it may be called `all`.
    pub fn of_stage(text: String) -> Result<Self, String> {
        if text == ALL {
            return Ok(Self(text));
        }
        Self::try_from(text)
    }

    /// A name for a file that `inspect` judges in place of a device.
    ///
    /// It is not validated, so it must only be shown, and never stored or used in a path.
    pub fn of_file(path: &Path) -> Self {
        Self(printable(&path.to_string_lossy()))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == ALL {
            return Err(format!(
                "`{ALL}` selects every device, so nothing may be named that; choose another name"
            ));
        }
        if !is_well_formed(&text) {
            return Err(format!(
                "{text:?} is not a usable name: use up to {LONGEST} letters, digits, \
                 `.`, `_` or `-`, starting with a letter or digit"
            ));
        }
        Ok(Self(text))
    }
}

fn is_well_formed(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    text.len() <= LONGEST
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_allowed)
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::try_from(text.to_owned())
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

// What a device does in its rack. These are plain comments, because doc comments here would change
// the JSON schemas that bringup prints.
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
    // A server, or a compute tray of a rack-scale system.
    #[default]
    Compute,
    // A tray of NVLink switches, which has a BMC and runs NVOS.
    NvlinkSwitch,
    // A shelf of power supplies that feeds the rack's bus bar. It has a BMC but no host.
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

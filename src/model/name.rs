//! The names of racks, groups, devices and stages, and the roles that devices have.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{printable, sha256};

/// The most characters that a name may have.
const LONGEST: usize = 100;

/// The most characters in one label of a host name.
const LONGEST_LABEL: usize = 63;
const ALIAS_HASH_LENGTH: usize = 10;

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

    /// The name as one label of a host name, for programs that take nothing else.
    ///
    /// A name of lower-case letters, digits and hyphens stands for itself. Any other is rewritten,
    /// and ends in a part of its hash, so that `n1.a`, `n1_a` and `n1-a` stay apart.
    pub fn host_alias(&self) -> String {
        let is_kept = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        // A name that starts with a digit may be taken for an address.
        let is_label = self.0.len() <= LONGEST_LABEL
            && self.0.starts_with(|c: char| c.is_ascii_lowercase())
            && self.0.chars().all(is_kept);
        if is_label && self.0 != "localhost" {
            return self.0.clone();
        }
        let mut stem = self.0.to_ascii_lowercase().replace(|c| !is_kept(c), "-");
        if !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
            stem.insert(0, 'n');
        }
        stem.truncate(LONGEST_LABEL - ALIAS_HASH_LENGTH - 1);
        let hash = sha256(self.0.as_bytes());
        format!("{stem}-{}", &hash[..ALIAS_HASH_LENGTH])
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
    // A power distribution unit, which brings one of the building's feeds to a rack's servers.
    Pdu,
    // A coolant distribution unit, which pumps coolant through one or more racks.
    Cdu,
}

impl Role {
    /// Whether the device feeds or cools racks on the building's behalf. bringup only ever reads
    /// such a device, because machines that are not in the inventory may depend on it.
    pub fn is_facility_equipment(self) -> bool {
        match self {
            Self::Pdu | Self::Cdu => true,
            Self::Compute | Self::NvlinkSwitch | Self::PowerShelf => false,
        }
    }

    /// Whether the device is plugged into one of the building's feeds, which the inventory may name.
    pub fn is_on_a_feed(self) -> bool {
        match self {
            Self::Pdu | Self::PowerShelf => true,
            Self::Compute | Self::NvlinkSwitch | Self::Cdu => false,
        }
    }

    /// Whether the device runs an operating system, which can be powered on and logged in to.
    pub fn has_host(self) -> bool {
        match self {
            Self::Compute | Self::NvlinkSwitch => true,
            Self::PowerShelf | Self::Pdu | Self::Cdu => false,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compute => "compute",
            Self::NvlinkSwitch => "nvlink-switch",
            Self::PowerShelf => "power-shelf",
            Self::Pdu => "pdu",
            Self::Cdu => "cdu",
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Name;

    fn alias(name: &str) -> String {
        Name(name.into()).host_alias()
    }

    #[test]
    fn a_plain_name_is_its_own_alias() {
        assert_eq!(alias("a-n01"), "a-n01");
        assert_ne!(alias("localhost"), "localhost");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn aliases_are_labels_and_differ(
            stem in "[aA1]{1,70}",
            first in "[aA1._-]{0,3}",
            second in "[aA1._-]{0,3}",
        ) {
            let label = regex::Regex::new("^[a-z][a-z0-9-]{0,62}$").unwrap();
            let aliases = [&first, &second].map(|end| alias(&format!("{stem}{end}")));
            prop_assert!(label.is_match(&aliases[0]), "{aliases:?}");
            prop_assert_eq!(aliases[0] == aliases[1], first == second);
        }
    }
}

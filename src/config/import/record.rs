//! One device as a list describes it: text for each field, with the place that the text came from.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize};

use crate::config::lint_check::LintCheck;
use crate::config::problem::Place;
use crate::model::name::Role;

/// Something that a list can say about a device. It prints as `--column` spells it: `bmc-address`.
// The variants that `--column` accepts have no doc comments, which clap would add to the help.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Field {
    Name,
    Rack,
    Role,
    Serial,
    Unit,
    Height,
    Model,
    Description,
    Groups,
    Mac,
    BmcMac,
    BmcAddress,
    BmcUser,
    BmcPassword,
    SshAddress,
    SshPort,
    SshUser,
    SshPassword,
    Feed,
    /// An inventory's `bmc.system`, which tells apart the hosts that share a BMC.
    #[value(skip)]
    BmcSystem,
    /// The number of GPUs, which Slurm and Ansible may give.
    #[value(skip)]
    Gpus,
}

impl Field {
    /// Whether the field is a password, which must never be printed.
    pub fn is_secret(self) -> bool {
        matches!(self, Self::BmcPassword | Self::SshPassword)
    }

    /// The id of the problem that reports a malformed value of this field.
    pub fn malformed_check(self) -> LintCheck {
        LintCheck::Malformed(self.to_string())
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A piece of text from the file, and where it was found.
#[derive(Clone)]
pub(super) struct FieldValue {
    pub text: String,
    pub place: Place,
}

/// The rack of the devices that neither the file nor `--rack` puts in one.
pub(super) const NO_RACK: &str = "unracked";

/// One device, as text that may still be wrong. It has no `Debug`, because it holds passwords.
#[derive(Clone, Default)]
pub struct DeviceRecord {
    /// Where the device is listed.
    pub place: Place,
    /// Every field that has a value, except for the groups and the descriptions.
    pub(super) values: BTreeMap<Field, FieldValue>,
    /// The groups that the device is in.
    pub groups: Vec<String>,
    /// The racks that a CDU cools, if the list has it under several.
    pub(super) serves: Vec<String>,
    /// What else the list says about the kind of device, such as its type or its maker. This is
    /// free text that may hold anything, so it is never shown or stored.
    pub(super) descriptions: Vec<String>,
    /// The titles that the device is listed under: its worksheet, section or Ansible groups.
    pub(super) titles: Vec<String>,
    /// Whether Slurm gives the device processors or memory to run jobs with.
    pub(super) runs_jobs: bool,
    /// Whether its name was made up, because the list gives none.
    pub(super) has_invented_name: bool,
}

impl DeviceRecord {
    /// An empty record for the device that is listed at `place`.
    pub fn at(place: Place) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    /// The text of a field.
    pub fn get(&self, field: Field) -> Option<&str> {
        self.values.get(&field).map(|value| value.text.as_str())
    }

    /// The device's name, or words that can stand in for it in a message.
    pub fn name(&self) -> &str {
        self.get(Field::Name).unwrap_or("a device with no name")
    }

    /// The device's role. Until a record has been tidied, a list's own word counts as `compute`.
    pub fn role(&self) -> Role {
        let written = self.get(Field::Role).unwrap_or("");
        let parsed: Result<Role, value::Error> = Role::deserialize(written.into_deserializer());
        parsed.unwrap_or_default()
    }

    /// Where a field's value was found. For a field with no value, where the device is listed.
    pub fn place_of(&self, field: Field) -> &Place {
        match self.values.get(&field) {
            Some(value) => &value.place,
            None => &self.place,
        }
    }

    /// Sets the text of a field, and leaves its place as it is.
    pub fn set(&mut self, field: Field, text: impl Into<String>) {
        self.set_at(field, text, self.place_of(field).clone());
    }

    /// Sets the text of a field, and the place where that text was found.
    pub fn set_at(&mut self, field: Field, text: impl Into<String>, place: Place) {
        let text = text.into();
        self.values.insert(field, FieldValue { text, place });
    }

    /// Whether a field has a value.
    pub(super) fn has(&self, field: Field) -> bool {
        self.values.contains_key(&field)
    }

    /// Removes a field's value, and returns it.
    pub(super) fn take(&mut self, field: Field) -> Option<FieldValue> {
        self.values.remove(&field)
    }
}

//! Where a device's password is kept. The password itself is never in an inventory.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::config::source::Source;
use crate::model::name::Name;

/// The place to fetch a password from when it is needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PasswordSource {
    /// The environment variable with this name.
    Env(String),
    /// A file that holds the password.
    File(PathBuf),
    /// A folder with one file for each device, named after the device.
    Folder(PathBuf),
    /// A file in which each line has a device's name, a tab and a password. The name is that of the
    /// device to look up, once it is known.
    List(PathBuf, Option<Name>),
    /// A program that prints the password.
    Command {
        /// The program and its arguments.
        words: Vec<String>,
        /// The folder to run the program in, which is the inventory's.
        folder: Option<PathBuf>,
    },
    /// The simulator's password, which is no secret.
    Public(&'static str),
}

impl PasswordSource {
    /// Narrows a folder or a list of many devices' passwords to one device's.
    pub fn for_device(self, device: &Name) -> Self {
        match self {
            Self::Folder(path) => Self::File(path.join(device.as_str())),
            Self::List(path, _) => Self::List(path, Some(device.clone())),
            other => other,
        }
    }

    /// Makes paths start from the inventory's folder, and has a command run there.
    pub(in crate::config) fn relative_to(self, inventory: &Source) -> Self {
        match self {
            Self::File(path) => Self::File(inventory.resolve(&path)),
            Self::Folder(path) => Self::Folder(inventory.resolve(&path)),
            Self::List(path, device) => Self::List(inventory.resolve(&path), device),
            Self::Command { words, .. } => {
                // The folder of an inventory that was given by its bare file name is empty.
                let folder = inventory.folder.clone();
                let folder = folder.filter(|folder| !folder.as_os_str().is_empty());
                Self::Command { words, folder }
            }
            other => other,
        }
    }
}

/// Where the password is kept. Give exactly one of these keys, and never the password itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenPassword {
    /// The name of an environment variable that holds the password.
    env: Option<String>,
    /// A file that holds the password.
    file: Option<PathBuf>,
    /// A folder with one password file for each device, named after the device.
    folder: Option<PathBuf>,
    /// A file in which each line has a device's name, a tab and its password.
    list: Option<PathBuf>,
    /// A program that prints the password, with its arguments.
    command: Option<Vec<String>>,
}

impl WrittenPassword {
    /// The place that is given, or None unless there is exactly one.
    fn into_single_source(self) -> Option<PasswordSource> {
        let mut given = Vec::new();
        if let Some(variable) = self.env {
            given.push(PasswordSource::Env(variable));
        }
        if let Some(path) = self.file {
            given.push(PasswordSource::File(path));
        }
        if let Some(path) = self.folder {
            given.push(PasswordSource::Folder(path));
        }
        if let Some(path) = self.list {
            given.push(PasswordSource::List(path, None));
        }
        if let Some(words) = self.command
            && !words.is_empty()
        {
            given.push(PasswordSource::Command {
                words,
                folder: None,
            });
        }
        if given.len() == 1 { given.pop() } else { None }
    }
}

impl<'de> Deserialize<'de> for PasswordSource {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // serde's own error is dropped, because it quotes what it found, which may be the password.
        let written = WrittenPassword::deserialize(input).ok();
        match written.and_then(WrittenPassword::into_single_source) {
            Some(source) => Ok(source),
            None => Err(de::Error::custom(
                "say where the password is kept, not what it is: `{env: NAME}`, `{file: PATH}`, \
                 `{folder: PATH}`, `{list: PATH}` or `{command: [PROGRAM, ARGUMENT]}`",
            )),
        }
    }
}

//! The site's own command that prints the readings of a PDU or a CDU.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::password::PasswordSource;

/// How to read a device through a command, in place of Redfish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadingsAccess {
    /// The address that the command is given, if it needs one.
    pub address: Option<Address>,
    /// A run does not save this, so only an inventory can make bringup start a program.
    #[serde(skip)]
    pub command: Option<ReadingsCommand>,
}

/// The command for one device, ready to start. No shell is involved.
#[derive(Clone, Debug)]
pub struct ReadingsCommand {
    /// A path, which starts at `folder` if it is relative, or a bare name to look up in `PATH`.
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// The folder to run the program in, which is the inventory's.
    pub folder: PathBuf,
    /// Where each secret is kept, by the environment variable in which the program gets it.
    pub secrets: IndexMap<String, PasswordSource>,
    /// How long it may take. With None, `--timeout` decides.
    pub timeout: Option<Duration>,
}

impl ReadingsCommand {
    /// The program and its arguments.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.program.to_string_lossy().into_owned()];
        words.extend_from_slice(&self.arguments);
        words
    }
}

impl ReadingsAccess {
    /// Where the command's secrets are kept.
    pub fn secrets(&self) -> impl Iterator<Item = &PasswordSource> {
        self.command.iter().flat_map(|it| it.secrets.values())
    }
}

//! The settings for connecting to a device's BMC and to its host.
//!
//! A saved run holds these settings, less the fields marked `#[serde(skip)]`: it keeps addresses
//! and user names, and nothing about credentials.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::password::PasswordSource;
use super::trust::Trust;

const HTTPS_PORT: u16 = 443;

/// How to reach a BMC's Redfish service and log in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BmcAccess {
    /// The BMC's address.
    pub address: Address,
    /// The account to log in with.
    pub user: Option<String>,
    /// The Redfish id of the host's system, for a BMC that lists several.
    pub system: Option<String>,
    /// Where the account's password is kept.
    #[serde(skip)]
    pub password: Option<PasswordSource>,
    /// The rule for accepting the BMC's certificate.
    #[serde(skip)]
    pub certificate: Trust,
}

impl BmcAccess {
    /// The address with its port, which is 443 unless the inventory gives another.
    pub fn socket(&self) -> Address {
        let port = self.address.port.unwrap_or(HTTPS_PORT);
        self.address.with_port(port)
    }
}

/// How to reach a host or a jump host over SSH and log in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SshAccess {
    /// The host's address, or its alias in the OpenSSH configuration.
    pub address: Address,
    /// The account to log in with, if the inventory names one.
    pub user: Option<String>,
    /// Whether commands that need root are run with sudo.
    pub sudo: bool,
    /// The file of the private key to log in with.
    #[serde(skip)]
    pub identity: Option<PathBuf>,
    /// Where the account's password is kept.
    #[serde(skip)]
    pub password: Option<PasswordSource>,
    /// The rule for accepting the host's key.
    #[serde(skip)]
    pub host_key: Trust,
    /// The OpenSSH configuration that supplies whatever is not set here.
    #[serde(skip)]
    pub config: SshConfig,
}

impl SshAccess {
    /// Access to an address, with every other setting at its default.
    pub fn new(address: Address, config: SshConfig) -> Self {
        Self {
            address,
            user: None,
            sudo: false,
            identity: None,
            password: None,
            host_key: Trust::FirstUse,
            config,
        }
    }

    /// Parses a destination in OpenSSH's form, `[user@]host[:port]`.
    pub fn parse(destination: &str, config: SshConfig) -> Result<Self, String> {
        let destination = destination.trim().trim_start_matches("ssh://");
        let Some((user, address)) = destination.rsplit_once('@') else {
            return Ok(Self::new(destination.parse()?, config));
        };
        Ok(Self {
            user: Some(user.into()),
            ..Self::new(address.parse()?, config)
        })
    }
}

/// Which OpenSSH client configuration applies: the path of a file, or `none`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub enum SshConfig {
    /// The files that `ssh` itself would read.
    #[default]
    Usual,
    /// This file.
    File(PathBuf),
    /// None of the user's set-up: no configuration, `known_hosts`, agent or default keys.
    None,
}

impl From<String> for SshConfig {
    fn from(text: String) -> Self {
        if text == "none" {
            Self::None
        } else {
            Self::File(text.into())
        }
    }
}

/// The network path to a device's BMC and host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// No jump host, whatever the OpenSSH configuration says.
    Direct,
    /// Through this jump host.
    Jump(SshAccess),
    /// Whatever the OpenSSH configuration says for the address.
    Configured(#[serde(skip)] SshConfig),
}

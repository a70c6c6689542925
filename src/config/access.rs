//! How to reach a device and log in to it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::source::Source;
use super::yaml::TextOr;
use crate::model::name::Name;

/// A host name or IP address, and perhaps a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
}

impl Address {
    pub fn with_port(&self, port: u16) -> Self {
        Self {
            host: self.host.clone(),
            port: Some(port),
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        if written.contains('@') {
            return Err(
                "an address holds no user or password; give those under `user` and `password`"
                    .into(),
            );
        }
        let text = written.trim();
        let text = text
            .strip_prefix("https://")
            .map_or(text, |rest| rest.trim_end_matches('/'));
        let is_v6 = |host: &str| host.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !is_v6(text) && !text.ends_with(']') => (host, Some(port)),
            _ => (text, None),
        };
        let host = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .filter(|h| is_v6(h))
            .unwrap_or(host);
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        // Resolvers read `192.0.2.011` as octal and `192.0.2` as 192.0.0.2: another machine.
        let is_bad_v4 = host.chars().all(|c| c.is_ascii_digit() || c == '.')
            && host.parse::<std::net::Ipv4Addr>().is_err();
        match port.map(str::parse).transpose() {
            Ok(port) if port != Some(0) && !is_bad_v4 && (is_name || is_v6(host)) => Ok(Self {
                host: host.into(),
                port,
            }),
            _ => Err(format!(
                "`{written}` is not an address; write a host name or an IP address without leading zeros, \
                 and perhaps `:PORT`"
            )),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]", self.host)
        } else {
            f.write_str(&self.host)
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// Where a password is kept. The password itself is never in an inventory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Password {
    Env(String),
    File(PathBuf),
    /// It has a file named after each device.
    Folder(PathBuf),
    /// Each of its lines has a device's name, a tab, and a password.
    List(PathBuf, Option<Name>),
    Command {
        words: Vec<String>,
        folder: Option<PathBuf>,
    },
    /// The simulator's, which is no secret.
    Public(&'static str),
}

impl Password {
    pub fn of_device(self, device: &Name) -> Self {
        match self {
            Self::Folder(path) => Self::File(path.join(device.as_str())),
            Self::List(path, _) => Self::List(path, Some(device.clone())),
            other => other,
        }
    }

    pub(super) fn relative_to(self, source: &Source) -> Self {
        match self {
            Self::File(path) => Self::File(source.resolve(&path)),
            Self::Folder(path) => Self::Folder(source.resolve(&path)),
            Self::List(path, device) => Self::List(source.resolve(&path), device),
            Self::Command { words, .. } => Self::Command {
                words,
                folder: source
                    .folder
                    .clone()
                    .filter(|folder| !folder.as_os_str().is_empty()),
            },
            other => other,
        }
    }
}

/// Where the password is kept. Give one of these.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenPassword {
    env: Option<String>,
    file: Option<PathBuf>,
    folder: Option<PathBuf>,
    list: Option<PathBuf>,
    command: Option<Vec<String>>,
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // serde's own message would quote what it found, which may be the password.
        let forms = WrittenPassword::deserialize(input).map(
            |WrittenPassword {
                 env,
                 file,
                 folder,
                 list,
                 command,
             }| {
                let command =
                    command
                        .filter(|words| !words.is_empty())
                        .map(|words| Self::Command {
                            words,
                            folder: None,
                        });
                let list = list.map(|path| Self::List(path, None));
                Vec::from_iter(
                    [
                        env.map(Self::Env),
                        file.map(Self::File),
                        folder.map(Self::Folder),
                        list,
                        command,
                    ]
                    .into_iter()
                    .flatten(),
                )
            },
        );
        match forms.as_deref() {
            Ok([only]) => Ok(only.clone()),
            _ => Err(de::Error::custom(
                "say where the password is kept, not what it is: `{env: NAME}`, `{file: PATH}`, `{folder: PATH}`, \
                 `{list: PATH}` or `{command: [PROGRAM, ARGUMENT]}`",
            )),
        }
    }
}

/// How a BMC's certificate or a host's key is recognised.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Recorded on first use, and must match from then on.
    #[default]
    FirstUse,
    /// Only a key that `known_hosts` or `bringup trust accept` vouches for.
    Known,
    Fingerprint(String),
    Authority(PathBuf),
    Insecure,
}

/// A fingerprint to pin, or a file of authorities.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenTrust {
    sha256: Option<String>,
    ca: Option<PathBuf>,
}

impl<'de> Deserialize<'de> for Trust {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match TextOr::<WrittenTrust>::deserialize(input)? {
            TextOr::Text(word) if word == "first-use" => Ok(Self::FirstUse),
            TextOr::Text(word) if word == "known" => Ok(Self::Known),
            TextOr::Text(word) if word == "insecure" => Ok(Self::Insecure),
            TextOr::Other(WrittenTrust {
                sha256: Some(fingerprint),
                ca: None,
            }) => Ok(Self::Fingerprint(fingerprint)),
            TextOr::Other(WrittenTrust {
                sha256: None,
                ca: Some(path),
            }) => Ok(Self::Authority(path)),
            _ => Err(de::Error::custom(
                "write `first-use`, `known`, `insecure`, `{sha256: FINGERPRINT}` or `{ca: FILE}`",
            )),
        }
    }
}

/// Which OpenSSH client configuration applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub enum SshConfig {
    #[default]
    Usual,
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

/// A run saves the address and the user, and nothing about credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BmcAccess {
    pub address: Address,
    pub user: Option<String>,
    /// The id of the host's system, where a BMC lists several.
    pub system: Option<String>,
    #[serde(skip)]
    pub password: Option<Password>,
    #[serde(skip)]
    pub certificate: Trust,
}

impl BmcAccess {
    /// The address with its port.
    pub fn socket(&self) -> Address {
        self.address.with_port(self.address.port.unwrap_or(443))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SshAccess {
    pub address: Address,
    pub user: Option<String>,
    pub sudo: bool,
    #[serde(skip)]
    pub identity: Option<PathBuf>,
    #[serde(skip)]
    pub password: Option<Password>,
    #[serde(skip)]
    pub host_key: Trust,
    #[serde(skip)]
    pub config: SshConfig,
}

impl SshAccess {
    pub fn to(address: Address, config: SshConfig) -> Self {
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

    /// From OpenSSH's `[user@]host[:port]`.
    pub fn parse(text: &str, config: SshConfig) -> Result<Self, String> {
        let text = text.trim().trim_start_matches("ssh://");
        let (user, address) = text
            .rsplit_once('@')
            .map_or((None, text), |(user, rest)| (Some(user.into()), rest));
        Ok(Self {
            user,
            ..Self::to(address.parse()?, config)
        })
    }
}

/// The way to a device's BMC and host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Direct,
    Jump(SshAccess),
    /// Whatever the SSH configuration says for the address.
    Configured(#[serde(skip)] SshConfig),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_as_written() {
        for text in [
            "192.0.2.1",
            "bmc05.example:8443",
            "[2001:db8::1]",
            "[2001:db8::1]:443",
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn what_could_reach_another_machine_is_refused() {
        for text in [
            "192.0.2.011",
            "192.0.2",
            "-oProxyCommand=x",
            "a b",
            "http://a",
            "a/b",
            "a:0",
            "u:p@a",
            "",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}

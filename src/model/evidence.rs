//! What devices said, as it is saved. Nothing here is interpreted.

use std::fmt;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SCHEMA;

/// What stands in the place of a secret.
pub const REDACTED: &str = "[redacted]";

/// The two ways into a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Bmc,
    Ssh,
}

impl Via {
    pub const BOTH: [Self; 2] = [Self::Bmc, Self::Ssh];

    /// Where this way ends.
    pub fn hop(self) -> Hop {
        match self {
            Self::Bmc => Hop::Bmc,
            Self::Ssh => Hop::Host,
        }
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bmc => "bmc",
            Self::Ssh => "ssh",
        })
    }
}

/// Keyed by request path.
pub type BmcEvidence = Evidence<Exchange>;
/// Keyed by probe id.
pub type HostEvidence = Evidence<CommandOutput>;

/// One visit to one device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Evidence<T> {
    pub schema: u32,
    pub started: Timestamp,
    /// The device announced itself as simulated.
    pub simulated: bool,
    /// What ended the visit early.
    pub failure: Option<Failure>,
    pub records: IndexMap<String, T>,
}

impl<T> Evidence<T> {
    pub fn new(started: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            started,
            simulated: false,
            failure: None,
            records: IndexMap::new(),
        }
    }

    pub fn failed(started: Timestamp, failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::new(started)
        }
    }
}

/// A GET that a parser wants made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub path: String,
    /// False where failure is expected, or there is another way to ask.
    pub retry: bool,
}

/// One GET and its answer, less any secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub at: Timestamp,
    pub millis: u64,
    pub reply: Reply,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// A body that is not JSON is kept as a string.
    Http {
        status: u16,
        body: Value,
    },
    None {
        why: String,
    },
}

impl Exchange {
    pub fn body(&self) -> &Value {
        if let Reply::Http { body, .. } = &self.reply {
            body
        } else {
            &Value::Null
        }
    }
}

/// One command and what it printed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandOutput {
    pub command: String,
    pub at: Timestamp,
    pub millis: u64,
    pub end: CommandEnd,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandEnd {
    Exited(i32),
    TimedOut {
        seconds: f64,
    },
    TooLong,
    /// The channel closed first.
    CutOff,
    /// An earlier probe, named here, never finished.
    HeldUpBy(String),
}

/// Which hop failed, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub hop: Hop,
    pub trouble: FailureKind,
    pub detail: String,
    /// The certificate or host key that was not trusted, for `bringup trust accept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered: Option<Box<Key>>,
}

/// A BMC's certificate or a host's key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub via: Via,
    /// `host:port`.
    pub address: String,
    pub fingerprint: String,
}

impl Failure {
    pub fn new(hop: Hop, trouble: FailureKind, detail: impl Into<String>) -> Self {
        Self {
            hop,
            trouble,
            detail: detail.into(),
            offered: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hop {
    JumpHost,
    Bmc,
    Host,
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::JumpHost => "the jump host",
            Self::Bmc => "the BMC",
            Self::Host => "the host",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Unreachable,
    /// Something answered, but TLS, SSH or Redfish could not be agreed with it.
    Handshake,
    /// The certificate or host key is not the one recorded.
    KeyChanged,
    /// The certificate or host key is not one that the site's own rules allow.
    KeyRefused,
    /// A jump host let us in, but will not pass connections on.
    NoForwarding,
    LoginRejected,
    PasswordExpired,
    Busy,
    /// It answered, and then stopped.
    Lost,
    Interrupted,
}

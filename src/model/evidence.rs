//! What devices said, in the form in which it is saved. Nothing here interprets it.
//!
//! A visit is one connection to a BMC or a host, with everything that is asked over it. Each visit
//! produces one [`Evidence`]: a Redfish [`Exchange`] for each request, or a [`CommandOutput`] for
//! each probe, and a [`Failure`] if the visit ended early. Old runs are read back with these types,
//! so their serialised names must not change.

use std::fmt;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::SCHEMA;

/// The text that replaces a secret in anything that is saved or shown.
pub const REDACTED: &str = "[redacted]";

/// The key of the one record in the evidence of a device that a command reads.
pub const READINGS_RECORD: &str = "readings";

/// The two ways to reach a device: Redfish to its BMC, and SSH to its host.
// Doc comments on the variants would become part of the command line's help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Bmc,
    Ssh,
}

impl Via {
    /// Both ways, with the BMC first.
    pub const BOTH: [Self; 2] = [Self::Bmc, Self::Ssh];

    /// The last hop of a connection that is made this way.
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

/// The evidence from a BMC, whose records are keyed by the path of the request. For a PDU or a CDU
/// that the site's command reads, it has only [`READINGS_RECORD`].
pub type BmcEvidence = Evidence<Exchange>;

/// The evidence from a host, whose records are keyed by the id of the probe.
pub type HostEvidence = Evidence<CommandOutput>;

/// Everything that was collected in one visit to one BMC or host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence<T> {
    /// The version of the format. See [`SCHEMA`].
    pub schema: u32,
    /// When the visit started.
    pub started: Timestamp,
    /// Whether the device announced itself as simulated.
    pub simulated: bool,
    /// What ended the visit early, if anything did. The records up to then are kept.
    pub failure: Option<Failure>,
    /// What the device said in answer to each request or probe.
    pub records: IndexMap<String, T>,
}

impl<T> Evidence<T> {
    /// The evidence of a visit that has collected nothing yet.
    pub fn new(started: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            started,
            simulated: false,
            failure: None,
            records: IndexMap::new(),
        }
    }

    /// The evidence of a visit that failed before it collected anything.
    pub fn failed(started: Timestamp, failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::new(started)
        }
    }
}

impl BmcEvidence {
    /// What the site's command printed, if that is how the device was read.
    pub fn command_output(&self) -> Option<&CommandOutput> {
        match &self.records.get(READINGS_RECORD)?.reply {
            Reply::Command(output) => Some(output),
            Reply::Http { .. } | Reply::None { .. } => None,
        }
    }
}

/// A Redfish GET that a parser needs the engine to send.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The path, with any query.
    pub path: String,
    /// Whether to repeat it if it fails. False if failure is expected, or there is a fallback.
    pub retry: bool,
}

/// The result of one Redfish GET, with any secrets removed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    /// When the reply arrived.
    pub at: Timestamp,
    /// How long the request took, in milliseconds.
    pub millis: u64,
    pub reply: Reply,
}

/// What came back from a Redfish GET.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// An HTTP response with any status. A body that is not JSON is kept as a JSON string.
    Http { status: u16, body: Value },
    /// No response arrived, for the given reason.
    None { why: String },
    /// No GET was sent, and the site's command ran in its place.
    Command(Box<CommandOutput>),
}

impl From<CommandOutput> for Exchange {
    fn from(output: CommandOutput) -> Self {
        Self {
            at: output.at,
            millis: output.millis,
            reply: Reply::Command(Box::new(output)),
        }
    }
}

impl Exchange {
    /// The body of the response, or JSON null if there was no response.
    pub fn body(&self) -> &Value {
        match &self.reply {
            Reply::Http { body, .. } => body,
            Reply::None { .. } | Reply::Command(_) => &Value::Null,
        }
    }
}

/// One command, on a host or for a device's readings, and what it printed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandOutput {
    /// The command's text.
    pub command: String,
    /// When it ran.
    pub at: Timestamp,
    /// How long it took, in milliseconds.
    pub millis: u64,
    /// How it ended.
    pub end: CommandEnd,
    pub stdout: String,
    pub stderr: String,
}

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandEnd {
    /// It exited with this status.
    Exited(i32),
    /// It was still running after this many seconds.
    TimedOut { seconds: f64 },
    /// It printed more than bringup will read.
    TooLong,
    /// The SSH channel closed before it ended.
    CutOff,
    /// It never started, because the earlier probe with this id never finished.
    HeldUpBy(String),
}

/// Why a visit failed: at which hop, and in what way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub hop: Hop,
    /// The kind of failure, which is what code branches on.
    #[serde(rename = "trouble")]
    pub kind: FailureKind,
    /// The details, for people to read.
    pub detail: String,
    /// The certificate or host key that was not trusted, for `bringup trust accept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered: Option<Box<ServerKey>>,
}

impl Failure {
    /// A failure that involves no untrusted key.
    pub fn new(hop: Hop, kind: FailureKind, detail: impl Into<String>) -> Self {
        Self {
            hop,
            kind,
            detail: detail.into(),
            offered: None,
        }
    }
}

/// The TLS certificate that a BMC presented, or the SSH key that a host presented.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerKey {
    /// Whether it is a BMC's certificate or a host's key.
    pub via: Via,
    /// The server's address, as `host:port`.
    pub address: String,
    pub fingerprint: String,
}

/// One of the machines on the route to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hop {
    JumpHost,
    Bmc,
    Host,
    /// The site's command that reads a PDU or a CDU.
    Command,
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::JumpHost => "the jump host",
            Self::Bmc => "the BMC",
            Self::Host => "the host",
            Self::Command => "the readings command",
        })
    }
}

/// The ways in which a visit can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No connection could be made.
    Unreachable,
    /// Something answered, but TLS, SSH or Redfish could not be negotiated with it.
    Handshake,
    /// The certificate or host key is not the one that was recorded.
    KeyChanged,
    /// The certificate or host key is not one that the site's own rules allow.
    KeyRefused,
    /// A jump host accepted the login, but will not forward connections.
    NoForwarding,
    /// The user name, password or key was not accepted.
    LoginRejected,
    /// The password must be changed before the account can be used.
    PasswordExpired,
    /// The server is too busy, or has no session free.
    Busy,
    /// The server answered at first, and then stopped.
    Lost,
    /// The run was stopped before the visit ended.
    Interrupted,
}

//! What came back from a BMC, or why nothing did.

use std::time::Duration;

use hyper::header::{ETAG, LOCATION, RETRY_AFTER};
use hyper::http::response::Parts;
use secrecy::SecretString;
use serde_json::Value;

use super::failure;
use crate::model::evidence::{Failure, FailureKind};
use crate::model::json::Walk;
use crate::model::text::{excerpt, lossy};

pub const TOKEN: &str = "x-auth-token";

pub struct Answer {
    pub status: u16,
    /// A body that is not JSON is kept as a string.
    pub body: Value,
    pub token: Option<SecretString>,
    pub location: Option<String>,
    pub etag: Option<String>,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    #[error("{0}")]
    Unreachable(String),
    #[error("{}", .0.detail)]
    Untrusted(Failure),
    #[error("{0}")]
    Handshake(String),
    #[error("no answer in {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    /// The connection broke. A fresh one may work.
    #[error("{0}")]
    Broken(String),
    /// We would not ask, or would not read on.
    #[error("{0}")]
    Refused(String),
}

impl From<NoAnswer> for Failure {
    fn from(no_answer: NoAnswer) -> Self {
        let trouble = match no_answer {
            NoAnswer::Untrusted(failure) => return failure,
            NoAnswer::Unreachable(_) => FailureKind::Unreachable,
            NoAnswer::Handshake(_) | NoAnswer::Refused(_) => FailureKind::Handshake,
            NoAnswer::TimedOut(_) | NoAnswer::Broken(_) => FailureKind::Lost,
        };
        failure(trouble, no_answer.to_string())
    }
}

fn parse(bytes: &[u8]) -> Value {
    /// Saved evidence wraps each body a few levels deeper, and must still open.
    fn is_shallow(value: &Value, room: usize) -> bool {
        value
            .children()
            .all(|child| room > 0 && is_shallow(child, room - 1))
    }
    let text = lossy(bytes);
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .ok()
        .filter(|body| is_shallow(body, 64));
    // Broken JSON cannot be searched for secrets by key, so only the start of it is kept.
    json.unwrap_or_else(|| Value::String(excerpt(&text)))
}

impl Answer {
    pub fn new(head: &Parts, body: &[u8]) -> Self {
        let header = |name: &str| {
            head.headers
                .get(name)?
                .to_str()
                .ok()
                .map(str::trim)
                .filter(|text| !text.is_empty())
        };
        Self {
            status: head.status.as_u16(),
            body: parse(body),
            token: header(TOKEN).map(Into::into),
            location: header(LOCATION.as_str()).map(Into::into),
            etag: header(ETAG.as_str()).map(Into::into),
            retry_after: header(RETRY_AFTER.as_str())
                .and_then(|text| text.parse().ok())
                .map(Duration::from_secs),
        }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The standard leaves the root open, but a few BMCs refuse it with a Redfish error.
    pub fn is_redfish_root(&self) -> bool {
        let has = |key: &&str| self.body.get(key).is_some();
        let is_root = self.is_success()
            && ["RedfishVersion", "@odata.id", "Systems", "Chassis"]
                .iter()
                .any(has);
        is_root || (self.status == 401 && self.message_ids().next().is_some())
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, 429 | 500 | 502..=504)
    }

    /// Whether it carries this message, whatever the registry and its version.
    pub fn says(&self, message: &str) -> bool {
        self.message_ids().any(|id| id == message)
    }

    /// Without the message's text, which may quote what was sent.
    pub fn summary(&self, path: &str) -> String {
        let what = self
            .message_ids()
            .next()
            .filter(|id| id.bytes().all(|b| b.is_ascii_alphanumeric()));
        let what =
            what.or((self.is_success() && !self.body.is_object()).then_some("not Redfish JSON"));
        format!(
            "{path} answered {}{}",
            self.status,
            what.map_or_else(String::new, |what| format!(" ({what})"))
        )
    }

    pub fn messages(&self) -> impl Iterator<Item = &Value> {
        [&self.body["error"], &self.body]
            .into_iter()
            .flat_map(|holder| holder["@Message.ExtendedInfo"].items())
    }

    fn message_ids(&self) -> impl Iterator<Item = &str> {
        let ids = self
            .messages()
            .flat_map(|entry| [&entry["MessageId"], &entry["MessageID"]]);
        ids.chain([&self.body["error"]["code"]])
            .filter_map(|id| id.as_str()?.rsplit('.').next())
    }
}

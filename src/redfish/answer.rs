//! A BMC's answer to one request: its status, the headers that matter, and its Redfish messages.

use std::time::Duration;

use reqwest::header::{CONTENT_DISPOSITION, ETAG, HeaderMap, LOCATION, RETRY_AFTER};
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::auth::TOKEN_HEADER;
use crate::model::bmc_message::{BmcMessage, complaints};
use crate::model::json::Walk;
use crate::model::text::{excerpt, lossy};

/// The id of the message with which a BMC demands a new password.
pub const PASSWORD_CHANGE_REQUIRED: &str = "PasswordChangeRequired";

/// How deeply a body may nest. Saved evidence wraps each body a few levels deeper, and must still
/// be readable.
const MAX_JSON_DEPTH: usize = 64;

/// A Redfish service root has at least one of these properties.
const ROOT_PROPERTIES: [&str; 4] = ["RedfishVersion", "@odata.id", "Systems", "Chassis"];

/// A complete HTTP answer from a BMC. Secrets have not yet been scrubbed from it.
pub struct Answer {
    /// The HTTP status code.
    pub status: u16,
    /// The body. Of a body that is not JSON, the start is kept as a string.
    pub body: Value,
    /// The token of a new session.
    pub token: Option<SecretString>,
    /// The `Location` header, which names a new session, a task, or where a redirect leads.
    pub location: Option<String>,
    /// The `ETag` header.
    pub etag: Option<String>,
    /// The `Retry-After` header, if it is a number of seconds.
    pub retry_after: Option<Duration>,
    /// The name that the `Content-Disposition` header gives a download.
    pub file_name: Option<String>,
}

impl Answer {
    /// Parses the parts of an HTTP response.
    pub fn new(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let retry_after_seconds =
            header(headers, RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
        Self {
            status,
            body: parse_body(body),
            token: header(headers, TOKEN_HEADER).map(SecretString::from),
            location: header(headers, LOCATION.as_str()).map(str::to_owned),
            etag: header(headers, ETAG.as_str()).map(str::to_owned),
            retry_after: retry_after_seconds.map(Duration::from_secs),
            file_name: file_name(headers),
        }
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the status reports a problem that may have passed by the next try.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 429 | 500 | 502..=504)
    }

    /// Where the answer redirects the request to, if it is a redirect that keeps the method.
    pub fn redirect_target(&self) -> Option<&str> {
        match self.status {
            301 | 302 | 307 | 308 => self.location.as_deref(),
            _ => None,
        }
    }

    /// Whether this answer to a GET of the service root shows that the server speaks Redfish.
    pub fn is_redfish_root(&self) -> bool {
        // The standard makes the root public, but a few BMCs refuse it with a Redfish error.
        if self.status == 401 {
            return self.message_ids().next().is_some();
        }
        let has_property = |property: &&str| self.body.get(property).is_some();
        self.is_success() && ROOT_PROPERTIES.iter().any(has_property)
    }

    /// Whether the body carries the message with this id, in any version of any registry.
    pub fn has_message(&self, message_id: &str) -> bool {
        self.message_ids().any(|id| id == message_id)
    }

    /// One line, such as "/redfish/v1/Systems answered 403 (AccessDenied)". The text of the BMC's
    /// message is left out, because it may quote what was sent.
    pub fn summary(&self, path: &str) -> String {
        let summary = format!("{path} answered {}", self.status);
        if let Some(id) = self.message_ids().next()
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            return format!("{summary} ({id})");
        }
        if self.is_success() && !self.body.is_object() {
            return format!("{summary} (not Redfish JSON)");
        }
        summary
    }

    /// The Redfish messages in the body.
    pub fn messages(&self) -> Vec<BmcMessage<'_>> {
        BmcMessage::all_in(&self.body)
    }

    /// The id of each message, and then the error's code, without their registry and version.
    pub fn message_ids(&self) -> impl Iterator<Item = &str> {
        let mut messages = self.messages();
        messages.push(BmcMessage(&self.body["error"]));
        messages.into_iter().filter_map(BmcMessage::id)
    }

    /// What the BMC says besides reporting success, in its own words. It may quote a secret.
    pub fn complaint(&self) -> Option<String> {
        let messages = self.messages();
        if messages.iter().any(|message| message.words().is_some()) {
            return complaints(messages);
        }
        let plain_text = match &self.body["error"] {
            error @ Value::Object(_) => return complaints([BmcMessage(error)]),
            Value::String(text) => text.as_str(),
            _ if self.is_success() => return None,
            _ => self.body.as_str().or(self.body["message"].as_str())?,
        };
        Some(excerpt(plain_text)).filter(|text| !text.is_empty())
    }
}

/// The path of a link that a BMC gave, with any `..` resolved. The host of an absolute link is
/// dropped, because behind a proxy or a tunnel the BMC knows itself by another name than we do.
pub fn path_of(link: &str) -> Option<String> {
    let any_origin = Url::parse("https://bmc.invalid").ok()?;
    let url = any_origin.join(link).ok()?;
    Some(url.path().to_owned())
}

/// The trimmed value of a header, unless it is missing, blank or not text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let text = headers.get(name)?.to_str().ok()?.trim();
    if text.is_empty() { None } else { Some(text) }
}

fn file_name(headers: &HeaderMap) -> Option<String> {
    let mut parameters = header(headers, CONTENT_DISPOSITION.as_str())?.split(';');
    let name = parameters.find_map(|parameter| parameter.trim().strip_prefix("filename="))?;
    Some(name.trim_matches('"').into())
}

fn parse_body(bytes: &[u8]) -> Value {
    let text = lossy(bytes);
    let without_byte_order_mark = text.trim_start_matches('\u{feff}');
    match serde_json::from_str(without_byte_order_mark) {
        Ok(body) if nests_at_most(&body, MAX_JSON_DEPTH) => body,
        // Broken JSON cannot be searched for secrets by key, so only the start of it is kept.
        _ => Value::String(excerpt(&text)),
    }
}

fn nests_at_most(value: &Value, levels: usize) -> bool {
    value
        .children()
        .all(|child| levels > 0 && nests_at_most(child, levels - 1))
}

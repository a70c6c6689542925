//! A request to a simulated BMC, with its body read and its path decoded.

use axum::extract::Request;
use axum::http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::response::Refusal;
use super::upload::{self, UploadKind};
use crate::sim::values::Values;

/// The path of the collection of sessions.
pub const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

const LARGEST_JSON: usize = 1 << 20;

/// One request, whole.
pub struct RedfishRequest {
    /// A HEAD counts as a GET. The server leaves the body out of the answer.
    pub method: Method,
    /// It has no slash at its end.
    pub path: String,
    pub query: Option<String>,
    headers: HeaderMap,
    /// The JSON that was sent, or null. Of a multipart upload, it is the `UpdateParameters`.
    pub body: Value,
    /// Of an upload, the file's sha256, or else what was wrong with the request.
    pub uploaded: Option<Result<String, Refusal>>,
}

impl RedfishRequest {
    /// Reads a request to its end. `values` say at which paths this BMC takes uploads.
    pub async fn read(request: Request, values: &Values) -> Self {
        let (head, body) = request.into_parts();
        let query = head.uri.query().map(decoded);
        let mut request = Self {
            method: if head.method == Method::HEAD {
                Method::GET
            } else {
                head.method
            },
            path: decoded(head.uri.path().trim_end_matches('/')),
            query: query.filter(|query| query.contains(['$', '='])),
            headers: head.headers,
            body: Value::Null,
            uploaded: None,
        };

        let Some(kind) = request.upload_kind(values) else {
            if let Ok(bytes) = axum::body::to_bytes(body, LARGEST_JSON).await {
                request.body = serde_json::from_slice(&bytes).unwrap_or(Value::Null);
            }
            return request;
        };
        match upload::receive(&request.headers, body, kind).await {
            Ok(upload) => {
                request.body = upload.parameters;
                request.uploaded = Some(Ok(upload.sha256));
            }
            Err(refusal) => request.uploaded = Some(Err(refusal)),
        }
        request
    }

    fn upload_kind(&self, values: &Values) -> Option<UploadKind> {
        if self.method != Method::POST {
            None
        } else if values.is("quirks.multipart", self.path.as_str()) {
            Some(UploadKind::Multipart)
        } else if values.is("quirks.push", self.path.as_str()) {
            Some(UploadKind::Plain)
        } else {
            None
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The part of the path below the collection of sessions, if the request is about sessions.
    pub fn below_sessions(&self) -> Option<&str> {
        let rest = self.path.strip_prefix(SESSIONS)?;
        Some(rest.trim_start_matches('/'))
    }

    /// The name of the file that a `SimpleUpdate` tells the BMC to fetch.
    pub fn image_name(&self) -> Option<&str> {
        self.body["ImageURI"].as_str()?.rsplit('/').next()
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

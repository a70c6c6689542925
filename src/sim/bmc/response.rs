//! The responses that a simulated BMC sends.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// The path of the BMC's one account.
pub const ACCOUNT: &str = "/redfish/v1/AccountService/Accounts/1";

/// Why the BMC turns a request down: an HTTP status, and an id from Redfish's Base registry.
#[derive(Clone, Copy, PartialEq)]
pub struct Refusal(pub u16, pub &'static str);

impl Refusal {
    pub const NO_SESSION: Self = Self(401, "NoValidSession");
    pub const PASSWORD_EXPIRED: Self = Self(403, "PasswordChangeRequired");
    pub const NOT_FOUND: Self = Self(404, "ResourceNotFound");
    pub const NOT_ALLOWED: Self = Self(405, "OperationNotAllowed");
    pub const QUERY_NOT_SUPPORTED: Self = Self(501, "QueryNotSupported");
    pub const UNAVAILABLE: Self = Self(503, "ServiceTemporarilyUnavailable");

    /// The Redfish error that says so.
    pub fn response(self) -> Response {
        let Self(status, id) = self;
        let arguments = if self == Self::PASSWORD_EXPIRED {
            vec![ACCOUNT]
        } else {
            Vec::new()
        };
        let info = json!({
            "MessageId": format!("Base.1.16.{id}"),
            "Message": id,
            "MessageArgs": arguments,
        });
        let error = json!({
            "code": "Base.1.16.GeneralError",
            "message": id,
            "@Message.ExtendedInfo": [info],
        });
        let mut response = json_response(status, &json!({"error": error}));
        if status == 401 {
            let challenge = HeaderValue::from_static("Basic realm=\"Redfish\"");
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

/// A response with this status and a JSON body.
pub fn json_response(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = [("content-type", "application/json; charset=utf-8")];
    (status, headers, body.to_string()).into_response()
}

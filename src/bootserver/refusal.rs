//! The error responses of the boot server.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

/// An HTTP error, with one line of explanation for whoever reads the node's console.
pub struct HttpRefusal {
    status: StatusCode,
    reason: &'static str,
}

impl HttpRefusal {
    /// The path names nothing that is served.
    pub const NOT_FOUND: Self = Self {
        status: StatusCode::NOT_FOUND,
        reason: "there is no such file",
    };
    /// The node is not armed, or the request comes from another address than the node's.
    pub const NOT_ARMED: Self = Self::forbidden("this is only for a node that is being installed");
    /// The path cannot be used with this HTTP method.
    pub const WRONG_METHOD: Self = Self {
        status: StatusCode::METHOD_NOT_ALLOWED,
        reason: "this method cannot be used on this path",
    };
    /// The body of an installer's report could not be read.
    pub const BAD_REPORT: Self = Self {
        status: StatusCode::BAD_REQUEST,
        reason: "the report is too long, or did not arrive in time",
    };

    /// A 403 for this `reason`.
    pub const fn forbidden(reason: &'static str) -> Self {
        Self {
            status: StatusCode::FORBIDDEN,
            reason,
        }
    }
}

/// Any other error is the server's own. Its details go to the operator's log, and not to the node.
impl<E: std::error::Error> From<E> for HttpRefusal {
    fn from(error: E) -> Self {
        tracing::warn!("the boot server cannot answer: {error}");
        Self {
            status: StatusCode::INTERNAL_SERVER_ERROR,
            reason: "the boot server had an error; see its output",
        }
    }
}

impl IntoResponse for HttpRefusal {
    fn into_response(self) -> Response {
        (self.status, self.reason).into_response()
    }
}

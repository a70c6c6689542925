//! The user name, password and token with which requests to a BMC are authorised.

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};

use crate::model::evidence::REDACTED;

/// The header in which a BMC gives a session's token, and in which requests send the token back.
pub const TOKEN_HEADER: &str = "x-auth-token";

/// The account to log in to a BMC with.
#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    /// The account's name.
    pub user: &'a str,
    /// The account's password.
    pub password: &'a SecretString,
}

/// How one request is authorised.
#[derive(Clone)]
pub enum Auth {
    /// Not at all: the resource is public, or the inventory gives no password.
    None,
    /// With the token of a Redfish session.
    Token(SecretString),
    /// With HTTP Basic, which sends the password in every request.
    Basic {
        user: String,
        password: SecretString,
    },
}

impl Auth {
    /// The session's token, if there is a session.
    pub fn token(&self) -> Option<&SecretString> {
        match self {
            Self::Token(token) => Some(token),
            Self::None | Self::Basic { .. } => None,
        }
    }

    /// Adds the header that authorises `request`. A token that cannot be a header is left out.
    pub fn authorise(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::None => request,
            Self::Basic { user, password } => {
                request.basic_auth(user, Some(password.expose_secret()))
            }
            Self::Token(token) => {
                let Ok(mut value) = HeaderValue::from_str(token.expose_secret()) else {
                    return request;
                };
                value.set_sensitive(true);
                request.header(TOKEN_HEADER, value)
            }
        }
    }

    /// `path` as it may be logged. A BMC is free to use the token as the name of its session.
    pub fn hide_token_in(&self, path: &str) -> String {
        match self.token() {
            Some(token) => path.replace(token.expose_secret(), REDACTED),
            None => path.to_owned(),
        }
    }
}

//! A Redfish client that is gentle with BMCs and tolerant of their quirks.
//!
//! [`Http`] is the transport to one BMC: it checks the certificate (`tls`), and gives each request
//! a deadline and a size limit. A visit starts with [`read_service_root`], which reads the service
//! root without a password. [`Client::log_in`] then opens a `Session`, which logs in and out
//! through an `Authenticator` and renews a login that has expired. [`Client::get`] retries passing
//! failures and turns each `Answer` into evidence, with secrets scrubbed. The methods in `write`
//! send changes, including an [`Upload`] of firmware, and `reception` says how the BMC took each
//! one. `account` and `password` find the user's account and change its password. `dump` fetches
//! a diagnostic dump. Every visit ends with [`Client::close`].

mod account;
mod answer;
mod auth;
mod client;
mod clients;
mod dump;
mod http;
mod known_messages;
mod login;
mod no_answer;
mod password;
mod reception;
mod retry;
mod scrub;
mod session;
mod tls;
mod upload;
mod write;

pub use self::account::AccountRules;
pub use self::auth::Credentials;
pub use self::client::{Client, REQUESTS_AT_ONCE, read_service_root};
pub use self::http::Http;
pub use self::password::replace_factory_password;
pub use self::tls::load_authorities;
pub use self::upload::{Upload, chunks};

//! HTTPS requests to one BMC and to nowhere else, each with a deadline and a size limit.
//!
//! This layer follows redirects, but never retries a request and knows nothing of sessions.

mod download;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONNECTION, CONTENT_TYPE, HOST, IF_MATCH, USER_AGENT};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use super::answer::{Answer, PASSWORD_CHANGE_REQUIRED};
use super::auth::{Auth, TOKEN_HEADER};
use super::clients::{Clients, ConnectionPolicy};
use super::known_messages::KnownMessages;
use super::no_answer::{NoAnswer, bmc_failure, root_cause};
use super::tls::CertificateVerifier;
use super::upload::{Transfer, Upload};
use crate::config::access::BmcAccess;
use crate::facts::bmc::ROOT;
use crate::model::evidence::{Failure, FailureKind};
use crate::model::text::{error_chain, excerpt};
use crate::model::timeouts::Timeouts;
use crate::platform::Registry;
use crate::platform::writes::ForcedPasswordChange;
use crate::store::Keyring;

const MIB: usize = 1 << 20;
const MAX_REPLY_BYTES: usize = 16 * MIB;
/// Once a BMC has sent this much in one visit, only small replies are still read.
const MAX_VISIT_BYTES: usize = 128 * MIB;
const SMALL_REPLY_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 3;

/// The simulator sets this header, so that its runs cannot be mistaken for real ones.
const SIMULATED_HEADER: &str = "x-bringup-simulated";

/// The HTTPS transport to one BMC. It outlives the logins that are made over it.
pub struct Http {
    clients: Clients,
    origin: Url,
    verifier: Arc<CertificateVerifier>,
    pub(super) timeouts: Timeouts,
    bytes_in_visit: AtomicUsize,
    is_simulated: AtomicBool,
    pub(super) known_messages: KnownMessages,
    /// The vendor's way to replace a factory password, once the BMC has demanded it.
    forced_change: OnceLock<ForcedPasswordChange>,
    /// How many requests with a password have been turned down since one was let in.
    failed_logins: AtomicUsize,
    /// Whether every request but a GET is refused before it is sent.
    pub(super) is_read_only: bool,
}

/// The body of a request.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Empty,
    /// JSON, with the value of the `If-Match` header if one is to be sent.
    Json {
        body: &'a Value,
        if_match: Option<&'a str>,
    },
    Upload(&'a Upload),
}

/// Everything about a request that stays the same when the request is redirected.
struct HttpRequest<'a> {
    method: Method,
    auth: &'a Auth,
    payload: Payload<'a>,
    connection: ConnectionPolicy,
    timeout: Duration,
}

impl Http {
    /// Prepares the transport without connecting. `tunnel` is a Unix socket that leads to the BMC,
    /// if the BMC is behind a jump host.
    pub fn new(
        access: &BmcAccess,
        keyring: &Keyring,
        tunnel: Option<&Path>,
        timeouts: Timeouts,
    ) -> Result<Self, Failure> {
        let origin = Url::parse(&format!("https://{}", access.address)).map_err(setup_failure)?;
        let verifier = Arc::new(CertificateVerifier::new(access, keyring)?);
        let tls = verifier.clone().into_config().map_err(setup_failure)?;
        Ok(Self {
            clients: Clients::new(tls, tunnel, timeouts),
            origin,
            verifier,
            timeouts,
            bytes_in_visit: AtomicUsize::new(0),
            is_simulated: AtomicBool::new(false),
            known_messages: KnownMessages::default(),
            forced_change: OnceLock::new(),
            failed_logins: AtomicUsize::new(0),
            is_read_only: false,
        })
    }

    /// The same transport, for a device that must never be written to. It sends nothing but GET,
    /// and so logs in with HTTP Basic.
    pub fn read_only(self) -> Self {
        Self {
            is_read_only: true,
            ..self
        }
    }

    /// The same transport, which also understands the message ids of the registry's dialects.
    pub fn knowing(self, registry: &Registry) -> Self {
        Self {
            known_messages: KnownMessages::new(registry),
            ..self
        }
    }

    /// Whether `answer` demands that the account's password be changed. A vendor's own demand is
    /// remembered for [`Self::forced_password_change`].
    pub(super) fn demands_new_password(&self, answer: &Answer) -> bool {
        let Some(change) = self.known_messages.forced_change(answer) else {
            return answer.has_message(PASSWORD_CHANGE_REQUIRED);
        };
        self.forced_change.get_or_init(|| change.clone());
        true
    }

    /// How this BMC's factory password must be replaced, if it has demanded that in its own way.
    pub fn forced_password_change(&self) -> Option<&ForcedPasswordChange> {
        self.forced_change.get()
    }

    /// How many failed logins in a row the BMC has counted towards a lockout, as far as we know.
    pub fn failed_logins(&self) -> usize {
        self.failed_logins.load(Ordering::Relaxed)
    }

    /// Keeps count of failed logins, given the answer to a request that carried the password, and
    /// the statuses with which such a request is `turned_down`.
    fn count_login(&self, answer: &Answer, turned_down: &[u16]) {
        if turned_down.contains(&answer.status) {
            self.failed_logins.fetch_add(1, Ordering::Relaxed);
        } else if answer.is_success() {
            self.failed_logins.store(0, Ordering::Relaxed);
        }
    }

    /// Whether any answer so far has come from bringup's simulator.
    pub fn is_simulated(&self) -> bool {
        self.is_simulated.load(Ordering::Relaxed)
    }

    /// The fingerprint of the BMC's certificate, once a connection has shown it.
    pub fn certificate(&self) -> Option<String> {
        self.verifier.presented()
    }

    /// Restarts the count of bytes received. A change reads its BMC many times over one transport,
    /// and each reading has the whole allowance.
    pub fn begin_visit(&self) {
        self.bytes_in_visit.store(0, Ordering::Relaxed);
    }

    /// Reads one resource.
    pub(super) async fn get(&self, path: &str, auth: &Auth) -> Result<Answer, NoAnswer> {
        let request = HttpRequest {
            method: Method::GET,
            auth,
            payload: Payload::Empty,
            connection: ConnectionPolicy::Pooled,
            timeout: self.timeouts.request(),
        };
        self.send(&request, path).await
    }

    /// Posts a user name and password to the collection of sessions.
    pub(super) async fn post_login(&self, path: &str, body: &Value) -> Result<Answer, NoAnswer> {
        let request = HttpRequest {
            method: Method::POST,
            auth: &Auth::None,
            payload: Payload::Json {
                body,
                if_match: None,
            },
            connection: ConnectionPolicy::Pooled,
            timeout: self.timeouts.request(),
        };
        let answer = self.send(&request, path).await?;
        self.count_login(&answer, &[400, 401, 403]);
        Ok(answer)
    }

    /// Sends a quick request whose connection is not used again. Some BMCs reset a reused
    /// connection, and the login that may come next cannot safely be repeated.
    pub(super) async fn send_and_close(
        &self,
        method: Method,
        path: &str,
        auth: &Auth,
    ) -> Result<Answer, NoAnswer> {
        let request = HttpRequest {
            method,
            auth,
            payload: Payload::Empty,
            connection: ConnectionPolicy::PooledThenClosed,
            timeout: self.timeouts.command(),
        };
        self.send(&request, path).await
    }

    /// Sends a write, on a connection of its own.
    pub(super) async fn write(
        &self,
        method: Method,
        path: &str,
        auth: &Auth,
        payload: Payload<'_>,
    ) -> Result<Answer, NoAnswer> {
        let timeout = match payload {
            Payload::Upload(upload) => upload.timeout(),
            Payload::Empty | Payload::Json { .. } => self.timeouts.request(),
        };
        let request = HttpRequest {
            method,
            auth,
            payload,
            connection: ConnectionPolicy::Fresh,
            timeout,
        };
        self.send(&request, path).await
    }

    /// Whether the BMC still responds on a new connection. One silence may be chance, so the BMC
    /// is asked twice.
    pub(super) async fn is_reachable(&self) -> bool {
        let request = HttpRequest {
            method: Method::GET,
            auth: &Auth::None,
            payload: Payload::Empty,
            connection: ConnectionPolicy::Fresh,
            timeout: self.timeouts.connect(),
        };
        for _ in 0..2 {
            match self.send(&request, ROOT).await {
                Err(NoAnswer::TimedOut(_) | NoAnswer::Unreachable(_)) => {}
                _ => return true,
            }
        }
        false
    }

    /// Sends `request` to `path`, and follows redirects within the BMC.
    async fn send(&self, request: &HttpRequest<'_>, path: &str) -> Result<Answer, NoAnswer> {
        if self.is_read_only && request.method != Method::GET {
            let reason = "bringup never writes to a PDU or a CDU";
            return Err(NoAnswer::Refused(reason.into()));
        }
        let mut link = path.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let url = self.resolve(&link)?;
            let started = Instant::now();
            // Boxed, because every future that waits for a request would otherwise be as large.
            let result = Box::pin(self.exchange(request, &link, &url)).await;
            log_exchange(request, &url, started, &result);
            let answer = result?;
            if matches!(request.auth, Auth::Basic { .. }) {
                self.count_login(&answer, &[401]);
            }
            let Some(target) = answer.redirect_target() else {
                return Ok(answer);
            };
            // Anything but a GET follows a redirect only to another spelling of its own path.
            if request.method != Method::GET && !self.is_same_path(target, path) {
                return Ok(answer);
            }
            link = target.to_owned();
        }
        let reason = format!("it redirects more than {MAX_REDIRECTS} times");
        Err(NoAnswer::Refused(reason))
    }

    /// The URL of `link`, unless the link leads off this BMC.
    fn resolve(&self, link: &str) -> Result<Url, NoAnswer> {
        let not_on_bmc = || NoAnswer::Refused(format!("{} is not on this BMC", excerpt(link)));
        let mut url = self.origin.join(link).map_err(|_| not_on_bmc())?;
        let is_on_bmc = url.scheme() == self.origin.scheme()
            && url.host() == self.origin.host()
            && url.port() == self.origin.port();
        if !is_on_bmc {
            return Err(not_on_bmc());
        }
        // reqwest would send a user name and password in the link as a login.
        url.set_username("").map_err(|()| not_on_bmc())?;
        url.set_password(None).map_err(|()| not_on_bmc())?;
        Ok(url)
    }

    /// Whether two links have the same path, apart from case and trailing slashes.
    fn is_same_path(&self, first: &str, second: &str) -> bool {
        let normalised = |link: &str| {
            let url = self.origin.join(link).ok()?;
            Some(url.path().trim_end_matches('/').to_lowercase())
        };
        normalised(first) == normalised(second)
    }

    /// Sends `request` once to `url`, which is `link` resolved, and reads the answer.
    async fn exchange(
        &self,
        request: &HttpRequest<'_>,
        link: &str,
        url: &Url,
    ) -> Result<Answer, NoAnswer> {
        let client = self
            .clients
            .lend(request.connection)
            .map_err(|error| self.classify(&error, link))?;
        let mut builder = start_request(&client, request, url);
        let mut transfer = None;
        match request.payload {
            Payload::Empty => {}
            Payload::Json { body, if_match } => builder = with_json(builder, body, if_match),
            Payload::Upload(upload) => {
                let transfer = transfer.insert(Transfer::default());
                builder = upload
                    .attach(builder, transfer)
                    .map_err(|error| self.classify(&error, link))?;
            }
        }

        // reqwest limits the time to connect by itself, and that must not use up the request's own.
        let deadline = Instant::now() + self.timeouts.connect() + request.timeout;
        let mut response = timeout_at(deadline, builder.send())
            .await
            .map_err(|_| NoAnswer::TimedOut(request.timeout))?
            .map_err(|error| self.classify(&error, link))?;
        if response.headers().contains_key(SIMULATED_HEADER) {
            self.is_simulated.store(true, Ordering::Relaxed);
        }

        let body = timeout_at(deadline, self.read_body(&mut response))
            .await
            .unwrap_or(Err(NoAnswer::TimedOut(request.timeout)));
        let body = match body {
            Ok(body) => {
                self.clients.give_back(client, request.connection);
                body
            }
            // A session exists as soon as its token is sent, and the token is needed to close it.
            Err(_) if response.headers().contains_key(TOKEN_HEADER) => Vec::new(),
            Err(no_answer) => return Err(no_answer),
        };
        let answer = Answer::new(response.status().as_u16(), response.headers(), &body);

        // A BMC may accept an upload before it has read all of it, and then still needs the rest.
        // After any other answer, dropping the transfer stops the upload.
        if let Some(transfer) = &transfer
            && answer.is_success()
        {
            _ = timeout_at(deadline, transfer.ended()).await;
        }
        Ok(answer)
    }

    /// Reads the body of `response`, within the limits for one reply and for one visit.
    async fn read_body(&self, response: &mut Response) -> Result<Vec<u8>, NoAnswer> {
        let broken = |error| NoAnswer::from_broken_connection(&error, self.origin.authority());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                let reason = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES / MIB);
                return Err(NoAnswer::Refused(reason));
            }
            let received = self
                .bytes_in_visit
                .fetch_add(chunk.len(), Ordering::Relaxed);
            if received > MAX_VISIT_BYTES && body.len() > SMALL_REPLY_BYTES {
                let reason = format!("the BMC has sent more than {} MiB", MAX_VISIT_BYTES / MIB);
                return Err(NoAnswer::Refused(reason));
            }
        }
        Ok(body)
    }

    /// Classifies the failure of a request for `link`.
    fn classify(&self, error: &reqwest::Error, link: &str) -> NoAnswer {
        let address = self.origin.authority();
        if error.is_builder() {
            let cause = root_cause(error);
            NoAnswer::Refused(format!("{} cannot be asked for: {cause}", excerpt(link)))
        } else if error.is_connect() {
            let refusal = self.verifier.refusal();
            NoAnswer::from_connect_error(error, address, self.timeouts.connect(), refusal)
        } else {
            NoAnswer::from_broken_connection(error, address)
        }
    }
}

/// Starts to build `request`, with every header that does not describe the body.
fn start_request(client: &Client, request: &HttpRequest<'_>, url: &Url) -> RequestBuilder {
    let mut builder = client
        .request(request.method.clone(), url.clone())
        .header(HOST, url.authority())
        .header(USER_AGENT, concat!("bringup/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT, "application/json")
        .header("odata-version", "4.0");
    builder = request.auth.authorise(builder);
    if request.connection == ConnectionPolicy::PooledThenClosed {
        builder = builder.header(CONNECTION, "close");
    }
    builder
}

fn setup_failure(error: impl std::error::Error) -> Failure {
    bmc_failure(FailureKind::Handshake, error_chain(&error))
}

fn with_json(mut builder: RequestBuilder, body: &Value, if_match: Option<&str>) -> RequestBuilder {
    if let Some(etag) = if_match {
        builder = builder.header(IF_MATCH, etag);
    }
    builder
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string())
}

/// Logs one request. Headers and bodies are never logged, because they hold secrets.
fn log_exchange(
    request: &HttpRequest<'_>,
    url: &Url,
    started: Instant,
    result: &Result<Answer, NoAnswer>,
) {
    let path = &url[Position::BeforePath..Position::AfterQuery];
    tracing::debug!(
        method = %request.method,
        path = %request.auth.hide_token_in(path),
        status = result.as_ref().ok().map(|answer| answer.status),
        error = result.as_ref().err().map(NoAnswer::to_string),
        millis = started.elapsed().as_millis(),
        "request to {}",
        url.origin().ascii_serialization(),
    );
}

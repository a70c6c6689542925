//! Requests to one BMC and to nowhere else, each with a deadline and a size limit.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT,
};
use hyper::http::request::Builder;
use hyper::{Method, Request};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use super::answer::{Answer, NoAnswer, TOKEN};
use super::connection::{Connection, Pool};
use super::failure;
use super::tls::Verifier;
use crate::config::access::BmcAccess;
use crate::facts::bmc::ROOT;
use crate::model::evidence::{Failure, FailureKind};
use crate::model::text::{chain, excerpt};
use crate::model::timeouts::Timeouts;
use crate::store::Keyring;

const LARGEST_REPLY: usize = 16 << 20;
const LARGEST_VISIT: usize = 128 << 20;
const MOST_REDIRECTS: usize = 3;
const SIMULATED: &str = "x-bringup-simulated";

pub struct Http {
    pool: Pool,
    origin: Url,
    pub(super) patience: Timeouts,
    received: AtomicUsize,
    simulated: AtomicBool,
}

#[derive(Clone)]
pub enum Auth {
    None,
    Token(SecretString),
    Basic(String, SecretString),
}

impl Auth {
    pub fn token(&self) -> Option<&SecretString> {
        if let Self::Token(token) = self {
            Some(token)
        } else {
            None
        }
    }
}

/// Which connection a request takes.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Shared,
    /// A shared one, which is then closed.
    Last,
    /// A write on one that had died could not be told from a write that was lost.
    Own,
}

/// A request with its body.
pub type Finished = hyper::http::Result<Request<Body>>;

impl Http {
    /// `tunnel` is a Unix socket that leads to the BMC.
    pub fn new(
        access: &BmcAccess,
        keyring: &Keyring,
        tunnel: Option<&Path>,
        patience: Timeouts,
    ) -> Result<Self, Failure> {
        let unusable =
            |error: &dyn std::error::Error| failure(FailureKind::Handshake, chain(error));
        let origin: Url = format!("https://{}", access.address)
            .parse()
            .map_err(|error| unusable(&error))?;
        let pool = Pool::new(
            origin.clone(),
            tunnel,
            Verifier::new(access, keyring)?,
            patience.connect(),
        );
        let (received, simulated) = Default::default();
        Ok(Self {
            pool: pool.map_err(|error| unusable(&error))?,
            origin,
            patience,
            received,
            simulated,
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.simulated.load(Ordering::Relaxed)
    }

    pub async fn get(&self, path: &str, auth: &Auth) -> Result<Answer, NoAnswer> {
        self.send(
            Line::Shared,
            Method::GET,
            path,
            auth,
            self.patience.request(),
            bare,
        )
        .await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Answer, NoAnswer> {
        self.send(
            Line::Shared,
            Method::POST,
            path,
            &Auth::None,
            self.patience.request(),
            |it| with_json(it, body),
        )
        .await
    }

    /// A quick request whose connection is not used again. Some BMCs reset a reused one, and the
    /// login that follows cannot safely be repeated.
    pub async fn send_alone(
        &self,
        method: Method,
        path: &str,
        auth: &Auth,
    ) -> Result<Answer, NoAnswer> {
        self.send(
            Line::Last,
            method,
            path,
            auth,
            self.patience.command(),
            |it| bare(it.header(CONNECTION, "close")),
        )
        .await
    }

    /// Whether it still takes a new connection. One silence may be chance.
    pub async fn is_there(&self) -> bool {
        let answers = async || {
            let answer = self
                .send(
                    Line::Own,
                    Method::GET,
                    ROOT,
                    &Auth::None,
                    self.patience.connect(),
                    bare,
                )
                .await;
            !matches!(
                answer,
                Err(NoAnswer::TimedOut(_) | NoAnswer::Unreachable(_))
            )
        };
        answers().await || answers().await
    }

    pub async fn write(
        &self,
        method: Method,
        path: &str,
        auth: &Auth,
        deadline: Duration,
        finish: impl Fn(Builder) -> Finished,
    ) -> Result<Answer, NoAnswer> {
        self.send(Line::Own, method, path, auth, deadline, finish)
            .await
    }

    /// Starts the count of bytes afresh, for one more look on a line that stays open.
    pub fn begin_visit(&self) {
        self.received.store(0, Ordering::Relaxed);
    }

    async fn send(
        &self,
        line: Line,
        method: Method,
        path: &str,
        auth: &Auth,
        deadline: Duration,
        finish: impl Fn(Builder) -> Finished,
    ) -> Result<Answer, NoAnswer> {
        let mut link = path.to_owned();
        // Anything but a GET may be sent on to another spelling of its own path, and nowhere else.
        let plain = |link: &str| {
            Some(
                self.origin
                    .join(link)
                    .ok()?
                    .path()
                    .trim_end_matches('/')
                    .to_lowercase(),
            )
        };
        let may_follow = |target: &str| method == Method::GET || plain(target) == plain(path);
        for _ in 0..=MOST_REDIRECTS {
            let refused = |why: &str| NoAnswer::Refused(format!("{} {why}", excerpt(&link)));
            let url = self.origin.join(&link).ok().filter(|url| self.is_own(url));
            let url = url.ok_or_else(|| refused("is not on this BMC"))?;
            let request = finish(authorised(begun(&method, &url), auth));
            let request =
                request.map_err(|error| refused(&format!("cannot be asked for: {error}")))?;
            let answer = self.exchange(line, request, deadline).await?;
            tracing::debug!("{method} {url} {}", answer.status);
            match answer.location.clone() {
                Some(target)
                    if matches!(answer.status, 301 | 302 | 307 | 308) && may_follow(&target) =>
                {
                    link = target
                }
                _ => return Ok(answer),
            }
        }
        Err(NoAnswer::Refused(format!(
            "it redirects more than {MOST_REDIRECTS} times"
        )))
    }

    fn is_own(&self, url: &Url) -> bool {
        (url.scheme(), url.host(), url.port())
            == (self.origin.scheme(), self.origin.host(), self.origin.port())
    }

    async fn exchange(
        &self,
        line: Line,
        request: Request<Body>,
        deadline: Duration,
    ) -> Result<Answer, NoAnswer> {
        let mut connection = if line == Line::Own {
            self.pool.open().await?
        } else {
            self.pool.take().await?
        };
        let (until, too_slow) = (Instant::now() + deadline, NoAnswer::TimedOut(deadline));
        let Ok(response) = timeout_at(until, connection.send(request)).await else {
            return Err(too_slow);
        };
        let (head, body) = response
            .map_err(|error| NoAnswer::Broken(self.pool.explain(&error)))?
            .into_parts();
        self.simulated
            .fetch_or(head.headers.contains_key(SIMULATED), Ordering::Relaxed);
        let bytes = match timeout_at(until, self.read(&mut connection, body))
            .await
            .unwrap_or(Err(too_slow))
        {
            // A session exists once its token is sent, and we need that to close it.
            Err(_) if head.headers.contains_key(TOKEN) => return Ok(Answer::new(&head, &[])),
            other => other?,
        };
        match line {
            Line::Shared => self.pool.give_back(connection),
            Line::Own if head.status.is_success() => {
                _ = timeout_at(until, connection.close()).await
            }
            Line::Own | Line::Last => {}
        }
        Ok(Answer::new(&head, &bytes))
    }

    async fn read(
        &self,
        connection: &mut Connection,
        mut body: Incoming,
    ) -> Result<Vec<u8>, NoAnswer> {
        let mut bytes = Vec::new();
        while let Some(chunk) = connection.chunk(&mut body).await {
            let chunk = chunk.map_err(|error| NoAnswer::Broken(self.pool.explain(&error)))?;
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_REPLY {
                return Err(NoAnswer::Refused(format!(
                    "the reply is larger than {} MiB",
                    LARGEST_REPLY >> 20
                )));
            }
            if self.received.fetch_add(chunk.len(), Ordering::Relaxed) > LARGEST_VISIT
                && bytes.len() > 1 << 16
            {
                return Err(NoAnswer::Refused(format!(
                    "the BMC has sent more than {} MiB",
                    LARGEST_VISIT >> 20
                )));
            }
        }
        Ok(bytes)
    }
}

fn begun(method: &Method, url: &Url) -> Builder {
    Request::builder()
        .method(method)
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(
            USER_AGENT,
            HeaderValue::from_static(concat!("bringup/", env!("CARGO_PKG_VERSION"))),
        )
        .header(ACCEPT, HeaderValue::from_static("application/json"))
        .header("odata-version", HeaderValue::from_static("4.0"))
}

fn authorised(request: Builder, auth: &Auth) -> Builder {
    let (name, value) = match auth {
        Auth::None => return request,
        Auth::Token(token) => (TOKEN, HeaderValue::from_str(token.expose_secret())),
        Auth::Basic(user, password) => {
            let pair = data_encoding::BASE64
                .encode(format!("{user}:{}", password.expose_secret()).as_bytes());
            (AUTHORIZATION.as_str(), format!("Basic {pair}").try_into())
        }
    };
    let Ok(mut value) = value else { return request };
    value.set_sensitive(true);
    request.header(name, value)
}

fn bare(request: Builder) -> Finished {
    request.body(Body::empty())
}

pub fn with_json(request: Builder, body: &Value) -> Finished {
    request
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string().into())
}

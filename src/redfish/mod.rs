//! A Redfish client that is gentle with BMCs and tolerant of them.

mod account;
mod answer;
mod auth;
mod http;
mod no_answer;
mod scrub;
mod session;
mod tls;
mod upload;
mod write;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;

use self::answer::Answer;
use self::auth::Auth;
pub use self::auth::Credentials;
pub use self::http::Http;
use self::no_answer::{NoAnswer, bmc_failure as failure};
use self::session::Session;
pub use self::tls::authorities;
pub use self::upload::{Upload, chunks};
use crate::facts::bmc::ROOT;
use crate::model::evidence::{Exchange, Failure, FailureKind, Reply, Request};

/// BMCs are small computers, and more than this makes some of them fall over.
pub const REQUESTS_AT_ONCE: usize = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// After this many requests have failed every retry, the trouble is not a passing one.
const MOST_LOST_CAUSES: usize = 12;

/// One logged-in visit to a BMC. It must be ended with [`Client::close`].
pub struct Client<'a> {
    http: &'a Http,
    session: Session<'a>,
    lost_causes: AtomicUsize,
}

/// The service root, which needs no password. Whatever does not serve one is never sent ours.
pub async fn greet(http: &Http) -> Result<Exchange, Failure> {
    let mut pauses = pauses();
    loop {
        let started = Instant::now();
        let (failure, pause) = match http.send_and_close(Method::GET, ROOT, &Auth::None).await {
            Ok(answer) if answer.is_redfish_root() => {
                return Ok(exchange(started, answer.into_reply(&[])));
            }
            Ok(answer) if answer.is_transient() => (
                failure(FailureKind::Busy, answer.summary(ROOT)),
                answer.retry_after,
            ),
            Ok(answer) => return Err(failure(FailureKind::Handshake, answer.summary(ROOT))),
            Err(NoAnswer::Broken(why)) => (failure(FailureKind::Handshake, why), None),
            Err(no_answer) => return Err(no_answer.into()),
        };
        wait(pauses.next().ok_or(failure)?, pause).await;
    }
}

impl<'a> Client<'a> {
    pub async fn log_in(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            http,
            session: Session::open(http, root, credentials, true).await?,
            lost_causes: AtomicUsize::new(0),
        })
    }

    pub async fn log_in_despite_expiry(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            http,
            session: Session::open(http, root, credentials, false).await?,
            lost_causes: AtomicUsize::new(0),
        })
    }

    /// An error ends the visit. Trouble with one resource is recorded in its exchange. A poll is not
    /// patient: it must see a BMC go away, and will soon ask again.
    pub async fn get(&self, request: &Request, is_patient: bool) -> Result<Exchange, Failure> {
        let worth_retrying =
            is_patient && self.lost_causes.load(Ordering::Relaxed) < MOST_LOST_CAUSES;
        let mut pauses = pauses().take_while(|_| worth_retrying);
        loop {
            let started = Instant::now();
            let (answer, auth) = self.session.get(&request.path).await?;
            let (is_transient, asked_for) = match &answer {
                Ok(answer) => (request.retry && answer.is_transient(), answer.retry_after),
                Err(no_answer) => (
                    matches!(no_answer, NoAnswer::Broken(_) | NoAnswer::Unreachable(_)),
                    None,
                ),
            };
            if is_transient {
                if let Some(pause) = pauses.next() {
                    wait(pause, asked_for).await;
                    continue;
                }
                self.lost_causes.fetch_add(1, Ordering::Relaxed);
            }
            let secrets: Vec<&str> = self
                .session
                .password()
                .into_iter()
                .chain(auth.token())
                .map(|s| s.expose_secret())
                .collect();
            let reply = match answer {
                Ok(answer) => answer.into_reply(&secrets),
                Err(NoAnswer::Untrusted(failure)) => return Err(failure),
                Err(NoAnswer::Refused(why)) => Reply::None { why },
                Err(no_answer) => {
                    self.is_alive().await?;
                    Reply::None {
                        why: no_answer.to_string(),
                    }
                }
            };
            return Ok(exchange(started, reply));
        }
    }

    /// Tells one stuck resource from a dead BMC, which should cost one deadline and not one each.
    async fn is_alive(&self) -> Result<(), Failure> {
        let answer = self
            .http
            .send_and_close(Method::GET, ROOT, &Auth::None)
            .await;
        answer
            .map(drop)
            .map_err(|no_answer| failure(FailureKind::Lost, no_answer.to_string()))
    }

    pub async fn close(self) {
        self.session.close().await;
    }
}

fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(200))
        .with_factor(3.0)
        .with_max_times(3)
        .build()
}

async fn wait(pause: Duration, asked_for: Option<Duration>) {
    tokio::time::sleep(asked_for.map_or(pause, |asked_for| asked_for.clamp(pause, LONGEST_PAUSE)))
        .await;
}

fn exchange(started: Instant, reply: Reply) -> Exchange {
    Exchange {
        at: Timestamp::now(),
        millis: started.elapsed().as_millis() as u64,
        reply,
    }
}

impl Answer {
    fn into_reply(mut self, secrets: &[&str]) -> Reply {
        scrub::scrub(&mut self.body, secrets);
        Reply::Http {
            status: self.status,
            body: self.body,
        }
    }
}

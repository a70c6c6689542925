//! One visit to a BMC: reading its service root, logging in, reading resources, and logging out.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::answer::Answer;
use super::auth::{Auth, Credentials};
use super::http::Http;
use super::login::{Authenticator, ExpiredPassword};
use super::no_answer::{NoAnswer, bmc_failure};
use super::retry::Retries;
use super::scrub::scrub;
use super::session::{LastTry, Session};
use crate::facts::bmc::ROOT;
use crate::model::evidence::{Exchange, Failure, FailureKind, Reply, Request};

/// The most requests that callers may have under way on one BMC. BMCs are small computers, and
/// more than this makes some of them crash.
pub const REQUESTS_AT_ONCE: usize = 4;

/// After this many requests have failed every retry, the BMC's problem is not going to pass, and
/// later requests are tried only once.
const MAX_EXHAUSTED_REQUESTS: usize = 12;

/// Where the standard puts a controller's first PDU, and its first CDU.
const USUAL_EQUIPMENT_PATHS: [&str; 2] = [
    "/redfish/v1/PowerEquipment/RackPDUs/1",
    "/redfish/v1/ThermalEquipment/CDUs/1",
];

/// One logged-in visit to a BMC. It must be ended with [`Client::close`], or else its session is
/// left open on the BMC. The methods that write are in the `write` module.
pub struct Client<'a> {
    pub(super) http: &'a Http,
    pub(super) session: Session<'a>,
    /// How many requests have failed every retry.
    exhausted_requests: AtomicUsize,
}

/// Reads the service root, which needs no password. This comes before any login, so that a server
/// that does not speak Redfish is never sent the password.
pub async fn read_service_root(http: &Http) -> Result<Exchange, Failure> {
    let mut retries = Retries::quick();
    loop {
        let started = Instant::now();
        match http.send_and_close(Method::GET, ROOT, &Auth::None).await {
            Ok(answer) if answer.is_redfish_root() => {
                return Ok(exchange(started, scrubbed_reply(answer, &[])));
            }
            Ok(answer) if answer.is_transient() => {
                if !retries.wait(ROOT, answer.retry_after).await {
                    return Err(bmc_failure(FailureKind::Busy, answer.summary(ROOT)));
                }
            }
            Ok(answer) if answer.status == 404 && is_equipment_without_root(http).await => {
                return Ok(exchange(started, scrubbed_reply(answer, &[])));
            }
            Ok(answer) => return Err(bmc_failure(FailureKind::Handshake, answer.summary(ROOT))),
            Err(NoAnswer::Broken(detail)) => {
                if !retries.wait(ROOT, None).await {
                    return Err(bmc_failure(FailureKind::Handshake, detail));
                }
            }
            Err(no_answer) => return Err(no_answer.into()),
        }
    }
}

/// Whether a PDU or a CDU that has no service root shows, without a password, that it speaks Redfish.
async fn is_equipment_without_root(http: &Http) -> bool {
    if !http.is_read_only {
        return false;
    }
    for path in USUAL_EQUIPMENT_PATHS {
        if let Ok(answer) = http.send_and_close(Method::GET, path, &Auth::None).await
            && answer.is_redfish_root()
        {
            return true;
        }
    }
    false
}

impl<'a> Client<'a> {
    /// Logs in to the BMC whose service root is `root`. Without `credentials`, this only checks
    /// that the BMC can be read with no password.
    pub async fn log_in(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
    ) -> Result<Self, Failure> {
        Self::open(http, root, credentials, ExpiredPassword::Fails).await
    }

    /// As [`Client::log_in`], but succeeds even if the BMC demands a new password, so that the
    /// password can then be changed.
    pub async fn log_in_despite_expiry(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
    ) -> Result<Self, Failure> {
        Self::open(http, root, credentials, ExpiredPassword::IsAllowed).await
    }

    async fn open(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
        expired_password: ExpiredPassword,
    ) -> Result<Self, Failure> {
        let authenticator = Authenticator::new(http, root, credentials, expired_password);
        Ok(Self {
            http,
            session: Session::open(authenticator).await?,
            exhausted_requests: AtomicUsize::new(0),
        })
    }

    /// Reads one resource as evidence. A problem with that resource alone is recorded in the
    /// exchange, whereas an error means that the visit cannot go on.
    ///
    /// A poll passes false for `may_retry`: it must see a BMC go away, and will soon ask again.
    pub async fn get(&self, request: &Request, may_retry: bool) -> Result<Exchange, Failure> {
        let may_retry =
            may_retry && self.exhausted_requests.load(Ordering::Relaxed) < MAX_EXHAUSTED_REQUESTS;
        let mut retries = Retries::quick();
        loop {
            let started = Instant::now();
            let attempt = self.session.get(&request.path).await?;
            if is_worth_retrying(request, &attempt.result) {
                let answer = attempt.result.as_ref().ok();
                let retry_after = answer.and_then(|answer| answer.retry_after);
                if may_retry && retries.wait(&request.path, retry_after).await {
                    continue;
                }
                self.exhausted_requests.fetch_add(1, Ordering::Relaxed);
            }
            let reply = self.reply_for_evidence(attempt).await?;
            return Ok(exchange(started, reply));
        }
    }

    /// Logs out.
    pub async fn close(self) {
        self.session.close().await;
    }

    /// What to record of the last attempt at a read, unless that attempt must end the visit.
    async fn reply_for_evidence(&self, attempt: LastTry) -> Result<Reply, Failure> {
        match attempt.result {
            Ok(answer) => {
                let secrets: Vec<&str> = [self.session.password(), attempt.auth.token()]
                    .into_iter()
                    .flatten()
                    .map(ExposeSecret::expose_secret)
                    .collect();
                Ok(scrubbed_reply(answer, &secrets))
            }
            Err(NoAnswer::Untrusted(failure)) => Err(failure),
            Err(NoAnswer::Refused(why)) => Ok(Reply::None { why }),
            Err(no_answer) => {
                self.check_alive().await?;
                let why = no_answer.to_string();
                Ok(Reply::None { why })
            }
        }
    }

    /// Fails if even the service root gives no answer. This tells one stuck resource from a dead
    /// BMC, which should cost one deadline in all, and not one for each resource.
    async fn check_alive(&self) -> Result<(), Failure> {
        let root = self.http.send_and_close(Method::GET, ROOT, &Auth::None);
        match root.await {
            Ok(_) => Ok(()),
            Err(no_answer) => Err(bmc_failure(FailureKind::Lost, no_answer.to_string())),
        }
    }
}

fn is_worth_retrying(request: &Request, result: &Result<Answer, NoAnswer>) -> bool {
    match result {
        Ok(answer) => request.retry && answer.is_transient(),
        Err(no_answer) => matches!(no_answer, NoAnswer::Broken(_) | NoAnswer::Unreachable(_)),
    }
}

fn scrubbed_reply(mut answer: Answer, known_secrets: &[&str]) -> Reply {
    scrub(&mut answer.body, known_secrets);
    Reply::Http {
        status: answer.status,
        body: answer.body,
    }
}

/// The record of a request that was sent at `started` and has just ended.
fn exchange(started: Instant, reply: Reply) -> Exchange {
    Exchange {
        at: Timestamp::now(),
        millis: started.elapsed().as_millis() as u64,
        reply,
    }
}

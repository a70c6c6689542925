//! Logging in to a BMC and out again: with a Redfish session if possible, or else with HTTP Basic.
//!
//! A password that was rejected is never sent again here, because some BMCs lock the account
//! after three failures.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::answer::{Answer, path_of};
use super::auth::{Auth, Credentials};
use super::http::Http;
use super::no_answer::{NoAnswer, bmc_failure};
use super::retry::Retries;
use crate::model::evidence::{Failure, FailureKind};

/// The ids of the messages with which a BMC says that it has no room for another session.
const SESSIONS_FULL: [&str; 2] = ["SessionLimitExceeded", "CreateLimitReachedForResource"];

/// What happens when a BMC demands that the password be changed.
#[derive(Clone, Copy, PartialEq)]
pub enum ExpiredPassword {
    /// The visit fails, since such a BMC shows almost nothing.
    Fails,
    /// The visit goes on, since its purpose is to change the password.
    IsAllowed,
}

/// Everything that is needed to log in to one BMC and out of it.
#[derive(Clone)]
pub struct Authenticator<'a> {
    /// The transport to the BMC.
    pub http: &'a Http,
    credentials: Option<Credentials<'a>>,
    /// The collection in which sessions are created, if the BMC has sessions.
    sessions_path: Option<String>,
    /// A resource that needs a login, on which a password can be tested.
    protected_path: String,
    expired_password: ExpiredPassword,
}

/// A successful login.
#[derive(Clone)]
pub struct Login {
    /// How to authorise requests under this login.
    pub auth: Auth,
    /// The resource to delete in order to log out, if there is one.
    session_path: Option<String>,
}

impl Login {
    fn without_session(auth: Auth) -> Self {
        Self {
            auth,
            session_path: None,
        }
    }
}

impl<'a> Authenticator<'a> {
    /// Finds out from the service root, `root`, how to log in. Nothing is sent yet.
    pub fn new(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
        expired_password: ExpiredPassword,
    ) -> Self {
        let link = |value: &Value| value["@odata.id"].as_str().map(str::to_owned);
        let sessions_path = link(&root["Links"]["Sessions"]).or_else(|| {
            let service = link(&root["SessionService"])?;
            Some(format!("{}/Sessions", service.trim_end_matches('/')))
        });
        let protected_path = link(&root["Systems"])
            .or_else(|| link(&root["Chassis"]))
            .or_else(|| link(&root["PowerEquipment"]))
            .or_else(|| link(&root["ThermalEquipment"]))
            .unwrap_or_else(|| "/redfish/v1/Systems".into());
        Self {
            http,
            credentials,
            sessions_path,
            protected_path,
            expired_password,
        }
    }

    /// The account's password, so that it can be scrubbed from what the BMC says.
    pub fn password(&self) -> Option<&SecretString> {
        Some(self.credentials?.password)
    }

    /// Whether a demand for a new password ends the visit.
    pub fn fails_on_expired_password(&self) -> bool {
        self.expired_password == ExpiredPassword::Fails
    }

    /// Logs in, by the best means that the BMC offers.
    pub async fn log_in(&self) -> Result<Login, Failure> {
        let Some(credentials) = self.credentials else {
            return self.verify(Login::without_session(Auth::None)).await;
        };
        let basic_login = Login::without_session(Auth::Basic {
            user: credentials.user.to_owned(),
            password: credentials.password.clone(),
        });
        // Opening a session takes a POST.
        let (Some(sessions_path), false) = (&self.sessions_path, self.http.is_read_only) else {
            return self.verify(basic_login).await;
        };

        let answer = self.create_session(sessions_path, credentials).await?;
        match answer.status {
            200..300 => {
                let session_path = new_session_path(&answer, sessions_path);
                match answer.token {
                    Some(token) => Ok(Login {
                        auth: Auth::Token(token),
                        session_path,
                    }),
                    // A session without a token is of no use, but must still be closed.
                    None => {
                        let auth = basic_login.auth;
                        self.verify(Login { auth, session_path }).await
                    }
                }
            }
            400 | 401 | 403 if self.is_allowed_expiry(&answer) => Ok(basic_login),
            // Sessions are missing or broken on this BMC.
            404 | 405 | 500.. => self.verify(basic_login).await,
            _ => Err(self.rejection(&answer, sessions_path)),
        }
    }

    /// Replaces a login that the BMC has begun to answer with 401.
    pub async fn renew(self, stale: Login) -> Result<Login, Failure> {
        if stale.auth.token().is_none() {
            return self.verify(stale).await;
        }
        self.log_out(&stale).await;
        self.log_in().await
    }

    /// Closes the login's session, if it has one. A session that cannot be closed is left to
    /// expire.
    pub async fn log_out(&self, login: &Login) {
        let Some(path) = &login.session_path else {
            return;
        };
        let logged_path = login.auth.hide_token_in(path);
        let mut retries = Retries::quick();
        loop {
            let deletion = self.http.send_and_close(Method::DELETE, path, &login.auth);
            let is_worth_retrying = match deletion.await {
                // This includes a 401, which means that the session had already ended.
                Ok(answer) if !answer.is_transient() => return,
                // A dead BMC should not cost a deadline for every try.
                Err(NoAnswer::TimedOut(_) | NoAnswer::Unreachable(_)) => {
                    self.http.is_reachable().await
                }
                _ => true,
            };
            if !is_worth_retrying || !retries.wait(&logged_path, None).await {
                break;
            }
        }
        tracing::info!("the session at {logged_path} could not be closed, and is left to expire");
    }

    /// Asks for a session, and returns the BMC's answer. It fails if the BMC has no room for a
    /// session, or is still busy after every retry.
    async fn create_session(
        &self,
        sessions_path: &str,
        credentials: Credentials<'_>,
    ) -> Result<Answer, Failure> {
        let body = json!({
            "UserName": credentials.user,
            "Password": credentials.password.expose_secret(),
        });
        let mut retries = Retries::quick();
        loop {
            let answer = self.http.post_login(sessions_path, &body).await?;
            let is_full = SESSIONS_FULL.iter().any(|id| answer.has_message(id));
            let is_busy = matches!(answer.status, 429 | 503);
            if answer.is_success() || !(is_full || is_busy) {
                return Ok(answer);
            }
            if is_full || !retries.wait(sessions_path, answer.retry_after).await {
                let summary = answer.summary(sessions_path);
                return Err(bmc_failure(FailureKind::Busy, summary));
            }
        }
    }

    /// Tests a login with a single request. With Basic, every request carries the password, so
    /// sending four at once with a wrong one could lock the account.
    async fn verify(&self, login: Login) -> Result<Login, Failure> {
        let path = &self.protected_path;
        let mut retries = Retries::quick();
        loop {
            let answer = self.http.get(path, &login.auth).await?;
            match answer.status {
                401 | 403 if self.is_allowed_expiry(&answer) => return Ok(login),
                401 | 403 => return Err(self.rejection(&answer, path)),
                _ if !answer.is_transient() => return Ok(login),
                _ => {}
            }
            if !retries.wait(path, answer.retry_after).await {
                return Err(bmc_failure(FailureKind::Busy, answer.summary(path)));
            }
        }
    }

    /// Whether `answer` demands a new password, on a visit whose purpose is to set one.
    fn is_allowed_expiry(&self, answer: &Answer) -> bool {
        self.expired_password == ExpiredPassword::IsAllowed
            && self.http.demands_new_password(answer)
    }

    /// The failure for a login that the BMC refused with `answer`.
    fn rejection(&self, answer: &Answer, path: &str) -> Failure {
        let kind = if self.http.demands_new_password(answer) {
            FailureKind::PasswordExpired
        } else {
            FailureKind::LoginRejected
        };
        let summary = answer.summary(path);
        let detail = match self.credentials {
            Some(credentials) => format!("as {}, {summary}", credentials.user),
            None => format!("with no password, {summary}"),
        };
        bmc_failure(kind, detail)
    }
}

/// The path of the session that `answer` announces. Only a path directly below `Sessions` is
/// accepted: the logout deletes this path, and a read-only command must delete nothing else.
fn new_session_path(answer: &Answer, sessions_path: &str) -> Option<String> {
    let path_from_id = answer.body["Id"]
        .as_str()
        .map(|id| format!("{}/{id}", sessions_path.trim_end_matches('/')));
    let candidates = [
        answer.location.as_deref(),
        answer.body["@odata.id"].as_str(),
        path_from_id.as_deref(),
    ];
    candidates
        .into_iter()
        .flatten()
        .filter_map(path_of)
        .find(|path| is_session_path(path))
}

fn is_session_path(path: &str) -> bool {
    let parent = path.trim_end_matches('/').rsplit('/').nth(1);
    parent.is_some_and(|parent| parent.eq_ignore_ascii_case("Sessions"))
}

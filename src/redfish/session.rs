//! Logging in and out. A password that was rejected is never sent again: BMCs lock after three.

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, ready};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::answer::{Answer, path_of};
use super::auth::Auth;
use super::http::Http;
use super::no_answer::NoAnswer;
use super::{Credentials, failure, pauses, wait};
use crate::model::evidence::{Failure, FailureKind};

const MOST_LOGINS: usize = 3;

pub struct Session<'a> {
    door: Door<'a>,
    state: Mutex<State<'a>>,
}

/// All that it takes to log in and out.
#[derive(Clone)]
struct Door<'a> {
    http: &'a Http,
    credentials: Option<Credentials<'a>>,
    /// Where sessions are made, if the BMC has them.
    sessions: Option<String>,
    /// A resource that needs a login, to prove a password on.
    guarded: String,
    /// False only when we come to change a password that has expired.
    minds_expiry: bool,
}

struct State<'a> {
    /// Shared, so that one which is still under way when its request is abandoned can be finished and closed.
    login: Shared<BoxFuture<'a, Result<Login, Failure>>>,
    /// How many there have been, so that four requests that meet one expiry renew it once.
    logins: usize,
}

#[derive(Clone)]
struct Login {
    auth: Auth,
    /// What to delete to log out.
    location: Option<String>,
}

impl<'a> Session<'a> {
    pub async fn open(
        http: &'a Http,
        root: &Value,
        credentials: Option<Credentials<'a>>,
        minds_expiry: bool,
    ) -> Result<Self, Failure> {
        let link = |value: &Value| value["@odata.id"].as_str().map(str::to_owned);
        let below_service = |service: String| format!("{}/Sessions", service.trim_end_matches('/'));
        let door = Door {
            http,
            credentials,
            minds_expiry,
            sessions: link(&root["Links"]["Sessions"])
                .or(link(&root["SessionService"]).map(below_service)),
            guarded: link(&root["Systems"])
                .or(link(&root["Chassis"]))
                .unwrap_or("/redfish/v1/Systems".into()),
        };
        let login = ready(Ok(door.log_in().await?)).boxed().shared();
        Ok(Self {
            door,
            state: Mutex::new(State { login, logins: 1 }),
        })
    }

    pub fn password(&self) -> Option<&SecretString> {
        self.door
            .credentials
            .map(|credentials| credentials.password)
    }

    pub async fn get(&self, path: &str) -> Result<(Result<Answer, NoAnswer>, Auth), Failure> {
        self.send(
            path,
            |auth| async move { self.door.http.get(path, &auth).await },
        )
        .await
    }

    /// A request that outlives a stray 401 and an expired token, with the login that it was sent under.
    pub async fn send<F: Future<Output = Result<Answer, NoAnswer>>>(
        &self,
        path: &str,
        request: impl Fn(Auth) -> F,
    ) -> Result<(Result<Answer, NoAnswer>, Auth), Failure> {
        let (mut auth, logins) = self.current().await?;
        let is_unauthorised =
            |answer: &Result<Answer, NoAnswer>| answer.as_ref().is_ok_and(|a| a.status == 401);
        let mut answer = request(auth.clone()).await;
        if is_unauthorised(&answer) && auth.token().is_some() {
            answer = request(auth.clone()).await;
        }
        if is_unauthorised(&answer) && self.renew(logins).await {
            auth = self.current().await?.0;
            answer = request(auth.clone()).await;
        }
        match &answer {
            Ok(answer)
                if self.door.minds_expiry
                    && answer.status == 403
                    && answer.demands_new_password() =>
            {
                Err(failure(FailureKind::PasswordExpired, answer.summary(path)))
            }
            _ => Ok((answer, auth)),
        }
    }

    pub async fn close(self) {
        if let Ok(login) = self.state.into_inner().login.await {
            self.door.log_out(&login).await;
        }
    }

    async fn current(&self) -> Result<(Auth, usize), Failure> {
        let state = self.state.lock().await;
        Ok((state.login.clone().await?.auth, state.logins))
    }

    /// Whether there is now something newer than login number `stale` to try.
    async fn renew(&self, stale: usize) -> bool {
        let mut state = self.state.lock().await;
        if state.logins != stale {
            return true;
        }
        let next = match state.login.clone().await {
            Ok(login) if state.logins < MOST_LOGINS => self.door.clone().replace(login).boxed(),
            // With Basic, every further request would be one more attempt.
            Ok(Login {
                auth: Auth::Basic { .. },
                ..
            }) => ready(Err(failure(
                FailureKind::LoginRejected,
                "it keeps answering 401",
            )))
            .boxed(),
            _ => return false,
        };
        *state = State {
            login: next.shared(),
            logins: state.logins + 1,
        };
        true
    }
}

impl Door<'_> {
    async fn replace(self, stale: Login) -> Result<Login, Failure> {
        if stale.auth.token().is_none() {
            return self.prove(stale).await;
        }
        self.log_out(&stale).await;
        self.log_in().await
    }

    async fn log_in(&self) -> Result<Login, Failure> {
        let Some(Credentials { user, password }) = &self.credentials else {
            return self
                .prove(Login {
                    auth: Auth::None,
                    location: None,
                })
                .await;
        };
        let basic = Auth::Basic {
            user: (*user).into(),
            password: (*password).clone(),
        };
        let Some(sessions) = &self.sessions else {
            return self
                .prove(Login {
                    auth: basic,
                    location: None,
                })
                .await;
        };
        let body = json!({"UserName": user, "Password": password.expose_secret()});
        let mut pauses = pauses();
        loop {
            let answer = self.http.post_login(sessions, &body).await?;
            let is_full = answer.has_message("SessionLimitExceeded")
                || answer.has_message("CreateLimitReachedForResource");
            match answer.status {
                200..300 => {
                    let location = session_path(&answer, sessions);
                    return match answer.token {
                        Some(token) => Ok(Login {
                            auth: Auth::Token(token),
                            location,
                        }),
                        None => {
                            self.prove(Login {
                                auth: basic,
                                location,
                            })
                            .await
                        }
                    };
                }
                _ if is_full => return Err(failure(FailureKind::Busy, answer.summary(sessions))),
                429 | 503 => match pauses.next() {
                    Some(pause) => wait(pause, answer.retry_after).await,
                    None => return Err(failure(FailureKind::Busy, answer.summary(sessions))),
                },
                400 | 403 if !self.minds_expiry && answer.demands_new_password() => {
                    return Ok(Login {
                        auth: basic,
                        location: None,
                    });
                }
                404 | 405 | 500.. => {
                    return self
                        .prove(Login {
                            auth: basic,
                            location: None,
                        })
                        .await;
                }
                _ => return Err(self.rejected(&answer, sessions)),
            }
        }
    }

    /// Spends one request on a password before four are sent at once.
    async fn prove(&self, login: Login) -> Result<Login, Failure> {
        let mut pauses = pauses();
        loop {
            let answer = self.http.get(&self.guarded, &login.auth).await?;
            match answer.status {
                403 if !self.minds_expiry && answer.demands_new_password() => return Ok(login),
                401 | 403 => return Err(self.rejected(&answer, &self.guarded)),
                _ if !answer.is_transient() => return Ok(login),
                _ => {
                    let pause = pauses
                        .next()
                        .ok_or_else(|| failure(FailureKind::Busy, answer.summary(&self.guarded)))?;
                    wait(pause, answer.retry_after).await;
                }
            }
        }
    }

    fn rejected(&self, answer: &Answer, path: &str) -> Failure {
        let trouble = if answer.demands_new_password() {
            FailureKind::PasswordExpired
        } else {
            FailureKind::LoginRejected
        };
        let who = self
            .credentials
            .as_ref()
            .map_or("with no password".into(), |given| {
                format!("as {}", given.user)
            });
        failure(trouble, format!("{who}, {}", answer.summary(path)))
    }

    /// A 401 here means that the session had already ended.
    async fn log_out(&self, login: &Login) {
        let Some(location) = &login.location else {
            return;
        };
        let mut pauses = pauses();
        loop {
            let is_there = match self
                .http
                .send_and_close(Method::DELETE, location, &login.auth)
                .await
            {
                Ok(answer) if !answer.is_transient() => return,
                // A dead BMC should not cost a deadline for every try.
                Err(NoAnswer::TimedOut(_) | NoAnswer::Unreachable(_)) => {
                    self.http.is_reachable().await
                }
                _ => true,
            };
            let Some(pause) = pauses.next().filter(|_| is_there) else {
                break;
            };
            wait(pause, None).await;
        }
        tracing::info!("the session at {location} could not be closed, and is left to expire");
    }
}

/// The new session's path, if that is what it is: a read-only command must delete nothing else.
fn session_path(answer: &Answer, sessions: &str) -> Option<String> {
    let by_id = answer.body["Id"]
        .as_str()
        .map(|id| format!("{}/{id}", sessions.trim_end_matches('/')));
    let given = [
        answer.location.as_deref(),
        answer.body["@odata.id"].as_str(),
        by_id.as_deref(),
    ];
    given
        .into_iter()
        .flatten()
        .filter_map(path_of)
        .find(|path| {
            let parent = path.trim_end_matches('/').rsplit('/').nth(1);
            parent.is_some_and(|parent| parent.eq_ignore_ascii_case("Sessions"))
        })
}

//! Writes. One is sent again only after an answer which says that it had no effect.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::answer::{Answer, path_of};
use super::http::Payload;
use super::no_answer::NoAnswer;
use super::upload::Upload;
use super::{Client, pauses, wait};
use crate::model::json::Walk;
use crate::model::text::excerpt;
use crate::plan::journal::Reception;
use crate::platform::writes::NOT_READY;

/// An error says that the write was never made.
type Sent = Result<Result<Answer, NoAnswer>, String>;

impl Client<'_> {
    pub async fn post(&self, path: &str, body: &Value) -> Reception {
        let sent = match self.json(Method::POST, path, body, None).await {
            // Nothing was done. A DGX wants this even for an action.
            Ok(Ok(Answer { status: 428, .. })) => {
                self.json(Method::POST, path, body, Some("*")).await
            }
            sent => sent,
        };
        self.received(path, sent)
    }

    pub async fn patch(&self, path: &str, body: &Value, other_path: Option<&str>) -> Reception {
        let sent = self.patched(path, body).await;
        let says = |other: &&str| matches!(&sent, Ok(Ok(answer)) if answer.status == 400 && answer.body.to_string().contains(other));
        match other_path.filter(says) {
            Some(other) => self.received(other, self.patched(other, body).await),
            None => self.received(path, sent),
        }
    }

    /// The BMC's own words are left out, since they may quote the password.
    pub async fn set_password(&self, account: &str, password: &SecretString) -> Reception {
        let sent = self
            .patched(account, &json!({"Password": password.expose_secret()}))
            .await;
        reception(account, sent, |_| None)
    }

    pub async fn upload(&self, path: &str, upload: &Upload) -> Reception {
        let send = |auth| async move {
            self.http
                .write(Method::POST, path, &auth, Payload::Upload(upload))
                .await
        };
        let sent = self
            .session
            .send(path, send)
            .await
            .map(|(answer, _)| answer)
            .map_err(|failure| failure.detail);
        match (sent, upload.why_incomplete()) {
            (Ok(Err(no_answer)), Some(why)) => Reception::Rejected(format!("{why} ({no_answer})")),
            (Ok(Ok(answer)), Some(why)) if answer.is_success() => {
                Reception::Unanswered(format!("{}, but {why}", answer.summary(path)))
            }
            (sent, _) => self.received(path, sent),
        }
    }

    /// BMCs disagree about ETags: some demand one, and some refuse their own.
    async fn patched(&self, path: &str, body: &Value) -> Sent {
        let mut tag = self.etag(path).await;
        let (mut tried, mut is_fresh) = (Vec::new(), false);
        loop {
            let sent = self.json(Method::PATCH, path, body, tag.as_deref()).await;
            let Ok(Ok(Answer {
                status: status @ (412 | 428),
                ..
            })) = sent
            else {
                return sent;
            };
            tried.push(tag.clone());
            if status == 412 && !std::mem::replace(&mut is_fresh, true) {
                tag = self.etag(path).await;
            }
            let strong = tag
                .as_ref()
                .and_then(|tag| Some(tag.strip_prefix("W/")?.to_owned()));
            let others = if status == 412 {
                vec![tag.clone(), strong.or(tag), None]
            } else {
                vec![Some("*".into())]
            };
            match others.into_iter().find(|other| !tried.contains(other)) {
                Some(other) => tag = other,
                None => return sent,
            }
        }
    }

    async fn etag(&self, path: &str) -> Option<String> {
        let answer = self
            .session
            .get(path)
            .await
            .ok()?
            .0
            .ok()
            .filter(Answer::is_success)?;
        answer
            .etag
            .or(answer.body["@odata.etag"].as_str().map(Into::into))
    }

    async fn json(&self, method: Method, path: &str, body: &Value, etag: Option<&str>) -> Sent {
        let payload = Payload::Json {
            body,
            if_match: etag,
        };
        let method = &method;
        let send =
            |auth| async move { self.http.write(method.clone(), path, &auth, payload).await };
        let mut pauses = pauses().map(|pause| pause * 10);
        loop {
            let (answer, _) = self
                .session
                .send(path, send)
                .await
                .map_err(|failure| failure.detail)?;
            let is_not_ready = |answer: &&Answer| {
                (400..500).contains(&answer.status)
                    && NOT_READY.iter().any(|id| answer.has_message(id))
            };
            match answer
                .as_ref()
                .ok()
                .filter(is_not_ready)
                .and_then(|answer| Some((pauses.next()?, answer.retry_after)))
            {
                Some((pause, asked_for)) => {
                    wait(pause.min(self.http.timeouts.command()), asked_for).await
                }
                None => return Ok(answer),
            }
        }
    }

    fn received(&self, path: &str, sent: Sent) -> Reception {
        reception(path, sent, |answer| {
            let error = &answer.body["error"];
            let mut words = [
                &error["@Message.ExtendedInfo"][0]["Message"],
                &error["message"],
            ]
            .into_iter()
            .find(|it| it.as_str().is_some())?
            .clone();
            super::scrub::scrub(
                &mut words,
                &Vec::from_iter(self.session.password().map(ExposeSecret::expose_secret)),
            );
            words.as_str().map(excerpt)
        })
    }
}

/// By the status alone: iLO reports success inside an `error`.
fn reception(path: &str, sent: Sent, words: impl Fn(&Answer) -> Option<String>) -> Reception {
    let said = |answer: &Answer| {
        [Some(answer.summary(path)), words(answer)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": ")
    };
    match sent {
        Ok(Ok(answer)) if answer.is_success() => Reception::Accepted {
            task: task(&answer),
        },
        Ok(Ok(answer)) if answer.status >= 500 && answer.status != 501 => {
            Reception::Error(said(&answer))
        }
        Ok(Ok(answer)) if answer.status == 303 => Reception::Accepted { task: None },
        Ok(Ok(answer)) => Reception::Rejected(said(&answer)),
        Ok(Err(
            no_answer @ (NoAnswer::TimedOut(_) | NoAnswer::Broken(_) | NoAnswer::Refused(_)),
        )) => Reception::Unanswered(no_answer.to_string()),
        Ok(Err(no_answer)) => Reception::Rejected(format!("it could not be sent: {no_answer}")),
        Err(why) => Reception::Rejected(why),
    }
}

/// The task itself if the body names one, and otherwise the monitor or the job in `Location`.
fn task(answer: &Answer) -> Option<String> {
    fn within(value: &Value) -> Option<&str> {
        let is_own = |text: &&str| {
            text.starts_with("/redfish/") && text.contains("/Tasks/") && !text.contains("Monitor")
        };
        value
            .as_str()
            .filter(is_own)
            .or_else(|| value.children().find_map(within))
    }
    let is_task = |link: &&str| {
        ["task", "job"]
            .iter()
            .any(|word| link.to_lowercase().contains(word))
    };
    path_of(within(&answer.body).or(answer.location.as_deref().filter(is_task))?)
}

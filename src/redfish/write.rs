//! Sends writes to a BMC: actions, patches, passwords and firmware uploads.
//!
//! A write is sent again only after an answer which shows that it had no effect: a 401, a 412, a
//! 428, a "not ready", or a 400 that names another path. It is never sent again after a timeout, a
//! broken connection or a 5xx, because the BMC may have carried it out.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::answer::Answer;
use super::client::Client;
use super::http::Payload;
use super::reception::WriteResult;
use super::retry::Retries;
use super::scrub::scrub;
use super::upload::Upload;
use crate::model::text::excerpt;
use crate::plan::journal::Reception;
use crate::platform::writes::NOT_READY;

/// The status with which a BMC refuses the `If-Match` header that it was sent.
const PRECONDITION_FAILED: u16 = 412;
/// The status with which a BMC demands an `If-Match` header.
const PRECONDITION_REQUIRED: u16 = 428;
/// The `If-Match` value that matches any version of a resource.
const ANY_ETAG: &str = "*";

impl Client<'_> {
    /// Posts `body` to `path`, which is usually an action such as a reset.
    pub async fn post(&self, path: &str, body: &Value) -> Reception {
        let mut result = self.send_json(Method::POST, path, body, None).await;
        // A DGX demands `If-Match` even for an action.
        if result.status() == Some(PRECONDITION_REQUIRED) {
            let if_match = Some(ANY_ETAG);
            result = self.send_json(Method::POST, path, body, if_match).await;
        }
        self.reception(path, result)
    }

    /// Patches `path` with `body`. If the BMC answers 400 and mentions `other_path`, it takes this
    /// setting there, so `other_path` is patched instead.
    pub async fn patch(&self, path: &str, body: &Value, other_path: Option<&str>) -> Reception {
        let result = self.patch_with_etag(path, body).await;
        if let Some(other_path) = other_path
            && let Some(answer) = result.answer()
            && answer.status == 400
            && answer.body.to_string().contains(other_path)
        {
            let result = self.patch_with_etag(other_path, body).await;
            return self.reception(other_path, result);
        }
        self.reception(path, result)
    }

    /// Sets the password of the account whose path is `account`.
    pub async fn set_password(&self, account: &str, password: &SecretString) -> Reception {
        let body = json!({"Password": password.expose_secret()});
        let result = self.patch_with_etag(account, &body).await;
        // The BMC's own message is left out, because it may quote the new password.
        result.into_reception(account, None)
    }

    /// Posts a firmware package to `path`.
    pub async fn upload(&self, path: &str, upload: &Upload) -> Reception {
        let result = self.send(Method::POST, path, Payload::Upload(upload)).await;
        let Some(why_incomplete) = upload.why_incomplete() else {
            return self.reception(path, result);
        };
        match result {
            // The BMC cannot install a file that it has not received in full.
            WriteResult::Unanswered(no_answer) => {
                Reception::Rejected(format!("{why_incomplete} ({no_answer})"))
            }
            // The BMC claims success without the whole file, so what it did is unknown.
            WriteResult::Answered(answer) if answer.is_success() => {
                Reception::Unanswered(format!("{}, but {why_incomplete}", answer.summary(path)))
            }
            result => self.reception(path, result),
        }
    }

    /// Patches `path`, trying each form of `If-Match` until the BMC accepts one. BMCs disagree
    /// about ETags: some demand one, and some refuse their own.
    async fn patch_with_etag(&self, path: &str, body: &Value) -> WriteResult {
        let mut etag = self.read_etag(path).await;
        let mut has_reread_etag = false;
        let mut already_tried = Vec::new();
        loop {
            let if_match = etag.as_deref();
            let result = self.send_json(Method::PATCH, path, body, if_match).await;
            already_tried.push(etag.clone());
            let alternatives = match result.status() {
                Some(PRECONDITION_REQUIRED) => vec![Some(ANY_ETAG.to_owned())],
                Some(PRECONDITION_FAILED) => {
                    // The resource may have changed since its ETag was read.
                    if !has_reread_etag {
                        etag = self.read_etag(path).await;
                        has_reread_etag = true;
                    }
                    let strong_etag = etag.as_deref().map(without_weak_prefix);
                    vec![etag, strong_etag, None]
                }
                _ => return result,
            };
            let untried = alternatives
                .into_iter()
                .find(|alternative| !already_tried.contains(alternative));
            match untried {
                Some(alternative) => etag = alternative,
                None => return result,
            }
        }
    }

    /// The ETag of the resource at `path`, if the resource can be read and has one.
    async fn read_etag(&self, path: &str) -> Option<String> {
        let attempt = self.session.get(path).await.ok()?;
        let answer = attempt.result.ok()?;
        if !answer.is_success() {
            return None;
        }
        let etag_in_body = answer.body["@odata.etag"].as_str().map(str::to_owned);
        answer.etag.or(etag_in_body)
    }

    /// Sends a JSON write, and sends it again while the BMC says that it is not ready for it.
    async fn send_json(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        if_match: Option<&str>,
    ) -> WriteResult {
        let payload = Payload::Json { body, if_match };
        let mut retries = Retries::slow(self.http.timeouts.command());
        loop {
            let result = self.send(method.clone(), path, payload).await;
            if let Some(answer) = result.answer()
                && says_not_ready(answer)
                && retries.wait(path, answer.retry_after).await
            {
                continue;
            }
            return result;
        }
    }

    /// Sends a write under the visit's login.
    async fn send(&self, method: Method, path: &str, payload: Payload<'_>) -> WriteResult {
        let request = |auth| {
            let method = method.clone();
            async move { self.http.write(method, path, &auth, payload).await }
        };
        match self.session.send(path, request).await {
            Ok(attempt) => match attempt.result {
                Ok(answer) => WriteResult::Answered(answer),
                Err(no_answer) => WriteResult::Unanswered(no_answer),
            },
            Err(failure) => WriteResult::LoginFailed(failure.detail),
        }
    }

    /// How the BMC received the write to `path`, quoting the BMC's own message.
    fn reception(&self, path: &str, result: WriteResult) -> Reception {
        let bmc_message = result.answer().and_then(|answer| self.bmc_message(answer));
        result.into_reception(path, bmc_message)
    }

    /// The BMC's own explanation of an error, shortened and without our password.
    fn bmc_message(&self, answer: &Answer) -> Option<String> {
        let error = &answer.body["error"];
        let specific = error["@Message.ExtendedInfo"][0]["Message"].as_str();
        let general = error["message"].as_str();
        let mut message = Value::from(specific.or(general)?);
        if let Some(password) = self.session.password() {
            scrub(&mut message, &[password.expose_secret()]);
        }
        message.as_str().map(excerpt)
    }
}

/// Whether the BMC refused a write only because it is not ready for it yet.
fn says_not_ready(answer: &Answer) -> bool {
    (400..500).contains(&answer.status) && NOT_READY.iter().any(|id| answer.has_message(id))
}

/// The strong form of an ETag, which is the ETag without the `W/` that marks it as weak.
fn without_weak_prefix(etag: &str) -> String {
    etag.strip_prefix("W/").unwrap_or(etag).to_owned()
}

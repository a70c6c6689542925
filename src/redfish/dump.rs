//! The two reads that a diagnostic dump needs, and that are not evidence: its task with the task's
//! headers, and its file.

use std::path::Path;

use secrecy::ExposeSecret;

use super::client::Client;
use super::no_answer::{NoAnswer, bmc_failure};
use super::retry::Retries;
use super::scrub::scrub;
use crate::facts::bmc::controls::TaskReply;
use crate::model::evidence::{Failure, FailureKind};
use crate::model::text::excerpt;

impl Client<'_> {
    /// Asks once after the task at `path`.
    pub async fn poll_task(&self, path: &str) -> Result<TaskReply, Failure> {
        self.http.begin_visit();
        let attempt = self.session.get(path).await?;
        let mut answer = attempt.result?;
        if answer.status == 401 {
            return Err(bmc_failure(FailureKind::Lost, answer.summary(path)));
        }
        let secrets = [self.session.password(), attempt.auth.token()];
        let secrets: Vec<&str> = secrets
            .into_iter()
            .flatten()
            .map(ExposeSecret::expose_secret)
            .collect();
        scrub(&mut answer.body, &secrets);
        Ok(TaskReply {
            status: answer.status,
            location: answer.location,
            body: answer.body,
        })
    }

    /// Saves what the BMC serves at `link` in `file`. Returns the BMC's own name for it, if it
    /// gives one, or else says why the download failed.
    pub async fn download(&self, link: &str, file: &Path) -> Result<Option<String>, String> {
        let request = |auth| async move { self.http.download(link, &auth, file).await };
        let mut retries = Retries::quick();
        loop {
            let attempt = self.session.send(link, request).await;
            let result = attempt.map_err(|failure| failure.detail)?.result;
            let may_pass = match &result {
                Ok(answer) => answer.is_transient(),
                Err(no_answer) => matches!(no_answer, NoAnswer::Broken(_)),
            };
            if may_pass && retries.wait(link, None).await {
                continue;
            }
            return match result {
                Ok(answer) if answer.status == 200 => Ok(answer.file_name),
                Ok(answer) => Err(answer.summary(&excerpt(link))),
                Err(no_answer) => Err(no_answer.to_string()),
            };
        }
    }
}

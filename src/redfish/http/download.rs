//! Streams a file from a BMC to the disk, under the same rules as any other request: only this BMC,
//! a deadline and a size limit.

use std::path::Path;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout};

use super::{Http, HttpRequest, MAX_REDIRECTS, Payload, log_exchange, start_request};
use crate::model::text::size_in_words;
use crate::redfish::answer::Answer;
use crate::redfish::auth::Auth;
use crate::redfish::clients::ConnectionPolicy;
use crate::redfish::no_answer::NoAnswer;

/// The largest dumps that vendors describe are several hundred megabytes.
const LARGEST_FILE: u64 = 2 << 30;
/// How many times as long as for another request the BMC may be silent. An iLO makes its file while
/// it sends it.
const PATIENCE: u32 = 5;

impl Http {
    /// Gets `link`, and writes the body of a successful answer to `file`. The caller must limit the
    /// time of the whole.
    pub(in crate::redfish) async fn download(
        &self,
        link: &str,
        auth: &Auth,
        file: &Path,
    ) -> Result<Answer, NoAnswer> {
        let request = HttpRequest {
            method: Method::GET,
            auth,
            payload: Payload::Empty,
            connection: ConnectionPolicy::Fresh,
            timeout: self.timeouts.request() * PATIENCE,
        };
        let mut link = link.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let url = self.resolve(&link)?;
            let started = Instant::now();
            let result = self.download_once(&request, &link, file).await;
            log_exchange(&request, &url, started, &result);
            let answer = result?;
            match answer.redirect_target() {
                Some(target) => link = target.to_owned(),
                None => return Ok(answer),
            }
        }
        let reason = format!("it redirects more than {MAX_REDIRECTS} times");
        Err(NoAnswer::Refused(reason))
    }

    async fn download_once(
        &self,
        request: &HttpRequest<'_>,
        link: &str,
        file: &Path,
    ) -> Result<Answer, NoAnswer> {
        let classify = |error| self.classify(&error, link);
        let timed_out = |_| NoAnswer::TimedOut(request.timeout);
        let client = self.clients.lend(request.connection).map_err(classify)?;
        // OpenBMC refuses an attachment to a client that asks for JSON.
        let any_type = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("*/*"))]);
        let builder = start_request(&client, request, &self.resolve(link)?).headers(any_type);
        let sending = timeout(request.timeout, builder.send());
        let mut response = sending.await.map_err(timed_out)?.map_err(classify)?;

        let mut error_body = Vec::new();
        if response.status() == 200 {
            self.save_body(request, &mut response, file).await?;
        } else {
            let reading = timeout(request.timeout, self.read_body(&mut response));
            error_body = reading.await.map_err(timed_out)??;
        }
        let status = response.status().as_u16();
        Ok(Answer::new(status, response.headers(), &error_body))
    }

    async fn save_body(
        &self,
        request: &HttpRequest<'_>,
        response: &mut Response,
        path: &Path,
    ) -> Result<(), NoAnswer> {
        let too_large =
            || NoAnswer::Refused(format!("it is larger than {}", size_in_words(LARGEST_FILE)));
        let unwritable = |error| NoAnswer::Refused(format!("it cannot be saved here: {error}"));
        let broken = |error| NoAnswer::from_broken_connection(&error, self.origin.authority());
        if response.content_length() > Some(LARGEST_FILE) {
            return Err(too_large());
        }
        // A link outside Redfish may lead to the login page of the BMC's web interface.
        let content_type = response.headers().get(CONTENT_TYPE);
        if content_type.is_some_and(|name| name.as_bytes().starts_with(b"text/html")) {
            return Err(NoAnswer::Refused("the BMC sent a web page".into()));
        }

        let mut file = File::create(path).await.map_err(unwritable)?;
        let mut size = 0;
        loop {
            let Ok(chunk) = timeout(request.timeout, response.chunk()).await else {
                return Err(NoAnswer::TimedOut(request.timeout));
            };
            let Some(chunk) = chunk.map_err(broken)? else {
                return file.flush().await.map_err(unwritable);
            };
            size += chunk.len() as u64;
            if size > LARGEST_FILE {
                return Err(too_large());
            }
            file.write_all(&chunk).await.map_err(unwritable)?;
        }
    }
}

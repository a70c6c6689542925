//! A firmware package as the body of a request.
//!
//! The file is streamed, so memory use does not grow with its size. Its length is always given
//! beforehand, because some BMCs refuse a chunked request.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::multipart::{Form, Part};
use reqwest::{Body, RequestBuilder};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::config::catalogue::FirmwareFile;
use crate::model::timeouts::Timeouts;

const CHUNK_BYTES: u64 = 256 << 10;
/// How many chunks may be read from the disk before the network has taken them.
const CHUNKS_READ_AHEAD: usize = 2;
const OCTET_STREAM: &str = "application/octet-stream";

/// A package to be sent to a BMC, and how far the sending has got.
pub struct Upload {
    image: FirmwareFile,
    encoding: Encoding,
    timeouts: Timeouts,
    /// How many bytes of the file have been handed to the connection, for showing progress.
    pub bytes_sent: watch::Sender<u64>,
    /// Why the file could not be read to its end, if it could not.
    read_error: Arc<OnceLock<String>>,
}

/// How the file is laid out in the body of the request.
enum Encoding {
    /// The body is the file and nothing else.
    Plain,
    /// The body is a form with these JSON parts, and then the file.
    Multipart(Vec<JsonPart>),
}

/// A part of a multipart form that holds JSON, such as `UpdateParameters`.
struct JsonPart {
    name: String,
    json: String,
}

/// One attempt to send an [`Upload`]. reqwest sends a body from a task of its own, which would
/// carry on after the request was given up, so dropping this value stops the upload.
#[derive(Default)]
pub(super) struct Transfer {
    /// Cancelled when the request is given up.
    abandoned: CancellationToken,
    /// Cancelled when the connection has taken the whole file, or has failed.
    ended: CancellationToken,
}

impl Transfer {
    /// Waits until the connection has taken the whole file, or has failed.
    pub(super) async fn ended(&self) {
        self.ended.cancelled().await;
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.abandoned.cancel();
    }
}

impl Upload {
    /// An upload whose body is the file alone, for a BMC's `HttpPushUri`.
    pub fn plain(image: &FirmwareFile, timeouts: Timeouts) -> Self {
        Self::new(image, Encoding::Plain, timeouts)
    }

    /// An upload for a BMC's `MultipartHttpPushUri`. `parts` are the names and contents of the JSON
    /// parts that go before the file.
    pub fn multipart(parts: &[(&str, Value)], image: &FirmwareFile, timeouts: Timeouts) -> Self {
        let json_parts = parts.iter().map(|(name, value)| JsonPart {
            name: (*name).to_owned(),
            json: value.to_string(),
        });
        Self::new(image, Encoding::Multipart(json_parts.collect()), timeouts)
    }

    fn new(image: &FirmwareFile, encoding: Encoding, timeouts: Timeouts) -> Self {
        Self {
            image: image.clone(),
            encoding,
            timeouts,
            bytes_sent: watch::Sender::new(0),
            read_error: Arc::default(),
        }
    }

    /// How long the BMC may take to receive the file and answer.
    pub(super) fn timeout(&self) -> Duration {
        self.timeouts.transfer(self.file_size())
    }

    /// Why the BMC cannot have received the whole file. None if it may have.
    pub(super) fn why_incomplete(&self) -> Option<String> {
        if let Some(read_error) = self.read_error.get() {
            return Some(read_error.clone());
        }
        if *self.bytes_sent.borrow() < self.file_size() {
            return Some("the upload broke off".into());
        }
        None
    }

    /// Makes the file, from its start, the body of `request`, for as long as `transfer` is kept.
    pub(super) fn attach(
        &self,
        request: RequestBuilder,
        transfer: &Transfer,
    ) -> reqwest::Result<RequestBuilder> {
        self.bytes_sent.send_replace(0);
        let file = Body::wrap_stream(self.counted_chunks(transfer));
        match &self.encoding {
            Encoding::Plain => Ok(request
                .header(CONTENT_TYPE, OCTET_STREAM)
                .header(CONTENT_LENGTH, self.file_size())
                .body(file)),
            Encoding::Multipart(json_parts) => {
                let form = multipart_form(json_parts, &self.image.name, file, self.file_size())?;
                Ok(request.multipart(form))
            }
        }
    }

    fn file_size(&self) -> u64 {
        self.image.size.unwrap_or(0)
    }

    /// The file's chunks, each counted as the connection takes it.
    fn counted_chunks(
        &self,
        transfer: &Transfer,
    ) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + use<> {
        let bytes_sent = self.bytes_sent.clone();
        let read_error = self.read_error.clone();
        let path = self.image.path.clone();
        let abandoned = transfer.abandoned.clone();
        let end_on_drop = transfer.ended.clone().drop_guard();
        chunks(&self.image).map(move |chunk| {
            // The stream owns the guard, so the transfer ends when reqwest drops the stream.
            let _owned = &end_on_drop;
            match chunk {
                Ok(chunk) => count_unless_abandoned(&bytes_sent, &abandoned, chunk),
                Err(error) => {
                    _ = read_error.set(format!("{}: {error}", path.display()));
                    Err(error)
                }
            }
        })
    }
}

/// Adds `chunk` to the count and passes it on, or fails if the request has been given up.
///
/// The test is made under the count's lock, so an upload that has been reported as incomplete can
/// never be completed afterwards. The stream fails, and does not merely end, because reqwest would
/// then close the form as if the file were whole.
fn count_unless_abandoned(
    bytes_sent: &watch::Sender<u64>,
    abandoned: &CancellationToken,
    chunk: Vec<u8>,
) -> io::Result<Vec<u8>> {
    let was_counted = bytes_sent.send_if_modified(|total| {
        if abandoned.is_cancelled() {
            return false;
        }
        *total += chunk.len() as u64;
        true
    });
    if was_counted {
        Ok(chunk)
    } else {
        Err(io::Error::other("the upload was abandoned"))
    }
}

/// The form for a multipart upload. Some BMCs accept neither quotes round the boundary nor a file
/// name on a JSON part, and this form has neither.
fn multipart_form(
    json_parts: &[JsonPart],
    file_name: &str,
    file: Body,
    file_size: u64,
) -> reqwest::Result<Form> {
    let mut form = Form::new().percent_encode_noop();
    for JsonPart { name, json } in json_parts {
        let part = Part::text(json.clone()).mime_str("application/json")?;
        form = form.part(name.clone(), part);
    }
    let file_part = Part::stream_with_length(file, file_size)
        .file_name(file_name.to_owned())
        .mime_str(OCTET_STREAM)?;
    Ok(form.part("UpdateFile", file_part))
}

/// The bytes of a package's file, read on a thread of their own and only a little ahead. If the
/// file's hash is not the catalogue's, the stream gives an error in place of the last chunk.
pub fn chunks(image: &FirmwareFile) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + use<> {
    let opened = image.open();
    let (sender, mut receiver) = mpsc::channel(CHUNKS_READ_AHEAD);
    tokio::task::spawn_blocking(move || {
        if let Err(error) = opened.and_then(|file| send_chunks(file, &sender)) {
            _ = sender.blocking_send(Err(error));
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context))
}

/// Sends `file` in chunks, until the file ends or the receiver is dropped.
fn send_chunks(mut file: impl Read, sender: &mpsc::Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
        let length = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        if length == 0 || sender.blocking_send(Ok(chunk)).is_err() {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test]
    async fn a_form_has_exactly_the_part_headers_that_bmcs_accept() {
        let parameters = JsonPart {
            name: "UpdateParameters".into(),
            json: r#"{"Targets":[]}"#.into(),
        };
        let form = multipart_form(&[parameters], "bmc_1.2-3.bin", "file".into(), 4).unwrap();
        let boundary = form.boundary().to_owned();
        let body: Vec<_> = form.into_stream().try_collect().await.unwrap();
        let expected = format!(
            "--{boundary}\r\n\
             Content-Disposition: form-data; name=\"UpdateParameters\"\r\n\
             Content-Type: application/json\r\n\r\n\
             {{\"Targets\":[]}}\r\n\
             --{boundary}\r\n\
             Content-Disposition: form-data; name=\"UpdateFile\"; filename=\"bmc_1.2-3.bin\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n\
             file\r\n\
             --{boundary}--\r\n"
        );
        assert_eq!(String::from_utf8(body.concat()).unwrap(), expected);
    }

    #[test]
    fn nothing_more_is_sent_or_counted_once_the_request_is_given_up() {
        let bytes_sent = watch::Sender::new(0);
        let transfer = Transfer::default();
        let abandoned = transfer.abandoned.clone();
        assert!(count_unless_abandoned(&bytes_sent, &abandoned, vec![0; 3]).is_ok());
        drop(transfer);
        assert!(count_unless_abandoned(&bytes_sent, &abandoned, vec![0; 3]).is_err());
        assert_eq!(*bytes_sent.borrow(), 3);
    }
}

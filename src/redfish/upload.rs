//! A package as the body of a request: streamed, and with its length, since some BMCs refuse chunks.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::Body;
use futures::{Stream, stream};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use hyper::http::request::Builder;
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::http::Finished;
use crate::config::catalogue::Image;
use crate::model::timeouts::Timeouts;

const CHUNK: u64 = 256 << 10;

pub struct Upload {
    image: Image,
    content_type: String,
    head: String,
    tail: String,
    patience: Timeouts,
    /// The bytes of the file that have been handed over.
    pub sent: watch::Sender<u64>,
    unreadable: Arc<Mutex<Option<String>>>,
}

impl Upload {
    pub fn plain(image: &Image, patience: Timeouts) -> Self {
        let (head, tail, sent, unreadable) = Default::default();
        Self {
            image: image.clone(),
            content_type: "application/octet-stream".into(),
            head,
            tail,
            patience,
            sent,
            unreadable,
        }
    }

    /// Some BMCs take no quotes round the boundary, and no file name on a JSON part.
    pub fn multipart(parts: &[(&str, Value)], image: &Image, patience: Timeouts) -> Self {
        // A file cannot hold its own hash.
        let boundary = image.sha256.clone();
        let start = |name: &str, more: &str, kind: &str| {
            format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{more}\r\nContent-Type: application/{kind}\r\n\r\n"
            )
        };
        let json = parts
            .iter()
            .map(|(name, part)| format!("{}{part}\r\n", start(name, "", "json")));
        Self {
            head: json
                .chain([start(
                    "UpdateFile",
                    &format!("; filename=\"{}\"", image.name),
                    "octet-stream",
                )])
                .collect(),
            tail: format!("\r\n--{boundary}--\r\n"),
            content_type: format!("multipart/form-data; boundary={boundary}"),
            ..Self::plain(image, patience)
        }
    }

    fn size(&self) -> u64 {
        self.image.size.unwrap_or(0)
    }

    pub(super) fn deadline(&self) -> Duration {
        self.patience.transfer(self.size())
    }

    /// Why the BMC cannot have the whole file, if it cannot.
    pub(super) fn shortfall(&self) -> Option<String> {
        let unreadable = self
            .unreadable
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        unreadable.or((*self.sent.borrow() < self.size()).then(|| "the upload broke off".into()))
    }

    pub(super) fn attach(&self, request: Builder) -> Finished {
        use futures::StreamExt;
        let (sent, unreadable, path) = (
            self.sent.clone(),
            self.unreadable.clone(),
            self.image.path.clone(),
        );
        sent.send_replace(0);
        let file = chunks(&self.image).inspect(move |chunk| match chunk {
            Ok(bytes) => sent.send_modify(|sent| *sent += bytes.len() as u64),
            Err(error) => {
                *unreadable.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(format!("{}: {error}", path.display()))
            }
        });
        let [head, tail] =
            [&self.head, &self.tail].map(|text| stream::iter([Ok(text.clone().into_bytes())]));
        let length = self.size() + (self.head.len() + self.tail.len()) as u64;
        request
            .header(CONTENT_TYPE, &self.content_type)
            .header(CONTENT_LENGTH, length)
            .body(Body::from_stream(head.chain(file).chain(tail)))
    }
}

/// A file's bytes, read on a thread of their own and only a little ahead.
pub fn chunks(image: &Image) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + use<> {
    let (opened, (sender, mut receiver)) = (image.open(), mpsc::channel(2));
    tokio::task::spawn_blocking(move || {
        let read = opened.and_then(|mut bytes| {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK as usize);
                if bytes.by_ref().take(CHUNK).read_to_end(&mut chunk)? == 0
                    || sender.blocking_send(Ok(chunk)).is_err()
                {
                    return Ok(());
                }
            }
        });
        read.or_else(|error| sender.blocking_send(Err(error)))
    });
    stream::poll_fn(move |context| receiver.poll_recv(context))
}

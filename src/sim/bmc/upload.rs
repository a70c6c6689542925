//! Takes a firmware package as it arrives, and keeps only its hash, since it may be gigabytes long.

use aws_lc_rs::digest::{Context, SHA256};
use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, header};
use futures::StreamExt;
use serde_json::Value;

use super::response::Refusal;

/// The most that may come before the file in a multipart body.
const LONGEST_HEAD: usize = 64 << 10;
const MALFORMED: Refusal = Refusal(400, "UnrecognizedRequestBody");

/// The two ways to push a package to a BMC.
#[derive(Clone, Copy)]
pub enum UploadKind {
    /// The body is the file.
    Plain,
    /// The body is a form, with the `UpdateParameters` first and the `UpdateFile` last.
    Multipart,
}

/// What is kept of an upload.
pub struct ReceivedUpload {
    pub sha256: String,
    /// The `UpdateParameters` of a multipart upload, or null.
    pub parameters: Value,
}

/// Reads an upload to its end.
pub async fn receive(
    headers: &HeaderMap,
    body: Body,
    kind: UploadKind,
) -> Result<ReceivedUpload, Refusal> {
    let header = |name| headers.get(name)?.to_str().ok();
    // It refuses a chunked body, as some iDRACs do.
    let length = header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    let length: usize = length.ok_or(Refusal(411, "HeaderMissing"))?;
    let content_type = header(header::CONTENT_TYPE).unwrap_or("");
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=");

    let chunks = body.into_data_stream();
    match (kind, boundary) {
        (UploadKind::Plain, None) => Ok(ReceivedUpload {
            sha256: hash_file(&[], chunks, length).await?,
            parameters: Value::Null,
        }),
        (UploadKind::Multipart, Some(boundary)) => receive_form(chunks, length, boundary).await,
        _ => Err(Refusal(415, "HeaderInvalid")),
    }
}

async fn receive_form(
    mut chunks: BodyDataStream,
    length: usize,
    boundary: &str,
) -> Result<ReceivedUpload, Refusal> {
    let mut buffer = Vec::new();
    let file_start = loop {
        match chunks.next().await {
            Some(Ok(chunk)) if buffer.len() < LONGEST_HEAD => buffer.extend(chunk),
            _ => return Err(MALFORMED),
        }
        if let Some(start) = start_of_part(&buffer, "UpdateFile") {
            break start;
        }
    };
    let (head, start_of_file) = buffer.split_at(file_start);
    let parameters = parameters_in(head).ok_or(MALFORMED)?;

    let ending = format!("\r\n--{boundary}--\r\n");
    let file_length = length
        .checked_sub(head.len() + ending.len())
        .ok_or(MALFORMED)?;
    let sha256 = hash_file(start_of_file, chunks, file_length).await?;
    Ok(ReceivedUpload { sha256, parameters })
}

/// The JSON at the start of the part named `UpdateParameters`.
fn parameters_in(head: &[u8]) -> Option<Value> {
    let start = start_of_part(head, "UpdateParameters")?;
    let mut values = serde_json::Deserializer::from_slice(&head[start..]).into_iter();
    values.next()?.ok()
}

/// Where the content of the part with this name begins, after its headers.
fn start_of_part(bytes: &[u8], name: &str) -> Option<usize> {
    let name_at = memchr::memmem::find(bytes, format!("name=\"{name}\"").as_bytes())?;
    let blank_line = b"\r\n\r\n";
    let to_blank_line = memchr::memmem::find(&bytes[name_at..], blank_line)?;
    Some(name_at + to_blank_line + blank_line.len())
}

/// Hashes the first `length` bytes of `start` followed by `rest`, and reads whatever is left.
async fn hash_file(
    start: &[u8],
    mut rest: BodyDataStream,
    length: usize,
) -> Result<String, Refusal> {
    let mut hash = Context::new(&SHA256);
    let mut left = length;
    let mut add = |bytes: &[u8]| {
        let of_the_file = bytes.len().min(left);
        hash.update(&bytes[..of_the_file]);
        left -= of_the_file;
    };
    add(start);
    while let Some(chunk) = rest.next().await {
        add(&chunk.map_err(|_| MALFORMED)?);
    }
    Ok(data_encoding::HEXLOWER.encode(hash.finish().as_ref()))
}

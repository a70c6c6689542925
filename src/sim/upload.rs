//! Takes a firmware package as it arrives, and keeps only its hash.

use aws_lc_rs::digest::{Context, SHA256};
use axum::body::Body;
use axum::http::{HeaderMap, header};
use futures::StreamExt;
use serde_json::Value;

use super::bmc::Refusal;

const LONGEST_HEAD: usize = 64 << 10;
const MALFORMED: Refusal = (400, "UnrecognizedRequestBody");

/// The file's sha256, and the `UpdateParameters` of a multipart push, whose last part must be the file.
pub async fn receive(
    headers: &HeaderMap,
    body: Body,
    is_multipart: bool,
) -> Result<(String, Value), Refusal> {
    let header = |name| headers.get(name)?.to_str().ok();
    // As some iDRACs do, it refuses chunks.
    let mut left: usize = header(header::CONTENT_LENGTH)
        .and_then(|length| length.parse().ok())
        .ok_or((411, "HeaderMissing"))?;
    let boundary = header(header::CONTENT_TYPE)
        .and_then(|kind| kind.strip_prefix("multipart/form-data; boundary="));
    if boundary.is_some() != is_multipart {
        return Err((415, "HeaderInvalid"));
    }
    let (mut chunks, mut buffer, mut parameters) =
        (body.into_data_stream(), Vec::new(), Value::Null);
    if let Some(boundary) = boundary {
        let start = loop {
            buffer.extend(
                chunks
                    .next()
                    .await
                    .and_then(Result::ok)
                    .filter(|_| buffer.len() < LONGEST_HEAD)
                    .ok_or(MALFORMED)?,
            );
            if let Some(start) = content_of(&buffer, "UpdateFile") {
                break start;
            }
        };
        let json = &buffer[content_of(&buffer, "UpdateParameters")
            .filter(|at| *at < start)
            .ok_or(MALFORMED)?..start];
        parameters = serde_json::Deserializer::from_slice(json)
            .into_iter()
            .next()
            .and_then(Result::ok)
            .ok_or(MALFORMED)?;
        left = left
            .checked_sub(start + format!("\r\n--{boundary}--\r\n").len())
            .ok_or(MALFORMED)?;
        buffer.drain(..start);
    }
    let mut hash = Context::new(&SHA256);
    let mut take = |bytes: &[u8]| {
        let length = bytes.len().min(left);
        hash.update(&bytes[..length]);
        left -= length;
    };
    take(&buffer);
    while let Some(chunk) = chunks.next().await {
        take(&chunk.map_err(|_| MALFORMED)?);
    }
    Ok((
        data_encoding::HEXLOWER.encode(hash.finish().as_ref()),
        parameters,
    ))
}

/// Where the content of the part of this name begins.
fn content_of(bytes: &[u8], name: &str) -> Option<usize> {
    let find = |from: usize, wanted: &[u8]| {
        Some(
            from + bytes[from..]
                .windows(wanted.len())
                .position(|found| found == wanted)?
                + wanted.len(),
        )
    };
    find(find(0, format!("name=\"{name}\"").as_bytes())?, b"\r\n\r\n")
}

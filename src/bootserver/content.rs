//! Turns a file or a text into an HTTP response: the whole of it, or the one range of bytes that
//! the request asks for.

use std::io::{self, Cursor, SeekFrom};
use std::ops::RangeInclusive;
use std::path::Path;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use http_range_header::parse_range_header;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt};
use tokio_util::io::ReaderStream;

const CHUNK_BYTES: usize = 256 << 10;

trait SeekableReader: AsyncRead + AsyncSeek + Send + Unpin {}
impl<T: AsyncRead + AsyncSeek + Send + Unpin> SeekableReader for T {}

/// Bytes to be served, which are either in memory or in an open file.
pub struct Content {
    reader: Box<dyn SeekableReader>,
    size: u64,
}

/// What a request's `Range` header asks for.
enum RequestedRange {
    /// There is no header, or it cannot be parsed, or it asks for several ranges.
    Whole,
    /// One range, from its first byte to its last.
    Part(RangeInclusive<u64>),
    /// A range that the content does not have.
    Unsatisfiable,
}

impl Content {
    /// Content that is held in memory.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self {
            size: bytes.len() as u64,
            reader: Box::new(Cursor::new(bytes)),
        }
    }

    /// Content that is streamed from the file at `path`.
    pub async fn open(path: &Path) -> io::Result<Self> {
        let file = tokio::fs::File::open(path).await?;
        Ok(Self {
            size: file.metadata().await?.len(),
            reader: Box::new(file),
        })
    }

    /// The response to a request that has these headers.
    pub async fn respond(self, request_headers: &HeaderMap) -> io::Result<Response> {
        self.respond_with_progress(request_headers, |_| {}).await
    }

    /// As [`Content::respond`]. As each chunk is sent, `on_progress` is told how far into the whole
    /// content the chunk reaches, in per cent.
    pub async fn respond_with_progress(
        self,
        request_headers: &HeaderMap,
        on_progress: impl FnMut(u8) + Send + 'static,
    ) -> io::Result<Response> {
        let size = self.size;
        match requested_range(request_headers, size) {
            RequestedRange::Whole => self.stream(0, size, on_progress).await,
            RequestedRange::Part(range) => {
                let (first, last) = range.into_inner();
                let part = self.stream(first, last + 1 - first, on_progress).await?;
                let headers = [(
                    header::CONTENT_RANGE,
                    format!("bytes {first}-{last}/{size}"),
                )];
                Ok((StatusCode::PARTIAL_CONTENT, headers, part).into_response())
            }
            RequestedRange::Unsatisfiable => {
                let headers = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
                Ok((StatusCode::RANGE_NOT_SATISFIABLE, headers).into_response())
            }
        }
    }

    /// A 200 response whose body is `length` bytes from the offset `start`.
    async fn stream(
        mut self,
        start: u64,
        length: u64,
        mut on_progress: impl FnMut(u8) + Send + 'static,
    ) -> io::Result<Response> {
        let size = self.size;
        let mut position = self.reader.seek(SeekFrom::Start(start)).await?;
        let chunks = ReaderStream::with_capacity(self.reader.take(length), CHUNK_BYTES);
        let chunks = chunks.inspect_ok(move |chunk| {
            position += chunk.len() as u64;
            on_progress((position * 100 / size.max(1)) as u8);
        });
        let headers = [
            (header::CONTENT_LENGTH, length.to_string()),
            (header::ACCEPT_RANGES, "bytes".into()),
        ];
        Ok((headers, Body::from_stream(chunks)).into_response())
    }
}

/// What a request with these headers asks for, of content that is `size` bytes long.
fn requested_range(headers: &HeaderMap, size: u64) -> RequestedRange {
    let Some(Ok(text)) = headers.get(header::RANGE).map(|value| value.to_str()) else {
        return RequestedRange::Whole;
    };
    let Ok(ranges) = parse_range_header(text) else {
        return RequestedRange::Whole;
    };
    match ranges.validate(size).as_deref() {
        Ok([range]) => RequestedRange::Part(range.clone()),
        Ok(_) => RequestedRange::Whole,
        Err(_) => RequestedRange::Unsatisfiable,
    }
}

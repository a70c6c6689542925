//! A file or a text as a response: whole, or the one range that was asked for.

use std::io::{self, Cursor, SeekFrom};
use std::path::Path;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt};
use tokio_util::io::ReaderStream;

const CHUNK: usize = 256 << 10;

trait Seekable: AsyncRead + AsyncSeek + Send + Unpin {}
impl<T: AsyncRead + AsyncSeek + Send + Unpin> Seekable for T {}

pub struct Content {
    bytes: Box<dyn Seekable>,
    size: u64,
}

impl Content {
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self {
            size: bytes.len() as u64,
            bytes: Box::new(Cursor::new(bytes)),
        }
    }

    pub async fn open(path: &Path) -> io::Result<Self> {
        let file = tokio::fs::File::open(path).await?;
        Ok(Self {
            size: file.metadata().await?.len(),
            bytes: Box::new(file),
        })
    }

    /// `passed` is told the per cent of the whole that each chunk reaches.
    pub async fn respond(
        mut self,
        asked: &HeaderMap,
        mut passed: impl FnMut(u8) + Send + 'static,
    ) -> io::Result<Response> {
        let size = self.size;
        let ranges = asked
            .get(header::RANGE)
            .and_then(|range| http_range_header::parse_range_header(range.to_str().ok()?).ok());
        let (start, end, part) = match ranges
            .map(|ranges| ranges.validate(size))
            .as_ref()
            .map(|it| it.as_deref())
        {
            Some(Ok([range])) => (
                *range.start(),
                range.end() + 1,
                Some(format!("bytes {}-{}/{size}", range.start(), range.end())),
            ),
            Some(Err(_)) => {
                let whole = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
                return Ok((StatusCode::RANGE_NOT_SATISFIABLE, whole).into_response());
            }
            _ => (0, size, None),
        };
        let mut reached = self.bytes.seek(SeekFrom::Start(start)).await?;
        let chunks = ReaderStream::with_capacity(self.bytes.take(end - start), CHUNK).inspect_ok(
            move |chunk| {
                reached += chunk.len() as u64;
                passed((reached * 100 / size.max(1)) as u8);
            },
        );
        let status = if part.is_some() {
            StatusCode::PARTIAL_CONTENT
        } else {
            StatusCode::OK
        };
        let headers = [
            (header::CONTENT_LENGTH, (end - start).to_string()),
            (header::ACCEPT_RANGES, "bytes".into()),
        ];
        Ok((
            status,
            headers,
            part.map(|part| [(header::CONTENT_RANGE, part)]),
            Body::from_stream(chunks),
        )
            .into_response())
    }
}

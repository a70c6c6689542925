//! Carries out a mishap of `chaos.rs` on a connection, an HTTP exchange or a command.

use std::io::{self, ErrorKind};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use russh::Channel;
use russh::server::Msg;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::chaos::{Chaos, Mishap, MishapKind};
use super::host::replies::CommandReply;

/// What an endless reply repeats.
const FILLER: &[u8] = &[b' '; 1 << 15];

const SERVER_ERRORS: [StatusCode; 4] = [
    StatusCode::INTERNAL_SERVER_ERROR,
    StatusCode::BAD_GATEWAY,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::GATEWAY_TIMEOUT,
];

/// Gives a new connection back to be served, unless a mishap spoils it.
pub async fn admit_connection(
    chaos: Option<&Chaos>,
    protocol: &str,
    mut socket: TcpStream,
) -> Option<TcpStream> {
    let Some(mut mishap) = chaos.and_then(|chaos| chaos.mishap_at(protocol)) else {
        return Some(socket);
    };
    match mishap.kind {
        MishapKind::Stall => _ = tokio::io::copy(&mut socket, &mut tokio::io::sink()).await,
        MishapKind::Garbled => _ = socket.write_all(&mishap.garbled_text(b"")).await,
        MishapKind::Endless => while socket.write_all(FILLER).await.is_ok() {},
        // Closing with no linger sends a TCP reset.
        MishapKind::Reset | MishapKind::Error | MishapKind::CutOff => _ = socket.set_zero_linger(),
    }
    None
}

/// Spoils the answer to an HTTP request. An error ends the connection.
pub async fn spoil_response(
    mut mishap: Mishap,
    answer: impl Future<Output = Response>,
) -> io::Result<Response> {
    let response = match mishap.kind {
        MishapKind::Reset => return Err(ErrorKind::ConnectionReset.into()),
        MishapKind::Stall => std::future::pending().await,
        MishapKind::Error => {
            let status = SERVER_ERRORS[mishap.rng.usize(..SERVER_ERRORS.len())];
            return Ok(status.into_response());
        }
        MishapKind::CutOff | MishapKind::Garbled | MishapKind::Endless => answer.await,
    };
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    let whole = axum::body::to_bytes(body, usize::MAX)
        .await
        .map_err(io::Error::other)?;
    let first_half = stream::iter([Ok(whole.slice(..whole.len() / 2))]);
    let body = match mishap.kind {
        MishapKind::CutOff => Body::from_stream(first_half.chain(stream::once(reset_soon()))),
        MishapKind::Endless => {
            let filler = stream::repeat_with(|| Ok(Bytes::from_static(FILLER)));
            Body::from_stream(first_half.chain(filler))
        }
        _ => mishap.garbled_json(&whole).into(),
    };
    Ok(Response::from_parts(head, body))
}

/// Fails after a pause, which lets what came before it leave.
async fn reset_soon() -> io::Result<Bytes> {
    sleep(Duration::from_millis(10)).await;
    Err(ErrorKind::ConnectionReset.into())
}

/// The reply to send in place of a command's own. `None` if the channel is to be closed instead.
pub async fn spoil_reply(
    mut mishap: Mishap,
    mut reply: CommandReply,
    channel: &Channel<Msg>,
) -> Option<CommandReply> {
    let half = reply.stdout.len() / 2;
    match mishap.kind {
        MishapKind::Stall => reply.hangs = true,
        MishapKind::Garbled => reply.stdout = mishap.garbled_text(&reply.stdout),
        MishapKind::Error => {
            reply.stdout.truncate(half);
            reply.stderr = "Killed\n".into();
            reply.status = 137;
        }
        MishapKind::Reset => return None,
        MishapKind::CutOff => {
            _ = channel.data(&reply.stdout[..half]).await;
            return None;
        }
        MishapKind::Endless => {
            // russh does not tell a writer that the other side has closed. Writes just block.
            while let Ok(Ok(())) = timeout(Duration::from_secs(5), channel.data(FILLER)).await {}
            return None;
        }
    }
    Some(reply)
}

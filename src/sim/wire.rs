//! What chaos does to a connection, an HTTP exchange and a command.

use std::future::pending;
use std::io::{self, ErrorKind};

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use fastrand::Rng;
use futures::{StreamExt, stream};
use russh::Channel;
use russh::server::Msg;
use tokio::net::TcpStream;

use super::chaos::{Chaos, Mishap, garbled};
use super::replies::Reply;

const FILLER: &[u8] = &[b' '; 1 << 15];

/// None if it is not to be served.
pub async fn connection(
    chaos: Option<&Chaos>,
    protocol: &str,
    mut socket: TcpStream,
) -> Option<TcpStream> {
    use tokio::io::AsyncWriteExt;
    match chaos.and_then(|chaos| chaos.at(protocol)) {
        None => return Some(socket),
        Some((Mishap::Stall, _)) => _ = tokio::io::copy(&mut socket, &mut tokio::io::sink()).await,
        Some((Mishap::Garbled, mut rng)) => {
            _ = socket.write_all(&garbled(b"", false, &mut rng)).await
        }
        Some((Mishap::Endless, _)) => while socket.write_all(FILLER).await.is_ok() {},
        Some(_) => _ = socket.set_zero_linger(),
    }
    None
}

/// An error ends the connection.
pub async fn exchange(
    (mishap, mut rng): (Mishap, Rng),
    answer: impl Future<Output = Response>,
) -> io::Result<Response> {
    let (mut head, body) = match mishap {
        Mishap::Reset => return Err(ErrorKind::ConnectionReset.into()),
        Mishap::Stall => pending().await,
        Mishap::Error => {
            let status = StatusCode::from_u16([500, 502, 503, 504][rng.usize(..4)])
                .map_err(io::Error::other)?;
            return Ok(status.into_response());
        }
        _ => answer.await.into_parts(),
    };
    let whole = axum::body::to_bytes(body, usize::MAX)
        .await
        .map_err(io::Error::other)?;
    let start = stream::iter([Ok(whole.slice(..whole.len() / 2))]);
    // The pause lets the first half leave.
    let broken = async {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        Err(io::Error::from(ErrorKind::ConnectionReset))
    };
    head.headers.remove(header::CONTENT_LENGTH);
    let body = match mishap {
        Mishap::CutOff => Body::from_stream(start.chain(stream::once(broken))),
        Mishap::Endless => {
            Body::from_stream(start.chain(stream::repeat_with(|| Ok(Bytes::from_static(FILLER)))))
        }
        _ => garbled(&whole, true, &mut rng).into(),
    };
    Ok(Response::from_parts(head, body))
}

/// The reply to send in the place of this one. None if the session is to end here.
pub async fn command(
    (mishap, mut rng): (Mishap, Rng),
    reply: Reply,
    channel: &Channel<Msg>,
) -> Option<Reply> {
    let half = &reply.stdout[..reply.stdout.len() / 2];
    match mishap {
        Mishap::Stall => {
            return Some(Reply {
                hangs: true,
                ..reply
            });
        }
        Mishap::Error => {
            return Some(Reply {
                stdout: half.into(),
                stderr: "Killed\n".into(),
                status: 137,
                ..reply
            });
        }
        Mishap::Garbled => {
            return Some(Reply {
                stdout: garbled(&reply.stdout, false, &mut rng),
                ..reply
            });
        }
        Mishap::CutOff => _ = channel.data(half).await,
        Mishap::Endless => {
            // russh does not tell a writer that the other side has closed; it only stops taking more.
            let write =
                || tokio::time::timeout(std::time::Duration::from_secs(5), channel.data(FILLER));
            while let Ok(Ok(())) = write().await {}
        }
        Mishap::Reset => {}
    }
    None
}

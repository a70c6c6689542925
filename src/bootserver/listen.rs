//! The accept loop of an HTTP/1 server. It limits the number of connections and how long each may
//! last, so that no client can hold one for ever.

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use axum::response::Response;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// How long a client may take to send the headers of a request, and again to send its body.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Long enough for a slow BMC to download ten gigabytes.
const MAX_CONNECTION_TIME: Duration = Duration::from_secs(6 * 3600);
const MAX_CONNECTIONS: usize = 2048;
/// Accepting fails while there are no file descriptors left, and trying again at once would spin.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// Serves HTTP on `listener` until the returned handle is dropped. `handler` is given each request,
/// with the address of the client that sent it.
pub fn listen<H, F>(listener: TcpListener, handler: H) -> AbortOnDropHandle<()>
where
    H: Fn(IpAddr, Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    // Each connection takes a file descriptor, and the usual soft limit is only 1,024.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    let accept_loop = async move {
        // Dropping the set ends every connection.
        let mut connections = JoinSet::new();
        loop {
            wait_for_room(&mut connections).await;
            let Ok((socket, peer)) = listener.accept().await else {
                tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                continue;
            };
            // On a dual-stack socket, an IPv4 client has an IPv6 address until it is converted.
            let peer = peer.ip().to_canonical();
            let connection = serve_connection(socket, peer, handler.clone());
            connections.spawn(connection.in_current_span());
        }
    };
    AbortOnDropHandle::new(tokio::spawn(accept_loop.in_current_span()))
}

/// Forgets the connections that have ended and, if the limit is still reached, waits for one more.
async fn wait_for_room(connections: &mut JoinSet<()>) {
    while connections.try_join_next().is_some() {}
    if connections.len() >= MAX_CONNECTIONS {
        connections.join_next().await;
    }
}

async fn serve_connection<H, F>(socket: TcpStream, peer: IpAddr, handler: H)
where
    H: Fn(IpAddr, Request<Incoming>) -> F,
    F: Future<Output = Response>,
{
    let service = service_fn(move |request: Request<Incoming>| {
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let responding = handler(peer, request);
        async move {
            let response = responding.await;
            let status = response.status().as_u16();
            tracing::debug!(%peer, %method, path, status, "served a request");
            Ok::<_, Infallible>(response)
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        // GRUB recognises a header only if its name is written like `Content-Length`.
        .title_case_headers(true)
        .serve_connection(TokioIo::new(socket), service);
    _ = tokio::time::timeout(MAX_CONNECTION_TIME, connection).await;
}

//! Accepts connections, none of which can be held for ever.

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use axum::response::Response;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub const REQUEST_DEADLINE: Duration = Duration::from_secs(60);
/// Ten gigabytes at a slow BMC's pace.
const LONGEST_CONNECTION: Duration = Duration::from_secs(6 * 3600);
const MOST_CONNECTIONS: usize = 2048;

/// It serves until the handle is dropped.
pub fn listen<A, F>(listener: TcpListener, answer: A) -> AbortOnDropHandle<()>
where
    A: Fn(IpAddr, Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    _ = rlimit::increase_nofile_limit(u64::MAX);
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MOST_CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((socket, peer)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let answer = answer.clone();
            let service = hyper::service::service_fn(move |request| {
                let answering = answer(peer.ip().to_canonical(), request);
                async { Ok::<_, Infallible>(answering.await) }
            });
            let mut http = http1::Builder::new();
            // GRUB knows a header only in this case.
            http.timer(TokioTimer::new())
                .header_read_timeout(REQUEST_DEADLINE)
                .title_case_headers(true);
            connections.spawn(tokio::time::timeout(
                LONGEST_CONNECTION,
                http.serve_connection(TokioIo::new(socket), service),
            ));
        }
    }))
}

//! HTTPS connections to one BMC. There are never more of them than requests have been under way at once.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use futures::future::{Fuse, FusedFuture, FutureExt, poll_fn};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower_service::Service;
use url::Url;

use super::answer::NoAnswer;
use super::tls::Verifier;

/// A firewall may have forgotten one that has been idle for longer.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// After three such probes, a BMC that has lost power is given up, however long its answer might have taken.
const KEEPALIVE: Duration = Duration::from_secs(15);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Pool {
    origin: Url,
    tunnel: Option<PathBuf>,
    tls: TlsConnector,
    verifier: Arc<Verifier>,
    deadline: Duration,
    idle: Mutex<Vec<(Instant, Connection)>>,
}

impl Pool {
    /// `tunnel` is a Unix socket that leads to the BMC. `deadline` is for connecting, TLS included.
    pub fn new(
        origin: Url,
        tunnel: Option<&Path>,
        verifier: Verifier,
        deadline: Duration,
    ) -> Result<Self, rustls::Error> {
        let verifier = Arc::new(verifier);
        let tls = Arc::new(verifier.clone().into_config()?).into();
        Ok(Self {
            origin,
            tunnel: tunnel.map(Into::into),
            tls,
            verifier,
            deadline,
            idle: Mutex::default(),
        })
    }

    /// One that has been used before, if there is one that the BMC has not closed.
    pub async fn take(&self) -> Result<Connection, NoAnswer> {
        while let Some((since, mut connection)) = self.last_idle() {
            if since.elapsed() < LONGEST_IDLE && connection.is_ready().await {
                return Ok(connection);
            }
        }
        self.open().await
    }

    pub fn give_back(&self, connection: Connection) {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((Instant::now(), connection));
    }

    fn last_idle(&self) -> Option<(Instant, Connection)> {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop()
    }

    /// A new one, in place of an idle one.
    pub async fn open(&self) -> Result<Connection, NoAnswer> {
        drop(self.last_idle());
        let silent = |_| {
            format!(
                "{}: no answer in {} s",
                self.origin.authority(),
                self.deadline.as_secs_f64()
            )
        };
        // A handshake's state is large, and few requests need one.
        let opened = tokio::time::timeout(self.deadline, Box::pin(self.connect())).await;
        opened.map_err(silent).map_err(NoAnswer::Unreachable)?
    }

    async fn connect(&self) -> Result<Connection, NoAnswer> {
        let host = self
            .origin
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        let name = ServerName::try_from(host)
            .map_err(|error| NoAnswer::Handshake(self.explain(&error)))?;
        let stream = self
            .dial()
            .await
            .map_err(|error| NoAnswer::Unreachable(self.explain(&*error)))?;
        let stream = self
            .tls
            .connect(name, stream)
            .await
            .map_err(|error| self.failed_handshake(&error))?;
        let shaken = http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream))
            .await;
        let (sender, socket) = shaken.map_err(|error| NoAnswer::Broken(self.explain(&error)))?;
        Ok(Connection {
            sender,
            socket: Socket(Box::pin(socket.fuse())),
        })
    }

    async fn dial(&self) -> Result<Box<dyn Stream>, Box<dyn Error + Send + Sync>> {
        if let Some(path) = &self.tunnel {
            return Ok(Box::new(UnixStream::connect(path).await?));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        Ok(Box::new(
            tcp.call(self.origin.as_str().parse()?).await?.into_inner(),
        ))
    }

    fn failed_handshake(&self, error: &io::Error) -> NoAnswer {
        match (self.verifier.refusal(), error.kind()) {
            (Some(refusal), _) => NoAnswer::Untrusted(refusal),
            (_, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
                NoAnswer::Broken(self.explain(error))
            }
            _ => NoAnswer::Handshake(self.explain(error)),
        }
    }

    /// The BMC's address, and the innermost cause.
    pub fn explain(&self, error: &(dyn Error + 'static)) -> String {
        let why = std::iter::successors(Some(error), |cause| (*cause).source())
            .last()
            .unwrap_or(error)
            .to_string();
        // rustls says this at length, with a link to its manual.
        let why = if why.contains("close_notify") {
            "it closed the connection"
        } else {
            &why
        };
        format!("{}: {why}", self.origin.authority())
    }
}

/// It has no task of its own, so a request that is abandoned goes no further.
pub struct Connection {
    /// This is dropped first, which tells the socket to close.
    sender: http1::SendRequest<Body>,
    socket: Socket,
}

type Io = TokioIo<TlsStream<Box<dyn Stream>>>;

struct Socket(Pin<Box<Fuse<http1::Connection<Io, Body>>>>);

impl Connection {
    pub async fn send(&mut self, request: Request<Body>) -> hyper::Result<Response<Incoming>> {
        self.socket.drive(self.sender.send_request(request)).await
    }

    /// None at the body's end.
    pub async fn chunk(&mut self, body: &mut Incoming) -> Option<hyper::Result<Bytes>> {
        let frame = self
            .socket
            .drive(http_body_util::BodyExt::frame(body))
            .await?;
        Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    /// Sends what is left of the request first, since a BMC may answer before it has read it all.
    pub async fn close(self) {
        let Self { sender, mut socket } = self;
        drop(sender);
        if !socket.0.is_terminated() {
            _ = socket.0.as_mut().await;
        }
    }

    async fn is_ready(&mut self) -> bool {
        self.socket.drive(async { self.sender.is_ready() }).await
    }
}

impl Socket {
    /// Moves bytes until `work` is done. If the socket fails, hyper hands the error to `work`.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            _ = self.0.poll_unpin(context);
            work.poll_unpin(context)
        })
        .await
    }
}

/// Ends TLS properly, if that needs no waiting. Some BMCs log each connection that does not.
impl Drop for Socket {
    fn drop(&mut self) {
        _ = self.0.as_mut().now_or_never();
    }
}

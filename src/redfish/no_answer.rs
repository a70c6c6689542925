//! Why a request to a BMC got no answer, worked out from the types of reqwest's errors.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use rustls::pki_types::InvalidDnsNameError;

use crate::model::evidence::{Failure, FailureKind, Hop};

/// Why a request got no HTTP answer. With the first three, the request was certainly not sent.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    /// No connection could be opened in time.
    #[error("{0}")]
    Unreachable(String),
    /// The BMC's certificate is not the one that we trust.
    #[error("{}", .0.detail)]
    Untrusted(Failure),
    /// The TLS handshake failed, and would fail in the same way again.
    #[error("{0}")]
    Handshake(String),
    /// The answer did not arrive within this deadline.
    #[error("no answer in {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    /// The connection broke. A fresh one may work.
    #[error("{0}")]
    Broken(String),
    /// bringup itself refused to follow a link, or to read an answer past a size limit.
    #[error("{0}")]
    Refused(String),
}

impl NoAnswer {
    /// Classifies a failure to connect to the BMC at `address`, which includes the TLS handshake.
    /// `refusal` is our own reason for refusing the BMC's certificate, if we refused it.
    pub fn from_connect_error(
        error: &reqwest::Error,
        address: &str,
        connect_timeout: Duration,
        refusal: Option<Failure>,
    ) -> Self {
        if error.is_timeout() {
            let seconds = connect_timeout.as_secs_f64();
            return Self::Unreachable(format!("{address}: no answer in {seconds} s"));
        }
        let detail = format!("{address}: {}", root_cause(error));
        let tls_failed = causes(error)
            .any(|cause| cause.is::<rustls::Error>() || cause.is::<InvalidDnsNameError>());
        let bmc_hung_up = matches!(
            io_error_kind(error),
            Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
        );
        if error.is_dns() || !(tls_failed || bmc_hung_up) {
            return Self::Unreachable(detail);
        }
        match refusal {
            Some(refusal) => Self::Untrusted(refusal),
            None if tls_failed => Self::Handshake(detail),
            None => Self::Broken(detail),
        }
    }

    /// Describes the failure of an open connection to the BMC at `address`.
    pub fn from_broken_connection(error: &reqwest::Error, address: &str) -> Self {
        // rustls describes an early end at length, with a link to its manual.
        if io_error_kind(error) == Some(ErrorKind::UnexpectedEof) {
            return Self::Broken(format!("{address}: it closed the connection"));
        }
        Self::Broken(format!("{address}: {}", root_cause(error)))
    }
}

impl From<NoAnswer> for Failure {
    fn from(no_answer: NoAnswer) -> Self {
        let kind = match no_answer {
            NoAnswer::Untrusted(failure) => return failure,
            NoAnswer::Unreachable(_) => FailureKind::Unreachable,
            NoAnswer::Handshake(_) | NoAnswer::Refused(_) => FailureKind::Handshake,
            NoAnswer::TimedOut(_) | NoAnswer::Broken(_) => FailureKind::Lost,
        };
        bmc_failure(kind, no_answer.to_string())
    }
}

/// A failure of the BMC itself, and not of a jump host on the way to it.
pub fn bmc_failure(kind: FailureKind, detail: impl Into<String>) -> Failure {
    Failure::new(Hop::Bmc, kind, detail)
}

/// The innermost cause of `error`, which is the one that means something to an operator.
pub fn root_cause(error: &reqwest::Error) -> &dyn Error {
    causes(error).last().unwrap_or(error)
}

/// The kind of the innermost I/O error behind `error`, if there is one.
fn io_error_kind(error: &reqwest::Error) -> Option<ErrorKind> {
    let io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.last().map(io::Error::kind)
}

/// `error` and its causes, outermost first.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    let outermost: &(dyn Error + 'static) = error;
    std::iter::successors(Some(outermost), |&cause| direct_cause(cause))
}

/// As [`Error::source`], except that it does not skip the error that an `io::Error` wraps.
fn direct_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(io_error) => Some(io_error.get_ref()?),
        None => error.source(),
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;
    use std::sync::Arc;

    use rustls::crypto::aws_lc_rs::default_provider;
    use rustls::{ClientConfig, RootCertStore};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    const AMPLE_TIME: Duration = Duration::from_secs(600);

    /// Tries HTTPS on `address`, where no handshake can succeed, and classifies the failure.
    async fn failure_at(address: SocketAddr, connect_timeout: Duration) -> NoAnswer {
        let tls = ClientConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth();
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .connect_timeout(connect_timeout)
            .build()
            .unwrap();
        let request = client.get(format!("https://{address}"));
        let error = request.send().await.unwrap_err();
        assert!(error.is_connect());
        NoAnswer::from_connect_error(&error, "bmc", connect_timeout, None)
    }

    /// The failure at a server that sends `reply` in place of a TLS handshake, and nothing more.
    async fn failure_after(reply: &'static [u8]) -> NoAnswer {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await?;
            socket.write_all(reply).await?;
            socket.shutdown().await?;
            socket.read_to_end(&mut Vec::new()).await
        });
        failure_at(address, AMPLE_TIME).await
    }

    #[tokio::test]
    async fn a_closed_port_is_unreachable() {
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let failure = failure_at(not_listening.local_addr().unwrap(), AMPLE_TIME).await;
        assert!(matches!(failure, NoAnswer::Unreachable(_)), "{failure:?}");
        assert!(failure.to_string().starts_with("bmc: Connection refused"));
    }

    #[tokio::test]
    async fn a_server_that_never_speaks_is_unreachable() {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let failure = failure_at(silent.local_addr().unwrap(), Duration::from_millis(50)).await;
        assert!(matches!(failure, NoAnswer::Unreachable(_)), "{failure:?}");
        assert_eq!(failure.to_string(), "bmc: no answer in 0.05 s");
    }

    #[tokio::test]
    async fn a_server_that_does_not_speak_tls_fails_the_handshake() {
        let failure = failure_after(b"HTTP/1.1 400 Bad Request\r\n\r\n").await;
        assert!(matches!(failure, NoAnswer::Handshake(_)), "{failure:?}");
    }

    #[tokio::test]
    async fn a_server_that_hangs_up_is_a_broken_connection() {
        let failure = failure_after(b"").await;
        assert!(matches!(failure, NoAnswer::Broken(_)), "{failure:?}");
    }
}

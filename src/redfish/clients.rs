//! The reqwest clients of one BMC, set up so that it never has more connections than requests.
//!
//! One shared client would not do. It starts a new connection for every request that finds none
//! idle, and lets the handshake finish even if another connection comes free first. A BMC's
//! handshakes are slow, so dozens pile up, and some BMCs take only a few. Here each client serves
//! one request at a time, and so holds one connection.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::{Client, ClientBuilder, redirect, retry};

use crate::model::timeouts::Timeouts;

/// A firewall may have forgotten a connection that has been idle for longer.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
/// TCP keepalives find out that a BMC has lost power, however long its answer might have taken.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

/// Which connection a request is sent on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ConnectionPolicy {
    /// An idle connection if there is one. It stays open for the next request.
    Pooled,
    /// An idle connection if there is one. It is closed afterwards.
    PooledThenClosed,
    /// A new connection, for this request alone. Writes need this, because a write on a reused
    /// connection that had died could not be told from a write whose answer was lost.
    Fresh,
}

/// Lends a client to each request to one BMC.
pub(super) struct Clients {
    tls: rustls::ClientConfig,
    /// A Unix socket that leads to the BMC, if that is behind a jump host.
    tunnel: Option<PathBuf>,
    timeouts: Timeouts,
    /// The clients that have an open connection and no request.
    idle: Mutex<Vec<Client>>,
}

impl Clients {
    pub fn new(tls: rustls::ClientConfig, tunnel: Option<&Path>, timeouts: Timeouts) -> Self {
        Self {
            tls,
            tunnel: tunnel.map(Path::to_owned),
            timeouts,
            idle: Mutex::default(),
        }
    }

    /// A client for one request.
    pub fn lend(&self, policy: ConnectionPolicy) -> reqwest::Result<Client> {
        let idle = self.idle().pop();
        if policy == ConnectionPolicy::Fresh {
            // The new connection takes the place of an idle one, which closes here.
            drop(idle);
            return self.builder().pool_max_idle_per_host(0).build();
        }
        match idle {
            Some(client) => Ok(client),
            None => self
                .builder()
                .pool_max_idle_per_host(1)
                .pool_idle_timeout(MAX_IDLE_TIME)
                .build(),
        }
    }

    /// Takes back a client whose answer has been read to its end.
    pub fn give_back(&self, client: Client, policy: ConnectionPolicy) {
        if policy == ConnectionPolicy::Pooled {
            self.idle().push(client);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Client>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The settings that every client has.
    fn builder(&self) -> ClientBuilder {
        let builder = Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .http1_title_case_headers()
            .no_proxy()
            // reqwest's own redirects would carry the token to another host.
            .redirect(redirect::Policy::none())
            // Only the callers know whether a request may safely be sent again.
            .retry(retry::never())
            .connect_timeout(self.timeouts.connect())
            .tcp_keepalive(KEEPALIVE_INTERVAL)
            .tcp_keepalive_interval(KEEPALIVE_INTERVAL)
            .tcp_keepalive_retries(KEEPALIVE_PROBES);
        // A BMC stops reading an upload while it erases its flash. reqwest's default would take
        // that for a dead connection after 30 s.
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        match &self.tunnel {
            Some(socket) => builder.unix_socket(socket.as_path()),
            None => builder,
        }
    }
}

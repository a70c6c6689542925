//! An SSH connection that is logged in.

use std::time::Duration;

use russh::Disconnect;
use russh::client::Handle;
use tokio::time::timeout;

use super::host_key::HostKeyVerifier;
use crate::config::access::Address;

/// How long to wait when closing a channel or a connection. A host that is slower is just dropped.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A logged-in connection to a host or to a jump host. Several scripts can run on it at once.
pub struct Connection {
    pub(super) handle: Handle<HostKeyVerifier>,
    pub(super) address: Address,
    /// Whether the server is bringup's simulator.
    pub simulated: bool,
    /// The host's public key, written as in a `known_hosts` file.
    pub host_key: Option<String>,
}

impl Connection {
    /// Tells the host that we are disconnecting.
    pub async fn close(self) {
        let disconnect = self.handle.disconnect(Disconnect::ByApplication, "", "");
        _ = timeout(CLOSE_TIMEOUT, disconnect).await;
    }
}

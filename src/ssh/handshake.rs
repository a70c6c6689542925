//! Connects to one SSH server: opens the transport, exchanges keys, and logs in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use russh::client::{self, Handle};
use secrecy::SecretString;
use tokio::io::BufReader;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::auth::SshAuthenticator;
use super::connection::Connection;
use super::host_key::{HostKeyVerifier, ServerIdentity};
use super::settings::HostSettings;
use super::transport::SshTransport;
use crate::config::access::SshAccess;
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::timeouts::Timeouts;
use crate::store::Keyring;

/// The pauses before each new try of a failed key exchange. sshd drops connections at random while
/// more than ten clients are logging in.
const REDIAL_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);

/// Everything that is needed to connect to one SSH server.
pub struct Handshake<'a> {
    /// Whether the server is the host itself or a jump host. Failures are put down to this hop.
    pub hop: Hop,
    /// What the inventory says of the server.
    pub access: &'a SshAccess,
    /// What the user's OpenSSH configuration says of the server.
    pub settings: &'a HostSettings,
    /// How the server is reached.
    pub transport: &'a SshTransport,
    /// The password that the inventory gives, if any.
    pub password: Option<&'a SecretString>,
    /// The host keys that bringup has pinned.
    pub keyring: &'a Keyring,
    /// The run's deadlines.
    pub timeouts: Timeouts,
    /// Notified if the server is slow to show its key, and so may well be dead.
    pub on_silence: &'a Notify,
}

/// Why one try at the key exchange failed.
enum KeyExchangeError {
    /// Another try would fail too, or would cost another deadline.
    Final(Failure),
    /// The server may only have been busy.
    Retryable(russh::Error),
}

impl Handshake<'_> {
    /// Connects and logs in.
    pub async fn run(&self) -> Result<Connection, Failure> {
        let address = self.settings.address();
        let user = &self.settings.user;
        let via = self.transport.describe();
        tracing::debug!(%address, hop = ?self.hop, via, "dialling SSH");
        let started = Instant::now();
        let result = self.connect_and_log_in().await;
        let millis = started.elapsed().as_millis();
        match &result {
            Ok(_) => tracing::debug!(%address, %user, millis, "logged in over SSH"),
            Err(failure) => {
                let error = &failure.detail;
                tracing::debug!(%address, %user, millis, error, "could not log in over SSH");
            }
        }
        result
    }

    async fn connect_and_log_in(&self) -> Result<Connection, Failure> {
        let (mut handle, server) = self.exchange_keys_with_redials().await?;
        let authenticator = SshAuthenticator::new(&mut handle, self.settings);
        let login = authenticator.log_in(self.access.identity.as_deref(), self.password);
        timeout(self.timeouts.command(), login)
            .await
            .map_err(|_| self.too_slow())?
            .map_err(|detail| Failure::new(self.hop, FailureKind::LoginRejected, detail))?;
        Ok(Connection {
            handle,
            address: self.settings.address(),
            simulated: server.is_simulated(),
            host_key: server.host_key(),
        })
    }

    /// Returns a connection whose host key is trusted, and what its server showed of itself.
    async fn exchange_keys_with_redials(
        &self,
    ) -> Result<(Handle<HostKeyVerifier>, Arc<ServerIdentity>), Failure> {
        let mut pauses = REDIAL_PAUSES.into_iter();
        loop {
            let trust = &self.access.host_key;
            let verifier = HostKeyVerifier::new(self.hop, self.settings, trust, self.keyring);
            let server = verifier.server.clone();
            let error = match self.exchange_keys_and_report_silence(verifier).await {
                Ok(handle) => return Ok((handle, server)),
                Err(KeyExchangeError::Final(failure)) => return Err(failure),
                Err(KeyExchangeError::Retryable(error)) => error.to_string(),
            };
            if let Some(refusal) = server.refusal() {
                return Err(refusal);
            }
            let Some(pause) = pauses.next() else {
                return Err(self.failure(&error));
            };
            let address = self.settings.address();
            tracing::debug!(%address, error, "the SSH key exchange failed; dialling again");
            tokio::time::sleep(pause).await;
        }
    }

    /// Tries the key exchange once, and notifies `on_silence` if the server is slow to begin it.
    async fn exchange_keys_and_report_silence(
        &self,
        verifier: HostKeyVerifier,
    ) -> Result<Handle<HostKeyVerifier>, KeyExchangeError> {
        let server = verifier.server.clone();
        let mut exchange = Box::pin(self.exchange_keys(verifier));
        if let Ok(result) = timeout(Timeouts::FIRST_RESPONSE, &mut exchange).await {
            return result;
        }
        // The caller answers a silence by dialling one more host at the same time. With a
        // ProxyCommand each dial is a process, and thousands of those would be too many.
        let is_a_process = matches!(self.transport, SshTransport::ProxyCommand(_));
        if server.host_key().is_none() && !is_a_process {
            self.on_silence.notify_one();
        }
        exchange.await
    }

    async fn exchange_keys(
        &self,
        verifier: HostKeyVerifier,
    ) -> Result<Handle<HostKeyVerifier>, KeyExchangeError> {
        let config = client::Config {
            preferred: verifier.preferred_algorithms(),
            keepalive_interval: Some(KEEPALIVE_INTERVAL),
            ..client::Config::default()
        };
        let stream = self
            .transport
            .open(&self.settings.address(), self.hop, self.timeouts)
            .await
            .map_err(KeyExchangeError::Final)?;
        // russh reads each packet in several small pieces, so the stream is buffered.
        let exchange = client::connect_stream(config.into(), BufReader::new(stream), verifier);
        timeout(self.timeouts.command(), exchange)
            .await
            .map_err(|_| KeyExchangeError::Final(self.too_slow()))?
            .map_err(KeyExchangeError::Retryable)
    }

    fn too_slow(&self) -> Failure {
        let seconds = self.timeouts.command().as_secs_f64();
        self.failure(&format!("no login in {seconds} s"))
    }

    fn failure(&self, why: &str) -> Failure {
        let detail = format!("{}: {why}", self.settings.address());
        Failure::new(self.hop, FailureKind::Handshake, detail)
    }
}

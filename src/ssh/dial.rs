//! Finds the route to a host or a BMC, and shares the connections to jump hosts on the way.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, OnceCell};

use super::connection::Connection;
use super::handshake::Handshake;
use super::openssh;
use super::settings::{HostSettings, Proxy};
use super::transport::SshTransport;
use super::tunnel::Tunnel;
use crate::config::access::{Address, Route, SshAccess};
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::timeouts::Timeouts;
use crate::store::{Keyring, Passwords};

/// A chain of jump hosts that grows longer than this is taken to be a loop in the configuration.
const MAX_JUMP_HOSTS: usize = 8;

/// The login to one jump host. The first device that needs it makes it, and the others wait.
type SharedJumpLogin = Arc<OnceCell<Result<Arc<Connection>, Failure>>>;

/// Opens every SSH connection of a run.
pub struct Dialler {
    keyring: Keyring,
    passwords: Arc<Passwords>,
    timeouts: Timeouts,
    /// The login to each jump host, by the chain of jump hosts that ends with it. One connection
    /// carries every device behind the jump host, and one failure is reported for all of them.
    jump_logins: Mutex<HashMap<Vec<SshAccess>, SharedJumpLogin>>,
    jump_settings: Mutex<HashMap<SshAccess, Arc<HostSettings>>>,
}

impl Dialler {
    /// A dialler that has no connections yet.
    pub fn new(keyring: Keyring, passwords: Arc<Passwords>, timeouts: Timeouts) -> Self {
        Self {
            keyring,
            passwords,
            timeouts,
            jump_logins: Mutex::default(),
            jump_settings: Mutex::default(),
        }
    }

    /// Connects to a host by `route`, and logs in.
    pub async fn connect(&self, access: &SshAccess, route: &Route) -> Result<Connection, Failure> {
        self.connect_reporting_silence(access, route, &Notify::new())
            .await
    }

    /// As [`Dialler::connect`], but notifies `on_silence` if the host itself is slow to show its
    /// key. The caller can then start on another device while it waits for one that may be dead.
    pub async fn connect_reporting_silence(
        &self,
        access: &SshAccess,
        route: &Route,
        on_silence: &Notify,
    ) -> Result<Connection, Failure> {
        let settings = load_settings(access, Hop::Host).await?;
        let transport = match route {
            Route::Direct => SshTransport::Direct,
            Route::Jump(jump_host) => self.through_jump_hosts(vec![jump_host.clone()]).await?,
            Route::Configured(_) => self.configured_transport(&settings).await?,
        };
        self.log_in(Hop::Host, access, &settings, &transport, on_silence)
            .await
    }

    /// Opens a tunnel to a BMC that is behind a jump host or a `ProxyCommand`. Returns None if the
    /// BMC is reached directly.
    pub async fn tunnel(&self, bmc: Address, route: &Route) -> Result<Option<Tunnel>, Failure> {
        let transport = match route {
            Route::Jump(jump_host) => self.through_jump_hosts(vec![jump_host.clone()]).await?,
            Route::Configured(config) if openssh::has_user_config(config) => {
                let access = SshAccess::new(bmc.clone(), config.clone());
                let settings = load_settings(&access, Hop::JumpHost).await?;
                self.configured_transport(&settings).await?
            }
            Route::Configured(_) | Route::Direct => SshTransport::Direct,
        };
        if matches!(transport, SshTransport::Direct) {
            return Ok(None);
        }
        let tunnel = Tunnel::open(transport, bmc, self.timeouts).await?;
        Ok(Some(tunnel))
    }

    /// The transport that the user's OpenSSH configuration gives for a host.
    async fn configured_transport(&self, settings: &HostSettings) -> Result<SshTransport, Failure> {
        match &settings.proxy {
            Proxy::None => Ok(SshTransport::Direct),
            Proxy::Command(command) => Ok(SshTransport::ProxyCommand(command.clone())),
            Proxy::JumpHosts(chain) => self.through_jump_hosts(chain.clone()).await,
        }
    }

    /// Logs in to each jump host of `chain`, nearest first, and returns a transport through the
    /// last. The whole chain is worked out before any login is waited for, so that a loop in the
    /// configuration is an error and not a deadlock.
    async fn through_jump_hosts(&self, mut chain: Vec<SshAccess>) -> Result<SshTransport, Failure> {
        let mut transport = self.complete_chain(&mut chain).await?;
        for (index, jump_host) in chain.iter().enumerate() {
            let shared_login = self.shared_login(&chain[..=index]).await;
            let login = shared_login
                .get_or_init(|| self.log_in_to_jump_host(jump_host, &transport))
                .await;
            transport = SshTransport::JumpHost(login.clone()?);
        }
        Ok(transport)
    }

    /// The nearest jump host may have jump hosts of its own. This puts all of those at the front
    /// of `chain`, and returns the transport to the jump host that is then the nearest.
    async fn complete_chain(&self, chain: &mut Vec<SshAccess>) -> Result<SshTransport, Failure> {
        while let Some(nearest) = chain.first() {
            let settings = self.jump_host_settings(nearest).await?;
            let nearer = match &settings.proxy {
                Proxy::None => break,
                Proxy::Command(command) => return Ok(SshTransport::ProxyCommand(command.clone())),
                Proxy::JumpHosts(nearer) => nearer,
            };
            if chain.len() > MAX_JUMP_HOSTS {
                let address = &nearest.address;
                let detail = format!("the SSH configuration reaches {address} through itself");
                let kind = FailureKind::Unreachable;
                return Err(Failure::new(Hop::JumpHost, kind, detail));
            }
            chain.splice(..0, nearer.iter().cloned());
        }
        Ok(SshTransport::Direct)
    }

    /// The place where the login to the last jump host of `chain` is kept.
    async fn shared_login(&self, chain: &[SshAccess]) -> SharedJumpLogin {
        let mut logins = self.jump_logins.lock().await;
        logins.entry(chain.to_vec()).or_default().clone()
    }

    /// The settings of a jump host, which are loaded only once.
    async fn jump_host_settings(&self, access: &SshAccess) -> Result<Arc<HostSettings>, Failure> {
        let mut cache = self.jump_settings.lock().await;
        if let Some(settings) = cache.get(access) {
            return Ok(settings.clone());
        }
        let settings = Arc::new(load_settings(access, Hop::JumpHost).await?);
        cache.insert(access.clone(), settings.clone());
        Ok(settings)
    }

    async fn log_in_to_jump_host(
        &self,
        access: &SshAccess,
        transport: &SshTransport,
    ) -> Result<Arc<Connection>, Failure> {
        let settings = self.jump_host_settings(access).await?;
        let connection = self
            .log_in(Hop::JumpHost, access, &settings, transport, &Notify::new())
            .await?;
        Ok(Arc::new(connection))
    }

    async fn log_in(
        &self,
        hop: Hop,
        access: &SshAccess,
        settings: &HostSettings,
        transport: &SshTransport,
        on_silence: &Notify,
    ) -> Result<Connection, Failure> {
        let handshake = Handshake {
            hop,
            access,
            settings,
            transport,
            password: self.passwords.get(access.password.as_ref()),
            keyring: &self.keyring,
            timeouts: self.timeouts,
            on_silence,
        };
        handshake.run().await
    }
}

/// Loads the settings for `access`. A configuration that cannot be read is put down to `hop`.
async fn load_settings(access: &SshAccess, hop: Hop) -> Result<HostSettings, Failure> {
    HostSettings::load(access)
        .await
        .map_err(|detail| Failure::new(hop, FailureKind::Unreachable, detail))
}

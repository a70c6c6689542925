//! Opens connections, directly or through jump hosts, and says which hop failed.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Handle};
use russh::{ChannelOpenFailure, Disconnect};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::{Mutex, Notify, OnceCell};
use tokio::time::timeout;

use super::auth::Login;
use super::host_key::Verifier;
use super::settings::{Proxy, Settings};
use super::tunnel::Tunnel;
use crate::config::access::{Address, Route, SshAccess};
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::timeouts::Timeouts;
use crate::store::{Keyring, Passwords};

const MOST_JUMPS: usize = 8;
/// sshd drops connections at random while more than ten are logging in.
const REDIALS: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

type Jump = OnceCell<Result<Way, Failure>>;

pub struct Dialler {
    keyring: Keyring,
    passwords: Arc<Passwords>,
    patience: Timeouts,
    /// One connection to each jump host carries every device behind it. So does one failure.
    jumps: Mutex<HashMap<Vec<SshAccess>, Arc<Jump>>>,
    jump_settings: Mutex<HashMap<SshAccess, Arc<Settings>>>,
}

pub struct Connection {
    pub(super) handle: Handle<Verifier>,
    address: Address,
    pub simulated: bool,
    pub host_key: Option<String>,
}

/// How the next hop is reached.
#[derive(Clone)]
pub enum Way {
    Direct,
    Through(Arc<Connection>),
    Command(String),
}

impl Dialler {
    pub fn new(keyring: Keyring, passwords: Arc<Passwords>, patience: Timeouts) -> Self {
        Self {
            keyring,
            passwords,
            patience,
            jumps: Mutex::default(),
            jump_settings: Mutex::default(),
        }
    }

    pub async fn connect(&self, access: &SshAccess, route: &Route) -> Result<Connection, Failure> {
        self.connect_minding(access, route, &Notify::new()).await
    }

    /// `silence` is told if the host itself is slow to show its key.
    pub async fn connect_minding(
        &self,
        access: &SshAccess,
        route: &Route,
        silence: &Notify,
    ) -> Result<Connection, Failure> {
        let settings = settings(access, Hop::Host).await?;
        let way = match route {
            Route::Direct => Way::Direct,
            Route::Jump(jump) => self.through(std::slice::from_ref(jump)).await?,
            Route::Configured(_) => self.configured(&settings).await?,
        };
        self.log_in(Hop::Host, access, &settings, &way, silence)
            .await
    }

    /// A way to a BMC that is behind a jump host. None if it is not.
    pub async fn tunnel(&self, bmc: Address, route: &Route) -> Result<Option<Tunnel>, Failure> {
        let way = match route {
            Route::Jump(jump) => self.through(std::slice::from_ref(jump)).await?,
            Route::Configured(config) if Settings::is_customised(config) => {
                let settings =
                    settings(&SshAccess::to(bmc.clone(), config.clone()), Hop::JumpHost).await?;
                self.configured(&settings).await?
            }
            Route::Configured(_) | Route::Direct => Way::Direct,
        };
        match way {
            Way::Direct => Ok(None),
            way => Tunnel::open(way, bmc, self.patience).await.map(Some),
        }
    }

    async fn configured(&self, settings: &Settings) -> Result<Way, Failure> {
        match &settings.proxy {
            Proxy::Jumps(chain) => self.through(chain).await,
            proxy => Ok(Way::first(proxy)),
        }
    }

    /// The last jump host of `chain`, reached through the others.
    async fn through(&self, chain: &[SshAccess]) -> Result<Way, Failure> {
        let (mut chain, mut way) = (chain.to_vec(), Way::Direct);
        // The nearest may have jump hosts of its own. All are found before any is waited for.
        while let Some(nearest) = chain.first().cloned() {
            match &self.jump_settings(&nearest).await?.proxy {
                Proxy::Jumps(_) if chain.len() > MOST_JUMPS => {
                    let detail = format!(
                        "the SSH configuration reaches {} through itself",
                        nearest.address
                    );
                    return Err(Failure::new(
                        Hop::JumpHost,
                        FailureKind::Unreachable,
                        detail,
                    ));
                }
                Proxy::Jumps(nearer) => _ = chain.splice(..0, nearer.iter().cloned()),
                proxy => {
                    way = Way::first(proxy);
                    break;
                }
            }
        }
        for (index, hop) in chain.iter().enumerate() {
            let shared = self
                .jumps
                .lock()
                .await
                .entry(chain[..=index].into())
                .or_default()
                .clone();
            let open = async || {
                let settings = self.jump_settings(hop).await?;
                Ok(Way::Through(
                    self.log_in(Hop::JumpHost, hop, &settings, &way, &Notify::new())
                        .await?
                        .into(),
                ))
            };
            way = shared.get_or_init(open).await.clone()?;
        }
        Ok(way)
    }

    async fn jump_settings(&self, jump: &SshAccess) -> Result<Arc<Settings>, Failure> {
        let mut known = self.jump_settings.lock().await;
        if !known.contains_key(jump) {
            known.insert(jump.clone(), settings(jump, Hop::JumpHost).await?.into());
        }
        Ok(known[jump].clone())
    }

    async fn log_in(
        &self,
        hop: Hop,
        access: &SshAccess,
        settings: &Settings,
        way: &Way,
        silence: &Notify,
    ) -> Result<Connection, Failure> {
        let (address, deadline) = (settings.address(), self.patience.command());
        let failure =
            |trouble, why: String| Failure::new(hop, trouble, format!("{address}: {why}"));
        let too_slow = |_| {
            failure(
                FailureKind::Handshake,
                format!("no login in {} s", deadline.as_secs_f64()),
            )
        };
        let mut redials = REDIALS.into_iter();
        let (mut handle, seen) = loop {
            let verifier = Verifier::new(hop, settings, &access.host_key, &self.keyring);
            let seen = verifier.seen.clone();
            let config = client::Config {
                preferred: verifier.preferred(),
                keepalive_interval: Some(Duration::from_secs(30)),
                ..client::Config::default()
            };
            let handshake = async {
                // russh reads each packet in several small pieces.
                let stream = BufReader::new(way.open(&address, hop, self.patience).await?);
                timeout(
                    deadline,
                    client::connect_stream(config.into(), stream, verifier),
                )
                .await
                .map_err(too_slow)
            };
            let mut handshake = Box::pin(handshake);
            let shaken = match timeout(Timeouts::FIRST_WORD, &mut handshake).await {
                Ok(shaken) => shaken,
                Err(_) => {
                    // A proxy is a process, and too dear to have thousands of.
                    if seen.key.get().is_none() && !matches!(way, Way::Command(_)) {
                        silence.notify_one();
                    }
                    handshake.await
                }
            };
            match shaken? {
                Ok(handle) => break (handle, seen),
                Err(error) => match (seen.refusal.get(), redials.next()) {
                    (Some(refusal), _) => return Err(refusal.clone()),
                    (None, Some(pause)) => tokio::time::sleep(pause).await,
                    (None, None) => return Err(failure(FailureKind::Handshake, error.to_string())),
                },
            }
        };
        let password = self.passwords.get(access.password.as_ref());
        let login = Login::new(&mut handle, settings).run(access.identity.as_deref(), password);
        timeout(deadline, login)
            .await
            .map_err(too_slow)?
            .map_err(|why| Failure::new(hop, FailureKind::LoginRejected, why))?;
        tracing::debug!("logged in to {address} as {}", settings.user);
        Ok(Connection {
            handle,
            address,
            simulated: seen.simulated.get().is_some(),
            host_key: seen.key.get().cloned(),
        })
    }
}

async fn settings(access: &SshAccess, hop: Hop) -> Result<Settings, Failure> {
    Settings::of(access)
        .await
        .map_err(|why| Failure::new(hop, FailureKind::Unreachable, why))
}

impl Connection {
    pub async fn close(self) {
        _ = timeout(
            Duration::from_secs(1),
            self.handle.disconnect(Disconnect::ByApplication, "", ""),
        )
        .await;
    }
}

impl Way {
    /// The way to a host that has no jump host before it.
    fn first(proxy: &Proxy) -> Self {
        if let Proxy::Command(command) = proxy {
            Self::Command(command.clone())
        } else {
            Self::Direct
        }
    }

    pub async fn open(
        &self,
        to: &Address,
        hop: Hop,
        patience: Timeouts,
    ) -> Result<Box<dyn Stream>, Failure> {
        let from = if let Self::Through(jump) = self {
            format!(", from {}", jump.address)
        } else {
            String::new()
        };
        let unreachable =
            |why: String| Failure::new(hop, FailureKind::Unreachable, format!("{to}{from}: {why}"));
        let port = to.port.unwrap_or(22);
        let open = async {
            let stream: Box<dyn Stream> = match self {
                Self::Direct => {
                    let socket = TcpStream::connect((to.host.as_str(), port)).await;
                    Box::new(
                        socket
                            .and_then(|s| s.set_nodelay(true).and(Ok(s)))
                            .map_err(|e| unreachable(e.to_string()))?,
                    )
                }
                Self::Through(jump) => {
                    match jump
                        .handle
                        .channel_open_direct_tcpip(&to.host, port.into(), "127.0.0.1", 0)
                        .await
                    {
                        Ok(channel) => Box::new(channel.into_stream()),
                        Err(russh::Error::ChannelOpenFailure(
                            ChannelOpenFailure::ConnectFailed,
                        )) => {
                            return Err(unreachable("the connection failed".into()));
                        }
                        Err(error) => {
                            let detail =
                                format!("{} does not forward connections: {error}", jump.address);
                            return Err(Failure::new(
                                Hop::JumpHost,
                                FailureKind::NoForwarding,
                                detail,
                            ));
                        }
                    }
                }
                Self::Command(command) => {
                    proxy(command).map_err(|e| unreachable(format!("ProxyCommand: {e}")))?
                }
            };
            Ok(stream)
        };
        let deadline = patience.connect();
        timeout(deadline, open)
            .await
            .map_err(|_| unreachable(format!("no answer in {} s", deadline.as_secs_f64())))?
    }
}

/// As under ssh, the command ends when its input closes.
fn proxy(command: &str) -> std::io::Result<Box<dyn Stream>> {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("exec {command}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = shell.spawn()?;
    let (output, input) = child
        .stdout
        .take()
        .zip(child.stdin.take())
        .ok_or(std::io::ErrorKind::BrokenPipe)?;
    Ok(Box::new(tokio::io::join(output, input)))
}

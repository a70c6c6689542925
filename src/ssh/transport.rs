//! Opens a stream of bytes to an address: directly, through a jump host, or through a command.

use std::fmt::Display;
use std::io;
use std::process::Stdio;
use std::sync::Arc;

use russh::ChannelOpenFailure;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::timeout;

use super::connection::Connection;
use super::settings::SSH_PORT;
use crate::config::access::Address;
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::timeouts::Timeouts;

/// A two-way stream of bytes, whatever carries it.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// How the next host or BMC is reached.
#[derive(Clone)]
pub enum SshTransport {
    /// By a TCP connection from this machine.
    Direct,
    /// By a connection that this jump host forwards.
    JumpHost(Arc<Connection>),
    /// By the input and output of this shell command, which is OpenSSH's `ProxyCommand`.
    ProxyCommand(String),
}

impl SshTransport {
    /// Opens a stream to `target`. If the target cannot be reached, the failure is put down to
    /// `hop`, which says what the target is. A jump host that will not forward is blamed itself.
    pub async fn open(
        &self,
        target: &Address,
        hop: Hop,
        timeouts: Timeouts,
    ) -> Result<Box<dyn ByteStream>, Failure> {
        let limit = timeouts.connect();
        let Ok(opened) = timeout(limit, self.connect(target, hop)).await else {
            let why = format!("no answer in {} s", limit.as_secs_f64());
            return Err(self.unreachable(target, hop, why));
        };
        opened
    }

    /// A few words for the log. They leave out a `ProxyCommand`, which may hold a secret.
    pub fn describe(&self) -> String {
        match self {
            Self::Direct => "direct".into(),
            Self::JumpHost(jump_host) => format!("jump host {}", jump_host.address),
            Self::ProxyCommand(_) => "ProxyCommand".into(),
        }
    }

    async fn connect(&self, target: &Address, hop: Hop) -> Result<Box<dyn ByteStream>, Failure> {
        let port = target.port.unwrap_or(SSH_PORT);
        match self {
            Self::Direct => connect_tcp(&target.host, port)
                .await
                .map_err(|error| self.unreachable(target, hop, error)),
            Self::JumpHost(jump_host) => match forward(jump_host, &target.host, port).await {
                Ok(stream) => Ok(stream),
                Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::ConnectFailed)) => {
                    Err(self.unreachable(target, hop, "the connection failed"))
                }
                Err(error) => {
                    let address = &jump_host.address;
                    let detail = format!("{address} does not forward connections: {error}");
                    let kind = FailureKind::NoForwarding;
                    Err(Failure::new(Hop::JumpHost, kind, detail))
                }
            },
            Self::ProxyCommand(command) => spawn_proxy_command(command)
                .map_err(|error| self.unreachable(target, hop, format!("ProxyCommand: {error}"))),
        }
    }

    fn unreachable(&self, target: &Address, hop: Hop, why: impl Display) -> Failure {
        let detail = match self {
            Self::JumpHost(jump_host) => format!("{target}, from {}: {why}", jump_host.address),
            Self::Direct | Self::ProxyCommand(_) => format!("{target}: {why}"),
        };
        Failure::new(hop, FailureKind::Unreachable, detail)
    }
}

async fn connect_tcp(host: &str, port: u16) -> io::Result<Box<dyn ByteStream>> {
    let socket = TcpStream::connect((host, port)).await?;
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

/// Asks `jump_host` to connect to `host` for us.
async fn forward(
    jump_host: &Connection,
    host: &str,
    port: u16,
) -> Result<Box<dyn ByteStream>, russh::Error> {
    // The last two arguments say where the connection came from, which sshd only logs.
    let channel = jump_host
        .handle
        .channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0)
        .await?;
    Ok(Box::new(channel.into_stream()))
}

/// Starts a `ProxyCommand`. As under ssh, the command is expected to end when its input closes.
fn spawn_proxy_command(command: &str) -> io::Result<Box<dyn ByteStream>> {
    let mut child = Command::new("sh")
        .args(["-c", &format!("exec {command}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(Box::new(tokio::io::join(output, input)))
}

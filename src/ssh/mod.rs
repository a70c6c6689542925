//! An SSH client that honours the user's OpenSSH set-up and installs nothing on the host.
//!
//! A run has one [`Dialler`]. For each host, it works out the `HostSettings` that OpenSSH would use
//! (`settings`, from what `openssh` gets from `ssh -G`), and finds the `SshTransport` that leads to
//! the host, logging in to jump hosts as needed. `handshake` then checks the host's key
//! (`host_key`, `known_hosts`) and logs in (`auth`), which gives a [`Connection`]. A [`Script`]
//! runs a list of commands in one `RemoteShell` on a connection, and [`Connection::run_with_input`]
//! streams a file to a command. A [`Fetch`] streams a script's output back.
//! A [`Tunnel`] carries a BMC's HTTPS through the same jump hosts.

mod auth;
mod connection;
mod dial;
mod fetch;
mod frames;
mod handshake;
mod host_key;
mod known_hosts;
mod openssh;
mod script;
mod settings;
mod shell;
mod transfer;
mod transport;
mod tunnel;
mod uniform;

pub use self::connection::Connection;
pub use self::dial::Dialler;
pub use self::fetch::{Fetch, Fetched};
pub use self::script::{Script, ScriptCommand, ScriptKind};
pub use self::tunnel::Tunnel;

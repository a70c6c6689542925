//! Loopback ports that answer only while their device would.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::values::Values;
use crate::config::access::Address;

pub fn address(port: u16) -> Address {
    Address { host: Ipv4Addr::LOCALHOST.to_string(), port: Some(port) }
}

pub struct Ports(Option<std::ops::RangeInclusive<u16>>);

impl From<Option<u16>> for Ports {
    fn from(first: Option<u16>) -> Self {
        Self(first.map(|first| first..=u16::MAX))
    }
}

impl Ports {
    pub fn take(&mut self) -> Result<Port, String> {
        let number = self.0.as_mut().map_or(Some(0), Iterator::next).ok_or("the ports ran out; lower --port")?;
        Port::bind(number).map_err(|error| match number {
            0 => format!("the simulator cannot listen: {error}; raise `ulimit -n`, or simulate fewer devices"),
            _ => format!("the simulator cannot listen on port {number}: {error}; choose another --port"),
        })
    }
}

/// Bound but not yet listening: it refuses connections, and no other program is given its number.
pub struct Port {
    socket: TcpSocket,
    number: u16,
}

impl Port {
    fn bind(number: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(number != 0)?;
        socket.bind((Ipv4Addr::LOCALHOST, number).into())?;
        // Lets the port be bound again after a power cycle, past its closed connections.
        socket.set_reuseaddr(true)?;
        Ok(Self { number: socket.local_addr()?.port(), socket })
    }

    pub fn address(&self) -> Address {
        address(self.number)
    }

    /// Listens at once if the device is up, so that nobody can arrive too early.
    pub fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        mut values: watch::Receiver<Arc<Values>>,
        is_up: fn(&Values) -> bool,
        converse: impl Fn(TcpStream) -> F,
    ) -> impl Future<Output = Option<()>> {
        let Self { socket, number } = self;
        let mut port = if is_up(&values.borrow()) { Ok(socket.listen(128)) } else { Err(socket) };
        async move {
            loop {
                let listener = match port {
                    Ok(listening) => listening.ok()?,
                    Err(socket) => {
                        values.wait_for(|values| is_up(values)).await.ok().and_then(|_| socket.listen(128).ok())?
                    }
                };
                let mut connections = JoinSet::new();
                loop {
                    let accepted = tokio::select! {
                        accepted = listener.accept() => accepted,
                        _ = values.wait_for(|values| !is_up(values)) => break,
                    };
                    match accepted.and_then(|(socket, _)| socket.set_nodelay(true).and(Ok(socket))) {
                        Ok(socket) => _ = connections.spawn(converse(socket)),
                        Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                    }
                    while connections.try_join_next().is_some() {}
                }
                drop(listener);
                port = Err(Self::bind(number).ok()?.socket);
            }
        }
    }
}

//! Loopback ports that answer only while their device would.
//!
//! A process cannot hold a port for each of 10,000 devices. Past a share of its open files, the rest have an address
//! each in 127.0.0.0/8, behind one listener.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::values::Values;
use crate::config::access::Address;

const FIRST_SHARED: u32 = Ipv4Addr::new(127, 1, 0, 1).to_bits();
const BACKLOG: u32 = 4096;

pub fn address(port: u16) -> Address {
    Address {
        host: Ipv4Addr::LOCALHOST.to_string(),
        port: Some(port),
    }
}

pub struct Ports {
    numbers: Option<RangeInclusive<u16>>,
    files: u64,
    taken: u64,
    hub: Option<Hub>,
}

impl Ports {
    pub fn new(first: Option<u16>) -> Self {
        let files = rlimit::increase_nofile_limit(u64::MAX)
            .unwrap_or(1024)
            .min(1 << 15);
        Self {
            numbers: first.map(|first| first..=u16::MAX),
            files,
            taken: 0,
            hub: None,
        }
    }

    /// Only a port of its own can refuse a connection, so a device that is down gets one for longer.
    pub fn take(&mut self, is_up: bool) -> Result<Port, String> {
        let has_room = self.taken < self.files / if is_up { 4 } else { 2 };
        if let Some(hub) = self.hub.as_ref().filter(|_| !has_room) {
            return Ok(hub.add());
        }
        let number = self
            .numbers
            .as_mut()
            .map_or(Some(0), Iterator::next)
            .ok_or("the ports ran out; lower --port")?;
        self.taken += 1;
        let port = if has_room {
            Port::bind(number)
        } else {
            Hub::bind(number).map(|hub| self.hub.insert(hub).add())
        };
        port.map_err(|error| match number {
            0 => format!(
                "the simulator cannot listen: {error}; raise `ulimit -n`, or simulate fewer devices"
            ),
            _ => format!(
                "the simulator cannot listen on port {number}: {error}; choose another --port"
            ),
        })
    }
}

struct Hub {
    number: u16,
    /// By the distance of an address from the first.
    members: Arc<Mutex<Vec<mpsc::UnboundedSender<TcpStream>>>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Hub {
    fn bind(number: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // Every address, but of the loopback interface alone.
        socket.bind_device(Some(b"lo"))?;
        socket.set_reuseaddr(number != 0)?;
        socket.bind((Ipv4Addr::UNSPECIFIED, number).into())?;
        let (listener, members) = (
            socket.listen(BACKLOG)?,
            Arc::<Mutex<Vec<mpsc::UnboundedSender<_>>>>::default(),
        );
        let (number, known) = (listener.local_addr()?.port(), members.clone());
        let accepting = tokio::spawn(async move {
            loop {
                let socket = accept(&listener).await;
                let Ok(IpAddr::V4(dialled)) = socket.local_addr().map(|address| address.ip())
                else {
                    continue;
                };
                let known = known.lock().unwrap_or_else(PoisonError::into_inner);
                _ = known
                    .get(dialled.to_bits().wrapping_sub(FIRST_SHARED) as usize)
                    .map(|member| member.send(socket));
            }
        });
        Ok(Self {
            number,
            members,
            _accepting: AbortOnDropHandle::new(accepting),
        })
    }

    fn add(&self) -> Port {
        let (mut members, (sender, arrivals)) = (
            self.members.lock().unwrap_or_else(PoisonError::into_inner),
            mpsc::unbounded_channel(),
        );
        let address = (
            Ipv4Addr::from_bits(FIRST_SHARED + members.len() as u32),
            self.number,
        )
            .into();
        members.push(sender);
        Port {
            address,
            door: Door::Shared(arrivals),
        }
    }
}

pub struct Port {
    address: SocketAddr,
    door: Door,
}

enum Door {
    /// Bound but not listening: it refuses connections, and no other program is given its number.
    Shut(TcpSocket),
    Open(TcpListener),
    Shared(mpsc::UnboundedReceiver<TcpStream>),
}

impl Port {
    fn bind(number: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(number != 0)?;
        socket.bind((Ipv4Addr::LOCALHOST, number).into())?;
        // Lets the port be bound again after a power cycle, past its closed connections.
        socket.set_reuseaddr(true)?;
        Ok(Self {
            address: socket.local_addr()?,
            door: Door::Shut(socket),
        })
    }

    pub fn address(&self) -> Address {
        Address {
            host: self.address.ip().to_string(),
            port: Some(self.address.port()),
        }
    }

    fn set(self, is_up: bool) -> io::Result<Self> {
        match self.door {
            Door::Shut(socket) if is_up => Ok(Self {
                door: Door::Open(socket.listen(128)?),
                ..self
            }),
            Door::Open(listener) if !is_up => {
                drop(listener);
                Self::bind(self.address.port())
            }
            _ => Ok(self),
        }
    }

    async fn next(&mut self) -> Option<TcpStream> {
        match &mut self.door {
            Door::Shut(_) => std::future::pending().await,
            Door::Open(listener) => Some(accept(listener).await),
            Door::Shared(arrivals) => arrivals.recv().await,
        }
    }

    /// Listens at once if the device is up, so that nobody can arrive too early.
    pub fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        mut values: watch::Receiver<Arc<Values>>,
        is_up: fn(&Values) -> bool,
        converse: impl Fn(TcpStream) -> F,
    ) -> impl Future<Output = Option<()>> {
        let mut was_up = is_up(&values.borrow());
        let port = self.set(was_up);
        async move {
            let (mut port, mut connections) = (port.ok()?, JoinSet::new());
            loop {
                let arrival = tokio::select! {
                    socket = port.next() => Some(socket?),
                    changed = values.wait_for(|values| is_up(values) != was_up) => changed.map(|_| None).ok()?,
                };
                match arrival {
                    Some(socket) if was_up => _ = connections.spawn(converse(socket)),
                    Some(_) => {}
                    None => {
                        was_up = !was_up;
                        connections.abort_all();
                        port = port.set(was_up).ok()?;
                    }
                }
                while connections.try_join_next().is_some() {}
            }
        }
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener
            .accept()
            .await
            .and_then(|(socket, _)| socket.set_nodelay(true).and(Ok(socket)))
        {
            Ok(socket) => return socket,
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

//! Loopback ports that answer only while their device would.
//!
//! A process cannot hold a socket for each of 10,000 devices. Once a share of its open files is
//! used, each further device gets an address of its own in 127.0.0.0/8, behind one shared listener.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::state::locked;
use super::values::Values;
use crate::config::access::Address;

const FIRST_SHARED_ADDRESS: u32 = Ipv4Addr::new(127, 1, 0, 1).to_bits();
const OWN_BACKLOG: u32 = 128;
const SHARED_BACKLOG: u32 = 4096;

/// The address of a port on 127.0.0.1.
pub fn loopback(port: u16) -> Address {
    Address {
        host: Ipv4Addr::LOCALHOST.to_string(),
        port: Some(port),
    }
}

/// Hands out a [`DevicePort`] to each BMC and host.
pub struct Ports {
    /// The port numbers that are left, if the user chose the first.
    numbers: Option<RangeInclusive<u16>>,
    open_file_limit: u64,
    sockets_taken: u64,
    shared: Option<SharedListener>,
}

impl Ports {
    /// Ports count up from `first`. Without it, the system chooses them.
    pub fn new(first: Option<u16>) -> Self {
        let open_file_limit = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
        Self {
            numbers: first.map(|first| first..=u16::MAX),
            open_file_limit: open_file_limit.min(1 << 15),
            sockets_taken: 0,
            shared: None,
        }
    }

    /// The next port. Only a socket of its own can refuse a connection, so devices that are down
    /// may take a larger share of the sockets.
    pub fn take(&mut self, is_up: bool) -> Result<DevicePort, String> {
        let most_sockets = if is_up {
            self.open_file_limit / 4
        } else {
            self.open_file_limit / 2
        };
        let has_room = self.sockets_taken < most_sockets;
        if !has_room && let Some(shared) = &self.shared {
            return Ok(shared.add());
        }

        let number = match &mut self.numbers {
            Some(numbers) => numbers.next().ok_or("the ports ran out; lower --port")?,
            None => 0,
        };
        self.sockets_taken += 1;
        let cannot_listen = |error| cannot_listen(number, &error);
        if has_room {
            return DevicePort::bind(number).map_err(cannot_listen);
        }
        let shared = SharedListener::bind(number).map_err(cannot_listen)?;
        Ok(self.shared.insert(shared).add())
    }
}

fn cannot_listen(port: u16, error: &io::Error) -> String {
    match port {
        0 => format!(
            "the simulator cannot listen: {error}; raise `ulimit -n`, or simulate fewer devices"
        ),
        _ => format!("the simulator cannot listen on port {port}: {error}; choose another --port"),
    }
}

/// Where to send the connections to each shared address, in the order of the addresses.
type Members = Arc<Mutex<Vec<mpsc::UnboundedSender<TcpStream>>>>;

/// One listener for many devices, which are told apart by the address that was dialled.
struct SharedListener {
    port: u16,
    members: Members,
    _accepting: AbortOnDropHandle<()>,
}

impl SharedListener {
    fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // It takes every address, but only on the loopback interface.
        socket.bind_device(Some(b"lo"))?;
        socket.set_reuseaddr(port != 0)?;
        socket.bind((Ipv4Addr::UNSPECIFIED, port).into())?;
        let listener = socket.listen(SHARED_BACKLOG)?;

        let port = listener.local_addr()?.port();
        let members = Members::default();
        let accepting = tokio::spawn(distribute(listener, members.clone()));
        Ok(Self {
            port,
            members,
            _accepting: AbortOnDropHandle::new(accepting),
        })
    }

    /// Gives a device the next address.
    fn add(&self) -> DevicePort {
        let mut members = locked(&self.members);
        let address = Ipv4Addr::from_bits(FIRST_SHARED_ADDRESS + members.len() as u32);
        let (sender, arrivals) = mpsc::unbounded_channel();
        members.push(sender);
        DevicePort {
            address: (address, self.port).into(),
            socket: PortSocket::Shared(arrivals),
        }
    }
}

/// Passes each connection to the device whose address was dialled.
async fn distribute(listener: TcpListener, members: Members) {
    loop {
        let socket = accept(&listener).await;
        let Ok(IpAddr::V4(dialled)) = socket.local_addr().map(|address| address.ip()) else {
            continue;
        };
        let index = dialled.to_bits().wrapping_sub(FIRST_SHARED_ADDRESS) as usize;
        if let Some(member) = locked(&members).get(index) {
            _ = member.send(socket);
        }
    }
}

/// The address of one BMC or host, and the connections that arrive there.
pub struct DevicePort {
    address: SocketAddr,
    socket: PortSocket,
}

enum PortSocket {
    /// Bound but not listening. It refuses connections, and no other program is given its number.
    Closed(TcpSocket),
    Listening(TcpListener),
    /// Fed by the [`SharedListener`].
    Shared(mpsc::UnboundedReceiver<TcpStream>),
}

impl DevicePort {
    fn bind(number: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(number != 0)?;
        socket.bind((Ipv4Addr::LOCALHOST, number).into())?;
        // This lets the port be bound again after a power cycle, despite its closed connections.
        socket.set_reuseaddr(true)?;
        Ok(Self {
            address: socket.local_addr()?,
            socket: PortSocket::Closed(socket),
        })
    }

    pub fn address(&self) -> Address {
        Address {
            host: self.address.ip().to_string(),
            port: Some(self.address.port()),
        }
    }

    /// Runs `converse` on each connection that arrives while `is_up` holds of the machine's values.
    /// When the device goes down, its connections are cut.
    ///
    /// This is not an `async fn`, because the port must listen before the future is first polled.
    /// Otherwise a client could arrive too early.
    pub fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        mut values: watch::Receiver<Arc<Values>>,
        is_up: fn(&Values) -> bool,
        converse: impl Fn(TcpStream) -> F,
    ) -> impl Future<Output = Option<()>> {
        let mut was_up = is_up(&values.borrow());
        let port = self.set_listening(was_up);
        async move {
            let mut port = port.ok()?;
            let mut connections = JoinSet::new();
            loop {
                let arrival = tokio::select! {
                    socket = port.next_connection() => Some(socket?),
                    changed = values.wait_for(|values| is_up(values) != was_up) => {
                        changed.ok()?;
                        None
                    }
                };
                match arrival {
                    Some(socket) if was_up => _ = connections.spawn(converse(socket)),
                    // A shared listener cannot refuse, so the connection is dropped.
                    Some(_) => {}
                    None => {
                        was_up = !was_up;
                        connections.abort_all();
                        port = port.set_listening(was_up).ok()?;
                    }
                }
                // Forget the connections that have ended.
                while connections.try_join_next().is_some() {}
            }
        }
    }

    fn set_listening(self, is_up: bool) -> io::Result<Self> {
        match self.socket {
            PortSocket::Closed(socket) if is_up => Ok(Self {
                socket: PortSocket::Listening(socket.listen(OWN_BACKLOG)?),
                address: self.address,
            }),
            PortSocket::Listening(listener) if !is_up => {
                drop(listener);
                Self::bind(self.address.port())
            }
            _ => Ok(self),
        }
    }

    async fn next_connection(&mut self) -> Option<TcpStream> {
        match &mut self.socket {
            PortSocket::Closed(_) => std::future::pending().await,
            PortSocket::Listening(listener) => Some(accept(listener).await),
            PortSocket::Shared(arrivals) => arrivals.recv().await,
        }
    }
}

/// The next connection. An error, such as having too many open files, is waited out.
async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((socket, _)) = listener.accept().await
            && socket.set_nodelay(true).is_ok()
        {
            return socket;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

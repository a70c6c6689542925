//! Port numbers for the daemons that must be told theirs before they start.

use std::fs;
use std::net::UdpSocket;
use std::sync::Mutex;

/// The ports of common services are below this.
const LOWEST: u16 = 12_000;

/// Gives a TCP port that nothing listens on, and that no other test will get while this process
/// lives.
///
/// Binding port 0 and closing the socket would not do, because the kernel may give that number to
/// any other socket before the daemon binds it. So the port comes from below the range that the
/// kernel hands out, and the UDP port of the same number is held as the claim on it.
pub fn reserve_port() -> u16 {
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());

    for port in (LOWEST..first_ephemeral_port()).rev() {
        let Ok(claim) = UdpSocket::bind(("127.0.0.1", port)) else {
            continue;
        };
        CLAIMS.lock().unwrap().push(claim);
        if !has_tcp_socket(port) {
            return port;
        }
    }
    panic!("no port is free between {LOWEST} and net.ipv4.ip_local_port_range");
}

/// Asks the kernel, because a listener opened to try the port could linger in a child that another
/// test has just forked.
fn has_tcp_socket(port: u16) -> bool {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let entry = format!(":{port:04X} ");
    tables.iter().flatten().any(|table| table.contains(&entry))
}

fn first_ephemeral_port() -> u16 {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap();
    range.split_whitespace().next().unwrap().parse().unwrap()
}

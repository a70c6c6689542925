//! Tests against programs that we did not write. As root, run `install.sh` and then `run.sh`.

mod accept;
mod browser;
mod changes;
mod cluster;
mod editors;
mod full_disk;
mod handover;
mod openssh;
mod qemu;
mod records;
mod redfish;
mod rendered;
mod sshd;
#[allow(dead_code, reason = "the other test binary uses the rest")]
#[path = "../support/mod.rs"]
mod support;

use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use support::{Ran, Site};

/// Runs a shell command in the site's folder, and returns what it prints.
#[track_caller]
fn sh(site: &Site, command: &str) -> String {
    let mut shell = std::process::Command::new("sh");
    Ran::of(shell.args(["-ec", command]).current_dir(site.path("")))
        .expect(0)
        .stdout
}

fn wait_for_port(port: u16) {
    wait_for_listener((Ipv4Addr::LOCALHOST, port).into());
}

fn wait_for_listener(address: SocketAddr) {
    support::wait_until(
        "a daemon to listen; has tests/lab/install.sh been run?",
        || TcpStream::connect(address).is_ok(),
    );
}

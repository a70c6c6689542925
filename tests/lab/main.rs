//! Tests against programs that we did not write. As root, run `install.sh` and then `run.sh`.

mod accept;
mod accounts;
mod browser;
mod bug_report;
mod changes;
mod cluster;
mod commands;
mod editors;
mod first_look;
mod full_disk;
mod handover;
mod host_setup;
mod host_stress;
mod kubernetes;
mod launch;
mod openssh;
mod pulsed_soak;
mod qemu;
mod rails;
mod records;
mod redfish;
mod rendered;
mod rollout;
mod shared_folder;
mod snmp;
mod sshd;
mod status_page;
mod storage;
#[allow(dead_code, reason = "the other test binary uses the rest")]
#[path = "../support/mod.rs"]
mod support;
mod toolkit_push;

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;

use support::{Ran, Site};

/// Runs a shell command in the site's folder, and returns what it prints.
#[track_caller]
fn sh(site: &Site, command: &str) -> String {
    Ran::of(&mut shell(site, command)).expect(0).stdout
}

/// A shell that will run `script` in the site's folder, and stop at its first failure.
fn shell(site: &Site, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(site.path(""));
    shell
}

/// Like [`shell`], in the new namespaces that these flags of `unshare` ask for.
fn unshared_shell(site: &Site, flags: &[&str], script: &str) -> Command {
    let mut shell = Command::new("unshare");
    shell
        .args(flags)
        .args(["sh", "-ec", script])
        .current_dir(site.path(""));
    shell
}

/// Writes an inventory of one rack with one device, which has these keys.
fn write_one_device(site: &Site, keys: &str) {
    let inventory = format!("schema: 1\nracks: {{r: {{devices: [{{{keys}}}]}}}}\n");
    site.write("inventory.yaml", inventory);
}

/// Waits until something listens on this port of 127.0.0.1.
fn wait_for_port(port: u16) {
    wait_for_listener((Ipv4Addr::LOCALHOST, port).into());
}

/// Waits until something listens at this address.
fn wait_for_listener(address: SocketAddr) {
    support::wait_until(
        "a daemon to listen; has tests/lab/install.sh been run?",
        || TcpStream::connect(address).is_ok(),
    );
}

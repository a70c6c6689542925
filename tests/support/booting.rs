//! A site with one node to install, and a boot server that has it armed.

use super::{Daemon, Site, reserve_port, wait_until};

pub const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPK3bwEqrXVCacQjQGUeRYD2DaabepoKPwuv+3766AuE";
pub const ARMING: &str = ".bringup/sim/boot/nodes/n1.json";
pub const OFFER: &str = "by-mac/02-00-5e-00-53-01.ipxe";

/// `provision` is added to the node's own key of that name.
pub fn one_node(site: &Site, server: &str, provision: &str) {
    site.write(
        "pins.yaml",
        "schema: 1\nplatform: dgx-h100\nsoftware: {driver: 580.105.08}\n",
    )
    .write("ops.pub", KEY);
    let defaults = format!(
        "{{image: dgx-os-7, server: '{server}', disk: {{serial: BOOT}}, keys: [ops.pub], network: {{subnet: 198.51.100.0/24}}}}"
    );
    site.write("inventory.yaml", format!(
        "schema: 1\nsimulator: {{}}\ndefaults:\n  baseline: ./pins.yaml\n  provision: {defaults}\nracks:\n  r:\n    devices:
      - name: n1
        serial: S1
        mac: 02:00:5e:00:53:01
        bmc: {{address: 192.0.2.11, user: admin, password: {{file: secret}}}}
        ssh: {{address: 198.51.100.11, user: ops}}
        provision: {{{provision}}}\n"
    ));
}

/// The node never boots, and `provision` is killed, so that the test can take the node's part. Gives the server's URL.
pub fn armed(site: &Site, provision: &str) -> (Daemon, String) {
    let address = format!("127.0.0.1:{}", reserve_port());
    one_node(site, &address, provision);
    let server = Daemon::logging(
        &mut site.command(&format!("image serve --listen {address}")),
        &site.path("serve.log"),
    );
    wait_until("the boot server", || {
        site.read("serve.log").contains("serving")
    });
    let provisioning = site.spawn("provision n1 --yes --timeout 1h --fault n1:never-boots");
    wait_until("the node to be armed", || site.path(ARMING).exists());
    provisioning.stop("KILL");
    (server, format!("http://{address}"))
}

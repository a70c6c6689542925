//! Our client against OpenStack's emulator, and DMTF's client against our simulator.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Daemon, Site, finding, items, reserve_port, text, wait_until};
use crate::{sh, wait_for_listener};

pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/lab/bin");

/// Serves with Basic alone, and an X.509 v1 certificate. Also returns the inventory's `bmc` for it.
pub fn sushy(site: &Site) -> (Daemon, String) {
    sushy_at(site, Ipv4Addr::LOCALHOST.into())
}

pub fn sushy_at(site: &Site, ip: IpAddr) -> (Daemon, String) {
    let settings = format!(
        "SUSHY_EMULATOR_AUTH_FILE = '{}'\nSUSHY_EMULATOR_STATE_DIR = '{}'\n",
        site.path("users").display(),
        site.path("sushy").display()
    );
    site.write("sushy.conf", settings)
        .write("bmc-password", "sushy-login");
    sh(
        site,
        "htpasswd -ciB users admin < bmc-password
        openssl req -new -newkey rsa:2048 -nodes -subj /CN=bmc.example -keyout bmc.key -out bmc.csr
        openssl x509 -req -in bmc.csr -key bmc.key -out bmc.pem",
    );
    let address = SocketAddr::new(ip, reserve_port());
    let mut emulator = Command::new(format!("{TOOLS}/sushy-emulator"));
    emulator.args([
        "--fake",
        "-i",
        &ip.to_string(),
        "-p",
        &address.port().to_string(),
    ]);
    emulator.args(["--ssl-certificate", "bmc.pem", "--ssl-key", "bmc.key"]);
    let daemon = Daemon::start(
        emulator
            .arg("--config")
            .arg(site.path("sushy.conf"))
            .current_dir(site.path(""))
            .stdout(Stdio::null()),
    );
    wait_for_listener(address);
    (
        daemon,
        format!("{{address: '{address}', user: admin, password: {{file: bmc-password}}}}"),
    )
}

#[test]
#[ignore = "needs the lab"]
fn what_sushy_serves_is_read_and_what_it_lacks_does_not_pass() {
    let site = Site::new();
    let (_sushy, bmc) = sushy(&site);
    site.write(
        "pins.yaml",
        "schema: 1\nbios: {BootMode: Uefi}\nfirmware: {components: {BMC: 1}}\n",
    );
    site.write(
        "inventory.yaml",
        format!("schema: 1\nracks: {{r: {{devices: [{{name: n1, baseline: ./pins.yaml, bmc: {bmc}}}]}}}}\n"),
    );
    let facts = site.json("facts n1", 0)["devices"][0]["bmc"].take();
    assert_eq!(
        [&facts["manufacturer"], &facts["power"]],
        ["Sushy Emulator", "Off"]
    );
    assert!(facts["firmware"].is_null());
    assert!(items(&facts["reset_types"]).any(|kind| kind == "ForceOff"));

    let report = site.json(
        "preflight n1 --only reach,bios.settings,firmware.components",
        3,
    );
    let statuses = ["reach.bmc", "bios.settings", "firmware.components"]
        .map(|check| text(&finding(&report, "n1", check)["status"]));
    assert_eq!(statuses, ["pass", "unknown", "unknown"]);

    let fingerprint = sh(
        &site,
        "openssl x509 -in bmc.pem -noout -fingerprint -sha256 | cut -d= -f2 | tr -d : | tr A-F a-f",
    );
    assert_eq!(
        site.json("trust list", 0)["keys"][0]["fingerprint"],
        format!("sha256:{}", fingerprint.trim())
    );
    let report = site.write("bmc-password", "wrong").json("preflight n1", 3);
    assert!(text(&finding(&report, "n1", "reach.bmc")["message"]).contains("rejected the login"));
}

#[test]
#[ignore = "needs the lab"]
fn redfishtool_reads_and_switches_the_simulator() {
    let site = Site::new();
    let simulator = site.serve("a-n01");
    let address =
        site.json("-i served.yaml inventory list", 0)["devices"][0]["bmc"]["address"].take();
    let redfishtool = |arguments: &str| {
        let login = format!(
            "-r {} -S Always -u admin -p {}",
            text(&address),
            site.read("served.files/password")
        );
        serde_json::from_str(&sh(
            &site,
            &format!("NO_PROXY=127.0.0.1 {TOOLS}/redfishtool {login} {arguments}"),
        ))
        .unwrap_or(Value::Null)
    };
    assert_eq!(
        redfishtool("-A Session Chassis -I Chassis_0")["SerialNumber"],
        "SIMA-N01"
    );
    assert_eq!(
        redfishtool("-A Basic Systems list")["Members@odata.count"],
        2
    );
    assert_eq!(
        redfishtool("-A Basic Managers -I BMC_0")["FirmwareVersion"],
        "GB200Nvl-25.06-A"
    );

    redfishtool("-A Session Systems -I System_0 reset ForceOff");
    assert_eq!(
        finding(
            &site.json("-i served.yaml preflight all", 3),
            "a-n01",
            "reach.ssh"
        )["cause"],
        "reach.power"
    );
    redfishtool("-A Session Systems -I System_0 reset On");
    wait_until("the boot", || {
        site.json("-i served.yaml power status all", 0)["devices"][0]["power"] == "On"
    });
    site.json("-i served.yaml preflight all", 0);
    let tally = simulator.tally();
    assert_eq!([&tally["writes"], &tally["open_sessions"]], [2, 0]);
}

//! The SNMP example against net-snmp's agent, which serves the walks of real APC PDUs.

use std::fs;
use std::process::Command;

use data_encoding::HEXLOWER;
use serde_json::json;

use crate::sh;
use crate::support::{
    Daemon, Site, assert_contains, assert_lacks, finding, named, reserve_port, text, wait_until,
};

/// Where `install.sh` puts snmpd and the walks.
const SNMP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/lab/snmp");
/// A port is reserved by holding it for UDP on 127.0.0.1, so an agent cannot listen there.
const HOST: &str = "127.0.0.2";
const RPDU2: &str = "1.3.6.1.4.1.318.1.1.26.";
const COMMUNITY: &str = "lab \"community\" #1";

/// Starts an agent on loopback with the rPDU2 tables of this model, and returns its address.
/// `changes` replace some of the values, each by its identifier below rPDU2.
fn agent(site: &Site, model: &str, changes: &[(&str, &str)]) -> (Daemon, String) {
    let mut settings = format!("rocommunity {} 127.0.0.0/8\n", json!(COMMUNITY));
    settings += "createUser monitor SHA lab-auth-phrase AES lab-priv-phrase\nrouser monitor priv\n";
    let walk = fs::read_to_string(format!("{SNMP}/apc-{model}.snmprec")).unwrap();
    for line in walk.lines().filter_map(|line| line.strip_prefix(RPDU2)) {
        let [oid, kind, mut value] = line.splitn(3, '|').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        if let Some((_, changed)) = changes.iter().find(|(changed, _)| *changed == oid) {
            value = changed;
        }
        let typed_value = match kind {
            "2" => format!("integer {value}"),
            "4" => format!("octet_str \"{value}\""),
            "4x" => {
                let bytes = HEXLOWER.decode(value.as_bytes()).unwrap();
                format!("octet_str \"{}\"", String::from_utf8(bytes).unwrap())
            }
            _ => continue,
        };
        settings += &format!("override .{RPDU2}{oid} {typed_value}\n");
    }

    let port = reserve_port();
    let log = format!("{port}.log");
    site.write(&format!("{port}.conf"), settings);
    let mut snmpd = Command::new(format!("{SNMP}/usr/sbin/snmpd"));
    snmpd
        .args(["-f", "-Lf", &log, "-C", "-c", &format!("{port}.conf")])
        .args(["-I", "-smux", &format!("udp:{HOST}:{port}")])
        .env("MIBS", "")
        .env("SNMP_PERSISTENT_DIR", site.path(&format!("{port}.state")))
        .current_dir(site.path(""));
    let daemon = Daemon::start(&mut snmpd);
    wait_until("snmpd", || site.file_contains(&log, "NET-SNMP version"));
    (daemon, format!("{HOST}:{port}"))
}

#[test]
#[ignore = "needs the lab"]
fn the_example_reads_a_real_agent() {
    let site = Site::new();
    site.run("init").expect(0);
    site.write("community", COMMUNITY)
        .write("auth", "lab-auth-phrase")
        .write("priv", "lab-priv-phrase");
    let (_healthy, healthy) = agent(&site, "8641", &[]);
    let (_without_volts, without_volts) = agent(&site, "7902b", &[]);
    // Its second bank carries 19.5 A of 20, and its feed has sagged from 121 V.
    let faults = [("8.3.1.5.2", "195"), ("6.3.1.6.1", "88")];
    let (_faulty, faulty) = agent(&site, "8932", &faults);
    let down = format!("{HOST}:{}", reserve_port());

    let community = json!({"SNMP_COMMUNITY": {"file": "community"}});
    let v3 =
        json!({"SNMP_AUTH_PASSWORD": {"file": "auth"}, "SNMP_PRIV_PASSWORD": {"file": "priv"}});
    let pdu = |name: &str, address: &str, option: &str, secrets, voltage: &str| {
        let command = ["./inventories/readings/snmp-apc-pdu.py", option];
        json!({
            "name": name,
            "role": "pdu",
            "facility": {"voltage": voltage, "circuit_load": "<= 80 %"},
            "readings": {"command": command, "address": address, "secrets": secrets},
        })
    };
    let mut devices = [
        pdu("healthy", &healthy, "--module=1", &community, "187..229 V"),
        pdu("faulty", &faulty, "--user=monitor", &v3, "108..132 V"),
        pdu(
            "unmetered",
            &without_volts,
            "--v1",
            &community,
            "108..132 V",
        ),
        pdu(
            "unchained",
            &healthy,
            "--module=2",
            &community,
            "187..229 V",
        ),
        pdu("down", &down, "--module=1", &community, "187..229 V"),
    ];
    devices[0]["serial"] = "3F3452A52295".into();
    let inventory = json!({"schema": 1, "racks": {"r": {"devices": devices}}});
    site.write("inventory.yaml", inventory.to_string());

    let report = site.json("preflight all", 1);
    assert_eq!(named(&report["devices"], "healthy")["verdict"], "pass");
    for (device, check, status, words) in [
        ("healthy", "identity.serial", "pass", "3F3452A52295"),
        ("healthy", "power.voltage", "pass", "201"),
        ("healthy", "power.load", "pass", ""),
        ("faulty", "power.voltage", "fail", "88"),
        ("faulty", "power.load", "fail", "B2"),
        ("unmetered", "power.load", "pass", ""),
        ("unmetered", "power.voltage", "unknown", ""),
        ("unchained", "reach.bmc", "unknown", "0 rows for PDU 2"),
        ("down", "reach.bmc", "unknown", "Timeout"),
    ] {
        let finding = finding(&report, device, check);
        assert_eq!(text(&finding["status"]), status, "{device}: {finding}");
        assert_contains(&finding.to_string(), words);
    }
    assert_lacks(&site.state(), "-phrase");

    let validate = format!(
        r#"SNMP_COMMUNITY=$(cat community) inventories/readings/snmp-apc-pdu.py {healthy} >apc.json
        /usr/bin/python3 -m jsonschema -i apc.json -i inventories/readings/pdu.json \
            -i inventories/readings/cdu.json schemas/readings.schema.json
        sed s/rated_amps/rated_amp/ apc.json >misspelt.json
        if /usr/bin/python3 -m jsonschema -i misspelt.json schemas/readings.schema.json; then
            exit 1
        fi"#
    );
    sh(&site, &validate);
}

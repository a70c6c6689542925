//! PDUs and CDUs that a command of the site's own reads.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Site, all_problems, assert_contains, assert_lacks, assert_no_problems, fields, file_mode,
    finding, named, text, wait_until,
};

const PDU: &str = include_str!("../../inventories/readings/pdu.json");
const CDU: &str = include_str!("../../inventories/readings/cdu.json");

const LIMITS: &str =
    "{circuit_load: '<= 80 %', coolant_flow: '>= 200 L/min', coolant_supply: 20..45 C}";

/// Writes `site/inventory.yaml`, with one rack of these entries.
fn write_inventory(site: &Site, entries: &[impl AsRef<str>]) {
    let mut inventory = format!("schema: 1\ndefaults: {{facility: {LIMITS}}}\n");
    inventory += "racks:\n  r:\n    devices:\n";
    for entry in entries {
        inventory += &format!("      - {{{}}}\n", entry.as_ref());
    }
    site.write("site/inventory.yaml", inventory);
}

/// An entry whose command is this line of shell. `more` are further keys of `readings`.
fn entry(name: &str, role: &str, line: &str, more: &str) -> String {
    let command = json!(["sh", "-c", line]);
    format!("name: '{name}', role: {role}, readings: {{command: {command}, {more}}}")
}

const PREFLIGHT: &str = "preflight all -i site/inventory.yaml";

/// Whether the process whose id is in this file has ended.
fn has_ended(site: &Site, file: &str) -> bool {
    let status = Path::new("/proc").join(site.read(file).trim()).join("stat");
    fs::read_to_string(status).map_or(true, |status| status.contains(") Z "))
}

#[test]
fn a_command_gets_its_device_and_secrets_and_is_run_only_to_collect() {
    let site = Site::new();
    let script = r#"echo "$1 $2 $BRINGUP_HOST $BRINGUP_PORT $BRINGUP_RACK $3" >"$BRINGUP_DEVICE.ran"
        echo "logging in with $COMMUNITY" >&2
        [ "$COMMUNITY" = 'open "sesame"' ] && cat "$BRINGUP_ROLE.json""#;
    site.write("site/read.sh", script)
        .write("site/pdu.json", PDU)
        .write("site/cdu.json", CDU)
        .write("site/community", "open \"sesame\"\n");
    let readings = "command: [sh, read.sh, '{name}', '{address}', '$(touch {name})'], \
                    secrets: {COMMUNITY: {file: community}}";
    let pdus = format!(
        "name: 'p[1-2]', role: pdu, feed: [A, B], jump: 127.0.0.1:1, \
         readings: {{{readings}, address: '192.0.2.[1-2]:1161'}}"
    );
    let cdu = format!("name: c1, role: cdu, bmc: {{address: 127.0.0.1}}, readings: {{{readings}}}");
    write_inventory(&site, &[pdus, cdu]);

    let report = site.json(PREFLIGHT, 0);
    assert_no_problems(&report);
    assert_eq!(finding(&report, "p1", "power.breakers")["status"], "pass");
    assert_eq!(finding(&report, "c1", "cooling.flow")["status"], "pass");
    let given = "p2 192.0.2.2:1161 192.0.2.2 1161 r $(touch {name})\n";
    assert_eq!(site.read("site/p2.ran"), given);
    assert_contains(&site.read("site/c1.ran"), "c1 127.0.0.1 ");
    assert_contains(&site.state(), "logging in with [redacted]");
    assert_lacks(&site.state(), "sesame");
    let run = site.read(&format!(".bringup/runs/{}/run.json", text(&report["run"])));
    assert_lacks(&run, "read.sh");

    fs::remove_file(site.path("site/p2.ran")).unwrap();
    let again = site.json("report last -i site/inventory.yaml", 0);
    assert_eq!(again["devices"], report["devices"]);
    site.run("inventory lint site/inventory.yaml").expect(0);
    // The simulator stands in, with its faults, and needs no secret.
    fs::remove_file(site.path("site/community")).unwrap();
    let rehearsal = site.json(&format!("{PREFLIGHT} --sim --fault c1:bmc-down"), 3);
    assert_eq!(finding(&rehearsal, "p2", "reach.bmc")["status"], "pass");
    assert_eq!(finding(&rehearsal, "c1", "reach.bmc")["status"], "unknown");
    assert!(!site.path("site/p2.ran").exists());
    site.run(PREFLIGHT).expect(2).expect_stderr("community");
}

#[test]
fn each_fault_in_the_readings_reaches_its_check() {
    let cases = [
        (
            "pdu",
            "/branches/1/breaker",
            json!("tripped"),
            "fail power.breakers",
        ),
        (
            "pdu",
            "/inlets/0/phases/2/volts",
            json!(0),
            "fail power.voltage",
        ),
        ("pdu", "/branches/0/amps", json!(15.9), "fail power.load"),
        ("pdu", "/branches/0/amps", json!(null), "unknown power.load"),
        ("pdu", "/inlets", json!([]), "unknown power.health"),
        ("cdu", "/health", json!("critical"), "fail cooling.health"),
        (
            "cdu",
            "/loops/0/litres_per_minute",
            json!(0),
            "fail cooling.flow",
        ),
        (
            "cdu",
            "/loops/0/return_kpa",
            json!(null),
            "unknown cooling.",
        ),
        (
            "cdu",
            "/pumps/1/state",
            json!("failed"),
            "fail cooling.pumps",
        ),
        ("cdu", "/pumps", json!([]), "unknown cooling.pumps"),
        (
            "cdu",
            "/reservoirs/0/health",
            json!("critical"),
            "fail cooling.reservoir",
        ),
        (
            "cdu",
            "/leak_detectors/0/state",
            json!("leak"),
            "fail cooling.leaks",
        ),
        (
            "cdu",
            "/leak_detectors/0/state",
            json!(null),
            "unknown cooling.leaks",
        ),
        ("cdu", "/leak_detectors", json!([]), "unknown cooling.leaks"),
    ];
    let site = Site::new();
    let mut entries = Vec::new();
    for (index, (role, pointer, value, _)) in cases.iter().enumerate() {
        let example = if *role == "pdu" { PDU } else { CDU };
        let mut document: Value = serde_json::from_str(example).unwrap();
        *document.pointer_mut(pointer).unwrap() = value.clone();
        site.write(&format!("site/u{index}"), document.to_string());
        entries.push(entry(&format!("u{index}"), role, "cat $BRINGUP_DEVICE", ""));
    }
    write_inventory(&site, &entries);
    let problems = all_problems(&site.json(PREFLIGHT, 1)).join("\n");
    for (index, (.., expected)) in cases.iter().enumerate() {
        assert_contains(&problems, &format!("u{index} {expected}"));
    }
}

#[test]
fn a_command_that_gives_no_readings_is_unknown_and_leaves_nothing_running() {
    let site = Site::new();
    site.write("site/pdu.json", PDU);
    let entries = [
        entry(
            "fails",
            "pdu",
            "cat pdu.json; echo no route >&2; exit 7",
            "",
        ),
        entry(
            "hangs",
            "pdu",
            "sleep 60 & echo $! >pid; wait",
            "timeout: 2 s",
        ),
        entry("floods", "pdu", "yes", ""),
        entry("chats", "pdu", "printf '\\033[2Jhello'", ""),
        entry("other", "cdu", "cat pdu.json", ""),
        "name: missing, role: pdu, readings: {command: ./nothing}".into(),
        "name: passive, role: pdu".into(),
    ];
    write_inventory(&site, &entries);
    let report = site.json(PREFLIGHT, 3);
    for (device, reason) in [
        ("fails", "failed with exit status 7: no route"),
        ("hangs", "did not finish in 2 s"),
        ("floods", "printed more than bringup reads"),
        ("chats", "printed no JSON object"),
        ("other", "do not fit the form for a cdu"),
        ("missing", "the readings command cannot be started"),
        ("passive", "no way to read this device"),
    ] {
        let reach = finding(&report, device, "reach.bmc");
        assert_contains(&fields(reach, &["status", "message"]), reason);
        assert_eq!(reach["status"], "unknown");
        assert!(!text(&reach["remedy"]).is_empty());
        assert_eq!(named(&report["devices"], device)["verdict"], "incomplete");
    }
    assert_lacks(&site.run("report last").expect(3).stdout, "\x1b[2J");
    assert_contains(&site.run("report last --format html").stdout, "exit 7");
    wait_until("the command's child to end", || {
        has_ended(&site, "site/pid")
    });

    let hangs = entry("hangs", "pdu", "sleep 60 & echo $! >pid2; wait", "");
    write_inventory(&site, &[hangs]);
    let preflight = site.spawn(PREFLIGHT);
    wait_until("the command", || site.file_contains("site/pid2", "\n"));
    preflight.stop("INT").expect(130);
    wait_until("its child to end", || has_ended(&site, "site/pid2"));
}

#[test]
fn a_command_that_shows_no_flow_stops_the_load_and_refuses_power_on() {
    let site = Site::new();
    let node =
        "{name: n1, baseline: dgx-h100, bmc: {address: 192.0.2.1}, ssh: {address: 192.0.2.2}}";
    site.write(
        "inventory.yaml",
        format!("schema: 1\nsimulator: {{}}\nracks: {{r: {{devices: [{node}]}}}}\n"),
    );
    let _simulator = site.serve("all");
    // The pump fails once the soak has a job on the node.
    let line =
        "if ls .bringup/sim/runs/*/stages/soak/attempt-* >&2; then cat dry; else cat wet; fi";
    let cdu = entry("c1", "cdu", line, "secrets: {PIN: {file: pin}}");
    let served = site.read("served.yaml") + &format!("      - {{{cdu}}}\n");
    let stopped = CDU.replace("380", "0").replace("running", "failed");
    site.write("served.yaml", served)
        .write("pin", "not-printed")
        .write("wet", CDU)
        .write("dry", stopped)
        .write(
            "soak.yaml",
            "schema: 1\nstages: [{name: soak, test: thermal-soak, duration: 2h}]\n",
        );
    site.run("accept n1 -i served.yaml --playbook soak.yaml --yes")
        .expect(1)
        .expect_stderr("pump 1 has failed). Stopping the load on r.");
    site.run("power off n1 -i served.yaml --force --yes")
        .expect(0);
    let refused = site.run("power on n1 -i served.yaml --yes").expect(1);
    assert_contains(&refused.stdout, "c1");
}

#[test]
fn a_mistake_under_readings_names_its_line() {
    let site = Site::new();
    let on_lines = "role: pdu, readings: {command: a, secrets: {\n         A: {env: A},\n         C: hunter2}}";
    write_inventory(&site, &[format!("name: p, {on_lines}")]);
    assert_lacks(&site.run(PREFLIGHT).expect(2).stderr, "hunter2");
    for (keys, reason) in [
        ("readings: {command: [a]}", "only a pdu or a cdu"),
        (
            "role: pdu, readings: {command: a | b}",
            "write it as a list",
        ),
        ("role: pdu, readings: {command: []}", "names no program"),
        (
            "role: pdu, readings: {command: [a, '{address}']}",
            "has no `address`",
        ),
        (
            "role: pdu, readings: {command: a, timeout: 1 h}",
            "at most 300 s",
        ),
        (
            "role: pdu, readings: {command: a, secrets: {C: hunter2}}",
            "where the password is kept",
        ),
        (
            "role: pdu, readings: {command: a, secrets: {a=b: {env: C}}}",
            "environment variable",
        ),
    ] {
        write_inventory(&site, &[format!("name: p, {keys}")]);
        let refused = site.run(PREFLIGHT).expect(2).expect_stderr(reason);
        assert_contains(&refused.stderr, "inventory.yaml:6");
        assert_lacks(&refused.stderr, "hunter2");
    }
}

#[test]
fn init_writes_the_snmp_example_ready_to_run_and_the_schema_of_the_form() {
    let site = Site::new();
    site.run("init").expect(0);
    let script = site.path("inventories/readings/snmp-apc-pdu.py");
    assert_ne!(file_mode(&script) & 0o100, 0);
    let schema = site.read("schemas/readings.schema.json");
    assert_contains(&schema, "litres_per_minute");
}

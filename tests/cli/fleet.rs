//! Behaviour that shows only with many devices.
//!
//! The limit on open files decides how many devices bringup reads at once. These tests lower that
//! limit, so that a small fleet has to wait for its turns.

use std::net::TcpListener;
use std::process::Command;

use crate::snapshot;
use crate::support::{Daemon, Site, assert_contains, items, wait_until};

/// A bringup command with these soft and hard limits on open files.
fn with_files(site: &Site, soft: u32, hard: u32, line: &str) -> Command {
    site.under(&format!("ulimit -Sn {soft}; ulimit -Hn {hard}"), line)
}

#[test]
fn more_dead_devices_than_there_are_turns_are_waited_for_together() {
    let site = Site::new();
    // Every device is this listener, which takes connections and never says anything.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let device = format!(
        "ssh: {{address: '{}', config: none}}",
        listener.local_addr().unwrap()
    );
    let devices: String = (0..150)
        .map(|number| format!("{{name: n{number}, {device}}},"))
        .collect();
    site.write(
        "inventory.yaml",
        format!("schema: 1\nracks: {{r: {{devices: [{devices}]}}}}\n"),
    );
    // These limits allow 111 devices at once.
    let mut preflight = with_files(&site, 64, 1480, "preflight all --timeout 1h");
    let _running = Daemon::start(&mut preflight);
    listener.set_nonblocking(true).unwrap();
    let mut held = Vec::new();
    wait_until("every device to be dialled", || {
        held.extend(listener.incoming().map_while(Result::ok));
        held.len() == 150
    });
}

#[test]
fn a_simulator_short_of_files_shares_a_port_and_many_racks_are_summed_up() {
    let site = Site::new();
    let mut inventory = String::from("schema: 1\nracks:\n");
    for number in 1..=20 {
        let shelf =
            format!("{{name: s{number:02}, role: power-shelf, bmc: {{address: 192.0.2.1}}}}");
        inventory += &format!("  r{number:02}: {{devices: [{shelf}]}}\n");
    }
    site.write("inventory.yaml", inventory);

    let serve = "sim serve -o served.yaml --fault s19:psu-failed --fault s20:bmc-down";
    let _simulator = Daemon::start(&mut with_files(&site, 64, 64, serve));
    wait_until("the simulator to start", || {
        site.path("served.yaml").exists()
    });
    assert_contains(&site.read("served.yaml"), "127.1.0.3:");

    let ran = site
        .run("-i served.yaml preflight all --parallel 4")
        .expect(1);
    snapshot!("many_racks", ran.stdout);
    assert_eq!(items(&site.json("report last", 1)["racks"]).count(), 20);
    site.run("report last --format html")
        .expect(1)
        .expect_stdout("Preflight of 20 racks");
}

#[test]
fn more_hosts_behind_one_slow_bmc_than_there_are_turns_all_get_theirs() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 --latency 600ms --fault a-ps1:bmc-sessions-full");
    let mut inventory = site.read("served.yaml");
    let device = inventory.lines().last().unwrap().to_owned();
    for number in 1..5 {
        inventory += &device.replace("a-ps1", &format!("n{number}"));
        inventory += "\n";
    }
    site.write("shared.yaml", inventory);

    // These limits allow 3 devices at once.
    let mut preflight = with_files(&site, 48, 48, "-i shared.yaml preflight all -o report");
    let running = Daemon::start(&mut preflight);
    running
        .wait_within(std::time::Duration::from_secs(120))
        .expect(3);
    assert_eq!(items(&site.json("report last", 3)["devices"]).count(), 5);
}

//! What only shows with many devices.

use std::net::TcpListener;
use std::process::Command;

use crate::snapshot;
use crate::support::{Daemon, Ran, Site, items, wait_until};

/// In a shell that has these limits on open files.
fn with_files(site: &Site, soft: u32, hard: u32, line: &str) -> Command {
    site.under(&format!("ulimit -Sn {soft}; ulimit -Hn {hard}"), line)
}

#[test]
fn more_dead_devices_than_there_are_turns_are_waited_for_together() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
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
    // That leaves 111 turns.
    let _running = Daemon::start(&mut with_files(
        &site,
        64,
        1480,
        "preflight all --timeout 1h",
    ));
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
    let shelf = |n| {
        format!(
            "  r{n:02}: {{devices: [{{name: s{n:02}, role: power-shelf, bmc: {{address: 192.0.2.1}}}}]}}\n"
        )
    };
    site.write(
        "inventory.yaml",
        format!(
            "schema: 1\nracks:\n{}",
            (1..=20).map(shelf).collect::<String>()
        ),
    );
    let serve = "sim serve -o served.yaml --fault s19:psu-failed --fault s20:bmc-down";
    let _simulator = Daemon::start(&mut with_files(&site, 64, 64, serve));
    wait_until("the simulator to start", || {
        site.path("served.yaml").exists()
    });
    assert!(site.read("served.yaml").contains("127.1.0.3:"));
    snapshot!(
        "many_racks",
        Ran::of(&mut site.command("-i served.yaml preflight all --parallel 4"))
            .expect(1)
            .stdout
    );
    assert_eq!(items(&site.json("report last", 1)["racks"]).count(), 20);
    assert!(
        site.run("report last --format html")
            .expect(1)
            .stdout
            .contains("Preflight of 20 racks")
    );
}

#[test]
fn more_hosts_behind_one_slow_bmc_than_there_are_turns_all_get_theirs() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 --latency 600ms --fault a-ps1:bmc-sessions-full");
    let served = site.read("served.yaml");
    let device = served.lines().last().unwrap();
    site.write(
        "shared.yaml",
        (1..5).fold(served.clone(), |all, n| {
            all + &device.replace("a-ps1", &format!("n{n}")) + "\n"
        }),
    );
    // That leaves 3 turns.
    let running = Daemon::start(&mut with_files(
        &site,
        48,
        48,
        "-i shared.yaml preflight all -o report",
    ));
    running
        .wait_within(std::time::Duration::from_secs(120))
        .expect(3);
}

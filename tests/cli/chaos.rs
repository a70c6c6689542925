//! Read-only commands against a simulator that resets, stalls, cuts off and garbles its replies.
//!
//! It is one short round. `CHAOS_ROUNDS=10` makes 10,000 visits, which want a release build in `BRINGUP_BINARY`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use serde_json::Value;

use crate::faults::{DGX_LACKS, GB200_LACKS, SWITCH_ONLY, compute, faults, is_among};
use crate::support::{Daemon, Site, items, text};

/// Far longer than every stall of a round together.
const HUNG: Duration = Duration::from_secs(900);
const PLATFORMS: [(&str, &str); 2] = [("dgx-h100", DGX_LACKS), ("gb200-nvl72", GB200_LACKS)];

struct Planted {
    platform: &'static str,
    fault: Option<Value>,
}

/// Every second device is sound, and the others take the faults that fail a check in turn.
fn write_fleet(site: &Site, size: usize, seed: usize) -> Vec<Planted> {
    let all = faults(site);
    let mut failing = PLATFORMS.map(|(_, lacks)| {
        let fits = move |name: &str| {
            !is_among(lacks)(name) && !is_among(SWITCH_ONLY)(name) && name != "nvidia-smi-hangs"
        };
        let failing = all
            .iter()
            .filter(move |fault| fault["gives"]["status"] == "fail" && fits(text(&fault["name"])));
        failing.cycle().skip(seed * 7)
    });
    let (mut racks, mut plan, mut fleet) = (
        String::new(),
        String::from("Host,Port,Switch,Switch Port\n"),
        Vec::new(),
    );
    for number in 0..size {
        let platform = PLATFORMS[number / 2 % 2].0;
        let ways = "bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1}";
        let device =
            format!("name: n{number}, serial: S-{number}, baseline: ./{platform}.yaml, {ways}");
        writeln!(racks, "  r{number}: {{devices: [{{{device}}}]}}").unwrap();
        writeln!(plan, "n{number},eno1,tor,swp{}", 100 + number).unwrap();
        fleet.push(Planted {
            platform,
            fault: (number % 2 == 1).then(|| failing[number / 2 % 2].next().unwrap().clone()),
        });
    }
    let named = |(number, it): (usize, &Planted)| {
        Some(format!("'n{number}:{}'", text(&it.fault.as_ref()?["name"])))
    };
    let named = fleet
        .iter()
        .enumerate()
        .filter_map(named)
        .collect::<Vec<_>>()
        .join(", ");
    let limits = "{inlet: 18..27 C, rack_power: '<= 45 kW'}";
    let head = format!(
        "schema: 1\nsimulator: {{faults: [{named}]}}\ncabling: plan.csv\ndefaults: {{facility: {limits}}}"
    );
    site.write("inventory.yaml", format!("{head}\nracks:\n{racks}"))
        .write("plan.csv", plan);
    for (platform, _) in PLATFORMS {
        site.write(&format!("{platform}.yaml"), compute(platform, "").baseline);
    }
    fleet
}

/// What was judged, and how. Whether a device shares a switch with another depends on who else was read.
fn results(device: &Value) -> BTreeSet<String> {
    let own = items(&device["findings"]).filter(|finding| finding["check"] != "cabling.rails");
    own.map(|it| {
        format!(
            "{} {} {}",
            text(&it["check"]),
            text(&it["status"]),
            text(&it["subject"])
        )
    })
    .collect()
}

fn survive(site: &Site, line: &str) -> Value {
    let mut command = site.command(&format!(
        "-i served.yaml {line} --format json -o result.json"
    ));
    let ran = Daemon::logging(&mut command, &site.path("log")).wait_within(HUNG);
    assert!(
        [0, 1, 3].contains(&ran.code) && !site.read("log").contains("panicked"),
        "{line}: {}",
        site.read("log")
    );
    serde_json::from_str(&site.read("result.json")).unwrap()
}

fn round(seed: usize, size: usize, flags: &str, others: &[&str]) {
    let site = Site::new();
    let fleet = write_fleet(&site, size, seed);
    let calm = site.json("preflight n0 n2", 0);
    let simulator = site.serve(&format!("--chaos {seed}"));
    let report = survive(&site, &format!("preflight all {flags}"));
    others
        .iter()
        .for_each(|line| _ = survive(&site, &format!("{line} {flags}")));

    let (mut passed, mut wrong) = (0, Vec::new());
    for (device, Planted { platform, fault }) in items(&report["devices"]).zip(&fleet) {
        let (name, passes) = (text(&device["name"]), device["verdict"] == "pass");
        let sound = &calm["devices"][usize::from(*platform != PLATFORMS[0].0)];
        let rack = items(&report["racks"])
            .find(|rack| rack["name"] == device["rack"])
            .unwrap();
        match fault {
            Some(fault) if rack["verdict"] == "pass" => {
                wrong.push(format!("{name} passes with {}", fault["name"]))
            }
            None if passes && results(device) != results(sound) => {
                let differs: Vec<_> = results(device)
                    .symmetric_difference(&results(sound))
                    .cloned()
                    .collect();
                wrong.push(format!(
                    "{name} passes on other evidence than a sound device has: {differs:?}"
                ));
            }
            _ => passed += usize::from(passes),
        }
    }
    let tally = simulator.tally();
    println!(
        "seed {seed}: {} visits, {passed} of {} sound devices pass; {tally}",
        2 * size,
        size / 2
    );
    assert_eq!(wrong, [""; 0], "seed {seed}");
    assert_eq!(
        (&tally["writes"], &tally["open_sessions"]),
        (&0.into(), &0.into()),
        "seed {seed}"
    );
    assert!(tally["mishaps"].as_u64().unwrap() >= size as u64, "{tally}");
}

#[test]
fn chaos_causes_no_panic_hang_false_pass_open_session_or_write() {
    let Ok(rounds) = std::env::var("CHAOS_ROUNDS") else {
        return round(1, 16, "--timeout 8s", &["power status 'n[0-3]'"]);
    };
    let others = [
        "drift",
        "facts",
        "power status",
        "bios show",
        "firmware list",
    ]
    .map(|it| format!("{it} 'n[0-15]'"));
    for seed in 1..=rounds.parse().unwrap() {
        round(
            seed,
            500,
            "--timeout 3s --parallel 96",
            &others.each_ref().map(String::as_str),
        );
    }
}

#[test]
fn noise_in_the_place_of_any_one_probe_hides_nothing() {
    let site = Site::new();
    write_fleet(&site, 1, 0);
    let calm = site.json("preflight n0 --via ssh", 0);
    let path = format!(
        ".bringup/sim/runs/{}/evidence/n0.ssh.json",
        text(&calm["run"])
    );
    let whole: Value = serde_json::from_str(&site.read(&path)).unwrap();
    for probe in whole["records"].as_object().unwrap().keys() {
        let mut noisy = whole.clone();
        noisy["records"][probe]["stdout"] = "<html>Please wait</html>\n".into();
        let ran = site
            .write(&path, noisy.to_string())
            .run("report last --format json");
        assert!(
            ran.code != 0 || results(&ran.json()["devices"][0]) == results(&calm["devices"][0]),
            "{probe}"
        );
    }
}

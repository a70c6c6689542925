//! The pilot on the simulated sites, clean and with faults.

use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, all_problems, finding, is_problem, items, text};

/// The shipped files, with the soak cut to what the faults need.
pub fn site(inventory: &str) -> Site {
    let site = Site::new();
    site.run("init").expect(0);
    site.write(
        "inventory.yaml",
        site.read(&format!("inventories/{inventory}-pilot.yaml"))
            .replace("catalogue: ", "catalogue: inventories/"),
    );
    site.write(
        "playbooks/pilot.yaml",
        site.read("playbooks/pilot.yaml")
            .replace("duration: 4h", "duration: 20m"),
    );
    site
}

/// Plants each fault on its device, and expects its finding there, on this part, and no other problem.
fn plant(site: &Site, targets: &str, faults: &[(&str, &str, &str)]) -> Value {
    let flags: String = faults
        .iter()
        .map(|(device, fault, _)| format!(" --fault {device}:{fault}"))
        .collect();
    let report = site.json(&format!("accept {targets} --yes --timeout 5m{flags}"), 1);
    let known = site.json("sim faults", 0);
    let expected = faults.iter().map(|(device, fault, part)| {
        let gives = &items(&known["faults"])
            .find(|known| known["name"] == *fault)
            .unwrap()["gives"];
        let own = items(&report["devices"])
            .filter(|listed| listed["name"] == *device)
            .flat_map(|listed| items(&listed["findings"]));
        assert_eq!(
            own.filter(|finding| is_problem(finding))
                .map(|finding| text(&finding["subject"]))
                .collect::<Vec<_>>(),
            [*part],
            "{fault}"
        );
        format!(
            "{device} {} {}",
            text(&gives["status"]),
            text(&gives["check"])
        )
    });
    assert_eq!(all_problems(&report), expected.collect::<Vec<_>>());
    report
}

fn verdicts(list: &Value) -> Vec<&str> {
    items(list).map(|listed| text(&listed["verdict"])).collect()
}

#[test]
fn the_clean_gb200_pilot_passes() {
    let site = Site::new();
    let shown = site
        .run("accept rack-a rack-b --yes --timeout 5m")
        .expect(0)
        .stdout;
    assert_eq!(site.run("report last").expect(0).stdout, shown);
    snapshot!("gb200", shown);
}

#[test]
fn the_clean_dgx_pilot_passes_with_every_shipped_playbook() {
    let site = site("dgx-h100");
    site.write(
        "playbooks/burn-in.yaml",
        site.read("playbooks/burn-in.yaml").replace("24h", "20m"),
    );
    for playbook in ["pilot --yes", "smoke", "burn-in --yes"] {
        assert_eq!(
            all_problems(&site.json(&format!("accept all --playbook {playbook}"), 0)),
            [""; 0]
        );
    }
}

#[test]
fn each_fault_on_a_gb200_rack_is_named() {
    let faults = [
        ("a-n01", "busy", ""),
        ("a-n02", "no-fio", ""),
        ("a-n03", "dcgm-memory", "GPU 3"),
        ("a-n04", "slow-gpu", ""),
        ("a-n05", "wrong-values", ""),
        ("a-n06", "nccl-hangs", ""),
        ("a-n07", "slow-rail", "rail 0"),
        ("a-n08", "slow-rail", "rail 0"),
        ("a-n09", "tcp-fallback", ""),
        ("a-n10", "slow-disk", ""),
        ("a-n11", "tired-disk", ""),
        ("a-n12", "late-throttle", "GPU 3"),
        ("a-n13", "runaway-heat", "GPU 3"),
        ("a-n14", "miscomputes", "GPU 3"),
        ("a-n15", "xid-under-load", "1000:03:00"),
        ("a-n16", "reboots-mid-soak", ""),
        ("a-n17", "flapping-port", "mlx5_0 link_downed"),
    ];
    assert_eq!(
        verdicts(&plant(&site("gb200"), "rack-a", &faults)["devices"])[17],
        "pass"
    );
}

#[test]
fn each_fault_on_the_dgx_site_is_named() {
    let site = site("dgx-h100");
    let faults = [
        ("a-n01", "slow-gpu", ""),
        ("a-n02", "slow-rail", "rail 0"),
        ("a-n03", "late-throttle", "GPU 7"),
        ("b-n01", "tcp-fallback", ""),
        ("b-n04", "slow-disk", ""),
    ];
    plant(&site, "all", &faults);
    snapshot!("dgx_faults", site.run("report last").expect(1).stdout);
    plant(
        &site,
        "all",
        &[
            ("a-n01", "wrong-values", ""),
            ("b-n02", "nccl-hangs", ""),
            ("b-n03", "reboots-mid-soak", ""),
        ],
    );
}

#[test]
fn a_slow_uplink_is_put_down_to_the_path_and_to_no_node() {
    for inventory in ["dgx-h100", "gb200"] {
        let site = site(inventory);
        let pilot = site.read("playbooks/pilot.yaml");
        let groups = &pilot
            [pilot.find("  - name: nccl-rack").unwrap()..pilot.find("  - name: storage").unwrap()];
        site.write("groups.yaml", format!("schema: 1\nstages:\n{groups}"));
        let targets = if inventory == "gb200" { "trays" } else { "all" };
        let report = site.json(
            &format!("accept {targets} --playbook groups.yaml --yes --fault b-n02:slow-uplink"),
            1,
        );
        let problems: Vec<&Value> = items(&report["findings"])
            .filter(|finding| is_problem(finding))
            .collect();
        assert_eq!(
            (problems.len(), text(&problems[0]["subject"])),
            (1, "the path between rack-a and rack-b")
        );
        assert!(
            verdicts(&report["devices"])
                .iter()
                .all(|verdict| *verdict == "pass")
        );
        assert_eq!(verdicts(&report["racks"]), ["fail"; 2]);
    }
}

fn one_stage(site: &Site, stage: &str) {
    site.write(
        "playbooks/pilot.yaml",
        format!("schema: 1\nstages:\n  - {{name: s, {stage}}}\n"),
    );
}

#[test]
fn a_slow_group_is_traced_to_its_node_or_said_to_be_untraceable() {
    let site = site("dgx-h100");
    one_stage(
        &site,
        "test: nccl, scope: rack, limits: {busbw: '>= 340 GB/s'}",
    );
    plant(&site, "all", &[("a-n03", "slow-gpu", "")]);

    let report = site.json("accept rack-a --yes --fault rack-a:slow-rail", 1);
    assert!(text(&report["findings"][0]["message"]).ends_with("cannot be told"));
    assert_eq!(verdicts(&report["devices"]), ["incomplete"; 4]);

    one_stage(
        &site,
        "test: nccl, scope: pairs, limits: {busbw: '>= 440 GB/s'}",
    );
    let report = site.json("accept a-n01 a-n02 --yes --fault a-n01:slow-rail", 1);
    assert_eq!(
        (verdicts(&report["devices"]), all_problems(&report)),
        (vec!["incomplete"; 2], vec!["rack-a fail nccl.busbw".into()])
    );
}

#[test]
fn a_rack_stage_short_of_a_tray_leaves_the_rack_incomplete() {
    let site = site("gb200");
    one_stage(
        &site,
        "test: nccl, scope: rack, limits: {busbw: '>= 750 GB/s'}",
    );
    let report = site.json("accept a-n[01-17] --yes", 3);
    assert_eq!(
        (all_problems(&report), verdicts(&report["devices"])),
        (vec!["rack-a unknown nccl.ranks".into()], vec!["pass"; 17])
    );
}

#[test]
fn a_figure_with_no_limit_or_one_for_other_ranks_is_unknown() {
    let site = site("dgx-h100");
    for stage in [
        "test: nccl",
        "test: nccl, ranks: 4, limits: {busbw: '>= 1 GB/s'}",
        "test: storage-read, path: /raid",
    ] {
        one_stage(&site, stage);
        assert_eq!(all_problems(&site.json("accept a-n01", 3)).len(), 1);
    }
}

#[test]
fn a_leak_or_unreadable_detectors_stop_their_own_rack_alone() {
    let site = site("gb200");
    one_stage(&site, "test: thermal-soak, duration: 20m");
    for (fault, problem, code) in [
        ("a-sw1:leak-mid-soak", "a-sw1 fail", 1),
        ("a-n02:bmc-dies-mid-soak", "a-n02 unknown", 3),
        ("a-n02:leak", "a-n02 fail", 1),
    ] {
        let report = site.json(
            &format!("accept a-n01 a-n02 a-sw1 b-n01 --yes --fault {fault}"),
            code,
        );
        assert_eq!(all_problems(&report), [format!("{problem} soak.leaks")]);
        assert!(
            text(&finding(&report, "a-n01", "soak.duration")["message"])
                .starts_with("the load was stopped")
        );
        assert_eq!(verdicts(&report["racks"])[1], "pass");
        assert_eq!(
            finding(&report, "a-n01", "soak.duration")["observed"] == "0 s",
            fault == "a-n02:leak"
        );
    }
}

#[test]
fn a_stage_can_stop_the_run_and_dcgmproftester_can_be_the_load() {
    let site = site("dgx-h100");
    let stages = "[{name: first, test: dcgm, on_failure: stop}, {name: soak, test: thermal-soak, duration: 20m, load: dcgmproftester}]";
    site.write(
        "playbooks/pilot.yaml",
        format!("schema: 1\nstages: {stages}\n"),
    );
    let report = site.json("accept a-n01 a-n02 --yes --fault a-n01:dcgm-memory", 1);
    assert_eq!(
        (verdicts(&report["devices"]), all_problems(&report).len()),
        (vec!["fail", "incomplete"], 1)
    );
    assert!(
        text(&finding(&site.json("accept a-n01 --yes", 0), "a-n01", "soak.work")["message"])
            .starts_with("dcgmproftester")
    );
}

#[test]
fn no_load_goes_on_a_rack_where_preflight_found_a_leak() {
    let site = site("gb200");
    site.write(
        "playbooks/pilot.yaml",
        "schema: 1\nstages: [{name: look, test: preflight}, {name: s, test: dcgm}]\n",
    );
    let report = site.json("accept a-n01 a-sw1 b-n01 --fault a-sw1:leak", 1);
    assert_eq!(
        finding(&report, "a-n01", "dcgm.diag")["cause"],
        "health.leaks"
    );
    assert_eq!(finding(&report, "b-n01", "dcgm.diag")["status"], "pass");
}

#[test]
fn devices_that_a_soak_will_not_watch_are_named_before_it() {
    let site = site("gb200");
    one_stage(&site, "test: thermal-soak, duration: 20m");
    let asked = site.run("accept rack-a --exclude a-n03").expect(2);
    assert!(
        asked
            .stderr
            .contains("not watched for leaks during the soak: a-n03."),
        "{}",
        asked.stderr
    );
}

/// Runs one stage on two nodes, and returns the problems once the first saved attempt has been edited.
fn problems_after(stage: &str, edit: impl Fn(&mut Value)) -> Vec<String> {
    let site = site("dgx-h100");
    one_stage(&site, stage);
    let run = site.json("accept a-n01 a-n02 --yes", 0);
    let path = format!(
        ".bringup/sim/runs/{}/stages/s/attempt-1.json",
        text(&run["run"])
    );
    let mut attempt: Value = serde_json::from_str(&site.read(&path)).unwrap();
    edit(&mut attempt["outputs"]);
    all_problems(
        &site
            .write(&path, attempt.to_string())
            .run("report last --format json")
            .json(),
    )
}

#[test]
fn a_load_that_idled_or_crashed_at_its_end_does_not_pass() {
    let soak = "test: thermal-soak, duration: 20m";
    let idle_for_a_while = |outputs: &mut Value| {
        let samples = text(&outputs[0]["samples"]);
        outputs[0]["samples"] = samples
            .replacen("util=100", "util=0", samples.lines().count() / 4)
            .into();
    };
    assert!(problems_after(soak, idle_for_a_while).contains(&"a-n01 fail soak.work".into()));
    assert_eq!(
        problems_after(soak, |outputs| outputs[0]["end"]["exited"] = 139.into()),
        ["a-n01 unknown soak.work"]
    );
}

#[test]
fn perftest_does_not_pass_at_another_size_or_with_its_server_rebooted() {
    let rdma = "test: rdma, limits: {bandwidth: '>= 1 Gb/s', latency: '<= 9 us'}";
    let other_size = |outputs: &mut Value| {
        outputs[1]["stdout"] = text(&outputs[1]["stdout"])
            .replace("1048576", "65536")
            .into()
    };
    assert_ne!(problems_after(rdma, other_size), [""; 0]);
    assert_ne!(
        problems_after(rdma, |outputs| outputs[0]["end"] = "rebooted".into()),
        [""; 0]
    );
}

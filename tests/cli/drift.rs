//! Drift on the simulator.

use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, all_problems, finding, items, text};

#[test]
fn an_update_is_meant_and_the_setting_that_it_reset_fails() {
    let site = Site::new();
    site.run("sim plant 'a-n[01-02]:runs=*-1.2' a-n02:flash-resets-bios")
        .expect(0);
    site.run("preflight a-n01 a-n02").expect(1);
    site.run("runs tag last before").expect(0);
    site.run("firmware update a-n01 a-n02 --yes");
    let report = site.json("drift a-n01 a-n02 --since before", 1);
    assert_eq!(all_problems(&report), ["a-n02 fail drift.bios"]);
    assert!(text(&finding(&report, "a-n01", "drift.firmware")["message"]).ends_with("meant it"));
    snapshot!("update", site.run("report last").expect(1).stdout);

    let page = site.run("report before --format html").stdout;
    let (drift, journal) = page
        .split_once("id=\"drift\"")
        .unwrap()
        .1
        .split_once("id=\"journal\"")
        .unwrap();
    assert!(
        drift.contains("SriovSupport")
            && drift.contains("meant it")
            && journal.contains("began firmware update")
    );
    assert!(
        site.run("report last --format html")
            .expect(1)
            .stdout
            .contains("Drifted")
    );

    // With no --since, the last drift run is the one to compare with.
    site.run("drift a-n01 a-n02").expect(0);
    let offline = site.json("drift all --since before --until last", 1);
    assert_eq!(all_problems(&offline), ["a-n02 fail drift.bios"]);
}

#[test]
fn an_untouched_rack_shows_nothing_and_prints_nothing() {
    for inventory in ["gb200", "dgx-h100"] {
        let site = crate::accept::site(inventory);
        assert_eq!(
            finding(&site.json("drift a-n01", 3), "a-n01", "drift.parts")["status"],
            "unknown"
        );
        site.run("preflight rack-a").expect(0);
        let ran = site.run("drift rack-a").expect(0);
        assert_eq!((ran.stdout, ran.stderr), Default::default());
        let report = site.json("report last", 0);
        assert!(all_problems(&report).is_empty());
        for check in [
            "firmware",
            "bios",
            "boot_order",
            "software",
            "parts",
            "links",
            "pcie",
            "counters",
        ] {
            assert_eq!(
                finding(&report, "a-n01", &format!("drift.{check}"))["status"],
                "pass",
                "{check}"
            );
        }
    }
}

#[test]
fn each_kind_of_change_is_named() {
    let site = Site::new();
    let faults = [
        ("old-bmc", "firmware"),
        ("secure-boot", "bios"),
        ("boot-order", "boot_order"),
        ("kernel-upgraded", "software"),
        ("new-gpu", "parts"),
        ("gpu-off-bus", "shape"),
        ("port-slow", "links"),
        ("narrow-nic-link", "pcie"),
        ("ecc-errors", "counters"),
    ];
    site.run("facts 'a-n[01-09]'").expect(0);
    let flags: String = faults
        .iter()
        .zip(1..)
        .map(|((fault, _), n)| format!(" --fault a-n0{n}:{fault}"))
        .collect();
    let mut problems = all_problems(&site.json(&format!("drift 'a-n[01-09]'{flags}"), 1));
    problems.dedup();
    assert_eq!(
        problems,
        Vec::from_iter(
            faults
                .iter()
                .zip(1..)
                .map(|((_, check), n)| format!("a-n0{n} fail drift.{check}"))
        )
    );

    let narrow = site.json(
        "drift 'a-n[01-09]' --until last --only drift.bios,drift.links --skip drift.links",
        1,
    );
    assert_eq!(
        (all_problems(&narrow), &narrow["partial"]),
        (vec!["a-n02 fail drift.bios".into()], &true.into())
    );

    // The way back to the baseline is meant.
    let back = site.json("drift a-n01 a-n04", 0);
    assert_eq!(
        finding(&back, "a-n04", "drift.software")["message"],
        "it brings the device to its baseline"
    );
}

#[test]
fn what_cannot_be_read_is_unknown_and_is_compared_once_it_can() {
    let site = Site::new();
    site.run("preflight a-n01").expect(0);
    let blind = site.json(
        "drift a-n01 --fault a-n01:ssh-down --fault a-n01:old-cuda",
        3,
    );
    assert_eq!(all_problems(&blind), ["a-n01 unknown reach.ssh"]);
    assert_eq!(
        finding(&blind, "a-n01", "drift.software")["status"],
        "unknown"
    );
    assert_eq!(
        all_problems(&site.json("drift a-n01 --fault a-n01:old-cuda", 1)),
        ["a-n01 fail drift.software"]
    );

    let killed = site.json(
        "drift a-n01 --fault a-n01:old-cuda --fault a-n01:boot-order",
        1,
    );
    std::fs::remove_file(site.path(&format!(
        ".bringup/sim/runs/{}/reference.json",
        text(&killed["run"])
    )))
    .unwrap();
    site.run("drift a-n01 --fault a-n01:old-cuda --fault a-n01:boot-order")
        .expect(1);
}

#[test]
fn a_counter_that_can_no_longer_be_read_is_unknown() {
    let site = Site::new();
    site.run("preflight a-n01").expect(0);
    let later = site.json("preflight a-n01", 0);
    let path = format!(
        ".bringup/sim/runs/{}/evidence/a-n01.ssh.json",
        text(&later["run"])
    );
    site.write(
        &path,
        site.read(&path)
            .replacen("link_downed:1", "link_downed:N/A", 1),
    );
    assert_eq!(
        all_problems(&site.json("drift a-n01 --until last", 3)),
        ["a-n01 unknown drift.counters"]
    );
}

#[test]
fn the_odd_one_out_warns_though_nothing_moved() {
    let site = Site::new();
    site.run("sim plant a-n03:old-cuda").expect(0);
    site.run("facts 'a-n[01-04]'").expect(0);
    assert_eq!(
        all_problems(&site.json("drift 'a-n[01-04]'", 0)),
        ["a-n03 warn drift.odd"]
    );
}

#[test]
fn two_acceptance_runs_are_compared_by_their_figures() {
    let site = Site::new();
    site.run("accept a-n01 a-n02 --playbook smoke").expect(0);
    site.run("accept a-n01 a-n02 --playbook smoke --fault a-n02:dcgm-memory")
        .expect(1);
    assert_eq!(
        all_problems(&site.json("drift all --until last", 3)),
        ["a-n02 unknown drift.performance"]
    );
    site.run("accept a-n01 a-n02 --playbook smoke --fault a-n02:slow-gpu")
        .expect(1);
    let report = site.json("drift all --until last", 1);
    assert_eq!(all_problems(&report), ["a-n02 fail drift.performance"]);
    assert_eq!(
        finding(&report, "a-n01", "drift.performance")["status"],
        "pass"
    );
}

#[test]
fn a_replaced_part_voids_its_results_and_only_those_are_repeated() {
    let site = Site::new();
    let devices =
        "{name: 'a-n[01-03]', bmc: {address: '192.0.2.[1-3]'}, ssh: {address: '192.0.2.[4-6]'}}";
    site.write("h100.yaml", "schema: 1\nplatform: dgx-h100\n");
    site.write("inventory.yaml", format!("schema: 1\nsimulator: {{}}\ndefaults: {{baseline: ./h100.yaml}}\nracks: {{rack-a: {{devices: [{devices}]}}}}"));
    let stages = "schema: 1\nstages:\n  - {name: look, test: preflight}
  - {name: node, test: nccl, scope: node, size: 16GiB, limits: {busbw: '>= 100 GB/s'}}
  - {name: rack, test: nccl, scope: rack, size: 16GiB, limits: {busbw: '>= 100 GB/s'}}\n";
    site.write("short.yaml", stages)
        .run("sim plant a-n02:old-log-entry")
        .expect(0);
    let accepted = site.json("accept 'a-n[01-03]' --playbook short.yaml --yes", 0);
    let id = text(&accepted["run"]);
    site.run("waive a-n02 health.event_log --reason Old --approver Lead --expires 1d")
        .expect(0);

    site.run("sim plant a-n02:new-gpu").expect(0);
    let drift = site.json("drift 'a-n[01-03]'", 1);
    assert!(
        text(&finding(&drift, "a-n02", "drift.parts")["remedy"])
            .contains(&format!("runs rerun {id}"))
    );
    let void = site.json(&format!("report {id}"), 3);
    assert_eq!(
        items(&void["devices"])
            .map(|it| text(&it["verdict"]))
            .collect::<Vec<_>>(),
        ["pass", "incomplete", "pass"]
    );
    assert!(
        items(&void["findings"])
            .all(|finding| ["unknown", "skipped"].contains(&text(&finding["status"])))
    );
    let (folder, away) = (
        site.path(&format!(".bringup/sim/runs/{id}")),
        site.path("away"),
    );
    std::fs::rename(&folder, &away).unwrap();
    assert_eq!(site.json("waivers", 0)["waivers"][0]["state"], "void");
    std::fs::rename(away, folder).unwrap();
    site.run(&format!(
        "waive a-n02 identity.replaced --run {id} --reason No --approver Lead --expires 1d"
    ))
    .expect(1);

    site.run("waive a-n02 drift.parts --reason No --approver Lead --expires 1d")
        .expect(1);

    let again = site.json(&format!("runs rerun {id} --yes"), 0);
    let repeated = |stage: &str| {
        let folder = site.path(&format!(
            ".bringup/sim/runs/{}/stages/{stage}",
            text(&again["run"])
        ));
        let attempts = folder.read_dir().unwrap().map(|entry| {
            serde_json::from_slice(&std::fs::read(entry.unwrap().path()).unwrap()).unwrap()
        });
        attempts
            .filter(|it: &Value| it["from_run"].is_null())
            .map(|it| it["trial"]["nodes"].to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [repeated("node"), repeated("rack")],
        [[r#"["a-n02"]"#], [r#"["a-n01","a-n02","a-n03"]"#]]
    );
}

#[test]
fn a_tag_is_not_moved_unasked() {
    let site = Site::new();
    let first = site.json("preflight a-ps1", 0);
    site.run("runs tag last good").expect(0);
    site.run("preflight a-ps1").expect(0);
    site.run("runs tag last good").expect(2);
    site.run("runs tag last last").expect(2);
    assert_eq!(site.json("report good", 0)["run"], first["run"]);
    assert!(
        site.run("drift a-ps1 --since god")
            .expect(2)
            .stderr
            .contains("did you mean `good`?")
    );
    site.run("runs tag last good --overwrite").expect(0);
    assert_ne!(site.json("report good", 0)["run"], first["run"]);
}

#[test]
fn a_part_replaced_while_a_run_is_stopped_voids_that_run_and_no_later_one() {
    let site = Site::new();
    let stages = "schema: 1\nstages: [{name: first, test: dcgm, level: 1}, {name: second, test: dcgm, level: 1}]";
    let stopped = site
        .write("short.yaml", stages)
        .json("accept a-n01 --playbook short.yaml", 0);
    // As a run that was killed leaves it: unfinished, and with nothing noted of its parts.
    let folder = format!(".bringup/sim/runs/{}", text(&stopped["run"]));
    let mut run: Value = serde_json::from_str(&site.read(&format!("{folder}/run.json"))).unwrap();
    run["finished"] = Value::Null;
    site.write(&format!("{folder}/run.json"), run.to_string());
    for gone in [&format!("{folder}/stages/second"), ".bringup/sim/seen"] {
        std::fs::remove_dir_all(site.path(gone)).unwrap();
    }
    site.run("sim plant a-n01:new-gpu").expect(0);
    let resume = format!("runs resume {}", text(&stopped["run"]));
    assert_eq!(
        all_problems(&site.json(&resume, 3)),
        ["a-n01 unknown identity.replaced"]
    );
    site.run("accept a-n01 --playbook short.yaml").expect(0);
    site.write(&format!("{folder}/run.json"), run.to_string())
        .run(&resume)
        .expect(3);
    site.run("report last").expect(0);
}

//! `provision` on the simulator, whose nodes fetch their files from the real boot server.

use serde_json::json;

use crate::snapshot;
use crate::support::booting::{ARMING, UNUSED_SERVER, lone_node, one_node};
use crate::support::{Site, all_problems, items, named, outcomes, text, wait_until};

/// Confirms the install, and keeps the preflight that follows it short.
const QUICK: &str = "--yes --only identity";

/// How many times a device's disk has been erased.
fn erased(site: &Site, device: &str) -> usize {
    items(&site.writes()[device])
        .filter(|write| *write == "disk erased")
        .count()
}

#[test]
fn the_plan_says_that_disks_will_be_erased_and_nothing_happens_without_a_yes() {
    let site = Site::new();
    snapshot!(
        "plan",
        site.run("provision rack-a --dry-run --wave 8")
            .expect(0)
            .stdout
    );
    site.run("provision a-n01").expect(2);
    site.run("provision a-sw1 a-n01 --yes")
        .expect(2)
        .expect_stderr("only compute devices");
    assert_eq!(site.writes(), json!({}));
    assert!(!site.path(".bringup/sim/boot/nodes").exists());
}

#[test]
fn a_rack_is_installed_and_each_stalled_node_says_where_it_stopped() {
    let site = Site::new();
    let faults = "--fault a-n03:no-dhcp --fault a-n04:download-stalls \
                  --fault a-n05:wrong-disk --fault a-n06:boots-old-os";
    snapshot!(
        "stalls",
        site.run(&format!("provision rack-a {QUICK} {faults}"))
            .expect(1)
            .stdout
    );
    assert_eq!(
        ["a-n02", "a-n03", "a-n04", "a-n05"].map(|device| erased(&site, device)),
        [1, 0, 0, 0]
    );
    assert!(
        site.read(".bringup/sim/boot/nodes/a-n03.json")
            .contains("\"is_withdrawn\": true")
    );

    // The same command again takes up only what is left.
    let report = site.json("provision 'a-n[02-05]' --yes --force", 0);
    assert_eq!(
        outcomes(&report),
        "a-n02 unchanged, a-n03 done, a-n04 done, a-n05 done"
    );
    assert_eq!(items(&report["preflight"]["devices"]).count(), 4);
    assert_eq!(report["preflight"]["partial"], false);
    assert_eq!(
        ["a-n02", "a-n03", "a-n04", "a-n05"].map(|device| erased(&site, device)),
        [1; 4]
    );
    let status = site.json("power status 'a-n[02-05]'", 0);
    for name in ["a-n02", "a-n03", "a-n04", "a-n05"] {
        assert!(named(&status["devices"], name)["next_boot"].is_null());
    }
}

#[test]
fn a_first_node_or_a_wave_that_ends_badly_spares_the_rest() {
    let site = Site::new();
    let report = site.json(
        &format!("provision 'a-n[01-03]' {QUICK} --fault a-n01:wrong-disk"),
        1,
    );
    assert_eq!(
        outcomes(&report),
        "a-n01 failed, a-n02 skipped, a-n03 skipped"
    );
    assert_eq!(site.writes().as_object().unwrap().len(), 1);
    let report = site.json(
        &format!("provision 'a-n[02-04]' {QUICK} --wave 1 --fault a-n03:wrong-disk"),
        1,
    );
    assert_eq!(outcomes(&report), "a-n02 done, a-n03 failed, a-n04 skipped");
}

#[test]
fn an_installed_host_that_fails_preflight_is_no_pass() {
    let report = lone_node("image: ubuntu-golden, boot: http").json(
        "provision n1 --yes --only gpu.count --fault n1:gpu-missing",
        1,
    );
    assert_eq!(outcomes(&report), "n1 done");
    assert_eq!(report["verdict"], "fail");
    assert_eq!(all_problems(&report["preflight"]), ["n1 fail gpu.count"]);
    assert!(
        report["devices"][0]["steps"][2]["request"]
            .to_string()
            .contains("UefiHttp")
    );
}

#[test]
fn an_accepted_a_busy_or_a_misplaced_node_is_not_erased() {
    let site = Site::new();
    site.run("accept a-n01 --playbook smoke").expect(0);
    let report = site.json(
        &format!(
            "provision 'a-n[01-03]' {QUICK} --again --fault a-n02:busy --fault a-n03:wrong-serial"
        ),
        1,
    );
    assert_eq!(
        outcomes(&report),
        "a-n01 refused, a-n02 refused, a-n03 refused"
    );
    assert_eq!(site.writes(), json!({}));
    assert!(text(&report["devices"][0]["remedy"]).contains("--even-if-accepted"));

    // An accepted machine is still known under a new name.
    let pilot = include_str!("../../inventories/gb200-pilot.yaml");
    site.write("renamed.yaml", pilot.replace("a-n[01-18]", "gpu[01-18]"));
    let renamed = site.json("-i renamed.yaml provision gpu01 --dry-run", 1);
    assert_eq!(outcomes(&renamed), "gpu01 refused");
    site.run(&format!("provision a-n01 {QUICK} --even-if-accepted"))
        .expect(0);
    assert_eq!(
        outcomes(&site.json(&format!("provision a-n01 {QUICK} --image rhel-9"), 0)),
        "a-n01 done"
    );
    assert_eq!(erased(&site, "a-n01"), 2);
}

#[test]
fn a_host_with_another_serial_is_given_no_leave() {
    let site = lone_node("");
    let report = site.json(
        &format!("provision n1 {QUICK} --fault n1:crossed-cables"),
        1,
    );
    assert!(
        text(&report["devices"][0]["message"]).contains("wrong machine"),
        "{report}"
    );
    assert_eq!(erased(&site, "n1"), 0);
}

/// Waits until the install of `n1` is at `stage`, which is `armed` or `writing`.
fn wait_for_stage(site: &Site, stage: &str) {
    wait_until(stage, || {
        site.file_contains(ARMING, &format!(r#""stage": "{stage}""#))
            && site.file_contains(".bringup/sim/journal/n1.jsonl", r#""reached","step":1"#)
    });
    if stage == "writing" {
        wait_until("the disk to be erased", || {
            site.file_contains(".bringup/sim/machines/n1.json", r#""/nodes/n1""#)
        });
    }
}

#[test]
fn a_run_that_is_killed_or_stopped_is_carried_on_and_erases_once() {
    struct Case {
        signal: &'static str,
        stage: &'static str,
        /// Whether the second run continues the first one's install, and does not begin its own.
        is_resumed: bool,
    }
    let cases = [
        Case {
            signal: "KILL",
            stage: "armed",
            is_resumed: true,
        },
        Case {
            signal: "KILL",
            stage: "writing",
            is_resumed: true,
        },
        Case {
            signal: "INT",
            stage: "writing",
            is_resumed: true,
        },
        Case {
            signal: "INT",
            stage: "armed",
            is_resumed: false,
        },
    ];
    for case in cases {
        let site = lone_node("");
        let running = site.spawn(&format!("provision n1 {QUICK} --latency 100ms"));
        wait_for_stage(&site, case.stage);
        running.stop(case.signal);
        let is_withdrawn = site.read(ARMING).contains("\"is_withdrawn\": true");
        assert_eq!(is_withdrawn, case.signal == "INT");

        // A disk that has been erased once is not erased again because the inventory was edited.
        if case.stage == "writing" {
            one_node(&site, UNUSED_SERVER, "cmdline: [quiet]");
        }
        let report = site.json(&format!("provision n1 {QUICK}"), 0);
        assert_eq!(outcomes(&report), "n1 done");
        let is_resumed = report["devices"][0]["resumes"].is_string();
        assert_eq!(
            is_resumed, case.is_resumed,
            "{} {}",
            case.signal, case.stage
        );
        assert_eq!(erased(&site, "n1"), 1);
        assert!(!site.path(ARMING).exists());
    }
}

#[test]
fn a_missing_or_spoilt_image_stops_a_real_run_before_anything_is_touched() {
    let site = lone_node("image: ubuntu-golden");
    site.edit("inventory.yaml", "simulator: {}\n", "");
    site.edit("inventory.yaml", "192.0.2.11", "127.0.0.1:1");
    site.write("secret", "unused");
    site.run("provision n1 --yes")
        .expect(2)
        .expect_stderr("bringup image build ubuntu-golden --arch x86-64");
    let media = |name: &str| format!("images/media/ubuntu-golden-x86-64/{name}");
    let mut sums = String::new();
    for name in ["kernel", "initrd", "disk.raw.zst"] {
        site.write(&media(name), name);
        sums += &format!("{}  {name}\n", site.sha256(&media(name)));
    }
    site.write(&media("SHA256SUMS"), sums);
    site.write(
        &media("packages.tsv"),
        "nvidia-driver-580-open\t580.65.06-1\n",
    );
    site.run("provision n1 --yes")
        .expect(2)
        .expect_stderr("was not built with");
    site.write(&media("disk.raw.zst"), "other");
    site.run("provision n1 --yes")
        .expect(1)
        .expect_stderr("and not that in SHA256SUMS");
}

#[test]
fn an_image_whose_driver_does_not_load_costs_one_node() {
    let site = Site::new();
    let report = site.json(
        "provision a-n01 a-n02 --yes --only software --fault a-n01:old-driver",
        1,
    );
    assert_eq!(outcomes(&report), "a-n01 done, a-n02 skipped");
    assert_eq!(erased(&site, "a-n02"), 0);
}

#[test]
fn no_way_of_running_it_again_erases_a_node_twice() {
    let site = Site::new();
    let again = format!("provision 'a-n[01-03]' {QUICK} --again --wave 1");
    site.run(&format!("provision 'a-n[01-03]' {QUICK}"))
        .expect(0);
    assert_eq!(
        outcomes(&site.json(&format!("{again} --fault a-n02:wrong-disk"), 1)),
        "a-n01 done, a-n02 failed, a-n03 skipped"
    );
    assert_eq!(
        outcomes(&site.json("provision a-n02 --dry-run", 0)),
        "a-n02 unchanged"
    );
    assert_eq!(
        outcomes(&site.json(&format!("{again} --fault a-n03:boots-old-os"), 1)),
        "a-n01 unchanged, a-n02 done, a-n03 failed"
    );
    assert!(site.json(&again, 1)["devices"][2]["resumes"].is_string());
    assert_eq!(
        ["a-n01", "a-n02", "a-n03"].map(|device| erased(&site, device)),
        [2; 3]
    );
}

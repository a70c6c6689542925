//! `provision` on the simulator, whose nodes fetch their files from the real boot server.

use serde_json::Value;

use crate::snapshot;
use crate::support::booting::{ARMING, one_node};
use crate::support::{Site, all_problems, items, outcomes, text, wait_until};

const QUICK: &str = "--yes --only identity";

fn erased(site: &Site, device: &str) -> usize {
    items(&site.writes()[device])
        .filter(|write| *write == "disk erased")
        .count()
}

fn lone_node(provision: &str) -> Site {
    let site = Site::new();
    one_node(&site, "198.51.100.2:8080", provision);
    site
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
    assert!(
        site.run("provision a-sw1 a-n01 --yes")
            .expect(2)
            .stderr
            .contains("only compute devices")
    );
    assert!(
        site.writes() == serde_json::json!({}) && !site.path(".bringup/sim/boot/nodes").exists()
    );
}

#[test]
fn a_rack_is_installed_and_each_stalled_node_says_where_it_stopped() {
    let site = Site::new();
    let faults = "--fault a-n03:no-dhcp --fault a-n04:download-stalls --fault a-n05:wrong-disk --fault a-n06:boots-old-os";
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
    assert_eq!(
        (
            items(&report["preflight"]["devices"]).count(),
            &report["preflight"]["partial"]
        ),
        (4, &Value::Bool(false))
    );
    assert_eq!(
        ["a-n02", "a-n03", "a-n04", "a-n05"].map(|device| erased(&site, device)),
        [1; 4]
    );
    assert!(
        items(&site.json("power status 'a-n[02-05]'", 0)["devices"])
            .all(|device| device["next_boot"].is_null())
    );
}

#[test]
fn a_first_node_or_a_wave_that_ends_badly_spares_the_rest() {
    let site = Site::new();
    let report = site.json(
        &format!("provision 'a-n[01-03]' {QUICK} --fault a-n01:wrong-disk"),
        1,
    );
    assert_eq!(
        (
            outcomes(&report).as_str(),
            site.writes().as_object().unwrap().len()
        ),
        ("a-n01 failed, a-n02 skipped, a-n03 skipped", 1)
    );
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
    assert_eq!(
        (outcomes(&report).as_str(), text(&report["verdict"])),
        ("n1 done", "fail")
    );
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
        (outcomes(&report).as_str(), site.writes()),
        (
            "a-n01 refused, a-n02 refused, a-n03 refused",
            serde_json::json!({})
        )
    );
    assert!(text(&report["devices"][0]["remedy"]).contains("--even-if-accepted"));
    let pilot =
        include_str!("../../inventories/gb200-pilot.yaml").replace("a-n[01-18]", "gpu[01-18]");
    assert_eq!(
        outcomes(
            &site
                .write("renamed.yaml", pilot)
                .json("-i renamed.yaml provision gpu01 --dry-run", 1)
        ),
        "gpu01 refused"
    );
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

#[test]
fn a_run_that_is_killed_or_stopped_is_carried_on_and_erases_once() {
    for (signal, stage, is_resumed) in [
        ("KILL", "armed", true),
        ("KILL", "writing", true),
        ("INT", "writing", true),
        ("INT", "armed", false),
    ] {
        let site = lone_node("");
        let running = site.spawn(&format!("provision n1 {QUICK} --latency 100ms"));
        let is_there = || {
            std::fs::read_to_string(site.path(ARMING))
                .is_ok_and(|it| it.contains(&format!("\"stage\": \"{stage}\"")))
        };
        wait_until(stage, || {
            is_there()
                && site
                    .read(".bringup/sim/journal/n1.jsonl")
                    .contains("\"reached\",\"step\":1")
        });
        wait_until("the disk to be erased", || {
            stage != "writing"
                || site
                    .read(".bringup/sim/machines/n1.json")
                    .contains("\"/nodes/n1\"")
        });
        running.stop(signal);
        assert_eq!(
            site.read(ARMING).contains("\"is_withdrawn\": true"),
            signal == "INT"
        );
        // What has been erased once is not erased again for an edit.
        one_node(
            &site,
            "198.51.100.2:8080",
            if stage == "writing" {
                "cmdline: [quiet]"
            } else {
                ""
            },
        );
        let report = site.json(&format!("provision n1 {QUICK}"), 0);
        assert_eq!(
            (
                outcomes(&report).as_str(),
                report["devices"][0]["resumes"].is_string()
            ),
            ("n1 done", is_resumed),
            "{signal} {stage}"
        );
        assert_eq!(
            (erased(&site, "n1"), site.path(ARMING).exists()),
            (1, false)
        );
    }
}

#[test]
fn a_missing_or_spoilt_image_stops_a_real_run_before_anything_is_touched() {
    let site = lone_node("image: ubuntu-golden");
    let inventory = site
        .read("inventory.yaml")
        .replace("simulator: {}\n", "")
        .replace("192.0.2.11", "127.0.0.1:1");
    site.write("inventory.yaml", inventory)
        .write("secret", "unused");
    assert!(
        site.run("provision n1 --yes")
            .expect(2)
            .stderr
            .contains("bringup image build ubuntu-golden --arch x86-64")
    );
    let media = |name: &str| format!("images/media/ubuntu-golden-x86-64/{name}");
    let sum = |name| {
        format!(
            "{}  {name}\n",
            site.write(&media(name), name).sha256(&media(name))
        )
    };
    site.write(
        &media("SHA256SUMS"),
        ["kernel", "initrd", "disk.raw.zst"].map(sum).concat(),
    );
    site.write(
        &media("packages.tsv"),
        "nvidia-driver-580-open\t580.65.06-1\n",
    );
    assert!(
        site.run("provision n1 --yes")
            .expect(2)
            .stderr
            .contains("was not built with")
    );
    site.write(&media("disk.raw.zst"), "other");
    assert!(
        site.run("provision n1 --yes")
            .expect(1)
            .stderr
            .contains("and not that in SHA256SUMS")
    );
}

#[test]
fn an_image_whose_driver_does_not_load_costs_one_node() {
    let site = Site::new();
    let report = site.json(
        "provision a-n01 a-n02 --yes --only software --fault a-n01:old-driver",
        1,
    );
    assert_eq!(
        (outcomes(&report).as_str(), erased(&site, "a-n02")),
        ("a-n01 done, a-n02 skipped", 0)
    );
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

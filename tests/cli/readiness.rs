//! The rule for hand-over: a failure stands until the same thing has been tested again and passed.

mod status;

use serde_json::Value;

use crate::support::{Site, assert_contains, column, named, text};

const TERMS: &str = "--reason Known --approver Lead --expires 2999-01-31";

/// Two DGX H100 in one rack.
fn two_servers() -> Site {
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: dgx-h100}
racks:
  r1:
    devices:
      - name: n[1-2]
        serial: S[1-2]
        bmc: {address: '192.0.2.[1-2]'}
        ssh: {address: '198.51.100.[1-2]'}
";
    let site = Site::new();
    site.write("inventory.yaml", inventory);
    site
}

fn exported(site: &Site, device: &str) -> Value {
    let export = site.json(&format!("export slurm {device}"), 0);
    named(&export["devices"], device).clone()
}

#[track_caller]
fn assert_ready(site: &Site, device: &str) {
    assert_eq!(exported(site, device)["reason"], Value::Null);
}

/// Asserts that a device is drained for a reason with `part` in it, and returns its retest.
#[track_caller]
fn assert_drained(site: &Site, device: &str, part: &str) -> String {
    let device = exported(site, device);
    assert_eq!(device["ready"], false);
    assert_contains(text(&device["reason"]), part);
    assert_contains(text(&device["reason"]), text(&device["retest"]));
    text(&device["retest"]).replacen("bringup ", "", 1)
}

fn write_playbook(site: &Site, stages: &str) {
    site.write("p.yaml", format!("schema: 1\nstages: [{stages}]\n"));
}

#[test]
fn what_drift_found_stands_although_its_reference_has_moved_on() {
    let site = two_servers();
    site.run("preflight n1").expect(0);
    let faults = "--fault n1:port-down --fault n1:ecc-errors";
    site.run(&format!("drift n1 {faults}")).expect(1);
    site.run(&format!("drift n1 {faults}")).expect(0);
    assert_drained(&site, "n1", "drift.links, drift.counters");
    site.run("drift n1 --via bmc").expect(0);
    site.run("drift n1 --only drift.firmware").expect(0);
    site.run("preflight n1 --only software").expect(0);
    let retest = assert_drained(&site, "n1", "drift.links, drift.counters");
    site.run(&retest).expect(0);
    assert_ready(&site, "n1");

    site.run("drift n1 --fault n1:ssh-down").expect(3);
    assert_drained(&site, "n1", "reach.ssh");
    site.run("drift n1").expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn lost_hardware_stands_although_the_baseline_does_not_pin_it() {
    let site = two_servers();
    site.write("loose.yaml", "schema: 1\nplatform: dgx-h100\n");
    site.edit("inventory.yaml", "dgx-h100", "./loose.yaml");
    site.run("preflight n1").expect(0);
    site.run("drift n1 --fault n1:threads-missing").expect(1);
    site.run("preflight n1 --fault n1:threads-missing")
        .expect(0);
    let retest = assert_drained(&site, "n1", "drift.shape");
    site.run(&retest).expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn only_the_site_s_own_baseline_can_retire_a_check() {
    let site = two_servers();
    site.write("empty.yaml", "schema: 1\nplatform: dgx-h100\n");
    site.run("sim plant n1:kernel-upgraded").expect(0);
    site.run("preflight n1").expect(1);
    site.run("preflight n1 --baseline empty.yaml").expect(0);
    assert_drained(&site, "n1", "software.kernel");
    site.edit("inventory.yaml", "dgx-h100", "./empty.yaml");
    site.run("preflight n1").expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn a_stage_that_does_less_clears_no_failure() {
    let site = two_servers();
    let stages = "{name: first, test: preflight}, {name: diag, test: dcgm, level: 3}";
    write_playbook(&site, stages);
    site.run("accept n1 --playbook p.yaml --yes --fault n1:dcgm-memory")
        .expect(1);
    for less in ["level: 3, skip: true", "level: 1"] {
        write_playbook(&site, &stages.replace("level: 3", less));
        site.run("accept n1 --playbook p.yaml --yes").expect(0);
        assert_drained(&site, "n1", "dcgm.diag");
    }
    write_playbook(&site, "{name: longer, test: dcgm, level: 4}");
    site.run("accept n1 --playbook p.yaml --yes").expect(0);
    assert_ready(&site, "n1");
    assert_eq!(exported(&site, "n1")["is_accepted"], true);
}

#[test]
fn a_new_part_and_a_smoke_run_leave_a_failed_test_standing() {
    let site = two_servers();
    let rdma = "{name: rails, test: rdma, limits: {bandwidth: '>= 380 Gb/s', latency: '<= 5 us'}}";
    write_playbook(&site, &format!("{{name: first, test: preflight}}, {rdma}"));
    site.run("accept all --playbook p.yaml --yes --fault n1:slow-rail")
        .expect(1);
    site.run("sim plant n1:new-gpu").expect(0);
    site.run("accept n1 --playbook smoke --yes").expect(0);
    let retest = assert_drained(&site, "n1", "rdma.bandwidth");
    assert_eq!(exported(&site, "n1")["is_accepted"], false);
    site.run(&format!("{retest} --yes")).expect(0);
    assert_ready(&site, "n1");
    assert_ready(&site, "n2");
}

#[test]
fn a_rerun_s_old_pass_does_not_answer_for_a_newer_failure() {
    let site = two_servers();
    write_playbook(
        &site,
        "{name: first, test: preflight}, {name: diag, test: dcgm}",
    );
    let accept = "accept n1 --playbook p.yaml --yes";
    let passed = site.json(accept, 0);
    site.run(&format!("{accept} --fault n1:dcgm-memory"))
        .expect(1);
    site.run(&format!("runs rerun {} --yes", text(&passed["run"])))
        .expect(0);
    assert_drained(&site, "n1", "dcgm.diag");
}

#[test]
fn a_fault_that_showed_after_a_load_takes_the_load_again() {
    let site = two_servers();
    write_playbook(
        &site,
        "{name: before, test: preflight}, {name: diag, test: dcgm}, {name: after, test: preflight}",
    );
    let run = site.json("accept n1 --playbook p.yaml --yes", 0);
    let folder = crate::support::run_folder(&run);
    let evidence = format!("{folder}/stages/after/evidence/n1.bmc.json");
    site.edit(&evidence, "\"S1\"", "\"S9\"");
    site.run("preflight n1").expect(0);
    let retest = assert_drained(&site, "n1", "identity.serial");
    let rerun = site.json(&format!("{retest} --yes"), 0);
    let attempt = format!(
        "{}/stages/diag/attempt-1.json",
        crate::support::run_folder(&rerun)
    );
    assert_eq!(site.read_json(&attempt)["from_run"], Value::Null);
    assert_ready(&site, "n1");
}

#[test]
fn a_tray_is_not_ready_beside_a_leaking_or_broken_switch_tray() {
    let site = Site::new();
    site.run("preflight a-n01 b-n01").expect(0);
    site.run("preflight a-sw1 --fault a-sw1:old-nvos").expect(1);
    assert_ready(&site, "a-n01");
    site.run("preflight a-sw1 --fault a-sw1:leak").expect(1);
    site.run("preflight a-sw1 --fault a-sw1:bmc-down").expect(3);
    site.run("preflight a-n01").expect(0);
    let retest = assert_drained(&site, "a-n01", "health.leaks on a-sw1");
    assert_ready(&site, "b-n01");
    site.run(&retest).expect(0);
    assert_ready(&site, "a-n01");

    site.run("preflight a-sw2 --fault a-sw2:switch-unhealthy")
        .expect(1);
    assert_drained(&site, "a-n01", "health.nvos on a-sw2");
    site.run(&format!("waive a-sw2 health.nvos {TERMS}"))
        .expect(0);
    assert_ready(&site, "a-n01");
}

#[test]
fn a_leak_under_load_stands_until_the_rack_has_had_that_load_again() {
    let site = Site::new();
    write_playbook(&site, "{name: diag, test: dcgm}");
    site.run("preflight a-n01 a-n02").expect(0);
    let accept = "accept a-n01 a-sw1 --playbook p.yaml --yes";
    site.run(&format!("{accept} --fault a-sw1:leak")).expect(1);
    assert_drained(&site, "a-n02", "on a-sw1");
    site.run(accept);
    assert_ready(&site, "a-n01");
    assert_ready(&site, "a-n02");
}

#[test]
fn a_reinstalled_node_is_no_longer_accepted() {
    let site = Site::new();
    write_playbook(
        &site,
        "{name: first, test: preflight}, {name: diag, test: dcgm}",
    );
    let accept = "accept a-n01 --playbook p.yaml --yes";
    site.run(accept).expect(0);
    assert_eq!(exported(&site, "a-n01")["is_accepted"], true);
    let installed = site.run("provision a-n01 --yes --even-if-accepted");
    installed.expect(0);
    assert_ready(&site, "a-n01");
    assert_eq!(exported(&site, "a-n01")["is_accepted"], false);
    for (format, mark) in [
        ("slurm", "not accepted: a-n01"),
        ("kubernetes", "bringup/accepted=false"),
        ("ansible", "bringup_accepted: false"),
        (
            "prometheus",
            "bringup_accepted{node=\"a-n01\",rack=\"rack-a\",role=\"compute\"} 0",
        ),
    ] {
        site.run(&format!("export {format} a-n01"))
            .expect_stdout(mark)
            .expect_stderr("reinstalled");
    }

    // An install ends with a preflight, and is not ready without it.
    let runs = site.json("runs show last", 0);
    std::fs::remove_dir_all(site.path(text(&runs["folder"]))).unwrap();
    assert_drained(&site, "a-n01", "no preflight since provision");
    site.run(accept).expect(0);
    assert_eq!(exported(&site, "a-n01")["is_accepted"], true);
}

#[test]
fn a_rerun_keeps_nothing_from_before_an_install() {
    let site = Site::new();
    write_playbook(&site, "{name: diag, test: dcgm}");
    let first = site.json("accept a-n01 --playbook p.yaml --yes", 0);
    site.run("provision a-n01 --yes --even-if-accepted")
        .expect(0);
    site.run(&format!("runs rerun {} --yes", text(&first["run"])))
        .expect(0)
        .expect_stderr("has been installed since: a-n01");
    assert_eq!(exported(&site, "a-n01")["is_accepted"], true);
}

#[test]
fn a_new_part_inherits_no_preflight() {
    let site = two_servers();
    site.run("preflight n1").expect(0);
    site.run("sim plant n1:new-gpu").expect(0);
    site.run("facts n1").expect(0);
    let retest = assert_drained(&site, "n1", "was replaced");
    site.run(&retest).expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn a_fault_of_a_group_takes_the_nodes_that_are_left_in_the_inventory() {
    let site = two_servers();
    site.edit("inventory.yaml", "[1-2]", "[1-3]");
    write_playbook(
        &site,
        "{name: first, test: preflight}, \
         {name: rack, test: nccl, scope: rack, limits: {busbw: '>= 300 GB/s'}}",
    );
    site.run("accept all --playbook p.yaml --yes --fault n1:tcp-fallback")
        .expect(1);
    site.run("accept n1 n2 --playbook p.yaml --yes").expect(3);
    assert_drained(&site, "n1", "nccl.transport");

    site.edit("inventory.yaml", "[1-3]", "[1-2]");
    let retest = assert_drained(&site, "n1", "bringup accept r1");
    site.run(&format!("{retest} --yes")).expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn the_retest_runs_although_a_machine_of_the_run_has_gone() {
    for (before, after, command) in [
        ("[1-2]", "[1-1]", "bringup accept r1 --playbook p.yaml"),
        ("S[1-2]", "T[1-2]", "bringup runs rerun"),
    ] {
        let site = two_servers();
        write_playbook(
            &site,
            "{name: first, test: preflight}, {name: diag, test: dcgm}",
        );
        site.run("accept all --playbook p.yaml --yes --fault n1:dcgm-memory")
            .expect(1);
        site.edit("inventory.yaml", before, after);
        let retest = assert_drained(&site, "n1", command);
        site.run(&format!("{retest} --yes")).expect(0);
        assert_ready(&site, "n1");
    }
}

#[test]
fn a_preflight_clears_only_the_first_stage_of_an_acceptance() {
    let site = two_servers();
    write_playbook(
        &site,
        "{name: first, test: preflight}, {name: diag, test: dcgm}",
    );
    site.run("accept all --playbook p.yaml --yes --fault n1:old-bmc")
        .expect(1);
    assert_drained(&site, "n1", "firmware.bmc");
    site.run("preflight n1").expect(0);
    // It dropped out of the run, and so still owes the test.
    assert_eq!(
        column(&exported(&site, "n1")["blockers"], "check"),
        ["dcgm.diag"]
    );
}

#[test]
fn a_node_that_moves_is_tested_again_but_a_renamed_rack_is_not() {
    let site = two_servers();
    write_playbook(
        &site,
        "{name: first, test: preflight}, {name: diag, test: dcgm}",
    );
    site.run("accept all --playbook p.yaml --yes").expect(0);
    let tested = site.read("inventory.yaml");
    site.edit("inventory.yaml", "r1", "row1");
    assert_ready(&site, "n2");

    let (head, rack) = tested.split_once("  r1:\n").unwrap();
    let only = |number: &str| rack.replace("[1-2]", number);
    let moved = format!("{head}  r1:\n{}  r2:\n{}", only("1"), only("2"));
    site.write("inventory.yaml", moved);
    assert_ready(&site, "n1");
    let retest = assert_drained(&site, "n2", "it was in another rack");
    site.run(&format!("{retest} --yes")).expect(0);
    assert_ready(&site, "n2");
}

#[test]
fn a_test_of_fewer_rails_clears_no_failure_of_another() {
    let site = two_servers();
    let rdma = "{name: rails, test: rdma, limits: {bandwidth: '>= 380 Gb/s', latency: '<= 5 us'}}";
    write_playbook(&site, rdma);
    site.run("preflight all").expect(0);
    let set_rails = |ports: &str| {
        let baseline = format!("schema: 1\nplatform: dgx-h100\nnetwork: {{ports: {{{ports}}}}}\n");
        site.write("rails.yaml", baseline);
    };
    site.edit("inventory.yaml", "dgx-h100", "./rails.yaml");
    let accept = "accept all --playbook p.yaml --yes";
    set_rails("mlx5_0: rail 0");
    site.run(&format!("{accept} --fault n1:slow-rail"))
        .expect(1);
    set_rails("mlx5_3: rail 1");
    site.run(accept).expect(0);
    assert_drained(&site, "n1", "rdma.bandwidth");
    set_rails("mlx5_0: rail 0");
    site.run(accept).expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn slow_nodes_do_not_clear_each_other() {
    let site = two_servers();
    site.edit("inventory.yaml", "1-2", "1-4");
    let stream = "{name: s, test: host-stress, loads: [stream], limits: {of_median: '>= 90 %'}}";
    write_playbook(&site, stream);
    site.run("preflight all").expect(0);
    let slow = "--playbook p.yaml --fault n[1-2]:slow-memory";
    site.run(&format!("accept all {slow}")).expect(1);
    site.run(&format!("accept n1 n2 {slow}")).expect(0);
    let retest = assert_drained(&site, "n1", "stress.stream");
    site.run(&retest).expect(0);
    assert_ready(&site, "n1");
}

#[test]
fn a_slow_node_does_not_clear_itself_when_its_peers_failed_another_stage() {
    let site = two_servers();
    let gemm = "{name: g, test: gemm, limits: {of_median: '>= 90 %'}}";
    let stream = "{name: s, test: host-stress, loads: [stream], limits: {of_median: '>= 90 %', triad: '>= 1 GB/s'}}";
    write_playbook(&site, &format!("{stream}, {gemm}"));
    site.run("preflight all").expect(0);
    let slow = "--playbook p.yaml --fault n1:slow-memory";
    site.run(&format!("accept all {slow} --fault n2:fading-gpu"))
        .expect(1);
    site.run(&format!("accept n1 {slow}")).expect(0);
    assert_drained(&site, "n1", "stress.stream");
}

#[test]
fn a_fault_of_the_whole_rack_drains_nodes_that_were_not_in_the_run() {
    let site = Site::new();
    site.run("preflight a-n01 b-n01").expect(0);
    let shelves = "preflight a-ps[1-8]";
    site.run(&format!("{shelves} --fault a-ps1:rack-overload"))
        .expect(1);
    site.run("preflight a-n01 a-ps1").expect(0);
    assert_drained(&site, "a-n01", "facility.rack_power");
    assert_ready(&site, "b-n01");
    site.run(shelves).expect(0);
    assert_ready(&site, "a-n01");
}

#[test]
fn a_counter_that_vanished_stands_until_it_is_seen_again() {
    let site = two_servers();
    site.run("preflight n1").expect(0);
    let drift = site.json("drift n1", 0);
    // Give the reference a counter that the node does not have.
    let folder = crate::support::run_folder(&drift);
    let reference = format!("{folder}/reference/n1.json");
    let edited =
        site.gunzip(&reference)
            .read(&reference)
            .replacen("link_downed\"", "link_gone\"", 1);
    site.write(&reference, edited);
    let report = site.run("report last --format json").expect(3).stdout;
    site.write(&format!("{folder}/report.json"), report);
    std::fs::remove_file(site.path(&format!("{folder}/verdict.json"))).unwrap();

    site.run("drift n1").expect(0);
    let retest = assert_drained(&site, "n1", "drift.counters");
    site.run(&retest).expect(0);
    assert_ready(&site, "n1");
}

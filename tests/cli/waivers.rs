//! Waivers, and the punch list's owners.

use crate::snapshot;
use crate::support::{Site, all_problems, finding, text};

/// The flags that every waiver needs.
const TERMS: &str =
    "--reason 'Booked for the next window' --approver 'Site lead' --expires 2999-01-31";

/// Edits the saved file of the site's only waiver.
fn edit_the_waiver(site: &Site, from: &str, to: &str) {
    let mut files = site.path(".bringup/sim/waivers").read_dir().unwrap();
    let path = files.next().unwrap().unwrap().path();
    site.edit(path.to_str().unwrap(), from, to);
}

#[test]
fn a_waiver_holds_for_one_machine_one_value_and_a_time() {
    let site = Site::new();
    site.run("sim plant 'a-n[01-02]:old-cuda'").expect(0);
    site.run("preflight a-n01 a-n02").expect(1);
    site.run(&format!("waive a-n01 software.cuda {TERMS}"))
        .expect(0);
    let action = "--action 'Asked for the package' --by Night --at 2026-01-05T14:30Z";
    assert_eq!(
        site.json(
            &format!("note a-n02 software.cuda --owner Imaging {action}"),
            0
        )["simulated"],
        true
    );
    snapshot!("shown", site.run("report last").expect(1).stdout);

    let waived = site.json("preflight a-n01", 0);
    assert_eq!(all_problems(&waived), ["a-n01 waived software.cuda"]);
    let observed = text(&finding(&waived, "a-n01", "software.cuda")["observed"]);
    // The waiver is made to be for another machine, for another value, and expired, in turn.
    for (from, to) in [
        ("SIMA-N01", "SIMA-N99"),
        (observed, "0.1"),
        ("2999-", "2001-"),
    ] {
        edit_the_waiver(&site, from, to);
        assert_eq!(
            all_problems(&site.json("report last", 1)),
            ["a-n01 fail software.cuda"],
            "{to}"
        );
        edit_the_waiver(&site, &format!("\"{to}"), &format!("\"{from}"));
        site.run("report last").expect(0);
    }
    site.run("waive a-n01 software.cuda --revoke").expect(0);
    site.run("report last")
        .expect(1)
        .expect_stdout("is revoked");
}

#[test]
fn a_leak_cannot_be_waived_and_a_waiver_hides_nothing_else() {
    let site = Site::new();
    let faults = "--fault a-n01:leak --fault a-n02:leak-unreadable --fault a-n03:ssh-down";
    site.run(&format!("preflight 'a-n[01-03]' {faults}"))
        .expect(1);
    for device in ["a-n01", "a-n02"] {
        site.run(&format!("waive {device} health.leaks {TERMS}"))
            .expect(1)
            .expect_stderr("cannot be waived");
    }
    let mistakes = [
        "a-n03 software.driver",
        "a-n01 software.driver",
        "a-n01 software.drivr",
        "a-n09 gpu.count",
    ];
    let refusals = mistakes.map(|what| site.run(&format!("waive {what} {TERMS}")).expect(2).stderr);
    snapshot!("refusals", refusals.concat());
    site.run("waive a-n03 reach.ssh --reason Away --approver Lead --expires 2001-01-01")
        .expect(2);
    assert_eq!(site.json("waivers", 0)["waivers"], serde_json::json!([]));

    site.run(&format!("waive a-n03 reach.ssh {TERMS}"))
        .expect(0);
    site.run("preflight a-n03 --fault a-n03:ssh-down").expect(3);
}

#[test]
fn a_waived_node_owes_the_stages_that_it_missed_and_then_takes_part() {
    let site = Site::new();
    site.run("sim plant a-n01:old-cuda").expect(0);
    site.run("accept a-n01 a-n02 --playbook smoke").expect(1);
    site.run(&format!("waive a-n01 software.cuda {TERMS}"))
        .expect(0);
    assert_eq!(
        all_problems(&site.json("report last", 3)),
        ["a-n01 waived software.cuda", "a-n01 unknown dcgm.diag"]
    );
    assert_eq!(
        finding(&site.json("runs rerun last", 0), "a-n01", "nccl.busbw")["status"],
        "pass"
    );
    assert!(
        site.run("report last --format markdown")
            .stdout
            .starts_with("# Tests of rack-a: Passed smoke only, with waivers")
    );
}

#[test]
fn a_waived_figure_is_carried_over_and_a_waived_crash_is_not() {
    let site = Site::new();
    site.run("sim plant a-n01:slow-gpu").expect(0);
    site.run("accept a-n01 --playbook smoke").expect(1);
    site.run(&format!("waive a-n01 nccl.busbw {TERMS}"))
        .expect(0);
    assert_eq!(
        all_problems(&site.json("runs rerun last", 0)),
        ["a-n01 waived nccl.busbw"]
    );

    let hangs = "accept a-n02 --playbook smoke --fault a-n02:nccl-hangs";
    let first_exit_code = site.run(hangs).code;
    assert_ne!(first_exit_code, 0);
    site.run(&format!("waive a-n02 nccl.busbw {TERMS}"))
        .expect(0)
        .expect_stdout("alone");
    site.run("report last").expect(0);
    site.run(hangs).expect(first_exit_code);
}

/// A site whose baseline has one command of its own.
fn site_with_command(name: &str) -> Site {
    let site = Site::new();
    let baseline = format!("schema: 1\ncommands: {{{name}: {{run: first-command}}}}\n");
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: ./pins.yaml}
racks: {r1: {devices: [{name: n1, serial: S1, ssh: {address: 192.0.2.1}}]}}
";
    site.write("pins.yaml", baseline)
        .write("inventory.yaml", inventory);
    site
}

#[test]
fn a_site_s_own_check_for_leaks_cannot_be_waived() {
    let site = site_with_command("coolant-leak");
    site.run("preflight n1 --fault n1:command-fails").expect(1);
    let refusal = site
        .run(&format!("waive n1 software.commands {TERMS}"))
        .expect(1);
    assert!(
        refusal.stderr.contains("cannot be waived"),
        "{}",
        refusal.stderr
    );
    site.run("report last").expect(1);
}

#[test]
fn a_waiver_with_no_value_outlasts_a_rewording_but_not_another_baseline() {
    let site = site_with_command("memlock");
    let run = site.json("preflight n1", 0);
    let path = format!(
        ".bringup/sim/runs/{}/evidence/n1.ssh.json",
        text(&run["run"])
    );
    let mut evidence = site.read_json(&path);
    for record in evidence["records"].as_object_mut().unwrap().values_mut() {
        if record["command"] == "first-command" {
            record["end"] = serde_json::json!({"timed_out": {"seconds": 30}});
        }
    }
    site.write(&path, evidence.to_string());
    let granted = site.json(&format!("waive n1 software.commands {TERMS}"), 0);
    assert!(granted["waivers"][0]["observed"].is_null());

    edit_the_waiver(
        &site,
        text(&granted["waivers"][0]["message"]),
        "in older words",
    );
    assert_eq!(
        all_problems(&site.json("report last", 0)),
        ["n1 waived software.commands"]
    );

    // Under this baseline the finding is that the command never ran, which nobody has waived.
    site.write(
        "other.yaml",
        "schema: 1\ncommands: {memlock: {run: second-command}}\n",
    );
    let rejudged = site.json("report last --baseline other.yaml", 3);
    assert_eq!(all_problems(&rejudged), ["n1 unknown software.commands"]);
}

#[test]
fn the_waiver_of_a_summary_covers_no_new_cause() {
    let site = Site::new();
    site.run("sim plant a-n01:system-critical").expect(0);
    site.run("preflight a-n01 --via bmc").expect(1);
    site.run(&format!("waive a-n01 health.system {TERMS}"))
        .expect(0);
    let system_status = |flags: &str| {
        let ran = site.run(&format!("preflight a-n01 --via bmc --format json {flags}"));
        text(&finding(&ran.json(), "a-n01", "health.system")["status"]).to_owned()
    };
    for is_of_release_1 in [false, true] {
        if is_of_release_1 {
            edit_the_waiver(&site, "\"underlying\"", "\"ignored\"");
        }
        assert_eq!(system_status(""), "waived");
        assert_eq!(system_status("--fault a-n01:old-log-entry"), "fail");
        assert_eq!(system_status("--fault a-n01:dimm-failed"), "unknown");
    }
}

#[test]
fn the_same_count_of_errors_in_another_boot_is_not_waived() {
    let site = Site::new();
    site.run("sim plant a-n01:ecc-errors").expect(0);
    site.run("preflight a-n01 --via ssh").expect(1);
    site.run(&format!("waive a-n01 gpu.ecc {TERMS}")).expect(0);
    site.run("preflight a-n01 --via ssh").expect(0);
    site.run("power cycle a-n01 --yes").expect(0);
    site.run("preflight a-n01 --via ssh")
        .expect(1)
        .expect_stdout("another cause");
}

#[test]
fn a_tally_of_the_kernel_log_is_waived_for_one_boot() {
    let site = Site::new();
    let preflight = "preflight a-n01 --via ssh --fault a-n01:dimm-error-logged";
    // Runs a preflight whose log has the planted line twice.
    let log_it_twice = || {
        let report = site.run(&format!("{preflight} --format json")).json();
        let path = format!(
            "{}/evidence/a-n01.ssh.json",
            crate::support::run_folder(&report)
        );
        let mut evidence = site.read_json(&path);
        for record in evidence["records"].as_object_mut().unwrap().values_mut() {
            let output = record["stdout"].as_str().unwrap_or_default();
            if let Some(line) = output.lines().find(|line| line.contains("EDAC")) {
                let again = format!("{line}\n{line}");
                record["stdout"] = output.replacen(line, &again, 1).into();
            }
        }
        site.write(&path, evidence.to_string());
    };
    log_it_twice();
    site.run(&format!("waive a-n01 host.kernel_log {TERMS}"))
        .expect(0);
    site.run("report last").expect(0);
    site.run("power cycle a-n01 --yes").expect(0);
    log_it_twice();
    site.run("report last")
        .expect(1)
        .expect_stdout("another cause");
}

#[test]
fn a_count_of_parts_is_not_waived_when_another_part_is_missing() {
    let site = Site::new();
    let preflight = "preflight a-n01 --via ssh --fault a-n01:gpu-missing --format json";
    let count_status = |report: serde_json::Value| {
        text(&finding(&report, "a-n01", "gpu.count")["status"]).to_owned()
    };
    site.run(preflight).expect(1);
    site.run(&format!("waive a-n01 gpu.count {TERMS}"))
        .expect(0);
    assert_eq!(count_status(site.run(preflight).json()), "waived");
    edit_the_waiver(
        &site,
        "\"conditions\": [",
        "\"conditions\": [\"other GPUs\"], \"was\": [",
    );
    assert_eq!(count_status(site.run(preflight).json()), "fail");
}

#[test]
fn the_waiver_of_one_dcgm_test_s_bare_failure_covers_no_other_test() {
    let site = Site::new();
    site.write("p.yaml", "schema: 1\nstages: [{name: diag, test: dcgm}]\n");
    let report = site.json(
        "accept a-n01 --playbook p.yaml --yes --fault a-n01:dcgm-memory",
        1,
    );
    let path = format!(
        "{}/stages/diag/attempt-1.json",
        crate::support::run_folder(&report)
    );
    site.edit(&path, "warnings", "other");
    let granted = site.json(&format!("waive a-n01 dcgm.diag {TERMS}"), 0);
    assert_eq!(granted["waivers"][0]["observed"], "Fail");
    site.run("report last").expect(0);
    site.edit(&path, "memory", "diagnostic");
    site.run("report last").expect(1);
}

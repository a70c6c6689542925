//! The toolkit on simulated nodes: checking it, pushing it, and testing from it.

use serde_json::{Value, json};

use crate::snapshot;
use crate::support::{
    Site, all_problems, assert_contains, finding, items, outcomes, run_folder, text,
};

const PLAYBOOK: &str = "\
schema: 1
stages:
  - {name: nccl, test: nccl, scope: node, limits: {busbw: '>= 300 GB/s'}}
  - {name: storage, test: storage-read, path: /raid, limits: {read: '>= 1 GB/s'}}
";
const ACCEPT: &str = "accept all --playbook own";
const CHECK: &str = "toolkit check all --playbook own";
const PUSH: &str = "toolkit push all --yes";

/// A site of two nodes, whose inventory names a toolkit in `file`.
fn site_with(file: &str) -> Site {
    let site = Site::new();
    site.write(file, "programs\n".repeat(100_000));
    site.write("playbooks/own.yaml", PLAYBOOK);
    site.write("baseline.yaml", "schema: 1\nplatform: dgx-h100\n");
    let inventory = format!(
        "\
schema: 1
simulator: {{}}
toolkit:
  x86-64: {{file: {file}, sha256: {}}}
racks:
  r:
    devices:
      - {{name: 'n[1-2]', baseline: ./baseline.yaml, ssh: {{address: '192.0.2.[1-2]'}}}}
",
        site.sha256(file)
    );
    site.write("inventory.yaml", inventory);
    site
}

#[test]
fn lint_reads_the_file_that_the_inventory_names() {
    let site = site_with("kit.tar");
    let problems = |code| site.json("inventory lint", code)["problems"].take();
    assert_eq!(problems(0), json!([]));
    site.write("kit.tar", "other programs");
    assert_contains(text(&problems(1)[0]["message"]), "its sha256 is");
    std::fs::remove_file(site.path("kit.tar")).unwrap();
    assert_eq!(problems(0)[0]["check"], "toolkit");
}

fn states(check: &Value) -> Vec<&str> {
    let nodes = items(&check["devices"]);
    nodes.map(|node| text(&node["toolkit"]["state"])).collect()
}

#[test]
fn a_check_shows_what_the_hosts_have_and_lack_without_any_toolkit() {
    let site = site_with("kit.tar");
    let toolkit = format!(
        "toolkit:\n  x86-64: {{file: kit.tar, sha256: {}}}\n",
        site.sha256("kit.tar")
    );
    site.edit("inventory.yaml", &toolkit, "");
    snapshot!(
        "toolkit_check_of_hosts",
        site.run(&format!("{CHECK} --fault n2:no-fio"))
            .expect(3)
            .stdout
    );
    site.run(CHECK).expect(0);
    site.run(PUSH)
        .expect(2)
        .expect_stderr("there is no toolkit");
}

#[test]
fn a_push_is_planned_confirmed_journalled_and_not_repeated() {
    let site = site_with("kit.sif");
    assert_eq!(states(&site.json(CHECK, 3)), ["absent", "absent"]);
    snapshot!(
        "toolkit_plan",
        site.run("toolkit push all --dry-run").expect(0).stdout
    );
    site.run("toolkit push all")
        .expect(2)
        .expect_stderr("nothing was changed");
    assert_eq!(site.writes(), json!({}));

    assert_eq!(outcomes(&site.json("toolkit push n1 --yes", 0)), "n1 done");
    assert_eq!(outcomes(&site.json(PUSH, 0)), "n1 unchanged, n2 done");
    assert_eq!(
        site.writes()["n1"],
        json!(["toolkit copy from byte 0", "toolkit install"])
    );
    site.run("journal n1")
        .expect(0)
        .expect_stdout("began toolkit push");
    snapshot!(
        "toolkit_check",
        site.run(&format!("{CHECK} --fault n2:no-fio"))
            .expect(0)
            .stdout
    );

    site.run("toolkit remove all").expect(2);
    assert_eq!(
        outcomes(&site.json("toolkit remove n1 --yes", 0)),
        "n1 done"
    );
    assert_eq!(
        outcomes(&site.json("toolkit remove n1 --yes", 0)),
        "n1 unchanged"
    );
    assert_eq!(states(&site.json(CHECK, 3)), ["absent", "ready"]);
}

#[test]
fn a_push_carries_on_after_a_break_and_keeps_no_copy_that_is_wrong() {
    let site = site_with("kit.tar.gz");
    let pushed = site.json(
        &format!("{PUSH} --fault n1:toolkit-breaks --fault n2:toolkit-garbled"),
        1,
    );
    assert_eq!(outcomes(&pushed), "n1 done, n2 failed");
    assert_contains(
        text(&pushed["devices"][1]["message"]),
        "did not arrive intact",
    );
    let writes = site.writes();
    assert_contains(text(&writes["n1"][1]), "toolkit copy from byte ");
    assert_ne!(writes["n1"][1], "toolkit copy from byte 0");
    assert_eq!(states(&site.json(CHECK, 3)), ["ready", "absent"]);
}

#[test]
fn nothing_is_sent_to_a_full_disk_or_from_the_wrong_file() {
    let site = site_with("kit.sif");
    let pushed = site.json("toolkit push n1 --yes --fault n1:toolkit-no-room", 1);
    assert_eq!(outcomes(&pushed), "n1 refused");
    site.write("kit.sif", "something else");
    site.run(PUSH)
        .expect(2)
        .expect_stderr("kit.sif: its sha256 is");
    site.run(&format!("{ACCEPT} --yes"))
        .expect(2)
        .expect_stderr("its sha256 is");
    assert_eq!(site.writes(), json!({}));
    assert_eq!(site.json("runs list", 0)["runs"], json!([]));
}

#[test]
fn accept_offers_the_push_and_records_the_hash_and_the_versions() {
    let site = site_with("kit.sif");
    site.run(ACCEPT).expect(2).expect_stderr("copy kit.sif");
    assert_eq!(site.writes(), json!({}));

    let report = site.json(&format!("{ACCEPT} --yes --fault n1:no-fio"), 0);
    let observed = &finding(&report, "n1", "reach.tools")["observed"];
    assert_contains(text(observed), "fio: fio-3.36 (toolkit)");
    let input = json!({"kind": "toolkit", "label": "kit.sif", "sha256": site.sha256("kit.sif")});
    assert!(
        items(&report["inputs"]).any(|listed| *listed == input),
        "{report}"
    );

    // Neither the next run nor judging this one again needs the file, or a question.
    std::fs::remove_file(site.path("kit.sif")).unwrap();
    let again = site.json("report last --playbook own", 0);
    assert!(items(&again["inputs"]).any(|listed| *listed == input));
    site.run(ACCEPT).expect(0);
}

#[test]
fn a_rerun_takes_up_a_toolkit_that_the_inventory_has_gained() {
    let site = site_with("kit.sif");
    site.edit("inventory.yaml", "toolkit:\n  x86-64:", "# x86-64:");
    site.run(&format!("{ACCEPT} --fault n1:no-fio")).expect(3);

    site.edit("inventory.yaml", "# x86-64:", "toolkit:\n  x86-64:");
    let report = site.json("runs rerun last --yes --fault n1:no-fio", 0);
    let observed = &finding(&report, "n1", "reach.tools")["observed"];
    assert_contains(text(observed), "(toolkit)");
}

#[test]
fn a_node_that_cannot_use_the_toolkit_is_not_tested_with_its_own_programs() {
    let site = site_with("kit.sif");
    let faults = "--fault n1:toolkit-no-room --fault n2:no-container-runtime";
    let report = site.json(&format!("{ACCEPT} --yes {faults}"), 3);
    assert_eq!(
        all_problems(&report),
        ["n1 unknown reach.tools", "n2 unknown reach.tools"]
    );
    assert_contains(
        text(&finding(&report, "n2", "reach.tools")["message"]),
        "apptainer is not installed",
    );
    assert!(!site.state().contains("--runtime="));
}

#[test]
fn a_toolkit_of_another_hash_or_with_a_changed_file_is_not_the_named_one() {
    let site = site_with("kit.tar");
    site.run(PUSH).expect(0);
    let check = site.json(&format!("{CHECK} --fault n2:toolkit-changed"), 3);
    assert_eq!(states(&check), ["ready", "changed"]);

    let old_hash = site.sha256("kit.tar");
    site.write("kit.tar", "newer programs");
    site.edit("inventory.yaml", &old_hash, &site.sha256("kit.tar"));
    assert_eq!(states(&site.json(CHECK, 3)), ["absent", "absent"]);
}

#[test]
fn a_playbooks_toolkit_replaces_the_inventorys_and_each_node_gets_its_own_architecture() {
    let site = site_with("kit.tar");
    let toolkit = format!(
        "toolkit: {{arm64: {{file: ../kit.tar, sha256: {}}}}}\n",
        site.sha256("kit.tar")
    );
    site.write("playbooks/own.yaml", format!("{PLAYBOOK}{toolkit}"));
    let push = format!("{PUSH} --playbook own");
    assert_eq!(outcomes(&site.json(&push, 3)), "n1 skipped, n2 skipped");
    assert_eq!(
        site.json(CHECK, 0)["devices"][0]["programs"][0]["in_toolkit"],
        false
    );

    site.edit("baseline.yaml", "dgx-h100", "gh200");
    assert_eq!(outcomes(&site.json(&push, 0)), "n1 done, n2 done");
}

#[test]
fn mistakes_in_the_settings_are_named_with_their_line() {
    let hash = "a".repeat(64);
    let cases = [
        ("toolkit: {}".to_owned(), "the toolkit has no file"),
        ("toolkit:".to_owned(), "this key has no value"),
        (
            "toolkit: {arm64: {file: a.sif, sha256: abc}}".to_owned(),
            "64 hexadecimal digits",
        ),
        (
            format!("toolkit: {{arm64: {{file: a.zip, sha256: {hash}}}}}"),
            "add `kind: apptainer`",
        ),
        (
            format!("toolkit: {{folder: '/a b', arm64: {{file: a.sif, sha256: {hash}}}}}"),
            "give a full path",
        ),
        (
            format!("toolkit: {{arm64: {{file: a.sif, sha256: {hash}}}}}\ncontainer: [env]"),
            "remove one",
        ),
    ];
    let site = site_with("kit.tar");
    for (settings, message) in cases {
        site.write("playbooks/own.yaml", format!("{PLAYBOOK}{settings}\n"));
        site.run(CHECK)
            .expect(2)
            .expect_stderr(message)
            .expect_stderr("own.yaml:5");
    }
}

#[test]
fn a_resumed_run_needs_its_toolkit_again() {
    let site = site_with("kit.tar");
    let report = site.json(&format!("{ACCEPT} --yes"), 0);
    let saved = format!("{}/run.json", run_folder(&report));
    let mut unfinished = site.read_json(&saved);
    unfinished["finished"] = Value::Null;
    site.write(&saved, unfinished.to_string());

    site.run("toolkit remove n2 --yes").expect(0);
    site.run("runs resume last")
        .expect(2)
        .expect_stderr("Plan: toolkit push, for 1 node");
    site.run("sim plant n2:toolkit-no-room").expect(0);
    site.run("runs resume last --yes")
        .expect(1)
        .expect_stderr("no longer whole on n2");
}

//! Cabling, the exports, and the manual's walk-through.

use std::path::Path;
use std::process::Command;

use crate::snapshot;
use crate::support::{Ran, Site, all_problems, finding, items, replace_pattern, text};

/// Two racks of two DGX H100, and a cabling plan for them in `plan.csv`.
fn site() -> Site {
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: dgx-h100}
racks:
  rack-a:
    devices:
      - name: a-n[01-02]
        serial: Sa[1-2]
        bmc: {address: '192.0.2.[11-12]'}
        ssh: {address: '198.51.100.[11-12]'}
  rack-b:
    devices:
      - name: b-n[01-02]
        serial: Sb[1-2]
        bmc: {address: '192.0.2.[21-22]'}
        ssh: {address: '198.51.100.[21-22]'}
";
    let site = Site::new();
    site.write("inventory.yaml", inventory);
    site.write(
        "plan.csv",
        include_str!("../../inventories/sheets/cabling.csv"),
    );
    site
}

/// The names of the nodes that an export would hand to the scheduler, joined by spaces.
fn ready_nodes(site: &Site) -> String {
    let export = site.json("export slurm", 0);
    let ready: Vec<&str> = items(&export["devices"])
        .filter(|device| device["ready"] == true)
        .map(|device| text(&device["name"]))
        .collect();
    ready.join(" ")
}

/// One cabling fault of each kind.
const FAULTS: &str =
    "--fault a-n02:rails-swapped --fault b-n01:port-down --fault b-n02:narrow-link";

#[test]
fn swaps_and_missing_and_narrow_links_are_named_exactly() {
    let site = site();
    snapshot!(
        "with_a_plan",
        site.run(&format!(
            "preflight all --only cabling,network --cabling plan.csv {FAULTS}"
        ))
        .expect(1)
        .stdout
    );
    // The saved run holds the plan.
    std::fs::remove_file(site.path("plan.csv")).unwrap();
    assert_eq!(
        finding(&site.json("report last", 1), "a-n02", "cabling.links")["observed"],
        "leaf7:2"
    );

    let report = site.json(&format!("preflight all --only cabling,network {FAULTS}"), 1);
    assert_eq!(
        all_problems(&report),
        [
            "a-n02 fail cabling.rails",
            "a-n02 fail cabling.rails",
            "b-n01 fail network.ports",
            "b-n02 fail cabling.width"
        ]
    );
    assert_eq!(
        finding(&report, "a-n02", "cabling.rails")["message"],
        "a-n02 rail 6 is on leaf7:2, a switch of rail 7; swapped with a-n02 rail 7"
    );
}

#[test]
fn a_host_or_a_port_that_the_plan_has_wrong_is_unknown() {
    let site = site();
    site.write(
        "plan.csv",
        "Switch Port;Switch;Port;Host\n1;leaf0;OSFP9;a-n01\n",
    );
    let report = site.json(
        "preflight rack-a --only cabling.links --cabling plan.csv",
        3,
    );
    assert_eq!(
        all_problems(&report),
        ["a-n01 unknown cabling.links", "a-n02 unknown cabling.links"]
    );

    site.write(
        "plan.csv",
        "Server,NIC Port,ToR,ToR Port,Cable Speed\na-n01,rail 0,leaf0.su1,IB1/9/1,4xNDR\n",
    );
    let report = site.json("preflight a-n01 --only cabling --cabling plan.csv", 3);
    assert_eq!(all_problems(&report), ["a-n01 unknown cabling.links"; 7]);
}

#[test]
fn a_narrow_link_between_switches_is_named_once() {
    // This is the output of `ibnetdiscover -p`, which lists a link from each of its ends.
    let fabric = "\
SW 1 7 0x1 4x NDR - SW 2 7 0x2 ( 's1' - 's2' )
SW 2 7 0x2 4x NDR - SW 1 7 0x1 ( 's2' - 's1' )
SW 3 7 0x3 1x NDR - SW 4 7 0x4 ( 's3' - 's4' )
SW 4 7 0x4 1x NDR - SW 3 7 0x3 ( 's4' - 's3' )
SW 5 7 0x5 4x NDR - SW 6 7 0x6 ( 's5' - 's6' )
";
    let report = Site::new()
        .write("fabric", fabric)
        .json("inspect fabric", 1);
    assert_eq!(all_problems(&report), ["fabric fail cabling.width"]);
    assert_eq!(
        finding(&report, "fabric", "cabling.width")["message"],
        "s3:7 is 1x wide to s4:7"
    );
}

#[test]
fn only_a_node_that_passed_is_exported_ready() {
    let site = site();

    site.run("preflight all --only software").expect(0);
    site.run("export slurm").expect(2);
    site.run("preflight rack-a b-n01 --fault a-n02:old-driver --fault b-n01:ssh-down")
        .expect(1);

    for kind in ["slurm", "kubernetes", "ansible", "prometheus"] {
        let ran = site.run(&format!("export {kind}")).expect(0);
        let steady = replace_pattern(&ran.stdout, r"(?m) \d{10}$", " SECONDS");
        snapshot!(kind, steady + &ran.stderr);
    }
    // A partial pass frees no node, and a partial failure holds one back.
    site.run("preflight all --only host").expect(0);
    assert_eq!(ready_nodes(&site), "a-n01");
    site.run("preflight a-n01 --only gpu --fault a-n01:gpu-missing")
        .expect(1);
    assert_eq!(ready_nodes(&site), "");
    site.run("preflight all").expect(0);
    assert_eq!(ready_nodes(&site), "a-n01 a-n02 b-n01 b-n02");

    // No preflight makes up for a failed test, or vouches for another machine.
    site.write(
        "playbooks/p.yaml",
        "schema: 1\nstages: [{name: dcgm, test: dcgm}]\n",
    );
    site.run("accept a-n01 --playbook p --yes --fault a-n01:dcgm-memory")
        .expect(1);
    site.run("preflight a-n01").expect(0);
    site.edit("inventory.yaml", "Sb[1-2]", "Sb[1,3]");
    assert_eq!(ready_nodes(&site), "a-n02 b-n01");

    site.write("out/gres.conf", "# mine\n")
        .run("export slurm -o out")
        .expect(2);
    assert_eq!(site.read("out/gres.conf"), "# mine\n");
    assert!(!site.path("out/nodes.conf").exists());
}

#[test]
fn a_run_that_did_not_try_it_again_clears_no_failure() {
    let site = site();
    let is_ready = || site.json("export slurm a-n01", 0)["devices"][0]["ready"] == true;
    site.run("preflight all --only cabling --fault a-n01:rails-swapped")
        .expect(1);
    site.run("preflight a-n01 --fault a-n01:rails-swapped")
        .expect(0);
    assert!(!is_ready());
    site.run("preflight rack-a").expect(0);
    assert!(is_ready());

    site.write(
        "playbooks/full.yaml",
        "schema: 1\nstages: [{name: test, test: dcgm}]\n",
    )
    .write(
        "playbooks/light.yaml",
        "schema: 1\nstages: [{name: test, test: preflight}]\n",
    );
    site.run("accept a-n01 --playbook full --yes --fault a-n01:dcgm-memory")
        .expect(1);
    site.run("accept a-n01 --playbook light --yes").expect(0);
    assert!(!is_ready());
    site.run("accept a-n01 --playbook full --yes").expect(0);
    assert!(is_ready());
}

#[test]
fn an_nvl72_rack_is_one_block() {
    let site = Site::new();
    site.run("preflight a-n01 --fault a-n01:old-driver")
        .expect(1);
    let files = site.json("export slurm", 0)["contents"].take();
    assert!(text(&files["topology.conf"]).ends_with(
        "BlockName=rack-a Nodes=a-n[01-18]\nBlockName=rack-b Nodes=b-n[01-18]\nBlockSizes=18,36\n"
    ));
    assert_eq!(
        text(&files["nodes.conf"]).matches("State=DRAIN").count(),
        36
    );
}

/// A script of every `sh` block in a page. A command marked `# exits 1` must exit with 1.
fn script_of(page: &str) -> String {
    let mut script = String::new();
    for from_block in page.split("```sh\n").skip(1) {
        let (block, _) = from_block.split_once("```").unwrap();
        for line in block.lines() {
            match line.strip_suffix(" # exits 1") {
                Some(command) => script += &format!("s=0; {command} || s=$?; [ $s = 1 ]"),
                None => script += line,
            }
            script += "\n";
        }
    }
    script
}

#[test]
fn the_walk_through_runs() {
    let site = Site::new();
    let script = script_of(include_str!("../../docs/walkthrough.md"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_bringup")).parent().unwrap();
    let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell
        .args(["-exc", &script])
        .current_dir(site.path(""))
        .env_clear()
        .env("HOME", site.path(""))
        .env("PATH", search_path);
    Ran::of(&mut shell).expect(0);

    let nodes = site.read("slurm/nodes.conf");
    assert_eq!(nodes.matches("State=UNKNOWN").count(), 4);
    assert!(site.writes()["a-n01"].is_array());
}

//! Cabling, the exports, and the manual's walk-through.

use std::path::Path;
use std::process::Command;

use crate::support::{Ran, Site, all_problems, finding, items, text};

/// Four DGX H100.
fn site() -> Site {
    let site = Site::new();
    let rack = |rack, hosts| {
        format!(
            "  rack-{rack}: {{devices: [{{name: '{rack}-n[01-02]', serial: 'S{rack}[1-2]', bmc: {{address: '192.0.2.[{hosts}]'}}, ssh: {{address: '198.51.100.[{hosts}]'}}}}]}}\n"
        )
    };
    let inventory = format!(
        "schema: 1\nsimulator: {{}}\ndefaults: {{baseline: dgx-h100}}\nracks:\n{}{}",
        rack("a", "11-12"),
        rack("b", "21-22")
    );
    site.write("inventory.yaml", inventory).write(
        "plan.csv",
        include_str!("../../inventories/sheets/cabling.csv"),
    );
    site
}

const FAULTS: &str =
    "--fault a-n02:rails-swapped --fault b-n01:port-down --fault b-n02:narrow-link";

#[test]
fn swaps_and_missing_and_narrow_links_are_named_exactly() {
    let site = site();
    crate::snapshot!(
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
    let (site, row) = (Site::new(), |near: u8, far: u8, width: u8| {
        format!("SW {near} 7 0x{near} {width}x NDR - SW {far} 7 0x{far} ( 's{near}' - 's{far}' )\n")
    });
    site.write(
        "fabric",
        [
            row(1, 2, 4),
            row(2, 1, 4),
            row(3, 4, 1),
            row(4, 3, 1),
            row(5, 6, 4),
        ]
        .concat(),
    );
    let report = site.json("inspect fabric", 1);
    assert_eq!(all_problems(&report), ["fabric fail cabling.width"]);
    assert_eq!(
        finding(&report, "fabric", "cabling.width")["message"],
        "s3:7 is 1x wide to s4:7"
    );
}

#[test]
fn only_a_node_that_passed_is_exported_ready() {
    let site = site();
    let ready = || {
        let all = site.json("export slurm", 0);
        Vec::from_iter(
            items(&all["devices"])
                .filter(|it| it["ready"] == true)
                .map(|it| text(&it["name"]).to_owned()),
        )
        .join(" ")
    };
    site.run("preflight all --only software").expect(0);
    site.run("export slurm").expect(2);
    site.run("preflight rack-a b-n01 --fault a-n02:old-driver --fault b-n01:ssh-down")
        .expect(1);
    let moment = regex::Regex::new(r"(?m) \d{10}$").unwrap();
    for kind in ["slurm", "kubernetes", "ansible", "prometheus"] {
        let ran = site.run(&format!("export {kind}")).expect(0);
        let steady = moment.replace_all(&ran.stdout, " SECONDS").into_owned();
        crate::snapshot!(kind, steady + &ran.stderr);
    }
    // A partial pass frees no node, and a partial failure holds one back.
    site.run("preflight all --only host").expect(0);
    assert_eq!(ready(), "a-n01");
    site.run("preflight a-n01 --only gpu --fault a-n01:gpu-missing")
        .expect(1);
    assert_eq!(ready(), "");
    site.run("preflight all").expect(0);
    assert_eq!(ready(), "a-n01 a-n02 b-n01 b-n02");

    // No preflight makes up for a failed test, or vouches for another machine.
    site.write(
        "playbooks/p.yaml",
        "schema: 1\nstages: [{name: dcgm, test: dcgm}]\n",
    );
    site.run("accept a-n01 --playbook p --yes --fault a-n01:dcgm-memory")
        .expect(1);
    site.run("preflight a-n01").expect(0);
    site.write(
        "inventory.yaml",
        site.read("inventory.yaml").replace("Sb[1-2]", "Sb[1,3]"),
    );
    assert_eq!(ready(), "a-n02 b-n01");

    site.write("out/gres.conf", "# mine\n")
        .run("export slurm -o out")
        .expect(2);
    assert!(site.read("out/gres.conf") == "# mine\n" && !site.path("out/nodes.conf").exists());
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

#[test]
fn the_walk_through_runs() {
    let (site, page) = (Site::new(), include_str!("../../docs/walkthrough.md"));
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .flat_map(|rest| rest.split("```").next().unwrap().lines());
    let line = |line: &str| {
        line.strip_suffix(" # exits 1").map_or(line.into(), |line| {
            format!("s=0; {line} || s=$?; [ $s = 1 ]")
        })
    };
    let script = blocks.map(line).collect::<Vec<String>>().join("\n");
    let binaries = Path::new(env!("CARGO_BIN_EXE_bringup"))
        .parent()
        .unwrap()
        .display();
    let mut shell = Command::new("sh");
    shell
        .args(["-exc", &script])
        .current_dir(site.path(""))
        .env_clear()
        .env("HOME", site.path(""));
    Ran::of(shell.env(
        "PATH",
        format!("{binaries}:{}", std::env::var("PATH").unwrap()),
    ))
    .expect(0);
    assert!(
        site.read("slurm/nodes.conf")
            .matches("State=UNKNOWN")
            .count()
            == 4
            && site.writes()["a-n01"].is_array()
    );
}

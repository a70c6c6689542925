//! `bringup status`: the stages, the next commands, and `handover.requires`.

use std::fs::File;

use serde_json::{Value, json};

use crate::records::write_key_pair;
use crate::snapshot;
use crate::support::{
    HOSTILE, Ran, Site, assert_contains, assert_lacks, column, items, named, replace_pattern,
    run_folder, text,
};

const INVENTORY: &str = "\
schema: 1
simulator: {}
handover: {requires: pilot}
defaults: {baseline: dgx-h100}
racks:
  r1:
    devices:
      - {name: n1, serial: S1, unit: '1', bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1}}
  r2:
    devices:
      - {name: n2, serial: S2, unit: '1', bmc: {address: 192.0.2.2}, ssh: {address: 198.51.100.2}}
";

/// A playbook of a preflight and DCGM at this level.
fn playbook(level: u8) -> String {
    format!(
        "schema: 1\nstages: [{{name: p, test: preflight}}, {{name: d, test: dcgm, level: {level}}}]\n"
    )
}

/// Two racks of one DGX H100, which require the site's own short pilot.
fn two_racks() -> Site {
    let site = Site::new();
    site.write("inventory.yaml", INVENTORY);
    site.write("playbooks/pilot.yaml", playbook(2));
    site
}

fn device(site: &Site, name: &str) -> Value {
    named(&site.json(&format!("status {name}"), 0)["devices"], name).clone()
}

/// Asserts n1's stage, and how its next command begins. Returns that command's arguments.
#[track_caller]
fn assert_n1(site: &Site, stage: &str, next: &str) -> String {
    let n1 = device(site, "n1");
    assert_eq!(n1["stage"], stage, "{n1:#}");
    assert_eq!(
        n1["ready"],
        ["accepted", "signed"].contains(&stage),
        "{n1:#}"
    );
    let command = n1["next"].as_str().unwrap_or("bringup nothing");
    let arguments = command.strip_prefix("bringup ").unwrap();
    assert!(arguments.starts_with(next), "{n1:#}");
    arguments.to_owned()
}

/// Stores a note on a rack itself.
fn note_on_rack(site: &Site, rack: &str, owner: &str, words: &str) {
    let note = json!({"schema": 1, "place": rack, "owner": owner, "text": words});
    site.write(&format!(".bringup/sim/notes/{rack}.json"), note.to_string());
}

/// Makes a saved run seem to have begun at another time.
fn backdate(site: &Site, report: &Value, time: &str) {
    site.edit(
        &format!("{}/run.json", run_folder(report)),
        text(&report["started"]),
        time,
    );
}

#[test]
fn the_next_commands_lead_through_every_stage() {
    let site = two_racks();
    let status = site.json("status", 0);
    assert_eq!(column(&status["devices"], "stage"), ["unseen", "unseen"]);
    assert_eq!(status["simulated"], true);
    assert!(!site.path(".bringup").exists());

    site.run("preflight n1 --via bmc").expect(0);
    site.run(&assert_n1(&site, "bmc-checked", "preflight r1"))
        .expect(0);

    // Neither a weaker playbook of the same name nor its signed record is enough.
    write_key_pair(&site);
    site.write("weaker/pilot.yaml", playbook(1));
    site.run("accept r1 --playbook weaker/pilot.yaml").expect(0);
    site.run("sign last --key key -o weaker.tar").expect(0);
    let exported = site.json("export slurm n1", 0)["devices"][0].take();
    assert_eq!(exported["ready"], false);
    assert_eq!(exported["is_accepted"], false);
    assert_eq!(exported["retest"], "bringup accept r1 --playbook pilot");
    site.run(&assert_n1(&site, "checked", "accept r1 --playbook pilot"))
        .expect(0);
    assert_eq!(site.json("export slurm n1", 0)["devices"][0]["ready"], true);

    site.run(&assert_n1(&site, "accepted", "report ")).expect(0);
    site.write(".ssh/id_ed25519", site.read("key"));
    site.run(&assert_n1(&site, "accepted", "sign ")).expect(0);
    assert_n1(&site, "signed", "nothing");

    // A new part ends the acceptance, and the old record says nothing of the retest.
    site.run("sim plant n1:new-gpu").expect(0);
    site.run("preflight n1").expect(0);
    site.run(&assert_n1(&site, "checked", "runs rerun "))
        .expect(0);
    assert_n1(&site, "accepted", "sign ");

    // The same state folder has nothing on real devices.
    site.edit("inventory.yaml", "simulator: {}\n", "");
    assert_n1(&site, "unseen", "preflight r1");
}

#[test]
fn a_harder_playbook_will_do_until_the_rule_or_the_machine_changes() {
    let site = two_racks();
    site.write("harder.yaml", playbook(3));
    let run = site.json("accept r1 --playbook harder.yaml", 0);
    backdate(&site, &run, "2020-03-01T12:00:00Z");
    assert_n1(&site, "accepted", "report ");
    let progress = site.json("status", 0)["progress"].take();
    assert_eq!(column(&progress, "day"), ["2020-03-01"]);
    assert_eq!(progress[0]["stages"]["accepted"], 1);

    site.write("playbooks/pilot.yaml", playbook(4));
    assert_n1(&site, "checked", "accept r1 --playbook pilot");
    site.edit("inventory.yaml", "handover: {requires: pilot}\n", "");
    assert_n1(&site, "accepted", "report ");
    site.edit("inventory.yaml", "S1", "S9");
    assert_n1(&site, "unseen", "runs rerun ");
}

#[test]
fn a_fault_has_an_owner_and_dates_from_its_first_sighting() {
    let site = two_racks();
    let faults = "--fault n1:port-down --fault n2:old-bios";
    let first = site.json("preflight n1 --fault n1:port-down", 1);
    site.run(&format!("preflight all {faults}")).expect(1);
    site.run("note n1 network.ports --owner Cabling").expect(0);
    note_on_rack(&site, "r2", "Facilities", "waiting for power");

    let finding = device(&site, "n1")["findings"][0].take();
    assert_eq!(finding["check"], "network.ports");
    assert_eq!(finding["owner"], "Cabling");
    assert_eq!(finding["since"], first["started"]);

    let texts = ["status", "status -v"].map(|line| site.run(line).expect(0).stdout);
    let masked = replace_pattern(&texts.join("\n"), r"\([^ ]+@[^,]+,", "(USER,");
    snapshot!(
        "status_of_two_faults",
        replace_pattern(&masked, r"\b\dm\b", "0m")
    );

    // A damaged run holds back the racks that it was of, and no others.
    site.run("accept r1").expect(0);
    let damaged = site.json("preflight n2 --via bmc", 0);
    site.write(&format!("{}/run.json", run_folder(&damaged)), "{");
    let status = site.json("status", 3);
    assert_eq!(status["unreadable"][0]["run"], damaged["run"]);
    assert_eq!(status["devices"][0]["ready"], true);
    site.write(&format!("{}/report.json", run_folder(&damaged)), "{");
    assert_eq!(site.json("status", 3)["devices"][0]["ready"], false);
}

#[test]
fn a_host_that_is_off_is_switched_on_once() {
    let site = two_racks();
    site.run("preflight n1 --via bmc --fault n1:host-off")
        .expect(3);
    // The host has been switched on by hand, so the command finds nothing to do.
    let power_on = assert_n1(&site, "bmc-checked", "power on r1");
    site.run(&format!("{power_on} --yes")).expect(0);
    assert_n1(&site, "bmc-checked", "preflight r1");

    site.run("power off n1 --yes").expect(0);
    let power_on = assert_n1(&site, "bmc-checked", "power on r1");
    site.run(&format!("{power_on} --yes")).expect(0);
    assert_n1(&site, "bmc-checked", "preflight r1");
}

#[test]
fn work_under_way_is_followed_and_interrupted_work_is_continued() {
    let site = two_racks();
    let run = site.json("accept r1", 0);
    let folder = run_folder(&run);
    site.edit(
        &format!("{folder}/run.json"),
        &run["finished"].to_string(),
        "null",
    );
    std::fs::remove_dir_all(site.path(&format!("{folder}/stages/d"))).unwrap();

    let lock = File::open(site.path(&format!("{folder}/lock"))).unwrap();
    lock.lock().unwrap();
    assert_n1(&site, "checked", "runs attach ");
    site.run("status")
        .expect_stdout("RUNNING      accept pilot on n1, begun by ");
    drop(lock);
    site.run("status")
        .expect_stdout("INTERRUPTED  accept pilot on n1");
    assert_eq!(device(&site, "n1")["findings"].to_string(), "[]");
    site.run(&assert_n1(&site, "checked", "runs resume "))
        .expect(0);
    assert_n1(&site, "accepted", "report ");

    // Each change is cut off after its write. Only a harmless one is advised again.
    let journal = ".bringup/sim/journal/n2.jsonl";
    for (change, next) in [("power off", "preflight"), ("power on", "power on")] {
        site.run(&format!("{change} n2 --yes")).expect(0);
        let entries = site.read(journal);
        let lines: Vec<&str> = entries.split_inclusive('\n').collect();
        let answered = lines.iter().rposition(|line| line.contains("\"answered\""));
        site.write(journal, lines[..=answered.unwrap()].concat());
        let status = site.json("status r2", 0);
        assert_eq!(column(&status["under_way"], "command"), [change]);
        assert_eq!(status["racks"][0]["next"], format!("bringup {next} r2"));
    }
    site.run("power on r2 --yes").expect(0);
    assert_eq!(site.json("status", 0)["under_way"].to_string(), "[]");
}

#[test]
fn a_changed_key_is_never_accepted_by_a_next_command() {
    let site = two_racks();
    let _simulator = site.serve("n1");
    let preflight = "-i served.yaml preflight n1 --via bmc";
    site.run(preflight).expect(0);
    let keys = site.json("-i served.yaml trust list", 0);
    let record = site.path(".bringup/sim/trust").read_dir().unwrap().next();
    let record = record.unwrap().unwrap().path().display().to_string();
    site.edit(&record, text(&keys["keys"][0]["fingerprint"]), "another");
    site.run(preflight).expect(3);

    let n1 = || site.json("-i served.yaml status", 0)["devices"][0].take();
    let refused = n1();
    assert_eq!(refused["next"], "bringup preflight r1 -i served.yaml");
    assert_contains(text(&refused["findings"][0]["remedy"]), "trust accept");
    site.run("-i served.yaml trust accept n1").expect(0);
    site.run("preflight r1 -i served.yaml").expect(0);
    assert_contains(text(&n1()["next"]), "accept r1 --playbook /");
}

#[test]
fn a_tray_that_leaked_under_load_is_not_switched_on() {
    let site = Site::new();
    let nccl = "schema: 1\nstages: [{name: load, test: nccl, scope: node}]\n";
    site.write("p.yaml", nccl);
    site.run("accept a-n01 --playbook p.yaml --fault a-n01:leak-in-nccl")
        .expect(1);
    site.run("power off a-n01 --yes").expect(0);

    let tray = device(&site, "a-n01");
    assert_eq!(tray["findings"][0]["check"], "load.leaks");
    assert_eq!(tray["findings"][0]["leak"], true);
    assert_lacks(text(&tray["next"]), "power on");
    let worklist = site.json("worklist a-n01", 0);
    assert_eq!(worklist["leaks"][0]["device"], "a-n01");
}

#[test]
fn the_required_playbook_is_found_from_the_inventory_alone() {
    let site = Site::new();
    site.write("site/inventory.yaml", INVENTORY);
    site.write("playbooks/pilot.yaml", playbook(1));
    let options = "-i site/inventory.yaml --state 'my state' --sim";
    site.run(&format!("accept r1 {options}")).expect(0);
    let next = || site.json(&format!("status r1 {options}"), 0)["racks"][0]["next"].take();
    assert_eq!(
        next(),
        format!("bringup accept r1 --playbook built-in:pilot {options}")
    );
    site.run(&format!(
        "accept r1 --playbook built-in:pilot {options} --dry-run"
    ))
    .expect_stdout("nccl-pairs");
    site.write("site/playbooks/pilot.yaml", playbook(2));
    assert_eq!(
        next(),
        format!("bringup accept r1 --playbook site/playbooks/pilot.yaml {options}")
    );

    site.edit("site/inventory.yaml", "requires: pilot", "requires: pilott");
    for command in ["status", "export slurm"] {
        site.run(&format!("{command} {options}"))
            .expect(2)
            .expect_stderr("inventory.yaml:3:")
            .expect_stderr("did you mean `pilot`?");
    }
    let linted = site.json("inventory lint site/inventory.yaml", 1);
    assert!(column(&linted["problems"], "check").contains(&"handover"));
    site.run(&format!("inventory list {options}")).expect(0);
}

#[test]
fn importing_again_keeps_the_requirement() {
    let site = Site::new();
    let import = "inventory import sheet.csv -o inventory.yaml --overwrite";
    site.write("sheet.csv", "Rack,Name,Serial,BMC IP\na,n1,S1,192.0.2.1\n");
    site.run(import).expect(0);
    site.edit(
        "inventory.yaml",
        "\nracks:",
        "\nhandover: {requires: smoke}\nracks:",
    );
    site.edit("sheet.csv", "S1", "S2").run(import).expect(0);
    assert!(site.file_contains("inventory.yaml", "S2"));
    assert_eq!(site.json("status", 0)["requires"], "smoke");
}

#[test]
fn forty_racks_fit_on_one_screen_and_notes_stay_text() {
    let site = Site::new();
    let mut inventory = String::from("schema: 1\nsimulator: {}\nracks:\n");
    for rack in 10..50 {
        let owner = format!("The facilities team of hall {rack}");
        note_on_rack(&site, &format!("rack-{rack}"), &owner, HOSTILE);
        inventory += &format!(
            "  rack-{rack}: {{devices: [{{name: n{rack}, bmc: {{address: 192.0.2.{rack}}}}}]}}\n"
        );
    }
    site.write("inventory.yaml", inventory);

    for width in [80, 100, 120] {
        let mut status = site.command("status");
        let shown = Ran::of(status.env("COLUMNS", width.to_string())).stdout;
        let lines: Vec<&str> = shown.lines().skip(1).collect();
        assert!(lines.len() < 50, "{shown}");
        assert!(
            lines.iter().all(|line| line.chars().count() <= width),
            "{shown}"
        );
        for rack in items(&site.json("status", 0)["racks"]) {
            assert_contains(&shown, text(&rack["next"]));
        }
    }
    for line in ["status -v", "status --format html"] {
        let shown = site.run(line).expect(0).stdout;
        assert_contains(&shown, "\\u{1b}[2J\\u{202e}");
    }
    assert_lacks(&site.run("status --format html").stdout, "<img");
    site.run("status --format csv").expect(2);
}

#[test]
fn a_shelf_needs_no_playbook_and_a_reinstalled_node_needs_it_again() {
    let site = Site::new();
    site.run("init").expect(0);
    site.write("playbooks/short.yaml", playbook(1));
    let rule = "\nhandover: {requires: short}\nracks:";
    site.edit("inventories/gb200-pilot.yaml", "\nracks:", rule);
    site.run("accept a-n01 a-ps1 --playbook short").expect(0);
    site.run("preflight a-ps2").expect(0);
    let status = site.json("status a-n01 a-ps1 a-ps2", 0);
    assert_eq!(
        column(&status["devices"], "stage"),
        ["accepted", "accepted", "checked"]
    );
    assert_eq!(status["devices"][2]["next"], Value::Null);
    assert_eq!(status["racks"][0]["stage"], "accepted");
    assert_eq!(status["racks"][0]["ready"], true);

    site.run("provision a-n01 --yes --even-if-accepted")
        .expect(0);
    let node = device(&site, "a-n01");
    assert_eq!(node["stage"], "checked");
    assert_eq!(node["ready"], false);
    assert_eq!(node["next"], "bringup accept rack-a --playbook short");
}

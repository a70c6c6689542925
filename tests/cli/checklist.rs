//! The playbook's checklist: confirming it, and what it does to verdicts, hand-over and records.

use serde_json::{Value, json};

use crate::records::{edit_evidence, forge, members, write_key_pair};
use crate::support::{Site, assert_contains, assert_lacks, column, fields, items, text};

const INVENTORY: &str = "\
schema: 1
simulator: {}
defaults: {baseline: ./pins.yaml}
racks:
  rack-a:
    devices: [{name: 'a[1-2]', bmc: {address: '192.0.2.[1-2]'}, ssh: {address: '198.51.100.[1-2]', sudo: true}}]
  rack-b:
    devices: [{name: b1, bmc: {address: 192.0.2.3}, ssh: {address: 198.51.100.3, sudo: true}}]
";

const STAGES: &str = "schema: 1\nstages: [{name: preflight, test: preflight}]\n";

const CHECKLIST: &str = "\
checklist:
  - {id: ups, text: The UPS lasts 10 minutes}
  - {id: labels, text: Each cable has a <label>}
";

const VERIFY: &str = "verify record.tar --signers key.pub";

/// A site whose `pilot` has a checklist, and whose `plain` has only the same stages.
fn site_with_checklist() -> Site {
    let site = Site::new();
    site.write("inventory.yaml", INVENTORY)
        .write("pins.yaml", "schema: 1\nplatform: dgx-h100\n")
        .write("playbooks/plain.yaml", STAGES)
        .write("playbooks/pilot.yaml", format!("{STAGES}{CHECKLIST}"));
    write_key_pair(&site);
    site
}

fn states(result: &Value) -> Vec<String> {
    let entries = items(&result["checklist"]);
    entries
        .map(|entry| fields(entry, &["rack", "item", "state"]))
        .collect()
}

/// The stage of `rack-a`, and its next command.
fn standing(site: &Site) -> String {
    let status = site.json("status rack-a", 0);
    let rack = &status["racks"][0];
    let next = rack["next"].as_str().unwrap_or("null");
    format!("{} {next}", text(&rack["stage"]))
}

#[test]
fn an_item_stands_until_a_named_person_confirms_it() {
    let site = site_with_checklist();
    site.run("attest rack-a ups --by 'Site lead' --note 'sheet 4'")
        .expect(0);
    site.run("accept rack-a --dry-run")
        .expect_stdout("attested  rack-a: confirmed by Site lead")
        .expect_stdout("open      rack-a: nobody has confirmed it");

    let report = site.json("accept rack-a --yes", 3);
    let run = text(&report["run"]);
    assert_eq!(
        states(&report),
        ["rack-a ups attested", "rack-a labels open"]
    );
    assert_contains(text(&report["checklist"][0]["operator"]), "@");
    assert_eq!(column(&report["devices"], "verdict"), ["pass", "pass"]);
    assert_eq!(column(&report["racks"], "verdict"), ["incomplete"]);
    site.run("report last --format csv")
        .expect_stdout("checklist.item,attested,ups,")
        .expect_stdout("checklist.item,unknown,labels,");
    site.run("report last --format junit")
        .expect_stdout("<skipped message=\"attested, not measured: The UPS")
        .expect_stdout("<error message=\"not confirmed: Each cable");
    site.run("report last --format markdown")
        .expect_stdout("| attested | rack-a | ups | The UPS lasts 10 minutes | confirmed by Site");
    let page = site.run("report last --format html").stdout;
    assert_contains(page.split("</section>").next().unwrap(), "(sheet 4)");
    assert_lacks(&page, "<label>");

    // Nothing but a confirmation on this rack makes it go away.
    site.run("waive rack-a checklist.item --reason r --approver a --expires 1d")
        .expect(1)
        .expect_stderr("cannot be waived");
    site.run("report last --playbook plain").expect(2);
    site.run("attest rack-b --all --by Lead").expect(0);
    site.run("accept rack-a --playbook plain --yes").expect(0);
    site.run("runs prune --older-than 0s --yes").expect(0);
    assert_eq!(standing(&site), "checked bringup attest rack-a");
    site.run("export slurm rack-a")
        .expect_stdout("checklist.item");
    let work = site.json("worklist rack-a", 0);
    assert_eq!(work["visits"][0]["problems"][0]["subject"], "labels");

    let report = format!("report {run}");
    site.run("attest rack-a labels --not-met --by Lead")
        .expect(0);
    site.run(&report).expect(1);
    site.run("sign last --key key -o plain.tar")
        .expect_stdout("LATER FAILURE: rack-a does not meet the item labels");
    site.run("attest rack-a --all --by Lead").expect(2);
    site.run("attest rack-a labels --by Fitter").expect(0);
    site.run(&report)
        .expect(0)
        .expect_stdout("earlier found not met");
    // The one record so far is of a playbook with no checklist.
    assert_contains(&standing(&site), &format!("accepted bringup report {run}"));
    site.run(&format!("sign {run} --key key")).expect(0);
    assert_eq!(standing(&site), "signed null");
    site.run("attest rack-a ups --withdraw --by Lead").expect(0);
    site.run(&report).expect(3);
    assert_eq!(standing(&site), "checked bringup attest rack-a");

    // Nor does a confirmation outlast its wording, or reach real racks from the simulator.
    site.run("attest rack-a ups --by Lead").expect(0);
    site.edit("playbooks/pilot.yaml", "10 minutes", "15 minutes");
    let of_one_node = site.json("accept a1", 3);
    assert_eq!(of_one_node["checklist"][0]["reworded"], true);
    site.run("runs rerun last").expect(3);
    site.run("attest rack-a ups --by Lead")
        .expect_stdout("15 minutes");
    site.run("report last").expect(0);
    site.edit("inventory.yaml", "simulator: {}\n", "");
    let real = site.json("attest rack-a", 0);
    assert_eq!(states(&real), ["rack-a ups open", "rack-a labels open"]);
}

#[test]
fn a_record_holds_what_was_attested_when_it_was_signed() {
    let site = site_with_checklist();
    // A playbook with the required stages cannot leave the required checklist behind.
    site.edit(
        "inventory.yaml",
        "racks:",
        "handover: {requires: pilot}\nracks:",
    );
    site.run("attest rack-a --all --by 'Site lead'").expect(0);
    let first = site.json("accept rack-a", 0);
    let second = site.json("accept rack-b --playbook plain", 3);
    let [first, second] = [&first, &second].map(|report| text(&report["run"]));
    site.run(&format!("sign {first} {second} --key key -o both.tar"))
        .expect(0);
    site.run(&format!("sign {first} --key key -o record.tar"))
        .expect(0);
    assert_eq!(standing(&site), "signed null");
    site.run("attest rack-b --all --by Lead").expect(0);
    std::fs::remove_dir_all(site.path(".bringup")).unwrap();

    let both = site.json("verify both.tar --signers key.pub --require-pass", 3);
    assert_eq!(both["result"], "pass");
    let expected = ["attested", "attested", "open", "open"];
    assert_eq!(column(&both["checklist"], "state"), expected);
    site.run(&format!("{VERIFY} --require-pass"))
        .expect(0)
        .expect_stdout("rack-a: confirmed by Site lead");

    // A dishonest signer names someone else in the report, or alters the attestations behind it.
    let honest = members(&site);
    let mut report: Value = serde_json::from_slice(&honest["report.json"]).unwrap();
    report["checklist"][0]["by"] = json!("Customer");
    forge(
        &site,
        honest.clone(),
        "report.json",
        report.to_string().into(),
    );
    site.run(VERIFY).expect(1).expect_stdout("its checklist");
    forge(
        &site,
        honest.clone(),
        "report.json",
        honest["report.json"].clone(),
    );
    edit_evidence(&site, |name, contents| match name {
        "remarks.json" => contents.replace("10 minutes", "1 minute"),
        _ => contents,
    });
    site.run(VERIFY)
        .expect(1)
        .expect_stdout("signed as pass, and now incomplete");
}

#[test]
fn a_later_item_or_a_later_not_met_undoes_a_signed_rack() {
    let site = site_with_checklist();
    let requirement = "handover: {requires: plain}\nracks:";
    site.edit("inventory.yaml", "racks:", requirement);
    site.run("accept rack-a --playbook plain").expect(0);
    site.run("sign last --key key").expect(0);

    site.write("playbooks/plain.yaml", format!("{STAGES}{CHECKLIST}"));
    site.run("attest rack-a --all --by Lead").expect(0);
    assert_contains(&standing(&site), "accepted bringup runs rerun");
    site.run("runs rerun last").expect(0);
    site.run("sign last --key key").expect(0);
    assert_eq!(standing(&site), "signed null");

    site.edit("playbooks/pilot.yaml", "10 minutes", "15 minutes");
    site.run("attest rack-a ups --not-met --by Lead --playbook pilot")
        .expect(0);
    assert_eq!(standing(&site), "checked bringup attest rack-a");
    site.run("attest rack-a ups --by Lead").expect(0);
    assert_eq!(standing(&site), "signed null");
}

#[test]
fn a_confirmation_does_not_reach_another_rack_of_the_same_name() {
    let site = site_with_checklist();
    let with_serial =
        |serial| INVENTORY.replace("name: b1,", &format!("name: b1, serial: {serial},"));
    site.write("inventory.yaml", with_serial("S1"));
    site.run("attest all --all --by Lead").expect(0);

    // Rack A has lost a node and gained one, and rack B is another.
    site.write("other.yaml", with_serial("S2").replace("a[1-2]", "a[2-3]"));
    let expected = ["attested", "attested", "open", "open"];
    for command in ["attest", "accept all --dry-run"] {
        let result = site.json(&format!("-i other.yaml {command}"), 0);
        assert_eq!(column(&result["checklist"], "state"), expected, "{command}");
    }
    site.run("-i other.yaml accept rack-b").expect(3);
    site.run("-i other.yaml status rack-b")
        .expect_stdout("attest rack-b");
}

#[test]
fn bad_input_is_refused_and_records_nothing() {
    let site = site_with_checklist();
    for (words, error) in [
        ("rack-a ups", "--by NAME"),
        ("rack-a ups --by ' '", "name of the person"),
        ("rack-a ups --by NAME", "name of the person"),
        ("rack-a --by Lead", "name the items"),
        ("--all --by Lead", "required"),
        ("a1 ups --by Lead", "whole rack"),
        ("rack-a rack-b ups usp --by Lead", "one of ups, labels"),
        ("rack-a ups --withdraw --by Lead", "no answer to withdraw"),
    ] {
        site.run(&format!("attest {words}"))
            .expect(2)
            .expect_stderr(error);
    }
    assert_eq!(
        column(&site.json("attest", 0)["checklist"], "state"),
        ["open"; 4]
    );

    for (item, error) in [
        ("{id: ups, text: Again}", "two items have the id `ups`"),
        ("{id: door, text: ' '}", "`door` has no text"),
        ("{id: door, text: Shut, confirmed: true}", "confirmed"),
    ] {
        site.write("bad.yaml", format!("{STAGES}{CHECKLIST}  - {item}\n"));
        site.run("accept rack-a --playbook bad.yaml --dry-run")
            .expect(2)
            .expect_stderr("bad.yaml:6")
            .expect_stderr(error);
    }
}

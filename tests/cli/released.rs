//! What a release stored must open in every later one. Never make these fixtures again: add a folder for a new schema.
//!
//! `site.tar.gz` is a site's whole folder: its inputs, and a state folder with a preflight, an acceptance run, a drift
//! run, a waiver, a note, tags, a journal and trusted keys. `record.tar` is that acceptance run, signed.

use flate2::read::GzDecoder;

use crate::support::{Site, all_problems, finding, items, text};

fn schema_1() -> Site {
    let site = Site::new();
    let packed = &include_bytes!("../fixtures/schema-1/site.tar.gz")[..];
    tar::Archive::new(GzDecoder::new(packed))
        .unpack(site.path(""))
        .unwrap();
    site
}

#[test]
fn runs_of_schema_1_give_their_verdicts_with_their_waivers_and_notes() {
    let site = schema_1();
    let listed = site.run("runs list --format json").expect(0);
    let said =
        |run: &serde_json::Value| format!("{} {}", text(&run["command"]), text(&run["verdict"]));
    let runs: Vec<_> = items(&listed.json()["runs"]).map(said).collect();
    assert_eq!(
        (runs.join(", "), &*listed.stderr),
        ("drift fail, accept pass, preflight fail".into(), "")
    );

    let first = site.json("report first", 0);
    assert_eq!(all_problems(&first), ["n1 waived firmware.bmc"]);
    let waived = finding(&first, "n1", "firmware.bmc");
    assert_eq!(
        (text(&waived["waiver"]["approver"]), text(&waived["owner"])),
        ("site lead", "firmware crew")
    );
    assert_eq!(items(&site.json("report pilot", 0)["stages"]).count(), 6);
    assert_eq!(
        all_problems(&site.json("report last", 1)),
        ["n1 fail drift.software"; 2]
    );
    site.run("report pilot --format html").expect(0);

    assert_eq!(items(&site.json("waivers", 0)["waivers"]).count(), 1);
    assert!(
        site.run("journal")
            .expect(0)
            .stdout
            .contains("began bmc locator")
    );
    assert_eq!(items(&site.json("trust list", 0)["keys"]).count(), 2);
    assert!(site.run("export ansible").expect(0).stdout.contains("n1"));
    assert_eq!(
        finding(
            &site.json("drift n1 --since pilot --via bmc", 0),
            "n1",
            "drift.bios"
        )["status"],
        "pass"
    );
}

#[test]
fn inputs_of_schema_1_load() {
    let site = schema_1();
    for name in ["gb200-pilot", "dgx-h100-pilot"] {
        let lines = [
            "inventory lint",
            "accept all --dry-run",
            &format!("image render all -o {name}"),
        ];
        lines.iter().for_each(|line| {
            _ = site
                .run(&format!("-i inventories/{name}.yaml {line}"))
                .expect(0)
        });
    }
    site.run("-i inventories/dgx-h100-pilot.yaml firmware update a-n01 --dry-run --fault a-n01:runs=*-1.2").expect(0);
}

#[test]
fn a_record_of_schema_1_verifies() {
    let site = Site::new();
    site.write(
        "record.tar",
        include_bytes!("../fixtures/schema-1/record.tar"),
    )
    .write(
        "signer.pub",
        include_bytes!("../fixtures/schema-1/signer.pub"),
    );
    let verified = site.json("verify record.tar --signers signer.pub", 0);
    assert_eq!(
        (text(&verified["verdict"]), &verified["waiver_count"]),
        ("pass", &1.into())
    );
}

#[test]
fn a_check_that_is_newer_than_a_run_is_named_and_not_judged() {
    let site = schema_1();
    let folder = site.json("runs show first", 0)["folder"].take();
    let [run, host] =
        ["run.json", "evidence/n1.ssh.json"].map(|name| format!("{}/{name}", text(&folder)));
    [run, host].iter().for_each(|file| {
        _ = site.write(
            file,
            site.read(file).replace("\"software.reboot\"", "\"other\""),
        )
    });
    assert!(
        site.run("report first")
            .expect(0)
            .stdout
            .contains("software.reboot.")
    );
}

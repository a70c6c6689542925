//! The signing page, countersignatures, and records of several runs.

use russh::keys::ssh_key::{HashAlg, LineEnding};
use serde_json::{Value, json};

use crate::records::{Members, forge, key, members, pack, write_key_pair};
use crate::support::{Ran, Site, assert_contains, items, text};

const INVENTORY: &str = "\
schema: 1
simulator: {}
order: {number: 004711, supplier: Supplier <Ltd>}
defaults: {baseline: ./pins.yaml, facility: {rack_power: '<= 45 kW'}}
racks:
  rack-a:
    devices: [{name: 'a[1-2]', bmc: {address: '192.0.2.[1-2]'}, ssh: {address: '198.51.100.[1-2]', sudo: true}}]
  rack-b:
    devices: [{name: b1, bmc: {address: 192.0.2.3}, ssh: {address: 198.51.100.3, sudo: true}}]
";

const PLAYBOOK: &str = "\
schema: 1
stages:
  - {name: preflight, test: preflight}
  - {name: node, test: nccl, scope: node, size: 16GiB, limits: {busbw: '>= 300 GB/s', of_median: '>= 60 %'}, provisional: true}
  - {name: left-out, test: dcgm, level: 1, skip: true}
  - {name: soak, test: thermal-soak, duration: 1h}
";

const BOTH: &str = "--signers key.pub --signers other.pub --require-countersignature";

/// A site with the signer's `key`, the other party's `other`, and a stranger's `third`.
fn site_with_keys() -> Site {
    let site = Site::new();
    write_key_pair(&site);
    for (name, seed) in [("other", 2), ("third", 3)] {
        site.write(name, key(seed).to_openssh(LineEnding::LF).unwrap());
        let public = key(seed).public_key().to_openssh().unwrap();
        site.write(&format!("{name}.pub"), public);
    }
    site
}

/// Runs a command that makes a run, and returns the run's id.
fn run_id(site: &Site, line: &str, code: i32) -> String {
    text(&site.json(line, code)["run"]).to_owned()
}

fn first_page(html: &str) -> &str {
    html.split("</section>").next().unwrap()
}

fn fingerprint(seed: u8) -> String {
    key(seed).fingerprint(HashAlg::Sha256).to_string()
}

#[test]
fn the_signing_page_says_what_was_accepted_and_what_was_not() {
    let site = site_with_keys();
    site.write("inventory.yaml", INVENTORY)
        .write("pins.yaml", "schema: 1\nplatform: dgx-h100\n")
        .write("playbooks/long.yaml", PLAYBOOK);
    let report = site.json("accept rack-a --playbook long --yes --fault a2:slow-gpu", 0);
    let headline = "Accepted (the site's own long, 1 h soak)";
    assert_eq!(report["headline"], headline);
    let acceptance = &report["acceptance"];
    assert_eq!(acceptance["order"]["number"], "004711");
    assert_eq!(acceptance["soak"]["not_soaked"], json!([]));
    let mut tests = items(&acceptance["tests"]);
    let limits = &tests.find(|test| test["stage"] == "node").unwrap()["limits"];
    let findings = items(&report["devices"][1]["findings"]);
    let mut of_slow_node = findings.filter(|finding| finding["check"] == "nccl.busbw");
    let slowest = &of_slow_node.next().unwrap()["metrics"][0]["value"];
    for (row, limit) in [(&limits[0], ">= 300 GB/s"), (&limits[1], ">= 60 %")] {
        let shown = json!([row["limit"], row["worst"], row["at"], row["provisional"]]);
        assert_eq!(shown, json!([limit, slowest, "a2", true]));
    }
    site.run("report last --format markdown")
        .expect_stdout(headline)
        .expect_stdout("| node | busbw | \\>= 300 GB/s (provisional) |")
        .expect_stdout("Skipped: left-out.");

    // The flags win over the inventory, and are no reason to mark the run as judged again.
    site.run("sign last --key key --order PO-1 --customer Buyer -o record.tar")
        .expect_stdout(headline);
    let verified = site.json(
        "verify record.tar --signers key.pub --require-pass --page page.html",
        0,
    );
    assert_eq!(verified["accepted"], true);
    let by_a_stranger = site.json("verify record.tar --signers third.pub", 1);
    assert_eq!(by_a_stranger["accepted"], false);
    let signed_page = String::from_utf8(members(&site)["report.html"].clone()).unwrap();
    for page in [signed_page, site.read("page.html")] {
        let key = fingerprint(1);
        let key = key.split(['/', '+']).next().unwrap();
        for words in [
            "PO-1",
            "Supplier &lt;Ltd&gt;",
            "Buyer",
            "≥ 300 GB",
            "≥ 1 h",
            key,
        ] {
            assert_contains(first_page(&page), words);
        }
        assert!(!page.contains("004711") && !page.contains("verdict pass lesser"));
    }

    // A site that requires a playbook takes no other, however long its soak.
    let required = |name| format!("{INVENTORY}handover: {{requires: {name}}}\n");
    site.write("playbooks/short.yaml", PLAYBOOK.replace("1h", "5m"));
    for (name, headline) in [
        ("short", "Accepted (the site's own short, 5 min soak)"),
        (
            "long",
            "Passed short only (the site's own short, 5 min soak; hand-over requires long)",
        ),
    ] {
        site.write("inventory.yaml", required(name));
        assert_eq!(
            site.json("accept b1 --playbook short --yes", 0)["headline"],
            headline
        );
    }
    site.write("inventory.yaml", INVENTORY);

    // A smoke run is no acceptance in any format, and nor is a record that rests on one.
    let smoke = "Passed smoke only (built-in smoke, no soak; not a full acceptance)";
    site.run("accept rack-b --playbook smoke")
        .expect(0)
        .expect_stdout(smoke);
    for format in ["json", "markdown", "csv", "junit", "html"] {
        let ran = site.run(&format!("report last --format {format}"));
        assert!(
            !ran.expect_stdout(smoke).stdout.contains("Accepted"),
            "{format}"
        );
    }
    let both = format!("sign last {} --key key -o two.tar", text(&report["run"]));
    assert_eq!(site.json(&both, 0)["accepted"], false);
    site.run("verify two.tar --signers key.pub --require-pass --page two.html")
        .expect(0)
        .expect_stdout("not a full acceptance");
    for words in [
        "verdict pass lesser",
        "no soak on b1",
        "different playbooks",
        "004711",
    ] {
        assert_contains(first_page(&site.read("two.html")), words);
    }
}

#[test]
fn a_stage_that_was_skipped_makes_no_acceptance() {
    let site = Site::new();
    site.write("pins.yaml", "schema: 1\nplatform: dgx-h100\n");
    for (handover, preflight, soak) in [
        ("", "skip: true", "skip: false"),
        (
            "handover: {requires: own}\n",
            "skip: false",
            "platforms: {dgx-h100: {skip: true}}",
        ),
    ] {
        let preflight = format!("{{name: preflight, test: preflight, {preflight}}}");
        let soak = format!("{{name: soak, test: thermal-soak, duration: 1h, {soak}}}");
        let playbook = format!("schema: 1\nstages: [{preflight}, {soak}]\n");
        site.write("inventory.yaml", format!("{INVENTORY}{handover}"))
            .write("playbooks/own.yaml", playbook);
        let report = site.json("accept b1 --playbook own --yes", 0);
        assert_contains(text(&report["headline"]), "Passed own only");
        assert_eq!(report["accepted"], false);
    }
}

#[test]
fn a_record_of_release_1_is_countersigned_by_someone_who_has_nothing_else() {
    let site = site_with_keys();
    let original = include_bytes!("../fixtures/schema-1/record.tar");
    site.write("record.tar", original);
    site.run("countersign record.tar --key other --signers third.pub")
        .expect(1)
        .expect_stderr("not countersigned");
    site.run("countersign record.tar --key other")
        .expect(0)
        .expect_stdout("It shows: ")
        .expect_stdout("Wrote record-countersigned.tar");
    assert!(!site.path(".bringup").exists());

    // Only the two empty blocks that end an archive have moved.
    let countersigned = std::fs::read(site.path("record-countersigned.tar")).unwrap();
    assert!(countersigned.starts_with(&original[..original.len() - 1024]));
    assert_eq!(std::fs::read(site.path("record.tar")).unwrap(), original);
    let verified = site.json("verify record-countersigned.tar --signers other.pub", 0);
    assert_eq!(verified["signer"]["status"], "warn");
    assert_eq!(verified["key"], verified["signatures"][0]["key"]);
    assert_eq!(verified["signatures"][1]["key"], fingerprint(2));
}

/// A site whose `record.tar` is signed with `key`, and whose `both.tar` is countersigned too.
fn countersigned() -> Site {
    let site = site_with_keys();
    site.run("preflight a-ps1").expect(0);
    site.run("sign last --key key -o record.tar").expect(0);
    site.run("countersign record.tar --key other -o both.tar")
        .expect(0);
    site
}

#[test]
fn a_script_can_require_both_parties() {
    let site = countersigned();
    let [first, second] = ["key.pub", "other.pub"].map(|name| site.read(name));
    site.write("two", format!("seller {first}\nbuyer {second}\n"));
    site.write("one", format!("seller {first}\nseller {second}\n"));
    for (arguments, code) in [
        (format!("both.tar {BOTH}"), 0),
        (format!("record.tar {BOTH}"), 1),
        (format!("both.tar {BOTH} --signers third.pub"), 1),
        ("both.tar --signers key.pub".into(), 0),
        ("both.tar --signers third.pub".into(), 1),
        ("both.tar --require-countersignature".into(), 3),
        (
            "both.tar --require-countersignature --signers key.pub".into(),
            1,
        ),
        (
            "both.tar --require-countersignature --signers two".into(),
            0,
        ),
        (
            "both.tar --require-countersignature --signers one".into(),
            1,
        ),
    ] {
        site.run(&format!("verify {arguments}")).expect(code);
    }
    site.run("verify both.tar --signers two --page page.html")
        .expect_stdout("Countersigner pass     buyer, ");
    for words in ["UTC by seller", "Countersigned at", "UTC by buyer"] {
        assert_contains(first_page(&site.read("page.html")), words);
    }
    for key in ["key", "other"] {
        site.run(&format!("countersign both.tar --key {key}"))
            .expect(1)
            .expect_stderr("has signed the record already");
    }
    site.run("countersign both.tar --key third -o three.tar")
        .expect(0);
    site.run(&format!("verify three.tar {BOTH} --signers third.pub"))
        .expect(0);
}

#[test]
fn a_bad_countersignature_fails_the_record() {
    const STATEMENT: &str = "countersignature-1.json";
    const SIGNATURE: &str = "countersignature-1.json.sig";
    let site = countersigned();
    std::fs::rename(site.path("both.tar"), site.path("record.tar")).unwrap();
    let good = members(&site);
    let edited = |edit: &dyn Fn(&mut Members)| {
        let mut members = good.clone();
        edit(&mut members);
        members
    };
    let signed_by = |seed, message: &[u8]| {
        let signature = key(seed).sign("bringup-record", HashAlg::Sha512, message);
        signature
            .unwrap()
            .to_pem(LineEnding::LF)
            .unwrap()
            .into_bytes()
    };

    let cases = [
        ("is bad", edited(&|it| it[STATEMENT].push(b' '))),
        ("has no", edited(&|it| _ = it.pop())),
        (
            "already",
            edited(&|it| it[SIGNATURE] = signed_by(1, &it[STATEMENT])),
        ),
        // The same manifest with another first signature is another record.
        (
            "another record",
            edited(&|it| it["manifest.json.sig"] = signed_by(3, &it["manifest.json"])),
        ),
        (
            "another record",
            edited(&|it| {
                for name in [STATEMENT, SIGNATURE] {
                    it.insert(name.replace('1', "2"), it[name].clone());
                }
            }),
        ),
        (
            "extra",
            edited(&|it| _ = it.insert("extra".into(), Vec::new())),
        ),
    ];
    for (why, members) in cases {
        site.write("record.tar", pack(&members));
        let verified = site.json("verify record.tar --signers key.pub --signers other.pub", 1);
        assert_contains(text(&verified["integrity"]["message"]), why);
        assert_eq!(verified["signatures"], json!([]));
        site.run("countersign record.tar --key third").expect(1);
    }
    assert!(!site.path("record-countersigned.tar").exists());
}

#[test]
fn a_pass_in_one_run_of_a_record_hides_no_failure_in_another() {
    let site = site_with_keys();
    let both_pass = run_id(&site, "preflight a-ps1 a-ps2 b-ps1", 0);
    let a_fails = run_id(&site, "preflight a-ps1 a-ps2 --fault a-ps1:old-bmc", 1);
    let one_passes = run_id(&site, "preflight a-ps1", 0);
    let in_part = run_id(&site, "preflight a-ps1 a-ps2 --only health", 0);
    let a_passes = run_id(&site, "preflight a-ps1 a-ps2", 0);

    // The runs, and how `verify --require-pass` ends. Only the last repeats all that failed.
    let cases = [
        ([&a_fails, &both_pass], 1),
        ([&a_fails, &one_passes], 1),
        ([&a_fails, &in_part], 1),
        ([&a_fails, &a_passes], 0),
    ];
    for ([one, other], code) in cases {
        _ = std::fs::remove_file(site.path("record.tar"));
        site.run(&format!("sign {one} {other} --key key -o record.tar"))
            .expect(0)
            .expect_stdout("nothing was tested across them");
        let verified = site.json("verify record.tar --signers key.pub --require-pass", code);
        assert_eq!(verified["result"], "pass");
    }
    let members = members(&site);
    let page = String::from_utf8_lossy(&members["report.html"]);
    assert_contains(first_page(&page), "was fail (firmware.bmc on a-ps1)");

    // Every run is judged again, and so is the whole.
    let of_run = format!("runs/{a_fails}/report.json");
    for (name, from, to) in [
        (&*of_run, "\"fail\"", "\"pass\""),
        ("report.json", "a-ps2", "a-ps3"),
    ] {
        let flattering = String::from_utf8_lossy(&members[name]).replace(from, to);
        forge(&site, members.clone(), name, flattering.into());
        site.run("verify record.tar --signers key.pub")
            .expect(1)
            .expect_stdout("other findings");
    }

    // A failure that is left out of the record travels with it.
    let warning = format!("LATER FAILURE: a-ps1 failed in run {a_fails}");
    site.run(&format!("sign {both_pass} --key key"))
        .expect_stdout(&warning);
    site.run(&format!("verify bringup-{both_pass}.tar"))
        .expect_stdout(&warning);
    site.run(&format!("sign last {a_passes} --key key"))
        .expect(2)
        .expect_stderr("named twice");
}

#[test]
fn real_and_simulated_runs_never_share_a_record() {
    let site = site_with_keys();
    let simulated = run_id(&site, "preflight a-ps1", 0);
    // A real inventory, whose one BMC hangs up on every caller.
    let bmc = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = bmc.local_addr().unwrap();
    std::thread::spawn(move || bmc.incoming().for_each(drop));
    let login = "user: u, password: {file: key.pub}";
    let device = format!("{{name: n1, bmc: {{address: '{address}', {login}}}}}");
    site.write(
        "real.yaml",
        format!("schema: 1\nracks: {{r1: {{devices: [{device}]}}}}\n"),
    );
    let real = run_id(&site, "-i real.yaml preflight all --timeout 1s", 3);
    site.run(&format!("sign {real} {simulated} --key key"))
        .expect(2)
        .expect_stderr("is simulated, and the other is not");
}

#[test]
fn sign_needs_nothing_but_a_run_and_notes_what_it_signed() {
    let site = site_with_keys();
    let run = run_id(&site, "preflight a-ps1 a-ps2 --fault a-ps2:old-bmc", 1);
    site.run("sign last").expect(2).expect_stderr("give --key");
    site.write(".ssh/id_ed25519", site.read("key"));
    for name in [format!("bringup-{run}.tar"), format!("bringup-{run}-2.tar")] {
        assert_eq!(site.json("sign last", 0)["file"], name);
    }
    let mut notes = std::fs::read_dir(site.path(".bringup/sim/signings")).unwrap();
    let note = std::fs::read(notes.next().unwrap().unwrap().path()).unwrap();
    let note: Value = serde_json::from_slice(&note).unwrap();
    assert_eq!(note["passed"], json!({"a-ps1": run}));
    assert_eq!(note["sha256"], site.sha256(text(&note["path"])));

    // A machine with no room to unpack it says nothing against the record.
    let mut verify = site.command(&format!("verify bringup-{run}.tar"));
    let ran = Ran::of(verify.env("TMPDIR", site.path("missing")));
    ran.expect(4).expect_stderr("set TMPDIR");
}

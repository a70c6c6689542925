//! Signed records, forgeries of them, and the vendor's bundle.

use std::io::{Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::ssh_key::{HashAlg, LineEnding, PrivateKey};
use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, assert_contains, replace_pattern, text};

/// The contents of an archive's files by their names, in the archive's order.
pub type Members = IndexMap<String, Vec<u8>>;

const VERIFY: &str = "verify record.tar --signers key.pub";

/// A fixed key. The signer's seed is 1.
pub fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

/// Writes the signer's `key` and `key.pub`.
pub fn write_key_pair(site: &Site) {
    site.write("key", key(1).to_openssh(LineEnding::LF).unwrap());
    site.write("key.pub", key(1).public_key().to_openssh().unwrap());
}

/// Runs the command `run`, and signs its result into `record.tar` with these flags.
///
/// The site also has an empty baseline, `other.yaml`.
fn signed(run: &str, flags: &str) -> Site {
    let site = Site::new();
    write_key_pair(&site);
    site.write("other.yaml", "schema: 1\n").run(run);
    site.run(&format!("sign last --key key -o record.tar {flags}"))
        .expect(0);
    site
}

/// Reads a tar archive.
fn unpack(archive: impl Read) -> Members {
    let mut members = Members::new();
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let mut entry = entry.unwrap();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        members.insert(entry.path().unwrap().display().to_string(), bytes);
    }
    members
}

/// A tar header like bringup's own, with any name and size, even one that `tar` would refuse.
fn header(name: &str, size: u64, kind: tar::EntryType) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    if !kind.is_file() {
        header.set_entry_type(kind);
    }
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_cksum();
    header
}

/// Writes a tar archive.
pub fn pack(members: &Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let header = header(name, bytes.len() as u64, tar::EntryType::Regular);
        archive.append(&header, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Compresses an archive.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

/// The files in the site's `record.tar`.
pub fn members(site: &Site) -> Members {
    unpack(std::fs::File::open(site.path("record.tar")).unwrap())
}

/// Replaces a member of `record.tar` as a dishonest signer would: with the right hash and a good
/// signature.
pub fn forge(site: &Site, mut members: Members, name: &str, bytes: Vec<u8>) {
    let mut manifest: Value = serde_json::from_slice(&members["manifest.json"]).unwrap();
    manifest["files"][name] = site.write("member", &bytes).sha256("member").into();
    members[name] = bytes;
    members["manifest.json"] = manifest.to_string().into();
    let signature = key(1)
        .sign("bringup-record", HashAlg::Sha512, &members["manifest.json"])
        .unwrap();
    members["manifest.json.sig"] = signature.to_pem(LineEnding::LF).unwrap().into();
    site.write("record.tar", pack(&members));
}

#[test]
fn a_record_is_checked_by_someone_who_has_nothing_else() {
    let site = signed(
        "accept a-n01 a-n02 --playbook smoke --fault a-n02:slow-gpu",
        "",
    );
    site.run("sign last --key key -o record.tar").expect(2);
    std::fs::remove_dir_all(site.path(".bringup")).unwrap();
    let shown = site
        .run(&format!("{VERIFY} --page page.html"))
        .expect(0)
        .stdout;
    snapshot!(
        "verify",
        replace_pattern(&shown, r"at \S+ \S+ UTC", "at TIME")
    );
    assert!(site.read("page.html").contains("Rejected"));
    assert!(!site.path(".bringup").exists());

    assert_eq!(
        site.json("verify record.tar", 3)["signer"]["status"],
        "unknown"
    );

    let verify_with_signer = |line: String| {
        site.write("signers", line);
        site.run("verify record.tar --signers signers")
    };
    let public_key = site.read("key.pub");
    let allowed_for =
        |namespaces| format!("lead@site.example namespaces=\"{namespaces}\" {public_key}");
    verify_with_signer(key(2).public_key().to_openssh().unwrap()).expect(1);
    verify_with_signer(allowed_for("git")).expect(1);
    verify_with_signer(allowed_for("bringup-*")).expect(0);
}

#[test]
fn one_changed_byte_fails_wherever_it_is() {
    let site = signed("preflight a-ps1", "");
    let whole = std::fs::read(site.path("record.tar")).unwrap();
    for at in (0..whole.len())
        .step_by(whole.len() / 150)
        .chain([whole.len() - 1])
    {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        assert_eq!(
            site.write("record.tar", changed).json(VERIFY, 1)["integrity"]["status"],
            "fail",
            "byte {at}"
        );
    }
    site.write("record.tar", [&whole[..], b"\0"].concat())
        .run(VERIFY)
        .expect(1);
    site.write("record.tar", &whole[..whole.len() - 1])
        .run(VERIFY)
        .expect(1);
    site.write("record.tar", whole).run(VERIFY).expect(0);
}

#[test]
fn a_signed_verdict_that_the_evidence_does_not_give_is_shown() {
    let site = signed("preflight a-n01 --fault a-n01:old-driver", "");
    let members = members(&site);
    let flattering =
        String::from_utf8_lossy(&members["report.json"]).replace("\"fail\"", "\"pass\"");
    forge(&site, members, "report.json", flattering.into());
    let result = site.json(VERIFY, 1);
    assert_eq!(
        ["integrity", "signer", "judgement"].map(|step| text(&result[step]["status"])),
        ["pass", "pass", "fail"]
    );
    assert!(
        result["differences"]
            .to_string()
            .contains("a-n01 software.driver: signed as pass 570.148.08, and now fail")
    );
}

#[test]
fn a_preflight_is_not_passed_off_as_an_acceptance_of_hardware() {
    let site = signed("preflight a-ps1", "");
    site.run(&format!("{VERIFY} --require-pass"))
        .expect(0)
        .expect_stdout("is no acceptance")
        .expect_stdout("its pass is SIMULATED: no hardware was tested");
    site.run(&format!("{VERIFY} --require-pass --format json"))
        .expect_stderr("SIMULATED");

    let mut members = members(&site);
    let manifest = String::from_utf8_lossy(&members["manifest.json"]);
    members["manifest.json"] = manifest.replace("\"preflight\"", "\"accept\"").into();
    let report = members["report.json"].clone();
    forge(&site, members, "report.json", report);
    site.run(VERIFY).expect(1).expect_stdout("another run");
}

#[test]
fn an_altered_report_of_release_1_is_not_put_down_to_its_rules() {
    let site = Site::new();
    write_key_pair(&site);
    site.write(
        "record.tar",
        include_bytes!("../fixtures/schema-1/record.tar"),
    );
    let members = members(&site);
    let mut report: Value = serde_json::from_slice(&members["report.json"]).unwrap();
    forge(
        &site,
        members.clone(),
        "report.json",
        report.to_string().into(),
    );
    site.run(VERIFY).expect(0);

    let findings = report["devices"][0]["findings"].as_array_mut().unwrap();
    let passed = findings.iter_mut().find(|each| each["status"] == "pass");
    passed.unwrap()["status"] = "warn".into();
    forge(&site, members, "report.json", report.to_string().into());
    site.run(VERIFY).expect(1).expect_stdout("signed as warn");
}

#[test]
fn an_archive_that_leaves_its_folder_or_is_absurd_is_refused() {
    let site = signed("preflight a-ps1", "");
    let members = members(&site);
    let outside = site.path("outside").display().to_string();
    // An archive of one header, and the two empty blocks that end every archive.
    let only =
        |name: &str, size, kind| [header(name, size, kind).as_bytes(), &[0; 1024][..]].concat();
    let cases = [
        (
            only("../outside", 0, tar::EntryType::Regular),
            "no plain file",
        ),
        (only(&outside, 0, tar::EntryType::Regular), "no plain file"),
        (only("run", 0, tar::EntryType::Symlink), "no plain file"),
        (
            only("run/run.json", 1 << 50, tar::EntryType::Regular),
            "absurd size",
        ),
        (
            pack(&Members::from([("zeros".into(), vec![0; 8 << 20])])),
            "absurd size",
        ),
        (
            only("././@LongLink", 1 << 40, tar::EntryType::GNULongName),
            "no plain file",
        ),
        (
            only("run/report.json.gz", 0, tar::EntryType::Regular),
            "no plain file",
        ),
    ];
    for (archive, why) in cases {
        forge(&site, members.clone(), "evidence.tar.gz", gzip(&archive));
        assert!(
            text(&site.json(VERIFY, 1)["judgement"]["message"]).contains(why),
            "{why}"
        );
        assert_eq!(
            site.write("record.tar", archive).json(VERIFY, 1)["integrity"]["status"],
            "fail"
        );
    }
    assert!(!site.path("outside").exists());
    std::fs::File::create(site.path("record.tar"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    site.run(VERIFY).expect(2);
}

#[test]
fn the_marks_are_on_the_first_page_and_in_verify() {
    let site = signed("preflight a-n01 --via bmc", "--baseline other.yaml");
    let page = String::from_utf8(members(&site)["report.html"].clone()).unwrap();
    let shown = site.run(VERIFY).expect(0).stdout;
    let first_page = page.split("</section>").next().unwrap();
    for mark in [
        "SIMULATED",
        "PARTIAL: checks",
        "PARTIAL: the run leaves out",
        "JUDGED AGAIN",
    ] {
        assert_contains(first_page, mark);
        assert_contains(&shown, mark);
    }
}

#[test]
fn other_limits_judge_the_same_figures_and_say_so() {
    let site = Site::new();
    let playbook = |limit| {
        format!(
            "\
schema: 1
stages:
  - {{name: node, test: nccl, scope: node, size: 16GiB, limits: {{busbw: '>= {limit} GB/s'}}}}
"
        )
    };
    site.write("hard.yaml", playbook(5000))
        .write("easy.yaml", playbook(5))
        .run("accept a-n01 --playbook hard.yaml")
        .expect(1);
    let report = site.json("report last --playbook easy.yaml", 0);
    assert_eq!(report["rejudged"], true);
    assert_eq!(
        report["inputs"].as_array().unwrap().last().unwrap()["sha256"],
        site.sha256("easy.yaml")
    );
    site.run("report last --playbook smoke").expect(2);
}

#[test]
fn a_bundle_has_what_a_return_needs() {
    let site = Site::new();
    site.run("accept a-n01 a-n02 --playbook smoke --fault a-n02:slow-gpu")
        .expect(1);
    site.run("bundle a-n02 -o return.tar.gz").expect(0);
    let bundle = std::fs::File::open(site.path("return.tar.gz")).unwrap();
    let files = unpack(GzDecoder::new(bundle));
    let file = |suffix: &str| {
        let name = files.keys().find(|name| name.ends_with(suffix)).unwrap();
        String::from_utf8_lossy(&files[name])
    };
    assert_contains(&file("facts.txt"), "SIMA-N02-G3");
    assert_contains(&file("facts.txt"), "HGX_FW_GPU_0");
    assert_contains(&file("a-n01.txt"), "busbw");
    assert_contains(&file("a-n02.txt"), "busbw");
    assert_contains(&file("kernel-log.txt"), "$");

    let names: String = files.keys().map(|name| format!("{name}\n")).collect();
    let readme = replace_pattern(&file("README.md"), r"begun \S+ \S+ UTC", "begun TIME");
    snapshot!("bundle", format!("{names}\n{readme}"));
}

#[test]
fn no_report_replaces_a_record_or_a_key_and_facts_are_not_signed() {
    let site = signed("preflight a-ps1", "");
    for file in ["record.tar", "key"] {
        site.run(&format!("report last -o {file}"))
            .expect(2)
            .expect_stderr("give -o another name");
    }
    site.run(VERIFY).expect(0);
    site.run("facts a-ps1").expect(0);
    site.run("sign last --key key")
        .expect(2)
        .expect_stderr("only read facts");
}

#[test]
fn require_pass_asks_for_a_whole_pass_that_still_holds() {
    let require_pass = format!("{VERIFY} --require-pass");
    let cases = [
        ("preflight a-ps1", "", 0),
        ("preflight a-ps1 --fault a-ps1:psu-failed", "", 1),
        ("preflight a-ps1 --fault a-ps1:bmc-down", "", 3),
        ("preflight a-ps1 --only health", "", 3),
        ("preflight a-ps1", "--baseline other.yaml", 3),
    ];
    for (run, flags, code) in cases {
        let site = signed(run, flags);
        assert_eq!(site.json(&require_pass, code)["result"], "pass", "{run}");
    }

    let site = signed("preflight a-ps1 --fault a-ps1:old-bmc", "");
    site.run("waive a-ps1 firmware.bmc --reason Known --approver Lead --expires 2999-01-31")
        .expect(0);
    std::fs::remove_file(site.path("record.tar")).unwrap();
    site.run("sign last --key key -o record.tar")
        .expect(0)
        .expect_stdout("only a preflight run");
    site.run(&require_pass).expect(0);
    site.run("verify record.tar --require-pass").expect(3);

    // The record is made to have been signed long ago, under a waiver that has expired since.
    edit_evidence(&site, |name, contents| match name {
        "remarks.json" => replace_pattern(&contents, r#""at": ?"\d{4}"#, r#""at": "2000"#)
            .replace("2999-", "2001-"),
        _ => contents,
    });
    site.run(VERIFY).expect(0);
    site.run(&require_pass)
        .expect(1)
        .expect_stdout("has expired");
}

/// Edits each file of the evidence in `record.tar`, and signs the record again.
pub fn edit_evidence(site: &Site, edit: impl Fn(&str, String) -> String) {
    let members = members(site);
    let mut evidence = unpack(GzDecoder::new(&members["evidence.tar.gz"][..]));
    for (name, bytes) in &mut evidence {
        *bytes = edit(name, String::from_utf8_lossy(bytes).into()).into();
    }
    forge(site, members, "evidence.tar.gz", gzip(&pack(&evidence)));
}

#[test]
fn a_record_of_an_earlier_edition_may_differ_by_corrected_rules() {
    // The signed status of one finding, the fault behind it, and how the record verifies.
    for (signed_as, fault, code) in [("warn", "", 0), ("pass", "--fault a-ps1:old-bmc", 1)] {
        let site = signed(&format!("preflight a-ps1 --only firmware {fault}"), "");
        let members = members(&site);
        let mut report: Value = serde_json::from_slice(&members["report.json"]).unwrap();
        for finding in report["devices"][0]["findings"].as_array_mut().unwrap() {
            if finding["check"] == "firmware.bmc" {
                finding["status"] = signed_as.into();
            }
        }
        forge(&site, members, "report.json", report.to_string().into());
        site.run(VERIFY).expect(1).expect_stdout("other findings");

        // Make it a run of the first edition, whose rules gave the signed report.
        edit_evidence(&site, |name, contents| match name {
            "run/report.json" => report.to_string(),
            _ => replace_pattern(&contents, r#""edition": ?\d+,"#, ""),
        });
        site.run(VERIFY)
            .expect(code)
            .expect_stdout("corrected since the run")
            .expect_stdout("a-ps1 firmware.bmc: signed as");
    }
}

//! Signed records, forgeries of them, and the vendor's bundle.

use std::io::{Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::ssh_key::{HashAlg, LineEnding, PrivateKey};
use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, text};

type Members = IndexMap<String, Vec<u8>>;

const VERIFY: &str = "verify record.tar --signers key.pub";

fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

/// Writes the signer's `key` and `key.pub`.
pub fn write_key_pair(site: &Site) {
    site.write("key", key(1).to_openssh(LineEnding::LF).unwrap());
    site.write("key.pub", key(1).public_key().to_openssh().unwrap());
}

fn signed(run: &str, flags: &str) -> Site {
    let site = Site::new();
    write_key_pair(&site);
    site.write("other.yaml", "schema: 1\n").run(run);
    site.run(&format!("sign last --key key -o record.tar {flags}"))
        .expect(0);
    site
}

fn unpack(bytes: impl Read) -> Members {
    let member = |entry: std::io::Result<tar::Entry<'_, _>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    tar::Archive::new(bytes)
        .entries()
        .unwrap()
        .map(member)
        .collect()
}

/// It writes any name and any size that it is given.
fn header(name: &str, size: u64, kind: tar::EntryType) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkflag = [kind.as_byte()].map(|flag| {
        if kind.is_file() {
            header.as_old().linkflag[0]
        } else {
            flag
        }
    });
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_cksum();
    header
}

fn pack(members: &Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        archive
            .append(
                &header(name, bytes.len() as u64, tar::EntryType::Regular),
                &bytes[..],
            )
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn members(site: &Site) -> Members {
    unpack(std::fs::File::open(site.path("record.tar")).unwrap())
}

/// As a dishonest signer would write it: with the right hashes and a good signature.
fn forge(site: &Site, mut members: Members, name: &str, bytes: Vec<u8>) {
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
        regex::Regex::new(r"at \S+ \S+ UTC")
            .unwrap()
            .replace(&shown, "at TIME")
            .to_string()
    );
    assert!(site.read("page.html").contains("Rejected") && !site.path(".bringup").exists());

    assert_eq!(
        site.json("verify record.tar", 3)["signer"]["status"],
        "unknown"
    );
    let listed = |line: String, code| {
        _ = site
            .write("signers", line)
            .run("verify record.tar --signers signers")
            .expect(code)
    };
    listed(key(2).public_key().to_openssh().unwrap(), 1);
    listed(
        format!(
            "lead@site.example namespaces=\"git\" {}",
            site.read("key.pub")
        ),
        1,
    );
    listed(
        format!(
            "lead@site.example namespaces=\"bringup-*\" {}",
            site.read("key.pub")
        ),
        0,
    );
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
fn an_archive_that_leaves_its_folder_or_is_absurd_is_refused() {
    let site = signed("preflight a-ps1", "");
    let (members, outside) = (members(&site), site.path("outside").display().to_string());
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
    let (page, shown) = (
        String::from_utf8(members(&site)["report.html"].clone()).unwrap(),
        site.run(VERIFY).expect(0).stdout,
    );
    let first_page = page.split("</section>").next().unwrap();
    for mark in [
        "SIMULATED",
        "PARTIAL: checks",
        "PARTIAL: the run leaves out",
        "JUDGED AGAIN",
    ] {
        assert!(first_page.contains(mark) && shown.contains(mark), "{mark}");
    }
}

#[test]
fn other_limits_judge_the_same_figures_and_say_so() {
    let site = Site::new();
    let playbook = |limit| {
        format!(
            "schema: 1\nstages: [{{name: node, test: nccl, scope: node, size: 16GiB, limits: {{busbw: '>= {limit} GB/s'}}}}]"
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
    let files = unpack(GzDecoder::new(
        std::fs::File::open(site.path("return.tar.gz")).unwrap(),
    ));
    let file = |end: &str| {
        String::from_utf8_lossy(
            files
                .iter()
                .find(|(name, _)| name.ends_with(end))
                .unwrap()
                .1,
        )
    };
    assert!(
        file("facts.txt").contains("SIMA-N02-G3") && file("facts.txt").contains("HGX_FW_GPU_0")
    );
    assert!(
        file("a-n01.txt").contains("busbw")
            && file("a-n02.txt").contains("busbw")
            && file("kernel-log.txt").contains('$')
    );
    let readme = regex::Regex::new(r"begun \S+ \S+ UTC")
        .unwrap()
        .replace(&file("README.md"), "begun TIME")
        .to_string();
    snapshot!(
        "bundle",
        files
            .keys()
            .map(|name| format!("{name}\n"))
            .chain(["\n".into(), readme])
            .collect::<String>()
    );
}

#[test]
fn no_report_replaces_a_record_or_a_key_and_facts_are_not_signed() {
    let site = signed("preflight a-ps1", "");
    for file in ["record.tar", "key"] {
        assert!(
            site.run(&format!("report last -o {file}"))
                .expect(2)
                .stderr
                .contains("give -o another name")
        );
    }
    site.run(VERIFY).expect(0);
    site.run("facts a-ps1").expect(0);
    assert!(
        site.run("sign last --key key")
            .expect(2)
            .stderr
            .contains("only read facts")
    );
}

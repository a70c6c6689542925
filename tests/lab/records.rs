//! A record checked with OpenSSH and tar alone.

use crate::sshd::start_agent;
use crate::support::{Ran, Site};
use crate::{sh, shell};

/// The manual's commands that check `pilot.tar` without bringup.
fn recipe() -> &'static str {
    let manual = include_str!("../../docs/records.md");
    let (_, section) = manual.split_once("### Checking by hand").unwrap();
    let (_, block) = section.split_once("```sh\n").unwrap();
    block.split_once("```").unwrap().0
}

#[test]
#[ignore = "needs OpenSSH"]
fn ssh_keygen_accepts_our_signature_with_any_key_and_from_the_agent() {
    let site = Site::new();
    site.run("preflight a-ps1").expect(0);
    site.run("runs tag last first").expect(0);
    site.run("preflight b-ps1").expect(0);
    let _agent = start_agent(&site);

    // Each type of key, how the name of its file ends, and the runs. A public key makes `sign` and
    // `countersign` use the agent.
    let cases = [
        ("ed25519", "", "last"),
        ("ecdsa", "", "first last"),
        ("rsa", "", "last"),
        ("ed25519", ".pub", "last"),
    ];
    for (key_type, ending, runs) in cases {
        let make_keys = format!(
            "rm -rf key* other* *.tar record
            ssh-keygen -qt {key_type} -N '' -f key
            ssh-keygen -qt ed25519 -N '' -f other
            echo lead@supplier.example $(cat key.pub) > allowed_signers
            echo lead@customer.example $(cat other.pub) >> allowed_signers"
        );
        sh(&site, &make_keys);
        if ending == ".pub" {
            sh(
                &site,
                "SSH_AUTH_SOCK=agent ssh-add -q key other; rm key other",
            );
        }

        for line in [
            format!("sign {runs} --key key{ending} -o signed.tar"),
            format!("countersign signed.tar --key other{ending} -o pilot.tar"),
        ] {
            Ran::of(site.command(&line).env("SSH_AUTH_SOCK", site.path("agent"))).expect(0);
        }
        site.run("verify pilot.tar --signers allowed_signers --require-countersignature")
            .expect(0)
            .expect_stdout("lead@supplier.example");
        let said = sh(&site, recipe());
        assert_eq!(said.matches("Good \"bringup-record\" signature").count(), 2);
        for checked in ["evidence.tar.gz: OK", "manifest.json.sig: OK"] {
            assert!(said.contains(checked), "{key_type}: {said}");
        }
    }
    sh(
        &site,
        "tar -tzf record/evidence.tar.gz | grep -q run/evidence/b-ps1.bmc.json",
    );

    // The recipe stops at a file that is not what was signed.
    sh(
        &site,
        "echo >> record/report.json; tar -cf pilot.tar -C record .; rm -r record",
    );
    Ran::of(&mut shell(&site, recipe()))
        .expect(1)
        .expect_stdout("report.json: FAILED");
}

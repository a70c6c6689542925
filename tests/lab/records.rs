//! A record checked with OpenSSH and tar alone.

use crate::sh;
use crate::sshd::start_agent;
use crate::support::{Ran, Site};

/// Checks a record's signature and hashes without bringup, and then removes the record.
const BY_HAND: &str = r#"
    tar -xf record.tar
    rm record.tar
    ssh-keygen -Y verify -f signers -I lead@site.example -n bringup-record \
        -s manifest.json.sig < manifest.json
    for file in report.html report.json evidence.tar.gz; do
        grep -q "$(sha256sum < $file | cut -c-64)" manifest.json
    done
    tar -tzf evidence.tar.gz | grep -q run/evidence/a-ps1.bmc.json
"#;

#[test]
#[ignore = "needs OpenSSH"]
fn ssh_keygen_accepts_our_signature_with_any_key_and_from_the_agent() {
    let site = Site::new();
    site.run("preflight a-ps1").expect(0);
    let _agent = start_agent(&site);

    // Each type of key, and the file that `sign` is given. A public key makes it use the agent.
    let cases = [
        ("ed25519", "key"),
        ("ecdsa", "key"),
        ("rsa", "key"),
        ("ed25519", "key.pub"),
    ];
    for (key_type, key_file) in cases {
        let make_key = format!(
            "rm -f key key.pub
            ssh-keygen -qt {key_type} -N '' -f key
            echo lead@site.example $(cat key.pub) > signers"
        );
        sh(&site, &make_key);
        if key_file == "key.pub" {
            sh(&site, "SSH_AUTH_SOCK=agent ssh-add -q key; rm key");
        }

        let mut sign = site.command(&format!("sign last --key {key_file} -o record.tar"));
        Ran::of(sign.env("SSH_AUTH_SOCK", site.path("agent"))).expect(0);
        site.run("verify record.tar --signers signers")
            .expect(0)
            .expect_stdout("lead@site.example");
        let said = sh(&site, BY_HAND);
        assert!(
            said.starts_with("Good \"bringup-record\" signature"),
            "{key_type}: {said}"
        );
    }
}

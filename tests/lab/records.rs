//! A record checked with OpenSSH and tar alone.

use crate::sh;
use crate::support::{Daemon, Ran, Site, wait_until};

const BY_HAND: &str = "tar -xf record.tar && rm record.tar
    ssh-keygen -Y verify -f signers -I lead@site.example -n bringup-record -s manifest.json.sig < manifest.json
    for file in report.html report.json evidence.tar.gz; do grep -q \"$(sha256sum < $file | cut -c-64)\" manifest.json; done
    tar -tzf evidence.tar.gz | grep -q run/evidence/a-ps1.bmc.json";

#[test]
#[ignore = "needs OpenSSH"]
fn ssh_keygen_accepts_our_signature_with_any_key_and_from_the_agent() {
    let site = Site::new();
    site.run("preflight a-ps1").expect(0);
    let _agent = Daemon::start(
        std::process::Command::new("ssh-agent")
            .arg("-Da")
            .arg(site.path("agent"))
            .stdout(std::process::Stdio::null()),
    );
    wait_until("the agent", || site.path("agent").exists());
    for (kind, key) in [
        ("ed25519", "key"),
        ("ecdsa", "key"),
        ("rsa", "key"),
        ("ed25519", "key.pub"),
    ] {
        sh(
            &site,
            &format!(
                "rm -f key key.pub; ssh-keygen -qt {kind} -N '' -f key; echo lead@site.example $(cat key.pub) > signers"
            ),
        );
        if key == "key.pub" {
            sh(&site, "SSH_AUTH_SOCK=agent ssh-add -q key; rm key");
        }
        Ran::of(
            site.command(&format!("sign last --key {key} -o record.tar"))
                .env("SSH_AUTH_SOCK", site.path("agent")),
        )
        .expect(0);
        site.run("verify record.tar --signers signers")
            .expect(0)
            .expect_stdout("lead@site.example");
        assert!(
            sh(&site, BY_HAND).starts_with("Good \"bringup-record\" signature"),
            "{kind}"
        );
    }
}

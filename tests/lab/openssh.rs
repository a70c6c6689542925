//! Our SSH client against OpenSSH, a real shell and real sudo.

use std::net::Ipv6Addr;
use std::process::Command;

use serde_json::Value;

use crate::redfish::sushy_at;
use crate::sh;
use crate::sshd::{self, PASSWORD, Sshd};
use crate::support::{Daemon, Ran, Site, all_problems, finding, reserve_port, text, wait_until};

const QUICK: &str = "preflight all --only software.driver";

fn inventory(site: &Site, ssh: &str, more: &str) {
    site.write("pins.yaml", "schema: 1\nsoftware: {driver: 580.105.08}\n");
    let device =
        format!("{{name: n1, serial: LAB1, baseline: ./pins.yaml, ssh: {{{ssh}}}, {more}}}");
    site.write(
        "inventory.yaml",
        format!("schema: 1\nracks: {{r: {{devices: [{device}]}}}}\n"),
    );
}

fn direct(site: &Site, host: &Sshd, login: &str) {
    inventory(
        site,
        &format!("address: '127.0.0.1:{}', user: ops, {login}", host.port),
        "",
    );
}

#[track_caller]
fn refusal(site: &Site) -> Value {
    finding(&site.json(QUICK, 3), "n1", "reach.ssh").clone()
}

#[test]
#[ignore = "needs the lab"]
fn real_tools_are_read_through_a_noisy_login_even_with_one_session_allowed() {
    for settings in ["", "MaxSessions 1"] {
        let site = sshd::site();
        let host = Sshd::start(&site, settings);
        direct(&site, &host, "identity: key");
        let pins = format!(
            "schema: 1\nfirmware: {{host_bios: 1.10}}\ngpu: {{count: 2}}\nhost: {{mounts: {{/proc: proc}}}}\n\
             software: {{driver: 580.105.08, kernel: '{}', cuda: '13', packages: {{openssh-server: '*'}}}}\n\
             commands:\n  quotes: {{run: \"cat; printf %s 'it'\\\\''s' \\\"$LC_ALL\\\"\", expect: \"it'sC\"}}\n  \
             fails: {{run: exit 7}}\n  endless: {{run: 'yes'}}\n",
            sh(&site, "uname -r").trim()
        );
        let checks = "firmware.host_bios,gpu.count,host.mounts,software.driver,software.kernel,software.cuda,software.packages,software.commands";
        let report = site
            .write("pins.yaml", pins)
            .json(&format!("preflight all --only {checks}"), 1);
        let expected = [
            "n1 fail software.cuda",
            "n1 fail software.commands",
            "n1 unknown software.commands",
        ];
        assert_eq!(all_problems(&report), expected, "{settings}");
        assert_eq!(report["simulated"], false);

        let facts = site.json("facts n1", 0);
        assert_eq!(
            facts["devices"][0]["host"]["threads"].to_string(),
            sh(&site, "nproc --all").trim()
        );
        assert!(facts["devices"][0]["host"]["serial"].is_null());
        assert!(facts["devices"][0]["host"]["os"].is_string());
        assert_eq!(host.log(&site).matches("Accepted publickey").count(), 2);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_password_is_sent_once_and_never_saved() {
    let interactive = "PasswordAuthentication no\nKbdInteractiveAuthentication yes\nUsePAM yes";
    for (settings, failure) in [
        ("", "Failed password"),
        (interactive, "Failed keyboard-interactive"),
    ] {
        let site = sshd::site();
        let host = Sshd::start(&site, settings);
        direct(&site, &host, "password: {file: password}");
        site.json(QUICK, 0);
        assert!(!site.state().contains(PASSWORD));
        assert_eq!(
            refusal(site.write("password", "wrong"))["message"],
            "the host rejected the login"
        );
        assert_eq!(host.log(&site).matches(failure).count(), 1);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_certificate_beside_the_key_is_used() {
    let site = sshd::site();
    sh(
        &site,
        "ssh-keygen -qt ed25519 -N '' -f ca; ssh-keygen -qs ca -I lab -n ops key.pub; : > host/authorized",
    );
    let host = Sshd::start(
        &site,
        &format!("TrustedUserCAKeys {}", site.path("ca.pub").display()),
    );
    direct(&site, &host, "identity: key");
    site.json(QUICK, 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_locked_rsa_key_works_through_the_agent() {
    let site = sshd::site();
    let host = Sshd::start(&site, "");
    let _agent = Daemon::start(
        Command::new("ssh-agent")
            .args(["-D", "-a"])
            .arg(site.path("agent"))
            .stdout(std::process::Stdio::null()),
    );
    wait_until("the agent", || site.path("agent").exists());
    sh(
        &site,
        "ssh-keygen -qt rsa -N '' -f rsa; cp rsa.pub host/authorized; SSH_AUTH_SOCK=agent ssh-add -q key rsa",
    );
    direct(&site, &host, "identity: rsa");
    site.json(QUICK, 0);
    sh(&site, "ssh-keygen -qp -N locked -f rsa");
    assert!(text(&refusal(&site)["observed"]).contains("add it to the agent"));
    Ran::of(site.command(QUICK).env("SSH_AUTH_SOCK", site.path("agent"))).expect(0);
}

#[test]
#[ignore = "needs the lab"]
fn refused_sudo_is_unknown_and_the_line_it_names_is_enough() {
    let site = sshd::site();
    let host = Sshd::start(&site, "");
    direct(&site, &host, "identity: key, sudo: true");
    let report = site.json("preflight all --only identity.host_serial", 3);
    assert_eq!(all_problems(&report), ["n1 unknown reach.sudo"]);
    let line = |report: &Value, device| {
        text(&finding(report, device, "reach.sudo")["remedy"]).replace("add to sudoers: ", "")
            + "\n"
    };
    site.write("host/sudoers", line(&report, "n1"))
        .json("preflight all --only identity.host_serial", 0);

    let every_probe = Site::new().json("preflight a-n01 --fault a-n01:sudo-refused", 3);
    sh(
        site.write("longest", line(&every_probe, "a-n01")),
        "/usr/sbin/visudo -cf longest",
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_changed_host_key_gets_no_login_until_it_is_accepted() {
    let site = sshd::site();
    let mut host = Sshd::start(&site, "");
    direct(&site, &host, "password: {file: password}");
    site.json(QUICK, 0);
    let fingerprint = sh(
        &site,
        "rm host/key; ssh-keygen -qt ed25519 -N '' -f host/key; ssh-keygen -lf host/key | cut -d' ' -f2",
    );
    host.restart(&site, "");
    assert!(text(&refusal(&site)["observed"]).contains(fingerprint.trim()));
    assert_eq!(host.log(&site).matches(" password for ").count(), 1);
    site.run("trust accept n1").expect(0);
    site.json(QUICK, 0);
}

#[test]
#[ignore = "needs the lab"]
fn known_hosts_is_honoured() {
    let site = sshd::site();
    sh(
        &site,
        "ssh-keygen -qt ecdsa -N '' -f host/second; ssh-keygen -qt ed25519 -N '' -f ca; ssh-keygen -qs ca -hI lab -n 127.0.0.1 host/key.pub",
    );
    let settings = format!(
        "HostKey {}\nHostCertificate {}",
        site.path("host/second").display(),
        site.path("host/key-cert.pub").display()
    );
    let host = Sshd::start(&site, &settings);
    direct(&site, &host, "identity: key");
    site.write(".ssh/config", "StrictHostKeyChecking yes\n");
    assert!(text(&refusal(&site)["observed"]).contains("nothing vouches"));
    let cases = [
        ("", "host/second.pub", 0),
        ("", "key.pub", 3),
        ("@cert-authority ", "ca.pub", 0),
        ("@cert-authority ", "key.pub", 3),
    ];
    for (marker, key, code) in cases {
        site.write(
            ".ssh/known_hosts",
            format!("{marker}[127.0.0.1]:{} {}", host.port, site.read(key)),
        );
        sh(&site, "ssh-keygen -qHf .ssh/known_hosts 2>/dev/null");
        site.json(QUICK, code);
    }
    site.write(".ssh/config", "").write(
        ".ssh/known_hosts",
        format!("@revoked * {}", site.read("host/key.pub")),
    );
    assert!(text(&refusal(&site)["observed"]).contains("revokes"));
}

#[test]
#[ignore = "needs the lab"]
fn ssh_config_gives_the_name_the_key_and_the_way() {
    let site = sshd::site();
    let (jump, host) = (Sshd::start(&site, ""), Sshd::start(&site, ""));
    inventory(&site, "address: n1.example", "");
    let command = format!(
        "ProxyCommand ssh -F /dev/null -i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p {} -W %h:%p ops@127.0.0.1",
        jump.port
    );
    let chain = format!("ProxyJump jump.example,ops@127.0.0.1:{}", jump.port);
    for (way, forwarded) in [("ProxyJump jump.example", 1), (&command, 2), (&chain, 4)] {
        let config = format!(
            "Host n1.example\n Port {}\n {way}\nHost jump.example\n Port {}\nHost *\n HostName 127.0.0.1\n User ops\n IdentityFile ~/key\n",
            host.port, jump.port
        );
        site.write(".ssh/config", config).json(QUICK, 0);
        assert_eq!(
            jump.log(&site)
                .matches("server_request_direct_tcpip")
                .count(),
            forwarded
        );
    }
    site.write(
        ".ssh/config",
        "Host *\n HostName 127.0.0.1\n ProxyJump jump.example\n",
    );
    assert_eq!(refusal(&site)["message"], "the jump host cannot be reached");
}

#[test]
#[ignore = "needs the lab"]
fn a_jump_host_carries_ssh_and_redfish_and_is_named_when_it_fails() {
    let site = sshd::site();
    let (mut jump, host) = (Sshd::start(&site, ""), Sshd::start(&site, ""));
    let (_sushy, bmc) = crate::redfish::sushy(&site);
    let through = |jump: u16, host: u16, code| {
        let ssh = format!("address: '127.0.0.1:{host}', user: ops, identity: key");
        inventory(
            &site,
            &ssh,
            &format!("bmc: {bmc}, jump: {{address: '127.0.0.1:{jump}', user: ops, identity: key}}"),
        );
        let report = site.json("preflight all --only reach.bmc,reach.ssh", code);
        ["reach.bmc", "reach.ssh"]
            .map(|check| text(&finding(&report, "n1", check)["message"]).to_owned())
    };
    assert_eq!(
        through(jump.port, host.port, 0),
        ["the BMC answers", "the host answers"]
    );
    assert_eq!(jump.log(&site).matches("Accepted publickey").count(), 1);
    assert_eq!(
        through(jump.port, reserve_port(), 3),
        ["the BMC answers", "the host cannot be reached"]
    );
    assert_eq!(
        through(reserve_port(), host.port, 3),
        ["the jump host cannot be reached"; 2]
    );

    let config = format!(
        "Host 127.0.0.1\n ProxyJump ops@jump.example:{}\nHost jump.example\n HostName 127.0.0.1\n IdentityFile ~/key\n",
        jump.port
    );
    inventory(
        site.write(".ssh/config", config),
        "address: n1.example",
        &format!("bmc: {bmc}"),
    );
    site.json("preflight all --only reach.bmc", 0);
    assert_eq!(jump.log(&site).matches("Accepted publickey").count(), 3);

    jump.restart(site.write(".ssh/config", ""), "AllowTcpForwarding no");
    assert!(
        through(jump.port, host.port, 3)
            .iter()
            .all(|message| message.starts_with("the jump host"))
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_hung_nvidia_smi_holds_up_nothing_else() {
    let site = sshd::site();
    let host = Sshd::start(&site, "");
    direct(site.write("host/home/hang", ""), &host, "identity: key");
    sh(&site, "chmod 666 host/home/hang");
    let report = site.json(
        "preflight all --only gpu.responds,nvlink.links,host.space --timeout 5s",
        3,
    );
    assert_eq!(
        finding(&report, "n1", "gpu.responds")["message"],
        "nvidia-smi did not finish in 5 s"
    );
    assert_eq!(
        finding(&report, "n1", "nvlink.links")["cause"],
        "gpu.responds"
    );
    assert_ne!(finding(&report, "n1", "host.space")["status"], "unknown");
    let hung = format!(
        "/proc/{}",
        site.read("host/home/hang").trim().parse::<u32>().unwrap()
    );
    wait_until("the watchdog to end it", || {
        !std::fs::read(format!("{hung}/cmdline")).is_ok_and(|it| !it.is_empty())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_host_and_its_bmc_are_reached_over_ipv6() {
    let (site, port) = (sshd::site(), reserve_port());
    let _host = Sshd::start(&site, &format!("ListenAddress [::1]:{port}"));
    let (_sushy, bmc) = sushy_at(&site, Ipv6Addr::LOCALHOST.into());
    inventory(
        &site,
        &format!("address: '[::1]:{port}', user: ops, identity: key"),
        &format!("bmc: {bmc}"),
    );
    let facts = site.json("facts n1", 0)["devices"][0].take();
    assert_eq!(facts["bmc"]["manufacturer"], "Sushy Emulator");
    assert!(facts["host"]["os"].is_string());
}

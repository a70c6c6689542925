//! `image render`. The lab tests give what it renders to the programs that read it.

use serde_json::{Value, json};

use crate::snapshot;
use crate::support::booting::{KEY, one_node};
use crate::support::{HOSTILE, Site, items, text};

fn lone_node(provision: &str) -> Site {
    let site = Site::new();
    one_node(&site, "198.51.100.2:8080", provision);
    site
}

/// Each file of a render whose path has one of `parts` in it, under its name.
fn rendered(site: &Site, arguments: &str, parts: &[&str]) -> String {
    let listed = site.json(&format!("image render {arguments} -o out"), 0);
    let paths = items(&listed["files"])
        .map(text)
        .filter(|path| parts.iter().any(|part| path.contains(part)));
    paths
        .map(|path| format!("==> {path}\n{}\n", site.read(&format!("out/{path}"))))
        .collect()
}

#[test]
fn the_files_of_a_dgx() {
    let site = Site::new();
    site.run("init").expect(0);
    let dgx = "-i inventories/dgx-h100-pilot.yaml a-n01";
    snapshot!(
        "autoinstall",
        rendered(
            &site,
            dgx,
            &[
                ".conf",
                "ipxe",
                "grub",
                "autoinstall/user",
                "etc/apt",
                "net",
                "sbin"
            ]
        )
    );
    snapshot!(
        "kickstart",
        rendered(
            &site,
            &format!("{dgx} --image rhel-9"),
            &["kickstart", "install.ipxe", "sbin", "yum"]
        )
    );
}

#[test]
fn a_tray_knows_every_tray_of_its_rack_and_no_other() {
    let peers = rendered(&Site::new(), "b-n03", &["nodes_config"]);
    assert_eq!(
        Vec::from_iter(peers.trim().lines().skip(1)),
        Vec::from_iter((111..=128).map(|n| format!("198.51.100.{n}")))
    );
}

#[test]
fn output_is_the_same_every_time_and_check_shows_what_differs() {
    let (site, other) = (
        lone_node("log_server: logs.example"),
        lone_node("log_server: logs.example"),
    );
    assert_eq!(rendered(&site, "all", &[""]), rendered(&other, "r", &[""]));
    site.run("image render all -o out --check").expect(0);
    one_node(&site, "198.51.100.2:8080", "cmdline: [pci=realloc]");
    site.write("out/notes.txt", "the site's own");
    snapshot!(
        "check",
        site.run("image render all -o out --check").expect(1).stdout
    );
    assert!(site.path("out/nodes/n1/root/etc/rsyslog.d").exists());
    site.run("image render all -o out").expect(0);
    assert!(
        !site.path("out/nodes/n1/root/etc/rsyslog.d").exists()
            && site.path("out/notes.txt").exists()
    );
    site.run("image render all -o out --check").expect(0);
    assert!(
        site.run("image render all -o .")
            .expect(2)
            .stderr
            .contains("did not render")
    );
}

#[test]
fn a_site_overrides_one_template_adds_one_and_drops_one() {
    let site = lone_node("");
    site.write(
        "images/templates/host/etc/ssh/sshd_config.d/10-bringup.conf.tera",
        "AllowUsers {{ login.user }}\n",
    );
    site.write("images/templates/host/etc/motd", "{{ as it is }}\n")
        .write("images/templates/dhcp/kea-dhcp4.conf.tera", "");
    let expected = "==> nodes/n1/root/etc/motd\n{{ as it is }}\n\n==> nodes/n1/root/etc/ssh/sshd_config.d/10-bringup.conf\nAllowUsers ops\n\n";
    assert_eq!(rendered(&site, "all", &["motd", "sshd", "kea"]), expected);
    assert!(
        site.read("out/nodes/n1/install.sh")
            .contains("\nroot/etc/motd\n")
    );

    site.write(
        "images/templates/host/etc/motd.tera",
        "{% if true %}\n{% endif %}\n{{ node.colour }}\n",
    );
    let said = site.run("image render all -o out").expect(2).stderr;
    assert!(
        ["n1", "images/templates/host/etc/motd.tera", ":3:", "colour"]
            .iter()
            .all(|it| said.contains(it)),
        "{said}"
    );
    site.write(
        "images/templates/host/etc/motd.tera",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n",
    );
    assert!(
        site.run("image render all -o out")
            .expect(2)
            .stderr
            .contains("private key")
    );
    site.write("images/templates/host/etc/motd.tera", "")
        .write("images/templates/node/install.ipxe.tera", "");
    assert!(
        site.run("image render all -o out")
            .expect(2)
            .stderr
            .contains("without install.ipxe")
    );
}

#[test]
fn what_is_missing_or_wrong_is_named_with_its_device_and_key() {
    let interfaces = |text: &str| format!("provision: {{network: {{interfaces: {text}}}}}");
    let edits = [
        ("image: dgx-os-7, ", String::new()),
        ("server: '198.51.100.2:8080', ", String::new()),
        ("disk: {serial: BOOT}, ", String::new()),
        ("keys: [ops.pub], ", String::new()),
        ("subnet: 198.51.100.0/24", String::new()),
        ("mac: 02:00:5e:00:53:01", String::new()),
        (", user: ops", String::new()),
        ("198.51.100.11", "n1.example".into()),
        ("198.51.100.11", "203.0.113.11".into()),
        ("198.51.100.11", "198.51.100.2".into()),
        ("name: n1", "name: n_1".into()),
        ("ops.pub", "pins.yaml".into()),
        ("provision: {}", "provision: {image: dgx-os-8}".into()),
        ("provision: {}", "provision: {arch: arm64}".into()),
        ("provision: {}", "provision: {disk: {mirror: true}}".into()),
        (
            "provision: {}",
            "provision: {disk: {path: /dev/nvme0n1}}".into(),
        ),
        (
            "provision: {}",
            "provision: {image: ubuntu-golden, disk: {size: 1..2 TB, mirror: true}}".into(),
        ),
        (
            "provision: {}",
            "provision: {addresses: {ib0: 203.0.113.4}}".into(),
        ),
        (
            "provision: {}",
            interfaces("{bond0: {bond: [a, b], mode: lacp}}"),
        ),
        (
            "provision: {}",
            interfaces("{a: {boot: true}, bond0: {bond: [a], mode: lacp}}"),
        ),
        ("provision: {}", interfaces("{v: {vlan: 7}}")),
        (
            "provision: {}",
            interfaces("{v: {vlan: 7, parent: boot0, mtu: 9000}}"),
        ),
        (
            "provision: {}",
            "provision: {}\n      - {name: n2, mac: 0200.5E00.5301}".into(),
        ),
        (
            "provision: {}",
            "provision: {}\n      - {name: n2, ssh: {address: 198.51.100.11}}".into(),
        ),
    ];
    let said = |site: &Site| {
        site.run("image render 'n[1]' -o out")
            .expect(2)
            .stderr
            .lines()
            .next()
            .unwrap()
            .to_owned()
            + "\n"
    };
    let mut all = String::new();
    for (from, to) in edits {
        let site = lone_node("");
        site.write(
            "inventory.yaml",
            site.read("inventory.yaml")
                .replace(from, &to)
                .replace("name: n_1", "name: n_1\n        groups: [n1]"),
        );
        all += &said(&site);
        assert!(!site.path("out").exists());
    }
    for pins in [
        "{}",
        "{driver: '>= 580'}",
        "{driver: '*.08'}",
        "{driver: 580.1, cmdline: ['a;b']}",
    ] {
        all += &said(lone_node("").write(
            "pins.yaml",
            format!("schema: 1\nplatform: dgx-h100\nsoftware: {pins}\n"),
        ));
    }
    snapshot!("errors", all);
}

/// Puts `text` in the place of each string of a full inventory, baseline and image in turn.
#[test]
fn quotes_newlines_and_template_syntax_stay_text_or_are_refused() {
    let provision = json!({
        "image": "own", "arch": "x86-64", "server": "198.51.100.2:80", "port": "1", "keys": [format!("{KEY} note")],
        "disk": {"serial": "S", "path": "pci-1", "model": "M", "size": "1..2 TB"}, "addresses": {"v": "203.0.113.9"},
        "cmdline": ["quiet"], "time_servers": ["ntp.example"], "log_server": "logs.example",
        "network": {"subnet": "198.51.100.0/24", "gateway": "198.51.100.1", "dns": ["198.51.100.3"], "domain": "example", "interfaces": {
            "a": {"pci": "29:00.0"}, "b": {"bond": ["a"], "mode": "lacp"}, "v": {"vlan": 7, "parent": "b", "subnet": "203.0.113.0/24"}}},
    });
    let device = json!({"name": "n1", "serial": "S1", "mac": "02005e005301", "baseline": "./pins.yaml", "provision": provision,
        "ssh": {"address": "198.51.100.11", "user": "ops"}});
    let build = json!({"kernel": "generic", "mirror": "http://mirror.example", "repositories": ["deb x"], "cmdline": ["a"]});
    let whole = json!({
        "inventory.yaml": {"schema": 1, "racks": {"r": {"devices": [device]}}},
        "pins.yaml": {"schema": 1, "software": {"kernel": "6.*", "driver": "580.1", "fabric_manager": "580.1", "cmdline": ["b"], "modules": ["m"]}},
        "images/own.yaml": {"schema": 1, "installer": "autoinstall", "packages": ["p"], "driver": ["d"], "services": ["s"], "architectures": {"x86-64": build}},
    });
    let (site, mut kept) = (Site::new(), Vec::new());
    let render = |files: &Value| {
        files
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, file)| _ = site.write(name, file.to_string()));
        site.run("image render all -o out")
    };
    render(&whole).expect(0);
    for (pointer, tail) in strings(&whole, String::new()).into_iter().flat_map(|it| {
        ["'\"zZ $(id) `id` {{ 7 * 7 }}{% x %}", "\nzZ", HOSTILE].map(|tail| (it.clone(), tail))
    }) {
        let mut files = whole.clone();
        let slot = files.pointer_mut(&pointer).unwrap();
        *slot = format!("{}{tail}", text(slot)).into();
        let value = text(slot).to_owned();
        let ran = render(&files);
        assert!(
            ran.code == 0 || (ran.code == 2 && !ran.stderr.contains('\u{1b}')),
            "{pointer}: {}",
            ran.stderr
        );
        let all = if ran.code == 0 {
            rendered(&site, "all", &[""])
        } else {
            String::new()
        };
        if all.contains("zZ") || all.contains("onerror") {
            let holders = Vec::from_iter(all.split("==> ").filter(|file| file.contains("zZ")));
            let line = holders[0].lines().find(|line| line.contains("zZ")).unwrap();
            let as_read = line
                .split_once('=')
                .and_then(|(_, quoted)| shlex::split(quoted));
            assert!(
                holders.len() == 1 && (line == value || as_read == Some(vec![value])),
                "{pointer}: {line}"
            );
            kept.push(
                pointer
                    .rsplit('/')
                    .find(|key| *key != "0")
                    .unwrap()
                    .to_owned(),
            );
        }
    }
    assert_eq!(kept, ["serial", "path", "model", "repositories"]);
}

fn strings(value: &Value, pointer: String) -> Vec<String> {
    match value {
        Value::String(_) => vec![pointer],
        Value::Array(items) => items
            .iter()
            .flat_map(|item| strings(item, format!("{pointer}/0")))
            .collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, it)| strings(it, format!("{pointer}/{}", key.replace('/', "~1"))))
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn no_secret_is_rendered_or_echoed() {
    let site = lone_node("");
    site.write("secret", "hunter2");
    assert!(!rendered(&site, "all", &[""]).contains("hunter2"));
    site.write("ops.pub", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n");
    assert!(
        !site
            .run("image render all -o out")
            .expect(2)
            .stderr
            .contains("hunter2")
    );
    site.write("ops.pub", KEY);
    site.write("images/dgx-os-7.yaml", "schema: 1\ninstaller: autoinstall\narchitectures:\n  x86-64: {kernel: generic, mirror: 'http://me:hunter2@mirror.example'}\n");
    let said = site.run("image render all -o out").expect(2).stderr;
    assert!(
        said.contains("no user or password") && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn a_mac_that_the_inventory_lacks_is_read_from_the_bmc() {
    let site = lone_node("");
    site.write(
        "inventory.yaml",
        site.read("inventory.yaml")
            .replace("mac: 02:00:5e:00:53:01", ""),
    );
    let said = site
        .run("image render all -o out --ask-bmcs")
        .expect(0)
        .stderr;
    let mac = said.split_whitespace().last().unwrap();
    assert!(
        mac.len() == 17
            && site
                .read("out/dnsmasq.conf")
                .contains(&format!("dhcp-host={mac},198.51.100.11"))
    );
    site.run("image render all -o out --ask-bmcs --fault n1:bmc-down")
        .expect(3);
    site.run("provision all --yes --only identity").expect(0);
}

#[test]
fn only_a_golden_image_with_one_set_of_pins_is_built() {
    let site = lone_node("");
    let said = ["dgx-os-7", "ubuntu-golden", "ubuntu-golden --arch arm64"]
        .map(|it| site.run(&format!("image build {it}")).expect(2).stderr);
    snapshot!("build_errors", said.concat());
}

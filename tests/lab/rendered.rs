//! Rendered files, given to the programs that read them.

use crate::sh;
use crate::support::booting::{ARMING, OFFER, armed, one_node};
use crate::support::{Daemon, Site, reserve_port, wait_until};

/// Each takes the files after it, and fails if any is wrong.
const VALIDATORS: &str = concat!(
    "U=",
    env!("CARGO_MANIFEST_DIR"),
    "/target/unpacked; V=",
    env!("CARGO_MANIFEST_DIR"),
    r#"/target/lab/bin
    export PATH=$PATH:/usr/sbin:$U/usr/sbin:$U/usr/bin LD_LIBRARY_PATH=$(echo $U/usr/lib/*-linux-gnu)
    for_dnsmasq() { dnsmasq --test -C "$1"; }
    for_kea() { KEA_LOCKFILE_DIR=none kea-dhcp4 -t "$1" >&2; }
    for_cloud_init() { PYTHONPATH=$U/usr/lib/python3/dist-packages /usr/bin/python3 $U/usr/bin/cloud-init schema -c "$1"; }
    for_netplan() { LD_PRELOAD=libnetplan.so.0.0 NETPLAN_GENERATE_PATH=$U/usr/libexec/netplan/generate /usr/bin/python3 $U/usr/share/netplan/netplan.script generate --root-dir "$1"; }
    for_kickstart() { $V/ksvalidator -v RHEL9 "$1"; }
    "#
);

#[test]
#[ignore = "needs the lab"]
fn both_example_sites_pass_every_validator_with_every_image() {
    let site = Site::new();
    site.run("init").expect(0);
    let validate = |script: &str| sh(&site, &format!("{VALIDATORS}\n{script}"));
    for (pilot, last) in [("gb200", "b-n18"), ("dgx-h100", "b-n04")] {
        for image in ["dgx-os-7", "ubuntu-golden", "rhel-9"] {
            // A golden image takes one disk.
            let inventory = site.read(&format!("inventories/{pilot}-pilot.yaml"));
            site.write(
                "inventories/site.yaml",
                if image.contains("golden") {
                    inventory.replace(", mirror: true", "")
                } else {
                    inventory
                },
            );
            site.run(&format!(
                "-i inventories/site.yaml image render all --image {image} -o out"
            ))
            .expect(0);
            let own = match image {
                // The disks' part is written by %pre.
                "rhel-9" => {
                    r#"for_kickstart kickstart.cfg
                    disks=nvme0n1; grep -q ^raid kickstart.cfg && disks=nvme0n1,nvme1n1
                    sed -n '/^cat >.tmp.disks.ks/,/^END/p' kickstart.cfg | sed 's|/tmp/disks.ks|../../../disks.ks|' | disks=$disks sh
                    for_kickstart ../../../disks.ks; grep -q "^ignoredisk --only-use=$disks$" ../../../disks.ks
                    keys=$(mktemp -d -p ../../..); sh root/usr/local/sbin/bringup-network $keys; grep -q ^address1=198.51.100 $keys/*"#
                }
                "dgx-os-7" => "for_cloud_init autoinstall/user-data; network",
                _ => "network",
            };
            validate(&format!(
                r#"network() {{ copy=$(mktemp -d -p "$PWD/../../.."); cp -R root/etc $copy; for_netplan $copy; grep -q ^Address=198.51.100 $copy/run/systemd/network/*; }}
                for_dnsmasq out/dnsmasq.conf; for_kea out/kea-dhcp4.conf; cd out; sha256sum --quiet -c rendered.sha256; cd nodes/{last}
                for_cloud_init cloud-init/user-data; shellcheck install.sh root/usr/local/sbin/*; {own}"#
            ));
        }
    }
    // Each can fail.
    site.write(
        "bad/etc/netplan/a.yaml",
        "network: {version: 2, vlans: {v: {id: 7}}}\n",
    )
    .write("bad.txt", "#cloud-config\nusers: 7\n");
    let refusals = [
        "for_dnsmasq bad.txt",
        "for_kea bad.txt",
        "for_cloud_init bad.txt",
        "for_netplan $PWD/bad",
        "for_kickstart bad.txt",
    ];
    refusals
        .iter()
        .for_each(|call| _ = validate(&format!("if {call}; then exit 1; fi")));
}

/// Two M.2 drives, a data drive with two paths, a SATA disk, and the BMC's virtual media.
const SYSFS: &str = r#"
    disk() { mkdir -p sys/devices/$1/$2/device sys/block; ln -s ../devices/$1/$2 sys/block/$2; cd sys/block/$2
        echo $(($3 * 1953125)) >size; echo "$4   " >device/model; echo "$5  " >device/serial; echo 1 >nsid; echo 0000:$1:00.0 >device/address; cd "$OLDPWD"; }
    disk 01 nvme0n1 3840 'DATA 3T' D1; disk 02 nvme0c0n1 3840 'DATA 3T' D1; echo 1 >sys/block/nvme0c0n1/hidden
    disk 03 nvme1n1 1920 'BOOT M2' B1; disk 04 nvme2n1 1920 'BOOT M2' "B'2 \$(id)"
    disk usb1 sdb 1920 'BOOT M2' B3; disk 05 sda 480 SATA ''; printf '\0\200\0\6  SA7A' >sys/block/sda/device/vpd_pg80
    mkdir -p sys/block/loop0 sys/class/dmi/id; echo S1 >sys/class/dmi/id/product_serial
    mkdir busybox; busybox --install -s busybox
"#;

#[test]
#[ignore = "needs the lab"]
fn the_installer_takes_the_disks_that_were_named_or_none() {
    let cases = [
        ("serial: b1", "nvme1n1"),
        ("serial: SA7A", "sda"),
        (
            "serial: [B1, \"B'2 $(id)\", ELSEWHERE], mirror: true",
            "nvme1n1 nvme2n1",
        ),
        ("path: /dev/disk/by-path/pci-0000:04:00.0-nvme-1", "nvme2n1"),
        ("model: 'DATA *'", "nvme0n1"),
        ("size: 1.8..2 TB, mirror: true", "nvme1n1 nvme2n1"),
        ("size: 1.8..2 TB", "2 fit the rule"),
        ("size: '> 1 TB', mirror: true", "3 fit the rule"),
        ("serial: B1, model: 'DATA *'", "0 fit the rule"),
        ("serial: B3", "0 fit the rule"),
        ("serial: 'B*'", "0 fit the rule"),
    ];
    for (rule, expected) in cases {
        let site = Site::new();
        let (_server, url) = armed(&site, &format!("disk: {{{rule}}}"));
        let fresh = site.read(ARMING);
        sh(&site, SYSFS);
        // As in a vendor's installer, and as in ours.
        for shell in ["sh", "PATH=$PWD/busybox busybox/sh"] {
            site.write(ARMING, &fresh);
            let said = sh(
                &site,
                &format!(
                    "rm -rf work root; curl -fsS {url}/{OFFER} >/dev/null; curl -fsSO {url}/nodes/n1/install.sh
                 export BRINGUP_WORK=work BRINGUP_SYS=$PWD/sys BRINGUP_SETTLE=0
                 if {shell} install.sh prepare >&2; then {shell} install.sh copy root; echo $(cat work/disks); fi"
                ),
            );
            if expected.contains("fit") {
                assert!(
                    said.is_empty()
                        && site.read(ARMING).contains(expected)
                        && site.read(ARMING).contains("\"disks\": null"),
                    "{rule}"
                );
            } else {
                assert_eq!(
                    (
                        said.trim(),
                        site.read(ARMING).contains("\"stage\": \"writing\"")
                    ),
                    (expected, true),
                    "{rule}"
                );
                assert_eq!(
                    sh(
                        &site,
                        "stat -c %a root/etc/netplan/* root/etc/bringup-install"
                    ),
                    "600\n644\n"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_offer_goes_only_to_the_nodes_own_address_and_dnsmasq_ends_with_bringup() {
    let (site, address) = (Site::new(), format!("198.51.100.2:{}", reserve_port()));
    drop(armed(&site, ""));
    one_node(&site, &address, "");
    site.write(
        "inventory.yaml",
        site.read("inventory.yaml").replace("simulator: {}\n", ""),
    )
    .write("images/loaders/ipxe-x86-64.efi", "MZ");
    sh(
        &site,
        "cp -R .bringup/sim/boot .bringup; ip link add boot0 type bridge; ip link set boot0 up
        ip address add 198.51.100.2/24 dev boot0; ip address add 198.51.100.11/32 dev lo",
    );
    site.run("image serve --dhcp nowhere0")
        .expect(2)
        .expect_stderr("unknown interface nowhere0");
    let server = Daemon::logging(
        &mut site.command("image serve --dhcp boot0"),
        &site.path("serve.log"),
    );
    wait_until("the boot server", || {
        site.read("serve.log").contains("Serving")
    });
    let from = |source: &str| {
        sh(
            &site,
            &format!("curl -fsS --interface {source} http://{address}/{OFFER}"),
        )
    };
    assert!(from("198.51.100.2").contains("boots from its disk"));
    assert!(from("198.51.100.11").contains("media/kernel"));
    assert_eq!(
        sh(
            &site,
            &format!(
                "curl -fsS tftp://198.51.100.2/ipxe-x86-64.efi http://{address}/ipxe-x86-64.efi"
            )
        ),
        "MZMZ"
    );
    server.stop("KILL");
    wait_until("dnsmasq to end", || !sh(&site, "ss -uln").contains(":67 "));
    sh(
        &site,
        "ip link delete boot0; ip address delete 198.51.100.11/32 dev lo",
    );
}

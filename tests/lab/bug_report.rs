//! `bundle --bug-report` through a real sshd, shell and sudo, with a stand-in for NVIDIA's script.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::sshd::{self, Sshd};
use crate::support::{Bundle, Site, assert_contains, text};
use crate::{sh, write_one_device};

const SCRIPT: &str = "host/bin/nvidia-bug-report.sh";
const MAY_READ_SERIAL: &str = "ops ALL=(root) NOPASSWD: /usr/bin/cat /sys/class/dmi/id/*\n";

/// Asks for the report, and returns its result and the bundle.
#[track_caller]
fn collect(site: &Site, flags: &str, code: i32) -> (Value, Bundle) {
    _ = std::fs::remove_file(site.path("b.tgz"));
    let result = site.json(&format!("bundle n1 --bug-report -o b.tgz {flags}"), code);
    (result["collected"][0].clone(), Bundle::open(site, "b.tgz"))
}

#[track_caller]
fn refusal(site: &Site) -> Value {
    let (result, bundle) = collect(site, "", 1);
    assert!(bundle.collected().is_empty());
    result
}

fn unzipped(bundle: &Bundle, name: &str) -> String {
    let mut bytes = Vec::new();
    let zipped = bundle.0[&format!("collected/{name}.log.gz")].as_slice();
    MultiGzDecoder::new(zipped).read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

/// Checks that the report was made in a private folder, which is gone.
fn assert_folder_is_gone(report: &str) {
    let first_line = report.lines().next().unwrap();
    let (mode, folder) = first_line["begun in ".len()..].split_once(' ').unwrap();
    assert_eq!(mode, "700");
    assert!(folder.starts_with("/tmp/") && !Path::new(folder).exists());
}

#[test]
#[ignore = "needs the lab"]
fn only_the_hosts_own_script_is_run_and_a_hung_one_gives_what_it_has() {
    let site = sshd::site();
    let host = Sshd::start(&site, "");
    let port = host.port;
    let ssh = format!("address: '127.0.0.1:{port}', user: ops, identity: key, sudo: true");
    write_one_device(&site, &format!("name: n1, serial: LAB1, ssh: {{{ssh}}}"));
    site.write("host/sudoers", MAY_READ_SERIAL);
    site.run("preflight all --only identity.host_serial");

    // The login's own copy comes first in its PATH.
    let stand_in = include_str!("stand-ins/nvidia-bug-report.sh");
    site.write("host/home/nvidia-bug-report.sh", stand_in);
    site.write("host/home/.bashrc", "printf Welcome; PATH=$HOME:$PATH\n");
    sh(&site, "chmod 755 host/home/nvidia-bug-report.sh");
    assert_contains(text(&refusal(&site)["message"]), "the host has no");
    site.write(SCRIPT, stand_in);
    sh(&site, &format!("chmod 755 {SCRIPT}; chown 4242 {SCRIPT}"));
    assert_contains(text(&refusal(&site)["message"]), "someone else can change");
    sh(&site, &format!("chown 0 {SCRIPT}"));

    // The line that the remedy gives is enough.
    let no_sudo = refusal(&site);
    let (_, line) = text(&no_sudo["remedy"]).split_once("USER").unwrap();
    site.write("host/sudoers", format!("{MAY_READ_SERIAL}ops{line}\n"));
    let report = unzipped(&collect(&site, "", 0).1, "nvidia-bug-report");
    assert!(report.ends_with("ended\n"));
    assert_folder_is_gone(&report);

    let strict_umask = "Defaults umask=0077\nops ALL=(root) NOPASSWD: ALL\n";
    site.write("host/sudoers", strict_umask);
    site.write("host/bin/gpu-is-hung", "");
    let (hung, bundle) = collect(&site, "--wait 2s", 3);
    assert_contains(text(&hung["message"]), "did not finish in 2 s");
    assert_contains(&bundle.text("README.md"), "INCOMPLETE");
    let partial = unzipped(&bundle, "nvidia-bug-report");
    assert_eq!(partial.lines().count(), 1);
    assert_folder_is_gone(&partial);
    assert!(unzipped(&bundle, "nvidia-bug-report-safe-mode").ends_with("ended\n"));

    site.write("host/class/dmi/id/product_serial", "SPARE\n");
    assert_contains(text(&refusal(&site)["message"]), "the host's is SPARE");
}

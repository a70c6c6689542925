//! Input past a stated limit is refused, within a cap on memory and on CPU time.
//!
//! The limits on what a BMC may send are tested in `client.rs`.

use std::io::Write;

use crate::snapshot;
use crate::support::{Ran, Site};

/// The kernel ends a process that passes either cap. A debug build needs far less time than this.
const CAPS: &str = "ulimit -d 2000000; ulimit -t 120";

/// Runs a command that must be refused briefly. Returns the first line of its error.
fn refusal(site: &Site, line: &str) -> String {
    let said = Ran::of(&mut site.under(CAPS, line)).expect(2).stderr;
    assert!(said.len() < 1000, "{line}: {}", &said[..1000]);
    format!("{}\n", said.lines().next().unwrap())
}

/// An inventory of one rack, whose list of devices is these lines.
fn inventory(devices: &str) -> String {
    format!("schema: 1\nracks:\n  r:\n    devices:\n{devices}")
}

/// The "billion laughs" in YAML: each alias stands for nine of the one before.
fn laughs() -> String {
    let mut yaml = String::from("schema: 1\na0: &a0 [ha]\n");
    for level in 1..12 {
        let aliases = vec![format!("*a{}", level - 1); 9].join(", ");
        yaml += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    yaml
}

/// A small workbook whose 30 members unpack to 300 MiB.
fn bomb() -> Vec<u8> {
    let mut book = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    book.start_file("xl/sharedStrings.xml", options).unwrap();
    book.write_all(&vec![b' '; 10 << 20]).unwrap();
    let mut one = book.finish_into_readable().unwrap();
    let mut book = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for number in 0..30 {
        let member = one.by_index(0).unwrap();
        book.raw_copy_file_rename(member, format!("xl/{number}.xml"))
            .unwrap();
    }
    book.finish().unwrap().into_inner()
}

#[test]
fn what_is_too_large_too_deep_or_too_many_is_refused() {
    let site = Site::new();
    let deep = "[".repeat(100_000);
    let mut errors = String::new();

    let large = std::fs::File::create(site.path("large.yaml")).unwrap();
    large.set_len(33 << 20).unwrap();
    let ranges: String = (0..1000)
        .map(|number| format!("      - name: r{number}-[1-60000]\n"))
        .collect();
    site.write("deep.yaml", format!("schema: 1\nracks: {deep}"));
    site.write("laughs.yaml", laughs());
    site.write("range.yaml", inventory("      - name: n[0-99999999999]\n"));
    site.write(
        "product.yaml",
        inventory("      - name: n[0-999][0-999][0-999]\n"),
    );
    site.write("ranges.yaml", inventory(&ranges));
    let inventories = [
        "/dev/zero",
        "large.yaml",
        "deep.yaml",
        "laughs.yaml",
        "range.yaml",
        "product.yaml",
        "ranges.yaml",
    ];
    for file in inventories {
        errors += &refusal(&site, &format!("preflight all -i {file}"));
    }

    site.write("deep.json", format!("{{\"results\": {deep}"));
    site.write("hosts.ini", "[gpu]\nn[0:99999999999]\n");
    site.write("slurm.conf", "NodeName=n[0-99999999999] CPUs=1\n");
    site.write("bomb.xlsx", bomb());
    let imports = [
        "/dev/zero",
        "deep.json",
        "hosts.ini",
        "slurm.conf",
        "bomb.xlsx",
    ];
    for file in imports {
        errors += &refusal(&site, &format!("inventory import {file} -o new.yaml"));
    }

    errors += &refusal(&site, "preflight 'a-n[0-99999999999]'");
    errors += &refusal(&site, "inspect /dev/zero");
    errors += &refusal(&site, "accept all --playbook ./laughs.yaml");
    snapshot!("past_limits", errors);
}

//! Input past a stated limit is refused, within a cap on memory and on CPU time. `client.rs` has the BMC's limits.

use std::io::Write;

use crate::support::{Ran, Site};

/// The kernel ends a process that passes either. The time is many times what a debug build needs.
const CAPS: &str = "ulimit -d 2000000; ulimit -t 120";

fn refusal(site: &Site, line: &str) -> String {
    let said = Ran::of(&mut site.under(CAPS, line)).expect(2).stderr;
    assert!(said.len() < 1000, "{line}: {}", &said[..1000]);
    format!("{}\n", said.lines().next().unwrap())
}

fn inventory(devices: &str) -> String {
    format!("schema: 1\nracks:\n  r:\n    devices:\n{devices}")
}

/// Each level stands for nine of the one before.
fn laughs() -> String {
    let level = |n: usize| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 9].join(", ")
        )
    };
    format!(
        "schema: 1\na0: &a0 [ha]\n{}",
        (1..12).map(level).collect::<String>()
    )
}

/// A workbook in which one member unpacks to 300 MiB.
fn bomb() -> Vec<u8> {
    let mut book = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    book.start_file("xl/sharedStrings.xml", options).unwrap();
    book.write_all(&vec![b' '; 10 << 20]).unwrap();
    let mut one = book.finish_into_readable().unwrap();
    let mut book = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    (0..30).for_each(|n| {
        book.raw_copy_file_rename(one.by_index(0).unwrap(), format!("xl/{n}.xml"))
            .unwrap()
    });
    book.finish().unwrap().into_inner()
}

#[test]
fn what_is_too_large_too_deep_or_too_many_is_refused() {
    let site = Site::new();
    std::fs::File::create(site.path("large.yaml"))
        .unwrap()
        .set_len(33 << 20)
        .unwrap();
    let ranges = |n| format!("      - name: r{n}-[1-60000]\n");
    site.write(
        "deep.yaml",
        format!("schema: 1\nracks: {}", "[".repeat(100_000)),
    )
    .write("laughs.yaml", laughs())
    .write("range.yaml", inventory("      - name: n[0-99999999999]\n"))
    .write(
        "product.yaml",
        inventory("      - name: n[0-999][0-999][0-999]\n"),
    )
    .write(
        "ranges.yaml",
        inventory(&(0..1000).map(ranges).collect::<String>()),
    )
    .write(
        "deep.json",
        format!("{{\"results\": {}", "[".repeat(100_000)),
    )
    .write("hosts.ini", "[gpu]\nn[0:99999999999]\n")
    .write("slurm.conf", "NodeName=n[0-99999999999] CPUs=1\n")
    .write("bomb.xlsx", bomb());
    let yaml = [
        "/dev/zero",
        "large.yaml",
        "deep.yaml",
        "laughs.yaml",
        "range.yaml",
        "product.yaml",
        "ranges.yaml",
    ];
    let sheets = [
        "/dev/zero",
        "deep.json",
        "hosts.ini",
        "slurm.conf",
        "bomb.xlsx",
    ];
    let lines = (yaml.iter().map(|file| format!("preflight all -i {file}")))
        .chain(
            sheets
                .iter()
                .map(|file| format!("inventory import {file} -o new.yaml")),
        )
        .chain(
            [
                "preflight 'a-n[0-99999999999]'",
                "inspect /dev/zero",
                "accept all --playbook ./laughs.yaml",
            ]
            .map(Into::into),
        );
    crate::snapshot!(
        "past_limits",
        lines.map(|line| refusal(&site, &line)).collect::<String>()
    );
}

//! The source keeps to the map in `docs/architecture.md`, and the docs list every check.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Site, items, text};

/// A folder uses only those after it.
const LAYERS: &[&str] = &[
    "cli",
    "engine",
    "bootserver",
    "redfish",
    "ssh",
    "store",
    "report",
    "render",
    "drift",
    "plan",
    "acceptance",
    "checks",
    "facts",
    "platform",
    "config",
    "model",
];

fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    fn within(path: &Path) -> Vec<PathBuf> {
        if path.is_file() {
            vec![path.into()]
        } else {
            path.read_dir()
                .unwrap()
                .flat_map(|e| within(&e.unwrap().path()))
                .collect()
        }
    }
    let files = within(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(folder),
    );
    files
        .into_iter()
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn a_folder_uses_only_those_after_it() {
    let used = Regex::new(r"crate::(\w+|\{)").unwrap();
    let layers = LAYERS
        .iter()
        .enumerate()
        .map(|(index, layer)| (*layer, LAYERS[index..].to_vec()));
    for (layer, mut allowed) in layers.chain([("sim", vec!["sim", "config", "model"])]) {
        allowed.extend(
            ["seeded"]
                .into_iter()
                .chain((layer == "cli").then_some("sim")),
        );
        for (path, source) in sources(layer) {
            for name in used.captures_iter(&source).map(|found| found[1].to_owned()) {
                assert!(
                    allowed.contains(&name.as_str()),
                    "{} uses {name}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn judging_has_no_clock_disk_or_network_and_only_the_cli_prints() {
    let impure = Regex::new(r"::now\(|std::fs|std::process|tokio::|hyper|russh").unwrap();
    for (path, source) in [
        "report",
        "render",
        "drift",
        "plan",
        "acceptance",
        "checks",
        "facts",
        "platform",
        "model",
    ]
    .into_iter()
    .flat_map(sources)
    {
        assert!(
            path.ends_with("corpus_tests.rs") || !impure.is_match(&source),
            "{}",
            path.display()
        );
    }
    for (path, source) in LAYERS[1..].iter().copied().chain(["sim"]).flat_map(sources) {
        assert!(!source.contains("println!"), "{}", path.display());
    }
}

#[test]
fn the_docs_list_every_check() {
    let (page, checks) = (
        include_str!("../../docs/checks.md"),
        Site::new().json("checks", 0),
    );
    for check in items(&checks["acceptance_checks"]).chain(items(&checks["drift_checks"])) {
        let row = format!("| `{}` | {} |", text(&check["id"]), text(&check["about"]));
        assert!(page.contains(&row), "docs/checks.md lacks:\n{row}");
    }
    for check in items(&checks["checks"]) {
        let row = format!(
            "| `{}` | {} | {} |",
            text(&check["id"]),
            text(&check["via"]),
            text(&check["about"])
        );
        assert!(page.contains(&row), "docs/checks.md lacks:\n{row}");
    }
}

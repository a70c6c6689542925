//! The source keeps to the map in `docs/architecture.md`, and the docs list every check.

use std::collections::BTreeSet;

use regex::Regex;

use crate::imports::{Module, Sources};
use crate::support::{Site, items, text};

/// The folders that may use the network, the disk and the clock, from the top down.
const OUTER_LAYERS: &[&str] = &[
    "cli",
    "app",
    "engine",
    "bootserver",
    "redfish",
    "ssh",
    "store",
];

/// The folders below those, from the top down. Only `config` reads files.
const INNER_LAYERS: &[&str] = &[
    "report",
    "capture",
    "render",
    "history",
    "drift",
    "plan",
    "acceptance",
    "checks",
    "run",
    "facts",
    "config",
    "platform",
    "model",
];

/// Whether the code in one folder may use that in another.
fn may_use(user: &str, used: &str) -> bool {
    let depth = |folder| {
        let mut layers = OUTER_LAYERS.iter().chain(INNER_LAYERS);
        let depth = layers.position(|layer| *layer == folder);
        depth.unwrap_or_else(|| panic!("add {folder} to the layers"))
    };
    match (user, used) {
        ("sim", _) => ["sim", "config", "platform", "model"].contains(&used),
        (_, "sim") => ["cli", "app"].contains(&user),
        ("store", "report") => false,
        _ => depth(user) <= depth(used),
    }
}

#[test]
fn a_folder_uses_only_those_below_it() {
    let sources = Sources::read();
    for (module, imports) in &sources.imports {
        for used in imports {
            assert!(may_use(&module[0], &used[0]), "{module:?} uses {used:?}");
        }
    }
    // An empty graph would pass every rule.
    let edges: usize = sources.imports.values().map(BTreeSet::len).sum();
    assert!(edges > sources.imports.len(), "{edges} imports");
}

#[test]
fn no_file_imports_itself_through_others() {
    let sources = Sources::read();
    let mut in_cycles = Vec::new();
    for (module, imports) in &sources.imports {
        let mut reached: BTreeSet<&Module> = BTreeSet::new();
        let mut to_visit: Vec<&Module> = imports.iter().collect();
        while let Some(next) = to_visit.pop() {
            if reached.insert(next) {
                to_visit.extend(&sources.imports[next]);
            }
        }
        if reached.contains(module) {
            in_cycles.push(module);
        }
    }
    assert!(in_cycles.is_empty(), "in an import cycle: {in_cycles:?}");
}

#[test]
fn judging_has_no_clock_disk_or_network() {
    let impure = Regex::new(r"::now\(|std::fs|std::process|tokio::|hyper|reqwest|russh").unwrap();
    for (module, code) in &Sources::read().code {
        let folder = module[0].as_str();
        if INNER_LAYERS.contains(&folder) && folder != "config" {
            assert_eq!(impure.find(code), None, "{module:?}");
        }
    }
}

#[test]
fn only_the_command_line_prints() {
    for (module, code) in &Sources::read().code {
        assert!(
            module[0] == "cli" || !code.contains("println!"),
            "{module:?}"
        );
    }
}

#[test]
fn the_docs_list_every_check() {
    let page = include_str!("../../docs/checks.md");
    let checks = Site::new().json("checks", 0);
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

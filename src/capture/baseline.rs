//! Cuts the text of a baseline down to what a replay needs.
//!
//! The text is edited, and not parsed and written again, because that would turn the version `1.10`
//! into the number 1.1.

use jiff::Timestamp;
use serde_json::json;

use crate::config::baseline::Baseline;
use crate::model::check::CheckId;
use crate::model::check_ids;

/// What stands for the reason and the approver of an exception.
const WITHHELD: &str = "withheld";

/// A site's own commands may hold anything, its exceptions name people, and `bmc` names its servers
/// and accounts.
const PRIVATE_SECTIONS: &[&str] = &["commands", "exceptions", "bmc"];

/// The checks whose parts are named in those sections.
const PRIVATE_CHECKS: &[CheckId] = &[
    check_ids::SOFTWARE_COMMANDS,
    check_ids::BMC_ACCOUNTS,
    check_ids::DRIFT_BMC,
];

/// The sections whose pins are versions.
const VERSION_SECTIONS: &[&str] = &["firmware", "software", "gpu", "network"];

/// The baseline without its comments, commands, exceptions and `bmc` section.
///
/// A baseline that is written as one JSON object keeps its sections, so check the result.
pub fn pins_only(text: &str) -> String {
    let mut pins = String::new();
    for (section, line) in lines_by_section(text) {
        let line = without_comment(line).trim_end();
        if !line.is_empty() && !PRIVATE_SECTIONS.contains(&section) {
            pins += line;
            pins += "\n";
        }
    }
    pins
}

/// A section to follow [`pins_only`], with the check and the part of each exception that is in
/// force at the time `at`. None has an expiry, so that a replay gives the same findings on any day.
pub fn anonymous_exceptions(baseline: &Baseline, at: Timestamp) -> String {
    let mut entries = String::new();
    for exception in &baseline.exceptions {
        let is_its_check = |check: &CheckId| exception.check() == check.as_str();
        if exception.has_expired(at) || PRIVATE_CHECKS.iter().any(is_its_check) {
            continue;
        }
        let mut entry = json!({"check": exception.check()});
        if let Some(part) = exception.part() {
            entry["part"] = part.into();
        }
        entry["reason"] = WITHHELD.into();
        entry["approver"] = WITHHELD.into();
        entries += &format!("  - {entry}\n");
    }
    if entries.is_empty() {
        return entries;
    }
    format!("exceptions:\n{entries}")
}

/// The lines that pin versions.
pub fn version_lines(text: &str) -> impl Iterator<Item = &str> {
    lines_by_section(text)
        .filter(|(section, line)| VERSION_SECTIONS.contains(section) && !line.contains("cmdline"))
        .map(|(_, line)| line)
}

/// Each line, with the top-level key that it is under.
fn lines_by_section(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut section = "";
    text.lines().map(move |line| {
        let unquoted = line.trim_start_matches(['"', '\'']);
        if unquoted.starts_with(char::is_alphabetic) {
            section = unquoted.split([':', '"', '\'', ' ']).next().unwrap_or("");
        }
        (section, line)
    })
}

fn without_comment(line: &str) -> &str {
    let mut open_quote = None;
    let mut previous = ' ';
    for (index, c) in line.char_indices() {
        match (open_quote, c) {
            (None, '#') if previous.is_whitespace() => return &line[..index],
            (None, '"' | '\'') if !previous.is_alphanumeric() => open_quote = Some(c),
            (Some(quote), _) if c == quote && previous != '\\' => open_quote = None,
            _ => {}
        }
        previous = c;
    }
    line
}

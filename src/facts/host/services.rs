//! Reads the state of systemd's units, and whether the clock is synchronised.

use indexmap::IndexMap;

use super::lines::pairs;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::model::reading::Reading;

/// Lists every service, socket and timer with its state.
pub static UNITS: Probe = Probe::new(
    "services",
    "systemctl list-units --type=service,socket,timer --all --plain --no-legend --no-pager",
)
.needs_tool("systemd")
.lane(Lane::Services);

/// Prints the clock's settings, including `NTPSynchronized`.
pub static TIME: Probe = Probe::new("time-sync", "timedatectl show")
    .needs_tool("systemd")
    .lane(Lane::Services);

/// The exit statuses with which `systemctl is-active` says "not active" and "no such unit".
const NOT_ACTIVE_STATUSES: [i32; 2] = [3, 4];

/// The state of each unit, such as `active`, `inactive` or `failed`, by its name with the suffix.
pub fn units(outputs: &ProbeOutputs<'_>) -> Reading<IndexMap<String, String>> {
    outputs.parsed(&UNITS, parse_units)
}

fn parse_units(text: &str) -> Option<IndexMap<String, String>> {
    let mut units = IndexMap::new();
    for line in text.lines() {
        // A bullet may come before the unit's name, which is the first word with a dot.
        let words: Vec<&str> = line
            .split_whitespace()
            .skip_while(|word| !word.contains('.'))
            .collect();
        if let [name, _load_state, active_state, ..] = words[..] {
            units.insert(name.to_owned(), active_state.to_owned());
        }
    }
    if units.is_empty() { None } else { Some(units) }
}

/// The state that a probe running `systemctl is-active` printed.
pub fn state(outputs: &ProbeOutputs<'_>, probe: &Probe) -> Reading<String> {
    let exit = outputs.exit(probe)?;
    let state = exit.stdout.trim();
    if NOT_ACTIVE_STATUSES.contains(&exit.status) && !state.is_empty() {
        return Ok(state.into());
    }
    outputs.line(probe)
}

/// Whether the clock is synchronised by NTP.
pub fn time_synced(outputs: &ProbeOutputs<'_>) -> Reading<bool> {
    outputs.parsed(&TIME, |text| {
        let settings = pairs(text, '=');
        Some(*settings.get("NTPSynchronized")? == "yes")
    })
}

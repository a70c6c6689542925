//! systemd's view: services, and whether the clock is in sync.

use indexmap::IndexMap;

use super::probe::{Lane, Outputs, Probe, pairs};
use crate::model::reading::Reading;

pub static UNITS: Probe = Probe::new(
    "services",
    "systemctl list-units --type=service,socket,timer --all --plain --no-legend --no-pager",
)
.from("systemd")
.lane(Lane::Services);
pub static TIME: Probe = Probe::new("time-sync", "timedatectl show")
    .from("systemd")
    .lane(Lane::Services);

/// Each unit, with its suffix, and whether it is `active`, `inactive` or `failed`.
pub fn units(outputs: &Outputs<'_>) -> Reading<IndexMap<String, String>> {
    outputs.parsed(&UNITS, |text| {
        let unit = |line: &str| match line
            .split_whitespace()
            .skip_while(|word| !word.contains('.'))
            .collect::<Vec<_>>()[..]
        {
            [name, _loaded, state, ..] => Some((name.to_owned(), state.to_owned())),
            _ => None,
        };
        Some(text.lines().filter_map(unit).collect::<IndexMap<_, _>>())
            .filter(|units| !units.is_empty())
    })
}

/// The answer of `systemctl is-active`, which exits 3 or 4 to say "not active".
pub fn state(outputs: &Outputs<'_>, probe: &Probe) -> Reading<String> {
    match outputs.finished(probe)? {
        (3 | 4, output) if !output.stdout.trim().is_empty() => Ok(output.stdout.trim().into()),
        _ => outputs.line(probe),
    }
}

pub fn time_synced(outputs: &Outputs<'_>) -> Reading<bool> {
    outputs.parsed(&TIME, |text| {
        Some(*pairs(text, '=').get("NTPSynchronized")? == "yes")
    })
}

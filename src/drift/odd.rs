//! The odd one out among like devices. A majority is no proof, so this only warns.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{BIOS, FIRMWARE, ODD, SOFTWARE, Source};
use crate::checks::{Observed, Run};
use crate::model::finding::Finding;
use crate::model::name::Name;

/// Of fewer than this, none is the odd one.
const FEWEST: usize = 3;

/// Like devices have one role, one baseline and one model. Both lists pair with the run's devices.
pub fn ones_out(run: &Run, observed: &[Observed], sources: &[Vec<Source>]) -> HashMap<Name, Vec<Finding>> {
    let mut values: IndexMap<_, IndexMap<&String, Vec<&Name>>> = IndexMap::new();
    for ((device, seen), sources) in run.devices.iter().zip(observed).zip(sources) {
        let kind = (device.role, &device.baseline, seen.bmc().ok().map(|bmc| &bmc.identity.model));
        for source in sources.iter().filter(|source| [FIRMWARE, BIOS, SOFTWARE].contains(&source.check)) {
            for (name, value) in source.items.iter().filter_map(|(name, item)| Some((name, item.value.as_ref().ok()?)))
            {
                values.entry((kind, source.name, name)).or_default().entry(value).or_default().push(&device.name);
            }
        }
    }
    let mut findings: HashMap<Name, Vec<Finding>> = HashMap::new();
    for ((.., name), holders) in values {
        let total: usize = holders.values().map(Vec::len).sum();
        let Some((usual, most)) = holders.iter().find(|(_, devices)| total >= FEWEST && devices.len() * 2 > total)
        else {
            continue;
        };
        for (value, device) in holders
            .iter()
            .filter(|(value, _)| *value != usual)
            .flat_map(|(value, all)| all.iter().map(move |one| (value, *one)))
        {
            let finding = Finding::warn("it differs from most of its like", "find out which is right, and pin that");
            let finding =
                finding.subject(name).expected(format!("{usual}, as on {} of {total}", most.len())).observed(value);
            findings.entry(device.clone()).or_default().push(Finding { check: ODD, ..finding });
        }
    }
    findings
}

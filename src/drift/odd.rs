//! The odd one out among like devices. A majority is no proof, so this only warns.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{BIOS, FIRMWARE, ODD, SOFTWARE, Source};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};

/// Of fewer than this, none is the odd one.
const FEWEST: usize = 3;

/// Like devices have one role, one baseline and one model.
type Kind = (Role, Option<String>, Option<Option<String>>);
/// A source, and one of its items.
type Trait = (&'static str, String);

/// The values in which a device should be as its like are.
#[derive(Default)]
pub struct Traits {
    kind: Kind,
    values: Vec<(Trait, String)>,
}

impl Traits {
    pub fn new(device: &Device, seen: &Observed, sources: Vec<Source>) -> Self {
        let shared = sources
            .into_iter()
            .filter(|source| [FIRMWARE, BIOS, SOFTWARE].contains(&source.check));
        let values = shared.flat_map(
            |Source {
                 name: source,
                 items,
                 ..
             }| {
                items
                    .into_iter()
                    .filter_map(move |(name, item)| Some(((source, name), item.value.ok()?)))
            },
        );
        let model = seen.bmc().ok().map(|bmc| bmc.identity.model.clone());
        Self {
            kind: (device.role, device.baseline.clone(), model),
            values: values.collect(),
        }
    }
}

/// Who has each value.
#[derive(Default)]
pub struct Census<'a>(IndexMap<Kind, IndexMap<Trait, IndexMap<String, Vec<&'a Name>>>>);

impl<'a> Census<'a> {
    pub fn add(&mut self, device: &'a Name, Traits { kind, values }: Traits) {
        let of_its_like = self.0.entry(kind).or_default();
        for (name, value) in values {
            of_its_like
                .entry(name)
                .or_default()
                .entry(value)
                .or_default()
                .push(device);
        }
    }

    pub fn ones_out(self) -> HashMap<Name, Vec<Finding>> {
        let mut findings: HashMap<Name, Vec<Finding>> = HashMap::new();
        for ((_, name), holders) in self.0.into_values().flatten() {
            let total: usize = holders.values().map(Vec::len).sum();
            let Some((usual, most)) = holders
                .iter()
                .find(|(_, devices)| total >= FEWEST && devices.len() * 2 > total)
            else {
                continue;
            };
            for (value, device) in holders
                .iter()
                .filter(|(value, _)| *value != usual)
                .flat_map(|(value, all)| all.iter().map(move |one| (value, *one)))
            {
                let finding = Finding::warn(
                    "it differs from most of its like",
                    "find out which is right, and pin that",
                );
                let finding = finding
                    .subject(&name)
                    .expected(format!("{usual}, as on {} of {total}", most.len()))
                    .observed(value);
                findings.entry(device.clone()).or_default().push(Finding {
                    check: ODD,
                    ..finding
                });
            }
        }
        findings
    }
}

//! Notes on what a run leaves uncovered: leak detectors that nobody watches, and racks that are
//! tested only in part.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::node::Node;
use super::settings::Scope;
use super::watch_list::expects_detectors;
use super::workload::CohortTest;
use crate::config::playbook::Playbook;
use crate::config::stage::Test;
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::platform::Fitted;
use crate::run::Run;

/// Which nodes a run loads, and whose leak detectors it watches meanwhile.
#[derive(Default)]
pub struct WatchCoverage {
    /// The nodes that take part in a stage whose racks are watched.
    pub loaded: HashSet<Name>,
    /// The devices that are watched without being targets.
    pub also_watched: HashSet<Name>,
    /// The targets whose BMC could not be read in some stage, without that stopping the load.
    pub unread: HashSet<Name>,
}

impl WatchCoverage {
    /// A note for each reason why devices in the loaded racks are not watched.
    pub fn notes(&self, run: &Run, playbook: &Playbook, all_nodes: &[Node]) -> Vec<String> {
        let nodes: Vec<&Node> = all_nodes
            .iter()
            .filter(|node| self.loaded.contains(&node.name))
            .collect();
        let wet_racks = wet_racks(&nodes);

        let mut untargeted = Vec::new();
        for slot in &run.slots {
            let is_watched = run.has_target(&slot.name) || self.also_watched.contains(&slot.name);
            // A PDU holds no coolant, and a CDU is watched whenever it cools a loaded rack.
            let may_leak = wet_racks.contains(&&slot.rack) && !slot.role.is_facility_equipment();
            if may_leak && !is_watched {
                untargeted.push(&slot.name);
            }
        }
        let mut without_bmc = Vec::new();
        let mut unread = Vec::new();
        for device in &run.devices {
            let may_leak =
                wet_racks.contains(&&device.rack) && expects_detectors(run, device) != Some(false);
            if may_leak && !device.has(Via::Bmc) && !run.edition.is_first() {
                without_bmc.push(&device.name);
            } else if may_leak && self.unread.contains(&device.name) {
                unread.push(&device.name);
            }
        }

        let mut tests = playbook.stages.iter().map(|stage| &stage.test);
        let during = if tests.any(Test::is_soak) {
            " during the soak"
        } else {
            " during the tests"
        };
        let reasons = [
            ("Not targeted", during, untargeted),
            ("No BMC in the inventory", "", without_bmc),
            ("BMC not read", "", unread),
        ];
        let mut notes = Vec::new();
        for (reason, during, names) in reasons {
            if !names.is_empty() {
                let names = fold(names);
                notes.push(format!(
                    "{reason}, and so not watched for leaks{during}: {names}."
                ));
            }
        }
        notes
    }
}

/// The racks of those `nodes` that may be liquid-cooled.
fn wet_racks<'a>(nodes: &[&'a Node]) -> Vec<&'a Name> {
    let mut racks = Vec::new();
    for node in nodes {
        let fitted = node
            .platform
            .as_ref()
            .map(|platform| &platform.leak_detectors);
        if !matches!(fitted, Some(Fitted::Never(_))) && !racks.contains(&&node.rack) {
            racks.push(&node.rack);
        }
    }
    racks
}

/// The warning for the `soaked` racks that have feeds to judge, and of which only some nodes are
/// `targeted`.
pub fn unjudged_feeds_warning(
    run: &Run,
    targeted: &[Node],
    soaked: &HashSet<&Name>,
) -> Option<String> {
    let mut racks = Vec::new();
    for &rack in soaked {
        let nodes = Vec::from_iter(targeted.iter().filter(|node| node.rack == *rack));
        let is_partial = nodes.iter().any(|node| nodes.len() < node.rack_size);
        let slots = run.slots.iter().filter(|slot| slot.rack == *rack);
        let sources = slots.filter(|slot| slot.role == Role::Pdu || slot.feed.is_some());
        if is_partial && sources.count() >= 2 {
            racks.push(rack);
        }
    }
    racks.sort();
    (!racks.is_empty()).then(|| {
        format!(
            "Warning: only part of {} is soaked, which cannot show that it would survive losing a \
             feed.\nSoak the whole rack once before you sign for it.",
            fold(racks)
        )
    })
}

/// A warning for each rack that one of `tests` needs whole, and of which only some nodes are
/// `targeted`.
pub fn partial_rack_warnings(targeted: &[Node], tests: &[CohortTest<'_>]) -> Vec<String> {
    let mut sizes: IndexMap<&Name, usize> = IndexMap::new();
    for test in tests {
        let is_of_group = matches!(test.workload.scope(), Scope::Rack | Scope::All);
        if is_of_group && test.definition.whole_rack_check.is_some() {
            sizes.extend(
                test.cohort
                    .nodes
                    .iter()
                    .map(|node| (&node.rack, node.rack_size)),
            );
        }
    }
    let mut warnings = Vec::new();
    for (rack, size) in sizes {
        let count = targeted.iter().filter(|node| node.rack == *rack).count();
        if count < size {
            warnings.push(format!(
                "Warning: the playbook tests whole racks, and the targets have only {count} of \
                 the {size} nodes of {rack},\nso the run will end incomplete. Target the whole \
                 rack, or use `--playbook smoke`."
            ));
        }
    }
    warnings
}

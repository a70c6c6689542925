//! The items that a rack must answer for before it is handed over, going by all of its runs.
//!
//! A run of another playbook leaves an item standing. Only a later run of the same playbook, from
//! which the item has been removed or in which it has been reworded, takes its place.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use super::answers::Answers;
use super::of_run::finding_of;
use crate::config::playbook::Playbook;
use crate::history::blocker::{Blocker, Retest};
use crate::history::progress::ItemToSign;
use crate::model::checklist::{ChecklistEntry, ChecklistItem, ItemState};
use crate::model::location::Location;
use crate::model::name::Name;
use crate::run::Run;

/// The checklist of one acceptance run, which may be empty.
struct RunChecklist {
    run: String,
    /// The label of its playbook.
    playbook: String,
    items: Vec<ChecklistItem>,
}

impl RunChecklist {
    /// Colleagues reach one file by different paths, so only the file's name counts.
    fn is_of_same_playbook(&self, other: &Self) -> bool {
        Path::new(&self.playbook).file_name() == Path::new(&other.playbook).file_name()
    }
}

/// For each device, the checklist of its latest run of each playbook.
#[derive(Default)]
pub struct RunChecklists {
    /// Newest first.
    by_device: HashMap<Name, Vec<Rc<RunChecklist>>>,
    /// The devices that have been in any run with a checklist.
    ever_asked: HashSet<Name>,
}

impl RunChecklists {
    /// Takes in the next older run, which asks for `items`.
    pub fn add_older(&mut self, run: &Run, items: Vec<ChecklistItem>) {
        let Some(acceptance) = &run.acceptance else {
            return;
        };
        let older = Rc::new(RunChecklist {
            run: run.id.clone(),
            playbook: acceptance.playbook.source.label.clone(),
            items,
        });
        for device in &run.devices {
            if !older.items.is_empty() {
                self.ever_asked.insert(device.name.clone());
            }
            let newer = self.by_device.entry(device.name.clone()).or_default();
            if !newer.iter().any(|it| it.is_of_same_playbook(&older)) {
                newer.push(older.clone());
            }
        }
    }

    /// The ids of the runs without which a device could be asked for other items.
    pub fn grounds(&self, device: &Name) -> impl Iterator<Item = &str> {
        let was_asked = self.ever_asked.contains(device);
        let latest = self.of_device(device).filter(move |_| was_asked);
        latest.map(|checklist| checklist.run.as_str())
    }

    /// The label of each playbook that a device has been tested by.
    pub fn playbooks(&self, device: &Name) -> impl Iterator<Item = &str> {
        let latest = self.of_device(device);
        latest.map(|checklist| checklist.playbook.as_str())
    }

    fn of_device(&self, device: &Name) -> impl Iterator<Item = &Rc<RunChecklist>> {
        self.by_device.get(device).into_iter().flatten()
    }
}

/// An item that a rack must answer for.
pub struct AskedItem {
    pub entry: ChecklistEntry,
    /// The latest run that asks for it. None if no run does.
    pub run: Option<String>,
}

/// The items of a rack that has `devices`: those of its runs, those of the playbook that hand-over
/// requires, and any other that someone has found not to be met.
pub fn asked_of_rack(
    rack: &Name,
    devices: &[&Name],
    runs: &RunChecklists,
    required: Option<&Playbook>,
    answers: &Answers<'_>,
) -> Vec<AskedItem> {
    let mut asked: IndexMap<&ChecklistItem, Option<&String>> = IndexMap::new();
    for checklist in devices.iter().flat_map(|device| runs.of_device(device)) {
        for item in &checklist.items {
            let latest = asked.entry(item).or_default();
            *latest = Some(&checklist.run).max(*latest);
        }
    }
    for item in required.iter().flat_map(|playbook| &playbook.checklist) {
        asked.entry(item).or_default();
    }
    let unmet = answers.unmet_items(rack);
    for item in &unmet {
        // Another wording stands in for it only while that holds the rack back too.
        let stands_in = |other: &&ChecklistItem| {
            other.id == item.id && answers.entry(rack, other).state != ItemState::Attested
        };
        if !asked.keys().any(stands_in) {
            asked.insert(item, None);
        }
    }
    let with_entry = |(item, run): (&ChecklistItem, Option<&String>)| AskedItem {
        entry: answers.entry(rack, item),
        run: run.cloned(),
    };
    asked.into_iter().map(with_entry).collect()
}

impl AskedItem {
    /// What is needed to find it in the signed records.
    pub fn to_sign(&self) -> ItemToSign {
        ItemToSign {
            digest: self.entry.digest(),
            run: self.run.clone(),
        }
    }

    /// What it holds against the devices of its rack. None if it is attested.
    pub fn blocker(&self) -> Option<Blocker> {
        let ChecklistEntry { rack, item, .. } = &self.entry;
        let finding = finding_of(&self.entry)?;
        let retest = Retest::Attest(rack.clone());
        if self.run.is_none() {
            let message = format!("the checklist's item {item} is {}", finding.message);
            return Some(Blocker {
                status: finding.status,
                retest,
                ..Blocker::needs_preflight(message)
            });
        }
        Some(Blocker {
            status: finding.status,
            run: self.run.clone(),
            check: Some(finding.check),
            subject: finding.subject,
            locations: vec![Location::of_rack(rack)],
            observed: finding.observed,
            remedy: finding.remedy.map(|it| it.replace("DEVICE", rack.as_str())),
            retest,
            ..Blocker::needs_preflight(finding.message)
        })
    }
}

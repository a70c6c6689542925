//! Lists the checklist of some racks, and records what a person says of its items. It reaches no
//! device.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use super::error::{AppError, Result};
use super::requirement::required_playbook;
use super::site::{Site, Targets, read_playbook};
use crate::config::inventory::Inventory;
use crate::config::playbook::DEFAULT_PLAYBOOK;
use crate::history::checklist::{Answers, RunChecklists, asked_of_rack, is_bound_by_checklist};
use crate::history::readiness::checklist_of;
use crate::model::SCHEMA;
use crate::model::checklist::{
    Answer, Attestation, ChecklistEntry, ChecklistItem, ItemState, Statement,
};
use crate::model::name::Name;
use crate::model::text::list;
use crate::run::RackMembers;
use crate::store::{Store, operator_name};

/// Which checklist is meant.
pub enum ChecklistSource {
    /// Whatever the racks' runs and hand-over ask for.
    Asked,
    /// That of the playbook with this name or path.
    Playbook(String),
    /// That of the run with this id or tag.
    Run(String),
}

/// What a person says, before it is tied to any item.
pub struct Reply {
    pub answer: Answer,
    pub by: String,
    pub note: Option<String>,
}

/// The checklist of some racks as it stands.
pub struct Checklist {
    pub simulated: bool,
    pub racks: Vec<Name>,
    /// Rack by rack.
    pub entries: Vec<ChecklistEntry>,
    /// The ids of the items that the user named. If there are any, `entries` has only those.
    pub named_items: Vec<String>,
    members: RackMembers,
    store: Store,
}

/// The devices of each rack.
type Racks<'a> = IndexMap<&'a Name, Vec<&'a Name>>;

impl Checklist {
    /// Loads the checklist that `words` name: racks, and then any items. No word means every rack.
    pub fn load(site: &Site, words: &[String], source: &ChecklistSource) -> Result<Self> {
        let inventory = site.inventory()?;
        let (targets, named_items) = split_words(&inventory, words);
        let mut racks = whole_racks(&inventory, targets)?;
        let mut simulated = inventory.simulator.is_some();
        let chosen_items = match source {
            ChecklistSource::Asked => None,
            ChecklistSource::Playbook(wanted) => {
                Some(read_playbook(wanted, &inventory.registry)?.checklist)
            }
            ChecklistSource::Run(wanted) => {
                let run = site.find_run(wanted)?.run()?;
                simulated = run.simulated;
                if words.is_empty() {
                    racks.retain(|_, devices| devices.iter().any(|it| run.has_target(it)));
                }
                Some(checklist_of(&run))
            }
        };

        let store = site.store(simulated);
        let devices = inventory.devices.iter();
        let members = RackMembers::of_devices(devices.filter(|it| racks.contains_key(&it.rack)));
        let attestations = store.attestations(&members)?;
        let answers = Answers::new(&attestations);
        let mut entries = Vec::new();
        match &chosen_items {
            None => entries = asked_entries(&inventory, &store, &racks, &answers)?,
            Some(items) => {
                for rack in racks.keys() {
                    entries.extend(items.iter().map(|item| answers.entry(rack, item)));
                }
            }
        }
        let mut checklist = Self {
            simulated,
            racks: racks.into_keys().cloned().collect(),
            entries,
            named_items,
            members,
            store,
        };
        checklist.keep_named_items()?;
        Ok(checklist)
    }

    /// Drops the other items, if any are named. Each of those must be on every rack.
    fn keep_named_items(&mut self) -> Result<()> {
        for rack in &self.racks {
            let of_rack = self.entries.iter().filter(|entry| entry.rack == *rack);
            let ids: IndexSet<&str> = of_rack.map(|entry| entry.item.as_str()).collect();
            let mut named = self.named_items.iter();
            let Some(unknown) = named.find(|id| !ids.contains(id.as_str())) else {
                continue;
            };
            let known = if ids.is_empty() {
                String::new()
            } else {
                format!("use one of {}, or ", list(ids))
            };
            return Err(AppError::Usage(format!(
                "{rack} has no checklist item `{unknown}`; {known}name the playbook that has it \
                 with --playbook"
            )));
        }
        if !self.named_items.is_empty() {
            let named = &self.named_items;
            self.entries
                .retain(|entry| named.iter().any(|id| id == entry.item.as_str()));
        }
        Ok(())
    }

    /// Records `reply` for the named items or, if none is named, for all that are open. It records
    /// all of them or none, and returns their new entries.
    pub fn record(&self, reply: &Reply) -> Result<Vec<ChecklistEntry>> {
        let earlier = self.store.attestations(&self.members)?;
        let chosen = match reply.answer {
            Answer::Confirmed => self.entries_to_confirm()?,
            Answer::NotMet => self.entries.clone(),
            Answer::Withdrawn => self.entries_to_withdraw(&Answers::new(&earlier)),
        };
        if chosen.is_empty() {
            return Err(AppError::usage(match reply.answer {
                Answer::Withdrawn => "there is no answer to withdraw; `bringup attest` lists them",
                _ => "no item is open; `bringup attest` lists them, and --playbook gives others",
            }));
        }

        let statement = Statement {
            answer: reply.answer,
            by: reply.by.clone(),
            at: Timestamp::now(),
            operator: operator_name(),
            note: reply.note.clone(),
        };
        let attestation_of = |entry: &ChecklistEntry| Attestation {
            schema: SCHEMA,
            rack: entry.rack.clone(),
            item: entry.item.clone(),
            text: entry.text.clone(),
            statement: statement.clone(),
        };
        let new: Vec<Attestation> = chosen.iter().map(attestation_of).collect();
        self.store.add_attestations(&self.members, &new)?;

        let all = [earlier, new].concat();
        let answers = Answers::new(&all);
        let updated = |entry: &ChecklistEntry| answers.entry(&entry.rack, &entry.to_item());
        Ok(chosen.iter().map(updated).collect())
    }

    /// Nobody confirms two wordings of an item at once, since they may have read only one.
    fn entries_to_confirm(&self) -> Result<Vec<ChecklistEntry>> {
        let mut wordings: IndexMap<_, Vec<&ChecklistEntry>> = IndexMap::new();
        for entry in &self.entries {
            if !self.named_items.is_empty() || entry.state == ItemState::Open {
                let of_item = wordings.entry((&entry.rack, &entry.item)).or_default();
                of_item.push(entry);
            }
        }
        let mut chosen = Vec::new();
        for ((rack, item), mut entries) in wordings {
            if entries.iter().any(|it| it.state != ItemState::Attested) {
                entries.retain(|entry| entry.state != ItemState::Attested);
            }
            if let [one, other, ..] = entries[..] {
                return Err(AppError::Usage(format!(
                    "on {rack}, `{item}` reads both {:?} and {:?}; say which is meant with --run \
                     or --playbook",
                    one.text, other.text
                )));
            }
            chosen.extend(entries.into_iter().cloned());
        }
        Ok(chosen)
    }

    /// A withdrawal covers every wording, so that an old one cannot bring a confirmation back.
    fn entries_to_withdraw(&self, answers: &Answers<'_>) -> Vec<ChecklistEntry> {
        let mut chosen = Vec::new();
        for rack in &self.racks {
            let answered: IndexSet<ChecklistItem> = answers.answered_items(rack).collect();
            for item in answered {
                let entry = answers.entry(rack, &item);
                let is_named = self.named_items.iter().any(|id| id == item.id.as_str());
                if is_named && entry.state != ItemState::Open {
                    chosen.push(entry);
                }
            }
        }
        chosen
    }
}

/// Splits the words into targets and items. Only a rack's own name can follow the first target.
fn split_words(inventory: &Inventory, words: &[String]) -> (Targets, Vec<String>) {
    let is_rack = |word: &&String| {
        let mut devices = inventory.devices.iter();
        devices.any(|device| device.rack.as_str() == *word)
    };
    let further_racks = words.iter().skip(1).take_while(is_rack).count();
    let (targets, items) = words.split_at(words.len().min(1 + further_racks));
    (Targets::new(targets.to_vec()).or_all(), items.to_vec())
}

/// The racks that the targets make up. An answer is for a whole rack, so a part of one is refused.
fn whole_racks(inventory: &Inventory, targets: Targets) -> Result<Racks<'_>> {
    let selected = targets.select(inventory)?;
    let selected: HashSet<&Name> = selected.iter().map(|device| &device.name).collect();
    let mut racks = Racks::new();
    for device in inventory.devices.iter() {
        if is_bound_by_checklist(device) {
            racks.entry(&device.rack).or_default().push(&device.name);
        }
    }
    racks.retain(|_, devices| devices.iter().any(|name| selected.contains(name)));
    for (rack, devices) in &racks {
        if !devices.iter().all(|name| selected.contains(name)) {
            return Err(AppError::Usage(format!(
                "a checklist is answered for a whole rack; name {rack}, and not some of its devices"
            )));
        }
    }
    if racks.is_empty() {
        return Err(AppError::usage("a CDU has no checklist; name a rack"));
    }
    Ok(racks)
}

/// What hand-over asks of each rack, and then what its playbooks' files would ask today.
fn asked_entries(
    inventory: &Inventory,
    store: &Store,
    racks: &Racks<'_>,
    answers: &Answers<'_>,
) -> Result<Vec<ChecklistEntry>> {
    let mut runs = RunChecklists::default();
    for folder in store.runs_newest_first()? {
        if let Some(run) = folder.run_unless_damaged()? {
            runs.add_older(&run, checklist_of(&run));
        }
    }
    let required = required_playbook(inventory)?;
    let required = required.as_ref().map(|it| it.playbook.as_ref());

    let mut files: IndexMap<&str, Vec<ChecklistItem>> = IndexMap::new();
    let mut entries = Vec::new();
    for (rack, devices) in racks {
        let asked = asked_of_rack(rack, devices, &runs, required, answers);
        let mut items: IndexSet<ChecklistItem> =
            asked.iter().map(|it| it.entry.to_item()).collect();
        let mut labels: IndexSet<&str> = devices.iter().flat_map(|it| runs.playbooks(it)).collect();
        let is_asked_by_a_run = asked.iter().any(|it| it.run.is_some());
        if !is_asked_by_a_run && required.is_none() {
            labels.insert(DEFAULT_PLAYBOOK);
        }
        for label in labels {
            // A run's playbook may have been moved since, or be in another person's folder.
            let read = || read_playbook(label, &inventory.registry).map(|it| it.checklist);
            let of_file = files.entry(label);
            let of_file = of_file.or_insert_with(|| read().unwrap_or_default());
            items.extend(of_file.iter().cloned());
        }
        entries.extend(items.iter().map(|item| answers.entry(rack, item)));
    }
    Ok(entries)
}

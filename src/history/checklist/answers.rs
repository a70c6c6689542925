//! Works out where an item stands from all that has been said about it.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::model::checklist::{
    Answer, Attestation, ChecklistEntry, ChecklistItem, ItemState, Statement, is_a_name,
};
use crate::model::name::Name;

/// Attestations by rack, each rack's oldest first.
pub struct Answers<'a>(HashMap<&'a Name, Vec<&'a Attestation>>);

impl<'a> Answers<'a> {
    /// `attestations` are oldest first.
    pub fn new(attestations: &'a [Attestation]) -> Self {
        let mut by_rack: HashMap<_, Vec<_>> = HashMap::new();
        for attestation in attestations {
            let Statement { answer, by, .. } = &attestation.statement;
            // `attest` refuses a blank name, but a record may have been made by other means.
            if *answer != Answer::Confirmed || is_a_name(by) {
                let of_rack = by_rack.entry(&attestation.rack).or_default();
                of_rack.push(attestation);
            }
        }
        Self(by_rack)
    }

    /// Where an item stands on a rack. The latest statement about its very wording decides.
    pub fn entry(&self, rack: &Name, item: &ChecklistItem) -> ChecklistEntry {
        let mut earlier = Vec::new();
        let mut has_other_wording = false;
        for attestation in self.of_rack(rack).filter(|it| it.item == item.id) {
            if attestation.text == item.text {
                earlier.push(attestation.statement.clone());
            } else {
                has_other_wording = attestation.statement.answer == Answer::Confirmed;
            }
        }
        let state = match earlier.last().map(|latest| latest.answer) {
            Some(Answer::Confirmed) => ItemState::Attested,
            Some(Answer::NotMet) => ItemState::NotMet,
            Some(Answer::Withdrawn) | None => ItemState::Open,
        };
        let statement = earlier.pop_if(|_| state != ItemState::Open);
        ChecklistEntry {
            rack: rack.clone(),
            item: item.id.clone(),
            text: item.text.clone(),
            state,
            statement,
            earlier,
            reworded: state == ItemState::Open && has_other_wording,
        }
    }

    /// The items of a rack of which the last word, in any wording, is that they are not met.
    pub fn unmet_items(&self, rack: &Name) -> Vec<ChecklistItem> {
        let mut latest = IndexMap::new();
        for attestation in self.of_rack(rack) {
            latest.insert(&attestation.item, attestation);
        }
        latest.retain(|_, attestation| attestation.statement.answer == Answer::NotMet);
        latest.into_values().map(item_of).collect()
    }

    /// Each wording of each item about which anything has been said on a rack, with repeats.
    pub fn answered_items(&self, rack: &Name) -> impl Iterator<Item = ChecklistItem> {
        self.of_rack(rack).map(item_of)
    }

    fn of_rack(&self, rack: &Name) -> impl Iterator<Item = &'a Attestation> {
        self.0.get(rack).into_iter().flatten().copied()
    }
}

fn item_of(attestation: &Attestation) -> ChecklistItem {
    ChecklistItem {
        id: attestation.item.clone(),
        text: attestation.text.clone(),
    }
}

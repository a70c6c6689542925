//! What the signed records show of each device, and what is left to sign.
//!
//! A device is signed once the records show its pass, and each item of its rack's checklist as
//! attested. A run of a playbook with no checklist gives the first without the second.

use std::collections::HashMap;

use super::standing::DeviceStanding;
use super::step::Step;
use crate::history::progress::{ItemToSign, RolloutStage};
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::run::Signing;

/// The notes of the signed records, indexed by device and by rack.
pub(super) struct SignedRecords<'a> {
    /// The records that show each device as passed, each with the run of that pass.
    passes: HashMap<&'a Name, Vec<(&'a Signing, &'a String)>>,
    /// The records that show any item of each rack as attested.
    checklists: HashMap<&'a Name, Vec<&'a Signing>>,
}

impl<'a> SignedRecords<'a> {
    pub fn new(signings: &'a [Signing]) -> Self {
        let mut passes: HashMap<_, Vec<_>> = HashMap::new();
        let mut checklists: HashMap<_, Vec<_>> = HashMap::new();
        for signing in signings {
            for (name, run) in &signing.passed {
                passes.entry(name).or_default().push((signing, run));
            }
            for rack in signing.attested.keys() {
                checklists.entry(rack).or_default().push(signing);
            }
        }
        Self { passes, checklists }
    }

    /// The record by which a device of `rack` is signed, if it is. One that passed as a whole is
    /// preferred to one that other devices failed, and then one that has the whole checklist.
    pub fn signing_of(&self, device: &DeviceStanding, rack: &Name) -> Option<&'a Signing> {
        if device.stage < RolloutStage::Accepted || self.unsigned_item(device, rack).is_some() {
            return None;
        }
        self.showing_pass(device).min_by_key(|signing| {
            let mut items = device.checklist.iter();
            let lacks_an_item = items.any(|item| !signing.attests(rack, &item.digest));
            (signing.verdict != Verdict::Pass, lacks_an_item)
        })
    }

    /// The next step of a device that is accepted, and not signed.
    pub fn step_of(&self, device: &DeviceStanding, rack: &Name) -> Option<Step> {
        let accepted_by = device.accepted_by.clone()?;
        let Some(item) = self.unsigned_item(device, rack) else {
            return Some(Step::Sign(accepted_by));
        };
        let is_pass_signed = self.showing_pass(device).next().is_some();
        Some(match &item.run {
            // The required playbook has gained the item. A rerun takes it in, and keeps the results.
            None => Step::Rerun(accepted_by),
            Some(run) if is_pass_signed => Step::Sign(run.clone()),
            Some(_) => Step::Sign(accepted_by),
        })
    }

    /// The records that show a pass by which the device is still accepted, oldest first.
    fn showing_pass(&self, device: &DeviceStanding) -> impl Iterator<Item = &'a Signing> {
        let signings = self.passes.get(&device.name).into_iter().flatten();
        signings
            .filter(|(_, run)| device.is_accepted_in(run))
            .map(|(signing, _)| *signing)
    }

    /// An item that no record shows as attested. One that no run has comes first.
    fn unsigned_item<'d>(&self, device: &'d DeviceStanding, rack: &Name) -> Option<&'d ItemToSign> {
        let is_signed = |item: &ItemToSign| {
            // Another inventory's record may have a rack of the same name.
            let is_own_run =
                |run: &String| item.run.as_ref() == Some(run) || device.is_accepted_in(run);
            let mut signings = self.checklists.get(rack).into_iter().flatten();
            signings.any(|it| it.attests(rack, &item.digest) && it.runs.iter().any(is_own_run))
        };
        let unsigned = device.checklist.iter().filter(|item| !is_signed(item));
        unsigned.min_by_key(|item| item.run.is_some())
    }
}

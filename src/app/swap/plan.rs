//! Compares the machine in a slot with what is on record, and says what a swap would do.

use jiff::Timestamp;

use super::inventory_edit::{self, listed_bmc_mac};
use super::look::SlotReading;
use super::request::SwapRequest;
use super::retest::standing_failures;
use crate::app::annotations::lapse_of;
use crate::app::error::{AppError, Result};
use crate::app::site::Site;
use crate::config::device::Device;
use crate::config::import::Field;
use crate::config::inventory::Inventory;
use crate::history::swaps::{SlotHistory, Succession};
use crate::model::SCHEMA;
use crate::model::evidence::ServerKey;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::format_time;
use crate::plan::has_serial;
use crate::report::swap::{KeyChange, SwapPlan, ValueChange};
use crate::store::{Store, run_id};

/// Plans the swap of one device.
pub(super) struct SwapPlanner<'a> {
    pub site: &'a Site,
    pub inventory: &'a Inventory,
    pub store: &'a Store,
    pub device: &'a Device,
    pub request: &'a SwapRequest,
}

impl SwapPlanner<'_> {
    /// The plan for the machine that `reading` shows, with `keys` to be trusted. It is an error if
    /// that is not the machine that the operator expects, or is no new one.
    pub fn plan(&self, reading: &SlotReading, keys: &[ServerKey]) -> Result<SwapPlan> {
        let name = &self.device.name;
        let labels = self.labels(reading)?;
        let parts = self.store.sightings(name)?;
        let swaps = self.store.swaps()?;
        let slot = SlotHistory {
            device: name,
            listed: self.device.serial.as_deref(),
            parts: &parts,
            swaps: &swaps,
        };

        let mut warnings = Vec::new();
        let (old_serial, recorded) = match slot.succession(&labels) {
            Succession::Replaces(old) => (Some(old), None),
            Succession::Recorded(swap) => (Some(swap.old_serial.as_str()), Some(swap.clone())),
            Succession::Same if labels.is_empty() => (None, None),
            Succession::Same => return Err(self.same_machine(&labels[0], keys)),
        };
        let mut came_from = None;
        let mut failures = Vec::new();
        if recorded.is_none() {
            came_from = self.other_slot(&labels)?;
            // Runs that have read the new machine say nothing of the old one.
            let change = parts.last_machine_change();
            let arrival = change.filter(|change| has_serial(&labels, &change.now));
            let first_new_run = arrival.map(|change| run_id(change.seen));
            failures = standing_failures(self.site, self.inventory, self.device)?;
            failures.retain(|old| first_new_run.as_ref().is_none_or(|run| old.run < *run));
            if let Some(swap) = slot.taken_out(&labels) {
                let time = format_time(swap.at);
                warnings.push(format!(
                    "This machine was taken out of {} on {time}: {}.",
                    swap.device,
                    swap.summary()
                ));
            }
        }
        if !reading.awaits_trust
            && let Some(why) = &reading.why_unread
        {
            warnings.push(format!("The serial is taken on your word, because {why}."));
        }

        let new_serial = self.serial_to_list(&labels);
        let changes = self.changes(new_serial.as_deref(), &labels, reading, &mut warnings);
        Ok(SwapPlan {
            schema: SCHEMA,
            simulated: self.inventory.simulator.is_some(),
            device: name.clone(),
            old_serial: old_serial.map(String::from),
            new_serial,
            was_read: !reading.labels.is_empty(),
            came_from,
            keys: self.key_changes(keys)?,
            inventory: inventory_edit::plan(self.site, self.inventory, name, changes)?,
            failures,
            waivers_voided: if recorded.is_none() {
                self.waivers_in_force()?
            } else {
                0
            },
            recorded,
            warnings,
        })
    }

    /// The serials that the new machine goes by. Empty only until its key is trusted.
    fn labels(&self, reading: &SlotReading) -> Result<Vec<String>> {
        let name = &self.device.name;
        match (&self.request.serial, &reading.why_unread) {
            (Some(given), None) if !has_serial(&reading.labels, given) => {
                Err(AppError::Refused(format!(
                    "the machine that answers as {name} has the serial {}, and not {given}; check \
                     its label and its management cable",
                    reading.labels[0]
                )))
            }
            (_, None) => Ok(reading.labels.clone()),
            (Some(given), Some(_)) => Ok(vec![given.clone()]),
            (None, Some(_)) if reading.awaits_trust => Ok(Vec::new()),
            (None, Some(why)) => Err(AppError::Usage(format!(
                "the serial of the machine in {name} is not known, because {why}; give --serial \
                 with the one on its label"
            ))),
        }
    }

    fn same_machine(&self, serial: &str, keys: &[ServerKey]) -> AppError {
        let name = &self.device.name;
        let preflight = self.site.command(&format!("preflight {name}"));
        let remedy = if keys.is_empty() {
            format!("a new part needs only `{preflight}`")
        } else {
            let accept = self.site.command(&format!("trust accept {name}"));
            format!("if it was reset or reinstalled, run `{preflight}` and then `{accept}`")
        };
        AppError::Usage(format!(
            "{name} holds {serial}, and no other machine is known to have been there, so nothing \
             was changed; {remedy}"
        ))
    }

    /// The slot that the machine belongs in by the inventory, or where it was last seen if the
    /// inventory gives that slot no serial. Crossed cables look the same as a move, so the operator
    /// must say that it is one.
    fn other_slot(&self, labels: &[String]) -> Result<Option<Name>> {
        if labels.is_empty() {
            return Ok(None);
        }
        let name = &self.device.name;
        let others = self.inventory.devices.iter().filter(|it| it.name != *name);
        for other in others {
            let serial = match &other.serial {
                Some(serial) => Some(serial.clone()),
                None => self
                    .store
                    .sightings(&other.name)?
                    .machine_serial()
                    .map(String::from),
            };
            let Some(serial) = serial.filter(|serial| has_serial(labels, serial)) else {
                continue;
            };
            if self.request.was_moved {
                return Ok(Some(other.name.clone()));
            }
            return Err(AppError::Refused(format!(
                "the machine that answers as {name} is {serial}, which belongs in {}, so nothing \
                 was changed; look for crossed management cables, or add --moved if it really has \
                 been moved",
                other.name
            )));
        }
        Ok(None)
    }

    /// The serial to put in the inventory. A site that lists service tags gets the new service tag,
    /// which is told from the other serial by its length.
    fn serial_to_list(&self, labels: &[String]) -> Option<String> {
        let listed_length = self.device.serial.as_ref().map(String::len);
        let alike = labels
            .iter()
            .find(|label| Some(label.len()) == listed_length);
        let given = self.request.serial.as_ref();
        given.or(alike).or(labels.first()).cloned()
    }

    /// The values that the inventory has, and that are no longer right.
    fn changes(
        &self,
        new_serial: Option<&str>,
        labels: &[String],
        reading: &SlotReading,
        warnings: &mut Vec<String>,
    ) -> Vec<ValueChange> {
        let mut changes = Vec::new();
        let is_listed = self.device.serial.iter().any(|it| has_serial(labels, it));
        if let (Some(old), Some(new)) = (&self.device.serial, new_serial)
            && !is_listed
        {
            changes.push(ValueChange::new(Field::Serial, "serial", old, new));
        }

        let bmc_mac = listed_bmc_mac(self.site, &self.device.name);
        let bmc_mac = bmc_mac.and_then(|text| text.parse::<Mac>().ok());
        let macs = [
            (
                Field::Mac,
                "mac",
                self.device.mac,
                self.request.mac.or(reading.mac),
            ),
            (Field::BmcMac, "bmc_mac", bmc_mac, self.request.bmc_mac),
        ];
        for (field, key, old, new) in macs {
            match (old, new) {
                (Some(old), Some(new)) if old != new => {
                    changes.push(ValueChange::new(field, key, old, new));
                }
                (Some(old), None) if !reading.awaits_trust => warnings.push(format!(
                    "The new machine's `{key}` could not be read, so the inventory keeps {old}. \
                     Give it with --{}.",
                    key.replace('_', "-")
                )),
                _ => {}
            }
        }
        changes
    }

    fn key_changes(&self, keys: &[ServerKey]) -> Result<Vec<KeyChange>> {
        let mut changes = Vec::new();
        for key in keys {
            let record = self.store.keyring().record(key)?;
            changes.push(KeyChange {
                key: key.clone(),
                replaces: record.map(|record| record.key.fingerprint),
            });
        }
        Ok(changes)
    }

    /// How many waivers of the device and of its rack hold now.
    fn waivers_in_force(&self) -> Result<usize> {
        let mut count = 0;
        for waiver in self.store.waivers()? {
            let is_here = [&self.device.name, &self.device.rack].contains(&&waiver.place);
            if is_here && lapse_of(self.store, &waiver, Timestamp::now())?.is_none() {
                count += 1;
            }
        }
        Ok(count)
    }
}

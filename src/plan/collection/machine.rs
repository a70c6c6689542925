//! Tells whether the machine in a slot is still the one that a run saw there.
//!
//! A bundle is about the machine of its run. After a swap, another one answers at the same
//! addresses, and its logs would mislead the vendor.

use crate::checks::Observed;
use crate::config::device::Device;
use crate::plan::guards::check_identity;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::snapshot::{DeviceSnapshot, has_serial};

const OTHER_MACHINE_REMEDY: &str = "if the machine was replaced, collect from the old one by hand; \
                                    otherwise check the addresses and the cabling";

/// The serials by which a run knew one machine.
pub struct KnownMachine {
    /// The one on its label: as its BMC gave it, or else as the inventory of the time did.
    label: Option<String>,
    /// The one that its host gave.
    host_serial: Option<String>,
    /// Those two, and those of its boards.
    all_serials: Vec<String>,
}

impl KnownMachine {
    /// `device` is the run's own copy, and `observed` is what the run read of it.
    pub fn new(device: &Device, observed: &Observed) -> Self {
        let bmc = observed
            .bmc
            .as_ref()
            .and_then(|bmc| bmc.facts.as_ref().ok());
        let host = observed.host.as_ref();
        let host = host.and_then(|host| host.facts.as_ref().ok());
        let identity = bmc.map(|bmc| &bmc.identity);

        let read_label = identity.and_then(|identity| identity.labels().next());
        let label = read_label.or(device.serial.as_ref()).cloned();
        let host_serial = host.and_then(|host| host.serial.clone().ok().flatten());
        let mut all_serials = identity.map_or(Vec::new(), |identity| identity.all_serials.clone());
        all_serials.extend(label.clone());
        all_serials.extend(host_serial.clone());
        Self {
            label,
            host_serial,
            all_serials,
        }
    }

    /// Refuses a slot to which today's inventory gives another machine.
    pub fn check_inventory(&self, today: &Device) -> Result<(), ChangeOutcome> {
        match (&self.label, &today.serial) {
            (Some(label), Some(listed)) if !has_serial(&self.all_serials, listed) => {
                Err(other_machine(label, "the inventory lists", listed))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a host with another serial. Gives a note if there are not two serials to compare.
    pub fn check_host(&self, serial: Option<&str>) -> Result<Option<String>, ChangeOutcome> {
        let Some(known) = self.host_serial.as_ref().or(self.label.as_ref()) else {
            return Ok(Some(unchecked("the run has")));
        };
        match serial {
            None => Ok(Some(unchecked("the host gives"))),
            Some(serial) if has_serial(&self.all_serials, serial) => Ok(None),
            Some(serial) => Err(other_machine(known, "the host's is", serial)),
        }
    }

    /// Refuses a BMC with another serial than the run's, or than the inventory's. Gives a note if
    /// there are not two serials to compare.
    pub fn check_bmc(
        &self,
        snapshot: &DeviceSnapshot<'_>,
    ) -> Result<Option<String>, ChangeOutcome> {
        let controls = snapshot.controls()?;
        // A host may know itself by the serial of one of its boards.
        let (known, present) = match (&self.label, &self.host_serial) {
            (Some(label), _) => (Some(label), controls.labels()?),
            (None, Some(serial)) => (Some(serial), controls.identity()?.all_serials),
            (None, None) => (None, Vec::new()),
        };
        let note = match (known, present.first()) {
            (None, _) => Some(unchecked("the run has")),
            (Some(_), None) => Some(unchecked("the BMC gives")),
            (Some(known), Some(_)) if has_serial(&present, known) => None,
            (Some(known), Some(found)) => return Err(other_machine(known, "the BMC's is", found)),
        };
        check_identity(snapshot, None)?;
        Ok(note)
    }
}

fn other_machine(known: &str, source: &str, found: &str) -> ChangeOutcome {
    let why = format!("the run saw the machine with the serial {known}, and {source} {found}");
    ChangeOutcome::refused(why, OTHER_MACHINE_REMEDY)
}

fn unchecked(source: &str) -> String {
    format!("{source} no serial, so bringup cannot check that this is still the run's machine")
}

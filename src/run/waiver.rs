//! A waiver, and which finding it covers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{InventorySlot, Run};
use crate::model::finding::{Approval, Finding, Report};
use crate::model::name::Name;

/// Leave for one finding to stand. It holds for that machine and that value alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiver {
    pub schema: u32,
    /// A device, or a rack.
    pub place: Name,
    /// A rack's is those of its devices.
    pub serial: String,
    pub check: String,
    pub subject: Option<String>,
    /// Of a test. A preflight check is the same in any stage.
    pub stage: Option<String>,
    pub expected: Option<String>,
    /// With no value to be bound to, as after a crash, it holds for its own run alone.
    pub observed: Option<String>,
    pub message: String,
    #[serde(flatten)]
    pub granted: Approval,
    /// The run that showed the finding, and when that began.
    pub run: String,
    pub seen: Timestamp,
    pub revoked: Option<Timestamp>,
}

impl Waiver {
    /// Its device, or its rack's.
    pub fn devices<'a>(&'a self, slots: &'a [InventorySlot]) -> impl Iterator<Item = &'a Name> {
        slots
            .iter()
            .filter(|slot| slot.rack == self.place)
            .map(|slot| &slot.name)
            .chain([&self.place])
    }

    pub fn covers(&self, run: &Run, place: &Name, serial: Option<&str>, finding: &Finding) -> bool {
        let is_it = (&self.check[..], &self.subject, self.stage.as_ref())
            == (
                finding.check.as_str(),
                &finding.subject,
                finding.test_stage(),
            );
        let is_as_it_was = (&self.expected, &self.observed)
            == (&finding.expected, &finding.observed)
            && (self.observed.is_some() || (self.run == run.id && self.message == finding.message));
        is_it
            && is_as_it_was
            && self.place == *place
            && serial == Some(&self.serial)
            && finding.can_be_waived()
    }
}

impl Report {
    /// What a waiver of this device or rack is bound to. None unless every serial of it is known.
    pub fn serial_of(&self, run: &Run, place: &Name) -> Option<String> {
        let planned = |name: &Name| {
            run.devices
                .iter()
                .find(|device| device.name == *name)?
                .serial
                .clone()
        };
        let own = self
            .devices
            .iter()
            .filter(|device| device.name == *place || device.rack == *place);
        let serials: Option<Vec<String>> = own
            .map(|device| device.serial.clone().or_else(|| planned(&device.name)))
            .collect();
        serials
            .filter(|serials| !serials.is_empty())
            .map(|serials| serials.join(" "))
    }
}

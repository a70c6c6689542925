//! Finds the resource that stands for a PDU or a CDU, and reads what identifies it.

use crate::facts::bmc::identity::{BmcManager, Identity};
use crate::facts::bmc::resource::{ROOT, Resource, service_path, without_trailing_slash};
use crate::facts::bmc::subject::BmcSubject;
use crate::facts::bmc::tree::Tree;
use crate::facts::placeholders::real_serial;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::list;

/// Where Redfish lists one kind of equipment.
pub struct UnitPlace {
    /// The root's link, such as `PowerEquipment`.
    pub service: &'static str,
    /// The collections in that service, of which the first with a member is used.
    pub collections: &'static [&'static str],
    /// What to call a member, such as "PDU".
    pub noun: &'static str,
}

impl UnitPlace {
    /// The subject's own unit. One controller may speak for several, as in a chain of PDUs, and
    /// the inventory's `bmc.system` then says which is meant.
    pub fn find<'a>(&self, tree: &Tree<'a>, subject: BmcSubject<'_>) -> Reading<Resource<'a>> {
        tree.set_edition(subject.edition);
        let unit = self.choose(tree, subject.system);
        unit.map_err(|unread| unread.because(Cause::Bmc))
    }

    fn choose<'a>(&self, tree: &Tree<'a>, wanted_id: Option<&str>) -> Reading<Resource<'a>> {
        let noun = self.noun;
        let units = self.listed(tree)?;
        let is_wanted = |unit: &&Resource| wanted_id.is_none_or(|id| unit.id() == id);
        let candidates: Vec<&Resource> = units.iter().filter(is_wanted).collect();
        if let [unit] = candidates[..] {
            return tree.get(unit.path);
        }
        if units.is_empty() {
            let remedy = "check the inventory's address and role; if the device does not give its \
                          readings over Redfish, name a command under `readings`";
            return Err(Unread::new(format!("the device lists no {noun}")).remedy(remedy));
        }
        let ids = list(units.iter().map(|unit| unit.id()));
        let why = format!("the inventory does not say which {noun} is meant, of {ids}");
        Err(Unread::new(why).remedy("give its id as `bmc.system`"))
    }

    fn listed<'a>(&self, tree: &Tree<'a>) -> Reading<Vec<Resource<'a>>> {
        let root = tree.get(ROOT)?;
        let path = service_path(root, self.service);
        if tree.is_not_found(&path) {
            return Ok(Vec::new());
        }
        let service = tree.get(&path)?;
        for collection in self.collections {
            if let Some(first_page) = tree.follow_if_served(service, collection) {
                let units = tree.listed(first_page).whole()?.to_vec();
                if !units.is_empty() {
                    return Ok(units);
                }
            }
        }
        Ok(Vec::new())
    }
}

/// The unit's maker, model and serial.
pub fn identity(unit: Resource<'_>) -> Identity {
    let written = unit.text("SerialNumber");
    let serial = written.as_deref().and_then(real_serial).map(str::to_owned);
    Identity {
        manufacturer: unit.text("Manufacturer"),
        model: unit.text("Model"),
        all_serials: serial.iter().cloned().collect(),
        serial,
        service_tag: None,
        revision: Ok(unit.text("Version")),
    }
}

/// The unit's controller. Its firmware version is in the unit itself, and not in a `Manager`.
pub fn controller(unit: Resource<'_>) -> BmcManager {
    BmcManager {
        path: without_trailing_slash(unit.path).into(),
        version: unit.text("FirmwareVersion"),
        time: None,
        skew: None,
    }
}

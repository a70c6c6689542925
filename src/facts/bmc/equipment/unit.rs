//! Finds the resource that stands for a PDU or a CDU, and reads what identifies it.

use crate::facts::bmc::identity::{BmcManager, Identity};
use crate::facts::bmc::machine::expand_query;
use crate::facts::bmc::resource::{
    ROOT, Resource, child_path, service_path, without_trailing_slash,
};
use crate::facts::bmc::subject::BmcSubject;
use crate::facts::bmc::tree::Tree;
use crate::facts::placeholders::real_serial;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::list;

/// The id that a controller gives to its first unit.
const USUAL_ID: &str = "1";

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
        let dialect = subject.registry.standard_dialect();
        if let Some(query) = tree.get(ROOT).ok().and_then(|it| expand_query(it, dialect)) {
            tree.set_expand_query(query);
        }
        let unit = self.choose(tree, subject.system);
        unit.map_err(|unread| unread.because(Cause::Bmc))
    }

    fn choose<'a>(&self, tree: &Tree<'a>, wanted_id: Option<&str>) -> Reading<Resource<'a>> {
        let noun = self.noun;
        let units = self.listed(tree, wanted_id)?;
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
        let why = match wanted_id {
            Some(id) => format!("the device has no {noun} with the id `{id}`, only {ids}"),
            None => format!("the inventory does not say which {noun} is meant, of {ids}"),
        };
        Err(Unread::new(why).remedy("give its id as `bmc.system`"))
    }

    /// The units in the first collection that has any. Where a link or a whole level of the tree is
    /// missing, the standard's path is tried.
    fn listed<'a>(&self, tree: &Tree<'a>, wanted_id: Option<&str>) -> Reading<Vec<Resource<'a>>> {
        let path = match if_served(tree, ROOT)? {
            Some(root) => service_path(root, self.service),
            None => child_path(ROOT, self.service),
        };
        let service = if_served(tree, &path)?;
        let linked = self.collections.iter();
        let linked = linked.filter_map(|name| service?.link(name).map(str::to_owned));
        let mut paths: Vec<String> = linked.collect();
        if paths.is_empty() {
            paths.push(child_path(&path, self.collections[0]));
        }
        for path in &paths {
            let units = match if_served(tree, path)? {
                Some(first_page) => tree.listed(Ok(first_page)).whole()?.to_vec(),
                None => {
                    let unit = child_path(path, wanted_id.unwrap_or(USUAL_ID));
                    Vec::from_iter(if_served(tree, &unit)?)
                }
            };
            if !units.is_empty() {
                return Ok(units);
            }
        }
        Ok(Vec::new())
    }
}

/// The resource at a path, or `None` if the path answers 404.
fn if_served<'a>(tree: &Tree<'a>, path: &str) -> Reading<Option<Resource<'a>>> {
    if tree.is_not_found(path) {
        return Ok(None);
    }
    tree.get(path).map(Some)
}

/// The unit's maker, model and serial.
pub fn identity(unit: Resource<'_>) -> Identity {
    let written = unit.text("SerialNumber");
    // A run of Xs is a server's factory default. Here it is a real serial that was masked in part.
    let serial = written.filter(|serial| real_serial(&serial.replace('X', "")).is_some());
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

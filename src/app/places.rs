//! Resolves the targets of `waive`, `note` and `notes` into devices and racks.
//!
//! Unlike other commands, these treat a rack as a place of its own. They also work without an
//! inventory, and on a device that has left it, so they look for names in the saved runs too.

use indexmap::IndexMap;

use super::error::{AppError, Result};
use super::site::{LAST_RUN, Site};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::name::Name;
use crate::model::range;
use crate::model::text::did_you_mean;
use crate::store::RunFolder;

/// The target that stands for every rack.
pub const ALL: &str = "all";

/// A device or a rack that the user named.
#[derive(Clone, PartialEq)]
pub enum Place {
    Device { name: Name, rack: Name },
    Rack { name: Name, devices: Vec<Name> },
}

impl Place {
    pub fn name(&self) -> &Name {
        match self {
            Self::Device { name, .. } | Self::Rack { name, .. } => name,
        }
    }

    /// The devices of a rack. A device has none.
    pub fn members(&self) -> &[Name] {
        match self {
            Self::Device { .. } => &[],
            Self::Rack { devices, .. } => devices,
        }
    }
}

/// The devices of a site, as far as they have been looked for.
pub struct SiteMap {
    /// The side of the state folder that the targets are on.
    pub simulated: bool,
    devices: IndexMap<Name, Membership>,
    /// The runs that have not been looked at, with the newest last.
    unread_runs: Vec<RunFolder>,
}

/// What a device belongs to.
struct Membership {
    rack: Name,
    groups: Vec<Name>,
}

impl SiteMap {
    /// For targets whose findings are in the run `wanted`, or else on the side of the last run.
    pub fn of_runs(site: &Site, wanted: Option<&str>) -> Result<Self> {
        let mut unread_runs = site.runs_to_search(wanted)?;
        unread_runs.reverse();
        let simulated = match wanted {
            Some(wanted) => site.find_run(wanted)?.run()?.simulated,
            None => site.last_run_is_simulated()?,
        };
        let mut map = Self {
            simulated,
            devices: IndexMap::new(),
            unread_runs,
        };
        map.add_next_run();
        if let Some(inventory) = own_inventory(site) {
            map.add_devices(&inventory.devices);
        }
        Ok(map)
    }

    /// For targets that need no finding. They are on the inventory's side, where `status` looks.
    pub fn of_inventory(site: &Site) -> Result<Self> {
        let inventory = match own_inventory(site) {
            Some(inventory) => inventory,
            None if site.find_run(LAST_RUN).is_ok() => return Self::of_runs(site, None),
            None => site.inventory()?,
        };
        let simulated = inventory.simulator.is_some();
        let mut map = Self {
            simulated,
            devices: IndexMap::new(),
            unread_runs: site.store(simulated).runs()?,
        };
        map.add_devices(&inventory.devices);
        Ok(map)
    }

    /// The places that arguments such as `a-n[01-04],rack-b` name, each once. A group gives its
    /// devices.
    pub fn resolve(&mut self, targets: &[String]) -> Result<Vec<Place>> {
        let mut places = IndexMap::new();
        for name in names_in(targets)? {
            let mut found = self.places_named(&name);
            while found.is_empty() && self.add_next_run() {
                found = self.places_named(&name);
            }
            if found.is_empty() {
                return Err(AppError::Usage(format!(
                    "there is no rack, group or device named `{name}`{}",
                    self.suggestion(&name)
                )));
            }
            for place in found {
                places.insert(place.name().clone(), place);
            }
        }
        Ok(places.into_values().collect())
    }

    /// Guesses which name was meant, in words that continue an error. Empty if none is near.
    pub fn suggestion(&self, word: &str) -> String {
        let names = self.devices.iter();
        let names = names.flat_map(|(name, of)| [name.as_str(), of.rack.as_str()]);
        did_you_mean(word, names)
    }

    fn places_named(&self, wanted: &str) -> Vec<Place> {
        let mut devices = Vec::new();
        let mut racks: IndexMap<&Name, Vec<Name>> = IndexMap::new();
        for (name, Membership { rack, groups }) in &self.devices {
            if wanted == ALL || rack.as_str() == wanted {
                racks.entry(rack).or_default().push(name.clone());
            } else if name.as_str() == wanted || groups.iter().any(|it| it.as_str() == wanted) {
                devices.push(Place::Device {
                    name: name.clone(),
                    rack: rack.clone(),
                });
            }
        }
        let racks = racks.into_iter().map(|(name, devices)| Place::Rack {
            name: name.clone(),
            devices,
        });
        racks.chain(devices).collect()
    }

    /// Adds the devices of the newest run that has not been looked at. False if none is left.
    fn add_next_run(&mut self) -> bool {
        let Some(folder) = self.unread_runs.pop() else {
            return false;
        };
        // A damaged run only knows no names.
        if let Ok(run) = folder.run() {
            self.add_devices(&run.devices);
            for slot in run.slots {
                self.devices.entry(slot.name).or_insert(Membership {
                    rack: slot.rack,
                    groups: Vec::new(),
                });
            }
        }
        true
    }

    fn add_devices(&mut self, devices: &[Device]) {
        for device in devices {
            let entry = self.devices.entry(device.name.clone());
            let membership = entry.or_insert(Membership {
                rack: device.rack.clone(),
                groups: Vec::new(),
            });
            if membership.groups.is_empty() {
                membership.groups = device.groups.clone();
            }
        }
    }
}

/// The site's inventory, if it has one of its own that can be loaded.
fn own_inventory(site: &Site) -> Option<Inventory> {
    let (inventory, _errors) = site.inventory_despite_baselines().ok()?;
    inventory.path.is_some().then_some(inventory)
}

/// Every name in some lists and ranges.
fn names_in(targets: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for target in targets {
        if target.split(',').any(|member| member.trim().is_empty()) {
            return Err(AppError::Usage(format!(
                "a target is blank, in \"{target}\"; remove it, or check that a variable is set"
            )));
        }
        names.extend(range::expand_all(range::split_list(target)).map_err(AppError::Usage)?);
    }
    Ok(names)
}

//! Finds the host's system, chassis and manager among the many that a BMC may list.
//!
//! A BMC in a GPU server also lists the GPU baseboard's system, and a chassis for each board and
//! GPU. Every other parser starts from the resources that are picked out here.

use std::sync::Arc;

use super::equipment::kind::is_power_shelf;
use super::known_dialect::{dialect_for_reading, identify_dialect};
use super::known_platform::recognise_platform;
use super::main_chassis;
use super::resource::{ROOT, Resource, same_path, service_path};
use super::root_collection::{CHASSIS, MANAGERS};
use super::subject::{BmcSubject, Focus};
use super::systems::{baseboard_system, can_be_reset, host_system, other_gpu_system, system_paths};
use super::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::edition::Edition;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Cause, Listing, Reading, Unread};
use crate::platform::{Dialect, Platform, on_baseboard};

/// The main resources of one machine, and what kind of machine it is.
///
/// `'t` is the lifetime of the tree, and `'a` that of the evidence.
pub struct BmcMachine<'t, 'a> {
    pub tree: &'t Tree<'a>,
    /// The service root.
    pub root: Resource<'a>,
    /// The quirks of the BMC's firmware.
    pub dialect: Arc<Dialect>,
    /// The platform that was recognised from the machine's model.
    pub detected_platform: Option<Arc<Platform>>,
    /// The detected platform, or else the baseline's, or else the generic one.
    pub platform: Arc<Platform>,
    /// The inventory's role, unless the device shows itself to be a switch tray or a power shelf.
    pub role: Role,
    /// The paths of all the systems that the BMC lists.
    pub system_paths: Vec<&'a str>,
    /// The host's system. A power shelf may have none.
    pub system: Option<Resource<'a>>,
    /// The GPU baseboard's system. `None` if there is none, and under `Focus::Controls`.
    pub baseboard: Option<Reading<Resource<'a>>>,
    /// The power state of the host, or of a power shelf's chassis.
    pub power: Option<PowerState>,
    /// Every listed chassis. Under `Focus::Controls` this may be left empty.
    pub all_chassis: Listing<Resource<'a>>,
    /// The main chassis, which has the machine's identity and sensors.
    pub chassis: Reading<Resource<'a>>,
    /// Every listed manager. Under `Focus::Controls` this may be left empty.
    pub all_managers: Listing<Resource<'a>>,
    /// The manager of the host's system, which is the BMC itself.
    pub manager: Reading<Resource<'a>>,
    /// Whether all of the above has been fetched, so that more evidence will not change it.
    pub is_fully_fetched: bool,
}

impl<'t, 'a> BmcMachine<'t, 'a> {
    /// Finds the machine. It fails if the service root or the host's system cannot be read, or if
    /// the device is equipment such as a PDU.
    ///
    /// It also tells the tree how to expand collections, and whether the host is off.
    pub fn find(tree: &'t Tree<'a>, subject: BmcSubject<'_>) -> Reading<Self> {
        tree.set_edition(subject.edition);
        let blame_bmc = |unread: Unread| unread.because(Cause::Bmc);
        let root = tree.get(ROOT).map_err(blame_bmc)?;
        if let Some(query) = expand_query(root, &identify_dialect(root, subject)) {
            tree.set_expand_query(query);
        }

        let system_paths = system_paths(tree, root).map_err(blame_bmc)?;
        let system = host_system(tree, &system_paths, subject.system).map_err(blame_bmc)?;
        let mut power = system.and_then(power_state);
        let is_host_off = power.as_ref().is_some_and(PowerState::is_down);
        let baseboard = match subject.focus {
            Focus::Controls => None,
            _ => baseboard_system(tree, &system_paths, is_host_off)
                .or_else(|| other_gpu_system(tree, &system_paths, system).map(Ok)),
        };

        let all_chassis = CHASSIS.list(tree, root, system, subject.focus);
        let linked_chassis = main_chassis::likeliest(tree, system, &all_chassis);
        let detected_platform =
            recognise_platform(root, system, &linked_chassis, &all_chassis, subject);
        let detected = detected_platform.map(Arc::as_ref);
        let dialect = dialect_for_reading(tree, root, detected, subject);
        let known_platform = detected_platform.or(subject.platform);
        let platform = known_platform.unwrap_or(subject.registry.generic());
        let chassis = main_chassis::of_platform(tree, root, platform).unwrap_or(linked_chassis);

        let role = match detected_platform {
            Some(detected) if detected.role != Role::Compute => detected.role,
            None if subject.edition >= Edition::SECOND
                && is_power_shelf(tree, root, system, chassis.clone().ok())? =>
            {
                Role::PowerShelf
            }
            _ => subject.role,
        };
        if role == Role::PowerShelf {
            // A power shelf's system is a stub that always says Off.
            power = chassis.as_ref().ok().copied().and_then(power_state);
        } else if is_host_off {
            tree.set_host_off();
        }

        let all_managers = MANAGERS.list(tree, root, system, subject.focus);
        let manager = MANAGERS.linked_or_first(tree, system, &all_managers);
        Ok(Self {
            tree,
            root,
            dialect,
            detected_platform: detected_platform.cloned(),
            platform: platform.clone(),
            role,
            system_paths,
            system,
            baseboard,
            power,
            all_chassis,
            chassis,
            all_managers,
            manager,
            is_fully_fetched: tree.misses() == 0,
        })
    }

    /// The host's system, unless it is a power shelf's stub.
    pub fn computer(&self) -> Option<Resource<'a>> {
        if self.role == Role::PowerShelf {
            return None;
        }
        self.system
    }

    /// Whether the GPU baseboard's controller answers. `None` if there is no baseboard.
    pub fn baseboard_answers(&self) -> Option<Reading<()>> {
        match self.baseboard.as_ref()? {
            Ok(_) => Some(Ok(())),
            Err(unread) => Some(Err(unread.clone())),
        }
    }

    /// The path of the first chassis that the system links to, apart from the GPU baseboard's.
    pub fn linked_chassis_path(&self) -> Option<&'a str> {
        CHASSIS.linked_path(self.system)
    }

    /// Whether the BMC has any chassis, readable or not.
    pub fn has_chassis(&self) -> bool {
        let collection_path = service_path(self.root, "Chassis");
        let lists_none =
            self.all_chassis.is_known_empty() || self.tree.is_not_found(&collection_path);
        self.linked_chassis_path().is_some() || !lists_none
    }

    /// Whether this chassis is the main one.
    pub fn is_main_chassis(&self, chassis: Resource<'_>) -> bool {
        let main = self.chassis.as_ref();
        main.is_ok_and(|main| same_path(main.path, chassis.path))
    }

    /// The main chassis as a list of one, or a gap that says why it cannot be read.
    pub fn main_chassis_only(&self) -> Listing<Resource<'a>> {
        Listing::from(self.chassis.clone())
    }

    /// Every chassis except the main one.
    pub fn other_chassis(&self) -> Listing<Resource<'a>> {
        let all = self.all_chassis.clone();
        all.filter(|chassis| !self.is_main_chassis(*chassis))
    }

    /// The main chassis, and then the others.
    pub fn every_chassis(&self) -> Listing<Resource<'a>> {
        let mut every = self.main_chassis_only();
        every.append(self.other_chassis());
        every
    }

    /// As [`Self::every_chassis`], without those that hold only another node of the same BMC.
    pub fn hosts_chassis(&self) -> Listing<Resource<'a>> {
        let (Some(host), false) = (self.system, self.tree.edition().is_first()) else {
            return self.every_chassis();
        };
        let is_node =
            |path: &&&str| !on_baseboard(path) && self.tree.get(path).is_ok_and(can_be_reset);
        self.every_chassis().filter(|chassis| {
            let is_hosts =
                self.is_main_chassis(*chassis) || main_chassis::holds(*chassis, host.path);
            let mut held = self
                .system_paths
                .iter()
                .filter(|path| main_chassis::holds(*chassis, path));
            is_hosts || !held.any(|path| is_node(&path))
        })
    }

    /// The `UpdateService` resource.
    pub fn update_service(&self) -> Reading<Resource<'a>> {
        self.tree.get(&service_path(self.root, "UpdateService"))
    }
}

/// The `$expand` query to use, if the BMC offers one that includes a collection's members.
pub(super) fn expand_query(root: Resource<'_>, dialect: &Dialect) -> Option<&'static str> {
    let features = &root["ProtocolFeaturesSupported"]["ExpandQuery"];
    let offers = |feature: &str| features[feature].flag() == Some(true);
    let takes_levels = offers("Levels") && !dialect.bare_expand;
    if offers("NoLinks") && takes_levels {
        Some("$expand=.($levels=1)")
    } else if offers("NoLinks") {
        Some("$expand=.")
    } else if offers("ExpandAll") && takes_levels {
        Some("$expand=*($levels=1)")
    } else if offers("ExpandAll") {
        Some("$expand=*")
    } else {
        None
    }
}

fn power_state(resource: Resource<'_>) -> Option<PowerState> {
    resource.text("PowerState").map(PowerState::from)
}

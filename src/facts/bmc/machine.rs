//! Finds the host's system, chassis and manager among those that a BMC lists.

use super::tree::{ROOT, Resource, Tree, below, id_of, link, same_path};
use super::{Focus, Subject};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Cause, Listing, Reading, Unread};
use crate::model::text::list;
use crate::platform::vendor::{self, Vendor};
use crate::platform::{self, GENERIC, Platform, on_baseboard};

pub struct Machine<'t, 'a> {
    pub tree: &'t Tree<'a>,
    pub root: Resource<'a>,
    pub vendor: &'static Vendor,
    pub detected: Option<&'static Platform>,
    pub platform: &'static Platform,
    pub role: Role,
    pub systems: Vec<&'a str>,
    /// A power shelf may have none.
    pub system: Option<Resource<'a>>,
    pub baseboard: Option<Reading<Resource<'a>>>,
    pub power: Option<PowerState>,
    pub all_chassis: Listing<Resource<'a>>,
    pub chassis: Reading<Resource<'a>>,
    pub managers: Listing<Resource<'a>>,
    pub manager: Reading<Resource<'a>>,
    /// Whether all of the above has been fetched, and so will not change.
    pub is_whole: bool,
}

impl<'t, 'a> Machine<'t, 'a> {
    pub fn find(tree: &'t Tree<'a>, subject: Subject<'_>) -> Reading<Self> {
        let essential = |unread: Unread| unread.because(Cause::Bmc);
        let root = tree.get(ROOT).map_err(essential)?;
        let oem_names = root.get("Oem").members().map(|(name, _)| name);
        let vendor = vendor::identify(root.get("Vendor").text().into_iter().chain(oem_names));
        if let Some(query) = expand_query(root, vendor) {
            _ = tree.expand.set(query);
        }

        let systems = systems(tree, root).map_err(essential)?;
        let system = host_system(tree, &systems, subject.system).map_err(essential)?;
        let mut power = system
            .and_then(|system| system.text("PowerState"))
            .map(PowerState::from);
        let is_off = |power: &Option<PowerState>| power.as_ref().is_some_and(PowerState::is_down);
        let is_narrow = subject.focus == Focus::Controls;
        let baseboard = systems
            .iter()
            .find(|path| on_baseboard(path) && !is_narrow)
            .map(|path| {
                if is_off(&power) {
                    _ = tree.host_off.set(());
                }
                tree.get(path).map_err(|unread| {
                    let dark = Unread {
                        cause: unread.cause.or(Some(Cause::Baseboard)),
                        ..unread
                    };
                    tree.dark_baseboard.get_or_init(|| dark).clone()
                })
            });

        let top = |name: &str, relation: &str, needs: &[&str]| {
            if is_narrow && linked(system, relation).is_some() {
                return Listing::default();
            }
            let listed = tree.listed(tree.expanded(&service(root, name)));
            listed.flat_map(|member| tree.complete(member, needs).into())
        };
        let all_chassis = top("Chassis", "Chassis", &["ChassisType", "Status"]);
        let first = linked_or_first(tree, system, "Chassis", &all_chassis);
        let models = [
            system.and_then(|s| s.text("Model")),
            root.text("Product"),
            first.as_ref().ok().and_then(|c| c.text("Model")),
        ];
        let detected = models
            .iter()
            .flatten()
            .find_map(|model| platform::by_model(model));
        let platform = detected.or(subject.platform).unwrap_or(&GENERIC);
        let own = platform
            .chassis
            .map(|id| below(&service(root, "Chassis"), id));
        let chassis = match own {
            Some(path) if !tree.is_not_found(&path) => tree.get(&path),
            _ => first,
        };

        let role = detected
            .map(|platform| platform.role)
            .filter(|role| *role != Role::Compute)
            .unwrap_or(subject.role);
        if role == Role::PowerShelf {
            // Its system is a stub that always says Off.
            power = chassis
                .as_ref()
                .ok()
                .and_then(|chassis| chassis.text("PowerState"))
                .map(PowerState::from);
        } else if is_off(&power) {
            _ = tree.host_off.set(());
        }
        let managers = top("Managers", "ManagedBy", &["ManagerType", "Status"]);
        let manager = linked_or_first(tree, system, "ManagedBy", &managers);
        Ok(Self {
            tree,
            root,
            vendor,
            detected,
            platform,
            role,
            systems,
            system,
            baseboard,
            power,
            all_chassis,
            chassis,
            managers,
            manager,
            is_whole: tree.misses() == 0,
        })
    }

    /// The system, unless it is a power shelf's stub.
    pub fn computer(&self) -> Option<Resource<'a>> {
        self.system.filter(|_| self.role != Role::PowerShelf)
    }

    pub fn has_chassis(&self) -> bool {
        let is_unlisted =
            self.all_chassis.is_none() || self.tree.is_not_found(&service(self.root, "Chassis"));
        linked(self.system, "Chassis").is_some() || !is_unlisted
    }

    pub fn is_main(&self, chassis: Resource<'_>) -> bool {
        self.chassis
            .as_ref()
            .is_ok_and(|main| same_path(main.path, chassis.path))
    }

    /// The main chassis, and then the others.
    pub fn every_chassis(&self) -> Listing<Resource<'a>> {
        let mut every = Listing::from(self.chassis.clone());
        every.append(
            self.all_chassis
                .clone()
                .filter_map(|chassis| (!self.is_main(chassis)).then_some(chassis)),
        );
        every
    }

    /// Reads from the main chassis, or says why that cannot be done.
    pub fn in_chassis<T>(&self, read: impl FnMut(Resource<'a>) -> Listing<T>) -> Listing<T> {
        Listing::from(self.chassis.clone()).flat_map(read)
    }
}

/// A root's link, or its standard path: a DGX can lose its links, and a power shelf omits some.
pub fn service(root: Resource<'_>, name: &str) -> String {
    root.link(name)
        .map_or_else(|| below(ROOT, name), Into::into)
}

fn expand_query(root: Resource<'_>, vendor: &Vendor) -> Option<&'static str> {
    let offers = |feature: &str| {
        root["ProtocolFeaturesSupported"]["ExpandQuery"][feature].flag() == Some(true)
    };
    match (
        offers("NoLinks"),
        offers("ExpandAll"),
        offers("Levels") && !vendor.bare_expand,
    ) {
        (true, _, true) => Some("$expand=.($levels=1)"),
        (true, _, false) => Some("$expand=."),
        (false, true, true) => Some("$expand=*($levels=1)"),
        (false, true, false) => Some("$expand=*"),
        (false, false, _) => None,
    }
}

/// Not expanded: that would wait on the GPU baseboard before we know whether it has power.
fn systems<'a>(tree: &Tree<'a>, root: Resource<'a>) -> Reading<Vec<&'a str>> {
    let path = service(root, "Systems");
    if root.link("Systems").is_none() && tree.is_not_found(&path) {
        return Ok(Vec::new());
    }
    Ok(tree
        .listed(tree.get(&path))
        .whole()?
        .iter()
        .map(|system| system.path)
        .collect())
}

fn host_system<'a>(
    tree: &Tree<'a>,
    systems: &[&'a str],
    named: Option<&str>,
) -> Reading<Option<Resource<'a>>> {
    let refuse = |why: String| {
        let ids = list(systems.iter().map(|path| id_of(path)));
        Unread::new(why).remedy(format!(
            "set `bmc.system` in the inventory to one of: {ids}"
        ))
    };
    if let Some(id) = named {
        let path = systems.iter().find(|path| id_of(path) == id_of(id));
        return tree
            .get(path.ok_or_else(|| refuse(format!("the BMC has no system `{id}`")))?)
            .map(Some);
    }
    let hosts: Listing<_> = systems
        .iter()
        .filter(|path| !on_baseboard(path))
        .map(|path| tree.get(path))
        .collect();
    let mut hosts = hosts.whole()?.to_vec();
    if hosts.len() > 1 {
        hosts.retain(|system| system["Actions"]["#ComputerSystem.Reset"].is_object());
    }
    match hosts.as_slice() {
        [] if systems.is_empty() => Ok(None),
        [host] => Ok(Some(*host)),
        _ => Err(refuse(
            "it is not clear which of the BMC's systems is the host".into(),
        )),
    }
}

fn linked<'a>(system: Option<Resource<'a>>, relation: &str) -> Option<&'a str> {
    system?.get("Links")[relation]
        .items()
        .iter()
        .filter_map(link)
        .find(|path| !on_baseboard(path))
}

/// Always fetched alone: these two carry the links that everything else hangs on.
fn linked_or_first<'a>(
    tree: &Tree<'a>,
    system: Option<Resource<'a>>,
    relation: &str,
    all: &Listing<Resource<'a>>,
) -> Reading<Resource<'a>> {
    let listed = all
        .whole()
        .into_iter()
        .flatten()
        .map(|resource| resource.path);
    match linked(system, relation).or(listed.into_iter().find(|path| !on_baseboard(path))) {
        Some(path) => tree.get(path),
        None => all.whole().and(Err(Unread::new(format!(
            "the system has no {relation} link"
        )))),
    }
}

//! Loads a site: its inventory, its baselines and playbooks, and the runs in its state folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{AppError, Result};
use crate::acceptance::load_playbook;
use crate::config::ConfigError;
use crate::config::baseline::BaselineFile;
use crate::config::definitions;
use crate::config::device::Device;
use crate::config::inventory::{Inventory, named_definitions_folder, named_state_folder};
use crate::config::playbook::Playbook;
use crate::config::source::Source;
use crate::config::targets;
use crate::model::name::{Name, Role};
use crate::model::shell::quote;
use crate::model::text::did_you_mean;
use crate::platform::Registry;
use crate::store::{RunFolder, Store};

/// The built-in inventory, which is used where a site has none.
const PILOT_INVENTORY: &str = "gb200-pilot.yaml";
/// The state folder of a site that names none.
pub const USUAL_STATE_FOLDER: &str = ".bringup";
/// The word that stands for the newest run wherever a run is named.
pub const LAST_RUN: &str = "last";

/// Where a site's inventory and state folder are.
#[derive(Clone)]
pub struct Site {
    /// The inventory that the user named, if any.
    pub inventory_path: Option<PathBuf>,
    /// The state folder that the user named, with `--state` or in the environment.
    pub given_state_folder: Option<PathBuf>,
    state_folder: PathBuf,
    /// The built-in simulator is to take the place of the inventory's devices.
    pub use_simulator: bool,
}

/// The devices that a job is for, as the user wrote them: racks, devices, ranges, groups or `all`.
#[derive(Clone)]
pub struct Targets {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl Targets {
    /// These, with nothing excluded.
    pub fn new(include: Vec<String>) -> Self {
        Self {
            include,
            exclude: Vec::new(),
        }
    }

    /// Exactly these devices.
    pub fn of_devices<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Self {
        Self::new(
            devices
                .into_iter()
                .map(|device| device.name.to_string())
                .collect(),
        )
    }

    /// The same, except that naming nothing means every device.
    pub fn or_all(mut self) -> Self {
        if self.include.is_empty() {
            self.include.push("all".into());
        }
        self
    }

    /// The inventory's devices that these stand for. It is an error if there are none.
    pub fn select<'a>(&self, inventory: &'a Inventory) -> Result<Vec<&'a Device>> {
        targets::select(&inventory.devices, &self.include, &self.exclude)
            .map_err(|reason| AppError::Usage(format!("{}: {reason}", inventory.label)))
    }

    /// As [`Self::select`], without the PDUs and CDUs that the run would not judge, unless they are
    /// named. They come with every rack, and would make a run of its hosts alone incomplete.
    pub fn select_judged<'a>(
        &self,
        inventory: &'a Inventory,
        is_judged: impl Fn(Role) -> bool,
    ) -> Result<Vec<&'a Device>> {
        let mut devices = self.select(inventory)?;
        if devices.iter().any(|device| is_judged(device.role)) {
            let named = targets::named(&self.include);
            devices.retain(|device| {
                let is_idle = device.role.is_facility_equipment() && !is_judged(device.role);
                !is_idle || named.contains(device.name.as_str())
            });
        }
        Ok(devices)
    }

    /// As [`Self::select`], without the CDUs that only cool a rack among the targets.
    pub fn select_listed<'a>(&self, inventory: &'a Inventory) -> Result<Vec<&'a Device>> {
        targets::select_listed(&inventory.devices, &self.include, &self.exclude)
            .map_err(|reason| AppError::Usage(format!("{}: {reason}", inventory.label)))
    }

    /// The names of the inventory's devices that are excluded.
    pub fn excluded<'a>(&self, inventory: &'a Inventory) -> HashSet<&'a Name> {
        // Selecting nothing is an error, which here only means that nothing is excluded.
        let devices =
            targets::select_listed(&inventory.devices, &self.exclude, &[]).unwrap_or_default();
        devices.into_iter().map(|device| &device.name).collect()
    }
}

impl Site {
    /// The site that the user's options name. Its state folder is the one that they give, or else
    /// the one that the inventory names, or else the usual one in the working folder.
    pub fn new(
        inventory_path: Option<PathBuf>,
        given_state_folder: Option<PathBuf>,
        use_simulator: bool,
    ) -> Self {
        let named_by_inventory = || {
            // A pipe can be read only once. `load` refuses one that names a state folder.
            let path = inventory_path.clone().or_else(usual_inventory);
            let source = Source::read(&path.filter(|path| path.is_file())?).ok()?;
            named_state_folder(&source)
        };
        let state_folder = given_state_folder.clone().or_else(named_by_inventory);
        Self {
            state_folder: state_folder.unwrap_or(USUAL_STATE_FOLDER.into()),
            inventory_path,
            given_state_folder,
            use_simulator,
        }
    }

    /// The folder of the site's runs, journals and locks.
    pub fn state_folder(&self) -> &Path {
        &self.state_folder
    }

    /// A command line to print: `bringup`, then `words`, then the options that name this site.
    pub fn command(&self, words: &str) -> String {
        self.with_options(&format!("bringup {words}"))
    }

    /// Adds to a whole command line the options that name this site, so that it runs as printed.
    pub fn with_options(&self, command: &str) -> String {
        let mut line = command.to_owned();
        let paths = [
            ("-i", &self.inventory_path),
            ("--state", &self.given_state_folder),
        ];
        for (option, path) in paths {
            if let Some(path) = path {
                line += &format!(" {option} {}", quote(&path.to_string_lossy()));
            }
        }
        if self.use_simulator {
            line += " --sim";
        }
        line
    }

    /// Loads the inventory that [`Self::inventory_source`] finds.
    pub fn inventory(&self) -> Result<Inventory> {
        self.load(&self.inventory_source()?)
    }

    /// As [`Self::inventory`], except that a baseline which cannot be loaded is left out, and so
    /// are the site's platforms and dialects if one cannot. The errors are returned beside it.
    pub fn inventory_despite_baselines(&self) -> Result<(Inventory, Vec<ConfigError>)> {
        let source = self.inventory_source()?;
        let site = Some(folder_of(&source));
        let (mut inventory, errors) = Inventory::load_despite_baselines(&source, site)?;
        self.check_state_folder(&inventory)?;
        if self.use_simulator {
            use_built_in_simulator(&mut inventory);
        }
        Ok((inventory, errors))
    }

    /// Loads the inventory that the user named, or else `path`, or else the built-in pilot.
    pub fn inventory_or(&self, path: Option<PathBuf>) -> Result<Inventory> {
        self.load(&self.source_or(path)?)
    }

    /// The text of the inventory that the user named, or else of one in a usual place, or else of
    /// the built-in pilot.
    pub fn inventory_source(&self) -> Result<Source> {
        self.source_or(usual_inventory())
    }

    /// The site's platforms and dialects, for a job that needs no inventory.
    pub fn registry(&self) -> Result<Arc<Registry>> {
        Ok(definitions::load(Some(&self.folder()?))?)
    }

    /// The folder from which the site's platforms and dialects are looked for.
    pub fn folder(&self) -> Result<PathBuf> {
        let source = self.inventory_source()?;
        Ok(named_definitions_folder(&source).unwrap_or_else(|| folder_of(&source).into()))
    }

    fn source_or(&self, fallback: Option<PathBuf>) -> Result<Source> {
        match self.inventory_path.clone().or(fallback) {
            Some(path) => Ok(Source::read(&path)?),
            None => Source::built_in(PILOT_INVENTORY)
                .ok_or_else(|| AppError::internal("the built-in inventory is missing")),
        }
    }

    fn load(&self, source: &Source) -> Result<Inventory> {
        let mut inventory = Inventory::load_in(source, Some(folder_of(source)))?;
        self.check_state_folder(&inventory)?;
        if self.use_simulator {
            use_built_in_simulator(&mut inventory);
        }
        Ok(inventory)
    }

    /// A warning if the inventory names a state folder, and the site's records may be in another.
    pub fn second_state_folder(&self, inventory: &Inventory) -> Option<String> {
        let named = inventory.state_folder.as_deref()?;
        let is_named = |folder: &Path| real_path(folder) == real_path(named);
        let usual = Path::new(USUAL_STATE_FOLDER);
        let (used, unused) = match &self.given_state_folder {
            Some(given) if !is_named(given) => (given.as_path(), named),
            None if usual.join("runs").is_dir() && !is_named(usual) => (named, usual),
            _ => return None,
        };
        Some(format!(
            "warning: the state folder is {}, so the locks, failures and acceptances in {} do not \
             count",
            used.display(),
            unused.display()
        ))
    }

    /// Refuses an inventory whose `state` was not seen in time, which would escape its locks.
    fn check_state_folder(&self, inventory: &Inventory) -> Result<()> {
        let is_piped = inventory.path.as_ref().is_some_and(|path| !path.is_file());
        if is_piped && inventory.state_folder.is_some() && self.given_state_folder.is_none() {
            return Err(AppError::Usage(format!(
                "{} names a state folder, but is not a regular file; give that folder with --state",
                inventory.label
            )));
        }
        Ok(())
    }

    /// The real or the simulated side of the state folder.
    pub fn store(&self, simulated: bool) -> Store {
        Store::new(&self.state_folder, simulated)
    }

    /// The sides of the state folder that are searched, each as whether it is the simulated one:
    /// the real side first, unless only the simulator is asked for.
    pub fn sides(&self) -> &'static [bool] {
        if self.use_simulator {
            &[true]
        } else {
            &[false, true]
        }
    }

    /// Finds a run by its id, by a tag, or as `last`.
    ///
    /// `last` and tags give a simulated run only if there is no real one, or if the user asked for
    /// the simulator or named a simulated inventory.
    pub fn find_run(&self, wanted: &str) -> Result<RunFolder> {
        let mut runs_by_side = Vec::new();
        let mut tags = Vec::new();
        for &simulated in self.sides() {
            let store = self.store(simulated);
            runs_by_side.push(store.runs()?);
            tags.extend(store.tags()?);
        }
        if self.names_simulated_inventory() {
            runs_by_side.reverse();
        }

        let has_tag = |id: &str| {
            tags.iter()
                .any(|(tag, run)| tag.as_str() == wanted && run == id)
        };
        for run in runs_by_side.iter().flat_map(|runs| runs.iter().rev()) {
            if wanted == LAST_RUN || run.id == wanted || has_tag(&run.id) {
                return Ok(run.held_alone());
            }
        }

        let ids = runs_by_side.iter().flatten().map(|run| run.id.as_str());
        let tag_names = tags.iter().map(|(tag, _)| tag.as_str());
        Err(AppError::Usage(format!(
            "{} has no run `{wanted}` (`bringup runs list` shows them){}",
            self.state_folder.display(),
            did_you_mean(wanted, ids.chain(tag_names))
        )))
    }

    fn names_simulated_inventory(&self) -> bool {
        self.inventory_path.is_some()
            && self
                .inventory()
                .is_ok_and(|inventory| inventory.simulator.is_some())
    }

    /// The run that was named or else, newest first, every run on the same side as the last one.
    pub fn runs_to_search(&self, wanted: Option<&str>) -> Result<Vec<RunFolder>> {
        match wanted {
            Some(wanted) => Ok(vec![self.find_run(wanted)?]),
            None => Ok(self
                .store(self.last_run_is_simulated()?)
                .runs_newest_first()?),
        }
    }

    /// Which side of the state folder the last run is on.
    pub fn last_run_is_simulated(&self) -> Result<bool> {
        Ok(self.find_run(LAST_RUN)?.run()?.simulated)
    }
}

/// A path without links or `..`, as far as it exists.
fn real_path(path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().or_else(|_| std::path::absolute(path));
    real.ok()
}

/// The inventory in the first of the usual places that has one.
fn usual_inventory() -> Option<PathBuf> {
    let usual_places = [
        PathBuf::from("inventory.yaml"),
        PathBuf::from("inventory.yml"),
        Path::new("inventories").join(PILOT_INVENTORY),
    ];
    usual_places.into_iter().find(|path| path.exists())
}

/// The inventory's folder or, for the built-in inventory, the working folder.
fn folder_of(inventory: &Source) -> &Path {
    inventory.folder.as_deref().unwrap_or(Path::new(""))
}

/// Makes the built-in simulator stand in for the devices, whatever the inventory's file says.
pub fn use_built_in_simulator(inventory: &mut Inventory) {
    inventory.simulator.get_or_insert_default().external = false;
}

/// Loads a baseline file.
pub fn read_baseline(path: &Path, registry: &Registry) -> Result<BaselineFile> {
    Ok(BaselineFile::parse(Source::read(path)?, &registry.names())?)
}

/// Loads a playbook by its name or its path, for the platforms of `registry`.
pub fn read_playbook(wanted: &str, registry: &Registry) -> Result<Playbook> {
    // A run may be older than a built-in platform for which the playbook has limits.
    let names = [registry.names(), definitions::built_in().names()].concat();
    let playbook = load_playbook(Playbook::find(wanted)?, Some(&names))?;
    // The first edition looked for a platform's limits only under its own name.
    if std::ptr::eq(registry, definitions::first_edition().as_ref()) {
        return Ok(playbook);
    }
    Ok(playbook.with_lineages(registry.lineages()))
}

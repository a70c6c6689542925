//! Configures the simulator for other jobs, serves it by itself, and plants faults in it.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::capture::replay::Replayed;
use super::error::{AppError, Result};
use super::operator::Operator;
use super::site::{Site, Targets};
use crate::capture::SiteDefinitions;
use crate::config::baseline::BaselineFile;
use crate::config::cabling::CablingPlan;
use crate::config::catalogue::{Catalogue, CatalogueLocation};
use crate::config::device::{Device, RackSize};
use crate::config::inventory::{self, Baselines, Inventory};
use crate::config::source::EXAMPLES;
use crate::model::name::Name;
use crate::model::text::count;
use crate::model::units::Seconds;
use crate::sim::{self, Simulator, served};

const LONGEST_LATENCY_SECONDS: f64 = 3600.0;

/// What the operator asked of the simulator, on top of the inventory's `simulator` settings.
#[derive(Clone, Default)]
pub struct SimulatorOptions {
    /// Each as `DEVICE:NAME`.
    pub faults: Vec<String>,
    /// The delay of every request and command.
    pub latency: Option<Seconds>,
}

impl SimulatorOptions {
    /// Adds these faults to the inventory's. This latency replaces the inventory's.
    fn merged_with(&self, settings: Option<&inventory::SimulatorSettings>) -> sim::Options {
        let mut options = sim::Options::default();
        let mut latency = self.latency;
        if let Some(settings) = settings {
            options.faults = settings.faults.clone();
            latency = latency.or(settings.latency);
        }
        options.faults.extend_from_slice(&self.faults);
        if let Some(Seconds(seconds)) = latency {
            options.latency = Duration::from_secs_f64(seconds.clamp(0.0, LONGEST_LATENCY_SECONDS));
        }
        options
    }

    /// The options of a built-in simulator that stands in for `inventory`. A catalogue or a cabling
    /// plan that cannot be read is left out here, and reported by the commands that need it.
    pub(super) fn for_inventory(&self, site: &Site, inventory: &Inventory) -> sim::Options {
        let mut options = self.merged_with(inventory.simulator.as_ref());
        options.is_built_in = true;
        options.registry = Some(inventory.registry.clone());
        options.memory = site.store(true).machines();
        if let Some(Ok(catalogue)) = inventory.catalogue.as_ref().map(Catalogue::load) {
            options.catalogue = catalogue.into();
        }
        if let Some(Ok(plan)) = inventory.cabling.as_deref().map(CablingPlan::load) {
            options.cabling = Some(plan.into());
        }
        options
    }

    /// Refuses faults and latency. It is for a run without the built-in simulator, where they would
    /// silently do nothing.
    pub(super) fn refuse_if_given(
        &self,
        settings: Option<&inventory::SimulatorSettings>,
    ) -> Result<()> {
        let options = self.merged_with(settings);
        if options.faults.is_empty() && options.latency.is_zero() {
            return Ok(());
        }
        Err(AppError::usage(
            "faults and latency need the built-in simulator; add --sim, or give them to \
             `sim serve`",
        ))
    }
}

/// Plants faults, each given as `DEVICE:NAME`, that last from one command to the next.
pub fn plant_faults(site: &Site, faults: &[String]) -> Result<()> {
    let inventory = site.inventory()?;
    let mut options = SimulatorOptions::default().for_inventory(site, &inventory);
    options.faults = faults.to_vec();
    let mut devices = inventory.devices.clone();
    let baselines = baselines_of(&devices, &inventory);
    sim::plant(
        devices.iter_mut().zip(baselines),
        &inventory.devices,
        &options,
    )
    .map_err(AppError::usage)
}

/// The writes that each simulated target has been sent. A device with none is left out.
pub fn writes_received(site: &Site, targets: &Targets) -> Result<IndexMap<Name, Vec<String>>> {
    let inventory = site.inventory()?;
    let machines = site.store(true).machines();
    let mut by_device = IndexMap::new();
    for device in targets.select(&inventory)? {
        let writes = sim::writes(&machines, &device.name).map_err(AppError::usage)?;
        if !writes.is_empty() {
            by_device.insert(device.name.clone(), writes);
        }
    }
    Ok(by_device)
}

fn baselines_of(devices: &[Device], inventory: &Inventory) -> Vec<Option<Arc<BaselineFile>>> {
    let baseline_of = |device: &Device| inventory.baselines.get(device.baseline.as_ref()?).cloned();
    devices.iter().map(baseline_of).collect()
}

/// What `sim serve` is to serve, and how.
pub struct ServeJob {
    pub targets: Targets,
    /// Captures of real devices. If there are any, they are served in place of the inventory.
    pub captures: Vec<PathBuf>,
    /// Where to write an inventory that points at the served devices. By default, it goes in the
    /// state folder.
    pub inventory_path: Option<PathBuf>,
    pub options: SimulatorOptions,
    /// The BMCs do not offer Redfish's `$expand`.
    pub no_expand: bool,
    /// The seed from which replies are reset, stalled, cut off and garbled.
    pub chaos_seed: Option<u64>,
    /// Ports count up from this one. None lets the system choose them.
    pub first_port: Option<u16>,
}

/// A running simulator, with what an inventory of its devices must say.
struct ServedSite {
    simulator: Simulator,
    devices: Vec<Device>,
    baselines: Baselines,
    /// The state folder that the site's inventory names.
    state_folder: Option<PathBuf>,
    catalogue: Option<CatalogueLocation>,
    cabling: Option<PathBuf>,
    rack_sizes: IndexMap<Name, RackSize>,
    definitions: Option<ServedDefinitions>,
    /// The playbook that hand-over requires, by a name that holds in any folder.
    required_playbook: Option<String>,
}

/// The platforms and dialects, beside the built-in ones, that served devices are judged by.
enum ServedDefinitions {
    /// Those in the site's own folder.
    Folder(PathBuf),
    /// The site's, and those that captures brought. They are written beside the inventory.
    Copies(SiteDefinitions),
}

impl ServedDefinitions {
    /// The path by which the inventory names them. `folder` is beside it, and is called `name`.
    fn place_in(&self, folder: &Path, name: &Path) -> io::Result<PathBuf> {
        const COPIES: &str = "definitions";
        let definitions = match self {
            // The working folder is an empty path, which cannot be made absolute by itself.
            Self::Folder(own) => return std::path::absolute(own.join(".")),
            Self::Copies(definitions) => definitions,
        };
        let copies = folder.join(COPIES);
        // What an earlier replay left here would be applied to these devices.
        if copies.exists() {
            fs::remove_dir_all(&copies)?;
        }
        for (path, text) in definitions.texts() {
            let path = copies.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&copies))?;
            fs::write(path, text)?;
        }
        Ok(name.join(COPIES))
    }
}

/// Serves simulated devices until the operator stops it. The simulator is returned for its tally.
pub async fn serve(site: &Site, operator: &dyn Operator, job: &ServeJob) -> Result<Simulator> {
    let path = match &job.inventory_path {
        Some(path) => path.clone(),
        None => site.store(true).make_root()?.join("inventory.yaml"),
    };
    if let Ok(existing) = fs::read(&path)
        && !existing.is_empty()
        && !existing.starts_with(served::HEADING.as_bytes())
    {
        return Err(AppError::Usage(format!(
            "{} was not written by `sim serve`; give -o another name",
            path.display()
        )));
    }
    let served = if job.captures.is_empty() {
        job.serve_inventory(site)?
    } else {
        job.serve_captures(site, operator)?
    };

    let stop = operator.watch_for_stop()?;
    served
        .write_inventory(&path)
        .map_err(|error| AppError::cannot_write(&path, error))?;
    let devices = count(served.devices.len(), "device");
    operator.say(&format!(
        "SIMULATED: serving {devices} on loopback until Ctrl-C. Try:"
    ));
    operator.say(&format!("  bringup -i {} preflight all", path.display()));
    stop.cancelled().await;
    Ok(served.simulator)
}

impl ServeJob {
    fn simulator(&self, options: sim::Options) -> Simulator {
        Simulator::new(sim::Options {
            no_expand: self.no_expand,
            chaos: self.chaos_seed,
            first_port: self.first_port,
            is_built_in: false,
            ..options
        })
    }

    fn serve_inventory(&self, site: &Site) -> Result<ServedSite> {
        let inventory = site.inventory()?;
        let mut simulator = self.simulator(self.options.for_inventory(site, &inventory));
        let mut devices: Vec<Device> = self
            .targets
            .select(&inventory)?
            .into_iter()
            .cloned()
            .collect();
        let baselines = baselines_of(&devices, &inventory);
        simulator
            .stand_in(devices.iter_mut().zip(baselines), &inventory.devices)
            .map_err(AppError::usage)?;
        forget_feeds_of_partial_racks(&mut devices, &inventory);
        Ok(ServedSite {
            simulator,
            devices,
            baselines: inventory.baselines,
            state_folder: inventory.state_folder,
            catalogue: inventory.catalogue,
            cabling: inventory.cabling,
            rack_sizes: IndexMap::new(),
            definitions: inventory
                .site_folder
                .filter(|_| inventory.registry.has_site_files())
                .map(ServedDefinitions::Folder),
            required_playbook: inventory.handover.map(|rule| rule.full_name()),
        })
    }

    fn serve_captures(&self, site: &Site, operator: &dyn Operator) -> Result<ServedSite> {
        let mut simulator = self.simulator(self.options.merged_with(None));
        let registry = site.registry()?;
        let mut replayed = Replayed::new(registry.clone());
        for capture in &self.captures {
            replayed.add(&mut simulator, operator, capture)?;
        }
        let own = SiteDefinitions::of(&registry);
        let all = SiteDefinitions::of(&replayed.registry);
        let definitions = if all.count() > own.count() {
            Some(ServedDefinitions::Copies(all))
        } else if registry.has_site_files() {
            Some(ServedDefinitions::Folder(site.folder()?))
        } else {
            None
        };
        Ok(ServedSite {
            simulator,
            devices: replayed.devices,
            baselines: replayed.baselines,
            state_folder: None,
            catalogue: None,
            cabling: None,
            rack_sizes: replayed.rack_sizes,
            definitions,
            required_playbook: None,
        })
    }
}

/// Clears the feeds in each rack of which some PDU or shelf is not served. The served inventory
/// would otherwise describe a rack that lacks a feed.
fn forget_feeds_of_partial_racks(served: &mut [Device], inventory: &Inventory) {
    let names: HashSet<&Name> = served.iter().map(|device| &device.name).collect();
    let on_feeds = inventory.devices.iter().filter(|it| it.feed.is_some());
    let left_out = on_feeds.filter(|device| !names.contains(&device.name));
    let partial_racks: HashSet<&Name> = left_out.map(|device| &device.rack).collect();
    for device in served {
        if partial_racks.contains(&device.rack) {
            device.feed = None;
        }
    }
}

impl ServedSite {
    /// Writes the inventory, with the files that it names in a folder beside it. The inventory
    /// appears last and whole, so that a script may wait for it.
    fn write_inventory(&self, path: &Path) -> io::Result<()> {
        let folder = path.with_extension("files");
        fs::create_dir_all(&folder)?;
        let folder_name = folder
            .file_name()
            .ok_or(ErrorKind::InvalidInput)?
            .to_string_lossy();
        let catalogue = match &self.catalogue {
            Some(CatalogueLocation::File(path)) => Some(std::path::absolute(path)?),
            Some(CatalogueLocation::BuiltIn(path)) => {
                copy_built_in_neighbours(path, &folder)?;
                path.file_name()
                    .map(|name| Path::new(&*folder_name).join(name))
            }
            None => None,
        };
        let cabling = self.cabling.as_ref().map(std::path::absolute).transpose()?;
        let definitions = match &self.definitions {
            Some(definitions) => Some(definitions.place_in(&folder, Path::new(&*folder_name))?),
            None => None,
        };

        let state = self
            .state_folder
            .as_ref()
            .map(std::path::absolute)
            .transpose()?;
        let linked_files = [&state, &catalogue, &cabling, &definitions].map(Option::as_deref);
        let (mut text, files) = served::inventory(
            &self.devices,
            &self.baselines,
            &self.rack_sizes,
            linked_files,
            &folder_name,
        );
        if let Some(playbook) = &self.required_playbook {
            text += &format!("handover: {{requires: {}}}\n", serde_json::json!(playbook));
        }
        for (name, contents) in &files {
            fs::write(folder.join(name), contents)?;
        }
        let temporary = folder.join("inventory");
        fs::write(&temporary, text)?;
        fs::rename(temporary, path)
    }
}

/// Copies the built-in catalogue, and the packages beside it, into `folder`.
fn copy_built_in_neighbours(catalogue: &Path, folder: &Path) -> io::Result<()> {
    let Some(built_in) = catalogue
        .parent()
        .and_then(|parent| EXAMPLES.get_dir(parent))
    else {
        return Ok(());
    };
    for file in built_in.files() {
        let name = file.path().file_name().ok_or(ErrorKind::InvalidInput)?;
        fs::write(folder.join(name), file.contents())?;
    }
    Ok(())
}

//! Loads an inventory file into the form that commands use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::baselines::Baselines;
use super::file::{SimulatorSettings, WrittenInventory};
use super::handover::HandoverRule;
use super::resolve::resolve_devices;
use super::state_folder;
use crate::config::baseline::Baseline;
use crate::config::catalogue::CatalogueLocation;
use crate::config::definitions;
use crate::config::device::Device;
use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::config::toolkit::Toolkit;
use crate::config::yaml;
use crate::model::order::Order;
use crate::platform::{Platform, Registry};

/// A site's devices, with ranges expanded, defaults applied and baselines loaded.
#[derive(Debug)]
pub struct Inventory {
    /// The name that messages use for the inventory's file.
    pub label: String,
    /// The SHA-256 of the file.
    pub sha256: String,
    /// The path of the file. None for a built-in inventory.
    pub path: Option<PathBuf>,
    /// The simulator's settings, if the devices are simulated and not real.
    pub simulator: Option<SimulatorSettings>,
    /// The state folder that it names.
    pub state_folder: Option<PathBuf>,
    /// Where the firmware catalogue is. It is loaded by the commands that need it.
    pub catalogue: Option<CatalogueLocation>,
    /// Where the cabling plan is. It is loaded by the commands that need it.
    pub cabling: Option<PathBuf>,
    /// The test programs for the nodes, unless the playbook names its own.
    pub toolkit: Option<Toolkit>,
    /// The playbook that a node must have passed to be ready, if the site requires one.
    pub handover: Option<HandoverRule>,
    /// The order and its parties, as far as the file gives them.
    pub order: Order,
    /// Every device, in the order of the file.
    pub devices: Vec<Device>,
    /// The baselines that the devices name.
    pub baselines: Baselines,
    /// The built-in platforms and dialects, and those beside the inventory's file.
    pub registry: Arc<Registry>,
    /// The folder from which the site's platforms and dialects were looked for.
    pub site_folder: Option<PathBuf>,
}

impl Inventory {
    /// Parses an inventory, and reads its baselines and the platforms and dialects beside it.
    pub fn load(source: &Source) -> Result<Self, ConfigError> {
        Self::load_in(source, source.folder.as_deref())
    }

    /// As [`Self::load`], with platforms and dialects from `site` unless the file says otherwise.
    pub fn load_in(source: &Source, site: Option<&Path>) -> Result<Self, ConfigError> {
        let (inventory, errors) = Self::load_despite_baselines(source, site)?;
        match errors.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(inventory),
        }
    }

    /// As [`Self::load_in`], except that a device whose baseline cannot be loaded is left without
    /// one, and that a mistake in a platform or dialect leaves only the built-in ones. The errors
    /// are returned beside the inventory.
    pub fn load_despite_baselines(
        source: &Source,
        site: Option<&Path>,
    ) -> Result<(Self, Vec<ConfigError>), ConfigError> {
        let file: WrittenInventory = yaml::read(source)?;
        let named_folder = file.definitions.as_ref().map(|path| source.resolve(path));
        let mut errors = Vec::new();
        if let Some(folder) = named_folder.as_ref().filter(|folder| !folder.is_dir()) {
            let message = format!(
                "`definitions` names {}, which is not a folder; give the one that holds \
                 `platforms/`",
                folder.display()
            );
            errors.push(ConfigError::new(&source.label, message));
        }
        let site_folder = named_folder.or(site.map(Path::to_owned));
        let registry = definitions::load(site_folder.as_deref()).unwrap_or_else(|error| {
            errors.push(error);
            definitions::built_in().clone()
        });
        let (devices, baselines, of_baselines) = resolve_devices(&file, source, &registry.names())?;
        errors.extend(of_baselines);
        let is_on_disk = source.folder.is_some();
        let catalogue = file.catalogue.as_deref();
        let toolkit = file.toolkit.as_ref();
        let toolkit = toolkit.map(|written| Toolkit::read(source, written));
        let handover = file.handover.as_ref();
        let inventory = Self {
            label: source.label.clone(),
            sha256: source.sha256.clone(),
            path: is_on_disk.then(|| PathBuf::from(&source.label)),
            state_folder: state_folder_of(&file, source)?,
            simulator: file.simulator,
            catalogue: catalogue.map(|path| locate_catalogue(path, source)),
            cabling: file.cabling.as_ref().map(|path| source.resolve(path)),
            toolkit: toolkit.transpose()?,
            handover: handover.map(|written| HandoverRule::new(written, source)),
            order: file.order.unwrap_or_default(),
            devices,
            baselines,
            registry,
            site_folder,
        };
        Ok((inventory, errors))
    }

    /// The baseline that a device names, if it names one.
    pub fn baseline(&self, device: &Device) -> Option<&Baseline> {
        let label = device.baseline.as_ref()?;
        let file = self.baselines.get(label)?;
        Some(&file.baseline)
    }

    /// The platform that a device's baseline names.
    pub fn platform(&self, device: &Device) -> Option<&Arc<Platform>> {
        let name = self.baseline(device)?.platform()?;
        self.registry.named(name, device.role)
    }
}

/// The folder that an inventory names in `definitions`. The rest of the file may have mistakes.
pub fn named_definitions_folder(source: &Source) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct OneKey {
        definitions: Option<PathBuf>,
    }
    // This spares a large inventory from being parsed once more.
    if !source.text.contains("definitions") {
        return None;
    }
    let file: OneKey = yaml::parse(source).ok()?;
    Some(source.resolve(&file.definitions?))
}

fn state_folder_of(
    file: &WrittenInventory,
    source: &Source,
) -> Result<Option<PathBuf>, ConfigError> {
    let Some(written) = &file.state else {
        return Ok(None);
    };
    if written.value.trim().is_empty() {
        let message = "`state` is empty; give a folder, such as `.bringup`, or remove the key";
        return Err(source.error(written.referenced, message));
    }
    Ok(Some(state_folder::locate(written.value.as_ref(), source)))
}

/// The catalogue of a built-in inventory is built in too.
fn locate_catalogue(path: &Path, inventory: &Source) -> CatalogueLocation {
    if inventory.folder.is_some() {
        CatalogueLocation::File(inventory.resolve(path))
    } else {
        CatalogueLocation::BuiltIn(path.into())
    }
}

//! Serves captures in the simulator, each as one device.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::app::error::{AppError, Result};
use crate::app::operator::Operator;
use crate::capture::{Capture, CaptureFile, SiteDefinitions};
use crate::config::baseline::BaselineFile;
use crate::config::device::{Device, RackSize};
use crate::config::inventory::Baselines;
use crate::config::source::{Source, read_limited};
use crate::engine::COUNTER_PROBES;
use crate::model::name::Name;
use crate::model::text::{list, printable};
use crate::platform::Registry;
use crate::run::Selection;
use crate::sim::{Recording, Simulator};

const LARGEST_CAPTURE: u64 = 512 << 20;

/// The rack of the captures that name none.
const DEFAULT_RACK: &str = "replay";

/// The devices that stand for some captures, and what those captures hold of their sites.
pub struct Replayed {
    pub devices: Vec<Device>,
    pub baselines: Baselines,
    pub rack_sizes: IndexMap<Name, RackSize>,
    /// The platforms and dialects of the site where the replay runs, and then the captures' own.
    pub registry: Arc<Registry>,
}

impl Replayed {
    /// Begins with no devices. `registry` is that of the site where the replay runs.
    pub fn new(registry: Arc<Registry>) -> Self {
        Self {
            devices: Vec::new(),
            baselines: Baselines::default(),
            rack_sizes: IndexMap::new(),
            registry,
        }
    }

    /// Serves the capture at `path` as a device that is named after the file.
    pub fn add(
        &mut self,
        simulator: &mut Simulator,
        operator: &dyn Operator,
        path: &Path,
    ) -> Result<()> {
        let unusable = |why: String| AppError::Usage(format!("{}: {why}", path.display()));
        let bytes = read_limited(path, LARGEST_CAPTURE).map_err(|error| {
            unusable(format!(
                "{error}; give --replay a file that `bringup capture` wrote"
            ))
        })?;
        let file = CaptureFile::parse(&bytes).map_err(unusable)?;
        let rack = DEFAULT_RACK.parse().map_err(unusable)?;
        let mut device = Device::bare(name_of(path).map_err(unusable)?, rack);
        if self.devices.iter().any(|other| other.name == device.name) {
            return Err(unusable(
                "another capture has the same name; rename one".into(),
            ));
        }

        match file {
            CaptureFile::Bodies(bodies) => {
                let served = simulator.replay_bodies(&mut device, bodies);
                served.map_err(|why| AppError::Usage(format!("{} {why}", path.display())))?;
            }
            CaptureFile::Whole(capture) => {
                if !capture.complete {
                    operator.say(&format!("Note: {} is a partial capture.", path.display()));
                }
                describe(&mut device, &capture);
                let rack_size = &capture.device.rack_size;
                if !rack_size.is_empty() {
                    self.rack_sizes
                        .insert(device.rack.clone(), rack_size.clone());
                }
                if let Some(note) = self.add_definitions(&capture.definitions) {
                    operator.say(&format!("Note: {}: {note}.", path.display()));
                }
                if let Err(error) = self.add_baseline(&mut device, &capture) {
                    operator.say(&format!(
                        "Note: {} is served with no baseline: {error}",
                        path.display()
                    ));
                }
                let system = capture.device.system.clone();
                simulator
                    .replay(&mut device, recording(*capture))
                    .map_err(unusable)?;
                if let Some(bmc) = &mut device.bmc {
                    bmc.system = system;
                }
            }
        }
        self.devices.push(device);
        Ok(())
    }

    /// Adds a capture's platforms and dialects. Returns a note if any of them is not used.
    fn add_definitions(&mut self, captured: &SiteDefinitions) -> Option<String> {
        if captured.count() == 0 {
            return None;
        }
        let mut definitions = SiteDefinitions::of(&self.registry);
        let set_aside = definitions.add(captured);
        let note = match definitions.registry() {
            Ok(registry) => {
                self.registry = Arc::new(registry);
                if set_aside.is_empty() {
                    return None;
                }
                format!(
                    "its own copy of {} gives way to the one of this site or of an earlier capture",
                    list(set_aside)
                )
            }
            Err(why) => format!("its platforms and dialects cannot be used: {why}"),
        };
        Some(printable(&note))
    }

    fn add_baseline(&mut self, device: &mut Device, capture: &Capture) -> Result<()> {
        if let Some(text) = &capture.baseline {
            let file = parse_baseline(text, &self.registry)?;
            self.baselines
                .insert(device.name.to_string(), Arc::new(file));
            device.baseline = Some(device.name.to_string());
        }
        Ok(())
    }
}

/// Parses the baseline that a capture holds.
pub(super) fn parse_baseline(text: &str, registry: &Registry) -> Result<BaselineFile> {
    let source = Source::from_text("the capture's baseline", text);
    Ok(BaselineFile::parse(source, &registry.names())?)
}

fn name_of(path: &Path) -> std::result::Result<Name, String> {
    let stem = path.file_stem().unwrap_or(path.as_os_str());
    let is_unfit = |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c);
    stem.to_string_lossy().replace(is_unfit, "-").parse()
}

/// Gives the device what the site's inventory said of it.
fn describe(device: &mut Device, capture: &Capture) {
    let captured = &capture.device;
    if let Ok(rack) = captured.rack.parse::<Name>()
        && rack != device.name
    {
        device.rack = rack;
    }
    device.role = captured.role;
    device.serial.clone_from(&captured.serial);
    device.facility = captured.facility.clone();
    if captured.has_feed {
        device.feed = "A".parse().ok();
    }
}

/// What the simulator needs of a capture.
fn recording(capture: Capture) -> Recording {
    let mut bmc = capture.bmc;
    if let Some(bmc) = &mut bmc {
        bmc.records.extend(capture.rest_of_tree.records);
    }
    let mut probes = Selection::default().probes(capture.device.role);
    probes.extend(COUNTER_PROBES);
    Recording {
        bmc,
        host: capture.host,
        probe_ids: probes
            .iter()
            .map(|probe| (probe.script, probe.id))
            .collect(),
    }
}

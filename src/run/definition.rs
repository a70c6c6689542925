//! A run's resolved inputs. With its evidence, they are all that judging needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Selection, Waiver};
use crate::checks::{CHECKS, Check};
use crate::config::baseline::{Baseline, BaselineFile};
use crate::config::cabling::CablingPlan;
use crate::config::device::Device;
use crate::config::inventory::Baselines;
use crate::config::playbook::Playbook;
use crate::facts::bmc::{Focus, Subject};
use crate::model::finding::Input;
use crate::model::name::{Name, Role};
use crate::model::text::list;
use crate::platform;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub schema: u32,
    pub id: String,
    pub tool_version: String,
    pub purpose: Purpose,
    pub started: Timestamp,
    /// None if it was killed, or is still going.
    pub finished: Option<Timestamp>,
    pub simulated: bool,
    pub inventory: String,
    pub selection: Selection,
    /// Those that bringup had then. A later one would find no evidence, and turn an old pass into an unknown.
    #[serde(default = "every_check")]
    pub checks: BTreeSet<String>,
    pub devices: Vec<Device>,
    /// Every device of the inventory, targeted or not.
    pub slots: Vec<InventorySlot>,
    pub baselines: Baselines,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cabling: Option<Arc<CablingPlan>>,
    /// The sha256 of each input file, by its label.
    #[serde(default)]
    pub hashes: BTreeMap<String, String>,
    /// Log entries that had been acknowledged when the run began.
    pub acknowledged: BTreeMap<Name, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
}

fn every_check() -> BTreeSet<String> {
    CHECKS.iter().map(|check| check.id.to_string()).collect()
}

/// What only an acceptance run has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acceptance {
    pub playbook: Arc<Playbook>,
    /// Where a resumed run finds its passwords and keys. None for the built-in inventory.
    pub inventory: Option<PathBuf>,
    /// The faults of the built-in simulator, if that stands in.
    pub simulator: Option<Vec<String>>,
    /// The user agreed to short-lived keys between the nodes.
    pub may_add_keys: bool,
    /// What failed in the runs that this one repeats.
    pub earlier: Vec<EarlierFailure>,
    /// The run whose passes were carried over.
    #[serde(default)]
    pub repeats: Option<String>,
    /// Those in force when it began. A node stays in the run despite what they cover.
    #[serde(default)]
    pub waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierFailure {
    pub run: String,
    pub device: Option<Name>,
    pub racks: Vec<Name>,
    pub stage: Option<String>,
    pub check: String,
    pub subject: Option<String>,
    pub message: String,
    pub observed: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Preflight,
    Facts,
    Accept,
    Inspect,
    Drift,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preflight => "preflight",
            Self::Facts => "facts",
            Self::Accept => "accept",
            Self::Inspect => "inspect",
            Self::Drift => "drift",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InventorySlot {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    pub serial: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
}

impl From<&Device> for InventorySlot {
    fn from(device: &Device) -> Self {
        Self {
            name: device.name.clone(),
            rack: device.rack.clone(),
            role: device.role,
            serial: device.serial.clone(),
            unit: device.unit,
        }
    }
}

impl InventorySlot {
    /// Whether a trial on these nodes tested it. A switch tray carries what its rack's nodes send each other.
    pub fn took_part(&self, nodes: &[Name], run: &Run) -> bool {
        let of_its_rack = || {
            nodes
                .iter()
                .filter(|node| run.rack_of(node) == Some(&self.rack))
                .count()
        };
        nodes.contains(&self.name) || (self.role == Role::NvlinkSwitch && of_its_rack() > 1)
    }
}

impl Run {
    /// With no device yet.
    pub fn new(purpose: Purpose, started: Timestamp) -> Self {
        let (id, inventory, selection, devices, slots, baselines, hashes, acknowledged) =
            Default::default();
        let (schema, tool_version) = (crate::model::SCHEMA, env!("CARGO_PKG_VERSION").into());
        Self {
            schema,
            id,
            tool_version,
            purpose,
            started,
            finished: None,
            simulated: false,
            inventory,
            selection,
            checks: every_check(),
            devices,
            slots,
            baselines,
            cabling: None,
            hashes,
            acknowledged,
            acceptance: None,
        }
    }

    /// The checks that both it and this bringup know.
    pub fn checks(&self) -> impl Iterator<Item = &'static Check> {
        CHECKS
            .iter()
            .filter(|check| self.checks.contains(check.id.as_str()))
    }

    /// The same run, reading over SSH only what these checks need.
    pub fn narrowed(&self, checks: &[impl AsRef<str>]) -> Self {
        Self {
            selection: Selection::over_ssh(checks),
            ..self.clone()
        }
    }

    /// Puts `file` in the place of the devices' own baselines: of its role's, if it names one.
    pub fn use_baseline(&mut self, file: BaselineFile) -> Result<(), String> {
        let (label, role) = (file.source.label.clone(), *file.baseline.role);
        let mut devices = self
            .devices
            .iter_mut()
            .filter(|device| role.is_none_or(|role| role == device.role))
            .peekable();
        if devices.peek().is_none() {
            return Err(format!(
                "{label} is for a role that none of these devices has; check its `role`"
            ));
        }
        devices.for_each(|device| device.baseline = Some(label.clone()));
        self.hashes
            .insert(label.clone(), file.source.sha256.clone());
        self.baselines.insert(label, Arc::new(file));
        self.drop_unused_baselines();
        Ok(())
    }

    /// Puts another playbook in the place of the run's own. Only its limits can differ to any effect.
    pub fn use_limits(&mut self, playbook: Playbook) -> Result<(), String> {
        let acceptance = self
            .acceptance
            .as_mut()
            .ok_or_else(|| format!("run {} had no playbook; leave out --playbook", self.id))?;
        let stages = |playbook: &Playbook| {
            list(
                playbook
                    .stages
                    .iter()
                    .map(|stage| format!("{} ({})", stage.name, stage.test)),
            )
        };
        if stages(&playbook) != stages(&acceptance.playbook) {
            return Err(format!(
                "{} must have the run's own stages: {}",
                playbook.source.label,
                stages(&acceptance.playbook)
            ));
        }
        self.hashes.insert(
            playbook.source.label.clone(),
            playbook.source.sha256.clone(),
        );
        acceptance.playbook = playbook.into();
        Ok(())
    }

    pub fn inputs(&self) -> Vec<Input> {
        let baselines = self.baselines.keys().map(|label| ("baseline", label));
        let cabling = self.cabling.iter().map(|plan| ("cabling", &plan.label));
        let playbook = self
            .acceptance
            .iter()
            .map(|acceptance| ("playbook", &acceptance.playbook.source.label));
        let input = |(kind, label): (_, &String)| {
            Some(Input {
                kind,
                label: label.clone(),
                sha256: self.hashes.get(label)?.clone(),
            })
        };
        [("inventory", &self.inventory)]
            .into_iter()
            .chain(baselines)
            .chain(cabling)
            .chain(playbook)
            .filter_map(input)
            .collect()
    }

    pub fn rack_of(&self, device: &Name) -> Option<&Name> {
        self.devices
            .iter()
            .find(|own| own.name == *device)
            .map(|own| &own.rack)
    }

    pub fn baseline(&self, device: &Device) -> Option<&Baseline> {
        Some(&self.baselines.get(device.baseline.as_ref()?)?.baseline)
    }

    /// Its baseline, or one that pins nothing.
    pub fn pins(&self, device: &Device) -> &Baseline {
        static NO_PINS: LazyLock<Baseline> = LazyLock::new(Baseline::default);
        self.baseline(device).unwrap_or(&NO_PINS)
    }

    /// The targeted devices, by rack.
    pub fn racks(&self) -> IndexMap<&Name, Vec<&Device>> {
        let mut racks: IndexMap<_, Vec<_>> = IndexMap::new();
        self.devices
            .iter()
            .for_each(|device| racks.entry(&device.rack).or_default().push(device));
        racks
    }

    pub fn subject<'a>(&self, device: &'a Device) -> Subject<'a> {
        Subject {
            system: device.bmc.as_ref().and_then(|bmc| bmc.system.as_deref()),
            role: device.role,
            platform: self
                .baseline(device)
                .and_then(|baseline| platform::named(baseline.platform()?, device.role)),
            focus: if self.selection.reads_logs() {
                Focus::Everything
            } else {
                Focus::WithoutLogs
            },
        }
    }

    pub fn drop_unused_baselines(&mut self) {
        self.baselines.retain(|label, _| {
            self.devices
                .iter()
                .any(|device| device.baseline.as_ref() == Some(label))
        });
    }
}

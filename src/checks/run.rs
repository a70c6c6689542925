//! A run's resolved inputs. With its evidence, they are all that judging needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Selection;
use crate::config::baseline::{Baseline, BaselineFile};
use crate::config::device::Device;
use crate::config::inventory::Baselines;
use crate::config::playbook::Playbook;
use crate::facts::bmc::{Focus, Subject};
use crate::model::name::{Name, Role};
use crate::platform;
use std::path::PathBuf;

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
    pub devices: Vec<Device>,
    /// Every device of the inventory, targeted or not.
    pub slots: Vec<Slot>,
    pub baselines: Baselines,
    /// Log entries that had been acknowledged when the run began.
    pub acknowledged: BTreeMap<Name, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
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
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preflight => "preflight",
            Self::Facts => "facts",
            Self::Accept => "accept",
            Self::Inspect => "inspect",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slot {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    pub serial: Option<String>,
}

impl From<&Device> for Slot {
    fn from(device: &Device) -> Self {
        Self { name: device.name.clone(), rack: device.rack.clone(), role: device.role, serial: device.serial.clone() }
    }
}

impl Run {
    /// With no device yet.
    pub fn new(purpose: Purpose, started: Timestamp) -> Self {
        let (id, inventory, selection, devices, slots, baselines, acknowledged) = Default::default();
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
            devices,
            slots,
            baselines,
            acknowledged,
            acceptance: None,
        }
    }

    /// The same run, reading over SSH only what these checks need.
    pub fn narrowed(&self, checks: &[&str]) -> Self {
        Self { selection: Selection::over_ssh(checks), ..self.clone() }
    }

    /// Puts `file` in the place of the devices' own baselines: of its role's, if it names one.
    pub fn use_baseline(&mut self, file: BaselineFile) -> Result<(), String> {
        let (label, role) = (file.source.label.clone(), *file.baseline.role);
        let mut devices =
            self.devices.iter_mut().filter(|device| role.is_none_or(|role| role == device.role)).peekable();
        if devices.peek().is_none() {
            return Err(format!("{label} is for a role that none of these devices has; check its `role`"));
        }
        devices.for_each(|device| device.baseline = Some(label.clone()));
        self.baselines.insert(label, Arc::new(file));
        self.drop_unused_baselines();
        Ok(())
    }

    pub fn rack_of(&self, device: &Name) -> Option<&Name> {
        self.devices.iter().find(|own| own.name == *device).map(|own| &own.rack)
    }

    pub fn baseline(&self, device: &Device) -> Option<&Baseline> {
        Some(&self.baselines.get(device.baseline.as_ref()?)?.baseline)
    }

    pub fn subject<'a>(&self, device: &'a Device) -> Subject<'a> {
        Subject {
            system: device.bmc.as_ref().and_then(|bmc| bmc.system.as_deref()),
            role: device.role,
            platform: self.baseline(device).and_then(|baseline| platform::named(baseline.platform()?, device.role)),
            focus: if self.selection.reads_logs() { Focus::Everything } else { Focus::WithoutLogs },
        }
    }

    pub fn drop_unused_baselines(&mut self) {
        self.baselines.retain(|label, _| self.devices.iter().any(|device| device.baseline.as_ref() == Some(label)));
    }
}

//! A run's resolved inputs. Together with the run's evidence, they are all that judging needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::acceptance::{Acceptance, SavedRequirement};
use super::selection::Selection;
use crate::config::baseline::{Baseline, BaselineFile};
use crate::config::cabling::CablingPlan;
use crate::config::definitions;
use crate::config::device::Device;
use crate::config::inventory::Baselines;
use crate::config::log_rules::LogRulesFile;
use crate::config::playbook::Playbook;
use crate::facts::bmc::{BmcSubject, Focus};
use crate::model::SCHEMA;
use crate::model::check::CheckId;
use crate::model::checklist::ChecklistItem;
use crate::model::edition::Edition;
use crate::model::finding::RunInput;
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::model::order::Order;
use crate::model::purpose::Purpose;
use crate::model::text::list;
use crate::model::text::sha256;
use crate::platform::{DefinitionKind, Platform, Registry};

/// One invocation of a command that reads devices, with a copy of all its inputs.
///
/// It is saved as `run.json`, so its keys are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The version of the stored format.
    pub schema: u32,
    /// The name of the run's folder, by which users refer to the run.
    pub id: String,
    /// The version of bringup that made the run.
    pub tool_version: String,
    /// What that bringup collected.
    #[serde(default, skip_serializing_if = "Edition::is_first")]
    pub edition: Edition,
    /// The command that made the run.
    pub purpose: Purpose,
    /// When the run began.
    pub started: Timestamp,
    /// When the run ended. `None` if it was killed, or is still going.
    pub finished: Option<Timestamp>,
    /// Who started the run. `None` in a run of release 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// Whether the devices were simulated.
    pub simulated: bool,
    /// The label of the inventory file.
    pub inventory: String,
    /// Which checks the user asked for.
    pub selection: Selection,
    /// The ids of the checks that bringup had when it made the run. A check added later is not
    /// judged, because it would find no evidence and turn an old pass into an unknown.
    ///
    /// `None` if `run.json` has no such list. Every check is then judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<BTreeSet<String>>,
    /// The targeted devices.
    pub devices: Vec<Device>,
    /// Every device of the inventory, targeted or not.
    pub slots: Vec<InventorySlot>,
    /// The baselines of the targeted devices, by label.
    pub baselines: Baselines,
    /// The inventory's cabling plan, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cabling: Option<Arc<CablingPlan>>,
    /// The table that the kernel's log is judged by. `None` in a run of the first edition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_rules: Option<LogRulesFile>,
    /// The platforms and dialects that the run is judged by. `None` in a run of the first edition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definitions: Option<Arc<Registry>>,
    /// The sha256 of each input file, by its label.
    #[serde(default)]
    pub hashes: BTreeMap<String, String>,
    /// For each device, the keys of the log entries that had been acknowledged when the run began.
    pub acknowledged: BTreeMap<Name, BTreeSet<String>>,
    /// The inventory's order and its parties.
    #[serde(default, skip_serializing_if = "Order::is_empty")]
    pub order: Order,
    /// For an acceptance run, the playbook that the inventory requires for hand-over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required_playbook: Option<SavedRequirement>,
    /// The playbook and its settings, for an acceptance run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
}

/// A device's place in the inventory, without its addresses.
///
/// A run keeps one for every device, so that checks can tell whether a whole rack was targeted and
/// which slot a serial belongs in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InventorySlot {
    /// The device's name.
    pub name: Name,
    /// The rack that holds the device.
    pub rack: Name,
    /// The kind of device.
    pub role: Role,
    /// The serial that the inventory expects in this slot.
    pub serial: Option<String>,
    /// The lowest rack unit that the device takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
    /// The feed that a PDU or a power shelf is plugged into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feed: Option<Name>,
    /// The racks that a CDU cools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub serves: Vec<Name>,
}

impl From<&Device> for InventorySlot {
    fn from(device: &Device) -> Self {
        Self {
            name: device.name.clone(),
            rack: device.rack.clone(),
            role: device.role,
            serial: device.serial.clone(),
            unit: device.unit,
            feed: device.feed.clone(),
            serves: device.serves.clone(),
        }
    }
}

impl InventorySlot {
    /// Where the inventory puts the device.
    pub fn location(&self) -> Location {
        Location {
            rack: Some(self.rack.clone()),
            unit: self.unit,
            device: Some(self.name.clone()),
            ..Location::default()
        }
    }

    /// Whether a trial on `nodes` tested this device.
    ///
    /// A switch tray carries the traffic between the nodes of its rack, so it is tested by any
    /// trial that includes two or more of them.
    pub fn took_part(&self, nodes: &[Name], run: &Run) -> bool {
        if nodes.contains(&self.name) {
            return true;
        }
        if self.role != Role::NvlinkSwitch {
            return false;
        }
        let nodes_in_rack = nodes
            .iter()
            .filter(|node| run.rack_of(node) == Some(&self.rack));
        nodes_in_rack.count() > 1
    }
}

impl Run {
    /// A digest of its input files and of which baseline each device has. It changes when the run
    /// is judged by another baseline, playbook or platform.
    pub fn inputs_digest(&self) -> String {
        let baselines: Vec<_> = self.devices.iter().map(|device| &device.baseline).collect();
        let inputs = match &self.definitions {
            Some(definitions) => serde_json::json!([self.hashes, baselines, definitions]),
            None => serde_json::json!([self.hashes, baselines]),
        };
        sha256(inputs.to_string().as_bytes())
    }

    /// Starts a run with no devices, made by a bringup that has the given checks.
    ///
    /// Commands call `Run::new`, which passes the ids from the table of checks.
    pub fn with_checks(purpose: Purpose, started: Timestamp, checks: BTreeSet<String>) -> Self {
        Self {
            schema: SCHEMA,
            id: String::new(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            edition: Edition::CURRENT,
            purpose,
            started,
            finished: None,
            operator: None,
            simulated: false,
            inventory: String::new(),
            selection: Selection::default(),
            checks: Some(checks),
            devices: Vec::new(),
            slots: Vec::new(),
            baselines: Baselines::default(),
            cabling: None,
            log_rules: Some(LogRulesFile::built_in()),
            definitions: Some(definitions::built_in().clone()),
            hashes: BTreeMap::new(),
            acknowledged: BTreeMap::new(),
            order: Order::default(),
            required_playbook: None,
            acceptance: None,
        }
    }

    /// Whether the check existed when the run was made, so that the run has evidence for it.
    pub fn knows_check(&self, id: CheckId) -> bool {
        match &self.checks {
            Some(known) => known.contains(id.as_str()),
            None => true,
        }
    }

    /// The run's table for the kernel's log, or today's if it saved none.
    pub fn log_rules(&self) -> LogRulesFile {
        let saved = self.log_rules.clone();
        saved.unwrap_or_else(LogRulesFile::built_in)
    }

    /// The platforms and dialects that the run is judged by.
    pub fn registry(&self) -> &Arc<Registry> {
        match &self.definitions {
            Some(saved) => saved,
            None => definitions::first_edition(),
        }
    }

    /// Replaces the platforms and dialects that the run is judged by.
    pub fn use_definitions(&mut self, registry: Arc<Registry>) {
        if let Some(acceptance) = &mut self.acceptance {
            let playbook = Playbook::clone(&acceptance.playbook);
            acceptance.playbook = Arc::new(playbook.with_lineages(registry.lineages()));
        }
        self.definitions = Some(registry);
    }

    /// The platform that the device's baseline names.
    pub fn named_platform(&self, device: &Device) -> Option<&Arc<Platform>> {
        let name = self.baseline(device)?.platform()?;
        self.registry().named(name, device.role)
    }

    /// Returns a copy of the run that reads only over SSH, and only what `checks` need.
    pub fn narrowed(&self, checks: &[impl AsRef<str>]) -> Self {
        Self {
            selection: Selection::over_ssh(checks),
            ..self.clone()
        }
    }

    /// Replaces the devices' own baselines with `file`.
    ///
    /// If the file names a role, only devices of that role change. It is an error if none has it.
    pub fn use_baseline(&mut self, file: BaselineFile) -> Result<(), String> {
        let label = file.source.label.clone();
        let only_role = *file.baseline.role;

        let mut applies_to_a_device = false;
        for device in &mut self.devices {
            if only_role.is_none_or(|role| role == device.role) {
                device.baseline = Some(label.clone());
                applies_to_a_device = true;
            }
        }
        if !applies_to_a_device {
            return Err(format!(
                "{label} is for a role that none of these devices has; check its `role`"
            ));
        }

        let sha256 = file.source.sha256.clone();
        self.hashes.insert(label.clone(), sha256);
        self.baselines.insert(label, Arc::new(file));
        self.drop_unused_baselines();
        Ok(())
    }

    /// Replaces the run's playbook, in order to judge the saved results against other limits.
    ///
    /// The new playbook must have the same stages. The tests have already run, so only a change to
    /// its limits has any effect. Its checklist may gain items or reword them, but may lose none.
    pub fn use_limits(&mut self, mut playbook: Playbook) -> Result<(), String> {
        let Some(acceptance) = &mut self.acceptance else {
            return Err(format!(
                "run {} had no playbook; leave out --playbook",
                self.id
            ));
        };
        let label = &playbook.source.label;
        if !have_same_stages(&playbook, &acceptance.playbook) {
            let own_stages = describe_stages(&acceptance.playbook);
            return Err(format!(
                "{label} must have the run's own stages: {own_stages}"
            ));
        }
        for ChecklistItem { id, .. } in &acceptance.playbook.checklist {
            if playbook.checklist.iter().all(|item| item.id != *id) {
                return Err(format!(
                    "{label} must keep the run's checklist; add the item `{id}` to it"
                ));
            }
        }
        let sha256 = playbook.source.sha256.clone();
        self.hashes.insert(label.clone(), sha256);
        // The results came from the programs of the run's own toolkit.
        playbook.toolkit = acceptance.playbook.toolkit.clone();
        acceptance.playbook = Arc::new(playbook);
        Ok(())
    }

    /// Lists the files that the run was made from. A file with no recorded hash is left out.
    pub fn inputs(&self) -> Vec<RunInput> {
        let mut files = vec![("inventory", &self.inventory)];
        for label in self.baselines.keys() {
            files.push(("baseline", label));
        }
        if let Some(plan) = &self.cabling {
            files.push(("cabling", &plan.label));
        }
        if let Some(acceptance) = &self.acceptance {
            files.push(("playbook", &acceptance.playbook.source.label));
        }

        let mut inputs = Vec::new();
        for (kind, label) in files {
            if let Some(sha256) = self.hashes.get(label) {
                inputs.push(RunInput {
                    kind,
                    label: label.clone(),
                    sha256: sha256.clone(),
                });
            }
        }
        let playbook = self.acceptance.as_ref().map(|it| &it.playbook);
        if let Some(toolkit) = playbook.and_then(|playbook| playbook.toolkit.as_ref()) {
            for file in &toolkit.files {
                inputs.push(RunInput {
                    kind: "toolkit",
                    label: file.path.display().to_string(),
                    sha256: file.sha256.clone(),
                });
            }
        }
        for kind in DefinitionKind::ALL {
            let definitions = self.registry().files(kind).iter();
            for file in definitions.filter_map(|definition| definition.site_file.as_ref()) {
                inputs.push(RunInput {
                    kind: kind.noun(),
                    label: file.label.clone(),
                    sha256: file.sha256.clone(),
                });
            }
        }
        inputs
    }

    /// Whether the device with this name is one of the run's targets.
    pub fn has_target(&self, name: &Name) -> bool {
        self.rack_of(name).is_some()
    }

    /// The targeted device with this name.
    pub fn device(&self, name: &Name) -> Option<&Device> {
        self.devices.iter().find(|device| device.name == *name)
    }

    /// The rack of a targeted device.
    pub fn rack_of(&self, name: &Name) -> Option<&Name> {
        Some(&self.device(name)?.rack)
    }

    /// The device's baseline, if it has one.
    pub fn baseline(&self, device: &Device) -> Option<&Baseline> {
        let label = device.baseline.as_ref()?;
        let file = self.baselines.get(label)?;
        Some(&file.baseline)
    }

    /// The device's baseline, or an empty one that pins nothing.
    pub fn baseline_or_empty(&self, device: &Device) -> &Baseline {
        static EMPTY: LazyLock<Baseline> = LazyLock::new(Baseline::default);
        self.baseline(device).unwrap_or(&EMPTY)
    }

    /// The targeted devices, grouped by rack in the order that they are listed.
    pub fn racks(&self) -> IndexMap<&Name, Vec<&Device>> {
        let mut racks: IndexMap<&Name, Vec<&Device>> = IndexMap::new();
        for device in &self.devices {
            racks.entry(&device.rack).or_default().push(device);
        }
        racks
    }

    /// What the Redfish parsers need to know about a device before its BMC is read.
    pub fn bmc_subject<'a>(&'a self, device: &'a Device) -> BmcSubject<'a> {
        let focus = if self.selection.reads_logs() {
            Focus::Everything
        } else {
            Focus::WithoutLogs
        };
        BmcSubject {
            system: device.bmc.as_ref().and_then(|bmc| bmc.system.as_deref()),
            role: device.role,
            platform: self.named_platform(device),
            registry: self.registry(),
            focus,
            settings: self.settings_wanted(device),
            edition: self.edition,
        }
    }

    /// Removes the baselines that no targeted device uses.
    pub fn drop_unused_baselines(&mut self) {
        self.baselines.retain(|label, _| {
            self.devices
                .iter()
                .any(|device| device.baseline.as_ref() == Some(label))
        });
    }
}

/// Whether two playbooks run the same tests under the same names, in the same order.
fn have_same_stages(one: &Playbook, other: &Playbook) -> bool {
    let stages = one.stages.iter().map(|stage| (&stage.name, &stage.test));
    let other_stages = other.stages.iter().map(|stage| (&stage.name, &stage.test));
    stages.eq(other_stages)
}

/// Lists a playbook's stages as `name (test)`.
fn describe_stages(playbook: &Playbook) -> String {
    let stages = playbook.stages.iter();
    list(stages.map(|stage| format!("{} ({})", stage.name, stage.test)))
}

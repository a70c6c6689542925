//! The boot override, BIOS settings with their registry, and Dell's jobs.

use serde_json::{Map, Value, json};

use super::super::machine::service;
use super::super::tree::{ROOT, Resource, below, id_of, link};
use super::BmcControls;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Reading, Unread};

pub struct BootOverride {
    /// Where it is set.
    pub path: String,
    /// Where to set it if the BMC turns `path` down and says so.
    pub other_path: Option<String>,
    pub target: Option<String>,
    pub enabled: Option<String>,
    pub has_mode: bool,
    /// Empty where the BMC does not say.
    pub allowed: Vec<String>,
}

pub struct BiosControls {
    /// Where changes are sent.
    pub path: String,
    pub current: Map<String, Value>,
    /// Only what differs from `current`.
    pub pending: Map<String, Value>,
    pub applies_on_reset: bool,
    /// What the BMC says of the last time that settings were applied.
    pub complaint: Option<String>,
}

/// What the attribute registry says of one setting.
pub struct Rule {
    /// Each value's name, and the name that is shown. Empty unless it is an enumeration.
    pub values: Vec<[Option<String>; 2]>,
    /// Of a number, or of a text's length.
    pub range: [Option<f64>; 2],
    pub is_read_only: bool,
    pub is_password: bool,
}

impl<'a> BmcControls<'a> {
    pub(super) fn computer(&self) -> Reading<Resource<'a>> {
        self.machine
            .computer()
            .ok_or_else(|| Unread::new("the BMC manages no host").remedy("leave it out"))
    }

    /// The system's settings object has it if that shows it, and otherwise the system.
    pub fn boot_override(&self) -> Reading<Option<BootOverride>> {
        let (tree, system) = (self.machine.tree, self.computer()?);
        let shows =
            |resource: &Resource<'_>| resource["Boot"].get("BootSourceOverrideTarget").is_some();
        let advertised = link(&system.get("@Redfish.Settings")["SettingsObject"]);
        let hidden = self
            .vendor()
            .writes
            .hidden_settings
            .map(|name| below(system.path, name));
        let settings = match (advertised, &hidden) {
            (Some(path), _) if !tree.is_not_found(path) => Some(tree.get(path)?),
            (None, Some(path)) => tree.get(path).ok(),
            _ => None,
        };
        let Some(holder) = settings.filter(shows).or(Some(system).filter(shows)) else {
            return Ok(None);
        };
        let allowed = [holder, system]
            .map(|it| it.get("Boot")["BootSourceOverrideTarget@Redfish.AllowableValues"].items());
        Ok(Some(BootOverride {
            path: holder.path.into(),
            other_path: hidden.filter(|path| advertised.is_none() && path != holder.path),
            target: holder["Boot"]["BootSourceOverrideTarget"].scalar(),
            enabled: holder["Boot"]["BootSourceOverrideEnabled"].scalar(),
            has_mode: holder["Boot"].get("BootSourceOverrideMode").is_some(),
            allowed: allowed
                .into_iter()
                .filter(|all| !all.is_empty())
                .take(1)
                .flatten()
                .filter_map(Lenient::scalar)
                .collect(),
        }))
    }

    fn bios_resource(&self) -> Reading<Resource<'a>> {
        let missing = || Unread::new("the BMC offers no BIOS settings").remedy("set them by hand");
        self.machine
            .tree
            .follow(self.computer()?, "Bios")
            .ok_or_else(missing)?
    }

    pub fn bios(&self) -> Reading<BiosControls> {
        let (tree, bios) = (self.machine.tree, self.bios_resource()?);
        let attributes = |resource: Resource<'_>| -> Map<String, Value> {
            resource["Attributes"]
                .members()
                .map(|(name, value)| (name.into(), json!(value)))
                .collect()
        };
        let current = attributes(bios);
        if current.is_empty() {
            return Err(Unread::new("the BMC lists no BIOS settings")
                .remedy("boot the host once, so that it hands them over"));
        }
        let settings = bios.get("@Redfish.Settings");
        let hidden = || {
            self.vendor()
                .writes
                .hidden_settings
                .map(|name| below(bios.path, name))
        };
        let path = link(&settings["SettingsObject"])
            .map(str::to_owned)
            .or_else(hidden);
        // Some BMCs serve the settings object only while something is pending.
        let served = path
            .as_deref()
            .filter(|path| !tree.is_not_found(path))
            .map(|path| tree.get(path))
            .transpose()?;
        let pending = served
            .into_iter()
            .flat_map(attributes)
            .filter(|(name, value)| current.get(name) != Some(value));
        let complaints = settings["Messages"]
            .items()
            .iter()
            .filter_map(|message| message["MessageId"].text());
        Ok(BiosControls {
            path: path.unwrap_or_else(|| bios.path.into()),
            pending: pending.collect(),
            applies_on_reset: settings["SupportedApplyTimes"]
                .items()
                .contains(&"OnReset".into()),
            complaint: complaints
                .into_iter()
                .find(|id| !id.ends_with("Success"))
                .map(Into::into),
            current,
        })
    }

    /// None where there is no registry that can be read, or it does not list the setting.
    pub fn bios_rule(&self, name: &str) -> Option<Rule> {
        let entries = self.registry()?.get("RegistryEntries")["Attributes"].items();
        let entry = entries
            .iter()
            .find(|entry| entry["AttributeName"] == name)?;
        let spelling = |value: &Value| value.as_str().map(|text| text.trim().to_owned());
        let range = if entry["Type"] == "String" {
            ["MinLength", "MaxLength"]
        } else {
            ["LowerBound", "UpperBound"]
        };
        let values = entry["Value"]
            .items()
            .iter()
            .filter(|_| entry["Type"] == "Enumeration");
        Some(Rule {
            values: values
                .map(|value| ["ValueName", "ValueDisplayName"].map(|key| spelling(&value[key])))
                .collect(),
            range: range.map(|key| entry[key].number()),
            is_read_only: entry["ReadOnly"].flag() == Some(true),
            is_password: entry["Type"] == "Password",
        })
    }

    /// The name that `Bios` gives seldom matches a listed one exactly, and a GB200 gives none.
    fn registry(&self) -> Option<Resource<'a>> {
        let (tree, named) = (
            self.machine.tree,
            self.bios_resource().ok()?.text("AttributeRegistry"),
        );
        let files = tree
            .listed(tree.get(&service(self.machine.root, "Registries")))
            .items;
        let exact = files
            .iter()
            .find(|file| Some(file.id()) == named.as_deref());
        let file = exact.or(files.iter().find(|file| {
            file.id()
                .to_lowercase()
                .starts_with("biosattributeregistry")
        }))?;
        let places = tree
            .complete(*file, &["Location"])
            .ok()?
            .get("Location")
            .items();
        let english = places.iter().find(|place| {
            place["Language"]
                .text()
                .is_some_and(|tag| tag.starts_with("en"))
        });
        let path = english.or(places.first())?["Uri"].text()?;
        // Supermicro's link leaves out the service root.
        let is_misplaced = tree.is_not_found(path) && !path.starts_with(ROOT);
        tree.get(&if is_misplaced {
            below(ROOT, path.trim_start_matches('/'))
        } else {
            path.into()
        })
        .ok()
    }

    /// Where a job that applies pending BIOS settings is made, on a BMC that needs one.
    pub fn job_queue(&self) -> Reading<Option<String>> {
        let Some((_, queue)) = self.vendor().writes.jobs else {
            return Ok(None);
        };
        Ok(Some(below(self.machine.manager.as_ref()?.path, queue)))
    }

    /// The BIOS job that has yet to end, if there is one.
    pub fn open_bios_job(&self) -> Reading<Option<String>> {
        Ok(self.bios_job()?.map(|job| id_of(job.path).into()))
    }

    /// A reboot before it is scheduled passes it by.
    pub fn is_bios_job_being_made(&self) -> Reading<bool> {
        Ok(self.bios_job()?.is_some_and(|job| {
            ["New", "Scheduling"]
                .iter()
                .any(|state| job["JobState"] == *state)
        }))
    }

    fn bios_job(&self) -> Reading<Option<Resource<'a>>> {
        const ENDED: &[&str] = &[
            "Completed",
            "CompletedWithErrors",
            "Failed",
            "RebootFailed",
            "RebootCompleted",
        ];
        let (tree, Some((list, _))) = (self.machine.tree, self.vendor().writes.jobs) else {
            return Ok(None);
        };
        let listed = tree.listed(tree.expanded(&below(self.machine.manager.as_ref()?.path, list)));
        let jobs = listed.flat_map(|job| tree.complete(job, &["JobType", "JobState"]).into());
        let is_open = |job: &&Resource<'_>| {
            job["JobType"] == "BIOSConfiguration"
                && !ENDED.iter().any(|state| job["JobState"] == *state)
        };
        Ok(jobs.whole()?.iter().find(is_open).copied())
    }
}

//! Finds the diagnostic dumps that a BMC offers, by its dialect's recipes, and reads the log
//! entries that hold them.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::consult::BmcControls;
use crate::facts::bmc::resource::{
    Resource, child_path, link, service_path, without_trailing_slash,
};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Name;
use crate::model::reading::{Listing, Reading};
use crate::model::text::{glob, sha256};
use crate::platform::dumps::{DumpFile, DumpRecipe, DumpService};

/// NVIDIA's `DebugTokenService` has the same action as a log of dumps, but it makes a request for
/// a token that unlocks debugging. No recipe may reach it.
const NOT_A_LOG: &str = "debugtoken";

/// One kind of dump that a BMC has, or may have.
pub struct FoundDump {
    pub recipe: DumpRecipe,
    /// How to get it, or why that cannot be told.
    pub source: Reading<DumpSource>,
}

/// How a dump is got.
#[derive(Clone, Debug)]
pub enum DumpSource {
    /// The BMC serves it at this link, with no write.
    Ready(String),
    /// The BMC must be told to make it.
    Made(DumpAction),
}

/// The write that makes a dump, and where to look for its result.
#[derive(Clone, Debug)]
pub struct DumpAction {
    /// The path of the service that has the action.
    pub service: String,
    /// The path to post to.
    pub target: String,
    pub body: Value,
    /// The path of the collection in which the dump will appear, if there is one.
    pub entries: Option<String>,
    pub file: DumpFile,
    /// The path of the BMC's jobs, if it keeps a job beside each task.
    pub jobs: Option<String>,
    /// False only if the service says that it never drops an entry.
    pub may_overwrite: bool,
}

impl DumpAction {
    /// The link to the file, if the dialect gives a fixed one.
    pub fn fixed_link(&self) -> Option<DumpLink> {
        let DumpFile::Below(rest) = &self.file else {
            return None;
        };
        Some(DumpLink::to(&child_path(&self.service, rest)))
    }
}

/// Where a finished dump can be downloaded.
#[derive(Clone, Debug, PartialEq)]
pub struct DumpLink {
    pub uri: String,
    /// How many bytes the BMC says that it has.
    pub size: Option<u64>,
}

impl DumpLink {
    /// A link to a file of unknown size.
    pub fn to(uri: &str) -> Self {
        Self {
            uri: uri.into(),
            size: None,
        }
    }

    /// The file of a log entry, if it has one.
    pub(super) fn of_entry(entry: &Value) -> Option<Self> {
        let size = entry["AdditionalDataSizeBytes"].number();
        Some(Self {
            uri: entry["AdditionalDataURI"].text()?.into(),
            size: size.map(|bytes| bytes as u64),
        })
    }
}

/// One dump that a BMC holds.
pub struct DumpEntry {
    /// Differs for every dump, even on a BMC that reuses one entry for them all, as Lenovo's does.
    pub fingerprint: String,
    pub link: DumpLink,
}

impl<'a> BmcControls<'a> {
    /// The dumps that the BMC offers, and those whose service cannot be read.
    pub fn dumps(&self) -> Vec<FoundDump> {
        let mut found: IndexMap<&Name, FoundDump> = IndexMap::new();
        for recipe in &self.dialect().dumps {
            let earlier = found.get(&recipe.name);
            if earlier.is_some_and(|earlier| earlier.source.is_ok()) {
                continue;
            }
            let Some(source) = self.dump_source(recipe).transpose() else {
                continue;
            };
            if earlier.is_none() || source.is_ok() {
                let dump = FoundDump {
                    recipe: recipe.clone(),
                    source,
                };
                found.insert(&recipe.name, dump);
            }
        }
        found.into_values().collect()
    }

    /// The finished dumps that the BMC holds of the kind that `action` makes, in its own order.
    pub fn dump_entries(&self, action: &DumpAction) -> Listing<DumpEntry> {
        let Some(path) = &action.entries else {
            return Listing::default();
        };
        let listed = self.machine.tree.members_at(path, &["AdditionalDataURI"]);
        let mut dumps = Listing {
            items: Vec::new(),
            gaps: listed.gaps,
        };
        for entry in listed.items {
            let kind = &entry["DiagnosticDataType"];
            let wanted_kind = &action.body["DiagnosticDataType"];
            let is_other_kind = kind.is_string() && wanted_kind.is_string() && kind != wanted_kind;
            if let Some(link) = DumpLink::of_entry(entry.body)
                && !is_other_kind
            {
                let path = without_trailing_slash(entry.path);
                let marks = json!([path, link.uri, link.size, entry["Created"]]);
                let mut fingerprint = sha256(marks.to_string().as_bytes());
                fingerprint.truncate(12);
                dumps.items.push(DumpEntry { fingerprint, link });
            }
        }
        dumps
    }

    /// The file of the log entry at `path`, if it has one yet.
    pub fn dump_in_entry(&self, path: &str) -> Reading<Option<DumpLink>> {
        Ok(DumpLink::of_entry(self.machine.tree.get(path)?.body))
    }

    /// None if the recipe does not fit this BMC.
    fn dump_source(&self, recipe: &DumpRecipe) -> Reading<Option<DumpSource>> {
        let services = self.dump_services(recipe)?;
        for &service in &services.items {
            if let DumpFile::Ready(pointer) = &recipe.file {
                let link = service.body.pointer(pointer).and_then(Lenient::text);
                return Ok(link.map(|link| DumpSource::Ready(link.into())));
            }
            if let Some(action) = self.dump_action(recipe, service) {
                return Ok(Some(DumpSource::Made(action)));
            }
        }
        services.whole()?;
        Ok(None)
    }

    /// The services that the recipe leads to.
    fn dump_services(&self, recipe: &DumpRecipe) -> Reading<Listing<Resource<'a>>> {
        let tree = self.machine.tree;
        let has_no_manager = tree.is_not_found(&service_path(self.machine.root, "Managers"));
        let owner = match recipe.owner.as_str() {
            "{manager}" if has_no_manager => None,
            "{manager}" => Some(self.machine.manager.clone()?),
            "{system}" => self.machine.system,
            path => self.get_if_served(path)?,
        };
        let mut services = Listing::default();
        let Some(owner) = owner else {
            return Ok(services);
        };

        let mut paths = Vec::new();
        match &recipe.service {
            DumpService::Link(pointer) => paths.extend(owner.body.pointer(pointer).and_then(link)),
            DumpService::Log(pattern) => {
                if let Some(collection) = tree.follow_if_served(owner, "LogServices") {
                    let logs = tree.listed(collection);
                    services.gaps = logs.gaps;
                    let fitting = logs.items.iter().filter(|log| glob(pattern, log.id()));
                    paths.extend(fitting.map(|log| log.path));
                }
            }
        }
        paths.retain(|path| !path.to_lowercase().contains(NOT_A_LOG));

        for path in paths {
            match self.get_if_served(path) {
                Ok(service) => services.items.extend(service),
                Err(unread) => services.gaps.push(unread),
            }
        }
        Ok(services)
    }

    fn get_if_served(&self, path: &str) -> Reading<Option<Resource<'a>>> {
        let tree = self.machine.tree;
        if tree.is_not_found(path) {
            return Ok(None);
        }
        tree.get(path).map(Some)
    }

    fn dump_action(&self, recipe: &DumpRecipe, service: Resource<'a>) -> Option<DumpAction> {
        let action = &service.get("Actions")[&recipe.action];
        let target = action["target"].text()?;
        let is_allowed = |(name, value): (&String, &Value)| self.allows(action, name, value);
        if service["ServiceEnabled"].flag() == Some(false)
            || target.to_lowercase().contains(NOT_A_LOG)
            || !recipe.body.iter().all(is_allowed)
        {
            return None;
        }
        let manager = self.machine.manager.as_ref().ok();
        let jobs = manager.zip(self.dialect().writes.jobs.as_ref());
        Some(DumpAction {
            service: service.path.into(),
            target: target.into(),
            body: recipe.body.clone().into(),
            entries: service.link(&recipe.entries).map(String::from),
            file: recipe.file.clone(),
            jobs: jobs.map(|(manager, jobs)| child_path(manager.path, &jobs.list)),
            may_overwrite: service["OverWritePolicy"] != "NeverOverWrites",
        })
    }

    /// Whether an action takes this value, or each of these values, for a parameter. One that lists
    /// no values is taken to.
    fn allows(&self, action: &'a Value, parameter: &str, value: &Value) -> bool {
        let mut allowed = action[format!("{parameter}@Redfish.AllowableValues")].items();
        if allowed.is_empty()
            && let Some(path) = action["@Redfish.ActionInfo"].text()
            && let Ok(info) = self.machine.tree.get(path)
        {
            let mut parameters = info.get("Parameters").items().iter();
            if let Some(listed) = parameters.find(|listed| listed["Name"] == parameter) {
                allowed = listed["AllowableValues"].items();
            }
        }
        let values = match value {
            Value::Array(values) => values.as_slice(),
            one => std::slice::from_ref(one),
        };
        allowed.is_empty() || values.iter().all(|value| allowed.contains(value))
    }
}

//! The inventory's `handover` key: the playbook that a node must have passed to be ready.
//!
//! The playbook is looked for only by the commands that need it, so that a missing file does not
//! stop a preflight or an emergency stop.

use std::path::{self, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::config::error::ConfigError;
use crate::config::playbook::{BUILT_IN_PREFIX, Playbook};
use crate::config::problem::Place;
use crate::config::source::{Source, is_yaml_path};
use crate::model::text::{did_you_mean, list};

/// What a node needs before `status` and `export` call it ready.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Handover")]
pub struct WrittenHandover {
    /// The playbook that each compute node must have passed: a name for `playbooks/NAME.yaml` or a
    /// built-in playbook, or a path relative to this file.
    #[schemars(with = "String")]
    requires: Spanned<String>,
}

/// A site's rule for hand-over.
#[derive(Debug)]
pub struct HandoverRule {
    /// The playbook's name or path, as the inventory gives it.
    pub requires: String,
    /// Where the inventory gives it.
    pub place: Place,
    location: serde_saphyr::Location,
    inventory: Source,
}

impl HandoverRule {
    pub(super) fn new(written: &WrittenHandover, inventory: &Source) -> Self {
        let location = written.requires.referenced;
        Self {
            requires: written.requires.value.trim().to_owned(),
            place: Place::in_yaml(&inventory.label, location),
            location,
            inventory: inventory.clone(),
        }
    }

    /// The text of the required playbook.
    pub fn playbook(&self) -> Result<Source, ConfigError> {
        if let Some(path) = self.file() {
            return Source::read(&path);
        }
        let built_in = self.built_in();
        built_in.ok_or_else(|| self.inventory.error(self.location, self.not_found()))
    }

    /// Why the playbook cannot be found, and what to do. None if it can.
    pub fn problem(&self) -> Option<String> {
        let is_found = self.file().is_some() || self.built_in().is_some();
        (!is_found).then(|| self.not_found())
    }

    /// What names the playbook in any working folder: its full path, or `built-in:NAME`.
    pub fn full_name(&self) -> String {
        match self.file() {
            Some(path) => path::absolute(&path).unwrap_or(path).display().to_string(),
            None => format!("{BUILT_IN_PREFIX}{}", self.built_in_name()),
        }
    }

    /// The shortest value of `--playbook` that gives this playbook in the working folder.
    pub fn argument(&self) -> String {
        let hash_of = |found: Result<Source, _>| found.ok().map(|source: Source| source.sha256);
        if hash_of(Playbook::find(&self.requires)) == hash_of(self.playbook()) {
            return self.requires.clone();
        }
        match self.file() {
            Some(path) => path.display().to_string(),
            None => self.full_name(),
        }
    }

    /// The site's own file. It is found from the inventory and never from the working folder, so
    /// that the rule is the same for everyone.
    fn file(&self) -> Option<PathBuf> {
        let mut candidates = Vec::new();
        if is_yaml_path(&self.requires) {
            candidates.push(PathBuf::from(&self.requires));
        } else {
            let beside = PathBuf::from(format!("playbooks/{}.yaml", self.requires));
            candidates.push(beside.clone());
            if self.is_in_inventories_folder() {
                candidates.push(Path::new("..").join(beside));
            }
        }
        // A file that this user may not look at is still the one, and reading it will say so.
        let mut paths = candidates.iter().map(|path| self.inventory.resolve(path));
        paths.find(|path| path.try_exists().unwrap_or(true))
    }

    /// Whether the site has the layout of `bringup init`, where `playbooks/` is a level up.
    fn is_in_inventories_folder(&self) -> bool {
        let folder = path::absolute(self.inventory.resolve(Path::new(".")));
        folder.is_ok_and(|folder| folder.ends_with("inventories"))
    }

    fn built_in_name(&self) -> &str {
        self.requires.trim_start_matches(BUILT_IN_PREFIX)
    }

    fn built_in(&self) -> Option<Source> {
        Playbook::built_in(self.built_in_name())
    }

    fn not_found(&self) -> String {
        let name = &self.requires;
        format!(
            "`handover.requires` names `{name}`, and there is no such playbook; give a file, the \
             name of one in playbooks/ beside the inventory, or one of: {}{}",
            list(Playbook::built_in_names()),
            did_you_mean(name, Playbook::built_in_names())
        )
    }
}

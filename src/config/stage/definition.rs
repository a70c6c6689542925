//! A stage of a playbook, and the settings that are in force for it on one platform.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_saphyr::Location;

use super::keys::{OnFailure, WrittenStage};
use super::test_name::Test;
use super::value::{ValueError, WrittenValue};
use crate::model::finding::cite;
use crate::model::name::Name;
use crate::model::text::did_you_mean;
use crate::platform::Lineages;

/// What reports call the survey of the nodes before the first stage. No stage may take this name.
pub const READY_STAGE: &str = "ready";

/// One step of a playbook: a test, with its settings.
#[derive(Clone, Debug)]
pub struct Stage {
    pub name: Name,
    pub test: Test,
    /// Where the stage begins in its file.
    pub location: Location,
    /// Where the name of its test is.
    pub test_location: Location,
    written: WrittenStage,
    /// For each platform that takes another's overrides, the name of that other.
    heirs: IndexMap<String, String>,
}

impl Stage {
    /// Checks what can be checked without knowing the test.
    ///
    /// `earlier` are the stages before this one. `platforms` are the names that it may override its
    /// keys for; None allows any.
    pub(in crate::config) fn new(
        written: WrittenStage,
        location: Location,
        earlier: &[Self],
        platforms: Option<&[&str]>,
    ) -> Result<Self, String> {
        let (Some(name), Some(test)) = (&written.shared.name, &written.test) else {
            return Err("give this stage a `name` and a `test`".into());
        };
        let name = Name::of_stage(name.clone())?;
        if name.as_str() == READY_STAGE || earlier.iter().any(|stage| stage.name == name) {
            return Err(format!(
                "the name `{name}` is taken; give this stage another"
            ));
        }
        for (platform, overrides) in &written.platforms {
            if let Some(known) = platforms
                && !known.contains(&platform.as_str())
            {
                let hint = did_you_mean(platform, known.iter().copied());
                return Err(format!("unknown platform `{platform}`{hint}"));
            }
            let is_another_stage = overrides.shared.name.is_some()
                || overrides.test.is_some()
                || !overrides.platforms.is_empty();
            if is_another_stage {
                return Err(format!(
                    "`{platform}` may not override `name`, `test` or `platforms`; \
                     add a stage instead"
                ));
            }
        }
        Ok(Self {
            name,
            test: Test::named(&test.value),
            location,
            test_location: test.referenced,
            written,
            heirs: IndexMap::new(),
        })
    }

    /// Gives each platform that has no overrides those of the nearest one that it counts as.
    pub(in crate::config) fn inherit(&mut self, lineages: &Lineages) {
        let is_named = |name: &String| self.written.platforms.contains_key(name);
        self.heirs.clear();
        for (name, ancestors) in lineages.iter().filter(|(name, _)| !is_named(name)) {
            if let Some(ancestor) = ancestors.iter().find(|ancestor| is_named(ancestor)) {
                self.heirs.insert(name.clone(), ancestor.clone());
            }
        }
    }

    /// The name under which the stage has a platform's overrides. `None` if it has none for it.
    pub fn entry_for(&self, platform: &str) -> Option<&str> {
        let own = self.written.platforms.get_key_value(platform);
        let name = own.map(|(name, _)| name).or(self.heirs.get(platform))?;
        Some(name)
    }

    /// The platforms for which the stage overrides its keys, by name or by inheritance.
    pub fn platforms(&self) -> impl Iterator<Item = &str> {
        let names = self.written.platforms.keys().chain(self.heirs.keys());
        names.map(String::as_str)
    }

    /// The settings in force on a platform: the stage's own, with the platform's overrides.
    pub fn settings(&self, platform: Option<&str>) -> StageSettings {
        let mut settings = StageSettings {
            is_skipped: false,
            on_failure: OnFailure::DropOut,
            source: None,
            is_provisional: false,
            own: IndexMap::new(),
            key_locations: IndexMap::new(),
            limits: IndexMap::new(),
            location: self.location,
        };
        settings.apply(&self.written);
        let entry = platform.and_then(|name| self.entry_for(name));
        if let Some(overrides) = entry.and_then(|name| self.written.platforms.get(name)) {
            settings.apply(overrides);
        }
        settings
    }
}

/// A stage's settings on one platform.
#[derive(Clone, Debug)]
pub struct StageSettings {
    /// Whether the stage is left out.
    pub is_skipped: bool,
    pub on_failure: OnFailure,
    /// Where the limits come from.
    pub source: Option<String>,
    /// Whether the limits are unpublished ones.
    pub is_provisional: bool,
    own: IndexMap<String, WrittenValue>,
    key_locations: IndexMap<String, Location>,
    limits: IndexMap<String, WrittenValue>,
    location: Location,
}

impl StageSettings {
    /// Lays the keys that `written` gives over the current ones.
    fn apply(&mut self, written: &WrittenStage) {
        // A platform's own limit does not come from the stage's source.
        if !written.limits.is_empty() {
            self.source = None;
            self.is_provisional = false;
        }
        let shared = &written.shared;
        if let Some(skip) = shared.skip {
            self.is_skipped = skip.0;
        }
        if let Some(on_failure) = shared.on_failure {
            self.on_failure = on_failure;
        }
        if let Some(source) = &shared.source {
            self.source = Some(source.clone());
        }
        if let Some(provisional) = shared.provisional {
            self.is_provisional = provisional.0;
        }
        self.own.extend(written.own.clone());
        self.key_locations.extend(written.key_locations.clone());
        self.limits.extend(written.limits.clone());
    }

    /// Reads the test's own keys, and `limits`, as the fields of the test's settings type.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ValueError> {
        let mut fields = self.own.clone();
        if !self.limits.is_empty() {
            fields.insert(
                "limits".into(),
                WrittenValue::map(self.limits.clone(), self.location),
            );
        }
        T::deserialize(&WrittenValue::map(fields, self.location))
    }

    /// The keys that are given for the test itself, each with its place.
    pub fn own_keys(&self) -> impl Iterator<Item = (&str, Location)> {
        self.key_locations
            .iter()
            .map(|(key, location)| (key.as_str(), *location))
    }

    /// The names of the limits that are given, each with the place of its value.
    pub fn limit_names(&self) -> impl Iterator<Item = (&str, Location)> {
        self.limits
            .iter()
            .map(|(name, limit)| (name.as_str(), limit.location))
    }

    /// The text of one of the test's own keys.
    pub fn key_text(&self, name: &str) -> Option<&str> {
        self.own.get(name)?.text()
    }

    /// A limit as it was written, such as `>= 460 GB/s`.
    pub fn limit_text(&self, name: &str) -> Option<&str> {
        Some(self.limits.get(name)?.text()?.trim())
    }

    /// Where the limits come from, as a finding or a plan shows it.
    pub fn citation(&self) -> Option<String> {
        cite(self.source.as_deref(), self.is_provisional)
    }
}

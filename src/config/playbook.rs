//! A playbook: the stages of an acceptance run, and how programs are started on the nodes.
//!
//! This module reads what is the same for every test. Which tests exist, and which keys and
//! programs each has, is known in `acceptance/`, whose `load_playbook` checks the rest.

mod checklist;

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_saphyr::Spanned;

use self::checklist::WrittenItem;
use super::error::ConfigError;
use super::source::Source;
use super::stage::WrittenStage;
pub use super::stage::{Stage, Test};
use super::toolkit::{Toolkit, WrittenToolkit};
use super::yaml::{self, Optional, not_blank};
use crate::model::checklist::ChecklistItem;
use crate::model::text::list;
use crate::model::units::Seconds;
use crate::platform::Lineages;

/// The playbooks that are built into the binary.
pub static PLAYBOOKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/playbooks");

/// The playbook that `accept` runs unless it is given another.
pub const DEFAULT_PLAYBOOK: &str = "pilot";

/// Put before a name, it gives the built-in playbook even where `playbooks/` has one of that name.
pub const BUILT_IN_PREFIX: &str = "built-in:";

const SHORTEST_HEARTBEAT: Seconds = Seconds(5.0);
/// The longest that a node may go on without hearing from bringup. It is also the default.
const LONGEST_HEARTBEAT: Seconds = Seconds(300.0);

/// Which launcher starts a test that spans nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LauncherChoice {
    /// srun where Slurm shows every node idle, and otherwise mpirun.
    #[default]
    Auto,
    Mpirun,
    Srun,
}

// `S` is the type of a stage. The loader reads `WrittenStage`. The JSON Schema is made with a type
// from `acceptance/`, which knows every test's keys.
/// A playbook file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(bound = "S: JsonSchema")]
pub(super) struct File<S> {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    tools: IndexMap<String, Spanned<String>>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    container: Vec<Spanned<String>>,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<WrittenToolkit>")]
    toolkit: Option<Spanned<WrittenToolkit>>,
    #[serde(default)]
    launcher: LauncherChoice,
    #[serde(default)]
    launcher_arguments: Optional<Vec<String>>,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    env: IndexMap<String, Spanned<String>>,
    #[serde(default)]
    #[schemars(with = "Optional<Seconds>")]
    heartbeat: Optional<Spanned<Seconds>>,
    #[schemars(with = "Vec<S>")]
    stages: Vec<Spanned<S>>,
    #[serde(default)]
    #[schemars(with = "Vec<WrittenItem>")]
    checklist: Vec<Spanned<WrittenItem>>,
}

/// The stages of an acceptance run, with the settings that they all share.
#[derive(Clone, Debug)]
pub struct Playbook {
    /// The text that it was read from.
    pub source: Source,
    /// The path of each program that is not on the nodes' `PATH`.
    pub tools: IndexMap<String, Spanned<String>>,
    /// Words put before each GPU program, to run it in a container.
    pub container: Vec<String>,
    /// The file that holds the test programs: the playbook's own, or else the inventory's.
    pub toolkit: Option<Toolkit>,
    pub launcher: LauncherChoice,
    /// Replaces bringup's own tuning of the launcher.
    pub launcher_arguments: Option<Vec<String>>,
    /// Variables for every command and every rank.
    pub env: IndexMap<String, String>,
    /// How long a node goes on without hearing from bringup.
    pub heartbeat: Seconds,
    pub stages: Vec<Stage>,
    /// What a person must confirm on each rack, because it cannot be measured.
    pub checklist: Vec<ChecklistItem>,
    /// Which platforms take the settings of which others, in a stage that does not name them.
    lineages: Lineages,
}

impl Playbook {
    /// The same playbook, in which a platform that a stage does not name has the settings of the
    /// nearest one that it counts as.
    pub fn with_lineages(mut self, lineages: Lineages) -> Self {
        for stage in &mut self.stages {
            stage.inherit(&lineages);
        }
        self.lineages = lineages;
        self
    }

    /// The same playbook with the inventory's toolkit, unless it has a toolkit or a container of
    /// its own, or runs no program.
    pub fn or_toolkit(mut self, of_inventory: Option<&Toolkit>) -> Self {
        let mut tests = self.stages.iter().map(|stage| &stage.test);
        let runs_programs = tests.any(|test| !matches!(test, Test::Preflight | Test::Reboot));
        if runs_programs && self.toolkit.is_none() && self.container.is_empty() {
            self.toolkit = of_inventory.cloned();
        }
        self
    }

    /// Whether any stage acts on the nodes. A playbook of preflights only reads them.
    pub fn tests_nodes(&self) -> bool {
        self.stages
            .iter()
            .any(|stage| stage.test != Test::Preflight)
    }

    /// Whether any stage judges PDUs and CDUs. The other stages only watch for leaks and flow.
    pub fn judges_equipment(&self) -> bool {
        let mut tests = self.stages.iter().map(|stage| &stage.test);
        tests.any(|test| *test == Test::Preflight || test.is_soak())
    }

    /// The path that the playbook gives for a program, if it gives one.
    pub fn tool_path(&self, program: &str) -> Option<&str> {
        self.tools.get(program).map(|path| path.value.as_str())
    }

    /// Finds a playbook by path or by name. A name is `playbooks/NAME.yaml`, or else a built-in
    /// one.
    pub fn find(wanted: &str) -> Result<Source, ConfigError> {
        if wanted.contains('/') || wanted.ends_with(".yaml") || wanted.ends_with(".yml") {
            return Source::read(Path::new(wanted));
        }
        let path = PathBuf::from(format!("playbooks/{wanted}.yaml"));
        if path.exists() {
            return Source::read(&path);
        }
        if let Some(source) = Self::built_in(wanted.trim_start_matches(BUILT_IN_PREFIX)) {
            return Ok(source);
        }
        let message = format!(
            "there is no such playbook; give a file, or one of: {}",
            list(Self::built_in_names())
        );
        Err(ConfigError::new(path.display(), message))
    }

    /// The text of the built-in playbook with this name.
    pub fn built_in(name: &str) -> Option<Source> {
        let text = PLAYBOOKS
            .get_file(format!("{name}.yaml"))?
            .contents_utf8()?;
        Some(Source::from_text(format!("built-in {name}"), text))
    }

    /// The names of the built-in playbooks.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        let files = PLAYBOOKS.files();
        files.filter_map(|file| file.path().file_stem()?.to_str())
    }

    /// Reads what all tests share. A user's file must go through `acceptance::load_playbook`
    /// instead, which also checks each test's own keys.
    ///
    /// `platforms` are the names that a stage may override its keys for. None allows any.
    pub fn parse_shared_keys(
        source: Source,
        platforms: Option<&[&str]>,
    ) -> Result<Self, ConfigError> {
        let file: File<WrittenStage> = yaml::read(&source)?;
        let mut stages = Vec::new();
        for written in file.stages {
            let location = written.referenced;
            let stage = Stage::new(written.value, location, &stages, platforms)
                .map_err(|why| source.error(location, why))?;
            stages.push(stage);
        }
        check_container(&source, &file.container)?;
        let mut toolkit = None;
        if let Some(written) = &file.toolkit {
            if !file.container.is_empty() {
                let message = "the programs come from `toolkit` or from `container`; remove one";
                return Err(source.error(written.referenced, message));
            }
            toolkit = Some(Toolkit::read(&source, written)?);
        }
        if stages.is_empty() {
            return Err(ConfigError::new(
                &source.label,
                "has no stage; add one under `stages`",
            ));
        }
        Ok(Self {
            tools: file.tools,
            container: file.container.into_iter().map(|word| word.value).collect(),
            toolkit,
            launcher: file.launcher,
            launcher_arguments: Option::clone(&file.launcher_arguments),
            env: read_env(&source, file.env)?,
            heartbeat: read_heartbeat(&source, file.heartbeat.as_ref())?,
            stages,
            checklist: checklist::read(&source, file.checklist)?,
            lineages: Lineages::new(),
            source,
        })
    }
}

/// Refuses `docker run` and `podman run` without `--init`.
///
/// A container's first process ignores SIGTERM, and the supervisor cannot kill it, because it is
/// not the supervisor's child.
fn check_container(source: &Source, words: &[Spanned<String>]) -> Result<(), ConfigError> {
    let find = |wanted: &str| {
        words
            .iter()
            .find(|word| word.value.rsplit('/').next() == Some(wanted))
    };
    let is_docker_like = find("docker").is_some() || find("podman").is_some();
    if let Some(run) = find("run")
        && is_docker_like
        && find("--init").is_none()
    {
        let message = "the load in this container could not be stopped; add --init";
        return Err(source.error(run.referenced, message));
    }
    Ok(())
}

fn read_env(
    source: &Source,
    written: IndexMap<String, Spanned<String>>,
) -> Result<IndexMap<String, String>, ConfigError> {
    let mut env = IndexMap::new();
    for (name, value) in written {
        if !is_variable_name(&name) {
            let message = format!("`{name}` cannot name a variable; use letters, digits and `_`");
            return Err(source.error(value.referenced, message));
        }
        env.insert(name, value.value);
    }
    Ok(env)
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn read_heartbeat(
    source: &Source,
    written: Option<&Spanned<Seconds>>,
) -> Result<Seconds, ConfigError> {
    let Some(heartbeat) = written else {
        return Ok(LONGEST_HEARTBEAT);
    };
    if !(SHORTEST_HEARTBEAT..=LONGEST_HEARTBEAT).contains(&heartbeat.value) {
        return Err(source.error(heartbeat.referenced, "give a heartbeat from 5s to 5m"));
    }
    Ok(heartbeat.value)
}

/// A playbook as a run saves it. Its stages are kept only as text, so an old run can be opened for
/// as long as old playbooks can be read.
#[derive(Serialize, Deserialize)]
struct SavedPlaybook {
    label: String,
    text: String,
    #[serde(default, skip_serializing_if = "Lineages::is_empty")]
    lineages: Lineages,
    /// It may have come from the inventory, and its paths are relative to a file that is not saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    toolkit: Option<Toolkit>,
}

impl Serialize for Playbook {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let saved = SavedPlaybook {
            label: self.source.label.clone(),
            text: self.source.text.clone(),
            lineages: self.lineages.clone(),
            toolkit: self.toolkit.clone(),
        };
        saved.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Playbook {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let saved = SavedPlaybook::deserialize(input)?;
        let source = Source::from_text(saved.label, saved.text);
        let mut playbook = Self::parse_shared_keys(source, None).map_err(de::Error::custom)?;
        playbook.toolkit = saved.toolkit;
        Ok(playbook.with_lineages(saved.lineages))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::round_trip::{any_text, assert_round_trip};

    const EVERY_KEY: &str = "
schema: 1
tools: {fio: /opt/fio}
container: [apptainer, exec, tools.sif]
launcher: srun
launcher_arguments: [--mpi=pmi2]
env: {A: b}
heartbeat: 30s
checklist: [{id: ups, text: The UPS lasts}]
stages:
  - {name: s, test: dcgm, skip: no, on_failure: stop, source: us, provisional: yes, level: 1}
";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_saved_playbook_can_be_read_back(label in any_text()) {
            let source = Source::from_text(label, EVERY_KEY);
            let playbook = Playbook::parse_shared_keys(source, None).unwrap();
            let lineages = Lineages::from([("mine".into(), vec!["dgx-h100".into()])]);
            assert_round_trip(&playbook.with_lineages(lineages));
        }

        #[test]
        fn a_saved_toolkit_keeps_the_path_that_it_had(folder in any_text()) {
            let file = format!("{{file: tools, sha256: {}, kind: enroot}}", "a".repeat(64));
            let toolkit = format!("toolkit: {{folder: /raid, x86-64: {file}, arm64: {file}}}");
            let text = EVERY_KEY.replace("container: [apptainer, exec, tools.sif]", &toolkit);
            let mut source = Source::from_text("own", text);
            source.folder = Some(folder.into());
            let playbook = Playbook::parse_shared_keys(source, None).unwrap();
            let read: Playbook = serde_json::from_value(serde_json::json!(playbook)).unwrap();
            prop_assert!(read.toolkit.is_some());
            prop_assert_eq!(read.toolkit, playbook.toolkit);
        }
    }
}

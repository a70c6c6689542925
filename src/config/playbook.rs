//! A playbook: the stages of an acceptance run, and their limits.

use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_saphyr::Spanned;

use super::ConfigError;
use super::source::Source;
use super::stage::Settings;
use super::yaml::{self, Optional};
use crate::model::name::Name;
use crate::model::text::{did_you_mean, list};
use crate::model::units::Seconds;

pub static PLAYBOOKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/playbooks");

/// The longest that a node goes on without hearing from bringup.
const HEARTBEAT: Seconds = Seconds(300.0);
pub const TOOLS: &[&str] = &[
    "all_reduce_perf",
    "mpirun",
    "srun",
    "ib_write_bw",
    "ib_write_lat",
    "dcgmi",
    "fio",
    "gpu_burn",
    "dcgmproftester",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    Preflight,
    Dcgm,
    Nccl,
    Rdma,
    StorageRead,
    ThermalSoak,
    Reboot,
    Command,
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Launcher {
    /// srun where Slurm shows every node idle, and otherwise mpirun.
    #[default]
    Auto,
    Mpirun,
    Srun,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    tools: IndexMap<String, Spanned<String>>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    container: Vec<Spanned<String>>,
    #[serde(default)]
    launcher: Launcher,
    #[serde(default)]
    launcher_arguments: Optional<Vec<String>>,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    env: IndexMap<String, Spanned<String>>,
    #[serde(default)]
    #[schemars(with = "Optional<Seconds>")]
    heartbeat: Optional<Spanned<Seconds>>,
    #[schemars(with = "Vec<Settings>")]
    stages: Vec<Spanned<Settings>>,
}

#[derive(Debug)]
pub struct Playbook {
    pub source: Source,
    /// Where a tool is, if not on the PATH.
    pub tools: IndexMap<String, String>,
    /// Words put before each GPU program.
    pub container: Vec<String>,
    pub launcher: Launcher,
    /// In place of our own tuning of the launcher.
    pub launcher_arguments: Option<Vec<String>>,
    pub env: IndexMap<String, String>,
    pub heartbeat: Seconds,
    pub stages: Vec<Stage>,
}

#[derive(Debug)]
pub struct Stage {
    pub name: Name,
    pub test: Test,
    settings: Settings,
}

impl Stage {
    pub fn settings(&self, platform: Option<&str>) -> Settings {
        let own = platform.and_then(|name| self.settings.platforms.get(name));
        own.map_or_else(|| self.settings.clone(), |own| own.over(&self.settings))
    }
}

impl Playbook {
    /// Whether it runs anything on the nodes, and does not only read them.
    pub fn tests_nodes(&self) -> bool {
        self.stages
            .iter()
            .any(|stage| stage.test != Test::Preflight)
    }

    /// A file, or a name: `playbooks/NAME.yaml` here, or else the built-in one.
    pub fn find(wanted: &str) -> Result<Source, ConfigError> {
        let is_path = wanted.contains('/') || wanted.ends_with(".yaml") || wanted.ends_with(".yml");
        let path = if is_path {
            wanted.into()
        } else {
            PathBuf::from(format!("playbooks/{wanted}.yaml"))
        };
        if is_path || path.exists() {
            return Source::read(&path);
        }
        let text = PLAYBOOKS
            .get_file(format!("{wanted}.yaml"))
            .and_then(|file| file.contents_utf8())
            .ok_or_else(|| {
                let names = list(
                    PLAYBOOKS
                        .files()
                        .filter_map(|file| Path::file_stem(file.path())?.to_str()),
                );
                ConfigError::new(
                    path.display(),
                    format!("there is no such playbook; give a file, or one of: {names}"),
                )
            })?;
        Ok(Source::of(format!("built-in {wanted}"), text))
    }

    /// `platforms` are the names that a stage may override its keys for. None allows any.
    pub fn parse(source: Source, platforms: Option<&[&str]>) -> Result<Self, ConfigError> {
        let file: File = yaml::read(&source)?;
        let mut stages: Vec<Stage> = Vec::new();
        for Spanned {
            value: settings,
            referenced,
            ..
        } in file.stages
        {
            let stage =
                stage(settings, &stages, platforms).map_err(|why| source.error(referenced, why))?;
            stages.push(stage);
        }
        // A container's first process ignores SIGTERM, and is not the supervisor's to kill.
        let word = |wanted: &str| {
            file.container
                .iter()
                .find(|own| own.value.rsplit('/').next() == Some(wanted))
        };
        if let (Some(_), Some(run), None) = (
            word("docker").or(word("podman")),
            word("run"),
            word("--init"),
        ) {
            return Err(source.error(
                run.referenced,
                "the load in this container could not be stopped; add --init",
            ));
        }
        if stages.is_empty() {
            return Err(ConfigError::new(
                &source.label,
                "has no stage; add one under `stages`",
            ));
        }
        if let Some((name, path)) = file
            .tools
            .iter()
            .find(|(name, _)| !TOOLS.contains(&name.as_str()))
        {
            return Err(source.error(
                path.referenced,
                format!("bringup runs no `{name}`; use one of: {}", list(TOOLS)),
            ));
        }
        let is_variable = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some((name, value)) = file.env.iter().find(|(name, _)| !is_variable(name)) {
            return Err(source.error(
                value.referenced,
                format!("`{name}` cannot name a variable; use letters, digits and `_`"),
            ));
        }
        if let Some(beat) = file
            .heartbeat
            .as_ref()
            .filter(|beat| !(Seconds(5.0)..=HEARTBEAT).contains(&beat.value))
        {
            return Err(source.error(beat.referenced, "give a heartbeat from 5s to 5m"));
        }
        let plain = |map: IndexMap<String, Spanned<String>>| {
            map.into_iter()
                .map(|(key, text)| (key, text.value))
                .collect()
        };
        Ok(Self {
            tools: plain(file.tools),
            container: file.container.into_iter().map(|word| word.value).collect(),
            launcher: file.launcher,
            launcher_arguments: (*file.launcher_arguments).clone(),
            env: plain(file.env),
            heartbeat: file.heartbeat.as_ref().map_or(HEARTBEAT, |beat| beat.value),
            stages,
            source,
        })
    }
}

fn stage(
    settings: Settings,
    earlier: &[Stage],
    platforms: Option<&[&str]>,
) -> Result<Stage, String> {
    let (name, test) = settings
        .name
        .clone()
        .zip(settings.test)
        .ok_or("give this stage a `name` and a `test`")?;
    let name = Name::of_stage(name)?;
    if earlier.iter().any(|stage| stage.name == name) || name.as_str() == "ready" {
        return Err(format!(
            "the name `{name}` is taken; give this stage another"
        ));
    }
    settings.validate(test)?;
    for (platform, own) in &settings.platforms {
        if let Some(known) = platforms.filter(|known| !known.contains(&platform.as_str())) {
            return Err(format!(
                "unknown platform `{platform}`{}",
                did_you_mean(platform, known.iter().copied())
            ));
        }
        if own.name.is_some() || own.test.is_some() || !own.platforms.is_empty() {
            return Err(format!(
                "`{platform}` may not override `name`, `test` or `platforms`; add a stage instead"
            ));
        }
        own.over(&settings).validate(test)?;
    }
    Ok(Stage {
        name,
        test,
        settings,
    })
}

/// A run saves the text, so it opens as long as playbooks do.
impl Serialize for Playbook {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"label": self.source.label, "text": self.source.text}).serialize(output)
    }
}

impl<'de> Deserialize<'de> for Playbook {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Saved {
            label: String,
            text: String,
        }
        let Saved { label, text } = Saved::deserialize(input)?;
        Self::parse(Source::of(label, text), None).map_err(de::Error::custom)
    }
}

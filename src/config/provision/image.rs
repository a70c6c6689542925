//! The `images` folder: definitions and templates, each the site's own or else the built-in one.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Arch;
use super::word::{Line, Package, Word};
use crate::config::inventory::Inventory;
use crate::config::source::{Source, expand_home};
use crate::config::yaml::Optional;
use crate::config::{ConfigError, yaml};
use crate::model::name::Name;
use crate::model::text::list;

pub static IMAGES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/images");

/// Deeper than any file of a host, and an end to a link that leads to its own folder.
const DEEPEST: usize = 16;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    pub installer: Installer,
    /// Of a golden image.
    #[serde(default)]
    pub suite: Optional<Word>,
    #[serde(default)]
    pub components: Vec<Word>,
    #[serde(default)]
    pub packages: Vec<Package>,
    /// These three are installed at the baseline's versions.
    #[serde(default)]
    pub driver: Vec<Package>,
    #[serde(default)]
    pub fabric_manager: Vec<Package>,
    #[serde(default)]
    pub imex: Vec<Package>,
    #[serde(default)]
    pub services: Vec<Word>,
    /// Drivers that a golden image's installer needs, beside the usual.
    #[serde(default)]
    pub modules: Vec<Word>,
    pub architectures: IndexMap<Arch, Build>,
}

/// What differs by architecture.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// Its flavour for apt, and its package for dnf.
    pub kernel: Package,
    #[serde(default)]
    pub mirror: Optional<Word>,
    #[serde(default)]
    pub repositories: Vec<Line>,
    #[serde(default)]
    pub packages: Vec<Package>,
    #[serde(default)]
    pub cmdline: Vec<Word>,
    /// For the installer's boot alone.
    #[serde(default)]
    pub installer_cmdline: Vec<Word>,
    #[serde(default)]
    media: Optional<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Installer {
    Golden,
    Autoinstall,
    Kickstart,
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug)]
pub struct Image {
    pub name: Name,
    pub label: String,
    pub definition: Definition,
    folder: PathBuf,
}

impl Image {
    pub fn build(&self, arch: Arch) -> Result<&Build, String> {
        let builds = &self.definition.architectures;
        let only = || {
            format!(
                "{} is for {}, and not {arch}; add it to `architectures`",
                self.label,
                list(builds.keys())
            )
        };
        builds.get(&arch).ok_or_else(only)
    }

    /// The folder of the files that nodes download.
    pub fn media(&self, arch: Arch) -> PathBuf {
        let written = self
            .definition
            .architectures
            .get(&arch)
            .and_then(|build| build.media.as_deref());
        self.folder
            .join(written.map_or_else(|| format!("media/{}-{arch}", self.name).into(), expand_home))
    }
}

pub struct Images {
    /// It need not exist.
    pub folder: PathBuf,
    /// Where the inventory's paths start.
    pub start: PathBuf,
}

impl Images {
    /// It is beside the inventory or, as `bringup init` leaves it, beside `inventories`.
    pub fn of(inventory: &Inventory) -> Self {
        let start = inventory
            .path
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let above = start
            .parent()
            .filter(|_| start.ends_with("inventories") && !start.join("images").exists());
        Self {
            folder: above.unwrap_or(start).join("images"),
            start: start.into(),
        }
    }

    /// By its name, or by its path from the inventory.
    pub fn image(&self, written: &str) -> Result<Image, ConfigError> {
        let is_path =
            written.contains('/') || written.ends_with(".yaml") || written.ends_with(".yml");
        let file = format!("{written}.yaml");
        let path = if is_path {
            self.start.join(expand_home(written.as_ref()))
        } else {
            self.folder.join(&file)
        };
        let built_in = IMAGES.get_file(&file).and_then(|file| file.contents_utf8());
        let source = match built_in {
            _ if is_path || path.exists() => Source::read(&path)?,
            Some(text) => Source::of(format!("built-in images/{file}"), text),
            None => {
                let names = list(
                    IMAGES
                        .files()
                        .filter_map(|file| file.path().file_stem()?.to_str()),
                );
                let message = format!("there is no such image; write it, or use one of: {names}");
                return Err(ConfigError::new(path.display(), message));
            }
        };
        let (definition, refusal) = (Definition::parse(&source)?, |why| {
            ConfigError::new(&source.label, why)
        });
        let name = path
            .file_stem()
            .iter()
            .map(|stem| stem.to_string_lossy())
            .collect::<String>();
        let folder = path.parent().unwrap_or(&self.folder).into();
        Ok(Image {
            name: name.try_into().map_err(refusal)?,
            label: source.label.clone(),
            definition,
            folder,
        })
    }

    /// The files below `part` of the folder, by their paths from there.
    pub fn files(&self, part: &str) -> Result<BTreeMap<String, Source>, ConfigError> {
        let mut files = BTreeMap::new();
        let mut entries: Vec<&DirEntry<'_>> = IMAGES
            .get_dir(part)
            .iter()
            .flat_map(|dir| dir.entries())
            .collect();
        while let Some(entry) = entries.pop() {
            entries.extend(entry.children());
            let (path, text) = (
                entry.path(),
                entry.as_file().and_then(|file| file.contents_utf8()),
            );
            let source =
                text.map(|text| Source::of(format!("built-in images/{}", path.display()), text));
            files.extend(
                path.strip_prefix(part)
                    .ok()
                    .map(|name| name.display().to_string())
                    .zip(source),
            );
        }
        gather(&self.folder.join(part), "", &mut files)?;
        Ok(files)
    }
}

fn gather(
    folder: &Path,
    above: &str,
    files: &mut BTreeMap<String, Source>,
) -> Result<(), ConfigError> {
    let unreadable = |error| ConfigError::new(folder.display(), format!("cannot be read: {error}"));
    if !folder.exists() {
        return Ok(());
    }
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (name, path) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        );
        let is_an_editors = name.starts_with(['.', '#']) && path.is_file() || name.ends_with('~');
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
        match path.is_dir() {
            _ if is_an_editors => {}
            _ if !is_plain || above.matches('/').count() > DEEPEST => {
                return Err(ConfigError::new(
                    path.display(),
                    "give it a short path of letters, digits and `._-@`",
                ));
            }
            true => gather(&path, &format!("{above}{name}/"), files)?,
            false => _ = files.insert(format!("{above}{name}"), Source::read(&path)?),
        }
    }
    Ok(())
}

impl Definition {
    pub fn parse(source: &Source) -> Result<Self, ConfigError> {
        let definition: Self = yaml::read(source)?;
        definition
            .check()
            .map_err(|why| ConfigError::new(&source.label, why))?;
        Ok(definition)
    }

    fn check(&self) -> Result<(), String> {
        let builds = || self.architectures.values();
        let is_a_url = |line: &Line| Word::try_from(line.to_string()).is_ok();
        let fault = match self.installer {
            _ if self.architectures.is_empty() => "`architectures` is empty; add x86-64 or arm64",
            Installer::Golden if self.suite.is_none() => {
                "a golden image needs a `suite`, such as noble; add it"
            }
            Installer::Kickstart if builds().any(|build| build.mirror.is_none()) => {
                "kickstart installs from a `mirror`; give each architecture the URL of its install tree"
            }
            Installer::Kickstart
                if !builds().flat_map(|build| &build.repositories).all(is_a_url) =>
            {
                "for kickstart, each of `repositories` is a URL; correct it"
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }
}

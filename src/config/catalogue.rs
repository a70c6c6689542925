//! The catalogue: the site's firmware packages, what each carries, and how it is installed.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::ConfigError;
use super::source::{EXAMPLES, Source};
use super::yaml::{self, Optional, Switch, Whole};
use crate::model::name::Name;
use crate::model::text::glob;
use crate::model::units::Seconds;

/// A GB200 bundle takes about ten minutes, and none that we know of takes twice that.
const USUAL_FLASH: Seconds = Seconds(20.0 * 60.0);

#[derive(Debug, Default)]
pub struct Catalogue {
    pub label: String,
    /// Its files are not firmware, and go to the simulator alone.
    pub is_example: bool,
    pub packages: Vec<Package>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: Name,
    #[serde(default)]
    file: Optional<PathBuf>,
    #[serde(default)]
    sha256: Optional<String>,
    /// Globs for the machine's model, as its BMC gives it.
    pub models: Vec<String>,
    /// The board ids (PSIDs) of the adapters that it is for.
    #[serde(default)]
    pub boards: Vec<String>,
    /// From a glob for a part to the version that the part then reports.
    pub versions: IndexMap<String, String>,
    #[serde(default)]
    order: Whole<u32>,
    #[serde(default)]
    pub via: Method,
    pub activation: Activation,
    /// The packages of one set must all be installed, across a rack, or none.
    #[serde(default)]
    pub set: Optional<Name>,
    #[serde(default)]
    irreversible: Optional<Switch>,
    #[serde(default)]
    takes: Optional<Seconds>,
    #[serde(default)]
    pub targets: Optional<Vec<String>>,
    #[serde(default)]
    pub parameters: Map<String, Value>,
    #[serde(default)]
    pub oem_parameters: Optional<Map<String, Value>>,
    #[serde(default)]
    pub url: Optional<String>,
    #[serde(default)]
    pub run: Optional<String>,
    #[serde(default)]
    pub instructions: Optional<String>,
    /// None for a manual step.
    #[serde(skip)]
    pub image: Option<Image>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The best of the next three that the BMC offers.
    #[default]
    Redfish,
    Multipart,
    Push,
    SimpleUpdate,
    Flint,
    Ssh,
    Manual,
}

/// What makes a staged package run. From `Reboot` on, each does the work of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    /// It runs at once, or restarts whatever it must by itself.
    None,
    BmcReset,
    Reboot,
    PowerCycle,
    AcCycle,
}

/// A package's file.
#[derive(Clone, Debug)]
pub struct Image {
    /// Safe in a header, a URL and a shell.
    pub name: String,
    pub sha256: String,
    pub path: PathBuf,
    built_in: Option<&'static [u8]>,
    /// None if the file is not there.
    pub size: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    #[serde(default)]
    example: Optional<Switch>,
    #[schemars(with = "Vec<Package>")]
    packages: Vec<Spanned<Package>>,
}

/// Where a catalogue is kept.
#[derive(Clone, Debug)]
pub enum Place {
    File(PathBuf),
    BuiltIn(PathBuf),
}

impl Catalogue {
    pub fn load(place: &Place) -> Result<Self, ConfigError> {
        let source = match place {
            Place::File(path) => Source::read(path)?,
            Place::BuiltIn(path) => Source::built_in(&path.to_string_lossy()).ok_or_else(|| {
                ConfigError::new(path.display(), "is not built in; give --catalogue FILE")
            })?,
        };
        Self::parse(source, place)
    }

    pub fn parse(source: Source, place: &Place) -> Result<Self, ConfigError> {
        let written: Written = yaml::read(&source)?;
        let mut packages: Vec<Package> = Vec::new();
        for Spanned {
            value: mut package,
            referenced,
            ..
        } in written.packages
        {
            let is_taken = packages.iter().any(|earlier| earlier.name == package.name);
            if let Some(mistake) = package
                .mistake()
                .or(is_taken.then_some("this name is taken; choose another"))
            {
                return Err(source.error(referenced, format!("{}: {mistake}", package.name)));
            }
            let named = package.file.as_deref().zip(package.sha256.as_deref());
            package.image = named.map(|(file, sha256)| Image::find(file, sha256, place, &source));
            packages.push(package);
        }
        Ok(Self {
            label: source.label,
            is_example: written.example.is_some_and(|is| is.0),
            packages,
        })
    }

    pub fn package(&self, name: &Name) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == *name)
    }
}

impl Package {
    pub fn order(&self) -> u32 {
        self.order.unwrap_or(1)
    }

    /// The device refuses older firmware once it has run this.
    pub fn is_irreversible(&self) -> bool {
        self.irreversible.is_some_and(|is| is.0)
    }

    /// How long to leave a device alone when nothing tells us that the flash has ended.
    pub fn takes(&self) -> Seconds {
        self.takes.unwrap_or(USUAL_FLASH)
    }

    pub fn fits(&self, model: &str) -> bool {
        self.models.iter().any(|pattern| glob(pattern, model))
    }

    pub fn is_over_ssh(&self) -> bool {
        matches!(self.via, Method::Flint | Method::Ssh)
    }

    fn mistake(&self) -> Option<&'static str> {
        let is_manual = self.via == Method::Manual;
        let is_hash =
            |text: &String| text.len() == 64 && text.bytes().all(|b| b.is_ascii_hexdigit());
        let for_bmcs =
            self.targets.is_some() || self.oem_parameters.is_some() || !self.parameters.is_empty();
        let is_url = |url: &String| url.contains("://") && !url.contains('@');
        let mistakes = [
            (!is_manual && self.file.is_none(), "give its `file`"),
            (
                !is_manual && !self.sha256.as_ref().is_some_and(is_hash),
                "give its `sha256`, as sha256sum prints it",
            ),
            (
                is_manual && self.file.is_some(),
                "a manual step has no `file`; name it in `instructions`",
            ),
            (
                is_manual != self.instructions.is_some(),
                "`via: manual` and `instructions` go together",
            ),
            (
                (self.via == Method::Ssh) != self.run.is_some(),
                "`via: ssh` and `run` go together",
            ),
            (self.models.is_empty(), "list the `models` that it is for"),
            (
                self.versions.is_empty()
                    || self
                        .versions
                        .values()
                        .any(|version| version.trim().is_empty()),
                "give the `versions` that it carries, as in `{bmc: 1.2.3}`",
            ),
            (
                self.via == Method::Flint && self.boards.is_empty(),
                "list the `boards` (PSIDs) that flint may burn",
            ),
            (
                (for_bmcs || self.url.is_some()) && (is_manual || self.is_over_ssh()),
                "`targets`, `parameters`, `oem_parameters` and `url` are for Redfish; remove them",
            ),
            (
                self.url.as_ref().is_some_and(|url| !is_url(url)),
                "give `url` with its scheme, and with no password",
            ),
            (
                self.takes
                    .is_some_and(|time| !(1.0..=14_400.0).contains(&time.0)),
                "give `takes` from 1s to 4h",
            ),
        ];
        mistakes
            .into_iter()
            .find_map(|(is_made, mistake)| is_made.then_some(mistake))
    }
}

impl Image {
    fn find(file: &Path, sha256: &str, catalogue: &Place, source: &Source) -> Self {
        let (path, built_in) = match catalogue {
            Place::File(_) => (source.resolve(file), None),
            Place::BuiltIn(own) => {
                let path = own.with_file_name(file);
                (
                    path.clone(),
                    Some(
                        EXAMPLES
                            .get_file(path)
                            .map_or(&[][..], |file| file.contents()),
                    ),
                )
            }
        };
        let on_disk = || {
            path.metadata()
                .ok()
                .filter(|found| found.is_file())
                .map(|found| found.len())
        };
        let name = file
            .file_name()
            .unwrap_or(file.as_os_str())
            .to_string_lossy();
        Self {
            name: name.replace(
                |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c),
                "_",
            ),
            sha256: sha256.to_lowercase(),
            size: built_in.map_or_else(on_disk, |bytes| Some(bytes.len() as u64)),
            path,
            built_in,
        }
    }

    /// Its bytes. The read that would end them fails if they are not the catalogue's, so that a
    /// file which changes under us never arrives whole.
    pub fn open(&self) -> io::Result<impl Read + Send + use<>> {
        let left = self
            .size
            .ok_or_else(|| io::Error::other("there is no such file"))?;
        let bytes: Box<dyn Read + Send> = match self.built_in {
            Some(bytes) => Box::new(bytes),
            None => Box::new(File::open(&self.path)?),
        };
        Ok(Checked {
            bytes,
            left,
            hash: Some(Context::new(&SHA256)),
            expected: self.sha256.clone(),
        })
    }

    pub fn verify(&self) -> Result<(), String> {
        let read = self
            .open()
            .and_then(|mut bytes| io::copy(&mut bytes, &mut io::sink()));
        read.map(drop)
            .map_err(|error| format!("{}: {error}", self.path.display()))
    }
}

struct Checked {
    bytes: Box<dyn Read + Send>,
    left: u64,
    /// None once it has been compared.
    hash: Option<Context>,
    expected: String,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(hash) = &mut self.hash else {
            return Ok(0);
        };
        let length = self.bytes.by_ref().take(self.left).read(buffer)?;
        hash.update(&buffer[..length]);
        self.left -= length as u64;
        if let Some(hash) = self.hash.take_if(|_| self.left == 0 || length == 0) {
            let found = data_encoding::HEXLOWER.encode(hash.finish().as_ref());
            if found != self.expected {
                return Err(io::Error::other(format!(
                    "its sha256 is {found}, and not the catalogue's"
                )));
            }
        }
        Ok(length)
    }
}

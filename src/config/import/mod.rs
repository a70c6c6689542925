//! Other people's lists of devices, read into records that an inventory is written from.

mod ansible;
mod delivery;
pub mod leases;
mod netbox;
mod slurm;
mod tidy;
pub mod write;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

pub use self::tidy::role_of;
use super::ConfigError;
use super::problem::{Place, Problem};
use super::sheet::File;
use super::source::{Source, decode};
use crate::model::name::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Field {
    Name,
    Rack,
    Role,
    Serial,
    Unit,
    Height,
    Model,
    Groups,
    Mac,
    BmcMac,
    BmcAddress,
    BmcUser,
    BmcPassword,
    SshAddress,
    SshPort,
    SshUser,
    SshPassword,
    #[value(skip)]
    BmcSystem,
    #[value(skip)]
    Gpus,
}

impl Field {
    pub fn is_secret(self) -> bool {
        matches!(self, Self::BmcPassword | Self::SshPassword)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One device, as text that may be wrong. It has no `Debug`, since it holds passwords.
#[derive(Clone, Default)]
pub struct Record {
    pub place: Place,
    pub values: BTreeMap<Field, (String, Place)>,
    pub groups: Vec<String>,
}

impl Record {
    pub fn at(place: Place) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    pub fn get(&self, field: Field) -> Option<&str> {
        self.values.get(&field).map(|(text, _)| text.as_str())
    }

    pub fn name(&self) -> &str {
        self.get(Field::Name).unwrap_or("a device with no name")
    }

    pub fn place_of(&self, field: Field) -> &Place {
        self.values
            .get(&field)
            .map_or(&self.place, |(_, place)| place)
    }

    pub fn set(&mut self, field: Field, text: impl Into<String>) {
        self.values
            .insert(field, (text.into(), self.place_of(field).clone()));
    }
}

#[derive(Default)]
pub struct Options {
    /// Each field with its column's name or letter, or `none`.
    pub columns: Vec<(Field, String)>,
    /// What the file calls a role, with ours. None leaves such devices out.
    pub roles: Vec<(String, Option<Role>)>,
    pub sheet: Option<String>,
    /// For devices that the file puts in none.
    pub rack: Option<String>,
}

#[derive(Default)]
pub struct Import {
    pub kind: &'static str,
    pub records: Vec<Record>,
    pub mapping: Vec<Mapped>,
    /// Any that fails stops the import.
    pub problems: Vec<Problem>,
}

/// Where a field was found. A column that was not used has no field.
#[derive(PartialEq, Serialize)]
pub struct Mapped {
    pub field: Option<Field>,
    pub column: Option<String>,
    pub header: String,
}

impl Import {
    /// What the file is, is told by what it holds.
    pub fn read(file: &File, options: &Options) -> Result<Self, ConfigError> {
        let source = Source::of(
            &file.label,
            if file.is_workbook() {
                String::new()
            } else {
                decode(&file.bytes)
            },
        );
        let readers = [netbox::read, slurm::read, ansible::read];
        let mut import = match readers.iter().find_map(|read| read(&source)) {
            Some(_) if !options.columns.is_empty() => {
                return Err(ConfigError::new(
                    &file.label,
                    "is not a sheet; leave out --column",
                ));
            }
            Some(import) => import?,
            None => delivery::read(file, options)?,
        };
        tidy::all(&mut import, options);
        match import.records.is_empty() {
            true => Err(ConfigError::new(
                &file.label,
                "lists no device; check that it is the right file, and whole",
            )),
            false => Ok(import),
        }
    }

    fn map(&mut self, field: Field, header: &str) {
        let mapped = Mapped {
            field: Some(field),
            column: None,
            header: header.into(),
        };
        self.mapping
            .extend((!self.mapping.contains(&mapped)).then_some(mapped));
    }
}

/// Its lines that are neither blank nor comments, each with its number.
fn lines(source: &Source) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(source.text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

//! Recognises the format of a list of devices, and reads the list with that format's reader.

use indexmap::IndexSet;

use super::options::ImportOptions;
use super::record::Field;
use super::result::Import;
use super::{ansible, delivery, netbox, slurm, tidy};
use crate::config::error::ConfigError;
use crate::config::sheet::InputFile;
use crate::config::source::{Source, decode};
use crate::model::text::{excerpt, list};

/// A function that reads one of the formats which are not spreadsheets.
type TextReader = fn(&Source) -> Result<Import, ConfigError>;

impl Import {
    /// Reads and tidies a list of devices. The format is told from the contents, not from the name.
    pub fn read(file: &InputFile, options: &ImportOptions) -> Result<Self, ConfigError> {
        let mut import = read_untidied(file, options)?;
        tidy::tidy_records(&mut import, options);
        if import.records.is_empty() {
            return Err(ConfigError::new(&file.label, why_no_device(&import)));
        }
        Ok(import)
    }
}

/// In a sheet with no column of names, a row needs a serial or an address to count as a device.
fn why_no_device(import: &Import) -> String {
    if let Some(first) = import.left_out.first() {
        let words: IndexSet<&str> = import.left_out.iter().map(|other| &*other.word).collect();
        let role = tidy::guess_role(&first.word).unwrap_or_default();
        return format!(
            "lists no server, switch tray, power shelf, or PDU or CDU with an address, but only \
             other equipment ({}); to import some of that, give it a role, as in --role '{}={role}'",
            excerpt(&list(words)),
            first.word
        );
    }
    let mut mappings = import.mapping.iter();
    let has_names = mappings.any(|mapping| mapping.field == Some(Field::Name));
    let mut unused = import
        .mapping
        .iter()
        .filter(|mapping| mapping.field.is_none());
    match unused.find_map(|mapping| mapping.column.as_ref()) {
        Some(letter) if !has_names => format!(
            "lists no device with a name, a serial or an address; if a column holds the names, say \
             which, as in --column name={letter}"
        ),
        _ => "lists no device; check that it is the right file, and that it is complete".into(),
    }
}

/// A file that is in none of the other formats is read as a delivery sheet.
fn read_untidied(file: &InputFile, options: &ImportOptions) -> Result<Import, ConfigError> {
    if file.is_workbook() {
        return delivery::read(file, options);
    }
    let source = Source::from_text(&file.label, decode(&file.bytes));
    let Some(reader) = reader_for(&source.text) else {
        return delivery::read(file, options);
    };
    if !options.columns.is_empty() {
        let message = "is not a sheet, so it has no columns; leave out --column";
        return Err(ConfigError::new(&file.label, message));
    }
    reader(&source)
}

fn reader_for(text: &str) -> Option<TextReader> {
    if netbox::is_export(text) {
        Some(netbox::read)
    } else if slurm::is_configuration(text) {
        Some(slurm::read)
    } else if ansible::is_yaml_inventory(text) {
        Some(ansible::read_yaml)
    } else if ansible::is_ini_inventory(text) {
        Some(ansible::read_ini)
    } else {
        None
    }
}

//! A file that is to be read as a spreadsheet, whatever its name ends in.

use std::path::Path;

use super::table::{HeaderScore, Sheet};
use super::{delimited, workbook};
use crate::config::error::ConfigError;
use crate::config::source::{decode, read_input};

/// The first bytes of a zip archive, which an xlsx workbook is.
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

/// The first bytes of an old xls workbook, or of an xlsx workbook that has a password.
const COMPOUND_FILE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

/// The raw bytes of an input file whose format is not known yet.
pub struct InputFile {
    /// The name that messages use for the file.
    pub label: String,
    /// The contents.
    pub bytes: Vec<u8>,
}

impl InputFile {
    /// Reads a file from disk.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Ok(Self {
            label: path.display().to_string(),
            bytes: read_input(path)?,
        })
    }

    /// Whether the file is a workbook, as opposed to text.
    pub fn is_workbook(&self) -> bool {
        self.bytes.starts_with(ZIP_SIGNATURE) || self.bytes.starts_with(COMPOUND_FILE_SIGNATURE)
    }

    /// The file's sheets. A text file has one, and is split at the separator that gives the header
    /// with the best score.
    pub fn sheets(&self, header_score: HeaderScore<'_>) -> Result<Vec<Sheet>, ConfigError> {
        if !self.is_workbook() {
            let sheet = delimited::read(&self.label, &decode(&self.bytes), header_score)?;
            return Ok(vec![sheet]);
        }
        workbook::read(&self.label, &self.bytes).map_err(|error| {
            let message = format!(
                "cannot be read as a workbook: {error}; save it as xlsx or CSV, with no password"
            );
            ConfigError::new(&self.label, message)
        })
    }
}

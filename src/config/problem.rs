//! Problems found in input files by `lint` and `import`.
//!
//! Unlike a `ConfigError`, a problem does not stop the reading, so one run can report them all.

use std::fmt;

use serde::Serialize;

use crate::config::lint_check::LintCheck;
use crate::model::finding::Status;

/// A position in an input file, as precise as the format allows. It prints as
/// `file[sheet]:line:column`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Place {
    /// The file's name, as messages show it.
    pub file: String,
    /// The worksheet of a workbook, or the device of a NetBox export.
    pub sheet: Option<String>,
    /// The line of a text file, or the row of a spreadsheet, counted from 1.
    pub line: Option<usize>,
    /// The column: a number in YAML, and a letter in a spreadsheet.
    pub column: Option<String>,
}

/// A failure or a warning about one place in an input file.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// Either `Fail` or `Warn`.
    pub status: Status,
    /// The id of the rule that was broken, such as `duplicate.mac`.
    pub check: LintCheck,
    /// Where the problem is.
    #[serde(flatten)]
    pub place: Place,
    /// The names of the devices that the problem concerns.
    pub devices: Vec<String>,
    /// What is wrong, and what to do about it.
    pub message: String,
}

impl Place {
    /// A file as a whole.
    pub fn in_file(file: &str) -> Self {
        Self {
            file: file.into(),
            ..Self::default()
        }
    }

    /// One line of a text file.
    pub fn at_line(file: &str, line: usize) -> Self {
        Self {
            line: Some(line),
            ..Self::in_file(file)
        }
    }

    /// The line and column of a YAML value.
    pub fn in_yaml(file: &str, location: serde_saphyr::Location) -> Self {
        Self {
            column: Some(location.column().to_string()),
            ..Self::at_line(file, location.line() as usize)
        }
    }

    /// A failure at this place.
    pub fn fail(&self, check: LintCheck, message: impl Into<String>) -> Problem {
        Problem {
            status: Status::Fail,
            check,
            place: self.clone(),
            devices: Vec::new(),
            message: message.into(),
        }
    }

    /// A warning at this place.
    pub fn warn(&self, check: LintCheck, message: impl Into<String>) -> Problem {
        Problem {
            status: Status::Warn,
            ..self.fail(check, message)
        }
    }
}

impl Problem {
    /// Names the devices that the problem concerns.
    pub fn for_devices(self, devices: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            devices: devices.into_iter().map(|name| name.to_string()).collect(),
            ..self
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(sheet) = &self.sheet {
            write!(f, "[{sheet}]")?;
        }
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(column) = &self.column {
            write!(f, ":{column}")?;
        }
        Ok(())
    }
}

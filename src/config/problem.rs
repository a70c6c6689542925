//! Something wrong at one place of an input file. Unlike an error, it does not stop the reading.

use std::fmt;

use serde::Serialize;

use crate::model::finding::Status;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Place {
    pub file: String,
    pub sheet: Option<String>,
    /// A sheet's row.
    pub line: Option<usize>,
    /// A sheet's is its letter.
    pub column: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub status: Status,
    /// Such as `duplicate.mac`.
    pub check: String,
    #[serde(flatten)]
    pub place: Place,
    pub devices: Vec<String>,
    pub message: String,
}

impl Place {
    pub fn in_file(file: &str) -> Self {
        Self {
            file: file.into(),
            ..Self::default()
        }
    }

    pub fn at_line(file: &str, line: usize) -> Self {
        Self {
            line: Some(line),
            ..Self::in_file(file)
        }
    }

    pub fn in_yaml(file: &str, at: serde_saphyr::Location) -> Self {
        Self {
            column: Some(at.column().to_string()),
            ..Self::at_line(file, at.line() as usize)
        }
    }

    pub fn fail(&self, check: impl Into<String>, message: impl Into<String>) -> Problem {
        Problem {
            status: Status::Fail,
            check: check.into(),
            place: self.clone(),
            devices: Vec::new(),
            message: message.into(),
        }
    }

    pub fn warn(&self, check: impl Into<String>, message: impl Into<String>) -> Problem {
        Problem {
            status: Status::Warn,
            ..self.fail(check, message)
        }
    }
}

impl Problem {
    pub fn of(self, devices: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            devices: devices.into_iter().map(|name| name.to_string()).collect(),
            ..self
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sheet = self
            .sheet
            .iter()
            .map(|sheet| format!("[{sheet}]"))
            .collect::<String>();
        let parts = self
            .line
            .iter()
            .map(ToString::to_string)
            .chain(self.column.clone());
        write!(
            f,
            "{}{sheet}{}",
            self.file,
            parts.map(|part| format!(":{part}")).collect::<String>()
        )
    }
}

//! Errors in input files, with their place.

use std::fmt;

use crate::model::text::printable;

#[derive(Debug, thiserror::Error)]
pub struct ConfigError {
    file: String,
    message: String,
    place: Option<Place>,
}

#[derive(Debug)]
struct Place {
    line: usize,
    column: usize,
    text: Option<String>,
}

impl ConfigError {
    pub fn new(file: impl ToString, message: impl Into<String>) -> Self {
        Self {
            file: file.to_string(),
            message: message.into(),
            place: None,
        }
    }

    pub fn at(self, source: &str, location: serde_saphyr::Location) -> Self {
        let (line, column) = (location.line() as usize, location.column() as usize);
        let Some(index) = line.checked_sub(1) else {
            return self;
        };
        // A password typed into the file by mistake must not be echoed, even from the line below its key.
        let is_secret = |line: &str| {
            line.to_lowercase().contains("pass")
                || line.contains("PRIVATE")
                || (line.contains("://") && line.contains('@'))
        };
        let near_secret = source
            .lines()
            .take(line)
            .skip(index.saturating_sub(1))
            .any(is_secret);
        let text = source
            .lines()
            .nth(index)
            .filter(|text| !near_secret && text.len() <= 200)
            .map(printable);
        Self {
            place: Some(Place { line, column, text }),
            ..self
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, message) = (printable(&self.file), printable(&self.message));
        let Some(Place { line, column, text }) = &self.place else {
            return write!(f, "{file}: {message}");
        };
        write!(f, "{file}:{line}:{column}: {message}")?;
        match text {
            Some(text) => write!(
                f,
                "\n{line:>5} | {text}\n      | {:>1$}",
                "^",
                (*column).min(text.len() + 1)
            ),
            None => Ok(()),
        }
    }
}

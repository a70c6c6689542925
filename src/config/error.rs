//! The error that stops an input file from loading, with the line that caused it.

use std::fmt;

use crate::model::text::printable;

/// A line of more bytes than this is not quoted in an error.
const LONGEST_QUOTED_LINE: usize = 200;

/// A mistake in an input file. It prints as `file:line:column: message`, followed by the line
/// itself where that is safe to show.
#[derive(Debug, thiserror::Error)]
pub struct ConfigError {
    file: String,
    message: String,
    position: Option<Position>,
}

/// Where in the file the mistake is. Lines and columns count from 1.
#[derive(Debug)]
struct Position {
    line: usize,
    column: usize,
    /// The text of the line, unless it is too long or may hold a secret.
    quoted_line: Option<String>,
}

impl ConfigError {
    /// An error about a file as a whole. `message` says what is wrong, and then what to do.
    pub fn new(file: impl ToString, message: impl Into<String>) -> Self {
        Self {
            file: file.to_string(),
            message: message.into(),
            position: None,
        }
    }

    /// Points the error at a location in `document`, the text of the file.
    pub fn at(mut self, document: &str, location: serde_saphyr::Location) -> Self {
        let line = location.line() as usize;
        // The YAML library gives line 0 for an unknown location.
        if line > 0 {
            self.position = Some(Position {
                line,
                column: location.column() as usize,
                quoted_line: quotable_line(document, line - 1),
            });
        }
        self
    }
}

/// The line at `index`, if it may be shown.
///
/// A password that was typed into the file by mistake must not be echoed. A value can be on the
/// line below its key, so the previous line is examined too.
fn quotable_line(document: &str, index: usize) -> Option<String> {
    let line = document.lines().nth(index)?;
    if line.len() > LONGEST_QUOTED_LINE || may_hold_secret(line) {
        return None;
    }
    if index > 0 && document.lines().nth(index - 1).is_some_and(may_hold_secret) {
        return None;
    }
    if is_under_secrets(document, index) {
        return None;
    }
    Some(printable(line))
}

/// Whether the line at `index` is nested in a `secrets` key, whose own keys may have any name.
fn is_under_secrets(document: &str, index: usize) -> bool {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let lines: Vec<&str> = document.lines().take(index + 1).collect();
    let mut depth = usize::MAX;
    for line in lines.into_iter().rev() {
        let is_content = !line.trim().is_empty() && !line.trim_start().starts_with('#');
        if is_content && indentation(line) < depth {
            if line.contains("secrets:") || line.contains("secrets\":") {
                return true;
            }
            depth = indentation(line);
        }
    }
    false
}

/// Whether a line mentions a password, a private key, or a URL with a login.
fn may_hold_secret(line: &str) -> bool {
    line.to_lowercase().contains("pass")
        || line.contains("PRIVATE")
        || (line.contains("://") && line.contains('@'))
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = printable(&self.file);
        let message = printable(&self.message);
        let Some(position) = &self.position else {
            return write!(f, "{file}: {message}");
        };
        write!(f, "{file}:{}:{}: {message}", position.line, position.column)?;
        if let Some(text) = &position.quoted_line {
            let caret_column = position.column.min(text.len() + 1);
            write!(f, "\n{:>5} | {text}", position.line)?;
            write!(f, "\n      | {:>caret_column$}", "^")?;
        }
        Ok(())
    }
}

//! Writes results to standard output or to the file that the user names, and remarks to stderr.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use serde::Serialize;

use crate::app::error::{AppError, Result};
use crate::config::source::{LARGEST_FILE, decode};
use crate::model::finding::Status;
use crate::report::layout::coloured;
use crate::sim::served;

const JSON_BUFFER_BYTES: usize = 1 << 16;

/// Prints a line on stderr. Unlike the standard macro, this survives a closed stderr.
pub fn say(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

/// Prints the error that ends a command.
pub fn say_error(error: &AppError) {
    say(&format!("{}: {error}", coloured(Status::Fail, "error")));
}

/// Says what the file is, if it is one that no result may replace.
pub fn describe_if_protected(path: &Path) -> Option<&'static str> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(LARGEST_FILE)
        .read_to_end(&mut bytes)
        .ok()?;
    let text = decode(&bytes);
    let has_schema = text.lines().any(|line| line.starts_with("schema:"));
    // A tar file begins with the name of its first member.
    if bytes.starts_with(b"manifest.json\0") {
        Some("a signed record")
    } else if text.starts_with("-----BEGIN ") && text.contains("PRIVATE KEY") {
        Some("a private key")
    } else if path.to_string_lossy().ends_with("-passwords") {
        Some("a list of passwords")
    } else if has_schema && !text.starts_with(served::HEADING) {
        Some("one of bringup's input files")
    } else {
        None
    }
}

/// Writes text to `file`, or else to standard output. Its colours reach only a terminal.
pub fn write_text(file: Option<&Path>, text: &str) -> Result<()> {
    let written = match file {
        Some(path) => std::fs::write(path, anstream::adapter::strip_str(text).to_string()),
        None => anstream::stdout().write_all(text.as_bytes()),
    };
    explain_failure(file, written)
}

/// Writes JSON to `file`, or else to standard output. It is written as it is made, because a large
/// run's is hundreds of megabytes.
pub fn write_json(file: Option<&Path>, value: &impl Serialize) -> Result<()> {
    explain_failure(file, stream_json(file, value))
}

fn stream_json(file: Option<&Path>, value: &impl Serialize) -> io::Result<()> {
    let destination: Box<dyn Write> = match file {
        Some(path) => Box::new(File::create(path)?),
        None => Box::new(io::stdout().lock()),
    };
    let mut writer = BufWriter::with_capacity(JSON_BUFFER_BYTES, destination);
    serde_json::to_writer_pretty(&mut writer, value)?;
    writer.write_all(b"\n")?;
    writer.flush()
}

fn explain_failure(file: Option<&Path>, written: io::Result<()>) -> Result<()> {
    match written {
        Ok(()) => Ok(()),
        // Piping into `head` is no error, and must not change the exit code.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(match file {
            Some(path) => AppError::cannot_write(path, error),
            None => AppError::Internal(format!("cannot write the result: {error}")),
        }),
    }
}

//! Where input text comes from: a file, or the examples built into the binary.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::ConfigError;
use crate::model::text::sha256;

pub static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/inventories");

/// An inventory of 10,000 devices, one entry each, is about 2 MiB.
pub const LARGEST_FILE: u64 = 32 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    /// How messages name it.
    pub label: String,
    pub text: String,
    /// Where its relative paths start. A built-in example has no folder.
    pub folder: Option<PathBuf>,
    /// Of the file as it was saved.
    pub sha256: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = read_input(path)?;
        // Text pasted from a web page or a mail has spaces that only look like spaces.
        let text = decode(&bytes).replace(['\u{a0}', '\u{202f}'], " ");
        Ok(Self {
            label: path.display().to_string(),
            text,
            folder: path.parent().map(Into::into),
            sha256: sha256(&bytes),
        })
    }

    /// Text that is in no file.
    pub fn of(label: impl Into<String>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            label: label.into(),
            sha256: sha256(text.as_bytes()),
            text,
            folder: None,
        }
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Some(Self::of(
            format!("built-in {name}"),
            EXAMPLES.get_file(name)?.contents_utf8()?,
        ))
    }

    /// A path as written in this file, made usable from here.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let path = expand_home(path);
        self.folder
            .as_ref()
            .map_or_else(|| path.clone(), |folder| folder.join(&path))
    }
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

pub(super) fn read_input(path: &Path) -> Result<Vec<u8>, ConfigError> {
    read_limited(path, LARGEST_FILE).map_err(|error| {
        let remedy = if error.kind() == io::ErrorKind::FileTooLarge {
            "split it"
        } else {
            "check the path"
        };
        ConfigError::new(path.display(), format!("cannot be read: {error}; {remedy}"))
    })
}

pub fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::with_capacity(if size > limit { 0 } else { size as usize + 1 });
    // A pipe, or a file that grows, shows its size only as it is read.
    if size > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let limit = if limit < 1 << 20 {
            format!("{limit} bytes")
        } else {
            format!("{} MiB", limit >> 20)
        };
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than {limit}"),
        ));
    }
    Ok(bytes)
}

/// Text as editors save it: UTF-8, UTF-16 with a byte-order mark, or Windows-1252; any line ending.
pub fn decode(bytes: &[u8]) -> String {
    let guess = if str::from_utf8(bytes).is_ok() {
        encoding_rs::UTF_8
    } else {
        encoding_rs::WINDOWS_1252
    };
    guess
        .decode(bytes)
        .0
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

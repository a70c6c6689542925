//! A package's firmware file, which is checked against its SHA-256 every time that it is read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};

use crate::config::source::EXAMPLES;

/// The file that a package sends to a device.
#[derive(Clone, Debug)]
pub struct FirmwareFile {
    /// The file's name, reduced to characters that are safe in a header, a URL and a shell.
    pub name: String,
    /// The SHA-256 that the catalogue gives for the file, in lower case.
    pub sha256: String,
    /// Where the file is: on disk, or among the built-in examples.
    pub path: PathBuf,
    /// The contents, for a file of a built-in catalogue.
    built_in: Option<&'static [u8]>,
    /// The size in bytes when the catalogue was loaded. None if there was no such file.
    pub size: Option<u64>,
}

impl FirmwareFile {
    /// The file at `path` on disk, which the catalogue calls `written`.
    pub(super) fn on_disk(written: &Path, path: PathBuf, sha256: &str) -> Self {
        let size = match path.metadata() {
            Ok(metadata) if metadata.is_file() => Some(metadata.len()),
            _ => None,
        };
        Self {
            name: safe_name(written),
            sha256: sha256.to_lowercase(),
            path,
            built_in: None,
            size,
        }
    }

    /// The built-in example at `path`, which the catalogue calls `written`. One that does not exist
    /// counts as empty, and so fails its checksum.
    pub(super) fn built_in(written: &Path, path: PathBuf, sha256: &str) -> Self {
        let bytes = match EXAMPLES.get_file(&path) {
            Some(file) => file.contents(),
            None => &[],
        };
        Self {
            name: safe_name(written),
            sha256: sha256.to_lowercase(),
            path,
            built_in: Some(bytes),
            size: Some(bytes.len() as u64),
        }
    }

    /// Opens the file for reading.
    ///
    /// The read that would return the last bytes fails if the SHA-256 is not the catalogue's. A
    /// file that changes while it is being sent therefore never arrives whole.
    pub fn open(&self) -> io::Result<impl Read + Send + use<>> {
        let Some(size) = self.size else {
            return Err(io::Error::other("there is no such file"));
        };
        let inner: Box<dyn Read + Send> = match self.built_in {
            Some(bytes) => Box::new(bytes),
            None => Box::new(File::open(&self.path)?),
        };
        Ok(VerifyingReader {
            inner,
            bytes_left: size,
            hash: Some(Context::new(&SHA256)),
            expected_sha256: self.sha256.clone(),
        })
    }

    /// Reads the whole file, to check that it is there and has the catalogue's SHA-256.
    pub fn verify(&self) -> Result<(), String> {
        let with_path = |error: io::Error| format!("{}: {error}", self.path.display());
        let mut reader = self.open().map_err(with_path)?;
        io::copy(&mut reader, &mut io::sink()).map_err(with_path)?;
        Ok(())
    }
}

/// The last part of a path, with `_` in place of anything but letters, digits and `._-`.
fn safe_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    name.to_string_lossy().replace(is_unsafe, "_")
}

/// Reads a known number of bytes, and fails in place of the last read if their hash is wrong.
struct VerifyingReader {
    inner: Box<dyn Read + Send>,
    bytes_left: u64,
    /// The hash of the bytes so far. None once it has been compared.
    hash: Option<Context>,
    expected_sha256: String,
}

impl Read for VerifyingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(hash) = &mut self.hash else {
            return Ok(0);
        };
        let length = self.inner.by_ref().take(self.bytes_left).read(buffer)?;
        hash.update(&buffer[..length]);
        self.bytes_left -= length as u64;

        // A read of nothing, with bytes still to come, means that the file has shrunk.
        let is_last_read = self.bytes_left == 0 || length == 0;
        if is_last_read && let Some(hash) = self.hash.take() {
            let found = data_encoding::HEXLOWER.encode(hash.finish().as_ref());
            if found != self.expected_sha256 {
                return Err(io::Error::other(format!(
                    "its sha256 is {found}, and not the catalogue's"
                )));
            }
        }
        Ok(length)
    }
}

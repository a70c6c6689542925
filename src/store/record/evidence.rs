//! The gzipped archive of a run's folder. It is read as if it were hostile.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::container::tar_header;
use crate::store::packed;

/// The folder of the archive that has the run's own files.
pub(super) const RUN_FOLDER: &str = "run";

/// A burn-in of 1,000 nodes has about 56,000 files and 11 GB.
const MOST_FILES: usize = 2_000_000;
const LARGEST_UNPACKED: u64 = 64 << 30;
/// How many times its own size an archive may unpack to. Evidence unpacks to 20 to 40 times.
const LARGEST_EXPANSION: u64 = 300;
/// What even the smallest archive may unpack to.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 20;
const LONGEST_PATH: u64 = 4096;
const DEEPEST_PATH: usize = 16;
/// What a file or folder takes on disk besides its contents, at the least.
const BYTES_FOR_EACH_ENTRY: u64 = 512;

/// How much an archive holds.
#[derive(Default)]
pub(super) struct Extent {
    entries: usize,
    bytes: u64,
}

impl Extent {
    fn add(&mut self, size: u64) {
        self.entries += 1;
        let size = size.saturating_add(BYTES_FOR_EACH_ENTRY);
        self.bytes = self.bytes.saturating_add(size);
    }

    /// Whether an archive of `packed_size` bytes may hold this much.
    pub fn is_allowed(&self, packed_size: u64) -> bool {
        let limit = packed_size
            .saturating_mul(LARGEST_EXPANSION)
            .saturating_add(ALWAYS_ALLOWED_BYTES)
            .min(LARGEST_UNPACKED);
        self.bytes <= limit && self.entries <= MOST_FILES
    }
}

/// Writes an archive of `extras` and, below `run/`, of every JSON file in `run_folder`.
pub(super) fn pack(
    extras: &[(&str, Vec<u8>)],
    run_folder: &Path,
    output: &mut dyn Write,
) -> io::Result<Extent> {
    let mut packer = Packer {
        archive: tar::Builder::new(GzEncoder::new(output, Compression::default())),
        extent: Extent::default(),
    };
    for (name, bytes) in extras {
        packer.add(Path::new(name), bytes.len() as u64, &bytes[..])?;
    }
    packer.add_folder(run_folder, Path::new(RUN_FOLDER))?;
    packer.archive.into_inner()?.finish()?;
    Ok(packer.extent)
}

struct Packer<W: Write> {
    archive: tar::Builder<W>,
    extent: Extent,
}

impl<W: Write> Packer<W> {
    fn add_folder(&mut self, folder: &Path, prefix: &Path) -> io::Result<()> {
        self.extent.add(0);
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(DirEntry::file_name);
        for entry in entries {
            let file_type = entry.file_type()?;
            let name = prefix.join(entry.file_name());
            let is_json = name.extension() == Some(OsStr::new("json"));
            if file_type.is_dir() {
                self.add_folder(&entry.path(), &name)?;
            } else if file_type.is_file() && is_json {
                let file = File::open(entry.path())?;
                self.add(&name, file.metadata()?.len(), file)?;
            } else if file_type.is_file() && packed::stands_for(&entry.path()).is_some() {
                // The archive is compressed as a whole.
                let bytes = packed::unpack(&entry.path())?;
                self.add(&name.with_extension(""), bytes.len() as u64, &bytes[..])?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &Path, size: u64, contents: impl Read) -> io::Result<()> {
        self.extent.add(size);
        let contents = contents.take(size);
        self.archive
            .append_data(&mut tar_header(size), name, contents)
    }
}

/// Unpacks what [`pack`] made into `folder`, and overwrites nothing. Refuses anything but regular
/// files with paths inside the archive, and more than an archive of `packed_size` may hold.
pub(super) fn unpack(packed: impl Read, packed_size: u64, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(packed));
    let mut extent = Extent::default();
    let mut long_name = None;
    // Unless it is raw, the reader takes a long name into memory, however long that claims to be.
    for entry in archive.entries()?.raw(true) {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_gnu_longname() && entry.size() <= LONGEST_PATH && long_name.is_none() {
            long_name = Some(read_long_name(&mut entry)?);
            continue;
        }
        let name = match long_name.take() {
            Some(name) => name,
            None => entry.path()?.into_owned(),
        };
        // A packed file would be unpacked when it is read, beyond the limits that hold here.
        let is_packed = name.extension() == Some(OsStr::new("gz"));
        if !kind.is_file() || is_packed || !stays_inside(&name) {
            return Err(io::Error::other(format!(
                "it holds {}, which is no plain file within the archive",
                name.display()
            )));
        }

        let path = folder.join(name);
        extent.add(entry.size());
        for _new_folder in path.ancestors().skip(1).take_while(|it| !it.exists()) {
            extent.add(0);
        }
        if !extent.is_allowed(packed_size) {
            return Err(io::Error::other("it would unpack to an absurd size"));
        }
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        io::copy(&mut entry, &mut File::create_new(path)?)?;
    }
    Ok(())
}

fn read_long_name(entry: &mut impl Read) -> io::Result<PathBuf> {
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes)?;
    let name = bytes.strip_suffix(b"\0").unwrap_or(&bytes);
    Ok(OsStr::from_bytes(name).into())
}

fn stays_inside(path: &Path) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_));
    path.components().all(is_plain) && (1..=DEEPEST_PATH).contains(&path.components().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_a_long_name_comes_back() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let name = format!("{0}/{0}.json", "n".repeat(90));
        let path = from.path().join(&name);
        fs::create_dir(path.parent().unwrap()).unwrap();
        fs::write(path, "{}").unwrap();
        let mut packed = Vec::new();
        pack(&[], from.path(), &mut packed).unwrap();
        unpack(&packed[..], packed.len() as u64, to.path()).unwrap();
        let unpacked = to.path().join(RUN_FOLDER).join(name);
        assert_eq!(fs::read_to_string(unpacked).unwrap(), "{}");
    }

    #[test]
    fn a_large_burn_in_is_allowed_and_a_bomb_is_not() {
        let extent = |entries, bytes| Extent { entries, bytes };
        assert!(extent(56_000, 12 << 30).is_allowed(300 << 20));
        assert!(!extent(1, 12 << 30).is_allowed(12 << 20));
        assert!(!extent(1, 65 << 30).is_allowed(10 << 30));
        assert!(!extent(MOST_FILES + 1, 2 << 30).is_allowed(1 << 30));
    }
}

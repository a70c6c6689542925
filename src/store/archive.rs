//! Tar archives. They are written the same way every time, and read as if they were hostile.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;

use super::packed;

/// The files of an archive, in order: from each path to its contents.
pub type Members = IndexMap<String, Vec<u8>>;

const MOST_FILES: usize = 500_000;
const LARGEST_UNPACKED: u64 = 16 << 30;
/// How many times its own size an archive may unpack to. Evidence unpacks to about twenty times.
const LARGEST_EXPANSION: u64 = 300;
/// What even the smallest archive may unpack to.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 20;

/// Makes an uncompressed archive of `members`.
pub fn pack_plain(members: &Members) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    append_members(&mut archive, members)?;
    archive.into_inner()
}

/// Makes a gzipped archive of `members` and, below `run/`, of every JSON file in `run_folder`.
pub fn pack_compressed(members: &Members, run_folder: Option<&Path>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    append_members(&mut archive, members)?;
    if let Some(folder) = run_folder {
        append_json_files(&mut archive, folder, Path::new("run"))?;
    }
    archive.into_inner()?.finish()
}

fn append_members(archive: &mut tar::Builder<impl Write>, members: &Members) -> io::Result<()> {
    for (name, bytes) in members {
        append(archive, Path::new(name), bytes)?;
    }
    Ok(())
}

fn append_json_files(
    archive: &mut tar::Builder<impl Write>,
    folder: &Path,
    prefix: &Path,
) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(DirEntry::file_name);
    for entry in entries {
        let file_type = entry.file_type()?;
        let name = prefix.join(entry.file_name());
        let is_json = name
            .extension()
            .is_some_and(|extension| extension == "json");
        if file_type.is_dir() {
            append_json_files(archive, &entry.path(), &name)?;
        } else if file_type.is_file() && is_json {
            append(archive, &name, &fs::read(entry.path())?)?;
        } else if file_type.is_file() && packed::stands_for(&entry.path()).is_some() {
            // The archive is compressed as a whole.
            append(
                archive,
                &name.with_extension(""),
                &packed::unpack(&entry.path())?,
            )?;
        }
    }
    Ok(())
}

/// The header holds nothing of the time or the user, so that the same files make the same archive.
fn append(archive: &mut tar::Builder<impl Write>, name: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    archive.append_data(&mut header, name, bytes)
}

/// Reads what [`pack_plain`] made. Tar leaves many of its own bytes unchecked, so the archive must
/// be exactly the one that its members make.
pub fn read_plain(bytes: &[u8]) -> io::Result<Members> {
    let mut members = Members::new();
    for_each_file(bytes, bytes.len() as u64, |path, file| {
        let contents = members.entry(path.to_string_lossy().into()).or_default();
        file.read_to_end(contents)?;
        Ok(())
    })?;
    if pack_plain(&members)? != bytes {
        return Err(io::Error::other("the archive is not as bringup wrote it"));
    }
    Ok(members)
}

/// Unpacks what [`pack_compressed`] made into `folder`, and overwrites nothing.
pub fn unpack(bytes: &[u8], folder: &Path) -> io::Result<()> {
    let limit = (bytes.len() as u64)
        .saturating_mul(LARGEST_EXPANSION)
        .saturating_add(ALWAYS_ALLOWED_BYTES)
        .min(LARGEST_UNPACKED);
    for_each_file(GzDecoder::new(bytes), limit, |path, file| {
        let path = folder.join(path);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        io::copy(file, &mut File::create_new(path)?)?;
        Ok(())
    })
}

/// Gives each file to `visit`. Refuses anything but regular files with paths inside the archive,
/// and more than `limit` bytes in all.
fn for_each_file(
    bytes: impl Read,
    limit: u64,
    mut visit: impl FnMut(&Path, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut archive = tar::Archive::new(bytes.take(limit));
    let mut total_bytes = 0_u64;
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        total_bytes = total_bytes.saturating_add(entry.size());
        let stays_inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || path.file_name().is_none() || !entry.header().entry_type().is_file() {
            return Err(io::Error::other(format!(
                "it holds {}, which is no plain file within the archive",
                path.display()
            )));
        }
        if total_bytes > limit || index >= MOST_FILES {
            return Err(io::Error::other("it would unpack to an absurd size"));
        }
        visit(&path, &mut entry)?;
    }
    Ok(())
}

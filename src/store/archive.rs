//! Tar archives: written the same way every time, and read as if they were hostile.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;

pub type Members = IndexMap<String, Vec<u8>>;

const MOST_FILES: usize = 500_000;
const LARGEST_UNPACKED: u64 = 16 << 30;
/// Evidence packs to about a twentieth of its size.
const BEST_RATIO: u64 = 300;

fn append(archive: &mut tar::Builder<impl io::Write>, name: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    archive.append_data(&mut header, name, bytes)
}

pub fn plain(members: &Members) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    members
        .iter()
        .try_for_each(|(name, bytes)| append(&mut archive, name.as_ref(), bytes))?;
    archive.into_inner()
}

/// The members, and below `run/` every JSON file of `folder`.
pub fn packed(members: &Members, folder: Option<&Path>) -> io::Result<Vec<u8>> {
    fn add(
        archive: &mut tar::Builder<impl io::Write>,
        folder: &Path,
        name: &Path,
    ) -> io::Result<()> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (kind, name) = (entry.file_type()?, name.join(entry.file_name()));
            if kind.is_dir() {
                add(archive, &entry.path(), &name)?;
            } else if kind.is_file()
                && name
                    .extension()
                    .is_some_and(|extension| extension == "json")
            {
                append(archive, &name, &fs::read(entry.path())?)?;
            }
        }
        Ok(())
    }
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    members
        .iter()
        .try_for_each(|(name, bytes)| append(&mut archive, name.as_ref(), bytes))?;
    folder
        .into_iter()
        .try_for_each(|folder| add(&mut archive, folder, "run".as_ref()))?;
    archive.into_inner()?.finish()
}

/// Gives each file to `take`. Anything but plain files with plain paths is refused.
fn read(
    bytes: impl Read,
    limit: u64,
    mut take: impl FnMut(&Path, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let (mut archive, mut total) = (tar::Archive::new(bytes.take(limit)), 0_u64);
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        total = total.saturating_add(entry.size());
        let is_plain = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
            && path.file_name().is_some();
        if !is_plain || !entry.header().entry_type().is_file() {
            return Err(io::Error::other(format!(
                "it holds {}, which is no plain file within the archive",
                path.display()
            )));
        }
        if total > limit || index >= MOST_FILES {
            return Err(io::Error::other("it would unpack to an absurd size"));
        }
        take(&path, &mut entry)?;
    }
    Ok(())
}

/// Tar leaves much of itself unchecked, so the archive must be the very one that its members make.
pub fn read_plain(bytes: &[u8]) -> io::Result<Members> {
    let mut members = Members::new();
    read(bytes, bytes.len() as u64, |path, file| {
        file.read_to_end(members.entry(path.to_string_lossy().into()).or_default())
            .map(drop)
    })?;
    if plain(&members)? == bytes {
        Ok(members)
    } else {
        Err(io::Error::other("the archive is not as bringup wrote it"))
    }
}

pub fn unpack(bytes: &[u8], folder: &Path) -> io::Result<()> {
    let limit = (bytes.len() as u64)
        .saturating_mul(BEST_RATIO)
        .saturating_add(1 << 20)
        .min(LARGEST_UNPACKED);
    read(GzDecoder::new(bytes), limit, |path, file| {
        let path = folder.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        io::copy(file, &mut fs::File::create_new(path)?).map(drop)
    })
}

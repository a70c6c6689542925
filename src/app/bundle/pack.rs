//! Writes a bundle's archive. Dumps are copied into it from the disk, and never held in memory.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;

use crate::app::files::{self, Readers};
use crate::plan::collection::CollectedFile;
use crate::report::collection::FOLDER;

const TEXT_MODE: u32 = 0o644;
/// What may hold secrets stays private when the bundle is unpacked.
const COLLECTED_MODE: u32 = 0o600;

/// Makes a gzipped archive at `path` that only its owner may read, with everything in it below
/// `top_folder`. The file is whole or absent, and never replaces another.
pub(super) fn write_archive<'a>(
    path: &Path,
    top_folder: &str,
    texts: &IndexMap<String, String>,
    collected: impl Iterator<Item = &'a CollectedFile>,
) -> io::Result<()> {
    let temporary = files::write_temporary(path, b"", Readers::OwnerOnly)?;
    let compressor = GzEncoder::new(BufWriter::new(temporary), Compression::default());
    let mut archive = tar::Builder::new(compressor);
    for (name, text) in texts {
        let name = format!("{top_folder}/{name}");
        let size = text.len() as u64;
        append(&mut archive, &name, TEXT_MODE, size, text.as_bytes())?;
    }
    for file in collected {
        let name = format!("{top_folder}/{FOLDER}/{}", file.name);
        let contents = File::open(&file.path)?;
        append(&mut archive, &name, COLLECTED_MODE, file.size, contents)?;
    }
    let temporary = archive.into_inner()?.finish()?.into_inner()?;
    temporary.as_file().sync_data()?;
    temporary.persist_noclobber(path)?;
    Ok(())
}

/// The header holds nothing of the time or the user, so that the same files make the same archive.
fn append(
    archive: &mut tar::Builder<impl Write>,
    name: &str,
    mode: u32,
    size: u64,
    contents: impl Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    archive.append_data(&mut header, name, contents)
}

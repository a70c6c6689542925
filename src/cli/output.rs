//! Writes results to standard output, or to the files that the user names.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use tempfile::NamedTempFile;

use super::Error;
use crate::config::source::{LARGEST_FILE, decode};
use crate::sim::served;

/// What the file is, if it is one that no report may replace.
pub fn treasure(path: &Path) -> Option<&'static str> {
    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(LARGEST_FILE)
        .read_to_end(&mut start)
        .ok()?;
    let text = decode(&start);
    let kinds = [
        (start.starts_with(b"manifest.json\0"), "a signed record"),
        (
            text.starts_with("-----BEGIN ") && text.contains("PRIVATE KEY"),
            "a private key",
        ),
        (
            path.to_string_lossy().ends_with("-passwords"),
            "a list of passwords",
        ),
        (
            !text.starts_with(served::HEADING)
                && text.lines().any(|line| line.starts_with("schema:")),
            "one of bringup's input files",
        ),
    ];
    kinds
        .into_iter()
        .find_map(|(is_it, what)| is_it.then_some(what))
}

/// Its colours reach a terminal alone.
pub fn text(file: Option<&Path>, text: &str) -> Result<(), Error> {
    let written = match file {
        Some(path) => std::fs::write(path, anstream::adapter::strip_str(text).to_string()),
        None => anstream::stdout().write_all(text.as_bytes()),
    };
    explained(file, written)
}

/// As it is made, since a large run's is hundreds of megabytes.
pub fn json(file: Option<&Path>, value: &impl Serialize) -> Result<(), Error> {
    let write = || {
        let place: Box<dyn Write> = match file {
            Some(path) => Box::new(File::create(path)?),
            None => Box::new(io::stdout().lock()),
        };
        let mut writer = BufWriter::with_capacity(1 << 16, place);
        serde_json::to_writer_pretty(&mut writer, value)?;
        writer.write_all(b"\n").and_then(|()| writer.flush())
    };
    explained(file, write())
}

#[derive(Clone, Copy)]
pub enum IfThere {
    Refuse,
    Replace,
}

/// Modes, before the umask.
pub const ANYONE: u32 = 0o666;
pub const OWNER: u32 = 0o600;

/// On the disk beside `path`, and ready to take its place.
pub fn staged(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| *folder != "")
        .unwrap_or(".".as_ref());
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(bytes)
        .and_then(|()| file.as_file().sync_data())
        .and(Ok(file))
}

/// The file is whole or as it was, whenever the process dies.
pub fn whole(path: &Path, bytes: &[u8], mode: u32, if_there: IfThere) -> Result<(), Error> {
    let put = |file: NamedTempFile| match if_there {
        IfThere::Replace => file.persist(path),
        IfThere::Refuse => file.persist_noclobber(path),
    };
    explained(
        Some(path),
        staged(path, bytes, mode).and_then(|file| Ok(put(file).map(drop)?)),
    )
}

fn explained(file: Option<&Path>, written: io::Result<()>) -> Result<(), Error> {
    match written {
        // `| head` is no trouble, and must not change the exit code.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let place = file.map_or("the result".into(), |path| path.display().to_string());
            Err(Error::Own(format!("cannot write {place}: {error}")))
        }
        _ => Ok(()),
    }
}

//! Who may use a new file or folder in the state folder.
//!
//! Evidence would tell an intruder a good deal, so everything is private unless the folder that it
//! is made in is *shared*, which means that the folder's group may write to it. The new entry then
//! belongs to that group, whatever the umask, and so sharing spreads down from the top folder.
//! What root makes belongs to the owner of the folder around it, so that `sudo` locks nobody out.
//!
//! Owners and modes are changed only through an open handle, and only on what has just been made.
//! A link that someone has left in the folder therefore cannot redirect the change.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;
/// The leading 2 is the set-group-id bit, by which all that is made inside gets the same group.
const SHARED_FOLDER: u32 = 0o2770;
const SHARED_FILE: u32 = 0o660;
const GROUP_MAY_WRITE: u32 = 0o020;
/// Anyone may write, but only to their own entries. That is `/tmp`, which is no team's folder.
const PUBLIC_AND_STICKY: u32 = 0o1002;
const ROOT: u32 = 0;

/// Makes a folder, which must not exist, in one that does.
pub fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE_FOLDER).create(path)?;
    let folder = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_DIRECTORY)
        .open(path)?;
    inherit(&folder, folder_of(path), SHARED_FOLDER)
}

/// Makes a folder and its parents, as far as they are missing.
pub fn make_folders(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
    let missing: Vec<&Path> = path.ancestors().take_while(is_missing).collect();
    for folder in missing.into_iter().rev() {
        match make_folder(folder) {
            // Another thread or process has made it meanwhile.
            Err(_) if folder.is_dir() => {}
            made => made?,
        }
    }
    Ok(())
}

/// Makes a file under a temporary name, to be renamed once it is whole.
pub fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::new_in(folder)?;
    inherit(file.as_file(), folder, SHARED_FILE)?;
    Ok(file)
}

/// Opens a file to read it and append to it, and makes it if it is missing.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true);
    options.custom_flags(libc::O_NOFOLLOW);
    let mut new_only = options.clone();
    match new_only.create_new(true).mode(PRIVATE_FILE).open(path) {
        Ok(file) => {
            inherit(&file, folder_of(path), SHARED_FILE)?;
            Ok(file)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path),
        Err(error) => Err(error),
    }
}

/// The remedy for a refusal. It never suggests another folder, which would have none of this one's
/// locks, failures and guards.
pub fn how_to_get_access(path: &Path) -> String {
    let nearest = path.ancestors().find(|place| place.exists());
    let in_the_way = nearest.unwrap_or(Path::new(".")).display();
    format!(
        "join the group of {in_the_way}, or have its owner share the whole state folder: `chgrp -R \
         GROUP FOLDER && chmod -R g+rwX FOLDER`"
    )
}

/// Gives a new entry of `folder` the owner, group and mode that the top of this file describes.
///
/// The system may refuse a change, as some network file systems do. The entry then stays private,
/// and whoever is shut out by that gets an error which says how to share it.
fn inherit(entry: &File, folder: &Path, shared_mode: u32) -> io::Result<()> {
    let folder = fs::metadata(folder)?;
    let made = entry.metadata()?;
    if made.uid() == ROOT && folder.uid() != ROOT {
        _ = fchown(entry, Some(folder.uid()), Some(folder.gid()));
    }
    if is_shared(folder.mode()) {
        let has_group =
            made.gid() == folder.gid() || fchown(entry, None, Some(folder.gid())).is_ok();
        if has_group {
            _ = entry.set_permissions(Permissions::from_mode(shared_mode));
        }
    }
    Ok(())
}

fn is_shared(folder_mode: u32) -> bool {
    folder_mode & GROUP_MAY_WRITE != 0 && folder_mode & PUBLIC_AND_STICKY != PUBLIC_AND_STICKY
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != "" => folder,
        _ => Path::new("."),
    }
}

//! Reads the SSH public keys that may log in to a newly installed host.
//!
//! No error here quotes a key, because the user may have given a private one by mistake.

use std::path::Path;

use russh::keys::PublicKey;

use super::image::ImagesFolder;
use crate::config::device::Device;
use crate::config::source::{MIB, decode, expand_home, read_limited};

const LARGEST_KEY_FILE: u64 = MIB;

/// The keys that a device's `provision.keys` gives, each as `TYPE DATA` with no comment. Without
/// that key, they are those in the `.pub` file beside `ssh.identity`, if there is one.
pub fn public_keys(device: &Device, images: &ImagesFolder) -> Result<Vec<String>, String> {
    let keys = match &*device.provision.keys {
        Some(entries) => keys_in_entries(entries, &images.inventory_folder),
        None => keys_beside_identity(device),
    };
    keys.map_err(|why| format!("in `provision.keys`, {why}"))
}

/// Each entry is either a key or the path of a file of keys.
fn keys_in_entries(entries: &[String], inventory_folder: &Path) -> Result<Vec<String>, String> {
    let mut keys = Vec::new();
    for entry in entries {
        if is_key_material(entry) {
            keys.extend(parse_keys(entry).map_err(|why| format!("one entry {why}"))?);
        } else {
            let path = inventory_folder.join(expand_home(Path::new(entry)));
            keys.extend(keys_in_file(&path)?);
        }
    }
    Ok(keys)
}

/// Whether an entry is a key and not a path. A private key counts, so that it is not printed as the
/// name of a missing file.
fn is_key_material(entry: &str) -> bool {
    // The data of every OpenSSH public key starts with `AAAA`.
    let is_public_key = entry.trim().contains(char::is_whitespace) && entry.contains("AAAA");
    is_public_key || entry.contains("PRIVATE")
}

fn keys_beside_identity(device: &Device) -> Result<Vec<String>, String> {
    let Some(identity) = device.ssh.as_ref().and_then(|ssh| ssh.identity.as_ref()) else {
        return Ok(Vec::new());
    };
    let path = identity.with_added_extension("pub");
    if !path.exists() {
        return Ok(Vec::new());
    }
    keys_in_file(&path)
}

fn keys_in_file(path: &Path) -> Result<Vec<String>, String> {
    let name = path.display();
    let bytes = read_limited(path, LARGEST_KEY_FILE)
        .map_err(|error| format!("{name} cannot be read: {error}; check the path"))?;
    parse_keys(&decode(&bytes)).map_err(|why| format!("{name} {why}"))
}

/// Parses one or more keys, one to a line. Blank lines and comments are skipped.
fn parse_keys(text: &str) -> Result<Vec<String>, &'static str> {
    const NOT_A_KEY: &str = "is not an SSH public key; give the .pub file, or the line in it";
    let mut keys = Vec::new();
    for line in text.lines().map(str::trim) {
        if !line.is_empty() && !line.starts_with('#') {
            keys.push(key_without_comment(line).ok_or(NOT_A_KEY)?);
        }
    }
    if keys.is_empty() {
        return Err(NOT_A_KEY);
    }
    Ok(keys)
}

/// A key's comment is free text, so it is kept out of the rendered files.
fn key_without_comment(line: &str) -> Option<String> {
    let key = PublicKey::from_openssh(line).ok()?;
    PublicKey::from(key.key_data().clone()).to_openssh().ok()
}

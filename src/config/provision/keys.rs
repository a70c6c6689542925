//! The public keys that may log in to a new host.

use russh::keys::PublicKey;

use super::image::Images;
use crate::config::device::Device;
use crate::config::source::{decode, expand_home, read_limited};

/// Each as its type and its data. No error quotes a key, since it may be a private one.
pub fn public_keys(device: &Device, images: &Images) -> Result<Vec<String>, String> {
    let identity = device.ssh.as_ref().and_then(|ssh| ssh.identity.as_ref());
    let usual = identity
        .map(|path| path.with_added_extension("pub"))
        .filter(|path| path.exists());
    let file = |path: std::path::PathBuf| {
        let read = read_limited(&path, 1 << 20)
            .map_err(|error| format!("cannot be read: {error}; check the path"));
        read.and_then(|bytes| parse(&decode(&bytes)))
            .map_err(|why| format!("{} {why}", path.display()))
    };
    let keys = |written: &String| match written.trim().contains(char::is_whitespace)
        && written.contains("AAAA")
    {
        false if !written.contains("PRIVATE") => {
            file(images.start.join(expand_home(written.as_ref())))
        }
        _ => parse(written).map_err(|why| format!("one {why}")),
    };
    let all: Result<Vec<_>, _> = match &*device.provision.keys {
        Some(written) => written.iter().map(keys).collect(),
        None => usual.into_iter().map(file).collect(),
    };
    Ok(all
        .map_err(|why| format!("of `provision.keys`, {why}"))?
        .concat())
}

fn parse(text: &str) -> Result<Vec<String>, String> {
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let bare = |line| {
        PublicKey::from(PublicKey::from_openssh(line).ok()?.key_data().clone())
            .to_openssh()
            .ok()
    };
    let keys: Option<Vec<String>> = lines.map(bare).collect();
    keys.filter(|keys| !keys.is_empty())
        .ok_or_else(|| "is not an SSH public key; give the .pub file, or its line".into())
}

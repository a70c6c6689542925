//! Makes a random password, and stores it before any BMC is given it, so that it cannot be lost.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use secrecy::SecretString;
use tempfile::NamedTempFile;

use super::file::{Result, StoreError};
use super::passwords::read_password_file;
use crate::sharing::folder_of;

/// A password has some of each class. Characters that look alike, or that a shell or a BMC treats
/// specially, are left out.
const CHARACTER_CLASSES: [&[u8]; 4] = [
    b"ABCDEFGHJKLMNPQRSTUVWXYZ",
    b"abcdefghijkmnopqrstuvwxyz",
    b"23456789",
    b"-_",
];
/// A random byte is reduced to this range, and dropped if it then lies past the alphabet. The range
/// divides 256, so every character is equally likely.
const INDEX_RANGE: u8 = 64;

/// Stores a new password at `path`, readable by its owner only, and returns it. If the file has
/// been made meanwhile for another device, the password in it is returned instead.
///
/// `length` comes from `PasswordLimits::length_to_generate`, which leaves room for every class.
pub fn create(path: &Path, length: usize) -> Result<SecretString> {
    let folder = folder_of(path);
    store_and_read_back(path, folder, length).map_err(|error| StoreError::Write(path.into(), error))
}

fn store_and_read_back(path: &Path, folder: &Path, length: usize) -> io::Result<SecretString> {
    let password = random_password(length)?;
    // The folder and the file are private even inside a folder that a group shares.
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{password}")?;
    file.as_file().sync_all()?;
    if let Err(refused) = file.persist_noclobber(path)
        && refused.error.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(refused.error);
    }
    File::open(folder)?.sync_all()?;

    let stored = read_password_file(path)?;
    if stored.is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    Ok(stored.into())
}

fn random_password(length: usize) -> io::Result<String> {
    let alphabet = CHARACTER_CLASSES.concat();
    loop {
        let mut random = vec![0; length * 2];
        aws_lc_rs::rand::fill(&mut random)
            .map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let candidate: Vec<u8> = random
            .iter()
            .filter_map(|byte| alphabet.get(usize::from(byte % INDEX_RANGE)).copied())
            .take(length)
            .collect();
        if candidate.len() == length && suits_every_bmc(&candidate) {
            return Ok(candidate.into_iter().map(char::from).collect());
        }
    }
}

fn suits_every_bmc(password: &[u8]) -> bool {
    // Some BMCs refuse a repeated character, or a sequence such as `ab`.
    let is_varied = password
        .windows(2)
        .all(|pair| pair[0].abs_diff(pair[1]) > 1);
    let has_each_class = CHARACTER_CLASSES
        .iter()
        .all(|class| password.iter().any(|byte| class.contains(byte)));
    password.first().is_some_and(u8::is_ascii_alphabetic) && is_varied && has_each_class
}

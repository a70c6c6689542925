//! Makes a password, and puts it where it will be found before any BMC is given it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use secrecy::SecretString;
use tempfile::NamedTempFile;

use super::file::{self, Result, StoreError};
use crate::config::source::read_limited;

/// The BMCs that we know take from 13 to 20 characters.
const LENGTH: usize = 18;
/// Each kind is used. Characters that look alike, or that a shell or a BMC minds, are not.
const KINDS: [&[u8]; 4] = [
    b"ABCDEFGHJKLMNPQRSTUVWXYZ",
    b"abcdefghijkmnopqrstuvwxyz",
    b"23456789",
    b"-_",
];

/// Only its owner can read the file. If another device has made it meanwhile, that password is used.
pub fn create(path: &Path) -> Result<SecretString> {
    let folder = path
        .parent()
        .filter(|folder| *folder != "")
        .unwrap_or(Path::new("."));
    file::make_folders(folder)?;
    let store = || {
        let (password, mut file) = (draw()?, NamedTempFile::new_in(folder)?);
        writeln!(file, "{password}")?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(refused.error);
            }
            _ => File::open(folder)?.sync_all()?,
        }
        let stored = super::passwords::first_line(&read_limited(path, super::passwords::LONGEST)?);
        if stored.is_empty() {
            Err(io::Error::other("it is empty"))
        } else {
            Ok(stored.into())
        }
    };
    store().map_err(|error| StoreError::Write(path.into(), error))
}

fn draw() -> io::Result<String> {
    let alphabet = KINDS.concat();
    loop {
        let mut random = [0; LENGTH * 2];
        aws_lc_rs::rand::fill(&mut random)
            .map_err(|_| io::Error::other("there are no random numbers"))?;
        let drawn: Vec<u8> = random
            .iter()
            .filter_map(|byte| alphabet.get(usize::from(byte % 64)).copied())
            .take(LENGTH)
            .collect();
        // Some BMCs refuse a repeated character, or a run such as `ab`.
        let is_varied = drawn.windows(2).all(|pair| pair[0].abs_diff(pair[1]) > 1);
        let has_each_kind = KINDS
            .iter()
            .all(|kind| drawn.iter().any(|c| kind.contains(c)));
        if drawn.len() == LENGTH && drawn[0].is_ascii_alphabetic() && is_varied && has_each_kind {
            return Ok(drawn.into_iter().map(char::from).collect());
        }
    }
}

//! A record's outer tar file. It is written the same way every time.
//!
//! Tar readers ignore many of an archive's bytes. This one accepts only the very bytes that the
//! writer makes of the same members, so that nothing in a record can change unnoticed.

use std::fs::File;
use std::io::{self, Read, Write};

use super::spool::{Spool, write_hashed};

/// The size of the largest record that is read.
pub const LARGEST_RECORD: u64 = 16 << 30;
/// The size of the largest member that is read into memory: a manifest, or a signature.
const LARGEST_SMALL_MEMBER: u64 = 16 << 20;
const BLOCK: usize = 512;

/// A file's header. It holds nothing of the time or the user, so that the same files make the same
/// archive.
pub(super) fn tar_header(size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// Writes the named members of `spool` to `file`, and returns the sha256 of the whole.
pub(super) fn write<'a>(
    spool: &Spool,
    names: impl Iterator<Item = &'a str>,
    file: &File,
) -> io::Result<String> {
    let ((), sha256) = write_hashed(file, |output| {
        let mut archive = tar::Builder::new(output);
        for name in names {
            let (size, contents) = spool.open(name)?;
            archive.append_data(&mut tar_header(size), name, contents)?;
        }
        archive.finish()
    })?;
    Ok(sha256)
}

/// Reads a record's members one after another.
pub(super) struct ContainerReader<R> {
    input: io::Take<R>,
}

/// The name and size of the member that comes next.
pub(super) struct NextMember {
    pub name: String,
    size: u64,
}

impl<R: Read> ContainerReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: input.take(LARGEST_RECORD),
        }
    }

    /// Reads the next header. None at the archive's end, after which there must be nothing.
    pub fn next_member(&mut self) -> io::Result<Option<NextMember>> {
        let mut block = [0; BLOCK];
        self.input.read_exact(&mut block).map_err(cut_short)?;
        if block == [0; BLOCK] {
            self.skip_zeros(BLOCK)?;
            return match self.input.read(&mut block)? {
                0 => Ok(None),
                _ => Err(altered()),
            };
        }
        let found = tar::Header::from_byte_slice(&block);
        let name = String::from_utf8_lossy(&found.path_bytes()).into_owned();
        let size = found.entry_size().map_err(|_| altered())?;
        let mut expected = tar_header(size);
        expected.set_path(&name).map_err(|_| altered())?;
        expected.set_cksum();
        if *expected.as_bytes() != block {
            return Err(altered());
        }
        Ok(Some(NextMember { name, size }))
    }

    /// Copies the contents of the member whose header has just been read.
    pub fn copy(&mut self, member: &NextMember, output: &mut dyn Write) -> io::Result<()> {
        let copied = io::copy(&mut self.input.by_ref().take(member.size), output)?;
        if copied < member.size {
            return Err(cut_short(io::ErrorKind::UnexpectedEof.into()));
        }
        let padding = member.size.next_multiple_of(BLOCK as u64) - member.size;
        self.skip_zeros(padding as usize)
    }

    /// Reads a small member, whose header has just been read, and which must have this name.
    pub fn read_small(&mut self, member: Option<NextMember>, name: &str) -> io::Result<Vec<u8>> {
        let member = match member {
            Some(member) if member.name == name => member,
            Some(other) => {
                let found = other.name;
                let reason = format!("it has {found} where only {name} can be");
                return Err(io::Error::other(reason));
            }
            None => return Err(io::Error::other(format!("it has no {name}"))),
        };
        if member.size > LARGEST_SMALL_MEMBER {
            return Err(io::Error::other(format!("{name} has an absurd size")));
        }
        let mut bytes = Vec::new();
        self.copy(&member, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads the next member, which must be small and have this name.
    pub fn next_small(&mut self, name: &str) -> io::Result<Vec<u8>> {
        let member = self.next_member()?;
        self.read_small(member, name)
    }

    fn skip_zeros(&mut self, length: usize) -> io::Result<()> {
        let mut bytes = vec![0; length];
        self.input.read_exact(&mut bytes).map_err(cut_short)?;
        if bytes.iter().any(|byte| *byte != 0) {
            return Err(altered());
        }
        Ok(())
    }
}

fn altered() -> io::Error {
    io::Error::other("the archive is not as bringup wrote it")
}

fn cut_short(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the archive ends too soon"),
        _ => error,
    }
}

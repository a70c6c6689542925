//! Holds a record's members in one temporary file, and hashes each on its way in.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};
use data_encoding::HEXLOWER;
use indexmap::IndexMap;

const BUFFER_BYTES: usize = 1 << 17;

/// Named byte strings, in the order that they were added. The file has no name, so it disappears
/// however the process ends.
pub(super) struct Spool {
    file: File,
    members: IndexMap<String, Member>,
}

struct Member {
    offset: u64,
    size: u64,
    sha256: String,
}

impl Spool {
    /// An empty spool on the file system of `folder`.
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            members: IndexMap::new(),
        })
    }

    /// Adds a member with whatever `fill` writes.
    pub fn add<T>(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        if self.members.contains_key(name) {
            return Err(io::Error::other(format!("it holds {name} twice")));
        }
        let offset = self.file.seek(SeekFrom::End(0))?;
        let (result, sha256) = write_hashed(&self.file, fill)?;
        let size = self.file.stream_position()? - offset;
        let member = Member {
            offset,
            size,
            sha256,
        };
        self.members.insert(name.into(), member);
        Ok(result)
    }

    /// Adds a member that is small enough to be in memory.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, |member| member.write_all(bytes))
    }

    /// A member's size and contents. Only one member can be read at a time.
    pub fn open(&self, name: &str) -> io::Result<(u64, impl Read + use<'_>)> {
        let member = self.members.get(name);
        let member = member.ok_or_else(|| io::Error::other(format!("it has no {name}")))?;
        (&self.file).seek(SeekFrom::Start(member.offset))?;
        let contents = (&self.file).take(member.size);
        let contents = BufReader::with_capacity(BUFFER_BYTES, contents);
        Ok((member.size, contents))
    }

    /// The members' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    /// The sha256 of a member.
    pub fn hash(&self, name: &str) -> Option<&String> {
        Some(&self.members.get(name)?.sha256)
    }

    /// The sha256 of each member.
    pub fn hashes(&self) -> BTreeMap<String, String> {
        let members = self.members.iter();
        let hashes = members.map(|(name, member)| (name.clone(), member.sha256.clone()));
        hashes.collect()
    }
}

/// Lets `fill` write to `file`, and returns its result with the sha256 of what it wrote.
pub(super) fn write_hashed<T>(
    file: &File,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<(T, String)> {
    let mut hashing = HashingWriter {
        file,
        digest: Context::new(&SHA256),
    };
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, &mut hashing);
    let result = fill(&mut buffered)?;
    buffered.flush()?;
    drop(buffered);
    Ok((result, HEXLOWER.encode(hashing.digest.finish().as_ref())))
}

struct HashingWriter<'a> {
    file: &'a File,
    digest: Context,
}

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.digest.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

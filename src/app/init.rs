//! Writes out the built-in examples and the schemas, for a site to edit. It never overwrites a
//! file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};

use super::error::{AppError, Result};
use super::files::create_parents;
use crate::config::definitions;
use crate::config::playbook::PLAYBOOKS;
use crate::config::provision::image::IMAGES;
use crate::config::schema::InputKind;
use crate::config::source::EXAMPLES;
use crate::platform::DefinitionKind;
use crate::sim;

/// The scripts in this folder are commands for an inventory to name, so they are made executable.
const PROGRAMS: &str = "inventories/readings";

/// The files that [`init`] dealt with.
#[derive(Default)]
pub struct InitResult {
    pub written: Vec<PathBuf>,
    /// Those that were already there, and were left alone.
    pub kept: Vec<PathBuf>,
}

/// Writes the examples under `folder`, with the JSON Schema of each of `input_kinds`.
pub fn init(folder: &Path, input_kinds: &[InputKind]) -> Result<InitResult> {
    let built_in_folders = [
        ("inventories", &EXAMPLES),
        ("playbooks", &PLAYBOOKS),
        ("images", &IMAGES),
        ("bmc-mocks", &sim::FILES),
    ];
    let mut result = InitResult::default();
    for (name, contents) in built_in_folders {
        result.add_folder(&folder.join(name), contents)?;
    }
    for kind in input_kinds {
        let schema = format!(
            "{:#}\n",
            kind.schema::<crate::acceptance::StageSchema>(&definitions::built_in().names())
        );
        result.add_file(
            folder.join(format!("schemas/{kind}.schema.json")),
            schema.as_bytes(),
        )?;
    }
    Ok(result)
}

impl InitResult {
    /// An embedded file's path starts at the top of its embedded folder, which goes to `root`.
    fn add_folder(&mut self, root: &Path, folder: &Dir<'_>) -> Result<()> {
        for entry in folder.entries() {
            match entry {
                DirEntry::Dir(inner) if holds_definitions(inner) => {}
                DirEntry::Dir(inner) => self.add_folder(root, inner)?,
                DirEntry::File(file) => self.add_file(root.join(file.path()), file.contents())?,
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: PathBuf, contents: &[u8]) -> Result<()> {
        match create_new(&path, contents) {
            Ok(()) => self.written.push(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {
                self.kept.push(path)
            }
            Err(error) => return Err(AppError::cannot_write(&path, error)),
        }
        Ok(())
    }
}

/// Whether these are the built-in platforms or dialects. A copy of one would take its place, and so
/// hide the corrections of every later release. `bringup platform show` prints them.
fn holds_definitions(folder: &Dir<'_>) -> bool {
    let mut kinds = DefinitionKind::ALL.into_iter();
    kinds.any(|kind| folder.path() == Path::new(definitions::folder_of(kind)))
}

fn create_new(path: &Path, contents: &[u8]) -> io::Result<()> {
    create_parents(path)?;
    let is_program =
        contents.starts_with(b"#!") && path.parent().is_some_and(|it| it.ends_with(PROGRAMS));
    let mut options = File::options();
    options.write(true).create_new(true);
    if is_program {
        options.mode(0o777);
    }
    let written = options.open(path)?.write_all(contents);
    if written.is_err() {
        // Half a file would be taken for the user's own on the next try.
        _ = fs::remove_file(path);
    }
    written
}

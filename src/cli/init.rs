//! `bringup init`. It never overwrites a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use include_dir::{Dir, DirEntry};
use serde_json::json;

use super::context::Context;
use super::{CommandResult, Error, Exit};
use crate::config::playbook::PLAYBOOKS;
use crate::config::provision::image::IMAGES;
use crate::config::schema::Input;
use crate::config::source::EXAMPLES;
use crate::model::SCHEMA;
use crate::model::text::count;
use crate::platform;
use crate::sim;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    let folders = [
        ("inventories", &EXAMPLES),
        ("playbooks", &PLAYBOOKS),
        ("images", &IMAGES),
        ("bmc-mocks", &sim::FILES),
    ];
    let embedded = folders.into_iter().flat_map(|(name, data)| {
        files(data)
            .into_iter()
            .map(move |file| (Path::new(name).join(file.path()), file.contents().to_vec()))
    });
    let schemas = Input::value_variants().iter().map(|input| {
        (
            format!("schemas/{input}.schema.json").into(),
            format!("{:#}\n", input.schema(&platform::names())).into_bytes(),
        )
    });
    for (path, contents) in embedded.chain(schemas) {
        let path = args.folder.join(path);
        match create(&path, &contents) {
            Ok(()) => written.push(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {
                kept.push(path)
            }
            Err(error) => {
                return Err(Error::Own(format!(
                    "cannot write {}: {error}",
                    path.display()
                )));
            }
        }
    }
    context.show(&json!({"schema": SCHEMA, "written": written, "kept": kept}), || {
        let kept =
            if kept.is_empty() { String::new() } else { format!(", and left alone {} already there", kept.len()) };
        format!(
            "Wrote {} under {}{kept}.\n\n\
             Try the simulated pilot:  bringup preflight rack-a\n\
             For your own site:        copy inventories/site-template.yaml to inventory.yaml, and fill it in\n",
            count(written.len(), "file"),
            args.folder.join("{inventories,playbooks,images,bmc-mocks,schemas}").display(),
        )
    })?;
    Ok(Exit::Pass)
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a include_dir::File<'a>> {
    let within = |entry: &'a DirEntry<'a>| match entry {
        DirEntry::Dir(inner) => files(inner),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(within).collect()
}

fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    // Half a file would be taken for the user's own on the next try.
    File::create_new(path)?
        .write_all(contents)
        .inspect_err(|_| _ = fs::remove_file(path))
}

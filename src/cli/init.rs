//! `bringup init`. It never overwrites a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};
use serde_json::json;

use super::context::Context;
use super::{Error, Exit, Outcome};
use crate::config::playbook::PLAYBOOKS;
use crate::config::provision::image::IMAGES;
use crate::config::source::EXAMPLES;
use crate::model::SCHEMA;
use crate::model::text::count;
use crate::sim;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for (name, data) in
        [("inventories", &EXAMPLES), ("playbooks", &PLAYBOOKS), ("images", &IMAGES), ("bmc-mocks", &sim::FILES)]
    {
        for file in files(data) {
            let path = args.folder.join(name).join(file.path());
            match create(&path, file.contents()) {
                Ok(()) => written.push(path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => kept.push(path),
                Err(error) => return Err(Error::Own(format!("cannot write {}: {error}", path.display()))),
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
            args.folder.join("{inventories,playbooks,images,bmc-mocks}").display(),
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
    File::create_new(path)?.write_all(contents)
}

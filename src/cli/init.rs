//! `bringup init`, which writes out the built-in examples for a site to edit.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;

use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::init::{InitResult, init};
use crate::config::schema::InputKind;
use crate::model::SCHEMA;
use crate::model::text::count;

const NEXT_STEPS: &str = "Try the simulated pilot:  bringup preflight rack-a\n\
    For your own site:        copy inventories/site-template.yaml to inventory.yaml, and fill it \
    in\n";

/// The arguments of `bringup init`.
#[derive(clap::Args)]
pub struct InitArgs {
    /// The folder to write them in. Files that are already there are left alone
    #[arg(default_value = ".")]
    folder: PathBuf,
}

/// Runs `bringup init`.
pub fn run(args: &InitArgs, context: &Context) -> CommandResult {
    let result = init(&args.folder, InputKind::value_variants())?;
    let json = json!({"schema": SCHEMA, "written": result.written, "kept": result.kept});
    context.show(&json, || text(&result, &args.folder))?;
    Ok(Exit::Pass)
}

fn text(result: &InitResult, folder: &Path) -> String {
    let files = count(result.written.len(), "file");
    let folders = folder.join("{inventories,playbooks,images,bmc-mocks,schemas}");
    let kept = match result.kept.len() {
        0 => String::new(),
        kept => format!(", and left alone {kept} already there"),
    };
    format!(
        "Wrote {files} under {}{kept}.\n\n{NEXT_STEPS}",
        folders.display()
    )
}

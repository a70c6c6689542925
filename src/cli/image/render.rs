//! `bringup image render`, which writes the targets' install files to a folder, or checks them.

use std::path::Path;

use serde_json::{Value, json};
use similar::TextDiff;

use crate::app::error::AppError;
use crate::app::image::render::{FileChange, RenderJob, Rendering, render};
use crate::cli::args::{ConnectArgs, TargetArgs, parse_interface};
use crate::cli::context::Context;
use crate::cli::exit::{CommandResult, Exit};
use crate::config::provision::word::InterfaceName;
use crate::model::SCHEMA;
use crate::model::text::{count, printable};

/// The arguments of `bringup image render`.
#[derive(clap::Args)]
pub struct RenderArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Write nothing. Show how the folder differs from what would be rendered, and exit 1 if it
    /// does
    #[arg(long)]
    check: bool,
    /// Use this image instead of the inventory's
    #[arg(long, value_name = "NAME|FILE")]
    image: Option<String>,
    /// The interface that the DHCP server is to listen on
    #[arg(long, value_name = "NAME", value_parser = parse_interface)]
    interface: Option<InterfaceName>,
    /// Ask the BMCs for any MAC addresses that the inventory lacks
    #[arg(long)]
    ask_bmcs: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup image render`.
pub async fn run(args: RenderArgs, context: &Context) -> CommandResult {
    let Some(folder) = &context.output else {
        return Err(AppError::usage("give -o the folder to render into"));
    };
    let job = RenderJob {
        folder: folder.clone(),
        targets: args.targets.targets(),
        image: args.image,
        interface: args.interface,
        ask_bmcs: args.ask_bmcs,
    };
    let Some(rendering) = render(&context.job(&args.connect), job).await? else {
        return Ok(Exit::Unknown);
    };
    let json = rendering_json(&rendering, folder, args.check);
    let folder_name = printable(&folder.display().to_string());
    let changes = &rendering.changes;
    if args.check {
        context.show_on_stdout(&json, || describe_changes(changes, &folder_name))?;
        return Ok(if changes.is_empty() {
            Exit::Pass
        } else {
            Exit::Fail
        });
    }

    rendering.write()?;
    let files = count(rendering.files.len(), "file");
    let nodes = count(rendering.node_count, "node");
    let text = format!(
        "Rendered {files} for {nodes} in {folder_name}; {} changed.\n",
        changes.len()
    );
    context.show_on_stdout(&json, || text)?;
    Ok(Exit::Pass)
}

fn rendering_json(rendering: &Rendering, folder: &Path, only_checks: bool) -> Value {
    let mut changed = Vec::new();
    let mut written = Vec::new();
    for change in &rendering.changes {
        changed.push(&change.path);
        if change.new_text.is_some() && !only_checks {
            written.push(&change.path);
        }
    }
    json!({
        "schema": SCHEMA,
        "folder": folder,
        "files": Vec::from_iter(rendering.files.keys()),
        "changed": changed,
        "written": written,
    })
}

fn describe_changes(changes: &[FileChange], folder_name: &str) -> String {
    if changes.is_empty() {
        return format!("{folder_name} is as it would be rendered.\n");
    }
    let diffs: String = changes.iter().map(unified_diff).collect();
    format!(
        "{diffs}\n{} of {folder_name} would change.\n",
        count(changes.len(), "file")
    )
}

fn unified_diff(change: &FileChange) -> String {
    let header = |side: &str, text: Option<&str>| match text {
        Some(_) => format!("{side}/{}", change.path),
        None => "/dev/null".into(),
    };
    let old = change.old_text.as_deref();
    let new = change.new_text.as_deref();
    let diff = TextDiff::from_lines(old.unwrap_or(""), new.unwrap_or(""))
        .unified_diff()
        .header(&header("a", old), &header("b", new))
        .to_string();
    diff.lines().map(|line| printable(line) + "\n").collect()
}

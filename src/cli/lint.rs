//! `bringup inventory lint`, which finds mistakes in an input file.

use std::path::PathBuf;

use serde_json::json;

use super::context::Context;
use super::exit::CommandResult;
use crate::app::lint::{DeviceCount, LintResult, lint_file};
use crate::model::SCHEMA;
use crate::model::finding::Status;
use crate::model::text::{count, printable};
use crate::report::layout::coloured;
use crate::report::problems;

/// The arguments of `bringup inventory lint`.
#[derive(clap::Args)]
pub struct LintArgs {
    /// An inventory, a cabling plan, or any file that can be imported [default: the inventory]
    file: Option<PathBuf>,
}

/// Runs `bringup inventory lint`.
pub fn run(args: &LintArgs, context: &Context) -> CommandResult {
    let result = lint_file(&context.site(), args.file.as_deref())?;
    let json = json!({
        "schema": SCHEMA,
        "file": result.label,
        "verdict": result.verdict(),
        "device_count": result.devices.as_ref().map(|counted| counted.devices),
        "cabling": result.cabling,
        "problems": result.problems,
    });
    context.show(&json, || text(&result))?;
    Ok(result.verdict().into())
}

fn text(result: &LintResult) -> String {
    let mut text = problems::render(&result.problems);
    if !result.problems.is_empty() {
        text.push('\n');
    }

    let mut contents = Vec::new();
    if let Some(DeviceCount { devices, racks }) = result.devices {
        contents.push(format!(
            "{} in {}",
            count(devices, "device"),
            count(racks, "rack")
        ));
    }
    if let Some(cabling) = &result.cabling {
        let links = count(cabling.links, "link");
        contents.push(format!(
            "{links} between {}",
            count(cabling.devices.len(), "device")
        ));
    }
    text += &format!(
        "{} has {}.\n",
        printable(&result.label),
        contents.join(", and ")
    );

    let verdict = result.verdict();
    text += &format!(
        "Verdict: {} ({}, {}).\n",
        coloured(verdict.into(), &verdict.to_string().to_uppercase()),
        count(result.count(Status::Fail), "failure"),
        count(result.count(Status::Warn), "warning")
    );
    text
}

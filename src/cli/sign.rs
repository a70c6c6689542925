//! `bringup sign`, which packs a run into a signed record.

use std::path::PathBuf;

use serde_json::json;

use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::report::ReportArgs;
use crate::app::error::AppError;
use crate::app::judge::judge_saved;
use crate::app::records::{KEY_VARIABLE, SignedRecord, sign, signing_key};
use crate::model::SCHEMA;
use crate::model::finding::Report;
use crate::model::text::printable;
use crate::report::summary::marks;
use crate::report::text::verdict_line;
use crate::run::Purpose;

/// The arguments of `bringup sign`.
#[derive(clap::Args)]
pub struct SignArgs {
    #[command(flatten)]
    run: ReportArgs,
    /// The SSH private key to sign with, or the public key of one that is in ssh-agent [default:
    /// your usual key in ~/.ssh]
    #[arg(long, value_name = "FILE", env = KEY_VARIABLE)]
    key: Option<PathBuf>,
}

/// Runs `bringup sign`. It succeeds whatever the run's verdict is.
pub fn run(args: &SignArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let key = args.key.clone().or_else(signing_key).ok_or_else(|| {
        AppError::usage("there is no key to sign with; give --key, or make one with `ssh-keygen`")
    })?;
    let judged = judge_saved(&site, &args.run.request())?;
    let record = sign(&site, &judged, &key, context.output.as_deref())?;
    let json = json!({
        "schema": SCHEMA,
        "file": record.path,
        "sha256": record.sha256,
        "key": record.key_fingerprint,
        "run": judged.run.id,
        "command": judged.run.purpose,
        "simulated": judged.report.simulated,
        "verdict": judged.report.verdict,
    });
    context.show_on_stdout(&json, || text(&record, &judged.report))?;
    Ok(Exit::Pass)
}

fn text(record: &SignedRecord, report: &Report) -> String {
    let mut lines = marks(report);
    if report.command != Purpose::Accept {
        lines.push(format!(
            "Note: This is only a {} run. It put no load on the devices, and is no acceptance.",
            report.command
        ));
    }
    lines.push(format!(
        "Wrote {}, signed by {}.",
        record.path.display(),
        record.key_fingerprint
    ));
    let lines: String = lines.iter().map(|line| printable(line) + "\n").collect();
    lines + &verdict_line(report)
}

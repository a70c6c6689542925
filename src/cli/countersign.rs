//! `bringup countersign`, by which the other party signs a record too.

use std::path::PathBuf;

use serde_json::json;

use super::context::{Context, Format};
use super::exit::{CommandResult, Exit};
use super::output::{say, write_text};
use super::sign::KeyArgs;
use crate::app::error::AppError;
use crate::app::operator::Operator;
use crate::app::records::PendingCountersignature;
use crate::model::SCHEMA;
use crate::model::text::printable;

/// The arguments of `bringup countersign`.
#[derive(clap::Args)]
pub struct CountersignArgs {
    /// A record that `bringup sign` made. It stays as it is, and the copy with your signature goes
    /// to -o [default: NAME-countersigned.tar]
    record: PathBuf,
    #[command(flatten)]
    key: KeyArgs,
    /// Sign only if a key in this file has signed: an OpenSSH allowed_signers file, or a file of
    /// public keys. It can be given several times
    #[arg(long, value_name = "FILE")]
    signers: Vec<PathBuf>,
    /// Do not ask before signing. Without a terminal, nothing is asked anyway
    #[arg(short, long)]
    yes: bool,
}

/// Runs `bringup countersign`. It succeeds whatever the verdict in the record is.
pub async fn run(args: &CountersignArgs, context: &Context) -> CommandResult {
    let key = args.key.find()?;
    let destination = context.output.as_deref();
    let pending = PendingCountersignature::new(&args.record, &args.signers, &key, destination)?;

    let shown = pending.verification.text(context.is_verbose());
    match context.format {
        Format::Json => say(shown.trim_end()),
        _ => write_text(None, &shown)?,
    }
    pending.check()?;
    let terminal = context.terminal();
    let question = "\nYour signature will cover this record, and the signatures on it.";
    if !args.yes && terminal.can_be_asked() && !terminal.confirm(question.into()).await {
        return Err(AppError::Refused("nothing was signed".into()));
    }

    let verification = json!(pending.verification);
    let record = pending.sign()?;
    let json = json!({
        "schema": SCHEMA,
        "file": record.path,
        "sha256": record.sha256,
        "key": record.newest_key(),
        "keys": record.keys,
        "verification": verification,
    });
    context.show_on_stdout(&json, || {
        let path = printable(&record.path.to_string_lossy());
        let key = record.newest_key();
        format!("\nWrote {path}, countersigned by {key}.\n")
    })?;
    Ok(Exit::Pass)
}

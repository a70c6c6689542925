//! `bringup note`, which gives a finding an owner or records what was done about it.

use jiff::Timestamp;
use serde_json::json;

use super::args::{FindingArgs, parse_non_blank};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::error::AppError;
use crate::app::waive::{SavedNote, add_note};
use crate::model::finding::Action;
use crate::store::operator_name;

/// The arguments of `bringup note`.
#[derive(clap::Args)]
pub struct NoteArgs {
    #[command(flatten)]
    finding: FindingArgs,
    /// Who is responsible for fixing it
    #[arg(long, value_name = "NAME", required_unless_present = "action")]
    #[arg(value_parser = parse_non_blank)]
    owner: Option<String>,
    /// What was done about it
    #[arg(long, value_name = "TEXT", value_parser = parse_non_blank)]
    action: Option<String>,
    /// Who did that [default: you]
    #[arg(long, value_name = "NAME", requires = "action", value_parser = parse_non_blank)]
    by: Option<String>,
    /// When it was done, such as 2027-01-05T14:30Z [default: now]
    #[arg(long, value_name = "TIME", requires = "action")]
    at: Option<Timestamp>,
}

/// Runs `bringup note`.
pub fn run(args: NoteArgs, context: &Context) -> CommandResult {
    let now = Timestamp::now();
    let at = args.at.unwrap_or(now);
    if at > now {
        return Err(AppError::usage(
            "--at is in the future; record an action only after it has been done",
        ));
    }
    let action = args.action.map(|action| Action {
        action,
        by: args.by.unwrap_or_else(operator_name),
        at,
    });
    let SavedNote { note, simulated } = add_note(
        &context.site(),
        args.finding.query(None),
        args.owner,
        action,
    )?;

    let mut json = json!(note);
    json["simulated"] = simulated.into();
    let text = format!(
        "Noted. Reports show it beside {} on {}.\n",
        note.check.unwrap_or_default(),
        note.place
    );
    context.show(&json, || text)?;
    Ok(Exit::Pass)
}

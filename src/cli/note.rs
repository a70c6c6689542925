//! `bringup note`.

use jiff::Timestamp;
use serde_json::json;

use super::context::Context;
use super::judged::Judged;
use super::which::{Which, words};
use super::{CommandResult, Error, Exit};
use crate::engine::who;
use crate::history::Note;
use crate::model::SCHEMA;
use crate::model::finding::Action;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Who has it in hand
    #[arg(long, value_name = "NAME", required_unless_present = "action", value_parser = words)]
    owner: Option<String>,
    /// What was done about it
    #[arg(long, value_name = "TEXT", value_parser = words)]
    action: Option<String>,
    /// Who did that [default: you]
    #[arg(long, value_name = "NAME", requires = "action", value_parser = words)]
    by: Option<String>,
    /// When, such as 2027-01-05T14:30Z [default: now]
    #[arg(long, value_name = "TIME", requires = "action")]
    at: Option<Timestamp>,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if args.at.is_some_and(|at| at > Timestamp::now()) {
        return Err(Error::Usage(
            "--at is in the future; record what was done once it has been".into(),
        ));
    }
    let (Judged { run, .. }, _) = args.which.find(context)?;
    let action = args.action.map(|action| Action {
        action,
        by: args.by.unwrap_or_else(who),
        at: args.at.unwrap_or_else(Timestamp::now),
    });
    let note = Note {
        schema: SCHEMA,
        place: args.which.place,
        check: args.which.check,
        owner: args.owner,
        action,
    };
    context.store(run.simulated).add_note(&note)?;
    let mut json = json!(note);
    json["simulated"] = run.simulated.into();
    context.show(&json, || {
        format!(
            "Noted. Reports show it beside {} on {}.\n",
            note.check, note.place
        )
    })?;
    Ok(Exit::Pass)
}

//! `bringup note`, which says who owns a problem and what is happening about it, and
//! `bringup notes`, which lists what has been said.

use indexmap::IndexSet;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::args::{FindingArgs, parse_non_blank};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::error::{AppError, Result};
use crate::app::notes::{self, ChangedNotes, ListedNote, NoteContent, NoteSubject, NoteWords};
use crate::model::SCHEMA;
use crate::model::finding::Action;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, format_time};
use crate::report::layout::{fold_rows, hanging, table};
use crate::store::operator_name;

/// The arguments of `bringup note`.
#[derive(clap::Args)]
#[command(override_usage = "bringup note [OPTIONS] <TARGETS>... [CHECK] [TEXT]")]
pub struct NoteArgs {
    /// Devices, ranges, racks or groups; then a check, if the note is about its findings; then any
    /// text
    #[arg(required = true, value_name = "TARGETS CHECK TEXT")]
    words: Vec<String>,
    /// What there is to say, such as what the work is waiting for
    #[arg(long, short = 'm', alias = "message", value_parser = parse_non_blank)]
    text: Option<String>,
    /// Who is responsible for it
    #[arg(long, value_name = "NAME", value_parser = parse_non_blank)]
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
    /// Close the open notes there. They stay on file
    #[arg(long, aliases = ["done", "resolve"], conflicts_with_all = ["owner", "run"])]
    close: bool,
    #[command(flatten)]
    finding: FindingArgs,
}

/// The arguments of `bringup notes`.
#[derive(clap::Args)]
pub struct NotesArgs {
    /// Racks, devices, ranges or groups [default: all]
    targets: Vec<String>,
    /// List the closed notes too
    #[arg(long, short)]
    all: bool,
}

/// Runs `bringup note`.
pub fn run(args: NoteArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let action = action_of(&args)?;
    let words = NoteWords::split(&site, args.words)?;
    if let (Some(extra), Some(_)) = (&words.text, &args.text) {
        return Err(AppError::Usage(format!(
            "`{extra}` is no check, rack or device, and --text gives the note; leave one out"
        )));
    }
    let subject = match words.check {
        Some(check) => {
            notes::require_known_check(&check)?;
            NoteSubject::Findings(args.finding.query(words.targets, check))
        }
        None if args.finding.run.is_some() => {
            return Err(AppError::usage(
                "--run says where a finding is; name its check too, or leave --run out",
            ));
        }
        None => NoteSubject::Places(words.targets),
    };
    let content = NoteContent {
        owner: args.owner,
        action,
        text: args.text.or(words.text),
    };

    let changed = if args.close {
        notes::close(&site, &subject, &content)?
    } else if content.is_empty() {
        return Err(AppError::usage(
            "the note says nothing; give some text, --owner, --action or --close",
        ));
    } else {
        notes::add(&site, &subject, &content)?
    };
    // Release 1 wrote one note, and gave it as the whole result.
    let mut json = json!(changed.notes[0]);
    json["simulated"] = changed.simulated.into();
    json["notes"] = json!(changed.notes);
    json["passed_over"] = json!(changed.passed_over);
    context.show(&json, || describe(&changed, args.close))?;
    Ok(Exit::Pass)
}

fn action_of(args: &NoteArgs) -> Result<Option<Action>> {
    let now = Timestamp::now();
    let at = args.at.unwrap_or(now);
    if at > now {
        return Err(AppError::usage(
            "--at is in the future; record an action only after it has been done",
        ));
    }
    Ok(args.action.clone().map(|action| Action {
        action,
        by: args.by.clone().unwrap_or_else(operator_name),
        at,
    }))
}

fn describe(changed: &ChangedNotes, were_closed: bool) -> String {
    let places: IndexSet<&Name> = changed.notes.iter().map(|note| &note.place).collect();
    let places = fold(places);
    if were_closed {
        let number = count(changed.notes.len(), "note");
        return format!("Closed {number}, on {places}.\n");
    }
    let mut text = match &changed.notes[0].check {
        Some(check) => format!("Noted. Reports show it beside {check} on {places}.\n"),
        None => format!("Noted on {places}. Status and reports show it until it is closed.\n"),
    };
    if !changed.passed_over.is_empty() {
        let places = format!("{}.", fold(&changed.passed_over));
        text += &hanging("There is no such finding on ", &places);
    }
    text
}

/// Runs `bringup notes`.
pub fn list(args: &NotesArgs, context: &Context) -> CommandResult {
    let mut listed = notes::list(&context.site(), &args.targets)?;
    let total = listed.len();
    listed.retain(|listed| args.all || listed.note.is_open());
    let json = json!({"schema": SCHEMA, "notes": Vec::from_iter(listed.iter().map(note_json))});
    context.show(&json, || {
        let headings = ["where", "check", "owner", "note", "by", "when", "state"];
        let rows = listed.iter().map(|it| (&it.note.place, note_cells(it)));
        let mut text = if listed.is_empty() {
            "There is no open note.\n".to_owned()
        } else {
            table("", &headings, fold_rows(rows))
        };
        if total > listed.len() {
            let closed = count(total - listed.len(), "closed note");
            text += &format!("Add --all to see {closed}.\n");
        }
        text
    })?;
    Ok(Exit::Pass)
}

fn note_json(listed: &ListedNote) -> Value {
    let note = &listed.note;
    json!({
        "place": note.place,
        "check": note.check,
        "owner": note.owner,
        "text": note.text,
        "action": note.action,
        "by": listed.by,
        "at": listed.at,
        "state": if note.is_open() { "open" } else { "closed" },
        "closed": note.closed,
        "simulated": listed.simulated,
    })
}

/// A note's row, without its place.
fn note_cells(listed: &ListedNote) -> [String; 6] {
    let note = &listed.note;
    let mut state = match &note.closed {
        Some(closed) => format!("closed ({closed})"),
        None => "open".to_owned(),
    };
    if listed.simulated {
        state.push_str(", SIMULATED");
    }
    let cells = [
        note.check.clone(),
        note.owner.clone(),
        note.words(),
        listed.by.clone(),
        listed.at.map(format_time),
        Some(state),
    ];
    cells.map(|cell| cell.unwrap_or("-".into()))
}

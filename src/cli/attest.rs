//! `bringup attest`, which lists a playbook's checklist and records a person's answers to it.

use serde_json::json;

use super::args::parse_non_blank;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::attest::{Checklist, ChecklistSource, Reply};
use crate::app::error::AppError;
use crate::app::site::Site;
use crate::model::SCHEMA;
use crate::model::checklist::{Answer, ChecklistEntry, ItemState, is_a_name};
use crate::model::range::fold;
use crate::model::shell::quote;
use crate::report::checklist;

/// What the commands that bringup prints have in place of a person's name.
const NAME_PLACEHOLDER: &str = "NAME";
/// The most characters in a name and in a note, which the signing page prints in full.
const LONGEST_NAME: usize = 200;
const LONGEST_NOTE: usize = 1000;

/// The arguments of `bringup attest`.
#[derive(clap::Args)]
#[command(override_usage = "bringup attest [OPTIONS] [RACKS]\n       \
                            bringup attest [OPTIONS] <RACKS> <ITEM>... --by <NAME>")]
pub struct AttestArgs {
    /// Racks, a range of racks, or all; then the ids of items. Without --by, they are only listed
    #[arg(value_name = "RACKS ITEM")]
    words: Vec<String>,
    /// The person who has checked the items, and confirms them
    #[arg(long, value_name = "NAME", value_parser = parse_name, requires = "words")]
    by: Option<String>,
    /// What they saw, or where the proof is
    #[arg(long, short = 'm', value_name = "TEXT", value_parser = parse_note, requires = "by")]
    note: Option<String>,
    /// Confirm every item that is open
    #[arg(long, requires = "by", conflicts_with_all = ["not_met", "withdraw"])]
    all: bool,
    /// Record that the items are not met, which fails the racks
    #[arg(long, requires = "by")]
    not_met: bool,
    /// Take back the answers to the items, which are then open again
    #[arg(long, alias = "revoke", requires = "by", conflicts_with = "not_met")]
    withdraw: bool,
    /// Take the items from this playbook [default: those of the racks' runs, and of the playbook
    /// that hand-over requires, or else pilot]
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
    /// Take the items from this run
    #[arg(long, conflicts_with = "playbook")]
    run: Option<String>,
}

impl AttestArgs {
    fn source(&self) -> ChecklistSource {
        match (&self.playbook, &self.run) {
            (Some(playbook), _) => ChecklistSource::Playbook(playbook.clone()),
            (None, Some(run)) => ChecklistSource::Run(run.clone()),
            (None, None) => ChecklistSource::Asked,
        }
    }

    /// None if the items are only to be listed.
    fn reply(&self) -> Option<Reply> {
        let answer = match (self.not_met, self.withdraw) {
            (true, _) => Answer::NotMet,
            (false, true) => Answer::Withdrawn,
            (false, false) => Answer::Confirmed,
        };
        Some(Reply {
            answer,
            by: self.by.clone()?,
            note: self.note.clone(),
        })
    }
}

fn parse_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if !is_a_name(name) || name == NAME_PLACEHOLDER {
        return Err("give the name of the person who checked it".into());
    }
    at_most(LONGEST_NAME, name.into())
}

fn parse_note(text: &str) -> Result<String, String> {
    at_most(LONGEST_NOTE, parse_non_blank(text)?)
}

fn at_most(characters: usize, text: String) -> Result<String, String> {
    if text.chars().count() > characters {
        return Err(format!("give at most {characters} characters"));
    }
    Ok(text)
}

/// Runs `bringup attest`.
pub fn run(args: &AttestArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let checklist = Checklist::load(&site, &args.words, &args.source())?;
    let names_items = !checklist.named_items.is_empty();
    let (entries, last_line) = match args.reply() {
        // Someone who names items means to confirm them, and must not think that they have.
        None if names_items => {
            return Err(AppError::usage(
                "nothing was recorded; say who has checked it with --by NAME",
            ));
        }
        None => (checklist.entries.clone(), advice(&checklist, args, &site)),
        Some(_) if names_items && args.all => {
            return Err(AppError::usage("give items or --all, and not both"));
        }
        Some(_) if !names_items && !args.all => {
            return Err(AppError::usage(
                "nothing was recorded; name the items after the racks, or confirm those that are \
                 open with --all",
            ));
        }
        Some(reply) => (checklist.record(&reply)?, "Recorded.".to_owned()),
    };
    let json = json!({"schema": SCHEMA, "simulated": checklist.simulated, "checklist": entries});
    let as_text = || checklist::listing(&entries, checklist.simulated, &last_line);
    context.show(&json, as_text)?;
    Ok(Exit::Pass)
}

/// What a reader of the list can do next.
fn advice(checklist: &Checklist, args: &AttestArgs, site: &Site) -> String {
    if checklist.entries.is_empty() {
        let racks = fold(&checklist.racks);
        return format!("There is no checklist for {racks}. --playbook shows that of a playbook.");
    }
    let is_left = |entry: &&ChecklistEntry| entry.state != ItemState::Attested;
    let Some(ChecklistEntry { rack, item, .. }) = checklist.entries.iter().find(is_left) else {
        return "Every item is attested.".into();
    };
    let source = match args.source() {
        ChecklistSource::Asked => String::new(),
        ChecklistSource::Playbook(playbook) => format!(" --playbook {}", quote(&playbook)),
        ChecklistSource::Run(run) => format!(" --run {}", quote(&run)),
    };
    let words = format!("attest {rack} {item} --by {NAME_PLACEHOLDER}{source}");
    format!("To confirm an item: {}", site.command(&words))
}

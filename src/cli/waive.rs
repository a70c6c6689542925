//! `bringup waive`, which grants and revokes waivers, and `bringup waivers`, which lists them.

use indexmap::{IndexMap, IndexSet};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde_json::{Value, json};

use super::args::{FindingArgs, parse_non_blank};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::error::AppError;
use crate::app::finding_search::FindingQuery;
use crate::app::operator::Operator;
use crate::app::waive::{self, GrantedWaivers, ListedException, ListedWaiver, NothingToWaive};
use crate::history::waivers::Lapse;
use crate::model::SCHEMA;
use crate::model::finding::{self, Approval};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, format_time, printable};
use crate::report::layout::{fold_rows, hanging, table};
use crate::run::Waiver;

/// The arguments of `bringup waive`.
#[derive(clap::Args)]
#[command(override_usage = "bringup waive [OPTIONS] <TARGETS>... <CHECK>")]
pub struct WaiveArgs {
    /// Devices, ranges such as 'a-n[01-04]', racks or groups, and then a check, such as
    /// firmware.bios
    #[arg(required = true, value_name = "TARGETS CHECK")]
    words: Vec<String>,
    #[command(flatten)]
    finding: FindingArgs,
    /// Why the finding is acceptable
    #[arg(long, required_unless_present = "revoke", value_parser = parse_non_blank)]
    reason: Option<String>,
    /// Who approved the waiver
    #[arg(long, value_name = "NAME", required_unless_present = "revoke")]
    #[arg(value_parser = parse_non_blank)]
    approver: Option<String>,
    /// The waiver's last day in UTC, such as 2027-03-31, or how long it lasts, such as 30d
    #[arg(long, value_name = "WHEN", required_unless_present = "revoke")]
    #[arg(value_parser = parse_expiry)]
    expires: Option<Timestamp>,
    /// Waive only the finding on this part, named as the report names it
    #[arg(long, value_name = "PART")]
    subject: Option<String>,
    /// End the waiver now. It stays on file, marked as revoked
    #[arg(long, conflicts_with_all = ["reason", "approver", "expires"])]
    revoke: bool,
}

fn parse_expiry(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let expiry = finding::parse_expiry(text).or_else(|| after_span(now, text));
    match expiry {
        Some(time) if time > now => Ok(time),
        Some(_) => Err("that is in the past"),
        None => Err("give a date such as 2027-03-31, or a time such as 30d or 3mo"),
    }
}

fn after_span(now: Timestamp, text: &str) -> Option<Timestamp> {
    // `3m` is three minutes, but whoever writes it probably means months.
    if text.ends_with('m') {
        return None;
    }
    let span: Span = text.parse().ok()?;
    let end = now
        .to_zoned_datetime(TimeZone::UTC)
        .checked_add(span)
        .ok()?;
    Some(end.timestamp())
}

/// Runs `bringup waive`.
pub fn run(args: WaiveArgs, context: &Context) -> CommandResult {
    let mut targets = args.words;
    let Some(check) = targets.pop().filter(|_| !targets.is_empty()) else {
        return Err(AppError::usage(
            "give the targets and then the check, as in `bringup waive a-n03 firmware.bios`",
        ));
    };
    let query = FindingQuery {
        subject: args.subject,
        ..args.finding.query(targets, check)
    };
    // clap requires these three unless --revoke is given, and forbids them if it is.
    let (Some(reason), Some(approver), Some(expires)) = (args.reason, args.approver, args.expires)
    else {
        return revoke(&query, context);
    };
    let approval = Approval {
        reason,
        approver,
        expires,
    };
    let granted = waive::waive(&context.site(), &query, &approval)?;
    let passed_over = granted.passed_over.iter();
    let passed_over =
        passed_over.map(|(place, why)| json!({"place": place, "why": why.to_string()}));
    let json = json!({
        "schema": SCHEMA,
        "simulated": granted.simulated,
        "waivers": granted.waivers,
        "nothing_to_waive": Vec::from_iter(passed_over),
        "left_out": granted.left_out,
    });
    context.show(&json, || describe_granted(&granted))?;
    Ok(Exit::Pass)
}

fn describe_granted(granted: &GrantedWaivers) -> String {
    let mut alike: IndexMap<String, IndexSet<&Name>> = IndexMap::new();
    for waiver in &granted.waivers {
        alike
            .entry(terms(waiver))
            .or_default()
            .insert(&waiver.place);
    }
    let mut text = String::new();
    for (terms, places) in alike {
        let check = &granted.waivers[0].check;
        text += &printable(&format!("Waived {check} on {}{terms}.", fold(places)));
        text += "\n";
    }

    let mut passed_over: IndexMap<&NothingToWaive, Vec<&Name>> = IndexMap::new();
    for (place, why) in &granted.passed_over {
        passed_over.entry(why).or_default().push(place);
    }
    for (why, places) in passed_over {
        text += &hanging("Nothing to waive on ", &format!("{}: {why}.", fold(places)));
    }
    if !granted.left_out.is_empty() {
        let note = format!(
            "Only the rack's own finding is waived. To waive those of {}, add --devices.",
            fold(&granted.left_out)
        );
        text += &hanging("Note: ", &note);
    }
    if !granted.consequences.is_empty() {
        let checks = fold(&granted.consequences).replace(',', ", ");
        let note = format!(
            "It does not cover what followed from it, which now shows by itself: {checks}."
        );
        text += &hanging("Note: ", &note);
    }
    text
}

/// What a waiver is bound to, in words that follow the name of its device.
fn terms(waiver: &Waiver) -> String {
    let part = match &waiver.subject {
        Some(part) => format!(" ({part})"),
        None => String::new(),
    };
    let condition = match &waiver.observed {
        Some(value) if waiver.underlying.is_some() => {
            format!("while it shows \"{value}\" for no new cause")
        }
        Some(value) => format!("while it shows \"{value}\""),
        None => format!("in run {} alone", waiver.run),
    };
    let expiry = format_time(waiver.granted.expires);
    format!("{part} until {expiry}, {condition}")
}

fn revoke(query: &FindingQuery, context: &Context) -> CommandResult {
    let revoked = waive::revoke(&context.site(), query)?;
    let json = json!({
        "schema": SCHEMA,
        "simulated": revoked.simulated,
        "revoked_count": revoked.waivers.len(),
        "waivers": revoked.waivers,
        "left_out": revoked.left_out,
    });
    let places: IndexSet<&Name> = revoked.waivers.iter().map(|waiver| &waiver.place).collect();
    let number = count(revoked.waivers.len(), "waiver");
    let mut text = format!("Revoked {number}, on {}.\n", fold(places));
    if !revoked.left_out.is_empty() {
        let note = format!(
            "That is only the rack's own. To revoke those of {}, add --devices.",
            fold(&revoked.left_out)
        );
        text += &hanging("Note: ", &note);
    }
    context.show(&json, || text)?;
    Ok(Exit::Pass)
}

/// Runs `bringup waivers`.
pub fn list(context: &Context) -> CommandResult {
    let site = context.site();
    let waivers = waive::list(&site)?;
    // The waivers are in the state folder, and are listed even if the inventory cannot be loaded.
    let exceptions = waive::list_exceptions(&site).unwrap_or_else(|error| {
        let note = format!("Note: The baselines' exceptions are not listed: {error}");
        context.terminal().say(&note);
        Vec::new()
    });
    let json = json!({
        "schema": SCHEMA,
        "waivers": Vec::from_iter(waivers.iter().map(waiver_json)),
        "exceptions": Vec::from_iter(exceptions.iter().map(exception_json)),
    });
    context.show(&json, || tables(&waivers, &exceptions))?;
    Ok(Exit::Pass)
}

fn waiver_json(listed: &ListedWaiver) -> Value {
    let mut entry = json!(listed.waiver);
    entry["state"] = state(listed.lapse).into();
    entry["simulated"] = listed.simulated.into();
    entry
}

fn exception_json(listed: &ListedException) -> Value {
    let mut entry = json!(listed.terms);
    entry["baseline"] = listed.baseline.as_str().into();
    entry["state"] = state(listed.lapse).into();
    entry
}

fn tables(waivers: &[ListedWaiver], exceptions: &[ListedException]) -> String {
    let mut text = if waivers.is_empty() {
        "There is no waiver.\n".into()
    } else {
        let headings = ["device", "check", "observed", "state", "reason", "by"];
        let rows = waivers
            .iter()
            .map(|listed| (&listed.waiver.place, waiver_cells(listed)));
        table("", &headings, fold_rows(rows))
    };
    if !exceptions.is_empty() {
        let headings = ["baseline", "state", "exception"];
        text += "\n";
        text += &table("", &headings, exceptions.iter().map(exception_row));
    }
    text
}

fn state(lapse: Option<Lapse>) -> String {
    lapse.map_or("in force".into(), |lapse| lapse.to_string())
}

fn exception_row(listed: &ListedException) -> [String; 3] {
    [
        listed.baseline.clone(),
        state(listed.lapse),
        listed.terms.to_string(),
    ]
}

/// A waiver's row, without its device.
fn waiver_cells(listed: &ListedWaiver) -> [String; 5] {
    let waiver = &listed.waiver;
    let check = match &waiver.subject {
        Some(part) => format!("{} {part}", waiver.check),
        None => waiver.check.clone(),
    };
    let observed = match &waiver.observed {
        Some(value) => value.clone(),
        None => format!("in run {}", waiver.run),
    };
    let mut state = state(listed.lapse);
    if listed.simulated {
        state.push_str(", SIMULATED");
    }
    [
        check,
        observed,
        state,
        waiver.granted.to_string(),
        waiver.operator.clone().unwrap_or_default(),
    ]
}

//! `bringup waive`, `waivers` and `note`.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde_json::json;

use super::context::Context;
use super::judged::Judged;
use super::{Error, Exit, Outcome};
use crate::checks::{Note, Purpose, Waiver};
use crate::engine::who;
use crate::model::SCHEMA;
use crate::model::finding::{Action, Finding, Granted, Status};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, did_you_mean, minute, printable};
use crate::report::layout::{hanging, table};

/// How many runs of a device are searched for one that judged the check.
const MOST_RUNS: usize = 30;

#[derive(clap::Args)]
pub struct Which {
    /// A device; or a rack, for a finding that belongs to no one device
    #[arg(value_name = "DEVICE")]
    place: Name,
    /// Such as firmware.bios
    check: String,
    /// The run that shows the finding [default: the last that judged the check]
    #[arg(long)]
    run: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Why it may stand
    #[arg(long, required_unless_present = "revoke", value_parser = words)]
    reason: Option<String>,
    /// Who allows it
    #[arg(long, value_name = "NAME", required_unless_present = "revoke", value_parser = words)]
    approver: Option<String>,
    /// Its last day in UTC, such as 2027-03-31, or how long it lasts, such as 30d
    #[arg(long, value_name = "WHEN", required_unless_present = "revoke", value_parser = expiry)]
    expires: Option<Timestamp>,
    /// Only the finding on this part
    #[arg(long, value_name = "PART")]
    subject: Option<String>,
    /// End the waiver now. It stays on file
    #[arg(long, conflicts_with_all = ["reason", "approver", "expires"])]
    revoke: bool,
}

#[derive(clap::Args)]
pub struct NoteArgs {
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

fn words(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it may not be empty")
}

fn expiry(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let last_day = || text.parse::<civil::Date>().ok()?.at(23, 59, 59, 0).to_zoned_datetime(TimeZone::UTC).ok();
    // `3m` is three minutes, and would be taken for months.
    let span = text.parse::<Span>().ok().filter(|_| !text.ends_with('m'));
    let lasting = || now.to_zoned_datetime(TimeZone::UTC).checked_add(span?).ok();
    let time = text.parse().ok().or_else(|| Some(last_day().or_else(lasting)?.timestamp()));
    Some(time.ok_or("give a date such as 2027-03-31, or a time such as 30d or 3mo")?)
        .filter(|time| *time > now)
        .ok_or("that is past")
}

impl Which {
    /// The run, and those of its findings that did not pass.
    fn find(&self, context: &Context) -> Result<(Judged, Vec<Finding>), Error> {
        let Self { place, check, run } = self;
        let last = context.find_run(run.as_deref().unwrap_or("last"))?;
        let runs = if run.is_some() { vec![last] } else { context.store(last.run()?.simulated).runs()? };
        let covers = |run: crate::checks::Run| {
            run.purpose != Purpose::Facts && run.devices.iter().any(|it| it.name == *place || it.rack == *place)
        };
        let mut hint = String::new();
        for folder in runs.into_iter().rev().filter(|folder| folder.run().is_ok_and(covers)).take(MOST_RUNS) {
            let judged = Judged::of(folder, context)?;
            let own =
                judged.report.devices.iter().filter(|device| device.name == *place).flat_map(|device| &device.findings);
            let all =
                own.chain(judged.report.findings.iter().filter(|it| it.racks.contains(place)).map(|it| &it.finding));
            if hint.is_empty() {
                let is_a_racks = judged.report.findings.iter().any(|shared| shared.finding.check == check);
                hint = if is_a_racks {
                    "; it is a rack's, so name the rack".into()
                } else {
                    did_you_mean(check, all.clone().map(|it| it.check))
                };
            }
            let named: Vec<&Finding> =
                all.filter(|finding| finding.check == check && finding.status != Status::Skipped).collect();
            let open: Vec<Finding> =
                named.iter().copied().filter(|finding| finding.status.is_problem()).cloned().collect();
            match (named.is_empty(), open.is_empty()) {
                (true, _) => {}
                (_, true) => {
                    return Err(Error::Usage(format!(
                        "{place} passed {check} in run {}; name another with --run",
                        judged.run.id
                    )));
                }
                _ => return Ok((judged, open)),
            }
        }
        Err(Error::Usage(format!("no run has judged `{check}` on {place}{hint}")))
    }
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let Which { place, check, .. } = &args.which;
    let is_the_part = |subject: &Option<String>| args.subject.is_none() || *subject == args.subject;
    let (Some(reason), Some(approver), Some(expires)) = (args.reason.clone(), args.approver.clone(), args.expires)
    else {
        return revoke(
            |waiver| (&waiver.place, &waiver.check) == (place, check) && is_the_part(&waiver.subject),
            context,
        );
    };
    let (Judged { run, report, remarks, .. }, mut findings) = args.which.find(context)?;
    findings.retain(|finding| is_the_part(&finding.subject));
    if let Some(barred) = findings.iter().find(|finding| finding.status != Status::Waived && !finding.can_be_waived()) {
        let what = if barred.is_about_a_leak() {
            "a leak, or a leak detector that cannot be read,"
        } else {
            "a change of parts"
        };
        return Err(Error::Refused(format!(
            "{what} cannot be waived; {}",
            barred.remedy.as_deref().unwrap_or("mend it")
        )));
    }
    let cause = findings.iter().find_map(|finding| finding.cause);
    findings.retain(|finding| finding.cause.is_none());
    if findings.is_empty() {
        return Err(Error::Usage(match cause {
            Some(cause) => format!("{check} on {place} follows from {cause}; mend or waive that first"),
            None => format!("{check} on {place} has no finding on that part; `bringup report {}` shows them", run.id),
        }));
    }
    let serial = report.serial_of(&run, place);
    let serial = serial.ok_or_else(|| {
        Error::Usage(format!("a waiver is bound to a serial, and none is known of {place}; give it in the inventory"))
    })?;
    let granted = Granted { reason, approver, expires };
    let waiver = |finding: &Finding| Waiver {
        schema: SCHEMA,
        place: place.clone(),
        serial: serial.clone(),
        check: check.clone(),
        subject: finding.subject.clone(),
        stage: finding.test_stage().cloned(),
        expected: finding.expected.clone(),
        observed: finding.observed.clone(),
        message: finding.message.clone(),
        granted: granted.clone(),
        run: run.id.clone(),
        seen: run.started,
        revoked: None,
    };
    let waivers: Vec<Waiver> = findings.iter().map(waiver).collect();
    let store = context.store(run.simulated);
    if store.lapse(&waivers[0], remarks.at)?.is_some() {
        return Err(Error::Refused(format!(
            "a part of {place} has been replaced since run {}; test it again first",
            run.id
        )));
    }
    waivers.iter().try_for_each(|waiver| store.add_waiver(waiver))?;
    let line = |waiver: &Waiver| {
        let part = waiver.subject.iter().map(|part| format!(" ({part})")).collect::<String>();
        let bound = waiver
            .observed
            .as_ref()
            .map_or(format!("in run {} alone", run.id), |value| format!("while it shows {value}"));
        printable(&format!("Waived {check} on {place}{part} until {}, {bound}.", minute(expires)))
            + "
"
    };
    let hidden = report.placed().filter(|(at, it)| *at == place && it.cause == Some(check) && it.check != check);
    let hidden = fold(hidden.map(|(_, finding)| finding.check)).replace(',', ", ");
    let hidden = (!hidden.is_empty()).then(|| {
        hanging("Note: ", &format!("It does not cover what followed from it, which now shows by itself: {hidden}."))
    });
    context
        .show(&json!({"schema": SCHEMA, "waivers": waivers}), || waivers.iter().map(line).chain(hidden).collect())?;
    Ok(Exit::Pass)
}

fn revoke(is_meant: impl Fn(&Waiver) -> bool, context: &Context) -> Outcome {
    let store = context.store(context.find_run("last")?.run()?.simulated);
    let held: Vec<_> =
        store.waivers()?.into_iter().filter(|(_, waiver)| waiver.revoked.is_none() && is_meant(waiver)).collect();
    if held.is_empty() {
        return Err(Error::Usage("there is no such waiver; `bringup waivers` lists them".into()));
    }
    held.iter().try_for_each(|waiver| store.revoke(waiver, Timestamp::now()))?;
    context.show(&json!({"schema": SCHEMA, "revoked": held.len()}), || {
        format!("Revoked {}.\n", count(held.len(), "waiver"))
    })?;
    Ok(Exit::Pass)
}

pub fn list(context: &Context) -> Outcome {
    let (mut listed, mut rows) = (Vec::new(), Vec::new());
    for (store, simulated) in context.stores().into_iter().rev().zip([true, false]) {
        for (_, waiver) in store.waivers()? {
            let state = store.lapse(&waiver, Timestamp::now())?.unwrap_or("in force");
            let Waiver { place, check, subject, observed, granted, .. } = &waiver;
            let what = [check].into_iter().chain(subject).cloned().collect::<Vec<_>>().join(" ");
            let shown = if simulated { format!("{state}, SIMULATED") } else { state.into() };
            rows.push([
                place.to_string(),
                what,
                observed.clone().unwrap_or(format!("in run {}", waiver.run)),
                shown,
                granted.to_string(),
            ]);
            let mut entry = json!(waiver);
            (entry["state"], entry["simulated"]) = (state.into(), simulated.into());
            listed.push(entry);
        }
    }
    context.show(&json!({"schema": SCHEMA, "waivers": listed}), || match rows.is_empty() {
        true => "There is no waiver.\n".into(),
        false => table("", &["device", "check", "observed", "state", "reason"], rows),
    })?;
    Ok(Exit::Pass)
}

pub fn note(args: NoteArgs, context: &Context) -> Outcome {
    if args.at.is_some_and(|at| at > Timestamp::now()) {
        return Err(Error::Usage("--at is in the future; record what was done once it has been".into()));
    }
    let (Judged { run, .. }, _) = args.which.find(context)?;
    let action = args.action.map(|action| Action {
        action,
        by: args.by.unwrap_or_else(who),
        at: args.at.unwrap_or_else(Timestamp::now),
    });
    let note = Note { schema: SCHEMA, place: args.which.place, check: args.which.check, owner: args.owner, action };
    context.store(run.simulated).add_note(&note)?;
    context.show(&note, || format!("Noted. Reports show it beside {} on {}.\n", note.check, note.place))?;
    Ok(Exit::Pass)
}

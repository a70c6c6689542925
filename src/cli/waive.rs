//! `bringup waive` and `waivers`.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde_json::json;

use super::context::Context;
use super::judged::Judged;
use super::which::{Which, words};
use super::{CommandResult, Error, Exit};
use crate::model::SCHEMA;
use crate::model::check::Unwaivable;
use crate::model::finding::{Approval, Finding, Status};
use crate::model::range::fold;
use crate::model::text::{count, minute, printable};
use crate::report::layout::{hanging, table};
use crate::run::Waiver;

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

fn expiry(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let last_day = || {
        text.parse::<civil::Date>()
            .ok()?
            .at(23, 59, 59, 0)
            .to_zoned_datetime(TimeZone::UTC)
            .ok()
    };
    // `3m` is three minutes, and would be taken for months.
    let span = text.parse::<Span>().ok().filter(|_| !text.ends_with('m'));
    let lasting = || now.to_zoned_datetime(TimeZone::UTC).checked_add(span?).ok();
    let time = text
        .parse()
        .ok()
        .or_else(|| Some(last_day().or_else(lasting)?.timestamp()));
    Some(time.ok_or("give a date such as 2027-03-31, or a time such as 30d or 3mo")?)
        .filter(|time| *time > now)
        .ok_or("that is past")
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let Which { place, check, .. } = &args.which;
    let is_the_part = |subject: &Option<String>| args.subject.is_none() || *subject == args.subject;
    let (Some(reason), Some(approver), Some(expires)) =
        (args.reason.clone(), args.approver.clone(), args.expires)
    else {
        return revoke(
            |waiver| {
                (&waiver.place, &waiver.check) == (place, check) && is_the_part(&waiver.subject)
            },
            context,
        );
    };
    let (
        Judged {
            run,
            report,
            remarks,
            ..
        },
        mut findings,
    ) = args.which.find(context)?;
    findings.retain(|finding| is_the_part(&finding.subject));
    if let Some(barred) = findings
        .iter()
        .find(|finding| finding.status != Status::Waived && !finding.can_be_waived())
    {
        let what = if barred.unwaivable() == Some(Unwaivable::Leak) {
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
            Some(cause) => {
                format!("{check} on {place} follows from {cause}; mend or waive that first")
            }
            None => format!(
                "{check} on {place} has no finding on that part; `bringup report {}` shows them",
                run.id
            ),
        }));
    }
    let serial = report.serial_of(&run, place);
    let serial = serial.ok_or_else(|| {
        Error::Usage(format!(
            "a waiver is bound to a serial, and none is known of {place}; give it in the inventory"
        ))
    })?;
    let granted = Approval {
        reason,
        approver,
        expires,
    };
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
    waivers
        .iter()
        .try_for_each(|waiver| store.add_waiver(waiver))?;
    let line = |waiver: &Waiver| {
        let part = waiver
            .subject
            .iter()
            .map(|part| format!(" ({part})"))
            .collect::<String>();
        let bound = waiver
            .observed
            .as_ref()
            .map_or(format!("in run {} alone", run.id), |value| {
                format!("while it shows \"{value}\"")
            });
        printable(&format!(
            "Waived {check} on {place}{part} until {}, {bound}.",
            minute(expires)
        )) + "\n"
    };
    let hidden = report.placed().filter(|(at, it)| {
        *at == place
            && it.cause.is_some_and(|cause| cause.as_str() == check)
            && it.check.as_str() != check
    });
    let hidden = fold(hidden.map(|(_, finding)| finding.check)).replace(',', ", ");
    let hidden = (!hidden.is_empty()).then(|| {
        hanging(
            "Note: ",
            &format!(
                "It does not cover what followed from it, which now shows by itself: {hidden}."
            ),
        )
    });
    let json = json!({"schema": SCHEMA, "simulated": run.simulated, "waivers": waivers});
    context.show(&json, || waivers.iter().map(line).chain(hidden).collect())?;
    Ok(Exit::Pass)
}

fn revoke(is_meant: impl Fn(&Waiver) -> bool, context: &Context) -> CommandResult {
    let simulated = context.find_run("last")?.run()?.simulated;
    let store = context.store(simulated);
    let held: Vec<_> = store
        .waivers()?
        .into_iter()
        .filter(|(_, waiver)| waiver.revoked.is_none() && is_meant(waiver))
        .collect();
    if held.is_empty() {
        return Err(Error::Usage(
            "there is no such waiver; `bringup waivers` lists them".into(),
        ));
    }
    held.iter()
        .try_for_each(|waiver| store.revoke(waiver, Timestamp::now()))?;
    context.show(
        &json!({"schema": SCHEMA, "simulated": simulated, "revoked_count": held.len()}),
        || format!("Revoked {}.\n", count(held.len(), "waiver")),
    )?;
    Ok(Exit::Pass)
}

pub fn list(context: &Context) -> CommandResult {
    let (mut listed, mut rows) = (Vec::new(), Vec::new());
    for (store, simulated) in context.stores().into_iter().rev().zip([true, false]) {
        for (_, waiver) in store.waivers()? {
            let state = store
                .lapse(&waiver, Timestamp::now())?
                .unwrap_or("in force");
            let Waiver {
                place,
                check,
                subject,
                observed,
                granted,
                ..
            } = &waiver;
            let what = [check]
                .into_iter()
                .chain(subject)
                .cloned()
                .collect::<Vec<_>>()
                .join(" ");
            let shown = if simulated {
                format!("{state}, SIMULATED")
            } else {
                state.into()
            };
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
    context.show(
        &json!({"schema": SCHEMA, "waivers": listed}),
        || match rows.is_empty() {
            true => "There is no waiver.\n".into(),
            false => table(
                "",
                &["device", "check", "observed", "state", "reason"],
                rows,
            ),
        },
    )?;
    Ok(Exit::Pass)
}

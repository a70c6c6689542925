//! What `verify --require-pass` asks of a record, besides that it is authentic.

use jiff::Timestamp;

use super::result::VerificationStep;
use crate::model::checklist::ItemState;
use crate::model::finding::{Report, Status, Verdict};
use crate::model::text::count;
use crate::report::signing::Headline;

/// Whether a run passed in a way that can be relied on at the time `now`. `report` is the fresh
/// judgement of the record's evidence.
pub fn required_pass(report: &Report, signed: Verdict, now: Timestamp) -> VerificationStep {
    let mut objections = Vec::new();
    if report.verdict != Verdict::Pass {
        let verdict = report.verdict;
        let mut objection = format!("the verdict is {verdict}");
        let entries = report.paperwork.checklist.iter();
        let left = entries.filter(|it| it.state != ItemState::Attested).count();
        if left > 0 {
            objection += &format!(", with {} not attested", count(left, "checklist item"));
        }
        objections.push((verdict.into(), objection));
    } else if signed != Verdict::Pass {
        objections.push((signed.into(), format!("it was signed as {signed}")));
    }
    for (place, finding) in report.placed() {
        let status = finding.as_judged().status;
        if let Some(permission) = &finding.waiver
            && permission.has_expired(now)
            && status >= Status::Unknown
        {
            let noun = permission.noun();
            let check = finding.check;
            let objection = format!("the {noun} of {check} on {place} has expired");
            objections.push((status, objection));
        }
    }
    let caveats = [
        (report.finished.is_none(), "the run did not finish"),
        (report.partial, "checks were left out of the run"),
        (
            report.rejudged,
            "it was judged by other limits than its own",
        ),
    ];
    for (applies, caveat) in caveats {
        if applies {
            objections.push((Status::Unknown, caveat.to_owned()));
        }
    }

    // Of equal ones, `max_by_key` returns the last, so the order is reversed.
    match objections
        .into_iter()
        .rev()
        .max_by_key(|(status, _)| *status)
    {
        Some((status, objection)) => VerificationStep::new(status, objection),
        None => VerificationStep::new(Status::Pass, describe_pass(report)),
    }
}

/// Says what kind of run passed, since not every pass is an acceptance of hardware.
fn describe_pass(report: &Report) -> String {
    let simulated = if report.simulated { "SIMULATED " } else { "" };
    let noun = match report.paperwork.runs.len() {
        0 | 1 => "run",
        _ => "runs",
    };
    let mut text = format!("the {simulated}{} {noun} passed", report.command);
    if report.stages.is_empty() {
        text += "; it put no load on the devices, and is no acceptance";
    } else if !Headline::of(report).is_accepted {
        text += ", but that is not a full acceptance";
    }
    text
}

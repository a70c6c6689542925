//! The guard that keeps power off a rack whose CDU leaks or has lost its flow.
//!
//! The CDU is only read. Like a tray's leak guard, this one has no override, and refuses if it
//! cannot see. A CDU that has no way to show its leaks or its flow gets a note instead.

use super::note::{PlanNote, PlanNoteKind};
use super::outcome::{ChangeOutcome, ChangeStatus};
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::facts::bmc::{BmcSubject, Focus};
use crate::model::check_ids::{COOLING_LEAKS, COOLING_PUMPS};
use crate::model::evidence::BmcEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::run::Run;

/// What one CDU means for a power-on in its racks: the notes for the plan, or the refusal.
pub type CoolingVerdict = Result<Vec<PlanNote>, ChangeOutcome>;

/// What the guard needs to have read of a CDU.
pub fn subject<'a>(run: &'a Run, cdu: &'a Device) -> BmcSubject<'a> {
    BmcSubject {
        focus: Focus::LeakDetectors,
        ..run.bmc_subject(cdu)
    }
}

/// Judges a reading of a CDU. There is none if the inventory gives no way to read it.
pub fn judge(run: &Run, cdu: &Device, evidence: Option<&BmcEvidence>) -> CoolingVerdict {
    let name = &cdu.name;
    let Some(evidence) = evidence else {
        return Err(cannot_see(
            name,
            "the inventory gives it neither `bmc` nor `readings`",
        ));
    };
    let observed = Observed::new(subject(run, cdu), Some(evidence), None);
    let leaks = checks::judge_alone(run, cdu, &observed, &[COOLING_LEAKS]);
    let flow = checks::circulation(run, cdu, &observed);
    let first_with = |status| leaks.iter().chain(&flow).find(|it| it.status == status);

    if let Some(failure) = first_with(Status::Fail) {
        let mut refusal = describe(failure);
        refusal.message = Some(format!("{name} cools its rack, and {}", refusal.reason()));
        return Err(refusal);
    }
    if let Some(unread) = first_with(Status::Unknown) {
        let why = match observed.read_errors().into_iter().next() {
            Some(error) => error,
            None => describe(unread).reason().to_owned(),
        };
        return Err(cannot_see(name, &why));
    }

    let mut notes = Vec::new();
    for (findings, what) in [(&leaks, "leak detector"), (&flow, "flow and no pump")] {
        if findings.iter().all(|it| it.status == Status::Skipped) {
            let text = format!("{name} cools its rack, and shows no {what}");
            notes.push(PlanNote::new(PlanNoteKind::CoolingNotChecked, text));
        }
    }
    let pumps = checks::judge_alone(run, cdu, &observed, &[COOLING_PUMPS]);
    for failure in pumps.iter().filter(|it| it.status == Status::Fail) {
        let trouble = describe(failure);
        let text = format!("{name} still has its flow, but {}", trouble.reason());
        notes.push(PlanNote::new(PlanNoteKind::Information, text));
    }
    Ok(notes)
}

/// Just before a write: refuses it if the CDU no longer shows something that it did for the plan.
pub fn still_checked<'a>(
    planned: impl Iterator<Item = &'a PlanNote> + Clone,
    now: &[PlanNote],
) -> Result<(), ChangeOutcome> {
    for note in now {
        let was_shown = planned.clone().any(|shown| shown == note);
        if note.kind == PlanNoteKind::CoolingNotChecked && !was_shown {
            let why = format!("{}, which it did when the plan was made", note.text);
            return Err(ChangeOutcome::refused(why, "run the command again"));
        }
    }
    Ok(())
}

/// The refusal for a rack whose CDU cannot be read, for the reason `why`.
pub fn cannot_see(cdu: &Name, why: &str) -> ChangeOutcome {
    ChangeOutcome::refused(
        format!("{cdu} cools its rack, and its flow or its leak detectors cannot be read: {why}"),
        format!(
            "it will not be powered until they can be read; see why with `bringup preflight \
             {cdu}`, or take the CDU out of the inventory if bringup cannot reach it"
        ),
    )
}

fn describe(finding: &Finding) -> ChangeOutcome {
    ChangeOutcome::of_finding(ChangeStatus::Refused, finding)
}

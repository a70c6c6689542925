//! A change for the terminal: its plan, and how it ended. Like devices are said once.

use indexmap::IndexMap;

use super::SIMULATED;
use super::layout::{bold, coloured, hanging, remedy_line};
use crate::model::finding::{Report, Status, Verdict};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, list, printable};
use crate::plan::{ChangeOutcome, ChangePlan, ChangeStatus, DevicePlan, Kind};

/// `verbose` adds each step's request.
pub fn plan(plan: &ChangePlan, verbose: bool) -> String {
    let mut blocks = Vec::from_iter(
        plan.simulated
            .then(|| coloured(Status::Warn, SIMULATED) + "\n"),
    );
    blocks.push(format!(
        "Plan: {}, for {}\n",
        bold(&plan.command),
        count(plan.planned().count(), "device")
    ));
    let alike = gather(
        plan.planned()
            .map(|work| (steps(work, verbose), &work.name)),
    );
    blocks.extend(
        alike
            .into_iter()
            .map(|(steps, names)| format!("{}\n{steps}", bold(&names))),
    );
    blocks.extend(outcomes(
        plan.devices.iter().filter(|work| !work.is_planned()),
    ));
    blocks.extend((plan.waves.len() > 1).then(|| waves(plan)));
    blocks.extend(notes(&plan.notes));
    blocks.join("\n")
}

/// `told` is how many of the notes the plan has shown already.
pub fn result(plan: &ChangePlan, told: usize) -> String {
    [endings(plan, told), vec![verdict_line(plan)]]
        .concat()
        .join("\n")
}

/// `verdict` covers both the change and the preflight that followed it.
pub fn provisioned(
    plan: &ChangePlan,
    told: usize,
    preflight: Option<&Report>,
    verdict: Verdict,
    verbose: bool,
) -> String {
    let checked = preflight.map(|report| {
        let text = super::text::render(report, verbose);
        let own = text
            .lines()
            .filter(|line| !line.contains(SIMULATED))
            .collect::<Vec<_>>()
            .join("\n");
        format!(
            "{}\n\n{}\n",
            bold("Preflight of the installed nodes"),
            own.trim().replace("Verdict: ", "Preflight: ")
        )
    });
    let mark = preflight.map(|it| {
        format!(
            "{}preflight {}",
            if it.partial { "partial " } else { "" },
            it.verdict
        )
    });
    [
        endings(plan, told),
        checked.into_iter().collect(),
        vec![stamped(plan, verdict, mark)],
    ]
    .concat()
    .join("\n")
}

fn endings(plan: &ChangePlan, told: usize) -> Vec<String> {
    let mut blocks = Vec::from_iter(
        plan.simulated
            .then(|| coloured(Status::Warn, SIMULATED) + "\n"),
    );
    blocks.extend(outcomes(plan.devices.iter()));
    let findings = plan.findings.iter().map(|found| {
        (
            (
                found.finding.status,
                found.finding.check,
                ChangeOutcome::of_finding(ChangeStatus::Failed, &found.finding),
            ),
            &found.place,
        )
    });
    for ((status, check, outcome), names) in gather(findings) {
        blocks.push(describe(
            &coloured(status, &status.to_string().to_uppercase()),
            &names,
            check.as_str(),
            &outcome,
            &[],
        ));
    }
    blocks.extend(notes(plan.notes.get(told..).unwrap_or(&[])));
    blocks
}

pub fn verdict_line(plan: &ChangePlan) -> String {
    stamped(plan, plan.verdict(), None)
}

fn stamped(plan: &ChangePlan, verdict: Verdict, mark: Option<String>) -> String {
    let mut tally: IndexMap<ChangeStatus, usize> = IndexMap::new();
    plan.devices
        .iter()
        .for_each(|work| *tally.entry(work.outcome.status).or_default() += 1);
    let remarks = tally
        .iter()
        .map(|(status, number)| format!("{number} {status}"))
        .chain(mark)
        .chain(plan.simulated.then(|| "SIMULATED".into()));
    let stamp = coloured(verdict.into(), &verdict.to_string().to_uppercase());
    format!(
        "Verdict: {stamp} ({}). Change {}.\n",
        list(remarks),
        plan.change
    )
}

/// Each distinct thing, with the devices that have it.
pub(super) fn gather<'a, T: Eq + std::hash::Hash>(
    things: impl Iterator<Item = (T, &'a Name)>,
) -> Vec<(T, String)> {
    let mut alike: IndexMap<T, Vec<&Name>> = IndexMap::new();
    things.for_each(|(thing, name)| alike.entry(thing).or_default().push(name));
    alike
        .into_iter()
        .map(|(thing, names)| (thing, fold(names)))
        .collect()
}

fn steps(work: &DevicePlan, verbose: bool) -> String {
    let mut text = String::new();
    for (index, step) in work.steps.iter().enumerate() {
        let state = match index.cmp(&work.next) {
            std::cmp::Ordering::Less => "done already: ",
            std::cmp::Ordering::Equal if work.sent.is_some() => {
                "sent already, to be settled by looking: "
            }
            _ => "",
        };
        text += &hanging(
            &format!("  {:>4}  ", index + 1),
            &format!("{state}{}", step.what),
        );
        text.extend(
            step.changes
                .iter()
                .map(|change| hanging("          ", change)),
        );
        text.extend(
            step.write
                .iter()
                .filter(|_| verbose)
                .map(|write| format!("          {}\n", printable(&write.to_string()))),
        );
    }
    text.extend(work.notes.iter().map(|note| hanging("  note  ", note)));
    text
}

fn outcomes<'a>(works: impl Iterator<Item = &'a DevicePlan>) -> Vec<String> {
    let mut alike = gather(works.map(|work| ((&work.outcome, &work.remarks), &work.name)));
    alike.sort_by_key(|((outcome, _), _)| {
        (
            Status::from(outcome.status),
            outcome.status != ChangeStatus::Skipped,
        )
    });
    alike
        .into_iter()
        .map(|((outcome, remarks), names)| self::outcome(&names, outcome, remarks))
        .collect()
}

pub(super) fn outcome(names: &str, outcome: &ChangeOutcome, remarks: &[String]) -> String {
    describe(
        &coloured(
            outcome.status.into(),
            &outcome.status.to_string().to_uppercase(),
        ),
        names,
        "",
        outcome,
        remarks,
    )
}

fn describe(
    stamp: &str,
    names: &str,
    check: &str,
    outcome: &ChangeOutcome,
    remarks: &[String],
) -> String {
    let mut text = format!("{stamp}  {}  {check}", bold(names))
        .trim_end()
        .to_owned()
        + "\n";
    text.extend(outcome.message.iter().map(|message| hanging("  ", message)));
    text.extend(
        remarks
            .iter()
            .map(|remark| hanging("    note      ", &remark.replace("DEVICE", names))),
    );
    text.extend(
        outcome
            .remedy
            .iter()
            .map(|remedy| remedy_line(remedy, names)),
    );
    text
}

fn waves(plan: &ChangePlan) -> String {
    let lines = plan.waves.iter().enumerate().map(|(index, wave)| {
        let how = match wave.kind {
            Kind::Canary => " first, alone; if it does not end well, the rest are not touched",
            Kind::Down if plan.waves.iter().any(|later| later.kind == Kind::Whole) => ", until off",
            _ => "",
        };
        hanging(
            &format!("  {:>4}  ", index + 1),
            &format!("{}{how}", fold(&wave.devices)),
        )
    });
    ["In this order:\n".into()]
        .into_iter()
        .chain(lines)
        .collect()
}

fn notes(notes: &[String]) -> Option<String> {
    (!notes.is_empty()).then(|| notes.iter().map(|note| hanging("Note: ", note)).collect())
}

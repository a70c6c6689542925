//! The rules by which any kind of part is judged: by its health, its state and its number.

use crate::checks::judged::{Judged, findings_or, skip, unread_members};
use crate::checks::not_offered::{is_never_given, no_health_note};
use crate::checks::target::Target;
use crate::facts::bmc::{Activity, BmcFacts, Component, Condition, RedfishStatus};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::reading::{Listing, Unread};
use crate::platform::Fitted;

/// What differs in how one kind of part is judged.
#[derive(Clone, Copy)]
pub struct PartRules {
    /// What messages call one.
    pub noun: &'static str,
    pub standby: Standby,
    /// Whether a BMC may read the health of one model and not of another, as it may with drives
    /// that are behind different controllers.
    pub health_varies_by_model: bool,
}

impl PartRules {
    /// Whether a BMC that gives the health of `other` should give that of `part` too.
    fn are_alike(self, part: &Component, other: &Component) -> bool {
        !self.health_varies_by_model || part.model.is_none() || part.model == other.model
    }
}

/// Whether a kind of part may be in standby on a healthy machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Standby {
    /// It must be working, as a GPU must.
    Never,
    /// It may be kept as a spare, as a memory module may.
    AsSpare,
    /// Its state says little. HPE gives `StandbyOffline` to a drive that is in no volume.
    Allowed,
}

/// Says what is wrong with a part that has this status. `noun` is what messages call the part.
///
/// Many parts are offline or silent while the host is off. That is unknown, not a fault.
pub fn status_problem(bmc: &BmcFacts, status: &RedfishStatus, noun: &str) -> Option<Finding> {
    let remedy = "see the BMC's log for the reason, and reseat or replace the part";
    let finding = match status.condition() {
        Condition::Ok | Condition::Absent => return None,
        Condition::Offline | Condition::Unreported if bmc.host_off => {
            return Some(Unread::host_off().into());
        }
        Condition::Unreported => Finding::unknown(
            format!("the BMC gives no health for this {noun}"),
            "look at the part on the BMC's web page, and run again",
        ),
        Condition::Offline => Finding::fail(format!("a {noun} is fitted but not in use"), remedy),
        Condition::Warning | Condition::Critical => {
            Finding::fail(format!("a {noun} is not healthy"), remedy)
        }
    };
    Some(finding.expected("OK").observed(status))
}

/// Says what is wrong with a part that should be working, if its state says that it is not.
///
/// A part can have the health OK while it is in standby, or is still starting.
pub fn idle_problem(
    target: &Target<'_>,
    bmc: &BmcFacts,
    status: &RedfishStatus,
    noun: &str,
) -> Option<Finding> {
    if target.run.edition < Edition::SECOND {
        return None;
    }
    let finding = match status.activity() {
        Activity::Working => return None,
        _ if bmc.host_off => return Some(Unread::host_off().into()),
        Activity::Idle | Activity::Spare => Finding::fail(
            format!("a {noun} is not in use"),
            "see the BMC's log for the reason; cycle the AC power, or reseat or replace the part",
        ),
        Activity::Unsettled => Finding::unknown(
            format!("the BMC does not show that this {noun} is working"),
            "wait until the machine has finished starting or updating, and run again",
        ),
    };
    Some(finding.expected("OK").observed(status))
}

/// Names the part that a finding is about.
///
/// A finding with a wider cause, such as the host being off, is left without a name. It is then the
/// same for every part, and is reported once.
pub fn about_part(part: &Component, finding: Finding) -> Finding {
    if finding.cause.is_some() {
        return finding;
    }
    finding
        .subject(&part.name)
        .at(part.location().into())
        .evidence(&part.path)
}

/// How many of a part there should be: the baseline's number, or else what the platform says.
pub fn expected_parts(pinned: Option<usize>, of_platform: &Fitted) -> Fitted {
    match pinned {
        Some(0) => Fitted::Never("the baseline says that there are none".into()),
        Some(number) => Fitted::Count(number),
        None => of_platform.clone(),
    }
}

/// Says what is wrong with the number of parts found.
///
/// If there are `gaps` in the list, they are reported instead, because the number is not known.
/// `may_be_asleep` means that the host is off, and that the BMC may not list such parts then.
pub fn count_problems(
    found: usize,
    gaps: &[Unread],
    expected: &Fitted,
    noun: &str,
    may_be_asleep: bool,
) -> Vec<Finding> {
    if !gaps.is_empty() {
        return unread_members(gaps);
    }
    let is_too_few = found == 0 || matches!(*expected, Fitted::Count(wanted) if found < wanted);
    if is_too_few && may_be_asleep {
        return vec![Unread::host_off().into()];
    }
    match *expected {
        Fitted::Count(wanted) if found != wanted => {
            let finding = Finding::fail(
                format!("the {noun} count is not as expected"),
                "reseat what is missing; if the machine is built this way, pin the number in the \
                 baseline or the platform",
            );
            vec![finding.expected(wanted).observed(found)]
        }
        Fitted::Varies if found == 0 => vec![Finding::unknown(
            format!("the BMC lists no {noun}"),
            "if the machine has none, give their number as 0 under `hardware` in the baseline",
        )],
        _ => Vec::new(),
    }
}

/// Judges the health and the number of one kind of part.
pub fn judge_parts(
    target: &Target<'_>,
    parts: &Listing<Component>,
    expected: &Fitted,
    rules: PartRules,
) -> Judged {
    let PartRules { noun, standby, .. } = rules;
    let bmc = target.bmc()?;
    let found = parts.items.len();
    if found == 0
        && let Fitted::Never(reason) = expected
    {
        return skip(reason);
    }
    let mut problems = Vec::new();
    let mut without_health = Vec::new();
    for part in &parts.items {
        let is_spare = part.status.activity() == Activity::Spare;
        let may_be_idle = standby == Standby::Allowed || (standby == Standby::AsSpare && is_spare);
        let mut problem = None;
        let alike = parts.items.iter().filter(|it| rules.are_alike(part, it));
        if is_never_given(target, bmc, part, alike) {
            without_health.push(part);
        } else {
            problem = status_problem(bmc, &part.status, noun);
        }
        if problem.is_none() && !may_be_idle {
            problem = idle_problem(target, bmc, &part.status, noun);
        }
        if let Some(problem) = problem {
            problems.push(about_part(part, problem));
        }
    }
    problems.extend(count_problems(
        found,
        &parts.gaps,
        expected,
        noun,
        bmc.host_off,
    ));
    let note = no_health_note(&without_health, noun);
    let pass = match note {
        Some(_) => Finding::pass(format!("no {noun} shows a fault")),
        None => Finding::pass(format!("every {noun} is healthy")),
    };
    let mut findings = findings_or(problems, pass.observed(found))?;
    findings.extend(note);
    Ok(findings)
}

/// Whether a list of parts was judged, and any problem is of one named part.
///
/// A missing part is looked for beside such problems too, since a baseline may except those.
pub fn is_list_whole(findings: &[Finding]) -> bool {
    let is_judged = findings.iter().any(|it| it.status != Status::Skipped);
    let mut problems = findings.iter().filter(|it| it.status.is_problem());
    is_judged && problems.all(|problem| problem.subject.is_some())
}

/// Adds a problem to a check's findings, in place of any pass.
pub fn add_problem(findings: &mut Vec<Finding>, problem: Finding) {
    findings.retain(|finding| finding.status != Status::Pass);
    findings.push(problem);
}

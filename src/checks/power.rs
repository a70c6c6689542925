//! The checks of power supplies, and of whether the machine could do without one.

use super::hardware::{about_part, count_problems, expected_parts, status_problem};
use super::judged::{Judged, findings_or, one, skip};
use super::not_offered::{is_never_given, no_health_note, no_supplies};
use super::target::Target;
use crate::facts::bmc::{BmcFacts, Condition, InputFault, Supply};
use crate::model::check_ids;
use crate::model::edition::Edition;
use crate::model::finding::Finding;
use crate::model::location::{Location, Part};
use crate::model::name::Role;
use crate::model::text::count;
use crate::platform::Fitted;

const REDUNDANCY_REMEDY: &str =
    "restore the failed supply or feed before putting load on the machine";

fn expected_supplies(target: &Target<'_>) -> Fitted {
    expected_parts(
        *target.baseline.hardware.supplies,
        &target.platform.supplies,
    )
}

/// The supplies that are really there. BMCs also list empty bays and placeholders.
fn fitted_supplies(listed: &[Supply]) -> Vec<&Supply> {
    let is_real = |supply: &&Supply| supply.is_fitted() && !supply.is_placeholder();
    listed.iter().filter(is_real).collect()
}

/// `health.supplies`: the power supplies are all there, and working.
pub fn supplies(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let expected = expected_supplies(target);
    let supplies = fitted_supplies(&bmc.supplies.items);
    let found = supplies.len();
    if found == 0
        && let Fitted::Never(reason) = &expected
    {
        return skip(reason);
    }

    if found == 0
        && let Some(finding) = no_supplies(target, bmc, &expected)
    {
        return one(finding);
    }

    let mut problems = Vec::new();
    let mut without_health = Vec::new();
    for &supply in &supplies {
        let part = &supply.component;
        let alike = supplies.iter().map(|other| &other.component);
        if let Some(fault) = supply.input_fault {
            problems.push(input_problem(supply, fault));
        } else if supply.by_sensors.is_none() && is_never_given(target, bmc, part, alike) {
            without_health.push(part);
            problems.extend(idle_among(supply, &supplies));
        } else if let Some(problem) = supply_problem(bmc, supply) {
            problems.push(about_part(&supply.component, problem));
        }
    }
    // The host being off does not excuse a missing supply.
    let may_be_asleep = false;
    let gaps = &bmc.supplies.gaps;
    for problem in count_problems(found, gaps, &expected, "power supply", may_be_asleep) {
        problems.push(problem.at_each(empty_bays(bmc, found, &expected)));
    }
    let note = no_health_note(&without_health, "power supply");
    let pass = match note {
        Some(_) => Finding::pass("no supply shows a fault"),
        None => Finding::pass("every supply works"),
    };
    let mut findings = findings_or(problems, pass.observed(found))?;
    findings.extend(note);
    Ok(findings)
}

/// The empty bays, if they are as many as the missing supplies. Otherwise some are meant to be empty.
fn empty_bays(bmc: &BmcFacts, found: usize, expected: &Fitted) -> Vec<Part> {
    let bays = bmc.supplies.items.iter();
    let empty: Vec<&Supply> = bays.filter(|bay| !bay.is_fitted()).collect();
    if *expected != Fitted::Count(found + empty.len()) {
        return Vec::new();
    }
    let locations = empty.into_iter().map(|bay| bay.component.location());
    locations.map(Part::from).collect()
}

/// Warns of a supply that gives no power while another does. With no health to go by, it may have
/// failed, or may only be held in reserve.
fn idle_among(supply: &Supply, supplies: &[&Supply]) -> Option<Finding> {
    let gives_power = |other: &&Supply| other.output.is_some_and(|output| output.0 > 0.0);
    let is_idle = supply.output?.0 <= 0.0 && supplies.iter().any(gives_power);
    let finding = Finding::warn(
        "a supply gives no power, and the BMC gives no health for it",
        "check its cord and its feed, unless the machine holds a supply in reserve",
    );
    is_idle.then(|| about_part(&supply.component, finding.observed("0 W")))
}

/// Reports a supply's input. It points to the cord, and gives no serial, so that nobody orders a supply.
fn input_problem(supply: &Supply, fault: InputFault) -> Finding {
    let finding = match fault {
        InputFault::Lost => Finding::fail(
            "a power supply has no input, which is a problem of its cord or its feed",
            "check that its cord is in at both ends, that its outlet is on and that its feed is \
             live; the supply needs no replacing",
        ),
        InputFault::OutOfRange => Finding::fail(
            "a power supply's input is out of range, which is a problem of its cord or its feed",
            "check its cord, and have the facility measure its feed; the supply needs no replacing",
        ),
    };
    let part = &supply.component;
    let cord = format!("power cord of {}", part.name);
    finding
        .expected("OK")
        .observed(&part.status)
        .subject(&part.name)
        .at(Location::of_part(&cord, part.slot.as_deref(), None).into())
        .evidence(&part.path)
}

fn supply_problem(bmc: &BmcFacts, supply: &Supply) -> Option<Finding> {
    let status = match supply.status() {
        Ok(status) => status,
        Err(unread) => return Some(unread.into()),
    };
    let mut problem = status_problem(bmc, status, "power supply")?;
    // A finding that shows the supply's status is about the supply, not about the host being off.
    if problem.observed.is_some() {
        problem.remedy = Some("check its cord and its feed; then reseat or replace it".into());
    }
    Some(problem)
}

/// `health.redundancy`: the machine would survive the loss of a supply.
///
/// Where it is known how many supplies the machine needs, the working ones are counted. The BMC's
/// own word is then not enough for a pass, because a DGX's says that one supply will do.
pub fn redundancy(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let lists_none = fitted_supplies(&bmc.supplies.items).is_empty();
    if let Fitted::Never(reason) = expected_supplies(target)
        && (lists_none || target.is_first_edition())
    {
        return skip(reason);
    }
    let mut conditions = Vec::new();
    for supply in fitted_supplies(bmc.supplies.whole()?) {
        conditions.push(supply.status()?.condition());
    }

    let is_never_listed =
        conditions.is_empty() && !bmc.offers.supplies && !target.is_first_edition();
    let pinned_need = target.baseline.hardware.supplies_needed.as_ref().copied();
    let overall = match pinned_need.or(target.platform.supplies_needed) {
        Some(_) if is_never_listed => Finding::unknown(
            "this BMC never lists a power supply, so the spare ones cannot be counted",
            "count them by hand, and waive this",
        ),
        Some(needed) => judge_spare_supply(&conditions, needed),
        None => short_of_group(target, bmc, &conditions)
            .unwrap_or_else(|| judge_by_bmc(bmc, &conditions, target.run.edition)),
    };

    let mut problems = lost_redundancy(bmc);
    if overall.status.is_problem() {
        problems.push(overall.clone());
    }
    let problems = problems
        .into_iter()
        .map(|problem| problem.explained_by(check_ids::HEALTH_SUPPLIES));
    findings_or(problems.collect(), overall)
}

/// Reports each redundancy group that the BMC itself says is degraded.
fn lost_redundancy(bmc: &BmcFacts) -> Vec<Finding> {
    let mut problems = Vec::new();
    for group in bmc.redundancy.iter().map(|group| &group.component) {
        if matches!(
            group.status.condition(),
            Condition::Warning | Condition::Critical
        ) {
            let finding = Finding::fail("the BMC reports redundancy lost", REDUNDANCY_REMEDY)
                .expected("OK")
                .observed(&group.status);
            problems.push(about_part(group, finding));
        }
    }
    problems
}

fn count_working(supplies: &[Condition]) -> usize {
    let conditions = supplies.iter();
    conditions
        .filter(|&&condition| condition == Condition::Ok)
        .count()
}

/// Passes if more supplies work than the machine needs.
fn judge_spare_supply(supplies: &[Condition], needed: usize) -> Finding {
    let working = count_working(supplies);
    let finding = if working > needed {
        Finding::pass("there is a supply to spare")
    } else if supplies.contains(&Condition::Unreported) {
        Finding::unknown("some supplies give no health", REDUNDANCY_REMEDY)
    } else {
        Finding::fail("there is no supply to spare", REDUNDANCY_REMEDY)
    };
    finding
        .expected(format!("more than {needed} working"))
        .observed(format!("{working} working"))
}

/// Reports fewer working supplies than the BMC itself says are needed, whatever health it gives.
///
/// That fails a power shelf, which feeds a whole rack. A server may be built that way.
fn short_of_group(target: &Target<'_>, bmc: &BmcFacts, supplies: &[Condition]) -> Option<Finding> {
    let is_countable = !supplies.is_empty() && !supplies.contains(&Condition::Unreported);
    if target.is_first_edition() || !is_countable {
        return None;
    }
    let working = count_working(supplies);
    let needs = bmc.redundancy.iter().filter_map(|group| group.needed);
    let needed = needs.max().filter(|needed| working < *needed)?;
    let message = "fewer supplies work than the BMC says are needed for redundancy";
    let remedy = "fit or restore supplies; if it is built this way, pin `hardware.supplies_needed`";
    let finding = if target.role == Role::PowerShelf {
        Finding::fail(message, remedy)
    } else {
        Finding::warn(message, remedy)
    };
    let finding = finding.expected(format!("at least {needed} working"));
    Some(finding.observed(format!("{working} working")))
}

/// Where the number of supplies needed is not known, takes the BMC's word that there is a spare.
fn judge_by_bmc(bmc: &BmcFacts, supplies: &[Condition], edition: Edition) -> Finding {
    let mut groups = bmc.redundancy.iter();
    if !groups.any(|group| group.component.status.condition() == Condition::Ok) {
        return Finding::skipped(
            "the BMC reports no redundancy; pin `hardware.supplies_needed` to check it",
        );
    }
    let working = count_working(supplies);
    let is_alone = working == 1 && !supplies.contains(&Condition::Unreported);
    let finding = if is_alone && edition >= Edition::SECOND {
        let message = "the BMC reports its supplies redundant, but only one works";
        Finding::warn(message, REDUNDANCY_REMEDY)
    } else {
        Finding::pass("the BMC reports its supplies redundant")
    };
    finding.observed(count(working, "working supply"))
}

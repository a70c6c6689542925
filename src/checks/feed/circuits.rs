//! The checks of breakers, and of the load on each circuit.

use super::unit::{about, about_circuit, judge_unit, unread_circuits};
use crate::checks::judged::{Judged, findings_or};
use crate::checks::target::Target;
use crate::facts::bmc::{Breaker, Circuit, CircuitKind};
use crate::model::finding::Finding;
use crate::model::name::Role;
use crate::model::text::{count, excerpt};
use crate::model::units::{Amps, Limit, Percent};

const LOAD_REMEDY: &str = "move cords to circuits with less load, or take load off the rack";

/// `power.breakers`: every breaker is closed.
pub fn breakers(target: &Target<'_>) -> Judged {
    judge_unit(target, |unit| {
        let mut problems = Vec::new();
        let mut closed = 0;
        for (kind, circuit) in unit.circuits() {
            let mut peers = unit.circuits().filter(|(other, _)| *other == kind);
            let has_peer_with_breaker = peers.any(|(_, other)| other.breaker.is_some());
            let problem = match &circuit.breaker {
                Some(Breaker::Closed) => {
                    closed += 1;
                    None
                }
                Some(breaker) => breaker_problem(breaker),
                None if kind == CircuitKind::Branch && has_peer_with_breaker => {
                    Some(Finding::unknown(
                        "a branch gives no breaker position, although others do",
                        "look at its breaker, and run again",
                    ))
                }
                None => None,
            };
            problems.extend(problem.map(|problem| about_circuit(kind, circuit, problem)));
        }
        problems.extend(unread_circuits(unit));
        let otherwise = match closed {
            0 => Finding::skipped("the device reports no breaker"),
            _ => Finding::pass("every breaker is closed").observed(count(closed, "breaker")),
        };
        findings_or(problems, otherwise)
    })
}

fn breaker_problem(breaker: &Breaker) -> Option<Finding> {
    let finding = match breaker {
        Breaker::Closed => return None,
        Breaker::Tripped => Finding::fail(
            "a breaker has tripped",
            "find the overload or the short circuit behind it before you reset it",
        )
        .observed("tripped"),
        Breaker::Open => Finding::fail(
            "a breaker is switched off",
            "make sure that nobody is working on the circuit, and switch it on",
        )
        .observed("off"),
        Breaker::Unrecognised(word) => Finding::unknown(
            "a breaker's position is not one that bringup knows",
            "look at the breaker, and waive this if it is closed",
        )
        .observed(excerpt(word)),
    };
    Some(finding.expected("closed"))
}

/// `power.load`: each inlet and branch is within the site's share of its rating, and no outlet is
/// above its own.
pub fn load(target: &Target<'_>) -> Judged {
    let limit = target.device.facility.circuit_load.as_ref();
    judge_unit(target, |unit| {
        let mut problems = Vec::new();
        let mut passes = Vec::new();
        let mut unjudged = 0;
        for (kind, circuit) in unit.circuits() {
            // The standard's own shelf rates only its outputs, and supplies bound what one draws.
            let needs_rating = limit.is_some() && target.role == Role::Pdu;
            match judge_circuit(circuit, limit, needs_rating) {
                Some(finding) if finding.status.is_problem() => {
                    problems.push(about_circuit(kind, circuit, finding));
                }
                Some(finding) => passes.push(about_circuit(kind, circuit, finding)),
                None => unjudged += 1,
            }
        }
        for outlet in &unit.outlets.items {
            if let (Some(current), Some(rating)) = (outlet.current, outlet.rated_current)
                && current > rating
            {
                let name = format!("outlet {}", outlet.name);
                let finding = judge_current(current, rating, None);
                problems.push(about(&name, &outlet.path, finding));
            }
        }
        problems.extend(unread_circuits(unit));

        let share = |finding: &Finding| finding.main_value().unwrap_or_default();
        let fullest = passes
            .into_iter()
            .max_by(|a, b| share(a).total_cmp(&share(b)));
        let otherwise = match fullest {
            Some(mut fullest) if unjudged > 0 => {
                let others = count(unjudged, "circuit");
                fullest.message += &format!(", not counting {others} with no meter or no rating");
                fullest
            }
            Some(fullest) => fullest,
            None if limit.is_some() && target.role == Role::Pdu => Finding::unknown(
                "the PDU gives the current of no circuit",
                "measure the load by hand, and waive this",
            ),
            None => Finding::skipped("no circuit gives both its current and its rating"),
        };
        findings_or(problems, otherwise)
    })
}

/// Judges a circuit's most loaded phase. `None` if it has no meter, or lacks a rating that it does
/// not need.
fn judge_circuit(
    circuit: &Circuit,
    limit: Option<&Limit<Percent>>,
    needs_rating: bool,
) -> Option<Finding> {
    let known = circuit.phases.iter().map(|phase| phase.current.clone());
    let highest = known.filter_map(|current| Some(current.ok()??.0));
    let highest = highest.reduce(f64::max).map(Amps);
    let judged = highest.zip(circuit.rated_current);
    let judged = judged.map(|(current, rating)| judge_current(current, rating, limit));
    if judged.as_ref().is_some_and(|it| it.status.is_problem()) {
        return judged;
    }
    if let Err(unread) = circuit.currents() {
        return Some(unread.into());
    }
    if circuit.rated_current.is_none() && needs_rating {
        let finding = Finding::unknown(
            "a circuit gives no rating to hold its current to",
            "compare the current with the rating on its label, and waive this",
        );
        return Some(finding.observed(highest?));
    }
    judged
}

fn judge_current(current: Amps, rating: Amps, limit: Option<&Limit<Percent>>) -> Finding {
    let share = Percent(100.0 * current.0 / rating.0);
    let finding = match limit {
        _ if current > rating => {
            Finding::fail("a circuit carries more than its rating", LOAD_REMEDY)
        }
        Some(limit) if limit.exceeded_by(share) => Finding::fail(
            "a circuit carries more than the site's share of its rating",
            LOAD_REMEDY,
        ),
        Some(_) => Finding::pass("each circuit is within the site's share of its rating"),
        None => Finding::pass("each circuit is within its rating"),
    };
    finding
        .expected(limit.map_or("<= 100 %".into(), Limit::to_string))
        .measured("circuit_load", share)
        .observed(format!("{:.1} % ({current} of {rating})", share.0))
}

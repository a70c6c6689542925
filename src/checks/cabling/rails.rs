//! With no plan: a switch that carries a rail of one node should carry that rail of the others.

use super::wiring::Wire;
use super::{LINKS, Wiring};
use crate::checks::{Fleet, Judged, Member, one, or_pass};
use crate::model::finding::Finding;
use crate::model::finding::SkipReason;
use crate::model::name::Name;
use crate::model::reading::Reading;

pub fn rails(member: &Member<'_>, fleet: &Fleet<'_>) -> Judged {
    let (wiring, name) = (&fleet.wiring, &member.device.name);
    let rails: Vec<&Wire> = wiring
        .of(name)
        .iter()
        .filter(|wire| wire.rail.is_some())
        .collect();
    if rails.len() < 2 {
        return one(Finding::skipped("the baseline maps no two rails"));
    } else if rails.iter().all(|wire| wire.planned.is_some()) {
        return one(Finding::skipped(format!(
            "{LINKS} holds every rail to the plan"
        )));
    }
    member.host.as_ref()?.ports.as_ref()?;
    let has_a_peer = |wire: &&Wire| {
        let own = rails
            .iter()
            .filter(|other| other.switch() == wire.switch())
            .count();
        wire.switch()
            .is_some_and(|switch| wiring.rails[switch].values().sum::<usize>() > own)
    };
    let judged = rails.iter().filter_map(|wire| {
        Some(
            strayness(name, wiring, wire, &rails)
                .unwrap_or_else(|unread| Some(unread.into()))?
                .subject(wire),
        )
    });
    let mut problems: Vec<Finding> = judged.collect();
    // A missing tool leaves every rail unread in the same words.
    if problems.len() == rails.len() && problems.iter().all(|it| it.message == problems[0].message)
    {
        problems = vec![Finding {
            subject: None,
            ..problems.swap_remove(0)
        }];
    }
    let is_on_one = rails
        .iter()
        .all(|wire| wire.switch().is_some() && wire.switch() == rails[0].switch());
    let pass = match (
        is_on_one && wiring.rails.len() > 1,
        rails.iter().any(has_a_peer),
    ) {
        (true, _) => Finding::warn(
            "all its rails reach one switch, so the fabric is not rail-aligned",
            "if that is the design, name a cabling plan",
        ),
        (_, true) => Finding::pass("each rail is on a switch of that rail"),
        _ => Finding::skipped_for(SkipReason::NoPeers),
    };
    or_pass(problems, pass)
}

/// The rail that the wire's switch mostly carries, if that is clearly another. Also whether it is only a tie.
fn rival(wiring: &Wiring, wire: &Wire, own: &[&Wire]) -> Option<(u16, bool)> {
    let counts = &wiring.rails[wire.switch()?];
    // A switch may carry several rails, and then it carries them of this node too.
    let is_elsewhere = |rail: &u16| {
        own.iter().any(|other| {
            other.rail == Some(*rail) && other.switch().is_some_and(|it| Some(it) != wire.switch())
        })
    };
    let (most, rail) = counts
        .iter()
        .filter(|(rail, _)| Some(**rail) != wire.rail)
        .map(|(rail, count)| (*count, (is_elsewhere(rail), *rail)))
        .max()?;
    let count = counts[&wire.rail?];
    (count * 2 <= most || (rail.0 && count <= most)).then_some((rail.1, count == most))
}

fn strayness(name: &Name, wiring: &Wiring, wire: &Wire, own: &[&Wire]) -> Reading<Option<Finding>> {
    // network.ports reports a port that is down.
    let Some((far, (rail, is_a_tie))) =
        wire.reaches.as_ref()?.first().zip(rival(wiring, wire, own))
    else {
        return Ok(None);
    };
    let is_its_twin = |other: &&&Wire| {
        other.rail == Some(rail) && rival(wiring, other, own).map(|(rail, _)| rail) == wire.rail
    };
    let swap = own.iter().find(is_its_twin).map_or(String::new(), |other| {
        format!("; swapped with {name} {}", other.label)
    });
    let finding = match is_a_tie {
        true => Finding::fail(
            format!(
                "{name} {} is on {far}, where as many nodes have rail {rail}; one side has the two crossed",
                wire.label
            ),
            "run preflight on more nodes, or name a cabling plan, to tell which",
        ),
        false => Finding::fail(
            format!(
                "{name} {} is on {far}, a switch of rail {rail}{swap}",
                wire.label
            ),
            "move the cable to its own rail's switch",
        ),
    };
    Ok(Some(finding.observed(far).explained_by(LINKS)))
}

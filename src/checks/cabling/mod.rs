//! What each port really reaches: against the plan, or else against the same rail of other nodes.

mod fabric;
mod rails;
mod roce;
mod wiring;

pub use self::fabric::judge_fabric;
pub use self::rails::rails;
pub use self::roce::roce;
pub use self::wiring::{Wire, Wiring};
use super::pins::summed_up;
use super::{Fleet, Judged, Member, Target, one, or_pass};
use crate::config::cabling::End;
use crate::facts::host::neighbours::Neighbour;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::count;
use crate::model::units::Gbps;

pub const LINKS: CheckId = check_ids::CABLING_LINKS;
pub const WIDTH: CheckId = check_ids::CABLING_WIDTH;

pub fn links(member: &Member<'_>, fleet: &Fleet<'_>) -> Judged {
    let (Some(plan), wiring, name) = (&fleet.run.cabling, &fleet.wiring, &member.device.name)
    else {
        return one(Finding::skipped("the inventory names no cabling plan"));
    };
    let planned: Vec<_> = wiring
        .of(name)
        .iter()
        .filter_map(|wire| Some((wire, wire.planned.as_ref()?)))
        .collect();
    if planned.is_empty() {
        let remedy = "add its links, or correct its name there";
        return one(Finding::unknown(
            format!("{} has no link of this host", plan.label),
            remedy,
        ));
    }
    member.host.as_ref()?.ports.as_ref()?;
    let judged = planned.iter().map(|(wire, far)| {
        link(name, wiring, wire, far)
            .unwrap_or_else(Finding::from)
            .subject(wire)
    });
    let pass = Finding::pass("every link is as planned").observed(count(planned.len(), "link"));
    // A plan may be of another network, but one that has a rail should have them all.
    let has_rails = planned.iter().any(|(wire, _)| wire.rail.is_some());
    let lacking = wiring
        .of(name)
        .iter()
        .filter(|wire| has_rails && wire.rail.is_some() && wire.planned.is_none());
    let lacking = lacking.map(|wire| {
        Finding::unknown(
            "the cabling plan lacks this rail",
            "add its link, or correct its row",
        )
        .subject(wire)
    });
    or_pass(
        judged
            .filter(|finding| finding.status.is_problem())
            .chain(lacking),
        pass,
    )
}

fn link(name: &Name, wiring: &Wiring, wire: &Wire, planned: &End) -> Reading<Finding> {
    let own = format!("{name} {}", wire.label);
    let Some(first) = wire.reaches.as_ref()?.first() else {
        let finding = Finding::fail(
            format!("{own} has no link, the plan says {planned}"),
            "check the cable and the optics at both ends",
        );
        return Ok(finding.expected(planned).observed("down"));
    };
    if wire.is_at(planned) {
        return Ok(Finding::pass("it is as planned"));
    }
    let (ending, remedy) = match wiring.planned_at(wire) {
        Some((device, other)) if other.is_at(planned) => (
            format!("; swapped with {device} {}", other.label),
            "swap the two cables, at either end",
        ),
        Some((device, other)) => (
            format!("; that port is planned for {device} {}", other.label),
            "move the cables to their planned ports",
        ),
        None => (String::new(), "move the cable, or correct the plan"),
    };
    Ok(Finding::fail(
        format!("{own} is on {first}, the plan says {planned}{ending}"),
        remedy,
    )
    .expected(planned)
    .observed(first))
}

pub fn width(target: &Target<'_>) -> Judged {
    let wires = target.wires;
    if wires.is_empty() {
        return one(Finding::skipped("the baseline has no port map"));
    }
    target.host()?;
    let judged = wires
        .iter()
        .filter_map(|wire| Some(narrowness(target, wire)?.subject(wire)));
    or_pass(
        summed_up(judged.collect(), None),
        Finding::skipped("no link says how wide it is"),
    )
}

/// None where nothing is known of it. A link that cannot be seen is for the other checks to report.
fn narrowness(target: &Target<'_>, wire: &Wire) -> Option<Finding> {
    let (far, rate) = (wire.reaches.as_ref().ok()?.first()?, wire.rate?);
    let (own, remedy) = (
        format!("{} {}", target.device.name, wire.label),
        "clean or swap the cable and its optics; a lane has failed",
    );
    let rails = target
        .wires
        .iter()
        .filter(|other| other.rail.is_some() && wire.rail.is_some());
    let widest = rails
        .filter_map(|other| other.reaches.as_ref().ok()?.first()?.width)
        .max();
    // Half a port is two lanes by design, so two are too few only where more is wanted.
    let is_slow = wire.wanted.map(|wanted| rate < wanted);
    Some(
        match (
            far.width,
            wire.planned_speed.filter(|speed| rate.0 < *speed),
        ) {
            (Some(lanes @ ..4), _) if lanes == 1 || is_slow.unwrap_or(Some(lanes) < widest) => {
                Finding::fail(format!("{own} is {lanes}x wide to {far}"), remedy)
                    .expected("4x")
                    .observed(format!("{lanes}x"))
            }
            (_, Some(speed)) => Finding::fail(
                format!(
                    "{own} runs at {rate} to {far}, the plan says {}",
                    Gbps(speed)
                ),
                remedy,
            )
            .expected(Gbps(speed))
            .observed(rate),
            (None, _) if wire.planned_speed.is_none() => return None,
            _ => Finding::pass("every link has its width"),
        },
    )
}

/// The check that says more exactly what is wrong with this port, if one does.
pub fn explains(target: &Target<'_>, port: &str) -> Option<CheckId> {
    let wire = target.wires.iter().find(|wire| wire.port == port)?;
    let is_missing = wire.planned.is_some() && wire.reaches.as_ref().is_ok_and(Vec::is_empty);
    is_missing.then_some(LINKS).or(narrowness(target, wire)
        .filter(|it| it.status.is_problem())
        .and(Some(WIDTH)))
}

/// Its switch, as its peers would name it too. Unmanaged switches all have the same name.
fn switch_of(far: &Neighbour) -> Option<&String> {
    if far.width.is_some() {
        far.device.last()
    } else {
        far.device.first()
    }
}

/// The switches that a host's rails reach. None unless every one that is up is known.
pub fn leaves(wires: &[Wire]) -> Option<Vec<(String, String)>> {
    let rails = wires.iter().filter(|wire| wire.rail.is_some());
    let all: Vec<_> = rails
        .map(|wire| wire.reaches.as_ref().ok())
        .collect::<Option<_>>()?;
    let named = |far: &Neighbour| Some((switch_of(far)?.clone(), far.device.first()?.clone()));
    Some(
        all.into_iter()
            .filter_map(|reaches| named(reaches.first()?))
            .collect::<Vec<_>>(),
    )
    .filter(|all| !all.is_empty())
}

fn no_such_port() -> Unread {
    Unread::new("the host has no such port")
        .because(Cause::Port)
        .remedy("give the plan's name for the port in the baseline's `network.labels`")
}

//! Works out whether a rack would survive the loss of any one feed, at its measured peak.
//!
//! A machine's cords are taken to go to the same phase and the same branch of each feed, so a lost
//! circuit's load moves to its partners. Each meter's own peaks are added, whenever they came.

use indexmap::{IndexMap, IndexSet};

use super::meter::{Meter, MeteredCircuit};
use crate::facts::bmc::CircuitKind;
use crate::model::finding::{AppliedLimit, Finding};
use crate::model::name::{Name, Role};
use crate::model::units::{Amps, Limit, Percent};

/// A `circuit_load` that leaves no more than this is the reserve for a lost feed, which may use it.
const RESERVE_FOR_A_FEED: Percent = Percent(50.0);

/// A feed is unused if it carries less than this share of the rack's load.
const LEAST_SHARE_OF_LOAD: f64 = 0.01;

/// A meter, and the feed that it is on.
pub type OnFeed<'a> = (&'a Name, &'a Meter<'a>);

/// What one circuit, or the remaining shelves, would carry without one feed.
struct Outcome<'a> {
    lost_feed: &'a Name,
    /// Such as `a-pdu2 inlet AC1 L1`.
    carrier: String,
    /// Such as `43 A of 63 A`.
    figures: String,
    share: Percent,
    /// The site's limit, where it is stricter than the rating.
    limit: Option<&'a Limit<Percent>>,
}

/// Judges the PDUs of one rack, or its shelves. They are on two or more feeds.
pub fn judge(meters: &[OnFeed<'_>], role: Role) -> Finding {
    let feeds: IndexSet<&Name> = meters.iter().map(|(feed, _)| *feed).collect();
    let mut dead = meters.iter().filter(|(_, meter)| meter.had_dead_circuit);
    if let Some((feed, meter)) = dead.next() {
        let finding = Finding::fail(
            "the rack cannot be relied on to survive losing a feed, since part of one was dead",
            "restore the feed or reset the breaker, and soak the rack again",
        );
        return finding.observed(format!("feed {feed} ({})", meter.device.name));
    }
    let mut outcomes = Vec::new();
    let mut obstacle = None;
    for lost_feed in feeds {
        let result = match role {
            Role::PowerShelf => shelves_without(lost_feed, meters, &mut outcomes),
            _ => pdus_without(lost_feed, meters, &mut outcomes),
        };
        obstacle = obstacle.or(result.err());
    }
    // Of equal outcomes, the first is reported.
    let outcomes = outcomes.iter().rev();
    let worst = outcomes.max_by(|a, b| {
        let by_verdict = a.is_too_much().cmp(&b.is_too_much());
        by_verdict.then(a.share.0.total_cmp(&b.share.0))
    });
    match (worst, obstacle) {
        (Some(worst), _) if worst.is_too_much() => worst.finding(),
        (Some(worst), None) => worst.finding(),
        (_, obstacle) => Finding {
            observed: obstacle,
            ..Finding::unknown(
                "whether the rack would survive losing a feed cannot be worked out",
                "work it out by hand from the ratings on the labels, and waive this",
            )
        },
    }
}

/// The finding for a feed that carried next to nothing. The rack's cords may not reach it.
pub fn unused_feed(meters: &[OnFeed<'_>], role: Role) -> Option<Finding> {
    let mut loads: IndexMap<&Name, f64> = IndexMap::new();
    for (feed, meter) in meters {
        *loads.entry(feed).or_default() += match role {
            Role::PowerShelf => meter.peak_draw?.0,
            _ => meter.peak_amps(),
        };
    }
    let least = loads.values().sum::<f64>() * LEAST_SHARE_OF_LOAD;
    let (feed, _) = loads.iter().find(|(_, load)| **load < least)?;
    let finding = Finding::unknown(
        "a feed carried none of the load, so nothing shows that it could take over",
        "check that each machine has cords to every feed; if their supplies on this one are in \
         standby, waive this",
    );
    Some(finding.observed(format!("feed {feed}")))
}

/// Adds the outcome for the shelves that remain, which share the bus bar's whole load.
fn shelves_without<'a>(
    lost_feed: &'a Name,
    meters: &[OnFeed<'a>],
    outcomes: &mut Vec<Outcome<'a>>,
) -> Result<(), String> {
    let mut draw = 0.0;
    let mut capacity = 0.0;
    for (feed, meter) in meters {
        let lacks = |what: &str| format!("{} does not give {what}", meter.device.name);
        draw += meter.peak_draw.ok_or_else(|| lacks("its draw"))?.0;
        if *feed != lost_feed {
            capacity += (meter.capacity.ok_or_else(|| lacks("its capacity"))?).0;
        }
    }
    outcomes.push(Outcome {
        lost_feed,
        carrier: "the other shelves".into(),
        figures: format!("{:.1} kW of {:.1} kW", draw / 1e3, capacity / 1e3),
        // With no working supply left, any draw is too much.
        share: Percent(100.0 * draw / capacity.max(1.0)),
        limit: None,
    });
    Ok(())
}

/// One circuit of a PDU.
#[derive(Clone, Copy)]
struct Partner<'a> {
    feed: &'a Name,
    meter: &'a Meter<'a>,
    circuit: &'a MeteredCircuit,
}

/// Adds the outcome for each inlet that remains, and for each branch that has a namesake on the
/// lost feed. It fails if the inlets cannot all be judged.
fn pdus_without<'a>(
    lost_feed: &'a Name,
    meters: &[OnFeed<'a>],
    outcomes: &mut Vec<Outcome<'a>>,
) -> Result<(), String> {
    let mut inlets = Vec::new();
    let mut branches: IndexMap<&str, Vec<Partner<'_>>> = IndexMap::new();
    let mut result = Ok(());
    for &(feed, meter) in meters {
        if meter.inlets().next().is_none() {
            result = Err(format!("{} gives no inlet's current", meter.device.name));
        }
        for circuit in &meter.circuits {
            let partners = match circuit.kind {
                CircuitKind::Inlet => &mut inlets,
                CircuitKind::Branch => branches.entry(&circuit.label).or_default(),
            };
            partners.push(Partner {
                feed,
                meter,
                circuit,
            });
        }
    }
    for partners in branches.values() {
        // A branch that gives no rating is left out.
        _ = move_load(lost_feed, partners, outcomes);
    }
    result.and(move_load(lost_feed, &inlets, outcomes))
}

/// Moves the lost circuits' load, phase by phase, to the others in proportion to their own.
fn move_load<'a>(
    lost_feed: &'a Name,
    partners: &[Partner<'a>],
    outcomes: &mut Vec<Outcome<'a>>,
) -> Result<(), String> {
    let peaks = Vec::from_iter(partners.iter().map(|partner| partner.circuit.peaks()));
    let phase_count = peaks.first().map_or(0, Vec::len);
    if peaks.iter().any(|peaks| peaks.len() != phase_count) {
        return Err("the PDUs do not give the same number of phases".into());
    }
    let mut result = Ok(());
    for phase in 0..phase_count {
        let loads = partners.iter().zip(peaks.iter().map(|peaks| peaks[phase]));
        let (lost, remaining): (Vec<_>, Vec<_>) = loads.partition(|(it, _)| it.feed == lost_feed);
        let lost_amps: f64 = lost.iter().map(|(_, amps)| amps).sum();
        let remaining_amps: f64 = remaining.iter().map(|(_, amps)| amps).sum();
        for (Partner { meter, circuit, .. }, amps) in &remaining {
            let mut carrier = format!("{} {}", meter.device.name, circuit.label);
            let Some(rating) = circuit.rating else {
                result = Err(format!("{carrier} gives no rating"));
                continue;
            };
            if phase_count > 1 {
                carrier += &format!(" L{}", phase + 1);
            }
            let part_taken = if remaining_amps > 0.0 {
                amps / remaining_amps
            } else {
                1.0 / remaining.len() as f64
            };
            let total = amps + lost_amps * part_taken;
            let limit = meter.device.facility.circuit_load.as_ref();
            let is_reserve = |limit: &&Limit<Percent>| {
                let mut bounds = limit.bounds().iter();
                bounds.all(|(_, bound)| *bound <= RESERVE_FOR_A_FEED)
            };
            outcomes.push(Outcome {
                lost_feed,
                carrier,
                figures: format!("{} of {rating}", Amps((total * 10.0).round() / 10.0)),
                share: Percent(100.0 * total / rating.0),
                limit: limit.filter(|limit| !is_reserve(limit)),
            });
        }
    }
    result
}

impl Outcome<'_> {
    fn is_above_rating(&self) -> bool {
        self.share > Percent(100.0)
    }

    fn is_too_much(&self) -> bool {
        self.is_above_rating() || self.limit.is_some_and(|it| it.exceeded_by(self.share))
    }

    fn finding(&self) -> Finding {
        let remedy = "take load off the rack or lower its GPUs' power limit, even out its cords, \
                      or give it larger feeds";
        let finding = if self.is_above_rating() {
            Finding::fail("the rack would not survive losing a feed", remedy)
        } else if self.is_too_much() {
            let message = "losing a feed would take a circuit past the site's share of its rating";
            Finding::fail(message, remedy)
        } else {
            Finding::pass("the rack would survive losing a feed")
        };
        let Self {
            lost_feed,
            carrier,
            figures,
            share,
            ..
        } = self;
        let rating: Limit<Percent> = "<= 100 %".parse().expect("this is a limit");
        let limit = self.limit.unwrap_or(&rating);
        finding
            .expected(limit)
            .measured("load_without_a_feed", *share)
            .held_to([AppliedLimit::absolute(limit, None)])
            .observed(format!(
                "{:.1} % ({figures}) on {carrier}, without feed {lost_feed}",
                share.0
            ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::device::Device;
    use crate::model::finding::Status;

    /// Judges PDUs with one inlet of 32 A each. Each is given as its feed and its phases' peaks.
    fn verdict(limit: Option<&str>, pdus: &[(&str, &[f64])]) -> (Status, String) {
        let mut device = Device::bare("pdu".parse().unwrap(), "r".parse().unwrap());
        device.facility.circuit_load = limit.map(|limit| limit.parse().unwrap());
        let feeds: Vec<Name> = pdus.iter().map(|(feed, _)| feed.parse().unwrap()).collect();
        let meter = |(_, amps): &(&str, &[f64])| Meter {
            device: &device,
            circuits: vec![MeteredCircuit {
                kind: CircuitKind::Inlet,
                label: "inlet AC1".into(),
                rating: Some(Amps(32.0)),
                readings: vec![amps.to_vec()],
            }],
            capacity: None,
            peak_draw: None,
            idle_draw: None,
            idle_amps: None,
            had_dead_circuit: false,
            was_read_throughout: true,
        };
        let meters: Vec<Meter<'_>> = pdus.iter().map(meter).collect();
        let finding = judge(&Vec::from_iter(feeds.iter().zip(&meters)), Role::Pdu);
        (finding.status, finding.observed.unwrap())
    }

    #[test]
    fn one_phase_is_enough_to_fail() {
        let pdus: &[(&str, &[f64])] = &[("A", &[5.0, 18.0, 5.0]), ("B", &[5.0, 15.0, 5.0])];
        let observed = "103.1 % (33 A of 32 A) on pdu inlet AC1 L2, without feed A";
        assert_eq!(verdict(None, pdus), (Status::Fail, observed.into()));
        assert_eq!(verdict(Some("<= 120 %"), pdus).0, Status::Fail);
    }

    #[test]
    fn the_sites_share_holds_unless_it_is_the_reserve_for_a_lost_feed() {
        let pdus: &[(&str, &[f64])] = &[("A", &[14.0]), ("B", &[14.0])];
        assert_eq!(verdict(None, pdus).0, Status::Pass);
        assert_eq!(verdict(Some("<= 80 %"), pdus).0, Status::Fail);
        assert_eq!(verdict(Some("<= 45 %"), pdus).0, Status::Pass);
    }

    #[test]
    fn a_lost_feeds_load_goes_to_all_the_others() {
        let three: &[(&str, &[f64])] = &[("A", &[20.0]), ("B", &[20.0]), ("C", &[20.0])];
        assert_eq!(verdict(None, three).0, Status::Pass);
        let pairs: &[(&str, &[f64])] =
            &[("A", &[17.0]), ("A", &[1.0]), ("B", &[17.0]), ("B", &[1.0])];
        assert_eq!(verdict(None, pairs).0, Status::Fail);
        let unlike: &[(&str, &[f64])] = &[("A", &[1.0]), ("B", &[1.0, 1.0, 1.0])];
        assert_eq!(verdict(None, unlike).0, Status::Unknown);
    }
}

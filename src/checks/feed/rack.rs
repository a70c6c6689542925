//! The check that a rack has all its feeds, as its PDUs, its shelves and its supplies show them.

use indexmap::{IndexMap, IndexSet};

use super::voltage;
use crate::checks::judged::RackFinding;
use crate::checks::target::{RackTargets, Target};
use crate::facts::bmc::{Circuit, InputFault, Supply};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::finding::{Finding, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{count, list};

/// A feed is unused if it carries less than this share of the busiest feed's power.
const UNUSED_SHARE: f64 = 0.005;
/// Below this many watts on the busiest feed, the rack is too idle to tell.
const LEAST_TELLING_WATTS: f64 = 1000.0;

/// `power.feeds`: the rack has two or more feeds, and all are live.
///
/// It applies to a rack with a targeted PDU or shelf, or whose supplies show a feed to be lost.
pub fn feeds(rack: &RackTargets<'_>) -> Option<RackFinding> {
    let judged = [Role::Pdu, Role::PowerShelf].map(|role| Sources::of(rack, role)?.judge());
    let worst = judged.into_iter().flatten();
    let worst = worst.max_by_key(|result| result.finding.status);
    let unfed = UnfedSupplies::of(rack);
    match worst {
        Some(mut dead) if !dead.at_fault.is_empty() && !unfed.0.is_empty() => {
            dead.finding.message += ", which is the likely reason that supplies have no input";
            let observed = dead.finding.observed.take().unwrap_or_default();
            dead.finding.observed = Some(format!("{observed}; {}", unfed.in_words()));
            dead.finding.cause = None;
            Some(dead)
        }
        Some(failure) if failure.finding.status == Status::Fail => Some(failure),
        _ => unfed.on_several_nodes().map(RackFinding::from).or(worst),
    }
}

/// The targeted PDUs of a rack, or its targeted shelves.
struct Sources<'a> {
    targets: Vec<&'a Target<'a>>,
    role: Role,
    /// Whether the run has all of the rack's.
    is_whole: bool,
}

/// Whether a PDU or a shelf has its feed.
enum FeedState {
    Live,
    /// This check of the device reports why.
    Dead(CheckId),
}

impl<'a> Sources<'a> {
    fn of(rack: &RackTargets<'a>, role: Role) -> Option<Self> {
        let targets = rack.of_role(role);
        let is_whole = targets.len() >= rack.count_in_inventory(role);
        (!targets.is_empty()).then_some(Self {
            targets,
            role,
            is_whole,
        })
    }

    /// `None` for shelves of whose feeds neither the inventory nor the shelves say anything.
    fn judge(&self) -> Option<RackFinding> {
        let is_labelled = self.targets.iter().any(|it| it.device.feed.is_some());
        let has_two_inlets = self.targets.iter().all(|it| inlet_count(it) >= 2);
        if self.role == Role::PowerShelf && !is_labelled && !has_two_inlets {
            return None;
        }
        let mut dead = Vec::new();
        let mut cause = None;
        let mut unread = None;
        for &target in &self.targets {
            match feed_state(target) {
                Ok(FeedState::Live) => {}
                Ok(FeedState::Dead(check)) => {
                    dead.push(target);
                    cause = Some(check);
                }
                Err(why) => unread = Some((target, why)),
            }
        }
        if !dead.is_empty() {
            let remedy = "restore the feed before putting load on the rack";
            let finding = Finding::fail("a feed is not live on every phase", remedy);
            return Some(RackFinding {
                finding: finding.observed(describe(&dead)).with_cause(cause),
                at_fault: dead.iter().map(|it| it.device.name.clone()).collect(),
            });
        }
        let layout = self.judge_layout(has_two_inlets);
        let finding = match unread {
            Some((target, why)) if layout.status != Status::Fail => unknown_feed(target, why),
            _ if layout.status == Status::Pass => self.unused_feed().unwrap_or(layout),
            _ => layout,
        };
        Some(finding.into())
    }

    /// Judges whether the inventory puts them on more than one feed. All are taken to be live.
    fn judge_layout(&self, has_two_inlets: bool) -> Finding {
        let role = self.role;
        if !self.is_whole {
            return Finding::skipped(format!("needs every {role} of the rack"));
        }
        let feeds: IndexSet<Option<&Name>> =
            (self.targets.iter().map(|it| it.device.feed.as_ref())).collect();
        let named = feeds.iter().flatten().count();
        let remedy = "connect the rack to a second feed, or correct `feed` in the inventory";
        let finding = match (named, self.targets.len()) {
            (2.., _) => Finding::pass("every feed is live"),
            _ if has_two_inlets => Finding::pass(format!("every inlet of each {role} is live")),
            (0, 1) => Finding::skipped("the inventory lists one PDU in the rack, and no `feed`"),
            (0, _) => Finding::pass(
                "every PDU is live; with no `feed` given, they are taken to be on different feeds",
            ),
            _ if feeds.contains(&None) => Finding::unknown(
                "the inventory names only one of the rack's feeds",
                format!("give each {role} its `feed`"),
            ),
            (_, 1) => Finding::warn("the inventory gives the rack only one feed", remedy),
            _ => Finding::fail(format!("every {role} is on the same feed"), remedy),
        };
        finding.observed(describe(&self.targets))
    }

    /// Warns of a live feed that carries nothing while another carries the rack.
    fn unused_feed(&self) -> Option<Finding> {
        let mut by_feed: IndexMap<&Name, (f64, Vec<&Target<'_>>)> = IndexMap::new();
        for &target in &self.targets {
            let watts = target.bmc().ok()?.draw.clone().ok()??;
            let feed = target.device.feed.as_ref().unwrap_or(&target.device.name);
            let (total, members) = by_feed.entry(feed).or_default();
            *total += watts.0;
            members.push(target);
        }
        let totals = by_feed.values().map(|(total, _)| *total);
        let busiest = totals.reduce(f64::max)?;
        let mut feeds = by_feed.values();
        let (_, unused) = feeds.find(|(total, _)| *total < busiest * UNUSED_SHARE)?;
        let finding = Finding::warn(
            "a feed is live, but carries none of the rack's load",
            "check that its outlets are on, and that each machine has cords to every feed",
        );
        (busiest >= LEAST_TELLING_WATTS).then(|| finding.observed(describe(unused)))
    }
}

fn inlet_count(target: &Target<'_>) -> usize {
    let unit = target.bmc().ok().and_then(|bmc| bmc.power_unit());
    unit.map_or(0, |unit| unit.mains.items.len())
}

/// The state of a device's feed, from its inlets or else from its supplies.
fn feed_state(target: &Target<'_>) -> Reading<FeedState> {
    if !target.device.has(Via::Bmc) {
        return Err(Unread::new("the inventory gives no way to read it"));
    }
    let bmc = target.bmc()?;
    if let Some(unit) = bmc.power_unit()
        && (target.role == Role::Pdu || !unit.mains.is_known_empty())
    {
        let mut inlets = unit.mains.items.iter();
        if inlets.any(Circuit::has_open_breaker) {
            return Ok(FeedState::Dead(check_ids::POWER_BREAKERS));
        }
        if voltage::is_live(unit)? {
            return Ok(FeedState::Live);
        }
        return Ok(FeedState::Dead(check_ids::POWER_VOLTAGE));
    }
    let supplies = bmc.supplies.whole()?;
    if supplies.iter().any(has_no_input) {
        // A shelf has one cord, and each of its supplies takes one phase of that.
        Ok(FeedState::Dead(check_ids::HEALTH_SUPPLIES))
    } else if supplies.iter().any(Supply::is_working) {
        Ok(FeedState::Live)
    } else {
        Err(Unread::new("none of its supplies is seen to work"))
    }
}

fn unknown_feed(target: &Target<'_>, why: Unread) -> Finding {
    let of_device = match target.role {
        Role::Pdu => check_ids::POWER_VOLTAGE,
        _ => check_ids::HEALTH_SUPPLIES,
    };
    let cause = why.cause.map_or(of_device, |cause| cause.check());
    let observed = format!("{}: {}", describe(&[target]), why.why);
    let remedy = "see why the device cannot be read; a PDU on a dead feed does not answer";
    let finding = Finding::unknown("a feed cannot be seen to be live", remedy);
    finding.observed(observed).with_cause(Some(cause))
}

/// Such as `feed A (a-pdu1), feed B (a-pdu2)`.
fn describe(targets: &[&Target<'_>]) -> String {
    let mut by_feed: IndexMap<Option<&Name>, Vec<&Name>> = IndexMap::new();
    for Target { device, .. } in targets {
        let on_feed = by_feed.entry(device.feed.as_ref()).or_default();
        on_feed.push(&device.name);
    }
    list(by_feed.into_iter().map(|(feed, names)| match feed {
        Some(feed) => format!("feed {feed} ({})", fold(names)),
        None => fold(names),
    }))
}

fn has_no_input(supply: &Supply) -> bool {
    supply.input_fault == Some(InputFault::Lost)
}

/// The name of each supply that has no input, with the nodes on which that is so.
struct UnfedSupplies<'a>(IndexMap<&'a str, Vec<&'a Name>>);

impl<'a> UnfedSupplies<'a> {
    fn of(rack: &RackTargets<'a>) -> Self {
        let mut unfed: IndexMap<&str, Vec<&Name>> = IndexMap::new();
        for target in rack.targets.iter().filter(|it| it.role.has_host()) {
            let supplies = target.bmc().map_or(&[][..], |bmc| &bmc.supplies.items);
            for supply in supplies.iter().filter(|it| has_no_input(it)) {
                let nodes = unfed.entry(&supply.component.name).or_default();
                if !nodes.contains(&&target.device.name) {
                    nodes.push(&target.device.name);
                }
            }
        }
        Self(unfed)
    }

    fn in_words(&self) -> String {
        let each = self.0.iter();
        list(each.map(|(supply, nodes)| format!("{supply} of {}", fold(nodes.iter().copied()))))
    }

    /// Like machines are corded alike, so the same supply on several points to what they share.
    fn on_several_nodes(&self) -> Option<Finding> {
        let most = self.0.values().map(Vec::len).max()?;
        let finding = Finding::fail(
            format!("the same supply has no input on {}", count(most, "node")),
            "check the feed, the PDU and the breaker that their cords share; the supplies are \
             unlikely to be at fault",
        );
        (most >= 2).then(|| finding.observed(self.in_words()))
    }
}

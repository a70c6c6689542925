//! Gives each soaked rack its findings on balance and on the loss of a feed.
//!
//! Only readings of the whole rack under load can pass. Any reading can show that a feed is too
//! small, since more load would only make that worse.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::super::settings::{BALANCE, FEED_LOSS};
use super::feed_loss::{self, OnFeed};
use super::full_load::{FullLoad, PartialLoad};
use super::{balance, meter::Meter};
use crate::acceptance::node::Node;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::config::device::Device;
use crate::config::stage::Stage;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::trial::BmcSample;
use crate::run::{InventorySlot, Run};

/// The meters have seen the load if their readings rose by this factor.
const LEAST_RISE: f64 = 1.2;
/// They have also seen it if they show this share of the nodes' expected peak.
const LEAST_SHARE_OF_PEAK: f64 = 0.5;

const SOAK_AGAIN: &str = "soak the whole rack again, with `bringup runs rerun`";

/// Adds the findings of each rack that had load, and that has PDUs or power shelves.
///
/// `nodes` are all the run's, and `absence` gives the check for which one got no load.
pub fn judge(
    run: &Run,
    nodes: &[Node],
    record: &StageRecord,
    absence: impl Fn(&Node) -> Option<CheckId>,
    findings: &mut StageFindings,
) {
    let mut racks: IndexMap<&Name, Vec<&Node>> = IndexMap::new();
    for node in nodes {
        racks.entry(&node.rack).or_default().push(node);
    }
    let untargeted = record.untargeted();
    for (name, nodes) in racks {
        let sources = Vec::from_iter(run.slots.iter().filter(|slot| feeds_rack(slot, name)));
        let had_load = |node: &&Node| record.attempts_on(&node.name).next().is_some();
        if sources.is_empty() || !nodes.iter().any(had_load) {
            continue;
        }
        let is_whole = nodes.len() >= nodes[0].rack_size;
        let load = is_whole.then(|| FullLoad::of(&nodes, record, findings, &absence));
        let is_judged = |sample: &BmcSample| match &load {
            Some(Ok(full_load)) => full_load.includes(sample.at),
            _ => true,
        };
        let devices = run.devices.iter().chain(&untargeted);
        let is_source = |device: &&Device| sources.iter().any(|slot| slot.name == device.name);
        let mut meters = Vec::new();
        for device in devices.filter(is_source) {
            // The watch on a shelf that is not a target may take no figures.
            let watch = record.watch(&device.name).unwrap_or_default();
            let has_figures = watch.samples.iter().any(|it| it.draw_watts.is_some());
            if has_figures || device.role == Role::Pdu || run.has_target(&device.name) {
                meters.push(Meter::new(run, device, &watch, is_judged));
            }
        }
        let rack = SoakedRack {
            nodes,
            sources,
            meters,
            load,
        };
        for finding in rack.judge_balance() {
            findings.add_shared([name], finding.with_check(BALANCE));
        }
        for role in [Role::Pdu, Role::PowerShelf] {
            if let Some(finding) = rack.judge_feed_loss(role) {
                findings.add_shared([name], finding.with_check(FEED_LOSS));
            }
        }
    }
}

fn feeds_rack(slot: &InventorySlot, rack: &Name) -> bool {
    slot.rack == *rack && matches!(slot.role, Role::Pdu | Role::PowerShelf)
}

/// The racks that a rerun must soak as a whole, because their feeds have no result that it can keep.
/// `report` has waivers applied.
pub fn racks_to_load_again<'a>(run: &Run, report: &'a Report, stage: &Stage) -> HashSet<&'a Name> {
    let is_in_stage = |finding: &Finding| finding.stage.as_deref() == Some(stage.name.as_str());
    let is_open = |finding: &Finding| is_in_stage(finding) && finding.status > Status::Warn;
    let mut racks = HashSet::new();
    for shared in &report.findings {
        let finding = &shared.finding;
        let judged = finding.as_judged().status;
        let is_of_feeds = [BALANCE, FEED_LOSS].contains(&finding.check) && is_in_stage(finding);
        if !is_of_feeds || judged == Status::Skipped {
            continue;
        }
        for rack in &shared.racks {
            // The readings of a device with a problem are not kept.
            let mut sources = run.slots.iter().filter(|slot| feeds_rack(slot, rack));
            let loses_readings = sources.any(|slot| report.findings_at(&slot.name).any(is_open));
            // A waiver of an unknown result does not show that the rack had its full load.
            if is_open(finding) || judged == Status::Unknown || loses_readings {
                racks.insert(rack);
            }
        }
    }
    racks
}

/// One rack, with what was measured of it.
struct SoakedRack<'a> {
    nodes: Vec<&'a Node>,
    /// Its PDUs and shelves, as the inventory has them.
    sources: Vec<&'a InventorySlot>,
    /// Those of them that were watched.
    meters: Vec<Meter<'a>>,
    /// `None` if the run has only some of its nodes.
    load: Option<Result<FullLoad, PartialLoad>>,
}

impl SoakedRack<'_> {
    /// The problems, or else one finding for the worst inlet. Nothing if no inlet has three meters.
    fn judge_balance(&self) -> Vec<Finding> {
        let may_have_phases = |meter: &&Meter<'_>| {
            let is_unread_pdu = meter.device.role == Role::Pdu && !meter.was_read_throughout;
            is_unread_pdu || balance::has_three_phases(meter)
        };
        let meters = Vec::from_iter(self.meters.iter().filter(may_have_phases));
        if meters.is_empty() {
            return Vec::new();
        }
        if let Some(finding) = self.without_full_load() {
            return vec![finding];
        }
        let findings = meters.iter().flat_map(|meter| balance::judge(meter));
        let (mut problems, passes): (Vec<_>, Vec<_>) =
            findings.partition(|finding| finding.status.is_problem());
        match self.without_readings(&meters) {
            Some(unknown) if problems.iter().all(|it| it.status < Status::Fail) => {
                return vec![unknown];
            }
            _ if !problems.is_empty() => return problems,
            _ => {}
        }
        let imbalance = |finding: &Finding| finding.main_value().unwrap_or_default();
        let passes = passes.into_iter().rev();
        let worst = passes.max_by(|a, b| imbalance(a).total_cmp(&imbalance(b)));
        let too_light = || Finding::skipped("no inlet carried enough load for balance to matter");
        problems.push(worst.unwrap_or_else(too_light));
        problems
    }

    /// Judges the rack's PDUs, or its shelves. `None` if it has none.
    fn judge_feed_loss(&self, role: Role) -> Option<Finding> {
        let sources = Vec::from_iter(self.sources.iter().filter(|slot| slot.role == role));
        let is_labelled = sources.iter().all(|slot| slot.feed.is_some());
        let is_unlabelled = sources.iter().all(|slot| slot.feed.is_none());
        // Two PDUs in a rack are there to be on different feeds.
        let is_plain_pair = role == Role::Pdu && sources.len() == 2 && is_unlabelled;
        let feeds: HashSet<_> = sources.iter().map(|slot| &slot.feed).collect();
        let give_feeds = format!("give each {role} its `feed` in the inventory");
        match sources.len() {
            0 => return None,
            1 => return Some(Finding::skipped(format!("the rack has only one {role}"))),
            _ if is_unlabelled && role == Role::PowerShelf => {
                return Some(Finding::skipped(format!("to judge this, {give_feeds}")));
            }
            _ if !is_labelled && !is_plain_pair => {
                let message = "it is not known what the rack would lose with a feed";
                return Some(Finding::unknown(message, give_feeds));
            }
            _ if is_labelled && feeds.len() == 1 => {
                let message = "the rack would not survive losing a feed, since it has only one";
                let remedy = "connect the rack to a second feed, or correct `feed`";
                return Some(Finding::fail(message, remedy));
            }
            _ => {}
        }

        let meters = Vec::from_iter(self.meters.iter().filter(|it| it.device.role == role));
        if meters.len() < sources.len() {
            return Some(Finding::skipped(format!("needs every {role} of the rack")));
        }
        let on_feeds: Vec<OnFeed<'_>> = (meters.iter())
            .map(|it| (it.device.feed.as_ref().unwrap_or(&it.device.name), *it))
            .collect();
        let finding = feed_loss::judge(&on_feeds, role);
        if finding.status == Status::Fail {
            return Some(finding);
        }
        let obstacle = self.without_full_load();
        obstacle
            .or_else(|| self.without_readings(&meters))
            .or_else(|| feed_loss::unused_feed(&on_feeds, role))
            .or(Some(finding))
    }

    /// The finding for a rack whose nodes were not all under load together.
    fn without_full_load(&self) -> Option<Finding> {
        let Some(load) = &self.load else {
            return Some(Finding::skipped("needs the whole rack under load"));
        };
        let cause = load.as_ref().err()?.cause;
        let message = "the rack's nodes were not all under load together";
        Some(Finding::unknown(message, SOAK_AGAIN).with_cause(cause))
    }

    /// The finding for meters that missed the load, or whose readings do not show it.
    fn without_readings(&self, meters: &[&Meter<'_>]) -> Option<Finding> {
        let unread = meters.iter().filter(|meter| !meter.was_read_throughout);
        let unread = Vec::from_iter(unread.map(|meter| &meter.device.name));
        if !unread.is_empty() {
            let finding = Finding::unknown(
                "the feeds were not measured throughout the rack's full load",
                format!(
                    "check that these answer and that the soak lasts some minutes; then {SOAK_AGAIN}"
                ),
            );
            return Some(finding.observed(fold(unread)));
        }
        let finding = Finding::unknown(
            "the readings of the rack's feeds did not rise with its load",
            "check that the inventory lists the PDUs or shelves that feed this rack, and that \
             their readings are live",
        );
        (!self.shows_load()).then_some(finding)
    }

    /// Whether the rack's meters together show that it was under load.
    fn shows_load(&self) -> bool {
        let total = |figure: &dyn Fn(&Meter<'_>) -> Option<f64>| -> f64 {
            self.meters.iter().filter_map(figure).sum()
        };
        let peak_watts = total(&|meter| Some(meter.peak_draw?.0));
        let idle_watts = total(&|meter| Some(meter.idle_draw?.0));
        let peak_amps = total(&|meter| Some(meter.peak_amps()));
        let idle_amps = total(&|meter| meter.idle_amps);
        let expected = self.nodes.iter().map(|node| Some(node.peak_draw()?.0));
        let expected: Option<f64> = expected.sum();
        let has_risen = match peak_watts {
            0.0 => peak_amps > idle_amps * LEAST_RISE,
            _ => peak_watts > idle_watts * LEAST_RISE,
        };
        has_risen || expected.is_some_and(|watts| peak_watts >= watts * LEAST_SHARE_OF_PEAK)
    }
}

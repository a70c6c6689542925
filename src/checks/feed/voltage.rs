//! The check that every phase is live, and at the right voltage.
//!
//! A three-phase inlet may give its voltages to neutral, between phases, or both, and a limit may be
//! meant for either. The limit is held to whichever is nearer to it.

use std::fmt;

use super::unit::{about_circuit, judge_unit, unread_circuits};
use crate::checks::hardware::about_part;
use crate::checks::judged::{Judged, findings_or, skip};
use crate::checks::target::Target;
use crate::facts::bmc::{Breaker, Circuit, CircuitKind, PowerUnit};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::{Reading, Unread};
use crate::model::statistics::median;
use crate::model::text::list;
use crate::model::units::{Limit, Volts};

/// How far a voltage may be from its nominal value, where the site sets no limit.
const TOLERANCE: f64 = 0.1;
/// The voltage between two of three phases, as a multiple of the voltage to neutral.
const ROOT_THREE: f64 = 1.732;
/// A dead conductor picks up some volts from its neighbours.
const MOST_STRAY_VOLTS: f64 = 30.0;
/// In the usual systems, a figure above this is between phases, and not to neutral.
const MOST_VOLTS_TO_NEUTRAL: f64 = 300.0;

const RANGE_REMEDY: &str = "have the facility check the feed; if the voltage is as designed, set \
                            `facility.voltage`";

/// `power.voltage`: every phase of each inlet is live, and within the voltage limit.
pub fn voltage(target: &Target<'_>) -> Judged {
    let limit = target.device.facility.voltage.as_ref();
    let bmc = target.bmc()?;
    if bmc.equipment.is_none() && bmc.power_unit().is_none_or(|it| it.mains.is_known_empty()) {
        return judge_supply_inputs(target, limit);
    }
    judge_unit(target, |unit| {
        if unit.mains.is_known_empty() {
            return Err(lists_no_inlet());
        }
        let mut problems = Vec::new();
        let mut all_volts = Vec::new();
        for inlet in &unit.mains.items {
            let voltages = InletVoltages::of(inlet);
            if let Some(problem) = voltages.problem(limit) {
                problems.push(about_circuit(CircuitKind::Inlet, inlet, problem));
            }
            all_volts.extend(voltages.nearest_to(limit).values());
        }
        if problems.is_empty() {
            problems.extend(dead_branches(unit));
        }
        problems.extend(unread_circuits(unit));

        let mut pass = Finding::pass("every phase is live").observed(span_in_words(&all_volts));
        if let Some(allowed) = unit
            .mains
            .items
            .first()
            .and_then(|it| Allowed::of(it, limit))
        {
            pass.message += ", and within the limit";
            pass = pass.expected(allowed);
        }
        findings_or(problems, pass)
    })
}

/// Whether a unit is seen to have a dead phase, a tripped breaker, or an inlet that is switched off.
pub fn has_dead_circuit(unit: &PowerUnit) -> bool {
    let is_cut_off = unit
        .circuits()
        .any(|(kind, circuit)| match circuit.breaker {
            Some(Breaker::Tripped) => true,
            // A branch that is off may be a spare.
            Some(Breaker::Open) => kind == CircuitKind::Inlet,
            _ => false,
        });
    is_cut_off || is_live(unit) == Ok(false)
}

/// Whether every phase of every inlet of a unit is live. It fails if that is not known.
pub(super) fn is_live(unit: &PowerUnit) -> Reading<bool> {
    let inlets = Vec::from_iter(unit.mains.items.iter().map(InletVoltages::of));
    if inlets.iter().any(|inlet| !inlet.dead().is_empty()) {
        return Ok(false);
    }
    if unit.mains.whole()?.is_empty() {
        return Err(lists_no_inlet());
    }
    for inlet in inlets {
        inlet.require_every_phase()?;
    }
    Ok(true)
}

fn lists_no_inlet() -> Unread {
    Unread::new("the PDU lists no inlet, so its feed cannot be seen")
        .remedy("name a command under `readings` that gives it, or measure by hand and waive this")
}

/// Holds the inputs of a shelf's supplies to the site's limit. `health.supplies` reports a dead one.
fn judge_supply_inputs(target: &Target<'_>, limit: Option<&Limit<Volts>>) -> Judged {
    let Some(limit) = limit else {
        return skip("this shelf publishes no inlets, and the inventory sets no limit");
    };
    let mut problems = Vec::new();
    let mut all_volts = Vec::new();
    for supply in target.bmc()?.supplies.whole()? {
        let Some(volts) = supply.input_voltage.filter(|it| it.0 > MOST_STRAY_VOLTS) else {
            continue;
        };
        all_volts.push(volts.0);
        let allowed = Allowed::Site(limit);
        if !allowed.allows(volts.0 * allowed.scale_for(volts.0)) {
            let finding = Finding::fail("a supply's input is outside the limit", RANGE_REMEDY);
            let finding = finding.expected(limit).observed(volts);
            problems.push(about_part(&supply.component, finding));
        }
    }
    if all_volts.is_empty() {
        return skip("this shelf publishes no input voltage");
    }
    let pass = Finding::pass("the supplies' inputs are within the limit");
    let pass = pass.expected(limit).observed(span_in_words(&all_volts));
    findings_or(problems, pass)
}

/// The branches that have no voltage while others do, as after a blown fuse. If none has any, the
/// PDU does not measure it. `power.breakers` reports those whose breakers are not closed.
fn dead_branches(unit: &PowerUnit) -> Vec<Finding> {
    let highest = |branch: &Circuit| {
        let voltages = InletVoltages::of(branch);
        let all = voltages.sets().into_iter().flat_map(VoltageSet::values);
        all.reduce(f64::max)
    };
    let branches = &unit.branches.items;
    if !branches.iter().any(|it| highest(it) > Some(dead_below(it))) {
        return Vec::new();
    }
    let mut problems = Vec::new();
    for branch in branches {
        let is_open = branch.has_open_breaker();
        if let Some(volts) = highest(branch)
            && volts <= dead_below(branch)
            && !is_open
        {
            let remedy = "check its fuse or its breaker";
            let finding = Finding::fail("a branch has no voltage", remedy).observed(Volts(volts));
            problems.push(about_circuit(CircuitKind::Branch, branch, finding));
        }
    }
    problems
}

/// The voltage at or below which a circuit is dead. It is lower for a low-voltage DC circuit.
fn dead_below(circuit: &Circuit) -> f64 {
    let half_nominal = circuit.nominal_voltage.map(|nominal| nominal.low.0 / 2.0);
    half_nominal.map_or(MOST_STRAY_VOLTS, |half| half.min(MOST_STRAY_VOLTS))
}

/// Such as `229.5 to 231 V`.
fn span_in_words(all_volts: &[f64]) -> String {
    let lowest = Volts(all_volts.iter().copied().reduce(f64::min).unwrap_or(0.0));
    let highest = Volts(all_volts.iter().copied().reduce(f64::max).unwrap_or(0.0));
    if lowest == highest {
        return lowest.to_string();
    }
    format!("{lowest} to {highest}")
}

/// The voltages that an inlet may have.
#[derive(Clone, Copy)]
enum Allowed<'a> {
    Site(&'a Limit<Volts>),
    /// Within the tolerance of this range.
    Near {
        low: f64,
        high: f64,
    },
}

impl<'a> Allowed<'a> {
    /// The site's limit, or else the inlet's nominal voltage.
    fn of(inlet: &Circuit, limit: Option<&'a Limit<Volts>>) -> Option<Self> {
        let nominal = inlet.nominal_voltage.map(|nominal| Self::Near {
            low: nominal.low.0,
            high: nominal.high.0,
        });
        limit.map(Self::Site).or(nominal)
    }

    fn near(volts: f64) -> Self {
        Self::Near {
            low: volts,
            high: volts,
        }
    }

    fn allows(self, volts: f64) -> bool {
        match self {
            Self::Site(limit) => limit.allows(Volts(volts)),
            Self::Near { low, high } => {
                (low * (1.0 - TOLERANCE)..=high * (1.0 + TOLERANCE)).contains(&volts)
            }
        }
    }

    fn middle(self) -> f64 {
        match self {
            Self::Site(limit) => median(limit.bounds().iter().map(|(_, it)| it.0)).unwrap_or(0.0),
            Self::Near { low, high } => low.midpoint(high),
        }
    }

    /// What to multiply a reading of about `volts` by, if it is to neutral and the limit is between
    /// phases, or the other way round.
    fn scale_for(self, volts: f64) -> f64 {
        let is_between_phases = |volts: f64| volts > MOST_VOLTS_TO_NEUTRAL;
        match (is_between_phases(volts), is_between_phases(self.middle())) {
            _ if self.allows(volts) => 1.0,
            (false, true) => ROOT_THREE,
            (true, false) => 1.0 / ROOT_THREE,
            _ => 1.0,
        }
    }
}

impl fmt::Display for Allowed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Site(limit) => limit.fmt(f),
            Self::Near { low, high } => write!(f, "within 10 % of {}", span_in_words(&[low, high])),
        }
    }
}

/// Voltages that are measured in the same way, each with its name. It is empty if there is no meter.
struct VoltageSet<'a>(Vec<(&'a str, &'a Reading<Option<Volts>>)>);

impl<'a> VoltageSet<'a> {
    fn new(voltages: impl Iterator<Item = (&'a str, &'a Reading<Option<Volts>>)>) -> Self {
        let mut voltages = Vec::from_iter(voltages);
        if voltages.iter().all(|(_, it)| matches!(it, Ok(None))) {
            voltages.clear();
        }
        Self(voltages)
    }

    fn read(&self) -> impl Iterator<Item = (&'a str, f64)> {
        let voltages = self.0.iter();
        voltages.filter_map(|(name, voltage)| Some((*name, voltage.as_ref().ok()?.as_ref()?.0)))
    }

    fn values(&self) -> Vec<f64> {
        self.read().map(|(_, volts)| volts).collect()
    }

    fn is_complete(&self) -> bool {
        !self.0.is_empty() && self.read().count() == self.0.len()
    }

    /// Those whose voltage `is_wrong`, in words.
    fn describe(&self, is_wrong: impl Fn(f64) -> bool) -> Vec<String> {
        let wrong = self.read().filter(|(_, volts)| is_wrong(*volts));
        let in_words = wrong.map(|(name, volts)| format!("{name} at {}", Volts(volts)));
        in_words.collect()
    }
}

/// All the voltages of one inlet.
struct InletVoltages<'a> {
    inlet: &'a Circuit,
    to_neutral: VoltageSet<'a>,
    between_phases: VoltageSet<'a>,
}

impl<'a> InletVoltages<'a> {
    fn of(inlet: &'a Circuit) -> Self {
        let phases = inlet.phases.iter();
        let pairs = inlet.phase_pairs.iter();
        Self {
            inlet,
            to_neutral: VoltageSet::new(phases.map(|it| (it.name.as_str(), &it.voltage))),
            between_phases: VoltageSet::new(pairs.map(|it| (it.name.as_str(), &it.voltage))),
        }
    }

    fn sets(&self) -> [&VoltageSet<'a>; 2] {
        [&self.to_neutral, &self.between_phases]
    }

    /// The set that the limit is taken to be meant for.
    fn nearest_to(&self, limit: Option<&Limit<Volts>>) -> &VoltageSet<'a> {
        let middle = Allowed::of(self.inlet, limit).map_or(0.0, Allowed::middle);
        let distance = |set: &VoltageSet<'_>| {
            median(set.values()).map_or(f64::INFINITY, |usual| (usual - middle).abs())
        };
        if distance(&self.between_phases) < distance(&self.to_neutral) {
            &self.between_phases
        } else {
            &self.to_neutral
        }
    }

    /// The dead phases in words or, if none shows as dead, the dead pairs.
    fn dead(&self) -> Vec<String> {
        let is_dead = |volts: f64| volts <= dead_below(self.inlet);
        let mut by_set = self.sets().into_iter().map(|set| set.describe(is_dead));
        by_set.find(|dead| !dead.is_empty()).unwrap_or_default()
    }

    fn require_every_phase(&self) -> Reading<()> {
        if self.sets().iter().any(|set| set.is_complete()) {
            return Ok(());
        }
        let mut voltages = self.sets().into_iter().flat_map(|set| &set.0);
        let unread = voltages.find_map(|(_, voltage)| voltage.as_ref().err().cloned());
        Err(unread.unwrap_or_else(|| {
            Unread::new("an inlet does not give the voltage of every phase")
                .remedy("measure it by hand, and waive this")
        }))
    }

    fn problem(&self, limit: Option<&Limit<Volts>>) -> Option<Finding> {
        let unread = || self.require_every_phase().err().map(Finding::from);
        let wrong = self.dead_problem().or_else(|| self.range_problem(limit));
        wrong.or_else(unread)
    }

    fn dead_problem(&self) -> Option<Finding> {
        let dead = self.dead();
        if dead.is_empty() {
            return None;
        }
        let mut all_volts = self.sets().into_iter().flat_map(VoltageSet::values);
        let message = if all_volts.all(|volts| volts <= dead_below(self.inlet)) {
            "the feed is dead"
        } else {
            "the feed has lost a phase"
        };
        let remedy = "check the inlet's plug, and have the facility check the breaker upstream";
        let finding = Finding::fail(message, remedy).expected("every phase live");
        let finding = finding.observed(list(dead));
        if self.inlet.has_open_breaker() {
            return Some(finding.explained_by(check_ids::POWER_BREAKERS));
        }
        Some(finding)
    }

    fn range_problem(&self, limit: Option<&Limit<Volts>>) -> Option<Finding> {
        let judged = self.nearest_to(limit);
        let usual = median(judged.values())?;
        if let Some(allowed) = Allowed::of(self.inlet, limit) {
            let scale = self.scale(allowed, usual);
            let wrong = judged.describe(|volts| !allowed.allows(volts * scale));
            if !wrong.is_empty() {
                let finding = Finding::fail("a phase's voltage is outside the limit", RANGE_REMEDY);
                return Some(finding.expected(allowed).observed(list(wrong)));
            }
        }
        // A lost phase that is fed back through the loads keeps part of its voltage.
        for set in self.sets().into_iter().filter(|set| set.0.len() == 3) {
            let Some(like_others) = median(set.values()).map(Allowed::near) else {
                continue;
            };
            let wrong = set.describe(|volts| !like_others.allows(volts));
            let is_held_to_site_limit = limit.is_some() && std::ptr::eq(set, judged);
            if !wrong.is_empty() && !is_held_to_site_limit {
                let remedy = "have the facility check the feed";
                let finding = Finding::fail("a phase's voltage is unlike the others'", remedy);
                return Some(finding.expected(like_others).observed(list(wrong)));
            }
        }
        None
    }

    /// What to multiply the readings by, where the inlet gives only the set that the limit is not for.
    fn scale(&self, allowed: Allowed<'_>, usual: f64) -> f64 {
        let has_three_phases = self.sets().iter().any(|set| set.0.len() == 3);
        let has_both_sets = self.sets().iter().all(|set| !set.0.is_empty());
        if !has_three_phases || has_both_sets {
            return 1.0;
        }
        // A 208 V feed has 120 V to neutral, and says that it is of 200 to 240 V.
        let is_nominal = matches!(allowed, Allowed::Near { .. });
        let is_of_208_volt_feed =
            self.between_phases.0.is_empty() && Allowed::near(120.0).allows(usual);
        if is_nominal && is_of_208_volt_feed && !allowed.allows(usual) {
            return ROOT_THREE;
        }
        allowed.scale_for(usual)
    }
}

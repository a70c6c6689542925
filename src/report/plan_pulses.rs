//! The part of a plan that shows how a pulsed soak will step each rack's power.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::layout::hanging;
use crate::acceptance::{AcceptanceState, PulsedRack, pulsed_racks};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::printable;
use crate::model::units::Watts;

/// The power that a rack is expected to draw in one pulsed soak.
#[derive(Serialize)]
pub struct RackPulses {
    stage: Name,
    rack: Name,
    /// The draw while the load is on. None if the draw of any of its nodes is not known.
    watts: Option<Watts>,
    /// By how much it rises and falls at each step.
    step_watts: Option<Watts>,
    /// The inventory's limit for the rack.
    limit: Option<String>,
    /// In how many groups its nodes take turns, to stay within the limit.
    groups: usize,
}

/// Each rack that gets any load in any pulsed soak.
pub fn rack_pulses(state: &AcceptanceState<'_>) -> Vec<RackPulses> {
    let mut pulses = Vec::new();
    for stage in &state.playbook.stages {
        if !stage.test.steps_racks() {
            continue;
        }
        let mut by_rack: IndexMap<Name, RackPulses> = IndexMap::new();
        for test in state.planned_tests(stage) {
            for rack in pulsed_racks(&test.cohort) {
                by_rack
                    .entry(rack.name.clone())
                    .or_insert_with(|| RackPulses::new(&stage.name, &rack))
                    .add(&rack);
            }
        }
        pulses.extend(by_rack.into_values().filter(|rack| rack.groups > 0));
    }
    pulses
}

/// A sentence for each set of racks that are alike, and one for the hall.
pub fn text(pulses: &[RackPulses]) -> String {
    let mut alike: IndexMap<String, IndexSet<&Name>> = IndexMap::new();
    for rack in pulses {
        alike.entry(rack.steps()).or_default().insert(&rack.rack);
    }
    let mut text = String::new();
    for (steps, racks) in alike {
        let each = if racks.len() > 1 { "each of " } else { "" };
        let racks = fold(racks);
        text += &hanging("", &format!("The pulsed soak steps {each}{racks} {steps}"));
    }
    if pulses.iter().any(|other| other.rack != pulses[0].rack) {
        text += "The racks step at different moments, spread evenly over each period.\n";
    }
    text
}

impl RackPulses {
    fn new(stage: &Name, rack: &PulsedRack<'_>) -> Self {
        Self {
            stage: stage.clone(),
            rack: rack.name.clone(),
            watts: Some(Watts(0.0)),
            step_watts: Some(Watts(0.0)),
            limit: rack.limit.map(ToString::to_string),
            groups: 0,
        }
    }

    /// Adds the rack's nodes of one platform, by the largest of their groups.
    fn add(&mut self, part: &PulsedRack<'_>) {
        let groups = part.groups();
        self.groups = self.groups.max(groups.len());
        let largest = groups
            .into_iter()
            .max_by(|a, b| part.peak(a).0.total_cmp(&part.peak(b).0))
            .unwrap_or_default();
        let is_known = largest.iter().all(|node| node.peak_draw().is_some());
        let sum = |so_far: Option<Watts>, more: Watts| {
            let so_far = so_far.filter(|_| is_known)?;
            Some(Watts(so_far.0 + more.0))
        };
        self.watts = sum(self.watts, part.peak(&largest));
        self.step_watts = sum(self.step_watts, PulsedRack::step(&largest));
    }

    /// What the plan says of the rack, after its name.
    fn steps(&self) -> String {
        let steps = match self.step_watts.zip(self.watts) {
            Some((step, peak)) => format!(
                "by about {:.0} kW, to a peak of about {:.0} kW",
                step.0 / 1e3,
                peak.0 / 1e3
            ),
            None => "by an unknown load".into(),
        };
        let limit = match &self.limit {
            Some(limit) => format!("the site's limit is {}", printable(limit)),
            None => "the inventory sets no limit".into(),
        };
        let mut sentences = format!("{steps}; {limit}.");
        if self.groups > 1 {
            let groups = self.groups;
            sentences += &format!(" To stay within it, the nodes take turns in {groups} groups.");
        }
        sentences
    }
}

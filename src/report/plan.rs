//! What an acceptance run will do, shown before it does it and by `--dry-run`.

use indexmap::IndexMap;
use serde::Serialize;

use super::checklist;
use super::layout::{bold, hanging};
use super::plan_pulses::{self, RackPulses};
use crate::acceptance::{AcceptanceState, CohortTest, Node, Obstacle, StageRecord, without_source};
use crate::config::stage::{Stage, Test};
use crate::model::SCHEMA;
use crate::model::checklist::{ChecklistEntry, ItemState};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::printable;
use crate::model::units::{Seconds, Watts};
use crate::run::Run;

/// How many of a trial's jobs are shown. Two are enough for a server and its client.
const JOBS_SHOWN: usize = 2;
/// The indent of a stage's details.
const INDENT: &str = "       ";

/// The stages of an acceptance run, with their limits, commands, time and power.
#[derive(Serialize)]
pub struct AcceptancePlan {
    schema: u32,
    simulated: bool,
    /// The playbook's label.
    playbook: String,
    /// The id of the run that it repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    repeats: Option<String>,
    /// How long the run takes if nothing is wrong.
    seconds: Seconds,
    stages: Vec<PlannedStage>,
    /// The racks that will be soaked.
    loads: Vec<RackLoad>,
    /// The racks whose power will be stepped up and down.
    pulses: Vec<RackPulses>,
    /// The nodes that will be switched off and on.
    rebooted: Vec<Name>,
    /// What people must confirm, and how far they have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checklist: Vec<ChecklistEntry>,
    #[serde(skip)]
    has_toolkit: bool,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct PlannedStage {
    name: Name,
    test: Test,
    /// The nodes whose results a rerun keeps, and does not test again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kept: Vec<Name>,
    /// Zero for a stage that is skipped or kept.
    seconds: Seconds,
    groups: Vec<PlannedGroup>,
    /// Where it will end unknown, however healthy the nodes are.
    unknown: Vec<ForeseenUnknown>,
    /// Why it does not apply to some of the nodes, or to all.
    skip_reasons: Vec<String>,
}

/// Some nodes on which a stage will end unknown.
#[derive(Serialize)]
struct ForeseenUnknown {
    nodes: String,
    why: String,
    /// False if the nodes may yet be recognised as a platform that the stage suits.
    certain: bool,
}

/// What a stage does on the nodes of one platform.
#[derive(Serialize)]
struct PlannedGroup {
    nodes: String,
    limits: String,
    /// Where the limits come from.
    source: Option<String>,
    provisional: bool,
    /// The commands of the first trial, each with the node that runs it.
    commands: Vec<(Name, String)>,
}

/// The power that a rack is expected to draw during a soak.
#[derive(Serialize)]
struct RackLoad {
    rack: Name,
    /// None if the draw of any of its nodes is not known.
    watts: Option<Watts>,
    /// The inventory's limit for the rack.
    limit: Option<String>,
    over_limit: bool,
}

impl AcceptancePlan {
    /// The plan for the nodes that are still in, as if no stage had run. A rerun's leaves out what
    /// is kept.
    pub fn new(run: &Run, state: &AcceptanceState<'_>) -> Self {
        let stages: Vec<PlannedStage> = state
            .playbook
            .stages
            .iter()
            .map(|stage| PlannedStage::new(state, stage))
            .collect();
        let soaked = nodes_in(state, |test| test.is_soak() && !test.steps_racks());
        let rebooted = nodes_in(state, |test| *test == Test::Reboot);
        Self {
            schema: SCHEMA,
            simulated: run.simulated,
            playbook: state.playbook.source.label.clone(),
            repeats: run.acceptance.as_ref().and_then(|it| it.repeats.clone()),
            seconds: Seconds(stages.iter().map(|stage| stage.seconds.0).sum()),
            stages,
            loads: rack_loads(run, &soaked),
            pulses: plan_pulses::rack_pulses(state),
            rebooted: rebooted.iter().map(|node| node.name.clone()).collect(),
            checklist: Vec::new(),
            has_toolkit: state.playbook.toolkit.is_some(),
            notes: state.plan_notes(),
        }
    }

    /// The same plan, with the checklist as it stands.
    pub fn with_checklist(self, checklist: Vec<ChecklistEntry>) -> Self {
        Self { checklist, ..self }
    }

    /// Whether the user must agree to it first, because it soaks or reboots nodes.
    pub fn needs_consent(&self) -> bool {
        !self.loads.is_empty() || !self.pulses.is_empty() || !self.rebooted.is_empty()
    }

    /// The plan as text. `in_full` adds each stage's nodes, limits and commands.
    pub fn text(&self, in_full: bool) -> String {
        let playbook = printable(&self.playbook);
        let mark = if self.simulated { " (SIMULATED)" } else { "" };
        let time = self.seconds.in_words();
        let mut text = format!("Playbook {playbook}{mark}: about {time} if nothing is wrong.\n");
        if let Some(run) = &self.repeats {
            text += &format!("It repeats only what run {run} has left to do.\n");
        }
        for (number, stage) in (1..).zip(&self.stages) {
            text += &stage.heading(number);
            if stage.test == Test::Preflight {
                continue;
            }
            if in_full {
                text.extend(stage.groups.iter().map(PlannedGroup::text));
            } else if self.repeats.is_some() {
                text.extend(
                    stage
                        .groups
                        .iter()
                        .map(|group| field("nodes", &group.nodes)),
                );
            }
            if !stage.kept.is_empty() && !stage.groups.is_empty() {
                text += &field("kept", &fold(&stage.kept));
            }
        }
        text.extend(self.loads.iter().map(RackLoad::text));
        text += &plan_pulses::text(&self.pulses);
        if !self.rebooted.is_empty() {
            text += &format!("It switches {} off and on.\n", fold(&self.rebooted));
        }
        if in_full && self.has_toolkit {
            text +=
                "It offers to push the toolkit to any node that lacks it. --yes agrees to that.\n";
        }
        for stage in &self.stages {
            text.extend(
                stage
                    .unknown
                    .iter()
                    .map(|unknown| unknown.text(&stage.name)),
            );
        }
        for note in &self.notes {
            text += &format!("{note}\n");
        }
        if !self.checklist.is_empty() {
            text += &checklist::text(&self.checklist);
        }
        if self
            .checklist
            .iter()
            .any(|it| it.state != ItemState::Attested)
        {
            text +=
                "A rack cannot pass until each of its items is confirmed with `bringup attest`.\n";
        }
        text
    }
}

/// One of a stage's details.
fn field(label: &str, value: &str) -> String {
    hanging(&format!("{INDENT}{label:<7} "), value)
}

/// The nodes that take part in any stage whose test is wanted, each once.
fn nodes_in<'a>(state: &'a AcceptanceState<'_>, is_wanted: fn(&Test) -> bool) -> Vec<&'a Node> {
    let mut nodes = IndexMap::new();
    for stage in state
        .playbook
        .stages
        .iter()
        .filter(|stage| is_wanted(&stage.test))
    {
        for test in state.planned_tests(stage) {
            for node in test.cohort.nodes {
                nodes.insert(&node.name, node);
            }
        }
    }
    nodes.into_values().collect()
}

fn rack_loads(run: &Run, soaked: &[&Node]) -> Vec<RackLoad> {
    let mut by_rack: IndexMap<&Name, Vec<&Node>> = IndexMap::new();
    for node in soaked {
        by_rack.entry(&node.rack).or_default().push(node);
    }
    by_rack
        .into_iter()
        .map(|(rack, nodes)| RackLoad::new(run, rack, &nodes))
        .collect()
}

impl PlannedStage {
    fn new(state: &AcceptanceState<'_>, stage: &Stage) -> Self {
        let kept: Vec<Name> = state.kept_nodes(stage).into_iter().cloned().collect();
        let mut obstacles = state.obstacles(stage);
        for obstacle in &mut obstacles {
            obstacle.nodes.retain(|node| !kept.contains(node));
        }
        obstacles.retain(|obstacle| !obstacle.nodes.is_empty());
        Self {
            name: stage.name.clone(),
            test: stage.test.clone(),
            kept,
            seconds: state.estimate(stage),
            groups: state
                .planned_tests(stage)
                .iter()
                .map(PlannedGroup::new)
                .collect(),
            unknown: obstacles.into_iter().map(ForeseenUnknown::new).collect(),
            skip_reasons: state.reasons_to_skip(stage),
        }
    }

    fn heading(&self, number: usize) -> String {
        let name = bold(&format!("{:<18}", self.name));
        let time = if self.seconds.0 > 0.0 {
            self.seconds.in_words()
        } else if self.groups.is_empty() && !self.kept.is_empty() {
            "kept".into()
        } else if self.unknown.is_empty() {
            "skipped".into()
        } else {
            "not run".into()
        };
        let mut text = format!("{number:>3}  {name} {:<14} {time}\n", self.test);
        if self.groups.is_empty() && self.kept.is_empty() && self.seconds.0 == 0.0 {
            for reason in &self.skip_reasons {
                text += &hanging(INDENT, reason);
            }
        }
        text
    }
}

impl ForeseenUnknown {
    fn new(obstacle: Obstacle) -> Self {
        Self {
            nodes: fold(&obstacle.nodes),
            why: obstacle.why,
            certain: !obstacle.depends_on_platform,
        }
    }

    fn text(&self, stage: &Name) -> String {
        let unless = if self.certain {
            ""
        } else {
            ", unless their platform is recognised and the stage suits it"
        };
        let (nodes, why) = (&self.nodes, printable(&self.why));
        let sentence = format!("{stage} will end unknown on {nodes}{unless}: {why}.");
        hanging("Warning: ", &sentence)
    }
}

impl PlannedGroup {
    fn new(test: &CohortTest<'_>) -> Self {
        let mut commands = Vec::new();
        if let Some(first_trial) = test.next_trials(&StageRecord::default()).into_iter().next() {
            for job in first_trial.jobs.into_iter().take(JOBS_SHOWN) {
                commands.push((job.node, job.command));
            }
        }
        let cohort = &test.cohort;
        let limits = test.limits();
        Self {
            nodes: fold(cohort.nodes.iter().map(|node| &node.name)),
            limits: limits.text,
            source: limits.source,
            provisional: limits.is_provisional,
            commands,
        }
    }

    fn text(&self) -> String {
        let mut text = field("nodes", &self.nodes);
        if !self.limits.is_empty() {
            text += &field("limits", &self.limits);
        }
        if let Some(source) = &self.source {
            let mark = if self.provisional {
                "provisional: "
            } else {
                ""
            };
            text += &field("source", &format!("{mark}{source}"));
        }
        for (node, command) in &self.commands {
            text += &format!("{INDENT}{node}$ {}\n", printable(&without_source(command)));
        }
        text
    }
}

impl RackLoad {
    /// `nodes` are those of the rack's that will be soaked.
    fn new(run: &Run, rack: &Name, nodes: &[&Node]) -> Self {
        let total: Option<f64> = nodes.iter().map(|node| Some(node.peak_draw()?.0)).sum();
        let watts = total.map(Watts);
        let mut devices = run.devices.iter().filter(|device| device.rack == *rack);
        let limit = devices.find_map(|device| device.facility.rack_power.as_ref());
        Self {
            rack: rack.clone(),
            watts,
            limit: limit.map(ToString::to_string),
            over_limit: limit
                .zip(watts)
                .is_some_and(|(limit, watts)| limit.exceeded_by(watts)),
        }
    }

    fn text(&self) -> String {
        let draw = match self.watts {
            Some(watts) => format!("about {:.0} kW", watts.0 / 1e3),
            None => "an unknown load".into(),
        };
        let limit = match &self.limit {
            Some(limit) => format!("the site's limit is {}", printable(limit)),
            None => "the inventory sets no limit".into(),
        };
        let warning = if self.over_limit {
            " THAT IS OVER THE LIMIT."
        } else {
            ""
        };
        format!("The soak puts {draw} on {}; {limit}.{warning}\n", self.rack)
    }
}

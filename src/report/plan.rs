//! What an acceptance run will do, before it does it.

use indexmap::IndexMap;
use serde::Serialize;

use super::layout::{bold, hanging};
use crate::acceptance::{AcceptanceState, Cohort, watch};
use crate::config::playbook::Test;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::printable;
use crate::model::units::{Seconds, Watts};
use crate::run::Run;

#[derive(Serialize)]
pub struct Plan {
    schema: u32,
    simulated: bool,
    playbook: String,
    seconds: Seconds,
    stages: Vec<PlannedStage>,
    /// The racks that will be soaked.
    loads: Vec<Load>,
    /// The nodes that will be switched off and on.
    rebooted: Vec<Name>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct PlannedStage {
    name: Name,
    test: Test,
    seconds: Seconds,
    groups: Vec<Group>,
}

/// The nodes of one platform.
#[derive(Serialize)]
struct Group {
    nodes: String,
    limits: String,
    source: Option<String>,
    provisional: bool,
    /// Those of its first trial.
    commands: Vec<(Name, String)>,
}

#[derive(Serialize)]
pub struct Load {
    rack: Name,
    watts: Option<Watts>,
    limit: Option<String>,
    over_limit: bool,
}

impl Plan {
    pub fn new(run: &Run, ledger: &AcceptanceState<'_>) -> Self {
        let group = |cohort: &Cohort<'_>| Group {
            nodes: fold(cohort.nodes.iter().map(|node| &node.name)),
            limits: cohort.settings.limits.to_string(),
            source: cohort.settings.source.clone(),
            provisional: cohort.settings.is_provisional(),
            commands: cohort
                .next(&[])
                .into_iter()
                .take(1)
                .flat_map(|trial| trial.jobs)
                .take(2)
                .map(|job| (job.node, job.command))
                .collect(),
        };
        let stages = ledger.playbook.stages.iter().map(|stage| PlannedStage {
            name: stage.name.clone(),
            test: stage.test,
            seconds: ledger.takes(stage),
            groups: ledger.cohorts(stage).iter().map(group).collect(),
        });
        let stages: Vec<PlannedStage> = stages.collect();
        let soaks = ledger
            .playbook
            .stages
            .iter()
            .filter(|stage| stage.test == Test::ThermalSoak);
        let soaked: IndexMap<_, _> = soaks
            .flat_map(|stage| ledger.cohorts(stage))
            .flat_map(|cohort| cohort.nodes)
            .map(|node| (&node.name, node))
            .collect();
        let reboots = ledger
            .playbook
            .stages
            .iter()
            .filter(|stage| stage.test == Test::Reboot);
        let rebooted: indexmap::IndexSet<&Name> = reboots
            .flat_map(|stage| ledger.cohorts(stage))
            .flat_map(|cohort| cohort.nodes)
            .map(|node| &node.name)
            .collect();
        let mut draws: IndexMap<&Name, Option<f64>> = IndexMap::new();
        for node in soaked.values() {
            let draw = draws.entry(&node.rack).or_insert(Some(0.0));
            *draw = draw.zip(node.peak()).map(|(sum, peak)| sum + peak.0);
        }
        let load = |(rack, watts): (&Name, Option<f64>)| {
            let limit = run
                .devices
                .iter()
                .filter(|device| device.rack == *rack)
                .find_map(|device| device.facility.rack_power.as_ref());
            let over_limit = limit
                .zip(watts)
                .is_some_and(|(limit, watts)| limit.exceeded_by(Watts(watts)));
            Load {
                rack: rack.clone(),
                watts: watts.map(Watts),
                limit: limit.map(ToString::to_string),
                over_limit,
            }
        };
        Self {
            schema: crate::model::SCHEMA,
            simulated: run.simulated,
            playbook: ledger.playbook.source.label.clone(),
            seconds: Seconds(stages.iter().map(|stage| stage.seconds.0).sum()),
            rebooted: rebooted.into_iter().cloned().collect(),
            loads: draws.into_iter().map(load).collect(),
            notes: watch::blind_spot(run, &soaked.into_values().collect::<Vec<_>>())
                .into_iter()
                .collect(),
            stages,
        }
    }

    pub fn needs_consent(&self) -> bool {
        !self.loads.is_empty() || !self.rebooted.is_empty()
    }

    /// `in_full` adds each stage's limits and commands.
    pub fn text(&self, in_full: bool) -> String {
        let mark = if self.simulated { " (SIMULATED)" } else { "" };
        let mut text = format!(
            "Playbook {}{mark}: about {} if nothing is wrong.\n",
            printable(&self.playbook),
            self.seconds.in_words()
        );
        for (index, stage) in self.stages.iter().enumerate() {
            let time = if stage.seconds.0 > 0.0 {
                stage.seconds.in_words()
            } else {
                "skipped".into()
            };
            text += &format!(
                "{:>3}  {} {:<13} {time}\n",
                index + 1,
                bold(&format!("{:<18}", stage.name)),
                stage.test.to_string()
            );
            for group in stage
                .groups
                .iter()
                .filter(|_| in_full && stage.test != Test::Preflight)
            {
                let source = group.source.as_ref().map(|source| {
                    format!(
                        "{}{source}",
                        if group.provisional {
                            "provisional: "
                        } else {
                            ""
                        }
                    )
                });
                let fields = [
                    ("nodes", Some(&group.nodes)),
                    (
                        "limits",
                        Some(&group.limits).filter(|text| !text.is_empty()),
                    ),
                    ("source", source.as_ref()),
                ];
                text.extend(fields.into_iter().filter_map(|(label, value)| {
                    Some(hanging(&format!("       {label:<7} "), value?))
                }));
                text.extend(
                    group
                        .commands
                        .iter()
                        .map(|(node, command)| format!("       {node}$ {}\n", printable(command))),
                );
            }
        }
        for load in &self.loads {
            let draw = load.watts.map_or("an unknown load".into(), |watts| {
                format!("about {:.0} kW", watts.0 / 1e3)
            });
            let limit = load
                .limit
                .as_ref()
                .map_or("the inventory sets no limit".into(), |limit| {
                    format!("the site's limit is {}", printable(limit))
                });
            text += &format!(
                "The soak puts {draw} on {}; {limit}{}\n",
                load.rack,
                if load.over_limit {
                    ". THAT IS OVER THE LIMIT."
                } else {
                    "."
                }
            );
        }
        text.extend(
            (!self.rebooted.is_empty())
                .then(|| format!("It switches {} off and on.\n", fold(&self.rebooted))),
        );
        text.extend(self.notes.iter().map(|note| format!("{note}\n")));
        text
    }
}

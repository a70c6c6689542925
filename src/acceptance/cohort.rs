//! The nodes of one stage that share a platform, and so its settings.

use super::figure::{Measurement, outliers};
use super::{Node, Outcome, method};
use crate::config::playbook::{Playbook, Stage};
use crate::config::stage::Settings;
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::shell::{join, quote};
use crate::model::trial::{Aim, Attempt, Job, JobKind, Trial};
use crate::model::units::Seconds;

pub struct Cohort<'a> {
    pub run: &'a str,
    pub playbook: &'a Playbook,
    pub stage: &'a Stage,
    pub settings: Settings,
    pub nodes: Vec<&'a Node>,
}

impl<'a> Cohort<'a> {
    /// The trials to run now. None are left when the stage is done.
    pub fn next(&self, attempts: &[Attempt]) -> Vec<Trial> {
        method(self.stage.test)
            .map_or_else(Vec::new, |method| (method.next)(self, &self.own(attempts)))
    }

    pub fn takes(&self) -> Seconds {
        method(self.stage.test).map_or(Seconds(0.0), |method| (method.takes)(self))
    }

    pub(super) fn own<'t>(&self, attempts: &'t [Attempt]) -> Vec<&'t Attempt> {
        attempts
            .iter()
            .filter(|attempt| {
                attempt
                    .trial
                    .nodes
                    .iter()
                    .all(|name| self.node(name).is_some())
            })
            .collect()
    }

    pub(super) fn node(&self, name: &Name) -> Option<&'a Node> {
        self.nodes.iter().copied().find(|node| node.name == *name)
    }

    /// A tool's command line, with the playbook's variables and the stage's own arguments.
    pub(super) fn words(&self, node: &Node, tool: &str, arguments: &str) -> String {
        let extra = self.settings.arguments.iter().flatten().map(String::as_str);
        let tool = node.tool(self.playbook, tool);
        join(
            tool.iter()
                .map(String::as_str)
                .chain(arguments.split_whitespace())
                .chain(extra),
        )
    }

    /// The node ends it at the stage's `timeout`, or else well after it should have ended.
    pub(super) fn job(&self, node: &Node, command: &str, takes: Seconds) -> Job {
        let exports: String = self
            .playbook
            .env
            .iter()
            .map(|(name, value)| format!("export {name}={}; ", quote(value)))
            .collect();
        let seconds = self
            .settings
            .timeout
            .map_or(takes.0 * 3.0 + 300.0, |timeout| timeout.0)
            .ceil() as u64;
        Job {
            node: node.name.clone(),
            command: exports + command,
            cleanup: String::new(),
            seconds,
            kind: JobKind::Plain,
        }
    }

    /// One trial for each node that has not had one.
    pub(super) fn each_node(
        &self,
        attempts: &[&Attempt],
        job: impl Fn(&Node) -> Job,
    ) -> Vec<Trial> {
        let waiting = self
            .nodes
            .iter()
            .filter(|node| finished(attempts, &[node]).is_none());
        waiting
            .map(|node| trial(Aim::Measure, &[node], vec![job(node)]))
            .collect()
    }

    /// Judges each node by its own attempt, and then against the others.
    pub(super) fn judge_each(
        &self,
        attempts: &[&Attempt],
        measure: impl Fn(&Node, &Attempt) -> Measurement,
    ) -> Outcome {
        let (mut outcome, mut figures) = (Outcome::default(), Vec::new());
        for node in &self.nodes {
            let Some(attempt) = finished(attempts, &[node]) else {
                continue;
            };
            let measurement = measure(node, attempt).from(attempt);
            outcome
                .good
                .extend(measurement.passes().then_some(attempt.number));
            figures.push((&node.name, measurement));
        }
        let warnings: Vec<(&Name, Finding)> = outliers(
            figures
                .iter()
                .map(|(name, measurement)| (*name, measurement)),
        );
        figures
            .into_iter()
            .for_each(|(name, measurement)| outcome.give(name, measurement.findings));
        warnings
            .into_iter()
            .for_each(|(name, warning)| outcome.give(name, [warning]));
        outcome
    }
}

pub fn trial(aim: Aim, nodes: &[&Node], jobs: Vec<Job>) -> Trial {
    Trial {
        aim,
        nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        rail: None,
        jobs,
    }
}

/// The measurement of exactly these nodes, if one ran to its end.
pub fn finished<'t>(attempts: &[&'t Attempt], nodes: &[&Node]) -> Option<&'t Attempt> {
    let is_theirs = |trial: &Trial| {
        trial.aim == Aim::Measure && trial.nodes.iter().eq(nodes.iter().map(|node| &node.name))
    };
    attempts
        .iter()
        .copied()
        .find(|attempt| is_theirs(&attempt.trial) && !attempt.was_interrupted())
}

//! The part of a run that is still to do, for the plan of a rerun that has kept some results.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::AcceptanceState;
use crate::acceptance::node::Node;
use crate::acceptance::record::StageRecord;
use crate::acceptance::roster::Roster;
use crate::acceptance::workload::CohortTest;
use crate::checks::Observed;
use crate::config::stage::Stage;
use crate::model::name::{Name, Role};
use crate::run::{Acceptance, Run};

impl<'a> AcceptanceState<'a> {
    /// The state for the dry run of a rerun. Its nodes are as an `earlier` survey found them, and
    /// none is left out for what that survey found wrong.
    pub fn foreseen(run: &'a Run, acceptance: &'a Acceptance, earlier: &[Observed]) -> Self {
        let mut nodes = Vec::new();
        for (index, device) in run.devices.iter().enumerate() {
            if device.role == Role::Compute {
                let survey = earlier.get(index).filter(|survey| survey.host().is_ok());
                nodes.push(Node::new(run, device, survey));
            }
        }
        let mut state = Self::new(run, acceptance, None);
        state.roster = Roster::new(run, &acceptance.playbook, nodes);
        state
    }

    /// Tells the plan that a stage has only these nodes left to test. It does not bind the run.
    pub fn plan_only(&mut self, stage: &Stage, nodes: HashSet<Name>) {
        self.work_left.insert(stage.name.clone(), nodes);
    }

    /// As [`Self::tests`], without the nodes whose results are kept.
    pub fn planned_tests(&self, stage: &Stage) -> Vec<CohortTest<'_>> {
        let mut tests = self.tests(stage);
        if let Some(left) = self.work_left.get(&stage.name) {
            for test in &mut tests {
                test.cohort.nodes.retain(|node| left.contains(&node.name));
            }
            tests.retain(|test| !test.cohort.nodes.is_empty());
        }
        tests
    }

    /// The nodes whose results in a stage are kept.
    pub fn kept_nodes(&self, stage: &Stage) -> Vec<&Name> {
        let Some(left) = self.work_left.get(&stage.name) else {
            return Vec::new();
        };
        let tests = self.tests(stage).into_iter();
        let names = tests
            .flat_map(|test| test.cohort.nodes)
            .map(|node| &node.name);
        names.filter(|name| !left.contains(*name)).collect()
    }
}

impl CohortTest<'_> {
    /// The nodes that get load in what remains of it, if nothing goes wrong.
    pub fn nodes_still_to_test(&self, record: &StageRecord<'_>) -> IndexSet<Name> {
        let trials = self.next_trials(record).into_iter();
        let mut nodes: IndexSet<Name> = trials.flat_map(|trial| trial.nodes).collect();
        if !nodes.is_empty() {
            let attempts = self.cohort.own_attempts(record.attempts);
            nodes.extend(self.workload.waiting_nodes(&self.cohort, &attempts, record));
        }
        nodes
    }
}

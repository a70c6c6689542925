//! Whether a node can take part at all: it answers, nobody is using it, and it has the programs.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::node::{IDENTITY_COMMAND, Node, NodeSurvey, printed_fields};
use super::program::Requirement;
use super::registry;
use super::workload::CohortTest;
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::config::playbook::Playbook;
use crate::facts::host::HostFacts;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::reading::Reading;
use crate::model::text::list;
use crate::run::Run;

/// How Slurm's names begin for the states of a node that has a job.
const SLURM_BUSY_STATES: &[&str] = &["alloc", "mix", "comp", "drng"];

/// What a playbook needs of its nodes.
pub struct Prerequisites {
    programs: HashMap<Name, IndexSet<Requirement>>,
    needs_gpus: bool,
}

impl Prerequisites {
    /// `tests` are the tests of all the playbook's stages.
    pub fn new<'a>(playbook: &Playbook, tests: impl Iterator<Item = CohortTest<'a>>) -> Self {
        let mut programs: HashMap<Name, IndexSet<Requirement>> = HashMap::new();
        for test in tests {
            let requirements = test.requirements();
            for node in &test.cohort.nodes {
                programs
                    .entry(node.name.clone())
                    .or_default()
                    .extend(&requirements);
            }
        }
        let needs_gpus = playbook
            .stages
            .iter()
            .filter_map(|stage| registry::definition(&stage.test))
            .any(|test| test.uses_gpus);
        Self {
            programs,
            needs_gpus,
        }
    }

    /// Judges the survey of one node.
    pub fn judge(
        &self,
        run: &Run,
        device: &Device,
        node: &Node,
        observed: &Observed,
    ) -> Vec<Finding> {
        if device.ssh.is_none() {
            let finding = Finding::unknown(
                "the inventory gives no ssh address, which tests need",
                "add an `ssh` address for it to the inventory",
            );
            return vec![finding.with_check(check_ids::REACH_SSH)];
        }
        let reach = checks::judge_alone(run, device, observed, &[check_ids::REACH_SSH]);
        let was_reached = reach.iter().all(|finding| finding.status == Status::Pass);
        match observed.host() {
            Ok(host) if was_reached => {
                let mut findings = vec![judge_availability(host, self.needs_gpus)];
                findings.extend(self.judge_programs(node));
                findings
            }
            _ => reach
                .into_iter()
                .map(|finding| finding.with_cause(None))
                .collect(),
        }
    }

    fn judge_programs(&self, node: &Node) -> Vec<Finding> {
        let mut findings = Vec::new();
        for choices in self.programs.get(&node.name).into_iter().flatten() {
            if choices.iter().any(|program| node.has_program(program)) {
                continue;
            }
            let names: Vec<&str> = choices.iter().map(|program| program.name).collect();
            let message = format!("{} is not installed", names.join(" or "));
            let install = choices[0].how_to_install;
            let remedy = format!("{install}; or say where it is, under the playbook's `tools`");
            findings.push(Finding::unknown(message, remedy).with_check(check_ids::REACH_TOOLS));
        }
        if findings.is_empty() && node.survey.is_some() {
            findings.push(Finding::pass("every tool is there").with_check(check_ids::REACH_TOOLS));
        }
        findings
    }
}

/// Judges whether load may be put on a node.
fn judge_availability(host: &HostFacts, needs_gpus: bool) -> Finding {
    let finding = match NodeSurvey::read(host).and_then(|_| occupant(host, needs_gpus)) {
        Ok(Some(refusal)) => refusal,
        Ok(None) => Finding::pass("the node is free"),
        Err(unread) => Finding::from(unread).with_cause(None),
    };
    finding.with_check(check_ids::REACH_FREE)
}

/// A failure that says who is using a node, or None if it is free.
///
/// `host` must hold the output of the `WHO` command and of nvidia-smi. Unless `needs_gpus` is set,
/// a node whose GPUs cannot be read counts as having idle ones.
pub fn occupant(host: &HostFacts, needs_gpus: bool) -> Reading<Option<Finding>> {
    const DRAIN: &str = "drain the node, and run again";
    let identity = printed_fields(host, IDENTITY_COMMAND)?;
    if let Some(folder) = identity.get("held") {
        let remedy = "wait for that run, or end it with `bringup runs abort`; \
                      a run that has died releases the node within five minutes";
        let refusal = Finding::fail("another run holds the node", remedy);
        return Ok(Some(refusal.observed(folder)));
    }
    if let Some(state) = identity.get("slurm")
        && SLURM_BUSY_STATES.iter().any(|busy| state.starts_with(busy))
    {
        let refusal = Finding::fail("Slurm has a job on it", DRAIN);
        return Ok(Some(refusal.observed(state)));
    }
    if !needs_gpus && host.smi.is_err() {
        return Ok(None);
    }
    let gpus = &host.smi.as_ref()?.gpus;
    let processes: IndexSet<&String> = gpus.iter().flat_map(|gpu| &gpu.processes).collect();
    if processes.is_empty() {
        return Ok(None);
    }
    let refusal = Finding::fail("its GPUs are busy", DRAIN);
    Ok(Some(refusal.observed(list(&processes))))
}

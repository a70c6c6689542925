//! The `training` test: a short run of data-parallel training on each node, each rack or all nodes.

use super::command::{self, PYTORCH, START_UP, ranks_per_node};
use super::nodes::judge_groups;
use super::sent;
use super::settings::{EXCHANGE, LOSS, STEP, TRAINING, TRAINING_CHECKS, Training, check_side};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt, trial};
use crate::acceptance::launch::{Launch, Launcher, Variable};
use crate::acceptance::needs::Need;
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Scope, Validity, check_time};
use crate::acceptance::whole_groups::{by_rack, report_partial_racks};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::nccl;
use crate::facts::tools::pytorch::DeviceKind;
use crate::model::trial::{Aim, Attempt, NodeJob, Trial};
use crate::model::units::Seconds;

const DEFAULT_PORT: u16 = 29517;
/// With fewer steps, a round would have none.
const FEWEST_STEPS: u32 = 10;
const MOST_STEPS: u32 = 1_000_000;
/// About how long the launcher and NCCL take to connect the ranks.
const JOINING: Seconds = Seconds(20.0);
/// A step of `USUAL_WIDTH` is 26 Tflop and an all-reduce of 1 GiB. By arithmetic, that is about this
/// long on an A100, and half as long on an H100.
const USUAL_STEP: Seconds = Seconds(0.2);
const USUAL_WIDTH: f64 = 4096.0;

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            TRAINING_CHECKS.ranks,
            "Every GPU had a rank, and every rank did all of its steps",
        ),
        (
            TRAINING_CHECKS.rate,
            "Each GPU's rate, without the time for which it waited, meets its limits",
        ),
        (
            TRAINING_CHECKS.values,
            "Each GPU computed the same gradients as most of its like",
        ),
        (LOSS, "The loss fell, and nothing became NaN or infinite"),
        (
            EXCHANGE,
            "Every all-reduce gave the right sum, and NCCL did not fall back to TCP",
        ),
        (
            STEP,
            "The time of a whole step meets its limit, if the stage has one",
        ),
    ],
    programs: &[PYTORCH],
    whole_rack_check: Some(TRAINING_CHECKS.ranks),
    recogniser: Some(Recogniser {
        output: "a training run",
        judge: sent::inspect_training,
    }),
    prints_much: true,
    ..TestDefinition::new::<Training>(TRAINING, TRAINING_CHECKS.ranks)
};

impl Workload for Training {
    fn validate(&self) -> Validity {
        check_side(self.width)?;
        check_time(self.timeout)?;
        if self.scope == Some(Scope::Pairs) {
            return Err("give a `scope` of `node`, `rack` or `all`");
        }
        if self
            .steps
            .is_some_and(|steps| !(FEWEST_STEPS..=MOST_STEPS).contains(&steps))
        {
            return Err("give from 10 to 1000000 `steps`");
        }
        if self.port.is_some_and(|port| port < 1024) {
            return Err("give a `port` from 1024 to 65535");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[PYTORCH]]
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        let spans_nodes = self.groups(cohort).iter().any(|group| group.len() > 1);
        if !spans_nodes || self.device == Some(DeviceKind::Cpu) {
            return Vec::new();
        }
        nccl::needs_across_nodes(cohort)
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        // Before the survey, the number of GPUs may not be known.
        let gpus = cohort.nodes.len() * ranks_per_node(&cohort.nodes);
        let mut obstacles = Obstacle::missing_limit_or_peers(cohort, "rate", gpus.max(2));
        for group in self.groups(cohort) {
            if let [only] = group[..]
                && only.gpus == Some(1)
            {
                let why = "it compares the results of the GPUs that train together, and there is \
                           just one; accept more nodes together, or widen the stage's `scope`";
                obstacles.push(Obstacle::new(&[only], why));
            }
        }
        obstacles
    }

    fn scope(&self) -> Scope {
        self.scope.unwrap_or(Scope::Rack)
    }

    fn needs_launcher(&self) -> bool {
        self.scope() != Scope::Node
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        let rules = self.rules(None);
        let step = USUAL_STEP.0 * (f64::from(rules.size_or_default()) / USUAL_WIDTH).powi(3);
        Seconds(START_UP.0 + JOINING.0 + step * f64::from(rules.length_or_default()))
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let mut trials = Vec::new();
        for group in self.groups(cohort) {
            if finished_attempt(attempts, &group).is_none() {
                trials.push(trial(Aim::Measure, &group, vec![self.job(cohort, &group)]));
            }
        }
        trials
    }

    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings {
        let rules = self.rules(cohort.settings.citation()).with_defaults();
        let groups = self.groups(cohort);
        let mut findings = judge_groups(&rules, &groups, attempts, record);
        for group in &groups {
            if self.scope() != Scope::Node && finished_attempt(attempts, group).is_some() {
                report_partial_racks(group, TRAINING_CHECKS.ranks, &mut findings);
            }
        }
        findings
    }
}

impl Training {
    /// The sets of nodes that train together. They all do so at the same time.
    fn groups<'a>(&self, cohort: &Cohort<'a>) -> Vec<Vec<&'a Node>> {
        match self.scope() {
            Scope::Node | Scope::Pairs => cohort.nodes.iter().map(|node| vec![*node]).collect(),
            Scope::Rack => by_rack(&cohort.nodes),
            Scope::All => vec![cohort.nodes.clone()],
        }
    }

    /// The group's only job, which runs on its first node. The ranks meet there too, so groups
    /// never compete for the port.
    fn job(&self, cohort: &Cohort<'_>, nodes: &[&Node]) -> NodeJob {
        let leader = nodes[0];
        let deadline = deadline(self.timeout, self.estimate(cohort));
        let mut arguments = command::arguments(&self.rules(None), deadline);
        arguments.push(format!("--port={}", self.port.unwrap_or(DEFAULT_PORT)));
        if nodes.len() == 1 {
            let command = command::on_one_node(cohort, leader, arguments);
            return cohort.job(leader, &command, deadline);
        }

        let launcher = Launcher::choose(cohort);
        arguments.push(format!("--address={}", leader.address()));
        if launcher == Launcher::Srun {
            arguments.push(format!("--leader={}", leader.hostname()));
        }
        let mut variables = nccl::tuning(leader);
        variables.retain(|variable| !cohort.playbook.env.contains_key(variable.name));
        let launch = Launch {
            playbook: cohort.playbook,
            nodes,
            ranks_per_node: ranks_per_node(nodes),
            variables,
            variables_of: match self.device.unwrap_or_default() {
                DeviceKind::Cuda => nccl::port_variables,
                DeviceKind::Cpu => gloo_variables,
            },
            program: &PYTORCH,
            arguments,
            seconds: deadline.0.ceil() as u64,
        };
        // The supervisor's `terse` drops most of NCCL's own log.
        cohort.job(leader, &launcher.command(&launch, "terse"), deadline)
    }
}

/// On CPUs the ranks use Gloo, which would otherwise offer whatever address the host's name has.
fn gloo_variables(node: &Node) -> Vec<Variable> {
    let variable = node
        .interface()
        .map(|name| Variable::new("GLOO_SOCKET_IFNAME", name));
    Vec::from_iter(variable)
}

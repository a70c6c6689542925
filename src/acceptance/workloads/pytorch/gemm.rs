//! The `gemm` test: all of a node's GPUs multiply matrices at once, on every node at once.

use super::command::{self, PYTORCH, START_UP, ranks_per_node};
use super::nodes::judge_groups;
use super::sent;
use super::settings::{GEMM, GEMM_CHECKS, Gemm, check_side};
use crate::acceptance::cohort::{Cohort, deadline};
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::model::trial::{Attempt, Trial};
use crate::model::units::Seconds;

/// The warm-up adds a tenth to the time.
const WITH_WARM_UP: f64 = 1.1;

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            GEMM_CHECKS.ranks,
            "Every GPU multiplied matrices for the whole time",
        ),
        (
            GEMM_CHECKS.rate,
            "Each GPU's rate, in its slowest tenth of the time, meets its limits",
        ),
        (
            GEMM_CHECKS.values,
            "Each GPU got the same product every time, and the same as most of its like",
        ),
    ],
    programs: &[PYTORCH],
    recogniser: Some(Recogniser {
        output: "a GEMM benchmark",
        judge: sent::inspect_gemm,
    }),
    prints_much: true,
    ..TestDefinition::new::<Gemm>(GEMM, GEMM_CHECKS.ranks)
};

impl Workload for Gemm {
    fn validate(&self) -> Validity {
        check_side(self.matrix)?;
        check_time(self.duration)?;
        check_time(self.timeout)?;
        if self
            .timeout
            .is_some_and(|timeout| timeout.0 <= self.seconds_under_load())
        {
            return Err("give a `timeout` that is well above the `duration`");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[PYTORCH]]
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        if let [only] = cohort.nodes[..]
            && only.gpus == Some(1)
        {
            let why = "it compares the results of like GPUs, and there is just one; accept more \
                       nodes together";
            return vec![Obstacle::new(&[only], why)];
        }
        // Before the survey, the number of GPUs may not be known.
        let gpus = cohort.nodes.len() * ranks_per_node(&cohort.nodes);
        Obstacle::missing_limit_or_peers(cohort, "rate", gpus.max(2))
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(START_UP.0 + self.seconds_under_load())
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let deadline = deadline(self.timeout, self.estimate(cohort));
        cohort.trial_for_each_node(attempts, |node| {
            let arguments = command::arguments(&self.rules(None), deadline);
            cohort.job(
                node,
                &command::on_one_node(cohort, node, arguments),
                deadline,
            )
        })
    }

    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings {
        let rules = self.rules(cohort.settings.citation()).with_defaults();
        let groups: Vec<_> = cohort.nodes.iter().map(|node| vec![*node]).collect();
        judge_groups(&rules, &groups, attempts, record)
    }
}

impl Gemm {
    fn seconds_under_load(&self) -> f64 {
        f64::from(self.rules(None).length_or_default()) * WITH_WARM_UP
    }
}

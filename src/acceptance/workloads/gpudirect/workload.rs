//! The definition of the `gpudirect` test, and its `Workload`.

use super::placement::place;
use super::results::{BANDWIDTH, TOPOLOGY};
use super::search::RailSearch;
use super::sent;
use super::settings::{GpuDirect, NAME};
use super::trials::{self, End};
use crate::acceptance::cohort::Cohort;
use crate::acceptance::figures::{ChartValue, StageCharts};
use crate::acceptance::needs::{Need, StartedBy};
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::Validity;
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::rdma::rails::{self, IB_WRITE_BW};
use crate::acceptance::workloads::rdma::results::slowest_bandwidth;
use crate::facts::tools::perftest;
use crate::model::trial::{Attempt, Trial};
use crate::model::units::Seconds;

pub static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            BANDWIDTH,
            "Each rail's write bandwidth from the nearest GPU's memory meets its limit",
        ),
        (
            TOPOLOGY,
            "A matrix of `nvidia-smi topo -m` is whole, and shows every GPU with its NVLinks",
        ),
    ],
    programs: &[IB_WRITE_BW],
    recogniser: Some(Recogniser {
        output: "perftest with CUDA",
        judge: sent::inspect,
    }),
    ..TestDefinition::new::<GpuDirect>(NAME, BANDWIDTH)
};

impl Workload for GpuDirect {
    fn validate(&self) -> Validity {
        self.check()
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[IB_WRITE_BW]]
    }

    fn needs(&self, _: &Cohort<'_>) -> Vec<Need> {
        vec![Need::LockedMemory(StartedBy::Login)]
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        let mut obstacles = rails::obstacles(cohort);
        if self.limits.of_link_rate.is_none() {
            obstacles.extend(rails::missing_bandwidth_limit(cohort));
        }
        for node in &cohort.nodes {
            let mut placements = place(node, self).into_values();
            if let Some(unread) = placements.find_map(Result::err) {
                obstacles.push(Obstacle::new(&[node], unread.why));
            }
        }
        obstacles
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let mut most_rounds = 0;
        for &node in &cohort.nodes {
            let placements = place(node, self).into_values().flatten();
            let ends = placements.map(|placement| End {
                node,
                placement: Some(placement),
            });
            most_rounds = most_rounds.max(trials::rounds_for(ends.collect(), self));
        }
        let rounds = most_rounds * rails::rounds_to_pair(cohort);
        Seconds(rounds as f64 * trials::trial_estimate(self).0)
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        RailSearch::new(cohort, self, attempts).next_trials()
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        RailSearch::new(cohort, self, attempts).findings()
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        if let Some(rail) = attempt.trial.rail
            && let Some(results) = perftest::parse(&attempt.judged_output().stdout)
            && let Some(rate) = slowest_bandwidth(&results, self.bytes())
        {
            let heading = format!("{} rail {rail}, Gb/s", charts.stage);
            let value = ChartValue::new(rate, self.limits.bandwidth.as_ref());
            charts.add_pair(attempt, heading, value);
        }
    }
}

//! Defines the soak as a test, from the parts in this folder.

use std::ops::RangeInclusive;

use super::sent::inspect;
use super::settings::{CHECKS, DCGMPROFTESTER, DURATION, GPU_BURN, Load, NAME, Soak};
use super::{chart, judge, plan};
use crate::acceptance::cohort::Cohort;
use crate::acceptance::figures::StageCharts;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::model::trial::{Attempt, Trial};
use crate::model::units::{Celsius, Seconds};

const RAMP_RANGE: RangeInclusive<Seconds> = Seconds(0.0)..=Seconds(3600.0);
const CUTOUT_RANGE: RangeInclusive<Celsius> = Celsius(30.0)..=Celsius(100.0);

pub static TEST: TestDefinition = TestDefinition {
    checks: CHECKS,
    programs: &[GPU_BURN, DCGMPROFTESTER],
    recogniser: Some(Recogniser {
        output: "gpu-burn, dcgmproftester",
        judge: inspect,
    }),
    prints_much: true,
    ..TestDefinition::new::<Soak>(NAME, DURATION)
};

impl Workload for Soak {
    fn validate(&self) -> Validity {
        check_time(self.duration)?;
        if self.ramp.is_some_and(|ramp| !RAMP_RANGE.contains(&ramp)) {
            return Err("give a `ramp` of up to 1h");
        }
        if !CUTOUT_RANGE.contains(&self.cutout()) {
            return Err("give a `cutout` from 30 C to 100 C");
        }
        if self.duration.is_none() {
            return Err("give the soak a `duration`");
        }
        if self.load == Some(Load::Dcgmproftester) && self.limits.work.is_some() {
            return Err("`work` is gpu-burn's rate; remove it, or use that load");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        let choices: Requirement = match self.load {
            Some(Load::GpuBurn) => &[GPU_BURN],
            Some(Load::Dcgmproftester) => &[DCGMPROFTESTER],
            // Only gpu-burn gives a rate of work.
            None if self.limits.work.is_some() => &[GPU_BURN],
            None => &[GPU_BURN, DCGMPROFTESTER],
        };
        vec![choices]
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(self.seconds() + self.ramp_seconds())
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> Vec<Trial> {
        plan::next_trials(self, cohort, attempts, record)
    }

    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings {
        judge::judge(self, cohort, attempts, record)
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        chart::add(attempt, self, charts);
    }
}

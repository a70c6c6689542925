//! The `preflight` test: every preflight check, as a stage.
//!
//! It has no settings and runs no jobs. It covers every device and not only the nodes, so the
//! engine reads the devices itself, and `state.rs` has them judged by `checks/`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::cohort::Cohort;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::Validity;
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::model::check_ids;
use crate::model::trial::{Attempt, Trial};
use crate::model::units::Seconds;

/// About how long it takes to read the devices.
pub const ESTIMATE: Seconds = Seconds(60.0);

pub static TEST: TestDefinition = TestDefinition {
    uses_gpus: false,
    ..TestDefinition::new::<Preflight>("preflight", check_ids::HEALTH_COUNTERS)
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Preflight {}

impl Workload for Preflight {
    fn validate(&self) -> Validity {
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    /// The reading is counted once for the stage, as [`ESTIMATE`], and not for each cohort.
    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(0.0)
    }

    fn next_trials(&self, _: &Cohort<'_>, _: &[&Attempt], _: &StageRecord) -> Vec<Trial> {
        Vec::new()
    }

    fn judge(&self, _: &Cohort<'_>, _: &[&Attempt], _: &StageRecord) -> StageFindings {
        StageFindings::default()
    }
}

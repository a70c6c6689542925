//! Tells a rerun's plan which nodes each stage has still to test, going by the results that have
//! been kept. It asks the tests the same questions as the engine will.

use std::collections::HashSet;

use crate::acceptance::{AcceptanceState, StageRecord};
use crate::config::stage::Test;
use crate::engine::nodes_to_cycle;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

/// Narrows the plan in `state` to what `folder` has no result for.
pub(super) fn plan_what_is_left(
    state: &mut AcceptanceState<'_>,
    run: &Run,
    folder: &RunFolder,
) -> Result<(), StoreError> {
    let stages = state.playbook.stages.iter();
    for stage in stages.filter(|stage| stage.test != Test::Preflight) {
        let mut nodes = HashSet::new();
        for test in state.tests(stage) {
            if stage.test == Test::Reboot {
                nodes.extend(nodes_to_cycle(&folder.stage(stage), &test)?);
            } else {
                let left = |record: &StageRecord<'_>| test.nodes_still_to_test(record);
                nodes.extend(folder.with_stage_record(run, stage, left)?);
            }
        }
        state.plan_only(stage, nodes);
    }
    Ok(())
}

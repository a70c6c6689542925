//! Copies results from an earlier run into the run that repeats it, so that only the rest is run
//! again. `history::rerun` decides which results.

use std::collections::HashSet;

use crate::acceptance::{Detail, nodes_to_test_again};
use crate::app::judge::{JudgedRun, judge_stages};
use crate::history::rerun::StageCarryOver;
use crate::model::evidence::{HostEvidence, Via};
use crate::model::name::Name;
use crate::store::{RunFolder, StoreError};

/// Copies what is kept of `earlier` into `new_folder`. The nodes in `redefined` keep nothing, just
/// as if a part of theirs had been replaced.
pub(super) fn carry_over(
    earlier: &JudgedRun,
    redefined: &[Name],
    new_folder: &RunFolder,
) -> Result<(), StoreError> {
    let run = &earlier.run;
    let Some(acceptance) = &run.acceptance else {
        return Ok(());
    };
    let mut replaced = earlier.annotations.replaced_devices(run);
    replaced.extend_from_slice(redefined);
    let detail = Detail::ProblemsAnd(HashSet::new());
    let passed_attempts = judge_stages(run, acceptance, &earlier.folder, detail)?.passed_attempts;

    for (stage, mut good_attempts) in acceptance.playbook.stages.iter().zip(passed_attempts) {
        let rule = StageCarryOver {
            run,
            report: &earlier.report,
            replaced: &replaced,
            stage_name: stage.name.as_str(),
            test: stage.test.clone(),
        };
        good_attempts.extend(rule.waived_attempts());
        let from = earlier.folder.stage(stage);
        let to = new_folder.stage(stage);

        let in_doubt = nodes_to_test_again(run, &earlier.report, stage);
        let mut with_results = HashSet::new();
        for number in from.attempt_numbers()? {
            if !good_attempts.contains(&number) {
                continue;
            }
            let mut attempt = from.attempt(number)?;
            let nodes = &attempt.trial.nodes;
            if !nodes.iter().any(|node| in_doubt.contains(node)) && rule.keeps_attempt_on(nodes) {
                attempt.from_run.get_or_insert_with(|| run.id.clone());
                to.save_attempt(&attempt)?;
                with_results.extend(attempt.trial.nodes);
            }
        }
        for device in &run.devices {
            if rule.keeps_boots_of(&device.name) {
                to.save_boots(&device.name, &from.boots(&device.name)?)?;
            }
            let is_clean_in_soak =
                rule.keeps_soak_readings_of(&device.name) && !in_doubt.contains(&device.name);
            if is_clean_in_soak || with_results.contains(&device.name) {
                copy_readings(&device.name, &from, &to)?;
            }
        }
        for device in from.untargeted()? {
            let racks = device.dependent_racks();
            let is_in_rack = |node: &Name| run.rack_of(node).is_some_and(|it| racks.contains(it));
            if with_results.iter().any(is_in_rack)
                && let Some(watch) = from.watch(&device.name)?
            {
                to.save_untargeted(&device)?;
                to.save_watch(&device.name, &watch)?;
            }
        }
    }
    Ok(())
}

/// Copies what was read of a device before, during and after a stage's load.
fn copy_readings(device: &Name, from: &RunFolder, to: &RunFolder) -> Result<(), StoreError> {
    if let Some(watch) = from.watch(device)? {
        to.save_watch(device, &watch)?;
    }
    let readings = [
        RunFolder::before_restart,
        RunFolder::before_load,
        RunFolder::after_load,
    ];
    for reading in readings {
        let evidence: Option<HostEvidence> = reading(from).evidence(device, Via::Ssh)?;
        if let Some(evidence) = evidence {
            reading(to).save_evidence(device, Via::Ssh, &evidence)?;
        }
    }
    Ok(())
}

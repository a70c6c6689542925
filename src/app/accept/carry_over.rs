//! Copies results from an earlier run into the run that repeats it, so that only the rest is run
//! again. `history::rerun` decides which results.

use crate::app::judge::{JudgedRun, judge_stages};
use crate::history::rerun::StageCarryOver;
use crate::model::evidence::{HostEvidence, Via};
use crate::model::name::Name;
use crate::store::{RunFolder, SOAK_READINGS, StoreError};

/// Copies what is kept of `earlier` into `new_folder`.
pub(super) fn carry_over(earlier: &JudgedRun, new_folder: &RunFolder) -> Result<(), StoreError> {
    let run = &earlier.run;
    let Some(acceptance) = &run.acceptance else {
        return Ok(());
    };
    let replaced = earlier.annotations.replaced_devices(run);
    let passed_attempts = judge_stages(run, acceptance, &earlier.folder)?.passed_attempts;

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

        for mut attempt in from.attempts()? {
            if good_attempts.contains(&attempt.number)
                && rule.keeps_attempt_on(&attempt.trial.nodes)
            {
                attempt.from_run.get_or_insert_with(|| run.id.clone());
                to.save_attempt(&attempt)?;
            }
        }
        for device in &run.devices {
            if rule.keeps_boots_of(&device.name) {
                to.save_boots(&device.name, &from.boots(&device.name)?)?;
            }
            if rule.keeps_soak_readings_of(&device.name) {
                copy_soak_readings(&device.name, &from, &to)?;
            }
        }
    }
    Ok(())
}

fn copy_soak_readings(device: &Name, from: &RunFolder, to: &RunFolder) -> Result<(), StoreError> {
    if let Some(watch) = from.watch(device)? {
        to.save_watch(device, &watch)?;
    }
    for reading in SOAK_READINGS {
        let evidence: Option<HostEvidence> = from.subfolder(reading).evidence(device, Via::Ssh)?;
        if let Some(evidence) = evidence {
            to.subfolder(reading)
                .save_evidence(device, Via::Ssh, &evidence)?;
        }
    }
    Ok(())
}

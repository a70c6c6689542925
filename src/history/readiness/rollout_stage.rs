//! Which of the stages that preflights give still holds for a device.

use jiff::Timestamp;

use super::problem::{Origin, Problem};
use super::record::{DeviceRecord, change_since};
use super::stage_result::{Coverage, StageResult};
use crate::checks::CHECKS;
use crate::drift::PartChange;
use crate::history::progress::RolloutStage;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::plan::journal::ChangeHistory;

/// The checks of drift that compare what a BMC reports.
const DRIFT_CHECKS_OF_BMC: &[CheckId] = &[
    check_ids::DRIFT_FIRMWARE,
    check_ids::DRIFT_BIOS,
    check_ids::DRIFT_BMC,
    check_ids::DRIFT_PARTS,
];

/// `Checked`, `BmcChecked` or `Unseen`. A failed test under load undoes none of them, and nor does
/// a neighbour's fault.
pub(super) fn checked_stage(
    record: &DeviceRecord<'_>,
    changes: &ChangeHistory,
    part_changes: &[PartChange],
) -> RolloutStage {
    let problems = record.problems.iter();
    let against: Vec<&Problem> = problems.filter(|each| undoes_preflight(each)).collect();
    if against.is_empty() && record.missing_preflight(changes, part_changes).is_none() {
        return RolloutStage::Checked;
    }
    let is_current = |read| change_since(read, changes, part_changes).is_none();
    if latest_bmc_reading(record).is_some_and(is_current) && !against.into_iter().any(is_of_bmc) {
        return RolloutStage::BmcChecked;
    }
    RolloutStage::Unseen
}

/// When the latest run began that reached the device's BMC, and asked for all of its checks.
pub(super) fn latest_bmc_reading(record: &DeviceRecord<'_>) -> Option<Timestamp> {
    let read_the_bmc = |result: &&StageResult| {
        result.stage.is_preflight()
            && result.run.has_every_bmc_check
            && result.outcomes.of(check_ids::REACH_BMC) == Some(Coverage::Judged)
    };
    let readings = record.results.iter().filter(read_the_bmc);
    readings.map(|result| result.run.started).max()
}

/// Whether a preflight or a drift run found it. A stage that was never reached has found nothing.
fn undoes_preflight(problem: &Problem) -> bool {
    match &problem.origin {
        Origin::Stage(stage) => {
            // A new machine owes the look that follows a load, but that is part of its acceptance.
            let is_void = problem.blocker.is_of_earlier_machine
                || (problem.check == check_ids::IDENTITY_SERIAL && !problem.is_failure());
            let is_owed_by_new_machine = stage.follows_up_a_load() && is_void;
            let is_found = problem.check.is_preflight() || !problem.run.is_acceptance();
            stage.is_preflight() && is_found && !is_owed_by_new_machine
        }
        Origin::Acceptance => false,
        Origin::DriftReading | Origin::DriftChange(_) => true,
    }
}

/// Whether the BMC's own checks found it. BMCs are checked before their hosts are powered on, so a
/// host that is off does not count, and nor do the checks that wait for it.
fn is_of_bmc(problem: &Problem) -> bool {
    let is_waiting = problem.is_folded && !problem.is_failure();
    if is_waiting || problem.blocker.shows_host_off() {
        return false;
    }
    let mut of_bmc = CHECKS.iter().filter(|check| check.via == Via::Bmc);
    DRIFT_CHECKS_OF_BMC.contains(&problem.check) || of_bmc.any(|check| check.id == problem.check)
}

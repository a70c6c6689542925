//! The checks of a host's NVMe drives, and of its paths to NVMe storage over a fabric.
//!
//! Linux shows both as controllers: one for each local drive, and one for each path to a remote
//! subsystem.

use indexmap::IndexMap;

use super::judged::{Judged, findings_or, one, skip, unread_members};
use super::pins::expect_equal;
use super::target::Target;
use crate::facts::host::lspci::PciKind;
use crate::facts::host::nvme::{NvmeController, SmartLog};
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::reading::{Reading, Unread};
use crate::model::text::count;

fn local_drives<'a>(target: &Target<'a>) -> Reading<Vec<&'a NvmeController>> {
    let controllers = target.host()?.nvme.as_ref()?.iter();
    Ok(controllers.filter(|controller| controller.local).collect())
}

fn fabric_paths<'a>(target: &Target<'a>) -> Reading<Vec<&'a NvmeController>> {
    let controllers = target.host()?.nvme.as_ref()?.iter();
    Ok(controllers.filter(|controller| !controller.local).collect())
}

/// Gives a failure for each controller whose state is not `live`.
fn not_live(controllers: &[&NvmeController], message: &str, remedy: &str) -> Vec<Finding> {
    let mut problems = Vec::new();
    for controller in controllers {
        if controller.state != "live" {
            let finding = Finding::fail(message, remedy)
                .subject(&controller.name)
                .at(Part::Named(controller.name.clone()));
            problems.push(finding.expected("live").observed(&controller.state));
        }
    }
    problems
}

/// `host.nvme`: the NVMe drives are all there, and live.
pub fn drives(target: &Target<'_>) -> Judged {
    let drives = local_drives(target)?;
    let pinned_count = *target.baseline.host.nvme_drives;
    let remedy = "reseat the drive; if that does not bring it back, replace it";

    let overall = if pinned_count.is_none() && !drives.is_empty() {
        Finding::pass("every NVMe drive is live").observed(drives.len())
    } else {
        expect_equal(
            pinned_count,
            drives.len(),
            "the number of NVMe drives",
            remedy,
        )
    };
    let mut problems = not_live(&drives, "an NVMe drive is not live", remedy);
    if overall.status.is_problem() {
        problems.push(overall.clone());
    }
    if pinned_count.is_none() {
        problems.extend(unclaimed_drives(target, drives.len()));
    }
    findings_or(problems, overall)
}

/// Warns if the bus has more drives than the kernel uses. The driver removes a drive that fails to
/// start, which would otherwise leave no trace in the list of controllers.
fn unclaimed_drives(target: &Target<'_>, in_use: usize) -> Option<Finding> {
    let bus = target.host().ok()?.pci.as_ref().ok()?;
    let on_bus = bus
        .iter()
        .filter(|device| device.kind == PciKind::Nvme)
        .count();
    if on_bus <= in_use || target.is_first_edition() {
        return None;
    }
    let finding = Finding::warn(
        "an NVMe drive is on the bus, but the kernel does not use it",
        "read the kernel log; if the drive is given to a virtual machine, pin `host.nvme_drives`",
    );
    Some(finding.expected(on_bus).observed(in_use))
}

/// `host.nvme_health`: no drive's SMART log shows that the drive is failing or worn out.
pub fn health(target: &Target<'_>) -> Judged {
    let drives = local_drives(target)?;
    if drives.is_empty() {
        return skip("the host has no NVMe drive");
    }
    let logs = &target.host()?.nvme_health;

    let mut problems = Vec::new();
    for log in &logs.items {
        if let Some(sign) = sign_of_failure(log) {
            let finding = Finding::fail("an NVMe drive is failing", "replace the drive");
            problems.push(
                finding
                    .subject(&log.name)
                    .at(Part::Named(log.name.clone()))
                    .observed(sign),
            );
        }
    }
    problems.extend(unread_members(&logs.gaps));
    if logs.gaps.is_empty() && logs.items.len() < drives.len() {
        problems.push(Unread::new("some drives gave no SMART log").into());
    }
    let pass = Finding::pass("every NVMe drive is healthy");
    findings_or(problems, pass.observed(count(logs.items.len(), "drive")))
}

/// Describes the most serious sign of failure in a SMART log, if it has any.
fn sign_of_failure(log: &SmartLog) -> Option<String> {
    if log.critical_warning != 0.0 {
        return Some(format!(
            "critical warning {}, at {}",
            log.critical_warning, log.temperature
        ));
    }
    if log.media_errors != 0.0 {
        return Some(format!("{} media errors", log.media_errors));
    }
    if log.spare < log.spare_threshold {
        return Some(format!(
            "{} % spare, under its threshold of {} %",
            log.spare, log.spare_threshold
        ));
    }
    if log.percent_used >= 100.0 {
        return Some(format!("{} % of its life used", log.percent_used));
    }
    None
}

/// `host.nvme_paths`: every path is live, and each remote subsystem has the pinned number of them.
pub fn paths(target: &Target<'_>) -> Judged {
    let paths = fabric_paths(target)?;
    let pinned_count = *target.baseline.host.nvme_paths;
    let what = "the number of paths";
    let remedy = "check the storage network's links, and run `nvme connect-all`";
    if paths.is_empty() {
        if pinned_count.is_none() {
            return skip("the host has no NVMe over a fabric");
        }
        return one(expect_equal(pinned_count, 0, what, remedy));
    }

    let mut paths_by_subsystem: IndexMap<Option<&str>, usize> = IndexMap::new();
    for path in &paths {
        *paths_by_subsystem
            .entry(path.subsystem.as_deref())
            .or_default() += 1;
    }
    let mut problems = not_live(&paths, "an NVMe path is not live", remedy);
    for (subsystem, found) in paths_by_subsystem {
        let mut finding = expect_equal(pinned_count, found, what, remedy);
        if finding.status.is_problem() {
            finding.subject = subsystem.map(String::from);
            problems.push(finding);
        }
    }
    let pass = Finding::pass("every NVMe path is live").observed(count(paths.len(), "path"));
    findings_or(problems, pass)
}

//! The health and number of boards, processors, memory and drives, as the BMC sees them.
//!
//! The checks of fans, supplies and leak detectors use the helpers here too.

use super::judged::{Judged, findings_or, one, skip, unread_members};
use super::target::Target;
use crate::facts::bmc::{BmcFacts, Component, Condition, RedfishStatus};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::{Listing, Unread};
use crate::model::text::count;
use crate::model::units::GiB;
use crate::platform::Fitted;

/// How far the BMC's total of memory may be from the pinned size.
const MEMORY_TOLERANCE: GiB = GiB(1.0);

/// Says what is wrong with a part that has this status. `noun` is what messages call the part.
///
/// Many parts are offline or silent while the host is off. That is unknown, not a fault.
pub fn status_problem(bmc: &BmcFacts, status: &RedfishStatus, noun: &str) -> Option<Finding> {
    let remedy = "see the BMC's log for the reason, and reseat or replace the part";
    let finding = match status.condition() {
        Condition::Ok | Condition::Absent => return None,
        Condition::Offline | Condition::Unreported if bmc.host_off => {
            return Some(Unread::host_off().into());
        }
        Condition::Unreported => Finding::unknown(
            format!("the BMC gives no health for this {noun}"),
            "run again; if the problem remains, reset or update the BMC",
        ),
        Condition::Offline => Finding::fail(format!("a {noun} is fitted but not in use"), remedy),
        Condition::Warning | Condition::Critical => {
            Finding::fail(format!("a {noun} is not healthy"), remedy)
        }
    };
    Some(finding.expected("OK").observed(status))
}

/// Names the part that a finding is about.
///
/// A finding with a wider cause, such as the host being off, is left without a name. It is then the
/// same for every part, and is reported once.
pub fn about_part(part: &Component, finding: Finding) -> Finding {
    if finding.cause.is_some() {
        return finding;
    }
    finding.subject(&part.name).evidence(&part.path)
}

/// How many of a part there should be: the baseline's number, or else what the platform says.
pub fn expected_parts(pinned: Option<usize>, of_platform: Fitted) -> Fitted {
    match pinned {
        Some(0) => Fitted::Never("the baseline says that there are none"),
        Some(number) => Fitted::Count(number),
        None => of_platform,
    }
}

/// Says what is wrong with the number of parts found.
///
/// If there are `gaps` in the list, they are reported instead, because the number is not known.
/// `may_be_asleep` means that the host is off, and that the BMC may not list such parts then.
pub fn count_problems(
    found: usize,
    gaps: &[Unread],
    expected: Fitted,
    noun: &str,
    may_be_asleep: bool,
) -> Vec<Finding> {
    if !gaps.is_empty() {
        return unread_members(gaps);
    }
    let is_too_few = found == 0 || matches!(expected, Fitted::Count(wanted) if found < wanted);
    if is_too_few && may_be_asleep {
        return vec![Unread::host_off().into()];
    }
    match expected {
        Fitted::Count(wanted) if found != wanted => {
            let finding = Finding::fail(
                format!("the {noun} count is not as expected"),
                "reseat what is missing; if the machine is built this way, pin the number in the \
                 baseline",
            );
            vec![finding.expected(wanted).observed(found)]
        }
        Fitted::Varies if found == 0 => vec![Finding::unknown(
            format!("the BMC lists no {noun}"),
            "if the machine has none, give their number as 0 under `hardware` in the baseline",
        )],
        _ => Vec::new(),
    }
}

/// Judges the health and the number of one kind of part.
fn judge_parts(bmc: &BmcFacts, parts: &Listing<Component>, expected: Fitted, noun: &str) -> Judged {
    let found = parts.items.len();
    if found == 0
        && let Fitted::Never(reason) = expected
    {
        return skip(reason);
    }
    let mut problems = Vec::new();
    for part in &parts.items {
        if let Some(problem) = status_problem(bmc, &part.status, noun) {
            problems.push(about_part(part, problem));
        }
    }
    problems.extend(count_problems(
        found,
        &parts.gaps,
        expected,
        noun,
        bmc.host_off,
    ));
    let pass = Finding::pass(format!("every {noun} is healthy")).observed(found);
    findings_or(problems, pass)
}

/// `health.cpus`: the CPUs are all there, and OK.
pub fn cpus(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let expected = expected_parts(*target.baseline.hardware.cpus, target.platform.cpus);
    judge_parts(bmc, &bmc.cpus, expected, "CPU")
}

/// `health.gpus`: the BMC sees every GPU, and reports each as OK.
pub fn gpus(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let expected_count = target.expected_gpu_count();
    if bmc.gpus.is_known_empty() {
        let Some(expected_count) = expected_count else {
            return skip("the BMC lists no GPU, and none is expected");
        };
        // Many servers' BMCs cannot see into the GPU baseboard. Unless this one is known to, an
        // empty list does not show that the GPUs are missing.
        let can_see_gpus = bmc.baseboard.is_some() || bmc.platform.is_some();
        if !can_see_gpus && !bmc.host_off && !target.has_no_gpus() {
            let finding = Finding::unknown(
                "the BMC lists no GPU",
                "if this BMC never lists GPUs, rely on gpu.count and use `--skip health.gpus`",
            );
            return one(finding.expected(expected_count));
        }
    }
    let expected = expected_parts(expected_count, Fitted::Varies);
    judge_parts(bmc, &bmc.gpus, expected, "GPU")
}

/// `health.drives`: the drives are all there, and none predicts failure.
pub fn drives(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let pinned = *target.baseline.hardware.drives;
    if bmc.drives.is_known_empty() && pinned.is_none() {
        return skip("the BMC lists no drive; host.nvme and host.nvme_health cover them");
    }
    let expected = expected_parts(pinned, Fitted::Varies);
    judge_parts(bmc, &bmc.drives, expected, "drive")
}

/// `health.memory`: every memory module is OK, and the total is the pinned size.
pub fn memory(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let mut findings = judge_parts(bmc, &bmc.dimms, target.platform.memory, "memory module")?;
    if let Some(pinned) = *target.baseline.hardware.memory {
        let finding = judge_memory_size(bmc, pinned);
        findings.push(finding.subject("size").expected(pinned));
    }
    Ok(findings)
}

fn judge_memory_size(bmc: &BmcFacts, pinned: GiB) -> Finding {
    let Some(size) = bmc.memory else {
        if bmc.host_off {
            return Unread::host_off().into();
        }
        return Unread::new("the BMC does not report the memory's size").into();
    };
    let finding = if (size.0 - pinned.0).abs() < MEMORY_TOLERANCE.0 {
        Finding::pass("all the memory is there")
    } else {
        Finding::fail(
            "the memory's size is not as pinned",
            "look for an empty or disabled DIMM slot",
        )
    };
    finding.observed(size)
}

/// Reports a system, chassis or board whose health is Warning or Critical.
///
/// Such a summary is never proof of health, because it can say OK over a Critical part. But it can
/// be the only sign of a fault.
fn summary_problem(part: &Component) -> Option<Finding> {
    let remedy = "read the reason in the BMC's log or web page";
    let finding = match part.status.condition() {
        Condition::Critical => Finding::fail("the BMC reports a critical condition", remedy),
        Condition::Warning => {
            Finding::warn("the BMC reports a condition that needs attention", remedy)
        }
        _ => return None,
    };
    let finding = finding.expected("OK").observed(&part.status);
    Some(about_part(part, finding))
}

fn is_ok(part: &Component) -> bool {
    part.status.condition() == Condition::Ok
}

/// `health.system`: the BMC's summary of the machine is OK.
pub fn system(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    // The system and its chassis usually repeat each other, so only the first of the worst is
    // reported. The order is reversed because `max_by_key` takes the last.
    let problems = bmc.summaries.iter().rev().filter_map(summary_problem);
    if let Some(worst) = problems.max_by_key(|finding| finding.status) {
        return one(worst.explained_by(check_ids::ANY_HEALTH));
    }
    if bmc.summaries.iter().any(is_ok) {
        return one(Finding::pass("the BMC reports the machine as healthy").observed("OK"));
    }
    if bmc.host_off {
        return Err(Unread::host_off());
    }
    Err(Unread::new("the BMC gives no health for the machine"))
}

/// `health.boards`: every other board and controller is OK, and no running firmware is Critical.
pub fn boards(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let boards = &bmc.boards;
    let mut problems: Vec<Finding> = boards.items.iter().filter_map(summary_problem).collect();
    problems.extend(unread_members(&boards.gaps));
    problems.extend(critical_firmware(bmc));

    let healthy = boards.items.iter().filter(|board| is_ok(board)).count();
    let otherwise = if healthy == 0 {
        Finding::skipped("no other board reports its health")
    } else {
        Finding::pass("every board that reports its health is OK").observed(count(healthy, "board"))
    };
    findings_or(problems, otherwise)
}

/// Reports each running firmware image whose own health is Critical, as if it were a board.
fn critical_firmware(bmc: &BmcFacts) -> Vec<Finding> {
    let mut problems = Vec::new();
    for image in &bmc.firmware.items {
        let Some(status) = &image.status else {
            continue;
        };
        if !image.running || status.condition() != Condition::Critical {
            continue;
        }
        let part = Component {
            name: format!("{} firmware", image.label()),
            model: None,
            serial: None,
            status: status.clone(),
            path: image.path.clone(),
        };
        if let Some(problem) = summary_problem(&part) {
            problems.push(problem.explained_by(check_ids::ANY_HEALTH));
        }
    }
    problems
}

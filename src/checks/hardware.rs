//! The health and number of boards, processors, memory and drives, as the BMC sees them.

use super::{Judged, Target, one, or_pass};
use crate::facts::bmc::{BmcFacts, Condition, Part, Status};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::{Listing, Unread};
use crate::model::text::count;
use crate::model::units::GiB;
use crate::platform::Fitted;

/// What is wrong with a part, if anything. Parts sleep while the host is off, and that is no fault.
pub fn trouble(bmc: &BmcFacts, status: &Status, noun: &str) -> Option<Finding> {
    let finding = match status.condition() {
        Condition::Offline | Condition::Unreported if bmc.host_off => {
            return Some(Unread::host_off().into());
        }
        Condition::Ok | Condition::Absent => return None,
        Condition::Unreported => Finding::unknown(
            format!("the BMC gives no health for this {noun}"),
            "run again; if it stays, reset or update the BMC",
        ),
        Condition::Offline => Finding::fail(
            format!("a {noun} is fitted but not in use"),
            "see the BMC's log for why; reseat or replace it",
        ),
        Condition::Warning | Condition::Critical => Finding::fail(
            format!("a {noun} is not healthy"),
            "see the BMC's log for why; reseat or replace it",
        ),
    };
    Some(finding.expected("OK").observed(status))
}

pub fn about(part: &Part, finding: Finding) -> Finding {
    if finding.cause.is_some() {
        finding
    } else {
        finding.subject(&part.name).evidence(&part.path)
    }
}

/// How many of a part there should be: the baseline's word, or else the platform's.
pub fn expected(pinned: Option<usize>, table: Fitted) -> Fitted {
    match pinned {
        Some(0) => Fitted::Never("the baseline says that there are none"),
        Some(number) => Fitted::Count(number),
        None => table,
    }
}

/// What is wrong with the number found, if anything. Where members could not be read, that is.
pub fn shortfall(
    found: usize,
    gaps: &[Unread],
    fitted: Fitted,
    noun: &str,
    asleep: bool,
) -> Vec<Finding> {
    let is_short = matches!(fitted, Fitted::Count(wanted) if found < wanted) || found == 0;
    let finding = match fitted {
        _ if !gaps.is_empty() => return gaps.iter().cloned().map(Finding::from).collect(),
        _ if is_short && asleep => Unread::host_off().into(),
        Fitted::Count(wanted) if found != wanted => {
            let remedy = "reseat what is missing; if the machine is built this way, give its number in the baseline";
            Finding::fail(format!("the {noun} count is not as expected"), remedy)
                .expected(wanted)
                .observed(found)
        }
        Fitted::Some if found == 0 => {
            let remedy =
                "if the machine has none, give their number as 0 under `hardware` in the baseline";
            Finding::unknown(format!("the BMC lists no {noun}"), remedy)
        }
        _ => return Vec::new(),
    };
    vec![finding]
}

fn parts(bmc: &BmcFacts, parts: &Listing<Part>, fitted: Fitted, noun: &str) -> Judged {
    if let (Fitted::Never(why), true) = (fitted, parts.items.is_empty()) {
        return one(Finding::skipped(why));
    }
    let unhealthy = parts
        .items
        .iter()
        .filter_map(|part| Some(about(part, trouble(bmc, &part.status, noun)?)));
    let missing = shortfall(parts.items.len(), &parts.gaps, fitted, noun, bmc.host_off);
    or_pass(
        unhealthy.chain(missing),
        Finding::pass(format!("every {noun} is healthy")).observed(parts.items.len()),
    )
}

pub fn cpus(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    parts(
        bmc,
        &bmc.cpus,
        expected(*target.baseline.hardware.cpus, target.platform.cpus),
        "CPU",
    )
}

pub fn gpus(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    if bmc.gpus.is_none() && target.gpu_count().is_none() {
        return one(Finding::skipped(
            "the BMC lists no GPU, and none is expected",
        ));
    }
    // Many a server's BMC cannot see into its GPU baseboard.
    if bmc.gpus.is_none()
        && bmc.baseboard.is_none()
        && bmc.platform.is_none()
        && !bmc.host_off
        && !target.has_no_gpus()
    {
        let finding = Finding::unknown(
            "the BMC lists no GPU",
            "if this BMC never does, rely on gpu.count and `--skip health.gpus`",
        );
        return one(Finding {
            expected: target.gpu_count().map(|wanted| wanted.to_string()),
            ..finding
        });
    }
    parts(
        bmc,
        &bmc.gpus,
        expected(target.gpu_count(), Fitted::Some),
        "GPU",
    )
}

pub fn drives(target: &Target<'_>) -> Judged {
    let (bmc, pinned) = (target.bmc()?, *target.baseline.hardware.drives);
    if bmc.drives.is_none() && pinned.is_none() {
        return one(Finding::skipped(
            "the BMC lists no drive; host.nvme and host.nvme_health cover them",
        ));
    }
    parts(bmc, &bmc.drives, expected(pinned, Fitted::Some), "drive")
}

pub fn memory(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let mut findings = parts(bmc, &bmc.dimms, target.platform.memory, "memory module")?;
    if let Some(wanted) = *target.baseline.hardware.memory {
        let finding = match bmc.memory {
            Some(GiB(size)) if (size - wanted.0).abs() < 1.0 => {
                Finding::pass("all the memory is there")
            }
            None if bmc.host_off => Unread::host_off().into(),
            None => Unread::new("the BMC does not report the memory's size").into(),
            Some(_) => Finding::fail(
                "the memory's size is not as pinned",
                "look for an empty or disabled DIMM slot",
            ),
        };
        findings.push(
            Finding {
                observed: bmc.memory.map(|size| size.to_string()),
                ..finding
            }
            .subject("size")
            .expected(wanted),
        );
    }
    Ok(findings)
}

/// A summary is never proof of health, since it can say OK over a Critical part; but it can be the only sign of trouble.
fn summary(part: &Part) -> Option<Finding> {
    let remedy = "read the reason in the BMC's log or web page";
    let finding = match part.status.condition() {
        Condition::Critical => Finding::fail("the BMC reports a critical condition", remedy),
        Condition::Warning => {
            Finding::warn("the BMC reports a condition that needs attention", remedy)
        }
        _ => return None,
    };
    Some(about(part, finding.expected("OK").observed(&part.status)))
}

pub fn system(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    // The system and its chassis usually repeat each other.
    let worst = bmc
        .summaries
        .iter()
        .rev()
        .filter_map(summary)
        .max_by_key(|finding| finding.status);
    match worst {
        Some(finding) => one(finding.explained_by(check_ids::ANY_HEALTH)),
        None if bmc
            .summaries
            .iter()
            .any(|part| part.status.condition() == Condition::Ok) =>
        {
            one(Finding::pass("the BMC sums the machine up as healthy").observed("OK"))
        }
        None if bmc.host_off => Err(Unread::host_off()),
        None => Err(Unread::new("the BMC gives no health for the machine")),
    }
}

pub fn boards(target: &Target<'_>) -> Judged {
    let boards = &target.bmc()?.boards;
    let problems = boards
        .items
        .iter()
        .filter_map(summary)
        .chain(boards.gaps.iter().cloned().map(Finding::from));
    let images = target
        .bmc()?
        .firmware
        .items
        .iter()
        .filter(|image| image.running)
        .filter_map(|image| {
            let (name, status) = (format!("{} firmware", image.label()), image.status.clone()?);
            let part = Part {
                name,
                model: None,
                serial: None,
                status,
                path: image.path.clone(),
            };
            Some(
                summary(&part)
                    .filter(|_| part.status.condition() == Condition::Critical)?
                    .explained_by(check_ids::ANY_HEALTH),
            )
        });
    let problems = problems.chain(images);
    let pass = match boards
        .items
        .iter()
        .filter(|board| board.status.condition() == Condition::Ok)
        .count()
    {
        0 => Finding::skipped("no other board reports its health"),
        healthy => Finding::pass("every board that reports its health is OK")
            .observed(count(healthy, "board")),
    };
    or_pass(problems, pass)
}

//! NVMe drives, and paths to NVMe over a fabric.

use super::pins::equal;
use super::{Judged, Target, one, or_pass};
use crate::facts::host::nvme::{Controller, Health};
use crate::model::finding::Finding;
use crate::model::reading::{Reading, Unread};
use crate::model::text::count;

fn controllers<'a>(target: &Target<'a>, local: bool) -> Reading<Vec<&'a Controller>> {
    Ok(target
        .host()?
        .nvme
        .as_ref()?
        .iter()
        .filter(|controller| controller.local == local)
        .collect())
}

fn dead(controllers: &[&Controller], message: &str, remedy: &str) -> Vec<Finding> {
    let dead = controllers
        .iter()
        .filter(|controller| controller.state != "live");
    dead.map(|c| {
        Finding::fail(message, remedy)
            .subject(&c.name)
            .expected("live")
            .observed(&c.state)
    })
    .collect()
}

pub fn drives(target: &Target<'_>) -> Judged {
    let (drives, wanted) = (
        controllers(target, true)?,
        *target.baseline.host.nvme_drives,
    );
    let remedy = "reseat the drive; if it stays away, replace it";
    let number = match equal(wanted, drives.len(), "the number of NVMe drives", remedy) {
        _ if wanted.is_none() && !drives.is_empty() => {
            Finding::pass("every NVMe drive is live").observed(drives.len())
        }
        number => number,
    };
    let mut problems = dead(&drives, "an NVMe drive is not live", remedy);
    problems.extend(number.status.is_problem().then(|| number.clone()));
    or_pass(problems, number)
}

fn wear(log: &Health) -> Option<Finding> {
    let observed = if log.critical_warning != 0.0 {
        format!(
            "critical warning {}, at {}",
            log.critical_warning, log.temperature
        )
    } else if log.media_errors != 0.0 {
        format!("{} media errors", log.media_errors)
    } else if log.spare < log.spare_threshold {
        format!(
            "{} % spare, under its threshold of {} %",
            log.spare, log.spare_threshold
        )
    } else if log.percent_used >= 100.0 {
        format!("{} % of its life used", log.percent_used)
    } else {
        return None;
    };
    Some(
        Finding::fail("an NVMe drive is failing", "replace the drive")
            .subject(&log.name)
            .observed(observed),
    )
}

pub fn health(target: &Target<'_>) -> Judged {
    let drives = controllers(target, true)?;
    if drives.is_empty() {
        return one(Finding::skipped("the host has no NVMe drive"));
    }
    let logs = &target.host()?.nvme_health;
    let mut problems: Vec<Finding> = logs
        .items
        .iter()
        .filter_map(wear)
        .chain(logs.gaps.iter().cloned().map(Finding::from))
        .collect();
    if logs.gaps.is_empty() && logs.items.len() < drives.len() {
        problems.push(Unread::new("some drives gave no SMART log").into());
    }
    or_pass(
        problems,
        Finding::pass("every NVMe drive is healthy").observed(count(logs.items.len(), "drive")),
    )
}

pub fn paths(target: &Target<'_>) -> Judged {
    let (paths, wanted) = (
        controllers(target, false)?,
        *target.baseline.host.nvme_paths,
    );
    let remedy = "check the storage network's links, and run `nvme connect-all`";
    if paths.is_empty() {
        return one(match wanted {
            None => Finding::skipped("the host has no NVMe over a fabric"),
            wanted => equal(wanted, 0, "the number of paths", remedy),
        });
    }
    let mut by_subsystem: indexmap::IndexMap<Option<&str>, usize> = indexmap::IndexMap::new();
    paths
        .iter()
        .for_each(|path| *by_subsystem.entry(path.subsystem.as_deref()).or_default() += 1);
    let numbers = by_subsystem.into_iter().map(|(subsystem, found)| Finding {
        subject: subsystem.map(Into::into),
        ..equal(wanted, found, "the number of paths", remedy)
    });
    let problems = dead(&paths, "an NVMe path is not live", remedy)
        .into_iter()
        .chain(numbers.filter(|n| n.status.is_problem()));
    or_pass(
        problems,
        Finding::pass("every NVMe path is live").observed(count(paths.len(), "path")),
    )
}

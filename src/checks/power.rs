//! Power supplies and their redundancy.

use super::hardware::{about, expected, shortfall, trouble};
use super::{Judged, Target, one, or_pass};
use crate::facts::bmc::{Condition, Supply};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::text::count;
use crate::platform::Fitted;

fn fitted(target: &Target<'_>) -> Fitted {
    expected(*target.baseline.hardware.supplies, target.platform.supplies)
}

fn is_real(supply: &&Supply) -> bool {
    supply.is_fitted() && !supply.is_placeholder()
}

pub fn supplies(target: &Target<'_>) -> Judged {
    let (bmc, fitted) = (target.bmc()?, fitted(target));
    let supplies: Vec<&Supply> = bmc.supplies.items.iter().filter(is_real).collect();
    if let (Fitted::Never(why), true) = (fitted, supplies.is_empty()) {
        return one(Finding::skipped(why));
    }
    let unhealthy = supplies.iter().filter_map(|supply| {
        let finding = match supply.status() {
            Ok(status) => trouble(bmc, status, "power supply")?,
            Err(unread) => unread.into(),
        };
        let remedy = finding
            .observed
            .as_ref()
            .map(|_| "check its cord and its feed; then reseat or replace it".into());
        Some(about(
            &supply.part,
            Finding {
                remedy: remedy.or(finding.remedy),
                ..finding
            },
        ))
    });
    let missing = shortfall(
        supplies.len(),
        &bmc.supplies.gaps,
        fitted,
        "power supply",
        false,
    );
    or_pass(
        unhealthy.chain(missing),
        Finding::pass("every supply works").observed(supplies.len()),
    )
}

pub fn redundancy(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    if let Fitted::Never(why) = fitted(target) {
        return one(Finding::skipped(why));
    }
    let remedy = "restore the failed supply or feed before putting load on the machine";
    let degraded = bmc.redundancy.iter().filter(|group| {
        matches!(
            group.status.condition(),
            Condition::Warning | Condition::Critical
        )
    });
    let mut problems: Vec<Finding> = degraded
        .map(|group| {
            about(
                group,
                Finding::fail("the BMC reports redundancy lost", remedy)
                    .expected("OK")
                    .observed(&group.status),
            )
        })
        .collect();

    let states = bmc
        .supplies
        .whole()?
        .iter()
        .filter(is_real)
        .map(|supply| supply.status().map(|status| status.condition()));
    let states: Vec<Condition> = states.collect::<Result<_, _>>()?;
    let working = states
        .iter()
        .filter(|state| **state == Condition::Ok)
        .count();
    let pass = match target
        .baseline
        .hardware
        .supplies_needed
        .or(target.platform.supplies_needed)
    {
        Some(needed) => {
            let finding = match working > needed {
                true => Finding::pass("there is a supply to spare"),
                false if states.contains(&Condition::Unreported) => {
                    Finding::unknown("some supplies give no health", remedy)
                }
                false => Finding::fail("there is no supply to spare", remedy),
            };
            let finding = finding
                .expected(format!("more than {needed} working"))
                .observed(format!("{working} working"));
            problems.extend(finding.status.is_problem().then(|| finding.clone()));
            finding
        }
        None if bmc
            .redundancy
            .iter()
            .any(|group| group.status.condition() == Condition::Ok) =>
        {
            Finding::pass("the BMC reports its supplies redundant")
                .observed(count(working, "working supply"))
        }
        None => Finding::skipped(
            "the BMC reports no redundancy; pin `hardware.supplies_needed` to check it",
        ),
    };
    or_pass(
        problems
            .into_iter()
            .map(|finding| finding.explained_by(check_ids::HEALTH_SUPPLIES)),
        pass,
    )
}

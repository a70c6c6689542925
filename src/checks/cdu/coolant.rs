//! The temperatures and the pressure of a CDU's coolant, against the limits in the inventory.

use super::unit::{about_part, cooling_unit};
use crate::checks::judged::{Judged, skip, unread_members};
use crate::checks::target::Target;
use crate::facts::bmc::{CoolantLoop, CoolingUnit};
use crate::model::check_ids;
use crate::model::finding::{AppliedLimit, Finding};
use crate::model::reading::Unread;
use crate::model::units::{Celsius, Limit, Quantity};

const NO_LIMIT: &str = "the inventory sets no limit";

/// One of a loop's values, and the words for it.
struct LoopValue<Q> {
    /// What messages call it.
    what: &'static str,
    /// The name of its metric, which is also that of its limit under `facility`.
    key: &'static str,
    of_loop: fn(&CoolantLoop) -> Option<Q>,
    remedy: &'static str,
}

/// `cooling.supply`: the coolant leaves the CDU at a temperature within the site's limit.
pub fn supply(target: &Target<'_>) -> Judged {
    let value = LoopValue {
        what: "supply temperature",
        key: "coolant_supply",
        of_loop: |it| it.supply_temperature,
        remedy: "check the CDU's set point, and the flow and temperature of the building's water",
    };
    value.judge(target, target.device.facility.coolant_supply.as_ref())
}

/// `cooling.rise`: the rise from supply to return is within the site's limit.
pub fn rise(target: &Target<'_>) -> Judged {
    let loops = cooling_unit(target)?.loops_in_use();
    let reversed: Vec<Finding> = loops.filter_map(reversed_loop).collect();
    if !reversed.is_empty() {
        return Ok(reversed);
    }
    let value = LoopValue {
        what: "rise in temperature",
        key: "coolant_rise",
        of_loop: CoolantLoop::rise,
        remedy: "check that the flow suits the racks' load, and that their valves are open",
    };
    value.judge(target, target.device.facility.coolant_rise.as_ref())
}

/// Says so if a loop's coolant comes back colder than it left, by more than its sensors can err or
/// its set point can move. Such a rise would meet any upper bound.
fn reversed_loop(coolant_loop: &CoolantLoop) -> Option<Finding> {
    const LEAST_RISE: Celsius = Celsius(-3.0);
    let rise = coolant_loop.rise().filter(|rise| *rise < LEAST_RISE)?;
    let finding = Finding::unknown(
        "the coolant comes back colder than it left",
        "check that the supply and the return are not swapped, in the hoses or in the readings",
    );
    let finding = finding.observed(rise);
    Some(about_part(finding, &coolant_loop.name, &coolant_loop.path))
}

/// `cooling.pressure`: the difference between supply and return is within the site's limit.
pub fn pressure(target: &Target<'_>) -> Judged {
    let value = LoopValue {
        what: "pressure difference",
        key: "coolant_pressure",
        of_loop: CoolantLoop::pressure_difference,
        remedy: "look for a closed valve, a blocked filter or air in the loop",
    };
    value.judge(target, target.device.facility.coolant_pressure.as_ref())
}

impl<Q: Quantity> LoopValue<Q> {
    fn judge(&self, target: &Target<'_>, limit: Option<&Limit<Q>>) -> Judged {
        let Some(limit) = limit else {
            return skip(NO_LIMIT);
        };
        let what = self.what;
        let not_given = not_given(&format!("the coolant's {what}"), self.key);
        judge_each_loop(cooling_unit(target)?, not_given.into(), |coolant_loop| {
            let value = (self.of_loop)(coolant_loop)?;
            let finding = if limit.allows(value) {
                Finding::pass(format!("the coolant's {what} is within the site's limit"))
            } else {
                let message = format!("the coolant's {what} is outside the site's limit");
                Finding::fail(message, self.remedy).explained_by(check_ids::COOLING_FLOW)
            };
            let finding = finding.expected(limit).measured(self.key, value);
            Some(finding.held_to([AppliedLimit::absolute(limit, None)]))
        })
    }
}

/// `cooling.dew_point`: the supply is above the dew point, by the site's margin if it sets one.
pub fn dew_point(target: &Target<'_>) -> Judged {
    const REMEDY: &str = "raise the CDU's set point, or have the room's humidity lowered";
    let unit = cooling_unit(target)?;
    let limit = target.device.facility.dew_point_margin.as_ref();
    let air = unit.air.as_ref()?;
    let lacking = "both the supply temperature and the room's dew point or humidity";
    let otherwise = match limit {
        Some(_) => not_given(lacking, "dew_point_margin").into(),
        None => Finding::skipped(format!("{NO_LIMIT}, and the CDU does not give {lacking}")),
    };
    judge_each_loop(unit, otherwise, |coolant_loop| {
        let supply = coolant_loop.supply_temperature?;
        let dew_point = air.dew_point()?;
        let margin = air.margin_of(supply)?;
        let finding = if margin <= Celsius(0.0) {
            Finding::fail(
                "the coolant is not above the dew point, so water will condense",
                REMEDY,
            )
        } else if limit.is_none_or(|limit| limit.allows(margin)) {
            Finding::pass("the coolant is above the dew point")
        } else {
            let message = "the coolant's margin above the dew point is outside the site's limit";
            Finding::fail(message, REMEDY)
        };
        let finding = finding
            .expected(limit.map_or("> 0 C".into(), Limit::to_string))
            .measured("dew_point_margin", margin)
            .held_to(limit.map(|limit| AppliedLimit::absolute(limit, None)))
            .measured("dew_point", dew_point);
        Some(finding.observed(format!("{margin}: supply {supply}, dew point {dew_point}")))
    })
}

/// Judges each loop in use. `otherwise` is the finding for one that lacks the value, and for a CDU
/// that lists no loop.
fn judge_each_loop(
    unit: &CoolingUnit,
    otherwise: Finding,
    judge: impl Fn(&CoolantLoop) -> Option<Finding>,
) -> Judged {
    let mut findings = Vec::new();
    for coolant_loop in unit.loops_in_use() {
        let finding = judge(coolant_loop).unwrap_or_else(|| otherwise.clone());
        findings.push(about_part(finding, &coolant_loop.name, &coolant_loop.path));
    }
    findings.extend(unread_members(&unit.loops.gaps));
    if findings.is_empty() {
        findings.push(otherwise.explained_by(check_ids::COOLING_FLOW));
    }
    Ok(findings)
}

fn not_given(what: &str, key: &str) -> Unread {
    let remedy =
        format!("have its sensors checked; if it has none for this, remove `facility.{key}`");
    Unread::new(format!("the CDU does not give {what}")).remedy(remedy)
}

//! A CDU's pumps, and whether it could lose one.

use super::unit::{about_part, cooling_unit};
use crate::checks::judged::{Judged, findings_or, skip, unread_members};
use crate::checks::target::Target;
use crate::facts::bmc::{Alarm, Condition, Pump, PumpGroup, RedfishStatus};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::text::count;

const NO_PUMPS: &str = "the CDU lists no pump";

/// `cooling.pumps`: no pump has failed, and one is running. A pump on standby may stand still.
pub fn pumps(target: &Target<'_>) -> Judged {
    let unit = cooling_unit(target)?;
    if unit.pumps.is_known_empty() {
        return skip(NO_PUMPS);
    }
    let pumps: Vec<&Pump> = unit.fitted_pumps().collect();
    let mut problems: Vec<Finding> = pumps.iter().copied().filter_map(problem_with).collect();
    problems.extend(unread_members(&unit.pumps.gaps));

    let is_running = |pump: &&&Pump| pump.is_running() == Some(true);
    let running = pumps.iter().filter(is_running).count();
    if running == 0 && problems.is_empty() {
        let finding = Finding::fail("no pump is running", "have the CDU started");
        problems.push(finding.explained_by(check_ids::COOLING_FLOW));
    }
    let observed = format!("{}, {running} running", count(pumps.len(), "pump"));
    findings_or(
        problems,
        Finding::pass("no pump has failed").observed(observed),
    )
}

fn problem_with(pump: &Pump) -> Option<Finding> {
    const REMEDY: &str = "have the CDU's maker repair or replace the pump";
    let finding = match pump.status.alarm() {
        _ if pump.has_failed() => Finding::fail("a pump has failed", REMEDY),
        Some(Alarm::Warning | Alarm::Critical) => Finding::warn("a pump needs attention", REMEDY),
        Some(Alarm::Unrecognised) => Finding::unknown(
            "the CDU gives a pump a health that is not in the Redfish standard",
            "look the word up in the CDU's manual; if it means healthy, waive this",
        ),
        None if pump.status.condition() == Condition::Offline => Finding::warn(
            "a pump is disabled",
            "have it enabled, so that it can take over",
        ),
        None if pump.status.is_blank() && pump.is_running() != Some(true) => Finding::unknown(
            "a pump gives no status, and is not seen to run",
            "check it on the CDU's own panel, and waive this",
        ),
        None => return None,
    };
    let finding = finding.expected("OK").observed(&pump.status);
    Some(about_part(finding, &pump.name, &pump.path))
}

/// `cooling.redundancy`: the CDU would survive the loss of a pump.
pub fn redundancy(target: &Target<'_>) -> Judged {
    const ALL_PUMPS: &PumpGroup = &PumpGroup {
        members: Vec::new(),
        needed: None,
        status: None,
    };
    let unit = cooling_unit(target)?;
    let pumps = unit.pumps.whole()?;
    let mut groups: Vec<&PumpGroup> = unit.pump_groups.iter().collect();
    if groups.is_empty() {
        if pumps.is_empty() {
            return skip(NO_PUMPS);
        }
        groups.push(ALL_PUMPS);
    }
    let judge = |group| judge_group(group, pumps).evidence(&unit.path);
    Ok(groups.into_iter().map(judge).collect())
}

fn judge_group(group: &PumpGroup, all_pumps: &[Pump]) -> Finding {
    const REMEDY: &str = "have the missing pump fitted, enabled or repaired";
    const LOST: &str = "the CDU would not survive the loss of a pump";

    let is_member = |pump: &&Pump| group.members.is_empty() || group.members.contains(&pump.path);
    let members: Vec<&Pump> = all_pumps.iter().filter(is_member).collect();
    let usable = members.iter().filter(|pump| pump.is_usable()).count();
    let listed = members.len().max(group.members.len());
    let is_on_standby = |pump: &&Pump| pump.is_usable() && pump.is_running() == Some(false);
    let has_spare = match group.needed {
        Some(needed) => usable > needed.max(1),
        None => usable > 1 && members.iter().any(is_on_standby),
    };
    let needed = group.needed.unwrap_or(1);
    let is_short = usable < needed || (usable == needed && usable < listed);
    // Some makers count the spare among the pumps that are needed, so the group's own OK decides.
    let is_called_redundant =
        usable > 1 && group.status.as_ref().map(RedfishStatus::condition) == Some(Condition::Ok);

    let finding = match group.status.as_ref().and_then(RedfishStatus::alarm) {
        Some(Alarm::Critical) => Finding::fail(LOST, REMEDY),
        _ if is_short && listed > 0 => Finding::fail(LOST, REMEDY),
        Some(Alarm::Warning | Alarm::Unrecognised) => {
            Finding::warn("the CDU says that its pumps' redundancy is reduced", REMEDY)
        }
        None if has_spare || is_called_redundant => Finding::pass("the CDU has a pump to spare"),
        None if listed == 0 => Finding::skipped(NO_PUMPS),
        None if group.needed.is_some() => Finding::warn(
            "the CDU needs every pump that it has",
            "if the design calls for a spare pump, have one fitted",
        ),
        None => Finding::skipped("the CDU does not say how many pumps it needs"),
    };
    let mut observed = format!("{usable} of {} usable", count(listed, "pump"));
    if let Some(needed) = group.needed {
        observed += &format!(", {needed} needed");
    }
    let finding = finding.observed(observed);
    finding.explained_by(check_ids::COOLING_PUMPS)
}

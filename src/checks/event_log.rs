//! The checks of the BMC's hardware logs, and of the clock that stamps their entries.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::bmc_settings::remedy_for_clock;
use super::judged::{Judged, findings_or, one, skip};
use super::not_offered::unread_or_noted;
use super::target::Target;
use crate::facts::bmc::LogEntry;
use crate::model::check_ids;
use crate::model::edition::Edition;
use crate::model::finding::Finding;
use crate::model::text::{count, excerpt, list};

/// How far the BMC's clock may be from ours. This is wide enough for a BMC without NTP, and tight
/// enough to match a log entry with a test.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(5);

/// `health.event_log`: the hardware logs hold no warning or critical entry that is unacknowledged.
///
/// Such entries give one warning, never a failure. Healthy machines keep old Critical entries, with
/// clocks too wrong to date them, and whatever is wrong now shows in the other checks.
pub fn entries(target: &Target<'_>) -> Judged {
    let Some(log) = &target.bmc()?.log else {
        return skip("the BMC lists no hardware log");
    };
    let acknowledged_keys = target.run.acknowledged.get(&target.device.name);
    let (acknowledged, new): (Vec<&LogEntry>, Vec<&LogEntry>) = log
        .items
        .iter()
        .partition(|entry| acknowledged_keys.is_some_and(|keys| keys.contains(&entry.key())));

    let mut problems = Vec::new();
    if let Some(warning) = warn_of_entries(&new, target.run.edition) {
        problems.push(warning);
    }
    problems.extend(unread_or_noted(target, &log.gaps));

    let pass = Finding::pass("the event log holds nothing new")
        .observed(count(acknowledged.len(), "acknowledged entry"));
    findings_or(problems, pass)
}

/// Sums up log entries in one warning, which quotes the latest of the most serious.
fn warn_of_entries(entries: &[&LogEntry], edition: Edition) -> Option<Finding> {
    let example = entries
        .iter()
        .max_by_key(|entry| (entry.critical, &entry.created))?;
    let critical = entries.iter().filter(|entry| entry.critical).count();
    let warnings = entries.len() - critical;
    let quote = excerpt(&example.message);
    let mut summary = format!("{critical} critical, {warnings} warning");
    // An Xid's number comes late in its message, and the example shows only one of them.
    let xids: BTreeSet<u32> = entries
        .iter()
        .filter_map(|entry| xid_in(&entry.message))
        .collect();
    if edition >= Edition::SECOND && !xids.is_empty() {
        summary += &format!(", with Xid {}", excerpt(&list(&xids)));
    }
    summary += &format!(", such as: {quote}");

    let finding = Finding::warn(
        "the event log holds entries that nobody has acknowledged",
        "read them with `bringup facts DEVICE`; once they are explained, run \
         `bringup acknowledge DEVICE`",
    );
    Some(finding.observed(summary).evidence(&example.path))
}

/// The number after "Xid" in a log message, as in `[1][00] XID 62 badf5723`.
fn xid_in(message: &str) -> Option<u32> {
    let pieces = message.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut words = pieces.filter(|word| !word.is_empty());
    words.find(|word| word.eq_ignore_ascii_case("xid"))?;
    words.next()?.parse().ok()
}

/// `health.clock`: the BMC's clock is within five minutes of ours. A wrong clock only warns.
pub fn clock(target: &Target<'_>) -> Judged {
    let controller = target.bmc()?.manager.as_ref()?;
    let Some(time) = &controller.time else {
        return skip("the BMC does not report its time");
    };
    let message = "the BMC's clock is wrong, and so are the times in its log";
    let finding = if is_clock_right(controller.skew) {
        Finding::pass("the BMC's clock is right")
    } else if target.is_first_edition() || !target.run.knows_check(check_ids::BMC_NTP) {
        Finding::warn(message, "point the BMC at an NTP server")
    } else {
        Finding::warn(message, remedy_for_clock(target))
    };
    one(finding
        .expected("within 5 minutes of ours")
        .observed(time)
        .evidence(&controller.path))
}

/// Whether a BMC's clock is near enough to ours. `skew` is `None` if its time makes no sense.
pub fn is_clock_right(skew: Option<SignedDuration>) -> bool {
    skew.is_some_and(|skew| skew.abs() <= CLOCK_TOLERANCE)
}

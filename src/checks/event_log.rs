//! The BMC's hardware logs, and the clock that stamps them.

use jiff::SignedDuration;

use super::{Judged, Target, one, or_pass};
use crate::facts::bmc::LogEntry;
use crate::model::finding::Finding;
use crate::model::text::{count, excerpt};

/// Wide enough for a BMC without NTP, and tight enough to match a log entry with a test.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(5);

/// Healthy machines keep old Critical entries, with clocks too wrong to date them. What is wrong now
/// shows in the other checks, so history makes one warning.
pub fn entries(target: &Target<'_>) -> Judged {
    let Some(log) = &target.bmc()?.log else {
        return one(Finding::skipped(
            "the BMC has no hardware log that bringup knows",
        ));
    };
    let acknowledged = target.run.acknowledged.get(&target.device.name);
    let (old, new): (Vec<&LogEntry>, Vec<_>) = log
        .items
        .iter()
        .partition(|entry| acknowledged.is_some_and(|keys| keys.contains(&entry.key())));

    let warning = new.iter().max_by_key(|entry| (entry.critical, &entry.created)).map(|worst| {
        let critical = new.iter().filter(|entry| entry.critical).count();
        let remedy = "read them with `bringup facts DEVICE`; once explained, `bringup acknowledge DEVICE`";
        let tally = format!("{critical} critical, {} warning", new.len() - critical);
        let finding = Finding::warn("the event log holds entries that nobody has acknowledged", remedy);
        finding.observed(format!("{tally}, such as: {}", excerpt(&worst.message))).evidence(&worst.path)
    });
    let problems = warning
        .into_iter()
        .chain(log.gaps.iter().cloned().map(Finding::from));
    or_pass(
        problems,
        Finding::pass("the event log holds nothing new")
            .observed(count(old.len(), "acknowledged entry")),
    )
}

pub fn clock(target: &Target<'_>) -> Judged {
    let controller = target.bmc()?.controller.as_ref()?;
    let Some(time) = &controller.time else {
        return one(Finding::skipped("the BMC does not report its time"));
    };
    let finding = match controller.skew {
        Some(skew) if skew.abs() <= CLOCK_TOLERANCE => Finding::pass("the BMC's clock is right"),
        _ => Finding::warn(
            "the BMC's clock is wrong, and so are the times in its log",
            "point the BMC at an NTP server",
        ),
    };
    one(finding
        .expected("within 5 minutes of ours")
        .observed(time)
        .evidence(&controller.path))
}

//! Judges the error counters of network ports and NVLinks, as they stand and as they grow.

use super::judged::{Judged, findings_or, skip};
use super::target::Target;
use crate::config::baseline::Baseline;
use crate::facts::host::Probe;
use crate::facts::host::counters::{self, Counter, Counters};
use crate::model::finding::{Finding, Status};
use crate::model::units::Seconds;
use crate::platform::link_counters::{Growth, rule_for};

/// The probes of `network.counters`.
pub const PROBES: &[&Probe] = &[&counters::PORTS];

/// What to do about errors on a network port.
pub const PORT_REMEDY: &str = "clean or swap the port's optics and cable";

/// A rate is taken over at least this long, so that one error in a short test is not a high rate.
const HOUR: Seconds = Seconds(3600.0);

/// `network.counters`: no port has gone down often, or counted many errors, since boot.
pub fn since_boot(target: &Target<'_>) -> Judged {
    let counters = target.host()?.port_counters.as_ref()?;
    if counters.counts.is_empty() {
        return skip("the host has no port that counts errors");
    }
    let mut warnings = Vec::new();
    for (counter, count) in &counters.counts {
        if is_port_in_use(counter, counters, target.baseline)
            && let Some(warning) = judge_count(&counter.name, *count, PORT_REMEDY)
        {
            warnings.push(warning.subject(counter.to_string()).at(counter.part()));
        }
    }
    findings_or(warnings, Finding::pass("no port has counted many errors"))
}

/// Whether a counter belongs to a port that the baseline's map uses, or to a member of one of its
/// bonds. With no map, every port is taken to be in use.
pub fn is_port_in_use(counter: &Counter, counters: &Counters, baseline: &Baseline) -> bool {
    let network = &baseline.network;
    if network.ports.is_empty() {
        return true;
    }
    let own_names = counters.names_of(&counter.link);
    // A baseline may call an adapter's first port either `mlx5_0` or `mlx5_0:1`.
    let is_own_name = |name: &str| own_names.contains(&name.trim_end_matches(":1"));
    let is_mapped = network.used().any(|(name, ..)| is_own_name(name));
    let mut bond_members = network.bonds.values().flatten();
    is_mapped || bond_members.any(|name| is_own_name(name))
}

/// Turns a finding about a port that is not in use into a warning.
pub fn on_unused_port(mut finding: Finding) -> Finding {
    finding.status = Status::Warn;
    finding.message += ", on a port that the baseline does not use";
    finding
}

/// A warning if the counter called `name` is full or high, whether or not it is growing.
pub fn judge_count(name: &str, count: u64, remedy: &str) -> Option<Finding> {
    let rule = rule_for(name);
    if rule.ceiling == Some(count) {
        return Some(Finding::warn(
            "a counter is full, and cannot show more",
            "clear it with `perfquery -R`, and see whether it grows again",
        ));
    }
    let limit = rule.high_above.filter(|limit| count > *limit)?;
    let remedy = format!("clear the counter or reboot; if it grows again, {remedy}");
    let warning = Finding::warn("an error counter is already high", remedy);
    Some(warning.expected(format!("<= {limit}")).observed(count))
}

/// Two readings of one counter, from the same boot.
pub struct CounterChange<'a> {
    /// The counter's name, such as `symbol_error`.
    pub name: &'a str,
    pub before: u64,
    pub now: u64,
    /// The time between the readings, if it is known.
    pub elapsed: Option<Seconds>,
}

impl CounterChange<'_> {
    /// The finding for the change. There is none if the counter stood still, or may grow that much.
    pub fn judge(&self, remedy: &str) -> Option<Finding> {
        let Self { before, now, .. } = *self;
        let finding = match now.checked_sub(before) {
            Some(0) => return None,
            Some(rise) => self.judge_rise(rise, remedy)?,
            None => Finding::unknown(
                "an error counter went backwards, so its growth is not known",
                "find what cleared it or reset the device, and test again",
            ),
        };
        Some(finding.observed(format!("{before}, then {now}")))
    }

    fn judge_rise(&self, rise: u64, remedy: &str) -> Option<Finding> {
        let rule = rule_for(self.name);
        let hours = (self.elapsed.unwrap_or(HOUR).0 / HOUR.0).max(1.0);
        let exceeds = |per_hour: u64| rise as f64 > per_hour as f64 * hours;
        // A counter that has filled up may have missed any number of errors.
        let has_filled = rule.ceiling == Some(self.now);
        match rule.growth {
            Growth::Forbidden => Some(Finding::fail("an error counter grew", remedy)),
            Growth::PerHour(limit) if exceeds(limit) || has_filled => Some(Finding::fail(
                format!("an error counter grew by more than {limit} an hour, or filled up"),
                remedy,
            )),
            Growth::PerHour(limit) => Some(Finding::warn(
                format!("an error counter grew, by no more than {limit} an hour"),
                format!("if it goes on growing, {remedy}"),
            )),
            Growth::Congestion(limit) if exceeds(limit) => Some(Finding::warn(
                "the port often had to slow down for congestion",
                "check PFC and ECN on the port and its switch",
            )),
            Growth::Congestion(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_judged_by_the_kind_of_counter_and_its_rate() {
        for (name, before, now, minutes, expected) in [
            ("symbol_error", 0, 0, 240, None),
            ("symbol_error", 0, 1, 1, Some(Status::Warn)),
            ("symbol_error", 0, 121, 1, Some(Status::Fail)),
            ("symbol_error", 0, 480, 240, Some(Status::Warn)),
            ("symbol_error", 0, 481, 240, Some(Status::Fail)),
            ("symbol_error", 65534, 65535, 240, Some(Status::Fail)),
            ("symbol_error", 9, 2, 240, Some(Status::Unknown)),
            ("link_downed", 1, 2, 1440, Some(Status::Fail)),
            ("local_link_integrity_errors", 0, 1, 240, Some(Status::Fail)),
            ("rnr_nak_retry_err", 0, 1, 240, Some(Status::Fail)),
            ("carrier_changes", 2, 4, 240, Some(Status::Fail)),
            ("rx_crc_errors", 0, 9000, 240, Some(Status::Fail)),
            ("roce_slow_restart", 0, 9000, 60, None),
            ("CRC Errors", 0, 3, 240, Some(Status::Warn)),
            ("Recovery Errors", 0, 1, 240, Some(Status::Fail)),
        ] {
            let change = CounterChange {
                name,
                before,
                now,
                elapsed: Some(Seconds(60.0 * f64::from(minutes))),
            };
            let status = change.judge("").map(|finding| finding.status);
            assert_eq!(status, expected, "{name}: {before}, then {now}");
        }
    }
}

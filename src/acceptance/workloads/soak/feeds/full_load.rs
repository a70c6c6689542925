//! Finds the times at which every node of a rack was under load at once.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::super::history::SoakHistory;
use super::super::settings::{DURATION, WORK};
use crate::acceptance::node::Node;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::trial::Attempt;

/// The stretches of time for which a whole rack was under load.
pub struct FullLoad(Vec<Range<Timestamp>>);

/// Why a rack was never seen under its full load.
pub struct PartialLoad {
    /// The check that kept a node from its load, if one did.
    pub cause: Option<CheckId>,
}

impl FullLoad {
    /// `findings` are the nodes' own, and `absence` gives the check for which a node got no load.
    pub fn of(
        nodes: &[&Node],
        record: &StageRecord,
        findings: &StageFindings,
        absence: impl Fn(&Node) -> Option<CheckId>,
    ) -> Result<Self, PartialLoad> {
        let is_kept = |node: &Node| {
            record
                .attempts_on(&node.name)
                .any(|it| it.from_run.is_some())
        };
        // A rerun keeps a rack's attempts only if its feeds had their result. The nodes that are
        // soaked again were then under load beside those that it keeps.
        let has_kept_nodes = nodes.iter().any(|node| is_kept(node));
        let mut together = vec![Timestamp::MIN..Timestamp::MAX];
        for node in nodes.iter().filter(|it| !has_kept_nodes || is_kept(it)) {
            let own = findings.own.iter().filter(|(name, _)| *name == node.name);
            let own: Vec<&Finding> = own.map(|(_, finding)| finding.as_ref()).collect();
            let Some(soaked) = own.iter().find_map(|finding| finding.soaked) else {
                let cause = absence(node);
                return Err(PartialLoad { cause });
            };
            if let Some(shortfall) = own.iter().find(|finding| cut_load_short(finding)) {
                let cause = shortfall.cause.or(Some(shortfall.check));
                return Err(PartialLoad { cause });
            }
            together = overlap(&together, &loaded_times(node, soaked.seconds, record));
        }
        if together.is_empty() {
            return Err(PartialLoad { cause: None });
        }
        Ok(Self(together))
    }

    pub fn includes(&self, time: Timestamp) -> bool {
        self.0.iter().any(|stretch| stretch.contains(&time))
    }
}

/// Whether a node's finding means that it may not have drawn its full power.
fn cut_load_short(finding: &Finding) -> bool {
    let is_of_load = finding.check == DURATION || finding.check == WORK;
    // A GPU that is slowed for heat fails its rate of work too, and still draws all that it can.
    let is_only_slow = finding.check == WORK && finding.main_value().is_some();
    is_of_load && !is_only_slow && finding.status > Status::Warn
}

/// When a node was under load, which it was for `seconds` in all.
fn loaded_times(node: &Node, seconds: u32, record: &StageRecord) -> Vec<Range<Timestamp>> {
    let time_of = |attempt: &Attempt, seconds: f64| {
        let length = SignedDuration::from_secs(seconds as i64);
        let end = attempt.started.checked_add(length);
        attempt.started..end.unwrap_or(attempt.started)
    };
    let attempts: Vec<&Attempt> = record.attempts_on(&node.name).collect();
    // This saves reading a day's samples again.
    if let [only] = attempts[..] {
        return vec![time_of(only, seconds.into())];
    }
    let times = SoakHistory::read(node, &attempts, record, |history| {
        let stretches = history.stretches.iter();
        Vec::from_iter(stretches.map(|it| time_of(it.attempt, it.observed)))
    });
    times.unwrap_or_default()
}

fn overlap(some: &[Range<Timestamp>], others: &[Range<Timestamp>]) -> Vec<Range<Timestamp>> {
    let mut shared = Vec::new();
    for one in some {
        for other in others {
            shared.push(one.start.max(other.start)..one.end.min(other.end));
        }
    }
    shared.retain(|stretch| !stretch.is_empty());
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_took_turns_were_never_loaded_together() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let resumed = [at(0)..at(10), at(50)..at(90)];
        assert_eq!(overlap(&resumed, &[at(10)..at(50)]), []);
        let both = overlap(&resumed, &[at(5)..at(60)]);
        assert_eq!(both, [at(5)..at(10), at(50)..at(60)]);
    }
}

//! What a device needs next, going by its runs.

use serde::{Deserialize, Serialize};

use crate::history::blocker::{Blocker, Retest};
use crate::history::handover::Handover;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::name::Role;

/// The checks which say that a device could not be read.
const UNREAD_CHECKS: &[CheckId] = &[
    check_ids::REACH_BMC,
    check_ids::REACH_SSH,
    check_ids::REACH_POWER,
];

/// One thing to do. The variants are in the order in which a rack must do them.
///
/// `trust accept` is not among them. It does not ask, and the next run would send the password to
/// whoever showed the new key, so it is left to the reader of the finding's remedy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    /// Look at the list of runs, which says what is wrong with one that cannot be read.
    ListRuns,
    /// Follow the acceptance run with this id.
    Attach(String),
    /// Wait for a run that only reads, and ask again.
    Wait,
    /// Follow a change in the journal.
    WatchChange,
    /// Give an interrupted change's command again.
    ContinueChange(String),
    PowerOn,
    /// Give the BMC the NTP and syslog servers that a run found it to lack.
    ApplyBmcSettings,
    /// A preflight of these targets together.
    PreflightOf(String),
    Preflight,
    /// Finish the acceptance run with this id.
    Resume(String),
    /// Repeat what did not pass in the acceptance run with this id.
    Rerun(String),
    /// A new run of a playbook whose earlier run can no longer be repeated.
    AcceptAgain {
        targets: String,
        playbook: String,
    },
    /// A run of the site's playbook on the rack.
    Accept,
    /// List the rack's checklist. Only a person can answer it, so no command does that as printed.
    Attest,
    /// Sign the run with this id.
    Sign(String),
}

impl Step {
    /// What a device's runs leave to do. None if it is ready and needs no acceptance run.
    pub(super) fn after_runs(handover: &Handover<'_>) -> Option<Self> {
        let blockers = handover.blockers.iter();
        let retests = blockers.filter_map(|blocker| Self::retest_of(blocker, handover));
        // A rerun begins with a preflight of its own, so a lack of one need not come first.
        if let Some(step) = Self::most_urgent(retests) {
            return Some(step);
        }
        let mut blockers = handover.blockers.iter();
        if blockers.any(|blocker| blocker.retest == Retest::Preflight) {
            return Some(Self::Preflight);
        }
        if handover.progress.accepted_by.is_some() || handover.device.role != Role::Compute {
            let awaits_a_person = handover.blockers.iter().any(Blocker::is_of_checklist);
            return awaits_a_person.then_some(Self::Attest);
        }
        let to_repeat = handover.progress.run_to_repeat.clone();
        Some(to_repeat.map_or(Self::Accept, Self::Rerun))
    }

    /// The retest of a blocker that a run found.
    fn retest_of(blocker: &Blocker, handover: &Handover<'_>) -> Option<Self> {
        blocker.run.as_ref()?;
        // A test is not repeated before a preflight has reached the device again. Only a preflight
        // saves a refused key where `trust accept` finds it.
        let was_unread = blocker
            .check
            .is_some_and(|check| UNREAD_CHECKS.contains(&check));
        let is_latest_word = blocker.run >= handover.run;
        Some(match &blocker.retest {
            // The checklist holds up no run, and so comes after them all.
            Retest::Attest(_) => return None,
            Retest::Preflight => Self::Preflight,
            Retest::PreflightOf(targets) => Self::PreflightOf(targets.clone()),
            Retest::Resume(run) => Self::Resume(run.clone()),
            _ if was_unread && is_latest_word => Self::Preflight,
            Retest::Rerun(run) => Self::Rerun(run.clone()),
            Retest::Accept { targets, playbook } => Self::AcceptAgain {
                targets: targets.clone(),
                playbook: playbook.clone(),
            },
        })
    }

    /// The one to do first. Of two steps of a kind, it is the one for the later run.
    pub(super) fn most_urgent(steps: impl IntoIterator<Item = Self>) -> Option<Self> {
        steps.into_iter().reduce(|chosen, other| {
            if std::mem::discriminant(&chosen) == std::mem::discriminant(&other) {
                chosen.max(other)
            } else {
                chosen.min(other)
            }
        })
    }

    /// Whether it can succeed only while the device's host is on.
    pub(super) fn needs_the_host(&self) -> bool {
        matches!(
            self,
            Self::PreflightOf(_)
                | Self::Preflight
                | Self::Resume(_)
                | Self::Rerun(_)
                | Self::AcceptAgain { .. }
                | Self::Accept
        )
    }
}

//! Chooses the command that repeats what a run tested, given today's inventory.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::config::device::Device;
use crate::history::blocker::Retest;
use crate::history::rerun::{has_same_machines, has_same_slots};
use crate::model::name::Name;
use crate::run::Run;

/// A retest of more racks than this names `all`.
const MOST_NAMED_RACKS: usize = 3;

/// The devices of today's inventory, by name.
pub(super) type DevicesByName<'a> = HashMap<&'a Name, &'a Device>;

/// How the tests of an acceptance run can be repeated.
pub(super) enum Repetition<'a> {
    /// By resuming or rerunning it.
    OfRun(Retest),
    /// Only by a new run of its playbook, because a machine has left the inventory or has moved, or
    /// has been swapped out of a run that did not finish.
    Afresh { playbook: &'a str },
}

impl<'a> Repetition<'a> {
    /// None unless `run` is an acceptance run.
    pub fn of(run: &'a Run, inventory: &DevicesByName<'_>) -> Option<Self> {
        let label = &run.acceptance.as_ref()?.playbook.source.label;
        let look_up = |then: &Device| inventory.get(&then.name).copied();
        let present: Option<Vec<&Device>> = run.devices.iter().map(look_up).collect();
        Some(match present {
            Some(present) if run.finished.is_some() && has_same_slots(run, &present) => {
                Self::OfRun(Retest::Rerun(run.id.clone()))
            }
            Some(present) if has_same_machines(run, &present) => {
                Self::OfRun(Retest::Resume(run.id.clone()))
            }
            _ => Self::Afresh {
                playbook: label.trim_start_matches("built-in "),
            },
        })
    }

    /// The retest of a problem that takes the nodes of these racks to show.
    pub fn retest<'r>(&self, racks: impl IntoIterator<Item = &'r Name>) -> Retest {
        match self {
            Self::OfRun(retest) => retest.clone(),
            Self::Afresh { playbook } => Retest::Accept {
                targets: as_targets(racks),
                playbook: (*playbook).to_owned(),
            },
        }
    }
}

/// A preflight of these racks together.
pub(super) fn preflight_of<'r>(racks: impl IntoIterator<Item = &'r Name>) -> Retest {
    Retest::PreflightOf(as_targets(racks))
}

fn as_targets<'r>(racks: impl IntoIterator<Item = &'r Name>) -> String {
    let names: IndexSet<&str> = racks.into_iter().map(Name::as_str).collect();
    if names.len() > MOST_NAMED_RACKS {
        return "all".into();
    }
    Vec::from_iter(names).join(" ")
}

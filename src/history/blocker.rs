//! One reason why a device is not ready, with the command that tests it again.

use serde::Serialize;

use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Status;
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::power::PowerState;
use crate::model::shell::quote;

/// Something that stands against a device. It is also an item of `blockers` in the JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocker {
    /// `fail` or `unknown`.
    pub status: Status,
    /// The run that found it. None if what is wrong is that a run is missing.
    pub run: Option<String>,
    pub stage: Option<String>,
    pub check: Option<CheckId>,
    /// The device of the same rack that has the fault, if that is not the blocked device itself.
    pub neighbour: Option<Name>,
    pub subject: Option<String>,
    /// What to touch, on the device that has the fault. It is empty if a run is missing.
    pub locations: Vec<Location>,
    pub expected: Option<String>,
    pub observed: Option<String>,
    pub message: String,
    pub remedy: Option<String>,
    /// Whether it is a leak detector's failure, in a preflight or under load.
    #[serde(skip)]
    pub is_leak: bool,
    /// Whether it was found on a machine that has since been swapped out of the slot.
    #[serde(skip)]
    pub is_of_earlier_machine: bool,
    #[serde(skip)]
    pub retest: Retest,
}

/// The command whose pass clears a [`Blocker`].
#[derive(Clone, Debug, PartialEq)]
pub enum Retest {
    /// A whole preflight of the device with the fault.
    Preflight,
    /// A whole preflight of these targets together.
    PreflightOf(String),
    /// Finishing the acceptance run with this id.
    Resume(String),
    /// Repeating the acceptance run with this id.
    Rerun(String),
    /// A new acceptance run, where the earlier one can no longer be resumed or repeated.
    Accept { targets: String, playbook: String },
    /// A person's answer to an item of this rack's checklist.
    Attest(Name),
}

/// The command for a whole preflight of a device, or of a folded list of devices.
pub(super) fn preflight_command(devices: &str) -> String {
    format!("bringup preflight {}", quote(devices))
}

impl Blocker {
    /// The lack of a whole preflight, for the reason in `message`.
    pub(super) fn needs_preflight(message: String) -> Self {
        Self {
            status: Status::Unknown,
            run: None,
            stage: None,
            check: None,
            neighbour: None,
            subject: None,
            locations: Vec::new(),
            expected: None,
            observed: None,
            message,
            remedy: None,
            is_leak: false,
            is_of_earlier_machine: false,
            retest: Retest::Preflight,
        }
    }

    /// What it means for the machine that is in the slot now, which has none of the parts that it
    /// names, but still owes its test. None unless it is of an earlier machine.
    pub(super) fn for_new_machine(&self) -> Option<Self> {
        let message = "the machine has been replaced, and the new one has yet to be tested";
        self.is_of_earlier_machine.then(|| Self {
            run: self.run.clone(),
            check: Some(check_ids::IDENTITY_REPLACED),
            neighbour: self.neighbour.clone(),
            retest: self.retest.clone(),
            ..Self::needs_preflight(message.into())
        })
    }

    /// Whether it is an item of the rack's checklist, which no run settles.
    pub fn is_of_checklist(&self) -> bool {
        matches!(self.retest, Retest::Attest(_))
    }

    /// Whether it says that the device's host was switched off.
    pub(super) fn shows_host_off(&self) -> bool {
        self.check == Some(check_ids::REACH_POWER)
            && self.observed.as_deref() == Some(PowerState::Off.as_str())
    }

    /// The command to run once the fault is repaired. `blocked` names the devices that it blocks.
    pub fn retest_command(&self, blocked: &str) -> String {
        let faulty = self.neighbour.as_ref().map_or(blocked, Name::as_str);
        match &self.retest {
            Retest::Preflight => preflight_command(faulty),
            Retest::PreflightOf(targets) => format!("bringup preflight {targets}"),
            Retest::Resume(run) => format!("bringup runs resume {run}"),
            Retest::Rerun(run) => format!("bringup runs rerun {run}"),
            Retest::Attest(rack) => format!("bringup attest {rack}"),
            Retest::Accept { targets, playbook } => {
                format!("bringup accept {targets} --playbook {}", quote(playbook))
            }
        }
    }
}

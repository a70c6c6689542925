//! The notes that a plan shows under a device's steps.

use serde::{Serialize, Serializer};

/// Something that the user should know before confirming a change to one device.
///
/// Code decides by the kind, and never by the text. In JSON a note is its text alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlanNote {
    pub kind: PlanNoteKind,
    pub text: String,
}

/// What a [`PlanNote`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PlanNoteKind {
    /// A serial is missing, so a guard could not tell whether this is the right machine.
    IdentityNotChecked,
    /// The host gives no serial, so SSH and the BMC may lead to different machines.
    HostIdentityNotChecked,
    /// The BMC does not show whether it is running a firmware update.
    UpdatesNotChecked,
    /// A device that depends on this one could not be asked, or is not in the inventory.
    NeighboursNotChecked,
    /// No leak detector was found on a kind of machine that may have some.
    LeaksNotChecked,
    /// A CDU of the rack has no way to show its leaks, or its flow.
    CoolingNotChecked,
    /// The host could not be asked whether it is running work.
    WorkNotChecked,
    /// A guard would have refused the write, and the user has overridden the guard.
    GuardOverridden,
    /// Any other fact about the plan.
    Information,
}

impl PlanNote {
    /// A note of the given kind.
    pub fn new(kind: PlanNoteKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
        }
    }

    /// The note for a refusal, with the reason `why`, that `power off --force` overrides.
    pub fn forced_past(why: &str) -> Self {
        Self::new(
            PlanNoteKind::GuardOverridden,
            format!("{why}; going ahead because of --force"),
        )
    }
}

impl Serialize for PlanNote {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

//! The guards that look at the rest of a rack.
//!
//! A power shelf is not switched while a tray that it feeds may be on. A switch tray is not taken
//! down while a host on its NVLink fabric is running work, and its plan names the hosts that could
//! not say. In each function here, `role` is the role of the device that is about to be switched.

use indexmap::{IndexMap, IndexSet};

use super::device_plan::DevicePlan;
use super::guards::{check_identity, work_on_host};
use super::note::{PlanNote, PlanNoteKind};
use super::outcome::ChangeOutcome;
use super::request::ChangeRequest;
use super::snapshot::DeviceSnapshot;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::range::fold;

/// Whether a device is relying on the shelf or the switch tray that is about to be switched.
#[derive(Clone, Debug, PartialEq)]
pub enum Reliance {
    /// It is off, or is running no work.
    None,
    /// It is running work or, for a shelf, is not seen to be off.
    Relies,
    /// Its host cannot say whether it is running work, for this reason.
    Unknown(String),
}

/// The answers of all the devices that depend on a rack's shelves, or on its switch trays.
#[derive(Clone)]
pub struct NeighbourSurvey {
    pub role: Role,
    pub answers: Vec<(Name, Reliance)>,
}

/// Whether this request must look at the rest of a rack before it takes down a device of `role`.
pub fn are_asked(request: &ChangeRequest<'_>, role: Role) -> bool {
    match role {
        Role::PowerShelf => request.intent.switches_power(),
        Role::NvlinkSwitch => request.asks_hosts(),
        Role::Compute | Role::Pdu | Role::Cdu => false,
    }
}

/// The devices of `rack` that must be looked at before this request takes down one of `role`.
pub fn dependants<'a>(
    request: &'a ChangeRequest<'a>,
    rack: &'a Name,
    role: Role,
) -> impl Iterator<Item = &'a Device> {
    let depends = move |other: &Device| match role {
        Role::PowerShelf => other.role.has_host(),
        Role::NvlinkSwitch => other.role == Role::Compute,
        Role::Compute | Role::Pdu | Role::Cdu => false,
    };
    let devices = request.run.devices.iter();
    devices.filter(move |other| are_asked(request, role) && other.rack == *rack && depends(other))
}

/// Whether the host in `snapshot` relies on its rack's switch trays, by what it says over SSH.
pub fn reliance_on_switches(snapshot: &DeviceSnapshot<'_>) -> Reliance {
    match work_on_host(snapshot) {
        Ok(None) => Reliance::None,
        Ok(Some(_)) => Reliance::Relies,
        Err(unread) => Reliance::Unknown(unread.why),
    }
}

/// Whether the tray in `snapshot` is seen to be off. Another machine at its address proves nothing.
pub fn is_off(snapshot: &DeviceSnapshot<'_>) -> bool {
    let is_right_machine = check_identity(snapshot, None).is_ok();
    snapshot.is_off() == Ok(true) && is_right_machine
}

impl NeighbourSurvey {
    /// Refuses a device that is being planned, or else puts in its plan what could not be told.
    ///
    /// A write that is already out is followed to its end in any case. The steps after it are
    /// checked when their turn comes.
    pub fn apply_to(&self, device: &mut DevicePlan, request: &ChangeRequest<'_>) {
        if let Some(refusal) = self.refusal() {
            if self.role == Role::NvlinkSwitch && request.overrides.even_if_busy {
                let text = format!("{}; that work will be lost", refusal.reason());
                let note = PlanNote::new(PlanNoteKind::GuardOverridden, text);
                device.notes.insert(note);
            } else if device.sent.is_none() {
                device.outcome = refusal;
                return;
            }
        }

        let mut doubts = Vec::new();
        if self.answers.is_empty() {
            doubts.push(
                "the inventory lists no tray in its rack that depends on it, so bringup cannot \
                 tell what goes down with it"
                    .to_owned(),
            );
        }
        for (why, names) in self.unchecked_by_reason(&IndexSet::new()) {
            doubts.push(format!(
                "its NVLink fabric may carry work: {}",
                unchecked(&names, why)
            ));
            device
                .unchecked_neighbours
                .extend(names.into_iter().cloned());
        }
        for text in doubts {
            let note = PlanNote::new(PlanNoteKind::NeighboursNotChecked, text);
            device.notes.insert(note);
        }
    }

    /// Just before a write: refuses it if a neighbour relies on the device, or cannot say and is
    /// not among those that the plan named.
    pub fn check_before_write(&self, device: &DevicePlan) -> Result<(), ChangeOutcome> {
        if let Some(refusal) = self.refusal() {
            return Err(refusal);
        }
        match self
            .unchecked_by_reason(&device.unchecked_neighbours)
            .first()
        {
            Some((why, names)) => Err(ChangeOutcome::refused(
                format!(
                    "its NVLink fabric may carry work, which the plan did not say: {}",
                    unchecked(names, why)
                ),
                "run the command again",
            )),
            None => Ok(()),
        }
    }

    /// The refusal for the dependants that rely on the device. None if there are none.
    fn refusal(&self) -> Option<ChangeOutcome> {
        let answers = self.answers.iter();
        let relying = answers.filter(|(_, reliance)| *reliance == Reliance::Relies);
        let names = fold(relying.map(|(name, _)| name));
        if names.is_empty() {
            return None;
        }
        Some(match self.role {
            Role::PowerShelf | Role::Pdu | Role::Cdu => ChangeOutcome::refused(
                format!("it feeds trays that are not seen to be off: {names}"),
                "power those off first",
            ),
            Role::NvlinkSwitch | Role::Compute => ChangeOutcome::refused(
                format!("its NVLink fabric carries work on {names}"),
                "drain the rack, and run again, or add --even-if-busy",
            ),
        })
    }

    /// The hosts that cannot say whether they are running work, other than the `excused` ones.
    fn unchecked_by_reason(&self, excused: &IndexSet<Name>) -> IndexMap<&str, Vec<&Name>> {
        let mut by_reason: IndexMap<&str, Vec<&Name>> = IndexMap::new();
        for (name, reliance) in &self.answers {
            if let Reliance::Unknown(why) = reliance
                && !excused.contains(name)
            {
                by_reason.entry(why).or_default().push(name);
            }
        }
        by_reason
    }
}

fn unchecked(names: &[&Name], why: &str) -> String {
    let verb = if names.len() == 1 { "is" } else { "are" };
    format!(
        "{} {verb} not checked for GPU work, because {why}",
        fold(names)
    )
}

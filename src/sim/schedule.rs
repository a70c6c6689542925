//! The events that a machine is waiting for, such as the end of a boot.
//!
//! They are kept among its values, so that a later command finds what an earlier one began.
//! `life.rs` makes them happen.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::values::Values;

/// The path of how far a boot from the network has come. It is empty when there is none, then
/// `firmware` until the node has its boot script, then that script, and at last the URL path of
/// the node's own files.
pub const NETBOOT: &str = "life.netboot";

const PENDING: &str = "life.due";

/// Something that happens a short while after the write that causes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineEvent {
    /// The OS has shut down.
    Off,
    /// The OS is up. A cold boot began with the power off.
    Booted { is_cold: bool },
    /// The BMC stops answering, once its answer to the reset has left. `is_ac` marks an AC cycle.
    BmcGone { is_ac: bool },
    /// The BMC answers again.
    BmcBack { is_ac: bool },
    /// A package has been written. `job` is the path below `life` that tells how the flash goes.
    Flashed { job: String, package: String },
}

/// An event with the time at which it is due.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingEvent {
    pub at: Timestamp,
    #[serde(rename = "what")]
    pub event: MachineEvent,
}

impl MachineEvent {
    fn delay(&self) -> Duration {
        Duration::from_millis(match self {
            Self::BmcGone { .. } => 30,
            Self::Off => 60,
            Self::Booted { .. } => 150,
            Self::BmcBack { .. } | Self::Flashed { .. } => 400,
        })
    }
}

impl Values {
    /// Makes the event happen after its delay.
    pub fn schedule(&mut self, event: MachineEvent) {
        let at = Timestamp::now() + event.delay();
        self.push(PENDING, json!(PendingEvent { at, event }));
    }

    /// The event that is due first.
    pub fn next_event(&self) -> Option<PendingEvent> {
        self.pending_events()
            .into_iter()
            .min_by_key(|pending| pending.at)
    }

    /// Removes the pending events for which `is_cancelled` holds.
    pub fn cancel_events(&mut self, is_cancelled: impl Fn(&PendingEvent) -> bool) {
        let mut events = self.pending_events();
        events.retain(|pending| !is_cancelled(pending));
        self.set(PENDING, json!(events));
    }

    fn pending_events(&self) -> Vec<PendingEvent> {
        Vec::deserialize(self.get(PENDING)).unwrap_or_default()
    }

    /// Whether a package is being written.
    pub fn is_flashing(&self) -> bool {
        let events = self.pending_events();
        events
            .iter()
            .any(|pending| matches!(pending.event, MachineEvent::Flashed { .. }))
    }

    /// Starts a boot. A cold one begins with the power off.
    pub fn boot(&mut self, is_cold: bool) {
        self.set("power", if is_cold { "PoweringOn" } else { "On" });
        self.set("life.booting", true);
        self.set(NETBOOT, "");
        self.schedule(MachineEvent::Booted { is_cold });
    }

    /// Switches the host off at once, which ends any boot or shutdown.
    pub fn cut_power(&mut self) {
        self.cancel_events(|pending| {
            matches!(
                pending.event,
                MachineEvent::Off | MachineEvent::Booted { .. }
            )
        });
        self.set("power", "Off");
        self.set(NETBOOT, "");
        self.set("life.booting", false);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_event_is_read_back(at in any_time(), text in any_text(), flag: bool) {
            let events = [
                MachineEvent::Off,
                MachineEvent::Booted { is_cold: flag },
                MachineEvent::BmcGone { is_ac: flag },
                MachineEvent::BmcBack { is_ac: flag },
                MachineEvent::Flashed { job: text.clone(), package: text },
            ];
            for event in events {
                assert_round_trip(&PendingEvent { at, event });
            }
        }
    }
}

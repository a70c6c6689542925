//! All the machines of one simulator, for the tests and faults that span several of them.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use serde_json::Value;
use tokio::sync::watch;

use super::state::{MachineState, locked};
use super::values::Values;

/// With more machines than this, their Redfish trees are not kept between visits.
const LARGE_FLEET: usize = 256;

/// The machines of one simulator.
#[derive(Default)]
pub struct SimulatedFleet {
    machines: Mutex<Vec<Weak<MachineState>>>,
    /// Where a machine that boots from the network goes, once that is known.
    pub boot_server: watch::Sender<Option<SocketAddr>>,
}

impl SimulatedFleet {
    pub fn add(&self, machine: &Arc<MachineState>) {
        locked(&self.machines).push(Arc::downgrade(machine));
    }

    /// Whether there are so many machines that memory must be saved.
    pub fn is_large(&self) -> bool {
        locked(&self.machines).len() > LARGE_FLEET
    }

    /// The values of the machine with this name.
    pub fn find(&self, name: &str) -> Option<Arc<Values>> {
        let all = self.all().into_iter().map(|machine| machine.values());
        all.rev().find(|values| values.is("name", name))
    }

    /// The values of the machine that mpirun or srun knows by this name.
    pub fn find_launched(&self, host: &str) -> Option<Arc<Values>> {
        let all = self.all().into_iter().map(|machine| machine.values());
        all.rev()
            .find(|values| values.is("alias", host) || values.is("name", host))
    }

    /// The share of its usual bandwidth that a rack has to the other racks. A fault on any one
    /// machine narrows the whole rack's uplink.
    pub fn uplink_share(&self, rack: &Value) -> f64 {
        let machines = self.in_rack(rack);
        let shares = machines
            .iter()
            .filter_map(|machine| machine.values().number("host.uplink"));
        shares.fold(1.0, f64::min)
    }

    /// Whether the rack has a fault, such as a leak, for which bringup should stop its soak.
    pub fn has_fault_that_stops_load(&self, rack: &Value) -> bool {
        self.in_rack(rack).iter().any(|machine| {
            let values = machine.values();
            let loses_its_flow =
                values.is("pumps.fails_under_load", true) && values.is("pumps.standby", "stuck");
            loses_its_flow
                || values.is("leak.under_load", true)
                || values.is("bmc.dies_under_load", true)
        })
    }

    /// Makes those faults show, on every machine of the rack.
    pub fn trigger_faults_under_load(&self, rack: &Value) {
        for machine in self.in_rack(rack) {
            let values = machine.values();
            if values.is("leak.under_load", true) && !values.has("leak.last") {
                machine.change(|values| values.set("leak.last.state", "Critical"));
            }
            if values.is("pumps.fails_under_load", true) && values.is("pumps.has_failed", false) {
                machine.change(|values| values.set("pumps.has_failed", true));
            }
            if values.is("bmc.dies_under_load", true) && values.is("bmc.answers", true) {
                machine.change(|values| values.set("bmc.answers", false));
            }
        }
    }

    fn all(&self) -> Vec<Arc<MachineState>> {
        locked(&self.machines)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    /// The machines that a rack depends on: its own, and the CDUs that cool it wherever they stand.
    pub(super) fn in_rack(&self, rack: &Value) -> Vec<Arc<MachineState>> {
        let mut machines = self.all();
        machines.retain(|machine| {
            let values = machine.values();
            match values.get("serves").as_array() {
                Some(racks) => racks.contains(rack),
                None => values.get("rack") == rack,
            }
        });
        machines
    }
}

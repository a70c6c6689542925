//! The simulated machines by name, for the tools that span several.

use std::net::SocketAddr;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use serde_json::Value;
use tokio::sync::watch;

use super::machine::Machine;
use super::values::Values;

#[derive(Default)]
pub struct Fleet {
    machines: RwLock<Vec<Weak<Machine>>>,
    pub boot_server: watch::Sender<Option<SocketAddr>>,
}

impl Fleet {
    pub fn add(&self, machine: &Arc<Machine>) {
        self.machines
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .push(Arc::downgrade(machine));
    }

    pub fn is_large(&self) -> bool {
        self.machines
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .len()
            > 256
    }

    fn gather<T>(&self, pick: impl Fn(&Values) -> Option<T>) -> Vec<T> {
        let machines = self.machines.read().unwrap_or_else(PoisonError::into_inner);
        machines
            .iter()
            .filter_map(Weak::upgrade)
            .filter_map(|machine| pick(&machine.values()))
            .collect()
    }

    pub fn find(&self, name: &str) -> Option<Values> {
        self.gather(|values| values.is("name", name).then(|| values.clone()))
            .pop()
    }

    /// The share of its usual bandwidth that a rack has to the others.
    pub fn uplink(&self, rack: &Value) -> f64 {
        self.gather(|values| {
            values
                .get("host.uplink")
                .as_f64()
                .filter(|_| values.get("rack") == rack)
        })
        .into_iter()
        .fold(1.0, f64::min)
    }

    /// Whether a fault that should stop this rack's load is planted in it.
    pub fn trouble_in(&self, rack: &Value) -> bool {
        let is_planted = |values: &Values| {
            values.is("leak.under_load", true) || values.is("bmc.dies_under_load", true)
        };
        !self
            .gather(|values| (values.get("rack") == rack && is_planted(values)).then_some(()))
            .is_empty()
    }

    /// Makes those faults show, on every machine of the rack.
    pub fn spring(&self, rack: &Value) {
        let machines: Vec<Arc<Machine>> = self
            .machines
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        for machine in machines {
            let is_due = |path: &str| {
                machine.values().get("rack") == rack && machine.values().is(path, true)
            };
            if is_due("leak.under_load") && machine.values().get("leak.last").is_null() {
                machine.change(|values| values.set("leak.last.state", "Critical"));
            }
            if is_due("bmc.dies_under_load") && is_due("bmc.answers") {
                machine.change(|values| values.set("bmc.answers", false));
            }
        }
    }
}

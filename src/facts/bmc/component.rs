//! A piece of hardware as a BMC reports it.

use super::resource::Resource;
use super::service_label;
use super::status::{Condition, RedfishStatus};
use crate::facts::placeholders::real_serial;
use crate::model::location::Location;

/// A board, processor, memory module, drive or supply, with its identity and health.
#[derive(Clone, Debug)]
pub struct Component {
    /// What findings call it, such as `CPU 1` or `DIMM_A1`.
    pub name: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The label of its socket, bay or slot.
    pub slot: Option<String>,
    pub status: RedfishStatus,
    /// The Redfish path at which it was found.
    pub path: String,
}

impl Component {
    /// The component that a resource describes, named by its id.
    pub(super) fn of(resource: Resource<'_>) -> Self {
        Self::named(resource.id(), resource)
    }

    /// The component that a resource describes, under the given name.
    pub(super) fn named(name: impl Into<String>, resource: Resource<'_>) -> Self {
        Self {
            name: name.into(),
            model: resource.text("Model"),
            serial: resource.text("SerialNumber"),
            slot: service_label::read(resource),
            status: RedfishStatus::of(resource),
            path: resource.path.into(),
        }
    }

    /// Puts `prefix` before a name that is only a number, so that `1` becomes `CPU 1`.
    pub(super) fn prefix_if_numeric(mut self, prefix: &str) -> Self {
        if self.name.bytes().all(|byte| byte.is_ascii_digit()) {
            self.name = format!("{prefix} {}", self.name);
        }
        self
    }

    /// Its serial, unless that is only a factory's filler.
    pub fn real_serial(&self) -> Option<&str> {
        real_serial(self.serial.as_deref()?)
    }

    /// Where a person finds it.
    pub fn location(&self) -> Location {
        Location::of_part(&self.name, self.slot.as_deref(), self.real_serial())
    }

    /// Whether it is there. BMCs also list empty sockets and bays.
    pub(super) fn is_fitted(&self) -> bool {
        self.status.condition() != Condition::Absent
    }
}

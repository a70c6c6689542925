//! One power supply, as a BMC reports it.

use super::component::Component;
use super::status::{Condition, RedfishStatus};
use crate::model::reading::Reading;
use crate::model::units::{Volts, Watts};

/// The reason that is given for a supply with no input power.
pub(super) const FEED_LOST: &str = "its feed is lost";

/// What is wrong with the power that reaches a supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFault {
    Lost,
    OutOfRange,
}

/// One power supply bay, which may be empty.
#[derive(Debug)]
pub struct Supply {
    /// The supply's name, identity and own status.
    pub component: Component,
    /// Its firmware version.
    pub firmware: Option<String>,
    /// The power that it says it gives.
    pub output: Option<Watts>,
    /// The most power that it can give.
    pub capacity: Option<Watts>,
    pub input_voltage: Option<Volts>,
    /// What is wrong with its input. Runs of the first edition do not tell this from other faults.
    pub input_fault: Option<InputFault>,
    /// The status that its sensors show, for a supply that reports no status of its own.
    pub by_sensors: Option<Reading<RedfishStatus>>,
}

impl Supply {
    /// The status to judge: the one from its sensors if there is one, and otherwise its own.
    pub fn status(&self) -> Reading<&RedfishStatus> {
        match &self.by_sensors {
            Some(status) => Ok(status.as_ref()?),
            None => Ok(&self.component.status),
        }
    }

    /// Whether the bay holds a supply.
    pub fn is_fitted(&self) -> bool {
        self.component.is_fitted()
    }

    /// Whether it is fitted, and known to be healthy.
    pub fn is_working(&self) -> bool {
        let status = self.status();
        status.is_ok_and(|status| status.condition() == Condition::Ok)
    }

    /// Records a fault of its input. The supply is then Critical, whatever health the BMC gives it.
    pub(super) fn set_input_fault(&mut self, fault: InputFault) {
        self.input_fault.get_or_insert(fault);
        self.component.status = self.component.status.clone().critical(FEED_LOST);
    }

    /// Whether it is the same bay as `other`, listed again.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let (own, others) = (&self.component, &other.component);
        let is_same_unit = own.serial.is_some() || !self.is_fitted();
        own.name == others.name && own.serial == others.serial && is_same_unit
    }

    /// Whether the entry says nothing at all, not even whether a supply is there.
    pub fn is_placeholder(&self) -> bool {
        self.component.status.is_blank()
            && self.component.serial.is_none()
            && self.component.model.is_none()
    }
}

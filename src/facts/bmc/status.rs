//! Redfish's `Status` object, and the single [`Condition`] that checks judge it by.

use std::fmt;

use super::resource::Resource;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::text::excerpt;

/// The state and health of a component, in the BMC's own words.
#[derive(Clone, Debug, PartialEq)]
pub struct RedfishStatus {
    /// Such as `Enabled` or `Absent`.
    state: Option<String>,
    /// `OK`, `Warning` or `Critical`.
    health: Option<String>,
    /// Why the health is bad: the BMC's first condition, or the reason given to `critical`.
    reason: Option<String>,
}

/// What a component's state and health mean together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The socket or bay is empty.
    Absent,
    /// The component is fitted, but it is switched off or the BMC cannot reach it.
    Offline,
    Ok,
    Warning,
    Critical,
    /// The BMC gives no health, or a word that is not in the standard.
    Unreported,
}

/// How loudly a BMC says that a component is not healthy, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    /// The health is a word that is not in the standard.
    Unrecognised,
    Warning,
    Critical,
}

/// What a component's state says that it is doing. A component can be healthy and do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It is enabled, or the BMC gives no state.
    Working,
    /// It is ready to take over from another.
    Spare,
    /// It is absent, switched off, in standby or out of the BMC's reach.
    Idle,
    /// It is starting, being tested or being updated, or its state is not in the standard.
    Unsettled,
}

impl RedfishStatus {
    /// A resource's own status.
    pub(super) fn of(resource: Resource<'_>) -> Self {
        let status = &resource["Status"];
        Self {
            state: status["State"].scalar(),
            health: status["Health"].scalar(),
            reason: status["Conditions"][0]["Message"].scalar(),
        }
    }

    /// The status of something that was not read over Redfish, given in Redfish's words.
    pub(super) fn stated(state: Option<&str>, health: Option<&str>, reason: Option<&str>) -> Self {
        Self {
            state: state.map(str::to_owned),
            health: health.map(str::to_owned),
            reason: reason.map(excerpt).filter(|reason| !reason.is_empty()),
        }
    }

    /// A resource's status, with the worse of its own health and that of everything inside it.
    pub(super) fn rolled_up(resource: Resource<'_>) -> Self {
        let mut status = Self::of(resource);
        let rollup = resource["Status"]["HealthRollup"].scalar();
        let rollup_counts = match status.health.as_deref() {
            None => true,
            Some("OK") => matches!(rollup.as_deref(), Some("Warning" | "Critical")),
            Some(_) => rollup.as_deref() == Some("Critical"),
        };
        if rollup_counts {
            status.health = rollup;
        }
        status
    }

    /// As [`Self::rolled_up`], but a rollup also counts if it is not in the standard, and a healthy
    /// resource that lists a serious condition is a Warning.
    pub(super) fn at_its_worst(resource: Resource<'_>) -> Self {
        let mut status = Self::rolled_up(resource);
        let rollup = Self {
            health: resource["Status"]["HealthRollup"].scalar(),
            ..status.clone()
        };
        if rollup.alarm() > status.alarm() {
            status = rollup;
        }

        let mut conditions = resource["Status"]["Conditions"].items().iter();
        let serious = conditions
            .find(|condition| matches!(condition["Severity"].text(), Some("Warning" | "Critical")));
        if status.alarm() < Some(Alarm::Warning)
            && let Some(condition) = serious
        {
            status.health = Some("Warning".into());
            status.reason = condition["Message"].scalar();
        }
        status
    }

    /// Makes the health Critical because of another property, such as `FailurePredicted`.
    pub(super) fn critical(self, reason: &str) -> Self {
        Self {
            health: Some("Critical".into()),
            reason: Some(reason.into()),
            ..self
        }
    }

    /// Drops the state, for a status taken from a sensor. An absent sensor is not an absent part.
    pub(super) fn without_state(self) -> Self {
        Self {
            state: None,
            ..self
        }
    }

    /// Marks it absent, for a part that the BMC lists and that is seen not to be there.
    pub(super) fn absent(self) -> Self {
        Self {
            state: Some("Absent".into()),
            ..self
        }
    }

    /// Makes the health OK if the BMC gives none.
    pub(super) fn or_healthy(self) -> Self {
        Self {
            health: self.health.or(Some("OK".into())),
            ..self
        }
    }

    /// Sums up the state and the health.
    ///
    /// `Absent` is tested first, because absent sensors are often Critical and empty bays Warning.
    pub fn condition(&self) -> Condition {
        match (self.state.as_deref(), self.health.as_deref()) {
            (Some("Absent"), _) => Condition::Absent,
            (_, Some("Critical")) => Condition::Critical,
            (_, Some("Warning")) | (Some("Degraded"), _) => Condition::Warning,
            (Some("Disabled" | "UnavailableOffline"), _) => Condition::Offline,
            (_, Some("OK")) => Condition::Ok,
            _ => Condition::Unreported,
        }
    }

    /// What the BMC holds against the component. `None` if it is OK, absent or has no health.
    pub fn alarm(&self) -> Option<Alarm> {
        match self.condition() {
            Condition::Critical => Some(Alarm::Critical),
            Condition::Warning => Some(Alarm::Warning),
            Condition::Absent | Condition::Ok => None,
            Condition::Offline | Condition::Unreported => {
                let is_ok = self.health.as_ref()?.eq_ignore_ascii_case("OK");
                if is_ok {
                    None
                } else {
                    Some(Alarm::Unrecognised)
                }
            }
        }
    }

    /// Whether both give a reason for their health, and the same one.
    pub fn has_same_reason_as(&self, other: &Self) -> bool {
        self.reason.is_some() && self.reason == other.reason
    }

    /// What the component is doing, whatever its health.
    pub fn activity(&self) -> Activity {
        let Some(state) = &self.state else {
            return Activity::Working;
        };
        match state.to_lowercase().as_str() {
            "enabled" | "qualified" => Activity::Working,
            "standbyspare" => Activity::Spare,
            "absent" | "disabled" | "quiesced" | "standby" | "standbyoffline"
            | "unavailableoffline" => Activity::Idle,
            _ => Activity::Unsettled,
        }
    }

    /// Whether the BMC gives neither a state nor a health.
    pub fn is_blank(&self) -> bool {
        self.state.is_none() && self.health.is_none()
    }

    /// Whether the BMC gives no standard health, and says nothing against the component either.
    pub fn lacks_health(&self) -> bool {
        self.condition() == Condition::Unreported && self.alarm().is_none()
    }

    /// The status as text, or `None` if it is blank.
    pub fn reported(&self) -> Option<String> {
        if self.is_blank() {
            return None;
        }
        Some(self.to_string())
    }

    /// Whether the component is fitted, but the BMC cannot use it.
    pub fn is_out_of_reach(&self) -> bool {
        self.state.as_deref() == Some("UnavailableOffline")
    }

    /// Whether the component is working, but waits to be activated.
    pub fn is_standby(&self) -> bool {
        self.state.as_deref() == Some("StandbyOffline")
    }
}

/// Writes, for example, `OK`, or `Critical (Disabled): failure predicted`.
impl fmt::Display for RedfishStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.health.as_deref().unwrap_or("no health given"))?;
        if let Some(state) = &self.state
            && state != "Enabled"
        {
            write!(f, " ({state})")?;
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        Ok(())
    }
}
